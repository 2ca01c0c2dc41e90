//! Permutation feature importance, free of Python.
//!
//! Every method asks what a model predicts for a row when some of its columns come from a *donor*
//! row. A [`donors::Plan`] names the donors, an engine answers, a [`metrics::Metric`] scores the
//! answers and [`inference`] sums up their sampling error. [`run::run`] joins them.

pub mod association;
pub mod budget;
pub mod columns;
pub mod dependence;
pub mod donors;
pub mod engines;
mod error;
pub mod inference;
pub mod lanes;
pub mod metrics;
mod order;
pub mod parallel;
mod random;
pub mod run;
pub mod screening;
pub mod squares;
mod unusual;

pub use error::{Error, Result};
