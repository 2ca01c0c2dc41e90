//! Shapley values of the loss: the mean rise of the loss at a feature's step, as the features are
//! swapped one by one in a random order.
//!
//! Each block draws its own orders, and also takes them in reverse. That costs no prediction: a row
//! with the last features of its donor is that donor with the first features of the row.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::tally::{Block, Job, Question, check_features, tally};
use crate::Result;
use crate::donors::SIDE;
use crate::engines::Sets;
use crate::error::require;
use crate::inference::Totals;
use crate::lanes::Lanes;
use crate::metrics::{LossTerm, Metric};
use crate::parallel::Workers;
use crate::random::Random;
use crate::run::Source;

/// What a row loses when some of its features come from its donors.
#[derive(Clone, Copy, PartialEq)]
pub enum Game {
    /// The loss of the mean prediction over the donors.
    ///
    /// A mean over few donors is noisy, which raises its loss. A jackknife takes that away. With
    /// `K` donors of weights `c` that sum to `C`, a row adds `(K - 1) C²` times the loss of the mean,
    /// less `(C - c)²` times the loss of the mean without each donor. For a squared loss, this is a
    /// sum over pairs of different donors, and has no bias.
    Sage,
    /// The mean of the losses over the donors.
    Permutation,
}

/// The random orders of the features.
#[derive(Clone, Copy)]
pub struct Orders {
    /// How many each block draws. Each is also taken in reverse.
    pub n_drawn: usize,
    pub seed: u64,
}

/// Returns the totals of each feature, then of their sum, then of the weights.
///
/// The features must hold every column that the model reads.
pub fn shapley(
    job: Job,
    metric: &Metric,
    game: Game,
    orders: Orders,
    source: Source,
    workers: &Workers,
) -> Result<Vec<Totals>> {
    let (terms, n_channels) = (metric.mean_terms()?, source.baseline().n_channels());
    require!(
        terms.iter().all(|term| term.fits(n_channels, job.plan.n_rows())),
        "the metric is for other predictions"
    );
    require!(orders.n_drawn > 0, "at least one order is needed");
    check_features(job.features, &source)?;
    let is_read = |columns: &Vec<u32>| match &source {
        Source::Native(native) => columns.iter().any(|&at| native.engine().reads(at as usize)),
        Source::Callback(_) => true,
    };
    let (mut read, mut places) = (Vec::new(), Vec::new());
    for columns in job.features {
        places.push(is_read(columns).then_some(read.len()));
        read.extend(is_read(columns).then(|| columns.clone()));
    }
    let plain_terms = terms.iter().map(LossTerm::after_correction).collect();
    let question = Shapley { read, places, terms, plain_terms, game, orders };
    let mut totals = tally(job, &question, source, workers)?;
    let zeros = Totals::zeros(1, job.n_bundles, job.plan.counting().n_labels());
    let last = totals.split_off(question.read.len());
    let of_feature = |place: &Option<usize>| {
        place.map_or_else(|| zeros.clone(), |at| std::mem::take(&mut totals[at]))
    };
    Ok(question.places.iter().map(of_feature).chain(last).collect())
}

struct Shapley<'a> {
    /// The features that the model reads, and each feature's place among these.
    read: Vec<Vec<u32>>,
    places: Vec<Option<usize>>,
    terms: &'a [LossTerm],
    /// The same, for predictions whose odds have been corrected.
    plain_terms: Vec<LossTerm>,
    game: Game,
    orders: Orders,
}

impl Question for Shapley<'_> {
    fn sets(&self) -> Sets<'_> {
        Sets::Chain { features: &self.read }
    }

    fn n_items(&self) -> usize {
        self.read.len() + 1
    }

    fn orders(&self, block: usize) -> Vec<Vec<usize>> {
        // The first stream has made the blocks.
        let mut random = Random::new(self.orders.seed, 1 + block as u64);
        let draw = |_| {
            // All features are shuffled, so that every engine gets the same orders.
            let mut order = self.places.clone();
            random.shuffle(&mut order);
            order.into_iter().flatten().collect()
        };
        (0..self.orders.n_drawn).map(draw).collect()
    }

    fn coefficients(&self, block: &Block) -> Vec<Lanes> {
        if self.game == Game::Permutation {
            return block.mean_over_donors();
        }
        let n_others = block.rows.len() as f64 - 1.0;
        let per_pair = (n_others * (n_others - 1.0)).max(1.0).recip();
        let mut coefficients = weight_of_others(block);
        for lanes in &mut coefficients {
            lanes.update(|_, rest| -rest * rest * per_pair);
        }
        // A row's own lane leaves no donor out. Lanes that fill up are donors without weight.
        for row in 0..block.rows.len() {
            let (square, lane) = block.place(row, row);
            coefficients[square][lane] *= -((block.n_runs * SIDE - 2) as f64);
        }
        coefficients
    }

    #[inline(always)]
    fn add_values<S: Simd>(
        &self,
        simd: S,
        block: &Block,
        order: &[usize],
        predictions: &mut [Vec<Lanes>],
        values: &mut [Lanes],
    ) {
        self.add_rises(simd, block, order, predictions, values);
    }
}

