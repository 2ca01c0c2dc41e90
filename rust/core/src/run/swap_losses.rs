//! The changes of loss that a plan's swaps make, added up by row or by segment of rows.
//!
//! The metric must be a mean of one loss for each row, so that a swap has a change of its own.

use std::borrow::Cow;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::Source;
use super::balance::require_weight;
use super::sweep::{Reducer, Swaps, Tile, each_tile, sweep};
use crate::Result;
use crate::donors::{Blocks, Labels, Plan};
use crate::engines::TILE_PASSES;
use crate::error::{Error, require};
use crate::inference::Totals;
use crate::lanes::{Lanes, Level, TILE};
use crate::metrics::{LossTerm, Metric};
use crate::parallel::Workers;

/// Returns each feature's change of loss for each row. Its weighted mean is the importance.
pub fn by_row(
    plan: &Plan,
    features: &[Vec<u32>],
    metric: &Metric,
    source: Source,
    workers: &Workers,
) -> Result<Vec<Vec<f64>>> {
    let swaps = Swaps::new(plan, features, 0..source.baseline().n_channels())?;
    let losses = Losses::new(plan, metric, &source, workers.level())?;
    let weights = &losses.weights;
    let of_swaps = plan.counting().weigh(losses.blocks, plan.n_passes(), weights).total();
    require_weight(of_swaps)?;
    let scale = weights.iter().sum::<f64>() / of_swaps;
    sweep(&swaps, source, &ByRow { losses, scale }, workers)
}

/// Returns the totals of each segment: those of each feature, and then those of the weights.
///
/// A swap belongs to the segment of its recipient. `bundles` has the bundle of each row.
pub fn by_segment(
    plan: &Plan,
    features: &[Vec<u32>],
    metric: &Metric,
    [segments, bundles]: [&Labels; 2],
    source: Source,
    workers: &Workers,
) -> Result<Vec<Vec<Totals>>> {
    let swaps = Swaps::new(plan, features, 0..source.baseline().n_channels())?;
    let losses = Losses::new(plan, metric, &source, workers.level())?;
    require!(
        segments.fits(plan.n_rows()) && bundles.fits(plan.n_rows()),
        "each row needs a segment and a bundle"
    );
    let reducer = BySegment { losses, segments, bundles };
    let mut by_feature = sweep(&swaps, source, &reducer, workers)?;
    by_feature.push(reducer.weights()?);
    let of_segment =
        |at: usize| by_feature.iter_mut().map(|each| std::mem::take(&mut each[at])).collect();
    Ok((0..segments.count).map(of_segment).collect())
}

/// Turns a tile's predictions into changes of loss.
struct Losses<'a> {
    plan: &'a Plan,
    blocks: &'a Blocks,
    terms: &'a [LossTerm],
    weights: Cow<'a, [f64]>,
    level: Level,
}

impl<'a> Losses<'a> {
    fn new(plan: &'a Plan, metric: &'a Metric, source: &Source, level: Level) -> Result<Self> {
        let (terms, n_channels) = (metric.mean_terms()?, source.baseline().n_channels());
        require!(
            terms.iter().all(|term| term.fits(n_channels, plan.n_rows())),
            "the metric is for other predictions"
        );
        let blocks =
            plan.shared_blocks().ok_or_else(|| Error::Invalid("the plan has no blocks".into()))?;
        Ok(Self { plan, blocks, terms, weights: terms[0].weights(), level })
    }

    /// The rows' weights, and then each term's own losses and truth.
    fn series(&self) -> Vec<&[f64]> {
        let mut series = vec![&*self.weights];
        for term in self.terms {
            series.push(term.row_losses());
            series.extend(term.truth().iter().map(Vec::as_slice));
        }
        series
    }

    /// Replaces the first channel's predictions by the changes of loss, and returns those.
    #[inline(always)]
    fn changes<'b>(&self, tile: &Tile, predictions: &'b mut [Lanes]) -> &'b mut [Lanes] {
        let (n_passes, per_term) = (self.plan.n_passes(), (self.terms.len() as f64).recip());
        for pass in 0..n_passes {
            let (mut changes, mut series) = (Lanes::splat(0.0), &tile.series[1..]);
            for term in self.terms {
                let (own, truth) = (&series[0], &series[1..=term.truth().len()]);
                let losses = term.losses(truth, predictions, pass, n_passes);
                changes.update(|lane, sum| sum + (losses[lane] - own[lane]) * per_term);
                series = &series[1 + truth.len()..];
            }
            predictions[pass] = changes;
        }
        &mut predictions[..n_passes]
    }

    /// Multiplies each pass's values by what the donors count.
    #[inline(always)]
    fn apply_factors(&self, tile: &Tile, passes: &mut [Lanes]) {
        let counting = self.plan.counting();
        if tile.n_regular == TILE {
            for (factors, values) in counting.factors_among(&tile.rows, 0..passes.len()).zip(passes)
            {
                values.update(|lane, value| value * factors[lane]);
            }
            return;
        }
        for (pass, values) in passes.iter_mut().enumerate() {
            for lane in 0..tile.len {
                values[lane] *=
                    counting.factor(tile.rows[lane], tile.rows[self.lender(tile, pass, lane)]);
            }
        }
    }

    /// The lane of a lane's donor.
    #[inline(always)]
    fn lender(&self, tile: &Tile, pass: usize, lane: usize) -> usize {
        let position = tile.positions[lane] as usize;
        lane + self.blocks.lender(pass, position) - position
    }

    /// Multiplies each pass's values by the weights of their swaps.
    #[inline(always)]
    fn weigh(&self, tile: &Tile, passes: &mut [Lanes]) {
        self.apply_factors(tile, passes);
        for values in passes {
            values.update(|lane, value| value * tile.series[0][lane]);
        }
    }
}

