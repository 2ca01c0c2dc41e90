//! A chain of swaps through deep trees, with one walk for all rows, donors and steps of a square.
//!
//! A row whose own value fails a split on the way to a node can reach that node only once the
//! split's feature has been swapped. A donor whose value fails lets it do so only before. So each
//! row has a first step for the node and each donor a last one, and the walk ends where no row's
//! first comes before any donor's last.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i32x8};
use fearless_simd_macros::simd;

use super::super::Trees;
use super::super::ensemble::LEAF;
use super::{add_up_steps, load_keys};
use crate::donors::{SIDE, Square};
use crate::engines::SquareWorker;
use crate::lanes::Lanes;

/// A node, with each row's first and each donor's last step there.
#[derive(Clone, Copy)]
struct Visit {
    node: u32,
    firsts: [i32; SIDE],
    lasts: [i32; SIDE],
}

pub(super) struct DeepChains<'a> {
    trees: &'a Trees,
    owners: Vec<Option<usize>>,
    keys: Vec<Lanes<i32>>,
    /// For each slot, the last step at which it has the row's own key.
    last_own: Vec<i32>,
    /// The nodes of one tree, level by level.
    visits: Vec<Visit>,
    leaves: Vec<Visit>,
}

impl<'a> DeepChains<'a> {
    /// Takes the feature of each slot.
    pub(super) fn new(trees: &'a Trees, owners: Vec<Option<usize>>) -> Self {
        Self {
            trees,
            owners,
            keys: Vec::new(),
            last_own: Vec::new(),
            visits: Vec::new(),
            leaves: Vec::new(),
        }
    }

    #[simd]
    fn fill<S: Simd>(&mut self, simd: S, square: &Square, raw: &mut [Lanes], n_steps: usize) {
        load_keys(self.trees, square, &mut self.keys);
        let ensemble = &self.trees.ensemble;
        for tree in &ensemble.trees {
            let n_leaves = self.walk(
                simd,
                Visit { node: tree.root, firsts: [0; SIDE], lasts: [n_steps as i32 - 1; SIDE] },
            );
            let rises = &mut raw[tree.first_output * n_steps..];
            for &Visit { node, firsts, lasts } in &self.leaves[..n_leaves] {
                let (values, mut lanes) = (ensemble.leaf((node & !LEAF) as usize), 0_u64);
                for donor in 0..SIDE {
                    let reach = i32x8::simd_from(simd, firsts).simd_le(lasts[donor]);
                    lanes |= reach.to_bitmask() << (SIDE * donor);
                }
                while lanes != 0 {
                    let lane = lanes.trailing_zeros() as usize;
                    lanes &= lanes - 1;
                    let (first, end) =
                        (firsts[lane % SIDE] as usize, lasts[lane / SIDE] as usize + 1);
                    for (offset, value) in values.iter().enumerate() {
                        rises[offset * n_steps + first][lane] += value;
                        // Past the last step there is nothing to take the value from.
                        let (end, value) = if end < n_steps { (end, *value) } else { (first, 0.0) };
                        rises[offset * n_steps + end][lane] -= value;
                    }
                }
            }
        }
        add_up_steps(self.trees, raw, n_steps);
    }

    /// Lists the leaves that some row reaches with some donor, and returns how many they are.
    ///
    /// A child is always written, and kept only by counting it, which leaves no branch to guess.
    #[inline(always)]
    fn walk<S: Simd>(&mut self, simd: S, root: Visit) -> usize {
        let Self { trees, keys, last_own, visits, leaves, .. } = self;
        let is_leaf = |visit: &Visit| visit.node & LEAF != 0;
        for list in [&mut *visits, &mut *leaves] {
            list.resize(list.len().max(1), root);
            list[0] = root;
        }
        let (mut next, mut n_visits, mut n_leaves) =
            (0, usize::from(!is_leaf(&root)), usize::from(is_leaf(&root)));
        while next < n_visits {
            if visits.len() < n_visits + 2 || leaves.len() < n_leaves + 2 {
                visits.resize(visits.len().max(2 * n_visits + 2), root);
                leaves.resize(leaves.len().max(2 * n_leaves + 2), root);
            }
            let Visit { node, firsts, lasts } = visits[next];
            next += 1;
            let split = &trees.ensemble.splits[node as usize];
            let (slot, mut threshold) = (split.slot as usize, split.threshold);
            let mut keys: [i32; 2 * SIDE] = keys[slot].as_chunks().0[0];
            if trees.slots[slot].n_categories > 0 {
                (keys, threshold) = (keys.map(|key| trees.ensemble.in_set(split, key).into()), 0);
            }
            let row_goes_right = i32x8::from_slice(simd, &keys[..SIDE]).simd_gt(threshold);
            let donor_goes_right = i32x8::from_slice(simd, &keys[SIDE..]).simd_gt(threshold);
            let (firsts, lasts) = (i32x8::simd_from(simd, firsts), i32x8::simd_from(simd, lasts));
            let later = firsts.max(i32x8::splat(simd, last_own[slot] + 1));
            let sooner = lasts.min(i32x8::splat(simd, last_own[slot]));
            let sides = [
                (row_goes_right.select(later, firsts), donor_goes_right.select(sooner, lasts)),
                (row_goes_right.select(firsts, later), donor_goes_right.select(lasts, sooner)),
            ];
            for side in 0..2 {
                let child = Visit {
                    node: split.children[side],
                    firsts: *sides[side].0,
                    lasts: *sides[side].1,
                };
                let is_reached = sides[side].0.simd_le(sides[side].1.reduce_max()).any_true();
                (visits[n_visits], leaves[n_leaves]) = (child, child);
                n_visits += usize::from(is_reached & !is_leaf(&child));
                n_leaves += usize::from(is_reached & is_leaf(&child));
            }
        }
        n_leaves
    }
}

impl SquareWorker for DeepChains<'_> {
    fn predict(&mut self, square: &Square, order: &[usize], raw: &mut Vec<Lanes>) {
        let mut places = vec![0; order.len()];
        for (place, &feature) in order.iter().enumerate() {
            places[feature] = place;
        }
        let last_own =
            |owner: &Option<usize>| owner.map_or(order.len(), |feature| places[feature]) as i32;
        self.last_own = self.owners.iter().map(last_own).collect();
        raw.clear();
        raw.resize(self.trees.ensemble.n_outputs() * (order.len() + 1), Lanes::default());
        dispatch!(self.trees.level, simd => self.fill(simd, square, raw, order.len() + 1));
    }
}
