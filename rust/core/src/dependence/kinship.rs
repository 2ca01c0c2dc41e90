//! Which rows are related, by their group or by being near in time, and how far that lets two
//! unrelated columns seem to depend on each other.
//!
//! Two columns that are constant in each of 30 groups correlate by chance as much as two columns of
//! 30 rows. In general, the variance of their dot product grows by a factor of one plus the sum,
//! over a row's relatives, of the product of both columns' correlations between such rows. Pairs of
//! rows are put into *rings* of about equal closeness, and one correlation is taken for each ring.
//! The first ring holds pairs with the same group or time. Each later one reaches twice as far in
//! time, or holds all pairs from different groups.

use super::vectors::{inner, squares};
use crate::random::Random;

/// Stretches of time that are held out whole. Rows on both sides of each cut are related.
const N_STRETCHES: usize = 8;
/// Columns that move in steps tend to step together, as by month or by customer. With steps m rows
/// long, the factor is then m, where their correlations give two thirds of that.
const OF_STEPS: f64 = 1.5;

/// The default is independent rows.
#[derive(Default)]
pub struct Kinship {
    /// Each row's group, or the rank of its time.
    codes: Vec<u32>,
    n_codes: usize,
    /// How many rows have each code.
    counts: Vec<f64>,
    are_times: bool,
    /// For each ring, the root of the number of rows over its number of pairs.
    scales: Vec<f64>,
}

/// How alike a column is among related rows, ring by ring.
#[derive(Default)]
pub(super) struct Likeness(Vec<f64>);

impl Likeness {
    /// By what factor the squared correlation of two such columns is larger by chance than on
    /// independent rows.
    pub(super) fn inflation(&self, other: &Self) -> f64 {
        1.0 + inner(&self.0, &other.0).max(0.0)
    }
}

impl Kinship {
    /// The `codes` count from zero. They are ranks of times if `are_times`, and else groups.
    pub fn new(codes: Vec<u32>, are_times: bool) -> Self {
        let n_codes = codes.iter().max().map_or(0, |&last| last as usize + 1);
        let n_rows = codes.len();
        let mut this = Self { codes, n_codes, are_times, ..Self::default() };
        this.counts = this.sums_by_code(&vec![1.0; n_rows]);
        let scale =
            |n_pairs: f64| if n_pairs > 0.0 { (n_rows as f64 / n_pairs).sqrt() } else { 0.0 };
        this.scales = this.products_by_ring(&vec![1.0; n_rows]).into_iter().map(scale).collect();
        this
    }

    pub(super) fn fits(&self, n_rows: usize) -> bool {
        self.codes.is_empty() || self.codes.len() == n_rows
    }

    pub(super) fn is_independent(&self) -> bool {
        self.n_codes < 2
    }

