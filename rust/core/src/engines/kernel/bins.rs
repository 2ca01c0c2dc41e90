//! Updates of an RBF kernel that need no exponential for each vector.
//!
//! In scaled units, let a row's value go from x to v, and let a vector have the value c + u, where
//! c is the centre of a *bin* of vectors. The swap multiplies the kernel K of the two by
//!
//! ```text
//! exp((x - c)² - (v - c)²) · exp(2 (v - x) u).
//! ```
//!
//! The first factor is the same for the whole bin. In a narrow bin, the second equals a few terms
//! of its power series to the last bit. So the *moments* Σ weight · K · uʳ / r! of each bin serve
//! all swaps of the row. Where a bin holds only equal values, as for a code or a group of one-hot
//! columns, one moment is enough.

use std::ops::{Range, RangeInclusive};

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::factor::Factor;
use crate::engines::products::add_products;
use crate::engines::units::{Activation, Comparison};
use crate::lanes::{Lanes, exp_lanes};

/// The largest |2 (v - x) u| to try. Narrow bins need fewer moments, but each swap visits more.
const REACHES: [f64; 3] = [0.0, 0.25, 1.0];
/// Up to this squared distance, neither a kernel that underflows nor the first factor matters.
const LONGEST_SQUARED_DISTANCE: f64 = 300.0;
/// An exponential and what surrounds it, in multiplications.
const EXP_COST: usize = 30;
const USUAL_PASSES: usize = 8;

/// A factor's vectors, sorted by their values in one feature.
pub struct Bins {
    order: Vec<u32>,
    bins: Vec<Bin>,
}

struct Bin {
    /// Its part of the order.
    places: Range<usize>,
    /// Half the spread of its values. Zero for a feature of several columns.
    radius: f64,
    n_moments: usize,
}

/// One thread's buffers.
#[derive(Default)]
pub(super) struct BinScratch {
    /// For each output and moment, what multiplies the kernel of each vector of a bin.
    table: Vec<f64>,
    moments: Vec<Lanes>,
}

impl Bins {
    /// The most memory for each vector, which has a bin to itself at worst.
    pub(super) const VECTOR_BYTES: usize = size_of::<u32>() + size_of::<Bin>();

    /// Returns `None` for another kernel, or if the columns span too many of its length scales.
    pub(super) fn new(
        factor: &Factor,
        columns: &[usize],
        spans: &[RangeInclusive<f64>],
    ) -> Option<Self> {
        let kernel = &factor.kernel;
        let scaled = |column: usize| {
            let (scale, span) = (kernel.scales[column], &spans[column]);
            (scale * span.start(), scale * span.end())
        };
        let longest = |&column: &usize| {
            let (rows, vectors) = (scaled(column), factor.span(column));
            (rows.1.max(vectors.1) - rows.0.min(vectors.0)).powi(2)
        };
        let is_rbf = (kernel.comparison, kernel.activation)
            == (Comparison::SquaredDifference, Activation::Decay);
        if !(is_rbf && columns.iter().map(longest).sum::<f64>() <= LONGEST_SQUARED_DISTANCE) {
            return None;
        }
        let compare = |a: u32, b: u32| {
            let values = columns.iter().map(|&column| factor.column(column));
            let mut orders = values.map(|values| values[a as usize].total_cmp(&values[b as usize]));
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        };
        let mut order: Vec<u32> = (0..factor.len() as u32).collect();
        order.sort_by(|&a, &b| compare(a, b));
        let bins = if let [column] = *columns {
            let values: Vec<f64> =
                order.iter().map(|&at| factor.column(column)[at as usize]).collect();
            let steepest = 2.0 * (scaled(column).1 - scaled(column).0);
            let cost = |bin: &Bin| {
                bin.places.len() * bin.n_moments + USUAL_PASSES * (bin.n_moments + EXP_COST)
            };
            let choices = REACHES.iter().map(|&reach| cut(&values, steepest, reach));
            choices.min_by_key(|bins| bins.iter().map(cost).sum::<usize>())?
        } else {
            let runs = order.chunk_by(|&a, &b| compare(a, b).is_eq());
            let bins = runs.scan(0, |end, run| {
                *end += run.len();
                Some(Bin { places: *end - run.len()..*end, radius: 0.0, n_moments: 1 })
            });
            bins.collect()
        };
        Some(Self { order, bins })
    }

