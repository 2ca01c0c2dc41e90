//! Engines: what a model predicts when some columns of a row come from a donor.

mod additive;
pub mod callback;
pub mod joined;
pub mod kernel;
pub mod linear;
pub mod link;
pub mod median;
mod native;
pub mod neighbors;
pub mod network;
pub mod pairs;
mod products;
mod sets;
pub mod trees;
pub mod units;
pub mod updating;

pub use native::Native;
pub(crate) use native::Predictor;
pub use sets::{Sets, SquareWorker};

pub use crate::metrics::Pass;

use crate::Result;
use crate::donors::Donors;
use crate::lanes::{Lanes, Rows};

/// The most passes that an engine answers at once.
pub(crate) const TILE_PASSES: usize = 16;

/// A model and its input, evaluated here one tile at a time. It yields raw scores.
pub trait Engine: Send + Sync {
    fn n_rows(&self) -> usize;

    fn n_columns(&self) -> usize;

    fn n_outputs(&self) -> usize;

    /// Whether the scores can depend on a column at all.
    fn reads(&self, column: usize) -> bool;

    /// How many features a worker should take at once, within `bytes` of scratch space.
    fn layer_size(&self, bytes: usize) -> usize;

    /// How many it can take, if that is more. Another member of the same model may want more.
    fn largest_layer(&self, bytes: usize) -> usize {
        self.layer_size(bytes)
    }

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

    /// Hands over an error that a worker met. The scores since then mean nothing.
    fn take_failure(&self) -> Result<()> {
        Ok(())
    }

    /// A worker for a *layer*: at most [`Self::largest_layer`] features that share no column.
    fn worker<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a>;

    /// Like [`Self::worker`], without any preparation that only many rows would repay.
    fn worker_for_few_rows<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a> {
        self.worker(layer)
    }

    /// A worker that answers for all these sets of columns at once, if the engine has a faster way
    /// to do so than one set after another.
    fn square_worker<'a>(&'a self, _sets: Sets) -> Option<Box<dyn SquareWorker + 'a>> {
        None
    }

    /// For each pair of features: whether the effect of one on the scores can depend on the other.
    fn joins(&self, features: &[Vec<u32>], pairs: &[[usize; 2]]) -> Vec<bool> {
        let is_read = |&at: &usize| features[at].iter().any(|&column| self.reads(column as usize));
        pairs.iter().map(|pair| pair.iter().all(is_read)).collect()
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
