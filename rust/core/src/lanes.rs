//! Arithmetic on the rows of one tile, which sit in vector lanes.
//!
//! Nothing here lets the processor decide whether a multiplication is fused with an addition, or
//! the vector width set the order of a sum. So every instruction set gives the same bits.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};
use std::ops::{Deref, DerefMut};

pub use fearless_simd::Level;
use fearless_simd::{Simd, SimdBase, SimdMask, f64x8};

use crate::{Error, Result};

/// Rows in a tile.
pub const TILE: usize = 64;

/// One value for each row of a tile, aligned for the widest vectors.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(64))]
pub struct Lanes<T = f64>(pub [T; TILE]);

/// The rows of a tile. A short tile repeats its last row.
pub type Rows = Lanes<u32>;

impl<T: Copy + Default> Lanes<T> {
    #[inline(always)]
    pub(crate) fn splat(value: T) -> Self {
        Self([value; TILE])
    }

    #[inline(always)]
    pub(crate) fn from_fn(mut value: impl FnMut(usize) -> T) -> Self {
        let mut lanes = Self::default();
        for lane in 0..TILE {
            lanes[lane] = value(lane);
        }
        lanes
    }

    /// The first values of a non-empty slice, with the last repeated to fill the tile.
    pub(crate) fn padded(values: &[T]) -> Self {
        Self::from_fn(|lane| values[lane.min(values.len() - 1)])
    }

    #[inline(always)]
    pub(crate) fn gather(values: &[T], rows: &Rows) -> Self {
        Self::from_fn(|lane| values[rows[lane] as usize])
    }

    #[inline(always)]
    pub(crate) fn update(&mut self, mut value: impl FnMut(usize, T) -> T) {
        for lane in 0..TILE {
            self[lane] = value(lane, self[lane]);
        }
    }

    #[inline(always)]
    pub(crate) fn store<S: Simd, V: SimdBase<S, Element = T>, const N: usize>(
        vectors: [V; N],
    ) -> Self {
        let mut lanes = Self::default();
        for at in 0..N {
            vectors[at].store_slice(&mut lanes[at * V::LEN..][..V::LEN]);
        }
        lanes
    }
}

/// Three perfect shuffles transpose eight by eight.
#[inline(always)]
pub(crate) fn transposed<S: Simd>(mut square: [f64x8<S>; 8]) -> [f64x8<S>; 8] {
    for _ in 0..3 {
        let old = square;
        for at in 0..4 {
            (square[2 * at], square[2 * at + 1]) = old[at].interleave(old[at + 4]);
        }
    }
    square
}

impl Rows {
    #[inline(always)]
    pub(crate) fn are_adjacent(&self) -> bool {
        *self == Self::from_fn(|lane| self[0].wrapping_add(lane as u32))
    }

    /// The tile of rows from `start` on, among those below `end`.
    pub(crate) fn counting(start: usize, end: usize) -> Self {
        Self::from_fn(|lane| (start + lane).min(end - 1) as u32)
    }
}

/// A bit for each place where two runs of up to 64 values differ. `N` is a multiple of eight.
#[inline(always)]
pub(crate) fn unequal<S: Simd, const N: usize>(simd: S, one: &[f64; N], other: &[f64; N]) -> u64 {
    let mut bits = 0;
    for at in (0..N).step_by(8) {
        let eight = f64x8::from_slice(simd, &one[at..at + 8]);
        bits |= eight.simd_ne(f64x8::from_slice(simd, &other[at..at + 8])).to_bitmask() << at;
    }
    bits
}

/// A bit for each lane whose value exceeds `bound`.
#[inline(always)]
pub(crate) fn above<S: Simd>(simd: S, values: &Lanes, bound: f64) -> u64 {
    let mut bytes = [0; 8];
    for at in 0..8 {
        let eight = f64x8::from_slice(simd, &values[8 * at..8 * at + 8]);
        bytes[at] = eight.simd_gt(f64x8::splat(simd, bound)).to_bitmask() as u8;
    }
    u64::from_le_bytes(bytes)
}

