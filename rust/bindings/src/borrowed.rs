//! Swaps for one chunk of a stream.

use numpy::ndarray::Array2;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1};
use permutant_core::donors::Counting;
use permutant_core::run::borrowed::{self, Borrowing, Changes, Segment};
use pyo3::prelude::*;

use crate::context::PyContext;
use crate::metric::PyMetric;
use crate::run::PySource;

type Indices<'py> = PyReadonlyArray1<'py, u32>;
type Table<'py> = Bound<'py, PyArray2<f64>>;
type Sums<'py> = (Table<'py>, Table<'py>, Bound<'py, PyArray1<f64>>, Table<'py>);

/// Mirrors the parts of [`Borrowing`] that all features share.
#[derive(FromPyObject)]
pub struct PyTeams<'py> {
    segments: Vec<(Indices<'py>, Indices<'py>)>,
    n_passes: usize,
    donor_weights: Option<PyReadonlyArray1<'py, f64>>,
    groups: Option<Indices<'py>>,
    cells: Vec<Indices<'py>>,
    n_cells: usize,
}

#[pyfunction]
pub fn run_borrowing<'py>(
    teams: PyTeams<'py>,
    features: Vec<Vec<u32>>,
    metrics: Vec<Bound<'py, PyMetric>>,
    source: PySource,
    context: Bound<'py, PyContext>,
) -> PyResult<Vec<Vec<Sums<'py>>>> {
    let mut segments = Vec::new();
    for (rows, donors) in &teams.segments {
        segments.push(Segment { rows: rows.as_slice()?, donors: donors.as_slice()? });
    }
    let metrics: Vec<_> = metrics.iter().map(|metric| &metric.get().metric).collect();
    let cells = teams.cells.iter().map(Indices::as_slice).collect::<Result<Vec<_>, _>>()?;
    let job = Borrowing {
        segments: &segments,
        n_passes: teams.n_passes,
        features: &features,
        metrics: &metrics,
        counting: &Counting {
            donor_weights: teams.donor_weights.as_ref().map(|each| each.as_array().to_vec()),
            groups: teams.groups.as_ref().map(|each| each.as_array().to_vec()),
            labels: None,
        },
        cells: &cells,
        n_cells: teams.n_cells,
    };
    let found = source.enter(&context, |source, workers| borrowed::run(&job, source, workers))?;
    let of_metric = |all: &[Changes], metric: usize| {
        let own: Vec<_> = all.iter().skip(metric).step_by(metrics.len()).collect();
        let stack = |part: fn(&Changes) -> &[f64]| {
            let shape = (own.len(), part(own[0]).len());
            let table = Array2::from_shape_fn(shape, |(row, at)| part(own[row])[at]);
            PyArray2::from_owned_array(context.py(), table)
        };
        let squares = PyArray1::from_iter(context.py(), own.iter().map(|each| each.squares));
        (
            stack(|each| &each.by_pass),
            stack(|each| &each.by_cell),
            squares,
            stack(|each| &each.slopes),
        )
    };
    Ok(found.iter().map(|all| (0..metrics.len()).map(|at| of_metric(all, at)).collect()).collect())
}
