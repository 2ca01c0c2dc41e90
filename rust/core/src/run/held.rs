//! Any engine and any metric: whole passes of a few features are held, then scored.

use std::ops::Range;
use std::sync::Mutex;

use super::layers::{even_ranges, layer_size};
use super::moves::{self, Unpacker};
use super::predictions::{Predictions, lock};
use super::tally::{Tally, Tile, terms};
use super::{FeatureSums, Job, Observer, Reference, Source};
use crate::Result;
use crate::budget;
use crate::donors::Blocks;
use crate::engines::{Pass, TILE_PASSES};
use crate::inference::{bundle_sums, table};
use crate::lanes::{Lanes, Rows, TILE};
use crate::metrics::{LossTerm, Metric, Scored};
use crate::parallel::{Progress, Workers};

/// Trees share work among features, so tall data gets the memory for this many.
const FEW_FEATURES: usize = 32;

/// What ranking a pass takes for each row.
const SORT_BYTES: usize = 48;

/// Returns each feature's sums for each metric.
pub(super) fn run(
    job: Job,
    features: &[usize],
    mut source: Source,
    baseline: Pass,
    references: &[Reference],
    mut observer: Option<&mut Observer>,
    workers: &Workers,
) -> Result<Vec<Vec<FeatureSums>>> {
    let (n_passes, terms, level) = (job.plan.n_passes(), terms(job), workers.level());
    let mut held = match source {
        Source::Native(native)
            if terms.is_empty()
                && moves::are_few(job, features, native, layer_size(native, workers)) =>
        {
            Predictions::Moved(native, Vec::new())
        }
        _ => Predictions::Whole(baseline, Vec::new()),
    };
    let (round_size, at_once) = shape_of_round(job, &held, &source, workers);
    let unpacked_bytes =
        if let Predictions::Moved(..) = held { size_of_val(baseline.values) } else { 0 };

    let whole = |at: usize| match job.metrics[at] {
        Metric::Whole(metric) => {
            Some((at, metric, job.plan.shared_blocks().map(|all| metric.weigh(all))))
        }
        Metric::Rows(_) => None,
    };
    let wholes: Vec<_> = (0..job.metrics.len()).filter_map(whole).collect();

    let (mut by_feature, mut unpacker) = (Vec::with_capacity(features.len()), Unpacker::default());
    for round in even_ranges(features.len(), round_size) {
        let round = &features[round];
        let sums: Vec<_> =
            round.iter().map(|&feature| Mutex::new(Sums::new(job, feature, &terms))).collect();
        for first in (0..n_passes).step_by(at_once) {
            let passes = first..n_passes.min(first + at_once);
            held.predict(job, round, &passes, &mut source, workers)?;
            if let (false, Predictions::Whole(_, predictions)) = (terms.is_empty(), &held) {
                workers.map_with(
                    round.len(),
                    || Tile::new(&terms, level),
                    |tile, index, progress| {
                        let (blocks, tally) =
                            (job.plan.blocks_of(round[index]), &mut lock(&sums[index]).tally);
                        let held = &predictions[index];
                        add_losses(tally, tile, blocks, &passes, held, baseline, progress)
                    },
                )?;
            }
            let count = round.len() * passes.len();
            let place = |task: usize| (task / passes.len(), task % passes.len());
            for (at, metric, shared) in &wholes {
                let scored =
                    workers.needing(SORT_BYTES * baseline.n_rows + unpacked_bytes, || {
                        workers.map_with(count, Unpacker::default, |unpacker, task, _| {
                            let (index, offset) = place(task);
                            let own = job.plan.blocks_of(round[index]).filter(|_| shared.is_none());
                            let own = own.map(|blocks| metric.weigh(blocks));
                            Ok(metric.score(
                                held.pass(index, offset, unpacker),
                                own.as_ref().or(shared.as_ref()),
                            ))
                        })
                    })?;
                for (sums, scored) in sums.iter().zip(scored.chunks(passes.len())) {
                    lock(sums).wholes[*at].add(references[*at].score, scored);
                }
            }
            if let Some(observer) = &mut observer {
                for (index, offset) in (0..count).map(place) {
                    let pass = held.pass(index, offset, &mut unpacker);
                    if pass.values != baseline.values {
                        observer(round[index], first + offset, pass)?;
                    }
                }
            }
        }
        by_feature.extend(workers.map(round.len(), |index, _| {
            Ok(lock(&sums[index]).finish(job, round[index], baseline, references))
        })?);
    }
    Ok(by_feature)
}

