//! Sets of features for an engine whose scores are a sum with one term for each column.

use super::{Engine, Sets, SquareWorker, Worker};
use crate::donors::{Donors, Square};
use crate::lanes::Lanes;

/// Swaps each feature once, and adds up the changes.
pub(super) struct Additive<'a> {
    worker: Box<dyn Worker + 'a>,
    n_features: usize,
    /// `None` for a chain.
    pairs: Option<Vec<[usize; 2]>>,
    /// What each feature adds: all features of one output after another.
    changes: Vec<Lanes>,
}

impl<'a> Additive<'a> {
    pub(super) fn new(engine: &'a dyn Engine, sets: Sets) -> Self {
        let layer: Vec<&[u32]> = sets.features().iter().map(Vec::as_slice).collect();
        Self {
            worker: engine.worker(&layer),
            n_features: layer.len(),
            pairs: if let Sets::Pairs { pairs, .. } = sets { Some(pairs.to_vec()) } else { None },
            changes: vec![Lanes::default(); engine.n_outputs() * layer.len()],
        }
    }
}

impl SquareWorker for Additive<'_> {
    fn predict(&mut self, square: &Square, order: &[usize], raw: &mut Vec<Lanes>) {
        let Self { worker, n_features, pairs, changes } = self;
        let (rows, donors) = (square.row_of_lanes(), Donors::single(square.donor_of_lanes()));
        let untouched = worker.baseline(&rows);
        worker.swap(&rows, &donors, &mut |feature, swapped| {
            for (output, (swapped, own)) in swapped.iter().zip(&untouched).enumerate() {
                changes[output * *n_features + feature].update(|lane, _| swapped[lane] - own[lane]);
            }
        });
        raw.clear();
        for (output, own) in untouched.iter().enumerate() {
            let with = |scores: &Lanes, feature: usize| {
                let changes = &changes[output * *n_features + feature];
                Lanes::from_fn(|lane| scores[lane] + changes[lane])
            };
            raw.push(*own);
            if let Some(pairs) = pairs {
                raw.extend((0..*n_features).map(|feature| with(own, feature)));
                raw.extend(pairs.iter().map(|&[first, second]| with(&with(own, first), second)));
            }
            for &feature in order {
                raw.push(with(&raw[raw.len() - 1], feature));
            }
        }
    }
}
