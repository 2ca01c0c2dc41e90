//! The rules of each part, sorted into *units*: those that read one feature.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::super::Trees;
use super::super::parts::SlotRule;
use super::codes::Codes;
use crate::lanes::Lanes;

pub(super) struct Unit {
    pub(super) feature: usize,
    rules: Range<usize>,
}

pub(super) struct Part {
    /// Its place among the parts of the codes.
    pub(super) index: usize,
    pub(super) first_output: usize,
    pub(super) units: Range<usize>,
    start: u32,
    /// The rules on columns that are never swapped.
    fixed: Range<usize>,
}

pub(super) struct Units<'a, C: Codes> {
    pub(super) trees: &'a Trees,
    pub(super) codes: &'a C,
    pub(super) parts: Vec<Part>,
    pub(super) list: Vec<Unit>,
    rules: Vec<C::Rule>,
}

impl<'a, C: Codes> Units<'a, C> {
    /// Takes the feature of each slot.
    pub(super) fn new(trees: &'a Trees, codes: &'a C, owners: &[Option<usize>]) -> Self {
        let (mut parts, mut units, mut rules) = (Vec::new(), Vec::new(), Vec::new());
        let owner = |rule: &C::Rule| owners[rule.slot()];
        for (bank, indices) in codes.banks().iter().enumerate() {
            for index in indices.clone() {
                let (first_unit, mut next) = (units.len(), rules.len());
                let mut fixed = next..next;
                rules.extend_from_slice(codes.rules(index));
                rules[next..].sort_by_key(owner);
                for unit in rules[fixed.start..].chunk_by(|a, b| owner(a) == owner(b)) {
                    let rules = next..next + unit.len();
                    next = rules.end;
                    match owner(&unit[0]) {
                        Some(feature) => units.push(Unit { feature, rules }),
                        None => fixed = rules,
                    }
                }
                let (first_output, start) =
                    (bank * trees.ensemble.width, codes.start(&trees.ensemble, index));
                parts.push(Part {
                    index,
                    first_output,
                    units: first_unit..units.len(),
                    start,
                    fixed,
                });
            }
        }
        Self { trees, codes, parts, list: units, rules }
    }

    /// Whether two units of one part can act together.
    pub(super) fn meet(&self, first: &Unit, second: &Unit) -> bool {
        let reach = |unit: &Unit| {
            self.rules[unit.rules.clone()]
                .iter()
                .fold(0, |bits, rule| bits | self.codes.reach(rule))
        };
        reach(first) & reach(second) != 0
    }

    /// The codes of a part before any of its units.
    #[inline(always)]
    pub(super) fn start<S: Simd>(&self, simd: S, part: &Part, keys: &[Lanes<i32>]) -> u32x16<S> {
        self.apply(simd, part.start, &part.fixed, keys)
    }

    #[inline(always)]
    pub(super) fn codes_of<S: Simd>(&self, simd: S, unit: &Unit, keys: &[Lanes<i32>]) -> u32x16<S> {
        self.apply(simd, u32::MAX, &unit.rules, keys)
    }

    #[inline(always)]
    fn apply<S: Simd>(
        &self,
        simd: S,
        start: u32,
        rules: &Range<usize>,
        keys: &[Lanes<i32>],
    ) -> u32x16<S> {
        let mut codes = u32x16::splat(simd, start);
        for rule in &self.rules[rules.clone()] {
            codes &= self.codes.codes(simd, rule, &keys[rule.slot()]);
        }
        codes
    }
}
