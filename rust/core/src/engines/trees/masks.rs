//! The leaf-mask kernel, for trees of up to a few hundred leaves.
//!
//! Rows sit in vector lanes. A first sweep finds, for each piece, the leaves that one feature
//! alone rules out. Then each feature visits only the pieces that read it: the leaves that all
//! other features allow, and that the donor's key allows, leave one bit or none.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x8, i32x16, u32x16};
use fearless_simd_macros::simd;

use super::Trees;
use super::pieces::{Pieces, Rule, Step, Values};
use super::sums::Sums;
use super::terms::{Terms, Totals, Visit, add_all};
use crate::donors::{Donors, Lenders};
use crate::engines::Worker;
use crate::lanes::{Lanes, Rows, TILE, load};

type Masks<S> = [u32x16<S>; TILE / 16];

/// One feature of the layer.
struct Feature {
    slots: Vec<usize>,
    visits: Vec<Visit>,
    /// The visits' rules, whose slots count within `slots`.
    rules: Vec<Rule>,
}

pub(super) struct MaskWorker<'a> {
    trees: &'a Trees,
    pieces: &'a Pieces,
    features: Vec<Feature>,
    /// All rules, those of a feature side by side, each marked if it is the last of its feature.
    rules: Vec<(Rule, bool)>,
    /// The tile's keys in each slot.
    keys: Vec<Lanes<i32>>,
    /// For each piece, the leaves that no feature rules out, and that at most one does.
    allowed: Vec<[Lanes<u32>; 2]>,
    /// Rows are in the order in which [`look_up`] yields them.
    terms: Terms<'a>,
    /// The current feature's keys: its slots for the rows themselves, then for each pass.
    lent: Vec<Lanes<i32>>,
    raw: Vec<Lanes>,
}

impl<'a> MaskWorker<'a> {
    pub(super) fn new(trees: &'a Trees, pieces: &'a Pieces, layer: Vec<Vec<usize>>) -> Self {
        let owners = trees.owners(&layer);
        let owner = |rule: &Rule| owners[rule.slot as usize].map(|(feature, _)| feature);
        let new = |slots| Feature { slots, visits: Vec::new(), rules: Vec::new() };
        let mut features: Vec<Feature> = layer.into_iter().map(new).collect();
        let (mut rules, mut sorted) = (Vec::with_capacity(pieces.rules.len()), Vec::new());
        for (piece, range) in pieces.ranges.iter().enumerate() {
            pieces.rules[range.clone()].clone_into(&mut sorted);
            sorted.sort_by_key(owner);
            for unit in sorted.chunk_by(|a, b| owner(a) == owner(b)) {
                rules.extend((1..).zip(unit).map(|(count, &rule)| (rule, count == unit.len())));
                let Some(feature) = owner(&unit[0]).map(|at| &mut features[at]) else { continue };
                let first = feature.rules.len();
                feature.visits.push(Visit { part: piece, rules: first..first + unit.len() });
                feature.rules.extend(unit.iter().filter_map(|rule| {
                    owners[rule.slot as usize].map(|(_, slot)| Rule { slot: slot as u32, ..*rule })
                }));
            }
        }
        Self {
            trees,
            pieces,
            features,
            rules,
            keys: vec![Lanes::default(); trees.slots.len()],
            allowed: vec![Default::default(); pieces.ranges.len()],
            terms: Terms::new(trees, &pieces.banks),
            lent: Vec::new(),
            raw: Vec::new(),
        }
    }

    /// Evaluates the untouched rows.
    #[simd]
    fn sweep<S: Simd, const FLOAT32: bool>(&mut self, simd: S, rows: &Rows) {
        let (trees, width) = (self.trees, self.trees.ensemble.width);
        for (slot, keys) in self.keys.iter_mut().enumerate() {
            *keys = trees.keys(slot, rows);
        }
        let all = [u32x16::splat(simd, u32::MAX); TILE / 16];
        for (piece, range) in self.pieces.ranges.iter().enumerate() {
            let (mut by_all, mut by_all_but_one, mut by_feature) = (all, all, all);
            for (rule, is_last) in &self.rules[range.clone()] {
                by_feature = and(by_feature, apply(simd, self.pieces, rule, &self.keys));
                if *is_last {
                    for at in 0..TILE / 16 {
                        by_all_but_one[at] &= by_all[at] | by_feature[at];
                    }
                    (by_all, by_feature) = (and(by_all, by_feature), all);
                }
            }
            self.allowed[piece] = [Lanes::store(by_all), Lanes::store(by_all_but_one)];
            for at in piece * width..(piece + 1) * width {
                self.terms.own[at] = Lanes::store(look_up(simd, &self.pieces.values[at], by_all));
            }
        }
        self.terms.add_up::<S, FLOAT32>(simd);
    }

