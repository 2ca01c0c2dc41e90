//! Metrics on counts of predicted and true labels.

use std::borrow::Cow;

use super::{Pass, Scored, Weighed, WholeMetric, check_rows};
use crate::Result;
use crate::donors::Blocks;
use crate::error::require;

/// A class's score: its hits over a weighted mean of its true and its predicted count.
#[derive(Clone, Copy, Debug)]
pub struct Counted {
    /// The weight of the true count: zero for precision, one for recall, a half for F1.
    pub truth_share: f64,
    /// The score where that mean is zero.
    pub undefined: f64,
}

/// How the scores of the classes are joined.
#[derive(Clone, Copy, Debug)]
pub enum Average {
    /// The score of this class alone.
    Only(u32),
    /// The mean over the classes that are true or predicted for some row.
    Macro,
    /// The mean over the classes that are true for some weight.
    Balanced,
    /// The mean weighted by the true counts.
    Weighted,
}

/// Precision, recall, F-scores and balanced accuracy.
pub struct LabelMetric {
    counted: Counted,
    average: Average,
    channel: usize,
    classes: Vec<u32>,
    weights: Vec<f64>,
    /// The weight of each true class, if it occurs.
    true_counts: Vec<Option<f64>>,
}

impl LabelMetric {
    /// Labels are small whole numbers, in `classes` and in the predictions' `channel`.
    pub fn new(
        counted: Counted,
        average: Average,
        channel: usize,
        classes: Vec<u32>,
        weights: Vec<f64>,
        baseline: Pass,
    ) -> Result<Self> {
        check_rows(baseline, &weights, Some(&classes))?;
        require!(channel < baseline.n_channels(), "the predictions have no channel {channel}");
        let mut true_counts = vec![None; classes.iter().max().map_or(0, |&top| top as usize + 1)];
        for (&class, weight) in classes.iter().zip(&weights) {
            *true_counts[class as usize].get_or_insert(0.0) += weight;
        }
        Ok(Self { counted, average, channel, classes, weights, true_counts })
    }
}

impl WholeMetric for LabelMetric {
    fn weights(&self) -> Cow<'_, [f64]> {
        Cow::Borrowed(&self.weights)
    }

    fn on_rows(
        &self,
        rows: &[u32],
        weights: Vec<f64>,
        baseline: Pass,
    ) -> Result<Box<dyn WholeMetric>> {
        let classes = rows.iter().map(|&row| self.classes[row as usize]).collect();
        Ok(Box::new(Self::new(
            self.counted,
            self.average,
            self.channel,
            classes,
            weights,
            baseline,
        )?))
    }

    fn score(&self, pass: Pass, weighed: Option<&Weighed>) -> Scored {
        let blocks = weighed.map(|weighed| &*weighed.blocks);
        let predicted = pass.channel(self.channel);
        let rows = || {
            (predicted.iter().map(|&label| label as u32 as usize))
                .zip(&self.classes)
                .zip(&self.weights)
        };
        // For each predicted class: its weight that is wrong, its weight that is right, its rows.
        let mut counts = vec![[0.0; 3]; self.true_counts.len()];
        for ((label, &class), weight) in rows() {
            if label >= counts.len() {
                counts.resize(label + 1, [0.0; 3]);
            }
            counts[label][usize::from(label == class as usize)] += weight;
            counts[label][2] = 1.0;
        }

        let Counted { truth_share, undefined } = self.counted;
        // For each class: its share in the average, its score, and that score's divisor.
        let parts: Vec<[f64; 3]> = (counts.iter().enumerate())
            .map(|(class, &[misses, hits, seen])| {
                let occurs = self.true_counts.get(class).copied().flatten();
                let truth = occurs.unwrap_or(0.0);
                let share = match self.average {
                    Average::Only(only) => f64::from(class == only as usize),
                    Average::Macro => f64::from(occurs.is_some() || seen > 0.0),
                    Average::Balanced => f64::from(truth > 0.0),
                    Average::Weighted => truth,
                };
                let divisor = truth_share * truth + (1.0 - truth_share) * (hits + misses);
                [share, if divisor > 0.0 { hits / divisor } else { undefined }, divisor]
            })
            .collect();
        let total: f64 = parts.iter().map(|[share, ..]| share).sum();
        if total == 0.0 {
            return Scored {
                score: undefined,
                influence: vec![0.0; blocks.map_or(0, Blocks::count)],
            };
        }
        let score = parts.iter().map(|[share, score, _]| share * score).sum::<f64>() / total;

        let influence = blocks.map_or_else(Vec::new, |blocks| {
            // The slopes of the score in each class's hits, true count and predicted count.
            let slopes = |&[share, own, divisor]: &[f64; 3]| {
                let hit = if divisor > 0.0 { share / total / divisor } else { 0.0 };
                let reweighed =
                    matches!(self.average, Average::Weighted).then(|| (own - score) / total);
                [
                    hit,
                    reweighed.unwrap_or(0.0) - hit * own * truth_share,
                    -hit * own * (1.0 - truth_share),
                ]
            };
            // By true class: the slope for a miss and for a hit, and then by predicted class.
            let slopes: Vec<[f64; 3]> = (parts.iter().map(slopes))
                .map(|[hit, truth, predicted]| [truth, hit + truth, predicted])
                .collect();
            let mut influence = vec![0.0; blocks.count()];
            for (row, ((label, &class), weight)) in rows().enumerate() {
                let of_truth = slopes[class as usize][usize::from(label == class as usize)];
                influence[blocks.of_row(row)] += weight * (of_truth + slopes[label][2]);
            }
            influence
        });
        Scored { score, influence }
    }
}
