//! Swaps whose cost hardly grows with the passes.
//!
//! With all else fixed, a row's score is a step function of one slot's key: its *curve*. Each
//! visit adds its steps to the curve once, and each pass then reads one point of it. This needs
//! sums that are exact in any order.

use std::ops::{Range, RangeInclusive};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::contributions::{Visit, add_all};
use super::keys::MOST_THRESHOLDS;
use crate::lanes::{Lanes, TILE, load};

/// With fewer passes, looking up the leaves of each is faster.
pub(super) const FEWEST_PASSES: usize = 3;
/// A curve must repay reading its points, and adding up those thresholds that no visit has.
const FEWEST_VISITS: usize = 6;
const MOST_THRESHOLDS_PER_VISIT: usize = 16;

/// One feature's visits to the parts of one bank, each of which reads a single slot.
pub(super) struct Curve {
    pub(super) bank: usize,
    /// Counted within the feature.
    pub(super) slot: usize,
    /// The thresholds of the visits lie between zero and this, which is excluded.
    pub(super) n_thresholds: usize,
    pub(super) visits: Vec<Visit>,
}

/// Sorts visits into curves, by ascending bank, and those that are left over in their order.
///
/// `thresholds` gives a visit's slot and the span of its thresholds, if it only has those.
pub(super) fn gather(
    visits: &[Visit],
    banks: &[Range<usize>],
    thresholds: impl Fn(&Visit) -> Option<(usize, RangeInclusive<i32>)>,
) -> (Vec<Curve>, Vec<Visit>) {
    let mut suitable = Vec::new();
    for (index, visit) in visits.iter().enumerate() {
        if let Some((slot, span)) = thresholds(visit)
            && *span.start() >= 0
            && *span.end() < MOST_THRESHOLDS
        {
            let bank = banks.partition_point(|bank| bank.end <= visit.part);
            suitable.push(((bank, slot), index, *span.end() as usize + 1));
        }
    }
    suitable.sort_unstable();
    let (mut curves, mut is_left) = (Vec::new(), vec![true; visits.len()]);
    for members in suitable.chunk_by(|a, b| a.0 == b.0) {
        let n_thresholds = members.iter().map(|member| member.2).max().unwrap_or(0);
        if members.len() >= FEWEST_VISITS.max(n_thresholds / MOST_THRESHOLDS_PER_VISIT) {
            let (bank, slot) = members[0].0;
            let take = |&(_, index, _): &(_, usize, _)| {
                is_left[index] = false;
                visits[index].clone()
            };
            curves.push(Curve {
                bank,
                slot,
                n_thresholds,
                visits: members.iter().map(take).collect(),
            });
        }
    }
    let left = visits.iter().zip(is_left).filter(|(_, is_left)| *is_left);
    (curves, left.map(|(visit, _)| visit.clone()).collect())
}

/// One curve for each row of a tile. Point `k` is for the key `k`, and the ends for all beyond.
#[derive(Default)]
pub(super) struct Points(Vec<Lanes>);

impl Points {
    #[inline(always)]
    pub(super) fn reset(&mut self, n_thresholds: usize) {
        self.0.clear();
        self.0.resize(n_thresholds + 1, Lanes::default());
    }

    /// By how much each row's score rises as its key passes a threshold.
    #[inline(always)]
    pub(super) fn rises_at(&mut self, threshold: i32) -> &mut Lanes {
        &mut self.0[threshold as usize + 1]
    }

    /// Notes that a part gives `below` up to a threshold, and `above` past it.
    #[inline(always)]
    pub(super) fn add_step<S: Simd>(
        &mut self,
        simd: S,
        threshold: i32,
        below: [f64x8<S>; TILE / 8],
        above: [f64x8<S>; TILE / 8],
    ) {
        let point = self.rises_at(threshold);
        let mut rises: [f64x8<S>; TILE / 8] = load(simd, point);
        for at in 0..TILE / 8 {
            rises[at] += above[at] - below[at];
        }
        *point = Lanes::store(rises);
    }

    /// Turns the steps into heights, with `restore_order` applied to each.
    #[inline(always)]
    pub(super) fn add_up<S: Simd>(&mut self, simd: S, restore_order: impl Fn(&mut Lanes)) {
        let mut heights = [f64x8::splat(simd, 0.0); TILE / 8];
        for point in &mut self.0[1..] {
            heights = add_all::<S, false, _>(heights, load(simd, point));
            *point = Lanes::store(heights);
            restore_order(point);
        }
    }

    /// Each row's height at its key.
    #[inline(always)]
    pub(super) fn at(&self, keys: &Lanes<i32>) -> Lanes {
        let last = self.0.len() as i32 - 1;
        let points = Lanes::from_fn(|lane| keys[lane].min(last).max(0));
        Lanes::from_fn(|lane| self.0[points[lane] as usize][lane])
    }
}
