//! Trees on their way from a library to the engine.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use permutant_core::engines::trees::readers::{NodeArrays, catboost, lightgbm, xgboost};
use permutant_core::engines::trees::{Builder, Ensemble, Reading};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::context::to_python;

/// Mirrors [`NodeArrays`].
#[derive(FromPyObject)]
struct PyNodeArrays<'py> {
    trees: Vec<(usize, usize)>,
    left: PyReadonlyArray1<'py, i64>,
    right: PyReadonlyArray1<'py, i64>,
    column: PyReadonlyArray1<'py, i64>,
    threshold: PyReadonlyArray1<'py, f64>,
    missing_left: PyReadonlyArray1<'py, u8>,
    value: PyReadonlyArray2<'py, f64>,
    categories: Option<(PyReadonlyArray1<'py, i64>, PyReadonlyArray2<'py, u32>)>,
}

/// An ensemble, until an engine takes it.
#[pyclass(name = "Ensemble", module = "permutant._core")]
pub struct PyEnsemble(Option<Ensemble>);

#[pymethods]
impl PyEnsemble {
    #[staticmethod]
    fn from_arrays(
        parts: &Bound<PyAny>,
        n_columns: usize,
        intercepts: Vec<f64>,
        width: usize,
        float32: bool,
        size: (usize, usize),
    ) -> PyResult<Self> {
        let reading = Reading { float32, ..Reading::default() };
        let mut builder = Builder::new(n_columns, intercepts, width, reading).map_err(to_python)?;
        builder.reserve(size.0, size.1);
        for part in parts.try_iter()? {
            let part: PyNodeArrays = part?.extract()?;
            let arrays = NodeArrays {
                trees: &part.trees,
                left: part.left.as_array(),
                right: part.right.as_array(),
                column: part.column.as_array(),
                threshold: part.threshold.as_array(),
                missing_left: part.missing_left.as_array(),
                value: part.value.as_array(),
                categories: part
                    .categories
                    .as_ref()
                    .map(|(index, sets)| (index.as_array(), sets.as_array())),
            };
            arrays.add_to(&mut builder).map_err(to_python)?;
        }
        Self::of(builder.finish())
    }

    #[staticmethod]
    fn from_lightgbm(py: Python, text: &str, float32: bool) -> PyResult<Self> {
        Self::of(py.detach(|| lightgbm::read(text, float32)))
    }

    #[staticmethod]
    fn from_xgboost(
        py: Python,
        json: &[u8],
        n_columns: usize,
        intercepts: Vec<f64>,
        n_rounds: Option<usize>,
        missing: f64,
    ) -> PyResult<(Self, Option<String>)> {
        let (ensemble, categories) = py
            .detach(|| xgboost::read(json, n_columns, intercepts, n_rounds, missing))
            .map_err(to_python)?;
        Ok((Self(Some(ensemble)), categories))
    }

    #[staticmethod]
    fn from_catboost(
        py: Python,
        saved: &[u8],
        columns: Vec<usize>,
        n_columns: usize,
    ) -> PyResult<Self> {
        Self::of(py.detach(|| catboost::read(saved, &columns, n_columns)))
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.0.as_ref().map_or(0, Ensemble::n_outputs)
    }
}

impl PyEnsemble {
    fn of(ensemble: permutant_core::Result<Ensemble>) -> PyResult<Self> {
        Ok(Self(Some(ensemble.map_err(to_python)?)))
    }

    pub fn take(&mut self) -> PyResult<Ensemble> {
        self.0.take().ok_or_else(|| PyValueError::new_err("the ensemble is already in an engine"))
    }
}
