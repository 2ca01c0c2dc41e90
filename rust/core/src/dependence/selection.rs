//! Forward selection of terms by the Bayesian information criterion.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use fearless_simd::Level;

use super::chance::{self, holds_widely};
use super::kinship::Likeness;
use super::sample::Sample;
use super::screen::Search;
use super::terms::{Column, Family, FitTerm, Join, Link, Source};
use super::vectors::{Vectors, add_scaled, dot, inner, products, squares};
use crate::Result;
use crate::parallel::Progress;

const MOST_TERMS: usize = 14;
const MOST_COMBINED: usize = 4;
/// A fit that leaves less than this share of the variance is exact.
const EXACT: f64 = 1e-12;
/// A direction with less than this share of its squared length outside the span adds nothing.
const LEAST_OUTSIDE: f64 = 1e-9;

/// The terms that predict some centred targets.
pub(super) struct Selection<'a> {
    sample: Sample<'a>,
    pub(super) targets: Vectors,
    pub(super) residuals: Vectors,
    pub(super) chosen: Vec<FitTerm>,
    pub(super) partners: Vec<usize>,
    /// The last link that was tried, which is the chosen one if there is any.
    pub(super) link: Option<Link>,
    span: Vectors,
    /// Each target's sum of squares below which its fit is exact.
    floors: Vec<f64>,
    columns: RefCell<HashMap<usize, Arc<Column>>>,
    pairs: RefCell<HashMap<FitTerm, Rc<Family>>>,
}

/// A term, what it would gain less its penalty, and an orthonormal basis of it.
struct Trial<'f> {
    merit: f64,
    penalty: f64,
    term: &'f FitTerm,
    basis: Vec<&'f [f64]>,
}

impl<'a> Selection<'a> {
    pub(super) fn new(sample: Sample<'a>, targets: Vectors) -> Self {
        Self {
            sample,
            residuals: targets.scaled(|_| 1.0),
            chosen: Vec::new(),
            partners: Vec::new(),
            link: None,
            span: Vectors::new(targets.n_rows(), 16),
            floors: targets
                .all()
                .iter()
                .map(|each| EXACT * dot(sample.level, each, each))
                .collect(),
            columns: RefCell::default(),
            pairs: RefCell::default(),
            targets,
        }
    }

    /// Adds terms for as long as the search finds any.
    pub(super) fn grow(&mut self, mut search: Search, progress: &Progress) -> Result<()> {
        let mut n_screened = 0;
        while !self.is_complete() {
            let before = std::mem::replace(&mut n_screened, self.span.len());
            self.add_best(&mut search, before);
            if self.span.len() == n_screened {
                break;
            }
            progress.advance(0)?;
        }
        Ok(())
    }

    /// Frees what was prepared for terms that were not chosen.
    pub(super) fn forget_rejected(&mut self) {
        self.columns.get_mut().retain(|column, _| self.partners.contains(column));
        self.pairs.get_mut().clear();
    }

    /// What a further partner would correlate with: at first the targets. Later the largest
    /// residual, and its product with the partners, which shows a column that they interact with.
    pub(super) fn probes(&self) -> Vectors {
        if self.partners.is_empty() {
            return self.residuals.scaled(|_| 1.0);
        }
        let (residual, mut probes) = (self.leading_residual(), Vectors::new(self.span.n_rows(), 2));
        let mut partners = vec![0.0; residual.len()];
        for &column in &self.partners {
            add_scaled(self.level(), &mut partners, 1.0, self.column(column).terms.basis.get(0));
        }
        probes.push(residual, |entry| entry);
        probes.push_entries(residual.iter().zip(partners).map(|(own, other)| own * other));
        probes
    }

    pub(super) fn likeness(&self) -> Likeness {
        self.sample.kinship.likeness(self.leading_residual())
    }

    /// The residuals of the targets whose fit is not exact. The others hold only rounding.
    fn open_residuals(&self) -> Vectors {
        let left = self.unexplained();
        self.residuals.scaled(|at| f64::from(left[at] > self.floors[at]))
    }

    fn leading_residual(&self) -> &[f64] {
        self.residuals.get(position_of_largest(&self.unexplained()))
    }

    pub(super) fn is_complete(&self) -> bool {
        self.chosen.len() >= MOST_TERMS || self.is_exact()
    }

    pub(super) fn is_exact(&self) -> bool {
        self.unexplained().iter().zip(&self.floors).all(|(left, floor)| left <= floor)
    }

    pub(super) fn fitted(&self) -> Vectors {
        let mut fitted = self.targets.scaled(|_| 1.0);
        for (at, residual) in self.residuals.all().into_iter().enumerate() {
            add_scaled(self.level(), fitted.get_mut(at), -1.0, residual);
        }
        fitted
    }

    fn unexplained(&self) -> Vec<f64> {
        self.residuals.all().iter().map(|each| dot(self.level(), each, each)).collect()
    }

