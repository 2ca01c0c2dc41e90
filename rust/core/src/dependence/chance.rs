//! Tells a partner from a column that meets the feature by chance more often than the information
//! criterion allows for: a rare or heavy-tailed one, on a few rows, or one that is alike among
//! related rows, on a few groups or stretches of time.

use super::kinship::Kinship;
use super::vectors::{Vectors, squares};

/// A fit is looked at again if its few best rows give this share of its gain.
const CONCENTRATED: f64 = 1.0 / 3.0;
/// No chance meeting leaves less than this share of the variance.
const COPY: f64 = 1e-3;

/// Whether the step from the residuals `before` to those `after` still pays its `penalty` without
/// the `n_few` rows that gain most, if it rests on those. Each of these rows stands for
/// `inflation` related ones.
pub(super) fn holds_widely(
    before: &Vectors,
    after: &Vectors,
    n_few: usize,
    inflation: f64,
    penalty: f64,
) -> bool {
    let (n_rows, n_relatives) = (before.n_rows(), (n_few as f64 * (inflation - 1.0)) as usize);
    // Even of a normal column's gain, a share s of the rows gives about the root of s.
    let concentrated = CONCENTRATED + (n_relatives as f64 / n_rows as f64).sqrt();
    let (mut gains, mut left) = (vec![0.0; n_rows], 0.0);
    for (old, new) in before.all().into_iter().zip(after.all()) {
        let total = squares(old).max(f64::MIN_POSITIVE);
        for ((gain, old), new) in gains.iter_mut().zip(old).zip(new) {
            *gain += (old - new) * old / total;
            left += new * new / total;
        }
    }
    let (mut rows, n_few) =
        ((0..n_rows).collect::<Vec<_>>(), (n_few + n_relatives).min(n_rows - 1));
    rows.select_nth_unstable_by(n_few, |&a, &b| gains[b].total_cmp(&gains[a]));
    let (few, rest) = rows.split_at(n_few);
    let of_few: f64 = few.iter().map(|&row| gains[row]).sum();
    if left < COPY || of_few < concentrated * gains.iter().sum::<f64>() {
        return true;
    }
    let gain = |(old, new): (&[f64], &[f64])| -(1.0 - explained(old, new, rest)).max(1e-12).ln();
    rest.len() as f64 * before.all().into_iter().zip(after.all()).map(gain).sum::<f64>() > penalty
}

/// How many rows it takes to give as much evidence for such a step, of `n_new` directions, as one
/// independent row would.
pub(super) fn inflation(kinship: &Kinship, before: &Vectors, after: &Vectors, n_new: usize) -> f64 {
    if kinship.is_independent() {
        return 1.0;
    }
    let (n_rows, mut apparent, mut real) = (before.n_rows() as f64, 0.0, 0.0);
    for (old, new) in before.all().into_iter().zip(after.all()) {
        let gain = -(squares(new) / squares(old)).clamp(1e-12, 1.0).ln();
        apparent += n_rows * gain;
        // A curve with as many directions as there are groups would fit them all.
        real += (n_rows / kinship.inflation_of_step(old, new) - n_new as f64).max(0.0) * gain;
    }
    apparent / real
}

/// The share of the old residuals' variance on `rows` that a line in the step explains.
fn explained(old: &[f64], new: &[f64], rows: &[usize]) -> f64 {
    let mean =
        |values: &[f64]| rows.iter().map(|&row| values[row]).sum::<f64>() / rows.len() as f64;
    let (old_mean, new_mean) = (mean(old), mean(new));
    let (mut shared, mut of_step, mut of_old) = (0.0, 0.0, 0.0);
    for &row in rows {
        let residual = old[row] - old_mean;
        let step = residual - (new[row] - new_mean);
        shared += step * residual;
        of_step += step * step;
        of_old += residual * residual;
    }
    // On the rest, a rare column may be constant but for rounding.
    let floor = 1e-12 * squares(old);
    if shared > 0.0 && of_step.min(of_old) > floor {
        shared * shared / (of_step * of_old)
    } else {
        0.0
    }
}
