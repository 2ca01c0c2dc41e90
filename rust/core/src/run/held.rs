//! Any engine and any metric: whole passes of a few features are held, then scored.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use super::layers::{Current, even_ranges, layer_size, layers, segments};
use super::tally::{Tally, Tile, terms};
use super::{Job, Observer, Outcome, Reference, Source};
use crate::Result;
use crate::donors::{Blocks, Donors};
use crate::engines::{Native, Pass, TILE_PASSES};
use crate::inference::{group_sums, table};
use crate::lanes::{Lanes, Rows, TILE};
use crate::metrics::Metric;
use crate::parallel::{Pulse, Workers};

/// Memory for the predictions under way.
const USUAL_BYTES: usize = 24 << 20;
/// Trees share work among features, so on tall data they get more, for up to this many features.
const TALL: (usize, usize) = (128 << 20, 32);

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
    let pass_bytes = size_of_val(baseline.values);
    let in_table = if job.plan.blocks_of(0).is_some() && !terms.is_empty() {
        table::size_for(n_passes) - 1
    } else {
        1
    };
    let mut at_once = even_ranges(n_passes, (USUAL_BYTES / pass_bytes).min(TILE_PASSES))
        .next()
        .map_or(1, |first| first.len());
    at_once = at_once.max(in_table);
    let feature_bytes = pass_bytes * at_once + size_of::<f64>() * n_passes * job.metrics.len();
    let mut wave_size = USUAL_BYTES / feature_bytes;
    if let Source::Native(native) = &source {
        let useful = layer_size(native, workers).saturating_mul(workers.threads());
        wave_size = wave_size.max((TALL.0 / feature_bytes).min(TALL.1)).min(useful);
    }

    let mut held: Vec<Mutex<Vec<f64>>> = Vec::new();
    let mut outcomes = Vec::with_capacity(features.len());
    for wave in even_ranges(features.len(), wave_size) {
        let wave = &features[wave];
        held.resize_with(wave.len(), Mutex::default);
        let sums: Vec<_> =
            wave.iter().map(|&feature| Mutex::new(Sums::new(job, feature, terms.len()))).collect();
        for first in (0..n_passes).step_by(at_once) {
            let passes = first..n_passes.min(first + at_once);
            match &mut source {
                Source::Native(native) => predict(job, wave, native, &passes, &held, workers)?,
                Source::Callback(callback) => {
                    let features: Vec<_> =
                        wave.iter().map(|&at| (at, &job.features[at][..])).collect();
                    callback.predict(
                        job.plan,
                        &features,
                        passes.clone(),
                        &mut contents(&mut held),
                        &workers.pulse(),
                    )?;
                }
            }
            let predictions = contents(&mut held);
            let pass = |index: usize, pass: usize| {
                let len = baseline.values.len();
                Pass { values: &predictions[index][(pass - first) * len..][..len], ..baseline }
            };
            if !terms.is_empty() {
                workers.map_with(
                    wave.len(),
                    || Tile::new(&terms, level),
                    |tile, index, pulse| {
                        let (blocks, tally) =
                            (job.plan.blocks_of(wave[index]), &mut lock(&sums[index]).tally);
                        add_losses(
                            tally,
                            tile,
                            blocks,
                            &passes,
                            predictions[index],
                            baseline,
                            pulse,
                        )
                    },
                )?;
            }
            for (at, metric) in job.metrics.iter().enumerate() {
                let Metric::Whole(metric) = metric else { continue };
                let scored = workers.needing(SORT_BYTES * baseline.n_rows, || {
                    workers.map_with(wave.len() * passes.len(), Vec::new, |by_row, task, _| {
                        let (index, offset) = (task / passes.len(), task % passes.len());
                        let Some(blocks) = job.plan.blocks_of(wave[index]) else {
                            return Ok((
                                metric.score(pass(index, first + offset), None),
                                Vec::new(),
                            ));
                        };
                        by_row.clear();
                        by_row.resize(baseline.n_rows, 0.0);
                        let score = metric.score(pass(index, first + offset), Some(by_row));
                        Ok((score, blocks.sums(|row| by_row[row])))
                    })
                })?;
                for (sums, scored) in sums.iter().zip(scored.chunks(passes.len())) {
                    lock(sums).wholes[at].add(references[at].score, scored);
                }
            }
            if let Some(observer) = &mut observer {
                for (index, at) in
                    (0..wave.len()).flat_map(|index| passes.clone().map(move |at| (index, at)))
                {
                    if pass(index, at).values != baseline.values {
                        observer(wave[index], at, pass(index, at))?;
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

/// Fills `held` from a native engine.
fn predict(
    job: Job,
    wave: &[usize],
    native: &Native,
    passes: &Range<usize>,
    held: &[Mutex<Vec<f64>>],
    workers: &Workers,
) -> Result<()> {
    let (n_rows, n_channels) = (job.plan.n_rows(), native.baseline().n_channels());
    workers.map(held.len(), |index, _| {
        lock(&held[index]).resize(passes.len() * n_channels * n_rows, 0.0);
        Ok(())
    })?;
    let (layers, segments) = (layers(job, wave, layer_size(native, workers)), segments(n_rows, 1));
    let count = layers.len() * segments.len();
    workers.needing(native.engine().worker_bytes(), || {
        workers.map_with(count, <(Current, Donors)>::default, |(current, donors), task, pulse| {
            let (layer, segment) =
                (&layers[task / segments.len()], &segments[task % segments.len()]);
            let (features, held) = (&wave[layer.clone()], &held[layer.clone()]);
            for start in segment.clone().step_by(TILE) {
                let len = TILE.min(segment.end - start);
                let rows = Rows::from_fn(|lane| (start + lane.min(len - 1)) as u32);
                donors.fill(job.plan, features, passes.clone(), &rows);
                current.predictor(job, native, features).swap(
                    &rows,
                    donors,
                    |feature, predictions| {
                        let mut out = lock(&held[feature]);
                        for (channel, passes) in predictions.chunks(passes.len()).enumerate() {
                            for (pass, lanes) in passes.iter().enumerate() {
                                out[(pass * n_channels + channel) * n_rows + start..][..len]
                                    .copy_from_slice(&lanes[..len]);
                            }
                        }
                    },
                );
                pulse.beat(features.len() * passes.len() * len)?;
            }
            Ok(())
        })
    })?;
    Ok(())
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
    fn add(&mut self, baseline_score: f64, passes: &[(f64, Vec<f64>)]) {
        for (score, influence) in passes {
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
    fn new(job: Job, feature: usize, n_terms: usize) -> Self {
        let n_blocks = job.plan.blocks_of(feature).map_or(0, Blocks::count);
        let tally = Tally::new(1, n_terms, job.plan.n_passes(), 0..n_blocks);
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic in any task ends the run")
}

fn contents<T>(mutexes: &mut [Mutex<T>]) -> Vec<&mut T> {
    mutexes
        .iter_mut()
        .map(|mutex| mutex.get_mut().expect("a panic in any task ends the run"))
        .collect()
}
