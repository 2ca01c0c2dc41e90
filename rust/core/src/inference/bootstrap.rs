//! The studentised bootstrap, on bundles of whole blocks.
//!
//! A resample is a count for each bundle, so its error is a dot product with the influences, and
//! its variance one with their squares.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Influence;
use super::products::{AT_ONCE, Panels, WORTH_THREADS, tapering};
use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, TILE};
use crate::parallel::Workers;
use crate::random::Random;

/// A resample that misses a feature's only influential bundle has no variance left to divide by.
const LEAST_VARIANCE: f32 = 0.02;
/// The products of one task should stay in the second-level cache.
const TASK_BYTES: usize = 400 << 10;

/// What the resamples say.
pub struct Resampled {
    /// What to add to each estimate for the lower and the upper end of its interval.
    pub margins: Vec<[f64; 2]>,
    /// The standardised error that no feature exceeds in a share `level` of the resamples.
    pub joint_bound: f64,
}

/// Resamples all features together. The result does not depend on the threads.
pub fn bootstrap(
    influence: &Influence,
    n_resamples: usize,
    level: f64,
    seed: u64,
    workers: &Workers,
) -> Result<Resampled> {
    require!(n_resamples > 0 && (0.0..1.0).contains(&level), "no such bootstrap");
    let (n_bundles, simd_level) = (influence.n_bundles, workers.level());
    if n_resamples * n_bundles * influence.varying.len() > WORTH_THREADS {
        workers.hurry();
    }
    let tiles = workers.map(n_resamples.div_ceil(TILE), |tile, _| {
        let (mut counts, mut random) =
            (vec![Lanes::splat(0.0); n_bundles], Random::new(seed, tile as u64));
        for _ in 0..n_bundles {
            (0..TILE).for_each(|resample| counts[random.below(n_bundles)][resample] += 1.0);
        }
        Ok(counts)
    })?;
    let counts = Panels(tiles);

    // A feature takes two vectors.
    let (unit, varying) = (AT_ONCE / 2, &influence.varying);
    let at_once =
        (TASK_BYTES / (2 * size_of::<f32>() * counts.width())).clamp(1, 48).next_multiple_of(unit);
    // Few enough parts that each can keep its own largest errors.
    let size = varying.len().div_ceil(128).max(1).next_multiple_of(at_once);
    let parts: Vec<_> =
        tapering(varying.len(), size, unit).into_iter().map(|part| &varying[part]).collect();
    let results = workers.map_with(parts.len(), Vec::new, |products, part, progress| {
        let (mut quantiles, mut largest) = (Vec::new(), vec![0.0; n_resamples]);
        for features in parts[part].chunks(at_once) {
            let mut vectors = Vec::with_capacity(2 * features.len() * n_bundles);
            for &feature in features {
                vectors.extend(influence.unit(feature).map(shorten));
                vectors.extend(influence.unit(feature).map(|value| shorten(value * value)));
            }
            counts.multiply(simd_level, &vectors, products);
            for pair in products.chunks_mut(2 * counts.width()).take(features.len()) {
                let (errors, squares) = pair.split_at_mut(counts.width());
                let errors = &mut errors[..n_resamples];
                dispatch!(simd_level, simd => studentise(simd, errors, squares, &mut largest, n_bundles));
                quantiles.push(dispatch!(simd_level, simd => tails(simd, errors, (1.0 - level) / 2.0, squares)));
            }
            progress.advance(0)?;
        }
        Ok((quantiles, largest))
    })?;

    let (mut margins, mut largest) =
        (vec![[0.0; 2]; influence.norms.len()], vec![0.0_f32; n_resamples]);
    for (features, (quantiles, part_largest)) in parts.iter().zip(results) {
        for (&feature, [low, high]) in features.iter().zip(quantiles) {
            margins[feature] = [-high, -low].map(|end| f64::from(end) * influence.norms[feature]);
        }
        largest.iter_mut().zip(part_largest).for_each(|(all, part)| *all = all.max(part));
    }
    let joint_bound =
        dispatch!(simd_level, simd => tails(simd, &largest, 1.0 - level, &mut largest.clone()))[1]
            .into();
    Ok(Resampled { margins, joint_bound })
}

/// Drops the last bits, so that a product with a count is exact whether or not it is fused.
fn shorten(value: f32) -> f32 {
    f32::from_bits(value.to_bits() & !0x1f)
}

/// Divides each resample's error by its own spread, after noting its size in `largest`.
#[simd]
fn studentise<S: Simd>(
    _: S,
    errors: &mut [f32],
    squares: &[f32],
    largest: &mut [f32],
    n_bundles: usize,
) {
    let per_group = (n_bundles as f32).recip();
    for ((error, square), largest) in errors.iter_mut().zip(squares).zip(largest) {
        *largest = largest.max(error.abs());
        *error /= (square - *error * *error * per_group).max(LEAST_VARIANCE).sqrt();
    }
}

/// The values that cut off a share of all values at the bottom and at the top.
#[simd]
fn tails<S: Simd>(simd: S, values: &[f32], share: f64, scratch: &mut [f32]) -> [f32; 2] {
    let rank = (((values.len() + 1) as f64 * share + 1e-9) as usize).clamp(1, values.len()) - 1;
    let mut ends = [1.0_f32, -1.0];
    for end in &mut ends {
        // The k-th lowest of the minima of disjoint sets is no lower than the k-th lowest value.
        let (side, n_sets) = (*end, (2 * rank + 1).next_multiple_of(16).min(values.len()));
        scratch[..n_sets].fill(f32::INFINITY);
        for run in values.chunks(n_sets) {
            for (least, value) in scratch.iter_mut().zip(run) {
                *least = if side * value < *least { side * value } else { *least };
            }
        }
        let bound = *scratch[..n_sets].select_nth_unstable_by(rank, f32::total_cmp).1;
        let (runs, mut len) = (values.chunks_exact(S::f32s::LEN), 0);
        for run in runs.clone() {
            let run = S::f32s::from_slice(simd, run) * side;
            run.compress(run.simd_le(bound)).store_slice(&mut scratch[len..][..S::f32s::LEN]);
            len += run.simd_le(bound).to_bitmask().count_ones() as usize;
        }
        for value in runs.remainder() {
            scratch[len] = side * value;
            len += 1;
        }
        *end *= *scratch[..len].select_nth_unstable_by(rank, f32::total_cmp).1;
    }
    ends
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_are_order_statistics() {
        let mut random = Random::new(1, 0);
        for (len, share, rank) in [(1999, 0.025, 49), (2, 0.025, 0), (99, 0.25, 24), (9, 0.9, 8)] {
            let values: Vec<f32> = (0..len).map(|_| random.below(500) as f32 - 250.0).collect();
            let mut sorted = values.clone();
            sorted.sort_by(f32::total_cmp);
            assert_eq!(
                dispatch!(crate::lanes::Level::new(), simd => tails(simd, &values, share, &mut values.clone())),
                [sorted[rank], sorted[len - 1 - rank]]
            );
        }
    }
}
