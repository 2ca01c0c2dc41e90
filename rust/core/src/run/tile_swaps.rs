//! The swaps of one tile of rows, for a plan that weighs them or adds them up by label.

use std::ops::Range;

use crate::donors::{Blocks, Counting, partners};
use crate::lanes::{Lanes, Rows, TILE};

/// Some passes of one tile.
#[derive(Default)]
pub(super) struct TileSwaps {
    positions: Vec<u32>,
    first_pass: usize,
    /// What multiplies each recipient's weight, for each pass. Empty if all factors are one.
    factors: Vec<Lanes>,
    /// The position of each donor, for each pass. Empty if the tile holds whole regular blocks,
    /// where the donor's lane follows from the pass.
    lenders: Vec<Rows>,
}

impl TileSwaps {
    /// Takes ascending positions, with their `rows`.
    pub(super) fn load(
        &mut self,
        counting: &Counting,
        blocks: Option<&Blocks>,
        (positions, rows): (&[u32], &Rows),
        passes: Range<usize>,
    ) {
        let Some(blocks) = blocks.filter(|_| !counting.is_plain()) else { return };
        positions.clone_into(&mut self.positions);
        self.first_pass = passes.start;
        self.factors.clear();
        self.lenders.clear();
        let padded = Lanes::padded(positions);
        if blocks.size() <= TILE && (padded[TILE - 1] as usize) < blocks.n_regular_rows() {
            self.factors.extend(counting.factors_among(rows, passes));
            return;
        }
        for pass in passes {
            let lenders = Rows::from_fn(|lane| blocks.lender(pass, padded[lane] as usize) as u32);
            if counting.has_factors() {
                let donors = Rows::gather(blocks.order(), &lenders);
                self.factors.push(Lanes::from_fn(|lane| counting.factor(rows[lane], donors[lane])));
            }
            self.lenders.push(lenders);
        }
    }

    /// The factors of the pass at this index among those loaded.
    #[inline(always)]
    pub(super) fn factors(&self, index: usize) -> Option<&Lanes> {
        self.factors.get(index)
    }

    /// Adds each swap's change to its donor: in `lent` if all donors are in the tile, or else in the
    /// sums of the positions from `first` on.
    #[inline(always)]
    pub(super) fn credit_donors(
        &self,
        index: usize,
        changes: &Lanes,
        (lent, by_position, first): (&mut Lanes, &mut [f64], usize),
    ) {
        if let Some(lenders) = self.lenders.get(index) {
            for (&lender, change) in lenders[..self.positions.len()].iter().zip(changes.iter()) {
                by_position[lender as usize - first] += change;
            }
        } else {
            // In a regular block, two rows are each other's donor.
            let of_partners = partners(changes, self.first_pass + index + 1);
            lent.update(|lane, sum| sum + of_partners[lane]);
        }
    }

    /// Adds a value for each row of the tile to the sums of the positions from `first` on.
    #[inline(always)]
    pub(super) fn credit_rows(&self, values: &Lanes, by_position: &mut [f64], first: usize) {
        let (start, len) = (self.positions[0] as usize, self.positions.len());
        if self.positions[len - 1] as usize == start + len - 1 {
            for (sum, value) in by_position[start - first..][..len].iter_mut().zip(values.iter()) {
                *sum += value;
            }
        } else {
            for (&position, value) in self.positions.iter().zip(values.iter()) {
                by_position[position as usize - first] += value;
            }
        }
    }
}
