//! Metrics on the order of scores.

use std::borrow::Cow;
use std::ops::Range;

use super::baseline_order::BaselineOrder;
use super::{Pass, Scored, Weighed, WholeMetric, check_rows};
use crate::Result;
use crate::donors::Blocks;
use crate::error::require;
use crate::lanes::Level;
use crate::order::{Ranked, in_parts};

/// With more scores in a pass, a kept order takes much memory and is no faster than a sort.
const MOST_KEPT_IN_ORDER: usize = 1 << 18;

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
    /// `None` if all rows weigh the same. They then count as one, which keeps ROC sums exact.
    weights: Option<Vec<f64>>,
    contests: Vec<Contest>,
    level: Level,
}

/// A weight of the rest and of one class.
type Point = [f64; 2];

/// One class against the rest.
struct Contest {
    channel: usize,
    is_positive: Vec<bool>,
    totals: Point,
    baseline_order: Option<BaselineOrder>,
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
        require!(classes.len() < 1 << 31, "cannot rank {} rows", classes.len());
        let is_uniform = weights.iter().all(|&weight| weight > 0.0 && weight == weights[0]);
        let keeps_order = is_uniform
            && matches!(curve, Curve::Roc)
            && channels.len() * classes.len() <= MOST_KEPT_IN_ORDER;
        let weights = (!is_uniform).then_some(weights);
        let mut this = Self { curve, by_prevalence, classes, weights, contests: Vec::new(), level };
        for (class, channel) in (u32::from(channels.len() == 1)..).zip(channels) {
            let is_positive: Vec<bool> = this.classes.iter().map(|&own| own == class).collect();
            let mut totals = [0.0; 2];
            for (row, &side) in is_positive.iter().enumerate() {
                totals[usize::from(side)] += this.weight(row);
            }
            let baseline_order = keeps_order
                .then(|| BaselineOrder::new(baseline.channel(channel), &is_positive, level));
            this.contests.push(Contest { channel, is_positive, totals, baseline_order });
        }
        Ok(this)
    }

    #[inline(always)]
    fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Hands `step` its sums and the weights down to each run of tied rows and past it, best
    /// first. That gives the slope of a negative and of a positive there. Returns the sums, and each
    /// block's weighted sum of slopes.
    #[inline(always)]
    fn trace<Sums: Copy + Default>(
        &self,
        contest: &Contest,
        scores: &[f64],
        blocks: Option<&Blocks>,
        step: impl Fn(&mut Sums, Point, Point) -> Point,
    ) -> (Sums, Vec<f64>) {
        // Sorted rows carry their block and side, which would be slow to look up in their order.
        let tag = |row: usize| {
            let block = blocks.map_or(0, |blocks| blocks.of_row(row));
            2 * block as u32 + u32::from(contest.is_positive[row])
        };
        let mut slopes = vec![0.0; blocks.map_or(0, Blocks::count)];
        let mut reached = (Sums::default(), [0.0; 2]);
        in_parts(scores, tag, self.level, |ranked: &[Ranked]| {
            // Copies stay in registers.
            let ((mut sums, mut from), slopes) = (reached, &mut slopes[..]);
            let (mut start, mut to) = (0, from);
            for (at, each) in ranked.iter().enumerate() {
                let weight = self.weight(each.row as usize);
                let positive = weight * f64::from(each.tag % 2);
                to = [to[0] + (weight - positive), to[1] + positive];
                if ranked.get(at + 1).is_none_or(|next| next.score != each.score) {
                    let slope = step(&mut sums, from, to);
                    for tied in if blocks.is_some() { &ranked[start..=at] } else { &[] } {
                        let (block, side) = (tied.tag as usize / 2, tied.tag as usize % 2);
                        slopes[block] += self.weight(tied.row as usize) * slope[side];
                    }
                    (start, from) = (at + 1, to);
                }
            }
            reached = (sums, to);
        });
        (reached.0, slopes)
    }

    /// The area for the contest at `index`.
    fn area(&self, index: usize, pass: Pass, weighed: Option<&Weighed>) -> Scored {
        let (contest, blocks) = (&self.contests[index], weighed.map(|weighed| &*weighed.blocks));
        let scores = pass.channel(contest.channel);
        let [negatives, positives] = contest.totals;
        // For a negative and a positive: what completes its slope. Then what scales both.
        let (area, mut slopes, offsets, scale) = match self.curve {
            Curve::Roc => {
                let updated = contest
                    .baseline_order
                    .as_ref()
                    .and_then(|baseline_order| baseline_order.update(scores, blocks, self.level));
                let (sum, slopes) = updated.unwrap_or_else(|| {
                    self.trace(contest, scores, blocks, |sum: &mut f64, from, to| {
                        *sum += (to[0] - from[0]) * (from[1] + to[1]);
                        [from[1] + to[1], -(from[0] + to[0])]
                    })
                });
                let area = sum / (2.0 * positives * negatives);
                let offsets = [-2.0 * positives * area, 2.0 * negatives * (1.0 - area)];
                (area, slopes, offsets, (2.0 * positives * negatives).recip())
            }
            Curve::Precision => {
                // A row also enters the precision at every positive that it does not trail.
                let step = |(sum, pulls): &mut (f64, Point), from: Point, to: Point| {
                    let per_weight = (to[0] + to[1]).max(f64::MIN_POSITIVE).recip();
                    let (found, precision) = (to[1] - from[1], to[1] * per_weight);
                    let slope = [-pulls[0], precision - pulls[1]];
                    *sum += found * precision;
                    pulls[0] -= found * per_weight * precision;
                    pulls[1] += found * per_weight * (1.0 - precision);
                    slope
                };
                let ((sum, pulls), slopes) = self.trace(contest, scores, blocks, step);
                let area = sum / positives;
                (area, slopes, [pulls[0], pulls[1] - area], positives.recip())
            }
        };
        if let Some([negatives, positives]) = weighed.map(|weighed| &weighed.sides[index]) {
            for ((slope, negative), positive) in slopes.iter_mut().zip(negatives).zip(positives) {
                *slope = scale * (*slope + (negative * offsets[0] + positive * offsets[1]));
            }
        }
        Scored { score: area, influence: slopes }
    }
}

