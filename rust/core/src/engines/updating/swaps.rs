//! One feature's swaps in one tile, without those that repeat another or change nothing.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use crate::lanes::{Lanes, TILE, set_bits, unequal};

/// Each row's distinct new values of a feature fill its *slots* from the first on. So a binary
/// column has one slot, whatever the passes.
pub struct Swaps<P> {
    pub(crate) columns: Vec<usize>,
    pub(crate) prepared: P,
    /// For each slot, a bit for each row whose swap has yet to be scored.
    pub(crate) pending: Vec<u64>,
    /// The raw scores, all outputs of one slot after another. They start at zero.
    pub(crate) scores: Vec<Lanes>,
    /// The columns of one slot after another. A row that needs fewer slots has its own values in
    /// the others.
    lent: Vec<Lanes>,
    /// For each slot, a bit for each row that needs it.
    pub(super) filled: Vec<u64>,
    /// For each pass, each row's slot counted from one, or zero if the row stays as it is.
    slot_of: Vec<Lanes<u32>>,
}

impl<P> Swaps<P> {
    pub(super) fn new(columns: Vec<usize>, prepared: P) -> Self {
        Self {
            columns,
            prepared,
            pending: Vec::new(),
            scores: Vec::new(),
            lent: Vec::new(),
            filled: Vec::new(),
            slot_of: Vec::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn n_slots(&self) -> usize {
        self.filled.len()
    }

    pub(crate) fn has_pending(&self) -> bool {
        self.pending.iter().any(|&rows| rows != 0)
    }

    /// A slot's values for each of the feature's columns.
    #[inline(always)]
    pub(crate) fn lent(&self, slot: usize) -> &[Lanes] {
        &self.lent[slot * self.columns.len()..][..self.columns.len()]
    }

    /// The slots in which a row's swap is pending.
    #[inline(always)]
    pub(crate) fn pending_slots(&self, lane: usize) -> impl Iterator<Item = usize> {
        (0..self.n_slots()).filter(move |&slot| self.pending[slot] >> lane & 1 == 1)
    }

    /// Records the outputs of one swap.
    #[inline(always)]
    pub(crate) fn settle(&mut self, slot: usize, lane: usize, outputs: &[f64]) {
        for (scores, &output) in self.scores[slot * outputs.len()..].iter_mut().zip(outputs) {
            scores[lane] = output;
        }
        self.pending[slot] &= !(1 << lane);
    }

    pub(super) fn clear(&mut self) {
        self.lent.clear();
        self.filled.clear();
        self.slot_of.clear();
    }

    /// Adds a pass, in which the donors lend `values` for the feature's columns.
    #[simd]
    pub(super) fn add_pass<S: Simd>(&mut self, simd: S, own: &[Lanes], values: &[Lanes]) {
        let (width, mut slot_of) = (values.len(), Lanes::splat(0));
        let mut unplaced = differing(simd, values, self.columns.iter().map(|&at| &own[at]));
        // Where every row changes, values seldom repeat, and looking for them would not pay.
        if unplaced == u64::MAX {
            self.filled.push(unplaced);
            self.lent.extend_from_slice(values);
            return self.slot_of.push(Lanes::splat(self.n_slots() as u32));
        }
        let mut slot = 0;
        while unplaced != 0 {
            if slot == self.n_slots() {
                self.filled.push(0);
                self.lent.extend(self.columns.iter().map(|&at| own[at]));
            }
            let held = &mut self.lent[slot * width..][..width];
            let free = unplaced & !self.filled[slot];
            let placed = free | unplaced & !differing(simd, values, held.iter());
            slot += 1;
            if placed == 0 {
                continue;
            }
            for (held, values) in held.iter_mut().zip(values) {
                held.update(|lane, old| if free >> lane & 1 == 1 { values[lane] } else { old });
            }
            slot_of.update(|lane, old| if placed >> lane & 1 == 1 { slot as u32 } else { old });
            self.filled[slot - 1] |= free;
            unplaced &= !placed;
        }
        self.slot_of.push(slot_of);
    }

    /// Writes all passes of one output after another. `untouched` has the rows' own scores.
    #[simd]
    pub(super) fn spread<S: Simd>(&self, _: S, untouched: &[Lanes], raw: &mut Vec<Lanes>) {
        raw.clear();
        raw.extend(untouched.iter().flat_map(|own| std::iter::repeat_n(*own, self.slot_of.len())));
        for (pass, slot_of) in self.slot_of.iter().enumerate() {
            let used = slot_of.iter().fold(0_u64, |used, &slot| used | 1 << slot.min(63));
            // The last bit stands for all further slots.
            let further = if used >> 63 == 1 { 64..self.n_slots() + 1 } else { 0..0 };
            for slot in set_bits(used & !1).chain(further) {
                for output in 0..untouched.len() {
                    let scores = &self.scores[(slot - 1) * untouched.len() + output];
                    raw[output * self.slot_of.len() + pass].update(|lane, old| {
                        if slot_of[lane] == slot as u32 { scores[lane] } else { old }
                    });
                }
            }
        }
    }
}

/// A bit for each row in which any column differs.
#[inline(always)]
fn differing<'a, S: Simd>(simd: S, one: &[Lanes], other: impl Iterator<Item = &'a Lanes>) -> u64 {
    let mut bits = 0;
    for (one, other) in one.iter().zip(other) {
        bits |= unequal::<S, TILE>(simd, one, other);
    }
    bits
}
