#![no_main]

use libfuzzer_sys::fuzz_target;
use permutant_core::engines::trees::readers::xgboost;
use permutant_fuzz::{N_COLUMNS, compare_kernels, switches};

/// Enough outputs for leaves of one, two or three values.
const INTERCEPTS: [f64; 6] = [0.5, 0.0, -1.0, 0.25, 2.0, 0.0];

fuzz_target!(|input: &[u8]| {
    let [stops_early, zero_is_missing] = switches(input);
    let missing = if zero_is_missing { 0.0 } else { f64::NAN };
    let read =
        || xgboost::read(input, N_COLUMNS, INTERCEPTS.to_vec(), stops_early.then_some(1), missing);
    compare_kernels(|| Ok(read()?.0), input);
});
