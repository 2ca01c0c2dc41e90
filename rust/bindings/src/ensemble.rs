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
    sizes: Vec<usize>,
    outputs: Vec<usize>,
    left: PyReadonlyArray1<'py, i64>,
    right: PyReadonlyArray1<'py, i64>,
    column: PyReadonlyArray1<'py, i64>,
    threshold: PyReadonlyArray1<'py, f64>,
    missing_left: PyReadonlyArray1<'py, u8>,
    value: PyReadonlyArray2<'py, f64>,
    set_of_node: Option<PyReadonlyArray1<'py, i64>>,
    category_sets: Option<PyReadonlyArray2<'py, u32>>,
}

/// An ensemble, until an engine takes it.
#[pyclass(name = "Ensemble", module = "permutant._core")]
pub struct PyEnsemble {
    trees: Option<Ensemble>,
    /// The categories of the training data by column, if the model's file has them.
    #[pyo3(get)]
    categories: Vec<xgboost::Categories>,
}

#[pymethods]
impl PyEnsemble {
    #[staticmethod]
    fn from_arrays(
        parts: &Bound<PyAny>,
        n_columns: usize,
        intercepts: Vec<f64>,
        width: usize,
        float32: bool,
        n_nodes: usize,
        n_trees: usize,
    ) -> PyResult<Self> {
        let reading = Reading { float32, ..Reading::default() };
        let mut builder = Builder::new(n_columns, intercepts, width, reading).map_err(to_python)?;
        builder.reserve(n_nodes, n_trees);
        for part in parts.try_iter()? {
            let part: PyNodeArrays = part?.extract()?;
            let trees: Vec<_> = part.sizes.into_iter().zip(part.outputs).collect();
            let arrays = NodeArrays {
                trees: &trees,
                left: part.left.as_array(),
                right: part.right.as_array(),
                column: part.column.as_array(),
                threshold: part.threshold.as_array(),
                missing_left: part.missing_left.as_array(),
                value: part.value.as_array(),
                categories: part
                    .set_of_node
                    .as_ref()
                    .zip(part.category_sets.as_ref())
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
        saved: &[u8],
        n_columns: usize,
        intercepts: Vec<f64>,
        n_rounds: Option<usize>,
        missing: f64,
    ) -> PyResult<Self> {
        let (ensemble, categories) = py
            .detach(|| xgboost::read(saved, n_columns, intercepts, n_rounds, missing))
            .map_err(to_python)?;
        Ok(Self { trees: Some(ensemble), categories })
    }

    #[staticmethod]
    fn from_catboost(
        py: Python,
        saved: &[u8],
        columns: Vec<(usize, Vec<Vec<u8>>)>,
        n_columns: usize,
    ) -> PyResult<Self> {
        let column = |(index, categories)| catboost::Column { index, categories };
        let columns: Vec<_> = columns.into_iter().map(column).collect();
        Self::of(py.detach(|| catboost::read(saved, &columns, n_columns)))
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.trees.as_ref().map_or(0, Ensemble::n_outputs)
    }
}

impl PyEnsemble {
    fn of(ensemble: permutant_core::Result<Ensemble>) -> PyResult<Self> {
        Ok(Self { trees: Some(ensemble.map_err(to_python)?), categories: Vec::new() })
    }

    pub fn take(&mut self) -> PyResult<Ensemble> {
        self.trees
            .take()
            .ok_or_else(|| PyValueError::new_err("the ensemble is already in an engine"))
    }
}
