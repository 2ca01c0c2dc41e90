//! Regression trees whose splits are each the best of one random cut for every input.
//!
//! The inputs of a row sit in vector lanes, so one sweep over a node's rows tries all cuts.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use fearless_simd_macros::simd;

use crate::random::Random;

pub(super) const MOST_TARGETS: usize = 4;
const WIDTH: usize = 16;
/// So far below standardised values that a cut parts it from them.
const MISSING: f32 = -1e30;

pub(super) type Outputs = [f32; MOST_TARGETS];

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Entries([f32; WIDTH]);

pub(super) struct Inputs {
    /// For each group of sixteen inputs, each row's entries.
    groups: Vec<Vec<Entries>>,
}

impl Inputs {
    pub(super) fn new(n_rows: usize, columns: &[&[f64]]) -> Self {
        let group = |columns: &[&[f64]]| {
            let mut rows = vec![Entries::default(); n_rows];
            for (lane, column) in columns.iter().enumerate() {
                for (row, value) in rows.iter_mut().zip(*column) {
                    row.0[lane] = if value.is_nan() { MISSING } else { *value as f32 };
                }
            }
            rows
        };
        Self { groups: columns.chunks(WIDTH).map(group).collect() }
    }

    /// Puts the rows that go left first, and returns how many they are.
    #[inline(always)]
    fn partition(&self, cut: Cut, rows: &mut [u32]) -> usize {
        let (entries, lane, mut n_left) = (&self.groups[cut.input / WIDTH], cut.input % WIDTH, 0);
        for at in 0..rows.len() {
            let goes_left = entries[rows[at] as usize].0[lane] <= cut.threshold;
            rows.swap(at, n_left);
            n_left += usize::from(goes_left);
        }
        n_left
    }
}

#[derive(Clone, Copy)]
struct Cut {
    input: usize,
    threshold: f32,
    /// The fall in the sum of squares.
    gain: f32,
}

#[derive(Clone, Copy)]
enum Node {
    Leaf(Outputs),
    /// The left child is at this position, and the right one follows it.
    Split(Cut, usize),
}

pub(super) struct Tree(Vec<Node>);

pub(super) struct Grower<'a> {
    pub(super) inputs: &'a Inputs,
    pub(super) targets: &'a [Outputs],
    pub(super) leaf_rows: usize,
    pub(super) level: Level,
}

impl Grower<'_> {
    /// Grows a tree on `rows`, which it reorders.
    pub(super) fn grow(&self, rows: &mut [u32], random: &mut Random) -> Tree {
        dispatch!(self.level, simd => self.grow_with(simd, rows, random))
    }

    #[simd]
    fn grow_with<S: Simd>(&self, simd: S, rows: &mut [u32], random: &mut Random) -> Tree {
        let mut total = [0.0; MOST_TARGETS];
        for &row in &*rows {
            total = std::array::from_fn(|at| total[at] + self.targets[row as usize][at]);
        }
        let leaf = |sums: Outputs, count: usize| Node::Leaf(sums.map(|sum| sum / count as f32));
        let mut nodes = Vec::with_capacity(rows.len() / self.leaf_rows + 1);
        nodes.push(leaf(total, rows.len()));
        let mut open = vec![(0, 0..rows.len(), total)];
        while let Some((node, Range { start, end }, total)) = open.pop() {
            let Some((cut, left)) = self.best_cut(simd, &rows[start..end], total, random) else {
                continue;
            };
            let middle = start + self.inputs.partition(cut, &mut rows[start..end]);
            nodes[node] = Node::Split(cut, nodes.len());
            let right = std::array::from_fn(|at| total[at] - left[at]);
            for (own, sums) in [(start..middle, left), (middle..end, right)] {
                nodes.push(leaf(sums, own.len()));
                if own.len() >= 2 * self.leaf_rows {
                    open.push((nodes.len() - 1, own, sums));
                }
            }
        }
        Tree(nodes)
    }

    /// The best cut that leaves enough rows on both sides, with the sums on its left.
    #[inline(always)]
    fn best_cut<S: Simd>(
        &self,
        simd: S,
        rows: &[u32],
        total: Outputs,
        random: &mut Random,
    ) -> Option<(Cut, Outputs)> {
        let (zero, count) = (f32x16::splat(simd, 0.0), rows.len() as f32);
        let mut best: Option<(Cut, Outputs)> = None;
        for (group, entries) in self.inputs.groups.iter().enumerate() {
            let (mut lowest, mut highest) = (zero + f32::MAX, zero + f32::MIN);
            for &row in rows {
                let values = f32x16::from_slice(simd, &entries[row as usize].0);
                (lowest, highest) = (lowest.min(values), highest.max(values));
            }
            let thresholds =
                lowest + (highest - lowest) * f32x16::from_slice(simd, &random.shares());
            let (mut n_left, mut sums) = (zero, [zero; MOST_TARGETS]);
            for &row in rows {
                let goes_left =
                    f32x16::from_slice(simd, &entries[row as usize].0).simd_le(thresholds);
                n_left = goes_left.select(n_left + 1.0, n_left);
                for (sum, target) in sums.iter_mut().zip(self.targets[row as usize]) {
                    *sum = goes_left.select(*sum + target, *sum);
                }
            }
            let (n_right, mut gains) = (-n_left + count, zero);
            for at in 0..MOST_TARGETS {
                let excess = sums[at] - n_left * (total[at] / count);
                gains += excess * excess;
            }
            let fits = n_left.min(n_right).simd_ge(self.leaf_rows as f32);
            let gains = fits.select(gains * count / (n_left * n_right), zero - 1.0);
            let gain = gains.reduce_max();
            if gain > best.map_or(-1.0, |(cut, _)| cut.gain) {
                let lane = gains.simd_eq(gain).to_bitmask().trailing_zeros() as usize % WIDTH;
                let cut = Cut { input: group * WIDTH + lane, threshold: thresholds[lane], gain };
                best = Some((cut, std::array::from_fn(|at| sums[at][lane])));
            }
        }
        best
    }
}

impl Tree {
    /// Adds its prediction to the totals of `rows`, which it reorders.
    pub(super) fn predict(&self, inputs: &Inputs, rows: &mut [u32], totals: &mut [Outputs]) {
        let mut open = vec![(0, rows)];
        while let Some((node, rows)) = open.pop() {
            match self.0[node] {
                Node::Split(cut, left) => {
                    let n_left = inputs.partition(cut, rows);
                    let (first, second) = rows.split_at_mut(n_left);
                    open.extend([(left, first), (left + 1, second)]);
                }
                Node::Leaf(values) => {
                    for &row in &*rows {
                        let total = &mut totals[row as usize];
                        *total = std::array::from_fn(|at| total[at] + values[at]);
                    }
                }
            }
        }
    }

    /// Adds what each of the first inputs gained.
    pub(super) fn add_gains(&self, gains: &mut [f32]) {
        for node in &self.0 {
            if let Node::Split(cut, _) = node
                && let Some(total) = gains.get_mut(cut.input)
            {
                *total += cut.gain;
            }
        }
    }
}
