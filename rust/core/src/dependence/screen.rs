//! A cheap look at every column, which picks the few whose terms are worth trying.

use std::ops::Range;

use fearless_simd::Level;

use super::encoding::Encoding;
use super::sample::{MOST_LEVELS, Sample};
use super::vectors::{DEPENDENT, Vectors, products, products_and_squares, squares};
use crate::parallel::Workers;
use crate::{Error, Result};

const BAND_CELLS: usize = 1 << 15;
/// Among more columns than this, one of a product's two must be a partner already.
const MOST_PAIRED: usize = 300;
const SHORTLIST: usize = 2;

/// Orthonormal regressors of each column: its cubic, or its levels.
pub(super) struct Screen {
    width: usize,
    bands: Vec<Band>,
}

struct Band {
    regressors: Vectors<f32>,
    /// Each column's regressors, and whether the first is a line.
    columns: Vec<(Range<usize>, bool)>,
}

impl Screen {
    pub(super) fn new(sample: Sample, workers: &Workers) -> Result<Self> {
        let (n_rows, n_columns, level) = (sample.rows.len(), sample.is_nominal.len(), sample.level);
        // A refusal must come here, since that of a band would abort.
        let bytes = 4 * size_of::<f32>() * n_rows * n_columns;
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(bytes).map_err(|_| Error::Memory(bytes / 1_000_000))?;
        drop(std::hint::black_box(room));
        let width = (BAND_CELLS / n_rows).max(1);
        let scratch = || (Vectors::new(n_rows, 4), Vectors::new(n_rows, 4));
        let bands =
            workers.map_with(n_columns.div_ceil(width), scratch, |(raw, basis), band, _| {
                let own = band * width..n_columns.min((band + 1) * width);
                let mut band =
                    Band { regressors: Vectors::new(n_rows, 3 * own.len()), columns: vec![] };
                for column in own {
                    let (values, first) = (sample.values(column), band.regressors.len());
                    let encoding = sample.encode(column, &values, 0, MOST_LEVELS);
                    raw.truncate(0);
                    basis.truncate(0);
                    encoding.expand(level, &values, usize::MAX, raw);
                    let mut has_line = false;
                    for at in 0..raw.len() {
                        if basis.push_direction(level, raw.get(at), DEPENDENT) {
                            band.regressors.push(basis.get(basis.len() - 1), |entry| entry as f32);
                            has_line |= at == 0 && matches!(encoding, Encoding::Spline(..));
                        }
                    }
                    band.columns.push((first..band.regressors.len(), has_line));
                }
                Ok(band)
            })?;
        Ok(Self { width, bands })
    }

    /// Starts one feature's search among these columns.
    pub(super) fn among(&self, candidates: &[usize], level: Level) -> Search<'_> {
        let mut search =
            Search { level, regressors: vec![], columns: vec![], lines: vec![], outside: vec![] };
        for &column in candidates {
            let band = &self.bands[column / self.width];
            let (own, has_line) = band.columns[column % self.width].clone();
            if has_line {
                search.lines.push((column, band.regressors.get(own.start)));
            }
            search.columns.push((column, own.len()));
            search.regressors.extend(own.map(|at| band.regressors.get(at)));
        }
        search.outside = vec![1.0; search.regressors.len()];
        search
    }
}

pub(super) struct Search<'a> {
    level: Level,
    regressors: Vec<&'a [f32]>,
    /// Each candidate, with its number of regressors.
    columns: Vec<(usize, usize)>,
    lines: Vec<(usize, &'a [f32])>,
    /// How much of each regressor lies outside the span of the chosen terms.
    outside: Vec<f64>,
}

impl Search<'_> {
    /// The columns that best follow the residuals, of variance one, now that the span has grown by
    /// the `added` directions.
    pub(super) fn shortlist(&mut self, residuals: &Vectors, added: &[&[f64]]) -> Vec<usize> {
        let (n_targets, mut probes) = (residuals.len(), Vectors::new(residuals.n_rows(), 8));
        for vector in residuals.all().iter().chain(added) {
            probes.push(vector, |entry| entry as f32);
        }
        let found = products(self.level, &self.regressors, &probes.all());
        let mut excesses =
            found.chunks(probes.len()).zip(&mut self.outside).map(|(own, outside)| {
                *outside -= squares(&own[n_targets..]);
                (squares(&own[..n_targets]) / outside.max(1e-6) - n_targets as f64).max(0.0)
            });
        let mut best: Vec<(f64, usize)> = Vec::new();
        for &(column, count) in &self.columns {
            let excess = excesses.by_ref().take(count).sum();
            best.insert(best.partition_point(|&(other, _)| other >= excess), (excess, column));
            best.truncate(SHORTLIST);
        }
        best.into_iter().map(|(_, column)| column).collect()
    }

    /// The two columns whose product most surely follows a residual of variance one.
    pub(super) fn best_product(&self, residual: &[f64], partners: &[usize]) -> Option<[usize; 2]> {
        let pairs_all = self.lines.len() <= MOST_PAIRED;
        let firsts: Vec<usize> = (0..self.lines.len())
            .filter(|&at| pairs_all || partners.contains(&self.lines[at].0))
            .collect();
        let seconds: Vec<&[f32]> = self.lines.iter().map(|&(_, line)| line).collect();
        let residual: Vec<f32> = residual.iter().map(|&entry| entry as f32).collect();
        let floor = 1e-9 / (residual.len() as f64).powi(2);
        let (mut best, mut weighted) = (None, Vectors::new(residual.len(), 4));
        for group in firsts.chunks(4) {
            weighted.truncate(0);
            for &first in group {
                weighted.push_entries(seconds[first].iter().zip(&residual).map(|(a, b)| a * b));
            }
            let start = if pairs_all { group[0] + 1 } else { 0 };
            let keep = |first: usize, second: usize, [sum, squares]: [f64; 2]| {
                // Dividing by each sum's own variance keeps a single outlier from winning.
                let (pair, score) = ([group[first], start + second], sum * sum / (squares + floor));
                let is_pair = if pairs_all { pair[0] < pair[1] } else { pair[0] != pair[1] };
                if is_pair && best.is_none_or(|(most, _)| score > most) {
                    best = Some((score, pair));
                }
            };
            products_and_squares(self.level, &weighted.all(), &seconds[start..], keep);
        }
        best.map(|(_, pair)| pair.map(|at| self.lines[at].0))
    }
}
