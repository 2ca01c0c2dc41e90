//! The worker that leaf masks and symmetric trees share.
//!
//! A *part* is whatever a kernel evaluates at once: a tree, or a piece of one. A first sweep takes
//! the untouched rows through all parts. Then each feature visits only the parts that read it.

use std::ops::{Range, RangeInclusive};

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::Trees;
use super::contributions::{Contributions, Visit};
use super::curves::{self, Curve, Points};
use super::layer::Layer;
use super::sums::Sums;
use crate::donors::{Donors, Lenders};
use crate::engines::Worker;
use crate::lanes::{Lanes, Rows};

/// What one part does with one slot's keys.
pub(super) trait SlotRule: Copy {
    fn slot(&self) -> usize;

    fn with_slot(self, slot: usize) -> Self;

    /// How many thresholds it compares a key with.
    fn n_thresholds(&self) -> usize;
}

/// One thread's evaluator of single parts.
pub(super) trait PartKernel {
    type Rule: SlotRule;

    /// Fills `own` with what each part adds to each of its outputs, for the untouched rows.
    fn sweep<S: Simd>(&mut self, simd: S, keys: &[Lanes<i32>], own: &mut [Lanes]);

    /// Takes the keys of the next feature's slots: for the rows themselves, then for each pass.
    fn borrow(&mut self, n_slots: usize, keys: &[Lanes<i32>]);

    /// Starts to fetch what a visit reads, given its first rule.
    fn expect(&self, part: usize, offset: usize, rule: &Self::Rule);

    /// Adds what a visited part gives in each pass to its sums.
    fn add_swapped<S: Simd, const FLOAT32: bool>(
        &mut self,
        simd: S,
        swap: Swap<Self::Rule>,
        passes: &mut [Lanes],
    );

    /// The lowest and highest threshold of a rule, unless it is a table.
    fn thresholds(&self, rule: &Self::Rule) -> Option<RangeInclusive<i32>>;

    /// Adds the steps of a visit whose rules all have thresholds on one slot.
    fn add_steps<S: Simd>(&self, simd: S, swap: Swap<Self::Rule>, points: &mut Points);

    /// Puts sums into the order of the rows, if the kernel has another.
    #[inline(always)]
    fn restore_order<S: Simd>(_: S, _sums: &mut Lanes) {}
}

/// One feature's swaps in one part, for one output.
#[derive(Clone, Copy)]
pub(super) struct Swap<'a, Rule> {
    pub(super) part: usize,
    /// The output's place among the values of a leaf.
    pub(super) offset: usize,
    /// The part's rules on the feature, in their order. Their slots count within the feature.
    pub(super) rules: &'a [Rule],
    /// What the part adds for the untouched rows.
    pub(super) own: &'a Lanes,
    /// As given to [`PartKernel::borrow`].
    pub(super) keys: &'a [Lanes<i32>],
    pub(super) n_slots: usize,
}

impl<'a, Rule> Swap<'a, Rule> {
    /// The feature's keys in each pass.
    #[inline(always)]
    pub(super) fn lent(&self) -> impl Iterator<Item = &'a [Lanes<i32>]> {
        self.keys[self.n_slots..].chunks_exact(self.n_slots)
    }
}

/// One feature of the layer.
struct Feature<Rule> {
    slots: Vec<usize>,
    visits: Vec<Visit>,
    rules: Vec<Rule>,
    /// The same visits once more, for when the passes are enough for curves.
    curves: Vec<Curve>,
    off_curves: Vec<Visit>,
}

pub(super) struct PartWorker<'a, K: PartKernel> {
    trees: &'a Trees,
    kernel: K,
    features: Vec<Feature<K::Rule>>,
    /// The tile's keys in each slot.
    keys: Vec<Lanes<i32>>,
    /// The current feature's keys.
    lent: Vec<Lanes<i32>>,
    contributions: Contributions<'a>,
    points: Points,
    raw: Vec<Lanes>,
}

