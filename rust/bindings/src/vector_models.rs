//! The descriptions of kernel machines, networks and neighbours that readers hand over.

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use permutant_core::engines::kernel::{Kernel, Term};
use permutant_core::engines::neighbors::{Neighbors, Rule, Targets};
use permutant_core::engines::units::{Activation, Comparison};
use pyo3::prelude::*;

use crate::context::{in_python, to_python};

#[pyclass(name = "Comparison", module = "permutant._core", frozen)]
pub struct PyComparison(Comparison);

#[pymethods]
impl PyComparison {
    #[classattr]
    const PRODUCT: Self = Self(Comparison::Product);
    #[classattr]
    const SQUARED_DIFFERENCE: Self = Self(Comparison::SquaredDifference);
    #[classattr]
    const ABSOLUTE_DIFFERENCE: Self = Self(Comparison::AbsoluteDifference);
}

#[pyclass(name = "Activation", module = "permutant._core", frozen)]
pub struct PyActivation(pub Activation);

#[pymethods]
impl PyActivation {
    #[classattr]
    const IDENTITY: Self = Self(Activation::Identity);
    #[classattr]
    const RELU: Self = Self(Activation::Relu);
    #[classattr]
    const TANH: Self = Self(Activation::Tanh);
    #[classattr]
    const LOGISTIC: Self = Self(Activation::Logistic);
    #[classattr]
    const DECAY: Self = Self(Activation::Decay);

    #[staticmethod]
    fn power(degree: u8) -> Self {
        Self(Activation::Power(degree.into()))
    }

    #[staticmethod]
    fn matern(order: u32) -> Self {
        Self(Activation::Matern(order))
    }

    #[staticmethod]
    fn rational_quadratic(power: f64) -> Self {
        Self(Activation::RationalQuadratic(power))
    }
}

/// Mirrors [`Kernel`]. One scale or offset stands for all.
#[derive(FromPyObject)]
struct PyKernel<'py> {
    comparison: Bound<'py, PyComparison>,
    activation: Bound<'py, PyActivation>,
    scales: Numbers,
    offsets: Numbers,
}

#[derive(FromPyObject)]
enum Numbers {
    Each(Vec<f64>),
    Same(f64),
}

impl Numbers {
    fn expand(&self, count: usize) -> Vec<f64> {
        match self {
            Self::Each(numbers) => numbers.clone(),
            Self::Same(number) => vec![*number; count],
        }
    }
}

/// Mirrors [`Term`].
#[derive(FromPyObject)]
pub struct PyTerm<'py> {
    kernels: Vec<PyKernel<'py>>,
    vectors: PyReadonlyArray2<'py, f64>,
    weights: PyReadonlyArray2<'py, f64>,
    outputs: Vec<usize>,
}

impl PyTerm<'_> {
    pub fn view(&self) -> Term<'_> {
        let vectors = self.vectors.as_array();
        let kernel = |kernel: &PyKernel| Kernel {
            comparison: kernel.comparison.get().0,
            activation: kernel.activation.get().0,
            scales: kernel.scales.expand(vectors.ncols()),
            offsets: kernel.offsets.expand(vectors.nrows()),
        };
        let kernels = self.kernels.iter().map(kernel).collect();
        Term { kernels, vectors, weights: self.weights.as_array(), outputs: self.outputs.clone() }
    }
}

/// Mirrors [`Neighbors`] and its [`Rule`].
#[derive(FromPyObject)]
pub struct PyNeighbors<'py> {
    rows: PyReadonlyArray2<'py, f64>,
    targets: PyTargets<'py>,
    n_outputs: usize,
    comparison: Bound<'py, PyComparison>,
    n_neighbors: usize,
    by_distance: bool,
    rounding: f64,
    ask: Py<PyAny>,
}

#[derive(FromPyObject)]
enum PyTargets<'py> {
    Classes(PyReadonlyArray1<'py, u32>),
    Values(PyReadonlyArray2<'py, f64>),
}

impl PyNeighbors<'_> {
    pub fn into_model(self) -> PyResult<Neighbors> {
        let Self { n_outputs, n_neighbors, by_distance, rounding, ask, .. } = self;
        let (rows, comparison) = (self.rows.as_array(), self.comparison.get().0);
        let targets = match self.targets {
            PyTargets::Classes(codes) => {
                Targets::Classes { codes: codes.as_array().to_vec(), n_classes: n_outputs }
            }
            PyTargets::Values(values) => {
                Targets::Values { values: values.as_array().iter().copied().collect(), n_outputs }
            }
        };
        let n_columns = rows.ncols();
        let ask = move |rows: Vec<f64>| {
            in_python(|py| {
                let shape = [rows.len() / n_columns, n_columns];
                let answers = ask.call1(py, (PyArray1::from_vec(py, rows).reshape(shape)?,))?;
                let answers: PyReadonlyArray2<f64> = answers.extract(py)?;
                Ok(answers.as_array().iter().copied().collect())
            })
        };
        let rule = Rule { comparison, n_neighbors, by_distance, rounding };
        Neighbors::new(&rows, targets, rule, Box::new(ask)).map_err(to_python)
    }
}
