//! Questions that swap several features at once: Shapley values and interactions.
//!
//! Every row of a block borrows from every other, and one [`Square`] of eight rows and eight donors
//! fills a tile. [`predictions`] gets a square's predictions for many sets of columns from any
//! engine. A [`Question`] turns those into values of each swap, which [`tally`] adds up.
//!
//! Work is cut at whole bundles of blocks and joined in order, so no result depends on the threads.

mod interactions;
mod predictions;
mod shapley;
mod tally;

pub use interactions::{Scale, interactions};
pub use shapley::{Game, Orders, shapley};
pub use tally::Job;
