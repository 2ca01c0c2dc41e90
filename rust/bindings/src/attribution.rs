//! Shapley values, interactions, and changes of loss by row and by segment.

use numpy::ndarray::Array2;
use numpy::{PyArray2, PyReadonlyArray1};
use permutant_core::donors::Labels;
use permutant_core::inference::Totals;
use permutant_core::run::swap_losses;
use permutant_core::squares::{self, Game, Job, Orders, Scale};
use pyo3::prelude::*;

use crate::context::PyContext;
use crate::metric::PyMetric;
use crate::plan::PyPlan;
use crate::run::PySource;

type Table = Py<PyArray2<f64>>;

/// Mirrors [`Totals`], with one row for each value.
#[pyclass(name = "Totals", module = "permutant._core", frozen, get_all)]
pub struct PyTotals {
    by_pass: Table,
    by_bundle: Table,
    by_label: Table,
    row_products: Table,
}

impl PyTotals {
    fn new(py: Python, totals: &[Totals]) -> Self {
        Self {
            by_pass: stack(py, totals, |each| &each.by_pass),
            by_bundle: stack(py, totals, |each| &each.by_bundle),
            by_label: stack(py, totals, |each| &each.by_label),
            row_products: stack(py, totals, |each| &each.row_products),
        }
    }
}

fn stack<T>(py: Python, rows: &[T], part: fn(&T) -> &[f64]) -> Table {
    let shape = (rows.len(), rows.first().map_or(0, |first| part(first).len()));
    let values = rows.iter().map(part).collect::<Vec<_>>().concat();
    let table = Array2::from_shape_vec(shape, values).expect("all rows have the same length");
    PyArray2::from_owned_array(py, table).unbind()
}

/// What the functions here share.
#[derive(FromPyObject)]
pub struct PyJob<'py> {
    plan: Bound<'py, PyPlan>,
    features: Vec<Vec<u32>>,
    weights: PyReadonlyArray1<'py, f64>,
    n_bundles: usize,
    source: PySource<'py>,
    context: Bound<'py, PyContext>,
}

impl PyJob<'_> {
    fn get(&self) -> PyResult<Job<'_>> {
        let (plan, weights) = (&self.plan.get().0, self.weights.as_slice()?);
        Ok(Job { plan, features: &self.features, weights, n_bundles: self.n_bundles })
    }
}

#[pyfunction]
#[pyo3(signature = (job, metric, *, is_sage, n_drawn, seed))]
pub fn shapley(
    job: PyJob,
    metric: &PyMetric,
    is_sage: bool,
    n_drawn: usize,
    seed: u64,
) -> PyResult<PyTotals> {
    let (own, game) = (job.get()?, if is_sage { Game::Sage } else { Game::Permutation });
    let totals = job.source.enter(&job.context, |source, workers| {
        squares::shapley(own, &metric.metric, game, Orders { n_drawn, seed }, source, workers)
    })?;
    Ok(PyTotals::new(job.context.py(), &totals))
}

#[pyfunction]
#[pyo3(signature = (job, pairs, *, takes_log = false, odds_margin = None))]
pub fn interactions(
    job: PyJob,
    pairs: Vec<[usize; 2]>,
    takes_log: bool,
    odds_margin: Option<f64>,
) -> PyResult<PyTotals> {
    let scale = match odds_margin {
        Some(margin) => Scale::LogOdds { margin },
        None if takes_log => Scale::Log,
        None => Scale::AsGiven,
    };
    let own = job.get()?;
    let totals = job.source.enter(&job.context, |source, workers| {
        squares::interactions(own, &pairs, scale, source, workers)
    })?;
    Ok(PyTotals::new(job.context.py(), &totals))
}

#[pyfunction]
pub fn row_changes(job: PyJob, metric: &PyMetric) -> PyResult<Table> {
    let Job { plan, features, .. } = job.get()?;
    let changes = job.source.enter(&job.context, |source, workers| {
        swap_losses::by_row(plan, features, &metric.metric, source, workers)
    })?;
    Ok(stack(job.context.py(), &changes, Vec::as_slice))
}

#[pyfunction]
pub fn segment_changes(
    job: PyJob,
    metric: &PyMetric,
    segments: PyReadonlyArray1<u32>,
    n_segments: usize,
    bundles: PyReadonlyArray1<u32>,
) -> PyResult<Vec<PyTotals>> {
    let Job { plan, features, n_bundles, .. } = job.get()?;
    let segments = Labels { of_rows: segments.as_array().to_vec(), count: n_segments };
    let bundles = Labels { of_rows: bundles.as_array().to_vec(), count: n_bundles };
    let totals = job.source.enter(&job.context, |source, workers| {
        swap_losses::by_segment(
            plan,
            features,
            &metric.metric,
            [&segments, &bundles],
            source,
            workers,
        )
    })?;
    Ok(totals.iter().map(|each| PyTotals::new(job.context.py(), each)).collect())
}
