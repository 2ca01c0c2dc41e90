//! Sums a feature's effects up against the residuals of y, the predictions and the anchors.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::effects::{BLOCK_LIMIT, Effects, FEWEST_ROWS, N_PASSES, split};
use super::{BLOCK, blocks_of_eight};
use crate::Result;
use crate::donors::Plan;
use crate::error::require;
use crate::lanes::{Lanes, Level, TILE};
use crate::parallel::Workers;
use crate::run::Source;
use crate::run::sweep::{Reducer, Swaps, Tile, each_tile, sweep};

/// What effects are multiplied with. Outputs lie one after another, each with all of its rows.
#[derive(Clone, Copy)]
pub struct Basis<'a> {
    /// What the anchors leave of y.
    pub residuals: &'a [f64],
    pub predictions: &'a [f64],
    /// The main effects of all anchors, for one output and row after another.
    pub anchors: &'a [f64],
    /// Each row's effects are first multiplied by this.
    pub scales: &'a [f64],
    /// Each row's group, below `n_groups`. It is not read if there are none.
    pub groups: &'a [u32],
    pub n_groups: usize,
}

/// One feature's sums.
#[derive(Clone, Debug, PartialEq)]
pub struct Products {
    pub main: EffectSums,
    pub joint: EffectSums,
    /// The product of the two effects.
    pub main_with_joint: f64,
}

/// The sums of one kind of effect. Every product is summed over rows and outputs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EffectSums {
    pub with_itself: f64,
    pub with_predictions: f64,
    pub with_residuals: f64,
    /// The variance of `with_residuals` if the effects were shuffled inside each block.
    pub variance: f64,
    pub third_cumulant: f64,
    /// The variance as the rows' own products show it, which allows for uneven noise.
    pub own_variance: f64,
    pub with_anchors: Vec<f64>,
    /// For each output, the product with the scales.
    pub with_scales: Vec<f64>,
    /// The part of `with_residuals` that comes from each group.
    pub by_group: Vec<f64>,
}

/// Returns each feature's sums.
pub fn products(
    swaps: &Swaps,
    source: Source,
    basis: Basis,
    workers: &Workers,
) -> Result<Vec<Products>> {
    require!(swaps.n_passes() == N_PASSES, "effects need all seven passes");
    let multiplier = Multiplier::new(basis, swaps.n_rows(), workers.level())?;
    require!(multiplier.n_outputs == swaps.n_outputs(), "each prediction needs a residual");
    sweep(swaps, source, &multiplier, workers)
}

/// Like [`products`] for effects that are already known, each with a basis of its own.
pub fn products_of_effects(
    plan: &Plan,
    features: &[(Effects<&[f64]>, Basis)],
    workers: &Workers,
) -> Result<Vec<Products>> {
    let (blocks, n_rows, level) = (blocks_of_eight(plan)?, plan.n_rows(), workers.level());
    let positions: Vec<u32> = (0..n_rows as u32).collect();
    workers.map(features.len(), |feature, _| {
        let (Effects { main, joint }, basis) = features[feature];
        let multiplier = Multiplier::new(basis, n_rows, level)?;
        let len = basis.residuals.len();
        require!(main.len() == len && joint.len() == len, "each effect needs a residual");
        let mut series = multiplier.series();
        let n_shared = series.len();
        series.extend(main.chunks(n_rows).chain(joint.chunks(n_rows)));
        let (mut sums, mut effects) = (multiplier.start(), Vec::new());
        each_tile(blocks, &positions, &series, |tile| {
            tile.series[n_shared..].clone_into(&mut effects);
            let (main, joint) = effects.split_at_mut(multiplier.n_outputs);
            dispatch!(level, simd => multiplier.add_effects(simd, &mut sums, tile, main, joint));
            Ok(())
        })?;
        Ok(sums)
    })
}

struct Multiplier<'a> {
    basis: Basis<'a>,
    n_rows: usize,
    n_outputs: usize,
    n_anchors: usize,
    level: Level,
}

impl<'a> Multiplier<'a> {
    fn new(basis: Basis<'a>, n_rows: usize, level: Level) -> Result<Self> {
        let len = basis.residuals.len();
        require!(
            len > 0
                && len.is_multiple_of(n_rows)
                && basis.predictions.len() == len
                && basis.anchors.len().is_multiple_of(len)
                && basis.scales.len() == n_rows,
            "the residuals, predictions, anchors and scales do not describe the same rows"
        );
        let is_group = |&group: &u32| (group as usize) < basis.n_groups;
        require!(
            basis.n_groups == 0
                || basis.groups.len() == n_rows && basis.groups.iter().all(is_group),
            "each row needs one of the {} groups",
            basis.n_groups
        );
        let (n_outputs, n_anchors) = (len / n_rows, basis.anchors.len() / len);
        Ok(Self { basis, n_rows, n_outputs, n_anchors, level })
    }

    #[simd]
    fn add_effects<S: Simd>(
        &self,
        _: S,
        sums: &mut Products,
        tile: &Tile,
        main: &mut [Lanes],
        joint: &mut [Lanes],
    ) {
        let scales = &tile.series[0];
        for (main, joint) in main.iter_mut().zip(joint.iter_mut()) {
            main.update(|lane, effect| effect * scales[lane]);
            joint.update(|lane, effect| effect * scales[lane]);
            sums.main_with_joint += dot(main, joint);
        }
        self.add_effect(&mut sums.main, tile, main);
        self.add_effect(&mut sums.joint, tile, joint);
    }

