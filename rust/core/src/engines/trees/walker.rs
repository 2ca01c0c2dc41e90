//! Path branching: the leaves that a tile's rows and their swaps reach in one tree.
//!
//! Each row walks a tree once. At each split on its path, the donors that go the other way enter
//! the sibling subtree together, as a bit set that divides only at splits on that feature. The
//! walks of a tile advance one level at a time, so their memory accesses overlap and no branch
//! depends on the data.
#![allow(unsafe_code)]

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use super::Trees;
use super::ensemble::{LEAF, Tree};
use super::layer::Layer;
use super::split::Split;
use super::sums::Eight;
use super::walks::{List, Walk, push};
use crate::donors::Donors;
use crate::engines::TILE_PASSES;
use crate::lanes::{Lanes, Rows, TILE};

/// A walk has 16 bits for its feature and row. One feature number means "none".
const MAX_FEATURES: usize = (1 << 16) / TILE - 1;

pub(super) fn layer_size(n_outputs: usize, bytes: usize) -> usize {
    let per_feature = TILE * (size_of::<Lent>() + 2 * n_outputs * size_of::<Eight>());
    (bytes / per_feature).clamp(1, MAX_FEATURES)
}

/// The keys that one row borrows in one slot, by pass.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Lent([i32; TILE_PASSES]);

/// Where a slot's donors are.
#[derive(Clone, Copy)]
struct Owner {
    /// The first cell of its feature.
    first_cell: u32,
    /// Its first entry of `lent`.
    first_lent: u32,
}

/// Where rows and swaps end up in one tree.
#[derive(Clone, Copy)]
pub(super) struct Reached<'a> {
    /// Each row's own leaf.
    pub(super) own: &'a Lanes<u32>,
    /// The [`Walk`]s that stand at another leaf.
    pub(super) walks: &'a [u64],
    /// For each cell, the passes that reach the row's own leaf.
    pub(super) on_path: &'a [u16],
}

pub(super) struct Walker<'a> {
    trees: &'a Trees,
    /// The slots of each feature.
    layer: Vec<Vec<usize>>,
    owners: Vec<Owner>,
    /// The tile's keys in each slot.
    keys: Vec<Lanes<i32>>,
    lent: Vec<Lent>,
    /// For each cell, the passes that are still on the row's own path.
    on_path: Vec<u16>,
    /// Each row's own leaf in the current tree.
    leaves: Lanes<u32>,
    walking: List,
    forking: List,
    arrived: List,
}

impl<'a> Walker<'a> {
    pub(super) fn new(trees: &'a Trees, Layer { slots: layer, .. }: Layer) -> Self {
        assert!(layer.len() <= MAX_FEATURES);
        // Slots outside the layer share a feature that has no passes.
        let outside = Owner { first_cell: (layer.len() * TILE) as u32, first_lent: 0 };
        let mut owners = vec![outside; trees.slots.len()];
        let mut n_lent = TILE;
        for (feature, slots) in layer.iter().enumerate() {
            for &slot in slots {
                owners[slot] =
                    Owner { first_cell: (feature * TILE) as u32, first_lent: n_lent as u32 };
                n_lent += TILE;
            }
        }
        // Each pass of a cell is in one walk at most, and a path meets few features. The rest is
        // for writes past the end.
        let capacity = layer.len().min(trees.ensemble.depth) * TILE * TILE_PASSES + 16;
        let list = || List { walks: vec![0; capacity], len: 0 };
        Self {
            trees,
            owners,
            keys: vec![Lanes::default(); trees.slots.len()],
            lent: vec![Lent::default(); n_lent],
            on_path: vec![0; (layer.len() + 1) * TILE],
            leaves: Lanes::default(),
            walking: list(),
            forking: list(),
            arrived: list(),
            layer,
        }
    }

