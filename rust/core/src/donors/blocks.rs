//! Rows cut into independent blocks, inside which they lend each other their values.

use std::ops::Range;

use crate::Result;
use crate::error::require;
use crate::lanes::Rows;
use crate::random::Random;

/// An order of the rows, cut into blocks.
///
/// *Regular* blocks come first and hold `size` rows each. In pass `k`, counted from one, a row's
/// donor is at its position XOR `k`, so smaller blocks nest in larger ones. Blocks of other sizes
/// follow and use cyclic shifts. No row is its own donor, unless it is alone in its block.
#[derive(Clone)]
pub struct Blocks {
    order: Vec<u32>,
    position: Vec<u32>,
    size: usize,
    /// Where each irregular block starts, and then the number of rows.
    irregular: Vec<usize>,
}

impl Blocks {
    /// Random blocks of `size` rows, a power of two. Leftover rows join the last block.
    pub fn random(n_rows: usize, size: usize, seed: u64) -> Result<Self> {
        Self::check(n_rows, size)?;
        let mut order: Vec<u32> = (0..n_rows as u32).collect();
        Random::new(seed, 0).shuffle(&mut order);
        let irregular = match n_rows % size {
            0 => vec![n_rows],
            leftover => vec![(n_rows - leftover).saturating_sub(size), n_rows],
        };
        Ok(Self { position: inverse(&order), order, size, irregular })
    }

    /// One block for each row, in this order. It serves to add up by row, not to swap.
    pub(crate) fn of_single_rows(order: Vec<u32>) -> Self {
        Self { position: inverse(&order), size: 1, irregular: vec![order.len()], order }
    }

    pub(super) fn check(n_rows: usize, size: usize) -> Result<()> {
        require!((2..u32::MAX as usize).contains(&n_rows), "cannot swap among {n_rows} rows");
        require!(size >= 2 && size.is_power_of_two(), "blocks cannot hold {size} rows");
        Ok(())
    }

    /// Cuts each segment of `rows` into blocks. Its leftover rows join its last block.
    pub(super) fn of_segments(
        rows: &[u32],
        segments: &[Range<usize>],
        size: usize,
        random: &mut Random,
    ) -> Self {
        let (mut regular, mut others) = (Vec::new(), Vec::new());
        for segment in segments {
            let leftover = segment.len() % size;
            let last = if leftover == 0 { 0 } else { segment.len().min(size + leftover) };
            regular.extend((segment.start..segment.end - last).step_by(size));
            others.extend((last > 0).then(|| segment.end - last..segment.end));
        }
        // Neighbouring blocks are resampled together, so they must not be alike.
        random.shuffle(&mut regular);
        random.shuffle(&mut others);
        let mut order = Vec::with_capacity(rows.len());
        for start in regular {
            order.extend_from_slice(&rows[start..start + size]);
        }
        let mut irregular = vec![order.len()];
        for block in others {
            order.extend_from_slice(&rows[block]);
            irregular.push(order.len());
        }
        Self { position: inverse(&order), order, size, irregular }
    }

    /// The row at each position.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// Lists a value of each row in the order of the positions.
    pub(crate) fn by_position<T: Copy>(&self, of_rows: &[T]) -> Vec<T> {
        self.order.iter().map(|&row| of_rows[row as usize]).collect()
    }

