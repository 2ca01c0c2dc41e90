//! Reads symmetric trees from a `.cbm` file, which is written a hundred times faster than JSON.

use super::catboost_trees::{MAX_DEPTH, add_symmetric, builder};
use super::flatbuffer::Table;
use super::{entry, too_short};
use crate::Result;
use crate::engines::trees::Ensemble;
use crate::error::require;

/// What such a file starts with. The length of its buffer follows.
pub(super) const MAGIC: &[u8] = b"CBM1";

// The numbers of the fields, in the tables of the model, of its trees and of a numeric feature.
const TREES: usize = 1;

const WIDTH: usize = 0;
const SPLITS: usize = 1;
const DEPTHS: usize = 2;
const FEATURES: usize = 5;
const LEAVES: usize = 8;
const SCALE: usize = 14;
const BIAS: usize = 15;
const BIASES: usize = 16;
/// Other kinds of feature, and the nodes of trees that are not symmetric.
const UNREAD: [usize; 8] = [4, 6, 7, 10, 11, 12, 13, 18];
const N_KNOWN: usize = 19;

const COLUMN: usize = 2;
const BORDERS: usize = 3;
const NAN_TREATMENT: usize = 5;
const NAN_IS_GREATER: [u8; 1] = [2];

pub(super) fn read(file: &[u8], columns: &[usize], n_columns: usize) -> Result<Ensemble> {
    let trees = Table::root(file.get(MAGIC.len() + 4..).ok_or_else(too_short)?)?.table(TREES)?;
    require!(trees.n_fields()? <= N_KNOWN, "the model has unknown fields");
    for field in UNREAD {
        require!(trees.list::<1>(field)?.is_empty(), "the model is not symmetric trees on numbers");
    }
    let (leaves, depths) = (trees.list::<8>(LEAVES)?, trees.list::<4>(DEPTHS)?);
    let width = trees.scalar(WIDTH)?.map_or(0, u32::from_le_bytes) as usize;
    require!((1..=leaves.len()).contains(&width), "the model has too few leaves");
    let scale = trees.scalar(SCALE)?.map_or(1.0, f64::from_le_bytes);
    let biases = match trees.list(BIASES)? {
        [] => vec![trees.scalar(BIAS)?.map_or(0.0, f64::from_le_bytes); width],
        biases => biases.iter().copied().map(f64::from_le_bytes).collect(),
    };
    require!(biases.len() == width, "the model's biases do not match its leaves");

    // A split is a position among the borders of all features, one feature after another.
    let mut borders = Vec::new();
    for feature in trees.tables(FEATURES)? {
        let feature = feature?;
        let column = feature.scalar(COLUMN)?.map_or(u32::MAX, u32::from_le_bytes) as usize;
        let missing_left = feature.scalar(NAN_TREATMENT)? != Some(NAN_IS_GREATER);
        let own = feature.list(BORDERS)?;
        // Features could all point to one long list.
        require!(borders.len() + own.len() <= file.len() / 4, "the model repeats its borders");
        borders.extend(own.iter().map(|&at| (column, f32::from_le_bytes(at), missing_left)));
    }

    let mut builder = builder(n_columns, biases)?;
    builder.reserve(2 * leaves.len() / width, 0);
    let (mut splits, mut leaves) = (trees.list::<4>(SPLITS)?, leaves);
    for &depth in depths {
        let depth = u32::from_le_bytes(depth) as usize;
        require!(depth <= MAX_DEPTH, "a tree is too deep");
        let n_values = width.saturating_mul(1 << depth);
        let levels = splits.split_off(..depth).ok_or_else(too_short)?.iter().map(|&split| {
            let (column, border, missing_left) =
                entry(&borders, u32::from_le_bytes(split) as usize)?;
            Ok((entry(columns, column)?, border, missing_left))
        });
        let values = leaves.split_off(..n_values).ok_or_else(too_short)?;
        let value = |at: usize| scale * f64::from_le_bytes(values[at]);
        add_symmetric(&mut builder, &levels.collect::<Result<Vec<_>>>()?, value)?;
    }
    require!(splits.is_empty() && leaves.is_empty(), "the model's leaves do not match its trees");
    builder.finish()
}
