//! Takes each block through a question, and adds up the values of its swaps.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::predictions::{Predictor, Request};
use crate::Result;
use crate::donors::{Blocks, Counting, Plan, SIDE, Square};
use crate::engines::Sets;
use crate::error::{Error, require};
use crate::inference::Totals;
use crate::lanes::{Lanes, Level};
use crate::parallel::{Progress, Workers};
use crate::run::Source;
use crate::run::layers::{even_ranges, layer_size};

/// A task has about this many blocks, so that its sums are small beside its work.
const TASK_BLOCKS: usize = 32;
/// Each thread gets this many tasks before their sums are joined.
const TASKS_AT_ONCE: usize = 8;

/// The rows to swap, and how they count.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Only its blocks and its counting are used.
    pub plan: &'a Plan,
    /// The columns, ascending, that each feature moves together. No two features share one.
    pub features: &'a [Vec<u32>],
    /// The weight of each row.
    pub weights: &'a [f64],
    pub n_bundles: usize,
}

/// What is made of the predictions. It gives each swap a value for each of its *items*.
pub(super) trait Question: Sync {
    fn sets(&self) -> Sets<'_>;

    fn n_items(&self) -> usize;

    /// The orders of the features that a block is predicted in.
    fn orders(&self, _block: usize) -> Vec<Vec<usize>> {
        vec![Vec::new()]
    }

    /// What each lane's value counts, before the weight of its row.
    fn coefficients(&self, block: &Block) -> Vec<Lanes> {
        block.mean_over_donors()
    }

    /// Adds to `values`, which has all squares of one item after another, from the predictions of
    /// each square in one order. Those may be overwritten.
    fn add_values<S: Simd>(
        &self,
        simd: S,
        block: &Block,
        order: &[usize],
        predictions: &mut [Vec<Lanes>],
        values: &mut [Lanes],
    );
}

/// The squares of one block, as [`Square::cover`] lists them.
pub(super) struct Block<'a> {
    pub(super) rows: &'a [u32],
    pub(super) n_runs: usize,
    pub(super) squares: Vec<Square>,
    /// What each lane's donor counts: zero for the row itself, and for lanes that only fill up.
    pub(super) factors: Vec<Lanes>,
}

impl<'a> Block<'a> {
    fn new(rows: &'a [u32], counting: &Counting) -> Self {
        let n_runs = rows.len().div_ceil(SIDE);
        let factors = |square: usize| {
            Lanes::from_fn(|lane| {
                let donor = square / n_runs * SIDE + lane / SIDE;
                let row = square % n_runs * SIDE + lane % SIDE;
                let counts = row != donor && row.max(donor) < rows.len();
                if counts { counting.factor(rows[row], rows[donor]) } else { 0.0 }
            })
        };
        let squares = Square::cover(rows).collect();
        Self { rows, n_runs, squares, factors: (0..n_runs * n_runs).map(factors).collect() }
    }

    /// Coefficients under which a row's value is the mean over its donors.
    pub(super) fn mean_over_donors(&self) -> Vec<Lanes> {
        let per_donor = (self.rows.len() as f64 - 1.0).recip();
        self.factors
            .iter()
            .map(|factors| Lanes::from_fn(|lane| factors[lane] * per_donor))
            .collect()
    }

    /// The square and the lane of the row and the donor at these places.
    #[inline(always)]
    pub(super) fn place(&self, row: usize, donor: usize) -> (usize, usize) {
        (donor / SIDE * self.n_runs + row / SIDE, donor % SIDE * SIDE + row % SIDE)
    }

    /// For each row, the sum over its donors of the products of two values of each lane.
    #[inline(always)]
    pub(super) fn received(
        &self,
        factors: &[Lanes],
        value: impl Fn(usize, usize) -> f64,
        sums: &mut Vec<[f64; SIDE]>,
    ) {
        sums.clear();
        sums.resize(self.n_runs, [0.0; SIDE]);
        for (square, factors) in factors.iter().enumerate() {
            let mut run = sums[square % self.n_runs];
            for donor in 0..SIDE {
                for row in 0..SIDE {
                    run[row] += factors[donor * SIDE + row] * value(square, donor * SIDE + row);
                }
            }
            sums[square % self.n_runs] = run;
        }
    }

