//! Updates of the second layer behind rectified units, without a matrix product for each swap.
//!
//! As one column moves, the second layer's totals follow a line until a unit of the first *flips*
//! between on and off. The line's slope takes one product, which all swaps of a row share. Each
//! unit that flips then adds the size of its new total, times its row of weights.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::layer::{Blocks, Layer};
use crate::lanes::{Lanes, TILE, above, set_bits};

/// One thread's buffers, for one column of one tile.
#[derive(Default)]
pub(super) struct Flips {
    /// The column's weight in each unit of the first layer that is on, and else zero.
    active: Blocks,
    /// How the second layer's totals change with the column, while no unit flips.
    slopes: Blocks,
    /// Room for each unit that one swap flips, with the size of its new total.
    flipped: Vec<(usize, f64)>,
}

/// The first two layers, with their totals for the untouched rows of a tile.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub(super) layers: &'a [Layer],
    pub(super) totals: &'a [Blocks; 2],
    pub(super) column: usize,
}

impl Flips {
    #[simd]
    pub(super) fn find_slopes<S: Simd>(&mut self, simd: S, start: Start) {
        self.active.clone_from(&start.totals[0]);
        for (rows, weights) in self.active.iter_mut().zip(&start.layers[0].weights) {
            let weights = &weights[start.column];
            for row in rows {
                row.update(|unit, total| if total > 0.0 { weights[unit] } else { 0.0 });
            }
        }
        self.slopes.resize_with(start.totals[1].len(), Vec::new);
        for slopes in &mut self.slopes {
            slopes.clear();
            slopes.resize(TILE, Lanes::default());
        }
        start.layers[1].add(simd, |row, block| &self.active[block][row][..], &mut self.slopes);
    }

    /// Appends the second layer's totals for each row and step of the column in `moves`.
    #[simd]
    pub(super) fn append<S: Simd>(
        &mut self,
        simd: S,
        start: Start,
        moves: impl Iterator<Item = (usize, f64)>,
        second: &mut Blocks,
    ) {
        let (first, next) = (&start.layers[0], &start.layers[1]);
        self.flipped.resize(first.weights.len() * TILE, (0, 0.0));
        let flipped = &mut self.flipped[..];
        for (row, step) in moves {
            let mut count = 0;
            for (block, weights) in first.weights.iter().enumerate() {
                let (before, weights) = (&start.totals[0][block][row], &weights[start.column]);
                let after = Lanes::from_fn(|unit| before[unit] + step * weights[unit]);
                // Units that only fill a block have no weights, and never flip.
                for unit in set_bits(above(simd, before, 0.0) ^ above(simd, &after, 0.0)) {
                    flipped[count] = (block * TILE + unit, after[unit].abs());
                    count += 1;
                }
            }
            for (block, weights) in next.weights.iter().enumerate() {
                let (before, slopes) = (&start.totals[1][block][row], &self.slopes[block][row]);
                let mut after = Lanes::from_fn(|unit| before[unit] + step * slopes[unit]);
                for &(unit, size) in &flipped[..count] {
                    let weights = &weights[unit];
                    after.update(|lane, total| size.mul_add(weights[lane], total));
                }
                second[block].push(after);
            }
        }
    }
}
