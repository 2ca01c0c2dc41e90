//! Blocks of similar rows, for swaps that keep a feature's tie to its partners.

use std::ops::Range;

use ndarray::ArrayView2;

use super::Blocks;
use crate::Result;
use crate::error::require;
use crate::lanes::Level;
use crate::order::{Ranked, best_first};
use crate::random::Random;

/// What makes rows similar.
#[derive(Clone, Copy)]
pub struct Similarity<'a> {
    /// Rows swap only within their level, which is a number below the count of rows.
    pub levels: Option<&'a [u32]>,
    /// One row of coordinates for each row. Near ones share a block.
    pub keys: ArrayView2<'a, f64>,
    /// If set, the first coordinate is cut into this many quantile bins with random blocks inside.
    pub n_bins: Option<usize>,
}

impl Blocks {
    /// Blocks of `size` similar rows. A row that is alone in its level or bin keeps its value.
    pub fn of_similar(
        similarity: Similarity,
        size: usize,
        seed: u64,
        level: Level,
    ) -> Result<Self> {
        let Similarity { levels, keys, n_bins } = similarity;
        let n_rows = keys.nrows();
        Self::check(n_rows, size)?;
        require!(
            keys.ncols() > 0
                && keys.iter().all(|key| !key.is_nan())
                && levels
                    .is_none_or(|each| each.len() == n_rows
                        && each.iter().all(|&at| (at as usize) < n_rows)),
            "the keys and levels do not describe the rows"
        );
        let mut random = Random::new(seed, 0);
        let mut ranked = best_first(&keys.column(0).to_vec(), level);
        if let Some(n_bins) = n_bins {
            cut_into_bins(&mut ranked, n_bins);
        }
        let level_of = |each: &Ranked| levels.map_or(0, |levels| levels[each.row as usize]);
        if levels.is_some() {
            ranked.sort_by_key(level_of);
        }

        let (mut order, mut segments) = (Vec::with_capacity(n_rows), Vec::new());
        for stratum in ranked.chunk_by(|a, b| level_of(a) == level_of(b)) {
            let first = order.len();
            order.extend(stratum.iter().map(|each| each.row));
            if keys.ncols() > 1 && n_bins.is_none() {
                random.shuffle(&mut order[first..]);
                gather_neighbours(&mut order[first..], &keys, size);
                segments.push(first..order.len());
                continue;
            }
            let mut runs = Vec::new();
            for tied in stratum.chunk_by(|a, b| a.score == b.score) {
                let start = runs.last().map_or(first, |run: &Range<usize>| run.end);
                random.shuffle(&mut order[start..start + tied.len()]);
                runs.push(start..start + tied.len());
            }
            segments.extend(join_short_runs(runs, if n_bins.is_some() { 2 } else { size }));
        }
        Ok(Self::of_segments(&order, &segments, size, &mut random))
    }
}

/// Replaces each score by its quantile bin. Tied scores share the bin of their middle.
fn cut_into_bins(ranked: &mut [Ranked], n_bins: usize) {
    let (per_row, mut before) = (n_bins as f64 / ranked.len() as f64, 0.0);
    for tied in ranked.chunk_by_mut(|a, b| a.score == b.score) {
        let bin = ((before + tied.len() as f64 / 2.0) * per_row) as u64;
        for each in &mut *tied {
            each.score = bin as f64;
        }
        before += tied.len() as f64;
    }
}

/// A run of `enough` tied rows swaps by itself, which is exact. Shorter neighbours join up.
fn join_short_runs(runs: Vec<Range<usize>>, enough: usize) -> Vec<Range<usize>> {
    let (mut segments, mut after_long): (Vec<Range<usize>>, _) = (Vec::new(), false);
    for run in runs {
        let is_long = run.len() >= enough;
        match segments.last_mut() {
            Some(last) if last.len() == 1 || !(is_long || after_long) => last.end = run.end,
            _ => segments.push(run),
        }
        after_long = is_long;
    }
    if let [.., before, last] = &mut segments[..]
        && last.len() == 1
    {
        before.end = last.end;
        segments.pop();
    }
    segments
}

/// Orders rows as the leaves of a k-d tree, so that each `size` in turn are near one another.
fn gather_neighbours(rows: &mut [u32], keys: &ArrayView2<f64>, size: usize) {
    if rows.len() < 2 * size {
        return;
    }
    let key = |row: u32, axis: usize| keys[[row as usize, axis]];
    let spread = |axis: usize| {
        let mean = rows.iter().map(|&row| key(row, axis)).sum::<f64>() / rows.len() as f64;
        rows.iter().map(|&row| (key(row, axis) - mean).powi(2)).sum::<f64>()
    };
    let spreads = (0..keys.ncols()).map(|axis| (axis, spread(axis)));
    let axis = spreads.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(axis, _)| axis);
    let middle = rows.len() / size / 2 * size;
    rows.select_nth_unstable_by(middle, |&a, &b| key(a, axis).total_cmp(&key(b, axis)));
    let (low, high) = rows.split_at_mut(middle);
    gather_neighbours(low, keys, size);
    gather_neighbours(high, keys, size);
}