    /// Adds to each row's sum what it brings to the others' sums as their donor.
    ///
    /// A row's lane with itself counts only in a jackknife, where it holds the estimate from all
    /// donors, once for each donor but one. A donor brings that, less the estimate without it.
    fn add_lent(&self, weights: &[Lanes], values: &[Lanes], sums: &mut [f64]) {
        let term = |(square, lane): (usize, usize)| weights[square][lane] * values[square][lane];
        let n_donors = (self.n_runs * SIDE - 1) as f64;
        let from_all = |row: usize| term(self.place(row, row)) / (n_donors - 1.0);
        let total: f64 = (0..self.rows.len()).map(from_all).sum();
        for donor in 0..self.rows.len() {
            let lent: f64 = (0..self.rows.len()).map(|row| term(self.place(row, donor))).sum();
            sums[donor] += lent - n_donors * from_all(donor) + total;
        }
    }
}

/// Returns the totals of each item, and then those of the weights.
pub(super) fn tally(
    job: Job,
    question: &impl Question,
    source: Source,
    workers: &Workers,
) -> Result<Vec<Totals>> {
    let (baseline, n_rows) = (source.baseline(), job.plan.n_rows());
    let blocks =
        job.plan.shared_blocks().ok_or_else(|| Error::Invalid("the plan has no blocks".into()))?;
    require!(
        baseline.n_rows == n_rows && job.weights.len() == n_rows,
        "the plan and X differ in length"
    );
    require!((1..=blocks.count()).contains(&job.n_bundles), "each bundle needs a block");
    let n_lanes = question.sets().count() * baseline.n_channels();
    let tally = Tally { job, question, blocks, n_lanes, level: workers.level() };
    let mut totals = tally.zeros(0);
    let mut append =
        |next: Vec<Totals>| totals.iter_mut().zip(&next).for_each(|(own, next)| own.append(next));
    match source {
        Source::Native(native) => {
            let tasks: Vec<_> =
                even_ranges(job.n_bundles, TASK_BLOCKS * job.n_bundles / blocks.count()).collect();
            let size = layer_size(native, workers);
            let bytes = native.engine().worker_bytes() + 2 * size_of::<Lanes>() * n_lanes;
            for tasks in tasks.chunks(TASKS_AT_ONCE * workers.threads()) {
                let parts = workers.needing(bytes, || {
                    workers.map_with(
                        tasks.len(),
                        || Predictor::native(native, question.sets(), size),
                        |predictor, task, progress| {
                            tally.bundles(predictor, tasks[task].clone(), progress)
                        },
                    )
                })?;
                parts.into_iter().for_each(&mut append);
            }
        }
        Source::Callback(mut callback) => {
            let predictor = &mut Predictor::Callback(&mut callback);
            append(tally.bundles(predictor, 0..job.n_bundles, &workers.progress())?);
        }
    }
    workers.report()?;
    require!(
        totals[question.n_items()].by_pass[0] > 0.0,
        "no row has enough donors with weight from other groups; more rows or groups are needed"
    );
    Ok(totals)
}

/// Checks that the features are ascending columns of X, of which no two share one.
pub(super) fn check_features(features: &[Vec<u32>], source: &Source) -> Result<()> {
    let mut columns = features.concat();
    columns.sort_unstable();
    require!(columns.is_sorted_by(|a, b| a < b), "two features share a column");
    if let Source::Native(native) = source { native.check_columns(&columns) } else { Ok(()) }
}

struct Tally<'a, Q> {
    job: Job<'a>,
    question: &'a Q,
    blocks: &'a Blocks,
    /// How many lanes of predictions a square has in one order.
    n_lanes: usize,
    level: Level,
}

