//! ROC AUC one against one: the mean, over ordered pairs of classes, of how well the first one's
//! score tells its rows from those of the second. One sort of a class's scores serves all its pairs.

use std::borrow::Cow;
use std::ops::Range;

use super::{Pass, Scored, Weighed, WholeMetric, check_rows};
use crate::Result;
use crate::error::require;
use crate::lanes::Level;
use crate::order::best_first;

pub struct ClassPairs {
    /// Whether a pair counts by the weight of its two classes, rather than all alike.
    by_prevalence: bool,
    channels: Range<usize>,
    classes: Vec<u32>,
    weights: Vec<f64>,
    /// The weight of each class.
    totals: Vec<f64>,
    level: Level,
}

impl ClassPairs {
    /// Each of the `channels` scores the class of its index.
    pub fn new(
        by_prevalence: bool,
        channels: Range<usize>,
        classes: Vec<u32>,
        weights: Vec<f64>,
        baseline: Pass,
        level: Level,
    ) -> Result<Self> {
        check_rows(baseline, &weights, Some(&classes))?;
        require!(
            channels.len() > 1
                && channels.end <= baseline.n_channels()
                && classes.iter().all(|&class| (class as usize) < channels.len()),
            "each class needs a score"
        );
        let mut totals = vec![0.0; channels.len()];
        for (&class, weight) in classes.iter().zip(&weights) {
            totals[class as usize] += weight;
        }
        Ok(Self { by_prevalence, channels, classes, weights, totals, level })
    }

    /// Returns the area of class `own` against each other one, and zero against itself. Adds to each
    /// row's slope what it wins, where a win against a row of each class is worth its factor.
    fn contest(&self, own: usize, scores: &[f64], factors: &[f64], slopes: &mut [f64]) -> Vec<f64> {
        let all_rivals: f64 = factors.iter().zip(&self.totals).map(|(a, b)| a * b).sum();
        let (mut wins, mut above) = (vec![0.0; self.totals.len()], [0.0; 2]);
        for tied in best_first(scores, self.level).chunk_by(|a, b| a.score == b.score) {
            let rows = || tied.iter().map(|each| each.row as usize);
            // The weight of the class's own rows, and that of its rivals times their factors.
            let from = above;
            for row in rows() {
                let class = self.classes[row] as usize;
                above[0] += self.weights[row] * f64::from(class == own);
                above[1] += self.weights[row] * factors[class];
            }
            let [own_above, rivals_above] = [0, 1].map(|side| from[side].midpoint(above[side]));
            for row in rows() {
                let class = self.classes[row] as usize;
                wins[class] += self.weights[row] * own_above;
                slopes[row] += factors[class] * own_above
                    + f64::from(class == own) * (all_rivals - rivals_above);
            }
        }
        wins[own] = 0.0;
        wins.iter()
            .zip(&self.totals)
            .map(|(wins, total)| wins / (self.totals[own] * total))
            .collect()
    }
}

impl WholeMetric for ClassPairs {
    fn score(&self, pass: Pass, weighed: Option<&Weighed>) -> Scored {
        let (totals, count) = (&self.totals, self.totals.len());
        let total: f64 = totals.iter().sum();
        let per_weight = (2.0 * (count - 1) as f64 * total).recip();
        let share = |own: usize, other: usize| match (own == other, self.by_prevalence) {
            (true, _) => 0.0,
            (false, true) => (totals[own] + totals[other]) * per_weight,
            (false, false) => ((count * (count - 1)) as f64).recip(),
        };
        // The slope of the score in each row's weight has a part that its whole class shares.
        let (mut score, mut slopes, mut of_classes) =
            (0.0, vec![0.0; pass.n_rows], vec![0.0; count]);
        for (own, channel) in self.channels.clone().enumerate() {
            let factor = |other: usize| share(own, other) / (totals[own] * totals[other]);
            let factors: Vec<f64> = (0..count).map(factor).collect();
            let areas = self.contest(own, pass.channel(channel), &factors, &mut slopes);
            for (other, area) in areas.into_iter().enumerate() {
                score += share(own, other) * area;
                let of_share = if self.by_prevalence { per_weight } else { 0.0 };
                for class in [own, other] {
                    of_classes[class] += area * (of_share - share(own, other) / totals[class]);
                }
            }
        }
        let of_total = if self.by_prevalence { score / total } else { 0.0 };
        Scored::with_influence(score, weighed, |row| {
            self.weights[row] * (slopes[row] + of_classes[self.classes[row] as usize] - of_total)
        })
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
        let (channels, Self { by_prevalence, level, .. }) = (self.channels.clone(), self);
        let classes = rows.iter().map(|&row| self.classes[row as usize]).collect();
        Ok(Box::new(Self::new(*by_prevalence, channels, classes, weights, baseline, *level)?))
    }
}
