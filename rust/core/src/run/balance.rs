//! Turns sums over swaps of any weight into changes of a sum over rows.
//!
//! Let the recipients weigh W in all, and the swaps of K passes N. The mean change of loss is
//! m = (the weighted sum of the changes) / N, so the weighted sum of the losses changes by W m.
//! That is a product of W and a ratio. By the delta method, a unit whose rows weigh w, and whose
//! swaps weigh n and change the loss by x, has the part (W / N) x + W m (w / W - n / N) in it.

use super::tally::Changes;
use crate::Result;
use crate::donors::{Blocks, Counting};
use crate::error::require;

/// The weights of one term's swaps, set against those of its rows.
pub(super) struct Balance {
    /// K W / N.
    scale: f64,
    /// Each block's w / W - n / N.
    by_block: Vec<f64>,
    /// The same for each position, with the swaps in which its row is the donor too.
    by_position: Vec<f64>,
}

impl Balance {
    pub(super) fn new(
        counting: &Counting,
        blocks: &Blocks,
        n_passes: usize,
        weights: &[f64],
    ) -> Result<Self> {
        let swaps = counting.weigh(blocks, n_passes, weights);
        let (of_rows, of_swaps) = (weights.iter().sum::<f64>(), swaps.total());
        require_weight(of_swaps)?;
        let weights = blocks.by_position(weights);
        let excess = |at: usize| weights[at] / of_rows - swaps.received[at] / of_swaps;
        let n_positions = if counting.labels.is_some() { weights.len() } else { 0 };
        Ok(Self {
            scale: if counting.has_factors() { n_passes as f64 * of_rows / of_swaps } else { 1.0 },
            by_block: (0..blocks.count()).map(|at| blocks.span(at).map(excess).sum()).collect(),
            by_position: (0..n_positions)
                .map(|at| excess(at) - swaps.lent[at] / of_swaps)
                .collect(),
        })
    }

    pub(super) fn apply(&self, changes: &mut Changes) {
        for sum in changes.by_pass.iter_mut().chain(&mut changes.slopes) {
            *sum *= self.scale;
        }
        let total: f64 = changes.by_pass.iter().sum();
        let by_block = (&mut changes.by_block, &self.by_block);
        for (sums, excess) in [by_block, (&mut changes.by_position, &self.by_position)] {
            for (sum, excess) in sums.iter_mut().zip(excess) {
                *sum = self.scale * *sum + total * excess;
            }
        }
    }
}

/// Fails unless the swaps of a plan have some weight in all.
pub(super) fn require_weight(total: f64) -> Result<()> {
    require!(
        total > 0.0,
        "no row that is scored has a donor with weight from another group; more groups are needed"
    );
    Ok(())
}
