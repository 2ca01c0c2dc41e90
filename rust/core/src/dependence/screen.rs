//! A cheap look at every column, which picks the few whose terms are worth trying.

use std::ops::Range;

use fearless_simd::Level;

use super::coarse::{Coarse, correlations};
use super::encoding::Encoding;
use super::kinship::Likeness;
use super::sample::{MOST_LEVELS, Sample};
use super::shortlist::Shortlist;
use super::vectors::{DEPENDENT, Vectors, products_and_squares};
use crate::parallel::Workers;
use crate::{Error, Result};

const BAND_CELLS: usize = 1 << 15;
const SHORTLIST: usize = 2;
/// Rounding hides how much of a regressor is new, if that is less than this share.
const LEAST_OUTSIDE: f64 = 1e-4;

/// Orthonormal regressors of each column: its cubic, or its levels.
pub(super) struct Screen {
    width: usize,
    bands: Vec<Band>,
}

/// Some neighbouring columns.
pub(super) struct Band {
    pub(super) regressors: Coarse,
    /// The first regressor of each numeric column again, for products of two columns.
    lines: Vectors<f32>,
    pub(super) entries: Vec<Entry>,
}

/// Where one column lies in its band.
pub(super) struct Entry {
    pub(super) column: usize,
    pub(super) regressors: Range<usize>,
    line: Option<usize>,
    /// That of its first regressor.
    pub(super) likeness: Likeness,
}

impl Band {
    fn new(sample: Sample, columns: Range<usize>) -> Self {
        let (n_rows, level) = (sample.rows.len(), sample.level);
        let (mut raw, mut basis) = (Vectors::new(n_rows, 4), Vectors::new(n_rows, 4));
        let mut regressors = Coarse::new(n_rows, 3 * columns.len());
        let (mut lines, mut entries) = (Vectors::new(n_rows, columns.len()), Vec::new());
        for column in columns {
            let (values, first, mut line) = (sample.values(column), regressors.len(), None);
            let encoding = sample.encode(column, &values, 0, MOST_LEVELS);
            raw.truncate(0);
            basis.truncate(0);
            encoding.expand(level, &values, usize::MAX, &mut raw);
            for at in 0..raw.len() {
                if basis.push_direction(level, raw.get(at), DEPENDENT) {
                    regressors.push_unit(level, basis.get(basis.len() - 1));
                    if at == 0 && matches!(encoding, Encoding::Spline(..)) {
                        line = Some(lines.len());
                        lines.push(basis.get(0), |entry| entry as f32);
                    }
                }
            }
            let likeness = basis.all().first().map(|own| sample.kinship.likeness(own));
            let likeness = likeness.unwrap_or_default();
            entries.push(Entry { column, regressors: first..regressors.len(), line, likeness });
        }
        Self { regressors, lines, entries }
    }
}

impl Screen {
    pub(super) fn new(sample: Sample, workers: &Workers) -> Result<Self> {
        let (n_rows, n_columns) = (sample.rows.len(), sample.is_nominal.len());
        // A refusal must come here, since that of a band would abort.
        let bytes = (4 * size_of::<i16>() + size_of::<f32>()) * n_rows * n_columns;
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(bytes).map_err(|_| Error::Memory(bytes / 1_000_000))?;
        drop(std::hint::black_box(room));
        let width = (BAND_CELLS / n_rows).max(1);
        let bands = workers.map(n_columns.div_ceil(width), |band, _| {
            Ok(Band::new(sample, band * width..n_columns.min((band + 1) * width)))
        })?;
        Ok(Self { width, bands })
    }

    pub(super) fn bands(&self) -> &[Band] {
        &self.bands
    }

    /// Starts one feature's search among these columns, which were picked from `n_candidates`.
    pub(super) fn among(&self, columns: &[usize], n_candidates: usize, level: Level) -> Search<'_> {
        let (mut regressors, mut entries, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        for &column in columns {
            let band = &self.bands[column / self.width];
            let entry = &band.entries[column % self.width];
            lines.extend(entry.line.map(|at| (column, band.lines.get(at))));
            regressors.extend(entry.regressors.clone().map(|at| band.regressors.get(at)));
            entries.push(entry);
        }
        let outside = vec![1.0; regressors.len()];
        Search { level, n_candidates, regressors, entries, lines, outside }
    }
}

pub(super) struct Search<'a> {
    level: Level,
    pub(super) n_candidates: usize,
    regressors: Vec<&'a [i16]>,
    entries: Vec<&'a Entry>,
    lines: Vec<(usize, &'a [f32])>,
    /// How much of each regressor lies outside the span of the chosen terms.
    outside: Vec<f64>,
}

impl Search<'_> {
    /// The columns that best follow the residuals, now that the span has grown by the `added`
    /// directions.
    pub(super) fn shortlist(
        &mut self,
        residuals: &Vectors,
        likeness: Likeness,
        added: &[&[f64]],
    ) -> Vec<usize> {
        let (n_targets, n_rows) = (residuals.len(), residuals.n_rows());
        let mut probes = Coarse::new(n_rows, n_targets + added.len());
        for vector in residuals.all().iter().chain(added) {
            probes.push_unit(self.level, vector);
        }
        let found = correlations(self.level, &self.regressors, &probes.all());
        let squares = |own: &[f32]| own.iter().map(|&each| f64::from(each * each)).sum::<f64>();
        let mut excesses =
            found.chunks(probes.len()).zip(&mut self.outside).map(|(own, outside)| {
                *outside -= squares(&own[n_targets..]);
                let explained = squares(&own[..n_targets]) / outside.max(LEAST_OUTSIDE);
                (n_rows as f64 * explained - n_targets as f64).max(0.0)
            });
        let mut best = Shortlist::new(SHORTLIST, likeness);
        for entry in &self.entries {
            let excess = excesses.by_ref().take(entry.regressors.len()).sum();
            best.offer(entry.column, excess, &entry.likeness);
        }
        best.columns()
    }

    /// The two columns whose product most surely follows a residual of variance one.
    pub(super) fn best_product(&self, residual: &[f64], partners: &[usize]) -> Option<[usize; 2]> {
        // In a pool, one of a product's two columns must be a partner already.
        let pairs_all = self.entries.len() == self.n_candidates;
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
