//! Splits a block's table of predictions into a feature's main and joint effects.
//!
//! Entry (i, j) of the table is the prediction for row i with the feature of row j. Off the
//! diagonal it is fitted, by least squares, as a term for the row plus a term for the donor.
//!
//! - The *main effect* is the donor's term. It never reads a row together with its own value, so it
//!   is unrelated to y whenever the feature is, whatever the model does to swapped rows.
//! - The *joint effect* is what that fit leaves on the diagonal. It is zero for an additive model.
//!
//! Both add up to zero in every block.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::BLOCK;
use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, Level, TILE};
use crate::parallel::Workers;
use crate::run::Source;
use crate::run::sweep::{Reducer, Swaps, Tile, sweep};

pub(super) const N_PASSES: usize = BLOCK - 1;
/// No block holds this many rows.
pub(super) const BLOCK_LIMIT: usize = 2 * BLOCK;
/// Two rows cannot tell a term for the row from one for the donor. Their effects are zero.
pub(super) const FEWEST_ROWS: usize = 3;

/// One feature's effects: all rows of the first output, then of the second, and so on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Effects<Values = Vec<f64>> {
    pub main: Values,
    pub joint: Values,
}

/// Returns each feature's effects on every row.
pub fn effects(swaps: &Swaps, source: Source, workers: &Workers) -> Result<Vec<Effects>> {
    require!(swaps.n_passes() == N_PASSES, "effects need all seven passes");
    let (n_rows, n_outputs) = (swaps.n_rows(), swaps.n_outputs());
    sweep(swaps, source, &Keep { n_rows, n_outputs, level: workers.level() }, workers)
}

struct Keep {
    n_rows: usize,
    n_outputs: usize,
    level: Level,
}

impl Reducer for Keep {
    type Sums = Effects;

    fn start(&self) -> Effects {
        let len = self.n_rows * self.n_outputs;
        Effects { main: vec![0.0; len], joint: vec![0.0; len] }
    }

    fn add(&self, effects: &mut Effects, tile: &Tile, changes: &mut [Lanes]) {
        let (main, joint) = dispatch!(self.level, simd => split(simd, tile, changes));
        for (kept, outputs) in [(&mut effects.main, main), (&mut effects.joint, joint)] {
            for (kept, lanes) in kept.chunks_mut(self.n_rows).zip(outputs) {
                for lane in 0..tile.len {
                    kept[tile.rows[lane] as usize] = lanes[lane];
                }
            }
        }
    }
}

/// Overwrites the seven passes of each output, and returns the outputs' main and joint effects.
#[simd]
pub(super) fn split<'a, S: Simd>(
    _: S,
    tile: &Tile,
    changes: &'a mut [Lanes],
) -> (&'a mut [Lanes], &'a mut [Lanes]) {
    let n_outputs = changes.len() / N_PASSES;
    // Output k is written to places 2k and 2k + 1, whose own passes have been read by then.
    for output in 0..n_outputs {
        let passes = &changes[output * N_PASSES..][..N_PASSES];
        let (mut main, mut joint) = of_regular_blocks(passes);
        main[tile.n_regular..].fill(0.0);
        joint[tile.n_regular..].fill(0.0);
        for lanes in tile.irregular.iter().filter(|lanes| lanes.len() >= FEWEST_ROWS) {
            let (main, joint) = (&mut main[lanes.clone()], &mut joint[lanes.clone()]);
            of_irregular_block(|pass, row| passes[pass][lanes.start + row], main, joint);
        }
        (changes[2 * output], changes[2 * output + 1]) = (main, joint);
    }
    let (pairs, free) = changes.split_at_mut(2 * n_outputs);
    let (main, joint) = free[..2 * n_outputs].split_at_mut(n_outputs);
    for output in 0..n_outputs {
        (main[output], joint[output]) = (pairs[2 * output], pairs[2 * output + 1]);
    }
    (main, joint)
}

/// With the whole table the fit has a closed form, in the sums over each row and each donor.
#[inline(always)]
fn of_regular_blocks(passes: &[Lanes]) -> (Lanes, Lanes) {
    let (mut main, mut joint) = (Lanes::default(), Lanes::default());
    for first in (0..TILE).step_by(BLOCK) {
        let mut sums = TableSums::default();
        sums.add::<1>(passes, first);
        sums.add::<2>(passes, first);
        sums.add::<3>(passes, first);
        sums.add::<4>(passes, first);
        sums.add::<5>(passes, first);
        sums.add::<6>(passes, first);
        sums.add::<7>(passes, first);
        let TableSums { as_row, as_donor } = sums;
        let total: f64 = as_row.iter().sum();
        for at in 0..BLOCK {
            main[first + at] = (7.0 * as_donor[at] + as_row[at] - total) * (1.0 / 48.0);
            joint[first + at] = (0.25 * total - as_donor[at] - as_row[at]) * (1.0 / 6.0);
        }
    }
    (main, joint)
}

