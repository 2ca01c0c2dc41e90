//! Finds the rows that hold a column's missing, extreme and rare values.
//!
//! These are the values that a native engine is most likely to read otherwise than the model does,
//! and that a random sample of rows is most likely to miss.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

/// A column with more distinct values than this is taken to be continuous.
const MOST_LEVELS: usize = 255;
/// Twice the levels, which keeps the runs of a hash table short.
const SLOTS: usize = 512;
/// A random sample holds any value that fills more than one row in this many.
const COMMON: f64 = 8.0;

/// A row, and how far its value stands out, in standard deviations of its column.
///
/// A value that fills a share `s` of the rows counts as `1 / sqrt(s)`, as it would in a column of
/// zeros and ones. A missing value and one beyond single precision count as infinite.
pub(crate) type Unusual = (u32, f64);

/// Looks at one column's values, a stretch at a time.
pub(crate) struct Survey {
    lowest: (f64, u32),
    highest: (f64, u32),
    missing_row: Option<u32>,
    /// The first value. Counting from it keeps the sums exact under a large offset.
    origin: Option<f64>,
    sum: f64,
    squares: f64,
    /// `None` if levels are not wanted, or once there are too many.
    levels: Option<Levels>,
}

impl Survey {
    pub(crate) fn new(counts_levels: bool) -> Self {
        Self {
            lowest: (f64::INFINITY, 0),
            highest: (f64::NEG_INFINITY, 0),
            missing_row: None,
            origin: None,
            sum: 0.0,
            squares: 0.0,
            levels: counts_levels.then(Levels::default),
        }
    }

    /// For a sparse column, whose other values are zero.
    pub(crate) fn around_zero(self) -> Self {
        Self { origin: Some(0.0), ..self }
    }

    #[inline(always)]
    pub(crate) fn add<S: Simd>(&mut self, simd: S, values: &[f64], row_of: impl Fn(usize) -> u32) {
        if self.origin.is_none() {
            self.origin = values.iter().copied().find(|value| !value.is_nan());
        }
        let stretch = Stretch::of(simd, values, self.origin.unwrap_or(0.0));
        if stretch.lowest.simd_lt(self.lowest.0).any_true() {
            let lowest = stretch.lowest.into_iter().fold(f64::INFINITY, f64::min);
            self.lowest = (lowest, row_of(position(simd, values, lowest)));
        }
        if stretch.highest.simd_gt(self.highest.0).any_true() {
            let highest = stretch.highest.into_iter().fold(f64::NEG_INFINITY, f64::max);
            self.highest = (highest, row_of(position(simd, values, highest)));
        }
        if stretch.missing.any_true() && self.missing_row.is_none() {
            self.missing_row = values.iter().position(|value| value.is_nan()).map(&row_of);
        }
        self.sum += stretch.sum.reduce_sum();
        self.squares += stretch.squares.reduce_sum();
        self.levels.take_if(|levels| !levels.count(values, &row_of));
    }

    /// The largest magnitude, or zero if all values are missing.
    pub(crate) fn largest(&self) -> f64 {
        self.highest.0.max(-self.lowest.0).max(0.0)
    }

    /// A row with NaN and a row with a value beyond single precision, where there are any. Only
    /// the model itself can say whether it accepts them.
    pub(crate) fn doubtful_rows(&self) -> [Option<u32>; 2] {
        let farthest = if self.highest.0 > -self.lowest.0 { self.highest } else { self.lowest };
        [self.missing_row, (self.largest() > f64::from(f32::MAX)).then_some(farthest.1)]
    }

    /// The unusual rows of a column of `n_rows`, of which a sparse one shows only some.
    pub(crate) fn finish(&self, n_rows: usize) -> Vec<Unusual> {
        let doubtful = self.doubtful_rows().into_iter().flatten();
        let mut found: Vec<_> = doubtful.map(|row| (row, f64::INFINITY)).collect();
        let Some(origin) = self.origin.filter(|_| self.lowest.0 <= self.highest.0) else {
            return found;
        };
        let mean = self.sum / n_rows as f64;
        let deviation = (self.squares / n_rows as f64 - mean * mean).max(f64::MIN_POSITIVE).sqrt();
        for (value, row) in [self.lowest, self.highest] {
            let distance = (value - origin - mean).abs() / deviation;
            found.push((row, if distance.is_finite() { distance } else { 0.0 }));
        }
        for level in self.levels.iter().flat_map(|levels| &levels.found) {
            let rarity = n_rows as f64 / f64::from(level.count);
            if rarity > COMMON {
                found.push((level.first_row, rarity.sqrt()));
            }
        }
        found
    }
}

/// The first place of a value that is known to be there.
#[inline(always)]
fn position<S: Simd>(simd: S, values: &[f64], wanted: f64) -> usize {
    let mut first = 0;
    while let Some(eight) = values.get(first..first + 8)
        && !f64x8::from_slice(simd, eight).simd_eq(wanted).any_true()
    {
        first += 8;
    }
    first + values[first..].iter().position(|&value| value == wanted).unwrap_or(0)
}

