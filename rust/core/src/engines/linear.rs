//! The linear engine: a cached score plus each coefficient times its column's change.

use std::marker::PhantomData;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use xxhash_rust::xxh3::Xxh3;

use super::additive::Additive;
use super::{Engine, Sets, SquareWorker, Worker};
use crate::Result;
use crate::budget;
use crate::columns::{Columns, Encoding};
use crate::donors::{Donors, Lenders};
use crate::error::require;
use crate::lanes::{Grid, Lanes, Level, Rows, TILE};
use crate::parallel::Workers;

/// A layer's columns should stay in the second-level cache, since donors are read at random.
const CACHE_BYTES: usize = 512 << 10;
/// A score above this that a swap shrinks by this factor has lost too many digits to be kept.
const CANCELLATION: f64 = 1_048_576.0;

/// So few columns make one layer, and adding them up for a tile costs less than one pass of swaps.
const FEW_COLUMNS: usize = 8;

/// The precision in which the input is kept.
pub trait Float: Copy + Default + Into<f64> + Send + Sync + 'static {
    fn from_f64(value: f64) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// Scores `x · coefficients + intercepts`.
pub struct Coefficients<T> {
    /// The coefficients of all outputs, one column after another.
    values: Vec<f64>,
    intercepts: Vec<f64>,
    stored: PhantomData<T>,
}

impl<T> Coefficients<T> {
    pub fn new(values: Vec<f64>, intercepts: Vec<f64>) -> Result<Self> {
        require!(
            !values.is_empty() && values.len().is_multiple_of(intercepts.len()),
            "the coefficients do not match the intercepts"
        );
        Ok(Self { values, intercepts, stored: PhantomData })
    }

    fn of(&self, column: usize) -> &[f64] {
        self.values.chunks(self.intercepts.len()).nth(column).unwrap_or_default()
    }
}

impl<T: Float> Encoding for Coefficients<T> {
    type Value = T;

    const HAS_LEVELS: bool = false;

    fn reads(&self, column: usize) -> bool {
        self.of(column).iter().any(|&coefficient| coefficient != 0.0)
    }

    fn absent(&self) -> f64 {
        0.0
    }

    #[inline(always)]
    fn encode(&self, _column: usize, values: &[f64], out: &mut Vec<T>) {
        out.extend(values.iter().map(|&value| T::from_f64(value)));
    }
}

/// A linear model on its input.
pub struct Linear<T> {
    model: Coefficients<T>,
    columns: Columns<T>,
    grid: Grid,
    /// Each output's scores without the intercept, unless they are large and cheap to add up again.
    scores: Option<Vec<Vec<f64>>>,
    /// Whether any score may be large enough for [`CANCELLATION`].
    may_cancel: bool,
    level: Level,
}

impl<T: Float> Linear<T> {
    /// With `keep_ties`, rows that a swap makes equal get exactly equal scores.
    pub fn new(
        model: Coefficients<T>,
        columns: Columns<T>,
        keep_ties: bool,
        workers: &Workers,
    ) -> Result<Self> {
        let (n_outputs, n_columns) = (model.intercepts.len(), columns.as_slice().len());
        require!(
            model.values.len() == n_outputs * n_columns,
            "X has {n_columns} columns, but the model has {}",
            model.values.len() / n_outputs
        );
        let largest_term = |(index, column): (usize, &crate::columns::Column<T>)| {
            model.of(index).iter().fold(0.0, |top, value| value.abs().max(top)) * column.largest
        };
        let bound: f64 = columns.as_slice().iter().enumerate().map(largest_term).sum();
        let grid = if keep_ties { Grid::covering(bound) } else { Grid::NONE };
        let level = workers.level();
        let mut linear =
            Self { model, columns, grid, scores: None, may_cancel: bound > CANCELLATION, level };
        let bytes = size_of::<f64>() * linear.n_rows() * n_outputs;
        if n_columns <= FEW_COLUMNS && bytes > budget::RAW_SCORES {
            return Ok(linear);
        }
        let scores = workers.map(n_outputs, |output, _| {
            Ok(linear.score(&(0..n_columns).collect::<Vec<_>>(), output))
        })?;
        linear.may_cancel =
            linear.may_cancel && scores.iter().flatten().any(|score| score.abs() > CANCELLATION);
        linear.scores = Some(scores);
        Ok(linear)
    }

    /// What these columns add to one output, for all rows.
    fn score(&self, columns: &[usize], output: usize) -> Vec<f64> {
        dispatch!(self.level, simd => self.add_up(simd, columns, output))
    }

