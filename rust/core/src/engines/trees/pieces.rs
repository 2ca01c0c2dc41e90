//! Trees cut into pieces of 32 leaves, in which each column's key rules out some leaves.
//!
//! A row's leaf is the only one that no column rules out. In the other pieces of its tree none
//! is left, and those pieces add nothing.

use std::ops::Range;

use super::Slot;
use super::ensemble::{Ensemble, LEAF, Tree};
use super::parts::SlotRule;
use super::split::Split;

pub(super) const LEAVES: usize = 32;
/// A categorical rule with more steps than this is faster as a table.
const MAX_STEPS: usize = 16;

/// Keys above `threshold` allow the leaves in `mask`, until a later step says otherwise.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) threshold: i32,
    pub(super) mask: u32,
}

/// The leaves of a piece that one slot's key allows. The first leaf is the highest bit.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub(super) slot: u32,
    /// The mask of the lowest keys or, without steps, where a mask for every key starts.
    pub(super) first: u32,
    pub(super) first_step: u32,
    pub(super) n_steps: u32,
}

impl SlotRule for Rule {
    fn slot(&self) -> usize {
        self.slot as usize
    }

    fn with_slot(self, slot: usize) -> Self {
        Self { slot: slot as u32, ..self }
    }

    fn n_thresholds(&self) -> usize {
        self.n_steps as usize
    }
}

/// The values of a piece's leaves, for one output.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Values {
    /// The low halves of the values and then the high halves, for permuting in registers.
    pub(super) halves: [[u32; LEAVES]; 2],
    /// The values and then a zero, for when no leaf is left.
    pub(super) whole: [f64; LEAVES + 1],
}

#[derive(Default)]
pub(super) struct Pieces {
    /// Each piece's range of `rules`. Pieces are in the order of their trees.
    pub(super) ranges: Vec<Range<usize>>,
    /// The pieces that feed each run of as many outputs as a leaf has values.
    pub(super) banks: Vec<Range<usize>>,
    pub(super) rules: Vec<Rule>,
    pub(super) steps: Vec<Step>,
    pub(super) tables: Vec<u32>,
    /// As many for each piece as a leaf has values.
    pub(super) values: Vec<Values>,
}

/// A split with the leaves of a piece that stay possible on its left and on its right.
struct Cut<'a> {
    split: &'a Split,
    allowed: [u32; 2],
}

impl Pieces {
    pub(super) fn cut(ensemble: &Ensemble, slots: &[Slot]) -> Self {
        let mut this = Self::default();
        let mut trees = ensemble.trees.iter().peekable();
        for first_output in (0..ensemble.intercepts.len()).step_by(ensemble.width) {
            let first_piece = this.ranges.len();
            while let Some(tree) = trees.next_if(|tree| tree.first_output == first_output) {
                let bounds = leaf_bounds(ensemble, tree);
                for first in tree.leaves.clone().step_by(LEAVES) {
                    let leaves = first..tree.leaves.end.min(first + LEAVES);
                    this.add_piece(
                        ensemble,
                        slots,
                        &ensemble.splits[tree.splits.clone()],
                        &bounds,
                        leaves,
                    );
                }
            }
            this.banks.push(first_piece..this.ranges.len());
        }
        this
    }

    #[inline(always)]
    pub(super) fn steps_of(&self, rule: &Rule) -> &[Step] {
        &self.steps[rule.first_step as usize..][..rule.n_steps as usize]
    }

