//! The steps that turn a native engine's raw scores into a model's output.

use permutant_core::engines::link::Step;
use pyo3::prelude::*;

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
    fn argmax(width: usize) -> Self {
        Self(Step::Argmax(width))
    }
}
