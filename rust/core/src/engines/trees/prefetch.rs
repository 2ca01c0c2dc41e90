//! Gets what a kernel will read into the cache.
#![allow(unsafe_code)]

use super::ensemble::{Ensemble, Tree};
use super::sparse_leaves::SparseLeaves;

const CACHE_BYTES: usize = 384 << 10;
const LINE: usize = 64;

/// Starts to fetch a value that will soon be read, without waiting for it.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn prefetch<T: ?Sized>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of_val(value)).step_by(LINE) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let line = std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset);
        // SAFETY: a prefetch never faults, and every x86-64 processor has it.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line) };
    }
}

/// Reads a tree in order, so that its walks do not wait for memory at every step. That is wasted
/// on a forest that stays in the cache, and on a tree that would not.
pub(super) fn warm(ensemble: &Ensemble, tree: &Tree, sparse: Option<&SparseLeaves>) {
    let (splits, width) = (&ensemble.splits[tree.splits.clone()], ensemble.width);
    let leaves = if sparse.is_some() { 0..0 } else { tree.leaves.clone() };
    let dense = &ensemble.leaves[leaves.start * width..leaves.end * width];
    let (firsts, entries) = sparse.map(|sparse| sparse.of_tree(tree)).unwrap_or_default();
    let bytes =
        size_of_val(splits) + size_of_val(dense) + size_of_val(firsts) + size_of_val(entries);
    if size_of_val(&ensemble.splits[..]) > CACHE_BYTES && bytes <= CACHE_BYTES {
        read(splits, |split| split.slot.into());
        read(dense, |value| value.to_bits());
        read(firsts, |&first| first.into());
        read(entries, |&(offset, _)| offset as u64);
    }
}

fn read<T>(values: &[T], word: impl Fn(&T) -> u64) {
    let words = values.iter().step_by(LINE / size_of::<T>()).map(word);
    std::hint::black_box(words.fold(0, u64::wrapping_add));
}
