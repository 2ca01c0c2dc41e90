//! Weighted swaps and their sums by label, against an estimate written out swap by swap.
//!
//! The influence of some rows is the slope of the estimate in the logarithm of their weights, so
//! the oracle finds it by finite differences and shares no formula with the crate.

use ndarray::Array2;
use permutant_core::columns::{Chunk, Columns};
use permutant_core::donors::{Blocks, Counting, Labels, Plan};
use permutant_core::engines::linear::{Coefficients, Linear};
use permutant_core::engines::link::Head;
use permutant_core::engines::{Native, Pass};
use permutant_core::lanes::level;
use permutant_core::metrics::{
    Average, Counted, Curve, Formula, LabelMetric, Loss, LossTerm, Mean, Metric, QueryMetric,
    RankMetric, ValueLoss,
};
use permutant_core::parallel::Workers;
use permutant_core::run::{FeatureSums, Job, Observer, Source, run};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The last block is irregular, and lies across two tiles.
const N_ROWS: usize = 131;
const N_LABELS: usize = 5;
const N_PASSES: usize = 7;
/// Predictions are then whole numbers, which can serve as labels and which tie.
const SLOPES: [f64; 2] = [1.0, 2.0];

fn draw(stream: u64, row: usize, bound: u64) -> f64 {
    (xxh3_64_with_seed(&row.to_le_bytes(), stream) % bound) as f64
}

fn of_rows<T>(value: impl Fn(usize) -> T) -> Vec<T> {
    (0..N_ROWS).map(value).collect()
}

fn cell(row: usize, column: usize) -> f64 {
    draw(column as u64, row, 2)
}

/// What the model predicts when each row takes one column from its donor.
fn predict(column: usize, donors: &[u32]) -> Vec<f64> {
    let value = |row: usize, at| cell(if at == column { donors[row] as usize } else { row }, at);
    of_rows(|row| SLOPES[0] * value(row, 0) + SLOPES[1] * value(row, 1))
}

fn untouched() -> Vec<f64> {
    predict(0, &of_rows(|row| row as u32))
}

fn truth() -> Vec<f64> {
    untouched().iter().enumerate().map(|(row, own)| own + draw(2, row, 2)).collect()
}

fn label(row: usize) -> u32 {
    draw(3, row, N_LABELS as u64) as u32
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Losses(Mean),
    Ranks(Curve),
    MacroF1,
    Ndcg,
}

fn metric(kind: Kind, weights: &[f64]) -> Metric {
    let (values, weights) = (&untouched(), weights.to_vec());
    let baseline = Pass { values, n_rows: N_ROWS };
    let classes = |per_class: f64| truth().iter().map(|y| (y / per_class) as u32).collect();
    Metric::Whole(match kind {
        Kind::Losses(mean) => {
            let loss = Loss::Values(ValueLoss::Squared, vec![0.0]);
            let term = LossTerm::new(loss, mean, 0..1, vec![truth()], weights, baseline);
            return Metric::Rows(vec![term.unwrap()]);
        }
        Kind::Ranks(curve) => {
            let simd = level("scalar").unwrap();
            Box::new(
                RankMetric::new(curve, false, 0..1, classes(3.0), weights, baseline, simd).unwrap(),
            )
        }
        Kind::MacroF1 => {
            let f1 = Counted { of_truth: 0.5, of_predicted: 0.5, undefined: 0.0 };
            let formula = Formula::ByClass(f1, Average::Macro);
            Box::new(LabelMetric::new(formula, 0, vec![classes(1.0)], weights, baseline).unwrap())
        }
        Kind::Ndcg => {
            Box::new(QueryMetric::new(0, 10, &of_rows(label), truth(), &weights, baseline).unwrap())
        }
    })
}

