//! What each part of an ensemble adds for the untouched rows, and how a swap replaces some parts.
//!
//! A *part* is whatever a kernel evaluates at once: a tree, or a piece of one.

use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::Trees;
use crate::lanes::{Lanes, TILE, load};

/// A value for each row of a tile.
pub(super) type Totals<S> = [f64x8<S>; TILE / 8];

/// A worker's scratch space for one part: its terms, and what the kernel keeps of its leaves.
pub(super) fn bytes_per_part(width: usize) -> usize {
    2 * size_of::<Lanes<u32>>() + width * size_of::<Lanes>()
}

/// The rules of one part that read one feature.
pub(super) struct Visit {
    pub(super) part: usize,
    pub(super) rules: Range<usize>,
}

pub(super) struct Terms<'a> {
    trees: &'a Trees,
    /// The parts that feed each run of as many outputs as a leaf has values.
    banks: &'a [Range<usize>],
    /// What each part adds to each of its outputs.
    pub(super) own: Vec<Lanes>,
    /// The sum of those for each output.
    pub(super) totals: Vec<Lanes>,
}

impl<'a> Terms<'a> {
    pub(super) fn new(trees: &'a Trees, banks: &'a [Range<usize>]) -> Self {
        let n_parts = banks.last().map_or(0, |bank| bank.end);
        let own = vec![Lanes::default(); n_parts * trees.ensemble.width];
        Self { trees, banks, own, totals: vec![Lanes::default(); trees.ensemble.n_outputs()] }
    }

    /// Fills `totals` from `own`.
    #[inline(always)]
    pub(super) fn add_up<S: Simd, const FLOAT32: bool>(&mut self, simd: S) {
        let width = self.trees.ensemble.width;
        for output in 0..self.totals.len() {
            let mut totals = [Lanes::splat(self.trees.place(output).0)];
            let bank = self.banks[output / width].clone();
            self.add_to_each::<S, FLOAT32>(simd, &mut totals, bank, output % width);
            self.totals[output] = totals[0];
        }
    }

    /// Appends to `raw` one output's sums in each pass, but for what is added at their end.
    ///
    /// `add_swapped` adds what a visited part gives in each pass. The others add their own terms.
    #[inline(always)]
    pub(super) fn replace<S: Simd, const IN_ORDER: bool, const FLOAT32: bool>(
        &self,
        simd: S,
        (output, n_passes): (usize, usize),
        visits: &[Visit],
        raw: &mut Vec<Lanes>,
        mut add_swapped: impl FnMut(&Visit, &mut [Lanes]),
    ) {
        let width = self.trees.ensemble.width;
        let (bank, offset) = (&self.banks[output / width], output % width);
        let visits = &visits[visits.partition_point(|visit| visit.part < bank.start)
            ..visits.partition_point(|visit| visit.part < bank.end)];
        // In order, the parts before this one have been added.
        let mut next = visits.first().map_or(bank.end, |visit| visit.part);
        let mut shared = [Lanes::splat(self.trees.place(output).0)];
        if IN_ORDER {
            self.add_to_each::<S, FLOAT32>(simd, &mut shared, bank.start..next, offset);
        } else {
            let mut totals: Totals<S> = load(simd, &self.totals[output]);
            for visit in visits {
                let terms: Totals<S> = load(simd, &self.own[visit.part * width + offset]);
                for at in 0..TILE / 8 {
                    totals[at] -= terms[at];
                }
            }
            shared[0] = Lanes::store(totals);
        }
        let first = raw.len();
        raw.resize(first + n_passes, shared[0]);
        let passes = &mut raw[first..];
        for visit in visits {
            if IN_ORDER {
                self.add_to_each::<S, FLOAT32>(simd, passes, next..visit.part, offset);
                next = visit.part + 1;
            }
            add_swapped(visit, passes);
        }
        if IN_ORDER {
            self.add_to_each::<S, FLOAT32>(simd, passes, next..bank.end, offset);
        }
    }

    #[inline(always)]
    fn add_to_each<S: Simd, const FLOAT32: bool>(
        &self,
        simd: S,
        passes: &mut [Lanes],
        parts: Range<usize>,
        offset: usize,
    ) {
        // Eight registers of sums hide the latency of an addition, and more would spill.
        match S::f64s::LEN {
            _ if parts.is_empty() => {}
            8.. => self.add_in_runs::<S, FLOAT32, 8>(simd, passes, &parts, offset),
            _ => self.add_in_runs::<S, FLOAT32, 4>(simd, passes, &parts, offset),
        }
    }

    #[inline(always)]
    fn add_in_runs<S: Simd, const FLOAT32: bool, const N: usize>(
        &self,
        simd: S,
        passes: &mut [Lanes],
        parts: &Range<usize>,
        offset: usize,
    ) {
        let width = self.trees.ensemble.width;
        let own = &self.own[parts.start * width + offset..parts.end * width];
        for totals in passes {
            for first in (0..TILE).step_by(8 * N) {
                let (mut sums, mut at) = (run::<S, N>(simd, totals, first), 0);
                while let Some(terms) = own.get(at) {
                    sums = add_all::<S, FLOAT32, N>(sums, run(simd, terms, first));
                    at += width;
                }
                for at in 0..N {
                    sums[at].store_slice(&mut totals[first + 8 * at..][..8]);
                }
            }
        }
    }
}

/// The `8 * N` lanes from `first` on.
#[inline(always)]
pub(super) fn run<S: Simd, const N: usize>(simd: S, lanes: &Lanes, first: usize) -> [f64x8<S>; N] {
    let mut vectors = [f64x8::splat(simd, 0.0); N];
    for at in 0..N {
        vectors[at] = f64x8::from_slice(simd, &lanes[first + 8 * at..][..8]);
    }
    vectors
}

#[inline(always)]
pub(super) fn add_all<S: Simd, const FLOAT32: bool, const N: usize>(
    mut totals: [f64x8<S>; N],
    terms: [f64x8<S>; N],
) -> [f64x8<S>; N] {
    for at in (0..N).step_by(2) {
        let (low, high) = (totals[at] + terms[at], totals[at + 1] + terms[at + 1]);
        (totals[at], totals[at + 1]) = if FLOAT32 { low.narrow(high).widen() } else { (low, high) };
    }
    totals
}
