//! Leaves without their zeros. A forest's leaf seldom holds more than one of many classes.

use super::ensemble::{Ensemble, Tree};

/// A value and its place among those of its leaf.
pub(super) type Entry = (usize, f64);

pub(super) struct SparseLeaves {
    /// Each leaf's first entry, and then their number.
    firsts: Vec<u32>,
    entries: Vec<Entry>,
}

impl SparseLeaves {
    /// Returns nothing unless taking one leaf away and adding another touches fewer sums this way.
    pub(super) fn of(ensemble: &Ensemble) -> Option<Self> {
        let n_entries = ensemble.leaves.iter().filter(|&&value| value != 0.0).count();
        if 2 * n_entries >= ensemble.leaves.len() || u32::try_from(n_entries).is_err() {
            return None;
        }
        let (mut firsts, mut entries) = (vec![0], Vec::with_capacity(n_entries));
        for leaf in ensemble.leaves.chunks_exact(ensemble.width) {
            entries.extend(leaf.iter().copied().enumerate().filter(|&(_, value)| value != 0.0));
            firsts.push(entries.len() as u32);
        }
        Some(Self { firsts, entries })
    }

    #[inline(always)]
    pub(super) fn of_leaf(&self, leaf: usize) -> &[Entry] {
        &self.entries[self.firsts[leaf] as usize..self.firsts[leaf + 1] as usize]
    }

    /// All that is read of one tree.
    pub(super) fn of_tree(&self, tree: &Tree) -> (&[u32], &[Entry]) {
        let firsts = &self.firsts[tree.leaves.start..=tree.leaves.end];
        (firsts, &self.entries[firsts[0] as usize..firsts[firsts.len() - 1] as usize])
    }
}
