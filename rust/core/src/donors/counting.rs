//! How much each swap counts, and by which labels of its two rows its change is added up.
//!
//! A *swap* is one recipient with one donor. Its weight is the recipient's weight, which the metric
//! holds, times a *factor*: the donor's weight, or zero if both rows are in the same group.

use std::ops::Range;

use super::Blocks;
use super::tile::partners;
use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, Rows, TILE};

/// What a plan knows of its rows beyond their donors. Each vector has an entry for each row.
#[derive(Default)]
pub struct Counting {
    /// How much a swap counts for having this row as its donor.
    pub donor_weights: Option<Vec<f64>>,
    /// A swap between two rows of the same group does not count.
    pub groups: Option<Vec<u32>>,
    /// The influence of a swap is added to the label of its recipient and to that of its donor.
    pub labels: Option<Labels>,
}

/// A number below `count` for each row, such as its group or its stretch of time.
pub struct Labels {
    pub of_rows: Vec<u32>,
    pub count: usize,
}

impl Labels {
    /// Whether each of this many rows has a label below their count.
    pub(crate) fn fits(&self, n_rows: usize) -> bool {
        self.of_rows.len() == n_rows
            && self.count <= n_rows
            && self.of_rows.iter().all(|&label| (label as usize) < self.count)
    }

    /// Adds up one value for each row by label.
    pub fn sums(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        for (&label, value) in self.of_rows.iter().zip(values) {
            sums[label as usize] += value;
        }
        sums
    }

    /// The same labels, listed in the order of the blocks.
    #[must_use]
    pub fn by_position(&self, blocks: &Blocks) -> Self {
        Self { of_rows: blocks.by_position(&self.of_rows), count: self.count }
    }
}

/// The weight of all swaps of a plan, by position in the order of the blocks.
pub struct SwapWeights {
    /// Of the swaps in which the row is the recipient.
    pub received: Vec<f64>,
    /// Of those in which it is the donor.
    pub lent: Vec<f64>,
}

impl SwapWeights {
    pub fn total(&self) -> f64 {
        self.received.iter().sum()
    }

    /// The share of all weight in which each position takes part. The shares add up to two.
    pub fn shares(&self) -> Vec<f64> {
        let per_weight = self.total().recip();
        self.received.iter().zip(&self.lent).map(|(got, lent)| (got + lent) * per_weight).collect()
    }
}

impl Counting {
    pub(crate) fn check(&self, n_rows: usize) -> Result<()> {
        let is_weight = |weight: &f64| weight.is_finite() && *weight >= 0.0;
        require!(
            (self.donor_weights.as_ref())
                .is_none_or(|weights| weights.len() == n_rows && weights.iter().all(is_weight)),
            "each row needs a finite weight as a donor, of zero or more"
        );
        require!(
            self.groups.as_ref().is_none_or(|groups| groups.len() == n_rows),
            "each row needs a group"
        );
        require!(
            self.labels.as_ref().is_none_or(|labels| labels.fits(n_rows)),
            "each row needs a label below the number of labels"
        );
        Ok(())
    }

    pub(crate) fn n_labels(&self) -> usize {
        self.labels.as_ref().map_or(0, |labels| labels.count)
    }

    /// Whether a swap can count otherwise than its recipient does.
    pub(crate) fn has_factors(&self) -> bool {
        self.donor_weights.is_some() || self.groups.is_some()
    }

    /// Whether every swap counts as its recipient does, and only the blocks are added up.
    pub(crate) fn is_plain(&self) -> bool {
        !self.has_factors() && self.labels.is_none()
    }

    /// What multiplies the weight of the recipient.
    #[inline(always)]
    pub(crate) fn factor(&self, recipient: u32, donor: u32) -> f64 {
        let (recipient, donor) = (recipient as usize, donor as usize);
        let counts = self.groups.as_ref().is_none_or(|groups| groups[recipient] != groups[donor]);
        f64::from(counts) * self.donor_weights.as_ref().map_or(1.0, |weights| weights[donor])
    }

    /// The factors of each pass, for a tile of whole regular blocks. There are none if all are one.
    pub(crate) fn factors_among(
        &self,
        rows: &Rows,
        passes: Range<usize>,
    ) -> impl Iterator<Item = Lanes> + use<> {
        let weights = self.donor_weights.as_ref().map(|weights| Lanes::gather(weights, rows));
        let groups = self.groups.as_ref().map(|groups| Lanes::gather(groups, rows));
        let passes = if self.has_factors() { passes } else { 0..0 };
        passes.map(move |pass| {
            let mut factors = weights.map_or(Lanes::splat(1.0), |own| partners(&own, pass + 1));
            if let Some(own) = &groups {
                let of_donors = partners(own, pass + 1);
                factors
                    .update(|lane, factor| if own[lane] == of_donors[lane] { 0.0 } else { factor });
            }
            factors
        })
    }

    /// Weighs the swaps of the first passes, for recipients of these weights.
    pub fn weigh(&self, blocks: &Blocks, n_passes: usize, weights: &[f64]) -> SwapWeights {
        let (mut received, mut lent) = (vec![0.0; weights.len()], vec![0.0; weights.len()]);
        // Whole tiles of regular blocks are weighed in lanes.
        let n_tiled = if blocks.size() <= TILE { blocks.n_regular_rows() / TILE * TILE } else { 0 };
        for start in (0..n_tiled).step_by(TILE) {
            let rows = Lanes::padded(&blocks.order()[start..]);
            let (own, mut factors) =
                (Lanes::gather(weights, &rows), self.factors_among(&rows, 0..n_passes));
            for pass in 0..n_passes {
                let mut swaps = factors.next().unwrap_or(Lanes::splat(1.0));
                swaps.update(|lane, factor| factor * own[lane]);
                for (sums, swaps) in
                    [(&mut received, swaps), (&mut lent, partners(&swaps, pass + 1))]
                {
                    sums[start..].iter_mut().zip(swaps.iter()).for_each(|(sum, swap)| *sum += swap);
                }
            }
        }
        for (position, &row) in blocks.order().iter().enumerate().skip(n_tiled) {
            for pass in 0..n_passes {
                let lender = blocks.lender(pass, position);
                let weight = weights[row as usize] * self.factor(row, blocks.order()[lender]);
                received[position] += weight;
                lent[lender] += weight;
            }
        }
        SwapWeights { received, lent }
    }
}