    /// Adds each slot's outputs to `scores`. It takes the scaled values of the feature, `own` and
    /// one slot's after another, and the kernel of each vector with the untouched rows.
    #[simd]
    pub(super) fn add_scores<S: Simd>(
        &self,
        simd: S,
        (factor, weights): (&Factor, &[Vec<f64>]),
        (columns, own, lent): (&[usize], &[Lanes], &[Lanes]),
        kernels: &[Lanes],
        scores: &mut [Lanes],
        scratch: &mut BinScratch,
    ) {
        let kernels: Vec<&Lanes> = self.order.iter().map(|&at| &kernels[at as usize]).collect();
        for bin in &self.bins {
            let vectors = &self.order[bin.places.clone()];
            let centre = |column: usize| factor.column(column)[vectors[0] as usize] + bin.radius;
            let (values, middle) = (factor.column(columns[0]), centre(columns[0]));
            let table = &mut scratch.table;
            table.clear();
            table.extend(vectors.iter().map(|&at| values[at as usize] - middle));
            for weights in weights {
                table.extend(vectors.iter().map(|&at| weights[at as usize]));
                for moment in 1..bin.n_moments {
                    let (last, share) = (table.len() - vectors.len(), 1.0 / moment as f64);
                    table.extend_from_within(last..);
                    let (earlier, next) = table.split_at_mut(last + vectors.len());
                    next.iter_mut().zip(earlier).for_each(|(term, u)| *term *= *u * share);
                }
            }
            scratch.moments.clear();
            scratch.moments.resize(weights.len() * bin.n_moments, Lanes::default());
            let factors = |moment: usize| &scratch.table[(1 + moment) * vectors.len()..];
            add_products(simd, &mut scratch.moments, factors, &kernels[bin.places.clone()]);

            for (lent, scores) in lent.chunks(columns.len()).zip(scores.chunks_mut(weights.len())) {
                let mut shared = Lanes::splat(0.0);
                for ((&column, own), lent) in columns.iter().zip(own).zip(lent) {
                    let centre = centre(column);
                    shared.update(|lane, sum| {
                        sum + (own[lane] - lent[lane])
                            * ((own[lane] - centre) + (lent[lane] - centre))
                    });
                }
                exp_lanes(&mut shared);
                let slope = Lanes::from_fn(|lane| 2.0 * (lent[0][lane] - own[0][lane]));
                for (scores, moments) in
                    scores.iter_mut().zip(scratch.moments.chunks(bin.n_moments))
                {
                    let mut series = Lanes::splat(0.0);
                    for moment in moments.iter().rev() {
                        series.update(|lane, sum| sum * slope[lane] + moment[lane]);
                    }
                    scores.update(|lane, score| score + shared[lane] * series[lane]);
                }
            }
        }
    }
}

/// Cuts ascending values into bins whose radius times `steepest` is within `reach`.
fn cut(values: &[f64], steepest: f64, reach: f64) -> Vec<Bin> {
    let (mut bins, mut start) = (Vec::new(), 0);
    while start < values.len() {
        let radius = |end: usize| (values[end - 1] - values[start]) / 2.0;
        let fitting = (start + 2..=values.len()).take_while(|&end| radius(end) * steepest <= reach);
        let end = fitting.last().unwrap_or(start + 1);
        // The first term that is left out is below half a float step.
        let (mut n_moments, mut left_out) = (1, radius(end) * steepest);
        while left_out > f64::EPSILON / 2.0 {
            n_moments += 1;
            left_out *= radius(end) * steepest / n_moments as f64;
        }
        bins.push(Bin { places: start..end, radius: radius(end), n_moments });
        start = end;
    }
    bins
}
