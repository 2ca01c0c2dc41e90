//! What a run leaves for one metric, as arrays with one row for each feature.

use numpy::ndarray::{Array2, ArrayView1};
use numpy::{PyArray1, PyArray2, PyReadonlyArray2};
use permutant_core::inference::Spread;
use permutant_core::run::{FeatureSums, MetricSums};
use pyo3::prelude::*;

type Row<'a> = ArrayView1<'a, f64>;
type Table = Py<PyArray2<f64>>;

#[pyclass(name = "Sums", module = "permutant._core", frozen, get_all)]
pub struct PySums {
    baseline_score: f64,
    baseline_bundles: Table,
    importances: Table,
    moments: Table,
    ratio_moments: Table,
    bundles: Table,
    tables: Option<Table>,
    baseline_labels: Py<PyArray1<f64>>,
    labels: Table,
    row_squares: Table,
}

impl PySums {
    /// A feature that the model does not read gets zeros.
    pub fn new(py: Python, sums: &MetricSums, n_passes: usize, n_bundles: usize) -> PyResult<Self> {
        let stack = |width: usize, part: fn(&FeatureSums) -> Option<&[f64]>| {
            let mut array = Array2::zeros((sums.features.len(), width));
            for (mut row, feature_sums) in array.rows_mut().into_iter().zip(&sums.features) {
                let values = feature_sums.as_ref().and_then(part).unwrap_or_default();
                row.iter_mut().zip(values).for_each(|(out, &value)| *out = value);
            }
            PyArray2::from_owned_array(py, array).unbind()
        };
        let has_tables =
            sums.features.iter().flatten().any(|feature_sums| feature_sums.table.is_some());
        let baseline_bundles = if sums.baseline_bundles.is_empty() {
            stack(n_bundles, |each| Some(&each.baseline_bundles))
        } else {
            PyArray2::from_vec2(py, std::slice::from_ref(&sums.baseline_bundles))?.unbind()
        };
        Ok(Self {
            baseline_score: sums.baseline_score,
            baseline_bundles,
            importances: stack(n_passes, |each| Some(&each.importances)),
            moments: stack(2, |each| Some(&each.spread.as_ref()?.moments)),
            ratio_moments: stack(2, |each| Some(&each.spread.as_ref()?.ratio_moments)),
            bundles: stack(n_bundles, |each| Some(&each.spread.as_ref()?.bundles)),
            tables: has_tables.then(|| stack(3, |each| Some(each.table.as_ref()?))),
            baseline_labels: PyArray1::from_slice(py, &sums.baseline_labels).unbind(),
            labels: stack(sums.baseline_labels.len(), |each| {
                Some(&each.label_spread.as_ref()?.influence)
            }),
            row_squares: stack(2, |each| Some(&each.label_spread.as_ref()?.row_squares)),
        })
    }
}

#[pymethods]
impl PySums {
    #[staticmethod]
    fn of_influence(
        baseline_score: f64,
        importances: PyReadonlyArray2<f64>,
        before: PyReadonlyArray2<f64>,
        after: PyReadonlyArray2<f64>,
    ) -> PyResult<Self> {
        let (drops, before, after) = (importances.as_array(), before.as_array(), after.as_array());
        let n_bundles = before.ncols();
        let feature_sums = |((drops, before), after): ((Row, Row), Row)| {
            let (before, after) = (before.to_vec(), after.to_vec());
            let swapped = baseline_score - drops.mean().unwrap_or(0.0);
            Some(FeatureSums {
                importances: drops.to_vec(),
                spread: Some(Spread::new((baseline_score, &before), (swapped, &after), n_bundles)),
                label_spread: None,
                baseline_bundles: before,
                table: None,
            })
        };
        let rows = drops.rows().into_iter().zip(before.rows()).zip(after.rows());
        let features = rows.map(feature_sums).collect();
        let sums = MetricSums {
            baseline_score,
            baseline_bundles: Vec::new(),
            baseline_labels: Vec::new(),
            features,
        };
        Self::new(importances.py(), &sums, drops.ncols(), n_bundles)
    }
}
