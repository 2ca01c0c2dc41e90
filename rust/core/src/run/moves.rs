//! Passes held as only the rows that they move, which saves memory and linking on wide data.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::Job;
use super::layers::{Current, layers};
use crate::donors::Donors;
use crate::engines::{Native, Pass};
use crate::lanes::{Lanes, Rows, TILE, unequal};

/// Whole passes that take no more than this in all are quick enough.
const SMALL_BYTES: usize = 4 << 20;
const SAMPLED_FEATURES: usize = 32;

/// Whether the first tile suggests that most rows keep their scores.
pub(super) fn are_few(job: Job, features: &[usize], native: &Native, layer_size: usize) -> bool {
    let (baseline, n_passes) = (native.baseline(), job.plan.n_passes());
    let is_small = size_of_val(baseline.values) * n_passes * features.len() <= SMALL_BYTES;
    let Some(own) = native.raw_tile(0).filter(|_| !is_small) else { return false };
    let step = features.len().div_ceil(SAMPLED_FEATURES);
    let sample: Vec<usize> = features.iter().copied().step_by(step).collect();
    let sample = &sample[layers(job.features, &sample, layer_size).swap_remove(0)];
    let (rows, mut donors) = (Rows::counting(0, baseline.n_rows), Donors::default());
    donors.fill(job.plan, sample, 0..1, &rows);
    let mut n_moved = 0;
    Current::default().predictor(job, native, sample).swap_raw(&rows, &donors, |_, raw| {
        n_moved += dispatch!(native.level(), simd => moved_lanes(simd, own, raw, 1)).count_ones();
    });
    2 * (n_moved as usize) < sample.len() * TILE
}

/// The lanes in which an output differs. Those of `raw` lie `stride` apart.
#[inline(always)]
fn moved_lanes<S: Simd>(simd: S, own: &[Lanes], raw: &[Lanes], stride: usize) -> u64 {
    let mut moved = 0;
    for (output, own) in own.iter().enumerate() {
        moved |= unequal(simd, own, &raw[output * stride]);
    }
    moved
}

/// The rows of one pass whose raw scores differ from the baseline's, in no particular order.
#[derive(Default)]
pub(super) struct Moves {
    rows: Vec<u32>,
    /// All outputs of one row after another.
    raw: Vec<f64>,
}

impl Moves {
    /// What a pass takes if it moves every row.
    pub(super) fn most_bytes(native: &Native) -> usize {
        let engine = native.engine();
        let row_bytes = size_of::<u32>() + engine.n_outputs() * size_of::<f64>();
        size_of::<Self>() + engine.n_rows() * row_bytes
    }

    /// Reserving the most that a pass can take avoids copies, and untouched pages cost nothing.
    pub(super) fn clear(&mut self, native: &Native) {
        self.rows.clear();
        self.rows.reserve_exact(native.engine().n_rows());
        self.raw.clear();
        self.raw.reserve_exact(native.engine().n_rows() * native.engine().n_outputs());
    }

    /// Adds to each pass its raw scores for the tile of rows from `start` on.
    pub(super) fn add(passes: &mut [Self], native: &Native, start: usize, raw: &[Lanes]) {
        let own = native.raw_tile(start / TILE).expect("moves are held only beside raw scores");
        let in_rows = u64::MAX >> (start + TILE).saturating_sub(native.engine().n_rows());
        dispatch!(native.level(), simd => Self::add_with(simd, passes, (start, in_rows), own, raw));
    }

    #[simd]
    fn add_with<S: Simd>(
        simd: S,
        passes: &mut [Self],
        (start, in_rows): (usize, u64),
        own: &[Lanes],
        raw: &[Lanes],
    ) {
        let n_passes = passes.len();
        for (pass, moves) in passes.iter_mut().enumerate() {
            let mut moved = in_rows & moved_lanes(simd, own, &raw[pass..], n_passes);
            while moved != 0 {
                let lane = moved.trailing_zeros() as usize % TILE;
                moves.rows.push((start + lane) as u32);
                moves.raw.extend((0..own.len()).map(|output| raw[output * n_passes + pass][lane]));
                moved &= moved - 1;
            }
        }
    }
}

/// One thread's space for turning [`Moves`] into a whole pass.
#[derive(Default)]
pub(super) struct Unpacker {
    values: Vec<f64>,
    raw: Vec<Lanes>,
    linked: Vec<Lanes>,
}

impl Unpacker {
    pub(super) fn unpack(&mut self, moves: &Moves, native: &Native) -> Pass<'_> {
        let (Pass { values, n_rows }, n_outputs) = (native.baseline(), native.engine().n_outputs());
        values.clone_into(&mut self.values);
        for (rows, raw) in moves.rows.chunks(TILE).zip(moves.raw.chunks(TILE * n_outputs)) {
            self.raw.resize(n_outputs, Lanes::default());
            for (output, lanes) in self.raw.iter_mut().enumerate() {
                for (lane, outputs) in lanes.iter_mut().zip(raw.chunks_exact(n_outputs)) {
                    *lane = outputs[output];
                }
            }
            let channels = native.link(&mut self.raw, 1, &mut self.linked);
            for (values, lanes) in self.values.chunks_exact_mut(n_rows).zip(channels) {
                rows.iter().zip(lanes.iter()).for_each(|(&row, &new)| values[row as usize] = new);
            }
        }
        Pass { values: &self.values, n_rows }
    }
}
