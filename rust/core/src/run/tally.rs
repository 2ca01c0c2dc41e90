//! Reduces tiles of predictions to sums of changes in loss.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x8};
use fearless_simd_macros::simd;

use super::Job;
use super::tile_swaps::TileSwaps;
use crate::donors::{Blocks, Plan};
use crate::inference::table;
use crate::lanes::{Lanes, Level, Rows, TILE, load};
use crate::metrics::{LossTerm, Pass, TermTile};

const TABLE_MOMENTS: usize = 3;

/// The terms of all metrics that have any, in order.
pub(super) fn terms(job: Job<'_>) -> Vec<&LossTerm> {
    job.metrics.iter().flat_map(|metric| metric.terms()).collect()
}

/// How many sums a tally keeps by position, for each feature and term.
pub(super) fn n_position_sums(plan: &Plan) -> usize {
    if plan.counting().labels.is_some() { plan.n_rows() } else { 0 }
}

/// Up to a tile of rows, in the order of their blocks.
pub(super) struct Tile<'a> {
    level: Level,
    terms: &'a [&'a LossTerm],
    baseline: Pass<'a>,
    truths: Vec<TermTile>,
    pub(super) rows: Rows,
    /// Each row's block, if there are blocks.
    blocks: Option<Lanes<u32>>,
    /// How many of the rows lie in regular blocks.
    n_regular: usize,
    /// Whether each run of eight rows lies in one block.
    in_eights: bool,
    changes: [Lanes; table::LARGEST - 1],
    /// Loaded only if the plan weighs or labels its swaps.
    pub(super) swaps: TileSwaps,
}

impl<'a> Tile<'a> {
    pub(super) fn new(terms: &'a [&'a LossTerm], baseline: Pass<'a>, level: Level) -> Self {
        Self {
            level,
            terms,
            baseline,
            truths: terms.iter().map(|_| TermTile::default()).collect(),
            rows: Rows::default(),
            blocks: None,
            n_regular: 0,
            in_eights: false,
            changes: Default::default(),
            swaps: TileSwaps::default(),
        }
    }

    pub(super) fn terms(&self) -> &'a [&'a LossTerm] {
        self.terms
    }

    /// Takes ascending positions that cover whole tables.
    pub(super) fn load(&mut self, positions: &[u32], blocks: Option<&Blocks>) {
        let padded = Lanes::padded(positions);
        self.rows = blocks.map_or(padded, |blocks| Rows::gather(blocks.order(), &padded));
        self.blocks =
            blocks.map(|blocks| Lanes::from_fn(|lane| blocks.at(padded[lane] as usize) as u32));
        if let Some(blocks) = blocks {
            self.n_regular =
                positions.partition_point(|&at| (at as usize) < blocks.n_regular_rows());
            self.in_eights = self.n_regular == positions.len() && blocks.size() >= 8;
        }
        for (term, truth) in self.terms.iter().zip(&mut self.truths) {
            term.load(self.baseline, &self.rows, positions.len(), truth);
        }
    }
}

/// Sums for some features over a range of blocks.
pub(super) struct Tally {
    n_terms: usize,
    n_passes: usize,
    /// The most slopes of any term.
    n_slopes: usize,
    blocks: Range<usize>,
    /// The positions of those blocks, if the plan has labels.
    positions: Range<usize>,
    /// For each feature and term: the sum of each pass, the table's moments, the sum of each slope,
    /// the sum of each block and the sum of each position.
    sums: Vec<f64>,
}

/// The weighted changes of one term's loss, for one feature.
pub(super) struct Changes {
    pub(super) by_pass: Vec<f64>,
    pub(super) by_block: Vec<f64>,
    /// Over the swaps in which the row is the recipient or the donor. Empty without labels.
    pub(super) by_position: Vec<f64>,
    pub(super) table: [f64; TABLE_MOMENTS],
    /// Over all passes: the change of the loss's slope in each number that was fitted for it.
    pub(super) slopes: Vec<f64>,
}

impl Tally {
    /// Covers the `positions` of whole blocks.
    pub(super) fn new(
        n_features: usize,
        terms: &[&LossTerm],
        plan: &Plan,
        blocks: Option<&Blocks>,
        positions: Range<usize>,
    ) -> Self {
        let mut tally = Self {
            n_terms: terms.len(),
            n_passes: plan.n_passes(),
            n_slopes: terms.iter().map(|term| term.n_fitted()).max().unwrap_or(0),
            blocks: blocks.map_or(0..0, |blocks| {
                blocks.at(positions.start)..blocks.at(positions.end - 1) + 1
            }),
            positions: if plan.counting().labels.is_some() { positions } else { 0..0 },
            sums: Vec::new(),
        };
        tally.sums = vec![0.0; tally.record(n_features, 0).start];
        tally
    }

