//! Random trees, with values on and beside their thresholds, against a plain walk.

use ndarray::Array2;
use permutant_core::columns::{Chunk, Columns};
use permutant_core::donors::{Blocks, Plan};
use permutant_core::engines::link::Head;
use permutant_core::engines::trees::{Builder, Kernel, Node, Reading, Test, Trees};
use permutant_core::engines::{Native, Pass};
use permutant_core::lanes::level;
use permutant_core::parallel::Workers;
use permutant_core::run::{Job, Source, run};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const THRESHOLDS: [f64; 7] = [-1e30, -0.3, 0.0, 0.1, 0.5, 2.0, f64::INFINITY];
const N_COLUMNS: usize = 5;
/// The last column holds categories.
const N_CATEGORIES: u32 = 40;

#[derive(Clone, Debug)]
enum Tree {
    Leaf([f64; 2]),
    Split { column: usize, threshold: f64, set: u64, missing_left: bool, children: Box<[Tree; 2]> },
}

impl Tree {
    fn leaf(&self, row: &[f64], float32: bool) -> [f64; 2] {
        match self {
            Self::Leaf(values) => *values,
            Self::Split { column, threshold, set, missing_left, children } => {
                let value = if float32 { f64::from(row[*column] as f32) } else { row[*column] };
                let left = if value.is_nan() {
                    *missing_left
                } else if *column == N_COLUMNS - 1 {
                    (0.0..f64::from(N_CATEGORIES)).contains(&value) && set >> value as u32 & 1 == 1
                } else {
                    value <= *threshold
                };
                children[usize::from(!left)].leaf(row, float32)
            }
        }
    }

    /// Turns most values into zeros, as in a forest with many classes.
    fn thinned(self) -> Self {
        match self {
            Self::Leaf(values) => Self::Leaf(values.map(|at| if at > 1.0 { at } else { 0.0 })),
            Self::Split { column, threshold, set, missing_left, children } => {
                let children = Box::new(children.map(Self::thinned));
                Self::Split { column, threshold, set, missing_left, children }
            }
        }
    }

    fn add_to(&self, builder: &mut Builder, output: usize) {
        let (mut nodes, mut next) = (vec![(self, 0)], 0);
        while let Some(&(node, _)) = nodes.get(next) {
            if let Self::Split { children, .. } = node {
                nodes[next].1 = nodes.len();
                nodes.extend(children.iter().map(|child| (child, 0)));
            }
            next += 1;
        }
        let node = |at: usize| {
            let (&Self::Split { column, threshold, set, missing_left, .. }, left) = nodes[at]
            else {
                return Ok(None);
            };
            let among =
                || Test::Among((0..N_CATEGORIES).filter(|bit| set >> bit & 1 == 1).collect());
            let test = if column == N_COLUMNS - 1 { among() } else { Test::AtMost(threshold) };
            Ok(Some(Node { column, test, missing_left, children: [left, left + 1] }))
        };
        let value = |at: usize, output: usize| nodes[at].0.leaf(&[], false)[output];
        builder.add_tree(output, nodes.len(), node, value).unwrap();
    }
}

fn tree(depth: u32) -> BoxedStrategy<Tree> {
    let leaf = [-3.0_f32..3.0, -3.0_f32..3.0].prop_map(|values| Tree::Leaf(values.map(f64::from)));
    if depth == 0 {
        return leaf.boxed();
    }
    let child = tree(depth - 1);
    let parts = (
        0..N_COLUMNS,
        prop::sample::select(&THRESHOLDS[..]),
        any::<(u64, bool)>(),
        [child.clone(), child],
    );
    let split = parts.prop_map(|(column, threshold, (set, missing_left), children)| Tree::Split {
        column,
        threshold,
        set,
        missing_left,
        children: Box::new(children),
    });
    prop_oneof![1 => leaf, 6 => split].boxed()
}

