//! The sums of the screening test, as arrays with one entry for each feature.

use std::ops::Range;

use numpy::{
    PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
};
use permutant_core::parallel::Workers;
use permutant_core::run::Source;
use permutant_core::screening::{self, Basis, EffectSums, Effects, Products, Swaps};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::context::PyContext;
use crate::plan::PyPlan;
use crate::run::PySource;

type Vector = Py<PyArray1<f64>>;
type Table = Py<PyArray2<f64>>;

/// Mirrors [`Basis`], but for its residuals.
#[derive(FromPyObject)]
pub struct PyBasis<'py> {
    predictions: PyReadonlyArray2<'py, f64>,
    anchors: PyReadonlyArray3<'py, f64>,
    scales: PyReadonlyArray1<'py, f64>,
    groups: PyReadonlyArray1<'py, u32>,
    n_groups: usize,
}

impl PyBasis<'_> {
    fn with<'a>(&'a self, residuals: &'a [f64]) -> PyResult<Basis<'a>> {
        Ok(Basis {
            residuals,
            predictions: by_rows(self.predictions.as_array().to_slice())?,
            anchors: by_rows(self.anchors.as_array().to_slice())?,
            scales: self.scales.as_slice()?,
            groups: self.groups.as_slice()?,
            n_groups: self.n_groups,
        })
    }
}

/// A view's slice, unlike that of the array itself, is refused if it is in Fortran order.
fn by_rows(values: Option<&[f64]>) -> PyResult<&[f64]> {
    values.ok_or_else(|| PyValueError::new_err("screening needs arrays in C order"))
}

/// Mirrors [`Swaps`], with the model that answers them.
#[pyclass(name = "Swaps", module = "permutant._core", frozen)]
pub struct PySwaps {
    plan: Py<PyPlan>,
    features: Vec<Vec<u32>>,
    channels: Range<usize>,
    source: Py<PyAny>,
    context: Py<PyContext>,
}

#[pymethods]
impl PySwaps {
    #[new]
    fn new(
        plan: Py<PyPlan>,
        features: Vec<Vec<u32>>,
        source: Py<PyAny>,
        first_channel: usize,
        n_outputs: usize,
        context: Py<PyContext>,
    ) -> Self {
        let channels = first_channel..first_channel.saturating_add(n_outputs);
        Self { plan, features, channels, source, context }
    }

    fn squared_changes(&self, py: Python) -> PyResult<Vector> {
        Ok(PyArray1::from_vec(py, self.run(py, screening::squared_changes)?).unbind())
    }

    fn first_changes(&self, py: Python) -> PyResult<Table> {
        table(py, &self.run(py, screening::first_changes)?, |changes| changes)
    }

    fn look(&self, residuals: PyReadonlyArray2<f64>) -> PyResult<Table> {
        let (py, residuals) = (residuals.py(), by_rows(residuals.as_array().to_slice())?);
        let moments = self
            .run(py, |swaps, source, workers| screening::look(swaps, source, residuals, workers))?;
        table(py, &moments, |moments| moments)
    }

    fn effects(&self, py: Python) -> PyResult<(Table, Table)> {
        let effects = self.run(py, screening::effects)?;
        Ok((table(py, &effects, |each| &each.main)?, table(py, &effects, |each| &each.joint)?))
    }

    fn products(&self, residuals: PyReadonlyArray2<f64>, basis: PyBasis) -> PyResult<PyProducts> {
        let (py, basis) = (residuals.py(), basis.with(by_rows(residuals.as_array().to_slice())?)?);
        let products = self
            .run(py, |swaps, source, workers| screening::products(swaps, source, basis, workers))?;
        PyProducts::new(py, &products)
    }
}

impl PySwaps {
    fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Swaps, Source, &Workers) -> permutant_core::Result<T> + Send,
    ) -> PyResult<T> {
        let (plan, source) = (&self.plan.get().0, self.source.extract::<PySource>(py)?);
        source.enter(self.context.bind(py), |source, workers| {
            work(&screening::swaps(plan, &self.features, self.channels.clone())?, source, workers)
        })
    }
}

/// Each of the three arrays has one row for each feature.
#[pyfunction]
pub fn products_of_effects(
    plan: &PyPlan,
    main: PyReadonlyArray2<f64>,
    joint: PyReadonlyArray2<f64>,
    residuals: PyReadonlyArray2<f64>,
    basis: PyBasis,
    context: &PyContext,
) -> PyResult<PyProducts> {
    let py = main.py();
    let (main, joint, residuals) = (main.as_array(), joint.as_array(), residuals.as_array());
    let mut features = Vec::new();
    for ((main, joint), residuals) in
        main.outer_iter().zip(joint.outer_iter()).zip(residuals.outer_iter())
    {
        let effects =
            Effects { main: by_rows(main.to_slice())?, joint: by_rows(joint.to_slice())? };
        features.push((effects, basis.with(by_rows(residuals.to_slice())?)?));
    }
    let products =
        context.enter(py, |workers| screening::products_of_effects(&plan.0, &features, workers))?;
    PyProducts::new(py, &products)
}

/// Mirrors [`Products`].
#[pyclass(name = "Products", module = "permutant._core", frozen, get_all)]
pub struct PyProducts {
    main: Py<PyEffectSums>,
    joint: Py<PyEffectSums>,
    main_with_joint: Vector,
}

impl PyProducts {
    fn new(py: Python, products: &[Products]) -> PyResult<Self> {
        let sums = |part: fn(&Products) -> &EffectSums| {
            Py::new(py, PyEffectSums::new(py, &products.iter().map(part).collect::<Vec<_>>())?)
        };
        Ok(Self {
            main: sums(|each| &each.main)?,
            joint: sums(|each| &each.joint)?,
            main_with_joint: vector(py, products, |each| each.main_with_joint),
        })
    }
}

/// Mirrors [`EffectSums`].
#[pyclass(name = "EffectSums", module = "permutant._core", frozen, get_all)]
pub struct PyEffectSums {
    with_itself: Vector,
    with_predictions: Vector,
    with_residuals: Vector,
    variance: Vector,
    third_cumulant: Vector,
    own_variance: Vector,
    with_anchors: Table,
    with_scales: Table,
    by_group: Table,
}

impl PyEffectSums {
    fn new(py: Python, sums: &[&EffectSums]) -> PyResult<Self> {
        Ok(Self {
            with_itself: vector(py, sums, |each| each.with_itself),
            with_predictions: vector(py, sums, |each| each.with_predictions),
            with_residuals: vector(py, sums, |each| each.with_residuals),
            variance: vector(py, sums, |each| each.variance),
            third_cumulant: vector(py, sums, |each| each.third_cumulant),
            own_variance: vector(py, sums, |each| each.own_variance),
            with_anchors: table(py, sums, |each| &each.with_anchors)?,
            with_scales: table(py, sums, |each| &each.with_scales)?,
            by_group: table(py, sums, |each| &each.by_group)?,
        })
    }
}

fn vector<T>(py: Python, features: &[T], value: impl Fn(&T) -> f64) -> Vector {
    PyArray1::from_iter(py, features.iter().map(value)).unbind()
}

fn table<T>(py: Python, features: &[T], row: impl Fn(&T) -> &[f64]) -> PyResult<Table> {
    let shape = [features.len(), features.first().map_or(0, |first| row(first).len())];
    let values = features.iter().map(row).collect::<Vec<_>>().concat();
    Ok(PyArray1::from_vec(py, values).reshape(shape)?.unbind())
}
