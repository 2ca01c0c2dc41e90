//! Kernels that answer for a square of rows and donors, and for many sets of features at once.
//!
//! In a small tree, each feature gives a row a *code*, and the AND of all features' codes names its
//! leaf. One vector holds the codes of the eight rows and the eight donors, so the leaf for any mix
//! of their features costs a few ANDs and one look-up. Deep trees are walked instead.

mod chains;
mod codes;
mod deep_chains;
mod joins;
mod pairs;
mod units;

pub(super) use joins::joins;

use self::chains::ChainWorker;
use self::codes::Codes;
use self::deep_chains::DeepChains;
use self::pairs::PairWorker;
use self::units::Units;
use super::layer::Layer;
use super::{Prepared, Trees};
use crate::donors::{SIDE, Square};
use crate::engines::{Sets, SquareWorker};
use crate::lanes::{Lanes, Rows};

pub(super) fn worker<'a>(trees: &'a Trees, sets: Sets) -> Option<Box<dyn SquareWorker + 'a>> {
    let owners = owners(trees, sets.features())?;
    match (&trees.prepared, sets) {
        (Prepared::Masks(pieces), _) => Some(by_codes(Units::new(trees, pieces, &owners), sets)),
        (Prepared::Symmetric(levels), _) => {
            Some(by_codes(Units::new(trees, levels, &owners), sets))
        }
        (Prepared::Paths(_), Sets::Chain { .. }) => Some(Box::new(DeepChains::new(trees, owners))),
        (Prepared::Paths(_), Sets::Pairs { .. }) => None,
    }
}

fn by_codes<'a, C: Codes>(units: Units<'a, C>, sets: Sets) -> Box<dyn SquareWorker + 'a> {
    match sets {
        Sets::Chain { features } => Box::new(ChainWorker::new(units, features.len())),
        Sets::Pairs { features, pairs } => Box::new(PairWorker::new(units, features.len(), pairs)),
    }
}

/// The feature of each slot, unless a slot combines several features or a part of one.
fn owners(trees: &Trees, features: &[Vec<u32>]) -> Option<Vec<Option<usize>>> {
    if trees.ensemble.combinations.iter().any(|each| each.inputs.len() > 1) {
        return None;
    }
    let layer = Layer::new(trees, &features.iter().map(Vec::as_slice).collect::<Vec<_>>());
    Some(layer.owners.iter().map(|owner| owner.map(|(feature, _)| feature)).collect())
}

/// Fills the first lanes of each slot with the keys of the rows, and then those of the donors.
#[inline(always)]
fn load_keys(trees: &Trees, square: &Square, keys: &mut Vec<Lanes<i32>>) {
    keys.resize(trees.slots.len(), Lanes::default());
    let sides = [square.rows, square.donors];
    trees.load_keys(&Rows::from_fn(|lane| sides[lane / SIDE % 2][lane % SIDE]), keys);
}

/// Turns each output's first sum and its rise at each further step into its raw scores.
#[inline(always)]
fn add_up_steps(trees: &Trees, raw: &mut [Lanes], n_steps: usize) {
    for (steps, &intercept) in raw.chunks_mut(n_steps).zip(&trees.ensemble.intercepts) {
        let mut sums = Lanes::splat(0.0);
        for rises in steps {
            sums.update(|lane, sum| sum + rises[lane]);
            rises.update(|lane, _| sums[lane] + intercept);
        }
    }
}
