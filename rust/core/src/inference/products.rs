//! All dot products between two sets of short vectors, in single precision.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use crate::lanes::{Lanes, TILE};

/// Vectors multiplied at once. Twice as many sums fit in the registers of AVX2.
const AT_ONCE: usize = 6;

/// Vectors side by side in lanes: all entries of the first tile of vectors, then of the next.
pub(super) struct Panels {
    entries: Vec<Lanes<f32>>,
    len: usize,
}

impl Panels {
    /// Takes tiles of `len` entries each.
    pub(super) fn new(entries: Vec<Lanes<f32>>, len: usize) -> Self {
        Self { entries, len }
    }

    /// The number of vectors, filled up to whole tiles.
    pub(super) fn width(&self) -> usize {
        self.entries.len() / self.len * TILE
    }

    /// Fills `out` with the products of each of the `vectors`, one after another.
    pub(super) fn multiply(&self, level: Level, vectors: &[f32], out: &mut Vec<f32>) {
        let groups = vectors.chunks(AT_ONCE * self.len).flat_map(|group| {
            let entry = |at: usize, vector: usize| group.get(vector * self.len + at).copied();
            (0..self.len)
                .map(move |at| std::array::from_fn(|vector| entry(at, vector).unwrap_or(0.0)))
        });
        let groups: Vec<[f32; AT_ONCE]> = groups.collect();
        out.resize(groups.len() / self.len * AT_ONCE * self.width(), 0.0);
        dispatch!(level, simd => self.multiply_groups(simd, &groups, out));
    }

    #[simd]
    fn multiply_groups<S: Simd>(&self, simd: S, groups: &[[f32; AT_ONCE]], out: &mut [f32]) {
        let (width, lanes) = (self.width(), S::f32s::LEN);
        for first in (0..width).step_by(2 * lanes) {
            let (panel, offset) =
                (&self.entries[first / TILE * self.len..][..self.len], first % TILE);
            for (group, out) in groups.chunks(self.len).zip(out.chunks_mut(AT_ONCE * width)) {
                let mut sums = [[S::f32s::splat(simd, 0.0); 2]; AT_ONCE];
                for (entries, factors) in panel.iter().zip(group) {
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