    #[simd]
    fn add_up<S: Simd>(&self, _: S, columns: &[usize], output: usize) -> Vec<f64> {
        let mut scores = vec![0.0; self.columns.n_rows()];
        for &index in columns {
            let column = &self.columns.as_slice()[index];
            let (coefficient, grid) = (self.model.of(index)[output], self.grid);
            let terms = column.values.iter().map(|&value| grid.round(coefficient * value.into()));
            match &column.sparse {
                None if column.bytes.is_empty() => {
                    scores.iter_mut().zip(terms).for_each(|(score, term)| *score += term);
                }
                None => {
                    let terms: Vec<f64> = terms.collect();
                    for (score, &byte) in scores.iter_mut().zip(&column.bytes) {
                        *score += terms[usize::from(byte)];
                    }
                }
                Some((stored, _)) => {
                    stored
                        .rows
                        .iter()
                        .zip(terms)
                        .for_each(|(&row, term)| scores[row as usize] += term);
                }
            }
        }
        scores
    }
}

impl<T: Float> Engine for Linear<T> {
    fn n_rows(&self) -> usize {
        self.columns.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.columns.as_slice().len()
    }

    fn n_outputs(&self) -> usize {
        self.model.intercepts.len()
    }

    fn reads(&self, column: usize) -> bool {
        !self.columns.as_slice()[column].values.is_empty()
    }

    fn layer_size(&self, _bytes: usize) -> usize {
        (CACHE_BYTES / (self.n_rows() * size_of::<T>())).max(FEW_COLUMNS)
    }

    fn worker_bytes(&self) -> usize {
        budget::SUMMED_COLUMNS.min(size_of::<f64>() * self.n_rows() * self.n_outputs())
    }

    fn stored_rows(&self, columns: &[u32]) -> Option<Vec<u32>> {
        let mut rows = Vec::new();
        for &column in columns.iter().filter(|&&column| self.reads(column as usize)) {
            rows.extend(&self.columns.as_slice()[column as usize].sparse.as_ref()?.0.rows);
        }
        Some(rows)
    }

    fn unusual_rows(&self, most: usize) -> Vec<u32> {
        self.columns.unusual_rows(most)
    }

    fn fingerprint(&self) -> u64 {
        let mut hash = Xxh3::new();
        for value in self.model.values.iter().chain(&self.model.intercepts) {
            hash.update(&value.to_le_bytes());
        }
        hash.digest()
    }

    fn worker<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a> {
        Box::new(LinearWorker::new(self, layer, budget::SUMMED_COLUMNS))
    }

    fn worker_for_few_rows<'a>(&'a self, layer: &[&[u32]]) -> Box<dyn Worker + 'a> {
        Box::new(LinearWorker::new(self, layer, 0))
    }

    fn square_worker<'a>(&'a self, sets: Sets) -> Option<Box<dyn SquareWorker + 'a>> {
        Some(Box::new(Additive::new(self, sets)))
    }

    fn joins(&self, _: &[Vec<u32>], pairs: &[[usize; 2]]) -> Vec<bool> {
        vec![false; pairs.len()]
    }
}

struct Feature {
    /// Those that the model reads, ascending.
    columns: Vec<usize>,
    /// What a group, such as a one-hot code, adds to each output. A swap then reads one value.
    summed: Option<Vec<Vec<f64>>>,
}

struct LinearWorker<'a, T> {
    linear: &'a Linear<T>,
    layer: Vec<Feature>,
    /// Each output's scores for the tile's rows.
    own: Vec<Lanes>,
    /// Whether the tile's rows follow one another.
    are_adjacent: bool,
    raw: Vec<Lanes>,
}

impl<'a, T: Float> LinearWorker<'a, T> {
    fn new(linear: &'a Linear<T>, layer: &[&[u32]], summed_bytes: usize) -> Self {
        let n_outputs = linear.n_outputs();
        let mut room = summed_bytes / (size_of::<f64>() * linear.n_rows() * n_outputs);
        let feature = |columns: &&[u32]| {
            let columns: Vec<_> =
                columns.iter().map(|&at| at as usize).filter(|&at| linear.reads(at)).collect();
            let summed = (columns.len() > n_outputs && room > 0).then(|| {
                room -= 1;
                (0..n_outputs).map(|output| linear.score(&columns, output)).collect()
            });
            Feature { columns, summed }
        };
        Self {
            linear,
            layer: layer.iter().map(feature).collect(),
            own: Vec::new(),
            are_adjacent: false,
            raw: Vec::new(),
        }
    }

    fn load(&mut self, rows: &Rows) {
        self.are_adjacent = rows.are_adjacent();
        self.own.clear();
        match &self.linear.scores {
            Some(outputs) => {
                self.own.extend(outputs.iter().map(|scores| Lanes::gather(scores, rows)));
            }
            None => dispatch!(self.linear.level, simd => self.add_up_own(simd, rows)),
        }
    }

