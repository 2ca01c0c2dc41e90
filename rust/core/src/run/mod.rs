//! The one loop: from a plan, through an engine and the metrics, to each feature's sums.

mod balance;
pub mod batches;
pub mod borrowed;
mod counted_passes;
mod held;
pub(crate) mod layers;
mod moves;
mod predictions;
mod reference;
mod streamed;
pub mod swap_losses;
pub(crate) mod sweep;
mod tally;
mod tile_swaps;
mod units;
mod whole;

use self::reference::Reference;
use crate::Result;
use crate::donors::Plan;
use crate::engines::callback::Callback;
use crate::engines::{Native, Pass};
use crate::error::require;
use crate::inference::{LabelSpread, Spread, bundle_sums};
use crate::metrics::Metric;
use crate::parallel::Workers;

/// What to measure.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub plan: &'a Plan,
    /// The columns, ascending, that each feature moves together.
    pub features: &'a [Vec<u32>],
    pub metrics: &'a [&'a Metric],
    /// The most bundles of blocks to keep for resampling.
    pub n_bundles: usize,
}

/// Who predicts.
pub enum Source<'a> {
    Native(&'a Native),
    Callback(Callback<'a>),
}

impl<'a> Source<'a> {
    /// The predictions for the untouched rows.
    pub(crate) fn baseline(&self) -> Pass<'a> {
        match self {
            Self::Native(native) => native.baseline(),
            Self::Callback(callback) => callback.baseline,
        }
    }
}

/// Shown, on the calling thread, each feature's passes that differ from the baseline.
pub type Observer<'a> = dyn FnMut(usize, usize, Pass) -> Result<()> + 'a;

/// One metric's sums.
pub struct MetricSums {
    pub baseline_score: f64,
    /// The influence of each bundle of blocks on that score. Empty unless all features share them.
    pub baseline_bundles: Vec<f64>,
    /// The influence of each label on that score. Empty if the plan has no labels.
    pub baseline_labels: Vec<f64>,
    /// `None` for a feature that the model does not read.
    pub features: Vec<Option<FeatureSums>>,
}

/// One metric's sums for one feature.
#[derive(Clone)]
pub struct FeatureSums {
    /// How far the score fell in each pass.
    pub importances: Vec<f64>,
    /// `None` if the plan has no blocks.
    pub spread: Option<Spread>,
    /// `None` if the plan has no labels.
    pub label_spread: Option<LabelSpread>,
    /// As in [`MetricSums`], for a feature that has blocks of its own.
    pub baseline_bundles: Vec<f64>,
    /// The moments of the blocks' tables, if the metric rests on one loss for each row and the
    /// plan has no labels.
    pub table: Option<[f64; 3]>,
}

/// Runs a job, and returns the sums of each metric.
pub fn run<'a>(
    job: Job<'a>,
    source: Source,
    observer: Option<&mut Observer>,
    workers: &Workers,
) -> Result<Vec<MetricSums>> {
    let mut features: Vec<usize> = (0..job.features.len()).collect();
    let baseline = match &source {
        Source::Native(native) => {
            job.features.iter().try_for_each(|columns| native.check_columns(columns))?;
            let is_read = |&column: &u32| native.engine().reads(column as usize);
            features.retain(|&feature| job.features[feature].iter().any(is_read));
            native.baseline()
        }
        Source::Callback(callback) => callback.baseline,
    };
    require!(baseline.n_rows == job.plan.n_rows(), "the plan and X differ in length");
    require!(
        job.plan.n_features().is_none_or(|count| count == job.features.len()),
        "the plan is for other features"
    );
    let unread = job.features.len() - features.len();
    workers.progress().advance(unread * job.plan.n_passes() * baseline.n_rows)?;

    let shared = job.plan.n_features().is_none();
    // Any feature's blocks serve to find the influence of the labels.
    let blocks = job.plan.blocks_of(0).filter(|_| shared || job.plan.counting().labels.is_some());
    let reference = |metric: &&'a Metric| Reference::new(metric, baseline, job.plan, blocks);
    let references = job.metrics.iter().map(reference).collect::<Result<Vec<_>>>()?;
    let by_rows = job.metrics.iter().all(|metric| matches!(metric, Metric::Rows(_)));
    let by_feature = match source {
        Source::Native(native) if shared && by_rows && observer.is_none() => {
            streamed::run(job, &features, native, &references, workers)?
        }
        source => held::run(job, &features, source, baseline, &references, observer, workers)?,
    };
    workers.report()?;

    let start = |reference: &Reference| MetricSums {
        baseline_score: reference.score,
        baseline_bundles: if shared {
            bundle_sums(&reference.blocks.influence, job.n_bundles)
        } else {
            Vec::new()
        },
        baseline_labels: reference.influence_by_label(),
        features: vec![None; job.features.len()],
    };
    let mut sums: Vec<_> = references.iter().map(start).collect();
    for (feature, by_feature) in features.into_iter().zip(by_feature) {
        for (sums, feature_sums) in sums.iter_mut().zip(by_feature) {
            sums.features[feature] = Some(feature_sums);
        }
    }
    Ok(sums)
}
