//! The exact permutation moments of a block's table of losses.
//!
//! Entry (i, j) of the table is the loss of row i with the feature of row j. If the feature is
//! exchangeable within the block, the diagonal is as likely as any other pairing.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::lanes::{Lanes, TILE};

/// Larger blocks are tested as the blocks of this size that nest in them.
pub(crate) const LARGEST: usize = 8;

/// The size of the largest tables that this many passes fill.
pub(crate) fn size_for(n_passes: usize) -> usize {
    (1 << (n_passes + 1).ilog2()).min(LARGEST)
}

/// For a tile of tables of `changes.len() + 1` rows: how far the mean pairing's loss exceeds the
/// diagonal's, and the variance and third cumulant of that excess over all pairings.
///
/// `changes` holds each pass's loss less the diagonal's, which centring would take away anyway.
#[inline(always)]
pub(crate) fn moments<S: Simd>(simd: S, changes: &[Lanes]) -> [f64; 3] {
    match changes.len() {
        1 => sized::<S, 2>(simd, changes),
        3 => sized::<S, 4>(simd, changes),
        _ => sized::<S, LARGEST>(simd, changes),
    }
}

#[inline(always)]
fn sized<S: Simd, const SIZE: usize>(simd: S, changes: &[Lanes]) -> [f64; 3] {
    let (zero, size) = (f64x8::splat(simd, 0.0), SIZE as f64);
    let (mut excess, mut squares, mut cubes) = (zero, zero, zero);
    for first in (0..TILE).step_by(8) {
        let mut table = [zero; SIZE];
        let (mut rows, mut columns) = (zero, zero);
        for pass in 1..SIZE {
            table[pass] = f64x8::from_slice(simd, &changes[pass - 1][first..first + 8]);
            rows += table[pass];
            columns += partners(table[pass], pass);
        }
        let mut grand = rows;
        for bit in 0..SIZE.ilog2() {
            grand += partners(grand, 1 << bit);
        }
        excess += rows;
        let (rows, columns) =
            ((rows - grand * size.recip()) * size.recip(), columns * size.recip());
        for pass in 0..SIZE {
            let centred = table[pass] - rows - partners(columns, pass);
            let square = centred * centred;
            squares += square;
            cubes += square * centred;
        }
    }
    let third = if SIZE > 2 { -size / ((size - 1.0) * (size - 2.0)) } else { 0.0 };
    [excess.reduce_sum() / size, squares.reduce_sum() / (size - 1.0), cubes.reduce_sum() * third]
}

/// Gives each lane the value of the lane at its position XOR `pass`.
#[inline(always)]
fn partners<S: Simd>(mut values: f64x8<S>, mut pass: usize) -> f64x8<S> {
    if pass & 2 != 0 {
        (values, pass) = (values.reverse(), pass ^ 7);
    }
    if pass & 1 != 0 {
        values = values.slide_within_blocks::<1>(values);
    }
    if pass & 4 != 0 {
        values = values.slide::<4>(values);
    }
    values
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::random::Random;

    /// The loss of every pairing of the rows from `row` on with the donors in `free`.
    fn pairings(table: &[Vec<f64>], row: usize, free: u32) -> Vec<f64> {
        if free == 0 {
            return vec![0.0];
        }
        let donors = (0..table.len()).filter(|donor| free >> donor & 1 == 1);
        let with = |donor: usize| {
            pairings(table, row + 1, free ^ 1 << donor)
                .into_iter()
                .map(move |rest| rest + table[row][donor])
        };
        donors.flat_map(with).collect()
    }

    #[test]
    fn moments_equal_those_of_all_pairings() {
        let mut random = Random::new(0, 0);
        for size in [2, 4, 8] {
            let mut loss = || (random.below(100) as f64 / 30.0).powi(2);
            let table: Vec<Vec<f64>> =
                (0..size).map(|_| (0..size).map(|_| loss()).collect()).collect();
            let change = |pass, row: usize| {
                table.get(row).map_or(0.0, |losses| losses[row ^ pass] - losses[row])
            };
            let changes: Vec<_> =
                (1..size).map(|pass| Lanes::from_fn(|row| change(pass, row))).collect();
            let all = pairings(&table, 0, (1 << size) - 1);
            let mean = all.iter().sum::<f64>() / all.len() as f64;
            let moment = |power| {
                all.iter().map(|loss| (mean - loss).powi(power)).sum::<f64>() / all.len() as f64
            };
            let found = dispatch!(Level::new(), simd => moments(simd, &changes));
            for (found, expected) in found.into_iter().zip([mean - all[0], moment(2), moment(3)]) {
                assert!((found - expected).abs() < 1e-8, "{size}: {found} is not {expected}");
            }
        }
    }
}
