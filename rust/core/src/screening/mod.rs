//! The sums of the screening test, which holds a feature's effect on predictions against y.
//!
//! Seven passes fill each block's table: the prediction for every row with the feature of every
//! other. [`effects`] splits a table into what the feature does alone and what it does together
//! with the rest of the row. [`products`] sums these up against the residuals of y, and [`looks`]
//! holds the cheaper sums of the first passes. The p-values are made from the sums in Python.
//!
//! Each feature's rows are summed by one thread, in the order of the blocks, so no result depends
//! on the number of threads.

mod effects;
mod looks;
mod products;
mod sweep;

pub use effects::{Effects, effects};
pub use looks::{first_changes, look, squared_changes};
pub use products::{Basis, EffectSums, Products, products, products_of_effects};
pub use sweep::Swaps;