    fn record(&self, feature: usize, term: usize) -> Range<usize> {
        let n_totals = self.n_passes + TABLE_MOMENTS + self.n_slopes;
        let len = n_totals + self.blocks.len() + self.positions.len();
        let start = (feature * self.n_terms + term) * len;
        start..start + len
    }

    /// Adds one feature's predictions. The passes of a table must come together.
    pub(super) fn add(
        &mut self,
        feature: usize,
        tile: &mut Tile,
        passes: Range<usize>,
        predictions: &[Lanes],
    ) {
        for term in 0..self.n_terms {
            dispatch!(tile.level, simd => self.add_term(simd, feature, term, tile, passes.clone(), predictions));
        }
    }

    #[simd]
    fn add_term<S: Simd>(
        &mut self,
        simd: S,
        feature: usize,
        term: usize,
        tile: &mut Tile,
        passes: Range<usize>,
        predictions: &[Lanes],
    ) {
        let record = self.record(feature, term);
        let (by_pass, rest) = self.sums[record].split_at_mut(self.n_passes);
        let (moments, rest) = rest.split_at_mut(TABLE_MOMENTS);
        let (slopes, rest) = rest.split_at_mut(self.n_slopes);
        let (by_block, by_position) = rest.split_at_mut(self.blocks.len());
        let has_labels = !by_position.is_empty();
        let in_table = if passes.start == 0 && tile.blocks.is_some() && !has_labels {
            table::size_for(self.n_passes) - 1
        } else {
            0
        };
        let mut by_row = [f64x8::splat(simd, 0.0); TILE / 8];
        let mut lent = Lanes::default();
        for (index, sum) in by_pass[passes.clone()].iter_mut().enumerate() {
            let mut changes =
                tile.terms[term].changes(&tile.truths[term], predictions, index, passes.len());
            if index < in_table {
                tile.changes[index] = changes;
            }
            let (pass, factors) = ((index, passes.len()), tile.swaps.factors(index));
            tile.terms[term].add_slopes(&tile.truths[term], predictions, pass, factors, slopes);
            if let Some(factors) = factors {
                changes.update(|lane, change| change * factors[lane]);
            }
            if has_labels {
                let sums = (&mut lent, &mut *by_position, self.positions.start);
                tile.swaps.credit_donors(index, &changes, sums);
            }
            let eights: [f64x8<S>; TILE / 8] = load(simd, &changes);
            let low = (eights[0] + eights[1]) + (eights[2] + eights[3]);
            *sum += (low + ((eights[4] + eights[5]) + (eights[6] + eights[7]))).reduce_sum();
            for at in 0..TILE / 8 {
                by_row[at] += eights[at];
            }
        }
        if has_labels {
            let received = Lanes::store(by_row);
            lent.update(|lane, lent| lent + received[lane]);
            tile.swaps.credit_rows(&lent, by_position, self.positions.start);
        }
        let Some(blocks) = &tile.blocks else { return };
        if tile.in_eights {
            for at in 0..TILE / 8 {
                by_block[blocks[8 * at] as usize - self.blocks.start] += by_row[at].reduce_sum();
            }
        } else {
            for (&block, change) in blocks.iter().zip(*Lanes::store(by_row)) {
                by_block[block as usize - self.blocks.start] += change;
            }
        }
        if in_table > 0 {
            let changes = &mut tile.changes[..in_table];
            if tile.n_regular < TILE {
                for pass in &mut *changes {
                    pass[tile.n_regular..].fill(0.0);
                }
            }
            for (sum, moment) in moments.iter_mut().zip(table::moments(simd, changes)) {
                *sum += moment;
            }
        }
    }

    /// Joins the tallies of consecutive ranges of blocks, for one feature and term.
    pub(super) fn join(parts: &[Self], feature: usize, term: usize) -> Changes {
        let mut changes = Changes {
            by_pass: vec![0.0; parts[0].n_passes],
            by_block: Vec::with_capacity(parts[parts.len() - 1].blocks.end),
            by_position: Vec::with_capacity(parts[parts.len() - 1].positions.end),
            table: [0.0; TABLE_MOMENTS],
            slopes: vec![0.0; parts[0].n_slopes],
        };
        for part in parts {
            let record = &part.sums[part.record(feature, term)];
            let (record, by_position) = record.split_at(record.len() - part.positions.len());
            let (sums, by_block) = record.split_at(record.len() - part.blocks.len());
            let totals = changes.by_pass.iter_mut().chain(&mut changes.table);
            for (total, sum) in totals.chain(&mut changes.slopes).zip(sums) {
                *total += sum;
            }
            changes.by_block.extend_from_slice(by_block);
            changes.by_position.extend_from_slice(by_position);
        }
        changes
    }
}
