//! The linear algebra of a fit: a few long vectors, with an entry for each row.
//!
//! Sums run in 64 bytes of lanes whatever the instruction set, so all give the same bits.

use fearless_simd::prelude::*;
use fearless_simd::{Level, SimdFloatElement, dispatch, f32x16, f64x8};
use fearless_simd_macros::simd;

const ALIGNMENT: usize = 64;
const PADDING: usize = 16;
/// A vector of which less than this share is new lies in the span of the others.
pub(super) const DEPENDENT: f64 = 1e-7;

pub(super) trait Real: SimdFloatElement + Into<f64> {
    type Wide<S: Simd>: SimdFloat<S, Element = Self>;
}

impl Real for f32 {
    type Wide<S: Simd> = f32x16<S>;
}

impl Real for f64 {
    type Wide<S: Simd> = f64x8<S>;
}

/// Aligned vectors, each filled up with zeros to whole registers.
pub(super) struct Vectors<T = f64> {
    n_rows: usize,
    start: usize,
    values: Vec<T>,
}

impl<T: Copy + Default> Vectors<T> {
    /// Sixteen-bit numbers need twice as many entries to fill a register.
    const PADDING: usize = if size_of::<T>() < 4 { 2 * PADDING } else { PADDING };

    pub(super) fn new(n_rows: usize, capacity: usize) -> Self {
        let mut values: Vec<T> =
            Vec::with_capacity(capacity * n_rows.next_multiple_of(Self::PADDING) + Self::PADDING);
        let start = values.as_ptr().align_offset(ALIGNMENT).min(Self::PADDING);
        values.resize(start, T::default());
        Self { n_rows, start, values }
    }

    pub(super) fn n_rows(&self) -> usize {
        self.n_rows
    }

    fn stride(&self) -> usize {
        self.n_rows.next_multiple_of(Self::PADDING)
    }

    pub(super) fn len(&self) -> usize {
        (self.values.len() - self.start) / self.stride()
    }

    pub(super) fn get(&self, at: usize) -> &[T] {
        &self.values[self.start + at * self.stride()..][..self.stride()]
    }

    pub(super) fn get_mut(&mut self, at: usize) -> &mut [T] {
        let stride = self.stride();
        &mut self.values[self.start + at * stride..][..stride]
    }

    pub(super) fn all(&self) -> Vec<&[T]> {
        self.values[self.start..].chunks_exact(self.stride()).collect()
    }

    /// Appends the function of each row's value.
    #[inline(always)]
    pub(super) fn push<U: Copy>(&mut self, values: &[U], function: impl Fn(U) -> T) {
        // A plain loop is compiled for the caller's instruction set, which `extend` is not.
        let n_rows = self.n_rows;
        for (entry, &value) in self.push_zeros().iter_mut().zip(&values[..n_rows]) {
            *entry = function(value);
        }
    }

    #[inline(always)]
    pub(super) fn push_entries(&mut self, entries: impl Iterator<Item = T>) {
        for (entry, value) in self.push_zeros().iter_mut().zip(entries) {
            *entry = value;
        }
    }

    /// Appends a vector, and returns its entries without the padding.
    fn push_zeros(&mut self) -> &mut [T] {
        let stride = self.stride();
        if self.values.capacity() - self.values.len() < stride {
            let mut larger = Self::new(self.n_rows, 2 * self.len() + 1);
            larger.values.extend_from_slice(&self.values[self.start..]);
            *self = larger;
        }
        let first = self.values.len();
        self.values.resize(first + stride, T::default());
        &mut self.values[first..][..self.n_rows]
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.values.truncate(self.start + len * self.stride());
    }
}

impl Vectors {
    /// A copy in which each vector is multiplied by the factor for its position.
    pub(super) fn scaled(&self, factor: impl Fn(usize) -> f64) -> Self {
        let mut copy = Self::new(self.n_rows, self.len());
        for at in 0..self.len() {
            let factor = factor(at);
            copy.push(self.get(at), |entry| factor * entry);
        }
        copy
    }

    /// Appends what a padded vector adds to a constant and to these orthonormal vectors, scaled to
    /// length one, unless that is under the share `least` of it. Tells if it did.
    pub(super) fn push_direction(&mut self, level: Level, vector: &[f64], least: f64) -> bool {
        dispatch!(level, simd => self.push_direction_with(simd, vector, least))
    }

