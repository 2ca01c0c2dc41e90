//! A native engine's answers to the callback engine's batches, for a model that is partly Python.

use std::collections::HashMap;
use std::ops::Range;

use ndarray::{ArrayView1, s};

use super::layers::{even_ranges, layer_size, layers};
use crate::Result;
use crate::donors::Donors;
use crate::engines::callback::Batch;
use crate::engines::{Native, Predictor, TILE_PASSES};
use crate::error::require;
use crate::lanes::{Lanes, Rows, TILE};
use crate::parallel::Workers;

/// Rows compared together, so that those of a row-major array stay in cache for all its columns.
const COMPARED_ROWS: usize = 128;

/// A batch's distinct sets of columns, and the one that each of its own sets is.
fn distinct_sets(batch: &Batch) -> (Vec<Vec<u32>>, Vec<usize>) {
    let (mut distinct, mut known) = (Vec::new(), HashMap::new());
    let index_of = |columns| {
        *known.entry(columns).or_insert_with(|| {
            distinct.push(Vec::clone(columns));
            distinct.len() - 1
        })
    };
    let indices = batch.column_sets.iter().map(index_of).collect();
    (distinct, indices)
}

/// Predicts the first channel of all rows of a batch, then the second, and so on.
///
/// The versions of a row are evaluated together, as the passes of a plan are.
pub fn predict(native: &Native, batch: &Batch, workers: &Workers) -> Result<Vec<f64>> {
    batch.check(native.engine().n_rows(), native.engine().n_columns())?;
    let (features, feature_of_swap) = distinct_sets(batch);
    features.iter().try_for_each(|columns| native.check_columns(columns))?;
    let (len, n_channels) = (batch.rows.len(), native.baseline().n_channels());
    let mut predictions = vec![0.0; n_channels * len];
    let every: Vec<usize> = (0..features.len()).collect();
    for layer in layers(&features, &every, layer_size(native, workers)) {
        let entries = entries_by_row(batch, &feature_of_swap, &layer);
        let tiles = tiles(&entries);
        let columns: Vec<&[u32]> = features[layer].iter().map(Vec::as_slice).collect();
        let by_tile = workers.needing(native.engine().worker_bytes(), || {
            workers.map_with(
                tiles.len(),
                || native.predictor(&columns),
                |predictor, at, _| {
                    Ok(predict_tile(predictor, tiles[at], columns.len(), n_channels))
                },
            )
        })?;
        for (entries, values) in tiles.iter().zip(by_tile) {
            for (out, values) in predictions.chunks_mut(len).zip(values.chunks(entries.len())) {
                entries.iter().zip(values).for_each(|(entry, &new)| out[entry.at as usize] = new);
            }
        }
    }
    native.engine().take_failure()?;
    Ok(predictions)
}

/// One row of a batch.
#[derive(Clone, Copy)]
struct Entry {
    /// Its place in the batch.
    at: u32,
    row: u32,
    donor: u32,
    /// Counted within its layer.
    feature: u32,
}

fn entries_by_row(batch: &Batch, feature_of_swap: &[usize], layer: &Range<usize>) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(batch.rows.len());
    for (at, ((&row, &donor), &swap)) in
        (0..).zip(batch.rows.iter().zip(&batch.donors).zip(&batch.swaps))
    {
        let feature = feature_of_swap[swap as usize];
        if layer.contains(&feature) {
            entries.push(Entry { at, row, donor, feature: (feature - layer.start) as u32 });
        }
    }
    entries.sort_by_key(|entry| entry.row);
    entries
}

/// Cuts entries that are sorted by row after each tile of distinct rows.
fn tiles(mut entries: &[Entry]) -> Vec<&[Entry]> {
    let mut tiles = Vec::new();
    while !entries.is_empty() {
        let len = entries.chunk_by(|a, b| a.row == b.row).take(TILE).map(<[_]>::len).sum();
        let (tile, rest) = entries.split_at(len);
        tiles.push(tile);
        entries = rest;
    }
    tiles
}

