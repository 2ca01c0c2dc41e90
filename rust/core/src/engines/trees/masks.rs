//! The leaf-mask kernel, for trees of up to a few hundred leaves.
//!
//! Rows sit in vector lanes. A first sweep finds, for each piece, the leaves that one feature
//! alone rules out. Then each feature visits only the pieces that read it: the leaves that all
//! other features allow, and that the donor's key allows, leave one bit or none.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8, i32x16, u32x16};

use super::Trees;
use super::choices::{Choices, MOST_THRESHOLDS};
use super::contributions::add_all;
use super::curves::Points;
use super::layer::Layer;
use super::parts::{PartKernel, PartWorker, Swap};
use super::pieces::{Pieces, Rule, Step, Values};
use super::prefetch::prefetch;
use crate::lanes::{Lanes, TILE, load};

type Masks<S> = [u32x16<S>; TILE / 16];
type Totals<S> = [f64x8<S>; TILE / 8];

/// Whether a table of leaves fits in registers.
#[inline(always)]
pub(super) fn permutes_registers(level: Level) -> bool {
    #[cfg(target_arch = "x86_64")]
    return level.as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    return {
        let _ = level;
        false
    };
}

/// Its sums have their rows in the order in which [`look_up`] yields them.
pub(super) struct LeafMasks<'a> {
    pieces: &'a Pieces,
    width: usize,
    /// All rules, those of a feature side by side, each marked if it is the last of its feature.
    rules: Vec<(Rule, bool)>,
    /// For each piece, the leaves that no feature rules out, and that at most one does.
    allowed: Vec<[Lanes<u32>; 2]>,
    /// Used where looking leaves up is slow.
    choices: Option<Choices>,
}

impl<'a> LeafMasks<'a> {
    pub(super) fn worker(
        trees: &'a Trees,
        pieces: &'a Pieces,
        layer: &Layer,
    ) -> PartWorker<'a, Self> {
        let parts = pieces.ranges.iter().map(|range| &pieces.rules[range.clone()]);
        let owner = |rule: &Rule| layer.owners[rule.slot as usize].map(|(feature, _)| feature);
        let (mut rules, mut sorted) = (Vec::with_capacity(pieces.rules.len()), Vec::new());
        for part in parts.clone() {
            part.clone_into(&mut sorted);
            sorted.sort_by_key(owner);
            for unit in sorted.chunk_by(|a, b| owner(a) == owner(b)) {
                rules.extend((1..).zip(unit).map(|(count, &rule)| (rule, count == unit.len())));
            }
        }
        let kernel = Self {
            pieces,
            width: trees.ensemble.width,
            rules,
            allowed: vec![Default::default(); pieces.ranges.len()],
            choices: (!permutes_registers(trees.level)).then(Choices::default),
        };
        PartWorker::new(trees, kernel, layer, parts, &pieces.banks)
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
}

