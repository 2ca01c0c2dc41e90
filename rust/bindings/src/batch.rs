//! Building batches for the callback engine.

use numpy::{Element, PyArray1, PyArray3, PyArrayMethods, PyReadonlyArray1};
use permutant_core::engines::callback::{self, Batch, Stack, Value};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::context::to_python;

type Rows<'py> = PyReadonlyArray1<'py, u32>;
type Indices<'py> = Bound<'py, PyArray1<i64>>;

/// Mirrors [`Batch`].
#[derive(FromPyObject)]
pub struct PyBatch<'py> {
    rows: Rows<'py>,
    donors: Rows<'py>,
    swaps: Rows<'py>,
    column_sets: Vec<Vec<u32>>,
}

pub fn batch_of(PyBatch { rows, donors, swaps, column_sets }: PyBatch) -> Batch {
    let [rows, donors, swaps] = [rows, donors, swaps].map(|each| each.as_array().to_vec());
    Batch { rows, donors, swaps, column_sets }
}

#[pyclass(name = "Stack", module = "permutant._core")]
#[derive(Default)]
pub struct PyStack(Stack);

#[pymethods]
impl PyStack {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn fill(
        &mut self,
        source: &Bound<PyAny>,
        buffer: &Bound<PyAny>,
        batch: PyBatch,
        intact: bool,
    ) -> PyResult<()> {
        let batch = batch_of(batch);
        let filled = self.fill_as::<u64>(source, buffer, &batch, intact)?
            || self.fill_as::<u32>(source, buffer, &batch, intact)?
            || self.fill_as::<u16>(source, buffer, &batch, intact)?
            || self.fill_as::<u8>(source, buffer, &batch, intact)?;
        filled.then_some(()).ok_or_else(|| PyTypeError::new_err("expected unsigned integers"))
    }
}

impl PyStack {
    /// Fills the buffer if the source holds `T`. No borrow outlives the call, since the model may
    /// do anything to the buffer.
    fn fill_as<T: Element + Value>(
        &mut self,
        source: &Bound<PyAny>,
        buffer: &Bound<PyAny>,
        batch: &Batch,
        intact: bool,
    ) -> PyResult<bool> {
        let Ok(source) = source.cast::<PyArray3<T>>() else { return Ok(false) };
        let (source, mut buffer) =
            (source.try_readonly()?, buffer.cast::<PyArray1<T>>()?.try_readwrite()?);
        let (values, out) = (source.as_array(), buffer.as_slice_mut()?);
        source.py().detach(|| self.0.fill(&values, out, batch, intact)).map_err(to_python)?;
        Ok(true)
    }
}

#[pyfunction]
pub fn swap_entries<'py>(
    starts: PyReadonlyArray1<'py, i64>,
    columns: PyReadonlyArray1<'py, u32>,
    n_columns: usize,
    batch: PyBatch,
) -> PyResult<(Indices<'py>, Indices<'py>)> {
    let (py, batch) = (starts.py(), batch_of(batch));
    let (starts, columns) = (starts.as_slice()?, columns.as_slice()?);
    let (entries, starts) = py
        .detach(|| callback::swap_entries(starts, columns, n_columns, &batch))
        .map_err(to_python)?;
    Ok((PyArray1::from_vec(py, entries), PyArray1::from_vec(py, starts)))
}
