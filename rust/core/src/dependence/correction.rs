//! What random trees find in the residuals of a selection, where that holds on unseen rows.

use super::random_trees::{Grower, Inputs, MOST_TARGETS, Outputs, Tree};
use super::sample::Sample;
use super::vectors::Vectors;
use crate::Result;
use crate::parallel::Progress;
use crate::random::Random;

const TREE_PAIRS: usize = 12;
const TRIAL_PAIRS: usize = 3;
const LEAST_GAIN: f64 = 0.03;

pub(super) struct Correction {
    trees: Vec<Tree>,
    /// For each row of the sample, the sum of the trees that did not see it.
    held_out: Vec<Outputs>,
    /// What best turns such a sum into the residuals.
    weight: f64,
}

impl Correction {
    /// Grows trees on the `columns` and the fit so far, each on half the rows. Related rows stay
    /// in one half, or trees would only have to recognise a row's group or time.
    pub(super) fn find(
        columns: &[Vec<f64>],
        fitted: &Vectors,
        residuals: &Vectors,
        (seed, Sample { kinship, level, .. }): (u64, Sample),
        progress: &Progress,
    ) -> Result<Option<Self>> {
        let (n_rows, inputs) = (fitted.n_rows(), inputs_of(columns, fitted));
        let mut targets = vec![[0.0; MOST_TARGETS]; n_rows];
        for (at, residual) in residuals.all().into_iter().enumerate() {
            targets.iter_mut().zip(residual).for_each(|(row, &entry)| row[at] = entry as f32);
        }
        let leaf_rows = (((n_rows as f64).cbrt() / 2.0).round() as usize).max(3);
        let grower = Grower { inputs: &inputs, targets: &targets, leaf_rows, level };
        let (mut random, mut rows) = (Random::new(seed, 0), all_rows(n_rows));
        let least_gain = |inflation: f64| LEAST_GAIN.max(25.0 * inflation / n_rows as f64);
        let (mut trees, mut held_out) = (Vec::new(), vec![[0.0; MOST_TARGETS]; n_rows]);
        for pair in 1..=TREE_PAIRS {
            let middle = kinship.halve(&mut rows, &mut random);
            let (mut grown_on, mut unseen) = rows.split_at_mut(middle);
            for _ in 0..2 {
                let tree = grower.grow(grown_on, &mut random);
                tree.predict(&inputs, unseen, &mut held_out);
                trees.push(tree);
                (grown_on, unseen) = (unseen, grown_on);
            }
            // Mostly there is nothing to find, which a few trees already show.
            if pair == TRIAL_PAIRS
                && weight_and_gain(&held_out, &targets).1 < least_gain(1.0) / 16.0
            {
                return Ok(None);
            }
            progress.advance(0)?;
        }
        let (weight, gain) = weight_and_gain(&held_out, &targets);
        let mut left = residuals.scaled(|_| 1.0);
        add(&mut left, -weight, &held_out);
        let steps = residuals.all().into_iter().zip(left.all());
        let inflation =
            steps.map(|(old, new)| kinship.inflation_of_step(old, new)).fold(1.0, f64::max);
        Ok((gain >= least_gain(inflation)).then_some(Self { trees, held_out, weight }))
    }

    pub(super) fn add_on_sample(&self, fitted: &mut Vectors) {
        add(fitted, self.weight, &self.held_out);
    }

    pub(super) fn add_on_other_rows(&self, columns: &[Vec<f64>], fitted: &mut Vectors) {
        let (inputs, mut rows) = (inputs_of(columns, fitted), all_rows(fitted.n_rows()));
        let mut sums = vec![[0.0; MOST_TARGETS]; rows.len()];
        for tree in &self.trees {
            tree.predict(&inputs, &mut rows, &mut sums);
        }
        // Twice as many trees have not seen these rows.
        add(fitted, self.weight / 2.0, &sums);
    }

    /// Marks the columns that gained over half as much as the best.
    pub(super) fn relies_on(&self, n_columns: usize) -> Vec<bool> {
        let mut gains = vec![0.0; n_columns];
        self.trees.iter().for_each(|tree| tree.add_gains(&mut gains));
        let most = gains.iter().copied().fold(0.0, f32::max);
        gains.iter().map(|&gain| gain > most / 2.0).collect()
    }
}

/// The factor that best turns the sums of trees into the targets, and the share of the targets'
/// squares that it explains. Both are zero if the trees point the wrong way.
fn weight_and_gain(sums: &[Outputs], targets: &[Outputs]) -> (f64, f64) {
    let inner = |first: &[Outputs], second: &[Outputs]| -> f64 {
        let pairs = first.as_flattened().iter().zip(second.as_flattened());
        pairs.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
    };
    let agreement = inner(sums, targets);
    let weight = agreement / inner(sums, sums);
    if agreement > 0.0 {
        (weight, weight * agreement / inner(targets, targets))
    } else {
        (0.0, 0.0)
    }
}

fn all_rows(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}

fn inputs_of(columns: &[Vec<f64>], fitted: &Vectors) -> Inputs {
    let all: Vec<_> = columns.iter().map(Vec::as_slice).chain(fitted.all()).collect();
    Inputs::new(fitted.n_rows(), &all)
}

fn add(fitted: &mut Vectors, weight: f64, sums: &[Outputs]) {
    for at in 0..fitted.len() {
        for (entry, sum) in fitted.get_mut(at).iter_mut().zip(sums) {
            *entry += weight * f64::from(sum[at]);
        }
    }
}
