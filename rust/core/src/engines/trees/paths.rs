//! The path-branching kernel, for deep trees: adds up the leaves that a [`Walker`] reaches.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Trees;
use super::ensemble::Ensemble;
use super::layer::Layer;
use super::prefetch::warm;
use super::sparse_leaves::SparseLeaves;
use super::sums::{Eight, Sums, add_where, by_pass};
use super::walker::{Reached, Walker};
use super::walks::Walk;
use crate::donors::Donors;
use crate::engines::Worker;
use crate::lanes::{Lanes, Rows, TILE};

pub(super) struct PathWorker<'a> {
    trees: &'a Trees,
    sparse: Option<&'a SparseLeaves>,
    walker: Walker<'a>,
    ledger: Ledger,
    raw: Vec<Lanes>,
}

/// The sums of one tile.
struct Ledger {
    n_cells: usize,
    /// How many [`Eight`]s hold the passes.
    halves: usize,
    /// The sums of the untouched rows, for each output.
    totals: Vec<Lanes>,
    /// For each output and cell: in order the sums of the passes, else their changes.
    sums: Vec<Eight>,
}

impl<'a> PathWorker<'a> {
    pub(super) fn new(trees: &'a Trees, sparse: Option<&'a SparseLeaves>, layer: Layer) -> Self {
        let n_cells = layer.slots.len() * TILE;
        let ledger = Ledger { n_cells, halves: 0, totals: Vec::new(), sums: Vec::new() };
        Self { trees, sparse, walker: Walker::new(trees, layer), ledger, raw: Vec::new() }
    }

    fn run(&mut self, rows: &Rows, donors: Option<&Donors>) {
        let categorical = !self.trees.ensemble.sets.is_empty();
        dispatch!(self.trees.level, simd => if categorical {
            self.evaluate::<_, true>(simd, rows, donors);
        } else {
            self.evaluate::<_, false>(simd, rows, donors);
        });
    }

    #[simd]
    fn evaluate<S: Simd, const CATEGORICAL: bool>(
        &mut self,
        simd: S,
        rows: &Rows,
        donors: Option<&Donors>,
    ) {
        let Self { trees, sparse, walker, ledger, .. } = self;
        let (ensemble, n_passes) = (&trees.ensemble, donors.map_or(0, Donors::n_passes));
        walker.load(rows);
        if let Some(donors) = donors {
            walker.borrow(donors);
        }
        ledger.start(trees, n_passes);
        let every_lane = Lanes::from_fn(|lane| lane as u8);
        for tree in &ensemble.trees {
            warm(ensemble, tree, *sparse);
            let reached = walker.walk::<S, CATEGORICAL>(simd, tree, &*every_lane, n_passes);
            let leaves = Leaves { ensemble, sparse: *sparse, first_output: tree.first_output };
            match trees.sums {
                Sums::AnyOrder => ledger.add::<S, false, false>(simd, leaves, reached),
                Sums::InOrder => ledger.add::<S, true, false>(simd, leaves, reached),
                Sums::InOrderFloat32 => ledger.add::<S, true, true>(simd, leaves, reached),
            }
        }
    }

    /// Fills `raw` for one feature.
    #[simd]
    fn gather<S: Simd>(&mut self, simd: S, feature: usize, n_passes: usize) {
        let (Ledger { n_cells, halves, totals, sums }, trees) = (&self.ledger, self.trees);
        self.raw.resize(totals.len() * n_passes, Lanes::default());
        for (output, passes) in self.raw.chunks_exact_mut(n_passes).enumerate() {
            by_pass(simd, &sums[(output * n_cells + feature * TILE) * halves..], passes);
            if trees.sums == Sums::AnyOrder {
                let (totals, last) = (&totals[output], trees.place(output).1);
                for raw in passes {
                    raw.update(|row, change| (totals[row] + change) + last);
                }
            }
        }
    }
}

