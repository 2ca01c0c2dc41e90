//! Donor plans.

use numpy::{PyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use permutant_core::donors::{Blocks, Plan};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use crate::context::to_python;

#[pyclass(name = "Plan", module = "permutant._core", frozen)]
pub struct PyPlan(pub Plan);

#[pymethods]
impl PyPlan {
    #[staticmethod]
    fn permutations(donors: PyReadonlyArray2<u32>) -> PyResult<Self> {
        let values =
            donors.as_array().as_standard_layout().into_owned().into_raw_vec_and_offset().0;
        Plan::permutations(donors.shape()[1], values).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn random_blocks(
        py: Python,
        n_rows: usize,
        size: usize,
        n_passes: usize,
        seed: u64,
    ) -> PyResult<Self> {
        let plan = py.detach(|| Plan::blocks(vec![Blocks::random(n_rows, size, seed)?], n_passes));
        plan.map(Self).map_err(to_python)
    }

    #[getter]
    fn n_passes(&self) -> usize {
        self.0.n_passes()
    }

    fn n_blocks(&self, feature: usize) -> usize {
        self.0.blocks_of(feature).map_or(0, Blocks::count)
    }

    fn block_of_rows<'py>(
        &self,
        py: Python<'py>,
        feature: usize,
    ) -> Option<Bound<'py, PyArray1<u32>>> {
        self.0.blocks_of(feature).map(|blocks| PyArray1::from_vec(py, blocks.of_rows()))
    }

    fn donors<'py>(
        &self,
        py: Python<'py>,
        feature: usize,
        pass: usize,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        if pass >= self.0.n_passes() {
            return Err(PyIndexError::new_err("no such pass"));
        }
        let rows = 0..self.0.n_rows() as u32;
        Ok(PyArray1::from_iter(py, rows.map(|row| self.0.donor(feature, pass, row))))
    }
}
