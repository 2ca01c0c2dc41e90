//! What other columns tell about a feature: a fit to its partners, and the support of real rows.

mod chance;
mod correction;
mod encoding;
mod matcher;
mod prediction;
mod random_trees;
mod sample;
mod screen;
mod selection;
mod support;
mod terms;
mod vectors;

pub use matcher::{Match, Matcher, Request};
pub use support::share_off_support;