/// The lanes whose bits are set, ascending.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    (0..bits.count_ones()).map(move |_| {
        let lane = bits.trailing_zeros() as usize % TILE;
        bits &= bits - 1;
        lane
    })
}

/// Cuts values into runs of a tile's length, with zeros after the last.
pub(crate) fn in_blocks(values: &[f64]) -> Vec<Lanes> {
    let block = |values: &[f64]| Lanes::from_fn(|lane| values.get(lane).copied().unwrap_or(0.0));
    values.chunks(TILE).map(block).collect()
}

/// The lanes as `N` vectors.
#[inline(always)]
pub(crate) fn load<S: Simd, V: SimdBase<S>, const N: usize>(
    simd: S,
    lanes: &Lanes<V::Element>,
) -> [V; N] {
    let mut vectors = [V::from_slice(simd, &lanes[..V::LEN]); N];
    for at in 1..N {
        vectors[at] = V::from_slice(simd, &lanes[at * V::LEN..][..V::LEN]);
    }
    vectors
}

impl<T: Copy + Default> Default for Lanes<T> {
    #[inline(always)]
    fn default() -> Self {
        Self::splat(T::default())
    }
}

impl<T> Deref for Lanes<T> {
    type Target = [T; TILE];

    #[inline(always)]
    fn deref(&self) -> &[T; TILE] {
        &self.0
    }
}

impl<T> DerefMut for Lanes<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T; TILE] {
        &mut self.0
    }
}

/// The widest instruction set of this processor that does not exceed `limit`: `"avx512"`,
/// `"avx2"` or `"scalar"`.
pub fn level(limit: &str) -> Result<Level> {
    let best = Level::new();
    match limit {
        "avx512" => Ok(best),
        #[cfg(target_arch = "x86_64")]
        "avx2" => Ok(best.as_avx2().map_or(best, Level::Avx2)),
        #[cfg(not(target_arch = "x86_64"))]
        "avx2" => Ok(best),
        "scalar" => Ok(Level::fallback()),
        _ => Err(Error::Invalid(format!(
            "PERMUTANT_SIMD must be 'avx512', 'avx2' or 'scalar', got '{limit}'"
        ))),
    }
}

/// A step on which sums of magnitude up to some bound are exact.
///
/// Values rounded to it can be added and taken away in any order, so rows that reach the same
/// leaves or terms still tie. The rounding is as fine as that of one addition near the bound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    shift: f64,
}

impl Grid {
    /// Leaves every value as it is.
    pub(crate) const NONE: Self = Self { shift: 0.0 };

    pub(crate) fn covering(bound: f64) -> Self {
        let shift = 1.5 * (bound.log2().ceil() + 2.0).exp2();
        if shift.is_finite() { Self { shift } } else { Self::NONE }
    }

    #[inline(always)]
    pub(crate) fn round(self, value: f64) -> f64 {
        (value + self.shift) - self.shift
    }
}

// ln 2 in two parts, of which the first times any exponent is exact.
const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding this leaves a small number's nearest integer in the low bits.
pub(crate) const TO_INTEGER: f64 = 1.5 * (1_u64 << 52) as f64;

const TAYLOR: [f64; 14] = {
    let mut terms = [1.0; 14];
    let mut degree = 2;
    while degree < terms.len() {
        terms[degree] = terms[degree - 1] / degree as f64;
        degree += 1;
    }
    terms
};

/// `e^x` within two float steps, without branches so that it vectorises.
///
/// It overflows and underflows where the C library does, since that decides which probabilities tie.
#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    let x = x.clamp(-750.0, 750.0);
    let shifted = x * LOG2_E + TO_INTEGER;
    let exponent = shifted - TO_INTEGER;
    let rest = (x - exponent * LN_2_HIGH) - exponent * LN_2_LOW;
    let square = rest * rest;
    // Two chains of half the length keep the pipeline full.
    let (mut even, mut odd) = (TAYLOR[12], TAYLOR[13]);
    for pair in (1..6).rev() {
        even = even * square + TAYLOR[2 * pair];
        odd = odd * square + TAYLOR[2 * pair + 1];
    }
    let series = 1.0 + (rest + square * (even + rest * odd));
    // The power of two may lie outside the normal numbers, but each of its halves lies inside.
    let biased = shifted.to_bits().wrapping_add(2 * 1023) & 0xFFF;
    series * f64::from_bits((biased / 2) << 52) * f64::from_bits((biased - biased / 2) << 52)
}

