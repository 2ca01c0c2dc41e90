//! Reads trees whose nodes are rows of parallel arrays, as scikit-learn keeps them.

use ndarray::{ArrayView1, ArrayView2};

use crate::Result;
use crate::engines::trees::{Builder, Node, Test};
use crate::error::require;

/// The nodes of some trees, one tree after another. Children count from their tree's root.
pub struct NodeArrays<'a> {
    /// Each tree's number of nodes, and the first output that it feeds.
    pub trees: &'a [(usize, usize)],
    /// Not above zero at a leaf.
    pub left: ArrayView1<'a, i64>,
    pub right: ArrayView1<'a, i64>,
    pub column: ArrayView1<'a, i64>,
    /// Values up to this go left.
    pub threshold: ArrayView1<'a, f64>,
    pub missing_left: ArrayView1<'a, u8>,
    pub value: ArrayView2<'a, f64>,
    /// Each node's row of the bit sets, or a negative number. Categories in the set go left.
    pub categories: Option<(ArrayView1<'a, i64>, ArrayView2<'a, u32>)>,
}

impl NodeArrays<'_> {
    pub fn add_to(&self, builder: &mut Builder) -> Result<()> {
        let n_nodes: usize = self.trees.iter().map(|(len, _)| len).sum();
        let lengths = [&self.left, &self.right, &self.column].map(ArrayView1::len);
        require!(
            lengths == [n_nodes; 3]
                && [self.threshold.len(), self.missing_left.len()] == [n_nodes; 2]
                && self.value.dim() == (n_nodes, builder.width())
                && self.categories.is_none_or(|(index, sets)| {
                    index.len() == n_nodes && index.iter().all(|&set| set < sets.nrows() as i64)
                }),
            "the arrays of a tree differ in shape"
        );
        let mut root = 0;
        for &(len, first_output) in self.trees {
            let value = |node: usize, output: usize| self.value[[root + node, output]];
            builder.add_tree(first_output, len, |node| Ok(self.node(root + node)), value)?;
            root += len;
        }
        Ok(())
    }

    #[inline]
    fn node(&self, at: usize) -> Option<Node> {
        (self.left[at] > 0).then(|| Node {
            column: self.column[at] as usize,
            test: match &self.categories {
                Some((index, sets)) if index[at] >= 0 => {
                    Test::among_bits(sets.row(index[at] as usize))
                }
                _ => Test::AtMost(self.threshold[at]),
            },
            missing_left: self.missing_left[at] != 0,
            children: [self.left[at] as usize, self.right[at] as usize],
        })
    }
}
