//! Takes a tile from its donors to its scores.

use std::ops::RangeInclusive;

use fearless_simd::dispatch;

use super::twins::RowHashes;
use super::{Model, Swaps, Updating, gather};
use crate::Result;
use crate::donors::Donors;
use crate::engines::Worker;
use crate::engines::linear::Float;
use crate::lanes::{Lanes, Rows, TILE, set_bits};

pub(super) struct UpdatingWorker<'a, M: Model, T> {
    engine: &'a Updating<M, T>,
    layer: Vec<Swaps<M::Prepared>>,
    /// One for each feature.
    exceptions: Vec<Exceptions>,
    /// Each column's values in the tile's rows.
    own: Vec<Lanes>,
    lent: Vec<Lanes>,
    raw: Vec<Lanes>,
    scratch: M::Scratch,
}

/// The rows whose swaps of a feature are not updated, but predicted as whole rows.
struct Exceptions {
    /// The columns that hold values outside what the model can remove, with that range.
    removable: Vec<(usize, RangeInclusive<f64>)>,
    /// A bit for each row of X that has a twin. Empty if none has, or if ties do not matter.
    twins: Vec<u64>,
}

impl Exceptions {
    /// A bit for each of them in a tile.
    fn among(&self, rows: &Rows, own: &[Lanes]) -> u64 {
        if self.twins.is_empty() && self.removable.is_empty() {
            return 0;
        }
        let is_one = |lane: usize| {
            let row = rows[lane] as usize;
            self.twins.get(row / 64).is_some_and(|bits| bits >> (row % 64) & 1 == 1)
                || self.removable.iter().any(|(column, range)| !range.contains(&own[*column][lane]))
        };
        (0..TILE).fold(0, |bits, lane| bits | u64::from(is_one(lane)) << lane)
    }
}

impl<'a, M: Model, T: Float> UpdatingWorker<'a, M, T> {
    pub(super) fn new(
        engine: &'a Updating<M, T>,
        layer: &[&[u32]],
        hashes: Option<&RowHashes>,
    ) -> Self {
        let Updating { model, spans, .. } = engine;
        let feature = |columns: &&[u32]| {
            let columns: Vec<usize> = columns.iter().map(|&column| column as usize).collect();
            let mut removable: Vec<_> =
                columns.iter().map(|&at| (at, model.removable(at))).collect();
            removable.retain(|(at, range)| {
                !range.contains(spans[*at].start()) || !range.contains(spans[*at].end())
            });
            let twins = hashes
                .filter(|_| !columns.is_empty())
                .map(|hashes| hashes.twins(&engine.columns, &columns));
            let twins = twins.filter(|bits| bits.iter().any(|&word| word != 0)).unwrap_or_default();
            let prepared = model.prepare(&columns, spans);
            (Swaps::new(columns, prepared), Exceptions { removable, twins })
        };
        let (layer, exceptions) = layer.iter().map(feature).unzip();
        Self {
            engine,
            layer,
            exceptions,
            own: Vec::new(),
            lent: Vec::new(),
            raw: Vec::new(),
            scratch: M::Scratch::default(),
        }
    }

    fn load(&mut self, rows: &Rows, donors: &Donors) {
        let Updating { columns, size, level, .. } = self.engine;
        self.own.clear();
        self.own.extend((0..size.n_columns).map(|column| gather(columns, column, rows)));
        for (feature, swaps) in self.layer.iter_mut().enumerate() {
            swaps.clear();
            for lenders in donors.of(feature) {
                self.lent.clear();
                self.lent.extend(swaps.columns.iter().map(|&column| {
                    lenders.lend(&self.own[column], |rows| gather(columns, column, rows))
                }));
                dispatch!(*level, simd => swaps.add_pass(simd, &self.own, &self.lent));
            }
            swaps.scores.clear();
            swaps.scores.resize(swaps.n_slots() * size.n_outputs, Lanes::default());
        }
    }

    fn score(&mut self, rows: &Rows) -> Result<()> {
        let Updating { model, size, level, .. } = self.engine;
        let exceptions: Vec<u64> =
            self.exceptions.iter().map(|each| each.among(rows, &self.own)).collect();
        for (swaps, exceptions) in self.layer.iter_mut().zip(&exceptions) {
            swaps.pending.clear();
            swaps.pending.extend(swaps.filled.iter().map(|filled| filled & !exceptions));
        }
        if self.layer.iter().any(Swaps::has_pending) {
            model.update(*level, &self.own, &mut self.layer, &mut self.scratch);
        }

        let mut left = Vec::new();
        for (feature, swaps) in self.layer.iter().enumerate() {
            for slot in 0..swaps.n_slots() {
                let lanes = swaps.pending[slot] | swaps.filled[slot] & exceptions[feature];
                left.extend(set_bits(lanes).map(|lane| (feature, slot, lane)));
            }
        }
        for batch in left.chunks(size.rows_in_batch()) {
            let mut whole = vec![0.0; batch.len() * size.n_columns];
            for (row, &(feature, slot, lane)) in whole.chunks_mut(size.n_columns).zip(batch) {
                row.iter_mut().zip(&self.own).for_each(|(value, own)| *value = own[lane]);
                let swaps = &self.layer[feature];
                swaps
                    .columns
                    .iter()
                    .zip(swaps.lent(slot))
                    .for_each(|(&at, new)| row[at] = new[lane]);
            }
            let scores = model.predict(*level, &whole, &mut self.scratch)?;
            for (outputs, &(feature, slot, lane)) in scores.chunks(size.n_outputs).zip(batch) {
                self.layer[feature].settle(slot, lane, outputs);
            }
        }
        Ok(())
    }
}

impl<M: Model, T: Float> Worker for UpdatingWorker<'_, M, T> {
    fn baseline(&mut self, rows: &Rows) -> Vec<Lanes> {
        let (scores, n_outputs) = (&self.engine.scores, self.engine.size.n_outputs);
        let output = |at| Lanes::from_fn(|lane| scores[rows[lane] as usize * n_outputs + at]);
        (0..n_outputs).map(output).collect()
    }

    fn swap(&mut self, rows: &Rows, donors: &Donors, emit: &mut dyn FnMut(usize, &mut Vec<Lanes>)) {
        self.load(rows, donors);
        // After a failure the scores are thrown away, so the run should only end soon.
        let has_failed = self.engine.failure().is_some();
        if !has_failed && let Err(error) = self.score(rows) {
            self.engine.failure().get_or_insert(error);
        }
        let untouched = self.baseline(rows);
        for (feature, swaps) in self.layer.iter().enumerate() {
            dispatch!(self.engine.level, simd => swaps.spread(simd, &untouched, &mut self.raw));
            emit(feature, &mut self.raw);
        }
    }
}
