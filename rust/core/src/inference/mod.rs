//! Sampling error, from the independence of blocks or of labelled sets of rows.

mod blocks;
mod bootstrap;
mod influence;
mod labels;
mod products;
mod ranks;
mod serial;
pub(crate) mod table;
mod totals;

pub use blocks::{Spread, bundle_sums, log_ratio_influence};
pub use bootstrap::{Resampled, bootstrap};
pub use influence::Influence;
pub use labels::LabelSpread;
pub use ranks::rank_intervals;
pub use serial::serial_scores;
pub use totals::Totals;
