//! Summaries of a regression's errors that are no mean over rows.

use std::borrow::Cow;

use super::{Pass, Scored, Weighed, WholeMetric, check_rows};
use crate::Result;
use crate::error::require;
use crate::lanes::Level;
use crate::order::best_first;

#[derive(Clone, Copy, Debug)]
pub enum Summary {
    /// One minus the variance of the errors over that of the truth.
    ExplainedVariance,
    /// The median size of the errors, negated.
    Median,
    /// The largest size, negated. It has no standard error, so its influences are zero.
    Largest,
}

/// The mean of a summary over the outputs.
pub struct ErrorMetric {
    summary: Summary,
    first_channel: usize,
    outputs: Vec<Output>,
    weights: Vec<f64>,
    total_weight: f64,
    /// How far on either side of the median the density of the errors is read, as a share of the
    /// weight. It is Hall and Sheather's bandwidth for the effective number of rows.
    bandwidth: f64,
    level: Level,
}

struct Output {
    truth: Vec<f64>,
    moments: Moments,
}

#[derive(Clone, Copy)]
struct Moments {
    mean: f64,
    /// The weighted sum of the squared distances from the mean.
    squares: f64,
}

impl Moments {
    fn of(values: &[f64], weights: &[f64], total_weight: f64) -> Self {
        let mean = weighted_sum(values, weights, |value| value) / total_weight;
        Self { mean, squares: weighted_sum(values, weights, |value| (value - mean).powi(2)) }
    }
}

/// Eight separate sums do not wait for each other.
fn weighted_sum(values: &[f64], weights: &[f64], function: impl Fn(f64) -> f64) -> f64 {
    let ((values, rest), (weights, of_rest)) = (values.as_chunks::<8>(), weights.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (values, weights) in values.iter().zip(weights) {
        sums = std::array::from_fn(|at| sums[at] + weights[at] * function(values[at]));
    }
    let rest = rest.iter().zip(of_rest).map(|(&value, weight)| weight * function(value));
    sums.into_iter().chain(rest).sum()
}

impl ErrorMetric {
    /// `truth` has the values of each channel from `first_channel` on.
    pub fn new(
        summary: Summary,
        first_channel: usize,
        truth: Vec<Vec<f64>>,
        weights: Vec<f64>,
        baseline: Pass,
        level: Level,
    ) -> Result<Self> {
        check_rows(baseline, &weights, None)?;
        require!(
            !truth.is_empty()
                && first_channel + truth.len() <= baseline.n_channels()
                && truth.iter().all(|values| values.len() == weights.len()),
            "y and the predictions differ in shape"
        );
        let total_weight: f64 = weights.iter().sum();
        let n_effective = total_weight.powi(2) / weighted_sum(&weights, &weights, |weight| weight);
        let bandwidth = (0.97 / n_effective.cbrt()).min(0.45);
        let output = |truth: Vec<f64>| Output {
            moments: Moments::of(&truth, &weights, total_weight),
            truth,
        };
        let outputs = truth.into_iter().map(output).collect();
        Ok(Self { summary, first_channel, outputs, weights, total_weight, bandwidth, level })
    }

    fn explained_variance(
        &self,
        errors: &[f64],
        output: &Output,
        weighed: Option<&Weighed>,
    ) -> Scored {
        let (own, of_truth) =
            (Moments::of(errors, &self.weights, self.total_weight), output.moments);
        let (left, scale) = (own.squares / of_truth.squares, of_truth.squares.recip());
        Scored::with_influence(1.0 - left, weighed, |row| {
            let expected = left * (output.truth[row] - of_truth.mean).powi(2);
            scale * self.weights[row] * (expected - (errors[row] - own.mean).powi(2))
        })
    }

    /// A row moves a median by which side it is on, over the density there.
    fn median(&self, errors: &[f64], weighed: Option<&Weighed>) -> Scored {
        let sizes: Vec<f64> = errors.iter().map(|error| error.abs()).collect();
        // From the smallest up: each size, and the weight up to and including it.
        let (mut ascending, mut total) = (Vec::with_capacity(sizes.len()), 0.0);
        for each in best_first(&sizes, self.level).iter().rev() {
            total += self.weights[each.row as usize];
            ascending.push((each.score, total));
        }
        let reaching = |weight: f64| {
            let at = ascending.partition_point(|&(_, so_far)| so_far < weight);
            ascending[at.min(ascending.len() - 1)]
        };
        let (lower, so_far) = reaching(total / 2.0);
        // If the lower half ends exactly here, the median lies midway to the next row with weight.
        let is_split = so_far - total / 2.0 <= f64::EPSILON;
        let median = if is_split { lower.midpoint(reaching(so_far.next_up()).0) } else { lower };

        let [low, high] = [-1.0, 1.0].map(|side| reaching((0.5 + side * self.bandwidth) * total).0);
        let scale = (high - low) / (2.0 * self.bandwidth * total);
        let n_below = ascending.partition_point(|&(size, _)| size <= lower);
        let share_below = ascending[n_below.saturating_sub(1)].1 / total;
        Scored::with_influence(-median, weighed, |row| {
            scale * self.weights[row] * (f64::from(sizes[row] <= lower) - share_below)
        })
    }

    fn largest(&self, errors: &[f64], weighed: Option<&Weighed>) -> Scored {
        let sizes = errors.iter().zip(&self.weights).filter(|&(_, &weight)| weight > 0.0);
        // The bits of sizes order as they do, and put NaN last, so that it is not overlooked.
        let largest = sizes.map(|(error, _)| error.abs().to_bits()).max().unwrap_or(0);
        Scored { score: -f64::from_bits(largest), ..Scored::nothing(weighed) }
    }
}

impl WholeMetric for ErrorMetric {
    fn score(&self, pass: Pass, weighed: Option<&Weighed>) -> Scored {
        let mut mean = Scored::nothing(weighed);
        for (channel, output) in (self.first_channel..).zip(&self.outputs) {
            let pairs = output.truth.iter().zip(pass.channel(channel));
            let errors: Vec<f64> = pairs.map(|(truth, predicted)| truth - predicted).collect();
            let own = match self.summary {
                Summary::ExplainedVariance => self.explained_variance(&errors, output, weighed),
                Summary::Median => self.median(&errors, weighed),
                Summary::Largest => self.largest(&errors, weighed),
            };
            mean.add((self.outputs.len() as f64).recip(), &own);
        }
        mean
    }

    fn weights(&self) -> Cow<'_, [f64]> {
        Cow::Borrowed(&self.weights)
    }

    fn on_rows(
        &self,
        rows: &[u32],
        weights: Vec<f64>,
        baseline: Pass,
    ) -> Result<Box<dyn WholeMetric>> {
        let Self { summary, first_channel, level, .. } = *self;
        let take = |own: &Output| rows.iter().map(|&row| own.truth[row as usize]).collect();
        let truth = self.outputs.iter().map(take).collect();
        Ok(Box::new(Self::new(summary, first_channel, truth, weights, baseline, level)?))
    }
}
