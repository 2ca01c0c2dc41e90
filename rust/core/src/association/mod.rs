//! Which columns move together.

mod linkage;
mod ranks;

pub use linkage::Distances;
pub use ranks::centred_ranks;
