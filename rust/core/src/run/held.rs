//! Any engine and any metric: whole passes of a few features are held, then scored.

use std::ops::Range;
use std::sync::Mutex;

use super::layers::{even_ranges, layer_size};
use super::moves::{self, Unpacker};
use super::predictions::{Predictions, lock};
use super::tally::{Tally, Tile, n_position_sums, terms};
use super::whole::{Round, WholeScorer, WholeSums};
use super::{FeatureSums, Job, Observer, Reference, Source};
use crate::Result;
use crate::budget;
use crate::donors::{Blocks, Plan};
use crate::engines::{Pass, TILE_PASSES};
use crate::inference::{bundle_sums, table};
use crate::lanes::{Lanes, Rows, TILE};
use crate::metrics::Metric;
use crate::parallel::{Progress, Workers};

/// Trees share work among features, so tall data gets the memory for this many.
const FEW_FEATURES: usize = 32;

/// Returns each feature's sums for each metric.
pub(super) fn run<'a>(
    job: Job<'a>,
    features: &[usize],
    mut source: Source,
    baseline: Pass<'a>,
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
    let whole = |metric: &&'a Metric| match metric {
        Metric::Whole(metric) => WholeScorer::new(&**metric, job, baseline).map(Some),
        Metric::Rows(_) => Ok(None),
    };
    let wholes = job.metrics.iter().map(whole).collect::<Result<Vec<_>>>()?;

    let (mut by_feature, mut unpacker) = (Vec::with_capacity(features.len()), Unpacker::default());
    for round in even_ranges(features.len(), round_size) {
        let round = &features[round];
        let tally = |&feature: &usize| {
            let blocks = job.plan.blocks_of(feature);
            Mutex::new(Tally::new(1, &terms, job.plan, blocks, 0..baseline.n_rows))
        };
        let tallies: Vec<_> = round.iter().map(tally).collect();
        let whole_sums: Vec<Vec<Mutex<WholeSums>>> =
            wholes.iter().map(|_| round.iter().map(|_| Mutex::default()).collect()).collect();
        for first in (0..n_passes).step_by(at_once) {
            let passes = first..n_passes.min(first + at_once);
            held.predict(job, round, &passes, &mut source, workers)?;
            if let (false, Predictions::Whole(_, predictions)) = (terms.is_empty(), &held) {
                workers.map_with(
                    round.len(),
                    || Tile::new(&terms, baseline, level),
                    |tile, index, progress| {
                        let (tally, held) = (&mut lock(&tallies[index]), &predictions[index]);
                        let swaps = (job.plan, round[index], &passes);
                        add_losses(tally, tile, swaps, held, baseline, progress)
                    },
                )?;
            }
            for (at, whole) in wholes.iter().enumerate() {
                if let Some(whole) = whole {
                    let round = Round { features: round, held: &held, passes: passes.clone() };
                    whole.add(&round, &whole_sums[at], references[at].score, workers)?;
                }
            }
            if let Some(observer) = &mut observer {
                for task in 0..round.len() * passes.len() {
                    let (index, offset) = (task / passes.len(), task % passes.len());
                    let pass = held.pass(index, offset, &mut unpacker);
                    if pass.values != baseline.values {
                        observer(round[index], first + offset, pass)?;
                    }
                }
            }
        }
        by_feature.extend(workers.map(round.len(), |index, _| {
            let tally = lock(&tallies[index]);
            let mut changes = (0..).map(|term| Tally::join(std::slice::from_ref(&tally), 0, term));
            let feature_sums = |at: usize| {
                let (metric, blocks) = (job.metrics[at], job.plan.blocks_of(round[index]));
                let own = job
                    .plan
                    .n_features()
                    .map(|_| Reference::new(metric, baseline, job.plan, blocks));
                let own = own.transpose()?;
                let reference = own.as_ref().unwrap_or(&references[at]);
                let mut feature_sums = if let Some(whole) = &wholes[at] {
                    whole.finish(round[index], &lock(&whole_sums[at][index]), reference)?
                } else {
                    let changes = changes.by_ref().take(metric.terms().len()).collect();
                    reference.sums_of_terms(metric.terms(), changes, job.n_bundles)
                };
                if let Some(own) = &own {
                    feature_sums.baseline_bundles =
                        bundle_sums(&own.blocks.influence, job.n_bundles);
                }
                Ok(feature_sums)
            };
            (0..job.metrics.len()).map(feature_sums).collect()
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
    let n_row_sums = |metric: &&Metric| match metric {
        Metric::Rows(terms) => terms.len() * n_position_sums(job.plan),
        Metric::Whole(_) if job.plan.counting().is_plain() => 0,
        Metric::Whole(_) => 2 * job.plan.n_rows(),
    };
    let n_sums = (n_passes + n_blocks) * job.metrics.len()
        + n_blocks * at_once
        + job.metrics.iter().map(n_row_sums).sum::<usize>();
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
    (plan, feature, passes): (&Plan, usize, &Range<usize>),
    held: &[f64],
    baseline: Pass,
    progress: &Progress,
) -> Result<()> {
    let (n_rows, blocks, mut predictions) = (baseline.n_rows, plan.blocks_of(feature), Vec::new());
    for start in (0..n_rows).step_by(TILE) {
        let positions = Rows::from_fn(|lane| (start + lane) as u32);
        let positions = &positions[..TILE.min(n_rows - start)];
        tile.load(positions, blocks);
        tile.swaps.load(plan.counting(), blocks, (positions, &tile.rows), passes.clone());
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
