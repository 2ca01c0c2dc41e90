//! Ranks, nominal associations and linkage.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use permutant_core::association::{self, Components, Distances, Nominal};
use pyo3::prelude::*;

use crate::context::{PyContext, to_python};

#[pyfunction]
pub fn centred_ranks<'py>(
    values: PyReadonlyArray2<'py, f64>,
    context: &PyContext,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (py, values) = (values.py(), values.as_array());
    let ranks = context.enter(py, |workers| association::centred_ranks(&values, workers))?;
    PyArray1::from_vec(py, ranks).reshape([values.ncols(), values.nrows()])
}

#[pyfunction]
pub fn nominal_associations<'py>(
    codes: Vec<(usize, PyReadonlyArray1<u32>)>,
    ranks: PyReadonlyArray2<'py, f32>,
    context: &PyContext,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (py, ranks) = (ranks.py(), ranks.as_array());
    let codes: Vec<_> = codes.iter().map(|(at, codes)| (*at, codes.as_array())).collect();
    let found = context.enter(py, |workers| {
        let nominals = codes.iter().map(|(at, codes)| Nominal::new(*at, codes));
        association::nominal_associations(
            &nominals.collect::<Result<Vec<_>, _>>()?,
            &ranks,
            workers,
        )
    })?;
    PyArray1::from_vec(py, found).reshape([codes.len(), ranks.nrows()])
}

#[pyfunction]
pub fn components(
    strips: &Bound<PyAny>,
    n_columns: usize,
    height: f32,
    largest: usize,
) -> PyResult<Option<Vec<u32>>> {
    let mut components = Components::new(n_columns, height);
    for strip in strips.try_iter()? {
        let strip: PyReadonlyArray2<f32> = strip?.extract()?;
        let values = strip.as_array();
        strips.py().detach(|| components.append(&values)).map_err(to_python)?;
        if components.largest() > largest {
            return Ok(None);
        }
    }
    Ok(Some(components.firsts()))
}

#[pyfunction]
pub fn average_linkage(
    strips: &Bound<PyAny>,
    n_columns: usize,
    height: f32,
    context: &PyContext,
) -> PyResult<Vec<u32>> {
    let mut distances = Distances::new(n_columns).map_err(to_python)?;
    for strip in strips.try_iter()? {
        let strip: PyReadonlyArray2<f32> = strip?.extract()?;
        let values = strip.as_array();
        strips.py().detach(|| distances.append(&values));
    }
    context.enter(strips.py(), |workers| distances.cut(height, workers))
}
