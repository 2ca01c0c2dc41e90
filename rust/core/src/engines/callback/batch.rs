//! The rows of one call to the model.

use crate::Result;
use crate::error::require;

/// Rows to predict, each of which takes one group of columns from its donor.
#[derive(Clone, Default)]
pub struct Batch {
    pub rows: Vec<u32>,
    pub donors: Vec<u32>,
    /// Each row's index into `groups`.
    pub swaps: Vec<u32>,
    /// Each group's columns, ascending.
    pub groups: Vec<Vec<u32>>,
}

impl Batch {
    /// The columns that the row at this index takes from its donor.
    #[inline]
    pub(super) fn columns(&self, at: usize) -> &[u32] {
        &self.groups[self.swaps[at] as usize]
    }

    /// Puts the versions of each row side by side. Trees then branch alike from row to row, which
    /// the processor predicts.
    pub(super) fn interleaved(self, n_rows: usize) -> Self {
        if self.groups.len() == 1 {
            return self;
        }
        let mut starts = vec![0_u32; n_rows + 1];
        self.rows.iter().for_each(|&row| starts[row as usize + 1] += 1);
        (0..n_rows).for_each(|row| starts[row + 1] += starts[row]);
        let mut sorted = self.clone();
        for (from, &row) in self.rows.iter().enumerate() {
            let to = starts[row as usize] as usize;
            starts[row as usize] += 1;
            (sorted.rows[to], sorted.donors[to], sorted.swaps[to]) =
                (row, self.donors[from], self.swaps[from]);
        }
        sorted
    }

    pub(super) fn check(&self, n_rows: usize, n_columns: usize) -> Result<()> {
        let below = |values: &[u32], bound: usize| {
            values.iter().max().is_none_or(|&top| (top as usize) < bound)
        };
        require!(
            [self.donors.len(), self.swaps.len()] == [self.rows.len(); 2]
                && below(&self.rows, n_rows)
                && below(&self.donors, n_rows)
                && below(&self.swaps, self.groups.len())
                && self.groups.iter().all(|columns| below(columns, n_columns)),
            "the batch does not fit X"
        );
        Ok(())
    }
}
