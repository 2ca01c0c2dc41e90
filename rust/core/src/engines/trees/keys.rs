//! Input values as 32-bit keys, which every split compares exactly as its library would.

use super::split::Split;
use crate::columns::Encoding;
use crate::error::require;
use crate::{Error, Result};

/// A curve with this many steps stays in the second-level cache.
pub(super) const MOST_THRESHOLDS: i32 = 1023;

/// The key of a missing number. It lies above every threshold.
pub(super) const MISSING: i32 = i32::MAX;

/// Which values go left.
pub enum Test {
    AtMost(f64),
    /// Those whose integer part is one of these categories.
    Among(Vec<u32>),
    /// For a column of small whole numbers, which are their own keys.
    KeyAtMost(i32),
}

impl Test {
    /// The categories whose bits are set, counted from the lowest bit of the first word.
    pub(super) fn among_bits<'a>(words: impl IntoIterator<Item = &'a u32>) -> Self {
        let set_in = |(index, &word): (u32, &u32)| {
            (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| 32 * index + bit)
        };
        Self::Among((0..).zip(words).filter(|(_, word)| **word != 0).flat_map(set_in).collect())
    }
}

/// What a library does to a value before any split sees it.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// Values are rounded to single precision.
    pub float32: bool,
    /// This value is missing too, beside NaN.
    pub missing: f64,
    /// Magnitudes up to this count as zero.
    pub tiny: f64,
    /// What a sparse matrix means by an entry that it does not store.
    pub absent: f64,
    /// Values below this are no category, even if their integer part is zero.
    pub lowest_category: f64,
}

impl Default for Reading {
    fn default() -> Self {
        Self { float32: false, missing: f64::NAN, tiny: 0.0, absent: 0.0, lowest_category: 0.0 }
    }
}

/// How one column becomes keys.
#[derive(Clone)]
pub(super) enum Code {
    Unread,
    /// The bits of the single-precision value, in numeric order.
    Float32,
    /// How many of these thresholds lie below the value.
    Ranks(Vec<f64>),
    /// The index among these categories. The next key is for all others, the last for missing.
    Categories(Vec<f64>),
    /// The value itself.
    Whole,
}

/// Turns the input of an ensemble into keys.
pub struct Encoder {
    reading: Reading,
    codes: Vec<Code>,
    zero_is_missing: Vec<bool>,
}

impl Encoder {
    pub(super) fn new(n_columns: usize, reading: Reading) -> Self {
        Self {
            reading,
            codes: vec![Code::Unread; n_columns],
            zero_is_missing: vec![false; n_columns],
        }
    }

    pub(super) fn n_columns(&self) -> usize {
        self.codes.len()
    }

    pub(super) fn in_float32(&self) -> bool {
        self.reading.float32
    }

    pub(super) fn code(&self, column: usize) -> &Code {
        &self.codes[column]
    }

    pub(super) fn cuts(&self) -> impl Iterator<Item = &[f64]> {
        self.codes.iter().filter_map(|code| match code {
            Code::Ranks(cuts) | Code::Categories(cuts) => Some(&cuts[..]),
            Code::Unread | Code::Float32 | Code::Whole => None,
        })
    }

    pub(super) fn treat_zero_as_missing(&mut self, column: usize) {
        if let Some(flag) = self.zero_is_missing.get_mut(column) {
            *flag = true;
        }
    }

    /// Takes note of a test that the keys must be able to answer.
    #[inline]
    pub(super) fn note(&mut self, column: usize, test: &Test) -> Result<()> {
        require!(column < self.codes.len(), "a split reads column {column}, which does not exist");
        require!(!matches!(test, Test::AtMost(limit) if limit.is_nan()), "a threshold is NaN");
        let code = &mut self.codes[column];
        if matches!(code, Code::Unread) {
            *code = match test {
                Test::AtMost(_) if self.reading.float32 => Code::Float32,
                Test::AtMost(_) => Code::Ranks(Vec::new()),
                Test::Among(_) => Code::Categories(Vec::new()),
                Test::KeyAtMost(_) => Code::Whole,
            };
        }
        match (code, test) {
            (Code::Float32, Test::AtMost(_)) | (Code::Whole, Test::KeyAtMost(_)) => {}
            (Code::Ranks(cuts), Test::AtMost(limit)) => cuts.push(*limit),
            (Code::Categories(known), Test::Among(left)) => {
                known.extend(left.iter().map(|&category| f64::from(category)));
            }
            _ => return Err(Error::Invalid(format!("column {column} is split in two ways"))),
        }
        Ok(())
    }

    pub(super) fn finish(&mut self) {
        for code in &mut self.codes {
            if let Code::Ranks(cuts) | Code::Categories(cuts) = code {
                cuts.sort_unstable_by(f64::total_cmp);
                cuts.dedup();
            }
        }
    }

