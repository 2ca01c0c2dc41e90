//! Resampling, and the sums of influence that Python shares with the core.

use numpy::ndarray::Array2;
use numpy::{PyArray2, PyReadonlyArray2, PyUntypedArrayMethods};
use permutant_core::inference::{self, Influence};
use pyo3::prelude::*;

use crate::context::PyContext;

#[pyfunction]
pub fn bootstrap<'py>(
    bundles: PyReadonlyArray2<'py, f64>,
    n_resamples: usize,
    level: f64,
    seed: u64,
    context: &PyContext,
) -> PyResult<(Bound<'py, PyArray2<f64>>, f64)> {
    let resampled = with_influence(&bundles, context, |influence, workers| {
        inference::bootstrap(influence, n_resamples, level, seed, workers)
    })?;
    Ok((
        PyArray2::from_owned_array(bundles.py(), Array2::from(resampled.margins)),
        resampled.joint_bound,
    ))
}

#[pyfunction]
pub fn rank_intervals<'py>(
    estimates: Vec<f64>,
    bundles: PyReadonlyArray2<'py, f64>,
    bound: f64,
    share_bundles: bool,
    context: &PyContext,
) -> PyResult<Bound<'py, PyArray2<i64>>> {
    let ranks = with_influence(&bundles, context, |influence, workers| {
        inference::rank_intervals(&estimates, influence, bound, share_bundles, workers)
    })?;
    Ok(PyArray2::from_owned_array(bundles.py(), Array2::from(ranks).mapv(|rank| rank as i64)))
}

#[pyfunction]
pub fn bundle_sums(
    blocks: PyReadonlyArray2<'_, f64>,
    n_bundles: usize,
) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let rows = blocks.as_array();
    let sums = rows.rows().into_iter().map(|row| inference::bundle_sums(&row.to_vec(), n_bundles));
    Ok(PyArray2::from_vec2(blocks.py(), &sums.collect::<Vec<_>>())?)
}

#[pyfunction]
pub fn log_ratio_influence<'py>(
    baseline_score: f64,
    before: PyReadonlyArray2<'py, f64>,
    swapped_scores: Vec<f64>,
    after: PyReadonlyArray2<'py, f64>,
) -> Bound<'py, PyArray2<f64>> {
    let (py, before, after) = (before.py(), before.as_array(), after.as_array());
    let mut ratios = Array2::zeros(after.dim());
    let rows = before.rows().into_iter().zip(after.rows()).zip(swapped_scores);
    for (mut out, ((before, after), swapped)) in ratios.rows_mut().into_iter().zip(rows) {
        let (before, after) = (before.to_vec(), after.to_vec());
        let row = inference::log_ratio_influence((baseline_score, &before), (swapped, &after));
        out.iter_mut().zip(row).for_each(|(out, value)| *out = value);
    }
    PyArray2::from_owned_array(py, ratios)
}

#[pyfunction]
pub fn serial_scores<'py>(
    series: PyReadonlyArray2<'py, f64>,
    breaks: Vec<usize>,
    context: &PyContext,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let columns = series.as_array();
    let scores = (0..).zip(columns.columns()).map(|(seed, column)| {
        inference::serial_scores(&column.to_vec(), &breaks, seed, context.level)
    });
    Ok(PyArray2::from_vec2(series.py(), &scores.collect::<Vec<_>>())?)
}

fn with_influence<T: Send>(
    bundles: &PyReadonlyArray2<f64>,
    context: &PyContext,
    work: impl FnOnce(&Influence, &permutant_core::parallel::Workers) -> permutant_core::Result<T>
    + Send,
) -> PyResult<T> {
    let (values, n_bundles) = (bundles.as_array(), bundles.shape()[1]);
    context.enter(bundles.py(), |workers| {
        let by_row = values.as_standard_layout();
        work(&Influence::new(by_row.as_slice().unwrap_or_default(), n_bundles)?, workers)
    })
}
