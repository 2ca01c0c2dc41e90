//! Areas under curves and their influences, against sums over all pairs of rows.

use permutant_core::donors::Blocks;
use permutant_core::engines::Pass;
use permutant_core::lanes::level;
use permutant_core::metrics::{Curve, RankMetric, Scored, WholeMetric};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The area, and each row's influence on it.
fn by_pairs(scores: &[f64], classes: &[u32], weights: &[f64]) -> (f64, Vec<f64>) {
    let of_class = |class| (0..scores.len()).filter(move |&row| classes[row] == class);
    let totals = [0, 1].map(|class| of_class(class).map(|row| weights[row]).sum::<f64>());
    let mut wins = vec![0.0; scores.len()];
    for (negative, positive) in of_class(0).flat_map(|row| of_class(1).map(move |to| (row, to))) {
        let (low, high) = (scores[negative], scores[positive]);
        let win = f64::from(high > low) + f64::from(high == low) / 2.0;
        wins[negative] += win * weights[positive] / totals[1];
        wins[positive] += win * weights[negative] / totals[0];
    }
    let share = |row: usize| weights[row] / totals[classes[row] as usize];
    let area = of_class(1).map(|row| share(row) * wins[row]).sum();
    (area, (0..scores.len()).map(|row| share(row) * (wins[row] - area)).collect())
}

fn score(before: &[f64], after: &[f64], classes: &[u32], weights: &[f64], simd: &str) -> Scored {
    let pass = |values| Pass { values, n_rows: classes.len() };
    let (classes, level) = (classes.to_vec(), level(simd).unwrap());
    let blocks = Blocks::random(classes.len(), 4, 0).unwrap();
    let metric =
        RankMetric::new(Curve::Roc, false, 0..1, classes, weights.to_vec(), pass(before), level)
            .unwrap();
    let scored = metric.score(pass(after), Some(&metric.weigh(&blocks)));
    assert_eq!(metric.score(pass(after), None).score, scored.score);
    scored
}

/// Each row's class, weight, score, and score after a swap.
fn rows() -> impl Strategy<Value = Vec<(u32, f64, f64, Option<f64>)>> {
    (prop::sample::select(&[2, 9, 5000][..]), 0.0..0.7, any::<bool>()).prop_flat_map(
        |(n_values, share, weighted)| {
            // New scores tie with old ones and with each other, and fall between and beyond them.
            let old = (0..n_values).prop_map(f64::from);
            let new = (-4..4 * n_values + 4).prop_map(|quarters| f64::from(quarters) / 4.0);
            let new = prop_oneof![50 => new, 1 => Just(-0.0), 1 => Just(f64::NEG_INFINITY)];
            let weight = (0..4).prop_map(move |at| if weighted { f64::from(at) } else { 0.3 });
            let moved = prop::option::weighted(share + 0.001, new);
            prop::collection::vec((0..2_u32, weight, old, moved), 0..700)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..ProptestConfig::default() })]

    #[test]
    fn updates_and_sorts_match_all_pairs(mut rows in rows()) {
        rows.extend([(0, 0.3, 1.0, None), (1, 0.3, 0.0, None)]);
        let (classes, weights): (Vec<_>, Vec<_>) = rows.iter().map(|row| (row.0, row.1)).unzip();
        let (before, after): (Vec<_>, Vec<_>) =
            rows.iter().map(|row| (row.2, row.3.unwrap_or(row.2))).unzip();
        // From this baseline every row moves, so the pass is sorted.
        let sorted = score(&vec![1e9; rows.len()], &after, &classes, &weights, "scalar");
        for simd in ["scalar", "avx2", "avx512"] {
            let found = score(&before, &after, &classes, &weights, simd);
            prop_assert_eq!((found.score, &found.influence), (sorted.score, &sorted.influence));
        }
        let (area, by_row) = by_pairs(&after, &classes, &weights);
        prop_assert!((sorted.score - area).abs() < 1e-12);
        let blocks = Blocks::random(rows.len(), 4, 0).unwrap();
        for (block, found) in sorted.influence.iter().enumerate() {
            let rows = blocks.order()[blocks.span(block)].iter();
            prop_assert!((found - rows.map(|&row| by_row[row as usize]).sum::<f64>()).abs() < 1e-12);
        }
    }
}

#[test]
fn ties_and_sums_carry_over_from_part_to_part() {
    // Few positives keep the pairs few.
    let classes: Vec<u32> = (0..70_001).map(|row| u32::from(row % 701 == 0)).collect();
    let scores: Vec<f64> = (0..70_001_u64).map(|row| (row * row % 1009).pow(3) as f64).collect();
    let weights = vec![1.0; scores.len()];
    let found = score(&vec![-1.0; scores.len()], &scores, &classes, &weights, "avx512");
    let updated = score(&scores, &scores, &classes, &weights, "avx512");
    assert!((found.score - by_pairs(&scores, &classes, &weights).0).abs() < 1e-12);
    assert_eq!((found.score, found.influence), (updated.score, updated.influence));
}
