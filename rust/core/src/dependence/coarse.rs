//! Vectors of length one in 16-bit integers, which are enough to pick the columns worth a closer
//! look. Their dot products are exact, and twice as fast as those in single precision.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::vectors::{Vectors, dot};
use crate::lanes::TO_INTEGER;

/// The length of a rounded vector. No dot product of two such overflows 32 bits.
const LENGTH: f64 = 32_000.0;

pub(super) type Coarse = Vectors<i16>;

impl Coarse {
    /// Appends a padded vector, scaled to length one unless it is zero.
    pub(super) fn push_unit(&mut self, level: Level, vector: &[f64]) {
        let factor = LENGTH / dot(level, vector, vector).sqrt().max(1e-300);
        dispatch!(level, _ => self.push(vector, |entry| (entry * factor + TO_INTEGER).to_bits() as i16));
    }
}

/// For each vector of `left` in turn, its dot products with those of `right`.
pub(super) fn correlations(level: Level, left: &[&[i16]], right: &[&[i16]]) -> Vec<f32> {
    let mut found = vec![0.0; left.len() * right.len()];
    dispatch!(level, simd => {
        let (fours, ones) = left.as_chunks::<4>();
        let (of_fours, of_ones) = found.split_at_mut(4 * fours.len() * right.len());
        for (group, found) in fours.iter().zip(of_fours.chunks_mut(4 * right.len().max(1))) {
            against_all(simd, group, right, found);
        }
        for (one, found) in ones.iter().zip(of_ones.chunks_mut(right.len().max(1))) {
            against_all(simd, &[*one], right, found);
        }
    });
    found
}

#[inline(always)]
fn against_all<S: Simd, const N: usize>(
    simd: S,
    left: &[&[i16]; N],
    right: &[&[i16]],
    found: &mut [f32],
) {
    let (threes, ones) = right.as_chunks::<3>();
    for (at, group) in threes.iter().enumerate() {
        block(simd, left, group, &mut found[3 * at..], right.len());
    }
    for (at, &one) in ones.iter().enumerate() {
        block(simd, left, &[one], &mut found[3 * threes.len() + at..], right.len());
    }
}

/// Writes a row of `M` products for each of `left`. The rows lie `stride` apart.
#[inline(always)]
fn block<S: Simd, const N: usize, const M: usize>(
    simd: S,
    left: &[&[i16]; N],
    right: &[&[i16]; M],
    found: &mut [f32],
    stride: usize,
) {
    let (width, len) = (S::i16s::LEN, left[0].len());
    assert!(left.iter().chain(right).all(|vector| vector.len() == len));
    let (mut sums, mut row) = ([[S::i32s::splat(simd, 0); M]; N], 0);
    while row + width <= len {
        for first in 0..N {
            let factor = S::i16s::from_slice(simd, &left[first][row..row + width]);
            for second in 0..M {
                let other = S::i16s::from_slice(simd, &right[second][row..row + width]);
                sums[first][second] += factor.pairwise_dot_product(other);
            }
        }
        row += width;
    }
    for first in 0..N {
        for second in 0..M {
            let sum = sums[first][second].reduce_sum();
            found[first * stride + second] = sum as f32 * (LENGTH * LENGTH).recip() as f32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn correlations_are_near_the_exact_ones_with_the_same_bits_at_every_level() {
        let (level, mut random) = (Level::new(), Random::new(0, 0));
        let (mut exact, mut coarse) = (Vectors::new(77, 9), Coarse::new(77, 9));
        for at in 0..9 {
            exact.push_entries((0..77).map(|_| (random.below(1000) as f64 - 300.0).powi(at)));
            coarse.push_unit(level, exact.get(at as usize));
        }
        let found = correlations(level, &coarse.all(), &coarse.all()[..7]);
        assert_eq!(found, correlations(Level::fallback(), &coarse.all(), &coarse.all()[..7]));
        let product = |first, second| dot(level, exact.get(first), exact.get(second));
        for (at, &found) in found.iter().enumerate() {
            let (first, second) = (at / 7, at % 7);
            let lengths = (product(first, first) * product(second, second)).sqrt();
            assert!((f64::from(found) - product(first, second) / lengths).abs() < 2e-4);
        }
    }
}
