//! The total interaction index of pairs of features.
//!
//! With one donor for both features, the *second difference* is the prediction with both swapped,
//! less that with each alone, plus that with neither. It is zero where their effects add up. The
//! index is a quarter of its mean square.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::tally::{Block, Job, Question, check_features, tally};
use crate::Result;
use crate::engines::Sets;
use crate::error::require;
use crate::inference::Totals;
use crate::lanes::{Lanes, ln};
use crate::parallel::Workers;
use crate::run::Source;

/// The scale on which effects are expected to add up.
#[derive(Clone, Copy)]
pub enum Scale {
    AsGiven,
    /// The logarithm of predictions above zero.
    Log,
    /// The log odds of one probability, or the centred logarithms of several. A swap adds nothing
    /// if one of its probabilities is this close to zero or one, where rounding hides its odds.
    LogOdds {
        margin: f64,
    },
}

/// Returns the totals of each pair, and then those of the weights.
pub fn interactions(
    job: Job,
    pairs: &[[usize; 2]],
    scale: Scale,
    source: Source,
    workers: &Workers,
) -> Result<Vec<Totals>> {
    check_features(job.features, &source)?;
    require!(
        pairs
            .iter()
            .all(|&[first, second]| first != second && first.max(second) < job.features.len()),
        "a pair needs two different features"
    );
    let is_joined = match (&source, scale) {
        (Source::Native(native), Scale::AsGiven) if native.is_affine() => {
            native.engine().joins(job.features, pairs)
        }
        _ => vec![true; pairs.len()],
    };
    // Only the features of joined pairs are swapped.
    let (mut features, mut places) = (Vec::new(), vec![None; job.features.len()]);
    let mut place_of = |feature: usize| {
        *places[feature].get_or_insert_with(|| {
            features.push(job.features[feature].clone());
            features.len() - 1
        })
    };
    let joined = pairs.iter().zip(&is_joined).filter(|(_, is_joined)| **is_joined);
    let pairs = joined.map(|(pair, _)| pair.map(&mut place_of)).collect();
    let mut totals =
        tally(job, &Interactions { features, pairs, scale }, source, workers)?.into_iter();
    let zeros = Totals::zeros(1, job.n_bundles, job.plan.counting().n_labels());
    let next = |&is_joined: &bool| if is_joined { totals.next() } else { Some(zeros.clone()) };
    Ok(is_joined.iter().chain([&true]).filter_map(next).collect())
}

struct Interactions {
    features: Vec<Vec<u32>>,
    pairs: Vec<[usize; 2]>,
    scale: Scale,
}

impl Question for Interactions {
    fn sets(&self) -> Sets<'_> {
        Sets::Pairs { features: &self.features, pairs: &self.pairs }
    }

    fn n_items(&self) -> usize {
        self.pairs.len()
    }

    #[inline(always)]
    fn add_values<S: Simd>(
        &self,
        simd: S,
        _: &Block,
        _: &[usize],
        predictions: &mut [Vec<Lanes>],
        values: &mut [Lanes],
    ) {
        self.add_squares(simd, predictions, values);
    }
}

impl Interactions {
    #[simd]
    fn add_squares<S: Simd>(&self, _: S, predictions: &mut [Vec<Lanes>], values: &mut [Lanes]) {
        let (n_sets, n_squares) = (self.sets().count(), predictions.len());
        for (square, predictions) in predictions.iter_mut().enumerate() {
            self.scale.apply(predictions, n_sets);
            let share = 0.25 / (predictions.len() / n_sets) as f64;
            for sets in predictions.chunks(n_sets) {
                let (neither, (alone, both)) = (&sets[0], sets[1..].split_at(self.features.len()));
                for (pair, (&[first, second], both)) in self.pairs.iter().zip(both).enumerate() {
                    let (first, second) = (&alone[first], &alone[second]);
                    values[pair * n_squares + square].update(|lane, sum| {
                        let difference =
                            (both[lane] - first[lane]) - (second[lane] - neither[lane]);
                        let is_hidden =
                            difference.is_nan() && matches!(self.scale, Scale::LogOdds { .. });
                        if is_hidden { sum } else { sum + difference * difference * share }
                    });
                }
            }
        }
    }
}

impl Scale {
    /// Takes all sets of one channel after another. Hidden odds become NaN.
    #[inline(always)]
    fn apply(self, predictions: &mut [Lanes], n_sets: usize) {
        let n_channels = predictions.len() / n_sets;
        match self {
            Self::AsGiven => {}
            Self::Log => {
                for lanes in predictions {
                    lanes.update(|_, value| ln(value.max(f64::MIN_POSITIVE)));
                }
            }
            Self::LogOdds { margin } if n_channels == 1 => {
                for lanes in predictions {
                    lanes.update(|_, p| {
                        if p.min(1.0 - p) > margin { ln(p / (1.0 - p)) } else { f64::NAN }
                    });
                }
            }
            // Small probabilities keep their digits, so only those that underflow are hidden.
            Self::LogOdds { margin } => {
                for set in 0..n_sets {
                    let mut mean = Lanes::splat(0.0);
                    for lanes in predictions[set..].iter_mut().step_by(n_sets) {
                        lanes.update(|_, p| if p > margin.powi(8) { ln(p) } else { f64::NAN });
                        mean.update(|lane, mean| mean + lanes[lane] / n_channels as f64);
                    }
                    for lanes in predictions[set..].iter_mut().step_by(n_sets) {
                        lanes.update(|lane, log| log - mean[lane]);
                    }
                }
            }
        }
    }
}
