//! Metrics built on a loss for each row.

use std::borrow::Cow;
use std::ops::Range;

use super::class_losses::{outside_top, wrong_labels};
use super::counts::Counted;
use super::odds::{Fit, OddsCorrection, total};
use super::weights::Weights;
use super::{Pass, ValueLoss, check_rows};
use crate::Result;
use crate::donors::Blocks;
use crate::error::require;
use crate::lanes::{Lanes, Rows, TILE, ln};

/// The loss of one row.
#[derive(Clone)]
pub enum Loss {
    /// The mean of a loss over the channels, with its parameter for each.
    Values(ValueLoss, Vec<f64>),
    /// One if any channel differs from the truth.
    Mismatch,
    /// The squared distance of the probabilities from the true class.
    Brier,
    /// The same, once shifted class odds are undone.
    CorrectedBrier(OddsCorrection),
    /// Minus the log of the true class's probability, which is kept this far from zero and one.
    /// A single channel is the probability of class one.
    Log(f64),
    /// One unless the true class is among this many with the highest scores. Of tied classes, the
    /// later comes first.
    OutsideTop(usize),
    /// One minus a score of the row's labels, each a channel of zeros and ones.
    WrongLabels(Counted),
    /// The one channel is the loss itself.
    Given,
}

/// How the weighted mean of the losses becomes a score.
#[derive(Clone, Copy, Debug)]
pub enum Mean {
    Negated,
    NegatedRoot,
    OneMinus,
    /// One minus its ratio to the loss of the best constant. That is the variance of the truth,
    /// unless [`LossTerm::against`] gives another.
    Explained,
}

/// A function of one weighted sum of losses.
#[derive(Clone)]
pub struct LossTerm {
    loss: Loss,
    mean: Mean,
    channels: Range<usize>,
    /// The true values of each channel, or the true classes.
    truth: Vec<Vec<f64>>,
    weights: Weights,
    /// The loss of each untouched row.
    baseline: Vec<f64>,
    /// The weighted mean of the first truth.
    centre: f64,
    /// Each row's loss under a constant prediction, if one was given.
    of_constant: Option<Vec<f64>>,
    totals: Totals,
}

/// The weighted loss of some untouched rows, and their part of what it is divided by.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    loss: f64,
    divisor: f64,
}

/// What a term needs to know of one tile's rows.
#[derive(Default)]
pub(crate) struct TermTile {
    truth: Vec<Lanes>,
    /// Zero for the rows that only fill the tile.
    weights: Lanes,
    baseline: Lanes,
    /// For corrected odds: each channel's slope of the untouched rows' losses.
    slopes: Vec<Lanes>,
}

impl LossTerm {
    pub fn new(
        loss: Loss,
        mean: Mean,
        channels: Range<usize>,
        truth: Vec<Vec<f64>>,
        weights: Vec<f64>,
        baseline: Pass,
    ) -> Result<Self> {
        check_rows(baseline, &weights, None)?;
        let n_rows = baseline.n_rows;
        let takes_classes = matches!(
            loss,
            Loss::Brier | Loss::CorrectedBrier(_) | Loss::Log(_) | Loss::OutsideTop(_)
        );
        let n_truths = if takes_classes { 1 } else { channels.len() };
        let width = match &loss {
            Loss::Values(_, parameters) => parameters.len(),
            Loss::CorrectedBrier(odds) => odds.width(),
            _ => channels.len(),
        };
        require!(
            !channels.is_empty()
                && channels.len() == width
                && channels.end <= baseline.n_channels()
                && truth.len() == n_truths
                && truth.iter().all(|values| values.len() == n_rows),
            "y and the predictions differ in shape"
        );
        let centre =
            truth[0].iter().zip(&weights).map(|(value, weight)| value * weight).sum::<f64>()
                / weights.iter().sum::<f64>();
        let mut term = Self {
            loss,
            mean,
            channels,
            truth,
            weights: Weights::new(weights),
            baseline: Vec::new(),
            centre,
            of_constant: None,
            totals: Totals::default(),
        };
        term.baseline = term.losses_of_all(|index, rows| {
            Lanes::padded(&baseline.channel(term.channels.start + index)[rows])
        });
        term.totals = term.totals_of(0..n_rows);
        Ok(term)
    }

