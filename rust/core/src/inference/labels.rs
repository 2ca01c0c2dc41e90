//! What a result keeps of the influence of labelled rows, such as groups or stretches of time.

use crate::donors::Labels;

/// The sampling error of one feature's importance, by label.
///
/// The influence of a row is that of all swaps in which it is the recipient or the donor.
#[derive(Clone, Debug)]
pub struct LabelSpread {
    /// The influence of each label's rows on the importance.
    pub influence: Vec<f64>,
    /// The sum over rows of their squared influence on the importance, and on the logarithm of the
    /// ratio between the two scores. It tells how much of the labels' spread is counted twice.
    pub row_squares: [f64; 2],
}

impl LabelSpread {
    /// Takes each row's influence on the baseline score and on the mean swapped score.
    pub fn new(baseline: (f64, &[f64]), swapped: (f64, &[f64]), labels: &Labels) -> Self {
        let (scale_before, scale_after) = (baseline.0.abs().recip(), swapped.0.abs().recip());
        let (mut influence, mut row_squares) = (vec![0.0; labels.count], [0.0; 2]);
        for ((before, after), &label) in baseline.1.iter().zip(swapped.1).zip(&labels.of_rows) {
            let (drop, log_ratio) = (before - after, before * scale_before - after * scale_after);
            influence[label as usize] += drop;
            row_squares = [row_squares[0] + drop * drop, row_squares[1] + log_ratio * log_ratio];
        }
        Self { influence, row_squares }
    }
}
