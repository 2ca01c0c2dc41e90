//! The steps that turn a native engine's raw scores into a model's output.

use permutant_core::engines::link::{Head, Knots, Step};
use permutant_core::engines::median::Median;
use permutant_core::engines::pairs::Pairs;
use pyo3::prelude::*;

use crate::context::to_python;

pub type PyChain<'py> = Vec<Bound<'py, PyStep>>;

fn chain_of(chain: &PyChain) -> Vec<Step> {
    chain.iter().map(|step| step.get().0.clone()).collect()
}

pub fn head_of(chains: &[PyChain]) -> Head {
    Head(chains.iter().map(chain_of).collect())
}

#[pyclass(name = "Step", module = "permutant._core", frozen)]
pub struct PyStep(pub Step);

#[pymethods]
impl PyStep {
    #[staticmethod]
    fn add(term: f64) -> Self {
        Self(Step::Add(term))
    }

    #[staticmethod]
    fn multiply(factor: f64) -> Self {
        Self(Step::Multiply(factor))
    }

    #[staticmethod]
    fn divide(divisor: f64) -> Self {
        Self(Step::Divide(divisor))
    }

    #[staticmethod]
    fn reciprocal() -> Self {
        Self(Step::Reciprocal)
    }

    #[staticmethod]
    fn float32() -> Self {
        Self(Step::Float32)
    }

    #[staticmethod]
    fn exp() -> Self {
        Self(Step::Exp)
    }

    #[staticmethod]
    fn sigmoid() -> Self {
        Self(Step::Sigmoid)
    }

    #[staticmethod]
    fn softplus() -> Self {
        Self(Step::Softplus)
    }

    #[staticmethod]
    fn signed_square() -> Self {
        Self(Step::SignedSquare)
    }

    #[staticmethod]
    fn clip() -> Self {
        Self(Step::Clip)
    }

    #[staticmethod]
    fn above(cut: f64) -> Self {
        Self(Step::Above(cut))
    }

    #[staticmethod]
    fn subtract_largest() -> Self {
        Self(Step::SubtractLargest)
    }

    #[staticmethod]
    fn normalize(float32: bool) -> Self {
        Self(Step::Normalize(float32))
    }

    #[staticmethod]
    fn select(channels: Vec<usize>) -> Self {
        Self(Step::Select(channels))
    }

    #[staticmethod]
    fn median(weights: Vec<f64>, values: Vec<f64>) -> Self {
        Self(Step::Median(Median { weights, values }))
    }

    #[staticmethod]
    fn votes() -> Self {
        Self(Step::OfPairs(Pairs::Votes))
    }

    #[staticmethod]
    fn votes_and_scores() -> Self {
        Self(Step::OfPairs(Pairs::VotesAndScores))
    }

    #[staticmethod]
    fn couple(sigmoids: Vec<(f64, f64)>) -> Self {
        Self(Step::OfPairs(Pairs::Probabilities(sigmoids)))
    }

    #[staticmethod]
    fn argmax(width: usize) -> Self {
        Self(Step::Argmax(width))
    }

    #[staticmethod]
    fn exact_sigmoid() -> Self {
        Self(Step::ExactSigmoid)
    }

    #[staticmethod]
    fn at_least(floor: f64) -> Self {
        Self(Step::AtLeast(floor))
    }

    #[staticmethod]
    fn product() -> Self {
        Self(Step::Product)
    }

    #[staticmethod]
    fn ln() -> Self {
        Self(Step::Ln)
    }

    #[staticmethod]
    fn power(exponent: f64) -> Self {
        Self(Step::Power(exponent))
    }

    #[staticmethod]
    fn equals(value: f64) -> Self {
        Self(Step::Equals(value))
    }

    #[staticmethod]
    fn interpolate(inputs: Vec<f64>, values: Vec<f64>) -> PyResult<Self> {
        Ok(Self(Step::Interpolate(Knots::new(inputs, &values).map_err(to_python)?)))
    }

    #[staticmethod]
    fn sum(weights: Vec<f64>) -> Self {
        Self(Step::Sum(weights))
    }

    #[staticmethod]
    fn branches(branches: Vec<(usize, usize, PyChain)>) -> Self {
        let branches = branches.iter().map(|(start, end, chain)| (*start..*end, chain_of(chain)));
        Self(Step::Branches(branches.collect()))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
