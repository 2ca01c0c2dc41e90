//! Metrics on the order of scores.

use std::ops::Range;

use super::{WholeMetric, check_rows};
use crate::Result;
use crate::engines::Pass;
use crate::error::require;
use crate::lanes::Level;
use crate::order::{Ranked, best_first};

#[derive(Clone, Copy, Debug)]
pub enum Curve {
    /// The area under the ROC curve.
    Roc,
    /// Average precision.
    Precision,
}

/// The area under a curve, for each class against the rest.
pub struct RankMetric {
    curve: Curve,
    /// Whether classes count by their weight rather than alike.
    by_prevalence: bool,
    classes: Vec<u32>,
    weights: Vec<f64>,
    /// The weight of every row, if all have the same.
    uniform: Option<f64>,
    contests: Vec<Contest>,
    level: Level,
}

/// A weight of the rest and of one class.
type Point = [f64; 2];

/// One class against the rest.
struct Contest {
    channel: usize,
    /// One byte a row, since rows are looked up in the order of their scores.
    is_positive: Vec<bool>,
    totals: Point,
}

impl RankMetric {
    /// Each of the `channels` scores the class of its index. A single one scores class one.
    pub fn new(
        curve: Curve,
        by_prevalence: bool,
        channels: Range<usize>,
        classes: Vec<u32>,
        weights: Vec<f64>,
        baseline: Pass,
        level: Level,
    ) -> Result<Self> {
        check_rows(baseline, &weights, Some(&classes))?;
        require!(!channels.is_empty() && channels.end <= baseline.n_channels(), "no such channels");
        let contest = |(class, channel): (u32, usize)| {
            let is_positive: Vec<bool> = classes.iter().map(|&own| own == class).collect();
            let mut totals = [0.0; 2];
            for (&side, weight) in is_positive.iter().zip(&weights) {
                totals[usize::from(side)] += weight;
            }
            Contest { channel, is_positive, totals }
        };
        let contests = (u32::from(channels.len() == 1)..).zip(channels).map(contest).collect();
        let uniform = weights.first().copied().filter(|first| weights.iter().all(|at| at == first));
        Ok(Self { curve, by_prevalence, classes, weights, uniform, contests, level })
    }

    /// Hands `visit` each run of tied rows, best first, with the weights down to it and past it.
    #[inline(always)]
    fn steps(
        &self,
        contest: &Contest,
        ranked: &[Ranked],
        mut visit: impl FnMut(&[Ranked], Point, Point),
    ) {
        let (mut start, mut from, mut to) = (0, [0.0; 2], [0.0; 2]);
        for (at, each) in ranked.iter().enumerate() {
            let weight = self.uniform.unwrap_or_else(|| self.weights[each.row as usize]);
            let positive = weight * f64::from(contest.is_positive[each.row as usize]);
            to = [to[0] + (weight - positive), to[1] + positive];
            if ranked.get(at + 1).is_none_or(|next| next.score != each.score) {
                visit(&ranked[start..=at], from, to);
                (start, from) = (at + 1, to);
            }
        }
    }

    /// The area for one contest. Each row's influence on it, times `share`, goes to `influence`.
    fn area(
        &self,
        contest: &Contest,
        scores: &[f64],
        share: f64,
        influence: Option<&mut [f64]>,
    ) -> f64 {
        let (ranked, [negatives, positives]) = (best_first(scores, self.level), contest.totals);
        // For each row: the part of its slope that is known when its step is reached.
        let mut slopes = vec![0.0; if influence.is_some() { scores.len() } else { 0 }];
        let mut note = |tied: &[Ranked], slope: Point| {
            for each in if slopes.is_empty() { &[] } else { tied } {
                slopes[each.row as usize] =
                    slope[usize::from(contest.is_positive[each.row as usize])];
            }
        };
        let mut sum = 0.0;
        // For a negative and a positive: what completes its slope. Then what scales both.
        let (area, offsets, scale) = match self.curve {
            Curve::Roc => {
                self.steps(contest, &ranked, |tied, from, to| {
                    sum += (to[0] - from[0]) * (from[1] + to[1]);
                    note(tied, [from[1] + to[1], -(from[0] + to[0])]);
                });
                let area = sum / (2.0 * positives * negatives);
                let offsets = [-2.0 * positives * area, 2.0 * negatives * (1.0 - area)];
                (area, offsets, (2.0 * positives * negatives).recip())
            }
            Curve::Precision => {
                // A row also enters the precision at every positive that it does not trail.
                let mut pulls = [0.0; 2];
                self.steps(contest, &ranked, |tied, from, to| {
                    let per_weight = (to[0] + to[1]).max(f64::MIN_POSITIVE).recip();
                    let (found, precision) = (to[1] - from[1], to[1] * per_weight);
                    sum += found * precision;
                    note(tied, [-pulls[0], precision - pulls[1]]);
                    pulls[0] -= found * per_weight * precision;
                    pulls[1] += found * per_weight * (1.0 - precision);
                });
                (sum / positives, [pulls[0], pulls[1] - sum / positives], positives.recip())
            }
        };
        let rows = slopes.iter().zip(&contest.is_positive).zip(&self.weights);
        for (out, ((slope, &side), weight)) in influence.unwrap_or_default().iter_mut().zip(rows) {
            *out += share * scale * weight * (slope + if side { offsets[1] } else { offsets[0] });
        }
        area
    }
}

impl WholeMetric for RankMetric {
    fn score(&self, pass: Pass, mut influence: Option<&mut [f64]>) -> f64 {
        let (mut score, mut areas) = (0.0, Vec::new());
        for contest in &self.contests {
            let share = if self.by_prevalence {
                contest.totals[1] / (contest.totals[0] + contest.totals[1])
            } else {
                1.0 / self.contests.len() as f64
            };
            let area =
                self.area(contest, pass.channel(contest.channel), share, influence.as_deref_mut());
            score += share * area;
            areas.push(area);
        }
        if let (true, Some(influence)) = (self.by_prevalence, influence) {
            let total: f64 = self.weights.iter().sum();
            for (row, &class) in self.classes.iter().enumerate() {
                let own = areas.get(class as usize).unwrap_or(&score);
                influence[row] += self.weights[row] / total * (own - score);
            }
        }
        score
    }
}
