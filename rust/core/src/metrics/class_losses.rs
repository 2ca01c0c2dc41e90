//! Losses of a row that read all its classes together. `channel` gives each one's predictions.

use super::counts::{Counted, Counts};
use crate::lanes::Lanes;

/// One where `count` or more of the `width` classes come before the true one.
#[inline(always)]
pub(super) fn outside_top<'a>(
    count: usize,
    classes: &Lanes,
    width: usize,
    channel: impl Fn(usize) -> &'a Lanes,
) -> Lanes {
    let (mut own, mut n_before) = (Lanes::splat(0.0), Lanes::splat(0.0));
    for index in 0..width {
        let (scores, class) = (channel(index), index as f64);
        own.update(|lane, old| if classes[lane] == class { scores[lane] } else { old });
    }
    for index in 0..width {
        let (scores, class) = (channel(index), index as f64);
        n_before.update(|lane, sum| {
            let wins_tie = scores[lane] == own[lane] && class > classes[lane];
            sum + f64::from(scores[lane] > own[lane] || wins_tie)
        });
    }
    Lanes::from_fn(|lane| f64::from(n_before[lane] >= count as f64))
}

#[inline(always)]
pub(super) fn wrong_labels<'a>(
    counted: Counted,
    truth: &[Lanes],
    channel: impl Fn(usize) -> &'a Lanes,
) -> Lanes {
    let [mut n_true, mut n_predicted, mut n_hits] = [Lanes::splat(0.0); 3];
    for (index, truth) in truth.iter().enumerate() {
        let predicted = channel(index);
        n_true.update(|lane, sum| sum + truth[lane]);
        n_predicted.update(|lane, sum| sum + predicted[lane]);
        n_hits.update(|lane, sum| sum + truth[lane] * predicted[lane]);
    }
    Lanes::from_fn(|lane| {
        let (truth, hits) = (n_true[lane], n_hits[lane]);
        1.0 - counted.score(Counts { truth, hits, misses: n_predicted[lane] - hits, occurs: true })
    })
}