    /// Gives ranks, which curves need, to the single-precision columns that have few thresholds.
    pub(super) fn prefer_ranks(&mut self, splits: &mut [Split]) {
        // Each column's ascending thresholds, until there are too many.
        let start = |code: &Code| matches!(code, Code::Float32).then(Vec::new);
        let mut known: Vec<Option<Vec<i32>>> = self.codes.iter().map(start).collect();
        let mut last = vec![(MISSING, 0); known.len()];
        for split in &*splits {
            let column = split.slot as usize / 2;
            if let Some(Some(keys)) = known.get_mut(column)
                && std::mem::replace(&mut last[column].0, split.threshold) != split.threshold
                && let Err(place) = keys.binary_search(&split.threshold)
            {
                keys.insert(place, split.threshold);
                known[column].take_if(|keys| keys.len() > MOST_THRESHOLDS as usize);
            }
        }
        last.fill((MISSING, 0));
        for split in splits {
            let column = split.slot as usize / 2;
            if let Some(Some(keys)) = known.get(column) {
                // A symmetric tree repeats each test many times.
                if last[column].0 != split.threshold {
                    let rank = keys.partition_point(|&key| key < split.threshold);
                    last[column] = (split.threshold, rank as i32);
                }
                split.threshold = last[column].1;
            }
        }
        for (code, keys) in self.codes.iter_mut().zip(known) {
            if let Some(keys) = keys {
                let cut = |key| f64::from(f32::from_bits(flip_negative(key) as u32));
                *code = Code::Ranks(keys.into_iter().map(cut).collect());
            }
        }
    }
}

impl Encoding for Encoder {
    type Value = i32;

    const HAS_LEVELS: bool = true;

    fn reads(&self, column: usize) -> bool {
        !matches!(self.codes.get(column), None | Some(Code::Unread))
    }

    fn absent(&self) -> f64 {
        self.reading.absent
    }

    #[inline(always)]
    fn encode(&self, column: usize, values: &[f64], out: &mut Vec<i32>) {
        let Reading { float32, missing, tiny, lowest_category, .. } = self.reading;
        let also_missing = if self.zero_is_missing[column] { 0.0 } else { missing };
        for values in values.chunks(BATCH) {
            let mut seen = [0.0; BATCH];
            for (seen, &value) in seen.iter_mut().zip(values) {
                let value = if float32 { f64::from(value as f32) } else { value };
                let value = if value.abs() <= tiny { 0.0 } else { value };
                *seen = if value == also_missing { f64::NAN } else { value };
            }
            let mut keys = [0; BATCH];
            let mut missing_key = MISSING;
            match &self.codes[column] {
                Code::Unread => {}
                Code::Float32 => (0..BATCH).for_each(|at| keys[at] = ordered(seen[at] as f32)),
                Code::Whole => keys = seen.map(|value| value as i32),
                Code::Ranks(cuts) => keys = ranks(cuts, &seen),
                Code::Categories(known) => {
                    let whole = seen.map(f64::trunc);
                    keys = ranks(known, &whole);
                    for (at, key) in keys.iter_mut().enumerate() {
                        if seen[at] < lowest_category
                            || known.get(*key as usize) != Some(&whole[at])
                        {
                            *key = known.len() as i32;
                        }
                    }
                    missing_key = known.len() as i32 + 1;
                }
            }
            for at in 0..BATCH {
                keys[at] = if seen[at].is_nan() { missing_key } else { keys[at] };
            }
            out.extend_from_slice(&keys[..values.len()]);
        }
    }
}

/// Values encoded side by side.
const BATCH: usize = 32;

/// How many of the ascending `cuts` lie below each value.
#[inline(always)]
fn ranks(cuts: &[f64], values: &[f64; BATCH]) -> [i32; BATCH] {
    let mut below = [0_i64; BATCH];
    if cuts.len() <= 64 {
        for &cut in cuts {
            for at in 0..BATCH {
                below[at] += i64::from(cut < values[at]);
            }
        }
    } else {
        // The searches advance together, so that none waits for its own last step.
        let mut len = cuts.len();
        while len > 1 {
            let half = len / 2;
            for at in 0..BATCH {
                let middle = below[at] + half as i64;
                let is_above = cuts[middle as usize - 1] < values[at];
                below[at] = std::hint::select_unpredictable(is_above, middle, below[at]);
            }
            len -= half;
        }
        for at in 0..BATCH {
            below[at] += i64::from(cuts[below[at] as usize] < values[at]);
        }
    }
    let mut keys = [0; BATCH];
    for at in 0..BATCH {
        keys[at] = below[at] as i32;
    }
    keys
}

/// The key of the largest single-precision value that is at most `limit`.
pub(super) fn float32_key(limit: f64) -> i32 {
    let nearest = limit as f32;
    ordered(if f64::from(nearest) > limit { nearest.next_down() } else { nearest })
}

#[inline(always)]
fn ordered(value: f32) -> i32 {
    // Adding zero turns a negative zero positive.
    flip_negative((value + 0.0).to_bits() as i32)
}

/// Reverses the order of negative numbers. It is its own inverse.
#[inline(always)]
fn flip_negative(bits: i32) -> i32 {
    bits ^ ((bits >> 31) & i32::MAX)
}
