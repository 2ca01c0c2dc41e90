//! Which columns move together.

mod components;
mod linkage;
mod nominal;
mod ranks;

pub use components::Components;
pub use linkage::Distances;
pub use nominal::{Nominal, nominal_associations};
pub use ranks::centred_ranks;
