//! Tells a partner from a rare or heavy-tailed column that meets the feature on a few rows.
//!
//! Among many such columns some do by chance, which the information criterion does not allow for.

use super::vectors::{Vectors, squares};

/// A fit is looked at again if its few best rows give this share of its gain.
const CONCENTRATED: f64 = 1.0 / 3.0;
/// No chance meeting leaves less than this share of the variance.
const COPY: f64 = 1e-3;

/// Whether the step from the residuals `before` to those `after` still pays its `penalty` without
/// the `n_few` rows that gain most, if it rests on those.
pub(super) fn holds_widely(before: &Vectors, after: &Vectors, n_few: usize, penalty: f64) -> bool {
    let n_rows = before.n_rows();
    let (mut gains, mut left) = (vec![0.0; n_rows], 0.0);
    for (old, new) in before.all().into_iter().zip(after.all()) {
        let total = squares(old).max(f64::MIN_POSITIVE);
        for ((gain, old), new) in gains.iter_mut().zip(old).zip(new) {
            *gain += (old - new) * old / total;
            left += new * new / total;
        }
    }
    let (mut rows, n_few) = ((0..n_rows).collect::<Vec<_>>(), n_few.min(n_rows - 1));
    rows.select_nth_unstable_by(n_few, |&a, &b| gains[b].total_cmp(&gains[a]));
    let (few, rest) = rows.split_at(n_few);
    let of_few: f64 = few.iter().map(|&row| gains[row]).sum();
    if left < COPY || of_few < CONCENTRATED * gains.iter().sum::<f64>() {
        return true;
    }
    let gain = |(old, new): (&[f64], &[f64])| -(1.0 - explained(old, new, rest)).max(1e-12).ln();
    rest.len() as f64 * before.all().into_iter().zip(after.all()).map(gain).sum::<f64>() > penalty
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
