//! Sampling error, from the independence of blocks.

mod blocks;
mod bootstrap;
mod influence;
mod products;
mod ranks;
pub(crate) mod table;

pub use blocks::{Spread, bundle_sums, log_ratio_influence};
pub use bootstrap::{Resampled, bootstrap};
pub use influence::Influence;
pub use ranks::rank_intervals;
