//! Predicts a feature from other columns, so that rows can be matched on the prediction.

use fearless_simd::Level;
use ndarray::{Array2, ArrayView2, s};

use super::candidates::Candidates;
use super::correction::Correction;
use super::encoding::Encoding;
use super::kinship::Kinship;
use super::prediction::Predictor;
use super::random_trees::MOST_TARGETS;
use super::sample::{Sample, Shelf};
use super::screen::Screen;
use super::selection::Selection;
use super::sieve;
use super::terms::Source;
use super::vectors::Vectors;
use crate::error::require;
use crate::parallel::{Progress, Workers};
use crate::{Error, Result};

const MOST_TARGET_LEVELS: usize = 8;
/// Among this few columns, trees may find dependence that no pair of them shows.
const MOST_FOR_TREES: usize = 12;
const PREDICTED_AT_ONCE: usize = 4096;
/// Features that look at very many columns together have about this many rows in all.
const ROWS_TOGETHER: usize = 48_000;

/// Fits on a sample of a table's rows, and predicts its first `n_matched`.
///
/// Every call takes the same table. NaN is a missing number, and nominal columns hold codes.
pub struct Matcher {
    shape: (usize, usize),
    is_nominal: Vec<bool>,
    rows: Vec<u32>,
    kinship: Kinship,
    n_matched: usize,
    seed: u64,
    shelf: Shelf,
    screen: Screen,
}

/// What to predict, and from which columns.
pub struct Request<'a> {
    /// Up to four centred columns, with an entry for each row of the sample.
    pub targets: ArrayView2<'a, f64>,
    pub candidates: Candidates,
}

pub struct Match {
    /// The columns that the fit uses.
    pub partners: Vec<usize>,
    /// For each row to match, the prediction of each target.
    pub fitted: Array2<f64>,
}

impl Matcher {
    /// The `rows` of the sample ascend, and the `kinship` is theirs.
    pub fn new(
        table: &ArrayView2<f64>,
        is_nominal: Vec<bool>,
        (rows, n_matched): (Vec<u32>, usize),
        kinship: Kinship,
        seed: u64,
        workers: &Workers,
    ) -> Result<Self> {
        let shape = table.dim();
        require!(
            is_nominal.len() == shape.1 && n_matched <= shape.0,
            "the table has another shape"
        );
        require!(
            rows.is_sorted_by(|a, b| a < b)
                && rows.last().is_some_and(|&last| (last as usize) < shape.0),
            "the sample's rows must ascend within the table"
        );
        require!(kinship.fits(rows.len()), "the groups are for other rows");
        let (shelf, level) = (Shelf::new(shape.1), workers.level());
        let sample = Sample {
            table: table.view(),
            rows: &rows,
            is_nominal: &is_nominal,
            kinship: &kinship,
            shelf: &shelf,
            level,
        };
        let screen = Screen::new(sample, workers)?;
        Ok(Self { shape, is_nominal, rows, kinship, n_matched, seed, shelf, screen })
    }

