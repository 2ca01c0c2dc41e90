//! One layer of a network, whose units sit in vector lanes.

use fearless_simd::Simd;
use ndarray::ArrayView2;

use crate::engines::products::add_products;
use crate::lanes::{Lanes, TILE, in_blocks};

/// A layer's values for some rows: all rows of one *block* of 64 units, then of the next.
pub(super) type Blocks = Vec<Vec<Lanes>>;

/// A hidden layer. Units without weights fill its last block.
pub(super) struct Layer {
    /// A row for each input.
    pub(super) weights: Blocks,
    pub(super) biases: Vec<Lanes>,
}

impl Layer {
    /// Takes a row of weights for each input.
    pub(super) fn new(weights: &ArrayView2<f64>, biases: &[f64]) -> Self {
        let mut blocks = vec![Vec::new(); biases.len().div_ceil(TILE)];
        for row in weights.rows() {
            blocks.iter_mut().zip(in_blocks(&row.to_vec())).for_each(|(all, one)| all.push(one));
        }
        Self { weights: blocks, biases: in_blocks(biases) }
    }

    #[inline]
    pub(super) fn n_inputs(&self) -> usize {
        self.weights[0].len()
    }

    /// Writes the units' totals. `inputs` gives a row's values in a block of inputs.
    #[inline(always)]
    pub(super) fn totals<'a, S: Simd>(
        &self,
        simd: S,
        n_rows: usize,
        inputs: impl Fn(usize, usize) -> &'a [f64],
        totals: &mut Blocks,
    ) {
        totals.resize_with(self.biases.len(), Vec::new);
        for (totals, biases) in totals.iter_mut().zip(&self.biases) {
            totals.clear();
            totals.resize(n_rows, *biases);
        }
        self.add(simd, inputs, totals);
    }

    /// Adds the weighted inputs to `sums`.
    #[inline(always)]
    pub(super) fn add<'a, S: Simd>(
        &self,
        simd: S,
        inputs: impl Fn(usize, usize) -> &'a [f64],
        sums: &mut Blocks,
    ) {
        for (sums, weights) in sums.iter_mut().zip(&self.weights) {
            for (block, weights) in weights.chunks(TILE).enumerate() {
                let weights: Vec<&Lanes> = weights.iter().collect();
                add_products(simd, sums, |row| inputs(row, block), &weights);
            }
        }
    }
}