impl<'a, K: PartKernel> PartWorker<'a, K> {
    /// Takes the rules of each part, and the parts that feed each run of outputs.
    pub(super) fn new(
        trees: &'a Trees,
        kernel: K,
        layer: &Layer,
        parts: impl Iterator<Item = &'a [K::Rule]>,
        banks: &'a [Range<usize>],
    ) -> Self
    where
        K::Rule: 'a,
    {
        let new = |slots: &Vec<usize>| Feature {
            slots: slots.clone(),
            visits: Vec::new(),
            rules: Vec::new(),
            curves: Vec::new(),
            off_curves: Vec::new(),
        };
        let mut features: Vec<_> = layer.slots.iter().map(new).collect();
        for (part, rules) in parts.enumerate() {
            for rule in rules {
                for (feature, place) in layer.all_owners(rule.slot()) {
                    let Feature { visits, rules, .. } = &mut features[feature];
                    match visits.last_mut() {
                        Some(visit) if visit.part == part => visit.rules.end += 1,
                        _ => visits.push(Visit { part, rules: rules.len()..rules.len() + 1 }),
                    }
                    rules.push(rule.with_slot(place));
                }
            }
        }
        if trees.sums == Sums::AnyOrder {
            // Alike visits in a row make the kernel's loops predictable, however many there are.
            for Feature { visits, rules, curves, off_curves, .. } in &mut features {
                visits.sort_by_cached_key(|visit| {
                    let rules = &rules[visit.rules.clone()];
                    let bank = banks.partition_point(|bank| bank.end <= visit.part);
                    (bank, rules.len(), rules[0].n_thresholds())
                });
                (*curves, *off_curves) = curves::gather(visits, banks, |visit| {
                    let (first, last) = (&rules[visit.rules.start], &rules[visit.rules.end - 1]);
                    let span = *kernel.thresholds(first)?.start()..=*kernel.thresholds(last)?.end();
                    (first.slot() == last.slot()).then_some((first.slot(), span))
                });
            }
        }
        Self {
            trees,
            kernel,
            features,
            keys: vec![Lanes::default(); trees.slots.len()],
            lent: Vec::new(),
            contributions: Contributions::new(trees, banks),
            points: Points::default(),
            raw: Vec::new(),
        }
    }

    /// Evaluates the untouched rows.
    fn start(&mut self, rows: &Rows) {
        dispatch!(self.trees.level, simd => match self.trees.sums {
            Sums::InOrderFloat32 => self.sweep::<_, true>(simd, rows),
            Sums::InOrder | Sums::AnyOrder => self.sweep::<_, false>(simd, rows),
        });
    }

    #[simd]
    fn sweep<S: Simd, const FLOAT32: bool>(&mut self, simd: S, rows: &Rows) {
        self.trees.load_keys(rows, &mut self.keys);
        self.kernel.sweep(simd, &self.keys, &mut self.contributions.own);
        self.contributions.add_up::<S, FLOAT32>(simd);
    }

    /// Fills `lent` for one feature.
    #[simd]
    fn lend<S: Simd>(&mut self, _: S, feature: usize, donors: &[Lenders]) {
        let Self { trees, features, keys, lent, .. } = self;
        let slots = &features[feature].slots;
        let (inputs, combined) =
            slots.split_at(slots.partition_point(|&slot| slot < trees.n_input_slots()));
        // Every place is written below, so what an earlier feature left may stay.
        lent.resize(lent.len().max(slots.len() * (donors.len() + 1)), Lanes::default());
        for (place, &slot) in slots.iter().enumerate() {
            lent[place] = keys[slot];
        }
        for (pass, donors) in donors.iter().enumerate() {
            let lent = &mut lent[(pass + 1) * slots.len()..];
            for (place, &slot) in inputs.iter().enumerate() {
                lent[place] = donors.lend(
                    &keys[slot],
                    #[inline(always)]
                    |rows| trees.input_keys(slot, rows),
                );
            }
            let combinations = combined.iter().filter_map(|&slot| trees.combination(slot));
            for (place, combination) in (inputs.len()..).zip(combinations) {
                lent[place] = combination.keys(
                    &trees.ensemble.splits,
                    #[inline(always)]
                    |slot| {
                        inputs.binary_search(&slot).map_or(&keys[slot], |at| &lent[at]).to_owned()
                    },
                );
            }
        }
    }

