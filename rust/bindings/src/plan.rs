//! Donor plans.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use permutant_core::donors::{Blocks, Counting, Labels, Plan, Similarity};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;

use crate::context::{PyContext, to_python};

/// Mirrors a [`Similarity`], but for its bins.
#[derive(FromPyObject)]
struct PySimilarity<'py> {
    levels: Option<PyReadonlyArray1<'py, u32>>,
    keys: PyReadonlyArray2<'py, f64>,
}

#[pyclass(name = "Plan", module = "permutant._core", frozen)]
pub struct PyPlan(pub Plan);

#[pymethods]
impl PyPlan {
    #[staticmethod]
    fn permutations(donors: PyReadonlyArray2<u32>) -> PyResult<Self> {
        let values =
            donors.as_array().as_standard_layout().into_owned().into_raw_vec_and_offset().0;
        Plan::permutations(donors.shape()[1], values).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn random_blocks(
        py: Python,
        n_rows: usize,
        size: usize,
        n_passes: usize,
        seed: u64,
    ) -> PyResult<Self> {
        let plan = py.detach(|| Plan::blocks(vec![Blocks::random(n_rows, size, seed)?], n_passes));
        plan.map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn similar_rows(
        similarities: &Bound<PyAny>,
        size: usize,
        n_passes: usize,
        n_bins: Option<usize>,
        seed: u64,
        context: &PyContext,
    ) -> PyResult<Self> {
        let mut blocks = Vec::new();
        for similarity in similarities.try_iter()? {
            let PySimilarity { levels, keys } = similarity?.extract()?;
            let levels = levels.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
            let similarity = Similarity { levels, keys: keys.as_array(), n_bins };
            blocks.push(context.enter(similarities.py(), |_| {
                Blocks::of_similar(similarity, size, seed, context.level)
            })?);
        }
        Plan::blocks(blocks, n_passes).map(Self).map_err(to_python)
    }

    #[pyo3(signature = (*, donor_weights = None, groups = None, labels = None, n_labels = 0))]
    fn counted(
        &self,
        donor_weights: Option<PyReadonlyArray1<f64>>,
        groups: Option<PyReadonlyArray1<u32>>,
        labels: Option<PyReadonlyArray1<u32>>,
        n_labels: usize,
    ) -> PyResult<Self> {
        let counting = Counting {
            donor_weights: donor_weights.map(|each| each.as_array().to_vec()),
            groups: groups.map(|each| each.as_array().to_vec()),
            labels: labels
                .map(|each| Labels { of_rows: each.as_array().to_vec(), count: n_labels }),
        };
        self.0.counted(counting).map(Self).map_err(to_python)
    }

    #[getter]
    fn donor_weights<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        self.0.counting().donor_weights.as_ref().map(|each| PyArray1::from_slice(py, each))
    }

    #[getter]
    fn groups<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<u32>>> {
        self.0.counting().groups.as_ref().map(|each| PyArray1::from_slice(py, each))
    }

    #[getter]
    fn labels<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<u32>>> {
        self.0.counting().labels.as_ref().map(|each| PyArray1::from_slice(py, &each.of_rows))
    }

    fn label_shares<'py>(
        &self,
        feature: usize,
        weights: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (py, counting, weights) =
            (weights.py(), self.0.counting(), weights.as_array().to_vec());
        let (Some(blocks), Some(labels), true) =
            (self.0.blocks_of(feature), &counting.labels, weights.len() == self.0.n_rows())
        else {
            return Err(PyValueError::new_err("the plan has no labels for these rows"));
        };
        let shares = py.detach(|| {
            labels
                .by_position(blocks)
                .sums(&counting.weigh(blocks, self.0.n_passes(), &weights).shares())
        });
        Ok(PyArray1::from_vec(py, shares))
    }

    #[getter]
    fn is_shared(&self) -> bool {
        self.0.n_features().is_none()
    }

    #[getter]
    fn n_passes(&self) -> usize {
        self.0.n_passes()
    }

    fn swapped_share(&self, feature: usize, columns: &Bound<PyAny>) -> PyResult<f64> {
        let blocks =
            self.0.blocks_of(feature).ok_or_else(|| PyIndexError::new_err("no such blocks"))?;
        let mut is_changed = vec![false; self.0.n_rows()];
        for codes in columns.try_iter()? {
            let codes: PyReadonlyArray1<u64> = codes?.extract()?;
            let codes = codes.as_slice()?;
            if codes.len() != is_changed.len() {
                return Err(PyIndexError::new_err("the codes are not those of the plan's rows"));
            }
            columns.py().detach(|| blocks.mark_changes(self.0.n_passes(), codes, &mut is_changed));
        }
        Ok(is_changed.iter().filter(|&&each| each).count() as f64 / is_changed.len() as f64)
    }

    fn n_blocks(&self, n_features: usize) -> Vec<usize> {
        (0..n_features).map(|feature| self.0.blocks_of(feature).map_or(0, Blocks::count)).collect()
    }

    fn block_of_rows<'py>(
        &self,
        py: Python<'py>,
        feature: usize,
    ) -> Option<Bound<'py, PyArray1<u32>>> {
        self.0.blocks_of(feature).map(|blocks| PyArray1::from_vec(py, blocks.of_rows()))
    }

    fn donors<'py>(
        &self,
        py: Python<'py>,
        feature: usize,
        pass: usize,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        if pass >= self.0.n_passes() {
            return Err(PyIndexError::new_err("no such pass"));
        }
        Ok(PyArray1::from_vec(py, self.0.all_donors(feature, pass)))
    }
}
