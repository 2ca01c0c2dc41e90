//! The baseline that a feature's sums are held against.

use super::FeatureSums;
use super::tally::Changes;
use crate::donors::Blocks;
use crate::engines::Pass;
use crate::inference::Spread;
use crate::metrics::{Fit, LossTerm, Metric, Totals};

/// One metric on the untouched rows, block by block.
pub(super) struct Reference<'a> {
    pub(super) score: f64,
    /// Each block's influence on the score. Empty without blocks.
    pub(super) influence: Vec<f64>,
    /// Each term's totals by block.
    totals: Vec<Vec<Totals>>,
    /// For each term whose loss was fitted: how that depends on each block.
    fits: Vec<Option<Fit<'a>>>,
}

impl<'a> Reference<'a> {
    pub(super) fn new(metric: &'a Metric, baseline: Pass, blocks: Option<&Blocks>) -> Self {
        let mut this = Self {
            score: metric.baseline_score(baseline),
            influence: Vec::new(),
            totals: Vec::new(),
            fits: Vec::new(),
        };
        let Some(blocks) = blocks else { return this };
        match metric {
            Metric::Rows(terms) => {
                let rows =
                    |block| blocks.order()[blocks.span(block)].iter().map(|&row| row as usize);
                let by_block = |term: &LossTerm| {
                    (0..blocks.count()).map(|block| term.totals_of(rows(block))).collect()
                };
                this.totals = terms.iter().map(by_block).collect();
                this.fits = terms.iter().map(LossTerm::fit).collect();
                for residuals in this.fits.iter_mut().flatten().flat_map(|fit| &mut fit.residuals) {
                    *residuals = blocks.sums(|row| residuals[row]);
                }
                let none = Changes {
                    by_pass: vec![0.0],
                    by_block: vec![0.0; blocks.count()],
                    table: [0.0; 3],
                    slopes: vec![0.0; terms.iter().map(LossTerm::n_fitted).max().unwrap_or(0)],
                };
                this.influence = this.influence_after(terms, std::iter::repeat(&none));
            }
            Metric::Whole(metric) => {
                this.influence = metric.score(baseline, Some(&metric.weigh(blocks))).influence;
            }
        }
        this
    }

    /// Each block's influence on the mean score of the passes.
    fn influence_after<'b>(
        &self,
        terms: &[LossTerm],
        changes: impl Iterator<Item = &'b Changes>,
    ) -> Vec<f64> {
        let mut influence = vec![0.0; self.totals.first().map_or(0, Vec::len)];
        for (((term, totals), fit), changes) in
            terms.iter().zip(&self.totals).zip(&self.fits).zip(changes)
        {
            let (per_pass, per_term) =
                ((changes.by_pass.len() as f64).recip(), (terms.len() as f64).recip());
            let of = term.influence_after(changes.by_pass.iter().sum::<f64>() * per_pass);
            for ((out, &totals), change) in influence.iter_mut().zip(totals).zip(&changes.by_block)
            {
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

    /// The sums of a metric built on losses, from the changes of each of its terms.
    pub(super) fn sums_of_terms(
        &self,
        terms: &[LossTerm],
        changes: &[Changes],
        n_bundles: usize,
    ) -> FeatureSums {
        let drop = |pass: usize| {
            let drops =
                terms.iter().zip(changes).map(|(term, each)| term.drop_after(each.by_pass[pass]));
            drops.sum::<f64>() / terms.len() as f64
        };
        let importances = (0..changes[0].by_pass.len()).map(drop).collect();
        let feature_sums =
            self.feature_sums(importances, &self.influence_after(terms, changes.iter()), n_bundles);
        FeatureSums {
            table: (terms.len() == 1 && feature_sums.spread.is_some()).then(|| changes[0].table),
            ..feature_sums
        }
    }

    /// Takes the drop of each pass, and each block's influence on the mean score of the passes.
    pub(super) fn feature_sums(
        &self,
        importances: Vec<f64>,
        influence: &[f64],
        n_bundles: usize,
    ) -> FeatureSums {
        let swapped = self.score - importances.iter().sum::<f64>() / importances.len() as f64;
        let spread = (!influence.is_empty())
            .then(|| Spread::new((self.score, &self.influence), (swapped, influence), n_bundles));
        FeatureSums { importances, spread, baseline_bundles: Vec::new(), table: None }
    }
}
