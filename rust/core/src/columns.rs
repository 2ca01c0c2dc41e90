//! A native engine's own copy of the columns that it reads.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x8};
use fearless_simd_macros::simd;
use ndarray::{ArrayView2, Axis, s};

use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, Rows, TILE, transposed};
use crate::parallel::{Progress, Workers};
use crate::unusual::{Survey, Unusual, most_unusual, unusual_bytes};

/// Columns transposed together: they share cache lines in a row-major array.
const BAND: usize = 16;
/// Rows transposed together, so that a band stays in the first-level cache.
const STRETCH: usize = 192;

/// Consecutive columns of the input, in any memory order.
#[derive(Clone, Copy)]
pub enum Chunk<'a> {
    F32(ArrayView2<'a, f32>),
    F64(ArrayView2<'a, f64>),
    /// Values of one byte, with the number that each byte stands for. They stay that small.
    Bytes(ArrayView2<'a, u8>, &'a [f64; 256]),
    /// Compressed sparse columns, each with ascending rows.
    Sparse {
        n_rows: usize,
        starts: &'a [i64],
        rows: &'a [u32],
        values: &'a [f64],
    },
}

impl Chunk<'_> {
    fn shape(&self) -> (usize, usize) {
        match self {
            Self::F32(values) => values.dim(),
            Self::F64(values) => values.dim(),
            Self::Bytes(values, _) => values.dim(),
            Self::Sparse { n_rows, starts, .. } => (*n_rows, starts.len().saturating_sub(1)),
        }
    }
}

/// How an engine stores the values of each column.
pub trait Encoding: Sync {
    type Value: Copy + Default + Send + Sync;

    /// Whether a value between a column's extremes can be read in a way of its own.
    const HAS_LEVELS: bool;

    fn reads(&self, column: usize) -> bool;

    /// What an entry that a sparse input does not store stands for.
    fn absent(&self) -> f64;

    fn encode(&self, column: usize, values: &[f64], out: &mut Vec<Self::Value>);
}

/// The encoded input.
pub struct Columns<T> {
    n_rows: usize,
    columns: Vec<Column<T>>,
}

/// One encoded column, empty if the engine does not read it.
#[derive(Clone, Default)]
pub(crate) struct Column<T> {
    pub(crate) values: Vec<T>,
    /// For a column of bytes: each row's index into `values`.
    pub(crate) bytes: Vec<u8>,
    /// For a sparse column: the row of each value, and the value of all other rows.
    pub(crate) sparse: Option<(Stored, T)>,
    /// The largest magnitude before encoding.
    pub(crate) largest: f64,
    /// Empty if the engine does not read the column.
    unusual: Vec<Unusual>,
    doubtful_rows: [Option<u32>; 2],
}

/// The rows of a sparse column's values.
#[derive(Clone)]
pub(crate) struct Stored {
    pub(crate) rows: Vec<u32>,
    /// For each 32 rows: which are stored, and how many are before them. Empty for a column so
    /// sparse that this would outweigh its values.
    index: Vec<[u32; 2]>,
}

impl Stored {
    fn new(rows: &[u32], n_rows: usize) -> Self {
        let mut index = Vec::new();
        if rows.len() * 64 >= n_rows {
            index.resize(n_rows.div_ceil(32), [0; 2]);
            for (entry, &row) in rows.iter().enumerate().rev() {
                let [bits, _] = index[row as usize / 32];
                index[row as usize / 32] = [bits | 1 << (row % 32), entry as u32];
            }
        }
        Self { rows: rows.to_vec(), index }
    }

    #[inline(always)]
    fn entry(&self, row: u32) -> Option<usize> {
        let Some(&[bits, before]) = self.index.get(row as usize / 32) else {
            return self.rows.binary_search(&row).ok();
        };
        let bit = 1 << (row % 32);
        (bits & bit != 0).then(|| (before + (bits & (bit - 1)).count_ones()) as usize)
    }
}

impl<T: Copy + Default> Column<T> {
    #[inline(always)]
    pub(crate) fn gather(&self, rows: &Rows) -> Lanes<T> {
        match &self.sparse {
            None if self.bytes.is_empty() => Lanes::gather(&self.values, rows),
            None => {
                Lanes::from_fn(|lane| self.values[usize::from(self.bytes[rows[lane] as usize])])
            }
            Some((stored, absent)) => Lanes::from_fn(|lane| {
                stored.entry(rows[lane]).map_or(*absent, |entry| self.values[entry])
            }),
        }
    }

    /// Like [`Self::gather`], and faster for rows that follow one another.
    #[inline(always)]
    pub(crate) fn load(&self, rows: &Rows, are_adjacent: bool) -> Lanes<T> {
        match self.tile_from(rows[0] as usize) {
            Some(tile) if are_adjacent => Lanes(*tile),
            _ => self.gather(rows),
        }
    }

