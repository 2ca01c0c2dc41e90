//! Metrics, bound to their true values.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use permutant_core::engines::Pass;
use permutant_core::metrics::{
    ClassPairs, Concordance, ErrorMetric, LabelMetric, LossTerm, Metric, Outcome, QueryMetric,
    RankMetric, WholeMetric,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::context::{PyContext, to_python};
use crate::metric_parts::{PyCurve, PyFormula, PyLoss, PyMean, PySummary, rows_of};

/// Views predictions that have one row for each channel.
pub fn pass_of<'a>(channels: &'a PyReadonlyArray2<f64>) -> PyResult<Pass<'a>> {
    // A slice of a column-major array would be read in the wrong order.
    if !channels.is_c_contiguous() || channels.is_empty() {
        return Err(PyValueError::new_err("predictions must be row-major and not empty"));
    }
    Ok(Pass { values: channels.as_slice()?, n_rows: channels.shape()[1] })
}

/// A Python slice without a step.
#[derive(FromPyObject)]
struct Channels {
    start: usize,
    stop: usize,
}

/// What a [`LossTerm`] is made from.
#[derive(FromPyObject)]
struct PyLossTerm<'py> {
    loss: Bound<'py, PyLoss>,
    channels: Channels,
    truth: PyReadonlyArray2<'py, f64>,
    constant: Option<Vec<f64>>,
}

#[pyclass(name = "Metric", module = "permutant._core", frozen)]
pub struct PyMetric {
    pub metric: Metric,
    #[pyo3(get)]
    baseline_score: f64,
}

impl PyMetric {
    pub fn new(metric: Metric, baseline: Pass) -> Self {
        Self { baseline_score: metric.baseline_score(baseline), metric }
    }

    fn whole(
        metric: permutant_core::Result<impl WholeMetric + 'static>,
        baseline: Pass,
    ) -> PyResult<Self> {
        Ok(Self::new(Metric::Whole(Box::new(metric.map_err(to_python)?)), baseline))
    }
}

#[pymethods]
impl PyMetric {
    #[getter]
    fn is_linear(&self) -> bool {
        matches!(&self.metric, Metric::Rows(terms) if terms.iter().all(LossTerm::is_linear))
    }

