//! A native engine and per-row losses: each tile is reduced as soon as it is predicted.

use std::ops::Range;

use super::layers::{Current, even_ranges, layer_size, layers, segments};
use super::tally::{Tally, Tile, n_position_sums, terms};
use super::{FeatureSums, Job, Reference};
use crate::Result;
use crate::budget;
use crate::donors::{Blocks, Donors};
use crate::engines::{Native, TILE_PASSES};
use crate::lanes::TILE;
use crate::metrics::Metric;
use crate::parallel::{Progress, Workers};

/// Sparse features gain nothing from each other, so their tallies may as well stay in cache.
const SPARSE_TALLY_BYTES: usize = 4 << 20;

/// Returns each feature's sums for each metric.
pub(super) fn run(
    job: Job,
    features: &[usize],
    native: &Native,
    references: &[Reference],
    workers: &Workers,
) -> Result<Vec<Vec<FeatureSums>>> {
    let (n_rows, blocks, terms) = (job.plan.n_rows(), job.plan.blocks_of(0), terms(job));
    let is_sparse =
        |&feature: &usize| native.engine().stored_rows(&job.features[feature]).is_some();
    let (segments, size, bytes) = if features.first().is_some_and(is_sparse) {
        (std::iter::once(0..n_rows).collect(), 1, SPARSE_TALLY_BYTES)
    } else {
        (
            segments(n_rows, blocks.map_or(1, Blocks::size)),
            layer_size(native, workers),
            budget::TALLIES,
        )
    };
    let sums = segments.len() * (job.plan.n_passes() + 3)
        + blocks.map_or(0, Blocks::count)
        + n_position_sums(job.plan);
    let round_size = bytes / (size_of::<f64>() * sums * terms.len().max(1));

    let (level, mut by_feature) = (workers.level(), Vec::with_capacity(features.len()));
    for round in even_ranges(features.len(), round_size) {
        let round = &features[round];
        let layers = layers(job.features, round, size);
        let tallies = workers.needing(native.engine().worker_bytes(), || {
            workers.map_with(
                layers.len() * segments.len(),
                || Scratch {
                    current: Current::default(),
                    tile: Tile::new(&terms, native.baseline(), level),
                    donors: Donors::default(),
                },
                |scratch, task, progress| {
                    let layer = &round[layers[task / segments.len()].clone()];
                    scratch.tally(
                        job,
                        native,
                        layer,
                        segments[task % segments.len()].clone(),
                        progress,
                    )
                },
            )
        })?;
        by_feature.extend(workers.map(round.len(), |index, _| {
            let layer = layers.partition_point(|layer| layer.end <= index);
            let parts = &tallies[layer * segments.len()..][..segments.len()];
            let mut changes =
                (0..).map(|term| Tally::join(parts, index - layers[layer].start, term));
            let feature_sums = |(metric, reference): (&&Metric, &Reference)| {
                let changes: Vec<_> = changes.by_ref().take(metric.terms().len()).collect();
                reference.sums_of_terms(metric.terms(), changes, job.n_bundles)
            };
            Ok(job.metrics.iter().zip(references).map(feature_sums).collect())
        })?);
    }
    Ok(by_feature)
}

struct Scratch<'a> {
    current: Current<'a>,
    tile: Tile<'a>,
    donors: Donors,
}

impl<'a> Scratch<'a> {
    /// Sums up one layer over one segment of positions.
    fn tally(
        &mut self,
        job: Job,
        native: &'a Native,
        layer: &[usize],
        segment: Range<usize>,
        progress: &Progress,
    ) -> Result<Tally> {
        let (n_passes, blocks) = (job.plan.n_passes(), job.plan.blocks_of(0));
        let mut tally =
            Tally::new(layer.len(), self.tile.terms(), job.plan, blocks, segment.clone());
        let positions = match native.engine().stored_rows(&job.features[layer[0]]) {
            Some(stored) => job.plan.reach(layer[0], &stored),
            None => (segment.start as u32..segment.end as u32).collect(),
        };
        progress.advance((segment.len() - positions.len()) * n_passes)?;
        let predictor = self.current.predictor(job, native, layer);
        for positions in positions.chunks(TILE) {
            self.tile.load(positions, blocks);
            let rows = self.tile.rows;
            for passes in even_ranges(n_passes, TILE_PASSES) {
                self.donors.fill(job.plan, layer, passes.clone(), &rows);
                self.tile.swaps.load(
                    job.plan.counting(),
                    blocks,
                    (positions, &rows),
                    passes.clone(),
                );
                predictor.swap(&rows, &self.donors, |feature, predictions| {
                    tally.add(feature, &mut self.tile, passes.clone(), predictions);
                });
                progress.advance(layer.len() * passes.len() * positions.len())?;
            }
        }
        Ok(tally)
    }
}