    fn sample<'a>(
        &'a self,
        table: &'a ArrayView2<f64>,
        level: Level,
        columns: &[usize],
    ) -> Result<Sample<'a>> {
        require!(table.dim() == self.shape, "the table has another shape");
        require!(columns.iter().all(|&at| at < self.shape.1), "a column is outside the table");
        Ok(Sample {
            table: table.view(),
            rows: &self.rows,
            is_nominal: &self.is_nominal,
            kinship: &self.kinship,
            shelf: &self.shelf,
            level,
        })
    }

    /// Columns on one scale, for all rows: standardised numbers and marks for common levels, and
    /// `with_spread` also how far each number lies from its middle.
    pub fn standardise(
        &self,
        table: &ArrayView2<f64>,
        columns: &[usize],
        with_spread: bool,
        level: Level,
    ) -> Result<Array2<f64>> {
        let (sample, n_rows) = (self.sample(table, level, columns)?, self.shape.0);
        let (mut entries, mut own) = (Vec::new(), Vectors::new(n_rows, 2));
        for &column in columns {
            let encoding = sample.encode(column, &sample.values(column), 0, MOST_TARGET_LEVELS);
            own.truncate(0);
            encoding.expand(
                level,
                &table.column(column).to_vec(),
                encoding.term_sizes()[0],
                &mut own,
            );
            // A mark on half the rows then has variance one too.
            let factor = if matches!(encoding, Encoding::Levels(_)) { 2.0 } else { 1.0 };
            let room = (own.len() + 1) * n_rows;
            entries
                .try_reserve(room)
                .map_err(|_| Error::Memory((entries.len() + room) / 125_000))?;
            for vector in own.all() {
                entries.extend(vector[..n_rows].iter().map(|entry| factor * entry));
            }
            if with_spread && !self.is_nominal[column] {
                entries.extend(own.get(0)[..n_rows].iter().map(|entry| entry.abs()));
            }
        }
        let shape = (entries.len() / n_rows, n_rows);
        Ok(Array2::from_shape_vec(shape, entries).expect("whole columns").reversed_axes())
    }

    pub fn fit(
        &self,
        table: &ArrayView2<f64>,
        requests: &[Request],
        workers: &Workers,
    ) -> Result<Vec<Match>> {
        let listed: Vec<_> =
            requests.iter().flat_map(|each| each.candidates.listed()).copied().collect();
        let (sample, n_rows) = (self.sample(table, workers.level(), &listed)?, self.rows.len());
        let are_many = requests.iter().any(|each| each.candidates.are_many());
        let n_together = if are_many { ROWS_TOGETHER.div_ceil(n_rows) } else { 1 };
        let tasks: Vec<_> = requests.chunks(n_together).collect();
        // The span, the pairs and the curves of one fit are a few hundred vectors. A fit that waits
        // for others keeps a few dozen.
        let matches =
            workers.needing((160 + 40 * n_together) * size_of::<f64>() * n_rows, || {
                workers
                    .map(tasks.len(), |at, progress| self.fit_together(sample, tasks[at], progress))
            })?;
        Ok(matches.into_iter().flatten().collect())
    }

    fn fit_together(
        &self,
        sample: Sample,
        requests: &[Request],
        progress: &Progress,
    ) -> Result<Vec<Match>> {
        let start = |request: &Request| Ok(Selection::new(sample, self.targets(request)?));
        let mut selections = requests.iter().map(start).collect::<Result<Vec<_>>>()?;
        let all_candidates = || requests.iter().map(|each| &each.candidates);
        let (of_many, of_few): (Vec<_>, Vec<_>) =
            selections.iter_mut().zip(all_candidates()).partition(|(_, own)| own.are_many());
        sieve::grow_together(of_many, sample, &self.screen, progress)?;
        for (selection, own) in of_few {
            selection
                .grow(self.screen.among(&own.to_vec(), own.count(), sample.level), progress)?;
        }
        let finish = |(selection, own)| self.finish(sample, &selection, own, progress);
        selections.into_iter().zip(all_candidates()).map(finish).collect()
    }

    fn targets(&self, request: &Request) -> Result<Vectors> {
        let (n_rows, n_targets) = request.targets.dim();
        require!(
            n_rows == self.rows.len() && n_targets <= MOST_TARGETS,
            "the targets have another shape"
        );
        let mut targets = Vectors::new(n_rows, n_targets);
        for column in request.targets.columns() {
            targets.push_entries(column.iter().copied());
        }
        Ok(targets)
    }

    /// Lets trees add to the chosen terms, and predicts the rows to match.
    fn finish(
        &self,
        sample: Sample,
        selection: &Selection,
        candidates: &Candidates,
        progress: &Progress,
    ) -> Result<Match> {
        let (mut partners, mut in_sample) = (selection.partners.clone(), selection.fitted());
        let searched = if candidates.count() <= MOST_FOR_TREES {
            candidates.to_vec()
        } else {
            partners.clone()
        };
        let for_trees = |values_of: &dyn Fn(usize) -> Vec<f64>| -> Vec<_> {
            let rescaled = |&column: &usize| {
                let mut values = values_of(column);
                selection.column(column).encoding.rescale(&mut values);
                values
            };
            searched.iter().map(rescaled).collect()
        };
        let mut correction = None;
        if searched.len() > 1 && !selection.is_exact() {
            let columns = for_trees(&|column| sample.values(column));
            let settings = (self.seed, sample);
            correction =
                Correction::find(&columns, &in_sample, &selection.residuals, settings, progress)?;
        }
        if let Some(correction) = &correction {
            correction.add_on_sample(&mut in_sample);
            for (column, is_used) in searched.iter().zip(correction.relies_on(searched.len())) {
                if is_used && !partners.contains(column) {
                    partners.push(*column);
                }
            }
        }

        let mut fitted = Array2::zeros((self.n_matched, in_sample.len()));
        let matched =
            &self.rows[..self.rows.partition_point(|&row| (row as usize) < self.n_matched)];
        if matched.len() < self.n_matched && !partners.is_empty() {
            let predictor = Predictor::new(selection);
            for start in (0..self.n_matched).step_by(PREDICTED_AT_ONCE) {
                let piece = start..self.n_matched.min(start + PREDICTED_AT_ONCE);
                let rows = sample.table.slice(s![piece.clone(), ..]);
                let mut found = predictor.predict(selection, &rows);
                if let Some(correction) = &correction {
                    let columns = for_trees(&|column| rows.column(column).to_vec());
                    correction.add_on_other_rows(&columns, &mut found);
                }
                place(&mut fitted, piece, &found);
                progress.advance(0)?;
            }
        }
        place(&mut fitted, matched.iter().map(|&row| row as usize), &in_sample);
        Ok(Match { partners, fitted })
    }
}

