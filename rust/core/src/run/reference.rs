//! The baseline that a feature's sums are held against.

use super::FeatureSums;
use super::balance::Balance;
use super::counted_passes::Falls;
use super::tally::Changes;
use super::units::{UnitChanges, Units};
use crate::Result;
use crate::donors::{Blocks, Labels, Plan};
use crate::inference::{LabelSpread, Spread};
use crate::metrics::{LossTerm, Metric, Pass};

/// One metric on the untouched rows, for one set of blocks.
pub(super) struct Reference<'a> {
    pub(super) score: f64,
    /// Empty without blocks.
    pub(super) blocks: Units<'a>,
    /// If the plan has labels: the single rows and their labels, in the order of the blocks.
    rows: Option<(Units<'a>, Labels)>,
    /// One for each term, unless the plan counts its swaps plainly.
    balances: Vec<Balance>,
}

impl<'a> Reference<'a> {
    pub(super) fn new(
        metric: &'a Metric,
        baseline: Pass,
        plan: &Plan,
        blocks: Option<&Blocks>,
    ) -> Result<Self> {
        let (score, counting) = (metric.baseline_score(baseline), plan.counting());
        let Some(blocks) = blocks else {
            return Ok(Self { score, blocks: Units::default(), rows: None, balances: Vec::new() });
        };
        let rows = counting.labels.as_ref().map(|labels| {
            let single_rows = Blocks::of_single_rows(blocks.order().to_vec());
            (Units::new(metric, baseline, &single_rows), labels.by_position(blocks))
        });
        let balance =
            |term: &LossTerm| Balance::new(counting, blocks, plan.n_passes(), &term.weights());
        let terms = if counting.is_plain() { &[] } else { metric.terms() };
        let balances = terms.iter().map(balance).collect::<Result<_>>()?;
        Ok(Self { score, blocks: Units::new(metric, baseline, blocks), rows, balances })
    }

    /// Each label's influence on the baseline score. Empty without labels.
    pub(super) fn influence_by_label(&self) -> Vec<f64> {
        self.rows.as_ref().map_or_else(Vec::new, |(rows, labels)| labels.sums(&rows.influence))
    }

    /// The sums of a metric built on losses, from the changes of each of its terms.
    pub(super) fn sums_of_terms(
        &self,
        terms: &[LossTerm],
        mut changes: Vec<Changes>,
        n_bundles: usize,
    ) -> FeatureSums {
        for (balance, changes) in self.balances.iter().zip(&mut changes) {
            balance.apply(changes);
        }
        let drop = |pass: usize| {
            let drops =
                terms.iter().zip(&changes).map(|(term, each)| term.drop_after(each.by_pass[pass]));
            drops.sum::<f64>() / terms.len() as f64
        };
        let importances = (0..changes[0].by_pass.len()).map(drop).collect();
        let after = |units: &Units, by_unit: fn(&Changes) -> &[f64]| {
            let changes = changes.iter().map(|each| UnitChanges {
                by_pass: &each.by_pass,
                by_unit: by_unit(each),
                slopes: &each.slopes,
            });
            units.influence_after(terms, changes)
        };
        let by_block = after(&self.blocks, |each| &each.by_block);
        let by_position = self.rows.as_ref().map(|(rows, _)| after(rows, |each| &each.by_position));
        // A table's moments hold only if the rows of a block are exchangeable.
        let has_table = terms.len() == 1 && !by_block.is_empty() && by_position.is_none();
        FeatureSums {
            table: has_table.then(|| changes[0].table),
            ..self.feature_sums(importances, &by_block, by_position.as_deref(), n_bundles)
        }
    }

    /// The sums of a metric on whole passes, from the influence on its falls.
    pub(super) fn sums_of_falls(&self, falls: Falls, n_bundles: usize) -> FeatureSums {
        let after = |units: &Units, on_falls: &[f64]| -> Vec<f64> {
            units.influence.iter().zip(on_falls).map(|(before, fall)| before - fall).collect()
        };
        let by_block = after(&self.blocks, &falls.by_block);
        let by_position = self.rows.as_ref().map(|(rows, _)| after(rows, &falls.by_position));
        self.feature_sums(falls.importances, &by_block, by_position.as_deref(), n_bundles)
    }

    /// Takes the drop of each pass, and the influence on the mean score of the passes.
    pub(super) fn feature_sums(
        &self,
        importances: Vec<f64>,
        by_block: &[f64],
        by_position: Option<&[f64]>,
        n_bundles: usize,
    ) -> FeatureSums {
        let swapped = self.score - importances.iter().sum::<f64>() / importances.len() as f64;
        let spread = (!by_block.is_empty()).then(|| {
            Spread::new((self.score, &self.blocks.influence), (swapped, by_block), n_bundles)
        });
        let label_spread = self.rows.as_ref().zip(by_position).map(|((rows, labels), after)| {
            LabelSpread::new((self.score, &rows.influence), (swapped, after), labels)
        });
        FeatureSums { importances, spread, label_spread, baseline_bundles: Vec::new(), table: None }
    }
}
