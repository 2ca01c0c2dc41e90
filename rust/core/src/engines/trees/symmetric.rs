//! The kernel for symmetric trees, which make the same test at every split of a level.
//!
//! A leaf's index has one bit for each level, and a swap replaces only the bits of its feature.
//! With `k` levels on one column, a row can reach just `k + 1` leaves whoever its donor is. Those
//! are looked up once, and each pass chooses among them by comparing the donor's key.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x8};
use fearless_simd_macros::simd;

use super::Trees;
use super::ensemble::{Ensemble, LEAF, Tree};
use super::sums::Sums;
use super::terms::{Terms, Visit, add_all, run};
use crate::donors::{Donors, Lenders};
use crate::engines::Worker;
use crate::lanes::{Lanes, Rows, TILE};

/// One level's test: keys above the threshold set this bit of the leaf's index.
#[derive(Clone, Copy)]
struct Rule {
    slot: usize,
    threshold: i32,
    bit: u32,
}

/// An ensemble of symmetric trees.
pub(super) struct Levels {
    /// The rules of each tree.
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
    (nodes.len() == tree.leaves.len()).then_some(rules)
}

/// One feature of the layer.
struct Feature {
    slots: Vec<usize>,
    visits: Vec<Visit>,
    /// Each visit's rules by slot and threshold. Their slots count within `slots`.
    rules: Vec<Rule>,
}

pub(super) struct SymmetricWorker<'a> {
    trees: &'a Trees,
    levels: &'a Levels,
    features: Vec<Feature>,
    /// The tile's keys in each slot.
    keys: Vec<Lanes<i32>>,
    /// The index of each row's own leaf in each tree.
    indices: Vec<Lanes<u32>>,
    terms: Terms<'a>,
    /// The keys that the current feature borrows, by slot and pass. They are as wide as the
    /// values, so that a comparison's lanes are those of the choice.
    lent: Vec<Lanes>,
    raw: Vec<Lanes>,
}

