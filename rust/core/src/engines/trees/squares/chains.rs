//! A chain of swaps through small trees.
//!
//! Along an order, a part's leaf can change only at the steps of its own features. There, its code
//! is that of the donor for the features so far, and that of the row for the rest.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16};
use fearless_simd_macros::simd;

use super::codes::{Codes, add_rise, mix};
use super::units::Units;
use super::{add_up_steps, load_keys};
use crate::donors::Square;
use crate::engines::SquareWorker;
use crate::lanes::{Lanes, load};

/// The codes of the rows and the donors for one step of the part at hand.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Step {
    /// Of the step's own feature.
    own: [u32; 16],
    /// Of all later ones.
    later: [u32; 16],
}

pub(super) struct ChainWorker<'a, C: Codes> {
    units: Units<'a, C>,
    keys: Vec<Lanes<i32>>,
    /// Each feature's place in the order.
    places: Vec<usize>,
    steps: Vec<Step>,
    /// The places of the part's features: as bits, which sorts them, and then as a list.
    marks: Vec<u64>,
    sorted: Vec<usize>,
}

impl<'a, C: Codes> ChainWorker<'a, C> {
    pub(super) fn new(units: Units<'a, C>, n_features: usize) -> Self {
        Self {
            units,
            keys: Vec::new(),
            places: vec![0; n_features],
            steps: vec![Step::default(); n_features],
            marks: vec![0; n_features.div_ceil(64)],
            sorted: vec![0; n_features],
        }
    }

    #[simd]
    fn fill<S: Simd>(&mut self, simd: S, square: &Square, raw: &mut [Lanes]) {
        let Self { units, keys, places, steps, marks, sorted } = self;
        let (ensemble, n_steps) = (&units.trees.ensemble, places.len() + 1);
        load_keys(units.trees, square, keys);
        for part in &units.parts {
            for unit in &units.list[part.units.clone()] {
                let place = places[unit.feature];
                steps[place].own = *units.codes_of(simd, unit, keys);
                marks[place / 64] |= 1 << (place % 64);
            }
            let (mut rest, mut next) = (units.start(simd, part, keys), part.units.len());
            for (word, marks) in marks.iter_mut().enumerate().rev() {
                let mut bits = std::mem::take(marks);
                while let Some(bit) = bits.checked_ilog2() {
                    let place = 64 * word + bit as usize;
                    (bits, next) = (bits ^ (1 << bit), next - 1);
                    (sorted[next], steps[place].later) = (place, *rest);
                    rest &= u32x16::simd_from(simd, steps[place].own);
                }
            }
            for offset in 0..ensemble.width {
                let rises = &mut raw[(part.first_output + offset) * n_steps..][..n_steps];
                let mut lent = u32x16::splat(simd, u32::MAX);
                let mut before =
                    units.codes.look_up(simd, ensemble, part.index, offset, mix(simd, rest, lent));
                add_rise(simd, &mut rises[0], load(simd, &Lanes::splat(0.0)), before);
                for &place in &sorted[..part.units.len()] {
                    lent &= u32x16::simd_from(simd, steps[place].own);
                    let codes = mix(simd, u32x16::simd_from(simd, steps[place].later), lent);
                    let after = units.codes.look_up(simd, ensemble, part.index, offset, codes);
                    add_rise(simd, &mut rises[place + 1], before, after);
                    before = after;
                }
            }
        }
        for sums in &mut *raw {
            C::restore_order(simd, sums);
        }
        add_up_steps(units.trees, raw, n_steps);
    }
}

impl<C: Codes> SquareWorker for ChainWorker<'_, C> {
    fn predict(&mut self, square: &Square, order: &[usize], raw: &mut Vec<Lanes>) {
        for (place, &feature) in order.iter().enumerate() {
            self.places[feature] = place;
        }
        raw.clear();
        raw.resize(self.units.trees.ensemble.n_outputs() * (order.len() + 1), Lanes::default());
        dispatch!(self.units.trees.level, simd => self.fill(simd, square, raw));
    }
}
