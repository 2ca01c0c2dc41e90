//! Kernel machines: each output is a weighted sum of kernels between the row and some vectors.
//!
//! A network with one hidden layer is one too. Its vectors are the weights of its units.

mod bins;
mod factor;
mod part;

use std::ops::RangeInclusive;

use fearless_simd::dispatch;
use ndarray::{ArrayView2, s};

use self::bins::Bins;
use self::factor::Factor;
pub use self::factor::Kernel;
use self::part::{Part, PartScratch};
use super::updating::{Model, Size, Swaps, hash_numbers};
use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, Level, TILE};

/// The vectors of a part, whose kernels with a tile should stay in the second-level cache.
const PART_VECTORS: usize = 1024;
/// About the operations of a curve.
const ACTIVATION_OPERATIONS: usize = 32;

/// Adds `weights · the product of the kernels` to some outputs.
pub struct Term<'a> {
    pub kernels: Vec<Kernel>,
    /// A row for each vector.
    pub vectors: ArrayView2<'a, f64>,
    /// A row for each vector, and a column for each of the `outputs`.
    pub weights: ArrayView2<'a, f64>,
    pub outputs: Vec<usize>,
}

/// A sum of [`Term`]s and an intercept for each output.
pub struct KernelMachine {
    parts: Vec<Part>,
    intercepts: Vec<f64>,
    n_columns: usize,
}

impl KernelMachine {
    pub fn new(terms: &[Term], intercepts: Vec<f64>) -> Result<Self> {
        let n_columns = terms.first().map_or(0, |term| term.vectors.ncols());
        require!(n_columns > 0, "the model has no kernel that reads X");
        let mut parts = Vec::new();
        for Term { kernels, vectors, weights, outputs } in terms {
            let n_vectors = vectors.nrows();
            let fits =
                |kernel: &Kernel| (kernel.offsets.len(), kernel.scales.len()) == vectors.dim();
            require!(
                vectors.ncols() == n_columns
                    && !kernels.is_empty()
                    && kernels.iter().all(fits)
                    && weights.dim() == (n_vectors, outputs.len())
                    && outputs.iter().max().is_some_and(|&last| last < intercepts.len()),
                "the vectors, weights and kernels do not match"
            );
            let n_parts = n_vectors.div_ceil(PART_VECTORS);
            for part in 0..n_parts {
                let kept = part * n_vectors / n_parts..(part + 1) * n_vectors / n_parts;
                let weights = weights.slice(s![kept.clone(), ..]);
                parts.push(Part {
                    factors: kernels
                        .iter()
                        .map(|each| Factor::new(each, vectors, kept.clone()))
                        .collect(),
                    outputs: outputs.clone(),
                    weights: weights.columns().into_iter().map(|column| column.to_vec()).collect(),
                });
            }
        }
        Ok(Self { parts, intercepts, n_columns })
    }

    fn factors(&self) -> impl Iterator<Item = &Factor> {
        self.parts.iter().flat_map(|part| &part.factors)
    }

    fn intercepts(&self) -> impl Iterator<Item = Lanes> + Clone {
        self.intercepts.iter().map(|&intercept| Lanes::splat(intercept))
    }
}

impl Model for KernelMachine {
    /// For each part, its bins if it has any.
    type Prepared = Vec<Option<Bins>>;
    type Scratch = PartScratch;

    fn size(&self) -> Size {
        let n_kernels: usize = self.factors().map(Factor::len).sum();
        let n_weights: usize = self.parts.iter().map(|part| part.len() * part.outputs.len()).sum();
        let n_held = self.parts.iter().map(|part| (part.factors.len() + 1) * part.len()).max();
        let swap_operations = n_kernels * ACTIVATION_OPERATIONS + n_weights;
        Size {
            n_columns: self.n_columns,
            n_outputs: self.intercepts.len(),
            row_operations: n_kernels * self.n_columns + swap_operations,
            swap_operations,
            prepared_bytes: n_kernels * Bins::VECTOR_BYTES,
            scratch_bytes: n_held.unwrap_or(0) * size_of::<Lanes>(),
        }
    }

    fn fingerprint(&self) -> u64 {
        let of_factors = self.factors().flat_map(|each| [&each.vectors, &each.kernel.offsets]);
        let weights = self.parts.iter().flat_map(|part| &part.weights);
        hash_numbers(of_factors.chain(weights).chain([&self.intercepts]).map(Vec::as_slice))
    }

    fn removable(&self, column: usize) -> RangeInclusive<f64> {
        self.factors()
            .map(|factor| factor.removable(column))
            .fold(f64::MIN..=f64::MAX, |all, one| {
                all.start().max(*one.start())..=all.end().min(*one.end())
            })
    }

    fn prepare(&self, columns: &[usize], spans: &[RangeInclusive<f64>]) -> Self::Prepared {
        self.parts.iter().map(|part| part.bins(columns, spans)).collect()
    }

    fn predict(&self, level: Level, rows: &[f64], scratch: &mut PartScratch) -> Result<Vec<f64>> {
        let (width, mut found) = (self.n_columns, Vec::new());
        let mut tile = vec![Lanes::default(); width];
        for rows in rows.chunks(TILE * width) {
            for (lane, row) in rows.chunks(width).enumerate() {
                tile.iter_mut().zip(row).for_each(|(column, &value)| column[lane] = value);
            }
            let mut scores: Vec<Lanes> = self.intercepts().collect();
            for part in &self.parts {
                dispatch!(level, simd => {
                    part.load(simd, &tile, scratch);
                    part.predict(simd, &mut scores, scratch);
                });
            }
            for lane in 0..rows.len() / width {
                found.extend(scores.iter().map(|output| output[lane]));
            }
        }
        Ok(found)
    }

    fn update(
        &self,
        level: Level,
        own: &[Lanes],
        layer: &mut [Swaps<Self::Prepared>],
        scratch: &mut PartScratch,
    ) {
        let mut layer: Vec<_> = layer.iter_mut().filter(|swaps| swaps.has_pending()).collect();
        for swaps in &mut layer {
            swaps
                .scores
                .iter_mut()
                .zip(self.intercepts().cycle())
                .for_each(|(to, from)| *to = from);
            swaps.pending.fill(0);
        }
        for (at, part) in self.parts.iter().enumerate() {
            dispatch!(level, simd => part.load(simd, own, scratch));
            for swaps in &mut layer {
                let bins = swaps.prepared[at].as_ref();
                dispatch!(level, simd => part.update(simd, own, (swaps, bins), scratch));
                let n_outputs = self.intercepts.len();
                dispatch!(level, simd => part.add_updates(simd, scratch, n_outputs, &mut swaps.scores));
            }
        }
    }
}
