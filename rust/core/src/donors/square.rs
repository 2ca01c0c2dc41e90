//! Every pairing of eight rows with eight donors, which fills the lanes of one tile.

use crate::lanes::{Rows, TILE};

/// The rows, and the donors, of a square.
pub const SIDE: usize = 8;
const _: () = assert!(SIDE * SIDE == TILE);

/// Lane `SIDE * donor + row` pairs the row and the donor at these places.
#[derive(Clone, Copy)]
pub struct Square {
    pub rows: [u32; SIDE],
    pub donors: [u32; SIDE],
}

impl Square {
    /// The squares that pair all rows of a block with one another.
    ///
    /// The block is cut into `n` runs of eight, and the last run repeats its last row. Square
    /// `n * a + b` has run `a` as its donors and run `b` as its rows.
    pub(crate) fn cover(block: &[u32]) -> impl Iterator<Item = Self> {
        let runs =
            || block.chunks(SIDE).map(|run| std::array::from_fn(|at| run[at.min(run.len() - 1)]));
        runs().flat_map(move |donors| runs().map(move |rows| Self { rows, donors }))
    }

    #[inline(always)]
    pub(crate) fn row_of_lanes(&self) -> Rows {
        Rows::from_fn(|lane| self.rows[lane % SIDE])
    }

    #[inline(always)]
    pub(crate) fn donor_of_lanes(&self) -> Rows {
        Rows::from_fn(|lane| self.donors[lane / SIDE])
    }
}