    /// Fills `raw` for one feature.
    #[simd]
    fn swap_feature<S: Simd, const IN_ORDER: bool, const FLOAT32: bool>(
        &mut self,
        simd: S,
        feature: usize,
        n_passes: usize,
    ) {
        let Self { trees, kernel, features, lent, contributions, points, raw, .. } = self;
        let (feature, width) = (&features[feature], trees.ensemble.width);
        let (curves, visits) = if IN_ORDER || n_passes < curves::FEWEST_PASSES {
            (&[][..], &feature.visits)
        } else {
            (&feature.curves[..], &feature.off_curves)
        };
        let (rules, n_slots) = (&feature.rules, feature.slots.len());
        let keys = &lent[..n_slots * (n_passes + 1)];
        if !visits.is_empty() {
            kernel.borrow(n_slots, keys);
        }
        raw.clear();
        for output in 0..trees.ensemble.n_outputs() {
            let (bank, offset) = (output / width, output % width);
            let swap = |visit: &Visit| Swap {
                part: visit.part,
                offset,
                rules: &rules[visit.rules.clone()],
                own: &contributions.own[visit.part * width + offset],
                keys,
                n_slots,
            };
            contributions.replace::<S, IN_ORDER, FLOAT32>(
                simd,
                (output, n_passes),
                visits,
                raw,
                #[inline(always)]
                |visit, next, passes| {
                    kernel.expect(next.part, offset, &rules[next.rules.start]);
                    kernel.add_swapped::<S, FLOAT32>(simd, swap(visit), passes);
                },
            );
            let passes = &mut raw[output * n_passes..];
            for sums in &mut *passes {
                K::restore_order(simd, sums);
            }
            let later = &curves[curves.partition_point(|curve| curve.bank < bank)..];
            for curve in later.iter().take_while(|curve| curve.bank == bank) {
                points.reset(curve.n_thresholds);
                for (at, visit) in curve.visits.iter().enumerate() {
                    let next = curve.visits.get(at + 1).unwrap_or(visit);
                    kernel.expect(next.part, offset, &rules[next.rules.start]);
                    kernel.add_steps(simd, swap(visit), points);
                }
                points.add_up(
                    simd,
                    #[inline(always)]
                    |point| K::restore_order(simd, point),
                );
                let own = points.at(&keys[curve.slot]);
                for pass in 0..n_passes {
                    let lent = points.at(&keys[(pass + 1) * n_slots + curve.slot]);
                    passes[pass].update(|lane, sum| sum + (lent[lane] - own[lane]));
                }
            }
            let last = trees.place(output).1;
            for sums in passes {
                sums.update(|_, sum| sum + last);
            }
        }
    }
}

impl<K: PartKernel> Worker for PartWorker<'_, K> {
    fn baseline(&mut self, rows: &Rows) -> Vec<Lanes> {
        self.start(rows);
        let mut raw = self.contributions.totals.clone();
        for (output, sums) in raw.iter_mut().enumerate() {
            let last = self.trees.place(output).1;
            dispatch!(self.trees.level, simd => K::restore_order(simd, sums));
            sums.update(|_, sum| sum + last);
        }
        raw
    }

    fn swap(&mut self, rows: &Rows, donors: &Donors, emit: &mut dyn FnMut(usize, &mut Vec<Lanes>)) {
        self.start(rows);
        for feature in 0..self.features.len() {
            dispatch!(self.trees.level, simd => self.lend(simd, feature, donors.of(feature)));
            let passes = donors.n_passes();
            dispatch!(self.trees.level, simd => match self.trees.sums {
                Sums::AnyOrder => self.swap_feature::<_, false, false>(simd, feature, passes),
                Sums::InOrder => self.swap_feature::<_, true, false>(simd, feature, passes),
                Sums::InOrderFloat32 => self.swap_feature::<_, true, true>(simd, feature, passes),
            });
            emit(feature, &mut self.raw);
        }
    }
}
