//! Finds the training rows nearest to a row, as it is and after swaps.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::votes::Neighbor;
use crate::engines::units::{Comparison, positive_part, with_term};
use crate::lanes::{Lanes, TILE, above, set_bits};

/// The swaps of one row that are ranked together, in vector lanes.
pub(super) const SWAPS: usize = 8;
/// The blocks whose distances stay in the first-level cache while all columns pass.
const RUN: usize = 32;

/// The training rows, in *blocks* of 64.
pub(super) struct Training {
    pub(super) comparison: Comparison,
    pub(super) n_rows: usize,
    /// Each column's blocks. Zeros fill the last.
    pub(super) columns: Vec<Vec<Lanes>>,
}

impl Training {
    #[inline(always)]
    fn value(&self, column: usize, index: usize) -> f64 {
        self.columns[column][index / TILE][index % TILE]
    }

    /// The low bits of a distance that make room for the index of its training row.
    #[inline(always)]
    pub(super) fn index_bits(&self) -> u64 {
        u64::MAX >> (self.n_rows as u64).leading_zeros()
    }
}

/// One thread's search around one row.
#[derive(Default)]
pub struct Search {
    /// To each training row. The places that only fill a block are infinitely far.
    distances: Vec<Lanes>,
    /// The nearest first.
    pub(super) nearest: Vec<Neighbor>,
    /// The training rows that a swap could bring near, with their distances without the feature.
    pub(super) candidates: Vec<Neighbor>,
    /// All places of a few swaps, then of the next few. Each holds a distance, with the index of its
    /// training row in the low bits.
    ranked: Vec<[f64; SWAPS]>,
    /// The same for some candidates.
    keys: Vec<[f64; SWAPS]>,
}

impl Search {
    /// Measures the distances to a row, and keeps the `count` nearest.
    #[simd]
    pub(super) fn start<S: Simd>(
        &mut self,
        simd: S,
        training: &Training,
        row: &[f64],
        count: usize,
    ) {
        self.distances.clear();
        self.distances.resize(training.n_rows.div_ceil(TILE), Lanes::default());
        let last = self.distances.len() - 1;
        self.distances[last][training.n_rows - last * TILE..].fill(f64::INFINITY);
        with_term!(training.comparison, term => {
            for (run, distances) in self.distances.chunks_mut(RUN).enumerate() {
                for (column, &value) in training.columns.iter().zip(row) {
                    for (at, distances) in distances.iter_mut().enumerate() {
                        let others = &column[run * RUN + at];
                        *distances = Lanes::from_fn(|lane| distances[lane] + term(value, others[lane]));
                    }
                }
            }
        });

        self.nearest.clear();
        let mut bound = f64::MAX;
        for (block, distances) in self.distances.iter().enumerate() {
            for lane in set_bits(!above(simd, distances, bound)) {
                let (distance, index) = (distances[lane], block * TILE + lane);
                if distance < bound {
                    self.nearest.truncate(count - 1);
                    let place = self.nearest.partition_point(|each| each.distance <= distance);
                    self.nearest.insert(place, Neighbor { distance, index });
                    bound = self.nearest.get(count - 1).map_or(bound, |last| last.distance);
                }
            }
        }
    }

    /// The training rows whose distance is within `margin` of this one.
    pub(super) fn around(&self, distance: f64, margin: f64) -> impl Iterator<Item = usize> {
        let all = self.distances.iter().flat_map(|block| block.iter()).enumerate();
        all.filter(move |&(_, other)| (other - distance).abs() <= margin).map(|(index, _)| index)
    }

    /// Takes the nearest out of the distances, so that no shortlist holds them a second time.
    pub(super) fn set_nearest_aside(&mut self) {
        for neighbor in &self.nearest {
            self.distances[neighbor.index / TILE][neighbor.index % TILE] = f64::INFINITY;
        }
    }

    /// Starts to rank for `count` places, with the row's own nearest as the candidates.
    #[inline(always)]
    pub(super) fn shortlist_nearest(&mut self, training: &Training, change: &Change, count: usize) {
        self.ranked.clear();
        self.ranked.resize(change.lent.len() / change.columns.len() * count, [f64::MAX; SWAPS]);
        self.candidates.clone_from(&self.nearest);
        with_term!(training.comparison, term => {
            for (&column, &own) in change.columns.iter().zip(change.own) {
                for Neighbor { distance, index } in &mut self.candidates {
                    *distance -= term(own, training.value(column, *index));
                }
            }
        });
    }

