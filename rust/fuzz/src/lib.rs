//! Runs the tree kernels on whatever a reader accepts, since they trust the builder's checks.

use ndarray::Array2;
use permutant_core::Result;
use permutant_core::columns::{Chunk, Columns};
use permutant_core::engines::Native;
use permutant_core::engines::link::Head;
use permutant_core::engines::trees::{Ensemble, Kernel, Trees};
use permutant_core::lanes::{Level, level};
use permutant_core::parallel::Workers;

/// The width of X, which is also that of the models in `seeds.py`.
pub const N_COLUMNS: usize = 4;

const VALUES: [f64; 11] =
    [0.0, 1.0, -0.7, f64::NAN, 2.0, 0.3, 39.0, -1e30, 5.0, f64::INFINITY, 4e9];
const ROWS: [u32; 7] = [0, 1, 2, 3, 4, 5, 6];
const DONORS: [u32; 7] = [3, 6, 0, 5, 1, 4, 2];

/// Two switches that follow an input's length, so that inputs can stay plain model files.
#[must_use]
pub fn switches(input: &[u8]) -> [bool; 2] {
    [input.len() & 1 != 0, input.len() & 2 != 0]
}

/// Panics unless all kernels give the same predictions, with and without vectors.
pub fn compare_kernels(read: impl Fn() -> Result<Ensemble>, input: &[u8]) {
    let [keep_ties, vector_masks] = [input.len() & 4 != 0, input.len() & 8 != 0];
    let mut levels = [level("scalar").unwrap(), Level::new()];
    levels.rotate_left(vector_masks.into());
    let Ok(masks) = read().and_then(|trees| predict(trees, keep_ties, Kernel::Masks, levels[0]))
    else {
        return;
    };
    let paths = predict(read().unwrap(), keep_ties, Kernel::Paths, levels[1]).unwrap();
    assert_same(&masks, &paths, Kernel::Paths);
    // This kernel refuses trees of any other shape.
    if let Ok(symmetric) = predict(read().unwrap(), keep_ties, Kernel::Symmetric, levels[1]) {
        assert_same(&masks, &symmetric, Kernel::Symmetric);
    }
}

fn assert_same(masks: &[f64], others: &[f64], kernel: Kernel) {
    assert_eq!(masks.len(), others.len());
    for (mask, other) in masks.iter().zip(others) {
        // Finite leaves can still overflow, and NaN has no fixed bits.
        let same = mask.total_cmp(other).is_eq() || mask.is_nan() && other.is_nan();
        assert!(same, "Masks gives {mask:e} but {kernel:?} gives {other:e}");
    }
}

/// The baseline, then the predictions after swapping one column, another, and a group.
fn predict(ensemble: Ensemble, keep_ties: bool, kernel: Kernel, level: Level) -> Result<Vec<f64>> {
    let workers = Workers::new(1, level, &|_| Ok(()));
    let values = Array2::from_shape_fn((ROWS.len(), N_COLUMNS), |(row, column)| {
        VALUES[(row + 3 * column) % VALUES.len()]
    });
    let mut columns = Columns::new(ROWS.len());
    columns.append(Chunk::F64(values.view()), ensemble.encoder(), &workers)?;
    let trees = Trees::new(ensemble, columns, keep_ties, Some(kernel), level)?;
    let native = Native::new(Box::new(trees), Head(vec![vec![]]), &workers)?;
    let mut predictions = native.baseline().values.to_vec();
    for swapped in [&[0][..], &[3], &[1, 2, 3]] {
        predictions.extend(native.sample(&ROWS, &DONORS, swapped)?.concat());
    }
    Ok(predictions)
}
