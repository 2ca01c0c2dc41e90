//! What a metric scores and an engine produces.

/// Predictions for all rows of one pass. A *channel* is one number of a prediction, such as an
/// output, the probability of a class or the code of a label.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    /// All rows of the first channel, then of the second, and so on.
    pub values: &'a [f64],
    pub n_rows: usize,
}

impl<'a> Pass<'a> {
    pub fn n_channels(self) -> usize {
        self.values.len() / self.n_rows
    }

    pub(crate) fn channel(self, channel: usize) -> &'a [f64] {
        &self.values[channel * self.n_rows..][..self.n_rows]
    }

    /// The values of some rows, channel after channel.
    pub(crate) fn take(self, rows: &[u32]) -> Vec<f64> {
        let mut taken = Vec::with_capacity(rows.len() * self.n_channels());
        for channel in self.values.chunks(self.n_rows) {
            taken.extend(rows.iter().map(|&row| channel[row as usize]));
        }
        taken
    }
}