    fn row_losses<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        self.metric.row_losses().map(|losses| PyArray1::from_vec(py, losses))
    }

    fn of_each_output(&self, baseline: PyReadonlyArray2<f64>) -> PyResult<Vec<Self>> {
        let baseline = pass_of(&baseline)?;
        let metrics = self.metric.of_each_output(baseline).map_err(to_python)?;
        Ok(metrics.into_iter().map(|metric| Self::new(metric, baseline)).collect())
    }

    #[staticmethod]
    #[pyo3(signature = (terms, mean, *, baseline, weights))]
    fn of_losses(
        terms: Vec<PyLossTerm>,
        mean: &PyMean,
        baseline: PyReadonlyArray2<f64>,
        weights: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let baseline = pass_of(&baseline)?;
        let term = |PyLossTerm { loss, channels, truth, constant }: &PyLossTerm| {
            let (loss, channels) = (loss.get().0.clone(), channels.start..channels.stop);
            let term = LossTerm::new(
                loss,
                mean.0,
                channels,
                rows_of(truth),
                weights.as_array().to_vec(),
                baseline,
            )?;
            match constant {
                Some(constant) => term.against(constant),
                None => Ok(term),
            }
        };
        let terms = terms.iter().map(term).collect::<Result<_, _>>().map_err(to_python)?;
        Ok(Self::new(Metric::Rows(terms), baseline))
    }

    #[staticmethod]
    #[pyo3(signature = (formula, *, first_channel, classes, baseline, weights))]
    fn of_labels(
        formula: &PyFormula,
        first_channel: usize,
        classes: PyReadonlyArray2<u32>,
        baseline: PyReadonlyArray2<f64>,
        weights: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let (baseline, weights) = (pass_of(&baseline)?, weights.as_array().to_vec());
        let metric =
            LabelMetric::new(formula.0, first_channel, rows_of(&classes), weights, baseline);
        Self::whole(metric, baseline)
    }

    #[staticmethod]
    #[pyo3(signature = (summary, *, first_channel, truth, baseline, weights, context))]
    fn of_errors(
        summary: &PySummary,
        first_channel: usize,
        truth: PyReadonlyArray2<f64>,
        baseline: PyReadonlyArray2<f64>,
        weights: PyReadonlyArray1<f64>,
        context: &PyContext,
    ) -> PyResult<Self> {
        let (baseline, weights) = (pass_of(&baseline)?, weights.as_array().to_vec());
        let (truth, level) = (rows_of(&truth), context.level);
        Self::whole(
            ErrorMetric::new(summary.0, first_channel, truth, weights, baseline, level),
            baseline,
        )
    }

    #[staticmethod]
    #[pyo3(signature = (*, by_prevalence, channels, classes, baseline, weights, context))]
    fn of_class_pairs(
        by_prevalence: bool,
        channels: Channels,
        classes: PyReadonlyArray1<u32>,
        baseline: PyReadonlyArray2<f64>,
        weights: PyReadonlyArray1<f64>,
        context: &PyContext,
    ) -> PyResult<Self> {
        let (channels, baseline) = (channels.start..channels.stop, pass_of(&baseline)?);
        let (classes, weights) = (classes.as_array().to_vec(), weights.as_array().to_vec());
        Self::whole(
            ClassPairs::new(by_prevalence, channels, classes, weights, baseline, context.level),
            baseline,
        )
    }

    #[staticmethod]
    #[pyo3(signature = (n_places, *, channel, queries, gains, baseline, weights))]
    fn of_queries(
        n_places: usize,
        channel: usize,
        queries: PyReadonlyArray1<u32>,
        gains: PyReadonlyArray1<f64>,
        baseline: PyReadonlyArray2<f64>,
        weights: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let (queries, gains) = (queries.as_array().to_vec(), gains.as_array().to_vec());
        let (baseline, weights) = (pass_of(&baseline)?, weights.as_array().to_vec());
        let metric = QueryMetric::new(channel, n_places, &queries, gains, &weights, baseline);
        Self::whole(metric, baseline)
    }

    #[staticmethod]
    #[pyo3(signature = (times, events, *, predicts_times, channel, baseline, weights, context))]
    fn of_survival(
        times: PyReadonlyArray1<f64>,
        events: PyReadonlyArray1<bool>,
        predicts_times: bool,
        channel: usize,
        baseline: PyReadonlyArray2<f64>,
        weights: PyReadonlyArray1<f64>,
        context: &PyContext,
    ) -> PyResult<Self> {
        let pairs = times.as_array().into_iter().zip(events.as_array());
        let outcomes = pairs.map(|(&time, &has_event)| Outcome { time, has_event }).collect();
        let (baseline, weights) = (pass_of(&baseline)?, weights.as_array().to_vec());
        let metric =
            Concordance::new(channel, predicts_times, outcomes, &weights, baseline, context.level);
        Self::whole(metric, baseline)
    }

    #[staticmethod]
    #[pyo3(signature = (curve, *, by_prevalence, channels, classes, baseline, weights, context))]
    fn of_ranks(
        curve: &PyCurve,
        by_prevalence: bool,
        channels: Channels,
        classes: PyReadonlyArray1<u32>,
        baseline: PyReadonlyArray2<f64>,
        weights: PyReadonlyArray1<f64>,
        context: &PyContext,
    ) -> PyResult<Self> {
        let (channels, baseline) = (channels.start..channels.stop, pass_of(&baseline)?);
        let (classes, weights) = (classes.as_array().to_vec(), weights.as_array().to_vec());
        let level = context.level;
        let metric =
            RankMetric::new(curve.0, by_prevalence, channels, classes, weights, baseline, level);
        Self::whole(metric, baseline)
    }
}
