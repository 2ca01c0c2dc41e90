//! The parts that metrics are made of.

use numpy::{Element, PyReadonlyArray1, PyReadonlyArray2};
use permutant_core::metrics::{
    Average, Counted, Curve, Formula, Loss, Mean, OddsCorrection, Summary, ValueLoss,
};
use pyo3::prelude::*;

use crate::context::to_python;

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
pub struct PyLoss(pub Loss);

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
    ) -> PyResult<Self> {
        let (factors, sensitivity) = (factors.as_array().to_vec(), rows_of(&sensitivity).concat());
        let odds = OddsCorrection::new(factors, sensitivity);
        odds.map(|odds| Self(Loss::CorrectedBrier(odds))).map_err(to_python)
    }

    #[staticmethod]
    fn log(margin: f64) -> Self {
        Self(Loss::Log(margin))
    }

    #[staticmethod]
    fn outside_top(count: usize) -> Self {
        Self(Loss::OutsideTop(count))
    }

    #[staticmethod]
    fn wrong_labels(counted: PyCounted) -> Self {
        Self(Loss::WrongLabels(counted.into()))
    }
}

#[pyclass(name = "Mean", module = "permutant._core", frozen)]
pub struct PyMean(pub Mean);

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
    const MICRO: Self = Self(Average::Micro);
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
pub struct PyCurve(pub Curve);

#[pymethods]
impl PyCurve {
    #[classattr]
    const ROC: Self = Self(Curve::Roc);
    #[classattr]
    const PRECISION: Self = Self(Curve::Precision);
}

/// The fields of [`Counted`].
#[derive(FromPyObject)]
struct PyCounted(f64, f64, f64);

impl From<PyCounted> for Counted {
    fn from(PyCounted(of_truth, of_predicted, undefined): PyCounted) -> Self {
        Self { of_truth, of_predicted, undefined }
    }
}

#[pyclass(name = "Formula", module = "permutant._core", frozen)]
pub struct PyFormula(pub Formula);

#[pymethods]
impl PyFormula {
    #[classattr]
    const MATTHEWS: Self = Self(Formula::Matthews);

    #[staticmethod]
    fn by_class(counted: PyCounted, average: &PyAverage) -> Self {
        Self(Formula::ByClass(counted.into(), average.0))
    }

    #[staticmethod]
    fn positive_ratio(positive: u32) -> Self {
        Self(Formula::PositiveRatio(positive))
    }

    #[staticmethod]
    fn negative_ratio(negative: u32) -> Self {
        Self(Formula::NegativeRatio(negative))
    }
}

#[pyclass(name = "Summary", module = "permutant._core", frozen)]
pub struct PySummary(pub Summary);

#[pymethods]
impl PySummary {
    #[classattr]
    const EXPLAINED_VARIANCE: Self = Self(Summary::ExplainedVariance);
    #[classattr]
    const MEDIAN: Self = Self(Summary::Median);
    #[classattr]
    const LARGEST: Self = Self(Summary::Largest);
}

pub fn rows_of<T: Element + Clone>(values: &PyReadonlyArray2<T>) -> Vec<Vec<T>> {
    values.as_array().rows().into_iter().map(|row| row.to_vec()).collect()
}
