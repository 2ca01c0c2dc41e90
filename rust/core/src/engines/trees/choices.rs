//! Swaps in a part that has few thresholds on the swapped column.
//!
//! With `k` thresholds, a row can reach just `k + 1` leaves whoever its donor is. Those are looked
//! up once, and each pass chooses among them by comparing the donor's key.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::contributions::{add_at, run};
use crate::lanes::{Lanes, TILE};

/// Beyond this many thresholds, a look-up in each pass is about as fast.
pub(super) const MOST_THRESHOLDS: usize = 4;

#[derive(Default)]
pub(super) struct Choices {
    /// What each row reaches if its donor's key is above none of the thresholds, one, and so on.
    pub(super) reached: [Lanes; MOST_THRESHOLDS + 1],
    /// The donors' keys, by slot and pass. They are as wide as the values, so that a comparison's
    /// lanes are those of the choice.
    lent: Vec<Lanes>,
}

impl Choices {
    /// Takes keys as [`super::parts::PartKernel::borrow`] does.
    #[inline(always)]
    pub(super) fn borrow(&mut self, n_slots: usize, keys: &[Lanes<i32>]) {
        self.lent.resize(keys.len() - n_slots, Lanes::default());
        let by_slot = (0..n_slots).flat_map(|slot| (n_slots + slot..keys.len()).step_by(n_slots));
        for (lent, at) in self.lent.iter_mut().zip(by_slot) {
            lent.update(|lane, _| f64::from(keys[at][lane]));
        }
    }

    /// Adds each pass's choice by one slot's ascending `thresholds` to its sums.
    #[inline(always)]
    pub(super) fn add_to<S: Simd, const FLOAT32: bool>(
        &self,
        simd: S,
        slot: usize,
        thresholds: impl ExactSizeIterator<Item = i32>,
        passes: &mut [Lanes],
    ) {
        let (count, mut wide) = (thresholds.len(), [0.0; MOST_THRESHOLDS]);
        wide.iter_mut().zip(thresholds).for_each(|(wide, threshold)| *wide = threshold.into());
        match count {
            1 => self.choose::<S, FLOAT32, 1>(simd, slot, &wide, passes),
            2 => self.choose::<S, FLOAT32, 2>(simd, slot, &wide, passes),
            3 => self.choose::<S, FLOAT32, 3>(simd, slot, &wide, passes),
            _ => self.choose::<S, FLOAT32, MOST_THRESHOLDS>(simd, slot, &wide, passes),
        }
    }

    #[simd]
    fn choose<S: Simd, const FLOAT32: bool, const K: usize>(
        &self,
        simd: S,
        slot: usize,
        thresholds: &[f64; MOST_THRESHOLDS],
        passes: &mut [Lanes],
    ) {
        let (lent, thresholds) = (&self.lent[slot * passes.len()..][..passes.len()], *thresholds);
        for first in (0..TILE).step_by(16) {
            let lowest = run::<S, 2>(simd, &self.reached[0], first);
            let mut higher = [lowest; K];
            for step in 0..K {
                higher[step] = run(simd, &self.reached[step + 1], first);
            }
            for (totals, keys) in passes.iter_mut().zip(lent) {
                let (keys, mut values) = (run::<S, 2>(simd, keys, first), lowest);
                for step in 0..K {
                    for at in 0..2 {
                        let above = keys[at].simd_gt(thresholds[step]);
                        values[at] = above.select(higher[step][at], values[at]);
                    }
                }
                add_at::<S, FLOAT32>(simd, totals, first, values);
            }
        }
    }
}
