//! How one column becomes regressors.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use fearless_simd_macros::simd;

use super::vectors::Vectors;

/// Centres and scales. It is flat outside its sample, and zero for NaN.
#[derive(Clone, Copy)]
pub(super) struct Standardiser {
    lowest: f64,
    highest: f64,
    centre: f64,
    factor: f64,
    has_missing: bool,
}

impl Standardiser {
    #[simd]
    fn new<S: Simd>(simd: S, sample: &[f64]) -> Self {
        let splat = |value| f64x8::splat(simd, value);
        let (whole, rest) = sample.as_chunks::<8>();
        let last: [f64; 8] =
            std::array::from_fn(|at| rest.get(at).copied().unwrap_or(f64::INFINITY));
        let chunks = || whole.iter().chain([&last]).map(|chunk| f64x8::from_slice(simd, chunk));
        let (zero, infinity) = (splat(0.0), splat(f64::INFINITY));
        let (mut lowest, mut highest) = (infinity, -infinity);
        let (mut sum, mut count, mut missing) = (zero, zero, zero);
        for values in chunks() {
            let is_finite = values.is_finite();
            lowest = lowest.min(is_finite.select(values, infinity));
            highest = highest.max(is_finite.select(values, -infinity));
            sum += is_finite.select(values, zero);
            count += is_finite.select(splat(1.0), zero);
            missing += values.is_nan().select(splat(1.0), zero);
        }
        let (lowest, highest, count) =
            (lowest.reduce_min(), highest.reduce_max(), count.reduce_sum());
        // Squares in the column's own units could overflow or vanish.
        let (centre, unit) = (sum.reduce_sum() / count, (highest - lowest).recip());
        let mut squares = zero;
        for values in chunks() {
            let gaps = values.is_finite().select((values - centre) * unit, zero);
            squares += gaps * gaps;
        }
        let (factor, has_missing) =
            (unit / (squares.reduce_sum() / count).sqrt(), missing.reduce_sum() > 0.0);
        if factor.is_normal() {
            Self { lowest, highest, centre, factor, has_missing }
        } else {
            Self { lowest: 0.0, highest: 0.0, centre: 0.0, factor: 0.0, has_missing }
        }
    }

    #[inline(always)]
    pub(super) fn apply(&self, value: f64) -> f64 {
        let raised = if value < self.lowest { self.lowest } else { value };
        let inside = if raised > self.highest { self.highest } else { raised };
        if value.is_nan() { 0.0 } else { (inside - self.centre) * self.factor }
    }
}

pub(super) enum Encoding {
    /// A line, a mark for missing values if there are any, a square and a cube, and then a cubic
    /// piece from each knot on.
    Spline(Standardiser, Vec<f64>),
    /// A mark for each of these levels.
    Levels(Vec<f64>),
}

impl Encoding {
    /// The knots lie at evenly spaced quantiles.
    pub(super) fn spline(level: Level, sample: &[f64], n_knots: usize) -> Self {
        let scale = dispatch!(level, simd => Standardiser::new(simd, sample));
        let mut knots = Vec::new();
        if n_knots > 0 {
            let mut finite: Vec<f64> = sample.iter().copied().filter(|x| x.is_finite()).collect();
            let n_finite = finite.len();
            let mut ranks: Vec<usize> =
                (1..=n_knots).map(|at| at * n_finite / (n_knots + 1)).collect();
            ranks.dedup();
            ranks.retain(|&rank| rank < n_finite);
            place_ranks(&mut finite, 0, &ranks);
            knots.extend(ranks.iter().map(|&rank| scale.apply(finite[rank])));
            knots.dedup();
        }
        Self::Spline(scale, knots)
    }

    /// The most frequent levels among those seen more than once.
    pub(super) fn levels(codes: &[f64], most: usize) -> Self {
        let mut sorted = codes.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let mut runs: Vec<_> = sorted.chunk_by(|a, b| a == b).filter(|run| run.len() > 1).collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
        Self::Levels(runs.iter().take(most).map(|run| run[0]).collect())
    }

    /// How many of the first regressors make up each of the column's terms, simplest first.
    pub(super) fn term_sizes(&self) -> Vec<usize> {
        match self {
            Self::Levels(levels) => vec![levels.len()],
            Self::Spline(scale, knots) => {
                [1, 3, 3 + knots.len()].map(|size| size + usize::from(scale.has_missing)).to_vec()
            }
        }
    }

    /// Rescales numbers so that single precision holds them, whatever their unit. NaN stays.
    pub(super) fn rescale(&self, values: &mut [f64]) {
        if let Self::Spline(scale, _) = self {
            for value in values {
                *value = if value.is_nan() { *value } else { scale.apply(*value) };
            }
        }
    }

    /// Appends the first `count` regressors of the values, or all if there are fewer.
    pub(super) fn expand(&self, level: Level, values: &[f64], count: usize, out: &mut Vectors) {
        dispatch!(level, _ => self.expand_inline(values, count, out));
    }

    #[inline(always)]
    fn expand_inline(&self, values: &[f64], count: usize, out: &mut Vectors) {
        let (scale, knots) = match self {
            Self::Spline(scale, knots) => (*scale, knots),
            Self::Levels(levels) => {
                for &level in levels.iter().take(count) {
                    out.push(values, |value| f64::from(value == level));
                }
                return;
            }
        };
        let end = out.len().saturating_add(count);
        out.push(values, |value| scale.apply(value));
        if scale.has_missing && out.len() < end {
            out.push(values, |value| f64::from(value.is_nan()));
        }
        if out.len() < end {
            out.push(values, |value| scale.apply(value) * scale.apply(value));
            out.push(values, |value| cube(scale.apply(value)));
        }
        for &knot in knots.iter().take(end.saturating_sub(out.len())) {
            out.push(values, |value| cube((scale.apply(value) - knot).max(0.0)));
        }
    }
}

#[inline(always)]
fn cube(value: f64) -> f64 {
    value * value * value
}

/// Moves the values of these ascending ranks to where a sort would put them.
fn place_ranks(values: &mut [f64], first_rank: usize, ranks: &[usize]) {
    let (lower, [middle, higher @ ..]) = ranks.split_at(ranks.len() / 2) else { return };
    let (below, _, above) = values.select_nth_unstable_by(middle - first_rank, f64::total_cmp);
    place_ranks(below, first_rank, lower);
    place_ranks(above, middle + 1, higher);
}