/// The importance of a column, for these weights of the recipients and of the donors.
fn estimate(kind: Kind, plan: &Plan, column: usize, [recipients, donors]: [&[f64]; 2]) -> f64 {
    let (before, truth, groups) = (untouched(), truth(), plan.counting().groups.as_ref());
    let mean = |weights: &[f64], value: &dyn Fn(usize) -> f64| {
        (0..N_ROWS).map(|row| weights[row] * value(row)).sum::<f64>() / weights.iter().sum::<f64>()
    };
    let loss = |predicted: &[f64], row: usize| (truth[row] - predicted[row]).powi(2);
    let (mut sum, mut total) = (0.0, 0.0);
    for pass in 0..N_PASSES {
        let lenders = plan.all_donors(column, pass);
        let after = predict(column, &lenders);
        let weights = of_rows(|row| {
            let donor = lenders[row] as usize;
            let counts = groups.is_none_or(|groups| groups[row] != groups[donor]);
            recipients[row] * donors[donor] * f64::from(counts)
        });
        let fall = if let Kind::Losses(_) = kind {
            mean(&weights, &|row| loss(&after, row) - loss(&before, row))
        } else {
            let metric = metric(kind, &weights);
            let score = |values| metric.baseline_score(Pass { values, n_rows: N_ROWS });
            score(&before) - score(&after)
        };
        sum += weights.iter().sum::<f64>() * fall;
        total += weights.iter().sum::<f64>();
    }
    let (fall, centre) = (sum / total, mean(recipients, &|row| truth[row]));
    let baseline = mean(recipients, &|row| loss(&before, row));
    match kind {
        Kind::Losses(Mean::NegatedRoot) => (baseline + fall).sqrt() - baseline.sqrt(),
        Kind::Losses(Mean::Explained) => {
            fall / mean(recipients, &|row| (truth[row] - centre).powi(2))
        }
        _ => fall,
    }
}

/// Runs both columns, on the held path if `is_held`.
fn measure(
    plan: &Plan,
    metric: &Metric,
    is_held: bool,
    threads: usize,
    simd: &str,
) -> Vec<FeatureSums> {
    let workers = Workers::new(threads, level(simd).unwrap(), &|_| Ok(()));
    let model = Coefficients::<f64>::new(SLOPES.to_vec(), vec![0.0]).unwrap();
    let (values, mut columns) =
        (Array2::from_shape_fn((N_ROWS, 2), |(row, at)| cell(row, at)), Columns::new(N_ROWS));
    columns.append(Chunk::F64(values.view()), &model, &workers).unwrap();
    let engine = Box::new(Linear::new(model, columns, true, &workers).unwrap());
    let native = Native::new(engine, Head(vec![vec![]]), &workers).unwrap();
    let job = Job { plan, features: &[vec![0], vec![1]], metrics: &[metric], n_bundles: N_ROWS };
    let observer: &mut Observer = &mut |_, _, _| Ok(());
    let sums = run(job, Source::Native(&native), is_held.then_some(observer), &workers).unwrap();
    sums[0].features.iter().flatten().cloned().collect()
}

fn plan(n_sets: u64, donor_weights: Option<Vec<f64>>, has_groups: bool) -> Plan {
    let blocks = (0..n_sets).map(|seed| Blocks::random(N_ROWS, 8, seed).unwrap()).collect();
    let labels = Some(Labels { of_rows: of_rows(label), count: N_LABELS });
    let counting = Counting { donor_weights, groups: has_groups.then(|| of_rows(label)), labels };
    Plan::blocks(blocks, N_PASSES).unwrap().counted(counting).unwrap()
}

const KINDS: [Kind; 6] = [
    Kind::Losses(Mean::Negated),
    Kind::Losses(Mean::NegatedRoot),
    Kind::Losses(Mean::Explained),
    Kind::Ranks(Curve::Roc),
    Kind::Ranks(Curve::Precision),
    Kind::MacroF1,
];

fn assert_close(found: f64, expected: f64, what: &str) {
    assert!((found - expected).abs() < 1e-7, "{what}: {found} is not {expected}");
}

