//! The influence of *units* of rows on a metric. A unit is a block, or a single row.

use crate::donors::Blocks;
use crate::metrics::{Fit, LossTerm, Metric, Pass, Totals};

/// What the swaps of one feature did to one term, as the units need to know it.
#[derive(Clone, Copy)]
pub(super) struct UnitChanges<'a> {
    /// The change of the weighted sum of losses, in each pass.
    pub(super) by_pass: &'a [f64],
    /// Each unit's part of that change, over all passes.
    pub(super) by_unit: &'a [f64],
    /// Over all passes: the change of the loss's slope in each number that was fitted for it.
    pub(super) slopes: &'a [f64],
}

/// One metric on the untouched rows, unit by unit.
#[derive(Default)]
pub(super) struct Units<'a> {
    /// Each unit's influence on the baseline score.
    pub(super) influence: Vec<f64>,
    /// Each term's totals by unit.
    totals: Vec<Vec<Totals>>,
    /// For each term whose loss was fitted: how that depends on each unit.
    fits: Vec<Option<Fit<'a>>>,
}

impl<'a> Units<'a> {
    pub(super) fn new(metric: &'a Metric, baseline: Pass, units: &Blocks) -> Self {
        let terms = match metric {
            Metric::Rows(terms) => terms,
            Metric::Whole(metric) => {
                let influence = metric.score(baseline, Some(&metric.weigh(units))).influence;
                return Self { influence, ..Self::default() };
            }
        };
        let rows = |unit| units.order()[units.span(unit)].iter().map(|&row| row as usize);
        let by_unit =
            |term: &LossTerm| (0..units.count()).map(|unit| term.totals_of(rows(unit))).collect();
        let fits = terms.iter().map(|term| term.fit(baseline, units)).collect();
        let mut this =
            Self { influence: Vec::new(), totals: terms.iter().map(by_unit).collect(), fits };
        let none = UnitChanges {
            by_pass: &[0.0],
            by_unit: &vec![0.0; units.count()],
            slopes: &vec![0.0; terms.iter().map(LossTerm::n_fitted).max().unwrap_or(0)],
        };
        this.influence = this.influence_after(terms, std::iter::repeat(none));
        this
    }

    /// Each unit's influence on the mean score of the passes, from the changes of each term.
    pub(super) fn influence_after<'b>(
        &self,
        terms: &[LossTerm],
        changes: impl Iterator<Item = UnitChanges<'b>>,
    ) -> Vec<f64> {
        let mut influence = vec![0.0; self.totals.first().map_or(0, Vec::len)];
        for (((term, totals), fit), changes) in
            terms.iter().zip(&self.totals).zip(&self.fits).zip(changes)
        {
            let (per_pass, per_term) =
                ((changes.by_pass.len() as f64).recip(), (terms.len() as f64).recip());
            let of = term.influence_after(changes.by_pass.iter().sum::<f64>() * per_pass);
            for ((out, &totals), change) in influence.iter_mut().zip(totals).zip(changes.by_unit) {
                *out += of(totals, change * per_pass) * per_term;
            }
            if let Some(fit) = fit {
                let of_fit = fit.influence(changes.slopes.iter().map(|sum| sum * per_pass));
                for (out, change) in influence.iter_mut().zip(of_fit) {
                    *out += of(Totals::default(), change) * per_term;
                }
            }
        }
        influence
    }
}