/// A tree with one test on a number for each level.
fn symmetric_tree(depth: usize) -> impl Strategy<Value = Tree> {
    // Few columns make many levels share one.
    let column = prop_oneof![Just(0), 0..N_COLUMNS - 1];
    let test = (column, prop::sample::select(&THRESHOLDS[..]), prop::bool::weighted(0.1));
    (prop::collection::vec(test, depth), prop::collection::vec(tree(0), 1 << depth)).prop_map(
        |(levels, mut nodes)| {
            for (column, threshold, missing_left) in levels {
                let split = |pair: &[Tree; 2]| {
                    let children = Box::new(pair.clone());
                    Tree::Split { column, threshold, set: 0, missing_left, children }
                };
                nodes = nodes.as_chunks().0.iter().map(split).collect();
            }
            nodes.remove(0)
        },
    )
}

fn row() -> impl Strategy<Value = Vec<f64>> {
    let beside = |at: f64| {
        let single = at as f32;
        [at, -at, at.next_up(), at.next_down(), single.into(), single.next_up().into(), f64::NAN]
    };
    let numbers = prop::sample::select(THRESHOLDS.map(beside).concat());
    let category = prop_oneof![9 => (-2..45).prop_map(f64::from), 1 => Just(f64::NAN)];
    (prop::collection::vec(numbers, N_COLUMNS - 1), category)
        .prop_map(|(numbers, category)| [numbers, vec![category]].concat())
}

#[derive(Clone, Debug)]
struct Case {
    trees: Vec<Tree>,
    rows: Vec<Vec<f64>>,
    /// One for a tree for each output in turn, or two for leaves that feed both.
    width: usize,
    float32: bool,
    float32_sums: bool,
    keep_ties: bool,
    n_passes: usize,
}

const INTERCEPTS: [f64; 2] = [0.25, -7.5];

impl Case {
    fn predict(&self, row: &[f64]) -> [f64; 2] {
        let mut sums = INTERCEPTS;
        for (index, tree) in self.trees.iter().enumerate() {
            let first = if self.width == 1 { index % 2 } else { 0 };
            for (sum, value) in
                sums[first..first + self.width].iter_mut().zip(tree.leaf(row, self.float32))
            {
                *sum =
                    if self.float32_sums { f64::from((*sum + value) as f32) } else { *sum + value };
            }
        }
        sums
    }

    /// The engine's predictions by feature, pass, output and row.
    fn evaluate(
        &self,
        plan: &Plan,
        features: &[Vec<u32>],
        kernel: Kernel,
        simd: &str,
    ) -> Vec<Vec<Vec<f64>>> {
        let level = level(simd).unwrap();
        let workers = Workers::new(1, level, &|_| Ok(()));
        let reading = Reading { float32: self.float32, ..Reading::default() };
        let mut builder =
            Builder::new(N_COLUMNS, INTERCEPTS.to_vec(), self.width, reading).unwrap();
        for (index, tree) in self.trees.iter().enumerate() {
            tree.add_to(&mut builder, if self.width == 1 { index % 2 } else { 0 });
        }
        if self.float32_sums {
            builder.sum_in_float32();
        }
        let (ensemble, mut columns) = (builder.finish().unwrap(), Columns::new(self.rows.len()));
        let values =
            Array2::from_shape_vec((self.rows.len(), N_COLUMNS), self.rows.concat()).unwrap();
        columns.append(Chunk::F64(values.view()), ensemble.encoder(), &workers).unwrap();
        let trees = Trees::new(ensemble, columns, self.keep_ties, Some(kernel), level).unwrap();
        let native = Native::new(Box::new(trees), Head(vec![vec![]]), &workers).unwrap();
        let mut found =
            vec![vec![native.baseline().values.to_vec(); self.n_passes]; features.len()];
        let mut observe = |feature: usize, pass: usize, predictions: Pass| {
            found[feature][pass] = predictions.values.to_vec();
            Ok(())
        };
        let job = Job { plan, features, metrics: &[], n_bundles: 8 };
        run(job, Source::Native(&native), Some(&mut observe), &workers).unwrap();
        found
    }
}

