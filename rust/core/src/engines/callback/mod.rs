//! The callback engine: batches of swapped rows for a model that only its own code can evaluate.

mod batch;
mod sparse;
mod squares;
mod stack;

pub use batch::Batch;
pub use sparse::swap_entries;
pub use stack::{Stack, Value};

use std::collections::HashMap;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_128;

use super::{Native, Pass};
use crate::Result;
use crate::donors::Plan;
use crate::error::require;
use crate::parallel::Progress;

/// A pass with fewer unchanged rows than one in this many is sent whole, which keeps the rows of
/// a reused buffer in place.
const WORTH_SKIPPING: usize = 8;
/// If this many evenly spaced rows all change, the others are not looked at.
const GLANCE: usize = 256;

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

/// How many rows a call should get.
#[derive(Clone, Copy)]
pub struct Stacking {
    /// Passes are stacked up to this many rows.
    pub batch_rows: usize,
    /// Longer passes go in pieces of this size. A piece holds all passes of fewer rows, so that
    /// those are read from memory only once.
    pub piece_rows: usize,
}

/// One pass of one feature, on its way to the model.
struct Place {
    /// Its feature's entry of the output, and where it starts there.
    index: usize,
    start: usize,
    /// Where the memory is to keep it.
    key: Option<u128>,
    /// The largest change of any prediction.
    moved_by: f64,
    pass: usize,
}

/// The rows that wait for a call, with the place of each of their groups.
#[derive(Default)]
struct Pending {
    batch: Batch,
    places: Vec<usize>,
}

/// A model with its predictions for the untouched rows.
pub struct Callback<'a> {
    pub model: &'a mut dyn Model,
    pub baseline: Pass<'a>,
    /// Set if rows are predicted independently and repeatably. Otherwise each call gets one whole
    /// pass, in order.
    pub stacking: Option<Stacking>,
    /// How far rounding may move a prediction when its row changes place in a batch.
    pub rounding: f64,
    /// Whether a metric can tell predictions apart that differ by no more than that.
    pub sees_ties: bool,
    pub memory: &'a mut Memory,
    pub last_stage: Option<LastStage<'a>>,
}

/// A quicker way to whole passes, for a native model with a function of its predictions behind it.
#[derive(Clone, Copy)]
pub struct LastStage<'a> {
    pub native: &'a Native,
    /// Turns some of its passes, one after another, into the model's.
    pub finish: &'a dyn Fn(&mut [f64]) -> Result<()>,
}

impl Callback<'_> {
    /// Writes each feature's predictions into its entry of `out`, one pass after another.
    pub(crate) fn predict(
        &mut self,
        plan: &Plan,
        features: &[(usize, &[u32])],
        passes: Range<usize>,
        out: &mut [&mut Vec<f64>],
        progress: &Progress,
    ) -> Result<()> {
        let (n_rows, baseline) = (plan.n_rows(), self.baseline.values);
        let (batch_rows, stretch) = match self.stacking {
            None => (0, n_rows),
            Some(Stacking { batch_rows, piece_rows }) if n_rows <= piece_rows => {
                (batch_rows, n_rows)
            }
            Some(Stacking { piece_rows, .. }) => (piece_rows, (piece_rows / passes.len()).max(1)),
        };
        let (mut pending, mut places) = (Pending::default(), Vec::new());
        for (index, &(feature, columns)) in features.iter().enumerate() {
            let (codes, mut unknown) = (self.codes(columns, n_rows)?, Vec::new());
            out[index].clear();
            for pass in passes.clone() {
                let (donors, start) = (plan.all_donors(feature, pass), out[index].len());
                let key = self.memory.key(pass, columns, &donors);
                let known = key.and_then(|key| self.memory.passes.get(&key));
                out[index].extend_from_slice(known.map_or(baseline, Vec::as_slice));
                if known.is_some() {
                    progress.advance(n_rows)?;
                } else {
                    unknown.push((places.len(), donors));
                    places.push(Place { index, start, key, moved_by: 0.0, pass });
                }
            }
            for first in (0..n_rows).step_by(stretch) {
                let within = first as u32..n_rows.min(first + stretch) as u32;
                for (place, donors) in &unknown {
                    let rows = changed_rows(within.clone(), donors, codes.as_deref());
                    if pending.batch.rows.len() + rows.len() > batch_rows {
                        self.send(&mut pending, &mut places, out)?;
                    }
                    if !rows.is_empty() {
                        pending.batch.push(rows, donors, columns);
                        pending.places.push(*place);
                    }
                    progress.advance(within.len())?;
                }
            }
        }
        self.send(&mut pending, &mut places, out)?;
        for Place { index, start, key, moved_by, pass } in places {
            let values = &mut out[index][start..][..baseline.len()];
            // Or a feature that the model ignores would get an importance made of rounding.
            if moved_by <= self.rounding {
                values.copy_from_slice(baseline);
                if moved_by > 0.0 && self.sees_ties {
                    // Only the whole pass, in its own order, tells a tiny effect from rounding.
                    let ((feature, columns), mut whole) = (features[index], Batch::default());
                    whole.push(
                        (0..n_rows as u32).collect(),
                        &plan.all_donors(feature, pass),
                        columns,
                    );
                    let predictions = self.model.predict(whole)?;
                    require!(predictions.len() == values.len(), "the model's output changed shape");
                    values.copy_from_slice(&predictions);
                }
            }
            self.memory.passes.extend(key.map(|key| (key, values.to_vec())));
        }
        Ok(())
    }

    /// The codes of each column, if rows that a swap leaves as they are may be skipped.
    fn codes(&mut self, columns: &[u32], n_rows: usize) -> Result<Option<Vec<Vec<u64>>>> {
        // A wide group nearly always changes, and its codes would be a second copy of it.
        if self.stacking.is_none() || columns.len() * n_rows > 1 << 22 {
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
        pending: &mut Pending,
        places: &mut [Place],
        out: &mut [&mut Vec<f64>],
    ) -> Result<()> {
        let Pending { batch, places: place_of } = std::mem::take(pending);
        if place_of.is_empty() {
            return Ok(());
        }
        let (baseline, batch) = (self.baseline, batch.interleaved());
        let predictions = self.model.predict(batch.clone())?;
        require!(
            predictions.len() == batch.rows.len() * baseline.n_channels(),
            "the model's output changed shape"
        );
        for (channel, values) in predictions.chunks(batch.rows.len()).enumerate() {
            for ((&row, &swap), &new) in batch.rows.iter().zip(&batch.swaps).zip(values) {
                let Place { index, start, moved_by, .. } = &mut places[place_of[swap as usize]];
                let value = &mut out[*index][*start + channel * baseline.n_rows + row as usize];
                *moved_by = moved_by.max((new - *value).abs());
                *value = new;
            }
        }
        Ok(())
    }
}

/// The rows that get another value from their donor, or all of them if that is most.
fn changed_rows(within: Range<u32>, donors: &[u32], codes: Option<&[Vec<u64>]>) -> Vec<u32> {
    let Some(codes) = codes else { return within.collect() };
    let differs = |&row: &u32| {
        codes.iter().any(|codes| codes[row as usize] != codes[donors[row as usize] as usize])
    };
    let step = within.len() / GLANCE;
    if step > 1 && within.clone().step_by(step).all(|row| differs(&row)) {
        return within.collect();
    }
    let rows: Vec<u32> = within.clone().filter(differs).collect();
    if (within.len() - rows.len()) * WORTH_SKIPPING < within.len() {
        within.collect()
    } else {
        rows
    }
}
