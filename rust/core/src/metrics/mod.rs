//! Metrics. Every one is a score: larger is better, as in scikit-learn.
//!
//! Beside its score, a metric tells the *influence* of rows: what they add to its error, to first
//! order. Influences sum to zero, and the sum of their squares estimates the score's variance.

mod baseline_order;
mod class_losses;
mod class_pairs;
mod concordance;
mod counts;
mod errors;
mod labels;
mod losses;
mod odds;
mod pass;
mod queries;
mod ranks;
mod value_losses;
mod weights;

pub use class_pairs::ClassPairs;
pub use concordance::{Concordance, Outcome};
pub use counts::{Average, Counted, Formula};
pub use errors::{ErrorMetric, Summary};
pub use labels::LabelMetric;
pub use losses::{Loss, LossTerm, Mean};
pub(crate) use losses::{TermTile, Totals};
pub(crate) use odds::Fit;
pub use odds::OddsCorrection;
pub use pass::Pass;
pub use queries::QueryMetric;
pub use ranks::{Curve, RankMetric};
pub use value_losses::ValueLoss;

use std::borrow::Cow;

use crate::Result;
use crate::donors::Blocks;
use crate::error::require;

/// A metric, bound to the true values and to the predictions for the untouched rows.
pub enum Metric {
    /// The mean of terms that each depend on a sum of per-row losses. It reduces tile by tile.
    Rows(Vec<LossTerm>),
    /// One that needs all rows of a pass at once.
    Whole(Box<dyn WholeMetric>),
}

/// A metric that is no sum over rows.
pub trait WholeMetric: Send + Sync {
    fn score(&self, pass: Pass, blocks: Option<&Weighed>) -> Scored;

    /// Prepares blocks for any number of passes.
    fn weigh<'a>(&self, blocks: &'a Blocks) -> Weighed<'a> {
        Weighed { blocks: Cow::Borrowed(blocks), sides: Vec::new() }
    }

    /// How much each row counts, up to a common factor.
    fn weights(&self) -> Cow<'_, [f64]>;

    /// Whether the metric loses its meaning on some of the rows, or with other weights.
    fn needs_every_row(&self) -> bool {
        false
    }

    /// The same metric on some rows alone, with new weights and their baseline.
    fn on_rows(
        &self,
        rows: &[u32],
        weights: Vec<f64>,
        baseline: Pass,
    ) -> Result<Box<dyn WholeMetric>>;
}

/// Blocks, as one [`WholeMetric`] has prepared them.
pub struct Weighed<'a> {
    blocks: Cow<'a, Blocks>,
    /// For a rank metric: the weight of each side of each contest, by block.
    sides: Vec<[Vec<f64>; 2]>,
}

impl Weighed<'_> {
    pub(crate) fn into_owned(self) -> Weighed<'static> {
        Weighed { blocks: Cow::Owned(self.blocks.into_owned()), sides: self.sides }
    }
}

/// What a [`WholeMetric`] says of one pass.
pub struct Scored {
    pub score: f64,
    /// Each block's influence on the score. Empty without blocks.
    pub influence: Vec<f64>,
}

impl Scored {
    /// Zero, to add to.
    fn nothing(weighed: Option<&Weighed>) -> Self {
        Self { score: 0.0, influence: vec![0.0; weighed.map_or(0, |each| each.blocks.count())] }
    }

    fn with_influence(
        score: f64,
        weighed: Option<&Weighed>,
        of_row: impl Fn(usize) -> f64,
    ) -> Self {
        Self { score, influence: weighed.map_or_else(Vec::new, |each| each.blocks.sums(of_row)) }
    }

    fn add(&mut self, share: f64, other: &Self) {
        self.score += share * other.score;
        self.influence.iter_mut().zip(&other.influence).for_each(|(sum, own)| *sum += share * own);
    }
}

impl Metric {
    pub(crate) fn terms(&self) -> &[LossTerm] {
        match self {
            Self::Rows(terms) => terms,
            Self::Whole(_) => &[],
        }
    }

    /// The terms, if the score is a constant less the weighted mean of one loss for each row.
    pub(crate) fn mean_terms(&self) -> Result<&[LossTerm]> {
        let terms = self.terms();
        require!(
            !terms.is_empty() && terms.iter().all(LossTerm::is_mean),
            "the metric is not a mean of one loss for each row"
        );
        Ok(terms)
    }

    /// That loss for each untouched row.
    pub fn row_losses(&self) -> Option<Vec<f64>> {
        let terms = self.mean_terms().ok()?;
        let loss = |row| terms.iter().map(|term| term.row_losses()[row]).sum::<f64>();
        Some((0..terms[0].row_losses().len()).map(|row| loss(row) / terms.len() as f64).collect())
    }

    /// A metric for each output, if this one is built on losses.
    pub fn of_each_output(&self, baseline: Pass) -> Result<Vec<Self>> {
        let terms = self.terms().iter().map(|term| term.of_each_output(baseline));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        Ok(terms.into_iter().flatten().map(|term| Self::Rows(vec![term])).collect())
    }

    /// The score of the untouched rows.
    pub fn baseline_score(&self, baseline: Pass) -> f64 {
        match self {
            Self::Rows(terms) => {
                terms.iter().map(|term| term.score_after(0.0)).sum::<f64>() / terms.len() as f64
            }
            Self::Whole(metric) => metric.score(baseline, None).score,
        }
    }
}

/// Checks that the classes, which may be left out, and the weights cover the rows.
fn check_rows(baseline: Pass, weights: &[f64], classes: Option<&[u32]>) -> Result<()> {
    require!(
        weights.len() == baseline.n_rows && classes.is_none_or(|each| each.len() == weights.len()),
        "y, sample_weight and the predictions differ in length"
    );
    Ok(())
}
