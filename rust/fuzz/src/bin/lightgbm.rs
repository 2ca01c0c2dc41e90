#![no_main]

use libfuzzer_sys::fuzz_target;
use permutant_core::engines::trees::readers::lightgbm;
use permutant_fuzz::{compare_kernels, switches};

fuzz_target!(|input: &[u8]| {
    let (text, [float32, _]) = (String::from_utf8_lossy(input), switches(input));
    compare_kernels(|| lightgbm::read(&text, float32), input);
});
