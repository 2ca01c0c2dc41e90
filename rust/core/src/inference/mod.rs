//! Sampling error, from the independence of blocks.

mod blocks;
mod bootstrap;
mod influence;
mod products;
mod ranks;
pub(crate) mod table;

pub use blocks::{Spread, group_sums};
pub use bootstrap::{Resampled, bootstrap};
pub use influence::Influence;
pub use ranks::rank_intervals;
