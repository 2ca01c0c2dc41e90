//! The predictions of a *round*: some passes of the features that are under way together.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use super::layers::{Current, layer_size, layers, segments};
use super::moves::{Moves, Unpacker};
use super::{Job, Source};
use crate::Result;
use crate::donors::Donors;
use crate::engines::callback::Callback;
use crate::engines::{Native, Pass, Predictor};
use crate::lanes::{Lanes, Rows, TILE};
use crate::parallel::Workers;

/// An entry for each feature. Memory is kept from one round to the next.
pub(super) enum Predictions<'a> {
    /// One whole pass after another, each shaped like this baseline.
    Whole(Pass<'a>, Vec<Vec<f64>>),
    Moved(&'a Native, Vec<Vec<Moves>>),
}

impl Predictions<'_> {
    /// The most memory that one pass takes.
    pub(super) fn pass_bytes(&self) -> usize {
        match self {
            Self::Whole(baseline, _) => size_of_val(baseline.values),
            Self::Moved(native, _) => Moves::most_bytes(native),
        }
    }

    /// The pass at `offset` of the feature at `index`.
    pub(super) fn pass<'a>(
        &'a self,
        index: usize,
        offset: usize,
        unpacker: &'a mut Unpacker,
    ) -> Pass<'a> {
        match self {
            Self::Whole(Pass { values, n_rows }, held) => Pass {
                values: &held[index][offset * values.len()..][..values.len()],
                n_rows: *n_rows,
            },
            Self::Moved(native, held) => unpacker.unpack(&held[index][offset], native),
        }
    }

    pub(super) fn predict(
        &mut self,
        job: Job,
        features: &[usize],
        passes: &Range<usize>,
        source: &mut Source,
        workers: &Workers,
    ) -> Result<()> {
        let tiles = Tiles { job, features, passes, workers };
        match (self, source) {
            (Self::Whole(_, held), Source::Callback(Callback { last_stage: Some(last), .. })) => {
                tiles.whole_passes(last.native, held)?;
                held.iter_mut().try_for_each(|passes| (last.finish)(passes))
            }
            (Self::Whole(_, held), Source::Callback(callback)) => {
                held.resize_with(features.len(), Vec::new);
                let features: Vec<_> =
                    features.iter().map(|&at| (at, &job.features[at][..])).collect();
                let mut held: Vec<_> = held.iter_mut().collect();
                callback.predict(
                    job.plan,
                    &features,
                    passes.clone(),
                    &mut held,
                    &workers.progress(),
                )
            }
            (Self::Whole(_, held), Source::Native(native)) => tiles.whole_passes(native, held),
            (Self::Moved(native, held), _) => {
                let held = tiles.share(held, |moves| {
                    moves.resize_with(passes.len(), Moves::default);
                    for moves in moves {
                        moves.clear(native);
                    }
                })?;
                tiles.each(native, |predictor, first, rows, donors| {
                    predictor.swap_raw(rows, donors, |feature, raw| {
                        let mut moves = lock(&held[first + feature]);
                        Moves::add(&mut moves, native, rows[0] as usize, raw);
                    });
                })
            }
        }
    }
}

/// Copies the predictions for the tile of rows from `start` on into whole passes.
fn place(predictions: &[Lanes], start: usize, baseline: Pass, out: &mut [f64]) {
    let (n_rows, n_channels) = (baseline.n_rows, baseline.n_channels());
    let len = TILE.min(n_rows - start);
    for (channel, passes) in predictions.chunks(predictions.len() / n_channels).enumerate() {
        for (pass, lanes) in passes.iter().enumerate() {
            out[(pass * n_channels + channel) * n_rows + start..][..len]
                .copy_from_slice(&lanes[..len]);
        }
    }
}

/// The work of a native engine on one round.
struct Tiles<'a> {
    job: Job<'a>,
    features: &'a [usize],
    passes: &'a Range<usize>,
    workers: &'a Workers<'a>,
}

impl Tiles<'_> {
    fn whole_passes(&self, native: &Native, held: &mut Vec<Vec<f64>>) -> Result<()> {
        let baseline = native.baseline();
        let len = self.passes.len() * baseline.values.len();
        let held = self.share(held, |values| values.resize(len, 0.0))?;
        self.each(native, |predictor, first, rows, donors| {
            predictor.swap(rows, donors, |feature, predictions| {
                let mut out = lock(&held[first + feature]);
                place(predictions, rows[0] as usize, baseline, &mut out);
            });
        })
    }

    /// Prepares an entry for each feature, which any thread may write to.
    fn share<'a, T: Send>(
        &self,
        held: &'a mut Vec<Vec<T>>,
        prepare: impl Fn(&mut Vec<T>) + Sync,
    ) -> Result<Vec<Mutex<&'a mut Vec<T>>>> {
        held.resize_with(self.features.len(), Vec::new);
        let held: Vec<_> = held.iter_mut().map(Mutex::new).collect();
        self.workers.map(held.len(), |index, _| {
            prepare(&mut lock(&held[index]));
            Ok(())
        })?;
        Ok(held)
    }

    /// Hands `swap` each layer, with the index of its first feature, for each tile of rows.
    fn each(
        &self,
        native: &Native,
        swap: impl Fn(&mut Predictor, usize, &Rows, &Donors) + Sync,
    ) -> Result<()> {
        let Self { job, features, passes, workers } = *self;
        let layers = layers(job.features, features, layer_size(native, workers));
        let segments = segments(job.plan.n_rows(), 1);
        let count = layers.len() * segments.len();
        workers.needing(native.engine().worker_bytes(), || {
            workers.map_with(
                count,
                <(Current, Donors)>::default,
                |(current, donors), task, progress| {
                    let (layer, segment) =
                        (&layers[task / segments.len()], &segments[task % segments.len()]);
                    let features = &features[layer.clone()];
                    for start in segment.clone().step_by(TILE) {
                        let rows = Rows::counting(start, segment.end);
                        donors.fill(job.plan, features, passes.clone(), &rows);
                        swap(current.predictor(job, native, features), layer.start, &rows, donors);
                        progress.advance(
                            features.len() * passes.len() * TILE.min(segment.end - start),
                        )?;
                    }
                    Ok(())
                },
            )
        })?;
        Ok(())
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic in any task ends the run")
}
