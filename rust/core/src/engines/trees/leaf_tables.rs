//! Looks up the leaves of small symmetric trees in registers, where AVX-512 can.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::ensemble::Ensemble;
use crate::lanes::{Lanes, TILE};

const LEAVES: usize = 64;

/// The low halves of one tree's values for one output, and then the high halves.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Halves([[u32; LEAVES]; 2]);

impl Halves {
    /// One for each tree and value of a leaf, or none if a tree is too large.
    pub(super) fn of_each(ensemble: &Ensemble) -> Vec<Self> {
        if ensemble.trees.iter().any(|tree| tree.leaves.len() > LEAVES) {
            return Vec::new();
        }
        let mut all = vec![Self([[0; LEAVES]; 2]); ensemble.trees.len() * ensemble.width];
        for (tree, tables) in ensemble.trees.iter().zip(all.chunks_mut(ensemble.width)) {
            for (index, leaf) in tree.leaves.clone().enumerate() {
                for (Self([low, high]), value) in tables.iter_mut().zip(ensemble.leaf(leaf)) {
                    (low[index], high[index]) =
                        (value.to_bits() as u32, (value.to_bits() >> 32) as u32);
                }
            }
        }
        all
    }
}

/// One output's values in one tree's leaves.
#[derive(Clone, Copy)]
pub(super) struct Leaves<'a> {
    values: &'a [f64],
    width: usize,
    halves: Option<&'a Halves>,
}

impl<'a> Leaves<'a> {
    #[inline(always)]
    pub(super) fn of(
        ensemble: &'a Ensemble,
        halves: &'a [Halves],
        tree: usize,
        offset: usize,
    ) -> Self {
        let (leaves, width) = (&ensemble.trees[tree].leaves, ensemble.width);
        let values = &ensemble.leaves[leaves.start * width + offset..leaves.end * width];
        Self { values, width, halves: halves.get(tree * width + offset) }
    }

    #[inline(always)]
    pub(super) fn look_up<S: Simd>(self, simd: S, index: &Lanes<u32>) -> [f64x8<S>; TILE / 8] {
        let mut found = [f64x8::splat(simd, 0.0); TILE / 8];
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = simd.level().as_avx512()
            && let Some(halves) = self.halves
        {
            for at in 0..TILE / 16 {
                let pair = avx512::look_up(avx512, halves, index.as_chunks().0[at]);
                found[2 * at] = pair[0].simd_into(simd);
                found[2 * at + 1] = pair[1].simd_into(simd);
            }
            return found;
        }
        let places = Lanes::from_fn(|lane| index[lane] * self.width as u32);
        for at in 0..TILE / 8 {
            let value = |lane: usize| self.values[places[8 * at + lane] as usize];
            found[at] = f64x8::from_fn(simd, value);
        }
        found
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::{
        __m512i, _mm512_castsi512_pd, _mm512_mask_blend_epi32, _mm512_permutex2var_epi32,
        _mm512_test_epi32_mask,
    };

    use fearless_simd::prelude::*;
    use fearless_simd::{f64x8, kernel, u32x16};

    use super::Halves;

    const FIRST_EIGHT: [u32; 16] = [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23];
    const LAST_EIGHT: [u32; 16] = [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31];

    kernel!(
        /// Looks up both halves of sixteen values, and joins them.
        #[inline(always)]
        pub(super) fn look_up(avx512: Avx512, halves: &Halves, index: [u32; 16]) -> [[f64; 8]; 2] {
            let load = |words: &[u32]| -> __m512i { u32x16::from_slice(avx512, words).into() };
            let index = load(&index);
            let is_late = _mm512_test_epi32_mask(index, load(&[32; 16]));
            let half = |words: &[u32; 64]| {
                let early =
                    _mm512_permutex2var_epi32(load(&words[..16]), index, load(&words[16..32]));
                let late =
                    _mm512_permutex2var_epi32(load(&words[32..48]), index, load(&words[48..]));
                _mm512_mask_blend_epi32(is_late, early, late)
            };
            let (low, high) = (half(&halves.0[0]), half(&halves.0[1]));
            let join = |order: &[u32; 16]| {
                let joined = _mm512_permutex2var_epi32(low, load(order), high);
                *f64x8::simd_from(avx512, _mm512_castsi512_pd(joined))
            };
            [join(&FIRST_EIGHT), join(&LAST_EIGHT)]
        }
    );
}
