//! The two kinds of codes: masks of a piece's leaves, and bits of a symmetric tree's index.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i32x16, u32x16};

use super::super::ensemble::Ensemble;
use super::super::leaf_tables::Leaves;
use super::super::masks::{self, LeafMasks};
use super::super::parts::{PartKernel, SlotRule};
use super::super::pieces::{self, Pieces};
use super::super::symmetric::{self, Levels};
use crate::donors::SIDE;
use crate::lanes::{Lanes, TILE, load};

/// A code for each lane of a square.
pub(super) type Mixed<S> = [u32x16<S>; TILE / 16];
pub(super) type Values<S> = [f64x8<S>; TILE / 8];

/// Parts of an ensemble in which the AND of all rules' codes names a row's leaf.
pub(super) trait Codes {
    type Rule: SlotRule;

    /// The parts that feed each run of as many outputs as a leaf has values.
    fn banks(&self) -> &[Range<usize>];

    fn rules(&self, part: usize) -> &[Self::Rule];

    /// The code before any rule.
    fn start(&self, ensemble: &Ensemble, part: usize) -> u32;

    /// Two rules of a part can act together only if these bits of theirs overlap.
    fn reach(&self, rule: &Self::Rule) -> u32;

    fn codes<S: Simd>(&self, simd: S, rule: &Self::Rule, keys: &Lanes<i32>) -> u32x16<S>;

    /// The leaves' values for the output at `offset`, in the lanes' order or in one of its own.
    fn look_up<S: Simd>(
        &self,
        simd: S,
        ensemble: &Ensemble,
        part: usize,
        offset: usize,
        codes: Mixed<S>,
    ) -> Values<S>;

    /// Puts sums of such values into the order of the lanes.
    #[inline(always)]
    fn restore_order<S: Simd>(_: S, _sums: &mut Lanes) {}
}

/// Each lane gets the code of its row from `own`, and that of its donor from `lent`.
#[inline(always)]
pub(super) fn mix<S: Simd>(simd: S, own: u32x16<S>, lent: u32x16<S>) -> Mixed<S> {
    let mut mixed = [u32x16::from_fn(simd, |lane| own[lane % SIDE]); TILE / 16];
    for at in 0..TILE / 16 {
        mixed[at] &= u32x16::from_fn(simd, |lane| lent[SIDE + 2 * at + lane / SIDE]);
    }
    mixed
}

#[inline(always)]
pub(super) fn add_rise<S: Simd>(simd: S, sums: &mut Lanes, before: Values<S>, after: Values<S>) {
    let mut totals: Values<S> = load(simd, sums);
    for at in 0..TILE / 8 {
        totals[at] += after[at] - before[at];
    }
    *sums = Lanes::store(totals);
}

impl Codes for Pieces {
    type Rule = pieces::Rule;

    fn banks(&self) -> &[Range<usize>] {
        &self.banks
    }

    fn rules(&self, part: usize) -> &[Self::Rule] {
        &self.rules[self.ranges[part].clone()]
    }

    fn start(&self, _: &Ensemble, _: usize) -> u32 {
        u32::MAX
    }

    /// The leaves that the rule can rule out. Those of a table are not looked for.
    fn reach(&self, rule: &Self::Rule) -> u32 {
        let masks = self.steps_of(rule).iter().map(|step| step.mask);
        let (any, all) =
            masks.fold((rule.first, rule.first), |(any, all), mask| (any | mask, all & mask));
        if rule.n_steps == 0 { u32::MAX } else { any & !all }
    }

    #[inline(always)]
    fn codes<S: Simd>(&self, simd: S, rule: &Self::Rule, keys: &Lanes<i32>) -> u32x16<S> {
        if rule.n_steps == 0 {
            let table = &self.tables[rule.first as usize..];
            return u32x16::from_fn(simd, |lane| table[keys[lane] as usize]);
        }
        let (keys, mut masks) =
            (i32x16::from_slice(simd, &keys[..16]), u32x16::splat(simd, rule.first));
        for step in self.steps_of(rule) {
            masks = keys.simd_gt(step.threshold).select(u32x16::splat(simd, step.mask), masks);
        }
        masks
    }

    #[inline(always)]
    fn look_up<S: Simd>(
        &self,
        simd: S,
        ensemble: &Ensemble,
        part: usize,
        offset: usize,
        codes: Mixed<S>,
    ) -> Values<S> {
        masks::look_up(simd, &self.values[part * ensemble.width + offset], codes)
    }

    #[inline(always)]
    fn restore_order<S: Simd>(simd: S, sums: &mut Lanes) {
        LeafMasks::restore_order(simd, sums);
    }
}

impl Codes for Levels {
    type Rule = symmetric::Rule;

    fn banks(&self) -> &[Range<usize>] {
        &self.banks
    }

    fn rules(&self, part: usize) -> &[Self::Rule] {
        &self.rules[part]
    }

    fn start(&self, ensemble: &Ensemble, part: usize) -> u32 {
        ensemble.trees[part].leaves.len() as u32 - 1
    }

    fn reach(&self, _: &Self::Rule) -> u32 {
        u32::MAX
    }

    #[inline(always)]
    fn codes<S: Simd>(&self, simd: S, rule: &Self::Rule, keys: &Lanes<i32>) -> u32x16<S> {
        let is_above = i32x16::from_slice(simd, &keys[..16]).simd_gt(rule.threshold);
        is_above.select(u32x16::splat(simd, u32::MAX), u32x16::splat(simd, !rule.bit))
    }

    #[inline(always)]
    fn look_up<S: Simd>(
        &self,
        simd: S,
        ensemble: &Ensemble,
        part: usize,
        offset: usize,
        codes: Mixed<S>,
    ) -> Values<S> {
        Leaves::of(ensemble, &self.halves, part, offset).look_up(simd, &Lanes::store(codes))
    }
}
