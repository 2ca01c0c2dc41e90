//! The Brier score of probabilities whose class odds were shifted in training.
//!
//! Class weights and resampling multiply each class's odds by a constant. The caller fits factors
//! that undo this, so that the mean probabilities equal the shares of the labels. Those factors
//! come from the scored rows, so their error is a part of the error of every importance. By the
//! delta method, that part is the *slope* of the score in the logarithm of each factor, times the
//! influence of the rows on that logarithm.

use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, TILE};

/// Fitted factors for the probabilities of one output.
///
/// A single channel is the probability of class one, and class zero keeps the factor one.
#[derive(Clone)]
pub struct OddsCorrection {
    factors: Vec<f64>,
    /// Row-major. It turns sums of weighted residuals into changes of the log factors.
    sensitivity: Vec<f64>,
}

impl OddsCorrection {
    pub fn new(factors: Vec<f64>, sensitivity: Vec<f64>) -> Result<Self> {
        require!(
            sensitivity.len() == factors.len().pow(2),
            "each pair of factors needs a sensitivity"
        );
        Ok(Self { factors, sensitivity })
    }

    pub(super) fn width(&self) -> usize {
        self.factors.len()
    }

    /// Corrects one tile's probabilities, which `channel` gives by class.
    #[inline(always)]
    pub(super) fn apply<'a, C: Fn(usize) -> &'a Lanes>(
        &'a self,
        channel: C,
        classes: &'a Lanes,
    ) -> Corrected<'a, C> {
        let mut total = Lanes::splat(0.0);
        if self.width() == 1 {
            total.update(|lane, _| 1.0 - channel(0)[lane]);
        }
        for (index, factor) in self.factors.iter().enumerate() {
            let probabilities = channel(index);
            total.update(|lane, sum| sum + factor * probabilities[lane]);
        }
        total.update(|_, sum| sum.max(f64::MIN_POSITIVE).recip());
        Corrected { factors: &self.factors, channel, classes, scale: total }
    }
}

/// How fitted factors depend on the untouched rows.
pub(crate) struct Fit<'a> {
    pub(super) odds: &'a OddsCorrection,
    /// The weighted sum of each channel's slopes.
    pub(super) slopes: Vec<f64>,
    /// Each channel's weighted residuals, summed over each set of rows.
    pub(super) residuals: Vec<Vec<f64>>,
}

impl Fit<'_> {
    /// What each set adds to the sum of the losses by moving the factors, once swaps have
    /// changed the sums of the slopes by `changes`.
    pub(crate) fn influence(&self, changes: impl Iterator<Item = f64>) -> Vec<f64> {
        let slopes: Vec<f64> =
            self.slopes.iter().zip(changes).map(|(old, new)| old + new).collect();
        let mut influence = vec![0.0; self.residuals[0].len()];
        for (row, residuals) in self.odds.sensitivity.chunks(slopes.len()).zip(&self.residuals) {
            let effect: f64 = row.iter().zip(&slopes).map(|(entry, slope)| entry * slope).sum();
            influence.iter_mut().zip(residuals).for_each(|(sum, each)| *sum += effect * each);
        }
        influence
    }
}

/// One tile's corrected probabilities, with the true classes.
pub(super) struct Corrected<'a, C> {
    factors: &'a [f64],
    channel: C,
    classes: &'a Lanes,
    scale: Lanes,
}

impl<'a, C: Fn(usize) -> &'a Lanes> Corrected<'a, C> {
    #[inline(always)]
    pub(super) fn probabilities(&self, index: usize) -> Lanes {
        let (given, factor) = ((self.channel)(index), self.factors[index]);
        Lanes::from_fn(|lane| factor * given[lane] * self.scale[lane])
    }

    /// One for the rows of this channel's class, or zero, less the probability.
    #[inline(always)]
    pub(super) fn residuals(&self, index: usize) -> Lanes {
        let class = if self.factors.len() == 1 { 1.0 } else { index as f64 };
        let mut residuals = self.probabilities(index);
        residuals.update(|lane, probability| f64::from(self.classes[lane] == class) - probability);
        residuals
    }

    #[inline(always)]
    pub(super) fn losses(&self) -> Lanes {
        // A class that the model has never seen has a probability of zero.
        let n_classes = self.factors.len().max(2) as f64;
        let mut losses = Lanes::from_fn(|lane| f64::from(self.classes[lane] >= n_classes));
        for index in 0..self.factors.len() {
            let residuals = self.residuals(index);
            losses.update(|lane, sum| sum + residuals[lane] * residuals[lane]);
        }
        losses
    }

    /// Hands `emit` each channel's derivative of the loss in the logarithm of its factor.
    #[inline(always)]
    pub(super) fn slopes(&self, mut emit: impl FnMut(usize, Lanes)) {
        let mut expected = Lanes::splat(0.0);
        for index in 0..self.factors.len() {
            let (probabilities, residuals) = (self.probabilities(index), self.residuals(index));
            expected.update(|lane, sum| sum + probabilities[lane] * residuals[lane]);
        }
        for index in 0..self.factors.len() {
            let (mut slopes, residuals) = (self.probabilities(index), self.residuals(index));
            slopes
                .update(|lane, probability| 2.0 * probability * (expected[lane] - residuals[lane]));
            emit(index, slopes);
        }
    }
}

/// Adds up the lanes in a fixed order that vectorises.
#[inline(always)]
pub(super) fn total(lanes: &Lanes) -> f64 {
    let mut eight = [0.0; 8];
    for lane in 0..TILE {
        eight[lane % 8] += lanes[lane];
    }
    eight.iter().sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slopes_equal_finite_differences() {
        for probabilities in [vec![0.3], vec![0.2, 0.5, 0.3]] {
            let width = probabilities.len();
            let channels: Vec<Lanes> = probabilities.into_iter().map(Lanes::splat).collect();
            let classes = Lanes::from_fn(|lane| (lane % width.max(2)) as f64);
            let correction = |moved: usize, step: f64| {
                let factor = |at: usize| (at + 2) as f64 * (step * f64::from(at == moved)).exp();
                let factors = (0..width).map(factor).collect();
                OddsCorrection::new(factors, vec![0.0; width * width]).unwrap()
            };
            let losses =
                |moved, step| correction(moved, step).apply(|at| &channels[at], &classes).losses();
            correction(0, 0.0).apply(|at| &channels[at], &classes).slopes(|index, slopes| {
                let (above, below) = (losses(index, 1e-6), losses(index, -1e-6));
                for lane in 0..3 {
                    assert!((slopes[lane] - (above[lane] - below[lane]) / 2e-6).abs() < 1e-8);
                }
            });
        }
    }
}
