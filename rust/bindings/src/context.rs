//! The way into the core, and the way errors come back.

use permutant_core::Error;
use permutant_core::lanes::{Level, level};
use permutant_core::parallel::Workers;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// The threads, vector instructions and progress callback of one call.
#[pyclass(name = "Context", module = "permutant._core", frozen)]
pub struct PyContext {
    threads: usize,
    pub level: Level,
    progress: Option<Py<PyAny>>,
}

#[pymethods]
impl PyContext {
    #[new]
    fn new(threads: usize, simd: &str, progress: Option<Py<PyAny>>) -> PyResult<Self> {
        Ok(Self { threads, level: level(simd).map_err(to_python)?, progress })
    }
}

impl PyContext {
    /// Runs `work` without the GIL, which it takes back only for progress and Ctrl-C.
    pub fn enter<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Workers) -> permutant_core::Result<T> + Send,
    ) -> PyResult<T> {
        let monitor = |done: u64| {
            in_python(|py| {
                py.check_signals()?;
                self.progress.iter().try_for_each(|progress| progress.call1(py, (done,)).map(drop))
            })
        };
        py.detach(|| work(&Workers::new(self.threads, self.level, &monitor))).map_err(to_python)
    }
}

/// Calls Python from the core. An exception travels through the core untouched.
pub fn in_python<T>(call: impl FnOnce(Python) -> PyResult<T>) -> permutant_core::Result<T> {
    Python::attach(call).map_err(|error| Error::Callback(Box::new(error)))
}

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::Callback(error) => match error.downcast::<PyErr>() {
            Ok(error) => *error,
            Err(error) => PyRuntimeError::new_err(error.to_string()),
        },
        Error::Memory(_) => PyMemoryError::new_err(error.to_string()),
        Error::Cancelled => PyRuntimeError::new_err(error.to_string()),
    }
}