    #[simd]
    fn push_direction_with<S: Simd>(&mut self, simd: S, vector: &[f64], least: f64) -> bool {
        let (count, stride) = (self.len(), self.stride());
        let mean = sum_with(simd, vector) / self.n_rows as f64;
        self.push(vector, |value| value - mean);
        let (earlier, new) = self.values[self.start..].split_at_mut(count * stride);
        let whole = length(simd, new);
        let mut left = whole;
        // After heavy cancellation, a second round removes what rounding left behind.
        for _ in 0..2 * count.min(1) {
            for group in earlier.chunks(4 * stride) {
                if group.len() == 4 * stride {
                    project_out::<S, 4>(simd, group, new);
                } else {
                    for one in group.chunks(stride) {
                        project_out::<S, 1>(simd, one, new);
                    }
                }
            }
            let before = std::mem::replace(&mut left, length(simd, new));
            if left > 0.01 * before {
                break;
            }
        }
        let varies = whole.is_normal() && whole > 1e-12 * mean.abs() * (self.n_rows as f64).sqrt();
        if varies && left > least * whole {
            let factor = left.recip();
            for entry in new {
                *entry *= factor;
            }
        } else {
            self.truncate(count);
        }
        self.len() > count
    }
}

#[inline(always)]
fn length<S: Simd>(simd: S, vector: &[f64]) -> f64 {
    block::<S, f64, 1, 1, false>(simd, &[vector], &[vector])[0][0][0].sqrt()
}

#[inline(always)]
fn project_out<S: Simd, const N: usize>(simd: S, directions: &[f64], vector: &mut [f64]) {
    let directions: [&[f64]; N] =
        std::array::from_fn(|at| &directions[at * vector.len()..][..vector.len()]);
    let shares = block::<S, f64, N, 1, false>(simd, &directions, &[vector]);
    for (row, entry) in vector.iter_mut().enumerate() {
        for at in 0..N {
            *entry -= shares[at][0][0] * directions[at][row];
        }
    }
}

#[inline(always)]
fn sum_with<S: Simd>(simd: S, padded: &[f64]) -> f64 {
    let mut sums = [f64x8::splat(simd, 0.0); 2];
    for chunk in padded.chunks_exact(PADDING) {
        sums[0] += f64x8::from_slice(simd, &chunk[..8]);
        sums[1] += f64x8::from_slice(simd, &chunk[8..]);
    }
    (sums[0] + sums[1]).reduce_sum()
}

/// Adds `factor` times `vector` to `total`.
pub(super) fn add_scaled(level: Level, total: &mut [f64], factor: f64, vector: &[f64]) {
    dispatch!(level, _ => {
        for (sum, entry) in total.iter_mut().zip(vector) {
            *sum += factor * entry;
        }
    });
}

pub(super) fn dot(level: Level, first: &[f64], second: &[f64]) -> f64 {
    dispatch!(level, simd => block::<_, f64, 1, 1, false>(simd, &[first], &[second])[0][0][0])
}