    /// Makes candidates of the training rows that are within `bound` without the changed columns.
    #[simd]
    pub(super) fn shortlist<S: Simd>(
        &mut self,
        simd: S,
        training: &Training,
        change: &Change,
        bound: f64,
    ) {
        self.candidates.clear();
        with_term!(training.comparison, term => {
            for (block, distances) in self.distances.iter().enumerate() {
                let mut rests = *distances;
                for at in 0..change.columns.len() {
                    let (own, others) = (change.own[at], &training.columns[change.columns[at]][block]);
                    rests.update(|lane, rest| rest - term(own, others[lane]));
                }
                for lane in set_bits(!above(simd, &rests, bound)) {
                    self.candidates.push(Neighbor { distance: rests[lane], index: block * TILE + lane });
                }
            }
        });
    }

    /// Lets the candidates compete for each swap's `count` places.
    #[simd]
    pub(super) fn rank<S: Simd>(
        &mut self,
        simd: S,
        training: &Training,
        change: &Change,
        count: usize,
    ) {
        /// The distances of these candidates stay in the first-level cache.
        const AT_ONCE: usize = 128;
        let (index_bits, keys) = (training.index_bits(), &mut self.keys);
        keys.resize(AT_ONCE, [0.0; SWAPS]);
        for (places, lent) in
            self.ranked.chunks_mut(count).zip(change.lent.chunks(change.columns.len()))
        {
            for candidates in self.candidates.chunks(AT_ONCE) {
                let keys = &mut keys[..candidates.len()];
                for at in 0..keys.len() {
                    keys[at] = [positive_part(candidates[at].distance); SWAPS];
                }
                for (&column, &lent) in change.columns.iter().zip(lent) {
                    with_term!(training.comparison, term => {
                        for at in 0..keys.len() {
                            let other = training.value(column, candidates[at].index);
                            for swap in 0..SWAPS {
                                keys[at][swap] += term(lent[swap], other);
                            }
                        }
                    });
                }
                // Sorting out the hopeless first takes no branch that could be guessed wrongly.
                let (last, mut n_kept) = (f64x8::from_slice(simd, &places[count - 1]), 0);
                for at in 0..keys.len() {
                    let mut indexed = keys[at];
                    for key in &mut indexed {
                        *key = f64::from_bits(
                            key.to_bits() & !index_bits | candidates[at].index as u64,
                        );
                    }
                    keys[n_kept] = indexed;
                    n_kept +=
                        usize::from(f64x8::from_slice(simd, &indexed).simd_lt(last).any_true());
                }
                for key in &keys[..n_kept] {
                    let mut key = f64x8::from_slice(simd, key);
                    for place in &mut *places {
                        let held = f64x8::from_slice(simd, place);
                        held.min(key).store_slice(place);
                        key = held.max(key);
                    }
                }
            }
        }
    }

    /// The largest distance that any swap has at a place, of `count`.
    #[inline(always)]
    pub(super) fn furthest(&self, place: usize, count: usize) -> f64 {
        let distances = self.ranked[place..].iter().step_by(count).flatten();
        distances.fold(0.0, |top, &distance| if distance > top { distance } else { top })
    }

    /// Lists who holds one swap's `count` places, the nearest first.
    #[inline(always)]
    pub(super) fn ranked(
        &self,
        training: &Training,
        swap: usize,
        count: usize,
        nearest: &mut Vec<Neighbor>,
    ) {
        let index_bits = training.index_bits();
        nearest.clear();
        for place in &self.ranked[swap / SWAPS * count..][..count] {
            let key = place[swap % SWAPS];
            if key < f64::MAX {
                let distance = f64::from_bits(key.to_bits() & !index_bits);
                nearest.push(Neighbor { distance, index: (key.to_bits() & index_bits) as usize });
            }
        }
    }
}

/// The swaps of one feature in one row.
pub(super) struct Change<'a> {
    pub(super) columns: &'a [usize],
    pub(super) own: &'a [f64],
    /// All columns for a few swaps, then for the next few.
    pub(super) lent: &'a [[f64; SWAPS]],
}
