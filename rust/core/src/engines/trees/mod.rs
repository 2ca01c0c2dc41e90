//! The tree engine: reads the trees once, and re-evaluates only what a swapped column can change.

mod choices;
mod combinations;
mod contributions;
mod curves;
mod ensemble;
mod keys;
mod layer;
mod leaf_tables;
mod masks;
mod out_of_bag;
mod parts;
mod paths;
mod pieces;
mod prefetch;
pub mod readers;
mod sparse_leaves;
mod split;
mod squares;
mod sums;
mod symmetric;
mod walker;
mod walks;

pub use ensemble::{Builder, Ensemble, Node};
pub use keys::{Reading, Test};
pub use out_of_bag::OutOfBag;

use self::combinations::Combination;
use self::ensemble::Tree;
use self::keys::{Code, MISSING};
use self::layer::Layer;
use self::masks::LeafMasks;
use self::paths::PathWorker;
use self::pieces::Pieces;
use self::sparse_leaves::SparseLeaves;
use self::split::Split;
use self::sums::Sums;
use self::symmetric::{Levels, Symmetric};
use super::{Engine, Sets, SquareWorker, Worker};
use crate::columns::Columns;
use crate::error::require;
use crate::lanes::{Lanes, Level, Rows};
use crate::{Error, Result};

/// How swapped rows find their leaves. All kernels give the same bits.
#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    /// Leaf masks, whose cost grows with the leaves of a tree.
    Masks,
    /// Path branching, whose cost grows with its depth.
    Paths,
    /// Bits of the leaf's index, only for trees that make one test at each level.
    Symmetric,
}

/// The trees as the kernel in use needs them.
enum Prepared {
    Masks(Pieces),
    Paths(Option<SparseLeaves>),
    Symmetric(Levels),
}

/// A column as some splits see it. One with missing values has a slot for each side they go to.
#[derive(Clone, Copy)]
struct Slot {
    column: usize,
    missing_left: bool,
    /// How many keys a categorical column has, or zero.
    n_categories: usize,
}

impl Slot {
    #[inline(always)]
    fn sees(self, mut keys: Lanes<i32>) -> Lanes<i32> {
        if self.missing_left {
            keys.update(|_, key| if key == MISSING { i32::MIN } else { key });
        }
        keys
    }
}

/// An ensemble on its input.
pub struct Trees {
    ensemble: Ensemble,
    columns: Columns<i32>,
    slots: Vec<Slot>,
    /// The first slot of each column, and then their number.
    first_slots: Vec<usize>,
    sums: Sums,
    prepared: Prepared,
    level: Level,
}

impl Trees {
    /// Takes columns encoded by the ensemble's encoder, and picks the fastest kernel unless told.
    ///
    /// With `keep_ties`, scores tie exactly where the model's own do.
    pub fn new(
        mut ensemble: Ensemble,
        columns: Columns<i32>,
        keep_ties: bool,
        kernel: Option<Kernel>,
        level: Level,
    ) -> Result<Self> {
        let (given, expected) = (columns.as_slice().len(), ensemble.encoder.n_columns());
        require!(given == expected, "X has {given} columns, but the model has {expected}");
        let (mut slots, mut first_slots) = (Vec::new(), vec![0]);
        for (index, column) in columns.as_slice().iter().enumerate() {
            let slot = Slot { column: index, missing_left: false, n_categories: 0 };
            match ensemble.encoder.code(index) {
                Code::Unread => {}
                Code::Categories(known) => {
                    slots.push(Slot { n_categories: known.len() + 2, ..slot });
                }
                Code::Whole => slots.push(slot),
                Code::Float32 | Code::Ranks(_) => {
                    slots.push(slot);
                    if column.values.contains(&MISSING)
                        || matches!(column.sparse, Some((_, MISSING)))
                    {
                        slots.push(Slot { missing_left: true, ..slot });
                    }
                }
            }
            first_slots.push(slots.len());
        }
        for column in given..given + ensemble.combinations.len() {
            slots.push(Slot { column, missing_left: false, n_categories: 0 });
            first_slots.push(slots.len());
        }
        for split in &mut ensemble.splits {
            let (column, missing_left) = (split.slot as usize / 2, split.slot as usize % 2);
            split.slot =
                (first_slots[column] + missing_left).min(first_slots[column + 1] - 1) as u32;
        }
        let sums = Sums::prepare(&mut ensemble, keep_ties);
        let prepared = Prepared::new(&ensemble, &slots, sums, kernel, level)?;
        Ok(Self { ensemble, columns, slots, first_slots, sums, prepared, level })
    }

