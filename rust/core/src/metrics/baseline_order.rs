//! The baseline's order of scores, on which a pass that moves few rows needs no sort.
//!
//! Each distinct baseline score has a *slot*, and so has each gap between two. The ROC curve
//! follows from how many rows of either side each slot holds, but for the few gaps that hold both.
//! All counts are integers, so the answers are exactly those of a sort.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8, mask32x16, u32x16};
use fearless_simd_macros::simd;

use crate::donors::Blocks;
use crate::lanes::unequal;
use crate::order::best_first;

/// A slot and a side: twice the slot, counted from one, plus one for positives. Gaps are odd slots.
type Cell = usize;

#[inline(always)]
fn is_gap(cell: Cell) -> bool {
    cell & 2 != 0
}

/// Twice the rivals above a cell, plus those in its slot.
#[inline(always)]
fn lead(running: &[u32], cell: Cell) -> i64 {
    i64::from(running[(cell ^ 1) - 2] + running[cell ^ 1])
}

/// A negative's slope is its lead, and a positive's the opposite.
#[inline(always)]
fn signed(lead: i64, cell: Cell) -> i64 {
    if cell % 2 == 1 { -lead } else { lead }
}

/// One class against the rest, with rows that all weigh one.
pub(super) struct BaselineOrder {
    scores: Vec<f64>,
    ladder: Ladder,
    /// Each row's [`Cell`].
    cells: Vec<u32>,
    /// For each cell, the rows of its side in its slot and above.
    running: Vec<u32>,
    /// The sum of the negatives' slopes.
    sum: i64,
}

impl BaselineOrder {
    pub(super) fn new(scores: &[f64], is_positive: &[bool], level: Level) -> Self {
        let (mut distinct, mut cells) = (Vec::new(), vec![0; scores.len()]);
        let (mut running, mut so_far) = (vec![0; 2], [0; 2]);
        for tied in best_first(scores, level).chunk_by(|a, b| a.score == b.score) {
            distinct.push(tied[0].score);
            running.extend(so_far);
            for row in tied.iter().map(|each| each.row as usize) {
                let side = usize::from(is_positive[row]);
                cells[row] = (running.len() + side) as u32;
                so_far[side] += 1;
            }
            running.extend(so_far);
        }
        let padded = (running.len() + 4).next_multiple_of(16);
        running.extend(so_far.iter().cycle().take(padded - running.len()));
        let negatives = cells.iter().filter(|&cell| cell % 2 == 0);
        let sum = negatives.map(|&cell| lead(&running, cell as usize)).sum();
        Self { scores: scores.to_vec(), ladder: Ladder::new(distinct), cells, running, sum }
    }

    /// The sum of the negatives' slopes and each block's sum of slopes, unless sorting is faster.
    pub(super) fn update(
        &self,
        scores: &[f64],
        blocks: Option<&Blocks>,
        level: Level,
    ) -> Option<(f64, Vec<f64>)> {
        dispatch!(level, simd => self.update_with(simd, scores, blocks))
    }

    #[simd]
    fn update_with<S: Simd>(
        &self,
        simd: S,
        scores: &[f64],
        blocks: Option<&Blocks>,
    ) -> Option<(f64, Vec<f64>)> {
        let rows = differing(simd, &self.scores, scores, scores.len() / 2)?;
        let cells = &self.cells[..];
        let mut moves: Vec<Move> =
            rows.into_iter().map(|row| Move { score: scores[row as usize], row, to: 0 }).collect();
        self.ladder.place(simd, &mut moves);

        // Vectors that straddle cache lines would double the time of the running sums.
        let mut space = vec![0_u32; self.running.len() + 16];
        let skipped = space.as_ptr().align_offset(64).min(16);
        let (before, after) = (&self.running[..], &mut space[skipped..][..self.running.len()]);
        for Move { row, to, .. } in &mut moves {
            let from = cells[*row as usize];
            *to += from % 2;
            after[from as usize] = after[from as usize].wrapping_sub(1);
            after[*to as usize] = after[*to as usize].wrapping_add(1);
        }
        add_running_sums(simd, after, before);
        let after = &*after;

        let mut slopes = blocks.map_or_else(Vec::new, |blocks| {
            let mut cells = cells.to_vec();
            for each in &moves {
                cells[each.row as usize] = each.to;
            }
            blocks.sums(|row| signed(lead(after, cells[row] as usize), cells[row] as usize) as f64)
        });

        // As if the positives moved first, and then the negatives.
        let (mut sum, mut n_contested) = (self.sum, 0);
        for at in 0..moves.len() {
            let (from, to) = (cells[moves[at].row as usize] as usize, moves[at].to as usize);
            let met = std::hint::select_unpredictable(to % 2 == 1, before, after);
            sum += signed(lead(met, to) - lead(met, from), to);
            moves[n_contested] = moves[at];
            let has_rivals = after[to ^ 1] != after[(to ^ 1) - 2];
            n_contested += usize::from(is_gap(to)) & usize::from(has_rivals);
        }
        settle(&mut moves[..n_contested], after, |each, error| {
            sum += if each.to % 2 == 1 { 0 } else { error };
            if let Some(blocks) = blocks {
                slopes[blocks.of_row(each.row as usize)] += error as f64;
            }
        });
        Some((sum as f64, slopes))
    }
}

