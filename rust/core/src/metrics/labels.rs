//! Metrics on counts of predicted and true labels.

use std::borrow::Cow;

use super::counts::{Counts, Formula, Slopes};
use super::{Pass, Scored, Weighed, WholeMetric, check_rows};
use crate::Result;
use crate::error::require;

pub struct LabelMetric {
    formula: Formula,
    outputs: Vec<Output>,
    weights: Vec<f64>,
}

struct Output {
    channel: usize,
    classes: Vec<u32>,
    /// The counts before any prediction.
    truth: Vec<Counts>,
}

impl LabelMetric {
    /// Labels are small whole numbers, in `classes` and in the channels from `first_channel` on.
    /// Of several outputs, each is a label of zero or one, and counts as one class.
    pub fn new(
        formula: Formula,
        first_channel: usize,
        classes: Vec<Vec<u32>>,
        weights: Vec<f64>,
        baseline: Pass,
    ) -> Result<Self> {
        require!(
            !classes.is_empty() && first_channel + classes.len() <= baseline.n_channels(),
            "the predictions have no channel for some labels"
        );
        let output = |(channel, classes): (usize, Vec<u32>)| {
            check_rows(baseline, &weights, Some(&classes))?;
            let mut truth =
                vec![Counts::default(); classes.iter().fold(1, |a, &b| a.max(b)) as usize + 1];
            for (&class, weight) in classes.iter().zip(&weights) {
                truth[class as usize].truth += weight;
                truth[class as usize].occurs = true;
            }
            Ok(Output { channel, classes, truth })
        };
        let outputs = (first_channel..).zip(classes).map(output).collect::<Result<_>>()?;
        Ok(Self { formula, outputs, weights })
    }
}

impl Output {
    fn count(&self, pass: Pass, weights: &[f64]) -> Vec<Counts> {
        // For each predicted class: its weight that is wrong, its weight that is right, its rows.
        let mut sums = vec![[0.0; 3]; self.truth.len()];
        for ((&label, &class), weight) in
            pass.channel(self.channel).iter().zip(&self.classes).zip(weights)
        {
            let label = label as u32 as usize;
            if label >= sums.len() {
                sums.resize(label + 1, [0.0; 3]);
            }
            sums[label][usize::from(label == class as usize)] += weight;
            sums[label][2] = 1.0;
        }
        let counts = |(class, &[misses, hits, seen]): (usize, &[f64; 3])| {
            let known = self.truth.get(class).copied().unwrap_or_default();
            Counts { hits, misses, occurs: known.occurs || seen > 0.0, ..known }
        };
        sums.iter().enumerate().map(counts).collect()
    }

    /// The influence of each row, from the slopes of each class.
    fn influence<'a>(
        &'a self,
        pass: Pass<'a>,
        weights: &'a [f64],
        slopes: Vec<Slopes>,
    ) -> impl Fn(usize) -> f64 + 'a {
        let predicted = pass.channel(self.channel);
        let slopes: Vec<_> =
            slopes.into_iter().map(|own| [own.misses, own.hits, own.truth]).collect();
        move |row| {
            let (label, class) = (predicted[row] as u32 as usize, self.classes[row] as usize);
            weights[row] * (slopes[class][2] + slopes[label][usize::from(label == class)])
        }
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
        let take = |own: &Output| rows.iter().map(|&row| own.classes[row as usize]).collect();
        let (first, classes) = (self.outputs[0].channel, self.outputs.iter().map(take).collect());
        Ok(Box::new(Self::new(self.formula, first, classes, weights, baseline)?))
    }

    fn score(&self, pass: Pass, weighed: Option<&Weighed>) -> Scored {
        let mut counts: Vec<_> =
            self.outputs.iter().map(|own| own.count(pass, &self.weights)).collect();
        if let [output] = &self.outputs[..] {
            let (score, slopes) = self.formula.apply(&counts.swap_remove(0));
            return Scored::with_influence(
                score,
                weighed,
                output.influence(pass, &self.weights, slopes),
            );
        }
        let labels: Vec<_> = counts.iter().map(|own| Counts { occurs: true, ..own[1] }).collect();
        let (score, of_labels) = self.formula.apply(&labels);
        let mut scored = Scored::nothing(weighed);
        for ((output, counts), of_label) in self.outputs.iter().zip(counts).zip(of_labels) {
            let mut slopes = vec![Slopes::default(); counts.len()];
            slopes[1] = of_label;
            let of_row = output.influence(pass, &self.weights, slopes);
            scored.add(1.0, &Scored::with_influence(0.0, weighed, of_row));
        }
        Scored { score, ..scored }
    }
}
