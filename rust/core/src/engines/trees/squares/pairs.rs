//! Swaps of pairs of features in small trees.
//!
//! In most parts, a pair changes the leaf's value by the sum of what its features do alone. So only
//! the parts in which both lie on one path look up the pair.

use std::collections::HashMap;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16};
use fearless_simd_macros::simd;

use super::codes::{Codes, Values, add_rise, mix};
use super::load_keys;
use super::units::{Part, Units};
use crate::donors::Square;
use crate::engines::SquareWorker;
use crate::lanes::{Lanes, TILE, load};

/// A pair that meets in one part, with the places of its features among the part's units.
struct Meeting {
    pair: usize,
    units: [usize; 2],
}

pub(super) struct PairWorker<'a, C: Codes> {
    units: Units<'a, C>,
    n_features: usize,
    pairs: Vec<[usize; 2]>,
    /// Those of each part.
    meetings: Vec<Vec<Meeting>>,
    keys: Vec<Lanes<i32>>,
    /// For each unit of the part at hand: its codes, and the values when it is swapped alone.
    codes: Vec<[u32; 16]>,
    alone: Vec<Lanes>,
}

impl<'a, C: Codes> PairWorker<'a, C> {
    pub(super) fn new(units: Units<'a, C>, n_features: usize, pairs: &[[usize; 2]]) -> Self {
        let places: HashMap<_, _> = pairs.iter().copied().zip(0..).collect();
        let meetings_in = |part: &Part| {
            let (own, mut meetings) = (&units.list[part.units.clone()], Vec::new());
            for (first, one) in own.iter().enumerate() {
                for (second, other) in own.iter().enumerate() {
                    if units.meet(one, other)
                        && let Some(&pair) = places.get(&[one.feature, other.feature])
                    {
                        meetings.push(Meeting { pair, units: [first, second] });
                    }
                }
            }
            meetings
        };
        let meetings = units.parts.iter().map(meetings_in).collect();
        let most = units.parts.iter().map(|part| part.units.len()).max().unwrap_or(0);
        let (codes, alone) = (vec![[0; 16]; most], vec![Lanes::default(); most]);
        Self { units, n_features, pairs: pairs.to_vec(), meetings, keys: Vec::new(), codes, alone }
    }

    /// Leaves in `raw` the untouched rows' sums, what each feature adds alone, and what each pair
    /// adds beyond that.
    #[simd]
    fn add_effects<S: Simd>(&mut self, simd: S, square: &Square, raw: &mut [Lanes]) {
        let Self { units, n_features, pairs, meetings, keys, codes, alone } = self;
        let (ensemble, n_sets) = (&units.trees.ensemble, 1 + *n_features + pairs.len());
        load_keys(units.trees, square, keys);
        for (part, meetings) in units.parts.iter().zip(&*meetings) {
            let own_units = &units.list[part.units.clone()];
            // The bits that no unit clears, that at most one does, and that at most two do.
            let [mut by_all, mut but_one, mut but_two] = [units.start(simd, part, keys); 3];
            for (unit, codes) in own_units.iter().zip(&mut *codes) {
                let own = units.codes_of(simd, unit, keys);
                but_two &= but_one | own;
                but_one &= by_all | own;
                by_all &= own;
                *codes = *own;
            }
            for offset in 0..ensemble.width {
                let sums = &mut raw[(part.first_output + offset) * n_sets..][..n_sets];
                let untouched = mix(simd, by_all, u32x16::splat(simd, u32::MAX));
                let neither = units.codes.look_up(simd, ensemble, part.index, offset, untouched);
                add_rise(simd, &mut sums[0], load(simd, &Lanes::splat(0.0)), neither);
                for (at, unit) in own_units.iter().enumerate() {
                    let own = u32x16::simd_from(simd, codes[at]);
                    let mixed = mix(simd, by_all | (but_one & !own), own);
                    let values = units.codes.look_up(simd, ensemble, part.index, offset, mixed);
                    add_rise(simd, &mut sums[1 + unit.feature], neither, values);
                    alone[at] = Lanes::store(values);
                }
                for &Meeting { pair, units: [first, second] } in meetings {
                    let one = u32x16::simd_from(simd, codes[first]);
                    let other = u32x16::simd_from(simd, codes[second]);
                    let rest = by_all | (but_one & !(one & other)) | (but_two & !(one | other));
                    let mixed = mix(simd, rest, one & other);
                    let both = units.codes.look_up(simd, ensemble, part.index, offset, mixed);
                    let mut added: Values<S> = load(simd, &alone[first]);
                    let second: Values<S> = load(simd, &alone[second]);
                    for at in 0..TILE / 8 {
                        added[at] += second[at] - neither[at];
                    }
                    add_rise(simd, &mut sums[1 + *n_features + pair], added, both);
                }
            }
        }
    }

    /// Turns those effects into raw scores.
    #[simd]
    fn add_up<S: Simd>(&self, simd: S, raw: &mut [Lanes]) {
        let intercepts = &self.units.trees.ensemble.intercepts;
        for (sums, &intercept) in raw.chunks_mut(raw.len() / intercepts.len()).zip(intercepts) {
            let (neither, rest) = sums.split_at_mut(1);
            let (alone, both) = rest.split_at_mut(self.n_features);
            for (both, &[first, second]) in both.iter_mut().zip(&self.pairs) {
                both.update(|lane, beyond| beyond + alone[first][lane] + alone[second][lane]);
            }
            for effects in rest {
                effects.update(|lane, effect| (effect + neither[0][lane]) + intercept);
                C::restore_order(simd, effects);
            }
            neither[0].update(|_, sum| sum + intercept);
            C::restore_order(simd, &mut neither[0]);
        }
    }
}

impl<C: Codes> SquareWorker for PairWorker<'_, C> {
    fn predict(&mut self, square: &Square, _: &[usize], raw: &mut Vec<Lanes>) {
        let (trees, n_sets) = (self.units.trees, 1 + self.n_features + self.pairs.len());
        raw.clear();
        raw.resize(trees.ensemble.n_outputs() * n_sets, Lanes::default());
        dispatch!(trees.level, simd => self.add_effects(simd, square, raw));
        dispatch!(trees.level, simd => self.add_up(simd, raw));
    }
}