/// Replaces each `x` by `e^x`, three times as fast as [`exp`], for sums of many. Results below the
/// normal numbers become zero, and those above stay finite.
///
/// It fuses multiplications with additions, and does so on every instruction set. Each step takes
/// all lanes, so that no step waits for the one before.
#[inline(always)]
pub(crate) fn exp_lanes(values: &mut Lanes) {
    for half in values.as_chunks_mut::<{ TILE / 2 }>().0 {
        let (mut shifted, mut series) = ([0.0; TILE / 2], [TAYLOR[13]; TILE / 2]);
        for (x, shifted) in half.iter_mut().zip(&mut shifted) {
            *x = x.clamp(-709.0, 709.0);
            *shifted = x.mul_add(LOG2_E, TO_INTEGER);
            let exponent = *shifted - TO_INTEGER;
            *x = exponent.mul_add(-LN_2_LOW, exponent.mul_add(-LN_2_HIGH, *x));
        }
        for degree in (0..13).rev() {
            for lane in 0..TILE / 2 {
                series[lane] = series[lane].mul_add(half[lane], TAYLOR[degree]);
            }
        }
        for lane in 0..TILE / 2 {
            half[lane] =
                series[lane] * f64::from_bits(shifted[lane].to_bits().wrapping_add(1023) << 52);
        }
    }
}

/// The natural logarithm of a positive normal number, without branches so that it vectorises.
#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    // x = 2^exponent * fraction, with the fraction within a factor of √2 of one.
    let biased = x.to_bits().wrapping_add(1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let fraction = f64::from_bits(x.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52));
    let exponent = f64::from_bits(TO_INTEGER.to_bits() | biased) - (TO_INTEGER + 1023.0);
    let ratio = (fraction - 1.0) / (fraction + 1.0);
    let square = ratio * ratio;
    let mut series = 0.0;
    for term in (1..11).rev() {
        series = (series + 2.0 / f64::from(2 * term + 1)) * square;
    }
    exponent * LN_2_HIGH + (2.0 * ratio + (ratio * series + exponent * LN_2_LOW))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        for step in -70_000..70_000 {
            let x = f64::from(step) / 99.1;
            assert!((exp(x) / x.exp() - 1.0).abs() <= 2.0 * f64::EPSILON, "exp({x})");
            for y in [x.exp(), (x / 1e6).exp()] {
                assert!((ln(y) - y.ln()).abs() <= 3.0 * f64::EPSILON * y.ln().abs(), "ln({y})");
            }
        }
        for x in [0.0, -744.0, -745.0, -745.2, -1e300, 709.79, 1e300] {
            assert_eq!(exp(x), x.exp(), "exp({x})");
        }
        assert!(exp(709.78).is_finite());
    }

    #[test]
    fn exp_of_lanes_matches_the_standard_library() {
        for step in -700..700 {
            let given = Lanes::from_fn(|lane| f64::from(step) + lane as f64 / 63.1);
            let mut found = given;
            exp_lanes(&mut found);
            for (x, y) in given.iter().zip(found.iter()) {
                assert!((y / x.exp() - 1.0).abs() <= 2.0 * f64::EPSILON, "exp({x})");
            }
        }
        let mut far = Lanes::splat(-1e300);
        exp_lanes(&mut far);
        assert_eq!(far, Lanes::splat(0.0));
    }

    #[test]
    fn sums_on_a_grid_ignore_their_order() {
        let values = [0.1, 0.2, 0.3];
        assert_ne!(values.iter().sum::<f64>(), values.iter().rev().sum::<f64>());
        let rounded = values.map(|value| Grid::covering(0.6).round(value));
        assert_eq!(rounded.iter().sum::<f64>(), rounded.iter().rev().sum::<f64>());
        assert!((rounded[0] - 0.1).abs() < 1e-15);
    }
}
