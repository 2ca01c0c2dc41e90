//! An engine that scores each tree alone, on the rows that it was not fitted on.
//!
//! The mean over trees of a mean loss over rows is one weighted mean over rows. So this engine
//! yields each row's loss, pooled over the trees that left it out, and the usual loop reduces it.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::Trees;
use super::layer::Layer;
use super::prefetch::warm;
use super::sums::{Eight, add_where};
use super::walker::{self, Reached, Walker};
use super::walks::Walk;
use crate::Result;
use crate::donors::Donors;
use crate::engines::link::Head;
use crate::engines::{Engine, Native, Worker};
use crate::error::require;
use crate::lanes::{Lanes, Rows, TILE};
use crate::metrics::{LossTerm, Metric};
use crate::parallel::Workers;

/// Its outputs are the pooled losses, one for each term of each metric.
pub struct OutOfBag {
    trees: Trees,
    /// From one leaf to the predictions that the terms read.
    head: Head,
    /// For each eight trees and each row: a bit for each tree that left the row out.
    left_out: Vec<Vec<u8>>,
    pools: Vec<Pool>,
}

/// How the trees' losses in one term are pooled.
struct Pool {
    term: LossTerm,
    /// What a loss of unit weight takes from the mean score, in each tree.
    by_tree: Vec<f64>,
    /// What turns each row's sum over trees into its pooled loss.
    by_row: Vec<f64>,
}

impl OutOfBag {
    /// Returns the engine, and for each metric one on its outputs that is the mean over trees.
    ///
    /// Trees that left out no row with weight do not count. There is no answer if a metric would
    /// divide by zero for another tree.
    pub fn prepare(
        trees: Trees,
        head: Head,
        left_out: Vec<Vec<u8>>,
        metrics: &[&Metric],
        workers: &Workers,
    ) -> Result<Option<(Native, Vec<Metric>)>> {
        let (ensemble, n_rows) = (&trees.ensemble, trees.n_rows());
        require!(
            ensemble.width == ensemble.n_outputs() && ensemble.sets.is_empty(),
            "each tree must predict alone, from numbers"
        );
        require!(
            left_out.len() == ensemble.trees.len().div_ceil(8)
                && left_out.iter().all(|bits| bits.len() == n_rows),
            "the rows left out do not match the trees and X"
        );
        let n_channels = head.n_channels(ensemble.width)?;
        let serves = |term: &LossTerm| term.is_linear() && term.fits(n_channels, n_rows);
        require!(
            metrics.iter().all(|each| !each.terms().is_empty() && each.terms().iter().all(serves)),
            "a metric is no mean of losses on these trees' predictions"
        );
        let terms = || metrics.iter().flat_map(|metric| metric.terms());
        let pools = terms().map(|term| Pool::new(term, &left_out, ensemble.trees.len()));
        let Some((pools, shares)) = pools.collect::<Option<(Vec<_>, Vec<_>)>>() else {
            return Ok(None);
        };
        let engine = Box::new(Self { trees, head, left_out, pools });
        let native = Native::new(engine, Head(vec![Vec::new()]), workers)?;
        let mut pooled = terms()
            .zip(&shares)
            .enumerate()
            .map(|(channel, (term, shares))| term.of_given(channel, shares, native.baseline()));
        let metric = |metric: &&Metric| {
            pooled.by_ref().take(metric.terms().len()).collect::<Result<_>>().map(Metric::Rows)
        };
        let metrics = metrics.iter().map(metric).collect::<Result<_>>()?;
        Ok(Some((native, metrics)))
    }
}

