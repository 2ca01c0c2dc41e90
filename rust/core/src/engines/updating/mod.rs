//! The engine around kernel machines, neighbours and networks, whose rows cost much to predict.
//!
//! A [`Model`] knows two things: how to predict whole rows, and how to *update* a row's
//! prediction when a few of its columns change. This module asks it for each distinct swap once,
//! and for whole rows wherever an update would not be exact enough.

mod swaps;
mod twins;
mod worker;

use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard};

use xxhash_rust::xxh3::Xxh3;

pub use self::swaps::Swaps;
use self::twins::RowHashes;
use self::worker::UpdatingWorker;
use super::linear::Float;
use super::{Engine, TILE_PASSES, Worker};
use crate::columns::{Columns, Encoding};
use crate::error::require;
use crate::lanes::{Lanes, Level, Rows, TILE};
use crate::parallel::Workers;
use crate::{Error, Result};

/// A term above this takes too many digits of a sum with it when an update removes it.
pub(super) const LARGEST_REMOVABLE: f64 = 65_536.0;
/// About the operations between two chances to stop the call.
const OPERATIONS_AT_ONCE: usize = 1 << 30;
/// Whole rows that are predicted together.
const BATCH_BYTES: usize = 1 << 20;

/// A model that reads every column.
pub trait Model: Send + Sync {
    /// What the model works out once for a feature.
    type Prepared;
    /// One thread's buffers.
    type Scratch: Default;

    fn size(&self) -> Size;

    fn fingerprint(&self) -> u64;

    /// The values of a column that an update can take out of a row without losing digits.
    fn removable(&self, column: usize) -> RangeInclusive<f64>;

    /// Takes a feature's columns, and the values that each column of X spans.
    fn prepare(&self, columns: &[usize], spans: &[RangeInclusive<f64>]) -> Self::Prepared;

    /// Takes one whole row after another, and returns all outputs of one row after another.
    /// Equal rows get equal bits.
    fn predict(&self, level: Level, rows: &[f64], scratch: &mut Self::Scratch) -> Result<Vec<f64>>;

    /// Scores the swaps of a tile, whose `own` values are given for every column. Swaps that stay
    /// [`Swaps::pending`] go to [`Self::predict`].
    fn update(
        &self,
        level: Level,
        own: &[Lanes],
        layer: &mut [Swaps<Self::Prepared>],
        scratch: &mut Self::Scratch,
    );
}

/// What a model takes, by which its work is cut into pieces.
#[derive(Clone, Copy)]
pub struct Size {
    pub n_columns: usize,
    pub n_outputs: usize,
    /// About the operations to predict a whole row.
    pub row_operations: usize,
    /// About the operations to update one.
    pub swap_operations: usize,
    pub prepared_bytes: usize,
    pub scratch_bytes: usize,
}

impl Size {
    fn rows_in_batch(self) -> usize {
        let row_bytes = size_of::<f64>() * (self.n_columns + self.n_outputs);
        (BATCH_BYTES / row_bytes).min(OPERATIONS_AT_ONCE / self.row_operations.max(1)).max(TILE)
    }
}

/// Keeps every column as it is, in the precision `T`.
#[derive(Default)]
pub struct EveryColumn<T>(std::marker::PhantomData<T>);

impl<T: Float> Encoding for EveryColumn<T> {
    type Value = T;

    const HAS_LEVELS: bool = false;

    fn reads(&self, _column: usize) -> bool {
        true
    }

    fn absent(&self) -> f64 {
        0.0
    }

    #[inline(always)]
    fn encode(&self, _column: usize, values: &[f64], out: &mut Vec<T>) {
        out.extend(values.iter().map(|&value| T::from_f64(value)));
    }
}

/// A [`Model`] on its input.
pub struct Updating<M, T> {
    model: M,
    size: Size,
    columns: Columns<T>,
    /// Each column's lowest and highest value.
    spans: Vec<RangeInclusive<f64>>,
    /// All outputs of one untouched row after another.
    scores: Vec<f64>,
    /// Present if ties are kept.
    hashes: Option<RowHashes>,
    level: Level,
    failure: Mutex<Option<Error>>,
}

