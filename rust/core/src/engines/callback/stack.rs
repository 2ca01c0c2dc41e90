//! Swaps columns in place in a buffer that is reused from batch to batch.

use ndarray::{ArrayView3, Axis, s};

use super::Batch;
use crate::Result;
use crate::error::require;

/// Remembers what a row-major buffer holds, so that the next batch rewrites only what differs.
#[derive(Default)]
pub struct Stack {
    held: Batch,
}

impl Stack {
    /// Makes the start of `buffer` hold the batch, from a `source` of rows, steps and columns.
    ///
    /// `intact` says that nothing has written to the buffer since the last call.
    pub fn fill<T: Copy>(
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
        let held = if intact { held } else { Batch::default() };

        let write = |buffer: &mut [T], batch: &Batch, from: &[u32]| {
            for (span, columns) in batch.spans() {
                for step in 0..n_steps {
                    for &column in columns {
                        let values = source.slice(s![.., step, column as usize]);
                        let offset = step * n_columns + column as usize;
                        for at in span.clone() {
                            buffer[at * row_len + offset] = values[from[at] as usize];
                        }
                    }
                }
            }
        };
        // The next write covers the same cells when only the donors differ.
        if held.runs != batch.runs {
            write(buffer, &held, &held.rows);
        }
        let whole = source.as_slice();
        for (at, (out, &row)) in buffer.chunks_exact_mut(row_len).zip(&batch.rows).enumerate() {
            if held.rows.get(at) == Some(&row) {
                continue;
            }
            if let Some(whole) = whole {
                out.copy_from_slice(&whole[row as usize * row_len..][..row_len]);
                continue;
            }
            let steps = source.index_axis(Axis(0), row as usize);
            for (out, values) in out.chunks_exact_mut(n_columns).zip(steps.rows()) {
                (0..n_columns).for_each(|column| out[column] = values[column]);
            }
        }
        write(buffer, batch, &batch.donors);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::*;
    use crate::random::Random;

    #[test]
    fn a_reused_buffer_equals_one_built_afresh() {
        let source =
            Array3::from_shape_fn((6, 2, 4), |(row, step, column)| row * 100 + step * 10 + column);
        let (mut stack, mut buffer, mut random) =
            (Stack::default(), vec![0; 12 * 8], Random::new(0, 0));
        for _ in 0..500 {
            let mut batch = Batch::default();
            for _ in 0..=random.below(2) {
                let first = random.below(2) as u32;
                batch.rows.extend(first..6);
                batch.runs.push((6 - first as usize, vec![random.below(2) as u32, 3]));
            }
            batch.donors = batch.rows.iter().map(|_| random.below(6) as u32).collect();
            stack.fill(&source.view(), &mut buffer, &batch, true).unwrap();
            for (span, columns) in batch.spans() {
                for (at, cell) in span.flat_map(|at| (0..8).map(move |cell| (at, cell))) {
                    let from = if columns.contains(&(cell as u32 % 4)) {
                        &batch.donors
                    } else {
                        &batch.rows
                    };
                    assert_eq!(
                        buffer[at * 8 + cell],
                        source[[from[at] as usize, cell / 4, cell % 4]]
                    );
                }
            }
        }
    }
}
