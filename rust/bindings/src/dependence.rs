//! Fits to partners, and the support.

use numpy::{
    IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use permutant_core::dependence::{self, Candidates, Kinship, Matcher, Request};
use pyo3::prelude::*;

use crate::context::PyContext;

type Floats<'py> = Bound<'py, PyArray2<f64>>;

/// The fields of a [`Request`], in order.
type PyRequest<'py> = (PyReadonlyArray2<'py, f64>, Vec<usize>, Option<Vec<usize>>);

#[pyclass(name = "Matcher", module = "permutant._core", frozen)]
pub struct PyMatcher {
    matcher: Matcher,
    table: Py<PyArray2<f64>>,
    context: Py<PyContext>,
}

#[pymethods]
impl PyMatcher {
    #[new]
    fn new(
        table: Floats,
        is_nominal: PyReadonlyArray1<bool>,
        rows: PyReadonlyArray1<u32>,
        related: Option<(PyReadonlyArray1<u32>, bool)>,
        n_matched: usize,
        seed: u64,
        context: Py<PyContext>,
    ) -> PyResult<Self> {
        let (is_nominal, rows) = (is_nominal.as_array().to_vec(), rows.as_array().to_vec());
        let kinship = related.map_or_else(Kinship::default, |(codes, are_times)| {
            Kinship::new(codes.as_array().to_vec(), are_times)
        });
        let borrowed = table.try_readonly()?;
        let values = borrowed.as_array();
        let matcher = context.get().enter(table.py(), |workers| {
            Matcher::new(&values, is_nominal, (rows, n_matched), kinship, seed, workers)
        })?;
        Ok(Self { matcher, table: table.unbind(), context })
    }

    fn standardise<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<usize>,
        with_spread: bool,
    ) -> PyResult<Floats<'py>> {
        let (borrowed, context) = (self.table.bind(py).try_readonly()?, self.context.get());
        let table = borrowed.as_array();
        let standard = context.enter(py, |_| {
            self.matcher.standardise(&table, &columns, with_spread, context.level)
        })?;
        Ok(standard.into_pyarray(py))
    }

    fn fit<'py>(
        &self,
        py: Python<'py>,
        requests: Vec<PyRequest>,
    ) -> PyResult<Vec<(Vec<usize>, Floats<'py>)>> {
        let n_columns = self.table.bind(py).shape()[1];
        let requests: Vec<_> = requests
            .iter()
            .map(|(targets, own, named)| Request {
                targets: targets.as_array(),
                candidates: named
                    .clone()
                    .map_or_else(|| Candidates::all_but(own.clone(), n_columns), Candidates::only),
            })
            .collect();
        let borrowed = self.table.bind(py).try_readonly()?;
        let table = borrowed.as_array();
        let matches =
            self.context.get().enter(py, |workers| self.matcher.fit(&table, &requests, workers))?;
        Ok(matches.into_iter().map(|each| (each.partners, each.fitted.into_pyarray(py))).collect())
    }
}

#[pyfunction]
pub fn share_off_support(
    real: PyReadonlyArray2<f64>,
    shuffled: PyReadonlyArray2<f64>,
    context: &PyContext,
) -> PyResult<f64> {
    let (py, real, shuffled) = (real.py(), real.as_array(), shuffled.as_array());
    context.enter(py, |workers| dependence::share_off_support(&real, &shuffled, workers))
}
