//! Carries a selection's fit over to rows outside its sample.

use std::borrow::Cow;
use std::sync::Arc;

use fearless_simd::Level;
use ndarray::ArrayView2;

use super::selection::Selection;
use super::terms::{Column, FitTerm, Source};
use super::vectors::{DEPENDENT, Vectors, add_scaled, dot, products};

pub(super) struct Predictor {
    /// The fit that a link takes as its input, if there is one, and then the final fit.
    fits: Vec<LeastSquares>,
}

impl Predictor {
    pub(super) fn new(selection: &Selection) -> Self {
        let (mut fits, targets) = (Vec::new(), &selection.targets);
        walk(selection, selection, targets.n_rows(), |regressors| {
            fits.push(LeastSquares::new(selection.level(), regressors, targets));
            fits[fits.len() - 1].predict(selection.level(), regressors)
        });
        Self { fits }
    }

    pub(super) fn predict(&self, selection: &Selection, rows: &ArrayView2<f64>) -> Vectors {
        let (source, mut fits) = (OtherRows(selection, rows.view()), self.fits.iter());
        walk(selection, &source, rows.nrows(), |regressors| {
            fits.next().expect("each stage has a fit").predict(source.level(), regressors)
        })
    }
}

/// Expands the chosen terms in turn, and asks for the fit so far at a link and at the end.
fn walk(
    selection: &Selection,
    source: &impl Source,
    n_rows: usize,
    mut fit: impl FnMut(&Vectors) -> Vectors,
) -> Vectors {
    let mut regressors = Vectors::new(n_rows, 32);
    for term in &selection.chosen {
        match (term, &selection.link) {
            (FitTerm::Link, Some(link)) => {
                link.expand(source.level(), &fit(&regressors), &mut regressors);
            }
            _ => term.expand(source, &mut regressors),
        }
    }
    fit(&regressors)
}

struct OtherRows<'s, 'a, 'r>(&'s Selection<'a>, ArrayView2<'r, f64>);

impl Source for OtherRows<'_, '_, '_> {
    fn level(&self) -> Level {
        self.0.level()
    }

    fn column(&self, column: usize) -> Arc<Column> {
        self.0.column(column)
    }

    fn cells<'c>(&self, at: usize, _: &'c Column) -> Cow<'c, [f64]> {
        Cow::Owned(self.1.column(at).to_vec())
    }
}

struct LeastSquares {
    /// The regressors that add something, each with its mean.
    used: Vec<(usize, f64)>,
    /// For each target, the weights of those regressors.
    weights: Vec<Vec<f64>>,
}

impl LeastSquares {
    fn new(level: Level, regressors: &Vectors, targets: &Vectors) -> Self {
        let n_rows = targets.n_rows();
        let (mut basis, mut centred) =
            (Vectors::new(n_rows, regressors.len()), Vectors::new(n_rows, regressors.len()));
        let mut used = Vec::new();
        for (at, regressor) in regressors.all().into_iter().enumerate() {
            if basis.push_direction(level, regressor, DEPENDENT) {
                let mean = regressor.iter().sum::<f64>() / n_rows as f64;
                centred.push(regressor, |entry| entry - mean);
                used.push((at, mean));
            }
        }
        let (triangle, count) = (products(level, &basis.all(), &centred.all()), used.len());
        let solve = |target: &&[f64]| {
            let mut weights = vec![0.0; count];
            for at in (0..count).rev() {
                let row = &triangle[at * count..][..count];
                let later: f64 = (at + 1..count).map(|other| row[other] * weights[other]).sum();
                weights[at] = (dot(level, basis.get(at), target) - later) / row[at];
            }
            weights
        };
        Self { weights: targets.all().iter().map(solve).collect(), used }
    }

    fn predict(&self, level: Level, regressors: &Vectors) -> Vectors {
        let mut fitted = Vectors::new(regressors.n_rows(), self.weights.len());
        for (target, weights) in self.weights.iter().enumerate() {
            let offset: f64 = self.used.iter().zip(weights).map(|((_, mean), w)| mean * w).sum();
            fitted.push_entries(std::iter::repeat(-offset));
            for (&(at, _), &weight) in self.used.iter().zip(weights) {
                add_scaled(level, fitted.get_mut(target), weight, regressors.get(at));
            }
        }
        fitted
    }
}