    /// Divides the loss by that of a constant for each channel, which has to be the best one. The
    /// rows then have no influence through the choice of the constant.
    pub fn against(mut self, constant: &[f64]) -> Result<Self> {
        require!(constant.len() == self.channels.len(), "each channel needs a constant");
        self.of_constant = Some(self.losses_of_all(|index, _| Lanes::splat(constant[index])));
        self.totals = self.totals_of(0..self.weights.n_rows());
        Ok(self)
    }

    /// The loss of every row, from the predictions for each own channel and tile of rows.
    fn losses_of_all(&self, predict: impl Fn(usize, Range<usize>) -> Lanes) -> Vec<f64> {
        let n_rows = self.weights.n_rows();
        let (mut losses, mut predictions, mut truth) =
            (Vec::with_capacity(n_rows), Vec::new(), Vec::new());
        for start in (0..n_rows).step_by(TILE) {
            let rows = start..n_rows.min(start + TILE);
            predictions.clear();
            predictions.extend((0..self.channels.len()).map(|index| predict(index, rows.clone())));
            truth.clear();
            truth.extend(self.truth.iter().map(|values| Lanes::padded(&values[rows.clone()])));
            let of_tile = self.losses_from(&truth, |index| &predictions[index]);
            losses.extend_from_slice(&of_tile[..rows.len()]);
        }
        losses
    }

    pub(crate) fn totals_of(&self, rows: impl Iterator<Item = usize>) -> Totals {
        rows.fold(Totals::default(), |sum, row| {
            let divisor = match (self.mean, &self.of_constant) {
                (_, Some(losses)) => losses[row],
                (Mean::Explained, None) => (self.truth[0][row] - self.centre).powi(2),
                _ => 1.0,
            };
            Totals {
                loss: sum.loss + self.weights.of(row) * self.baseline[row],
                divisor: sum.divisor + self.weights.of(row) * divisor,
            }
        })
    }