    /// What an output's sum starts from, and what is added at its end.
    #[inline(always)]
    fn place(&self, output: usize) -> (f64, f64) {
        self.sums.place(self.ensemble.intercepts[output])
    }

    /// The slots of the input's columns come first, and then one for each combination.
    #[inline(always)]
    fn n_input_slots(&self) -> usize {
        self.slots.len() - self.ensemble.combinations.len()
    }

    #[inline(always)]
    fn combination(&self, slot: usize) -> Option<&Combination> {
        self.ensemble.combinations.get(slot.wrapping_sub(self.n_input_slots()))
    }

    #[inline(always)]
    fn keys(&self, slot: usize, rows: &Rows) -> Lanes<i32> {
        match self.combination(slot) {
            Some(it) => it.keys(&self.ensemble.splits, |slot| self.input_keys(slot, rows)),
            None => self.input_keys(slot, rows),
        }
    }

    #[inline(always)]
    fn input_keys(&self, slot: usize, rows: &Rows) -> Lanes<i32> {
        self.slots[slot].sees(self.columns.as_slice()[self.slots[slot].column].gather(rows))
    }

    /// Fills in the keys of every slot.
    #[inline(always)]
    fn load_keys(&self, rows: &Rows, keys: &mut [Lanes<i32>]) {
        let are_adjacent = rows.are_adjacent();
        let (inputs, combined) = keys.split_at_mut(self.n_input_slots());
        for (slot, keys) in self.slots.iter().zip(&mut *inputs) {
            *keys = slot.sees(self.columns.as_slice()[slot.column].load(rows, are_adjacent));
        }
        for (combination, keys) in self.ensemble.combinations.iter().zip(combined) {
            *keys = combination.keys(&self.ensemble.splits, |slot| inputs[slot]);
        }
    }
}

impl Prepared {
    fn new(
        ensemble: &Ensemble,
        slots: &[Slot],
        sums: Sums,
        kernel: Option<Kernel>,
        level: Level,
    ) -> Result<Self> {
        // The other kernels need each slot to belong to a single column.
        let joins_columns = ensemble.combinations.iter().any(|each| each.inputs.len() > 1);
        let kernel = if joins_columns { Some(Kernel::Symmetric) } else { kernel };
        // Masks look small trees' leaves up in registers, which nothing beats.
        let is_small = |tree: &Tree| tree.leaves.len() <= pieces::LEAVES;
        let fits_registers =
            masks::permutes_registers(level) && ensemble.trees.iter().all(is_small);
        if kernel.is_none()
            && fits(ensemble.trees.len(), ensemble)
            && !fits_registers
            && let Some(levels) = Levels::of(ensemble, level)
        {
            return Ok(Self::Symmetric(levels));
        }
        match kernel.unwrap_or_else(|| faster_kernel(ensemble, slots.len(), sums, level)) {
            Kernel::Masks => Ok(Self::Masks(Pieces::cut(ensemble, slots))),
            Kernel::Paths => Ok(Self::Paths(SparseLeaves::of(ensemble))),
            Kernel::Symmetric => Levels::of(ensemble, level)
                .map(Self::Symmetric)
                .ok_or_else(|| Error::Invalid("the trees are not symmetric".into())),
        }
    }
}

/// Whether a worker can afford scratch space for this many trees or pieces.
fn fits(n_parts: usize, ensemble: &Ensemble) -> bool {
    n_parts * contributions::bytes_per_part(ensemble.width) < 48 << 20
}

