//! Metrics, and the parts that they are made of.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use permutant_core::engines::Pass;
use permutant_core::metrics::{
    Average, Concordance, Counted, Curve, LabelMetric, Loss, LossTerm, Mean, Metric,
    OddsCorrection, Outcome, QueryMetric, RankMetric, ValueLoss,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::context::{PyContext, to_python};

/// Views predictions that have one row for each channel.
pub fn pass_of<'a>(channels: &'a PyReadonlyArray2<f64>) -> PyResult<Pass<'a>> {
    // A slice of a column-major array would be read in the wrong order.
    if !channels.is_c_contiguous() || channels.is_empty() {
        return Err(PyValueError::new_err("predictions must be row-major and not empty"));
    }
    Ok(Pass { values: channels.as_slice()?, n_rows: channels.shape()[1] })
}

fn rows_of(values: &PyReadonlyArray2<f64>) -> Vec<Vec<f64>> {
    values.as_array().rows().into_iter().map(|row| row.to_vec()).collect()
}

#[pyclass(name = "ValueLoss", module = "permutant._core", frozen)]
pub struct PyValueLoss(ValueLoss);

impl PyValueLoss {
    /// Gives the class an attribute for each loss of the core.
    pub fn add_members(py: Python) -> PyResult<()> {
        let class = py.get_type::<Self>();
        ValueLoss::ALL.iter().try_for_each(|&(name, loss)| class.setattr(name, Self(loss)))
    }
}

#[pyclass(name = "Loss", module = "permutant._core", frozen)]
pub struct PyLoss(Loss);

#[pymethods]
impl PyLoss {
    #[staticmethod]
    fn of_values(loss: &PyValueLoss, parameters: Vec<f64>) -> Self {
        Self(Loss::Values(loss.0, parameters))
    }

    #[staticmethod]
    fn mismatch() -> Self {
        Self(Loss::Mismatch)
    }

    #[staticmethod]
    fn brier() -> Self {
        Self(Loss::Brier)
    }

    #[staticmethod]
    fn corrected_brier(
        factors: PyReadonlyArray1<f64>,
        sensitivity: PyReadonlyArray2<f64>,
        baseline: PyReadonlyArray2<f64>,
    ) -> PyResult<Self> {
        let (factors, sensitivity) = (factors.as_array().to_vec(), rows_of(&sensitivity).concat());
        let odds = OddsCorrection::new(factors, sensitivity, rows_of(&baseline));
        odds.map(|odds| Self(Loss::CorrectedBrier(odds))).map_err(to_python)
    }

    #[staticmethod]
    fn log(margin: f64) -> Self {
        Self(Loss::Log(margin))
    }
}

#[pyclass(name = "Mean", module = "permutant._core", frozen)]
pub struct PyMean(Mean);

#[pymethods]
impl PyMean {
    #[classattr]
    const NEGATED: Self = Self(Mean::Negated);
    #[classattr]
    const NEGATED_ROOT: Self = Self(Mean::NegatedRoot);
    #[classattr]
    const ONE_MINUS: Self = Self(Mean::OneMinus);
    #[classattr]
    const EXPLAINED: Self = Self(Mean::Explained);
}

#[pyclass(name = "Average", module = "permutant._core", frozen)]
pub struct PyAverage(Average);

#[pymethods]
impl PyAverage {
    #[classattr]
    const MACRO: Self = Self(Average::Macro);
    #[classattr]
    const BALANCED: Self = Self(Average::Balanced);
    #[classattr]
    const WEIGHTED: Self = Self(Average::Weighted);

    #[staticmethod]
    fn only(positive: u32) -> Self {
        Self(Average::Only(positive))
    }
}

#[pyclass(name = "Curve", module = "permutant._core", frozen)]
pub struct PyCurve(Curve);

#[pymethods]
impl PyCurve {
    #[classattr]
    const ROC: Self = Self(Curve::Roc);
    #[classattr]
    const PRECISION: Self = Self(Curve::Precision);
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
        let term = |PyLossTerm { loss, channels, truth }: &PyLossTerm| {
            let (loss, channels) = (loss.get().0.clone(), channels.start..channels.stop);
            LossTerm::new(
                loss,
                mean.0,
                channels,
                rows_of(truth),
                weights.as_array().to_vec(),
                baseline,
            )
        };
        let terms = terms.iter().map(term).collect::<Result<_, _>>().map_err(to_python)?;
        Ok(Self::new(Metric::Rows(terms), baseline))
    }

    #[staticmethod]
    #[pyo3(signature = (average, *, truth_share, undefined, channel, classes, baseline, weights))]
    fn of_labels(
        average: &PyAverage,
        truth_share: f64,
        undefined: f64,
        channel: usize,
        classes: PyReadonlyArray1<u32>,
        baseline: PyReadonlyArray2<f64>,
        weights: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let (counted, baseline) = (Counted { truth_share, undefined }, pass_of(&baseline)?);
        let (classes, weights) = (classes.as_array().to_vec(), weights.as_array().to_vec());
        let metric = LabelMetric::new(counted, average.0, channel, classes, weights, baseline);
        Ok(Self::new(Metric::Whole(Box::new(metric.map_err(to_python)?)), baseline))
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
        Ok(Self::new(Metric::Whole(Box::new(metric.map_err(to_python)?)), baseline))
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
        Ok(Self::new(Metric::Whole(Box::new(metric.map_err(to_python)?)), baseline))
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
        Ok(Self::new(Metric::Whole(Box::new(metric.map_err(to_python)?)), baseline))
    }
}
