//! Some vectors of a kernel machine: as many as a tile's totals with them fit in cache.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::bins::{BinScratch, Bins};
use super::factor::Factor;
use crate::engines::products::add_products;
use crate::engines::units::{Activation, Comparison};
use crate::engines::updating::Swaps;
use crate::lanes::{Lanes, TILE};

/// The vectors whose totals stay in the first-level cache while all slots pass.
const RUN: usize = 24;
/// With more outputs than this, an activation is worth storing.
const FEW_OUTPUTS: usize = 4;

pub(super) struct Part {
    /// Their product is the part's kernel.
    pub(super) factors: Vec<Factor>,
    /// The model's outputs to which the part adds.
    pub(super) outputs: Vec<usize>,
    /// For each of those, each vector's weight.
    pub(super) weights: Vec<Vec<f64>>,
}

/// One thread's buffers, which hold one part's numbers for one tile.
#[derive(Default)]
pub struct PartScratch {
    /// For each factor, each vector's total.
    totals: Vec<Vec<Lanes>>,
    /// Each vector's kernel. Empty until it is needed.
    kernels: Vec<Lanes>,
    /// The part's outputs, for one slot after another.
    sums: Vec<Lanes>,
    bins: BinScratch,
}

impl Part {
    pub(super) fn len(&self) -> usize {
        self.factors[0].len()
    }

    pub(super) fn bins(&self, columns: &[usize], spans: &[RangeInclusive<f64>]) -> Option<Bins> {
        let [factor] = &self.factors[..] else { return None };
        Bins::new(factor, columns, spans)
    }

    /// Starts on a tile with these values in every column.
    #[simd]
    pub(super) fn load<S: Simd>(&self, simd: S, tile: &[Lanes], scratch: &mut PartScratch) {
        scratch.totals.resize_with(self.factors.len(), Vec::new);
        for (factor, totals) in self.factors.iter().zip(&mut scratch.totals) {
            factor.totals(simd, tile, totals);
        }
        scratch.kernels.clear();
    }

    /// Adds to each of the model's outputs for the loaded tile as it is.
    #[simd]
    pub(super) fn predict<S: Simd>(
        &self,
        simd: S,
        scores: &mut [Lanes],
        scratch: &mut PartScratch,
    ) {
        let mut sums = vec![Lanes::default(); self.outputs.len()];
        self.add_weighted(simd, 0, &mut scratch.totals, &mut sums);
        self.add_to_outputs(&sums, scores);
    }

    /// Adds to the scores of one feature's swaps in the loaded tile.
    #[simd]
    pub(super) fn update<S: Simd, P>(
        &self,
        simd: S,
        tile: &[Lanes],
        (swaps, bins): (&Swaps<P>, Option<&Bins>),
        scratch: &mut PartScratch,
    ) {
        let (columns, first) = (&swaps.columns[..], &self.factors[0]);
        let PartScratch { totals, kernels, sums, .. } = scratch;
        sums.clear();
        sums.resize(swaps.n_slots() * self.outputs.len(), Lanes::default());
        let scaled: Vec<_> =
            self.factors.iter().map(|each| Scaled::new(each, tile, swaps)).collect();
        let is_relu = (first.kernel.comparison, first.kernel.activation)
            == (Comparison::Product, Activation::Relu);
        if let Some(bins) = bins {
            if kernels.is_empty() {
                kernels.extend_from_slice(&totals[0]);
                first.kernel.activation.apply(simd, kernels);
            }
            let values = (columns, &scaled[0].own[..], &scaled[0].lent[..]);
            bins.add_scores(simd, (first, &self.weights), values, kernels, sums, &mut scratch.bins);
        } else if let ([column], [scaled]) = (columns, &scaled[..])
            && is_relu
            && self.outputs.len() <= FEW_OUTPUTS
        {
            let (own, slopes) = (&scaled.own[0], first.column(*column));
            for (run, totals) in totals[0].chunks(2 * RUN).enumerate() {
                let start = run * 2 * RUN;
                for (lent, sums) in scaled.lent.iter().zip(sums.chunks_mut(self.outputs.len())) {
                    let step = Lanes::from_fn(|lane| lent[lane] - own[lane]);
                    for (sum, weights) in sums.iter_mut().zip(&self.weights) {
                        add_rectified(
                            simd,
                            totals,
                            (&slopes[start..], &step),
                            &weights[start..],
                            sum,
                        );
                    }
                }
            }
        } else {
            self.replace_terms(simd, columns, &scaled, totals, sums);
        }
    }

