//! Donor plans: which row lends its value to which, in each pass.

mod bins;
mod blocks;
mod counting;
mod square;
mod tile;

pub use bins::Similarity;
pub use blocks::Blocks;
pub use counting::{Counting, Labels, SwapWeights};
pub use square::{SIDE, Square};
pub use tile::Donors;
pub(crate) use tile::{Lenders, partners};

use std::sync::Arc;

use crate::Result;
use crate::error::require;
use crate::lanes::Rows;

/// The donor of every row, for each feature and pass.
pub struct Plan {
    n_rows: usize,
    n_passes: usize,
    kind: Arc<Kind>,
    counting: Counting,
}

enum Kind {
    /// The donors and the recipients of all rows, pass after pass.
    Permutations { donors: Vec<u32>, recipients: std::sync::OnceLock<Vec<u32>> },
    /// One set of blocks for all features, or one for each.
    Blocks(Vec<Blocks>),
}

impl Plan {
    /// Given permutations of `n_rows` rows, one after another, shared by all features.
    pub fn permutations(n_rows: usize, donors: Vec<u32>) -> Result<Self> {
        require!(
            !donors.is_empty()
                && donors.len().is_multiple_of(n_rows)
                && donors.iter().all(|&donor| (donor as usize) < n_rows),
            "the donors are not whole passes over {n_rows} rows"
        );
        let n_passes = donors.len() / n_rows;
        let recipients = std::sync::OnceLock::new();
        let kind = Arc::new(Kind::Permutations { donors, recipients });
        Ok(Self { n_rows, n_passes, kind, counting: Counting::default() })
    }

    /// Swaps inside blocks: one set of blocks that all features share, or one for each feature.
    pub fn blocks(blocks: Vec<Blocks>, n_passes: usize) -> Result<Self> {
        let n_rows = blocks.first().map_or(0, |first| first.order().len());
        require!(
            n_rows > 0
                && n_passes > 0
                && blocks.iter().all(|each| each.order().len() == n_rows && n_passes < each.size()),
            "the blocks cannot give {n_passes} passes over the same rows"
        );
        Ok(Self {
            n_rows,
            n_passes,
            kind: Arc::new(Kind::Blocks(blocks)),
            counting: Counting::default(),
        })
    }

    /// The same donors, with swaps that are weighed and added up in this way.
    pub fn counted(&self, counting: Counting) -> Result<Self> {
        require!(
            self.blocks_of(0).is_some(),
            "only swaps inside blocks can have weights or labels"
        );
        counting.check(self.n_rows)?;
        Ok(Self { kind: Arc::clone(&self.kind), counting, ..*self })
    }

    pub fn counting(&self) -> &Counting {
        &self.counting
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    pub fn n_passes(&self) -> usize {
        self.n_passes
    }

    /// How many features the plan is made for, unless all features share it.
    pub fn n_features(&self) -> Option<usize> {
        match &*self.kind {
            Kind::Blocks(blocks) if blocks.len() > 1 => Some(blocks.len()),
            _ => None,
        }
    }

    /// The independent blocks of a feature's swaps, if the plan has any.
    pub fn blocks_of(&self, feature: usize) -> Option<&Blocks> {
        match &*self.kind {
            Kind::Permutations { .. } => None,
            Kind::Blocks(blocks) => blocks.get(if blocks.len() == 1 { 0 } else { feature }),
        }
    }

    /// The blocks, if all features have the same.
    pub(crate) fn shared_blocks(&self) -> Option<&Blocks> {
        self.blocks_of(0).filter(|_| self.n_features().is_none())
    }

    /// The donor of every row.
    pub fn all_donors(&self, feature: usize, pass: usize) -> Vec<u32> {
        match &*self.kind {
            Kind::Permutations { donors, .. } => {
                donors[pass * self.n_rows..][..self.n_rows].to_vec()
            }
            Kind::Blocks(blocks) => blocks[feature.min(blocks.len() - 1)].donors(pass),
        }
    }

    /// The donors of a tile of rows.
    fn donors(&self, feature: usize, pass: usize, rows: &Rows) -> Rows {
        match &*self.kind {
            Kind::Permutations { donors, .. } => Rows::gather(&donors[pass * self.n_rows..], rows),
            Kind::Blocks(blocks) => blocks[feature.min(blocks.len() - 1)].tile_donors(pass, rows),
        }
    }

    /// The positions, ascending, whose prediction can change if a column is zero outside `stored`.
    ///
    /// A position counts rows in the order of the blocks, and blocks are returned whole.
    pub(crate) fn reach(&self, feature: usize, stored: &[u32]) -> Vec<u32> {
        if stored.len() * self.n_passes >= self.n_rows {
            return (0..self.n_rows as u32).collect();
        }
        match &*self.kind {
            Kind::Blocks(blocks) => blocks[feature.min(blocks.len() - 1)].positions_around(stored),
            Kind::Permutations { donors, recipients } => {
                let recipients = recipients
                    .get_or_init(|| donors.chunks(self.n_rows).flat_map(blocks::inverse).collect());
                let mut rows = stored.to_vec();
                for pass in recipients.chunks(self.n_rows) {
                    rows.extend(stored.iter().map(|&row| pass[row as usize]));
                }
                rows.sort_unstable();
                rows.dedup();
                rows
            }
        }
    }
}
