//! Swaps columns in place in a buffer that is reused from batch to batch.

use ndarray::{ArrayView3, Axis};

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

        let write = |out: &mut [T], from: u32, columns: &[u32]| {
            for step in 0..n_steps {
                for &column in columns {
                    out[step * n_columns + column as usize] =
                        source[[from as usize, step, column as usize]];
                }
            }
        };
        let (whole, same_groups) = (source.as_slice(), held.groups == batch.groups);
        for (at, (out, &row)) in buffer.chunks_exact_mut(row_len).zip(&batch.rows).enumerate() {
            if held.rows.get(at) == Some(&row) {
                if !same_groups || held.swaps[at] != batch.swaps[at] {
                    write(out, row, held.columns(at));
                }
            } else if let Some(whole) = whole {
                out.copy_from_slice(&whole[row as usize * row_len..][..row_len]);
            } else {
                let steps = source.index_axis(Axis(0), row as usize);
                for (out, values) in out.chunks_exact_mut(n_columns).zip(steps.rows()) {
                    (0..n_columns).for_each(|column| out[column] = values[column]);
                }
            }
            write(out, batch.donors[at], batch.columns(at));
        }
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
            for swap in 0..=random.below(2) as u32 {
                batch.rows.extend(random.below(2) as u32..6);
                batch.swaps.resize(batch.rows.len(), swap);
                batch.groups.push(vec![random.below(2) as u32, 3]);
            }
            batch.donors = batch.rows.iter().map(|_| random.below(6) as u32).collect();
            let batch = batch.interleaved(6);
            stack.fill(&source.view(), &mut buffer, &batch, true).unwrap();
            for (index, &value) in buffer[..8 * batch.rows.len()].iter().enumerate() {
                let (at, step, column) = (index / 8, index / 4 % 2, index % 4);
                let is_swapped = batch.columns(at).contains(&(column as u32));
                let from = if is_swapped { batch.donors[at] } else { batch.rows[at] };
                assert_eq!(value, source[[from as usize, step, column]]);
            }
        }
    }
}
