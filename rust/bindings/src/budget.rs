//! The shares of the memory budget that Python spends.

use permutant_core::budget;
use pyo3::prelude::*;

#[pyclass(name = "Budget", module = "permutant._core", frozen)]
pub struct PyBudget;

#[pymethods]
impl PyBudget {
    #[classattr]
    const MEMBER_COLUMNS: usize = budget::MEMBER_COLUMNS;
    #[classattr]
    const PERMUTATIONS: usize = budget::PERMUTATIONS;
    #[classattr]
    const COLUMN_CHUNK: usize = budget::COLUMN_CHUNK;
    #[classattr]
    const DRAWN_CHUNK: usize = budget::DRAWN_CHUNK;
    #[classattr]
    const MODEL_VECTORS: usize = budget::MODEL_VECTORS;
    #[classattr]
    const BATCH: usize = budget::BATCH;
    #[classattr]
    const REMEMBERED_PASSES: usize = budget::REMEMBERED_PASSES;
    #[classattr]
    const ANCHOR_EFFECTS: usize = budget::ANCHOR_EFFECTS;
    #[classattr]
    const JACKKNIFE_PARTS: usize = budget::JACKKNIFE_PARTS;
    #[classattr]
    const STREAMED_CHUNK: usize = budget::STREAMED_CHUNK;
    #[classattr]
    const ODDS_CHUNK: usize = budget::ODDS_CHUNK;
}
