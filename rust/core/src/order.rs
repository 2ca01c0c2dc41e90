//! Sorts rows by their score.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use crate::lanes::TO_INTEGER;

#[derive(Clone, Copy, Default)]
pub(crate) struct Ranked {
    pub(crate) score: f64,
    pub(crate) row: u32,
    /// A coarse position of the score, counted from the top.
    bucket: u32,
}

/// More rows than this are first dealt into parts that fit in the cache.
const IN_CACHE: usize = 1 << 16;

/// The rows, best score first. Tied rows keep no particular order, but always the same.
pub(crate) fn best_first(scores: &[f64], level: Level) -> Vec<Ranked> {
    if scores.len() <= IN_CACHE {
        return by_counting(scores, level);
    }
    let bits = (scores.len() / (IN_CACHE / 16)).ilog2().min(9);
    let parts = dispatch!(level, simd => buckets(simd, scores, bits));
    let mut ends = vec![0; 1 << bits];
    for &part in &parts {
        ends[part as usize] += 1;
    }
    let mut sum = 0;
    for end in &mut ends {
        (*end, sum) = (sum, sum + *end);
    }
    let mut ranked = vec![Ranked::default(); scores.len()];
    for ((row, &score), part) in (0..).zip(scores).zip(parts) {
        ranked[ends[part as usize]] = Ranked { score, row, bucket: 0 };
        ends[part as usize] += 1;
    }
    let mut start = 0;
    for end in ends {
        let part = &mut ranked[std::mem::replace(&mut start, end)..end];
        let mut sorted =
            by_counting(&part.iter().map(|each| each.score).collect::<Vec<_>>(), level);
        for each in &mut sorted {
            each.row = part[each.row as usize].row;
        }
        part.copy_from_slice(&sorted);
    }
    ranked
}

/// Two rounds of counting sort rows into far more buckets than there are rows, which leaves
/// little to compare.
fn by_counting(scores: &[f64], level: Level) -> Vec<Ranked> {
    let bits = (scores.len().max(1).ilog2() + 8).div_ceil(2).min(12);
    let (buckets, mask) =
        (dispatch!(level, simd => buckets(simd, scores, 2 * bits)), (1 << bits) - 1);
    let mut starts = vec![[0_u32; 2]; 1 << bits];
    for &bucket in &buckets {
        starts[(bucket & mask) as usize][0] += 1;
        starts[(bucket >> bits) as usize][1] += 1;
    }
    let mut sums = [0; 2];
    for start in &mut starts {
        (*start, sums) = (sums, [sums[0] + start[0], sums[1] + start[1]]);
    }

    let mut by_low_digit = vec![0_u64; scores.len()];
    for (row, bucket) in (0..).zip(buckets) {
        let next = &mut starts[(bucket & mask) as usize][0];
        by_low_digit[*next as usize] = u64::from(bucket) << 32 | row;
        *next += 1;
    }
    let mut ranked = vec![Ranked::default(); scores.len()];
    for packed in by_low_digit {
        let (bucket, row) = ((packed >> 32) as u32, packed as u32);
        let next = &mut starts[(bucket >> bits) as usize][1];
        ranked[*next as usize] = Ranked { score: scores[row as usize], row, bucket };
        *next += 1;
    }

    let mut at = 1;
    while !ranked.is_empty()
        && let Some(offset) =
            ranked[at - 1..].windows(2).position(|pair| pair[0].score < pair[1].score)
    {
        let inside = at + offset;
        let is_other = |each: &Ranked| each.bucket != ranked[inside].bucket;
        let start = ranked[..inside].iter().rposition(is_other).map_or(0, |before| before + 1);
        at = ranked[inside..].iter().position(is_other).map_or(ranked.len(), |len| inside + len);
        ranked[start..at].sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
    }
    ranked
}

/// Cuts the range of the scores into `2^bits` equal buckets.
#[simd]
fn buckets<S: Simd>(_: S, scores: &[f64], bits: u32) -> Vec<u32> {
    // Integers that order as the scores do, whose extremes vectorise.
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let (mut low, mut high) = (i64::MAX, i64::MIN);
    for score in scores {
        let key = flip(score.to_bits() as i64);
        (low, high) = (low.min(key), high.max(key));
    }
    let [low, high] = [low, high].map(|key| f64::from_bits(flip(key) as u64));
    let last = (1_u32 << bits) - 1;
    let scale = f64::from(last) / (high - low);
    let mut buckets = vec![0; scores.len()];
    if scale.is_finite() && scale > 0.0 {
        for (bucket, score) in buckets.iter_mut().zip(scores) {
            *bucket = (((high - score) * scale + TO_INTEGER).to_bits() as u32).min(last);
        }
    }
    buckets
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
        for (len, shape) in [1, 2, 50, 3000, IN_CACHE + 1]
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
