//! Swaps columns in place in a buffer that is reused from batch to batch.

use std::any::Any;

use ndarray::{ArrayView1, ArrayView3, Axis, s};

use super::Batch;
use crate::Result;
use crate::error::require;

/// Rows written together.
const RUN: usize = 128;
/// Up to this many swapped values a row are written one column at a time.
const FEW: usize = 4;

/// Remembers what a row-major buffer holds, so that the next batch rewrites only what differs.
/// All calls must have the same source.
#[derive(Default)]
pub struct Stack {
    held: Batch,
    lent: Lent,
}

/// A copy of the one column that is being swapped. Donors lie anywhere, and the copy stays in
/// cache where the source's rows do not.
#[derive(Default)]
struct Lent {
    column: u32,
    values: Option<Box<dyn Any + Send + Sync>>,
}

impl Lent {
    fn of<T: Value>(&mut self, source: &ArrayView3<T>, column: u32) -> Option<&Vec<T>> {
        if std::mem::replace(&mut self.column, column) != column {
            self.values = None;
        }
        let copy = || Box::new(source.slice(s![.., 0, column as usize]).to_vec()) as _;
        self.values.get_or_insert_with(copy).downcast_ref()
    }
}

/// What a source may hold.
pub trait Value: Copy + Send + Sync + 'static {}

impl<T: Copy + Send + Sync + 'static> Value for T {}

impl Stack {
    /// Makes the start of `buffer` hold the batch, from a `source` of rows, steps and columns.
    ///
    /// `intact` says that nothing has written to the buffer since the last call.
    pub fn fill<T: Value>(
        &mut self,
        source: &ArrayView3<T>,
        buffer: &mut [T],
        batch: &Batch,
        intact: bool,
    ) -> Result<()> {
        let (n_rows, n_steps, n_columns) = source.dim();
        let row_len = n_steps * n_columns;
        batch.check(n_rows, n_columns)?;
        require!(
            row_len > 0 && batch.rows.len() * row_len <= buffer.len(),
            "the buffer is too small"
        );
        let held = std::mem::replace(&mut self.held, batch.clone());
        let is_repeated = held.column_sets.last() == batch.column_sets.first();
        let held = if intact { held } else { Batch::default() };

        let write = |out: &mut [T], from: u32, columns: &[u32]| {
            for step in 0..n_steps {
                for &column in columns {
                    out[step * n_columns + column as usize] =
                        source[[from as usize, step, column as usize]];
                }
            }
        };
        let (whole, same_groups) = (source.as_slice(), held.column_sets == batch.column_sets);
        let shared = batch
            .column_sets
            .first()
            .filter(|first| batch.column_sets.iter().all(|at| at == *first));
        let lent = match shared.map(Vec::as_slice) {
            // A column that is swapped in only one call would not repay its copy.
            Some(&[column]) if n_steps == 1 && whole.is_some() && is_repeated => {
                self.lent.of(source, column).map(ArrayView1::from)
            }
            _ => None,
        };
        let runs = (0..batch.rows.len()).step_by(RUN).zip(buffer.chunks_mut(RUN * row_len));
        for (first, out) in runs {
            let (run, mut copied) = (first..batch.rows.len().min(first + RUN), None);
            for (at, start) in run.clone().zip((0..).step_by(row_len)) {
                let row = batch.rows[at];
                if held.rows.get(at) == Some(&row) {
                    if !same_groups || held.swaps[at] != batch.swaps[at] {
                        write(&mut out[start..], row, held.columns(at));
                    }
                } else if let Some(whole) = whole {
                    let values = &whole[row as usize * row_len..][..row_len];
                    out[start..][..row_len].copy_from_slice(values);
                } else if let Some((_, from)) = copied.filter(|&(last, _)| last == row) {
                    out.copy_within(from..from + row_len, start);
                } else {
                    let steps = source.index_axis(Axis(0), row as usize);
                    for (out, values) in out[start..].chunks_mut(n_columns).zip(steps.rows()) {
                        (0..n_columns).for_each(|column| out[column] = values[column]);
                    }
                    copied = Some((row, start));
                }
            }
            let Some(columns) = shared.filter(|columns| n_steps * columns.len() <= FEW) else {
                for (at, out) in run.zip(out.chunks_mut(row_len)) {
                    write(out, batch.donors[at], batch.columns(at));
                }
                continue;
            };
            // Donors lie anywhere, and only in a short loop do their reads from memory overlap.
            for step in 0..n_steps {
                for &column in columns {
                    let values =
                        lent.unwrap_or_else(|| source.slice(s![.., step, column as usize]));
                    let cells =
                        out[step * n_columns + column as usize..].iter_mut().step_by(row_len);
                    for (cell, &donor) in cells.zip(&batch.donors[run.clone()]) {
                        *cell = values[donor as usize];
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array3, ShapeBuilder};

    use super::*;
    use crate::random::Random;

    #[test]
    fn a_reused_buffer_equals_one_built_afresh() {
        let source =
            Array3::from_shape_fn((6, 2, 4), |(row, step, column)| row * 100 + step * 10 + column);
        // Frames keep their columns together.
        let mut by_column = Array3::zeros(source.dim().f());
        by_column.assign(&source);
        let (mut stack, mut buffer, mut random) =
            (Stack::default(), vec![0; 12 * 8], Random::new(0, 0));
        for _ in 0..500 {
            let mut batch = Batch::default();
            for swap in 0..=random.below(2) as u32 {
                batch.rows.extend(random.below(2) as u32..6);
                batch.swaps.resize(batch.rows.len(), swap);
                batch.column_sets.push(vec![random.below(2) as u32, 3]);
            }
            batch.donors = batch.rows.iter().map(|_| random.below(6) as u32).collect();
            let batch = batch.interleaved();
            let given = [&source, &by_column][random.below(2)];
            stack.fill(&given.view(), &mut buffer, &batch, true).unwrap();
            for (index, &value) in buffer[..8 * batch.rows.len()].iter().enumerate() {
                let (at, step, column) = (index / 8, index / 4 % 2, index % 4);
                let is_swapped = batch.columns(at).contains(&(column as u32));
                let from = if is_swapped { batch.donors[at] } else { batch.rows[at] };
                assert_eq!(value, source[[from as usize, step, column]]);
            }
        }
    }
}