/// Compares rough costs of one row in one tree of any shape, in processor cycles.
fn faster_kernel(ensemble: &Ensemble, n_slots: usize, sums: Sums, level: Level) -> Kernel {
    let (mut masks, mut paths, mut n_pieces) = (0.0, 0.0, 0);
    // Curves need many splits on each slot, at ranks.
    let is_rank = |split: &Split| (0..keys::MOST_THRESHOLDS).contains(&split.threshold);
    let has_curves = sums == Sums::AnyOrder
        && ensemble.splits.len() > 32 * n_slots
        && ensemble.splits.iter().all(is_rank);
    let lookup = match (masks::permutes_registers(level), has_curves) {
        (true, true) => 1.5,
        (true, false) | (false, true) => 2.5,
        (false, false) => 11.0,
    };
    let (width, n_slots) = (ensemble.width as f64, n_slots.max(1) as f64);
    // In order, a part is added for every feature: by masks in whole vectors, by paths row by row.
    let repeated = if sums == Sums::AnyOrder { 0.0 } else { n_slots * width };
    // The distinct features among this many splits.
    let distinct = |splits: f64| n_slots * (1.0 - (-splits / n_slots).exp());
    for tree in &ensemble.trees {
        let (leaves, pieces) =
            (tree.leaves.len() as f64, tree.leaves.len().div_ceil(pieces::LEAVES));
        let depth = 1.25 * leaves.log2();
        // A symmetric tree has far fewer features than its splits suggest.
        let splits = ensemble.splits[tree.splits.clone()].iter();
        let seen = splits.fold(0_u128, |seen, split| seen | 1 << (split.slot % 128));
        let features = distinct(leaves.min(36.0)).min(seen.count_ones().into());
        masks += pieces as f64 * (width * (lookup * features + 25.0) + repeated);
        paths += depth * (3.0 * depth + 12.0 + 8.0 * width) + 4.0 * repeated;
        n_pieces += pieces;
    }
    if fits(n_pieces, ensemble) && masks <= paths { Kernel::Masks } else { Kernel::Paths }
}

impl Engine for Trees {
    fn n_rows(&self) -> usize {
        self.columns.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.columns.as_slice().len()
    }

    fn n_outputs(&self) -> usize {
        self.ensemble.intercepts.len()
    }

    fn reads(&self, column: usize) -> bool {
        self.first_slots[column] < self.first_slots[column + 1]
    }

    fn layer_size(&self, bytes: usize) -> usize {
        match self.prepared {
            Prepared::Paths(_) => walker::layer_size(self.n_outputs(), bytes),
            Prepared::Masks(_) | Prepared::Symmetric(_) => usize::MAX,
        }
    }

    fn worker_bytes(&self) -> usize {
        let n_parts = match &self.prepared {
            Prepared::Masks(pieces) => pieces.ranges.len(),
            Prepared::Paths(_) => 0,
            Prepared::Symmetric(_) => self.ensemble.trees.len(),
        };
        n_parts * contributions::bytes_per_part(self.ensemble.width)
            + self.slots.len() * size_of::<Rows>()
            + keys::MOST_THRESHOLDS as usize * size_of::<Lanes>()
    }

    fn unusual_rows(&self, most: usize) -> Vec<u32> {
        self.columns.unusual_rows(most)
    }

    fn fingerprint(&self) -> u64 {
        self.ensemble.fingerprint
    }

    fn square_worker<'a>(&'a self, sets: Sets) -> Option<Box<dyn SquareWorker + 'a>> {
        squares::worker(self, sets)
    }

    fn joins(&self, features: &[Vec<u32>], pairs: &[[usize; 2]]) -> Vec<bool> {
        squares::joins(self, features, pairs).unwrap_or_else(|| vec![true; pairs.len()])
    }

    fn worker<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a> {
        let layer = Layer::new(self, layer);
        match &self.prepared {
            Prepared::Masks(pieces) => Box::new(LeafMasks::worker(self, pieces, &layer)),
            Prepared::Paths(sparse) => Box::new(PathWorker::new(self, sparse.as_ref(), layer)),
            Prepared::Symmetric(levels) => Box::new(Symmetric::worker(self, levels, &layer)),
        }
    }
}