/// How many features and how many of their passes are held at once.
fn shape_of_round(
    job: Job,
    held: &Predictions,
    source: &Source,
    workers: &Workers,
) -> (usize, usize) {
    let (n_passes, pass_bytes) = (job.plan.n_passes(), held.pass_bytes());
    let n_blocks = job.plan.blocks_of(0).map_or(0, Blocks::count);
    let has_terms = job.metrics.iter().any(|metric| !metric.terms().is_empty());
    let in_table = if n_blocks > 0 && has_terms { table::size_for(n_passes) - 1 } else { 1 };
    // The passes of one feature share the work on its column.
    let for_passes = if let Source::Native(_) = source {
        budget::MOST_HELD_PASSES / 2
    } else {
        budget::HELD_PASSES
    };
    let at_once = even_ranges(n_passes, (for_passes / pass_bytes).min(TILE_PASSES))
        .next()
        .map_or(1, |first| first.len())
        .max(in_table);
    let n_sums = (n_passes + n_blocks) * job.metrics.len() + n_blocks * at_once;
    let feature_bytes = pass_bytes * at_once + size_of::<f64>() * n_sums;
    let (usual, most) =
        (budget::HELD_PASSES / feature_bytes, budget::MOST_HELD_PASSES / feature_bytes);
    let Source::Native(native) = source else { return (usual, at_once) };
    let size = match held {
        Predictions::Whole(..) => usual.max(most.min(FEW_FEATURES)),
        Predictions::Moved(..) => most,
    };
    (size.min(layer_size(native, workers).saturating_mul(workers.threads())), at_once)
}

/// Feeds one feature's held passes to its tally, in the order of its blocks.
fn add_losses(
    tally: &mut Tally,
    tile: &mut Tile,
    blocks: Option<&Blocks>,
    passes: &Range<usize>,
    held: &[f64],
    baseline: Pass,
    progress: &Progress,
) -> Result<()> {
    let (n_rows, mut predictions) = (baseline.n_rows, Vec::new());
    for start in (0..n_rows).step_by(TILE) {
        let positions = Rows::from_fn(|lane| (start + lane) as u32);
        tile.load(&positions[..TILE.min(n_rows - start)], blocks);
        predictions.clear();
        for channel in 0..baseline.n_channels() {
            let passes = held.chunks(baseline.values.len()).map(|values| Pass { values, n_rows });
            predictions.extend(passes.map(|pass| Lanes::gather(pass.channel(channel), &tile.rows)));
        }
        tally.add(0, tile, passes.clone(), &predictions);
        if start % (1024 * TILE) == 0 {
            progress.advance(0)?;
        }
    }
    Ok(())
}

/// What is known of one feature so far.
struct Sums {
    tally: Tally,
    /// One for each metric, used by those that take whole passes.
    wholes: Vec<WholeSums>,
}

#[derive(Clone, Default)]
struct WholeSums {
    importances: Vec<f64>,
    /// Each block's influence, averaged over the passes so far.
    influence: Vec<f64>,
}

impl WholeSums {
    fn add(&mut self, baseline_score: f64, passes: &[Scored]) {
        for Scored { score, influence } in passes {
            self.importances.push(baseline_score - score);
            self.influence.resize(influence.len(), 0.0);
            // A running mean stays exact while the passes are alike.
            for (mean, new) in self.influence.iter_mut().zip(influence) {
                *mean += (new - *mean) / self.importances.len() as f64;
            }
        }
    }
}

impl Sums {
    fn new(job: Job, feature: usize, terms: &[&LossTerm]) -> Self {
        let n_blocks = job.plan.blocks_of(feature).map_or(0, Blocks::count);
        let tally = Tally::new(1, terms, job.plan.n_passes(), 0..n_blocks);
        Self { tally, wholes: vec![WholeSums::default(); job.metrics.len()] }
    }

    fn finish(
        &self,
        job: Job,
        feature: usize,
        baseline: Pass,
        shared: &[Reference],
    ) -> Vec<FeatureSums> {
        let mut changes = (0..).map(|term| Tally::join(std::slice::from_ref(&self.tally), 0, term));
        let feature_sums = |((metric, shared), whole): ((&&Metric, &Reference), &WholeSums)| {
            let own = job
                .plan
                .n_features()
                .map(|_| Reference::new(metric, baseline, job.plan.blocks_of(feature)));
            let reference = own.as_ref().unwrap_or(shared);
            let terms = metric.terms();
            let mut feature_sums = if terms.is_empty() {
                reference.feature_sums(whole.importances.clone(), &whole.influence, job.n_bundles)
            } else {
                let changes: Vec<_> = changes.by_ref().take(terms.len()).collect();
                reference.sums_of_terms(terms, &changes, job.n_bundles)
            };
            if let Some(own) = &own {
                feature_sums.baseline_bundles = bundle_sums(&own.influence, job.n_bundles);
            }
            feature_sums
        };
        job.metrics.iter().zip(shared).zip(&self.wholes).map(feature_sums).collect()
    }
}