/// Predicts one channel of all entries after another.
fn predict_tile(
    predictor: &mut Predictor,
    entries: &[Entry],
    n_features: usize,
    n_channels: usize,
) -> Vec<f64> {
    // A row's n-th version with some feature is that feature's n-th pass.
    let (mut rows, mut passes_taken) = (Vec::new(), vec![0; n_features]);
    let mut places = Vec::with_capacity(entries.len());
    for versions in entries.chunk_by(|a, b| a.row == b.row) {
        passes_taken.fill(0);
        for entry in versions {
            let feature = entry.feature as usize;
            places.push((feature, passes_taken[feature], rows.len()));
            passes_taken[feature] += 1;
        }
        rows.push(versions[0].row);
    }
    let n_passes = places.iter().map(|&(_, pass, _)| pass + 1).max().unwrap_or(0);
    let rows = Rows::padded(&rows);
    let mut donors = vec![rows; n_features * n_passes];
    for (entry, &(feature, pass, lane)) in entries.iter().zip(&places) {
        donors[feature * n_passes + pass][lane] = entry.donor;
    }
    let mut found = vec![Lanes::default(); n_channels * donors.len()];
    for passes in even_ranges(n_passes, TILE_PASSES) {
        let some = donors.chunks(n_passes).flat_map(|own| &own[passes.clone()]).copied();
        predictor.swap(&rows, &Donors::listed(some, passes.len()), |feature, channels| {
            for (out, new) in found.chunks_mut(donors.len()).zip(channels.chunks(passes.len())) {
                out[feature * n_passes..][passes.clone()].copy_from_slice(new);
            }
        });
    }
    let mut predictions = Vec::with_capacity(n_channels * entries.len());
    for channel in found.chunks(donors.len()) {
        let places = places.iter();
        predictions
            .extend(places.map(|&(feature, pass, lane)| channel[feature * n_passes + pass][lane]));
    }
    predictions
}

/// Finds out whether the swaps of a batch are still plain swaps behind some unknown steps.
///
/// `before` has the bits of each column that the steps gave for the rows as they are, and `after`
/// those for the batch. Returns, for each of the batch's sets of columns, the columns that come from
/// the donors while all others stay. It is `None` where any row holds a value from neither.
pub fn lent_columns(
    before: &[ArrayView1<u64>],
    after: &[ArrayView1<u64>],
    batch: &Batch,
) -> Result<Vec<Option<Vec<u32>>>> {
    let (n_rows, len) = (before.first().map_or(0, ArrayView1::len), batch.rows.len());
    batch.check(n_rows, usize::MAX)?;
    require!(
        before.len() == after.len()
            && before.iter().zip(after).all(|(old, new)| (old.len(), new.len()) == (n_rows, len)),
        "the steps changed the shape of their output"
    );
    let (features, feature_of_swap) = distinct_sets(batch);
    let feature_at: Vec<_> =
        batch.swaps.iter().map(|&swap| feature_of_swap[swap as usize]).collect();
    // Marks the features of the rows in which a column differs from that of their `sources`.
    let compare = |column: usize, sources: &[u32], within: Range<usize>, differs: &mut [bool]| {
        let (old, new) = (&before[column], after[column].slice(s![within.clone()]));
        let changed_bits = || {
            let sources = sources[within.clone()].iter().enumerate();
            sources.map(|(at, &source)| new[at] ^ old[source as usize])
        };
        if changed_bits().fold(0, |any, bits| any | bits) != 0 {
            for (bits, &feature) in changed_bits().zip(&feature_at[within.clone()]) {
                differs[feature] |= bits != 0;
            }
        }
    };
    let mut from_own = vec![vec![false; features.len()]; before.len()];
    for start in (0..len).step_by(COMPARED_ROWS) {
        for (column, differs) in from_own.iter_mut().enumerate() {
            compare(column, &batch.rows, start..len.min(start + COMPARED_ROWS), differs);
        }
    }
    let mut lent = vec![Some(Vec::new()); features.len()];
    for (column, is_changed) in from_own.iter().enumerate() {
        if is_changed.iter().zip(&lent).any(|(&is_changed, lent)| is_changed && lent.is_some()) {
            let mut from_donor = vec![false; features.len()];
            compare(column, &batch.donors, 0..len, &mut from_donor);
            for (feature, lent) in lent.iter_mut().enumerate().filter(|(at, _)| is_changed[*at]) {
                lent.take_if(|_| from_donor[feature]);
                if let Some(columns) = lent {
                    columns.push(column as u32);
                }
            }
        }
    }
    Ok(feature_of_swap.iter().map(|&feature| lent[feature].clone()).collect())
}