impl Pool {
    /// Also returns each row's share: the sum of `by_tree` over the trees that left it out.
    fn new(term: &LossTerm, left_out: &[Vec<u8>], n_trees: usize) -> Option<(Self, Vec<f64>)> {
        let (mut shares, mut by_tree) = (vec![0.0; left_out.first()?.len()], Vec::new());
        let mut is_out = shares.clone();
        for tree in 0..n_trees {
            for (is_out, bits) in is_out.iter_mut().zip(&left_out[tree / 8]) {
                *is_out = f64::from(bits >> (tree % 8) & 1);
            }
            let (weight, divisor) = term.sizes_with(&is_out);
            let scale = if weight > 0.0 { divisor.recip() } else { 0.0 };
            shares.iter_mut().zip(&is_out).for_each(|(share, is_out)| *share += scale * is_out);
            by_tree.push(scale);
        }
        let n_counted = by_tree.iter().filter(|&&scale| scale > 0.0).count();
        // The pooled term divides by this again.
        let factor = term.sizes_with(&shares).1 / n_counted as f64;
        let by_row = shares.iter().map(|&share| if share > 0.0 { factor / share } else { 0.0 });
        let pool = Self { term: term.clone(), by_tree, by_row: by_row.collect() };
        factor.is_finite().then_some((pool, shares))
    }
}

impl Engine for OutOfBag {
    fn n_rows(&self) -> usize {
        self.trees.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.trees.n_columns()
    }

    fn n_outputs(&self) -> usize {
        self.pools.len()
    }

    fn reads(&self, column: usize) -> bool {
        self.trees.reads(column)
    }

    fn layer_size(&self, bytes: usize) -> usize {
        walker::layer_size(self.n_outputs(), bytes)
    }

    fn worker_bytes(&self) -> usize {
        self.trees.worker_bytes()
    }

    fn unusual_rows(&self, most: usize) -> Vec<u32> {
        self.trees.unusual_rows(most)
    }

    fn fingerprint(&self) -> u64 {
        self.trees.fingerprint()
    }

    fn worker<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a> {
        Box::new(LossWorker {
            engine: self,
            walker: Walker::new(&self.trees, Layer::new(&self.trees, layer)),
            n_features: layer.len(),
            scorer: Scorer::default(),
            totals: Vec::new(),
            changes: Vec::new(),
            raw: Vec::new(),
        })
    }
}

struct LossWorker<'a> {
    engine: &'a OutOfBag,
    walker: Walker<'a>,
    n_features: usize,
    scorer: Scorer,
    /// The sums of the untouched rows' losses, for each term.
    totals: Vec<Lanes>,
    /// For each term and cell, one or two [`Eight`]s of changes in those sums.
    changes: Vec<Eight>,
    raw: Vec<Lanes>,
}

impl LossWorker<'_> {
    #[simd]
    fn evaluate<S: Simd>(&mut self, simd: S, rows: &Rows, n_passes: usize) {
        let (engine, halves) = (self.engine, n_passes.div_ceil(8));
        let per_term = self.n_features * TILE * halves;
        self.totals = vec![Lanes::default(); engine.pools.len()];
        self.changes.clear();
        self.changes.resize(engine.pools.len() * per_term, Eight::default());
        let (mut bits, mut own) = (Lanes::default(), self.totals.clone());
        for (index, tree) in engine.trees.ensemble.trees.iter().enumerate() {
            if index % 8 == 0 {
                bits = Lanes::gather(&engine.left_out[index / 8], rows);
            }
            let is_out = Lanes::from_fn(|lane| bits[lane] >> (index % 8) & 1);
            let (mut lanes, mut n_out) = (Lanes::default(), 0);
            for lane in 0..TILE {
                lanes[n_out % TILE] = lane as u8;
                n_out += usize::from(is_out[lane]);
            }
            warm(&engine.trees.ensemble, tree, None);
            let Reached { own: leaves, walks: arrived, .. } =
                self.walker.walk::<S, false>(simd, tree, &lanes[..n_out], n_passes);
            // The other rows have not walked, so any leaf has to stand in for theirs.
            let any = tree.leaves.start as u32;
            let leaves = Lanes::from_fn(|lane| if is_out[lane] == 1 { leaves[lane] } else { any });
            own.copy_from_slice(self.scorer.losses(engine, index, rows, &leaves));
            for (totals, own) in self.totals.iter_mut().zip(&own) {
                totals.update(|lane, sum| if is_out[lane] == 1 { sum + own[lane] } else { sum });
            }
            for walks in arrived.chunks(TILE) {
                let (mut recipients, mut leaves) = (*rows, leaves);
                for (at, &walk) in walks.iter().enumerate() {
                    recipients[at] = rows[Walk(walk).cell() % TILE];
                    leaves[at] = Walk(walk).node() as u32;
                }
                let losses = self.scorer.losses(engine, index, &recipients, &leaves);
                for (term, changes) in self.changes.chunks_exact_mut(per_term).enumerate() {
                    for (&walk, loss) in walks.iter().zip(losses[term].iter()) {
                        let (passes, cell) = (Walk(walk).passes(), Walk(walk).cell());
                        let sums = &mut changes[cell * halves..][..halves];
                        add_where::<S, false>(simd, sums, passes, loss - own[term][cell % TILE]);
                    }
                }
            }
        }
    }

    fn run(&mut self, rows: &Rows, n_passes: usize) -> Vec<Lanes> {
        dispatch!(self.engine.trees.level, simd => self.evaluate(simd, rows, n_passes));
        self.engine.pools.iter().map(|pool| Lanes::gather(&pool.by_row, rows)).collect()
    }
}

