//! Cheap sums of the first passes, which pick anchors, compare models and drop hopeless features.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x8};
use fearless_simd_macros::simd;

use super::BLOCK;
use crate::Result;
use crate::error::require;
use crate::inference::table;
use crate::lanes::{Lanes, Level, TILE, load};
use crate::parallel::Workers;
use crate::run::Source;
use crate::run::sweep::{Reducer, Swaps, Tile, sweep};

/// Returns, for each feature, the sum of the squared changes of all predictions.
pub fn squared_changes(swaps: &Swaps, source: Source, workers: &Workers) -> Result<Vec<f64>> {
    let by_lane = sweep(swaps, source, &Squares(workers.level()), workers)?;
    Ok(by_lane.iter().map(|lanes| lanes.iter().sum()).collect())
}

struct Squares(Level);

impl Reducer for Squares {
    type Sums = [f64; BLOCK];

    fn start(&self) -> Self::Sums {
        [0.0; BLOCK]
    }

    fn add(&self, sums: &mut Self::Sums, _: &Tile, changes: &mut [Lanes]) {
        dispatch!(self.0, simd => add_squares(simd, sums, changes));
    }
}

#[simd]
fn add_squares<S: Simd>(simd: S, sums: &mut [f64; BLOCK], changes: &[Lanes]) {
    let mut total = f64x8::from_slice(simd, sums);
    for lanes in changes {
        let eights: [f64x8<S>; TILE / BLOCK] = load(simd, lanes);
        for eight in eights {
            total += eight * eight;
        }
    }
    total.store_slice(sums);
}

/// Returns each feature's changes in a single pass: all rows of one output after another.
pub fn first_changes(swaps: &Swaps, source: Source, workers: &Workers) -> Result<Vec<Vec<f64>>> {
    require!(swaps.n_passes() == 1, "the changes are those of a single pass");
    sweep(swaps, source, &Changes { n_rows: swaps.n_rows(), n_outputs: swaps.n_outputs() }, workers)
}

struct Changes {
    n_rows: usize,
    n_outputs: usize,
}

impl Reducer for Changes {
    type Sums = Vec<f64>;

    fn start(&self) -> Vec<f64> {
        vec![0.0; self.n_rows * self.n_outputs]
    }

    fn add(&self, kept: &mut Vec<f64>, tile: &Tile, changes: &mut [Lanes]) {
        for (kept, lanes) in kept.chunks_mut(self.n_rows).zip(changes) {
            for lane in 0..tile.len {
                kept[tile.rows[lane] as usize] = lanes[lane];
            }
        }
    }
}

/// Returns, for each feature, how much better the predictions match the `residuals` with its own
/// values than with swapped ones, and the variance and third cumulant of that over all pairings.
///
/// One pass fills tables of two rows, and three passes those of four. Only regular blocks count.
/// `residuals` holds all rows of one output after another.
pub fn look(
    swaps: &Swaps,
    source: Source,
    residuals: &[f64],
    workers: &Workers,
) -> Result<Vec<[f64; 3]>> {
    let (n_rows, n_passes) = (swaps.n_rows(), swaps.n_passes());
    require!(n_passes + 1 == table::size_for(n_passes), "{n_passes} passes fill no table");
    require!(residuals.len() == n_rows * swaps.n_outputs(), "each prediction needs a residual");
    sweep(swaps, source, &Look { residuals, n_rows, level: workers.level() }, workers)
}

struct Look<'a> {
    residuals: &'a [f64],
    n_rows: usize,
    level: Level,
}

impl Reducer for Look<'_> {
    type Sums = [f64; 3];

    fn series(&self) -> Vec<&[f64]> {
        self.residuals.chunks(self.n_rows).collect()
    }

    fn start(&self) -> [f64; 3] {
        [0.0; 3]
    }

    fn add(&self, sums: &mut [f64; 3], tile: &Tile, changes: &mut [Lanes]) {
        let moments = dispatch!(self.level, simd => table_moments(simd, tile, changes));
        for (sum, moment) in sums.iter_mut().zip(moments) {
            *sum += moment;
        }
    }
}

/// The moments of the table whose loss is minus the residual times the prediction.
#[simd]
fn table_moments<S: Simd>(simd: S, tile: &Tile, changes: &mut [Lanes]) -> [f64; 3] {
    let n_passes = changes.len() / tile.series.len();
    let (losses, other_outputs) = changes.split_at_mut(n_passes);
    for (pass, losses) in losses.iter_mut().enumerate() {
        losses.update(|lane, change| -change * tile.series[0][lane]);
        for (passes, residuals) in other_outputs.chunks(n_passes).zip(&tile.series[1..]) {
            losses.update(|lane, loss| loss - passes[pass][lane] * residuals[lane]);
        }
        if tile.n_regular < TILE {
            losses[tile.n_regular..].fill(0.0);
        }
    }
    table::moments(simd, losses)
}
