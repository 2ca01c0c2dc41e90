//! Harrell's concordance index: how often the row whose event came first has the higher risk.
//!
//! Two rows are *comparable* if one had its event while the other was still under observation.
//! A pair weighs the product of its rows' weights, and counts half if their risks tie.

use std::borrow::Cow;

use fearless_simd::dispatch;

use super::{Pass, Scored, Weighed, WholeMetric, check_rows};
use crate::Result;
use crate::error::require;
use crate::lanes::Level;
use crate::order::{Ranked, best_first};

/// Risks that differ by no more than this tie, as in scikit-survival.
const TIED: f64 = 1e-8;

/// What is known of one row's fate.
#[derive(Clone, Copy)]
pub struct Outcome {
    /// The time of the event, or the time at which the row was last seen without one.
    pub time: f64,
    pub has_event: bool,
}

pub struct Concordance {
    channel: usize,
    /// Whether the model predicts times, so that a low prediction is a high risk.
    predicts_times: bool,
    outcomes: Vec<Outcome>,
    rows: Vec<Row>,
    last_stage: usize,
    /// The weight of all comparable pairs.
    pair_weight: f64,
    level: Level,
}

#[derive(Clone, Copy)]
struct Row {
    /// How many distinct times of events the row outlived. It is comparable with the events of
    /// all lower stages.
    stage: usize,
    weight: f64,
    /// The same, or zero without an event.
    event_weight: f64,
    /// The weight of the rows that it is comparable with.
    rivals: f64,
    /// The part of that which outlived it.
    survivors: f64,
}

impl Concordance {
    pub fn new(
        channel: usize,
        predicts_times: bool,
        outcomes: Vec<Outcome>,
        weights: &[f64],
        baseline: Pass,
        level: Level,
    ) -> Result<Self> {
        check_rows(baseline, weights, None)?;
        require!(channel < baseline.n_channels(), "the predictions have no channel {channel}");
        require!(outcomes.len() == weights.len(), "y and the predictions differ in length");
        let mut event_times: Vec<f64> =
            outcomes.iter().filter(|each| each.has_event).map(|each| each.time).collect();
        event_times.sort_unstable_by(f64::total_cmp);
        event_times.dedup();
        let last_stage = event_times.len();
        let row = |(&Outcome { time, has_event }, &weight): (&Outcome, &f64)| Row {
            stage: event_times.partition_point(|&at| at < time || (at == time && !has_event)),
            weight,
            event_weight: if has_event { weight } else { 0.0 },
            rivals: 0.0,
            survivors: 0.0,
        };
        let mut rows: Vec<Row> = outcomes.iter().zip(weights).map(row).collect();

        let mut all = Stages::new(last_stage);
        for row in &rows {
            all.add(row);
        }
        for (row, outcome) in rows.iter_mut().zip(&outcomes) {
            row.survivors = if outcome.has_event { all.outliving(row) } else { 0.0 };
            row.rivals = row.survivors + all.events_before(row);
        }
        let pair_weight = rows.iter().map(|row| row.weight * row.survivors).sum();
        Ok(Self { channel, predicts_times, outcomes, rows, last_stage, pair_weight, level })
    }

    /// Adds, for each row, `share` of the weight of its rivals that are in the right order.
    /// `is_above` tells by the gap between two predictions whether the higher counts as higher.
    #[inline(always)]
    fn count(
        &self,
        ranked: &[Ranked],
        is_above: impl Fn(f64) -> bool,
        share: f64,
        concordant: &mut [f64],
    ) {
        let (mut above, mut next) = (Stages::new(self.last_stage), 0);
        for each in ranked {
            while let Some(other) = ranked.get(next).filter(|it| is_above(it.score - each.score)) {
                above.add(&self.rows[other.row as usize]);
                next += 1;
            }
            let row = &self.rows[each.row as usize];
            let wrongly_above = above.outliving(row) * f64::from(row.survivors > 0.0);
            concordant[each.row as usize] +=
                share * (above.events_before(row) + (row.survivors - wrongly_above));
        }
    }
}

