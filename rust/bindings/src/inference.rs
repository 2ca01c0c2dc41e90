//! Resampling.

use numpy::ndarray::Array2;
use numpy::{PyArray2, PyReadonlyArray2, PyUntypedArrayMethods};
use permutant_core::inference::{self, Influence};
use pyo3::prelude::*;

use crate::context::PyContext;

#[pyfunction]
pub fn bootstrap<'py>(
    groups: PyReadonlyArray2<'py, f64>,
    n_resamples: usize,
    level: f64,
    seed: u64,
    context: &PyContext,
) -> PyResult<(Bound<'py, PyArray2<f64>>, f64)> {
    let resampled = with_influence(&groups, context, |influence, workers| {
        inference::bootstrap(influence, n_resamples, level, seed, workers)
    })?;
    Ok((
        PyArray2::from_owned_array(groups.py(), Array2::from(resampled.margins)),
        resampled.joint_bound,
    ))
}

#[pyfunction]
pub fn rank_intervals<'py>(
    estimates: Vec<f64>,
    groups: PyReadonlyArray2<'py, f64>,
    bound: f64,
    share_groups: bool,
    context: &PyContext,
) -> PyResult<Bound<'py, PyArray2<i64>>> {
    let ranks = with_influence(&groups, context, |influence, workers| {
        inference::rank_intervals(&estimates, influence, bound, share_groups, workers)
    })?;
    Ok(PyArray2::from_owned_array(groups.py(), Array2::from(ranks).mapv(|rank| rank as i64)))
}

fn with_influence<T: Send>(
    groups: &PyReadonlyArray2<f64>,
    context: &PyContext,
    work: impl FnOnce(&Influence, &permutant_core::parallel::Workers) -> permutant_core::Result<T>
    + Send,
) -> PyResult<T> {
    let (values, n_groups) = (groups.as_array(), groups.shape()[1]);
    context.enter(groups.py(), |workers| {
        let by_row = values.as_standard_layout();
        work(&Influence::new(by_row.as_slice().unwrap_or_default(), n_groups)?, workers)
    })
}