#[inline(always)]
fn sum_of_passes(passes: &[Lanes]) -> Lanes {
    let mut sums = Lanes::splat(0.0);
    for values in passes {
        sums.update(|lane, sum| sum + values[lane]);
    }
    sums
}

struct ByRow<'a> {
    losses: Losses<'a>,
    /// The weight of the rows over that of the swaps.
    scale: f64,
}

impl ByRow<'_> {
    #[simd]
    fn add_tile<S: Simd>(&self, _: S, by_row: &mut [f64], tile: &Tile, predictions: &mut [Lanes]) {
        let changes = self.losses.changes(tile, predictions);
        self.losses.apply_factors(tile, changes);
        let sums = sum_of_passes(changes);
        for lane in 0..tile.len {
            by_row[tile.rows[lane] as usize] = sums[lane] * self.scale;
        }
    }
}

impl Reducer for ByRow<'_> {
    type Sums = Vec<f64>;
    const READS_PREDICTIONS: bool = true;

    fn series(&self) -> Vec<&[f64]> {
        self.losses.series()
    }

    fn start(&self) -> Vec<f64> {
        vec![0.0; self.losses.plan.n_rows()]
    }

    fn add(&self, by_row: &mut Vec<f64>, tile: &Tile, predictions: &mut [Lanes]) {
        dispatch!(self.losses.level, simd => self.add_tile(simd, by_row, tile, predictions));
    }
}

struct BySegment<'a> {
    losses: Losses<'a>,
    segments: &'a Labels,
    bundles: &'a Labels,
}

impl BySegment<'_> {
    /// The totals of the value one.
    fn weights(&self) -> Result<Vec<Totals>> {
        let Losses { plan, blocks, .. } = self.losses;
        let (mut totals, positions): (_, Vec<u32>) =
            (self.start(), (0..plan.n_rows() as u32).collect());
        each_tile(blocks, &positions, &self.series()[..1], |tile| {
            self.add_values(
                &mut totals,
                tile,
                &mut [Lanes::splat(1.0); TILE_PASSES][..plan.n_passes()],
            );
            Ok(())
        })?;
        require_weight(totals.iter().flat_map(|each| &each.by_pass).sum())?;
        Ok(totals)
    }

    #[simd]
    fn add_tile<S: Simd>(
        &self,
        _: S,
        totals: &mut [Totals],
        tile: &Tile,
        predictions: &mut [Lanes],
    ) {
        self.add_values(totals, tile, self.losses.changes(tile, predictions));
    }

    #[inline(always)]
    fn add_values(&self, totals: &mut [Totals], tile: &Tile, passes: &mut [Lanes]) {
        self.losses.weigh(tile, passes);
        let received = sum_of_passes(passes);
        for lane in 0..tile.len {
            let row = tile.rows[lane] as usize;
            let own = &mut totals[self.segments.of_rows[row] as usize];
            own.by_bundle[self.bundles.of_rows[row] as usize] += received[lane];
            own.by_pass.iter_mut().zip(&*passes).for_each(|(sum, values)| *sum += values[lane]);
        }
        if let Some(labels) = &self.losses.plan.counting().labels {
            self.add_rows(totals, tile, passes, labels);
        }
    }

    /// Adds the swaps in which each row takes part, for every segment that they belong to.
    #[inline(always)]
    fn add_rows(&self, totals: &mut [Totals], tile: &Tile, passes: &[Lanes], labels: &Labels) {
        let weights = &mut [Lanes::splat(1.0); TILE_PASSES][..passes.len()];
        self.losses.weigh(tile, weights);
        let segments = Lanes::gather(&self.segments.of_rows, &tile.rows);
        let received = [sum_of_passes(passes), sum_of_passes(weights)];
        let mut recipients = [[0; TILE_PASSES]; TILE];
        for pass in 0..passes.len() {
            for lane in 0..tile.len {
                recipients[self.losses.lender(tile, pass, lane)][pass] = lane as u8;
            }
        }
        // Each segment's sum and weight for the row at hand.
        let mut parts = vec![[0.0; 2]; totals.len()];
        for lane in 0..tile.len {
            let recipients = recipients[lane][..passes.len()].iter().map(|&at| usize::from(at));
            parts[segments[lane] as usize] = [received[0][lane], received[1][lane]];
            for (pass, recipient) in recipients.clone().enumerate() {
                let [sum, weight] = &mut parts[segments[recipient] as usize];
                (*sum, *weight) =
                    (*sum + passes[pass][recipient], *weight + weights[pass][recipient]);
            }
            let label = labels.of_rows[tile.rows[lane] as usize];
            for segment in recipients.chain([lane]).map(|at| segments[at] as usize) {
                let [sum, weight] = std::mem::take(&mut parts[segment]);
                totals[segment].add_row(label, sum, weight);
            }
        }
    }
}

impl Reducer for BySegment<'_> {
    type Sums = Vec<Totals>;
    const READS_PREDICTIONS: bool = true;

    fn series(&self) -> Vec<&[f64]> {
        self.losses.series()
    }

    fn start(&self) -> Vec<Totals> {
        let plan = self.losses.plan;
        let zeros = Totals::zeros(plan.n_passes(), self.bundles.count, plan.counting().n_labels());
        vec![zeros; self.segments.count]
    }

    fn add(&self, totals: &mut Vec<Totals>, tile: &Tile, predictions: &mut [Lanes]) {
        dispatch!(self.losses.level, simd => self.add_tile(simd, totals, tile, predictions));
    }
}