impl<Q: Question> Tally<'_, Q> {
    fn zeros(&self, n_bundles: usize) -> Vec<Totals> {
        let zeros = Totals::zeros(1, n_bundles, self.job.plan.counting().n_labels());
        vec![zeros; self.question.n_items() + 1]
    }

    /// Sums up a run of bundles.
    fn bundles(
        &self,
        predictor: &mut Predictor,
        bundles: Range<usize>,
        progress: &Progress,
    ) -> Result<Vec<Totals>> {
        let first_block = |bundle: usize| bundle * self.blocks.count() / self.job.n_bundles;
        let listed: Vec<(usize, usize)> = (bundles.clone().enumerate())
            .flat_map(|(at, bundle)| {
                (first_block(bundle)..first_block(bundle + 1)).map(move |block| (at, block))
            })
            .collect();
        let n_requests = self.question.orders(0).len() * self.blocks.size().div_ceil(SIDE).pow(2);
        let at_once = (predictor.squares_at_once(self.n_lanes) / n_requests).max(1);
        let (mut totals, mut predictions, mut values) =
            (self.zeros(bundles.len()), Vec::new(), Vec::new());
        for listed in listed.chunks(at_once) {
            let prepare = |&(_, block): &(usize, usize)| {
                let rows = &self.blocks.order()[self.blocks.span(block)];
                (Block::new(rows, self.job.plan.counting()), self.question.orders(block))
            };
            let blocks: Vec<_> = listed.iter().map(prepare).collect();
            let mut requests: Vec<Request> = Vec::new();
            for (block, orders) in &blocks {
                for order in orders {
                    requests.extend(block.squares.iter().map(|&square| (square, &order[..])));
                }
            }
            predictions.resize_with(requests.len(), Vec::new);
            predictor.predict(self.question.sets(), &requests, &mut predictions)?;
            let mut rest = &mut predictions[..];
            for ((block, orders), &(bundle, _)) in blocks.iter().zip(listed) {
                values.clear();
                values.resize(self.question.n_items() * block.squares.len(), Lanes::default());
                for order in orders {
                    let own;
                    (own, rest) = rest.split_at_mut(block.squares.len());
                    dispatch!(self.level, simd => self.question.add_values(simd, block, order, own, &mut values));
                }
                dispatch!(self.level, simd => self.add_block(simd, block, bundle, &values, &mut totals));
                progress.advance(block.rows.len())?;
            }
        }
        Ok(totals)
    }

    #[simd]
    fn add_block<S: Simd>(
        &self,
        _: S,
        block: &Block,
        bundle: usize,
        values: &[Lanes],
        totals: &mut [Totals],
    ) {
        let mut weights = self.question.coefficients(block);
        for (weights, square) in weights.iter_mut().zip(&block.squares) {
            let of_rows = square.rows.map(|row| self.job.weights[row as usize]);
            weights.update(|lane, coefficient| coefficient * of_rows[lane % SIDE]);
        }
        let ones = vec![Lanes::splat(1.0); weights.len()];
        let (mut sums, mut row_weights) = (Vec::new(), Vec::new());
        // The weights come last among the totals, but the items need them.
        let items = values.chunks(weights.len()).chain([&ones[..]]);
        let n_items = totals.len() - 1;
        let items: Vec<_> = items.collect();
        for item in (0..=n_items).rev() {
            let (values, totals) = (items[item], &mut totals[item]);
            block.received(&weights, |square, lane| values[square][lane], &mut sums);
            let sums = sums.as_flattened_mut();
            let sum: f64 = sums.iter().sum();
            totals.by_pass[0] += sum;
            totals.by_bundle[bundle] += sum;
            let Some(labels) = &self.job.plan.counting().labels else { continue };
            block.add_lent(&weights, values, sums);
            if item == n_items {
                sums.clone_into(&mut row_weights);
            }
            for (at, &row) in block.rows.iter().enumerate() {
                totals.add_row(labels.of_rows[row as usize], sums[at], row_weights[at]);
            }
        }
    }
}