    /// Adds what [`Self::update`] found to all outputs of one slot after another.
    #[simd]
    pub(super) fn add_updates<S: Simd>(
        &self,
        _: S,
        scratch: &PartScratch,
        n_outputs: usize,
        scores: &mut [Lanes],
    ) {
        for (sums, scores) in
            scratch.sums.chunks(self.outputs.len()).zip(scores.chunks_mut(n_outputs))
        {
            self.add_to_outputs(sums, scores);
        }
    }

    /// The update that serves every kernel: new totals from the old, and then the activations.
    #[inline(always)]
    fn replace_terms<S: Simd>(
        &self,
        simd: S,
        columns: &[usize],
        scaled: &[Scaled],
        totals: &[Vec<Lanes>],
        sums: &mut [Lanes],
    ) {
        let mut rests = vec![Vec::new(); self.factors.len()];
        let mut swapped = rests.clone();
        for first in (0..self.len()).step_by(RUN) {
            for (at, factor) in self.factors.iter().enumerate() {
                totals[at][first..self.len().min(first + RUN)].clone_into(&mut rests[at]);
                factor.add_terms::<S, true>(simd, columns, &scaled[at].own, first, &mut rests[at]);
            }
            for (slot, sums) in sums.chunks_mut(self.outputs.len()).enumerate() {
                for (at, factor) in self.factors.iter().enumerate() {
                    let lent = &scaled[at].lent[slot * columns.len()..];
                    factor.with_terms(simd, (columns, lent), first, &rests[at], &mut swapped[at]);
                }
                self.add_weighted(simd, first, &mut swapped, sums);
            }
        }
    }

    /// Adds the weighted kernels of the vectors from `first` on. It uses up each factor's totals.
    #[inline(always)]
    fn add_weighted<S: Simd>(
        &self,
        simd: S,
        first: usize,
        totals: &mut [Vec<Lanes>],
        sums: &mut [Lanes],
    ) {
        for (factor, totals) in self.factors.iter().zip(totals.iter_mut()) {
            factor.kernel.activation.apply(simd, totals);
        }
        let (kernels, others) = totals.split_first_mut().expect("a part has a factor");
        for other in others {
            for (kernel, other) in kernels.iter_mut().zip(other) {
                kernel.update(|lane, value| value * other[lane]);
            }
        }
        let kernels: Vec<&Lanes> = kernels.iter().collect();
        add_products(simd, sums, |output| &self.weights[output][first..], &kernels);
    }

    #[inline(always)]
    fn add_to_outputs(&self, sums: &[Lanes], scores: &mut [Lanes]) {
        for (&output, sum) in self.outputs.iter().zip(sums) {
            scores[output].update(|lane, score| score + sum[lane]);
        }
    }
}

/// A feature's values in the units of one factor.
struct Scaled {
    own: Vec<Lanes>,
    /// The columns of one slot after another.
    lent: Vec<Lanes>,
}

impl Scaled {
    #[inline(always)]
    fn new<P>(factor: &Factor, tile: &[Lanes], swaps: &Swaps<P>) -> Self {
        let columns = &swaps.columns;
        Self {
            own: factor.scale(columns, columns.iter().map(|&column| &tile[column])),
            lent: factor.scale(columns, (0..swaps.n_slots()).flat_map(|slot| swaps.lent(slot))),
        }
    }
}

/// Adds Σ weight · max(0, total + slope · step), which is all that a swap costs in the usual network.
#[inline(always)]
fn add_rectified<S: Simd>(
    simd: S,
    totals: &[Lanes],
    (slopes, step): (&[f64], &Lanes),
    weights: &[f64],
    sum: &mut Lanes,
) {
    const WIDTH: usize = 8;
    let (len, zero) = (S::f64s::LEN, S::f64s::splat(simd, 0.0));
    let (slopes, weights) = (&slopes[..totals.len()], &weights[..totals.len()]);
    for strip in 0..TILE / (WIDTH * len) {
        let place = |at: usize| (strip * WIDTH + at) * len..(strip * WIDTH + at + 1) * len;
        let mut held = [zero; WIDTH];
        for at in 0..WIDTH {
            held[at] = S::f64s::from_slice(simd, &sum[place(at)]);
        }
        for (unit, total) in totals.iter().enumerate() {
            let slope = S::f64s::splat(simd, slopes[unit]);
            let weight = S::f64s::splat(simd, weights[unit]);
            for at in 0..WIDTH {
                let total = S::f64s::from_slice(simd, &total[place(at)]);
                let moved =
                    S::f64s::from_slice(simd, &step[place(at)]).mul_add_precise(slope, total);
                held[at] = moved.max(zero).mul_add_precise(weight, held[at]);
            }
        }
        for at in 0..WIDTH {
            held[at].store_slice(&mut sum[place(at)]);
        }
    }
}
