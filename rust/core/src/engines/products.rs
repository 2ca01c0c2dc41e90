//! Matrix products in which one side is made of tiles.
//!
//! A BLAS would need its operands in one piece, and its bits would depend on the processor. Here
//! the tiles may lie anywhere, and each sum runs in their order with one rounding a term.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::lanes::{Lanes, TILE};

/// The sums that are kept in registers together.
const MOST_SUMS: usize = 6;

/// Adds to each of the `sums` all `tiles`, each times its factor. `factors` gives those of the
/// sum at an index.
#[inline(always)]
pub(super) fn add_products<'a, S: Simd>(
    simd: S,
    sums: &mut [Lanes],
    factors: impl Fn(usize) -> &'a [f64],
    tiles: &[&Lanes],
) {
    let size = sums.len().div_ceil(sums.len().div_ceil(MOST_SUMS).max(1)).max(1);
    for (run, sums) in sums.chunks_mut(size).enumerate() {
        let mut of_sums = [&[][..]; MOST_SUMS];
        for at in 0..sums.len() {
            of_sums[at] = factors(run * size + at);
        }
        add_to_few(simd, sums, &of_sums, tiles);
    }
}

#[simd]
fn add_to_few<S: Simd>(simd: S, sums: &mut [Lanes], factors: &[&[f64]], tiles: &[&Lanes]) {
    // Only AVX-512 has 32 registers to fill, and it alone has eight lanes.
    match (sums.len(), S::f64s::LEN == 8) {
        (1, _) => add_in_registers::<S, 1, 8>(simd, sums, factors, tiles),
        (2, true) => add_in_registers::<S, 2, 8>(simd, sums, factors, tiles),
        (2, false) => add_in_registers::<S, 2, 4>(simd, sums, factors, tiles),
        (3, true) => add_in_registers::<S, 3, 4>(simd, sums, factors, tiles),
        (3, false) => add_in_registers::<S, 3, 2>(simd, sums, factors, tiles),
        (4, true) => add_in_registers::<S, 4, 4>(simd, sums, factors, tiles),
        (4, false) => add_in_registers::<S, 4, 2>(simd, sums, factors, tiles),
        (5, true) => add_in_registers::<S, 5, 4>(simd, sums, factors, tiles),
        (5, false) => add_in_registers::<S, 5, 2>(simd, sums, factors, tiles),
        (_, true) => add_in_registers::<S, 6, 4>(simd, sums, factors, tiles),
        (_, false) => add_in_registers::<S, 6, 2>(simd, sums, factors, tiles),
    }
}

/// Works on `WIDTH` vectors of each of the `SUMS` sums at a time.
#[inline(always)]
fn add_in_registers<S: Simd, const SUMS: usize, const WIDTH: usize>(
    simd: S,
    sums: &mut [Lanes],
    factors: &[&[f64]],
    tiles: &[&Lanes],
) {
    let len = S::f64s::LEN;
    // Slices of a known length spare the inner loop its checks.
    let mut cut = [&[][..]; SUMS];
    for sum in 0..SUMS {
        cut[sum] = &factors[sum][..tiles.len()];
    }
    for strip in 0..TILE / (WIDTH * len) {
        let place = |at: usize| (strip * WIDTH + at) * len..(strip * WIDTH + at + 1) * len;
        let mut held = [[S::f64s::splat(simd, 0.0); WIDTH]; SUMS];
        for sum in 0..SUMS {
            for at in 0..WIDTH {
                held[sum][at] = S::f64s::from_slice(simd, &sums[sum][place(at)]);
            }
        }
        for index in 0..tiles.len() {
            for sum in 0..SUMS {
                let factor = S::f64s::splat(simd, cut[sum][index]);
                for at in 0..WIDTH {
                    let values = S::f64s::from_slice(simd, &tiles[index][place(at)]);
                    held[sum][at] = values.mul_add_precise(factor, held[sum][at]);
                }
            }
        }
        for sum in 0..SUMS {
            for at in 0..WIDTH {
                held[sum][at].store_slice(&mut sums[sum][place(at)]);
            }
        }
    }
}
