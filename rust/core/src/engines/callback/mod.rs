//! The callback engine: batches of swapped rows for a model that only its own code can evaluate.

mod batch;
mod sparse;
mod stack;

pub use batch::Batch;
pub use sparse::swap_entries;
pub use stack::Stack;

use std::collections::HashMap;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_128;

use super::Pass;
use crate::Result;
use crate::donors::Plan;
use crate::error::require;
use crate::parallel::Pulse;

/// A pass with fewer unchanged rows than one in this many is sent whole, which keeps the rows of
/// a reused buffer in place.
const WORTH_SKIPPING: usize = 8;

/// The model on the other side of the callback.
pub trait Model {
    /// A code for each row, equal only where the rows' values in this column are. `None` if
    /// that cannot be told.
    fn codes(&mut self, column: u32) -> Result<Option<Vec<u64>>>;

    /// The first channel of all rows, then the second, and so on.
    fn predict(&mut self, batch: Batch) -> Result<Vec<f64>>;
}

/// The first passes of each feature, kept for a later run that adds more.
#[derive(Default)]
pub struct Memory {
    n_passes: usize,
    /// By a hash of the swapped columns and their donors.
    passes: HashMap<u128, Vec<f64>>,
}

impl Memory {
    pub fn new(n_passes: usize) -> Self {
        Self { n_passes, passes: HashMap::new() }
    }

    fn key(&self, pass: usize, columns: &[u32], donors: &[u32]) -> Option<u128> {
        (pass < self.n_passes).then(|| {
            let bytes: Vec<_> = columns.iter().chain(donors).map(|at| at.to_le_bytes()).collect();
            xxh3_128(bytes.as_flattened())
        })
    }
}

/// A model with its predictions for the untouched rows.
pub struct Callback<'a> {
    pub model: &'a mut dyn Model,
    pub baseline: Pass<'a>,
    /// How many rows a batch should hold, if rows are predicted independently and repeatably.
    /// Otherwise each call gets one whole pass, in order.
    pub batch_rows: Option<usize>,
    /// How far rounding may move a prediction when its row changes place in a batch.
    pub rounding: f64,
    pub memory: &'a mut Memory,
}

impl Callback<'_> {
    /// Writes each feature's predictions into its entry of `out`, one pass after another.
    pub(crate) fn predict(
        &mut self,
        plan: &Plan,
        features: &[(usize, &[u32])],
        passes: Range<usize>,
        out: &mut [&mut Vec<f64>],
        pulse: &Pulse,
    ) -> Result<()> {
        let (n_rows, baseline) = (plan.n_rows(), self.baseline.values);
        // Beside each group of the batch: its feature's index and its place in `out`.
        let (mut batch, mut places) = (Batch::default(), Vec::new());
        let mut to_keep = Vec::new();
        for (index, &(feature, columns)) in features.iter().enumerate() {
            let codes = self.codes(columns, n_rows)?;
            out[index].clear();
            for pass in passes.clone() {
                pulse.beat(n_rows)?;
                let donors = plan.all_donors(feature, pass);
                let (place, key) =
                    ((index, out[index].len()), self.memory.key(pass, columns, &donors));
                if let Some(values) = key.and_then(|key| self.memory.passes.get(&key)) {
                    out[index].extend_from_slice(values);
                    continue;
                }
                to_keep.extend(key.map(|key| (key, place)));
                out[index].extend_from_slice(baseline);
                let mut rows: Vec<u32> = (0..n_rows as u32).collect();
                let donor = |row: u32| donors[row as usize];
                if let Some(codes) = &codes {
                    let differs =
                        |row: u32, codes: &[u64]| codes[row as usize] != codes[donor(row) as usize];
                    rows.retain(|&row| codes.iter().any(|codes| differs(row, codes)));
                    if (n_rows - rows.len()) * WORTH_SKIPPING < n_rows {
                        rows = (0..n_rows as u32).collect();
                    }
                }
                if batch.rows.len() + rows.len() > self.batch_rows.unwrap_or(0) {
                    self.send(&mut batch, &mut places, out)?;
                }
                if !rows.is_empty() {
                    batch.swaps.resize(batch.rows.len() + rows.len(), batch.groups.len() as u32);
                    batch.groups.push(columns.to_vec());
                    batch.donors.extend(rows.iter().map(|&row| donor(row)));
                    batch.rows.extend(rows);
                    places.push(place);
                }
            }
        }
        self.send(&mut batch, &mut places, out)?;
        for (key, (index, start)) in to_keep {
            self.memory.passes.insert(key, out[index][start..][..baseline.len()].to_vec());
        }
        Ok(())
    }

    /// The codes of each column, if rows that a swap leaves as they are may be skipped.
    fn codes(&mut self, columns: &[u32], n_rows: usize) -> Result<Option<Vec<Vec<u64>>>> {
        // A wide group nearly always changes, and its codes would be a second copy of it.
        if self.batch_rows.is_none() || columns.len() * n_rows > 1 << 22 {
            return Ok(None);
        }
        let mut all = Vec::new();
        for &column in columns {
            let Some(codes) = self.model.codes(column)? else { return Ok(None) };
            require!(codes.len() == n_rows, "column {column} has the wrong length");
            all.push(codes);
        }
        Ok(Some(all))
    }

    fn send(
        &mut self,
        batch: &mut Batch,
        places: &mut Vec<(usize, usize)>,
        out: &mut [&mut Vec<f64>],
    ) -> Result<()> {
        if places.is_empty() {
            return Ok(());
        }
        let baseline = self.baseline;
        let batch = std::mem::take(batch).interleaved(baseline.n_rows);
        let predictions = self.model.predict(batch.clone())?;
        let n_channels = baseline.n_channels();
        require!(
            predictions.len() == batch.rows.len() * n_channels,
            "the model's output changed shape"
        );
        let mut moved = vec![false; places.len()];
        for (channel, values) in predictions.chunks(batch.rows.len()).enumerate() {
            for ((&row, &swap), &new) in batch.rows.iter().zip(&batch.swaps).zip(values) {
                let (index, start) = places[swap as usize];
                let value = &mut out[index][start + channel * baseline.n_rows + row as usize];
                moved[swap as usize] |= (new - *value).abs() > self.rounding;
                *value = new;
            }
        }
        // Or a feature that the model ignores would get an importance made of rounding.
        for ((index, start), _) in places.drain(..).zip(moved).filter(|(_, moved)| !moved) {
            out[index][start..][..baseline.values.len()].copy_from_slice(baseline.values);
        }
        Ok(())
    }
}