    /// Fills `raw` for one feature.
    #[simd]
    fn swap_feature<S: Simd, const IN_ORDER: bool, const FLOAT32: bool>(
        &mut self,
        simd: S,
        feature: usize,
        donors: &[Lenders],
    ) {
        let (trees, pieces, width) = (self.trees, self.pieces, self.trees.ensemble.width);
        let Feature { slots, visits, rules } = &self.features[feature];
        self.lent.clear();
        self.lent.extend(slots.iter().map(|&slot| self.keys[slot]));
        for donors in donors {
            for &slot in slots {
                self.lent.push(donors.lend(&self.keys[slot], |rows| trees.keys(slot, rows)));
            }
        }
        let (own, lent) = self.lent.split_at(slots.len());
        let mut raw = std::mem::take(&mut self.raw);
        raw.clear();
        for output in 0..trees.ensemble.n_outputs() {
            let offset = output % width;
            self.terms.replace::<S, IN_ORDER, FLOAT32>(
                simd,
                (output, donors.len()),
                visits,
                &mut raw,
                #[inline(always)]
                |visit, passes| {
                    let rules = &rules[visit.rules.clone()];
                    let others = self.allowed_by_others(
                        simd,
                        visit.part,
                        apply_all(simd, pieces, rules, own),
                    );
                    let values = &pieces.values[visit.part * width + offset];
                    // One rule with steps is by far the most common, and needs no loop over rules.
                    if let [rule @ Rule { n_steps: 1.., .. }] = rules {
                        let steps = pieces.steps_of(rule);
                        let keys = lent[rule.slot as usize..].iter().step_by(slots.len());
                        for (totals, keys) in passes.iter_mut().zip(keys) {
                            let allowed = and(others, climb(simd, rule.first, steps, keys));
                            add_leaves::<S, FLOAT32>(simd, totals, values, allowed);
                        }
                    } else {
                        for (totals, keys) in passes.iter_mut().zip(lent.chunks_exact(slots.len()))
                        {
                            let allowed = and(others, apply_all(simd, pieces, rules, keys));
                            add_leaves::<S, FLOAT32>(simd, totals, values, allowed);
                        }
                    }
                },
            );
            for totals in &mut raw[output * donors.len()..] {
                *totals = by_row(simd, load(simd, totals), trees.place(output).1);
            }
        }
        self.raw = raw;
    }

    /// The leaves of a piece that all features allow, but for the one that allows `own`.
    #[inline(always)]
    fn allowed_by_others<S: Simd>(&self, simd: S, piece: usize, own: Masks<S>) -> Masks<S> {
        let [by_all, by_all_but_one] = &self.allowed[piece];
        let by_all: Masks<S> = load(simd, by_all);
        let mut others: Masks<S> = load(simd, by_all_but_one);
        for at in 0..TILE / 16 {
            others[at] &= by_all[at] | !own[at];
        }
        others
    }

    fn start(&mut self, rows: &Rows) {
        dispatch!(self.trees.level, simd => match self.trees.sums {
            Sums::InOrderFloat32 => self.sweep::<_, true>(simd, rows),
            Sums::InOrder | Sums::AnyOrder => self.sweep::<_, false>(simd, rows),
        });
    }
}

impl Worker for MaskWorker<'_> {
    fn baseline(&mut self, rows: &Rows) -> Vec<Lanes> {
        self.start(rows);
        let finish = |(output, totals)| {
            let last = self.trees.place(output).1;
            dispatch!(self.trees.level, simd => by_row(simd, load(simd, totals), last))
        };
        self.terms.totals.iter().enumerate().map(finish).collect()
    }

    fn swap(&mut self, rows: &Rows, donors: &Donors, emit: &mut dyn FnMut(usize, &mut Vec<Lanes>)) {
        self.start(rows);
        for feature in 0..self.features.len() {
            let donors = donors.of(feature);
            dispatch!(self.trees.level, simd => match self.trees.sums {
                Sums::AnyOrder => self.swap_feature::<_, false, false>(simd, feature, donors),
                Sums::InOrder => self.swap_feature::<_, true, false>(simd, feature, donors),
                Sums::InOrderFloat32 => self.swap_feature::<_, true, true>(simd, feature, donors),
            });
            emit(feature, &mut self.raw);
        }
    }
}

/// The leaves that a rule allows each row.
#[inline(always)]
fn apply<S: Simd>(simd: S, pieces: &Pieces, rule: &Rule, keys: &[Lanes<i32>]) -> Masks<S> {
    let keys = &keys[rule.slot as usize];
    if rule.n_steps == 0 {
        let table = &pieces.tables[rule.first as usize..];
        return load(simd, &Lanes::from_fn(|lane| table[keys[lane] as usize]));
    }
    climb(simd, rule.first, pieces.steps_of(rule), keys)
}

