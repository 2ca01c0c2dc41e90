//! Ranks, on which a product gives Spearman's correlation.

use ndarray::{ArrayView2, s};

use crate::Result;
use crate::order::best_first;
use crate::parallel::Workers;

/// Columns ranked in one task: they share cache lines in a row-major array.
const BAND: usize = 8;

/// Each column's ranks less their mean, one column after another. Ties share their mean rank, and
/// NaN stays NaN.
pub fn centred_ranks(values: &ArrayView2<f64>, workers: &Workers) -> Result<Vec<f32>> {
    let ((n_rows, n_columns), level) = (values.dim(), workers.level());
    let bands = workers.map(n_columns.div_ceil(BAND), |band, progress| {
        let band = values.slice(s![.., band * BAND..n_columns.min((band + 1) * BAND)]);
        let mut ranks = vec![f32::NAN; band.len()];
        for (column, ranks) in band.columns().into_iter().zip(ranks.chunks_mut(n_rows.max(1))) {
            let rows: Vec<usize> = (0..n_rows).filter(|&row| !column[row].is_nan()).collect();
            let present: Vec<f64> = rows.iter().map(|&row| column[row]).collect();
            let mut above = 0;
            for tied in best_first(&present, level).chunk_by(|a, b| a.score == b.score) {
                let below = rows.len() - above - tied.len();
                for each in tied {
                    ranks[rows[each.row as usize]] = (below as f32 - above as f32) / 2.0;
                }
                above += tied.len();
            }
            progress.advance(0)?;
        }
        Ok(ranks)
    })?;
    Ok(bands.concat())
}
