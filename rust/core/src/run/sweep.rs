//! Shows how each feature's swaps change the predictions, one tile of whole blocks at a time.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::Source;
use super::layers::{even_ranges, layer_size, layers};
use crate::Result;
use crate::budget;
use crate::donors::{Blocks, Donors, Plan};
use crate::engines::callback::Callback;
use crate::engines::{Native, Pass, TILE_PASSES};
use crate::error::{Error, require};
use crate::lanes::{Lanes, Level, Rows, TILE};
use crate::parallel::{Progress, Workers};

/// Which swaps to make, and which part of the predictions to read.
#[derive(Clone)]
pub struct Swaps<'a> {
    plan: &'a Plan,
    blocks: &'a Blocks,
    features: &'a [Vec<u32>],
    channels: Range<usize>,
}

impl<'a> Swaps<'a> {
    /// The plan must have one set of small blocks. `features` holds the columns, ascending, that
    /// each feature moves together. The `channels` of the predictions are the *outputs*.
    pub(crate) fn new(
        plan: &'a Plan,
        features: &'a [Vec<u32>],
        channels: Range<usize>,
    ) -> Result<Self> {
        require!(!channels.is_empty(), "the model has no output");
        let blocks = plan.shared_blocks().filter(|blocks| blocks.size() <= TILE_PASSES);
        let blocks = blocks.ok_or_else(|| Error::Invalid("the blocks do not fit a tile".into()))?;
        Ok(Self { plan, blocks, features, channels })
    }

    pub(crate) fn n_outputs(&self) -> usize {
        self.channels.len()
    }

    pub(crate) fn n_rows(&self) -> usize {
        self.plan.n_rows()
    }

    pub(crate) fn n_passes(&self) -> usize {
        self.plan.n_passes()
    }
}

/// Up to a tile of rows that make up whole blocks, the regular ones first.
#[derive(Default)]
pub(crate) struct Tile {
    pub(crate) rows: Rows,
    /// Where those stand in the order of the blocks.
    pub(crate) positions: Lanes<u32>,
    pub(crate) len: usize,
    /// How many of the rows lie in regular blocks.
    pub(crate) n_regular: usize,
    /// The lanes of each other block.
    pub(crate) irregular: Vec<Range<usize>>,
    /// The rows' values in each of [`Reducer::series`], and zero past the last row.
    pub(crate) series: Vec<Lanes>,
}

impl Tile {
    /// Takes as many whole blocks as fit from the front of `positions`.
    fn load(&mut self, blocks: &Blocks, positions: &[u32], series: &[&[f64]]) {
        let fitting = &positions[..positions.len().min(TILE)];
        self.n_regular = fitting.partition_point(|&at| (at as usize) < blocks.n_regular_rows());
        self.len = self.n_regular;
        self.irregular.clear();
        while let Some(&first) = fitting.get(self.len) {
            let end = self.len + blocks.span(blocks.at(first as usize)).len();
            if end > fitting.len() {
                break;
            }
            self.irregular.push(self.len..end);
            self.len = end;
        }
        self.positions = Lanes::padded(&fitting[..self.len]);
        self.rows = Rows::gather(blocks.order(), &self.positions);
        self.series.clear();
        for values in series {
            let mut lanes = Lanes::gather(values, &self.rows);
            lanes[self.len..].fill(0.0);
            self.series.push(lanes);
        }
    }
}

/// What is made of one feature's swaps.
pub(crate) trait Reducer: Sync {
    type Sums: Send;

    /// Whether [`Self::add`] gets the swapped predictions themselves in place of their changes.
    const READS_PREDICTIONS: bool = false;

    /// Values for each row, which every tile is to come with.
    fn series(&self) -> Vec<&[f64]> {
        Vec::new()
    }

    /// The sums of a feature that changes nothing.
    fn start(&self) -> Self::Sums;

    /// `changes` holds each swapped prediction less the row's own: all passes of the first output,
    /// then of the second, and so on. It is zero past the tile's last row, and may be overwritten.
    fn add(&self, sums: &mut Self::Sums, tile: &Tile, changes: &mut [Lanes]);
}