/// The dot product of slices that need no padding, over the length of the shorter.
pub(super) fn inner(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

pub(super) fn squares(values: &[f64]) -> f64 {
    inner(values, values)
}

/// For each padded vector of `left` in turn, its dot products with those of `right`.
pub(super) fn products(level: Level, left: &[&[f64]], right: &[&[f64]]) -> Vec<f64> {
    let mut found = vec![0.0; left.len() * right.len()];
    let keep = |first, second, [sum, _]: [f64; 2]| found[first * right.len() + second] = sum;
    dispatch!(level, simd => each_pair::<_, f64, false>(simd, left, right, keep));
    found
}

/// Visits each pair with the sum of its entries' products, and the sum of their squares.
pub(super) fn products_and_squares(
    level: Level,
    left: &[&[f32]],
    right: &[&[f32]],
    visit: impl FnMut(usize, usize, [f64; 2]),
) {
    dispatch!(level, simd => each_pair::<_, f32, true>(simd, left, right, visit));
}

#[inline(always)]
fn each_pair<S: Simd, T: Real, const SQUARES: bool>(
    simd: S,
    left: &[&[T]],
    right: &[&[T]],
    mut visit: impl FnMut(usize, usize, [f64; 2]),
) {
    let (fours, ones) = left.as_chunks::<4>();
    for (at, group) in fours.iter().enumerate() {
        against_all::<S, T, 4, SQUARES>(simd, 4 * at, group, right, &mut visit);
    }
    for (at, one) in ones.iter().enumerate() {
        against_all::<S, T, 1, SQUARES>(simd, 4 * fours.len() + at, &[one], right, &mut visit);
    }
}

#[inline(always)]
fn against_all<S: Simd, T: Real, const N: usize, const SQUARES: bool>(
    simd: S,
    first: usize,
    left: &[&[T]; N],
    right: &[&[T]],
    visit: &mut impl FnMut(usize, usize, [f64; 2]),
) {
    let (pairs, odd) = right.as_chunks::<2>();
    for (pair, group) in pairs.iter().enumerate() {
        let sums = block::<S, T, N, 2, SQUARES>(simd, left, group);
        for at in 0..N {
            visit(first + at, 2 * pair, sums[at][0]);
            visit(first + at, 2 * pair + 1, sums[at][1]);
        }
    }
    if let &[last] = odd {
        let sums = block::<S, T, N, 1, SQUARES>(simd, left, &[last]);
        for at in 0..N {
            visit(first + at, right.len() - 1, sums[at][0]);
        }
    }
}

#[inline(always)]
fn block<S: Simd, T: Real, const N: usize, const M: usize, const SQUARES: bool>(
    simd: S,
    left: &[&[T]; N],
    right: &[&[T]; M],
) -> [[[f64; 2]; M]; N] {
    let (width, zero) = (<T::Wide<S>>::LEN, <T::Wide<S>>::splat(simd, T::default()));
    let len = left[0].len();
    assert!(left.iter().chain(right).all(|vector| vector.len() == len));
    let (mut sums, mut squares) = ([[zero; M]; N], [[zero; M]; N]);
    let mut row = 0;
    while row + width <= len {
        for second in 0..M {
            let factor = <T::Wide<S>>::from_slice(simd, &right[second][row..row + width]);
            for first in 0..N {
                let product =
                    factor * <T::Wide<S>>::from_slice(simd, &left[first][row..row + width]);
                sums[first][second] += product;
                if SQUARES {
                    squares[first][second] += product * product;
                }
            }
        }
        row += width;
    }
    let mut found = [[[0.0; 2]; M]; N];
    for first in 0..N {
        for second in 0..M {
            found[first][second][0] = sums[first][second].reduce_sum().into();
            if SQUARES {
                found[first][second][1] = squares[first][second].reduce_sum().into();
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn drawn(n_rows: usize, count: usize) -> Vectors {
        let (mut random, mut vectors) = (Random::new(1, count as u64), Vectors::new(n_rows, 0));
        for _ in 0..count {
            vectors.push_entries((0..n_rows).map(|_| random.below(1000) as f64 / 7.0));
        }
        vectors
    }

    #[test]
    fn products_match_plain_sums_with_the_same_bits_at_every_level() {
        let (left, right) = (drawn(37, 7), drawn(37, 5));
        let found = products(Level::new(), &left.all(), &right.all());
        assert_eq!(found, products(Level::fallback(), &left.all(), &right.all()));
        for (at, product) in found.iter().enumerate() {
            let plain: f64 =
                left.get(at / 5).iter().zip(right.get(at % 5)).map(|(a, b)| a * b).sum();
            assert!((product / plain - 1.0).abs() < 1e-14);
        }
    }

    #[test]
    fn directions_are_orthonormal_and_leave_out_what_is_not_new() {
        let (level, mut vectors) = (Level::new(), drawn(50, 6));
        let (first, second) = (vectors.get(0).to_vec(), vectors.get(1).to_vec());
        vectors.push_entries(first.iter().zip(&second).map(|(a, b)| 3.0 + a - 2.0 * b));
        vectors.push(&first, |_| 1e9 / 3.0);
        vectors.push(&first, |value| value + 1e-4 * value.sin());
        let mut basis = Vectors::new(50, 0);
        let kept: Vec<_> =
            vectors.all().iter().map(|each| basis.push_direction(level, each, DEPENDENT)).collect();
        assert_eq!(kept, [true, true, true, true, true, true, false, false, true]);
        for (at, product) in products(level, &basis.all(), &basis.all()).iter().enumerate() {
            assert!((product - f64::from(at / 7 == at % 7)).abs() < 1e-12);
        }
    }
}
