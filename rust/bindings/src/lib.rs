//! The extension module `permutant._core`. It converts values, releases the GIL and maps errors.
//! `_core.pyi` documents the signatures.
// PyO3 hands arguments over by value.
#![allow(clippy::needless_pass_by_value)]

mod association;
mod batch;
mod context;
mod dependence;
mod ensemble;
mod inference;
mod metric;
mod native;
mod plan;
mod run;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::association::{average_linkage, centred_ranks, components, nominal_associations};
    #[pymodule_export]
    use crate::batch::{PyStack, swap_entries};
    #[pymodule_export]
    use crate::context::PyContext;
    #[pymodule_export]
    use crate::dependence::{PyMatcher, share_off_support};
    #[pymodule_export]
    use crate::ensemble::PyEnsemble;
    #[pymodule_export]
    use crate::inference::{bootstrap, rank_intervals};
    #[pymodule_export]
    use crate::metric::PyMetric;
    #[pymodule_export]
    use crate::native::PyNative;
    #[pymodule_export]
    use crate::plan::PyPlan;
    #[pymodule_export]
    use crate::run::{PyCallback, findings_of_influence, run};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const DEBUG_BUILD: bool = cfg!(debug_assertions);
}
