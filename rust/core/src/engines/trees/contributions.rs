//! What each part of an ensemble adds for the untouched rows, and how a swap replaces some parts.

use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::Trees;
use super::prefetch::prefetch;
use crate::lanes::{Lanes, TILE};

/// A worker's scratch space for one part: its contributions, and what the kernel keeps of its leaves.
pub(super) fn bytes_per_part(width: usize) -> usize {
    2 * size_of::<Lanes<u32>>() + width * size_of::<Lanes>()
}

/// The rules of one part that read one feature.
#[derive(Clone)]
pub(super) struct Visit {
    pub(super) part: usize,
    pub(super) rules: Range<usize>,
}

pub(super) struct Contributions<'a> {
    trees: &'a Trees,
    /// The parts that feed each run of as many outputs as a leaf has values.
    banks: &'a [Range<usize>],
    /// What each part adds to each of its outputs.
    pub(super) own: Vec<Lanes>,
    /// The sum of those for each output.
    pub(super) totals: Vec<Lanes>,
}

impl<'a> Contributions<'a> {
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
    /// `add_swapped` adds what a visited part gives in each pass, and is told the visit that comes
    /// next. The others add their own contributions.
    #[inline(always)]
    pub(super) fn replace<S: Simd, const IN_ORDER: bool, const FLOAT32: bool>(
        &self,
        simd: S,
        (output, n_passes): (usize, usize),
        visits: &[Visit],
        raw: &mut Vec<Lanes>,
        mut add_swapped: impl FnMut(&Visit, &Visit, &mut [Lanes]),
    ) {
        let width = self.trees.ensemble.width;
        let (bank, offset) = (&self.banks[output / width], output % width);
        let visits = &visits[visits.partition_point(|visit| visit.part < bank.start)
            ..visits.partition_point(|visit| visit.part < bank.end)];
        let first = raw.len();
        if visits.is_empty() {
            return raw.resize(first + n_passes, self.totals[output]);
        }
        // In order, the parts before this one have been added.
        let mut added = visits[0].part;
        let mut shared = [Lanes::splat(if IN_ORDER { self.trees.place(output).0 } else { 0.0 })];
        if IN_ORDER {
            self.add_to_each::<S, FLOAT32>(simd, &mut shared, bank.start..added, offset);
        }
        raw.resize(first + n_passes, shared[0]);
        let passes = &mut raw[first..];
        // In any order, what the parts that are not visited add.
        let mut rest = self.totals[output];
        for (at, visit) in visits.iter().enumerate() {
            let next = visits.get(at + 1).unwrap_or(visit);
            if IN_ORDER {
                self.add_to_each::<S, FLOAT32>(simd, passes, added..visit.part, offset);
                added = visit.part + 1;
            } else {
                let own = &self.own[visit.part * width + offset];
                rest.update(|lane, sum| sum - own[lane]);
                prefetch(&self.own[next.part * width + offset]);
            }
            add_swapped(visit, next, passes);
        }
        if IN_ORDER {
            self.add_to_each::<S, FLOAT32>(simd, passes, added..bank.end, offset);
        } else {
            for sums in passes {
                sums.update(|lane, sum| sum + rest[lane]);
            }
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
        if parts.is_empty() {
            return;
        }
        let width = self.trees.ensemble.width;
        let own = (&self.own[parts.start * width + offset..parts.end * width], width);
        // Passes share each load. These many sums hide an addition's latency, and more would spill.
        if S::f64s::LEN >= 8 {
            let rest = add_in_runs::<S, FLOAT32, 4, 4>(simd, passes, own);
            let rest = add_in_runs::<S, FLOAT32, 2, 8>(simd, rest, own);
            add_in_runs::<S, FLOAT32, 1, 8>(simd, rest, own);
        } else {
            let rest = add_in_runs::<S, FLOAT32, 2, 2>(simd, passes, own);
            add_in_runs::<S, FLOAT32, 1, 4>(simd, rest, own);
        }
    }
}

/// Adds every `stride`-th of the `contributions` to `P` passes and `8 * N` lanes at a time. Returns the
/// passes that are left over.
#[inline(always)]
fn add_in_runs<'a, S: Simd, const FLOAT32: bool, const P: usize, const N: usize>(
    simd: S,
    passes: &'a mut [Lanes],
    (contributions, stride): (&[Lanes], usize),
) -> &'a mut [Lanes] {
    let (groups, rest) = passes.as_chunks_mut::<P>();
    for group in groups {
        for first in (0..TILE).step_by(8 * N) {
            let (mut sums, mut at) = ([run::<S, N>(simd, &group[0], first); P], 0);
            for pass in 1..P {
                sums[pass] = run(simd, &group[pass], first);
            }
            while let Some(contributions) = contributions.get(at) {
                let contributions = run(simd, contributions, first);
                for pass in 0..P {
                    sums[pass] = add_all::<S, FLOAT32, N>(sums[pass], contributions);
                }
                at += stride;
            }
            for pass in 0..P {
                for at in 0..N {
                    sums[pass][at].store_slice(&mut group[pass][first + 8 * at..][..8]);
                }
            }
        }
    }
    rest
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
    contributions: [f64x8<S>; N],
) -> [f64x8<S>; N] {
    for at in (0..N).step_by(2) {
        let (low, high) = (totals[at] + contributions[at], totals[at + 1] + contributions[at + 1]);
        (totals[at], totals[at + 1]) = if FLOAT32 { low.narrow(high).widen() } else { (low, high) };
    }
    totals
}

/// Adds `values` to the sixteen lanes from `first` on.
#[inline(always)]
pub(super) fn add_at<S: Simd, const FLOAT32: bool>(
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
