//! The rows that a fit is made on, and what all features' fits share.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use fearless_simd::Level;
use ndarray::ArrayView2;

use super::encoding::Encoding;
use super::kinship::Kinship;
use super::terms::{Column, Family, FitTerm};
use super::vectors::Vectors;

pub(super) const MOST_LEVELS: usize = 40;

/// The columns that have been expanded, as far as they are worth their memory.
pub(super) struct Shelf {
    columns: Vec<OnceLock<Arc<Column>>>,
    bytes: AtomicUsize,
}

impl Shelf {
    pub(super) fn new(n_columns: usize) -> Self {
        Self { columns: vec![OnceLock::new(); n_columns], bytes: AtomicUsize::new(0) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    /// All rows, of which the sample is `rows`.
    pub(super) table: ArrayView2<'a, f64>,
    pub(super) rows: &'a [u32],
    pub(super) is_nominal: &'a [bool],
    pub(super) kinship: &'a Kinship,
    pub(super) shelf: &'a Shelf,
    pub(super) level: Level,
}

impl Sample<'_> {
    pub(super) fn n_knots(&self) -> usize {
        (self.rows.len() as f64).sqrt().sqrt().round() as usize
    }

    pub(super) fn values(&self, column: usize) -> Vec<f64> {
        let cells = self.table.column(column);
        self.rows.iter().map(|&row| cells[row as usize]).collect()
    }

    pub(super) fn encode(
        &self,
        column: usize,
        values: &[f64],
        n_knots: usize,
        n_levels: usize,
    ) -> Encoding {
        if self.is_nominal[column] {
            Encoding::levels(values, n_levels)
        } else {
            Encoding::spline(self.level, values, n_knots)
        }
    }

    pub(super) fn column(&self, column: usize) -> Arc<Column> {
        let slot = &self.shelf.columns[column];
        if let Some(kept) = slot.get() {
            return Arc::clone(kept);
        }
        let values = self.values(column);
        let encoding = self.encode(column, &values, self.n_knots(), MOST_LEVELS);
        let sizes = encoding.term_sizes();
        let mut regressors = Vectors::new(values.len(), sizes[sizes.len() - 1]);
        encoding.expand(self.level, &values, usize::MAX, &mut regressors);
        let nested = sizes.iter().map(|&size| (FitTerm::Column { column, size }, size));
        let terms = Family::nested(self.level, &regressors, nested);
        let bytes = size_of_val(values.as_slice()) * (1 + regressors.len());
        let made = Arc::new(Column { values, encoding, terms });
        if self.shelf.bytes.fetch_add(bytes, Relaxed) < crate::budget::PARTNER_COLUMNS {
            slot.get_or_init(|| Arc::clone(&made));
        }
        made
    }
}
