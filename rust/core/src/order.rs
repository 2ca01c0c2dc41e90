//! Sorts rows by their score.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use crate::lanes::TO_INTEGER;

#[derive(Clone, Copy, Default)]
pub(crate) struct Ranked {
    pub(crate) score: f64,
    pub(crate) row: u32,
    /// Whatever the caller wants to know of the row.
    pub(crate) tag: u32,
}

/// More rows than this are first dealt into parts that fit in the cache.
const IN_CACHE: usize = 1 << 15;
const PART: usize = 1 << 12;
/// Rows dealt at a time. Writing to all parts across the whole array would wait for memory.
const HAND: usize = 1 << 14;
/// Keeps the runs that one hand gives to one part long.
const MOST_PARTS: usize = 1 << 8;

/// The rows, best score first. Tied rows keep no particular order, but always the same.
pub(crate) fn best_first(scores: &[f64], level: Level) -> Vec<Ranked> {
    let mut ranked = Vec::with_capacity(scores.len());
    in_parts(scores, |_| 0, level, |part| ranked.extend_from_slice(part));
    ranked
}

/// Hands `visit` the rows in the order of [`best_first`], a part at a time. Ties share a part.
#[inline(always)]
pub(crate) fn in_parts(
    scores: &[f64],
    tag: impl Fn(usize) -> u32,
    level: Level,
    mut visit: impl FnMut(&[Ranked]),
) {
    let ranked = |row: usize| Ranked { score: scores[row], row: row as u32, tag: tag(row) };
    let mut sorter = Sorter::default();
    if scores.len() <= IN_CACHE {
        sorter.extend((0..scores.len()).map(ranked));
        return visit(sorter.take_sorted(level));
    }
    let (parts, n_parts) = cut(scores, level);
    // Each hand with its rows by part, and where each part ends in it.
    let mut hands = Vec::new();
    for (first, parts) in (0..).step_by(HAND).zip(parts.chunks(HAND)) {
        let (mut ends, mut sum) = (vec![0; n_parts], 0);
        for &part in parts {
            ends[part as usize] += 1;
        }
        for end in &mut ends {
            (*end, sum) = (sum, sum + *end);
        }
        let mut dealt = vec![Ranked::default(); parts.len()];
        for (row, &part) in (first..).zip(parts) {
            dealt[ends[part as usize]] = ranked(row);
            ends[part as usize] += 1;
        }
        hands.push((dealt, ends));
    }
    drop(parts);
    for part in 0..n_parts {
        for (dealt, ends) in &hands {
            let start = part.checked_sub(1).map_or(0, |before| ends[before]);
            sorter.extend(dealt[start..ends[part]].iter().copied());
        }
        visit(sorter.take_sorted(level));
    }
}

/// Each row's part, best first, and the number of parts. A sample makes them about equal in size.
fn cut(scores: &[f64], level: Level) -> (Vec<u32>, usize) {
    const BITS: u32 = 12;
    const STEP: usize = 17;
    let mut buckets = Vec::new();
    dispatch!(level, simd => Scale::of(simd, scores, BITS).fill(simd, scores, &mut buckets));
    let mut counts = vec![0; 1 << BITS];
    for &bucket in buckets.iter().step_by(STEP) {
        counts[bucket as usize] += STEP;
    }
    let (size, mut part, mut filled) = (PART.max(scores.len() / MOST_PARTS), 0, 0);
    let mut part_of = Vec::with_capacity(counts.len());
    for count in counts {
        if filled >= size {
            (part, filled) = (part + 1, 0);
        }
        filled += count;
        part_of.push(part);
    }
    for bucket in &mut buckets {
        *bucket = part_of[*bucket as usize];
    }
    (buckets, part as usize + 1)
}

/// Space that one part after another is sorted in.
#[derive(Default)]
struct Sorter {
    /// The scores of the part, side by side for vector loops.
    scores: Vec<f64>,
    /// Their rows and tags.
    labels: Vec<[u32; 2]>,
    buckets: Vec<u32>,
    by_low_digit: Vec<u64>,
    ranked: Vec<Ranked>,
}

impl Sorter {
    #[inline(always)]
    fn extend(&mut self, rows: impl Iterator<Item = Ranked> + Clone) {
        self.scores.extend(rows.clone().map(|each| each.score));
        self.labels.extend(rows.map(|each| [each.row, each.tag]));
    }

