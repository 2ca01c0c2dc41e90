//! How leaves are added up.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::Ensemble;
use crate::lanes::{Grid, Lanes, TILE, transposed};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sums {
    /// Leaves lie on a grid, so a swap only needs the trees that it can change.
    AnyOrder,
    /// Every tree is added, in the model's order, which gives the model's own bits.
    InOrder,
    /// The same, rounded to single precision after each tree.
    InOrderFloat32,
}

impl Sums {
    /// Picks the cheapest way that is exact enough, and rounds the leaves if it needs that.
    pub(super) fn prepare(ensemble: &mut Ensemble, keep_ties: bool) -> Self {
        let largest = |values: &[f64]| values.iter().fold(0.0, |top, value| value.abs().max(top));
        let width = ensemble.width;
        let leaves =
            ensemble.trees.iter().map(|tree| tree.leaves.start * width..tree.leaves.end * width);
        let bound: f64 = leaves.map(|range| largest(&ensemble.leaves[range])).sum();
        let (grid, offset) = (Grid::covering(bound), largest(&ensemble.intercepts));
        // Around a large intercept, single precision loses enough to show in the importances.
        if ensemble.float32_sums && (keep_ties || offset > 8.0 * bound) {
            return Self::InOrderFloat32;
        }
        let exact =
            || offset == 0.0 && ensemble.leaves.iter().all(|&leaf| grid.round(leaf) == leaf);
        // No grid covers a bound so close to overflow.
        if (keep_ties && !exact()) || bound > f64::MAX / 8.0 {
            return Self::InOrder;
        }
        for leaf in &mut ensemble.leaves {
            *leaf = grid.round(*leaf);
        }
        Self::AnyOrder
    }

    /// What a sum starts from, and what is added at its end.
    pub(super) fn place(self, intercept: f64) -> (f64, f64) {
        if self == Self::AnyOrder { (0.0, intercept) } else { (intercept, 0.0) }
    }
}

#[inline(always)]
fn add<S: Simd, const FLOAT32: bool>(sum: f64x8<S>, contribution: f64x8<S>) -> f64x8<S> {
    let sum = sum + contribution;
    if FLOAT32 { sum.narrow(sum).widen().0 } else { sum }
}

/// The sums of eight passes.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(super) struct Eight(pub(super) [f64; 8]);

/// Adds `contribution` to the sums of the passes whose bits are set.
#[inline(always)]
pub(super) fn add_where<S: Simd, const FLOAT32: bool>(
    simd: S,
    sums: &mut [Eight],
    passes: u16,
    contribution: f64,
) {
    for (sums, passes) in sums.iter_mut().zip(passes.to_le_bytes()) {
        let old = f64x8::simd_from(simd, sums.0);
        let new = add::<S, FLOAT32>(old, f64x8::splat(simd, contribution));
        sums.0 = *mask64x8::from_bitmask(simd, u64::from(passes)).select(new, old);
    }
}

/// Turns the [`Eight`]s of a tile's rows, which `sums` starts with, into the lanes of each pass.
#[inline(always)]
pub(super) fn by_pass<S: Simd>(simd: S, sums: &[Eight], passes: &mut [Lanes]) {
    let halves = passes.len().div_ceil(8);
    for (first, sums) in (0..TILE).step_by(8).zip(sums.chunks_exact(8 * halves)) {
        for (half, passes) in passes.chunks_mut(8).enumerate() {
            let mut square = [f64x8::splat(simd, 0.0); 8];
            for row in 0..8 {
                square[row] = f64x8::simd_from(simd, sums[row * halves + half].0);
            }
            let square = transposed(square);
            for at in 0..8 {
                if let Some(lanes) = passes.get_mut(at) {
                    square[at].store_slice(&mut lanes[first..first + 8]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Sums;
    use crate::engines::trees::{Builder, Reading};

    #[test]
    fn leaves_too_large_for_a_grid_are_added_in_order() {
        let mut builder = Builder::new(1, vec![0.0], 1, Reading::default()).unwrap();
        builder.add_tree(0, 1, |_| Ok(None), |_, _| 1e308).unwrap();
        assert!(Sums::prepare(&mut builder.finish().unwrap(), false) == Sums::InOrder);
    }
}