impl Shapley<'_> {
    #[simd]
    fn add_rises<S: Simd>(
        &self,
        _: S,
        block: &Block,
        order: &[usize],
        predictions: &mut [Vec<Lanes>],
        values: &mut [Lanes],
    ) {
        let (n_steps, n_squares) = (order.len() + 1, block.squares.len());
        for predictions in &mut *predictions {
            for term in self.terms {
                term.correct(predictions, n_steps);
            }
        }
        let mut reversed = vec![Vec::new(); n_squares];
        for (square, reversed) in reversed.iter_mut().enumerate() {
            let mirrored = square % block.n_runs * block.n_runs + square / block.n_runs;
            reversed.reserve(predictions[mirrored].len());
            for lanes in &predictions[mirrored] {
                reversed.push(Lanes::from_fn(|lane| lanes[lane % SIDE * SIDE + lane / SIDE]));
            }
        }
        if self.game == Game::Sage {
            leave_each_donor_out(block, predictions);
            leave_each_donor_out(block, &mut reversed);
        }
        let share = ((2 * self.orders.n_drawn * self.terms.len()) as f64).recip();
        for term in &self.plain_terms {
            for square in 0..n_squares {
                let rows = block.squares[square].row_of_lanes();
                let truth: Vec<_> =
                    term.truth().iter().map(|values| Lanes::gather(values, &rows)).collect();
                // The reverse order passes the same steps from the last to the first.
                let (mut first, mut last) = (Lanes::default(), Lanes::default());
                for step in 0..n_steps {
                    let mut gap = term.losses(&truth, &predictions[square], step, n_steps);
                    let backwards = term.losses(&truth, &reversed[square], step, n_steps);
                    gap.update(|lane, forwards| forwards - backwards[lane]);
                    if step == 0 {
                        first = gap;
                    } else {
                        let own = &mut values[order[step - 1] * n_squares + square];
                        own.update(|lane, sum| sum + (gap[lane] - last[lane]) * share);
                    }
                    last = gap;
                }
                let total = &mut values[order.len() * n_squares + square];
                total.update(|lane, sum| sum + (last[lane] - first[lane]) * share);
            }
        }
    }
}

/// For each lane, the weight of the row's donors but for the lane's own.
#[inline(always)]
fn weight_of_others(block: &Block) -> Vec<Lanes> {
    let (mut sums, mut others) = (Vec::new(), block.factors.clone());
    block.received(&block.factors, |_, _| 1.0, &mut sums);
    for (square, lanes) in others.iter_mut().enumerate() {
        let sums = sums[square % block.n_runs];
        lanes.update(|lane, own| sums[lane % SIDE] - own);
    }
    others
}

/// Replaces each lane's prediction by the row's mean over all other donors.
#[inline(always)]
fn leave_each_donor_out(block: &Block, predictions: &mut [Vec<Lanes>]) {
    let (mut sums, mut per_weight) = (Vec::new(), weight_of_others(block));
    for lanes in &mut per_weight {
        lanes.update(|_, weight| if weight > 0.0 { weight.recip() } else { 0.0 });
    }
    for at in 0..predictions[0].len() {
        block.received(&block.factors, |square, lane| predictions[square][at][lane], &mut sums);
        for (square, predictions) in predictions.iter_mut().enumerate() {
            let (sums, factors, per_weight) =
                (sums[square % block.n_runs], &block.factors[square], &per_weight[square]);
            predictions[at]
                .update(|lane, own| (sums[lane % SIDE] - factors[lane] * own) * per_weight[lane]);
        }
    }
}
