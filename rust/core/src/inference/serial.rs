//! A test of whether neighbouring values of a series are more alike than chance allows.
//!
//! The series is cut into short windows. In each, values become ranks, a straight line is taken
//! out, and the rest is correlated with itself one step later. So neither outliers nor a smooth
//! trend, as sorting leaves, count as dependence. Means of 4, 16, ... values are tested too, which
//! shows dependence that is weak but reaches far.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use crate::random::Random;

const WINDOW: usize = 32;
const FEWEST_WINDOWS: usize = 3;
/// These are spread evenly. Dependence that is too weak for them shows at the next scale.
const MOST_WINDOWS: usize = 24;
/// The mean and the standard deviation of a window's correlation over all orders of its ranks.
const BY_CHANCE: [f64; 2] = [-0.063, 0.171];
/// These last bits of a value are replaced, so that ties are broken at random.
const TIE_BITS: u32 = 21;

/// Returns a score for each scale, which is about standard normal if the values are independent.
///
/// Windows are left out if they hold one of the ascending `breaks` after their first value.
pub fn serial_scores(series: &[f64], breaks: &[usize], seed: u64, level: Level) -> Vec<f64> {
    let (mut random, mut scores) = (Random::new(seed, 0), Vec::new());
    let mixers = std::array::from_fn(|_| random.below(usize::MAX) as u64 | 1);
    let (mut values, mut scale) = (series.to_vec(), 1);
    while values.len() >= FEWEST_WINDOWS * WINDOW {
        let (mut sum, mut count) = (0.0, 0);
        let windows = values.as_chunks::<WINDOW>().0;
        for (at, window) in windows.iter().enumerate().step_by(windows.len().div_ceil(MOST_WINDOWS))
        {
            let start = at * WINDOW * scale;
            let next = breaks.get(breaks.partition_point(|&each| each <= start));
            if next.is_none_or(|&next| next >= start + WINDOW * scale) {
                sum += dispatch!(level, simd => window_score(simd, window, &mixers, &mut random));
                count += 1;
            }
        }
        scores.push(sum / (count.max(FEWEST_WINDOWS) as f64).sqrt());
        // Sums rank as means do.
        values = values.as_chunks::<4>().0.iter().map(|four| four.iter().sum()).collect();
        scale *= 4;
    }
    scores
}

#[simd]
fn window_score<S: Simd>(
    _: S,
    window: &[f64; WINDOW],
    mixers: &[u64; WINDOW],
    random: &mut Random,
) -> f64 {
    let mut keys = [0; WINDOW];
    for at in 0..WINDOW {
        // Missing values rank last. Adding zero turns a negative zero positive.
        let bits = (window[at].min(f64::INFINITY) + 0.0).to_bits() as i64;
        keys[at] = (bits ^ ((bits >> 63) & i64::MAX)) >> TIE_BITS << TIE_BITS;
    }
    if keys.is_sorted() || keys.is_sorted_by(|a, b| a >= b) {
        return 0.0;
    }
    // Multiples of one draw by fixed odd numbers serve as a draw for each value.
    let draw = random.below(usize::MAX) as u64;
    for at in 0..WINDOW {
        let mixed = draw.wrapping_mul(mixers[at]) >> (u64::BITS - TIE_BITS);
        keys[at] |= mixed as i64 & -(WINDOW as i64) | at as i64;
    }
    let mut ranks = [0_i64; WINDOW];
    for other in keys {
        for at in 0..WINDOW {
            ranks[at] += i64::from(other < keys[at]);
        }
    }
    // Doubled and centred, ranks and places are whole numbers, so these sums are exact.
    let centred = |value: i32| 2 * value + 1 - WINDOW as i32;
    let (mut rank, mut place) = ([0; WINDOW + 1], [0; WINDOW + 1]);
    for at in 0..WINDOW {
        (rank[at], place[at]) = (centred(ranks[at] as i32), centred(at as i32));
    }
    let dot = |a: &[i32], b: &[i32]| f64::from((0..WINDOW).map(|at| a[at] * b[at]).sum::<i32>());
    let squares = dot(&place, &place);
    let slope = dot(&rank, &place) / squares;
    let lagged = dot(&rank, &rank[1..])
        - slope * (dot(&rank, &place[1..]) + dot(&place, &rank[1..]))
        + slope * slope * dot(&place, &place[1..]);
    let correlation = lagged / (squares * (1.0 - slope * slope));
    (correlation - BY_CHANCE[0]) / BY_CHANCE[1]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_of_independent_values_are_standard_whatever_their_ties() {
        let mut random = Random::new(0, 0);
        for n_values in [2, 1000] {
            let mut score = |seed| {
                let series: Vec<f64> = (0..96).map(|_| random.below(n_values) as f64).collect();
                serial_scores(&series, &[], seed, Level::new())[0]
            };
            let scores: Vec<f64> = (0..4000).map(&mut score).collect();
            let moment = |power| scores.iter().map(|z| z.powi(power)).sum::<f64>() / 4000.0;
            assert!(moment(1).abs() < 0.05 && (moment(2) - 1.0).abs() < 0.07);
        }
    }

    #[test]
    fn a_wave_scores_high_unless_its_windows_are_left_out() {
        let wave: Vec<f64> = (0..96).map(|at| (f64::from(at) / 2.0).sin()).collect();
        assert!(serial_scores(&wave, &[32, 64], 0, Level::new())[0] > 8.0);
        assert_eq!(serial_scores(&wave, &[1, 33, 95], 0, Level::new()), [0.0]);
    }
}