/// For each row of a regular block, the changes that it got and those that it caused.
#[derive(Default)]
struct TableSums {
    as_row: [f64; BLOCK],
    as_donor: [f64; BLOCK],
}

impl TableSums {
    /// Adds the pass that pairs each position with itself XOR `FLIP`. A constant makes that one
    /// shuffle.
    #[inline(always)]
    fn add<const FLIP: usize>(&mut self, passes: &[Lanes], first: usize) {
        let changes = &passes[FLIP - 1][first..first + BLOCK];
        for at in 0..BLOCK {
            self.as_row[at] += changes[at];
            self.as_donor[at] += changes[at ^ FLIP];
        }
    }
}

/// In pass k of an irregular block, the donor lies k + 1 rows further on, around the block.
fn of_irregular_block(change: impl Fn(usize, usize) -> f64, main: &mut [f64], joint: &mut [f64]) {
    let (len, n_passes) = (main.len(), distinct_passes(main.len()));
    let donor = |pass: usize, row: usize| (row + pass + 1) % len;
    let mean =
        |value: &dyn Fn(usize) -> f64| (0..n_passes).map(value).sum::<f64>() / n_passes as f64;

    // What each donor caused, beyond the mean change of the rows that it went to.
    let mut caused = [0.0; BLOCK_LIMIT];
    for row in 0..len {
        let usual = mean(&|pass| change(pass, row));
        for pass in 0..n_passes {
            caused[donor(pass, row)] += change(pass, row) - usual;
        }
    }
    let solution = &SOLUTIONS[len];
    for row in 0..len {
        main[row] = (0..len).map(|step| solution[step] * caused[(row + step) % len]).sum();
    }
    for row in 0..len {
        // The diagonal holds no change, so what is left there is minus the fit.
        joint[row] = -main[row] - mean(&|pass| change(pass, row) - main[donor(pass, row)]);
    }
    let centre = joint.iter().sum::<f64>() / len as f64;
    for value in joint {
        *value -= centre;
    }
}

/// Later passes of a small block repeat the first ones.
fn distinct_passes(len: usize) -> usize {
    N_PASSES.min(len.saturating_sub(1))
}

/// For each length of block, the first row of the inverse of the fit's normal equations.
///
/// With K passes and N the matrix that marks each row's donors, they are K − NᵀN/K. That is
/// circulant, so its eigenvectors are waves around the block. The constant wave is left out, which
/// makes the solution add up to zero.
static SOLUTIONS: LazyLock<[[f64; BLOCK_LIMIT]; BLOCK_LIMIT]> = LazyLock::new(|| {
    let mut solutions = [[0.0; BLOCK_LIMIT]; BLOCK_LIMIT];
    for len in FEWEST_ROWS..BLOCK_LIMIT {
        let n_passes = distinct_passes(len) as f64;
        for wave in 1..len {
            let angle = TAU * wave as f64 / len as f64;
            let gain = (n_passes * angle / 2.0).sin() / (angle / 2.0).sin();
            let eigenvalue = n_passes - gain * gain / n_passes;
            for step in 0..len {
                solutions[len][step] += (angle * step as f64).cos() / (eigenvalue * len as f64);
            }
        }
    }
    solutions
});

#[cfg(test)]
mod tests {
    use super::*;
    use crate::donors::{Blocks, Plan};
    use crate::run::sweep::each_tile;

    /// If a prediction is a term for the row plus a term for the donor, the main effect is the
    /// second, centred in its block, and nothing is joint.
    #[test]
    fn an_additive_table_gives_back_its_terms() {
        let term = |row: u32| f64::from(row * row % 11);
        for n_rows in FEWEST_ROWS..150 {
            let blocks = vec![Blocks::random(n_rows, BLOCK, 0).unwrap()];
            let plan = Plan::blocks(blocks, N_PASSES).unwrap();
            let (blocks, positions) =
                (plan.blocks_of(0).unwrap(), (0..n_rows as u32).collect::<Vec<_>>());
            let sums = blocks.sums(|row| term(row as u32));
            let check = |tile: &Tile| {
                let pass = |pass| {
                    let donors = plan.all_donors(0, pass);
                    Lanes::from_fn(|at| term(donors[tile.rows[at] as usize]) - term(tile.rows[at]))
                };
                let mut changes: Vec<_> = (0..N_PASSES).map(pass).collect();
                let (main, joint) =
                    dispatch!(Level::new(), simd => split(simd, tile, &mut changes));
                for (lane, &row) in tile.rows[..tile.len].iter().enumerate() {
                    let block = blocks.of_row(row as usize);
                    let centred = term(row) - sums[block] / blocks.span(block).len() as f64;
                    assert!((main[0][lane] - centred).abs() < 1e-12, "{n_rows} rows");
                    assert!(joint[0][lane].abs() < 1e-12, "{n_rows} rows");
                }
                Ok(())
            };
            each_tile(blocks, &positions, &[], check).unwrap();
        }
    }
}
