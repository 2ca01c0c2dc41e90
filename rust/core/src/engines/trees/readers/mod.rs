//! One reader for each way in which libraries hand out their trees.
//!
//! A reader refuses any field that it does not know, since that might change the predictions.

mod arrays;
pub mod catboost;
mod flatbuffer;
pub mod lightgbm;
mod ubjson;
pub mod xgboost;

pub use arrays::NodeArrays;

use crate::{Error, Result};

/// An entry of one of a model's lists, which may be shorter than the model claims.
fn entry<T: Copy>(list: &[T], index: usize) -> Result<T> {
    list.get(index).copied().ok_or_else(too_short)
}

fn too_short() -> Error {
    Error::Invalid("a list in the model is too short".into())
}
