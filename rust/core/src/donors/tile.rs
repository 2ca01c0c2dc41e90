//! A plan's donors for one tile of rows.

use std::ops::Range;

use super::Plan;
use crate::lanes::{Lanes, Rows, TILE};

/// The donors of one tile's rows, for some features and passes.
#[derive(Default)]
pub struct Donors {
    passes: Vec<Lenders>,
    n_passes: usize,
}

/// The donors of one pass.
pub(crate) struct Lenders {
    rows: Rows,
    /// Set if each row's donor is the tile's own row in its lane XOR this.
    partner: Option<usize>,
}

impl Donors {
    /// A single pass, shared by all features.
    pub(crate) fn single(rows: Rows) -> Self {
        Self { passes: vec![Lenders { rows, partner: None }], n_passes: 1 }
    }

    /// All passes of one feature after another.
    pub(crate) fn listed(donors: impl Iterator<Item = Rows>, n_passes: usize) -> Self {
        Self { passes: donors.map(|rows| Lenders { rows, partner: None }).collect(), n_passes }
    }

    /// Any passes for these rows, shared by all features.
    pub(crate) fn of_passes(rows: &Rows, passes: impl Iterator<Item = Rows>) -> Self {
        let passes: Vec<_> =
            (0..).zip(passes).map(|(pass, donors)| Lenders::new(rows, pass, &donors)).collect();
        Self { n_passes: passes.len(), passes }
    }

    pub(crate) fn fill(
        &mut self,
        plan: &Plan,
        features: &[usize],
        passes: Range<usize>,
        rows: &Rows,
    ) {
        let distinct = if plan.n_features().is_some() { features } else { &features[..1] };
        self.n_passes = passes.len();
        self.passes.clear();
        for &feature in distinct {
            let lenders = |pass| Lenders::new(rows, pass, &plan.donors(feature, pass, rows));
            self.passes.extend(passes.clone().map(lenders));
        }
    }

    pub(crate) fn n_passes(&self) -> usize {
        self.n_passes
    }

    /// The donors of each pass, for the feature at this index of the tile.
    pub(crate) fn of(&self, feature: usize) -> &[Lenders] {
        let first = if self.passes.len() == self.n_passes { 0 } else { feature * self.n_passes };
        &self.passes[first..first + self.n_passes]
    }
}

impl Lenders {
    fn new(rows: &Rows, pass: usize, donors: &Rows) -> Self {
        let flip = (pass + 1) % TILE;
        Self { rows: *donors, partner: (*donors == partners(rows, flip)).then_some(flip) }
    }

    pub(crate) fn rows(&self) -> &Rows {
        &self.rows
    }

    /// The donors' values, from the tile's `own` if they are among them, else from `gather`.
    #[inline(always)]
    pub(crate) fn lend<T: Copy + Default>(
        &self,
        own: &Lanes<T>,
        gather: impl FnOnce(&Rows) -> Lanes<T>,
    ) -> Lanes<T> {
        match self.partner {
            Some(flip) => partners(own, flip),
            None => gather(&self.rows),
        }
    }
}

/// Gives each lane the value of the lane at its index XOR `flip`.
#[inline(always)]
pub(crate) fn partners<T: Copy + Default>(own: &Lanes<T>, flip: usize) -> Lanes<T> {
    // A constant pattern within each run of eight compiles to one shuffle.
    #[inline(always)]
    fn within<T: Copy + Default, const FLIP: usize>(own: &Lanes<T>, runs: usize) -> Lanes<T> {
        let mut lent = Lanes::default();
        for (at, out) in lent.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let run = own.as_chunks::<8>().0[(at ^ runs) % (TILE / 8)];
            for lane in 0..8 {
                out[lane] = run[lane ^ FLIP];
            }
        }
        lent
    }
    match flip % 8 {
        0 => within::<T, 0>(own, flip / 8),
        1 => within::<T, 1>(own, flip / 8),
        2 => within::<T, 2>(own, flip / 8),
        3 => within::<T, 3>(own, flip / 8),
        4 => within::<T, 4>(own, flip / 8),
        5 => within::<T, 5>(own, flip / 8),
        6 => within::<T, 6>(own, flip / 8),
        _ => within::<T, 7>(own, flip / 8),
    }
}