impl<'a> SymmetricWorker<'a> {
    pub(super) fn new(trees: &'a Trees, levels: &'a Levels, layer: Vec<Vec<usize>>) -> Self {
        let owners = trees.owners(&layer);
        let new = |slots| Feature { slots, visits: Vec::new(), rules: Vec::new() };
        let mut features: Vec<Feature> = layer.into_iter().map(new).collect();
        for (part, rules) in levels.rules.iter().enumerate() {
            let owned =
                |rule: &Rule| owners[rule.slot].map(|(at, slot)| (at, Rule { slot, ..*rule }));
            let mut rules: Vec<_> = rules.iter().filter_map(owned).collect();
            rules.sort_by_key(|&(feature, rule)| (feature, rule.slot, rule.threshold));
            for unit in rules.chunk_by(|a, b| a.0 == b.0) {
                let Feature { visits, rules, .. } = &mut features[unit[0].0];
                visits.push(Visit { part, rules: rules.len()..rules.len() + unit.len() });
                rules.extend(unit.iter().map(|&(_, rule)| rule));
            }
        }
        Self {
            trees,
            levels,
            features,
            keys: vec![Lanes::default(); trees.slots.len()],
            indices: vec![Lanes::default(); levels.rules.len()],
            terms: Terms::new(trees, &levels.banks),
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
        for (tree, rules) in self.levels.rules.iter().enumerate() {
            let mut index = Lanes::default();
            for &Rule { slot, threshold, bit } in rules {
                let keys = &self.keys[slot];
                index.update(|lane, index| index | if keys[lane] > threshold { bit } else { 0 });
            }
            self.indices[tree] = index;
            for (offset, own) in self.terms.own[tree * width..][..width].iter_mut().enumerate() {
                Leaves::of(&trees.ensemble, tree, offset).look_up(&index, own);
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
        let (trees, n_passes) = (self.trees, donors.len());
        let Feature { slots, visits, rules } = &self.features[feature];
        self.lent.resize(slots.len() * n_passes, Lanes::default());
        for (&slot, lent) in slots.iter().zip(self.lent.chunks_exact_mut(n_passes)) {
            for (donors, lent) in donors.iter().zip(lent) {
                let keys = donors.lend(&self.keys[slot], |rows| trees.keys(slot, rows));
                lent.update(|lane, _| f64::from(keys[lane]));
            }
        }
        self.raw.clear();
        let mut reached = [Lanes::default(); MOST_CHOICES];
        for output in 0..trees.ensemble.n_outputs() {
            let (width, offset) = (trees.ensemble.width, output % trees.ensemble.width);
            self.terms.replace::<S, IN_ORDER, FLOAT32>(
                simd,
                (output, n_passes),
                visits,
                &mut self.raw,
                #[inline(always)]
                |visit, passes| {
                    let swap = Swap {
                        leaves: Leaves::of(&trees.ensemble, visit.part, offset),
                        rules: &rules[visit.rules.clone()],
                        index: &self.indices[visit.part],
                        own: &self.terms.own[visit.part * width + offset],
                        lent: &self.lent,
                    };
                    swap.add_to::<S, FLOAT32>(simd, passes, &mut reached);
                },
            );
            finish(&mut self.raw[output * n_passes..], trees.place(output).1);
        }
    }

    fn start(&mut self, rows: &Rows) {
        dispatch!(self.trees.level, simd => match self.trees.sums {
            Sums::InOrderFloat32 => self.sweep::<_, true>(simd, rows),
            Sums::InOrder | Sums::AnyOrder => self.sweep::<_, false>(simd, rows),
        });
    }
}

impl Worker for SymmetricWorker<'_> {
    fn baseline(&mut self, rows: &Rows) -> Vec<Lanes> {
        self.start(rows);
        let mut raw = self.terms.totals.clone();
        for (output, raw) in raw.chunks_mut(1).enumerate() {
            finish(raw, self.trees.place(output).1);
        }
        raw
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

#[inline(always)]
fn finish(passes: &mut [Lanes], last: f64) {
    for totals in passes {
        totals.update(|_, sum| sum + last);
    }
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

/// Beyond this many leaves to choose from, a look-up in each pass is about as fast.
const MOST_CHOICES: usize = 5;

/// One feature's swaps in one tree.
struct Swap<'a> {
    leaves: Leaves<'a>,
    rules: &'a [Rule],
    index: &'a Lanes<u32>,
    own: &'a Lanes,
    lent: &'a [Lanes],
}

impl Swap<'_> {
    /// Adds the leaves of each pass to its sums. `reached` is scratch space.
    #[inline(always)]
    fn add_to<S: Simd, const FLOAT32: bool>(
        &self,
        simd: S,
        passes: &mut [Lanes],
        reached: &mut [Lanes; MOST_CHOICES],
    ) {
        match self.rules {
            [_] => self.choose::<S, FLOAT32, 1>(simd, passes, reached),
            [first, .., last] if first.slot == last.slot && self.rules.len() < MOST_CHOICES => {
                match self.rules.len() {
                    2 => self.choose::<S, FLOAT32, 2>(simd, passes, reached),
                    3 => self.choose::<S, FLOAT32, 3>(simd, passes, reached),
                    _ => self.choose::<S, FLOAT32, 4>(simd, passes, reached),
                }
            }
            _ => self.look_up_each::<S, FLOAT32>(simd, passes, &mut reached[0]),
        }
    }

    /// Each row's index without the feature's bits.
    #[inline(always)]
    fn others(&self) -> Lanes<u32> {
        let bits = self.rules.iter().fold(0, |bits, rule| bits | rule.bit);
        Lanes::from_fn(|lane| self.index[lane] & !bits)
    }

    /// For `K` rules on one slot.
    #[simd]
    fn choose<S: Simd, const FLOAT32: bool, const K: usize>(
        &self,
        simd: S,
        passes: &mut [Lanes],
        reached: &mut [Lanes; MOST_CHOICES],
    ) {
        let rules = &self.rules[..K];
        if let [Rule { bit, .. }] = *rules {
            // One of the two leaves is the row's own.
            let [left, right, other, ..] = reached;
            self.leaves.look_up(&Lanes::from_fn(|lane| self.index[lane] ^ bit), other);
            for lane in 0..TILE {
                let (own, other) = (self.own[lane], other[lane]);
                (left[lane], right[lane]) =
                    if self.index[lane] & bit == 0 { (own, other) } else { (other, own) };
            }
        } else {
            let mut index = self.others();
            self.leaves.look_up(&index, &mut reached[0]);
            for (rule, reached) in rules.iter().zip(&mut reached[1..]) {
                index.update(|_, index| index | rule.bit);
                self.leaves.look_up(&index, reached);
            }
        }
        let lent = &self.lent[rules[0].slot * passes.len()..][..passes.len()];
        let thresholds: [f64; K] = std::array::from_fn(|at| f64::from(rules[at].threshold));
        for first in (0..TILE).step_by(16) {
            let lowest = run::<S, 2>(simd, &reached[0], first);
            let mut higher = [lowest; K];
            for rule in 0..K {
                higher[rule] = run(simd, &reached[rule + 1], first);
            }
            for (totals, keys) in passes.iter_mut().zip(lent) {
                let (keys, mut values) = (run::<S, 2>(simd, keys, first), lowest);
                for rule in 0..K {
                    for at in 0..2 {
                        let above = keys[at].simd_gt(thresholds[rule]);
                        values[at] = above.select(higher[rule][at], values[at]);
                    }
                }
                add_at::<S, FLOAT32>(simd, totals, first, values);
            }
        }
    }

    #[simd]
    fn look_up_each<S: Simd, const FLOAT32: bool>(
        &self,
        simd: S,
        passes: &mut [Lanes],
        found: &mut Lanes,
    ) {
        let (others, n_passes) = (self.others(), passes.len());
        for (pass, totals) in passes.iter_mut().enumerate() {
            let mut index = others;
            for &Rule { slot, threshold, bit } in self.rules {
                let (keys, threshold) = (&self.lent[slot * n_passes + pass], f64::from(threshold));
                index.update(|lane, index| index | if keys[lane] > threshold { bit } else { 0 });
            }
            self.leaves.look_up(&index, found);
            for first in (0..TILE).step_by(16) {
                add_at::<S, FLOAT32>(simd, totals, first, run(simd, found, first));
            }
        }
    }
}

#[inline(always)]
fn add_at<S: Simd, const FLOAT32: bool>(
    simd: S,
    totals: &mut Lanes,
    first: usize,
    values: [f64x8<S>; 2],
) {
    let sums = add_all::<S, FLOAT32, 2>(run(simd, totals, first), values);
    for at in 0..2 {
        sums[at].store_slice(&mut totals[first + 8 * at..][..8]);
    }
}
