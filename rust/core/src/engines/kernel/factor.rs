//! One kernel between the rows of a tile and some of a model's vectors.

use std::ops::{Range, RangeInclusive};

use fearless_simd::Simd;
use fearless_simd_macros::simd;
use ndarray::ArrayView2;

use crate::engines::products::add_products;
use crate::engines::units::{Activation, Comparison, with_term};
use crate::engines::updating::LARGEST_REMOVABLE;
use crate::lanes::Lanes;

/// `activation(offset + the sum over columns of comparison(scale * row, scale * vector))`.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub comparison: Comparison,
    pub activation: Activation,
    /// One for each column.
    pub scales: Vec<f64>,
    /// One for each vector.
    pub offsets: Vec<f64>,
}

/// A kernel with its vectors. The *totals* of a tile are what goes into the activation.
pub(super) struct Factor {
    pub(super) kernel: Kernel,
    /// The scaled vectors, one column after another.
    pub(super) vectors: Vec<f64>,
}

impl Factor {
    /// Takes a row for each vector, and keeps those in `kept`.
    pub(super) fn new(kernel: &Kernel, vectors: &ArrayView2<f64>, kept: Range<usize>) -> Self {
        let mut values = Vec::with_capacity(kept.len() * vectors.ncols());
        for (column, scale) in vectors.columns().into_iter().zip(&kernel.scales) {
            values.extend(kept.clone().map(|vector| scale * column[vector]));
        }
        let (offsets, scales) = (kernel.offsets[kept].to_vec(), kernel.scales.clone());
        Self { kernel: Kernel { scales, offsets, ..*kernel }, vectors: values }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.kernel.offsets.len()
    }

    /// Each vector's scaled value in a column.
    #[inline(always)]
    pub(super) fn column(&self, column: usize) -> &[f64] {
        &self.vectors[column * self.len()..][..self.len()]
    }

    /// The lowest and the highest of them.
    pub(super) fn span(&self, column: usize) -> (f64, f64) {
        let values = self.column(column).iter();
        values.fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)))
    }

    /// The values of a column whose terms are small enough to be taken out of a total.
    pub(super) fn removable(&self, column: usize) -> RangeInclusive<f64> {
        let ((low, high), scale) = (self.span(column), self.kernel.scales[column]);
        let (from, to) = match self.kernel.comparison {
            Comparison::Product => {
                let reach = LARGEST_REMOVABLE / high.max(-low).abs();
                (-reach, reach)
            }
            Comparison::SquaredDifference => {
                (high - LARGEST_REMOVABLE.sqrt(), low + LARGEST_REMOVABLE.sqrt())
            }
            Comparison::AbsoluteDifference => (high - LARGEST_REMOVABLE, low + LARGEST_REMOVABLE),
        };
        from / scale..=to / scale
    }

    /// Writes each vector's total for a tile with these values in every column.
    #[inline(always)]
    pub(super) fn totals<S: Simd>(&self, simd: S, tile: &[Lanes], totals: &mut Vec<Lanes>) {
        /// These columns stay in the first-level cache while all vectors pass.
        const BAND: usize = 32;
        totals.clear();
        totals.extend(self.kernel.offsets.iter().map(|&offset| Lanes::splat(offset)));
        for (band, values) in tile.chunks(BAND).enumerate() {
            let columns: Vec<usize> = (band * BAND..).take(values.len()).collect();
            let scaled = self.scale(&columns, values.iter());
            self.add_terms::<S, false>(simd, &columns, &scaled, 0, totals);
        }
    }

    /// Scales runs of a tile's values in some columns, as [`Self::add_terms`] takes them.
    #[inline(always)]
    pub(super) fn scale<'a>(
        &self,
        columns: &[usize],
        values: impl Iterator<Item = &'a Lanes>,
    ) -> Vec<Lanes> {
        let mut scaled: Vec<Lanes> = values.copied().collect();
        for (values, &column) in scaled.iter_mut().zip(columns.iter().cycle()) {
            let scale = self.kernel.scales[column];
            values.update(|_, value| scale * value);
        }
        scaled
    }

    /// Writes `rests` plus the terms of some columns, for the vectors from `first` on.
    #[simd]
    pub(super) fn with_terms<S: Simd>(
        &self,
        simd: S,
        (columns, scaled): (&[usize], &[Lanes]),
        first: usize,
        rests: &[Lanes],
        totals: &mut Vec<Lanes>,
    ) {
        totals.resize(rests.len(), Lanes::default());
        let [column] = *columns else {
            totals.copy_from_slice(rests);
            return self.add_terms::<S, false>(simd, columns, scaled, first, totals);
        };
        let (values, others) = (scaled[0], &self.column(column)[first..][..rests.len()]);
        with_term!(self.kernel.comparison, term => {
            for at in 0..rests.len() {
                let (rest, other) = (&rests[at], others[at]);
                totals[at] = Lanes::from_fn(|lane| rest[lane] + term(values[lane], other));
            }
        });
    }

    /// Adds the terms of some columns to the totals of the vectors from `first` on, or takes them
    /// away.
    #[simd]
    pub(super) fn add_terms<S: Simd, const TAKE_AWAY: bool>(
        &self,
        simd: S,
        columns: &[usize],
        scaled: &[Lanes],
        first: usize,
        totals: &mut [Lanes],
    ) {
        if self.kernel.comparison == Comparison::Product && columns.len() > 1 {
            let sign = if TAKE_AWAY { -1.0 } else { 1.0 };
            let mut by_vector = vec![0.0; totals.len() * columns.len()];
            for (at, &column) in columns.iter().enumerate() {
                for (vector, value) in
                    self.column(column)[first..][..totals.len()].iter().enumerate()
                {
                    by_vector[vector * columns.len() + at] = sign * value;
                }
            }
            let tiles: Vec<&Lanes> = scaled[..columns.len()].iter().collect();
            return add_products(
                simd,
                totals,
                |vector| &by_vector[vector * columns.len()..],
                &tiles,
            );
        }
        with_term!(self.kernel.comparison, term => {
            for (vector, total) in (first..).zip(totals) {
                // Summed apart, the terms that went into a total take it back to exactly zero.
                let mut sum = Lanes::splat(0.0);
                for at in 0..columns.len() {
                    let (values, other) = (&scaled[at], self.vectors[columns[at] * self.len() + vector]);
                    sum.update(|lane, sum| sum + term(values[lane], other));
                }
                total.update(|lane, total| if TAKE_AWAY { total - sum[lane] } else { total + sum[lane] });
            }
        });
    }
}