/// A summary of some values without the missing ones, in eight lanes.
struct Stretch<S: Simd> {
    lowest: f64x8<S>,
    highest: f64x8<S>,
    sum: f64x8<S>,
    squares: f64x8<S>,
    /// Whether any value was missing.
    missing: mask64x8<S>,
}

impl<S: Simd> Stretch<S> {
    #[inline(always)]
    fn of(simd: S, values: &[f64], origin: f64) -> Self {
        let mut this = Self {
            lowest: f64x8::splat(simd, f64::INFINITY),
            highest: f64x8::splat(simd, f64::NEG_INFINITY),
            sum: f64x8::splat(simd, 0.0),
            squares: f64x8::splat(simd, 0.0),
            missing: mask64x8::from_bitmask(simd, 0),
        };
        let (eights, rest) = values.as_chunks::<8>();
        for &eight in eights {
            let eight = f64x8::simd_from(simd, eight);
            this.missing |= eight.simd_ne(eight);
            this.add(simd, eight, origin);
        }
        if !rest.is_empty() {
            let mut padded = [f64::NAN; 8];
            padded[..rest.len()].copy_from_slice(rest);
            let eight = f64x8::simd_from(simd, padded);
            this.missing |=
                eight.simd_ne(eight) & mask64x8::from_bitmask(simd, (1 << rest.len()) - 1);
            this.add(simd, eight, origin);
        }
        this
    }

    #[inline(always)]
    fn add(&mut self, simd: S, eight: f64x8<S>, origin: f64) {
        self.lowest = eight.simd_lt(self.lowest).select(eight, self.lowest);
        self.highest = eight.simd_gt(self.highest).select(eight, self.highest);
        let offset = eight.simd_eq(eight).select(eight - origin, f64x8::splat(simd, 0.0));
        self.sum += offset;
        self.squares += offset * offset;
    }
}

struct Level {
    bits: u64,
    first_row: u32,
    count: u32,
}

/// The distinct values of a column, while they are few.
struct Levels {
    found: Vec<Level>,
    /// A hash table of indices into `found`, counted from one.
    slots: [u8; SLOTS],
    n_values: usize,
}

impl Default for Levels {
    fn default() -> Self {
        Self { found: Vec::new(), slots: [0; SLOTS], n_values: 0 }
    }
}

impl Levels {
    /// Returns false if the column turns out to be continuous.
    fn count(&mut self, values: &[f64], row_of: impl Fn(usize) -> u32) -> bool {
        for (index, value) in values.iter().enumerate() {
            let bits = value.to_bits();
            let mut slot = ((bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 55) as usize;
            loop {
                let Some(at) = self.slots[slot].checked_sub(1) else {
                    if self.found.len() == MOST_LEVELS {
                        return false;
                    }
                    self.found.push(Level { bits, first_row: row_of(index), count: 1 });
                    self.slots[slot] = self.found.len() as u8;
                    break;
                };
                let level = &mut self.found[usize::from(at)];
                if level.bits == bits {
                    level.count += 1;
                    break;
                }
                slot = (slot + 1) % SLOTS;
            }
        }
        self.n_values += values.len();
        // Values that hardly ever repeat are no levels, however few the rows.
        10 * self.found.len() <= 9 * self.n_values
    }
}

/// The first row of each value in a column of bytes.
pub(crate) fn unusual_bytes(bytes: &[u8]) -> Vec<Unusual> {
    // Four tables, so that a run of equal bytes does not wait on one counter.
    let mut counts = [[0_u32; 256]; 4];
    for (row, &byte) in bytes.iter().enumerate() {
        counts[row % 4][usize::from(byte)] += 1;
    }
    let level = |byte: u8| {
        let count: u32 = counts.iter().map(|table| table[usize::from(byte)]).sum();
        let row = (count > 0).then(|| bytes.iter().position(|&each| each == byte))??;
        Some((row as u32, (bytes.len() as f64 / f64::from(count)).sqrt()))
    };
    (0..=u8::MAX).filter_map(level).collect()
}

/// The distinct rows, the most unusual first: all infinite ones, and others up to `most` in all.
pub(crate) fn most_unusual(mut found: Vec<Unusual>, most: usize) -> Vec<u32> {
    found.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    let (mut seen, mut rows) = (std::collections::HashSet::new(), Vec::new());
    for (row, distance) in found {
        if rows.len() >= most && distance.is_finite() {
            break;
        }
        if seen.insert(row) {
            rows.push(row);
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use fearless_simd::Fallback;

    use super::*;

    #[test]
    fn missing_rare_and_extreme_values_come_in_that_order() {
        let mut values: Vec<f64> = (0..1000).map(|row| f64::from(row % 3)).collect();
        (values[700], values[333]) = (f64::NAN, 1.5);
        let mut survey = Survey::new(true);
        for (at, stretch) in values.chunks(190).enumerate() {
            survey.add(Fallback::new(), stretch, |index| (190 * at + index) as u32);
        }
        let mut rows = most_unusual(survey.finish(1000), 10);
        rows[2..].sort_unstable();
        assert_eq!(rows, [700, 333, 0, 2]);
        assert_eq!(most_unusual(survey.finish(1000), 0), [700]);
    }
}
