#![no_main]

use libfuzzer_sys::fuzz_target;
use permutant_core::engines::trees::readers::catboost::{self, Column};
use permutant_fuzz::{N_COLUMNS, compare_kernels};

fuzz_target!(|input: &[u8]| {
    let categories: Vec<_> = (0..40).map(|level| format!("{level}").into_bytes()).collect();
    let columns = [2, 0, 3, 1].map(|index| Column { index, categories: categories.clone() });
    compare_kernels(|| catboost::read(input, &columns, N_COLUMNS), input);
});