    /// Tries promising terms, each against the number of rivals that it was picked from.
    fn add_best(&mut self, search: &mut Search, n_screened: usize) {
        let n_candidates = search.n_candidates as f64;
        let (left, n_rows) = (self.unexplained(), self.targets.n_rows() as f64);
        let scaled =
            self.residuals.scaled(|at| (left[at] / n_rows + self.floors[at]).sqrt().recip());
        let shortlist = search.shortlist(
            &self.open_residuals(),
            self.likeness(),
            &self.span.all()[n_screened..],
        );
        let shortlist: Vec<_> = shortlist.into_iter().map(|column| self.column(column)).collect();
        let leading = scaled.get(position_of_largest(&left));
        let product = search.best_product(leading, &self.partners).map(|[first, second]| {
            self.pair(FitTerm::Pair(Join::Product, Box::new(FitTerm::line(first)), second))
        });
        let numeric: Vec<_> =
            self.partners.iter().copied().filter(|&at| !self.sample.is_nominal[at]).collect();
        let curves: Vec<_> = numeric.iter().map(|&column| self.column(column)).collect();
        let pairs = self.pairs_of(&numeric[..numeric.len().min(MOST_COMBINED)]);
        let link = self.propose_link();

        let mut trials = Vec::new();
        for column in &shortlist {
            trials.extend(self.try_family(&column.terms, n_candidates, &left));
        }
        if let Some(family) = &product {
            trials.extend(self.try_family(family, n_candidates * n_candidates, &left));
        }
        let curves: Vec<_> = curves.iter().map(|column| &column.terms).collect();
        for families in [curves, pairs.iter().map(AsRef::as_ref).collect()] {
            if let Some(family) = self.most_promising(&families, &scaled) {
                trials.extend(self.try_family(family, families.len() as f64, &left).pop());
            }
        }
        if let Some(family) = &link {
            trials.extend(self.try_family(family, 1.0, &left));
        }
        trials.retain(|trial| trial.merit > 0.0);
        trials.sort_by(|a, b| b.merit.total_cmp(&a.merit));
        for trial in &trials {
            if self.add(trial) {
                break;
            }
        }
    }

    /// Adds a term, unless it brings in a column only for the sake of a few rows, or of a few groups
    /// or stretches of time.
    fn add(&mut self, trial: &Trial) -> bool {
        let (level, before) = (self.level(), self.span.len());
        let unexplained = self.residuals.scaled(|_| 1.0);
        for vector in &trial.basis {
            if self.span.push_direction(level, vector, LEAST_OUTSIDE.sqrt()) {
                let direction = self.span.get(self.span.len() - 1);
                for at in 0..self.residuals.len() {
                    let share = dot(level, direction, self.residuals.get(at));
                    add_scaled(level, self.residuals.get_mut(at), -share, direction);
                }
            }
        }
        let mut columns = trial.term.columns();
        columns.retain(|column| !self.partners.contains(column));
        columns.sort_unstable();
        let n_added = self.span.len() - before;
        // The names of the groups decide every column that is constant in them, and not by chance.
        let inflation = if self.is_exact() && columns.iter().any(|&at| self.sample.is_nominal[at]) {
            1.0
        } else {
            chance::inflation(self.sample.kinship, &unexplained, &self.residuals, n_added)
        };
        // Each new direction can fit a row of its own.
        let n_few = 2 + n_added.min(4);
        let penalty = trial.penalty * inflation;
        let holds = n_added > 0
            && trial.merit + trial.penalty > penalty
            && (columns.is_empty()
                || holds_widely(&unexplained, &self.residuals, n_few, inflation, penalty));
        if holds {
            self.chosen.push(trial.term.clone());
            self.partners.extend(columns);
        } else {
            self.span.truncate(before);
            self.residuals = unexplained;
        }
        holds
    }