impl PartKernel for LeafMasks<'_> {
    type Rule = Rule;

    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S, keys: &[Lanes<i32>], own: &mut [Lanes]) {
        let all = [u32x16::splat(simd, u32::MAX); TILE / 16];
        for (piece, range) in self.pieces.ranges.iter().enumerate() {
            let (mut by_all, mut by_all_but_one, mut by_feature) = (all, all, all);
            for (rule, is_last) in &self.rules[range.clone()] {
                by_feature = and(by_feature, apply(simd, self.pieces, rule, keys));
                if *is_last {
                    for at in 0..TILE / 16 {
                        by_all_but_one[at] &= by_all[at] | by_feature[at];
                    }
                    (by_all, by_feature) = (and(by_all, by_feature), all);
                }
            }
            self.allowed[piece] = [Lanes::store(by_all), Lanes::store(by_all_but_one)];
            for at in piece * self.width..(piece + 1) * self.width {
                own[at] = Lanes::store(look_up(simd, &self.pieces.values[at], by_all));
            }
        }
    }

    #[inline(always)]
    fn borrow(&mut self, n_slots: usize, keys: &[Lanes<i32>]) {
        if let Some(choices) = &mut self.choices {
            choices.borrow(n_slots, keys);
        }
    }

    #[inline(always)]
    fn expect(&self, part: usize, offset: usize, rule: &Rule) {
        prefetch(&self.allowed[part]);
        if let Some(step) = self.pieces.steps.get(rule.first_step as usize) {
            prefetch(step);
        }
        let values = &self.pieces.values[part * self.width + offset];
        if self.choices.is_some() { prefetch(&values.whole) } else { prefetch(&values.halves) }
    }

    #[inline(always)]
    fn add_swapped<S: Simd, const FLOAT32: bool>(
        &mut self,
        simd: S,
        swap: Swap<Rule>,
        passes: &mut [Lanes],
    ) {
        let (pieces, Swap { part, rules, keys, .. }) = (self.pieces, swap);
        let others = self.allowed_by_others(simd, part, apply_all(simd, pieces, rules, keys));
        let values = &pieces.values[part * self.width + swap.offset];
        // One rule with steps is by far the most common, and needs no loop over rules.
        let [rule @ Rule { n_steps: 1.., .. }] = rules else {
            for (totals, keys) in passes.iter_mut().zip(swap.lent()) {
                let allowed = and(others, apply_all(simd, pieces, rules, keys));
                add_leaves::<S, FLOAT32>(simd, totals, values, allowed);
            }
            return;
        };
        let (slot, steps) = (rule.slot as usize, pieces.steps_of(rule));
        if !permutes_registers(simd.level())
            && steps.len() <= MOST_THRESHOLDS
            && steps.len() + 2 < passes.len()
            && let Some(choices) = &mut self.choices
        {
            let masks = std::iter::once(rule.first).chain(steps.iter().map(|step| step.mask));
            for (reached, mask) in choices.reached.iter_mut().zip(masks) {
                *reached = Lanes::store(look_up(simd, values, within(simd, others, mask)));
            }
            let thresholds = steps.iter().map(|step| step.threshold);
            return choices.add_to::<S, FLOAT32>(simd, slot, thresholds, passes);
        }
        let lent = keys[swap.n_slots + slot..].iter().step_by(swap.n_slots);
        for (totals, keys) in passes.iter_mut().zip(lent) {
            let allowed = and(others, climb(simd, rule.first, steps, keys));
            add_leaves::<S, FLOAT32>(simd, totals, values, allowed);
        }
    }

    fn thresholds(&self, rule: &Rule) -> Option<RangeInclusive<i32>> {
        let steps = self.pieces.steps_of(rule);
        Some(steps.first()?.threshold..=steps.last()?.threshold)
    }

    #[inline(always)]
    fn add_steps<S: Simd>(&self, simd: S, swap: Swap<Rule>, points: &mut Points) {
        let (rule, steps) = (&swap.rules[0], self.pieces.steps_of(&swap.rules[0]));
        let own = climb(simd, rule.first, steps, &swap.keys[rule.slot as usize]);
        let others = self.allowed_by_others(simd, swap.part, own);
        let values = &self.pieces.values[swap.part * self.width + swap.offset];
        if !permutes_registers(simd.level()) {
            // Most rows keep their leaf at most steps, and only the others are looked up.
            let (by_row, mut below) = (Lanes::store(others), rule.first);
            for &Step { threshold, mask: above } in steps {
                let (rises, mut kept) = (points.rises_at(threshold), 0_u64);
                for at in 0..TILE / 16 {
                    kept |= (others[at] & (below ^ above)).simd_eq(0).to_bitmask() << (16 * at);
                }
                let mut moved = !kept;
                while moved != 0 {
                    let lane = moved.trailing_zeros() as usize;
                    let value =
                        |mask: u32| values.whole[(by_row[lane] & mask).leading_zeros() as usize];
                    rises[lane] += value(above) - value(below);
                    moved &= moved - 1;
                }
                below = above;
            }
            return;
        }
        let mut below = look_up(simd, values, within(simd, others, rule.first));
        for step in steps {
            let above = look_up(simd, values, within(simd, others, step.mask));
            points.add_step(simd, step.threshold, below, above);
            below = above;
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn restore_order<S: Simd>(simd: S, sums: &mut Lanes) {
        if let Some(avx512) = simd.level().as_avx512() {
            for dealt in sums.as_chunks_mut::<8>().0.as_chunks_mut::<2>().0 {
                *dealt = avx512::by_row(avx512, *dealt);
            }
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
pub(super) fn look_up<S: Simd>(simd: S, values: &Values, masks: Masks<S>) -> Totals<S> {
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
fn within<S: Simd>(simd: S, masks: Masks<S>, mask: u32) -> Masks<S> {
    and(masks, [u32x16::splat(simd, mask); TILE / 16])
}

#[inline(always)]
fn and<S: Simd>(mut masks: Masks<S>, other: Masks<S>) -> Masks<S> {
    for at in 0..TILE / 16 {
        masks[at] &= other[at];
    }
    masks
}
