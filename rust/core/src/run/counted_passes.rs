//! Scores whole passes whose swaps have weights or labels.
//!
//! A pass and its baseline are both scored on the rows whose swap counts, with the weights of those
//! swaps. The importance is the mean of the falls, each weighted by the weight of its pass. So a
//! swap has the influence of its row on the fall of its pass, plus its share of all weight times
//! the distance of that fall from the importance.

use super::balance::require_weight;
use crate::Result;
use crate::donors::{Blocks, Counting, Plan};
use crate::metrics::{Pass, Scored, Weighed, WholeMetric};

/// About what a prepared pass takes for each value of the baseline.
pub(super) const PREPARED_BYTES: usize = 96;

/// One metric on the swaps of one set of blocks.
pub(super) struct CountedPasses<'a> {
    metric: &'a dyn WholeMetric,
    baseline: Pass<'a>,
    blocks: &'a Blocks,
    /// The plan's, or none for a metric that must keep every row.
    factors: Option<&'a Counting>,
    /// Each row's weight as a recipient, over the weight of all swaps.
    weights: Vec<f64>,
    /// Each position's share of that weight, as a recipient and as a donor.
    shares: [Vec<f64>; 2],
    n_passes: usize,
}

/// What all features share of one pass.
pub(super) struct PreparedPass {
    /// The rows whose swap counts, with the donor and the share of all weight of each.
    rows: Vec<u32>,
    donors: Vec<u32>,
    shares: Vec<f64>,
    /// The sum of those shares.
    share: f64,
    /// The metric on these rows, unless they are all rows with their own weights.
    metric: Option<Box<dyn WholeMetric>>,
    single_rows: Weighed<'static>,
    baseline: Scored,
}

/// One feature's passes so far.
#[derive(Clone, Default)]
pub(super) struct CountedSums {
    importances: Vec<f64>,
    /// For each row: the uncentred influence of the swaps that it receives and that it lends.
    by_row: Vec<[f64; 2]>,
}

/// One feature's falls, with the influence on their mean.
pub(super) struct Falls {
    pub(super) importances: Vec<f64>,
    pub(super) by_block: Vec<f64>,
    pub(super) by_position: Vec<f64>,
}

impl<'a> CountedPasses<'a> {
    pub(super) fn new(
        metric: &'a dyn WholeMetric,
        baseline: Pass<'a>,
        plan: &'a Plan,
        blocks: &'a Blocks,
    ) -> Result<Self> {
        let (n_passes, weights) = (plan.n_passes(), metric.weights());
        let factors = Some(plan.counting())
            .filter(|counting| counting.has_factors() && !metric.needs_every_row());
        let swaps = factors.unwrap_or(&Counting::default()).weigh(blocks, n_passes, &weights);
        let total = swaps.total();
        require_weight(total)?;
        let shares_of = |weights: &[f64]| weights.iter().map(|weight| weight / total).collect();
        Ok(Self {
            metric,
            baseline,
            blocks,
            factors,
            weights: shares_of(&weights),
            shares: [shares_of(&swaps.received), shares_of(&swaps.lent)],
            n_passes,
        })
    }

    /// Adds a feature's next pass.
    pub(super) fn add(&self, sums: &mut CountedSums, pass: &PreparedPass, predictions: Pass) {
        sums.by_row.resize(predictions.n_rows, [0.0; 2]);
        // The rows that count may lack a class that the metric needs.
        if pass.rows.is_empty() || pass.baseline.score.is_nan() {
            sums.importances.push(0.0);
            return;
        }
        let swapped = match &pass.metric {
            Some(metric) => {
                let values = &predictions.take(&pass.rows);
                metric.score(Pass { values, n_rows: pass.rows.len() }, Some(&pass.single_rows))
            }
            None => self.metric.score(predictions, Some(&pass.single_rows)),
        };
        let fall = pass.baseline.score - swapped.score;
        let weight = if self.factors.is_some() { pass.share * self.n_passes as f64 } else { 1.0 };
        sums.importances.push(weight * fall);
        for (at, (before, after)) in
            pass.baseline.influence.iter().zip(&swapped.influence).enumerate()
        {
            let influence = pass.share * (before - after) + pass.shares[at] * fall;
            sums.by_row[pass.rows[at] as usize][0] += influence;
            sums.by_row[pass.donors[at] as usize][1] += influence;
        }
    }

    pub(super) fn prepare(&self, index: usize) -> Result<PreparedPass> {
        let (mut rows, mut donors, mut shares) = (Vec::new(), Vec::new(), Vec::new());
        for ((row, donor), weight) in (0..).zip(self.blocks.donors(index)).zip(&self.weights) {
            let share = weight * self.factors.map_or(1.0, |counting| counting.factor(row, donor));
            if share > 0.0 || self.factors.is_none() {
                rows.push(row);
                donors.push(donor);
                shares.push(share);
            }
        }
        let values = &self.baseline.take(&rows);
        let (baseline, metric) = if self.factors.is_some() && !rows.is_empty() {
            let baseline = Pass { values, n_rows: rows.len() };
            (baseline, Some(self.metric.on_rows(&rows, shares.clone(), baseline)?))
        } else {
            (self.baseline, None)
        };
        let scorer = metric.as_deref().unwrap_or(self.metric);
        let single_rows = Blocks::of_single_rows((0..baseline.n_rows as u32).collect());
        let single_rows = scorer.weigh(&single_rows).into_owned();
        let (baseline, share) = (scorer.score(baseline, Some(&single_rows)), shares.iter().sum());
        Ok(PreparedPass { rows, donors, shares, share, metric, single_rows, baseline })
    }

    /// Centres the influences, once a feature has had all its passes.
    pub(super) fn finish(&self, sums: &CountedSums) -> Falls {
        let importance = sums.importances.iter().sum::<f64>() / self.n_passes as f64;
        let by_position = self.blocks.by_position(&sums.by_row);
        let centred =
            |at: usize, role: usize| by_position[at][role] - importance * self.shares[role][at];
        let of_block = |block| self.blocks.span(block).map(|at| centred(at, 0)).sum();
        Falls {
            importances: sums.importances.clone(),
            by_block: (0..self.blocks.count()).map(of_block).collect(),
            by_position: (0..by_position.len()).map(|at| centred(at, 0) + centred(at, 1)).collect(),
        }
    }
}
