//! Swaps columns of a matrix in compressed sparse rows.

use super::Batch;
use crate::Result;
use crate::error::require;

/// The stored entries that make up each row of the batch, and where each row starts among them.
///
/// Columns must ascend within each row of the source, and do so in the result.
pub fn swap_entries(
    starts: &[i64],
    columns: &[u32],
    n_columns: usize,
    batch: &Batch,
) -> Result<(Vec<i64>, Vec<i64>)> {
    require!(
        starts.first() == Some(&0)
            && starts.is_sorted()
            && starts.last() <= Some(&(columns.len() as i64)),
        "X is not a valid sparse matrix"
    );
    batch.check(starts.len() - 1, n_columns)?;
    let stored = |row: u32| starts[row as usize]..starts[row as usize + 1];
    let column_of = |entry: i64| columns[entry as usize];
    let (mut entries, mut new_starts) = (Vec::new(), vec![0]);
    for at in 0..batch.rows.len() {
        let swapped = batch.columns(at);
        let is_swapped = |&entry: &i64| swapped.binary_search(&column_of(entry)).is_ok();
        let mut lent = stored(batch.donors[at]).filter(is_swapped).peekable();
        for entry in stored(batch.rows[at]).filter(|entry| !is_swapped(entry)) {
            while let Some(earlier) = lent.next_if(|&other| column_of(other) < column_of(entry)) {
                entries.push(earlier);
            }
            entries.push(entry);
        }
        entries.extend(lent);
        new_starts.push(entries.len() as i64);
    }
    Ok((entries, new_starts))
}