    /// The rows in a regular block.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn count(&self) -> usize {
        self.n_regular_rows() / self.size + self.irregular.len() - 1
    }

    pub(crate) fn n_regular_rows(&self) -> usize {
        self.irregular[0]
    }

    /// The block that holds a position.
    #[inline]
    pub(crate) fn at(&self, position: usize) -> usize {
        let shift = self.size.trailing_zeros();
        if position < self.n_regular_rows() {
            return position >> shift;
        }
        (self.n_regular_rows() >> shift)
            + self.irregular.partition_point(|&start| start <= position)
            - 1
    }

    #[inline]
    pub(crate) fn of_row(&self, row: usize) -> usize {
        self.at(self.position[row] as usize)
    }

    /// The block of each row.
    pub fn of_rows(&self) -> Vec<u32> {
        (0..self.position.len()).map(|row| self.of_row(row) as u32).collect()
    }

    /// The positions of a block.
    #[inline]
    pub fn span(&self, block: usize) -> Range<usize> {
        match block.checked_sub(self.n_regular_rows() >> self.size.trailing_zeros()) {
            None => block * self.size..(block + 1) * self.size,
            Some(index) => self.irregular[index]..self.irregular[index + 1],
        }
    }

    pub(super) fn tile_donors(&self, pass: usize, rows: &Rows) -> Rows {
        let mut positions = Rows::gather(&self.position, rows);
        if positions.iter().fold(0, |last, &at| at.max(last)) as usize >= self.n_regular_rows() {
            return Rows::from_fn(|lane| self.donor(pass, rows[lane]));
        }
        // Without a branch for each row, many reads from memory overlap.
        positions.update(|_, position| position ^ (pass as u32 + 1));
        Rows::gather(&self.order, &positions)
    }

    fn donor(&self, pass: usize, row: u32) -> u32 {
        self.order[self.lender(pass, self.position[row as usize] as usize)]
    }

    /// The position of a position's donor.
    #[inline(always)]
    pub(crate) fn lender(&self, pass: usize, position: usize) -> usize {
        if position < self.n_regular_rows() {
            return position ^ (pass + 1);
        }
        let span = self.span(self.at(position));
        span.start + (position - span.start + shift(pass, span.len())) % span.len()
    }

    /// The donor of every row. Going by position reads memory in order.
    pub(crate) fn donors(&self, pass: usize) -> Vec<u32> {
        let mut donors = vec![0; self.order.len()];
        for (position, &row) in self.order[..self.n_regular_rows()].iter().enumerate() {
            donors[row as usize] = self.order[position ^ (pass + 1)];
        }
        for bounds in self.irregular.windows(2) {
            let rows = &self.order[bounds[0]..bounds[1]];
            for (&row, &donor) in rows.iter().zip(rows.iter().cycle().skip(shift(pass, rows.len())))
            {
                donors[row as usize] = donor;
            }
        }
        donors
    }

    /// Marks the positions to which one of the first passes brings another code than their own.
    pub fn mark_changes(&self, n_passes: usize, codes: &[u64], is_changed: &mut [bool]) {
        let codes = self.by_position(codes);
        for (position, is_changed) in is_changed.iter_mut().enumerate() {
            *is_changed |=
                (0..n_passes).any(|pass| codes[self.lender(pass, position)] != codes[position]);
        }
    }

    /// The positions, ascending, of all blocks that hold one of `rows`.
    pub(super) fn positions_around(&self, rows: &[u32]) -> Vec<u32> {
        let block_of = |&row: &u32| self.of_row(row as usize);
        let mut blocks: Vec<usize> = rows.iter().map(block_of).collect();
        blocks.sort_unstable();
        blocks.dedup();
        blocks.into_iter().flat_map(|block| self.span(block)).map(|at| at as u32).collect()
    }

    /// Adds up a value of each row by block.
    pub(crate) fn sums(&self, value_of_row: impl Fn(usize) -> f64) -> Vec<f64> {
        if self.size == 1 {
            return self.order.iter().map(|&row| value_of_row(row as usize)).collect();
        }
        let regular = self.order[..self.n_regular_rows()].chunks_exact(self.size);
        let irregular = self.irregular.windows(2).map(|bounds| &self.order[bounds[0]..bounds[1]]);
        let sum = |rows: &[u32]| rows.iter().map(|&row| value_of_row(row as usize)).sum::<f64>();
        regular.chain(irregular).map(sum).collect()
    }
}

/// How far a pass turns an irregular block of `len` rows.
fn shift(pass: usize, len: usize) -> usize {
    pass % (len - 1).max(1) + 1
}

pub(super) fn inverse(permutation: &[u32]) -> Vec<u32> {
    let mut inverse = vec![0; permutation.len()];
    for (index, &value) in permutation.iter().enumerate() {
        inverse[value as usize] = index as u32;
    }
    inverse
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn passes_permute_each_block_and_never_repeat_a_donor() {
        for (n_rows, size) in (2..70).flat_map(|n_rows| [2, 8, 16].map(|size| (n_rows, size))) {
            let blocks = Blocks::random(n_rows, size, 7).unwrap();
            assert_eq!(blocks.count(), (n_rows / size).max(1));
            let mut pairs = BTreeSet::new();
            for pass in 0..size.min(n_rows) - 1 {
                for block in 0..blocks.count() {
                    let rows: BTreeSet<u32> =
                        blocks.order[blocks.span(block)].iter().copied().collect();
                    assert_eq!(rows, rows.iter().map(|&row| blocks.donor(pass, row)).collect());
                }
                for row in 0..n_rows as u32 {
                    assert_ne!(blocks.donor(pass, row), row);
                    assert_eq!(blocks.donor(pass, row), blocks.donors(pass)[row as usize]);
                    assert!(pairs.insert((row, blocks.donor(pass, row))));
                }
            }
        }
    }
}
