//! How both of `CatBoost`'s formats become trees.

use crate::Result;
use crate::engines::trees::{Builder, Node, Reading, Test};

/// The library's own limit.
pub(super) const MAX_DEPTH: usize = 16;

/// A test as the library makes it: a column, its border, and whether missing values go left.
pub(super) type Border = (usize, f32, bool);

pub(super) fn builder(n_columns: usize, biases: Vec<f64>) -> Result<Builder> {
    let width = biases.len();
    Builder::new(n_columns, biases, width, Reading { float32: true, ..Reading::default() })
}

pub(super) fn node_of((column, border, missing_left): Border, children: [usize; 2]) -> Node {
    Node { column, test: Test::AtMost(border.into()), missing_left, children }
}

/// Level `k` sets bit `k` of a leaf's index. `value` counts through the leaves' values in turn.
pub(super) fn add_symmetric(
    builder: &mut Builder,
    levels: &[Border],
    value: impl Fn(usize) -> f64,
) -> Result<()> {
    // Nodes are numbered as in a heap, with the last level at the root.
    let (n_inner, width) = ((1 << levels.len()) - 1, builder.width());
    let node = |node: usize| {
        let level = levels.iter().rev().nth((node + 1).ilog2() as usize);
        Ok(level.map(|&border| node_of(border, [2 * node + 1, 2 * node + 2])))
    };
    builder.add_tree(0, 2 * n_inner + 1, node, |node, at| value((node - n_inner) * width + at))
}