fn case(tree: impl Strategy<Value = Tree>, most_trees: usize) -> impl Strategy<Value = Case> {
    let trees = prop::collection::vec(tree, 1..=most_trees);
    (trees, prop::collection::vec(row(), 2..140), 1..=2_usize, any::<[bool; 3]>(), 1..20_usize)
        .prop_map(|(trees, rows, width, [float32, float32_sums, keep_ties], n_passes)| Case {
            trees,
            rows,
            width,
            float32,
            float32_sums: float32_sums && keep_ties,
            keep_ties,
            n_passes,
        })
}

fn check(case: &Case, kernels: &[Kernel]) -> Result<(), TestCaseError> {
    let n_rows = case.rows.len();
    let blocks = Blocks::random(n_rows, (case.n_passes + 1).next_power_of_two(), 0).unwrap();
    let plan = Plan::blocks(vec![blocks], case.n_passes).unwrap();
    let features = [vec![0], vec![1, 4], vec![2], vec![0, 1, 3], vec![4]];
    let found = case.evaluate(&plan, &features, Kernel::Masks, "scalar");
    for (kernel, simd) in
        kernels.iter().flat_map(|&kernel| ["scalar", "avx2", "avx512"].map(|simd| (kernel, simd)))
    {
        prop_assert!(
            case.evaluate(&plan, &features, kernel, simd) == found,
            "{kernel:?} with {simd}"
        );
    }
    let tolerance = if case.keep_ties { 0.0 } else { 1e-13 };
    for (feature, columns) in features.iter().enumerate() {
        for (pass, at) in (0..case.n_passes).flat_map(|pass| (0..n_rows).map(move |at| (pass, at)))
        {
            let (mut row, donor) =
                (case.rows[at].clone(), &case.rows[plan.all_donors(feature, pass)[at] as usize]);
            for &column in columns {
                row[column as usize] = donor[column as usize];
            }
            for (output, expected) in case.predict(&row).into_iter().enumerate() {
                prop_assert!(
                    (found[feature][pass][output * n_rows + at] - expected).abs() <= tolerance
                );
            }
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..ProptestConfig::default() })]

    #[test]
    fn every_kernel_and_width_matches_a_plain_walk(case in case((0..9_u32).prop_flat_map(tree), 5)) {
        check(&case, &[Kernel::Masks, Kernel::Paths])?;
    }

    #[test]
    fn leaves_with_many_zeros_match_a_plain_walk(case in case(tree(4).prop_map(Tree::thinned), 5)) {
        check(&case, &[Kernel::Paths])?;
    }

    #[test]
    fn symmetric_trees_match_a_plain_walk(case in case((0..9_usize).prop_flat_map(symmetric_tree), 5)) {
        check(&case, &[Kernel::Symmetric, Kernel::Paths])?;
    }

    // Only many trees on one column make a curve.
    #[test]
    fn many_small_trees_match_a_plain_walk(case in case(tree(3), 40)) {
        check(&case, &[Kernel::Masks])?;
    }

    #[test]
    fn many_symmetric_trees_match_a_plain_walk(case in case(symmetric_tree(3), 40)) {
        check(&case, &[Kernel::Symmetric])?;
    }
}

#[test]
fn nodes_that_form_no_tree_are_refused() {
    for children in [[0, 0], [1, 7], [0, 1]] {
        let mut builder = Builder::new(1, vec![0.0], 1, Reading::default()).unwrap();
        let split = |at| {
            Ok((at == 0).then_some(Node {
                column: 0,
                test: Test::AtMost(0.0),
                missing_left: true,
                children,
            }))
        };
        let error = builder.add_tree(0, 3, split, |_, _| 0.0).unwrap_err();
        assert_eq!(error.to_string(), "the nodes do not form a tree");
    }
}
