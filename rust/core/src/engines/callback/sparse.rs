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
    let holders = holders(starts, columns, batch);
    let mut entries = Vec::with_capacity(batch.rows.len() * columns.len().div_ceil(starts.len()));
    let mut new_starts = Vec::with_capacity(batch.rows.len() + 1);
    // Entries that follow one another in the source, and are yet to be added.
    let mut run = 0..0;
    for at in 0..batch.rows.len() {
        new_starts.push(entries.len() as i64 + run.end - run.start);
        let [row, donor] = [batch.rows[at], batch.donors[at]];
        if holders.as_ref().is_some_and(|holds| !(holds[row as usize] | holds[donor as usize])) {
            let own = stored(row);
            if own.start != run.end {
                entries.extend(std::mem::replace(&mut run, own.clone()));
            }
            run.end = own.end;
            continue;
        }
        entries.extend(std::mem::take(&mut run));
        let swapped = batch.columns(at);
        let is_swapped = |&entry: &i64| swapped.binary_search(&column_of(entry)).is_ok();
        let mut lent = stored(donor).filter(is_swapped).peekable();
        for entry in stored(row).filter(|entry| !is_swapped(entry)) {
            while let Some(earlier) = lent.next_if(|&other| column_of(other) < column_of(entry)) {
                entries.push(earlier);
            }
            entries.push(entry);
        }
        entries.extend(lent);
    }
    entries.extend(run);
    new_starts.push(entries.len() as i64);
    Ok((entries, new_starts))
}

/// Whether each row stores a swapped column, if the batch is long enough to repay the search.
fn holders(starts: &[i64], columns: &[u32], batch: &Batch) -> Option<Vec<bool>> {
    let swapped = batch.column_sets.first()?;
    if 2 * batch.rows.len() < starts.len() || batch.column_sets.iter().any(|group| group != swapped)
    {
        return None;
    }
    let (mut holds, mut row) = (vec![false; starts.len() - 1], 0);
    for (entry, column) in columns[..starts[holds.len()] as usize].iter().enumerate() {
        if swapped.binary_search(column).is_ok() {
            while starts[row + 1] <= entry as i64 {
                row += 1;
            }
            holds[row] = true;
        }
    }
    Some(holds)
}
