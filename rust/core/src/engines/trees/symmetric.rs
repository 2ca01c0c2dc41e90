//! The kernel for symmetric trees, which make the same test at every split of a level.
//!
//! A leaf's index has one bit for each level, and a swap replaces only the bits of its feature.

use std::ops::{Range, RangeInclusive};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Trees;
use super::choices::{Choices, MOST_THRESHOLDS};
use super::contributions::add_all;
use super::curves::Points;
use super::ensemble::{Ensemble, LEAF, Tree};
use super::layer::Layer;
use super::leaf_tables::{Halves, Leaves};
use super::masks::permutes_registers;
use super::parts::{PartKernel, PartWorker, SlotRule, Swap};
use super::prefetch::prefetch;
use crate::lanes::{Lanes, Level, TILE, load};

/// One level's test: keys above the threshold set this bit of the leaf's index.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    slot: usize,
    pub(super) threshold: i32,
    pub(super) bit: u32,
}

impl SlotRule for Rule {
    fn slot(&self) -> usize {
        self.slot
    }

    fn with_slot(self, slot: usize) -> Self {
        Self { slot, ..self }
    }

    fn n_thresholds(&self) -> usize {
        1
    }
}

/// An ensemble of symmetric trees.
pub(super) struct Levels {
    /// The rules of each tree, by slot and threshold.
    pub(super) rules: Vec<Vec<Rule>>,
    /// The trees that feed each run of as many outputs as a leaf has values.
    pub(super) banks: Vec<Range<usize>>,
    /// Empty unless leaves can be looked up in registers, which beats [`Choices`].
    pub(super) halves: Vec<Halves>,
}

impl Levels {
    /// Returns nothing unless every tree is symmetric and splits on numbers.
    pub(super) fn of(ensemble: &Ensemble, level: Level) -> Option<Self> {
        if !ensemble.sets.is_empty() {
            return None;
        }
        let rules = ensemble.trees.iter().map(|tree| rules_of(ensemble, tree));
        let end = |output| ensemble.trees.partition_point(|tree| tree.first_output < output);
        let firsts = (0..ensemble.n_outputs()).step_by(ensemble.width);
        let banks = firsts.map(|output| end(output)..end(output + 1)).collect();
        let rules = rules.collect::<Option<_>>()?;
        let halves = if permutes_registers(level) { Halves::of_each(ensemble) } else { Vec::new() };
        Some(Self { rules, banks, halves })
    }
}

fn rules_of(ensemble: &Ensemble, tree: &Tree) -> Option<Vec<Rule>> {
    let (mut rules, mut nodes) = (Vec::new(), vec![tree.root]);
    let mut bit = tree.leaves.len() as u32;
    while nodes.iter().all(|node| node & LEAF == 0) {
        let splits = || nodes.iter().map(|&node| &ensemble.splits[node as usize]);
        let (slot, threshold) = splits().next().map(|split| (split.slot, split.threshold))?;
        if splits().any(|split| (split.slot, split.threshold) != (slot, threshold)) {
            return None;
        }
        bit /= 2;
        rules.push(Rule { slot: slot as usize, threshold, bit });
        nodes = splits().map(|split| split.children).collect::<Vec<_>>().into_flattened();
    }
    rules.sort_by_key(|rule| (rule.slot, rule.threshold));
    (nodes.len() == tree.leaves.len()).then_some(rules)
}

pub(super) struct Symmetric<'a> {
    ensemble: &'a Ensemble,
    levels: &'a Levels,
    /// The index of each row's own leaf in each tree.
    indices: Vec<Lanes<u32>>,
    choices: Choices,
}

