//! Normalised discounted cumulative gain (NDCG): how well each query's rows are put in order.
//!
//! Gains are the true values themselves, and rows with tied scores share their mean gain, as in
//! scikit-learn's `ndcg_score`.

use std::borrow::Cow;

use super::{Pass, Scored, Weighed, WholeMetric, check_rows};
use crate::error::require;
use crate::{Error, Result};

/// The weighted mean of the NDCG of queries. A query without any gain scores zero.
pub struct QueryMetric {
    channel: usize,
    gains: Vec<f64>,
    /// The scores of the untouched rows.
    baseline: Vec<f64>,
    /// What the gain at each place counts. Places past the last entry count nothing.
    discounts: Vec<f64>,
    queries: Vec<Query>,
    /// The share of its query in the mean, split evenly among the query's rows.
    row_shares: Vec<f64>,
}

struct Query {
    rows: Vec<u32>,
    /// The discounted gain of the best order.
    ideal: f64,
}

/// A row in the order of its query. Rows with tied scores have their mean gain.
struct Ranked {
    row: usize,
    score: f64,
    gain: f64,
}

impl QueryMetric {
    /// Rows with the same number in `queries` form a query, which weighs the mean of their weights.
    /// Only the best `n_places` rows of each count.
    pub fn new(
        channel: usize,
        n_places: usize,
        queries: &[u32],
        gains: Vec<f64>,
        weights: &[f64],
        baseline: Pass,
    ) -> Result<Self> {
        check_rows(baseline, weights, Some(queries))?;
        require!(channel < baseline.n_channels(), "the predictions have no channel {channel}");
        require!(
            gains.len() == queries.len() && gains.iter().all(|gain| (0.0..f64::MAX).contains(gain)),
            "NDCG needs a finite relevance of zero or more for each row"
        );
        let discounts = (0..n_places.min(gains.len()))
            .map(|place| (place as f64 + 2.0).log2().recip())
            .collect();
        let (row_shares, baseline) = (vec![0.0; gains.len()], baseline.channel(channel).to_vec());
        let mut this =
            Self { channel, gains, baseline, discounts, queries: Vec::new(), row_shares };

        let mut rows: Vec<u32> = (0..queries.len() as u32).collect();
        rows.sort_by_key(|&row| queries[row as usize]);
        let mut ranked = Vec::new();
        for rows in rows.chunk_by(|&a, &b| queries[a as usize] == queries[b as usize]) {
            let size = rows.len() as f64;
            let weight = rows.iter().map(|&row| weights[row as usize]).sum::<f64>() / size;
            for &row in rows {
                this.row_shares[row as usize] = weight / size;
            }
            let ideal = this.discounted_gain(rows, &this.gains, &mut ranked);
            this.queries.push(Query { rows: rows.to_vec(), ideal });
        }
        let total: f64 = this.row_shares.iter().sum();
        for share in &mut this.row_shares {
            *share /= total;
        }
        Ok(this)
    }

    /// The gain of some rows in the order of their scores. It leaves them in `ranked`, best first.
    fn discounted_gain(&self, rows: &[u32], scores: &[f64], ranked: &mut Vec<Ranked>) -> f64 {
        ranked.clear();
        ranked.extend(rows.iter().map(|&row| {
            let row = row as usize;
            Ranked { row, score: scores[row], gain: self.gains[row] }
        }));
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut discounts = self.discounts.iter();
        let of_ties = |tied: &mut [Ranked]| {
            let mean_gain = tied.iter().map(|each| each.gain).sum::<f64>() / tied.len() as f64;
            for each in &mut *tied {
                each.gain = mean_gain;
            }
            mean_gain * discounts.by_ref().take(tied.len()).sum::<f64>()
        };
        ranked.chunk_by_mut(|a, b| a.score == b.score).map(of_ties).sum()
    }

    /// For each place: about how much more gain its query has than if that row alone went back to
    /// its baseline score. The rows that it passes on its way each move by one place.
    fn own_effects(&self, ranked: &[Ranked]) -> Vec<f64> {
        let discount = |place: usize| self.discounts.get(place).copied().unwrap_or(0.0);
        // What all rows before a place would win by moving up, and by moving down.
        let mut moving = vec![[0.0; 2]; ranked.len() + 1];
        for (place, Ranked { gain, .. }) in ranked.iter().enumerate() {
            let (own, [up, down]) = (discount(place), moving[place]);
            moving[place + 1] = [
                up + gain * (discount(place.saturating_sub(1)) - own),
                down + gain * (discount(place + 1) - own),
            ];
        }
        let effect = |(from, each): (usize, &Ranked)| {
            let old = self.baseline[each.row];
            let (to, of_passed) = if old < each.score {
                let to = from + ranked[from + 1..].partition_point(|other| other.score > old);
                (to, moving[to + 1][0] - moving[from + 1][0])
            } else {
                let to = ranked[..from].partition_point(|other| other.score >= old);
                (to, moving[from][1] - moving[to][1])
            };
            self.gains[each.row] * (discount(from) - discount(to)) - of_passed
        };
        ranked.iter().enumerate().map(effect).collect()
    }
}

impl WholeMetric for QueryMetric {
    /// A query's influence is its distance from the mean. Each row gets the effect of its own swap
    /// and an even part of the rest, so that a donor is credited with what it has caused.
    fn score(&self, pass: Pass, weighed: Option<&Weighed>) -> Scored {
        let (scores, mut ranked) = (pass.channel(self.channel), Vec::new());
        let (mut score, mut of_rows) = (0.0, vec![0.0; scores.len()]);
        for Query { rows, ideal } in self.queries.iter().filter(|query| query.ideal > 0.0) {
            let (gain, size) = (self.discounted_gain(rows, scores, &mut ranked), rows.len() as f64);
            score += self.row_shares[rows[0] as usize] * size * gain / ideal;
            if weighed.is_some() {
                let effects = self.own_effects(&ranked);
                let rest = gain - effects.iter().sum::<f64>();
                for (each, effect) in ranked.iter().zip(effects) {
                    of_rows[each.row] = (size * effect + rest) / ideal;
                }
            }
        }
        Scored::with_influence(score, weighed, |row| self.row_shares[row] * (of_rows[row] - score))
    }

    fn weights(&self) -> Cow<'_, [f64]> {
        Cow::Borrowed(&self.row_shares)
    }

    /// A query that lost rows would be another query.
    fn needs_every_row(&self) -> bool {
        true
    }

    fn on_rows(&self, _: &[u32], _: Vec<f64>, _: Pass) -> Result<Box<dyn WholeMetric>> {
        Err(Error::Invalid("NDCG scores only whole queries".into()))
    }
}
