//! Any engine and any metric: whole passes of a few features are held, then scored.

use std::ops::Range;
use std::sync::Mutex;

use super::layers::{even_ranges, layer_size};
use super::moves::{self, Unpacker};
use super::tally::{Tally, Tile, terms};
use super::wave::{Wave, lock};
use super::{Job, Observer, Outcome, Reference, Source};
use crate::Result;
use crate::donors::Blocks;
use crate::engines::{Pass, TILE_PASSES};
use crate::inference::{group_sums, table};
use crate::lanes::{Lanes, Rows, TILE};
use crate::metrics::{Metric, Scored, Term};
use crate::parallel::{Pulse, Workers};

/// Memory for the predictions under way.
const USUAL_BYTES: usize = 24 << 20;
/// Trees share work among features, so they get this much where that costs little: for moves,
/// which seldom fill it, and for a few features of tall data.
const MOST_BYTES: usize = 128 << 20;
const FEW_FEATURES: usize = 32;

/// What ranking a pass takes for each row.
const SORT_BYTES: usize = 48;

/// Returns each feature's outcome for each metric.
pub(super) fn run(
    job: Job,
    features: &[usize],
    mut source: Source,
    baseline: Pass,
    references: &[Reference],
    mut observer: Option<&mut Observer>,
    workers: &Workers,
) -> Result<Vec<Vec<Outcome>>> {
    let (n_passes, terms, level) = (job.plan.n_passes(), terms(job), workers.level());
    let mut held = match source {
        Source::Native(native)
            if terms.is_empty()
                && moves::are_few(job, features, native, layer_size(native, workers)) =>
        {
            Wave::Moved(native, Vec::new())
        }
        _ => Wave::Whole(baseline, Vec::new()),
    };
    let (wave_size, at_once) = wave_shape(job, &held, &source, workers);
    let unpacked_bytes = if let Wave::Moved(..) = held { size_of_val(baseline.values) } else { 0 };

    let whole = |at: usize| match job.metrics[at] {
        Metric::Whole(metric) => {
            Some((at, metric, job.plan.shared_blocks().map(|all| metric.weigh(all))))
        }
        Metric::Rows(_) => None,
    };
    let wholes: Vec<_> = (0..job.metrics.len()).filter_map(whole).collect();

    let (mut outcomes, mut unpacker) = (Vec::with_capacity(features.len()), Unpacker::default());
    for wave in even_ranges(features.len(), wave_size) {
        let wave = &features[wave];
        let sums: Vec<_> =
            wave.iter().map(|&feature| Mutex::new(Sums::new(job, feature, &terms))).collect();
        for first in (0..n_passes).step_by(at_once) {
            let passes = first..n_passes.min(first + at_once);
            held.predict(job, wave, &passes, &mut source, workers)?;
            if let (false, Wave::Whole(_, predictions)) = (terms.is_empty(), &held) {
                workers.map_with(
                    wave.len(),
                    || Tile::new(&terms, level),
                    |tile, index, pulse| {
                        let (blocks, tally) =
                            (job.plan.blocks_of(wave[index]), &mut lock(&sums[index]).tally);
                        let held = &predictions[index];
                        add_losses(tally, tile, blocks, &passes, held, baseline, pulse)
                    },
                )?;
            }
            let count = wave.len() * passes.len();
            let place = |task: usize| (task / passes.len(), task % passes.len());
            for (at, metric, shared) in &wholes {
                let scored =
                    workers.needing(SORT_BYTES * baseline.n_rows + unpacked_bytes, || {
                        workers.map_with(count, Unpacker::default, |unpacker, task, _| {
                            let (index, offset) = place(task);
                            let own = job.plan.blocks_of(wave[index]).filter(|_| shared.is_none());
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
                        observer(wave[index], first + offset, pass)?;
                    }
                }
            }
        }
        outcomes.extend(workers.map(wave.len(), |index, _| {
            Ok(lock(&sums[index]).finish(job, wave[index], baseline, references))
        })?);
    }
    Ok(outcomes)
}

/// How many features and how many of their passes are held at once.
fn wave_shape(job: Job, held: &Wave, source: &Source, workers: &Workers) -> (usize, usize) {
    let (n_passes, pass_bytes) = (job.plan.n_passes(), held.pass_bytes());
    let n_blocks = job.plan.blocks_of(0).map_or(0, Blocks::count);
    let has_terms = job.metrics.iter().any(|metric| !metric.terms().is_empty());
    let in_table = if n_blocks > 0 && has_terms { table::size_for(n_passes) - 1 } else { 1 };
    // The passes of one feature share the work on its column.
    let for_passes = if let Source::Native(_) = source { MOST_BYTES / 2 } else { USUAL_BYTES };
    let at_once = even_ranges(n_passes, (for_passes / pass_bytes).min(TILE_PASSES))
        .next()
        .map_or(1, |first| first.len())
        .max(in_table);
    let n_sums = (n_passes + n_blocks) * job.metrics.len() + n_blocks * at_once;
    let feature_bytes = pass_bytes * at_once + size_of::<f64>() * n_sums;
    let (usual, most) = (USUAL_BYTES / feature_bytes, MOST_BYTES / feature_bytes);
    let Source::Native(native) = source else { return (usual, at_once) };
    let size = match held {
        Wave::Whole(..) => usual.max(most.min(FEW_FEATURES)),
        Wave::Moved(..) => most,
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
    pulse: &Pulse,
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
            pulse.beat(0)?;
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
    fn new(job: Job, feature: usize, terms: &[&Term]) -> Self {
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
    ) -> Vec<Outcome> {
        let mut changes = (0..).map(|term| Tally::join(std::slice::from_ref(&self.tally), 0, term));
        let outcome = |((metric, shared), whole): ((&&Metric, &Reference), &WholeSums)| {
            let own = job
                .plan
                .n_features()
                .map(|_| Reference::new(metric, baseline, job.plan.blocks_of(feature)));
            let reference = own.as_ref().unwrap_or(shared);
            let terms = metric.terms();
            let mut outcome = if terms.is_empty() {
                reference.outcome(whole.importances.clone(), &whole.influence, job.n_groups)
            } else {
                let changes: Vec<_> = changes.by_ref().take(terms.len()).collect();
                reference.outcome_of_terms(terms, &changes, job.n_groups)
            };
            if let Some(own) = &own {
                outcome.baseline_groups = group_sums(&own.influence, job.n_groups);
            }
            outcome
        };
        job.metrics.iter().zip(shared).zip(&self.wholes).map(outcome).collect()
    }
}