impl<'a> Symmetric<'a> {
    pub(super) fn worker(
        trees: &'a Trees,
        levels: &'a Levels,
        layer: &Layer,
    ) -> PartWorker<'a, Self> {
        let kernel = Self {
            ensemble: &trees.ensemble,
            levels,
            indices: vec![Lanes::default(); levels.rules.len()],
            choices: Choices::default(),
        };
        PartWorker::new(trees, kernel, layer, levels.rules.iter().map(Vec::as_slice), &levels.banks)
    }

    /// Each row's index without the feature's bits.
    #[inline(always)]
    fn others(&self, swap: Swap<Rule>) -> Lanes<u32> {
        let bits = swap.rules.iter().fold(0, |bits, rule| bits | rule.bit);
        let index = &self.indices[swap.part];
        Lanes::from_fn(|lane| index[lane] & !bits)
    }

    #[inline(always)]
    fn leaves(&self, tree: usize, offset: usize) -> Leaves<'a> {
        Leaves::of(self.ensemble, &self.levels.halves, tree, offset)
    }

    /// The values left and right of a single rule. One of them is the row's own.
    #[inline(always)]
    fn both_sides<S: Simd>(&self, simd: S, swap: Swap<Rule>) -> [Lanes; 2] {
        let (index, bit) = (&self.indices[swap.part], swap.rules[0].bit);
        let flipped = Lanes::from_fn(|lane| index[lane] ^ bit);
        let other = Lanes::store(self.leaves(swap.part, swap.offset).look_up(simd, &flipped));
        let [mut left, mut right] = [Lanes::default(); 2];
        for lane in 0..TILE {
            let (own, other) = (swap.own[lane], other[lane]);
            (left[lane], right[lane]) =
                if index[lane] & bit == 0 { (own, other) } else { (other, own) };
        }
        [left, right]
    }

    /// Looks up the leaves that rules on a single slot can lead to.
    #[simd]
    fn reach<S: Simd>(&mut self, simd: S, swap: Swap<Rule>) {
        if swap.rules.len() == 1 {
            [self.choices.reached[0], self.choices.reached[1]] = self.both_sides(simd, swap);
            return;
        }
        let (leaves, mut index) = (self.leaves(swap.part, swap.offset), self.others(swap));
        self.choices.reached[0] = Lanes::store(leaves.look_up(simd, &index));
        for (at, rule) in swap.rules.iter().enumerate() {
            index.update(|_, index| index | rule.bit);
            self.choices.reached[at + 1] = Lanes::store(leaves.look_up(simd, &index));
        }
    }

    #[simd]
    fn look_up_each<S: Simd, const FLOAT32: bool>(
        &self,
        simd: S,
        swap: Swap<Rule>,
        passes: &mut [Lanes],
    ) {
        let (leaves, others) = (self.leaves(swap.part, swap.offset), self.others(swap));
        for (pass, totals) in passes.iter_mut().enumerate() {
            let index = with_bits(others, swap.rules, &swap.keys[(pass + 1) * swap.n_slots..]);
            let found = leaves.look_up(simd, &index);
            *totals = Lanes::store(add_all::<S, FLOAT32, _>(load(simd, totals), found));
        }
    }
}

impl PartKernel for Symmetric<'_> {
    type Rule = Rule;

    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S, keys: &[Lanes<i32>], own: &mut [Lanes]) {
        for (tree, own) in own.chunks_exact_mut(self.ensemble.width).enumerate() {
            let index = with_bits(Lanes::default(), &self.levels.rules[tree], keys);
            self.indices[tree] = index;
            for (offset, own) in own.iter_mut().enumerate() {
                *own = Lanes::store(self.leaves(tree, offset).look_up(simd, &index));
            }
        }
    }

    #[inline(always)]
    fn borrow(&mut self, n_slots: usize, keys: &[Lanes<i32>]) {
        if self.levels.halves.is_empty() {
            self.choices.borrow(n_slots, keys);
        }
    }

    #[inline(always)]
    fn expect(&self, part: usize, offset: usize, _rule: &Rule) {
        prefetch(&self.indices[part]);
        if let Some(halves) = self.levels.halves.get(part * self.ensemble.width + offset) {
            prefetch(halves);
        }
    }

    #[inline(always)]
    fn add_swapped<S: Simd, const FLOAT32: bool>(
        &mut self,
        simd: S,
        swap: Swap<Rule>,
        passes: &mut [Lanes],
    ) {
        let (rules, slot) = (swap.rules, swap.rules[0].slot);
        if self.levels.halves.is_empty()
            && rules.len() <= MOST_THRESHOLDS
            && rules[rules.len() - 1].slot == slot
        {
            self.reach(simd, swap);
            let thresholds = rules.iter().map(|rule| rule.threshold);
            self.choices.add_to::<S, FLOAT32>(simd, slot, thresholds, passes);
        } else {
            self.look_up_each::<S, FLOAT32>(simd, swap, passes);
        }
    }

    fn thresholds(&self, rule: &Rule) -> Option<RangeInclusive<i32>> {
        Some(rule.threshold..=rule.threshold)
    }

    #[inline(always)]
    fn add_steps<S: Simd>(&self, simd: S, swap: Swap<Rule>, points: &mut Points) {
        if let [rule] = swap.rules
            && self.levels.halves.is_empty()
        {
            let [left, right] = self.both_sides(simd, swap);
            return points.add_step(simd, rule.threshold, load(simd, &left), load(simd, &right));
        }
        let (leaves, mut index) = (self.leaves(swap.part, swap.offset), self.others(swap));
        let mut below = leaves.look_up(simd, &index);
        for rule in swap.rules {
            index.update(|_, index| index | rule.bit);
            let above = leaves.look_up(simd, &index);
            points.add_step(simd, rule.threshold, below, above);
            below = above;
        }
    }
}

/// Sets the bits of the rules whose thresholds the keys are above.
#[inline(always)]
fn with_bits(mut index: Lanes<u32>, rules: &[Rule], keys: &[Lanes<i32>]) -> Lanes<u32> {
    for &Rule { slot, threshold, bit } in rules {
        let keys = &keys[slot];
        index.update(|lane, index| index | if keys[lane] > threshold { bit } else { 0 });
    }
    index
}