    /// Takes the loaded rows in these lanes through a tree.
    #[inline(always)]
    pub(super) fn walk<S: Simd, const CATEGORICAL: bool>(
        &mut self,
        simd: S,
        tree: &Tree,
        lanes: &[u8],
        n_passes: usize,
    ) -> Reached<'_> {
        self.on_path[..self.layer.len() * TILE].fill(((1_u32 << n_passes) - 1) as u16);
        if self.layer.is_empty() {
            self.walk_own_paths::<S, CATEGORICAL, false>(simd, tree, lanes);
        } else {
            self.walk_own_paths::<S, CATEGORICAL, true>(simd, tree, lanes);
        }
        self.arrived.len = 0;
        while self.walking.len > 0 {
            self.sort_out(simd);
            self.advance::<CATEGORICAL>();
            self.fork::<S, CATEGORICAL>(simd);
        }
        Reached {
            own: &self.leaves,
            walks: &self.arrived.walks[..self.arrived.len],
            on_path: &self.on_path[..self.layer.len() * TILE],
        }
    }

    #[inline(always)]
    fn view(&self) -> View<'_> {
        View {
            trees: self.trees,
            splits: &self.trees.ensemble.splits,
            owners: &self.owners,
            keys: &self.keys,
            lent: &self.lent,
        }
    }

    /// Finds each row's own leaf, and starts a walk wherever donors leave its path.
    #[inline(always)]
    fn walk_own_paths<S: Simd, const CATEGORICAL: bool, const SWAPS: bool>(
        &mut self,
        simd: S,
        tree: &Tree,
        lanes: &[u8],
    ) {
        let (mut walks, mut on_path) =
            (std::mem::take(&mut self.walking.walks), std::mem::take(&mut self.on_path));
        let (view, mut n_walks) = (self.view(), 0);
        let mut nodes = Lanes::splat(tree.root);
        let mut live = Lanes::default();
        live[..lanes.len()].copy_from_slice(lanes);
        let mut n_live = if tree.root & LEAF == 0 { lanes.len() } else { 0 };
        while n_live > 0 {
            for at in 0..std::mem::take(&mut n_live) {
                let row = usize::from(live[at % TILE]) % TILE;
                let split = view.split(nodes[row] as usize);
                let side = usize::from(view.goes_right::<CATEGORICAL>(split, row));
                if SWAPS {
                    let cell = view.owner(split).first_cell as usize + row;
                    let right = view.lent_go_right::<S, CATEGORICAL>(simd, split, row);
                    // SAFETY: owners hold first cells of `on_path`, which has a tile for each.
                    let staying = unsafe { on_path.get_unchecked_mut(cell) };
                    let leaving = *staying & (right ^ (side as u16).wrapping_neg());
                    *staying ^= leaving;
                    push(
                        &mut walks,
                        &mut n_walks,
                        Walk::new(split.children[side ^ 1], cell, leaving),
                    );
                }
                nodes[row] = split.children[side];
                live[n_live % TILE] = row as u8;
                n_live += usize::from(nodes[row] & LEAF == 0);
            }
        }
        self.leaves = Lanes::from_fn(|row| nodes[row] & !LEAF);
        (self.walking, self.on_path) = (List { walks, len: n_walks }, on_path);
    }

    /// Moves the walks that stand at a leaf or at a fork to their own lists.
    #[inline(always)]
    fn sort_out<S: Simd>(&mut self, simd: S) {
        let (walks, len) = (&mut self.walking.walks[..], self.walking.len);
        let (forks, leaves) = (&mut self.forking.walks[..], &mut self.arrived.walks[..]);
        let (mut n_walks, mut n_forks, mut n_leaves) = (0, 0, self.arrived.len);
        let (width, flags) = (S::u64s::LEN, u64::from(LEAF | Walk::AT_FORK));
        // No list takes a walk with both flags.
        walks[len..len + width].fill(flags);
        for at in (0..len).step_by(width) {
            let vector = S::u64s::from_slice(simd, &walks[at..at + width]);
            let state = vector & flags;
            for (flag, list, len) in [
                (0, &mut *walks, &mut n_walks),
                (Walk::AT_FORK, &mut *forks, &mut n_forks),
                (LEAF, &mut *leaves, &mut n_leaves),
            ] {
                let chosen = state.simd_eq(u64::from(flag));
                vector.compress(chosen).store_slice(&mut list[*len..*len + width]);
                *len += chosen.to_bitmask().count_ones() as usize;
            }
        }
        (self.walking.len, self.forking.len, self.arrived.len) = (n_walks, n_forks, n_leaves);
    }

    /// Takes each walk one level down by the row's own key, or marks it as standing at a fork.
    #[inline(always)]
    fn advance<const CATEGORICAL: bool>(&mut self) {
        let mut walks = std::mem::take(&mut self.walking.walks);
        let view = self.view();
        for walk in &mut walks[..self.walking.len] {
            let (node, cell) = (*walk as u32, Walk(*walk).cell());
            let split = view.split(node as usize);
            let child =
                split.children[usize::from(view.goes_right::<CATEGORICAL>(split, cell % TILE))];
            let at_fork = (view.owner(split).first_cell as usize ^ cell) < TILE;
            let next = std::hint::select_unpredictable(at_fork, node | Walk::AT_FORK, child);
            *walk = *walk >> 32 << 32 | u64::from(next);
        }
        self.walking.walks = walks;
    }

    /// Divides the walks at forks by their donors' keys.
    #[inline(always)]
    fn fork<S: Simd, const CATEGORICAL: bool>(&mut self, simd: S) {
        let (mut walks, mut len) = (std::mem::take(&mut self.walking.walks), self.walking.len);
        let view = self.view();
        for &walk in &self.forking.walks[..self.forking.len] {
            let (walk, cell) = (Walk(walk), Walk(walk).cell());
            let split = view.split(walk.node());
            let right =
                walk.passes() & view.lent_go_right::<S, CATEGORICAL>(simd, split, cell % TILE);
            push(&mut walks, &mut len, Walk::new(split.children[0], cell, walk.passes() ^ right));
            push(&mut walks, &mut len, Walk::new(split.children[1], cell, right));
        }
        self.walking = List { walks, len };
    }

    #[inline(always)]
    pub(super) fn load(&mut self, rows: &Rows) {
        self.trees.load_keys(rows, &mut self.keys);
    }

    /// Takes the keys that the loaded rows borrow.
    #[inline(always)]
    pub(super) fn borrow(&mut self, donors: &Donors) {
        assert!(donors.n_passes() <= TILE_PASSES);
        for (feature, slots) in self.layer.iter().enumerate() {
            for &slot in slots {
                let lent = &mut self.lent[self.owners[slot].first_lent as usize..][..TILE];
                for (pass, donors) in donors.of(feature).iter().enumerate() {
                    let keys = donors.lend(&self.keys[slot], |rows| self.trees.keys(slot, rows));
                    (0..TILE).for_each(|row| lent[row].0[pass] = keys[row]);
                }
            }
        }
    }
}

