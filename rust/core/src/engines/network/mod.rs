//! Networks with two or more hidden layers. A swap changes the first by a few rows of weights.

mod flips;
mod layer;

use std::ops::RangeInclusive;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;

use self::flips::{Flips, Start};
use self::layer::{Blocks, Layer};
use super::products::add_products;
use super::units::Activation;
use super::updating::{LARGEST_REMOVABLE, Model, Size, Swaps, hash_numbers};
use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, Level, TILE, in_blocks};

/// The swaps that go through the layers together.
const BATCH: usize = 24;
/// Following flips starts with a product for the whole tile, which fewer swaps do not repay.
const FEWEST_SWAPS_FOR_FLIPS: usize = 2 * TILE;

/// A multi-layer perceptron, up to the totals of its outputs.
pub struct Network {
    hidden: Vec<Layer>,
    activation: Activation,
    /// Each output's weights for the last hidden layer, and its bias.
    outputs: Vec<(Vec<Lanes>, f64)>,
}

/// One thread's buffers.
#[derive(Default)]
pub struct NetworkScratch {
    /// The totals of the first two layers for the untouched rows of a tile.
    untouched: [Blocks; 2],
    batch: Batch,
    flips: Flips,
}

/// Rows on their way through the layers.
#[derive(Default)]
struct Batch {
    /// For each hidden layer, its totals and then its activations.
    layers: Vec<Blocks>,
    /// All outputs of one row after another.
    scores: Vec<f64>,
}

impl Network {
    /// Takes each layer's weights, with a row for each input, and its biases.
    pub fn new(layers: &[(ArrayView2<f64>, Vec<f64>)], activation: Activation) -> Result<Self> {
        require!(
            layers.len() >= 3
                && layers
                    .iter()
                    .all(|(each, biases)| !each.is_empty() && each.ncols() == biases.len())
                && layers.windows(2).all(|pair| pair[0].0.ncols() == pair[1].0.nrows()),
            "the layers of the network do not match"
        );
        let (hidden, (weights, biases)) = (&layers[..layers.len() - 1], &layers[layers.len() - 1]);
        let weights = weights.columns().into_iter().map(|column| in_blocks(&column.to_vec()));
        Ok(Self {
            hidden: hidden.iter().map(|(weights, biases)| Layer::new(weights, biases)).collect(),
            activation,
            outputs: weights.zip(biases.iter().copied()).collect(),
        })
    }

    /// Takes a batch from the totals of the layer at index `first` to its scores.
    #[simd]
    fn finish<S: Simd>(&self, simd: S, first: usize, batch: &mut Batch) {
        let n_rows = batch.layers[first][0].len();
        for at in first..self.hidden.len() {
            let (done, later) = batch.layers.split_at_mut(at + 1);
            for block in &mut done[at] {
                self.activation.apply(simd, block);
            }
            if let Some(next) = self.hidden.get(at + 1) {
                next.totals(simd, n_rows, |row, block| &done[at][block][row][..], &mut later[0]);
            }
        }
        batch.scores.clear();
        for row in 0..n_rows {
            for (weights, bias) in &self.outputs {
                let mut sums = Lanes::splat(0.0);
                for (weights, rows) in weights.iter().zip(&batch.layers[self.hidden.len() - 1]) {
                    let units = &rows[row];
                    sums.update(|unit, sum| sum + weights[unit] * units[unit]);
                }
                batch.scores.push(bias + add_up(&sums));
            }
        }
    }

    /// Writes the first layer's totals for whole rows, which lie one after another.
    #[simd]
    fn first_totals<S: Simd>(&self, simd: S, rows: &[f64], totals: &mut Blocks) {
        let width = self.hidden[0].n_inputs();
        let inputs = |row: usize, block: usize| &rows[row * width + block * TILE..];
        self.hidden[0].totals(simd, rows.len() / width, inputs, totals);
    }

    #[simd]
    fn load<S: Simd>(&self, simd: S, own: &[Lanes], scratch: &mut NetworkScratch) {
        let rows: Vec<f64> =
            (0..TILE).flat_map(|lane| own.iter().map(move |at| at[lane])).collect();
        let [first, second] = &mut scratch.untouched;
        self.first_totals(simd, &rows, first);
        if self.activation == Activation::Relu {
            let units = &mut scratch.batch.layers[0];
            units.clone_from(first);
            for block in units.iter_mut() {
                self.activation.apply(simd, block);
            }
            self.hidden[1].totals(simd, TILE, |row, block| &units[block][row][..], second);
        }
    }

