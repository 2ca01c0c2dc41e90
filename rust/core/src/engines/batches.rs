//! A native engine's answers to the callback engine's batches, for a model that is partly Python.

use std::collections::HashMap;
use std::ops::Range;

use ndarray::ArrayView2;

use super::callback::Batch;
use super::{Native, Predictor, TILE_PASSES};
use crate::Result;
use crate::donors::Donors;
use crate::error::require;
use crate::lanes::{Rows, TILE};
use crate::parallel::Workers;
use crate::run::layers::{even_ranges, layer_size, layers};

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
    // A row's n-th version with some feature is that feature's n-th pass. `wanted` has the entry
    // in each lane of each pass.
    let (mut rows, mut passes_taken) = (Vec::new(), vec![0; n_features]);
    let mut wanted: Vec<Vec<[Option<u32>; TILE]>> = vec![Vec::new(); n_features];
    for (index, entry) in (0..).zip(entries) {
        if rows.last() != Some(&entry.row) {
            rows.push(entry.row);
            passes_taken.fill(0);
        }
        let feature = entry.feature as usize;
        let (passes, pass) = (&mut wanted[feature], passes_taken[feature]);
        if pass == passes.len() {
            passes.push([None; TILE]);
        }
        passes[pass][rows.len() - 1] = Some(index);
        passes_taken[feature] += 1;
    }
    let (rows, n_passes) = (Rows::padded(&rows), wanted.iter().map(Vec::len).max().unwrap_or(0));
    let mut predictions = vec![0.0; n_channels * entries.len()];
    for passes in even_ranges(n_passes, TILE_PASSES) {
        let lenders = |lanes: Option<&[Option<u32>; TILE]>| {
            let donor =
                |lane| lanes.and_then(|lanes| lanes[lane]).map(|at| entries[at as usize].donor);
            Rows::from_fn(|lane| donor(lane).unwrap_or(rows[lane]))
        };
        let donors =
            wanted.iter().flat_map(|own| passes.clone().map(|pass| lenders(own.get(pass))));
        predictor.swap(&rows, &Donors::listed(donors, passes.len()), |feature, found| {
            let channels = predictions.chunks_mut(entries.len()).zip(found.chunks(passes.len()));
            for (out, found) in channels {
                for (lanes, found) in wanted[feature].iter().skip(passes.start).zip(found) {
                    for (index, &new) in lanes.iter().zip(found.iter()) {
                        if let Some(index) = *index {
                            out[index as usize] = new;
                        }
                    }
                }
            }
        });
    }
    predictions
}

/// Finds out whether the swaps of a batch are still plain swaps behind some unknown steps.
///
/// `before` is what the steps gave for the rows as they are, and `after` for the batch. Returns,
/// for each of the batch's sets of columns, the columns of `before` that come from the donors while
/// all others stay. It is `None` where any row holds a value from neither.
pub fn lent_columns(
    before: ArrayView2<f64>,
    after: ArrayView2<f64>,
    batch: &Batch,
) -> Result<Vec<Option<Vec<u32>>>> {
    batch.check(before.nrows(), usize::MAX)?;
    let width = before.ncols();
    require!(
        width > 0 && after.dim() == (batch.rows.len(), width),
        "the steps changed their shape"
    );
    let (before, after) = (before.as_standard_layout(), after.as_standard_layout());
    let [before, after] = [&before, &after].map(|values| values.as_slice().unwrap_or_default());
    let row_of = |row: u32| &before[row as usize * width..][..width];
    let (features, feature_of_swap) = distinct_sets(batch);
    let feature_of = |at: usize| feature_of_swap[batch.swaps[at] as usize];

    let mut changed_bits = vec![vec![0_u64; width]; features.len()];
    for (at, (new, &row)) in after.chunks(width).zip(&batch.rows).enumerate() {
        for ((bits, new), old) in changed_bits[feature_of(at)].iter_mut().zip(new).zip(row_of(row))
        {
            *bits |= new.to_bits() ^ old.to_bits();
        }
    }
    let changed =
        |bits: &Vec<u64>| (0..width as u32).filter(|&at| bits[at as usize] != 0).collect();
    let mut lent: Vec<Option<Vec<u32>>> = changed_bits.iter().map(changed).map(Some).collect();
    for (at, (new, &donor)) in after.chunks(width).zip(&batch.donors).enumerate() {
        let is_new = |&at: &u32| new[at as usize].to_bits() != row_of(donor)[at as usize].to_bits();
        lent[feature_of(at)].take_if(|columns| columns.iter().any(is_new));
    }
    Ok(feature_of_swap.iter().map(|&feature| lent[feature].clone()).collect())
}
