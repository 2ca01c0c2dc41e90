//! The rows of one call to the model.

use crate::Result;
use crate::error::require;

/// Rows to predict, each of which takes one set of columns from its donor.
#[derive(Clone, Default)]
pub struct Batch {
    pub rows: Vec<u32>,
    pub donors: Vec<u32>,
    /// Each row's index into `column_sets`.
    pub swaps: Vec<u32>,
    /// Each set ascends.
    pub column_sets: Vec<Vec<u32>>,
}

impl Batch {
    /// The columns that the row at this index takes from its donor.
    #[inline]
    pub(super) fn columns(&self, at: usize) -> &[u32] {
        &self.column_sets[self.swaps[at] as usize]
    }

    /// Adds rows that take these columns from their entry of `donors`.
    pub(super) fn push(&mut self, rows: Vec<u32>, donors: &[u32], columns: &[u32]) {
        self.swaps.resize(self.rows.len() + rows.len(), self.column_sets.len() as u32);
        self.column_sets.push(columns.to_vec());
        self.donors.extend(rows.iter().map(|&row| donors[row as usize]));
        self.rows.extend(rows);
    }

    /// Puts the versions of each row side by side. Trees then branch alike from row to row, which
    /// the processor predicts.
    pub(super) fn interleaved(self) -> Self {
        if self.column_sets.len() == 1 {
            return self;
        }
        let (low, high) =
            self.rows.iter().fold((u32::MAX, 0), |(low, high), &row| (low.min(row), high.max(row)));
        let mut starts = vec![0_u32; high.saturating_sub(low) as usize + 2];
        self.rows.iter().for_each(|&row| starts[(row - low) as usize + 1] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut sorted = self.clone();
        for (from, &row) in self.rows.iter().enumerate() {
            let to = starts[(row - low) as usize] as usize;
            starts[(row - low) as usize] += 1;
            (sorted.rows[to], sorted.donors[to], sorted.swaps[to]) =
                (row, self.donors[from], self.swaps[from]);
        }
        sorted
    }

    pub(crate) fn check(&self, n_rows: usize, n_columns: usize) -> Result<()> {
        let below = |values: &[u32], bound: usize| {
            values.iter().max().is_none_or(|&top| (top as usize) < bound)
        };
        require!(
            [self.donors.len(), self.swaps.len()] == [self.rows.len(); 2]
                && below(&self.rows, n_rows)
                && below(&self.donors, n_rows)
                && below(&self.swaps, self.column_sets.len())
                && self.column_sets.iter().all(|columns| below(columns, n_columns)),
            "the batch does not fit X"
        );
        Ok(())
    }
}
