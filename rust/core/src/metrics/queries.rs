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
        let row_shares = vec![0.0; gains.len()];
        let mut this = Self { channel, gains, discounts, queries: Vec::new(), row_shares };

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

    /// The gain of some rows in the order of their scores. `ranked` is scratch space.
    fn discounted_gain(&self, rows: &[u32], scores: &[f64], ranked: &mut Vec<[f64; 2]>) -> f64 {
        ranked.clear();
        ranked.extend(rows.iter().map(|&row| [scores[row as usize], self.gains[row as usize]]));
        ranked.sort_by(|a, b| b[0].total_cmp(&a[0]));
        let mut discounts = self.discounts.iter();
        let of_ties = |tied: &[[f64; 2]]| {
            let mean_gain = tied.iter().map(|[_, gain]| gain).sum::<f64>() / tied.len() as f64;
            mean_gain * discounts.by_ref().take(tied.len()).sum::<f64>()
        };
        ranked.chunk_by(|a, b| a[0] == b[0]).map(of_ties).sum()
    }
}

impl WholeMetric for QueryMetric {
    /// A query's influence is its distance from the mean, split evenly among its rows.
    fn score(&self, pass: Pass, weighed: Option<&Weighed>) -> Scored {
        let (scores, mut ranked) = (pass.channel(self.channel), Vec::new());
        let mut of_rows = vec![0.0; scores.len()];
        for Query { rows, ideal } in self.queries.iter().filter(|query| query.ideal > 0.0) {
            let ndcg = self.discounted_gain(rows, scores, &mut ranked) / ideal;
            for &row in rows {
                of_rows[row as usize] = ndcg;
            }
        }
        let score = of_rows.iter().zip(&self.row_shares).map(|(own, share)| own * share).sum();
        let influence = weighed.map_or_else(Vec::new, |weighed| {
            weighed.blocks.sums(|row| self.row_shares[row] * (of_rows[row] - score))
        });
        Scored { score, influence }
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