    fn sums_by_code(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.n_codes];
        for (&code, value) in self.codes.iter().zip(values) {
            sums[code as usize] += value;
        }
        sums
    }

    /// Whether the values stand about still from most times to the next.
    fn moves_in_steps(&self, values: &[f64]) -> bool {
        let sums = self.sums_by_code(values);
        let mean = |code: usize| sums[code] / self.counts[code];
        let moves: Vec<f64> = (1..self.n_codes).map(|code| mean(code) - mean(code - 1)).collect();
        let still = 0.01 * squares(&moves) / moves.len() as f64;
        2 * moves.iter().filter(|&each| each * each < still).count() >= moves.len()
    }

    /// For each ring, the sum over its ordered pairs of rows of the product of their values.
    fn products_by_ring(&self, values: &[f64]) -> Vec<f64> {
        let sums = self.sums_by_code(values);
        let mut rings = vec![squares(&sums) - squares(values)];
        if !self.are_times {
            rings.push(sums.iter().sum::<f64>().powi(2) - squares(&sums));
            return rings;
        }
        // For each time: the sum of the values within `reach` of it, starting at it.
        let (mut ahead, mut reach) = (sums.clone(), 1);
        while reach < sums.len() {
            rings.push(2.0 * inner(&sums, &ahead[reach..]));
            for at in 0..sums.len() - reach {
                ahead[at] += ahead[at + reach];
            }
            reach *= 2;
        }
        rings
    }

    pub(super) fn likeness(&self, padded: &[f64]) -> Likeness {
        if self.is_independent() {
            return Likeness::default();
        }
        let values = &padded[..self.codes.len()];
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let centred: Vec<f64> = values.iter().map(|value| value - mean).collect();
        let (rings, total) =
            (self.products_by_ring(&centred), squares(&centred).max(f64::MIN_POSITIVE));
        let factor =
            if self.are_times && self.moves_in_steps(&centred) { OF_STEPS.sqrt() } else { 1.0 };
        let scaled =
            rings.iter().zip(&self.scales).map(|(sum, scale)| factor * sum / total * scale);
        Likeness(scaled.collect())
    }

    /// The inflation of what a fit gains by a step from the residuals `before` to those `after`.
    ///
    /// Only what the two sides do not share can be chance. So a column that follows a trend with
    /// independent noise is its partner, whichever of the two is being predicted.
    pub(super) fn inflation_of_step(&self, before: &[f64], after: &[f64]) -> f64 {
        let step: Vec<f64> = before.iter().zip(after).map(|(old, new)| old - new).collect();
        let slope = inner(&step, before) / squares(before).max(f64::MIN_POSITIVE);
        let unshared: Vec<f64> =
            step.iter().zip(before).map(|(own, old)| own - slope * old).collect();
        let [of_before, of_step] = [before, &step].map(|each| self.likeness(each));
        let of_unshared = (self.likeness(after).inflation(&of_step))
            .min(of_before.inflation(&self.likeness(&unshared)));
        // A chance fit also takes the slowest movements out of what is unshared, hence the margin.
        of_before.inflation(&of_step).min(1.0 + 2.0 * (of_unshared - 1.0))
    }

    /// Puts a random half of the groups, the stretches or the rows first. Returns where it ends.
    pub(super) fn halve(&self, rows: &mut [u32], random: &mut Random) -> usize {
        if self.is_independent() {
            random.shuffle(rows);
            return rows.len() / 2;
        }
        let n_sets = if self.are_times { self.n_codes.min(N_STRETCHES) } else { self.n_codes };
        let mut places: Vec<u32> = (0..n_sets as u32).collect();
        random.shuffle(&mut places);
        let is_second =
            |&row: &u32| places[self.codes[row as usize] as usize * n_sets / self.n_codes] % 2 == 1;
        rows.sort_by_key(is_second);
        rows.partition_point(|row| !is_second(row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(random: &mut Random) -> f64 {
        random.below(1 << 20) as f64 / f64::from(1 << 19) - 1.0
    }

    #[test]
    fn columns_that_are_constant_in_groups_count_as_one_row_for_each() {
        let (mut random, codes) = (Random::new(0, 0), (0..900).map(|row| row % 30));
        let kinship = Kinship::new(codes.collect(), false);
        let mut draw = |count: usize| {
            let values: Vec<f64> = (0..count).map(|_| noise(&mut random)).collect();
            kinship.likeness(&values.repeat(900 / count))
        };
        assert!((draw(30).inflation(&draw(30)) - 900.0 / 29.0).abs() < 1e-9);
        assert!(draw(900).inflation(&draw(900)) < 1.1);
    }

    #[test]
    fn autoregressive_columns_are_near_bartletts_formula() {
        let (mut random, kinship) = (Random::new(0, 0), Kinship::new((0..20_000).collect(), true));
        let mut draw = || {
            let series =
                std::iter::successors(Some(0.0), |last| Some(0.9 * last + noise(&mut random)));
            kinship.likeness(&series.take(20_000).collect::<Vec<f64>>())
        };
        let share = draw().inflation(&draw()) / ((1.0 + 0.81) / (1.0 - 0.81));
        assert!(0.9 < share && share < 1.1, "{share}");
    }
}
