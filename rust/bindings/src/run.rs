//! The loop, and the callbacks that it makes.

use std::sync::{Mutex, PoisonError};

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use permutant_core::engines::Pass;
use permutant_core::engines::callback::{Batch, Callback, LastStage, Memory, Model, Stacking};
use permutant_core::parallel::Workers;
use permutant_core::run::{Job, Observer, Source};
use pyo3::prelude::*;

use crate::context::{PyContext, in_python};
use crate::metric::{PyMetric, pass_of};
use crate::native::{PyNative, pass_to_python};
use crate::plan::PyPlan;
use crate::sums::PySums;

/// Mirrors [`Stacking`].
#[derive(FromPyObject)]
struct PyStacking {
    batch_rows: usize,
    piece_rows: usize,
}

/// A model that Python evaluates.
#[pyclass(name = "Callback", module = "permutant._core", frozen)]
pub struct PyCallback {
    predict: Py<PyAny>,
    codes: Py<PyAny>,
    baseline: Vec<f64>,
    n_rows: usize,
    stacking: Option<Stacking>,
    rounding: f64,
    sees_ties: bool,
    memory: Mutex<Memory>,
    last_stage: Option<(Py<PyNative>, Py<PyAny>)>,
}

#[pymethods]
impl PyCallback {
    #[new]
    #[pyo3(signature = (predict, codes, baseline, *, stacking = None, rounding = 0.0, sees_ties = false, last_stage = None))]
    fn new(
        predict: Py<PyAny>,
        codes: Py<PyAny>,
        baseline: PyReadonlyArray2<f64>,
        stacking: Option<PyStacking>,
        rounding: f64,
        sees_ties: bool,
        last_stage: Option<(Py<PyNative>, Py<PyAny>)>,
    ) -> PyResult<Self> {
        let Pass { values, n_rows } = pass_of(&baseline)?;
        let stacking = stacking
            .map(|PyStacking { batch_rows, piece_rows }| Stacking { batch_rows, piece_rows });
        let (baseline, memory) = (values.to_vec(), Mutex::default());
        Ok(Self {
            predict,
            codes,
            baseline,
            n_rows,
            stacking,
            rounding,
            sees_ties,
            memory,
            last_stage,
        })
    }

    fn remember(&self, n_passes: usize) {
        self.swap_memory(Memory::new(n_passes));
    }
}

impl PyCallback {
    fn finish(&self, passes: &mut [f64]) -> permutant_core::Result<()> {
        let Some((_, function)) = &self.last_stage else { return Ok(()) };
        in_python(|py| {
            let given = PyArray1::from_slice(py, passes);
            function.call1(py, (&given,))?;
            passes.copy_from_slice(given.try_readonly()?.as_slice()?);
            Ok(())
        })
    }

    /// A run takes the memory out, as no lock may be held while Python is called.
    fn swap_memory(&self, memory: Memory) -> Memory {
        std::mem::replace(&mut self.memory.lock().unwrap_or_else(PoisonError::into_inner), memory)
    }
}

impl Model for &PyCallback {
    fn codes(&mut self, column: u32) -> permutant_core::Result<Option<Vec<u64>>> {
        in_python(|py| {
            let codes: Option<PyReadonlyArray1<u64>> =
                self.codes.call1(py, (column,))?.extract(py)?;
            Ok(codes.map(|codes| codes.as_array().to_vec()))
        })
    }

    fn predict(&mut self, batch: Batch) -> permutant_core::Result<Vec<f64>> {
        in_python(|py| {
            py.check_signals()?;
            let [rows, donors, swaps] =
                [batch.rows, batch.donors, batch.swaps].map(|each| PyArray1::from_vec(py, each));
            let channels: PyReadonlyArray2<f64> =
                self.predict.call1(py, (rows, donors, swaps, batch.column_sets))?.extract(py)?;
            Ok(pass_of(&channels)?.values.to_vec())
        })
    }
}

#[derive(FromPyObject)]
pub enum PySource<'py> {
    Native(Bound<'py, PyNative>),
    Callback(Bound<'py, PyCallback>),
}

impl PySource<'_> {
    /// Runs `work` on this source, without the GIL.
    pub fn enter<T: Send>(
        &self,
        context: &Bound<PyContext>,
        work: impl FnOnce(Source, &Workers) -> permutant_core::Result<T> + Send,
    ) -> PyResult<T> {
        let (py, context) = (context.py(), context.get());
        match self {
            Self::Native(native) => {
                let native = &native.get().0;
                context.enter(py, |workers| {
                    let outcome = work(Source::Native(native), workers);
                    native.engine().take_failure().and(outcome)
                })
            }
            Self::Callback(callback) => {
                let kept = callback.get();
                context.enter(py, |workers| {
                    let (model, memory) = (&mut { kept }, &mut kept.swap_memory(Memory::default()));
                    let baseline = Pass { values: &kept.baseline, n_rows: kept.n_rows };
                    let PyCallback { stacking, rounding, sees_ties, .. } = *kept;
                    let finish = &|passes: &mut [f64]| kept.finish(passes);
                    let last_stage = (kept.last_stage.as_ref())
                        .map(|(native, _)| LastStage { native: &native.get().0, finish });
                    let callback = Callback {
                        model,
                        baseline,
                        stacking,
                        rounding,
                        sees_ties,
                        memory,
                        last_stage,
                    };
                    let outcome = work(Source::Callback(callback), workers);
                    kept.swap_memory(std::mem::take(memory));
                    outcome
                })
            }
        }
    }
}

#[pyfunction]
pub fn run<'py>(
    plan: &PyPlan,
    features: Vec<Vec<u32>>,
    metrics: Vec<Bound<'py, PyMetric>>,
    n_bundles: usize,
    source: PySource,
    observer: Option<Py<PyAny>>,
    context: Bound<'py, PyContext>,
) -> PyResult<Vec<PySums>> {
    let metrics: Vec<_> = metrics.iter().map(|metric| &metric.get().metric).collect();
    let job = Job { plan: &plan.0, features: &features, metrics: &metrics, n_bundles };
    let sums = source.enter(&context, |source, workers| {
        let mut observe = observer.as_ref().map(|observer| {
            move |feature: usize, pass: usize, predictions: Pass| {
                in_python(|py| {
                    observer.call1(py, (feature, pass, pass_to_python(py, predictions))).map(drop)
                })
            }
        });
        let observer = observe.as_mut().map(|observe| observe as &mut Observer);
        permutant_core::run::run(job, source, observer, workers)
    })?;
    sums.iter().map(|each| PySums::new(context.py(), each, plan.0.n_passes(), n_bundles)).collect()
}