#[test]
fn sums_are_the_slopes_of_the_estimate() {
    let cases = [(1, true, true), (1, false, true), (1, false, false), (2, true, true)];
    for (kind, (n_sets, is_weighted, has_groups)) in
        KINDS.into_iter().flat_map(|kind| cases.map(|case| (kind, case)))
    {
        let weights = |stream| of_rows(|row| if is_weighted { draw(stream, row, 4) } else { 1.0 });
        let (recipients, donors) = (weights(4), weights(5));
        let plan = plan(n_sets, is_weighted.then(|| donors.clone()), has_groups);
        let slope = |is_moved: &dyn Fn(usize) -> bool, moves_donors: bool| {
            let after = |step: f64| {
                let factor = |row| if is_moved(row) { 1.0 + step } else { 1.0 };
                let donors =
                    of_rows(|row| donors[row] * if moves_donors { factor(row) } else { 1.0 });
                estimate(kind, &plan, 1, [&of_rows(|row| recipients[row] * factor(row)), &donors])
            };
            (after(1e-5) - after(-1e-5)) / 2e-5
        };
        let row_squares = (0..N_ROWS).map(|own| slope(&|row| row == own, true).powi(2)).sum();
        let blocks = plan.blocks_of(1).unwrap().of_rows();
        for is_held in [false, true] {
            let what = format!("{kind:?}, {n_sets}, {is_weighted}, {has_groups}, {is_held}");
            let found = measure(&plan, &metric(kind, &recipients), is_held, 1, "scalar").remove(1);
            // The crate takes the root in each pass.
            if !matches!(kind, Kind::Losses(Mean::NegatedRoot)) {
                let mean = found.importances.iter().sum::<f64>() / N_PASSES as f64;
                assert_close(mean, estimate(kind, &plan, 1, [&recipients, &donors]), &what);
            }
            let by_label = found.label_spread.unwrap();
            assert_close(by_label.row_squares[0], row_squares, &what);
            for (own, &found) in (0..).zip(&by_label.influence) {
                assert_close(found, slope(&|row| label(row) == own, true), &what);
            }
            for (own, &found) in (0..).zip(&found.spread.unwrap().bundles) {
                assert_close(found, slope(&|row| blocks[row] == own, false), &what);
            }
        }
    }
}

#[test]
fn labels_alone_move_no_estimate() {
    let plain = Plan::blocks(vec![Blocks::random(N_ROWS, 8, 0).unwrap()], N_PASSES).unwrap();
    for kind in KINDS.into_iter().chain([Kind::Ndcg]) {
        let metric = metric(kind, &of_rows(|row| draw(4, row, 4)));
        let [labelled, plain] = [&plan(1, None, false), &plain]
            .map(|plan| measure(plan, &metric, false, 1, "scalar").remove(0));
        assert_eq!(labelled.importances, plain.importances);
        assert_close(
            labelled.spread.unwrap().moments[0],
            plain.spread.unwrap().moments[0],
            "blocks",
        );
    }
}

#[test]
fn threads_and_instructions_change_no_bit() {
    let weights = of_rows(|row| 0.1 + draw(4, row, 9));
    let plan = plan(1, Some(weights.clone()), true);
    for kind in KINDS.into_iter().chain([Kind::Ndcg]) {
        let bits = |threads, simd| {
            let sums = measure(&plan, &metric(kind, &weights), false, threads, simd).remove(0);
            format!("{:?}", (sums.importances, sums.spread, sums.label_spread))
        };
        assert_eq!(bits(1, "scalar"), bits(3, "avx2"));
        assert_eq!(bits(1, "scalar"), bits(2, "avx512"));
    }
}

#[test]
fn one_group_leaves_no_swap() {
    let plan = plan(1, None, false)
        .counted(Counting { groups: Some(vec![0; N_ROWS]), ..Counting::default() });
    let (plan, metric) = (plan.unwrap(), metric(KINDS[0], &[1.0; N_ROWS]));
    let workers = Workers::new(1, level("scalar").unwrap(), &|_| Ok(()));
    let model = Coefficients::<f64>::new(vec![1.0], vec![0.0]).unwrap();
    let mut columns = Columns::new(N_ROWS);
    columns.append(Chunk::F64(Array2::ones((N_ROWS, 1)).view()), &model, &workers).unwrap();
    let engine = Box::new(Linear::new(model, columns, true, &workers).unwrap());
    let native = Native::new(engine, Head(vec![vec![]]), &workers).unwrap();
    let job = Job { plan: &plan, features: &[vec![0]], metrics: &[&metric], n_bundles: 8 };
    assert!(run(job, Source::Native(&native), None, &workers).is_err());
}
