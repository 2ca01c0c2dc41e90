//! Finds the rows that a swap can make equal: *twins*, which differ only in the swapped feature.
//!
//! Updates reach such a row from two sides and round differently, which would break the tie.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::tiles;
use crate::columns::Columns;
use crate::engines::linear::Float;
use crate::lanes::TILE;

/// For each row, the sum of a hash of each value. Two rows that collide only cost time.
pub(super) struct RowHashes(Vec<u64>);

impl RowHashes {
    pub(super) fn new<T: Float>(columns: &Columns<T>) -> Self {
        Self(hash_rows(columns, 0..columns.as_slice().len()))
    }

    /// What [`Self::twins`] takes while it runs.
    pub(super) fn search_bytes(&self) -> usize {
        self.0.len() * size_of::<(u64, u64, usize)>()
    }

    /// A bit for each row that equals another in all columns but those of `feature`.
    pub(super) fn twins<T: Float>(&self, columns: &Columns<T>, feature: &[usize]) -> Vec<u64> {
        let of_feature = hash_rows(columns, feature.iter().copied());
        let rests = self.0.iter().zip(of_feature).map(|(all, own)| all.wrapping_sub(own));
        let mut rests: Vec<(u64, usize)> = rests.zip(0..).collect();
        rests.sort_unstable_by_key(|&(rest, _)| rest);
        let mut bits = vec![0; rests.len().div_ceil(64)];
        for &(_, row) in rests.chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() > 1).flatten() {
            bits[row / 64] |= 1 << (row % 64);
        }
        bits
    }
}

fn hash_rows<T: Float>(columns: &Columns<T>, chosen: impl Iterator<Item = usize>) -> Vec<u64> {
    let mut hashes = vec![0_u64; columns.n_rows()];
    for column in chosen {
        for (hashes, tile) in hashes.chunks_mut(TILE).zip(tiles(columns, column)) {
            for (sum, value) in hashes.iter_mut().zip(tile.0) {
                // Adding zero makes a negative zero positive.
                let hash = xxh3_64_with_seed(&(value + 0.0).to_le_bytes(), column as u64);
                *sum = sum.wrapping_add(hash);
            }
        }
    }
    hashes
}