impl Worker for PathWorker<'_> {
    fn baseline(&mut self, rows: &Rows) -> Vec<Lanes> {
        self.run(rows, None);
        let mut raw = self.ledger.totals.clone();
        for (output, raw) in raw.iter_mut().enumerate() {
            raw.update(|_, sum| sum + self.trees.place(output).1);
        }
        raw
    }

    fn swap(&mut self, rows: &Rows, donors: &Donors, emit: &mut dyn FnMut(usize, &mut Vec<Lanes>)) {
        self.run(rows, Some(donors));
        for feature in 0..self.ledger.n_cells / TILE {
            dispatch!(self.trees.level, simd => self.gather(simd, feature, donors.n_passes()));
            emit(feature, &mut self.raw);
        }
    }
}

/// The values of one tree's leaves.
#[derive(Clone, Copy)]
struct Leaves<'a> {
    ensemble: &'a Ensemble,
    sparse: Option<&'a SparseLeaves>,
    first_output: usize,
}

impl Ledger {
    #[inline(always)]
    fn start(&mut self, trees: &Trees, n_passes: usize) {
        self.halves = n_passes.div_ceil(8);
        self.totals.clear();
        self.sums.clear();
        for output in 0..trees.ensemble.n_outputs() {
            let start = trees.place(output).0;
            self.totals.push(Lanes::splat(start));
            self.sums.resize((output + 1) * self.n_cells * self.halves, Eight([start; 8]));
        }
    }

    /// Adds the leaves of one tree.
    #[inline(always)]
    fn add<S: Simd, const IN_ORDER: bool, const FLOAT32: bool>(
        &mut self,
        simd: S,
        Leaves { ensemble, sparse, first_output }: Leaves,
        Reached { own, walks, on_path }: Reached,
    ) {
        let (n_cells, halves, width) = (self.n_cells, self.halves, ensemble.width);
        let totals = &mut self.totals[first_output..];
        let mut cells = Cells {
            sums: &mut self.sums[first_output * n_cells * halves..],
            per_output: n_cells,
            halves,
        };
        let plus = |sum: f64, contribution: f64| {
            if FLOAT32 { f64::from((sum + contribution) as f32) } else { sum + contribution }
        };

        if let Some(sparse) = sparse {
            let own: [_; TILE] = std::array::from_fn(|row| sparse.of_leaf(own[row] as usize));
            for (row, entries) in own.iter().enumerate() {
                for &(offset, value) in *entries {
                    totals[offset][row] = plus(totals[offset][row], value);
                }
            }
            for walk in walks.iter().copied().map(Walk) {
                for &(offset, value) in sparse.of_leaf(walk.node()) {
                    cells.add::<S, FLOAT32>(simd, offset, walk.cell(), walk.passes(), value);
                }
                for &(offset, value) in if IN_ORDER { &[] } else { own[walk.cell() % TILE] } {
                    cells.add::<S, FLOAT32>(simd, offset, walk.cell(), walk.passes(), -value);
                }
            }
            for (cell, &passes) in if IN_ORDER { on_path } else { &[] }.iter().enumerate() {
                for &(offset, value) in own[cell % TILE] {
                    cells.add::<S, FLOAT32>(simd, offset, cell, passes, value);
                }
            }
            return;
        }
        for offset in 0..width {
            let values = &ensemble.leaves[offset..];
            let own = Lanes::from_fn(|row| values[own[row] as usize * width]);
            totals[offset].update(|row, sum| plus(sum, own[row]));
            for walk in walks.iter().copied().map(Walk) {
                let value = values[walk.node() * width];
                let contribution = if IN_ORDER { value } else { value - own[walk.cell() % TILE] };
                cells.add::<S, FLOAT32>(simd, offset, walk.cell(), walk.passes(), contribution);
            }
            for (cell, &passes) in if IN_ORDER { on_path } else { &[] }.iter().enumerate() {
                cells.add::<S, FLOAT32>(simd, offset, cell, passes, own[cell % TILE]);
            }
        }
    }
}

/// The sums of some outputs. As a local copy, its fields stay in registers.
struct Cells<'a> {
    sums: &'a mut [Eight],
    per_output: usize,
    halves: usize,
}

impl Cells<'_> {
    #[inline(always)]
    fn add<S: Simd, const FLOAT32: bool>(
        &mut self,
        simd: S,
        output: usize,
        cell: usize,
        passes: u16,
        contribution: f64,
    ) {
        let sums = &mut self.sums[(output * self.per_output + cell) * self.halves..][..self.halves];
        add_where::<S, FLOAT32>(simd, sums, passes, contribution);
    }
}
