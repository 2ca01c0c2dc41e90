//! The predictions of squares for sets of columns, from any engine.

use std::ops::Range;

use crate::Result;
use crate::donors::{Donors, SIDE, Square};
use crate::engines::callback::Callback;
use crate::engines::{Native, Sets, SquareWorker};
use crate::lanes::{Lanes, Rows, TILE};
use crate::run::layers::layers;

/// The predictions that are held at once, where an engine gains from many squares.
const HELD_BYTES: usize = 8 << 20;

/// A square, with its order of the features if it is for a chain.
pub(super) type Request<'a> = (Square, &'a [usize]);

/// One thread's source of predictions.
pub(super) enum Predictor<'a, 'b> {
    /// The engine's own worker for all sets at once.
    AtOnce(&'a Native, Box<dyn SquareWorker + 'a>),
    /// Sets that differ from square to square, one after another.
    OneByOne(&'a Native),
    /// Sets that all squares share, with those that have no column in common in one layer.
    InLayers(&'a Native, Layers),
    Callback(&'a mut Callback<'b>),
}

pub(super) struct Layers {
    columns: Vec<Vec<u32>>,
    /// The sets but for the empty one, and the runs of these that make layers.
    sets: Vec<usize>,
    runs: Vec<Range<usize>>,
}

impl<'a> Predictor<'a, '_> {
    pub(super) fn native(native: &'a Native, sets: Sets<'a>, layer_size: usize) -> Self {
        match (native.engine().square_worker(sets), sets) {
            (Some(worker), _) => Self::AtOnce(native, worker),
            (None, Sets::Chain { .. }) => Self::OneByOne(native),
            (None, Sets::Pairs { features, pairs }) => {
                let columns: Vec<_> = (0..sets.count()).map(|set| sets.columns(&[], set)).collect();
                let (n_features, mut listed) =
                    (features.len(), (1..sets.count()).collect::<Vec<_>>());
                // Pairs whose places have the same sum have no feature in common.
                listed[n_features..].sort_by_key(|set| {
                    pairs[set - 1 - n_features].iter().sum::<usize>() % n_features
                });
                let runs = layers(&columns, &listed, layer_size);
                Self::InLayers(native, Layers { columns, sets: listed, runs })
            }
        }
    }

    /// How many squares to ask for at once, if each has this many lanes of predictions.
    pub(super) fn squares_at_once(&self, n_lanes: usize) -> usize {
        match self {
            Self::AtOnce(..) | Self::OneByOne(_) => 1,
            Self::InLayers(..) | Self::Callback(_) => HELD_BYTES / (n_lanes * size_of::<Lanes>()),
        }
    }

    /// Fills each request's entry of `out` with all sets of one channel after another.
    pub(super) fn predict(
        &mut self,
        sets: Sets,
        requests: &[Request],
        out: &mut [Vec<Lanes>],
    ) -> Result<()> {
        match self {
            Self::AtOnce(native, worker) => {
                let (mut raw, mut linked) = (Vec::new(), Vec::new());
                for ((square, order), out) in requests.iter().zip(out) {
                    worker.predict(square, order, &mut raw);
                    native.link(&mut raw, sets.count(), &mut linked).clone_into(out);
                }
            }
            Self::OneByOne(native) => {
                for (request, out) in requests.iter().zip(out) {
                    one_by_one(native, sets, request, out);
                }
            }
            Self::InLayers(native, layers) => layers.predict(native, requests, out),
            Self::Callback(callback) => callback.predict_squares(sets, requests, out)?,
        }
        Ok(())
    }
}

/// Gives every set the predictions of the untouched rows.
fn start_untouched(native: &Native, square: &Square, n_sets: usize, out: &mut Vec<Lanes>) {
    let (baseline, rows) = (native.baseline(), square.row_of_lanes());
    out.clear();
    for values in baseline.values.chunks(baseline.n_rows) {
        out.extend(std::iter::repeat_n(Lanes::gather(values, &rows), n_sets));
    }
}

fn one_by_one(native: &Native, sets: Sets, (square, order): &Request, out: &mut Vec<Lanes>) {
    let (rows, donors) = (square.row_of_lanes(), Donors::single(square.donor_of_lanes()));
    start_untouched(native, square, sets.count(), out);
    for set in 1..sets.count() {
        let mut predictor = native.predictor_for_few_rows(&[&sets.columns(order, set)]);
        predictor.swap(&rows, &donors, |_, channels| {
            for (channel, lanes) in channels.iter().enumerate() {
                out[channel * sets.count() + set] = *lanes;
            }
        });
    }
}

impl Layers {
    /// The rows of eight squares make a tile, and each of their donors a pass.
    fn predict(&self, native: &Native, requests: &[Request], out: &mut [Vec<Lanes>]) {
        let n_sets = self.columns.len();
        for ((square, _), out) in requests.iter().zip(&mut *out) {
            start_untouched(native, square, n_sets, out);
        }
        let tiles: Vec<_> = requests.chunks(TILE / SIDE).map(as_tile).collect();
        for run in &self.runs {
            let sets = &self.sets[run.clone()];
            let layer: Vec<&[u32]> = sets.iter().map(|&set| &self.columns[set][..]).collect();
            let mut predictor = native.predictor_for_few_rows(&layer);
            for ((rows, donors), out) in tiles.iter().zip(out.chunks_mut(TILE / SIDE)) {
                predictor.swap(rows, donors, |at, predictions| {
                    for (channel, passes) in predictions.chunks(donors.n_passes()).enumerate() {
                        for (index, out) in out.iter_mut().enumerate() {
                            let out = &mut out[channel * n_sets + sets[at]];
                            for (pass, lanes) in passes.iter().enumerate() {
                                for row in 0..SIDE {
                                    out[donor_of(pass, row) * SIDE + row] =
                                        lanes[index * SIDE + row];
                                }
                            }
                        }
                    }
                });
            }
        }
    }
}

/// The place of a row's donor. The last pass takes the donor at the row's own place.
fn donor_of(pass: usize, row: usize) -> usize {
    (row ^ (pass + 1)) % SIDE
}

fn as_tile(requests: &[Request]) -> (Rows, Donors) {
    let square = |lane: usize| &requests[(lane / SIDE).min(requests.len() - 1)].0;
    let rows = Rows::from_fn(|lane| square(lane).rows[lane % SIDE]);
    let is_own_donor = requests.iter().all(|(square, _)| square.rows == square.donors);
    let donors = |pass| Rows::from_fn(|lane| square(lane).donors[donor_of(pass, lane % SIDE)]);
    (rows, Donors::of_passes(&rows, (0..SIDE - usize::from(is_own_donor)).map(donors)))
}