impl WholeMetric for RankMetric {
    fn weights(&self) -> Cow<'_, [f64]> {
        self.weights.as_deref().map_or_else(|| vec![1.0; self.classes.len()].into(), Cow::Borrowed)
    }

    fn on_rows(
        &self,
        rows: &[u32],
        weights: Vec<f64>,
        baseline: Pass,
    ) -> Result<Box<dyn WholeMetric>> {
        let Self { curve, by_prevalence, level, .. } = *self;
        let channels = self.contests[0].channel..self.contests[0].channel + self.contests.len();
        let classes = rows.iter().map(|&row| self.classes[row as usize]).collect();
        Ok(Box::new(Self::new(curve, by_prevalence, channels, classes, weights, baseline, level)?))
    }

    fn weigh<'a>(&self, blocks: &'a Blocks) -> Weighed<'a> {
        let sides = |Contest { is_positive, .. }: &Contest| {
            [false, true].map(|side| {
                blocks.sums(|row| self.weight(row) * f64::from(is_positive[row] == side))
            })
        };
        Weighed { blocks: Cow::Borrowed(blocks), sides: self.contests.iter().map(sides).collect() }
    }

    fn score(&self, pass: Pass, weighed: Option<&Weighed>) -> Scored {
        let blocks = weighed.map(|weighed| &*weighed.blocks);
        let (mut score, mut areas) = (0.0, Vec::new());
        let mut influence = vec![0.0; blocks.map_or(0, Blocks::count)];
        let mut add = |share: f64, part: Vec<f64>| {
            influence.iter_mut().zip(part).for_each(|(sum, part)| *sum += share * part);
        };
        let total: f64 = self.contests[0].totals.iter().sum();
        for (index, contest) in self.contests.iter().enumerate() {
            let share = if self.by_prevalence {
                contest.totals[1] / total
            } else {
                1.0 / self.contests.len() as f64
            };
            let area = self.area(index, pass, weighed);
            score += share * area.score;
            areas.push(area.score);
            add(share, area.influence);
        }
        if let (true, Some(blocks)) = (self.by_prevalence, blocks) {
            let own = |row: usize| areas.get(self.classes[row] as usize).unwrap_or(&score);
            add(total.recip(), blocks.sums(|row| self.weight(row) * (own(row) - score)));
        }
        Scored { score, influence }
    }
}