    #[inline(always)]
    fn add_effect(&self, sums: &mut EffectSums, tile: &Tile, effects: &[Lanes]) {
        let scales = &tile.series[0];
        let residuals = &tile.series[1..][..self.n_outputs];
        let predictions = &tile.series[1 + self.n_outputs..][..self.n_outputs];
        let mut own = Lanes::splat(0.0);
        for (output, effects) in effects.iter().enumerate() {
            own.update(|lane, sum| sum + residuals[output][lane] * effects[lane]);
            sums.with_itself += dot(effects, effects);
            sums.with_predictions += dot(effects, &predictions[output]);
            sums.with_scales[output] += dot(effects, scales);
            self.project(&mut sums.with_anchors, tile, output, effects);
        }
        sums.with_residuals += dot(&own, &Lanes::splat(1.0));
        if self.basis.n_groups > 0 {
            for lane in 0..tile.len {
                sums.by_group[self.basis.groups[tile.rows[lane] as usize] as usize] += own[lane];
            }
        }

        let mut powers = Powers::<BLOCK>::new(BLOCK);
        for first in (0..tile.n_regular).step_by(BLOCK) {
            powers.add_block(residuals, effects, &own, first, BLOCK);
        }
        powers.add_to(sums);
        for lanes in tile.irregular.iter().filter(|lanes| lanes.len() >= FEWEST_ROWS) {
            let mut powers = Powers::<BLOCK_LIMIT>::new(lanes.len());
            powers.add_block(residuals, effects, &own, lanes.start, lanes.len());
            powers.add_to(sums);
        }
    }

    /// Adds the products with all anchors, which lie side by side and so fill the vector lanes.
    #[inline(always)]
    fn project(&self, sums: &mut [f64], tile: &Tile, output: usize, effects: &Lanes) {
        let anchors_of = |lane: usize| {
            let row = output * self.n_rows + tile.rows[lane] as usize;
            &self.basis.anchors[row * self.n_anchors..][..sums.len()]
        };
        // Four rows at a time save three of four writes.
        let mut fours: [[&[f64]; 4]; TILE / 4] = Default::default();
        for lane in 0..TILE {
            fours[lane / 4][lane % 4] = anchors_of(lane);
        }
        for (anchors, effects) in fours.iter().zip(effects.as_chunks::<4>().0) {
            if *effects == [0.0; 4] {
                continue;
            }
            let [a, b, c, d] = anchors.map(|anchors| &anchors[..sums.len()]);
            for at in 0..sums.len() {
                sums[at] += (effects[0] * a[at] + effects[1] * b[at])
                    + (effects[2] * c[at] + effects[3] * d[at]);
            }
        }
    }
}

impl Reducer for Multiplier<'_> {
    type Sums = Products;

    fn series(&self) -> Vec<&[f64]> {
        let Basis { scales, residuals, predictions, .. } = self.basis;
        [scales, residuals, predictions].iter().flat_map(|each| each.chunks(self.n_rows)).collect()
    }

    fn start(&self) -> Products {
        let none = EffectSums {
            with_anchors: vec![0.0; self.n_anchors],
            with_scales: vec![0.0; self.n_outputs],
            by_group: vec![0.0; self.basis.n_groups],
            ..EffectSums::default()
        };
        Products { main: none.clone(), joint: none, main_with_joint: 0.0 }
    }

    fn add(&self, sums: &mut Products, tile: &Tile, changes: &mut [Lanes]) {
        dispatch!(self.level, simd => {
            let (main, joint) = split(simd, tile, changes);
            self.add_effects(simd, sums, tile, main, joint);
        });
    }
}

/// Sums of powers of h(i, j), the residual of row i times the effect of row j, over blocks of
/// `len` rows. There is one sum for each j, so that they fill vector lanes.
struct Powers<const WIDTH: usize> {
    len: f64,
    squares: [f64; WIDTH],
    cubes: [f64; WIDTH],
    own_squares: [f64; WIDTH],
}

impl<const WIDTH: usize> Powers<WIDTH> {
    #[inline(always)]
    fn new(len: usize) -> Self {
        let zeros = [0.0; WIDTH];
        Self { len: len as f64, squares: zeros, cubes: zeros, own_squares: zeros }
    }

    /// `own` holds h(i, i).
    #[inline(always)]
    fn add_block(
        &mut self,
        residuals: &[Lanes],
        effects: &[Lanes],
        own: &Lanes,
        first: usize,
        len: usize,
    ) {
        let mut table = [[0.0; WIDTH]; WIDTH];
        for (residuals, effects) in residuals.iter().zip(effects) {
            let (residuals, effects) =
                (&residuals[first..first + len], &effects[first..first + len]);
            for i in 0..len {
                for j in 0..len {
                    table[i][j] += residuals[i] * effects[j];
                }
            }
        }
        for i in 0..len {
            for j in 0..len {
                let square = table[i][j] * table[i][j];
                self.squares[j] += square;
                self.cubes[j] += square * table[i][j];
            }
        }
        for (sum, own) in self.own_squares.iter_mut().zip(&own[first..first + len]) {
            *sum += own * own;
        }
    }

    /// The factors are those of the permutation moments of a table whose rows and columns add up
    /// to zero, as in [`crate::inference::table`].
    #[inline(always)]
    fn add_to(&self, sums: &mut EffectSums) {
        let (len, total) = (self.len, |each: &[f64; WIDTH]| each.iter().sum::<f64>());
        sums.variance += total(&self.squares) / (len - 1.0);
        sums.third_cumulant += total(&self.cubes) * len / ((len - 1.0) * (len - 2.0));
        sums.own_variance += total(&self.own_squares) * len / (len - 1.0);
    }
}

#[inline(always)]
fn dot(one: &Lanes, other: &Lanes) -> f64 {
    let mut sums = [0.0; BLOCK];
    for first in (0..TILE).step_by(BLOCK) {
        for lane in 0..BLOCK {
            sums[lane] += one[first + lane] * other[first + lane];
        }
    }
    ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
}
