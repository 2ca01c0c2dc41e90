//! From a support vector classifier's scores, one for each pair of classes, to its classes.
//!
//! The pairs come in the order (0, 1), (0, 2), …, (1, 2), …, and a positive score is for the first.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, TILE, exp};

/// How libsvm keeps a pair's probability from zero and one, and when it stops coupling them.
const LEAST_PROBABILITY: f64 = 1e-7;
const TOLERANCE: f64 = 0.005;
const MOST_SWEEPS: usize = 100;

/// What each class gets. Of two classes, only the second has a channel.
#[derive(Clone, Debug)]
pub enum Pairs {
    /// The number of pairs that it wins.
    Votes,
    /// The same plus its total score, squeezed to within a third, which breaks ties.
    VotesAndScores,
    /// Its probability. A pair's first class has `1 / (1 + exp(slope * score + offset))` against
    /// the second, with this slope and offset.
    Probabilities(Vec<(f64, f64)>),
}

impl Pairs {
    pub(super) fn n_channels(&self, n_pairs: usize) -> Result<usize> {
        let n_classes = count_classes(n_pairs);
        let fits = !matches!(self, Self::Probabilities(sigmoids) if sigmoids.len() != n_pairs);
        require!(fits && pairs(n_classes).count() == n_pairs, "{n_pairs} scores are not all pairs");
        Ok(n_classes.min(n_pairs))
    }

    /// Works in place, and returns how many of the lanes hold its result.
    #[simd]
    pub(super) fn apply<S: Simd>(&self, _: S, values: &mut [Lanes], n_passes: usize) -> usize {
        let n_pairs = values.len() / n_passes;
        let n_classes = count_classes(n_pairs);
        let n_channels = n_classes.min(n_pairs);
        for pass in 0..n_passes {
            let scores: Vec<Lanes> = values[pass..].iter().step_by(n_passes).copied().collect();
            let classes = match self {
                Self::Votes => votes(&scores, n_classes, |score| score > 0.0),
                Self::VotesAndScores => votes_and_scores(&scores, n_classes),
                Self::Probabilities(sigmoids) => probabilities(&scores, sigmoids, n_classes),
            };
            for (channel, class) in classes[n_classes - n_channels..].iter().enumerate() {
                values[channel * n_passes + pass] = *class;
            }
        }
        n_channels * n_passes
    }
}

fn count_classes(n_pairs: usize) -> usize {
    (2 * n_pairs).isqrt() + 1
}

fn pairs(n_classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..n_classes).flat_map(move |first| (first + 1..n_classes).map(move |second| (first, second)))
}

#[inline(always)]
fn votes(scores: &[Lanes], n_classes: usize, first_wins: impl Fn(f64) -> bool) -> Vec<Lanes> {
    let mut votes = vec![Lanes::splat(0.0); n_classes];
    for ((first, second), scores) in pairs(n_classes).zip(scores) {
        votes[first].update(|lane, count| count + f64::from(first_wins(scores[lane])));
        votes[second].update(|lane, count| count + f64::from(!first_wins(scores[lane])));
    }
    votes
}

#[inline(always)]
fn votes_and_scores(scores: &[Lanes], n_classes: usize) -> Vec<Lanes> {
    let mut totals = vec![Lanes::splat(0.0); n_classes];
    for ((first, second), scores) in pairs(n_classes).zip(scores) {
        totals[first].update(|lane, total| total + scores[lane]);
        totals[second].update(|lane, total| total - scores[lane]);
    }
    // Unlike libsvm, scikit-learn gives a score of zero to the first class.
    let mut votes = votes(scores, n_classes, |score| score >= 0.0);
    for (votes, totals) in votes.iter_mut().zip(&totals) {
        votes.update(|lane, count| count + totals[lane] / (3.0 * (totals[lane].abs() + 1.0)));
    }
    votes
}

/// Couples the pairs' probabilities as libsvm does: it minimises pᵀQp over probabilities p that
/// add up to one, a class at a time, and stops early enough for that to show in the result.
#[inline(always)]
fn probabilities(scores: &[Lanes], sigmoids: &[(f64, f64)], n_classes: usize) -> Vec<Lanes> {
    let mut matrix = vec![vec![Lanes::splat(0.0); n_classes]; n_classes];
    for (((first, second), scores), (slope, offset)) in pairs(n_classes).zip(scores).zip(sigmoids) {
        let wins = Lanes::from_fn(|lane| {
            let probability = 1.0 / (1.0 + exp(slope * scores[lane] + offset));
            probability.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY)
        });
        matrix[first][first].update(|lane, sum| sum + (1.0 - wins[lane]) * (1.0 - wins[lane]));
        matrix[second][second].update(|lane, sum| sum + wins[lane] * wins[lane]);
        matrix[first][second] = Lanes::from_fn(|lane| -wins[lane] * (1.0 - wins[lane]));
        matrix[second][first] = matrix[first][second];
    }
    let mut shares = vec![Lanes::splat(1.0 / n_classes as f64); n_classes];
    let mut gradient = shares.clone();
    for _ in 0..MOST_SWEEPS.max(n_classes) {
        let mut objective = multiply(&matrix, &shares, &mut gradient);
        let mut is_open = Lanes::splat(0.0);
        for gradient in &gradient {
            is_open.update(|lane, is_open| {
                let is_off =
                    (gradient[lane] - objective[lane]).abs() >= TOLERANCE / n_classes as f64;
                if is_off { 1.0 } else { is_open }
            });
        }
        if (0..TILE).all(|lane| is_open[lane] == 0.0) {
            break;
        }
        for (class, row) in matrix.iter().enumerate() {
            // A row that has stopped takes steps of zero.
            let (own, slope) = (&row[class], gradient[class]);
            let step =
                Lanes::from_fn(|lane| is_open[lane] * (objective[lane] - slope[lane]) / own[lane]);
            let shrink = Lanes::from_fn(|lane| 1.0 / (1.0 + step[lane]));
            objective.update(|lane, value| {
                let rise = step[lane] * (step[lane] * own[lane] + 2.0 * slope[lane]);
                (value + rise) * shrink[lane] * shrink[lane]
            });
            shares[class].update(|lane, share| share + step[lane]);
            for ((share, gradient), entry) in shares.iter_mut().zip(&mut gradient).zip(row) {
                share.update(|lane, share| share * shrink[lane]);
                gradient.update(|lane, value| (value + step[lane] * entry[lane]) * shrink[lane]);
            }
        }
    }
    shares
}

/// Writes Qp, and returns pᵀQp.
#[inline(always)]
fn multiply(matrix: &[Vec<Lanes>], shares: &[Lanes], products: &mut [Lanes]) -> Lanes {
    let mut total = Lanes::splat(0.0);
    for ((row, own), product) in matrix.iter().zip(shares).zip(products) {
        *product = Lanes::splat(0.0);
        for (entry, share) in row.iter().zip(shares) {
            product.update(|lane, sum| sum + entry[lane] * share[lane]);
        }
        total.update(|lane, sum| sum + own[lane] * product[lane]);
    }
    total
}
