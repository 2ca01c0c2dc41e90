//! The weights of a loss's rows. They take no memory if all are one, as they mostly are.

use std::borrow::Cow;

use crate::lanes::{Lanes, Rows};

#[derive(Clone)]
pub(super) struct Weights {
    n_rows: usize,
    /// `None` if all are one.
    values: Option<Vec<f64>>,
}

impl Weights {
    pub(super) fn new(values: Vec<f64>) -> Self {
        let are_ones = values.iter().all(|&weight| weight == 1.0);
        Self { n_rows: values.len(), values: (!are_ones).then_some(values) }
    }

    pub(super) fn n_rows(&self) -> usize {
        self.n_rows
    }

    pub(super) fn of(&self, row: usize) -> f64 {
        self.values.as_ref().map_or(1.0, |values| values[row])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = f64> {
        (0..self.n_rows).map(|row| self.of(row))
    }

    pub(super) fn gather(&self, rows: &Rows) -> Lanes {
        self.values.as_ref().map_or(Lanes::splat(1.0), |values| Lanes::gather(values, rows))
    }

    pub(super) fn all(&self) -> Cow<'_, [f64]> {
        self.values.as_deref().map_or_else(|| vec![1.0; self.n_rows].into(), Cow::from)
    }
}