impl Worker for LossWorker<'_> {
    fn baseline(&mut self, rows: &Rows) -> Vec<Lanes> {
        self.walker.load(rows);
        let mut pooled = self.run(rows, 0);
        for (pooled, totals) in pooled.iter_mut().zip(&self.totals) {
            pooled.update(|lane, factor| totals[lane] * factor);
        }
        pooled
    }

    fn swap(&mut self, rows: &Rows, donors: &Donors, emit: &mut dyn FnMut(usize, &mut Vec<Lanes>)) {
        let (n_passes, halves) = (donors.n_passes(), donors.n_passes().div_ceil(8));
        self.walker.load(rows);
        self.walker.borrow(donors);
        let factors = self.run(rows, n_passes);
        for feature in 0..self.n_features {
            self.raw.clear();
            for (term, (totals, factors)) in self.totals.iter().zip(&factors).enumerate() {
                let changes = &self.changes[(term * self.n_features + feature) * TILE * halves..];
                self.raw.extend((0..n_passes).map(|pass| {
                    let change = |lane: usize| changes[lane * halves + pass / 8].0[pass % 8];
                    Lanes::from_fn(|lane| (totals[lane] + change(lane)) * factors[lane])
                }));
            }
            emit(feature, &mut self.raw);
        }
    }
}

/// Scratch space for going from leaves to losses.
#[derive(Default)]
struct Scorer {
    raw: Vec<Lanes>,
    linked: Vec<Lanes>,
    truth: Vec<Lanes>,
    losses: Vec<Lanes>,
}

impl Scorer {
    /// Each term's scaled losses, if one tree sent these rows to these leaves.
    #[inline(always)]
    fn losses(
        &mut self,
        engine: &OutOfBag,
        tree: usize,
        rows: &Rows,
        leaves: &Lanes<u32>,
    ) -> &[Lanes] {
        let (values, width) = (&engine.trees.ensemble.leaves, engine.trees.ensemble.width);
        self.raw.resize(width, Lanes::default());
        for (offset, raw) in self.raw.iter_mut().enumerate() {
            raw.update(|lane, _| values[leaves[lane] as usize * width + offset]);
        }
        let predictions = engine.head.apply(engine.trees.level, &mut self.raw, 1, &mut self.linked);
        self.losses.resize(engine.pools.len(), Lanes::default());
        for (scaled, pool) in self.losses.iter_mut().zip(&engine.pools) {
            let (losses, scale) =
                (pool.term.losses_of(rows, predictions, &mut self.truth), pool.by_tree[tree]);
            scaled.update(|lane, _| losses[lane] * scale);
        }
        &self.losses
    }
}
