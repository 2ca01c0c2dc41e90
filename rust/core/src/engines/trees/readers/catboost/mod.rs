//! Reads `CatBoost`'s binary format, which it writes a hundred times faster than JSON.

mod counters;
mod features;

pub use features::Column;

use self::features::Features;
use super::flatbuffer::Table;
use super::{entry, too_short};
use crate::Result;
use crate::engines::trees::{Builder, Ensemble, Reading};
use crate::error::require;

const MAGIC: &[u8] = b"CBM1";
/// The library's own limit.
const MAX_DEPTH: usize = 16;

// The numbers of the fields, in the table of the model and in that of its trees.
const TREES: usize = 1;

const WIDTH: usize = 0;
const SPLITS: usize = 1;
const SIZES: usize = 2;
const LEAVES: usize = 8;
const STEPS: usize = 10;
const LEAF_OF_NODE: usize = 11;
const SCALE: usize = 14;
const BIAS: usize = 15;
const BIASES: usize = 16;
/// Text, embeddings, and what is estimated from them.
const UNREAD: [usize; 3] = [12, 13, 18];
const N_KNOWN: usize = 19;

/// `columns` holds the column of X for each feature that the model was fitted on.
pub fn read(file: &[u8], columns: &[Column], n_columns: usize) -> Result<Ensemble> {
    let mut rest = file.strip_prefix(MAGIC).ok_or_else(too_short)?;
    let trees = next_buffer(&mut rest)?.table(TREES)?;
    require!(trees.n_fields()? <= N_KNOWN, "the model has unknown fields");
    for field in UNREAD {
        require!(trees.list::<1>(field)?.is_empty(), "it has text or embedding features");
    }
    let values = trees.list::<8>(LEAVES)?;
    let width = trees.scalar(WIDTH)?.map_or(0, u32::from_le_bytes) as usize;
    require!((1..=values.len()).contains(&width), "the model has too few leaves");
    let biases = match trees.list(BIASES)? {
        [] => vec![trees.scalar(BIAS)?.map_or(0.0, f64::from_le_bytes); width],
        biases => biases.iter().copied().map(f64::from_le_bytes).collect(),
    };
    require!(biases.len() == width, "the model's biases do not match its leaves");
    let reading = Reading { float32: true, ..Reading::default() };
    let mut builder = Builder::new(n_columns, biases, width, reading)?;
    builder.reserve(2 * values.len() / width, 0);
    let features = Features::read(trees, rest, columns, &mut builder)?;
    let leaves = Leaves { values, scale: trees.scalar(SCALE)?.map_or(1.0, f64::from_le_bytes) };
    if trees.list::<4>(STEPS)?.is_empty() {
        add_symmetric(&mut builder, trees, &features, leaves)?;
    } else {
        add_any_shape(&mut builder, trees, &features, leaves)?;
    }
    builder.finish()
}

fn next_count(file: &mut &[u8]) -> Result<usize> {
    let (count, rest) = file.split_first_chunk().ok_or_else(too_short)?;
    *file = rest;
    Ok(u32::from_le_bytes(*count) as usize)
}

/// A file holds several flat buffers, each after its length.
fn next_buffer<'a>(file: &mut &'a [u8]) -> Result<Table<'a>> {
    let len = next_count(file)?;
    Table::root(file.split_off(..len).ok_or_else(too_short)?)
}

fn index(bytes: [u8; 4]) -> usize {
    u32::from_le_bytes(bytes) as usize
}

/// The values of all leaves, with those of a leaf side by side.
#[derive(Clone, Copy)]
struct Leaves<'a> {
    values: &'a [[u8; 8]],
    scale: f64,
}

impl Leaves<'_> {
    /// NaN past the end, which the builder refuses.
    fn get(self, at: usize) -> f64 {
        self.values.get(at).map_or(f64::NAN, |&value| self.scale * f64::from_le_bytes(value))
    }
}

/// A tree has a split for each level, and level `k` sets bit `k` of a leaf's index.
fn add_symmetric(
    builder: &mut Builder,
    trees: Table,
    features: &Features,
    leaves: Leaves,
) -> Result<()> {
    let (mut splits, mut first_value, width) = (trees.list::<4>(SPLITS)?, 0, builder.width());
    for depth in trees.list(SIZES)?.iter().copied().map(index) {
        require!(depth <= MAX_DEPTH, "a tree is too deep");
        let (levels, n_inner) =
            (splits.split_off(..depth).ok_or_else(too_short)?, (1 << depth) - 1);
        let end = first_value + (width << depth);
        require!(end <= leaves.values.len(), "the model has too few leaves");
        // Nodes are numbered as in a heap, with the last level at the root.
        let node = |node: usize| {
            let level = levels.iter().rev().nth((node + 1).ilog2() as usize);
            level
                .map(|&split| features.node(index(split), [2 * node + 1, 2 * node + 2]))
                .transpose()
        };
        let value = |node, at| leaves.get(first_value + (node - n_inner) * width + at);
        builder.add_tree(0, 2 * n_inner + 1, node, value)?;
        first_value = end;
    }
    let is_whole = splits.is_empty() && first_value == leaves.values.len();
    require!(is_whole, "the model's leaves do not match its trees");
    Ok(())
}

/// A record holds a split and the step to each child. A step of zero leads to its own leaf.
fn add_any_shape(
    builder: &mut Builder,
    trees: Table,
    features: &Features,
    leaves: Leaves,
) -> Result<()> {
    let (splits, steps) = (trees.list::<4>(SPLITS)?, trees.list::<4>(STEPS)?);
    let (first_values, mut root) = (trees.list::<4>(LEAF_OF_NODE)?, 0);
    for size in trees.list(SIZES)?.iter().copied().map(index) {
        require!(root + size <= steps.len().min(first_values.len()), "a tree has too few nodes");
        // Even nodes are the records, and the odd ones their own leaves.
        let node = |node: usize| {
            let [a, b, c, d] = steps[root + node / 2];
            let steps = [[a, b], [c, d]].map(|step| usize::from(u16::from_le_bytes(step)));
            if node % 2 == 1 || steps == [0, 0] {
                return Ok(None);
            }
            let children = steps.map(|step| node + (2 * step).max(1));
            features.node(index(entry(splits, root + node / 2)?), children).map(Some)
        };
        let value = |node: usize, at| leaves.get(index(first_values[root + node / 2]) + at);
        builder.add_tree(0, 2 * size, node, value)?;
        root += size;
    }
    Ok(())
}
