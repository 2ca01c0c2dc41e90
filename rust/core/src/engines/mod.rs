//! Engines: what a model predicts when some columns of a row come from a donor.

pub mod callback;
pub mod linear;
pub mod link;
mod native;
pub mod trees;

pub use native::Native;
pub(crate) use native::Predictor;

use crate::donors::Donors;
use crate::lanes::{Lanes, Rows};

/// The most passes that an engine answers at once.
pub(crate) const TILE_PASSES: usize = 16;

/// Predictions for all rows of one pass. A *channel* is one number of a prediction, such as an
/// output, the probability of a class or the code of a label.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    /// All rows of the first channel, then of the second, and so on.
    pub values: &'a [f64],
    pub n_rows: usize,
}

impl<'a> Pass<'a> {
    pub fn n_channels(self) -> usize {
        self.values.len() / self.n_rows
    }

    pub(crate) fn channel(self, channel: usize) -> &'a [f64] {
        &self.values[channel * self.n_rows..][..self.n_rows]
    }
}

/// A model and its input, evaluated here one tile at a time. It yields raw scores.
pub trait Engine: Send + Sync {
    fn n_rows(&self) -> usize;

    fn n_columns(&self) -> usize;

    fn n_outputs(&self) -> usize;

    /// Whether the scores can depend on a column at all.
    fn reads(&self, column: usize) -> bool;

    /// How many features a worker should take at once, within `bytes` of scratch space.
    fn layer_size(&self, bytes: usize) -> usize;

    /// The scratch space that a worker needs whatever its layer.
    fn worker_bytes(&self) -> usize;

    /// The only rows in which these columns are not zero, if the engine gains from knowing.
    fn stored_rows(&self, _columns: &[u32]) -> Option<Vec<u32>> {
        None
    }

    /// About `most` rows with missing, extreme and rare values, the most unusual first.
    fn unusual_rows(&self, most: usize) -> Vec<u32>;

    /// A hash of the model as it was read.
    fn fingerprint(&self) -> u64;

    /// A worker for a *layer*: at most [`Self::layer_size`] features that share no column.
    fn worker<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a>;

    /// Like [`Self::worker`], without any preparation that only many rows would repay.
    fn worker_for_few_rows<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a> {
        self.worker(layer)
    }
}

/// One thread's evaluator.
pub trait Worker {
    /// The raw scores of the rows as they are, one output after another.
    fn baseline(&mut self, rows: &Rows) -> Vec<Lanes>;

    /// Hands `emit` the index of each feature of the layer with its raw scores: all passes of
    /// the first output, then of the second, and so on.
    fn swap(&mut self, rows: &Rows, donors: &Donors, emit: &mut dyn FnMut(usize, &mut Vec<Lanes>));
}
