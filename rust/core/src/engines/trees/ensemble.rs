//! The one tree format, free of any library, and the builder that validates it.

use std::ops::Range;

use xxhash_rust::xxh3::Xxh3;

use super::combinations::Combination;
use super::keys::{Code, Encoder, Reading, Test, float32_key};
use super::split::Split;
use crate::Result;
use crate::error::require;

/// Marks a reference to a leaf. Without it, a reference is the index of a split.
pub(super) const LEAF: u32 = 1 << 31;
/// Splits and leaves are counted below this, which leaves the kernels a spare bit.
pub(super) const MAX_NODES: usize = 1 << 30;
/// Deeper trees take the path kernel, which gains nothing from keys that are ranks.
const MOST_DEPTH_FOR_RANKS: usize = 12;

/// A split as a library describes it.
pub struct Node {
    pub column: usize,
    pub test: Test,
    pub missing_left: bool,
    /// The library's own indices of the left and the right child.
    pub children: [usize; 2],
}

/// Splits are stored parents first, and leaves from left to right.
pub(super) struct Tree {
    pub(super) root: u32,
    pub(super) first_output: usize,
    pub(super) splits: Range<usize>,
    pub(super) leaves: Range<usize>,
}

/// Trees whose leaves add up, in order and after the intercepts, to raw scores.
pub struct Ensemble {
    pub(super) trees: Vec<Tree>,
    pub(super) splits: Vec<Split>,
    /// `width` values for each leaf, which feed consecutive outputs.
    pub(super) leaves: Vec<f64>,
    pub(super) width: usize,
    pub(super) intercepts: Vec<f64>,
    pub(super) float32_sums: bool,
    /// Bit sets over the keys of categorical columns.
    pub(super) sets: Vec<u32>,
    /// The most splits on any path.
    pub(super) depth: usize,
    pub(super) encoder: Encoder,
    /// Further columns, which are numbered after those of the input.
    pub(super) combinations: Vec<Combination>,
    /// A hash of the model as it was read.
    pub(super) fingerprint: u64,
}

impl Ensemble {
    /// How the input must be encoded for these trees.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    pub fn n_outputs(&self) -> usize {
        self.intercepts.len()
    }

    pub(super) fn leaf(&self, leaf: usize) -> &[f64] {
        &self.leaves[leaf * self.width..][..self.width]
    }

    #[inline(always)]
    pub(super) fn in_set(&self, split: &Split, key: i32) -> bool {
        self.sets[split.threshold as usize + key as usize / 32] >> (key % 32) & 1 == 1
    }

    fn hash(&self) -> u64 {
        let mut hash = Xxh3::new();
        for splits in self.splits.chunks(1024) {
            let words = |split: &Split| {
                [split.threshold as u32, split.slot, split.children[0], split.children[1]]
            };
            let bytes: Vec<_> =
                splits.iter().map(|split| words(split).map(u32::to_le_bytes)).collect();
            hash.update(bytes.as_flattened().as_flattened());
        }
        for values in self.leaves.chunks(1024).chain(self.encoder.cuts()).chain([&*self.intercepts])
        {
            let bytes: Vec<_> = values.iter().map(|value| value.to_le_bytes()).collect();
            hash.update(bytes.as_flattened());
        }
        for word in &self.sets {
            hash.update(&word.to_le_bytes());
        }
        hash.digest()
    }
}

/// Collects trees into an [`Ensemble`], checking every index once.
pub struct Builder {
    ensemble: Ensemble,
    /// The tests that become keys only once all trees are known, each with its split.
    pending: Vec<(usize, Test)>,
}

impl Builder {
    /// An ensemble with one output for each intercept, whose leaves hold `width` values.
    pub fn new(
        n_columns: usize,
        intercepts: Vec<f64>,
        width: usize,
        reading: Reading,
    ) -> Result<Self> {
        require!(
            !intercepts.is_empty() && intercepts.len().is_multiple_of(width),
            "leaves of {width} values cannot feed {} outputs",
            intercepts.len()
        );
        require!(n_columns < 1 << 26, "the model has {n_columns} columns");
        let ensemble = Ensemble {
            trees: Vec::new(),
            splits: Vec::new(),
            leaves: Vec::new(),
            width,
            intercepts,
            float32_sums: false,
            sets: Vec::new(),
            depth: 0,
            encoder: Encoder::new(n_columns, reading),
            combinations: Vec::new(),
            fingerprint: 0,
        };
        Ok(Self { ensemble, pending: Vec::new() })
    }

    pub(super) fn width(&self) -> usize {
        self.ensemble.width
    }

    /// Makes room for trees with this many nodes in all.
    pub fn reserve(&mut self, n_nodes: usize, n_trees: usize) {
        self.ensemble.splits.reserve_exact(n_nodes / 2);
        self.ensemble.leaves.reserve_exact((n_nodes / 2 + n_trees) * self.ensemble.width);
    }

    /// Says that the model rounds its sums to single precision after each tree.
    pub fn sum_in_float32(&mut self) {
        self.ensemble.float32_sums = true;
    }

    /// Says that a zero in this column counts as missing.
    pub fn treat_zero_as_missing(&mut self, column: usize) {
        self.ensemble.encoder.treat_zero_as_missing(column);
    }