    /// Adds the terms in the order of [`Linear::add_up`], to get the same bits.
    #[simd]
    fn add_up_own<S: Simd>(&mut self, _: S, rows: &Rows) {
        let Linear { model, columns, grid, .. } = self.linear;
        self.own.resize(self.linear.n_outputs(), Lanes::splat(0.0));
        for (index, column) in columns.as_slice().iter().enumerate() {
            if self.linear.reads(index) {
                let values = column.load(rows, self.are_adjacent);
                for (scores, &coefficient) in self.own.iter_mut().zip(model.of(index)) {
                    scores.update(|lane, sum| sum + grid.round(coefficient * values[lane].into()));
                }
            }
        }
    }

    #[simd]
    fn swap_feature<S: Simd>(&mut self, _: S, feature: usize, rows: &Rows, donors: &[Lenders]) {
        let Linear { model, columns, grid, .. } = self.linear;
        let (n_passes, grid) = (donors.len(), *grid);
        self.raw.clear();
        for own in &self.own {
            self.raw.extend(std::iter::repeat_n(*own, n_passes));
        }
        match &self.layer[feature].summed {
            None => {
                for &index in &self.layer[feature].columns {
                    let column = &columns.as_slice()[index];
                    let (own, coefficients) =
                        (column.load(rows, self.are_adjacent), model.of(index));
                    for (pass, donors) in donors.iter().enumerate() {
                        let lent = donors.lend(
                            &own,
                            #[inline(always)]
                            |rows| column.gather(rows),
                        );
                        for (output, &coefficient) in coefficients.iter().enumerate() {
                            let term = |value: T| grid.round(coefficient * value.into());
                            self.raw[output * n_passes + pass]
                                .update(|lane, score| score + (term(lent[lane]) - term(own[lane])));
                        }
                    }
                }
            }
            Some(outputs) => {
                for (passes, terms) in self.raw.chunks_mut(n_passes).zip(outputs) {
                    let own = Lanes::gather(terms, rows);
                    for (scores, donors) in passes.iter_mut().zip(donors) {
                        let lent = donors.lend(&own, |rows| Lanes::gather(terms, rows));
                        scores.update(|lane, score| score + (lent[lane] - own[lane]));
                    }
                }
            }
        }
        if self.linear.may_cancel {
            self.redo_cancelled(feature, rows, donors);
        }
        for (passes, intercept) in self.raw.chunks_mut(n_passes).zip(&model.intercepts) {
            for scores in passes {
                scores.update(|_, score| score + intercept);
            }
        }
    }

    /// Adds all columns up again where a swap took away a huge value, such as a code for "no
    /// data". The cached score has rounded the row's other terms away.
    #[inline(always)]
    fn redo_cancelled(&mut self, feature: usize, rows: &Rows, donors: &[Lenders]) {
        let Linear { model, columns, grid, .. } = self.linear;
        for (index, scores) in self.raw.iter_mut().enumerate() {
            let (output, donors) = (index / donors.len(), &donors[index % donors.len()]);
            let own = &self.own[output];
            let is_lost =
                |lane: usize, score: f64| own[lane].abs() > CANCELLATION * score.abs().max(1.0);
            if !(0..TILE).fold(false, |any, lane| any | is_lost(lane, scores[lane])) {
                continue;
            }
            let mut exact = Lanes::splat(0.0);
            for (at, column) in columns.as_slice().iter().enumerate() {
                if self.linear.reads(at) {
                    let is_swapped = self.layer[feature].columns.binary_search(&at).is_ok();
                    let values = column.gather(if is_swapped { donors.rows() } else { rows });
                    let coefficient = model.of(at)[output];
                    exact.update(|lane, sum| sum + grid.round(coefficient * values[lane].into()));
                }
            }
            scores.update(|lane, score| if is_lost(lane, score) { exact[lane] } else { score });
        }
    }
}

impl<T: Float> Worker for LinearWorker<'_, T> {
    fn baseline(&mut self, rows: &Rows) -> Vec<Lanes> {
        self.load(rows);
        let outputs = self.own.iter().zip(&self.linear.model.intercepts);
        outputs.map(|(own, intercept)| Lanes::from_fn(|lane| own[lane] + intercept)).collect()
    }

    fn swap(&mut self, rows: &Rows, donors: &Donors, emit: &mut dyn FnMut(usize, &mut Vec<Lanes>)) {
        self.load(rows);
        for feature in 0..self.layer.len() {
            dispatch!(self.linear.level, simd => {
                self.swap_feature(simd, feature, rows, donors.of(feature));
            });
            emit(feature, &mut self.raw);
        }
    }
}
