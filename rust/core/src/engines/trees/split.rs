//! One decision of a tree, in the form that all kernels read.

/// A split on keys.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Split {
    /// Larger keys go right. For categories: where the set that goes right starts.
    pub(super) threshold: i32,
    /// Twice the column, plus one if missing values go left, until the engine assigns slots.
    pub(super) slot: u32,
    pub(super) children: [u32; 2],
}
