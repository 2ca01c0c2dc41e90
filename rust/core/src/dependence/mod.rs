//! What other columns tell about a feature: a fit to its partners, and the support of real rows.

mod candidates;
mod chance;
mod coarse;
mod correction;
mod encoding;
mod kinship;
mod matcher;
mod prediction;
mod random_trees;
mod sample;
mod screen;
mod selection;
mod shortlist;
mod sieve;
mod support;
mod terms;
mod vectors;

pub use candidates::Candidates;
pub use kinship::Kinship;
pub use matcher::{Match, Matcher, Request};
pub use support::share_off_support;
