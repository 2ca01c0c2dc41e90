//! Scores the held passes of a round by a metric that needs all rows at once.

use std::ops::Range;
use std::sync::Mutex;

use super::counted_passes::{CountedPasses, CountedSums, PREPARED_BYTES};
use super::moves::Unpacker;
use super::predictions::{Predictions, lock};
use super::reference::Reference;
use super::{FeatureSums, Job};
use crate::Result;
use crate::metrics::{Pass, Scored, Weighed, WholeMetric};
use crate::parallel::Workers;

/// What ranking a pass takes for each row.
const SORT_BYTES: usize = 48;

/// Some passes of some features.
pub(super) struct Round<'a> {
    pub(super) features: &'a [usize],
    pub(super) held: &'a Predictions<'a>,
    pub(super) passes: Range<usize>,
}

/// One metric, with what it has prepared for blocks that all features share.
pub(super) struct WholeScorer<'a> {
    metric: &'a dyn WholeMetric,
    job: Job<'a>,
    baseline: Pass<'a>,
    /// For a plan that counts its swaps plainly.
    weighed: Option<Weighed<'a>>,
    /// For one that weighs or labels them.
    counted: Option<CountedPasses<'a>>,
}

/// What is known of one feature so far.
#[derive(Default)]
pub(super) struct WholeSums {
    importances: Vec<f64>,
    /// Each block's influence, averaged over the passes so far.
    influence: Vec<f64>,
    /// Takes the place of both if the plan weighs or labels its swaps.
    counted: CountedSums,
}

impl<'a> WholeScorer<'a> {
    pub(super) fn new(
        metric: &'a dyn WholeMetric,
        job: Job<'a>,
        baseline: Pass<'a>,
    ) -> Result<Self> {
        let mut this = Self { metric, job, baseline, weighed: None, counted: None };
        match job.plan.shared_blocks() {
            Some(blocks) if job.plan.counting().is_plain() => {
                this.weighed = Some(metric.weigh(blocks));
            }
            Some(_) => this.counted = Some(this.counted_passes(0)?),
            None => {}
        }
        Ok(this)
    }

    /// Adds a round to the sums of its features.
    pub(super) fn add(
        &self,
        round: &Round,
        sums: &[Mutex<WholeSums>],
        baseline_score: f64,
        workers: &Workers,
    ) -> Result<()> {
        let is_packed = matches!(round.held, Predictions::Moved(..));
        let bytes = SORT_BYTES * self.baseline.n_rows
            + usize::from(is_packed) * size_of_val(self.baseline.values);
        if self.job.plan.counting().is_plain() {
            return workers.needing(bytes, || self.add_plain(round, sums, baseline_score, workers));
        }
        let bytes = bytes + PREPARED_BYTES * self.baseline.values.len();
        workers.needing(bytes, || self.add_counted(round, sums, workers))
    }

    fn add_plain(
        &self,
        round: &Round,
        sums: &[Mutex<WholeSums>],
        baseline_score: f64,
        workers: &Workers,
    ) -> Result<()> {
        let count = round.features.len() * round.passes.len();
        let scored = workers.map_with(count, Unpacker::default, |unpacker, task, _| {
            let (index, offset) = (task / round.passes.len(), task % round.passes.len());
            let own =
                self.job.plan.blocks_of(round.features[index]).filter(|_| self.weighed.is_none());
            let own = own.map(|blocks| self.metric.weigh(blocks));
            let pass = round.held.pass(index, offset, unpacker);
            Ok(self.metric.score(pass, own.as_ref().or(self.weighed.as_ref())))
        })?;
        for (sums, scored) in sums.iter().zip(scored.chunks(round.passes.len())) {
            let sums = &mut *lock(sums);
            for Scored { score, influence } in scored {
                sums.importances.push(baseline_score - score);
                sums.influence.resize(influence.len(), 0.0);
                // A running mean stays exact while the passes are alike.
                for (mean, new) in sums.influence.iter_mut().zip(influence) {
                    *mean += (new - *mean) / sums.importances.len() as f64;
                }
            }
        }
        Ok(())
    }

    /// Adds a feature's passes one after another, so that no pass's influence by row is kept.
    fn add_counted(
        &self,
        round: &Round,
        sums: &[Mutex<WholeSums>],
        workers: &Workers,
    ) -> Result<()> {
        let Some(shared) = &self.counted else {
            workers.map_with(sums.len(), Unpacker::default, |unpacker, index, progress| {
                let own = self.counted_passes(round.features[index])?;
                round.passes.clone().enumerate().try_for_each(|(offset, pass)| {
                    let predictions = round.held.pass(index, offset, unpacker);
                    own.add(&mut lock(&sums[index]).counted, &own.prepare(pass)?, predictions);
                    progress.advance(0)
                })
            })?;
            return Ok(());
        };
        for (offset, pass) in round.passes.clone().enumerate() {
            let prepared = shared.prepare(pass)?;
            workers.map_with(sums.len(), Unpacker::default, |unpacker, index, _| {
                let predictions = round.held.pass(index, offset, unpacker);
                shared.add(&mut lock(&sums[index]).counted, &prepared, predictions);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// The sums of a feature that has had all its passes.
    pub(super) fn finish(
        &self,
        feature: usize,
        sums: &WholeSums,
        reference: &Reference,
    ) -> Result<FeatureSums> {
        let n_bundles = self.job.n_bundles;
        if self.job.plan.counting().is_plain() {
            return Ok(reference.feature_sums(
                sums.importances.clone(),
                &sums.influence,
                None,
                n_bundles,
            ));
        }
        let falls = match &self.counted {
            Some(shared) => shared.finish(&sums.counted),
            None => self.counted_passes(feature)?.finish(&sums.counted),
        };
        Ok(reference.sums_of_falls(falls, n_bundles))
    }

    fn counted_passes(&self, feature: usize) -> Result<CountedPasses<'a>> {
        let plan = self.job.plan;
        let blocks = plan.blocks_of(feature).expect("only plans with blocks count their swaps");
        CountedPasses::new(self.metric, self.baseline, plan, blocks)
    }
}