/// The mask of the last step that each key is above, or `first`.
#[inline(always)]
fn climb<S: Simd>(simd: S, first: u32, steps: &[Step], keys: &Lanes<i32>) -> Masks<S> {
    let mut masks = [u32x16::splat(simd, first); TILE / 16];
    for step in steps {
        for at in 0..TILE / 16 {
            let above = i32x16::from_slice(simd, &keys[16 * at..][..16]).simd_gt(step.threshold);
            masks[at] = above.select(u32x16::splat(simd, step.mask), masks[at]);
        }
    }
    masks
}

#[inline(always)]
fn apply_all<S: Simd>(simd: S, pieces: &Pieces, rules: &[Rule], keys: &[Lanes<i32>]) -> Masks<S> {
    let mut masks = apply(simd, pieces, &rules[0], keys);
    for rule in &rules[1..] {
        masks = and(masks, apply(simd, pieces, rule, keys));
    }
    masks
}

#[inline(always)]
fn add_leaves<S: Simd, const FLOAT32: bool>(
    simd: S,
    totals: &mut Lanes,
    values: &Values,
    masks: Masks<S>,
) {
    *totals =
        Lanes::store(add_all::<S, FLOAT32, _>(load(simd, totals), look_up(simd, values, masks)));
}

/// The value of the first leaf in each mask, or zero for an empty mask.
#[inline(always)]
fn look_up<S: Simd>(simd: S, values: &Values, masks: Masks<S>) -> Totals<S> {
    let mut found = [f64x8::splat(simd, 0.0); TILE / 8];
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        for at in 0..TILE / 16 {
            let pair = avx512::look_up(avx512, values, *masks[at]);
            found[2 * at] = pair[0].simd_into(simd);
            found[2 * at + 1] = pair[1].simd_into(simd);
        }
        return found;
    }
    let masks = Lanes::store(masks);
    for at in 0..TILE / 8 {
        let value = |lane: usize| values.whole[masks[8 * at + lane].leading_zeros() as usize];
        found[at] = f64x8::from_fn(simd, value);
    }
    found
}

/// Undoes the order of [`look_up`], and adds `last`.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_mut))]
fn by_row<S: Simd>(simd: S, mut totals: Totals<S>, last: f64) -> Lanes {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        for at in 0..TILE / 16 {
            let pair = avx512::by_row(avx512, [*totals[2 * at], *totals[2 * at + 1]]);
            totals[2 * at] = pair[0].simd_into(simd);
            totals[2 * at + 1] = pair[1].simd_into(simd);
        }
    }
    Lanes::store(add_all::<S, false, _>(totals, [f64x8::splat(simd, last); TILE / 8]))
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::{
        __m512i, _mm512_castsi512_pd, _mm512_cmplt_epi32_mask, _mm512_lzcnt_epi32,
        _mm512_maskz_permutex2var_epi32, _mm512_permutex2var_pd, _mm512_setr_epi64,
        _mm512_unpackhi_epi32, _mm512_unpacklo_epi32,
    };

    use fearless_simd::prelude::*;
    use fearless_simd::{f64x8, kernel, u32x16};

    use super::Values;
    use crate::engines::trees::pieces::LEAVES;

    kernel!(
        /// Looks up both halves of sixteen values. Joining them deals out the rows in pairs.
        #[inline(always)]
        pub(super) fn look_up(avx512: Avx512, values: &Values, masks: [u32; 16]) -> [[f64; 8]; 2] {
            let load = |words: &[u32]| -> __m512i { u32x16::from_slice(avx512, words).into() };
            let masks = load(&masks);
            let leaf = _mm512_lzcnt_epi32(masks);
            let any = _mm512_cmplt_epi32_mask(leaf, load(&[LEAVES as u32; 16]));
            let [low, high] = &values.halves;
            let low =
                _mm512_maskz_permutex2var_epi32(any, load(&low[..16]), leaf, load(&low[16..]));
            let high =
                _mm512_maskz_permutex2var_epi32(any, load(&high[..16]), leaf, load(&high[16..]));
            [
                *f64x8::simd_from(avx512, _mm512_castsi512_pd(_mm512_unpacklo_epi32(low, high))),
                *f64x8::simd_from(avx512, _mm512_castsi512_pd(_mm512_unpackhi_epi32(low, high))),
            ]
        }
    );

    kernel!(
        #[inline(always)]
        pub(super) fn by_row(avx512: Avx512, dealt: [[f64; 8]; 2]) -> [[f64; 8]; 2] {
            let first = f64x8::simd_from(avx512, dealt[0]).into();
            let second = f64x8::simd_from(avx512, dealt[1]).into();
            let low = _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11);
            let high = _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15);
            [
                *f64x8::simd_from(avx512, _mm512_permutex2var_pd(first, low, second)),
                *f64x8::simd_from(avx512, _mm512_permutex2var_pd(first, high, second)),
            ]
        }
    );
}

#[inline(always)]
fn and<S: Simd>(mut masks: Masks<S>, other: Masks<S>) -> Masks<S> {
    for at in 0..TILE / 16 {
        masks[at] &= other[at];
    }
    masks
}