/// Unchecked reads for the inner loops.
///
/// The builder has checked that every child is a leaf or a split, [`Trees::new`] has given every
/// split a slot, and [`Walker::new`] has made keys, an owner and donors for every slot.
#[derive(Clone, Copy)]
struct View<'a> {
    trees: &'a Trees,
    splits: &'a [Split],
    owners: &'a [Owner],
    keys: &'a [Lanes<i32>],
    lent: &'a [Lent],
}

impl<'a> View<'a> {
    #[inline(always)]
    fn split(self, node: usize) -> &'a Split {
        // SAFETY: callers pass roots and children that are not marked as leaves.
        unsafe { self.splits.get_unchecked(node) }
    }

    #[inline(always)]
    fn owner(self, split: &Split) -> Owner {
        // SAFETY: there is an owner for every slot.
        unsafe { *self.owners.get_unchecked(split.slot as usize) }
    }

    #[inline(always)]
    fn is_categorical<const CATEGORICAL: bool>(self, split: &Split) -> bool {
        CATEGORICAL && self.trees.slots[split.slot as usize].n_categories > 0
    }

    #[inline(always)]
    fn goes_right<const CATEGORICAL: bool>(self, split: &Split, row: usize) -> bool {
        // SAFETY: there are keys for every slot.
        let key = unsafe { self.keys.get_unchecked(split.slot as usize) }[row];
        if self.is_categorical::<CATEGORICAL>(split) {
            return self.trees.ensemble.in_set(split, key);
        }
        key > split.threshold
    }

    /// The passes in which the row's donor goes right.
    #[inline(always)]
    fn lent_go_right<S: Simd, const CATEGORICAL: bool>(
        self,
        simd: S,
        split: &Split,
        row: usize,
    ) -> u16 {
        // SAFETY: every owner has a tile of entries in `lent`, and the row lies within a tile.
        let keys =
            unsafe { self.lent.get_unchecked(self.owner(split).first_lent as usize + row % TILE) };
        if self.is_categorical::<CATEGORICAL>(split) {
            let in_set = |&key: &i32| u16::from(self.trees.ensemble.in_set(split, key));
            return keys.0.iter().rev().fold(0, |passes, key| passes << 1 | in_set(key));
        }
        i32x16::simd_from(simd, keys.0).simd_gt(split.threshold).to_bitmask() as u16
    }
}
