//! Models that are made of members, some of which may run in Python.

use numpy::ndarray::Array2;
use numpy::{PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use permutant_core::engines::Native;
use permutant_core::engines::joined::{Joined, Member};
use permutant_core::run::batches;
use pyo3::prelude::*;

use crate::batch::{PyBatch, batch_of};
use crate::context::{PyContext, to_python};
use crate::metric::pass_of;
use crate::native::PyNative;
use crate::step::{PyChain, head_of};

/// Keeps a member alive for as long as the engine that it is a part of.
struct Held(Py<PyNative>);

impl AsRef<Native> for Held {
    fn as_ref(&self) -> &Native {
        &self.0.get().0
    }
}

type PyMember = (Py<PyNative>, Option<Vec<Vec<u32>>>);

fn to_channels(py: Python<'_>, values: Vec<f64>, n_channels: usize) -> Bound<'_, PyArray2<f64>> {
    let shape = (n_channels, values.len() / n_channels);
    PyArray2::from_owned_array(py, Array2::from_shape_vec(shape, values).expect("whole channels"))
}

#[pyfunction]
pub fn join_members(
    members: Vec<PyMember>,
    n_columns: usize,
    head: Vec<PyChain>,
    context: &Bound<PyContext>,
) -> PyResult<PyNative> {
    let member = |(native, columns)| Member { native: Box::new(Held(native)), columns };
    let joined = Joined::new(members.into_iter().map(member).collect(), n_columns);
    let (joined, head) = (Box::new(joined.map_err(to_python)?), head_of(&head));
    context.get().enter(context.py(), |workers| Native::new(joined, head, workers)).map(PyNative)
}

#[pyfunction]
pub fn predict_batch<'py>(
    native: &PyNative,
    batch: PyBatch,
    context: &Bound<'py, PyContext>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (py, native, batch) = (context.py(), &native.0, batch_of(batch));
    let values = context.get().enter(py, |workers| batches::predict(native, &batch, workers))?;
    Ok(to_channels(py, values, native.baseline().n_channels()))
}

#[pyfunction]
pub fn apply_head<'py>(
    head: Vec<PyChain>,
    scores: PyReadonlyArray2<'py, f64>,
    context: &PyContext,
) -> PyResult<(Bound<'py, PyArray2<f64>>, Vec<usize>)> {
    let (head, pass) = (head_of(&head), pass_of(&scores)?);
    let values = head.apply_to_pass(context.level, pass).map_err(to_python)?;
    let widths = head.widths(pass.n_channels()).map_err(to_python)?;
    Ok((to_channels(scores.py(), values, widths.iter().sum()), widths))
}

#[pyfunction]
pub fn lent_columns(
    before: Vec<PyReadonlyArray1<u64>>,
    after: Vec<PyReadonlyArray1<u64>>,
    batch: PyBatch,
) -> PyResult<Vec<Option<Vec<u32>>>> {
    let [before, after]: [Vec<_>; 2] =
        [&before, &after].map(|columns| columns.iter().map(PyReadonlyArray1::as_array).collect());
    batches::lent_columns(&before, &after, &batch_of(batch)).map_err(to_python)
}