fn place(fitted: &mut Array2<f64>, rows: impl Iterator<Item = usize>, found: &Vectors) {
    let targets = found.all();
    for (at, row) in rows.enumerate() {
        for (target, entries) in targets.iter().enumerate() {
            fitted[[row, target]] = entries[at];
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{ArrayView1, Axis};

    use super::*;
    use crate::random::Random;

    const N_ROWS: usize = 2000;

    /// Fits on the second half of eight uniform columns, the last of them with four levels.
    /// Returns the match on the first half, and the share of the truth's variance that it misses.
    fn fit(truth: fn(ArrayView1<f64>) -> f64, threads: usize, level: Level) -> (Match, f64) {
        let mut random = Random::new(0, 0);
        let table = Array2::from_shape_fn((2 * N_ROWS, 8), |(_, column)| match column {
            7 => random.below(4) as f64,
            _ => random.below(1 << 20) as f64 / f64::from(1 << 19) - 1.0,
        });
        let mut truth = table.map_axis(Axis(1), truth);
        truth -= truth.slice(s![N_ROWS..]).mean().unwrap();
        let targets = truth.slice(s![N_ROWS..]).insert_axis(Axis(1));
        let workers = Workers::new(threads, level, &|_| Ok(()));
        let rows = ((N_ROWS as u32..2 * N_ROWS as u32).collect(), N_ROWS);
        let is_nominal = (0..8).map(|column| column == 7).collect();
        let matcher =
            Matcher::new(&table.view(), is_nominal, rows, Kinship::default(), 0, &workers).unwrap();
        let requests =
            [(); 3].map(|()| Request { targets, candidates: Candidates::all_but(vec![], 8) });
        let mut found = matcher.fit(&table.view(), &requests, &workers).unwrap().remove(2);
        found.partners.sort_unstable();
        let errors = &found.fitted.column(0) - &truth.slice(s![..N_ROWS]);
        (found, errors.pow2().mean().unwrap() / truth.var(0.0))
    }

    #[test]
    fn terms_that_it_knows_are_found_exactly_on_other_rows() {
        let truth =
            |x: ArrayView1<f64>| x[0].max(x[1]) + x[0] + 2.0 * f64::from(x[7] == 2.0) - x[3];
        let (found, missed) = fit(truth, 1, Level::new());
        assert_eq!(found.partners, [0, 1, 3, 7]);
        // Other rows may lie just outside the sample, where the fit is flat.
        assert!(missed < 1e-6, "{missed}");
    }

    #[test]
    fn a_link_follows_a_sum_that_saturates() {
        let (found, missed) = fit(|x| (2.0 * (x[0] + x[1] + x[2])).tanh(), 1, Level::new());
        assert!(found.partners.starts_with(&[0, 1, 2]) && missed < 0.002, "{missed}");
    }

    #[test]
    fn trees_find_what_no_term_does_with_the_same_bits_everywhere() {
        let truth = |x: ArrayView1<f64>| f64::from((x[7] == 1.0 || x[7] == 2.0) == (x[4] > 0.0));
        let (found, missed) = fit(truth, 1, Level::new());
        assert!(found.partners == [4, 7] && missed < 0.15, "{:?} {missed}", found.partners);
        assert_eq!(found.fitted, fit(truth, 3, Level::fallback()).0.fitted);
    }
}
