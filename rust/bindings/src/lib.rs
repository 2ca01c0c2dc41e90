//! The extension module `permutant._core`. It converts values, releases the GIL and maps errors.
//! `_core.pyi` documents the signatures.
// PyO3 hands arguments over by value.
#![allow(clippy::needless_pass_by_value)]

mod association;
mod attribution;
mod batch;
mod borrowed;
mod budget;
mod context;
mod dependence;
mod ensemble;
mod inference;
mod members;
mod metric;
mod metric_parts;
mod native;
mod plan;
mod run;
mod screening;
mod step;
mod sums;
mod vector_models;

#[pyo3::pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::association::{average_linkage, centred_ranks, components, nominal_associations};
    #[pymodule_export]
    use crate::attribution::{PyTotals, interactions, row_changes, segment_changes, shapley};
    #[pymodule_export]
    use crate::batch::{PyStack, swap_entries};
    #[pymodule_export]
    use crate::borrowed::run_borrowing;
    #[pymodule_export]
    use crate::budget::PyBudget;
    #[pymodule_export]
    use crate::context::PyContext;
    #[pymodule_export]
    use crate::dependence::{PyMatcher, share_off_support};
    #[pymodule_export]
    use crate::ensemble::PyEnsemble;
    #[pymodule_export]
    use crate::inference::{
        bootstrap, bundle_sums, log_ratio_influence, rank_intervals, serial_scores,
    };
    #[pymodule_export]
    use crate::members::{apply_head, join_members, lent_columns, predict_batch};
    #[pymodule_export]
    use crate::metric::PyMetric;
    #[pymodule_export]
    use crate::metric_parts::{
        PyAverage, PyCurve, PyFormula, PyLoss, PyMean, PySummary, PyValueLoss,
    };
    #[pymodule_export]
    use crate::native::PyNative;
    #[pymodule_export]
    use crate::plan::PyPlan;
    #[pymodule_export]
    use crate::run::{PyCallback, run};
    #[pymodule_export]
    use crate::screening::{PyEffectSums, PyProducts, PySwaps, products_of_effects};
    #[pymodule_export]
    use crate::step::PyStep;
    #[pymodule_export]
    use crate::sums::PySums;
    #[pymodule_export]
    use crate::vector_models::{PyActivation, PyComparison};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const DEBUG_BUILD: bool = cfg!(debug_assertions);

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        PyValueLoss::add_members(module.py())
    }
}
