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

pub use effects::{Effects, effects};
pub use looks::{first_changes, look, squared_changes};
pub use products::{Basis, EffectSums, Products, products, products_of_effects};

use std::ops::Range;

use crate::donors::{Blocks, Plan};
pub use crate::run::sweep::Swaps;
use crate::{Error, Result};

/// The rows in a regular block.
const BLOCK: usize = 8;

/// The swaps of `features` in a plan with one set of blocks of eight rows, and the `channels` of
/// the predictions to read.
pub fn swaps<'a>(
    plan: &'a Plan,
    features: &'a [Vec<u32>],
    channels: Range<usize>,
) -> Result<Swaps<'a>> {
    blocks_of_eight(plan)?;
    Swaps::new(plan, features, channels)
}

fn blocks_of_eight(plan: &Plan) -> Result<&Blocks> {
    plan.shared_blocks()
        .filter(|blocks| blocks.size() == BLOCK)
        .ok_or_else(|| Error::Invalid("screening needs one set of blocks of eight rows".into()))
}
