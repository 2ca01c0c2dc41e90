//! The ranks that each feature might have.
//!
//! The spread of resampled ranks would not do: among features that nearly tie, the truly first
//! seldom comes first. So a feature's rank is bounded by the others that surely differ from it.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::Influence;
use super::products::{AT_ONCE, Panels, WORTH_THREADS, tapering};
use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, TILE};
use crate::parallel::Workers;

/// With more varying features, the error of a difference is taken to be the largest possible,
/// which needs no pass over all pairs.
const MOST_PAIRED: usize = 2048;
const IN_TASK: usize = 8 * AT_ONCE;

/// Each feature's best and worst rank, from one. Two features surely differ if their estimates
/// lie more than `bound` standard errors of their difference apart. That error too is the
/// largest possible unless the features `share_bundles`.
pub fn rank_intervals(
    estimates: &[f64],
    influence: &Influence,
    bound: f64,
    share_bundles: bool,
    workers: &Workers,
) -> Result<Vec<[usize; 2]>> {
    let (count, varying) = (estimates.len(), &influence.varying);
    require!(count == influence.norms.len(), "estimates and influences differ in length");
    let reach: Vec<f64> =
        influence.norms.iter().map(|norm| norm * influence.inflation() * bound).collect();
    let paired = if share_bundles && varying.len() <= MOST_PAIRED { &varying[..] } else { &[] };
    let is_paired = |feature: usize| !paired.is_empty() && influence.norms[feature] > 0.0;

    // For each feature: how many are surely above it and surely below it.
    let mut beyond = vec![[0; 2]; count];
    for others_paired in [false, true] {
        let ends = |side: f64| {
            let others = (0..count).filter(|&other| is_paired(other) == others_paired);
            let mut ends: Vec<f64> =
                others.map(|other| estimates[other] + side * reach[other]).collect();
            ends.sort_unstable_by(f64::total_cmp);
            ends
        };
        let (lows, highs) = (ends(-1.0), ends(1.0));
        for feature in (0..count).filter(|&feature| !(others_paired && is_paired(feature))) {
            beyond[feature][0] += lows.len()
                - lows.partition_point(|&low| low <= estimates[feature] + reach[feature]);
            beyond[feature][1] +=
                highs.partition_point(|&high| high < estimates[feature] - reach[feature]);
        }
    }
    for (&feature, [above, below]) in
        paired.iter().zip(compare_pairs(paired, estimates, &reach, influence, workers)?)
    {
        beyond[feature] = [beyond[feature][0] + above, beyond[feature][1] + below];
    }
    Ok(beyond.into_iter().map(|[above, below]| [1 + above, count - below]).collect())
}

/// Counts among `features`, with the errors of differences from their correlations.
fn compare_pairs(
    features: &[usize],
    estimates: &[f64],
    reach: &[f64],
    influence: &Influence,
    workers: &Workers,
) -> Result<Vec<[usize; 2]>> {
    let (n_bundles, level) = (influence.n_bundles, workers.level());
    if features.len().pow(2) * n_bundles > WORTH_THREADS {
        workers.hurry();
    }
    let panels = Panels(workers.map(features.len().div_ceil(TILE), |tile, _| {
        let mut entries = vec![Lanes::splat(0.0); n_bundles];
        for (lane, &feature) in features[tile * TILE..].iter().take(TILE).enumerate() {
            entries
                .iter_mut()
                .zip(influence.unit(feature))
                .for_each(|(lanes, value)| lanes[lane] = value);
        }
        Ok(entries)
    })?);
    let (estimates, reach): (Vec<f64>, Vec<f64>) =
        features.iter().map(|&at| (estimates[at], reach[at])).unzip();
    let tasks = tapering(features.len(), IN_TASK, AT_ONCE);
    let parts =
        workers.map_with(tasks.len(), Vec::new, |correlations, part, _| {
            let own = tasks[part].clone();
            let mut units = Vec::with_capacity(own.len() * n_bundles);
            features[own.clone()].iter().for_each(|&feature| units.extend(influence.unit(feature)));
            panels.multiply(level, &units, correlations);
            let count = |(own, correlations): (usize, &[f32])| {
                dispatch!(level, simd => count_beyond(simd, own, &estimates, &reach, correlations))
            };
            Ok(own.zip(correlations.chunks(panels.width())).map(count).collect::<Vec<_>>())
        })?;
    Ok(parts.concat())
}

#[simd]
fn count_beyond<S: Simd>(
    _: S,
    own: usize,
    estimates: &[f64],
    reach: &[f64],
    correlations: &[f32],
) -> [usize; 2] {
    let (centre, own, mut above, mut below) = (estimates[own], reach[own], 0, 0);
    for ((estimate, other), &correlation) in estimates.iter().zip(reach).zip(correlations) {
        // Rounding must not make two copies of a feature look surely different.
        let shared = 2.0 * f64::from(correlation.min(0.999_99)) * own * other;
        let (gap, variance) = (estimate - centre, own * own + other * other - shared);
        above += usize::from(gap * gap.abs() > variance);
        below += usize::from(-gap * gap.abs() > variance);
    }
    [above, below]
}