/// A row's new score, and the cell that it enters.
#[derive(Clone, Copy)]
struct Move {
    score: f64,
    row: u32,
    to: u32,
}

/// Rivals in one gap have been counted as tied. Tells `correct` what each one's slope then lacks.
#[inline(always)]
fn settle(contested: &mut [Move], running: &[u32], mut correct: impl FnMut(&Move, i64)) {
    contested.sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
    for gap in contested.chunk_by(|a, b| a.to / 2 == b.to / 2) {
        let first = gap[0].to as usize & !1;
        let mut above = [running[first - 2], running[first - 1]];
        for tied in gap.chunk_by(|a, b| a.score == b.score) {
            let mut down_to = above;
            for each in tied {
                down_to[each.to as usize % 2] += 1;
            }
            for each in tied {
                let cell = each.to as usize;
                let exact = i64::from(above[1 - cell % 2] + down_to[1 - cell % 2]);
                correct(each, signed(exact - lead(running, cell), cell));
            }
            above = down_to;
        }
    }
}

/// The rows whose scores differ, unless there are more than `most`.
#[inline(always)]
fn differing<S: Simd>(simd: S, before: &[f64], after: &[f64], most: usize) -> Option<Vec<u32>> {
    let (mut rows, mut len) = (vec![0; most + 16], 0);
    let ((before, before_rest), (after, after_rest)) =
        (before.as_chunks::<16>(), after.as_chunks::<16>());
    let mut numbers = u32x16::from_fn(simd, |lane| lane as u32);
    for (before, after) in before.iter().zip(after) {
        let bits = unequal(simd, before, after);
        numbers.compress(mask32x16::from_bitmask(simd, bits)).store_slice(&mut rows[len..][..16]);
        (len, numbers) = (len + bits.count_ones() as usize, numbers + 16);
        if len > most {
            return None;
        }
    }
    rows.truncate(len);
    let rest = (numbers[0]..).zip(before_rest.iter().zip(after_rest));
    rows.extend(rest.filter(|(_, (before, after))| before != after).map(|(row, _)| row));
    Some(rows)
}

/// Replaces the `changes` of each cell by their running sums, side by side, plus `base`.
#[inline(always)]
fn add_running_sums<S: Simd>(simd: S, changes: &mut [u32], base: &[u32]) {
    // Sums over the last two, four and eight slots leave one addition in the chain of carries.
    let zero = u32x16::splat(simd, 0);
    let (mut ones, mut twos, mut fours, mut sums) = (zero, zero, zero, zero);
    for (changes, base) in changes.as_chunks_mut::<16>().0.iter_mut().zip(base.as_chunks().0) {
        let one = u32x16::simd_from(simd, *changes);
        let two = one + ones.slide::<14>(one);
        let four = two + twos.slide::<12>(two);
        sums += four + fours.slide::<8>(four);
        (ones, twos, fours) = (one, two, four);
        *changes = *(sums + u32x16::<S>::simd_from(simd, *base));
    }
}

/// A search tree on descending scores, eight to a node.
struct Ladder {
    /// The scores, and then level by level the lowest of each node.
    levels: Vec<Vec<Node>>,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Node([f64; 8]);

impl Ladder {
    fn new(mut scores: Vec<f64>) -> Self {
        // No search passes this one.
        scores.push(f64::NEG_INFINITY);
        let mut levels = Vec::new();
        while levels.is_empty() || scores.len() > 1 {
            scores.resize(scores.len().next_multiple_of(8), f64::NEG_INFINITY);
            let nodes: Vec<Node> = scores.as_chunks().0.iter().copied().map(Node).collect();
            scores = nodes.iter().map(|node| node.0[7]).collect();
            levels.push(nodes);
        }
        Self { levels }
    }

    /// Sends each move to its slot's cell of negatives. Going level by level lets searches overlap.
    #[inline(always)]
    fn place<S: Simd>(&self, simd: S, moves: &mut [Move]) {
        for nodes in self.levels[1..].iter().rev() {
            let nodes = &nodes[..];
            for Move { score, to, .. } in &mut *moves {
                let node = f64x8::simd_from(simd, nodes[*to as usize].0);
                *to = 8 * *to + node.simd_gt(*score).to_bitmask().count_ones();
            }
        }
        let nodes = &self.levels[0][..];
        for Move { score, to, .. } in moves {
            let node = f64x8::simd_from(simd, nodes[*to as usize].0);
            let above = 8 * *to + node.simd_gt(*score).to_bitmask().count_ones();
            let slot = 2 * above + 1 + u32::from(node.simd_eq(*score).any_true());
            *to = 2 * slot;
        }
    }
}
