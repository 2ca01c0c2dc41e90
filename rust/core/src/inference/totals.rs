//! Weighted sums of a value of each swap, from which Python makes its mean and the mean's error.

/// The sums of one value. The weights of the swaps are summed in the same way, as the value one.
#[derive(Clone, Default)]
pub struct Totals {
    pub by_pass: Vec<f64>,
    pub by_bundle: Vec<f64>,
    /// Over the swaps in which a row of the label takes part, once for each such row. Empty if the
    /// plan has no labels.
    pub by_label: Vec<f64>,
    /// With labels: over the rows, the square of the sum of the swaps in which the row takes part,
    /// and that sum times the weight of those swaps.
    pub row_products: [f64; 2],
}

impl Totals {
    pub(crate) fn zeros(n_passes: usize, n_bundles: usize, n_labels: usize) -> Self {
        Self {
            by_pass: vec![0.0; n_passes],
            by_bundle: vec![0.0; n_bundles],
            by_label: vec![0.0; n_labels],
            row_products: [0.0; 2],
        }
    }

    /// Adds the sum and the weight of the swaps in which one row takes part.
    #[inline(always)]
    pub(crate) fn add_row(&mut self, label: u32, sum: f64, weight: f64) {
        self.by_label[label as usize] += sum;
        self.row_products[0] += sum * sum;
        self.row_products[1] += sum * weight;
    }

    /// Adds the sums of the bundles that come next.
    pub(crate) fn append(&mut self, next: &Self) {
        self.by_bundle.extend_from_slice(&next.by_bundle);
        let own = self.by_pass.iter_mut().chain(&mut self.by_label).chain(&mut self.row_products);
        let others = next.by_pass.iter().chain(&next.by_label).chain(&next.row_products);
        own.zip(others).for_each(|(sum, other)| *sum += other);
    }
}
