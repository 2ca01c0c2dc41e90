//! The loop, and the callbacks that it makes.

use std::sync::{Mutex, PoisonError};

use numpy::ndarray::{Array2, ArrayView1};
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use permutant_core::engines::Pass;
use permutant_core::engines::callback::{Batch, Callback, Memory, Model, Stacking};
use permutant_core::inference::Spread;
use permutant_core::run::{Findings, Job, Observer, Outcome, Source};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::context::{PyContext, in_python};
use crate::metric::{PyMetric, pass_of};
use crate::native::{PyNative, pass_to_python};
use crate::plan::PyPlan;

/// A model that Python evaluates.
#[pyclass(name = "Callback", module = "permutant._core", frozen)]
pub struct PyCallback {
    predict: Py<PyAny>,
    codes: Py<PyAny>,
    baseline: Vec<f64>,
    n_rows: usize,
    stacking: Option<Stacking>,
    rounding: f64,
    memory: Mutex<Memory>,
}

#[pymethods]
impl PyCallback {
    #[new]
    fn new(
        predict: Py<PyAny>,
        codes: Py<PyAny>,
        baseline: PyReadonlyArray2<f64>,
        stacking: Option<(usize, usize)>,
        rounding: f64,
    ) -> PyResult<Self> {
        let Pass { values, n_rows } = pass_of(&baseline)?;
        let stacking = stacking.map(|(rows, piece_rows)| Stacking { batch_rows: rows, piece_rows });
        let (baseline, memory) = (values.to_vec(), Mutex::default());
        Ok(Self { predict, codes, baseline, n_rows, stacking, rounding, memory })
    }

    fn remember(&self, n_passes: usize) {
        self.swap_memory(Memory::new(n_passes));
    }
}

impl PyCallback {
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
                self.predict.call1(py, (rows, donors, swaps, batch.groups))?.extract(py)?;
            Ok(pass_of(&channels)?.values.to_vec())
        })
    }
}

#[derive(FromPyObject)]
pub enum PySource<'py> {
    Native(Bound<'py, PyNative>),
    Callback(Bound<'py, PyCallback>),
}

#[pyfunction]
pub fn run<'py>(
    plan: &PyPlan,
    features: Vec<Vec<u32>>,
    metrics: Vec<Bound<'py, PyMetric>>,
    n_groups: usize,
    source: PySource,
    observer: Option<Py<PyAny>>,
    context: Bound<'py, PyContext>,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let metrics: Vec<_> = metrics.iter().map(|metric| &metric.get().metric).collect();
    let job = Job { plan: &plan.0, features: &features, metrics: &metrics, n_groups };
    let source = match &source {
        PySource::Native(native) => Ok(&native.get().0),
        PySource::Callback(callback) => Err(callback.get()),
    };
    let findings = context.get().enter(context.py(), |workers| {
        let mut observe = observer.as_ref().map(|observer| {
            move |feature: usize, pass: usize, predictions: Pass| {
                in_python(|py| {
                    observer.call1(py, (feature, pass, pass_to_python(py, predictions))).map(drop)
                })
            }
        });
        let observer = observe.as_mut().map(|observe| observe as &mut Observer);
        match source {
            Ok(native) => permutant_core::run::run(job, Source::Native(native), observer, workers),
            Err(mut model) => {
                let (kept, memory) = (model, &mut model.swap_memory(Memory::default()));
                let baseline = Pass { values: &kept.baseline, n_rows: kept.n_rows };
                let PyCallback { stacking, rounding, .. } = *kept;
                let callback = Callback { model: &mut model, baseline, stacking, rounding, memory };
                let findings =
                    permutant_core::run::run(job, Source::Callback(callback), observer, workers);
                kept.swap_memory(std::mem::take(memory));
                findings
            }
        }
    })?;
    findings.iter().map(|each| to_dict(context.py(), each, plan.0.n_passes(), n_groups)).collect()
}

/// Findings from drops and influences that Python has worked out, with one row for each feature.
#[pyfunction]
pub fn findings_of_influence<'py>(
    baseline_score: f64,
    importances: PyReadonlyArray2<'py, f64>,
    before: PyReadonlyArray2<f64>,
    after: PyReadonlyArray2<f64>,
) -> PyResult<Bound<'py, PyDict>> {
    let (drops, before, after) = (importances.as_array(), before.as_array(), after.as_array());
    let n_groups = before.ncols();
    let outcome =
        |((drops, before), after): ((ArrayView1<f64>, ArrayView1<f64>), ArrayView1<f64>)| {
            let swapped = baseline_score - drops.mean().unwrap_or(0.0);
            let spread = Spread::new(
                (baseline_score, &before.to_vec()),
                (swapped, &after.to_vec()),
                n_groups,
            );
            Some(Outcome {
                importances: drops.to_vec(),
                spread: Some(spread),
                baseline_groups: before.to_vec(),
                table: None,
            })
        };
    let findings = Findings {
        baseline_score,
        baseline_groups: Vec::new(),
        outcomes: drops
            .rows()
            .into_iter()
            .zip(before.rows())
            .zip(after.rows())
            .map(outcome)
            .collect(),
    };
    to_dict(importances.py(), &findings, drops.ncols(), n_groups)
}

/// Arrays with one row for each feature. A feature that the model does not read gets zeros.
fn to_dict<'py>(
    py: Python<'py>,
    findings: &Findings,
    n_passes: usize,
    n_groups: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let stack = |width: usize, part: fn(&Outcome) -> Option<&[f64]>| {
        let mut array = Array2::zeros((findings.outcomes.len(), width));
        for (mut row, outcome) in array.rows_mut().into_iter().zip(&findings.outcomes) {
            let values = outcome.as_ref().and_then(part).unwrap_or_default();
            row.iter_mut().zip(values).for_each(|(out, &value)| *out = value);
        }
        PyArray2::from_owned_array(py, array)
    };
    let has_tables = findings.outcomes.iter().flatten().any(|outcome| outcome.table.is_some());
    let dict = PyDict::new(py);
    dict.set_item("baseline_score", findings.baseline_score)?;
    let baseline_groups = if findings.baseline_groups.is_empty() {
        stack(n_groups, |each| Some(&each.baseline_groups))
    } else {
        PyArray2::from_vec2(py, std::slice::from_ref(&findings.baseline_groups))?
    };
    dict.set_item("baseline_groups", baseline_groups)?;
    dict.set_item("importances", stack(n_passes, |each| Some(&each.importances)))?;
    dict.set_item("moments", stack(2, |each| Some(&each.spread.as_ref()?.moments)))?;
    dict.set_item("ratio_moments", stack(2, |each| Some(&each.spread.as_ref()?.ratio_moments)))?;
    dict.set_item("groups", stack(n_groups, |each| Some(&each.spread.as_ref()?.groups)))?;
    dict.set_item("tables", has_tables.then(|| stack(3, |each| Some(each.table.as_ref()?))))?;
    Ok(dict)
}
