//! The k nearest neighbours.
//!
//! After a swap, the k nearest are no further than the k-th of the row's own nearest then is. So
//! only the training rows within that bound, by the other columns alone, are ranked again.
//!
//! Which of several equally distant rows takes the last place depends on how the model searches
//! and rounds. Those predictions are left to the model itself.

mod search;
mod votes;

use std::ops::RangeInclusive;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;

use self::search::{Change, SWAPS, Search, Training};
use self::votes::Neighbor;
pub use self::votes::Targets;
use super::units::{Comparison, with_term};
use super::updating::{Model, Size, Swaps, hash_numbers};
use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, Level, TILE, in_blocks};

/// A row's next nearest often take a place after a swap, so ranking them first tightens the bound.
const SPARE_NEIGHBORS: usize = 16;

/// The model itself. It takes one whole row after another, and returns the outputs of each.
pub type Ask = Box<dyn Fn(Vec<f64>) -> Result<Vec<f64>> + Send + Sync>;

/// How the model picks and weighs neighbours.
#[derive(Clone, Copy)]
pub struct Rule {
    pub comparison: Comparison,
    pub n_neighbors: usize,
    /// Whether a neighbour's weight is the inverse of its distance, or else one.
    pub by_distance: bool,
    /// How far the model's distances may be off, as a share of their size and the row's.
    pub rounding: f64,
}

pub struct Neighbors {
    training: Training,
    targets: Targets,
    rule: Rule,
    ask: Ask,
}

impl Neighbors {
    pub fn new(rows: &ArrayView2<f64>, targets: Targets, rule: Rule, ask: Ask) -> Result<Self> {
        let n_rows = rows.nrows();
        require!(
            (1..=n_rows).contains(&rule.n_neighbors)
                && rows.ncols() > 0
                && targets.fit(n_rows)
                && rule.comparison != Comparison::Product,
            "the training rows do not match the targets or the number of neighbours"
        );
        let columns =
            rows.columns().into_iter().map(|column| in_blocks(&column.to_vec())).collect();
        let training = Training { comparison: rule.comparison, n_rows, columns };
        Ok(Self { training, targets, rule, ask })
    }

    /// The distance of some values from zero.
    #[inline(always)]
    fn size_of(&self, values: impl Iterator<Item = f64>) -> f64 {
        with_term!(self.rule.comparison, term => values.map(|value| term(value, 0.0)).sum())
    }

    /// How close to a distance another must be for rounding to decide their order.
    #[inline(always)]
    fn margin(&self, row_size: f64, distance: f64) -> f64 {
        let of_index = 2.0 * f64::EPSILON * self.training.index_bits() as f64;
        self.rule.rounding * (row_size + distance) + of_index * distance
    }

    /// Writes what the `nearest` predict, and tells whether the model must find the same.
    /// `is_harmless` says whether a tie at a distance, within a margin, cannot matter.
    #[inline(always)]
    fn vote(
        &self,
        nearest: &[Neighbor],
        row_size: f64,
        is_harmless: impl FnOnce(Neighbor, f64) -> bool,
        outputs: &mut [f64],
    ) -> bool {
        let Rule { comparison, n_neighbors, by_distance, rounding } = self.rule;
        let Some(&last) = nearest.get(n_neighbors - 1) else { return false };
        let margin = self.margin(row_size, last.distance);
        let is_tied =
            nearest.get(n_neighbors).is_some_and(|next| next.distance - last.distance <= margin);
        if is_tied && !is_harmless(last, margin) {
            return false;
        }
        if !by_distance {
            self.targets.mean(&nearest[..n_neighbors], |_| 1.0, outputs);
            return true;
        }
        let is_squared = comparison == Comparison::SquaredDifference;
        let weigh = |distance: f64| 1.0 / if is_squared { distance.sqrt() } else { distance };
        self.targets.mean(&nearest[..n_neighbors], weigh, outputs);
        // The weight of a very near row is mostly the model's rounding.
        let precision = rounding.sqrt();
        nearest[0].distance > precision * row_size
            && !self.targets.is_close_vote(outputs, precision)
    }