impl WholeMetric for Concordance {
    fn score(&self, pass: Pass, weighed: Option<&Weighed>) -> Scored {
        let ranked = best_first(pass.channel(self.channel), self.level);
        let has_ties = ranked.windows(2).any(|pair| pair[0].score - pair[1].score <= TIED);
        let mut concordant = vec![0.0; ranked.len()];
        // A tie is the mean of counting either row as the higher.
        let share = if has_ties { 0.5 } else { 1.0 };
        dispatch!(self.level, _ => self.count(&ranked, |gap| gap > TIED, share, &mut concordant));
        if has_ties {
            dispatch!(self.level, _ => self.count(&ranked, |gap| gap >= -TIED, share, &mut concordant));
        }
        let total: f64 = self.rows.iter().zip(&concordant).map(|(row, own)| row.weight * own).sum();
        let of_risks = total / (2.0 * self.pair_weight);
        let (score, sign) =
            if self.predicts_times { (1.0 - of_risks, -1.0) } else { (of_risks, 1.0) };
        let scale = sign / self.pair_weight;
        Scored::with_influence(score, weighed, |at| {
            let Row { weight, rivals, .. } = self.rows[at];
            scale * weight * (concordant[at] - of_risks * rivals)
        })
    }

    fn weights(&self) -> Cow<'_, [f64]> {
        self.rows.iter().map(|row| row.weight).collect()
    }

    fn on_rows(
        &self,
        rows: &[u32],
        weights: Vec<f64>,
        baseline: Pass,
    ) -> Result<Box<dyn WholeMetric>> {
        let Self { channel, predicts_times, level, .. } = *self;
        let outcomes = rows.iter().map(|&row| self.outcomes[row as usize]).collect();
        Ok(Box::new(Self::new(channel, predicts_times, outcomes, &weights, baseline, level)?))
    }
}

/// The weights of some rows, by their stage.
struct Stages {
    last: usize,
    events: RunningSums,
    /// All rows, from the last stage down.
    reversed: RunningSums,
}

impl Stages {
    fn new(last: usize) -> Self {
        Self { last, events: RunningSums::new(last), reversed: RunningSums::new(last) }
    }

    #[inline(always)]
    fn add(&mut self, row: &Row) {
        self.events.add(row.stage, row.event_weight);
        self.reversed.add(self.last - row.stage, row.weight);
    }

    #[inline(always)]
    fn events_before(&self, row: &Row) -> f64 {
        self.events.below(row.stage)
    }

    #[inline(always)]
    fn outliving(&self, row: &Row) -> f64 {
        self.reversed.below(self.last - row.stage)
    }
}

/// Sums of the weights below any position, in a tree with eight branches to a node. Unlike a
/// binary tree, it takes one vector addition a level and no branch that could be mispredicted.
struct RunningSums {
    /// From the finest level up. A node holds, for each branch, the weight of those before it.
    levels: Vec<Vec<Node>>,
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Node([f64; 8]);

impl RunningSums {
    fn new(last: usize) -> Self {
        let lasts = std::iter::successors(Some(last / 8), |&last| (last > 0).then_some(last / 8));
        Self { levels: lasts.map(|last| vec![Node::default(); last + 1]).collect() }
    }

    #[inline(always)]
    fn add(&mut self, mut position: usize, weight: f64) {
        const LATER: [f64; 16] = [0., 0., 0., 0., 0., 0., 0., 0., 1., 1., 1., 1., 1., 1., 1., 1.];
        for nodes in &mut self.levels {
            let (node, is_later) = (&mut nodes[position / 8].0, &LATER[7 - position % 8..][..8]);
            *node = std::array::from_fn(|branch| node[branch] + weight * is_later[branch]);
            position /= 8;
        }
    }

    #[inline(always)]
    fn below(&self, mut position: usize) -> f64 {
        let mut sum = 0.0;
        for nodes in &self.levels {
            sum += nodes[position / 8].0[position % 8];
            position /= 8;
        }
        sum
    }
}