/// Returns each feature's sums. Tiles that a feature cannot change may be left out.
pub(crate) fn sweep<R: Reducer>(
    swaps: &Swaps,
    source: Source,
    reducer: &R,
    workers: &Workers,
) -> Result<Vec<R::Sums>> {
    let baseline = source.baseline();
    require!(baseline.n_rows == swaps.n_rows(), "the plan and X differ in length");
    require!(swaps.channels.end <= baseline.n_channels(), "the model has no such output");
    let sweep =
        Sweep { swaps, reducer, baseline, series: reducer.series(), level: workers.level() };
    let sums = match source {
        Source::Native(native) => sweep.natively(native, workers)?,
        Source::Callback(callback) => sweep.by_callback(callback, workers)?,
    };
    workers.report()?;
    Ok(sums)
}

struct Sweep<'a, R> {
    swaps: &'a Swaps<'a>,
    reducer: &'a R,
    baseline: Pass<'a>,
    series: Vec<&'a [f64]>,
    level: Level,
}

impl<R: Reducer> Sweep<'_, R> {
    fn natively(&self, native: &Native, workers: &Workers) -> Result<Vec<R::Sums>> {
        let (features, engine) = (self.swaps.features, native.engine());
        features.iter().try_for_each(|columns| native.check_columns(columns))?;
        let is_read = |&at: &usize| features[at].iter().any(|&each| engine.reads(each as usize));
        let read: Vec<usize> = (0..features.len()).filter(is_read).collect();
        let n_unread = features.len() - read.len();
        workers.progress().advance(n_unread * self.swaps.n_passes() * self.swaps.n_rows())?;

        // A sparse feature goes alone, since it visits only the blocks in which it has values.
        let is_sparse = read.first().is_some_and(|&at| engine.stored_rows(&features[at]).is_some());
        let for_each_thread = read.len().div_ceil(workers.threads());
        let size = if is_sparse { 1 } else { layer_size(native, workers).min(for_each_thread) };
        let layers = layers(features, &read, size);
        let by_layer = workers.needing(engine.worker_bytes(), || {
            workers.map(layers.len(), |layer, progress| {
                self.layer(native, &read[layers[layer].clone()], progress)
            })
        })?;
        let mut found = read.iter().zip(by_layer.into_iter().flatten()).peekable();
        let sums_of = |feature| match found.next_if(|&(&at, _)| at == feature) {
            Some((_, sums)) => sums,
            None => self.reducer.start(),
        };
        Ok((0..features.len()).map(sums_of).collect())
    }

    /// Sums up features that share no column.
    fn layer(&self, native: &Native, layer: &[usize], progress: &Progress) -> Result<Vec<R::Sums>> {
        let Swaps { plan, blocks, features, ref channels } = *self.swaps;
        let (n_rows, n_passes) = (plan.n_rows(), plan.n_passes());
        let columns: Vec<&[u32]> = layer.iter().map(|&at| &features[at][..]).collect();
        let stored =
            if let [only] = columns[..] { native.engine().stored_rows(only) } else { None };
        let positions =
            stored.map_or_else(|| (0..n_rows as u32).collect(), |stored| plan.reach(0, &stored));
        progress.advance((n_rows - positions.len()) * n_passes)?;

        let mut sums: Vec<_> = layer.iter().map(|_| self.reducer.start()).collect();
        let (mut predictor, mut donors) = (native.predictor(&columns), Donors::default());
        let mut changes = vec![Lanes::default(); channels.len() * n_passes];
        each_tile(blocks, &positions, &self.series, |tile| {
            let own = self.own_predictions(tile);
            donors.fill(plan, layer, 0..n_passes, &tile.rows);
            predictor.swap(&tile.rows, &donors, |feature, predictions| {
                let swapped = &predictions[channels.start * n_passes..];
                dispatch!(self.level, simd => subtract(simd, tile, &own, swapped, &mut changes));
                self.reducer.add(&mut sums[feature], tile, &mut changes);
            });
            progress.advance(layer.len() * n_passes * tile.len)
        })?;
        Ok(sums)
    }

    /// Holds all passes of a few features at a time, and sums them up in parallel.
    fn by_callback(&self, mut callback: Callback, workers: &Workers) -> Result<Vec<R::Sums>> {
        let Swaps { plan, features, .. } = *self.swaps;
        let feature_bytes = size_of_val(self.baseline.values) * plan.n_passes();
        let (mut sums, mut held) = (Vec::with_capacity(features.len()), Vec::new());
        for round in even_ranges(features.len(), budget::HELD_PASSES / feature_bytes) {
            held.resize_with(round.len(), Vec::new);
            let round: Vec<_> = round.map(|at| (at, &features[at][..])).collect();
            let mut out: Vec<_> = held.iter_mut().collect();
            callback.predict(plan, &round, 0..plan.n_passes(), &mut out, &workers.progress())?;
            sums.extend(workers.map(round.len(), |index, _| self.held_feature(&held[index]))?);
        }
        Ok(sums)
    }

    /// Sums up a feature from its whole passes, which lie one after another.
    fn held_feature(&self, passes: &[f64]) -> Result<R::Sums> {
        let Swaps { plan, blocks, ref channels, .. } = *self.swaps;
        let (n_rows, n_passes) = (plan.n_rows(), plan.n_passes());
        let passes: Vec<_> = passes
            .chunks(self.baseline.values.len())
            .map(|values| Pass { values, n_rows })
            .collect();
        let outputs: Vec<&[f64]> = channels
            .clone()
            .flat_map(|channel| passes.iter().map(move |pass| pass.channel(channel)))
            .collect();
        let (mut sums, mut swapped) = (self.reducer.start(), Vec::new());
        let mut changes = vec![Lanes::default(); channels.len() * n_passes];
        let positions: Vec<u32> = (0..n_rows as u32).collect();
        each_tile(blocks, &positions, &self.series, |tile| {
            let own = self.own_predictions(tile);
            swapped.clear();
            swapped.extend(outputs.iter().map(|values| Lanes::gather(values, &tile.rows)));
            dispatch!(self.level, simd => subtract(simd, tile, &own, &swapped, &mut changes));
            self.reducer.add(&mut sums, tile, &mut changes);
            Ok(())
        })?;
        Ok(sums)
    }

    /// What is taken from each output's swapped predictions.
    fn own_predictions(&self, tile: &Tile) -> Vec<Lanes> {
        if R::READS_PREDICTIONS {
            return vec![Lanes::default(); self.swaps.n_outputs()];
        }
        let gather = |channel| Lanes::gather(self.baseline.channel(channel), &tile.rows);
        self.swaps.channels.clone().map(gather).collect()
    }
}

/// Cuts ascending `positions`, which make up whole blocks, into tiles.
pub(crate) fn each_tile(
    blocks: &Blocks,
    mut positions: &[u32],
    series: &[&[f64]],
    mut visit: impl FnMut(&Tile) -> Result<()>,
) -> Result<()> {
    let mut tile = Tile::default();
    while !positions.is_empty() {
        tile.load(blocks, positions, series);
        visit(&tile)?;
        positions = &positions[tile.len..];
    }
    Ok(())
}

/// Takes each output's `own` predictions from its swapped ones.
#[simd]
fn subtract<S: Simd>(_: S, tile: &Tile, own: &[Lanes], swapped: &[Lanes], changes: &mut [Lanes]) {
    let n_passes = changes.len() / own.len();
    let outputs = changes.chunks_mut(n_passes).zip(swapped.chunks(n_passes));
    for ((changes, swapped), own) in outputs.zip(own) {
        for (changes, swapped) in changes.iter_mut().zip(swapped) {
            changes.update(|lane, _| swapped[lane] - own[lane]);
            if tile.len < TILE {
                changes[tile.len..].fill(0.0);
            }
        }
    }
}
