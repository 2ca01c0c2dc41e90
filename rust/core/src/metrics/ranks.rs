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
    contests: Vec<Contest>,
    level: Level,
}

/// A weight of the rest and of one class.
type Point = [f64; 2];

/// One class against the rest.
struct Contest {
    channel: usize,
    weights: Vec<Point>,
    /// The class's share of all weight.
    prevalence: f64,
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
        let total = weights.iter().sum::<f64>();
        let contest = |(class, channel): (u32, usize)| {
            let side = |(&own, &weight): (&u32, &f64)| {
                if own == class { [0.0, weight] } else { [weight, 0.0] }
            };
            let weights: Vec<Point> = classes.iter().zip(&weights).map(side).collect();
            let prevalence = weights.iter().map(|point| point[1]).sum::<f64>() / total;
            Contest { channel, weights, prevalence }
        };
        let contests = (u32::from(channels.len() == 1)..).zip(channels).map(contest).collect();
        Ok(Self { curve, by_prevalence, classes, weights, contests, level })
    }

    /// The area for one contest. Each row's influence on it, times `share`, goes to `influence`.
    fn area(
        &self,
        contest: &Contest,
        scores: &[f64],
        share: f64,
        influence: Option<&mut [f64]>,
    ) -> f64 {
        let ranked = best_first(scores, self.level);
        let curve = contest.curve(&ranked);
        let [negatives, positives] = curve[curve.len() - 1];
        let steps = || curve.iter().copied().zip(curve[1..].iter().copied());
        let area = match self.curve {
            Curve::Roc => {
                let strip = |(from, to): (Point, Point)| (to[0] - from[0]) * (from[1] + to[1]);
                steps().map(strip).sum::<f64>() / (2.0 * positives * negatives)
            }
            Curve::Precision => {
                steps().map(|(from, to)| (to[1] - from[1]) * precision(to)).sum::<f64>() / positives
            }
        };
        let Some(influence) = influence else { return area };

        // For each step: the slope of the area in the weight of a negative and of a positive.
        let mut slopes: Vec<[f64; 2]> = Vec::with_capacity(curve.len());
        let (per_negative, per_positive) = (negatives.recip(), positives.recip());
        match self.curve {
            Curve::Roc => slopes.extend(steps().map(|(from, to)| {
                [
                    (0.5 * (from[1] + to[1]) * per_positive - area) * per_negative,
                    (1.0 - 0.5 * (from[0] + to[0]) * per_negative - area) * per_positive,
                ]
            })),
            Curve::Precision => {
                // A row also enters the precision at every positive that it does not trail.
                let mut later = [0.0; 2];
                slopes.extend(steps().rev().map(|(from, to)| {
                    let pull = (to[1] - from[1]) / (to[0] + to[1]).max(f64::MIN_POSITIVE);
                    later =
                        [later[0] - pull * precision(to), later[1] + pull * (1.0 - precision(to))];
                    [later[0] * per_positive, (later[1] + precision(to) - area) * per_positive]
                }));
                slopes.reverse();
            }
        }
        let (mut step, mut last) = (0, ranked[0].score);
        for each in &ranked {
            step += usize::from(each.score != last);
            last = each.score;
            let [negative, positive] = contest.weights[each.row as usize];
            influence[each.row as usize] +=
                share * (negative * slopes[step][0] + positive * slopes[step][1]);
        }
        area
    }
}

impl Contest {
    /// The weights from the top down to each distinct score, starting with none.
    fn curve(&self, ranked: &[Ranked]) -> Vec<Point> {
        let mut curve = vec![[0.0; 2]; ranked.len() + 1];
        let (mut point, mut step, mut last) = ([0.0; 2], 1, ranked[0].score);
        for each in ranked {
            step += usize::from(each.score != last);
            last = each.score;
            let own = self.weights[each.row as usize];
            point = [point[0] + own[0], point[1] + own[1]];
            curve[step.min(ranked.len())] = point;
        }
        curve.truncate(step + 1);
        curve
    }
}

impl WholeMetric for RankMetric {
    fn score(&self, pass: Pass, mut influence: Option<&mut [f64]>) -> f64 {
        let (mut score, mut areas) = (0.0, Vec::new());
        for contest in &self.contests {
            let share = if self.by_prevalence {
                contest.prevalence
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

fn precision([negatives, positives]: Point) -> f64 {
    positives / (negatives + positives).max(f64::MIN_POSITIVE)
}