    /// The tile of rows from `first` on, if their values lie side by side.
    #[inline(always)]
    pub(crate) fn tile_from(&self, first: usize) -> Option<&[T; TILE]> {
        let is_plain = self.sparse.is_none() && self.bytes.is_empty();
        self.values.get(first..).filter(|_| is_plain)?.first_chunk()
    }
}

impl<T: Copy + Default + Send + Sync> Columns<T> {
    pub fn new(n_rows: usize) -> Self {
        Self { n_rows, columns: Vec::new() }
    }

    /// Encodes the next columns.
    pub fn append(
        &mut self,
        chunk: Chunk,
        encoding: &impl Encoding<Value = T>,
        workers: &Workers,
    ) -> Result<()> {
        let (n_rows, width) = chunk.shape();
        require!(n_rows == self.n_rows, "the columns differ in length");
        require!((1..u32::MAX as usize).contains(&n_rows), "X has {n_rows} rows");
        let (first, level) = (self.columns.len(), workers.level());
        let bands = workers.map(width.div_ceil(BAND), |band, progress| {
            let within = band * BAND..width.min((band + 1) * BAND);
            let band = Band { encoding, first: first + within.start, within };
            dispatch!(level, simd => match chunk {
                Chunk::F32(values) => band.read_dense(simd, &values, progress),
                Chunk::F64(values) => band.read_dense(simd, &values, progress),
                Chunk::Bytes(values, numbers) => Ok(band.read_bytes(&values, numbers)),
                Chunk::Sparse { n_rows, starts, rows, values } => {
                    band.read_sparse(simd, n_rows, starts, rows, values)
                }
            })
        })?;
        self.columns.extend(bands.into_iter().flatten());
        Ok(())
    }

    pub(crate) fn n_rows(&self) -> usize {
        self.n_rows
    }

    pub(crate) fn as_slice(&self) -> &[Column<T>] {
        &self.columns
    }

    /// The rows with the most unusual values of the columns that are read, those first.
    ///
    /// There are more than `most` only if that is needed to hold each column's missing values.
    pub(crate) fn unusual_rows(&self, most: usize) -> Vec<u32> {
        // A model may refuse a value even in a column that it does not read.
        let doubtful = |kind: usize| self.columns.iter().find_map(|each| each.doubtful_rows[kind]);
        let doubtful = [0, 1].into_iter().filter_map(doubtful).map(|row| (row, f64::INFINITY));
        let read = self.columns.iter().flat_map(|column| column.unusual.iter().copied());
        most_unusual(doubtful.chain(read).collect(), most)
    }
}

/// Copies each column of a part whose rows are contiguous.
#[inline(always)]
fn transpose<S: Simd, V: Copy + Into<f64>>(
    simd: S,
    part: &ArrayView2<V>,
    columns: &mut [[f64; STRETCH]],
) {
    let (n_rows, width) = part.dim();
    for first in (0..n_rows).step_by(8) {
        // Past the last row comes a copy of it, which nothing reads.
        let mut rows = [&[][..]; 8];
        for at in 0..8 {
            rows[at] = part.row((first + at).min(n_rows - 1)).to_slice().unwrap_or_default();
        }
        for left in (0..width / 8 * 8).step_by(8) {
            let mut square = [f64x8::splat(simd, 0.0); 8];
            for at in 0..8 {
                let eight = &rows[at][left..left + 8];
                square[at] = f64x8::from_fn(
                    simd,
                    #[inline(always)]
                    |column| eight[column].into(),
                );
            }
            let square = transposed(square);
            for at in 0..8 {
                square[at].store_slice(&mut columns[left + at][first..first + 8]);
            }
        }
        for column in width / 8 * 8..width {
            for at in 0..8 {
                columns[column][first + at] = rows[at][column].into();
            }
        }
    }
}

/// A few columns of a chunk on their way in.
struct Band<'a, E> {
    encoding: &'a E,
    /// The band's columns, counted within the chunk.
    within: Range<usize>,
    /// The band's first column, counted within the input.
    first: usize,
}