    pub(crate) fn weights(&self) -> Cow<'_, [f64]> {
        self.weights.all()
    }

    pub(crate) fn weights_of(&self, rows: &Rows) -> Lanes {
        self.weights.gather(rows)
    }

    /// Whether the score falls in proportion to the sum of the losses, by a factor that is known
    /// for any part of the rows.
    pub fn is_linear(&self) -> bool {
        !matches!(self.mean, Mean::NegatedRoot) && self.of_constant.is_none()
    }

    /// Whether the score is a constant less the weighted mean of the losses.
    pub(super) fn is_mean(&self) -> bool {
        matches!(self.mean, Mean::Negated | Mean::OneMinus)
    }

    /// The loss of each untouched row.
    pub(crate) fn row_losses(&self) -> &[f64] {
        &self.baseline
    }

    pub(crate) fn truth(&self) -> &[Vec<f64>] {
        &self.truth
    }

    /// The same term for each channel alone, unless its channels are the classes of one output.
    pub(super) fn of_each_output(&self, baseline: Pass) -> Result<Vec<Self>> {
        if self.truth.len() == 1 {
            return Ok(vec![self.clone()]);
        }
        let alone = |(at, channel): (usize, usize)| {
            let loss = match &self.loss {
                Loss::Values(loss, parameters) => Loss::Values(*loss, vec![parameters[at]]),
                other => other.clone(),
            };
            let (truth, weights) = (vec![self.truth[at].clone()], self.weights().into_owned());
            Self::new(loss, self.mean, channel..channel + 1, truth, weights, baseline)
        };
        self.channels.clone().enumerate().map(alone).collect()
    }

    /// Undoes any shift of odds in `n_passes` passes of predictions.
    #[inline(always)]
    pub(crate) fn correct(&self, predictions: &mut [Lanes], n_passes: usize) {
        let Loss::CorrectedBrier(odds) = &self.loss else { return };
        let (mut corrected, any_classes) = (Vec::new(), Lanes::default());
        for pass in 0..n_passes {
            let at = |index: usize| (self.channels.start + index) * n_passes + pass;
            let of_pass = odds.apply(|index| &predictions[at(index)], &any_classes);
            corrected.clear();
            for index in 0..odds.width() {
                corrected.push(of_pass.probabilities(index));
            }
            for (index, lanes) in corrected.iter().enumerate() {
                predictions[at(index)] = *lanes;
            }
        }
    }

    /// The same term, for predictions that have been through [`Self::correct`].
    pub(crate) fn after_correction(&self) -> Self {
        let loss = match &self.loss {
            Loss::CorrectedBrier(odds) if odds.width() == 1 => {
                Loss::Values(ValueLoss::Squared, vec![0.0])
            }
            Loss::CorrectedBrier(_) => Loss::Brier,
            other => other.clone(),
        };
        Self { loss, ..self.clone() }
    }

    /// Whether the term can read this many channels for this many rows.
    pub(crate) fn fits(&self, n_channels: usize, n_rows: usize) -> bool {
        self.channels.end <= n_channels && self.weights.n_rows() == n_rows
    }

    /// The total weight and the divisor, if each row's weight were multiplied by its share.
    pub(crate) fn sizes_with(&self, shares: &[f64]) -> (f64, f64) {
        let weights = || self.weights.iter().zip(shares).map(|(weight, share)| weight * share);
        let total: f64 = weights().sum();
        if !matches!(self.mean, Mean::Explained) {
            return (total, total);
        }
        // Counting from one of the values makes the spread of equal values exactly zero.
        let origin = weights().position(|weight| weight > 0.0).map_or(0.0, |at| self.truth[0][at]);
        let values = || weights().zip(self.truth[0].iter().map(|value| value - origin));
        let centre = values().map(|(weight, value)| weight * value).sum::<f64>() / total;
        (total, values().map(|(weight, value)| weight * (value - centre).powi(2)).sum())
    }

    /// The same mean of losses that a channel gives, with the weights multiplied by `shares`.
    pub(crate) fn of_given(&self, channel: usize, shares: &[f64], baseline: Pass) -> Result<Self> {
        let weights = self.weights.iter().zip(shares).map(|(weight, share)| weight * share);
        let (channels, truth) = (channel..channel + 1, self.truth[..1].to_vec());
        Self::new(Loss::Given, self.mean, channels, truth, weights.collect(), baseline)
    }

    /// The loss of any rows in one pass. `truth` is scratch space.
    #[inline(always)]
    pub(crate) fn losses_of(
        &self,
        rows: &Rows,
        predictions: &[Lanes],
        truth: &mut Vec<Lanes>,
    ) -> Lanes {
        truth.resize(self.truth.len(), Lanes::default());
        for (lanes, values) in truth.iter_mut().zip(&self.truth) {
            lanes.update(|lane, _| values[rows[lane] as usize]);
        }
        self.losses(truth, predictions, 0, 1)
    }

    pub(crate) fn load(&self, baseline: Pass, rows: &Rows, len: usize, tile: &mut TermTile) {
        tile.truth.clear();
        tile.truth.extend(self.truth.iter().map(|values| Lanes::gather(values, rows)));
        tile.baseline = Lanes::gather(&self.baseline, rows);
        tile.weights = self.weights.gather(rows);
        tile.weights[len..].fill(0.0);
        if let Loss::CorrectedBrier(odds) = &self.loss {
            let baseline = self.gather(baseline, rows);
            tile.slopes.clear();
            let corrected = odds.apply(|index| &baseline[index], &tile.truth[0]);
            corrected.slopes(|_, slopes| tile.slopes.push(slopes));
        }
    }

    /// How many numbers of the loss were fitted to the scored rows. Each has a slope.
    pub(crate) fn n_fitted(&self) -> usize {
        if let Loss::CorrectedBrier(odds) = &self.loss { odds.width() } else { 0 }
    }

    /// Adds the weighted change of each slope in one of `n_passes` passes, times any `factors`.
    #[inline(always)]
    pub(crate) fn add_slopes(
        &self,
        tile: &TermTile,
        predictions: &[Lanes],
        (pass, n_passes): (usize, usize),
        factors: Option<&Lanes>,
        sums: &mut [f64],
    ) {
        let Loss::CorrectedBrier(odds) = &self.loss else { return };
        let channel = |index: usize| &predictions[(self.channels.start + index) * n_passes + pass];
        odds.apply(channel, &tile.truth[0]).slopes(
            #[inline(always)]
            |index, mut slopes| {
                slopes.update(|lane, new| (new - tile.slopes[index][lane]) * tile.weights[lane]);
                if let Some(factors) = factors {
                    slopes.update(|lane, slope| slope * factors[lane]);
                }
                sums[index] += total(&slopes);
            },
        );
    }

    /// What the error of the fitted numbers needs to know of these units of untouched rows.
    pub(crate) fn fit(&self, baseline: Pass, units: &Blocks) -> Option<Fit<'_>> {
        let Loss::CorrectedBrier(odds) = &self.loss else { return None };
        let (n_rows, mut tile) = (self.weights.n_rows(), TermTile::default());
        let mut slopes = vec![0.0; odds.width()];
        for start in (0..n_rows).step_by(TILE) {
            self.load(
                baseline,
                &Rows::counting(start, n_rows),
                TILE.min(n_rows - start),
                &mut tile,
            );
            for (sum, slopes) in slopes.iter_mut().zip(&tile.slopes) {
                *sum += total(&Lanes::from_fn(|at| slopes[at] * tile.weights[at]));
            }
        }
        let mut residuals = vec![vec![0.0; units.count()]; odds.width()];
        for (start, rows) in (0..).step_by(TILE).zip(units.order().chunks(TILE)) {
            let unit_of: Vec<usize> = (start..start + rows.len()).map(|at| units.at(at)).collect();
            let rows = Rows::padded(rows);
            let (own, weights) = (self.gather(baseline, &rows), self.weights.gather(&rows));
            let classes = Lanes::gather(&self.truth[0], &rows);
            let corrected = odds.apply(|index| &own[index], &classes);
            for (index, sums) in residuals.iter_mut().enumerate() {
                let of_rows = corrected.residuals(index);
                for (lane, &unit) in unit_of.iter().enumerate() {
                    sums[unit] += of_rows[lane] * weights[lane];
                }
            }
        }
        Some(Fit { odds, slopes, residuals })
    }

    /// The predictions for some rows, in each of the term's own channels.
    fn gather(&self, pass: Pass, rows: &Rows) -> Vec<Lanes> {
        self.channels.clone().map(|channel| Lanes::gather(pass.channel(channel), rows)).collect()
    }

    /// The weighted change of each row's loss in one of `n_passes` passes.
    #[inline(always)]
    pub(crate) fn changes(
        &self,
        tile: &TermTile,
        predictions: &[Lanes],
        pass: usize,
        n_passes: usize,
    ) -> Lanes {
        let mut changes = self.losses(&tile.truth, predictions, pass, n_passes);
        changes.update(|lane, loss| (loss - tile.baseline[lane]) * tile.weights[lane]);
        changes
    }

    /// The loss of each row in one of `n_passes` passes.
    #[inline(always)]
    pub(crate) fn losses(
        &self,
        truth: &[Lanes],
        predictions: &[Lanes],
        pass: usize,
        n_passes: usize,
    ) -> Lanes {
        self.losses_from(truth, |index| {
            &predictions[(self.channels.start + index) * n_passes + pass]
        })
    }

    /// The same, from the predictions in each of the term's own channels.
    #[inline(always)]
    fn losses_from<'a>(&self, truth: &[Lanes], channel: impl Fn(usize) -> &'a Lanes) -> Lanes {
        let (width, mut losses, classes) = (self.channels.len(), Lanes::splat(0.0), &truth[0]);
        match &self.loss {
            Loss::CorrectedBrier(odds) => return odds.apply(|at| channel(at), classes).losses(),
            Loss::OutsideTop(count) => return outside_top(*count, classes, width, channel),
            Loss::WrongLabels(counted) => return wrong_labels(*counted, truth, channel),
            _ => {}
        }
        if matches!(self.loss, Loss::Brier) {
            // A class that the model has never seen has a probability of zero.
            losses.update(|lane, _| f64::from(classes[lane] >= width as f64));
        }
        for index in 0..width {
            let (predicted, class) = (channel(index), index as f64);
            let truth = truth.get(index).unwrap_or(classes);
            let error = |lane: usize| truth[lane] - predicted[lane];
            match self.loss {
                Loss::Values(loss, ref parameters) => {
                    loss.add(&mut losses, truth, predicted, parameters[index]);
                }
                Loss::CorrectedBrier(_) | Loss::OutsideTop(_) | Loss::WrongLabels(_) => {
                    unreachable!("it returned above")
                }
                Loss::Given => losses = *predicted,
                Loss::Mismatch => {
                    losses.update(|lane, any| if error(lane) == 0.0 { any } else { 1.0 });
                }
                Loss::Brier => losses.update(|lane, sum| {
                    sum + (f64::from(classes[lane] == class) - predicted[lane]).powi(2)
                }),
                Loss::Log(_) if width == 1 => losses.update(|lane, _| {
                    if classes[lane] == 1.0 { predicted[lane] } else { 1.0 - predicted[lane] }
                }),
                Loss::Log(_) => {
                    losses.update(
                        |lane, old| if classes[lane] == class { predicted[lane] } else { old },
                    );
                }
            }
        }
        match self.loss {
            Loss::Values(..) if width > 1 => {
                losses.update(|_, sum| sum / width as f64);
            }
            Loss::Log(margin) => {
                losses.update(|_, probability| -ln(probability.max(margin).min(1.0 - margin)));
            }
            _ => {}
        }
        losses
    }

    /// The score once the weighted sum of the losses has changed by this much.
    pub(crate) fn score_after(&self, change: f64) -> f64 {
        let mean = (self.totals.loss + change) / self.totals.divisor;
        match self.mean {
            Mean::Negated => -mean,
            // Swaps of very unequal weights can overstate how much loss a pass takes away.
            Mean::NegatedRoot if mean < 0.0 => 0.0,
            Mean::NegatedRoot => -mean.sqrt(),
            Mean::OneMinus | Mean::Explained => 1.0 - mean,
        }
    }

    /// How far the score falls for such a change, without cancellation.
    pub(crate) fn drop_after(&self, change: f64) -> f64 {
        match self.mean {
            Mean::NegatedRoot if change != 0.0 => {
                -change / self.totals.divisor / (self.score_after(0.0) + self.score_after(change))
            }
            _ => change / self.totals.divisor,
        }
    }

    /// After such a change: from the totals and the change of some rows to their influence.
    pub(crate) fn influence_after(&self, change: f64) -> impl Fn(Totals, f64) -> f64 {
        let mean = (self.totals.loss + change) / self.totals.divisor;
        let slope = match self.mean {
            Mean::NegatedRoot if mean > 0.0 => -0.5 / mean.sqrt(),
            _ => -1.0,
        } / self.totals.divisor;
        move |part, change| slope * (part.loss + change - mean * part.divisor)
    }
}
