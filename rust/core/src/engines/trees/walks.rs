//! The work items of the path-branching kernel.

use super::ensemble::MAX_NODES;

/// Some passes of one cell, which is a feature and a row, at one node. From the low bits up it
/// holds the node, the cell and the passes.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct Walk(pub(super) u64);

impl Walk {
    /// Marks a walk that stands at a split on its own feature.
    pub(super) const AT_FORK: u32 = MAX_NODES as u32;

    #[inline(always)]
    pub(super) fn new(node: u32, cell: usize, passes: u16) -> Self {
        Self(u64::from(node) | (cell as u64) << 32 | u64::from(passes) << 48)
    }

    #[inline(always)]
    pub(super) fn node(self) -> usize {
        (self.0 as u32 & (Self::AT_FORK - 1)) as usize
    }

    #[inline(always)]
    pub(super) fn cell(self) -> usize {
        usize::from((self.0 >> 32) as u16)
    }

    #[inline(always)]
    pub(super) fn passes(self) -> u16 {
        (self.0 >> 48) as u16
    }
}

/// A list whose pushes do not branch.
pub(super) struct List {
    pub(super) walks: Vec<u64>,
    pub(super) len: usize,
}

/// Appends a walk unless it has no passes.
#[inline(always)]
pub(super) fn push(walks: &mut [u64], len: &mut usize, walk: Walk) {
    walks[*len] = walk.0;
    *len += usize::from(walk.passes() != 0);
}
