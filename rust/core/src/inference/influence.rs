//! The influence of each bundle of blocks on each feature, as resampling needs it.

use ndarray::ArrayView1;

use crate::Result;
use crate::error::require;

/// One row of bundles for each feature.
pub struct Influence<'a> {
    values: &'a [f64],
    pub(super) n_bundles: usize,
    /// The root of each feature's sum of squares.
    pub(super) norms: Vec<f64>,
    /// The features whose norm is above zero.
    pub(super) varying: Vec<usize>,
}

impl<'a> Influence<'a> {
    pub fn new(values: &'a [f64], n_bundles: usize) -> Result<Self> {
        require!(
            n_bundles >= 2 && values.len().is_multiple_of(n_bundles),
            "there are too few bundles"
        );
        let norm = |row: &[f64]| ArrayView1::from(row).dot(&ArrayView1::from(row)).sqrt();
        let norms: Vec<f64> = values.chunks(n_bundles).map(norm).collect();
        require!(norms.iter().all(|norm| norm.is_finite()), "an importance is not finite");
        let varying = (0..norms.len()).filter(|&feature| norms[feature] > 0.0).collect();
        Ok(Self { values, n_bundles, norms, varying })
    }

    /// A varying feature's influences, scaled to a norm of one.
    pub(super) fn unit(&self, feature: usize) -> impl Iterator<Item = f32> {
        let scale = self.norms[feature].recip();
        self.values[feature * self.n_bundles..][..self.n_bundles]
            .iter()
            .map(move |value| (value * scale) as f32)
    }

    /// Turns a norm into a standard error.
    pub(super) fn inflation(&self) -> f64 {
        (self.n_bundles as f64 / (self.n_bundles - 1) as f64).sqrt()
    }
}
