//! Asks the model about squares of rows, each with its own sets of columns.

use super::{Batch, Callback};
use crate::Result;
use crate::donors::{SIDE, Square};
use crate::engines::Sets;
use crate::error::require;
use crate::lanes::{Lanes, TILE};

/// The rows that wait for a call, each with its square, its set and its lane.
#[derive(Default)]
struct Pending {
    batch: Batch,
    places: Vec<[usize; 3]>,
}

impl Callback<'_> {
    /// Fills each square's entry of `out` with all sets of one channel after another. The features
    /// of a chain must hold every column that the model reads.
    pub(crate) fn predict_squares(
        &mut self,
        sets: Sets,
        squares: &[(Square, &[usize])],
        out: &mut [Vec<Lanes>],
    ) -> Result<()> {
        let batch_rows = self.stacking.map_or(0, |stacking| stacking.batch_rows.max(TILE));
        require!(batch_rows > 0, "the model does not predict each row on its own");
        let (baseline, n_sets) = (self.baseline, sets.count());
        // At the end of a chain, a row has become its donor.
        let n_asked = if let Sets::Chain { .. } = sets { n_sets - 1 } else { n_sets };
        let mut pending = Pending::default();
        for (index, (square, order)) in squares.iter().enumerate() {
            let (rows, donors) = (square.row_of_lanes(), square.donor_of_lanes());
            out[index].clear();
            for values in baseline.values.chunks(baseline.n_rows) {
                out[index].extend(std::iter::repeat_n(Lanes::gather(values, &rows), n_asked));
                out[index].extend((n_asked < n_sets).then(|| Lanes::gather(values, &donors)));
            }
            for set in 1..n_asked {
                if pending.batch.rows.len() + TILE > batch_rows {
                    self.send_squares(&mut pending, n_sets, out)?;
                }
                let Pending { batch, places } = &mut pending;
                // Trees branch alike for the versions of one row, so those stand together.
                let by_row = (0..TILE).map(|at| at % SIDE * SIDE + at / SIDE);
                for lane in by_row.filter(|&lane| rows[lane] != donors[lane]) {
                    batch.rows.push(rows[lane]);
                    batch.donors.push(donors[lane]);
                    batch.swaps.push(batch.column_sets.len() as u32);
                    places.push([index, set, lane]);
                }
                batch.column_sets.push(sets.columns(order, set));
            }
        }
        self.send_squares(&mut pending, n_sets, out)
    }

    fn send_squares(
        &mut self,
        pending: &mut Pending,
        n_sets: usize,
        out: &mut [Vec<Lanes>],
    ) -> Result<()> {
        let Pending { batch, places } = std::mem::take(pending);
        if places.is_empty() {
            return Ok(());
        }
        let predictions = self.model.predict(batch)?;
        require!(
            predictions.len() == places.len() * self.baseline.n_channels(),
            "the model's output changed shape"
        );
        for (channel, values) in predictions.chunks(places.len()).enumerate() {
            for (&[index, set, lane], &value) in places.iter().zip(values) {
                out[index][channel * n_sets + set][lane] = value;
            }
        }
        Ok(())
    }
}