    /// Scores the pending swaps of all features in one row, but for those with a tie.
    #[simd]
    fn update_row<S: Simd>(
        &self,
        simd: S,
        (lane, row): (usize, &[f64]),
        layer: &mut [Swaps<()>],
        search: &mut Search,
    ) {
        let (training, count) = (&self.training, self.rule.n_neighbors);
        search.start(simd, training, row, count + SPARE_NEIGHBORS);
        search.set_nearest_aside();
        let (mut slots, mut own, mut lent) = (Vec::new(), Vec::new(), Vec::new());
        let (mut nearest, mut outputs) = (Vec::new(), vec![0.0; self.targets.n_outputs()]);
        let own_size = self.size_of(row.iter().copied());
        for swaps in layer {
            slots.clear();
            for slot in swaps.pending_slots(lane) {
                slots.push(slot);
            }
            if slots.is_empty() {
                continue;
            }
            let width = swaps.columns.len();
            own.clear();
            own.extend(swaps.columns.iter().map(|&column| row[column]));
            lent.clear();
            // An update rounds with the old values, and the model with the new.
            let mut size = own_size;
            for few in slots.chunks(SWAPS) {
                for at in 0..width {
                    let (mut values, mut largest) = ([own[at]; SWAPS], 0.0);
                    for (value, &slot) in values.iter_mut().zip(few) {
                        *value = swaps.lent(slot)[at][lane];
                        largest = value.abs().max(largest);
                    }
                    size += self.size_of([largest].into_iter());
                    lent.push(values);
                }
            }
            let change = Change { columns: &swaps.columns, own: &own, lent: &lent };
            // One more place shows whether the last is tied.
            search.shortlist_nearest(training, &change, count + 1);
            search.rank(simd, training, &change, count + 1);
            let bound = search.furthest(count - 1, count + 1);
            let bound = bound + 2.0 * self.margin(size, bound);
            if !bound.is_finite() {
                continue;
            }
            search.shortlist(simd, training, &change, bound);
            // Where the bound rules out few, searching each swapped row afresh is less work.
            if search.candidates.len() * lent.len() * SWAPS
                > slots.len() * training.n_rows * row.len()
            {
                continue;
            }
            search.rank(simd, training, &change, count + 1);
            for (swap, &slot) in slots.iter().enumerate() {
                search.ranked(training, swap, count + 1, &mut nearest);
                if self.vote(&nearest, size, |_, _| false, &mut outputs) {
                    swaps.settle(slot, lane, &outputs);
                }
            }
        }
    }
}

impl Model for Neighbors {
    type Prepared = ();
    type Scratch = Search;

    fn size(&self) -> Size {
        let (n_rows, n_columns) = (self.training.n_rows, self.training.columns.len());
        Size {
            n_columns,
            n_outputs: self.targets.n_outputs(),
            row_operations: 2 * n_rows * n_columns,
            swap_operations: n_rows * self.rule.n_neighbors,
            prepared_bytes: 0,
            scratch_bytes: n_rows * (size_of::<f64>() + size_of::<Neighbor>()),
        }
    }

    fn fingerprint(&self) -> u64 {
        let targets = match &self.targets {
            Targets::Classes { codes, .. } => codes.iter().map(|&code| f64::from(code)).collect(),
            Targets::Values { values, .. } => values.clone(),
        };
        let rule = [
            self.rule.n_neighbors as f64,
            f64::from(self.rule.by_distance),
            f64::from(self.rule.comparison as u8),
        ];
        let rows = self.training.columns.iter().flatten().map(|block| &block[..]);
        hash_numbers(rows.chain([&targets[..], &rule]))
    }

    /// Any value, since the margin of a tie grows with it.
    fn removable(&self, _column: usize) -> RangeInclusive<f64> {
        f64::MIN..=f64::MAX
    }

    fn prepare(&self, _columns: &[usize], _spans: &[RangeInclusive<f64>]) {}

    fn predict(&self, level: Level, rows: &[f64], search: &mut Search) -> Result<Vec<f64>> {
        let Size { n_columns, n_outputs, .. } = self.size();
        let mut found = vec![0.0; rows.len() / n_columns * n_outputs];
        let (mut tied_rows, mut tied_outputs) = (Vec::new(), Vec::new());
        for (row, outputs) in rows.chunks(n_columns).zip(found.chunks_mut(n_outputs)) {
            dispatch!(level, simd => search.start(simd, &self.training, row, self.rule.n_neighbors + 1));
            let is_harmless = |last: Neighbor, margin: f64| {
                search
                    .around(last.distance, margin)
                    .all(|index| self.targets.are_equal(index, last.index))
            };
            if !self.vote(&search.nearest, self.size_of(row.iter().copied()), is_harmless, outputs)
            {
                tied_rows.extend_from_slice(row);
                tied_outputs.push(outputs);
            }
        }
        if !tied_rows.is_empty() {
            let answers = (self.ask)(tied_rows)?;
            require!(
                answers.len() == tied_outputs.len() * n_outputs,
                "the model changed its outputs"
            );
            for (outputs, answer) in tied_outputs.into_iter().zip(answers.chunks(n_outputs)) {
                outputs.copy_from_slice(answer);
            }
        }
        Ok(found)
    }

    fn update(&self, level: Level, own: &[Lanes], layer: &mut [Swaps<()>], search: &mut Search) {
        for lane in 0..TILE {
            let row: Vec<f64> = own.iter().map(|column| column[lane]).collect();
            dispatch!(level, simd => self.update_row(simd, (lane, &row), layer, search));
        }
    }
}
