//! The tree kernels and the rank metric, free of Python. `PERMUTANT_SIMD` caps the instructions.

use criterion::{Criterion, criterion_group, criterion_main};
use ndarray::Array2;
use permutant_core::columns::{Chunk, Columns};
use permutant_core::donors::{Blocks, Plan};
use permutant_core::engines::link::Head;
use permutant_core::engines::trees::{Builder, Kernel, Node, Reading, Test, Trees};
use permutant_core::engines::{Native, Pass};
use permutant_core::lanes::{Level, level};
use permutant_core::metrics::{
    Curve, Loss, LossTerm, Mean, Metric, RankMetric, ValueLoss, WholeMetric,
};
use permutant_core::parallel::Workers;
use permutant_core::run::{Job, Source, run};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const N_ROWS: usize = 2048;
const N_COLUMNS: usize = 20;

fn simd() -> Level {
    level(&std::env::var("PERMUTANT_SIMD").unwrap_or_else(|_| "avx512".into())).unwrap()
}

/// A fixed number from zero to one.
fn draw(stream: usize, index: usize) -> f64 {
    (xxh3_64_with_seed(&index.to_le_bytes(), stream as u64) >> 11) as f64 / (1_u64 << 53) as f64
}

/// A hundred full trees, which are symmetric only for the kernel that needs it.
fn model(kernel: Kernel, depth: u32, workers: &Workers) -> Native {
    let mut builder = Builder::new(N_COLUMNS, vec![0.0], 1, Reading::default()).unwrap();
    let n_splits = (1 << depth) - 1;
    for tree in 1..=100 {
        let node = |at: usize| {
            let test = if let Kernel::Symmetric = kernel { (at + 1).ilog2() as usize } else { at };
            Ok((at < n_splits).then(|| Node {
                column: (draw(tree, 3 * test) * N_COLUMNS as f64) as usize,
                test: Test::AtMost(draw(tree, 3 * test + 1)),
                missing_left: false,
                children: [2 * at + 1, 2 * at + 2],
            }))
        };
        builder.add_tree(0, 2 * n_splits + 1, node, |at, _| draw(tree, 3 * at + 2)).unwrap();
    }
    let (ensemble, mut columns) = (builder.finish().unwrap(), Columns::new(N_ROWS));
    let values =
        Array2::from_shape_fn((N_ROWS, N_COLUMNS), |(row, at)| draw(0, row * N_COLUMNS + at));
    columns.append(Chunk::F64(values.view()), ensemble.encoder(), workers).unwrap();
    let trees = Trees::new(ensemble, columns, false, Some(kernel), simd()).unwrap();
    Native::new(Box::new(trees), Head(vec![vec![]]), workers).unwrap()
}

fn trees(criterion: &mut Criterion) {
    let workers = Workers::new(1, simd(), &|_| Ok(()));
    let plan = Plan::blocks(vec![Blocks::random(N_ROWS, 8, 0).unwrap()], 7).unwrap();
    let features: Vec<_> = (0..N_COLUMNS as u32).map(|column| vec![column]).collect();
    for (kernel, depth) in
        [(Kernel::Masks, 5), (Kernel::Paths, 5), (Kernel::Paths, 11), (Kernel::Symmetric, 8)]
    {
        let native = model(kernel, depth, &workers);
        let (truth, weights) = (vec![vec![0.0; N_ROWS]], vec![1.0; N_ROWS]);
        let term = LossTerm::new(
            Loss::Values(ValueLoss::Squared, vec![0.0]),
            Mean::Negated,
            0..1,
            truth,
            weights,
            native.baseline(),
        );
        let metrics = [&Metric::Rows(vec![term.unwrap()])];
        let job = Job { plan: &plan, features: &features, metrics: &metrics, n_bundles: 256 };
        criterion.bench_function(&format!("{kernel:?}, depth {depth}"), |bencher| {
            bencher.iter(|| run(job, Source::Native(&native), None, &workers).unwrap());
        });
    }
}

fn ranks(criterion: &mut Criterion) {
    for (n_rows, share) in [(N_ROWS, 0.1), (N_ROWS, 1.0), (1 << 20, 1.0)] {
        let before: Vec<f64> = (0..n_rows).map(|row| draw(0, row)).collect();
        let moved = |row: usize| if draw(1, row) < share { draw(2, row) } else { before[row] };
        let after: Vec<f64> = (0..n_rows).map(moved).collect();
        let classes = (0..n_rows).map(|row| u32::from(draw(3, row) < before[row])).collect();
        let (pass, weights) = (|values| Pass { values, n_rows }, vec![1.0; n_rows]);
        let metric =
            RankMetric::new(Curve::Roc, false, 0..1, classes, weights, pass(&before), simd())
                .unwrap();
        let blocks = Blocks::random(n_rows, 8, 0).unwrap();
        let blocks = metric.weigh(&blocks);
        for (kind, blocks) in [("AUC", None), ("AUC by block", Some(&blocks))] {
            let name = format!("{kind}, {n_rows} rows, {}% moved", 100.0 * share);
            criterion.bench_function(&name, |bencher| {
                bencher.iter(|| metric.score(pass(&after), blocks));
            });
        }
    }
}

criterion_group!(benches, trees, ranks);
criterion_main!(benches);
