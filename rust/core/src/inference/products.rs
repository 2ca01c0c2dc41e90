//! All dot products between two sets of short vectors, in single precision.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use crate::lanes::{Lanes, TILE};

/// Vectors multiplied at once. Twice as many sums fit in the registers of AVX2.
pub(super) const AT_ONCE: usize = 6;

/// Cuts `0..count` into tasks of at most `size` that shrink towards the end, so that threads finish
/// together. All but the last hold a multiple of `unit`, as `size` must.
pub(super) fn tapering(count: usize, size: usize, unit: usize) -> Vec<Range<usize>> {
    let (mut tasks, mut start) = (Vec::new(), 0);
    while start < count {
        let len = (count - start).div_ceil(4).next_multiple_of(unit).min(size);
        tasks.push(start..count.min(start + len));
        start += len;
    }
    tasks
}

/// This many multiplications take long enough to start threads for.
pub(super) const WORTH_THREADS: usize = 20_000_000;

/// Vectors side by side in lanes: for each tile of vectors, their entries.
pub(super) struct Panels(pub(super) Vec<Vec<Lanes<f32>>>);

impl Panels {
    /// The number of vectors, filled up to whole tiles.
    pub(super) fn width(&self) -> usize {
        self.0.len() * TILE
    }

    fn len(&self) -> usize {
        self.0[0].len()
    }

    /// Fills `out` with the products of each of the `vectors`, one after another.
    pub(super) fn multiply(&self, level: Level, vectors: &[f32], out: &mut Vec<f32>) {
        let n_bundles = vectors.len().div_ceil(AT_ONCE * self.len());
        let mut bundles = vec![[0.0; AT_ONCE]; n_bundles * self.len()];
        for (index, vector) in vectors.chunks(self.len()).enumerate() {
            for (entries, &value) in bundles[index / AT_ONCE * self.len()..].iter_mut().zip(vector)
            {
                entries[index % AT_ONCE] = value;
            }
        }
        out.resize(n_bundles * AT_ONCE * self.width(), 0.0);
        dispatch!(level, simd => self.multiply_groups(simd, &bundles, out));
    }

    #[simd]
    fn multiply_groups<S: Simd>(&self, simd: S, bundles: &[[f32; AT_ONCE]], out: &mut [f32]) {
        let (width, lanes) = (self.width(), S::f32s::LEN);
        for first in (0..width).step_by(2 * lanes) {
            let (panel, offset) = (&self.0[first / TILE], first % TILE);
            for (bundle, out) in bundles.chunks(self.len()).zip(out.chunks_mut(AT_ONCE * width)) {
                let mut sums = [[S::f32s::splat(simd, 0.0); 2]; AT_ONCE];
                for (entries, factors) in panel.iter().zip(bundle) {
                    let (low, high) = entries[offset..offset + 2 * lanes].split_at(lanes);
                    let halves = [S::f32s::from_slice(simd, low), S::f32s::from_slice(simd, high)];
                    for at in 0..AT_ONCE {
                        sums[at][0] = halves[0].mul_add(factors[at], sums[at][0]);
                        sums[at][1] = halves[1].mul_add(factors[at], sums[at][1]);
                    }
                }
                for at in 0..AT_ONCE {
                    sums[at][0].store_slice(&mut out[at * width + first..][..lanes]);
                    sums[at][1].store_slice(&mut out[at * width + first + lanes..][..lanes]);
                }
            }
        }
    }
}
