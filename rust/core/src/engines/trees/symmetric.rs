//! The kernel for symmetric trees, which make the same test at every split of a level.
//!
//! A leaf's index has one bit for each level, and a swap replaces only the bits of its feature.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Trees;
use super::choices::{Choices, MOST_THRESHOLDS};
use super::contributions::{add_at, run};
use super::ensemble::{Ensemble, LEAF, Tree};
use super::layer::Layer;
use super::parts::{PartKernel, PartWorker, SlotRule, Swap};
use super::prefetch::prefetch;
use crate::lanes::{Lanes, TILE};

/// One level's test: keys above the threshold set this bit of the leaf's index.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    slot: usize,
    threshold: i32,
    bit: u32,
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
    rules: Vec<Vec<Rule>>,
    /// The trees that feed each run of as many outputs as a leaf has values.
    banks: Vec<Range<usize>>,
}

impl Levels {
    /// Returns nothing unless every tree is symmetric and splits on numbers.
    pub(super) fn of(ensemble: &Ensemble) -> Option<Self> {
        if !ensemble.sets.is_empty() {
            return None;
        }
        let rules = ensemble.trees.iter().map(|tree| rules_of(ensemble, tree));
        let end = |output| ensemble.trees.partition_point(|tree| tree.first_output < output);
        let firsts = (0..ensemble.n_outputs()).step_by(ensemble.width);
        let banks = firsts.map(|output| end(output)..end(output + 1)).collect();
        Some(Self { rules: rules.collect::<Option<_>>()?, banks })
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

    /// Looks up the leaves that rules on a single slot can lead to.
    #[simd]
    fn reach<S: Simd>(&mut self, _: S, swap: Swap<Rule>) {
        let leaves = Leaves::of(self.ensemble, swap.part, swap.offset);
        if let [Rule { bit, .. }] = *swap.rules {
            // One of the two leaves is the row's own.
            let (index, [left, right, other, ..]) =
                (&self.indices[swap.part], &mut self.choices.reached);
            leaves.look_up(&Lanes::from_fn(|lane| index[lane] ^ bit), other);
            for lane in 0..TILE {
                let (own, other) = (swap.own[lane], other[lane]);
                (left[lane], right[lane]) =
                    if index[lane] & bit == 0 { (own, other) } else { (other, own) };
            }
        } else {
            let mut index = self.others(swap);
            leaves.look_up(&index, &mut self.choices.reached[0]);
            for (rule, reached) in swap.rules.iter().zip(&mut self.choices.reached[1..]) {
                index.update(|_, index| index | rule.bit);
                leaves.look_up(&index, reached);
            }
        }
    }

    #[simd]
    fn look_up_each<S: Simd, const FLOAT32: bool>(
        &mut self,
        simd: S,
        swap: Swap<Rule>,
        passes: &mut [Lanes],
    ) {
        let leaves = Leaves::of(self.ensemble, swap.part, swap.offset);
        let (others, found) = (self.others(swap), &mut self.choices.reached[0]);
        for (totals, keys) in passes.iter_mut().zip(swap.lent()) {
            leaves.look_up(&with_bits(others, swap.rules, keys), found);
            for first in (0..TILE).step_by(16) {
                add_at::<S, FLOAT32>(simd, totals, first, run(simd, found, first));
            }
        }
    }
}

impl PartKernel for Symmetric<'_> {
    type Rule = Rule;

    #[inline(always)]
    fn sweep<S: Simd>(&mut self, _: S, keys: &[Lanes<i32>], own: &mut [Lanes]) {
        for (tree, own) in own.chunks_exact_mut(self.ensemble.width).enumerate() {
            let index = with_bits(Lanes::default(), &self.levels.rules[tree], keys);
            self.indices[tree] = index;
            for (offset, own) in own.iter_mut().enumerate() {
                Leaves::of(self.ensemble, tree, offset).look_up(&index, own);
            }
        }
    }

    #[inline(always)]
    fn borrow(&mut self, n_slots: usize, keys: &[Lanes<i32>]) {
        self.choices.borrow(n_slots, keys);
    }

    #[inline(always)]
    fn expect(&self, part: usize, _offset: usize, _rule: &Rule) {
        prefetch(&self.indices[part]);
    }

    #[inline(always)]
    fn add_swapped<S: Simd, const FLOAT32: bool>(
        &mut self,
        simd: S,
        swap: Swap<Rule>,
        passes: &mut [Lanes],
    ) {
        let (rules, slot) = (swap.rules, swap.rules[0].slot);
        if rules.len() <= MOST_THRESHOLDS && rules[rules.len() - 1].slot == slot {
            self.reach(simd, swap);
            let thresholds = rules.iter().map(|rule| rule.threshold);
            self.choices.add_to::<S, FLOAT32>(simd, slot, thresholds, passes);
        } else {
            self.look_up_each::<S, FLOAT32>(simd, swap, passes);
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

/// One output's values in one tree's leaves.
#[derive(Clone, Copy)]
struct Leaves<'a> {
    values: &'a [f64],
    width: usize,
}

impl<'a> Leaves<'a> {
    #[inline(always)]
    fn of(ensemble: &'a Ensemble, tree: usize, offset: usize) -> Self {
        let (leaves, width) = (&ensemble.trees[tree].leaves, ensemble.width);
        Self { values: &ensemble.leaves[leaves.start * width + offset..leaves.end * width], width }
    }

    #[inline(always)]
    fn look_up(self, index: &Lanes<u32>, found: &mut Lanes) {
        for lane in 0..TILE {
            found[lane] = self.values[index[lane] as usize * self.width];
        }
    }
}
