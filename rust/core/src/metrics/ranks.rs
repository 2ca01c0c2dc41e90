//! Metrics on the order of scores.

use std::ops::Range;

use super::{WholeMetric, check_rows};
use crate::Result;
use crate::engines::Pass;
use crate::error::require;

#[derive(Clone, Copy, Debug)]
pub enum Curve {
    /// The area under the ROC curve.
    Roc,
    /// Average precision.
    Precision,
}

/// The area under a curve, for each class against the rest.
pub struct RankMetric {
    curve: Curve,
    /// Whether classes count by their weight rather than alike.
    by_prevalence: bool,
    classes: Vec<u32>,
    weights: Vec<f64>,
    contests: Vec<Contest>,
}

/// One class against the rest.
struct Contest {
    class: u32,
    channel: usize,
    /// The weight of the rest and of the class.
    totals: [f64; 2],
    baseline: Vec<f64>,
    /// The untouched rows, best first. A pass that moves few rows need not sort the others.
    ranked: Vec<Entry>,
}

/// A row with a key that ascends as its score descends.
#[derive(Clone, Copy, Default)]
struct Entry {
    key: u64,
    row: u32,
    positive: bool,
}

impl RankMetric {
    /// Each of the `channels` scores the class of its index. A single one scores class one.
    pub fn new(
        curve: Curve,
        by_prevalence: bool,
        channels: Range<usize>,
        classes: Vec<u32>,
        weights: Vec<f64>,
        baseline: Pass,
    ) -> Result<Self> {
        check_rows(baseline, &weights, Some(&classes))?;
        require!(!channels.is_empty() && channels.end <= baseline.n_channels(), "no such channels");
        let contest = |(class, channel): (u32, usize)| {
            let (scores, mut totals) = (baseline.channel(channel), [0.0; 2]);
            for (&own, weight) in classes.iter().zip(&weights) {
                totals[usize::from(own == class)] += weight;
            }
            let entry = |row: usize| Entry::new(scores[row], row, classes[row] == class);
            let ranked = sorted(&(0..scores.len()).map(entry).collect::<Vec<_>>());
            Contest { class, channel, totals, baseline: scores.to_vec(), ranked }
        };
        let contests = (u32::from(channels.len() == 1)..).zip(channels).map(contest).collect();
        Ok(Self { curve, by_prevalence, classes, weights, contests })
    }

    /// All rows of a pass, best first.
    fn rank(&self, contest: &Contest, scores: &[f64]) -> Vec<Entry> {
        let has_moved = |row: usize| scores[row] != contest.baseline[row];
        let entry = |row: usize| Entry::new(scores[row], row, self.classes[row] == contest.class);
        let n_moved = (0..scores.len()).filter(|&row| has_moved(row)).count();
        if n_moved * 3 > scores.len() {
            return sorted(&(0..scores.len()).map(entry).collect::<Vec<_>>());
        }
        let moved =
            sorted(&(0..scores.len()).filter(|&row| has_moved(row)).map(entry).collect::<Vec<_>>());
        let (mut all, mut moved) = (Vec::with_capacity(scores.len()), moved.into_iter().peekable());
        for &stayed in contest.ranked.iter().filter(|entry| !has_moved(entry.row as usize)) {
            while let Some(entry) = moved.next_if(|entry| entry.key < stayed.key) {
                all.push(entry);
            }
            all.push(stayed);
        }
        all.extend(moved);
        all
    }

    /// The weight of the rest and of the class among tied rows.
    #[inline]
    fn weigh(&self, tied: &[Entry]) -> [f64; 2] {
        tied.iter().fold([0.0; 2], |[negative, positive], entry| {
            let weight = self.weights[entry.row as usize];
            let own = weight * f64::from(entry.positive);
            [negative + (weight - own), positive + own]
        })
    }

    /// The area for one contest. Each row's influence on it, times `share`, goes to `influence`.
    fn area(
        &self,
        contest: &Contest,
        ranked: &[Entry],
        share: f64,
        influence: Option<&mut [f64]>,
    ) -> f64 {
        let ties = || ranked.chunk_by(|a, b| a.key == b.key);
        let [negatives, positives] = contest.totals;
        // Sums over the rows so far: both weights, the area, and two for the precision's slope.
        let (mut above, mut area, mut later) = ([0.0; 2], 0.0, [0.0; 2]);
        for tied in ties() {
            let own = self.weigh(tied);
            above = [above[0] + own[0], above[1] + own[1]];
            match self.curve {
                Curve::Roc => area += own[1] * (negatives - above[0] + 0.5 * own[0]),
                Curve::Precision => {
                    let pull = own[1] / (above[0] + above[1]).max(f64::MIN_POSITIVE);
                    area += pull * above[1];
                    later = [later[0] + pull * precision(above), later[1] + pull];
                }
            }
        }
        area /= if matches!(self.curve, Curve::Roc) { positives * negatives } else { positives };

        let Some(influence) = influence else { return area };
        let (scale, mut above) = ([share / negatives, share / positives], [0.0; 2]);
        for tied in ties() {
            let own = self.weigh(tied);
            above = [above[0] + own[0], above[1] + own[1]];
            let slopes = match self.curve {
                Curve::Roc => [
                    scale[0] * ((above[1] - 0.5 * own[1]) / positives - area),
                    scale[1] * (1.0 - (above[0] - 0.5 * own[0]) / negatives - area),
                ],
                Curve::Precision => {
                    // A row also enters the precision at every positive that it does not trail.
                    let slopes = [-later[0], precision(above) - area + later[1] - later[0]];
                    let pull = own[1] / (above[0] + above[1]).max(f64::MIN_POSITIVE);
                    later = [later[0] - pull * precision(above), later[1] - pull];
                    slopes.map(|slope| scale[1] * slope)
                }
            };
            for entry in tied {
                let row = entry.row as usize;
                influence[row] += self.weights[row] * slopes[usize::from(entry.positive)];
            }
        }
        area
    }
}

impl WholeMetric for RankMetric {
    fn score(&self, pass: Pass, mut influence: Option<&mut [f64]>) -> f64 {
        let total: f64 = self.contests[0].totals.iter().sum();
        let (mut score, mut areas) = (0.0, Vec::new());
        for contest in &self.contests {
            let share = if self.by_prevalence {
                contest.totals[1] / total
            } else {
                1.0 / self.contests.len() as f64
            };
            let ranked = self.rank(contest, pass.channel(contest.channel));
            let area = self.area(contest, &ranked, share, influence.as_deref_mut());
            score += share * area;
            areas.push(area);
        }
        if let (true, Some(influence)) = (self.by_prevalence, influence) {
            for (row, &class) in self.classes.iter().enumerate() {
                let own = areas.get(class as usize).unwrap_or(&score);
                influence[row] += self.weights[row] / total * (own - score);
            }
        }
        score
    }
}

impl Entry {
    #[inline]
    fn new(score: f64, row: usize, positive: bool) -> Self {
        // Adding zero turns a negative zero positive.
        let bits = (score + 0.0).to_bits();
        let key = if bits >> 63 == 0 { bits ^ (u64::MAX >> 1) } else { bits };
        Self { key, row: row as u32, positive }
    }
}

fn precision([negatives, positives]: [f64; 2]) -> f64 {
    positives / (negatives + positives).max(f64::MIN_POSITIVE)
}

fn sorted(entries: &[Entry]) -> Vec<Entry> {
    let mut entries = entries.to_vec();
    entries.sort_unstable_by_key(|entry| entry.key);
    entries
}