    /// A Cholesky factor of what lies outside the span gives every member's gain, from dot
    /// products alone.
    fn try_family<'f>(&self, family: &'f Family, n_rivals: f64, left: &[f64]) -> Vec<Trial<'f>> {
        let (basis, n_rows, n_targets) = (family.basis.all(), self.targets.n_rows(), left.len());
        let (n_spanned, others) =
            (self.span.len(), [self.span.all(), self.residuals.all()].concat());
        let found = products(self.level(), &basis, &others);
        let found: Vec<_> = found.chunks(others.len()).map(|own| own.split_at(n_spanned)).collect();
        // For each new direction: its vector, its row of the factor, and its share of each target.
        let mut kept: Vec<(usize, Vec<f64>, Vec<f64>)> = Vec::new();
        for (at, &(inside, with_residuals)) in found.iter().enumerate() {
            let (mut row, mut shares) = (Vec::new(), with_residuals.to_vec());
            for (other, its_row, its_shares) in &kept {
                let overlap = -inner(inside, found[*other].0) - inner(&row, its_row);
                let entry = overlap / its_row[row.len()];
                shares.iter_mut().zip(its_shares).for_each(|(own, its)| *own -= entry * its);
                row.push(entry);
            }
            let outside = 1.0 - squares(inside) - squares(&row);
            if outside > LEAST_OUTSIDE {
                row.push(outside.sqrt());
                kept.push((at, row, shares.iter().map(|share| share / outside.sqrt()).collect()));
            }
        }
        let try_member = |(term, size): &'f (FitTerm, usize)| {
            let new = &kept[..kept.partition_point(|(at, ..)| at < size)];
            let gain = |target: usize| {
                let (floor, shares) = (self.floors[target], new.iter().map(|each| each.2[target]));
                let before = left[target] + floor;
                (before / (before - shares.map(|share| share * share).sum::<f64>()).max(floor)).ln()
            };
            let penalty =
                (new.len() * n_targets) as f64 * (n_rows as f64).ln() + 2.0 * n_rivals.ln();
            let merit = n_rows as f64 * (0..n_targets).map(gain).sum::<f64>() - penalty;
            // With few rows left to spare, any term would seem to fit.
            let has_room = !new.is_empty() && new.len() + n_spanned <= n_rows / 3;
            Trial {
                merit: if has_room { merit } else { 0.0 },
                penalty,
                term,
                basis: basis[..*size].to_vec(),
            }
        };
        family.members.iter().map(try_member).collect()
    }

    fn most_promising<'f>(&self, families: &[&'f Family], scaled: &Vectors) -> Option<&'f Family> {
        let regressors: Vec<_> = families.iter().flat_map(|family| family.basis.all()).collect();
        let mut others = scaled.all();
        // Only single regressors can be told so simply how much of them is new.
        if regressors.len() <= families.len() {
            others.extend(self.span.all());
        }
        let found = products(self.level(), &regressors, &others);
        let mut gains = found.chunks(others.len()).map(|own| {
            let (with_residuals, inside) = own.split_at(scaled.len());
            squares(with_residuals) / (1.0 - squares(inside)).max(1e-6)
        });
        let totals: Vec<f64> =
            families.iter().map(|family| gains.by_ref().take(family.basis.len()).sum()).collect();
        families.get(position_of_largest(&totals)).copied()
    }

    /// Joins these partners with one another, and with the last chosen pairs.
    fn pairs_of(&self, partners: &[usize]) -> Vec<Rc<Family>> {
        let mut operands = Vec::new();
        for (at, &first) in partners.iter().enumerate() {
            operands
                .extend(partners[at + 1..].iter().map(|&second| (FitTerm::line(first), second)));
        }
        for pair in
            self.chosen.iter().filter(|term| matches!(term, FitTerm::Pair(..))).rev().take(2)
        {
            let others = partners.iter().filter(|column| !pair.columns().contains(column));
            operands.extend(others.map(|&second| (pair.clone(), second)));
        }
        let joined = |(first, second): (FitTerm, usize)| {
            [Join::Product, Join::Larger, Join::Smaller]
                .map(|join| self.pair(FitTerm::Pair(join, Box::new(first.clone()), second)))
        };
        operands.into_iter().flat_map(joined).collect()
    }

    fn pair(&self, term: FitTerm) -> Rc<Family> {
        let mut pairs = self.pairs.borrow_mut();
        Rc::clone(pairs.entry(term).or_insert_with_key(|term| {
            let mut regressors = Vectors::new(self.targets.n_rows(), 1);
            term.expand(self, &mut regressors);
            Rc::new(Family::single(self.level(), &regressors, term.clone()))
        }))
    }

    fn propose_link(&mut self) -> Option<Family> {
        if self.partners.len() < 2 || self.chosen.contains(&FitTerm::Link) {
            return None;
        }
        let (level, fitted, n_knots) = (self.level(), self.fitted(), self.sample.n_knots() / 2);
        let mut regressors = Vectors::new(fitted.n_rows(), fitted.len() * (3 + n_knots));
        self.link.insert(Link::new(level, &fitted, n_knots)).expand(
            level,
            &fitted,
            &mut regressors,
        );
        Some(Family::single(level, &regressors, FitTerm::Link))
    }
}

impl Source for Selection<'_> {
    fn level(&self) -> Level {
        self.sample.level
    }

    fn column(&self, column: usize) -> Arc<Column> {
        let mut columns = self.columns.borrow_mut();
        Arc::clone(columns.entry(column).or_insert_with(|| self.sample.column(column)))
    }

    fn cells<'c>(&self, _: usize, column: &'c Column) -> Cow<'c, [f64]> {
        Cow::Borrowed(&column.values)
    }
}

/// The first of the largest, or zero if there are none.
fn position_of_largest(values: &[f64]) -> usize {
    (0..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}