    /// Returns the combination's column, which splits test with [`Test::KeyAtMost`].
    pub(super) fn add_combination(&mut self, combination: Combination) -> usize {
        self.ensemble.combinations.push(combination);
        self.ensemble.encoder.n_columns() + self.ensemble.combinations.len() - 1
    }

    /// Adds a split without children, and returns its index.
    #[inline(always)]
    pub(super) fn add_split(&mut self, node: Node) -> Result<usize> {
        let Node { column, test, missing_left, .. } = node;
        let Ensemble { splits, encoder, combinations, .. } = &mut self.ensemble;
        let is_combination = column.wrapping_sub(encoder.n_columns()) < combinations.len();
        if !(is_combination && matches!(test, Test::KeyAtMost(_))) {
            encoder.note(column, &test)?;
        }
        let mut threshold = 0;
        match test {
            Test::KeyAtMost(key) => threshold = key,
            Test::AtMost(limit) if encoder.in_float32() => threshold = float32_key(limit),
            test => self.pending.push((splits.len(), test)),
        }
        let slot = 2 * column as u32 + u32::from(missing_left);
        splits.push(Split { threshold, slot, children: [0; 2] });
        Ok(splits.len() - 1)
    }

    /// Adds the tree that is reachable from node 0 and feeds outputs from `first_output` on.
    ///
    /// `node` describes a split or gives `None` for a leaf. `value` takes a leaf's node and an
    /// index below the width. Both are only asked about nodes below `n_nodes`.
    pub fn add_tree(
        &mut self,
        first_output: usize,
        n_nodes: usize,
        node: impl Fn(usize) -> Result<Option<Node>>,
        value: impl Fn(usize, usize) -> f64,
    ) -> Result<()> {
        let width = self.ensemble.width;
        let (first_split, first_leaf) =
            (self.ensemble.splits.len(), self.ensemble.leaves.len() / width);
        require!(
            first_output.is_multiple_of(width) && first_output < self.ensemble.n_outputs(),
            "a tree feeds output {first_output}, which the model does not have"
        );
        require!(first_leaf + n_nodes < MAX_NODES, "the model has too many nodes");
        let (mut root, mut next_leaf) = (0, first_leaf);
        let mut visits = 0..n_nodes;
        // Each entry: a node, its depth, and its parent with the side that it hangs on.
        let mut stack = vec![(0, 0, None::<(usize, usize)>)];
        while let Some((index, level, parent)) = stack.pop() {
            require!(index < n_nodes && visits.next().is_some(), "the nodes do not form a tree");
            let reference = if let Some(node) = node(index)? {
                let (children, at) = (node.children, self.add_split(node)?);
                stack.push((children[1], level + 1, Some((at, 1))));
                stack.push((children[0], level + 1, Some((at, 0))));
                at as u32
            } else {
                self.ensemble.depth = level.max(self.ensemble.depth);
                self.ensemble.leaves.extend((0..width).map(|output| value(index, output)));
                next_leaf += 1;
                LEAF | (next_leaf - 1) as u32
            };
            match parent {
                Some((at, side)) => self.ensemble.splits[at].children[side] = reference,
                None => root = reference,
            }
        }
        let (splits, leaves) = (first_split..self.ensemble.splits.len(), first_leaf..next_leaf);
        self.ensemble.trees.push(Tree { root, first_output, splits, leaves });
        Ok(())
    }

    pub fn finish(self) -> Result<Ensemble> {
        let Self { mut ensemble, pending } = self;
        require!(
            ensemble.leaves.iter().chain(&ensemble.intercepts).all(|value| value.is_finite()),
            "the model has a leaf that is not finite"
        );
        ensemble.encoder.finish();
        for (at, test) in pending {
            let split = &mut ensemble.splits[at];
            match (test, ensemble.encoder.code(split.slot as usize / 2)) {
                (Test::AtMost(limit), Code::Ranks(cuts)) => {
                    split.threshold = cuts.partition_point(|&cut| cut < limit) as i32;
                }
                (Test::Among(left), Code::Categories(known)) => {
                    // After the known categories come the keys of all others and of missing.
                    let mut right = vec![u32::MAX; (known.len() + 2).div_ceil(32)];
                    let key =
                        |&category: &u32| known.partition_point(|&at| at < f64::from(category));
                    let missing = (split.slot & 1 == 1).then_some(known.len() + 1);
                    for key in left.iter().map(key).chain(missing) {
                        right[key / 32] &= !(1 << (key % 32));
                    }
                    require!(ensemble.sets.len() < 1 << 26, "the model has too many categories");
                    split.threshold = ensemble.sets.len() as i32;
                    ensemble.sets.extend(right);
                }
                _ => unreachable!("the encoder has noted every test"),
            }
        }
        // Each output sees its own trees in the model's order, and only that order matters.
        ensemble.trees.sort_by_key(|tree| tree.first_output);
        ensemble.fingerprint = ensemble.hash();
        if ensemble.depth <= MOST_DEPTH_FOR_RANKS {
            ensemble.encoder.prefer_ranks(&mut ensemble.splits);
        }
        Ok(ensemble)
    }
}