    fn add_piece(
        &mut self,
        ensemble: &Ensemble,
        slots: &[Slot],
        splits: &[Split],
        bounds: &[[usize; 3]],
        leaves: Range<usize>,
    ) {
        let from = |leaf: usize| {
            (u64::from(u32::MAX) >> (leaf.clamp(leaves.start, leaves.end) - leaves.start)) as u32
        };
        let between = |start, end| from(start) & !from(end);
        let all = between(leaves.start, leaves.end);
        let mut cuts: Vec<Cut> = (splits.iter().zip(bounds))
            .map(|(split, &[start, middle, end])| Cut {
                split,
                allowed: [all & !between(middle, end), all & !between(start, middle)],
            })
            .filter(|cut| cut.allowed != [all; 2])
            .collect();
        cuts.sort_unstable_by_key(|cut| (cut.split.slot, cut.split.threshold));
        let first_rule = self.rules.len();
        for cuts in cuts.chunk_by(|a, b| a.split.slot == b.split.slot) {
            match slots[cuts[0].split.slot as usize].n_categories {
                0 => self.add_numeric_rule(cuts),
                n_keys => self.add_categorical_rule(ensemble, cuts, n_keys),
            }
        }
        self.ranges.push(first_rule..self.rules.len());
        for output in 0..ensemble.width {
            let mut values = Values { halves: [[0; LEAVES]; 2], whole: [0.0; LEAVES + 1] };
            for (index, leaf) in leaves.clone().enumerate() {
                let value = ensemble.leaf(leaf)[output];
                values.whole[index] = value;
                values.halves[0][index] = value.to_bits() as u32;
                values.halves[1][index] = (value.to_bits() >> 32) as u32;
            }
            self.values.push(values);
        }
    }

    /// Takes one slot's cuts, with ascending thresholds.
    fn add_numeric_rule(&mut self, cuts: &[Cut]) {
        let mask_above = |threshold: i32| {
            let side = |cut: &Cut| cut.allowed[usize::from(cut.split.threshold <= threshold)];
            cuts.iter().fold(u32::MAX, |mask, cut| mask & side(cut))
        };
        let (first, first_step) = (mask_above(i32::MIN), self.steps.len());
        for same in cuts.chunk_by(|a, b| a.split.threshold == b.split.threshold) {
            let threshold = same[0].split.threshold;
            self.steps.push(Step { threshold, mask: mask_above(threshold) });
        }
        self.add_rule(cuts, first, first_step);
    }

    fn add_categorical_rule(&mut self, ensemble: &Ensemble, cuts: &[Cut], n_keys: usize) {
        let mask_of = |key: i32| {
            let side = |cut: &Cut| cut.allowed[usize::from(ensemble.in_set(cut.split, key))];
            cuts.iter().fold(u32::MAX, |mask, cut| mask & side(cut))
        };
        let masks: Vec<u32> = (0..n_keys as i32).map(mask_of).collect();
        let first_step = self.steps.len();
        let changes = (0..).zip(masks.windows(2)).filter(|(_, pair)| pair[0] != pair[1]);
        self.steps.extend(changes.map(|(threshold, pair)| Step { threshold, mask: pair[1] }));
        if (1..=MAX_STEPS).contains(&(self.steps.len() - first_step)) {
            self.add_rule(cuts, masks[0], first_step);
        } else {
            self.steps.truncate(first_step);
            self.add_rule(cuts, self.tables.len() as u32, first_step);
            self.tables.extend(masks);
        }
    }

    fn add_rule(&mut self, cuts: &[Cut], first: u32, first_step: usize) {
        let (slot, n_steps) = (cuts[0].split.slot, (self.steps.len() - first_step) as u32);
        self.rules.push(Rule { slot, first, first_step: first_step as u32, n_steps });
    }
}

/// For each split: its first leaf, the first leaf on its right, and the end of its leaves.
fn leaf_bounds(ensemble: &Ensemble, tree: &Tree) -> Vec<[usize; 3]> {
    let mut bounds = vec![[0; 3]; tree.splits.len()];
    for index in tree.splits.clone().rev() {
        let [left, right] = ensemble.splits[index].children.map(|child| {
            let at = (child & !LEAF) as usize;
            if child & LEAF == 0 { bounds[at - tree.splits.start] } else { [at, at, at + 1] }
        });
        bounds[index - tree.splits.start] = [left[0], right[0], right[2]];
    }
    bounds
}