    /// Two rounds of counting sort rows into far more buckets than there are rows, which leaves
    /// little to compare.
    fn take_sorted(&mut self, level: Level) -> &[Ranked] {
        let (scores, labels) = (&self.scores[..], &self.labels[..]);
        let Some(size) = scores.len().checked_ilog2() else { return &[] };
        let bits = (size + 8).div_ceil(2).min(12);
        let scale = dispatch!(level, simd => Scale::of(simd, scores, 2 * bits));
        dispatch!(level, simd => scale.fill(simd, scores, &mut self.buckets));
        let (mut starts, mask) = (vec![[0_u32; 2]; 1 << bits], (1 << bits) - 1);
        for &bucket in &self.buckets {
            starts[(bucket & mask) as usize][0] += 1;
            starts[(bucket >> bits) as usize][1] += 1;
        }
        let mut sums = [0; 2];
        for start in &mut starts {
            (*start, sums) = (sums, [sums[0] + start[0], sums[1] + start[1]]);
        }

        self.by_low_digit.resize(scores.len(), 0);
        self.ranked.resize(scores.len(), Ranked::default());
        let (by_low_digit, ranked) = (&mut self.by_low_digit[..], &mut self.ranked[..]);
        for (at, &bucket) in (0..).zip(&self.buckets) {
            let next = &mut starts[(bucket & mask) as usize][0];
            by_low_digit[*next as usize] = u64::from(bucket >> bits) << 32 | at;
            *next += 1;
        }
        for &mut packed in by_low_digit {
            let (next, at) = (&mut starts[(packed >> 32) as usize][1], packed as u32 as usize);
            let [row, tag] = labels[at];
            ranked[*next as usize] = Ranked { score: scores[at], row, tag };
            *next += 1;
        }

        self.scores.clear();
        self.labels.clear();

        let mut at = 1;
        while let Some(offset) =
            ranked[at - 1..].windows(2).position(|pair| pair[0].score < pair[1].score)
        {
            let inside = at + offset;
            let bucket = scale.bucket(ranked[inside].score);
            let is_other = |each: &Ranked| scale.bucket(each.score) != bucket;
            let start = ranked[..inside].iter().rposition(is_other).map_or(0, |before| before + 1);
            at =
                ranked[inside..].iter().position(is_other).map_or(ranked.len(), |len| inside + len);
            ranked[start..at].sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
        }
        ranked
    }
}

/// The range of some scores, cut into equal buckets that are counted from the top.
#[derive(Clone, Copy)]
struct Scale {
    high: f64,
    per_unit: f64,
    last: u32,
}

impl Scale {
    #[simd]
    fn of<S: Simd>(_: S, scores: &[f64], bits: u32) -> Self {
        // Integers that order as the scores do, whose extremes vectorise.
        let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
        let (mut low, mut high) = (i64::MAX, i64::MIN);
        for score in scores {
            let key = flip(score.to_bits() as i64);
            (low, high) = (low.min(key), high.max(key));
        }
        let [low, high] = [low, high].map(|key| f64::from_bits(flip(key) as u64));
        let last = (1_u32 << bits) - 1;
        let per_unit = f64::from(last) / (high - low);
        Self { high, per_unit, last: if per_unit.is_finite() && per_unit > 0.0 { last } else { 0 } }
    }

    #[inline(always)]
    fn bucket(self, score: f64) -> u32 {
        (((self.high - score) * self.per_unit + TO_INTEGER).to_bits() as u32).min(self.last)
    }

    #[simd]
    fn fill<S: Simd>(self, _: S, scores: &[f64], buckets: &mut Vec<u32>) {
        buckets.resize(scores.len(), 0);
        for (bucket, &score) in buckets.iter_mut().zip(scores) {
            *bucket = self.bucket(score);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn rows_come_out_best_first() {
        let mut random = Random::new(0, 0);
        let shapes: [fn(f64) -> f64; 5] =
            [|x| x, |x| (x / 30.0).exp(), |x| (x / 300.0).trunc(), |_| 1.0, |x| 1.0 / x.trunc()];
        for (len, shape) in [1, 2, 50, 3000, IN_CACHE + HAND + 1]
            .into_iter()
            .flat_map(|len| shapes.map(|shape| (len, shape)))
        {
            let scores: Vec<f64> =
                (0..len).map(|_| shape(random.below(20_000) as f64 / 10.0 - 1000.0)).collect();
            let ranked = best_first(&scores, Level::new());
            assert!(ranked.is_sorted_by(|a, b| a.score >= b.score));
            assert!(ranked.iter().all(|each| each.score == scores[each.row as usize]));
            let mut rows: Vec<u32> = ranked.iter().map(|each| each.row).collect();
            rows.sort_unstable();
            assert_eq!(rows, (0..len as u32).collect::<Vec<_>>());
        }
    }
}
