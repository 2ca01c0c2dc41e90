//! Inputs are a header and then one record for each node, as `seeds.py` writes them.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ndarray::{Array1, Array2, array};
use permutant_core::Result;
use permutant_core::engines::trees::readers::NodeArrays;
use permutant_core::engines::trees::{Builder, Ensemble, Reading};
use permutant_fuzz::{N_COLUMNS, compare_kernels, switches};

/// Outputs, values in a leaf, the first tree's nodes, and the output that the second tree feeds.
type Header = [u8; 4];
/// Left, right, column, set and the side of missing values as bytes, then threshold and value.
type Record = [u8; 21];

fuzz_target!(|input: &[u8]| {
    if let Some((header, records)) = input.split_first_chunk() {
        compare_kernels(|| read(*header, records.as_chunks().0, switches(input)), input);
    }
});

fn read(header: Header, nodes: &[Record], [float32, has_sets]: [bool; 2]) -> Result<Ensemble> {
    let [n_outputs, width, n_first, second_output] = header.map(usize::from);
    let integers = |at: usize| -> Array1<i64> {
        nodes.iter().map(|node| node[at].cast_signed().into()).collect()
    };
    let float = |node: &Record, at: usize| f64::from_le_bytes(*node[at..].first_chunk().unwrap());
    let [left, right, column, set] = [0, 1, 2, 3].map(integers);
    let missing_left: Array1<u8> = nodes.iter().map(|node| node[4]).collect();
    let threshold: Array1<f64> = nodes.iter().map(|node| float(node, 5)).collect();
    // Each output takes its value from another node, so that outputs differ.
    let value = Array2::from_shape_fn((nodes.len(), width), |(node, output)| {
        float(&nodes[(node + output) % nodes.len()], 13)
    });
    let sets = array![[0b110, 0], [0, 0], [u32::MAX, 1 << 7], [1, u32::MAX]];
    let trees = [(n_first, 0), (nodes.len().saturating_sub(n_first), second_output)];
    let arrays = NodeArrays {
        trees: &trees,
        left: left.view(),
        right: right.view(),
        column: column.view(),
        threshold: threshold.view(),
        missing_left: missing_left.view(),
        value: value.view(),
        categories: has_sets.then(|| (set.view(), sets.view())),
    };
    let reading = Reading { float32, ..Reading::default() };
    let mut builder = Builder::new(N_COLUMNS, vec![0.0; n_outputs], width, reading)?;
    arrays.add_to(&mut builder)?;
    builder.finish()
}