    #[simd]
    fn update_feature<S: Simd>(
        &self,
        simd: S,
        own: &[Lanes],
        swaps: &mut Swaps<()>,
        scratch: &mut NetworkScratch,
    ) {
        let NetworkScratch { untouched, batch, flips } = scratch;
        // The swaps of one row follow each other, since they flip the same units.
        let mut pending = Vec::with_capacity(TILE * swaps.n_slots());
        for lane in 0..TILE {
            for slot in swaps.pending_slots(lane) {
                pending.push((slot, lane));
            }
        }
        let start = match swaps.columns[..] {
            [column]
                if self.activation == Activation::Relu
                    && pending.len() >= FEWEST_SWAPS_FOR_FLIPS =>
            {
                Some(Start { layers: &self.hidden, totals: untouched, column })
            }
            _ => None,
        };
        if let Some(start) = start {
            flips.find_slopes(simd, start);
        }
        let (first, width) = (usize::from(start.is_some()), swaps.columns.len());
        let mut steps = Vec::new();
        for pending in pending.chunks(BATCH) {
            steps.clear();
            for &(slot, lane) in pending {
                let pairs = swaps.lent(slot).iter().zip(&swaps.columns);
                steps.extend(pairs.map(|(lent, &column)| lent[lane] - own[column][lane]));
            }
            let totals = &mut batch.layers[first];
            totals.resize_with(untouched[first].len(), Vec::new);
            totals.iter_mut().for_each(Vec::clear);
            let rows = pending.iter().map(|&(_, lane)| lane);
            if let Some(start) = start {
                flips.append(simd, start, rows.zip(steps.iter().copied()), totals);
            } else {
                for (block, weights) in self.hidden[0].weights.iter().enumerate() {
                    totals[block].extend(rows.clone().map(|row| untouched[0][block][row]));
                    let weights: Vec<&Lanes> =
                        swaps.columns.iter().map(|&at| &weights[at]).collect();
                    add_products(simd, &mut totals[block], |row| &steps[row * width..], &weights);
                }
            }
            self.finish(simd, first, batch);
            for (&(slot, lane), outputs) in
                pending.iter().zip(batch.scores.chunks(self.outputs.len()))
            {
                swaps.settle(slot, lane, outputs);
            }
        }
    }
}

/// The sum of all lanes, in an order that suits any width of vectors.
#[inline(always)]
fn add_up(lanes: &Lanes) -> f64 {
    let mut sums = [0.0; 8];
    for eight in lanes.as_chunks::<8>().0 {
        for at in 0..8 {
            sums[at] += eight[at];
        }
    }
    ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
}

impl Model for Network {
    type Prepared = ();
    type Scratch = NetworkScratch;

    fn size(&self) -> Size {
        let n_units = |layer: &Layer| layer.biases.len() * TILE;
        let n_weights = |layer: &Layer| layer.n_inputs() * n_units(layer);
        let n_all_units: usize = self.hidden.iter().map(n_units).sum();
        Size {
            n_columns: self.hidden[0].n_inputs(),
            n_outputs: self.outputs.len(),
            row_operations: self.hidden.iter().map(n_weights).sum(),
            swap_operations: self.hidden[1..].iter().map(n_weights).sum(),
            prepared_bytes: 0,
            scratch_bytes: 3 * n_all_units * size_of::<Lanes>(),
        }
    }

    fn fingerprint(&self) -> u64 {
        let hidden =
            self.hidden.iter().flat_map(|each| each.weights.iter().flatten().chain(&each.biases));
        let blocks = hidden.chain(self.outputs.iter().flat_map(|(weights, _)| weights));
        let biases = self.outputs.iter().map(|(_, bias)| std::slice::from_ref(bias));
        hash_numbers(blocks.map(|block| &block[..]).chain(biases))
    }

    fn removable(&self, column: usize) -> RangeInclusive<f64> {
        let weights = self.hidden[0].weights.iter().flat_map(|block| block[column].0);
        let reach = LARGEST_REMOVABLE / weights.fold(0.0, |top, weight| weight.abs().max(top));
        -reach..=reach
    }

    fn prepare(&self, _columns: &[usize], _spans: &[RangeInclusive<f64>]) {}

    fn predict(
        &self,
        level: Level,
        rows: &[f64],
        scratch: &mut NetworkScratch,
    ) -> Result<Vec<f64>> {
        let (batch, mut found) = (&mut scratch.batch, Vec::new());
        batch.layers.resize_with(self.hidden.len(), Vec::new);
        for rows in rows.chunks(BATCH * self.hidden[0].n_inputs()) {
            dispatch!(level, simd => {
                self.first_totals(simd, rows, &mut batch.layers[0]);
                self.finish(simd, 0, batch);
            });
            found.extend(&batch.scores);
        }
        Ok(found)
    }

    fn update(
        &self,
        level: Level,
        own: &[Lanes],
        layer: &mut [Swaps<()>],
        scratch: &mut NetworkScratch,
    ) {
        scratch.batch.layers.resize_with(self.hidden.len(), Vec::new);
        dispatch!(level, simd => self.load(simd, own, scratch));
        for swaps in layer {
            dispatch!(level, simd => self.update_feature(simd, own, swaps, scratch));
        }
    }
}
