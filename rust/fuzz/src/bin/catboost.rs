#![no_main]

use libfuzzer_sys::fuzz_target;
use permutant_core::engines::trees::readers::catboost;
use permutant_fuzz::{N_COLUMNS, compare_kernels};

fuzz_target!(|input: &[u8]| {
    compare_kernels(|| catboost::read(input, &[2, 0, 3, 1], N_COLUMNS), input);
});
