//! Metrics.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use permutant_core::engines::Pass;
use permutant_core::metrics::{
    Average, Counted, Curve, LabelMetric, Loss, Mean, Metric, OddsCorrection, RankMetric, Term,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::context::{PyContext, to_python, unknown};

/// Views predictions that have one row for each channel.
pub fn pass_of<'a>(channels: &'a PyReadonlyArray2<f64>) -> PyResult<Pass<'a>> {
    // A slice of a column-major array would be read in the wrong order.
    if !channels.is_c_contiguous() || channels.is_empty() {
        return Err(PyValueError::new_err("predictions must be row-major and not empty"));
    }
    Ok(Pass { values: channels.as_slice()?, n_rows: channels.shape()[1] })
}

/// The baseline predictions and the weights.
type Basis<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>);

#[pyclass(name = "Metric", module = "permutant._core", frozen)]
pub struct PyMetric {
    pub metric: Metric,
    #[pyo3(get)]
    baseline_score: f64,
}

impl PyMetric {
    pub fn of(metric: permutant_core::Result<Metric>, baseline: Pass) -> PyResult<Self> {
        let metric = metric.map_err(to_python)?;
        Ok(Self { baseline_score: metric.baseline_score(baseline), metric })
    }
}

#[pymethods]
impl PyMetric {
    #[getter]
    fn is_linear(&self) -> bool {
        matches!(&self.metric, Metric::Rows(terms) if terms.iter().all(Term::is_linear))
    }

    #[staticmethod]
    #[pyo3(signature = (loss, mean, terms, basis, margin = 0.0, levels = Vec::new(), odds = Vec::new()))]
    fn of_losses(
        loss: &str,
        mean: &str,
        terms: Vec<(usize, usize, PyReadonlyArray2<f64>)>,
        basis: Basis,
        margin: f64,
        levels: Vec<f64>,
        odds: Vec<(Vec<f64>, Vec<f64>)>,
    ) -> PyResult<Self> {
        let loss = match loss {
            "squared" => Loss::Squared,
            "absolute" => Loss::Absolute,
            "pinball" => Loss::Pinball(levels),
            "mismatch" => Loss::Mismatch,
            "brier" => Loss::Brier,
            "log" => Loss::Log(margin),
            other => return Err(unknown("loss", other)),
        };
        let mean = match mean {
            "negated" => Mean::Negated,
            "negated_root" => Mean::NegatedRoot,
            "one_minus" => Mean::OneMinus,
            "explained" => Mean::Explained,
            other => return Err(unknown("mean", other)),
        };
        let baseline = pass_of(&basis.0)?;
        let term = |(at, (start, stop, truth)): (usize, &(usize, usize, PyReadonlyArray2<f64>))| {
            let loss = match odds.get(at).cloned() {
                None => loss.clone(),
                Some((factors, sensitivity)) => {
                    let own = baseline.values.chunks(baseline.n_rows).take(*stop).skip(*start);
                    let own = own.map(<[f64]>::to_vec).collect();
                    Loss::CorrectedBrier(OddsCorrection::new(factors, sensitivity, own)?)
                }
            };
            let truth = truth.as_array().rows().into_iter().map(|values| values.to_vec()).collect();
            Term::new(loss, mean, *start..*stop, truth, basis.1.as_array().to_vec(), baseline)
        };
        Self::of(
            terms.iter().enumerate().map(term).collect::<Result<_, _>>().map(Metric::Rows),
            baseline,
        )
    }

    #[staticmethod]
    fn of_labels(
        counted: (f64, f64),
        average: &str,
        positive: u32,
        channel: usize,
        classes: PyReadonlyArray1<u32>,
        basis: Basis,
    ) -> PyResult<Self> {
        let counted = Counted { truth_share: counted.0, undefined: counted.1 };
        let average = match average {
            "binary" => Average::Only(positive),
            "macro" => Average::Macro,
            "balanced" => Average::Balanced,
            "weighted" => Average::Weighted,
            other => return Err(unknown("average", other)),
        };
        let (baseline, weights) = (pass_of(&basis.0)?, basis.1.as_array().to_vec());
        let metric = LabelMetric::new(
            counted,
            average,
            channel,
            classes.as_array().to_vec(),
            weights,
            baseline,
        );
        Self::of(metric.map(|metric| Metric::Whole(Box::new(metric))), baseline)
    }

    #[staticmethod]
    fn of_ranks(
        curve: &str,
        by_prevalence: bool,
        channels: (usize, usize),
        classes: PyReadonlyArray1<u32>,
        basis: Basis,
        context: &PyContext,
    ) -> PyResult<Self> {
        let curve = match curve {
            "roc" => Curve::Roc,
            "precision" => Curve::Precision,
            other => return Err(unknown("curve", other)),
        };
        let (baseline, weights) = (pass_of(&basis.0)?, basis.1.as_array().to_vec());
        let classes = classes.as_array().to_vec();
        let (channels, level) = (channels.0..channels.1, context.level);
        let metric =
            RankMetric::new(curve, by_prevalence, channels, classes, weights, baseline, level);
        Self::of(metric.map(|metric| Metric::Whole(Box::new(metric))), baseline)
    }
}