impl<E: Encoding> Band<'_, E> {
    #[simd]
    fn read_dense<S: Simd, V: Copy + Into<f64>>(
        &self,
        simd: S,
        chunk: &ArrayView2<V>,
        progress: &Progress,
    ) -> Result<Vec<Column<E::Value>>> {
        let n_rows = chunk.nrows();
        let mut columns = vec![Column::default(); self.within.len()];
        for (offset, column) in columns.iter_mut().enumerate() {
            if self.encoding.reads(self.first + offset) {
                column.values.reserve_exact(n_rows);
            }
        }
        let mut surveys: Vec<_> = (0..columns.len()).map(|offset| self.survey(offset)).collect();
        let mut stretch = vec![[0.0; STRETCH]; BAND];
        for start in (0..n_rows).step_by(STRETCH) {
            let len = STRETCH.min(n_rows - start);
            let part = chunk.slice(s![start..start + len, self.within.clone()]);
            if part.strides()[1] == 1 {
                transpose(simd, &part, &mut stretch);
            } else {
                for (out, values) in stretch.iter_mut().zip(part.columns()) {
                    for (row, out) in out[..len].iter_mut().enumerate() {
                        *out = values[row].into();
                    }
                }
            }
            for (offset, column) in columns.iter_mut().enumerate() {
                surveys[offset].add(simd, &stretch[offset][..len], |row| (start + row) as u32);
                self.encode(offset, column, &stretch[offset][..len]);
            }
            if start % (256 * STRETCH) == 0 {
                progress.advance(0)?;
            }
        }
        for (offset, (column, survey)) in columns.iter_mut().zip(&surveys).enumerate() {
            self.note(offset, column, survey, n_rows);
        }
        Ok(columns)
    }

    fn read_bytes(&self, chunk: &ArrayView2<u8>, numbers: &[f64; 256]) -> Vec<Column<E::Value>> {
        let mut columns = vec![Column::default(); self.within.len()];
        for (offset, column) in columns.iter_mut().enumerate() {
            self.encode(offset, column, numbers);
            column.largest = numbers.iter().fold(0.0, |top, number| number.abs().max(top));
            column.bytes.reserve_exact(if column.values.is_empty() { 0 } else { chunk.nrows() });
        }
        for part in chunk.slice(s![.., self.within.clone()]).axis_chunks_iter(Axis(0), STRETCH) {
            for (column, bytes) in columns.iter_mut().zip(part.columns()) {
                if !column.values.is_empty() {
                    column.bytes.extend((0..bytes.len()).map(|row| bytes[row]));
                }
            }
        }
        for column in columns.iter_mut().filter(|column| !column.bytes.is_empty()) {
            column.unusual = unusual_bytes(&column.bytes);
        }
        columns
    }

    fn read_sparse<S: Simd>(
        &self,
        simd: S,
        n_rows: usize,
        starts: &[i64],
        rows: &[u32],
        values: &[f64],
    ) -> Result<Vec<Column<E::Value>>> {
        let read = |(offset, index): (usize, usize)| {
            let entries = starts[index] as usize..starts[index + 1] as usize;
            let (rows, values) = (rows.get(entries.clone()), values.get(entries));
            require!(rows.is_some() && values.is_some(), "X is not a valid sparse matrix");
            let (rows, values) = (rows.unwrap_or_default(), values.unwrap_or_default());
            require!(
                rows.is_sorted_by(|a, b| a < b) && rows.iter().all(|&row| (row as usize) < n_rows),
                "X is not a valid sparse matrix"
            );
            let mut column = Column::default();
            let mut survey = self.survey(offset).around_zero();
            simd.vectorize(
                #[inline(always)]
                || survey.add(simd, values, |entry| rows[entry]),
            );
            self.encode(offset, &mut column, values);
            self.note(offset, &mut column, &survey, n_rows);
            if self.encoding.reads(self.first + offset) {
                if 2 * rows.len() > n_rows && rows.len() < n_rows {
                    // To some models an absent entry is missing, and here few are absent.
                    let n_leading = (0..).zip(rows).take_while(|&(at, &row)| at == row).count();
                    column.unusual.push((n_leading as u32, f64::INFINITY));
                }
                let mut absent = Vec::new();
                self.encoding.encode(self.first + offset, &[self.encoding.absent()], &mut absent);
                column.sparse = Some((Stored::new(rows, n_rows), absent[0]));
            }
            Ok(column)
        };
        self.within.clone().enumerate().map(read).collect()
    }

    fn survey(&self, offset: usize) -> Survey {
        Survey::new(E::HAS_LEVELS && self.encoding.reads(self.first + offset))
    }

    #[inline(always)]
    fn encode(&self, offset: usize, column: &mut Column<E::Value>, values: &[f64]) {
        if self.encoding.reads(self.first + offset) {
            self.encoding.encode(self.first + offset, values, &mut column.values);
        }
    }

    fn note(&self, offset: usize, column: &mut Column<E::Value>, survey: &Survey, n_rows: usize) {
        (column.largest, column.doubtful_rows) = (survey.largest(), survey.doubtful_rows());
        if self.encoding.reads(self.first + offset) {
            column.unusual = survey.finish(n_rows);
        }
    }
}