impl<M: Model, T: Float> Updating<M, T> {
    /// With `keep_ties`, rows that a swap makes equal get exactly equal scores.
    pub fn new(model: M, columns: Columns<T>, keep_ties: bool, workers: &Workers) -> Result<Self> {
        let (size, n_rows, level) = (model.size(), columns.n_rows(), workers.level());
        let n_columns = columns.as_slice().len();
        require!(
            n_columns == size.n_columns,
            "X has {n_columns} columns, but the model has {}",
            size.n_columns
        );
        // Small enough batches that threads can share a small table.
        let batch = size.rows_in_batch().min(4 * TILE);
        let scores = workers.needing(size.scratch_bytes, || {
            workers.map_with(n_rows.div_ceil(batch), M::Scratch::default, |scratch, at, _| {
                let rows = whole_rows(&columns, at * batch, n_rows.min((at + 1) * batch));
                model.predict(level, &rows, scratch)
            })
        })?;
        let span = |column: usize| {
            let (mut low, mut high) = (Lanes::splat(f64::MAX), Lanes::splat(f64::MIN));
            for tile in tiles(&columns, column) {
                low.update(|lane, low| if tile[lane] < low { tile[lane] } else { low });
                high.update(|lane, high| if tile[lane] > high { tile[lane] } else { high });
            }
            low.0.into_iter().fold(f64::MAX, f64::min)..=high.0.into_iter().fold(f64::MIN, f64::max)
        };
        Ok(Self {
            spans: (0..n_columns).map(span).collect(),
            hashes: keep_ties.then(|| RowHashes::new(&columns)),
            scores: scores.concat(),
            failure: Mutex::default(),
            model,
            size,
            columns,
            level,
        })
    }

    fn failure(&self) -> MutexGuard<'_, Option<Error>> {
        self.failure.lock().expect("nothing panics while it holds the failure")
    }
}

impl<M: Model, T: Float> Engine for Updating<M, T> {
    fn n_rows(&self) -> usize {
        self.columns.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.size.n_columns
    }

    fn n_outputs(&self) -> usize {
        self.size.n_outputs
    }

    fn reads(&self, _column: usize) -> bool {
        true
    }

    fn layer_size(&self, bytes: usize) -> usize {
        let Size { n_outputs, row_operations, swap_operations, prepared_bytes, .. } = self.size;
        let feature_bytes = prepared_bytes + size_of::<Lanes>() * TILE_PASSES * (n_outputs + 2);
        let feature_operations = TILE_PASSES * swap_operations.max(1);
        // Each layer starts from the whole row, which should stay the smaller part of its work.
        let operations = (OPERATIONS_AT_ONCE / TILE).max(4 * row_operations);
        (bytes / feature_bytes).min(operations / feature_operations).max(1)
    }

    fn worker_bytes(&self) -> usize {
        let twins = self.hashes.as_ref().map_or(0, RowHashes::search_bytes);
        // A layer may hold every column, with the rows' own values and those of each pass.
        let tile = (1 + TILE_PASSES) * self.n_columns() * size_of::<Lanes>();
        self.size.scratch_bytes + tile + BATCH_BYTES + twins
    }

    fn unusual_rows(&self, most: usize) -> Vec<u32> {
        self.columns.unusual_rows(most)
    }

    fn fingerprint(&self) -> u64 {
        self.model.fingerprint()
    }

    fn take_failure(&self) -> Result<()> {
        self.failure().take().map_or(Ok(()), Err)
    }

    fn worker<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a> {
        Box::new(UpdatingWorker::new(self, layer, self.hashes.as_ref()))
    }

    fn worker_for_few_rows<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a> {
        Box::new(UpdatingWorker::new(self, layer, None))
    }
}

#[inline(always)]
fn gather<T: Float>(columns: &Columns<T>, column: usize, rows: &Rows) -> Lanes {
    let values = columns.as_slice()[column].gather(rows);
    Lanes::from_fn(|lane| values[lane].into())
}

/// A column's values in one tile after another.
fn tiles<T: Float>(columns: &Columns<T>, column: usize) -> impl Iterator<Item = Lanes> {
    let n_rows = columns.n_rows();
    (0..n_rows)
        .step_by(TILE)
        .map(move |start| gather(columns, column, &Rows::counting(start, n_rows)))
}

/// The rows from `start` to `end`, one after another.
fn whole_rows<T: Float>(columns: &Columns<T>, start: usize, end: usize) -> Vec<f64> {
    let width = columns.as_slice().len();
    let mut rows = vec![0.0; (end - start) * width];
    for (first, tile) in (start..).step_by(TILE).zip(rows.chunks_mut(TILE * width)) {
        let indices = Rows::counting(first, end);
        for column in 0..width {
            let values = gather(columns, column, &indices);
            tile.chunks_mut(width).zip(values.0).for_each(|(row, value)| row[column] = value);
        }
    }
    rows
}

/// A hash of some runs of a model's numbers, for [`Model::fingerprint`].
pub(super) fn hash_numbers<'a>(runs: impl Iterator<Item = &'a [f64]>) -> u64 {
    let mut hash = Xxh3::new();
    for run in runs {
        let bytes: Vec<[u8; 8]> = run.iter().map(|number| number.to_le_bytes()).collect();
        hash.update(bytes.as_flattened());
    }
    hash.digest()
}
