//! What a row's nearest neighbours predict.

/// A training row, and its distance. Euclidean distances are squared.
#[derive(Clone, Copy)]
pub(super) struct Neighbor {
    pub(super) distance: f64,
    pub(super) index: usize,
}

/// What each training row stands for.
pub enum Targets {
    /// The outputs are each class's share of the votes.
    Classes { codes: Vec<u32>, n_classes: usize },
    /// All outputs of one training row after another.
    Values { values: Vec<f64>, n_outputs: usize },
}

impl Targets {
    #[inline]
    pub(super) fn n_outputs(&self) -> usize {
        match *self {
            Self::Classes { n_classes: count, .. } | Self::Values { n_outputs: count, .. } => count,
        }
    }

    /// Whether these are the targets of so many training rows.
    pub(super) fn fit(&self, n_rows: usize) -> bool {
        match self {
            Self::Classes { codes, n_classes } => {
                codes.len() == n_rows && codes.iter().all(|&code| (code as usize) < *n_classes)
            }
            Self::Values { values, n_outputs } => {
                *n_outputs > 0 && values.len() == n_rows * n_outputs
            }
        }
    }

    pub(super) fn are_equal(&self, one: usize, other: usize) -> bool {
        match self {
            Self::Classes { codes, .. } => codes[one] == codes[other],
            Self::Values { values, n_outputs } => {
                values[one * n_outputs..][..*n_outputs] == values[other * n_outputs..][..*n_outputs]
            }
        }
    }

    /// Writes the weighted mean of the neighbours' targets.
    #[inline(always)]
    pub(super) fn mean(
        &self,
        nearest: &[Neighbor],
        weigh: impl Fn(f64) -> f64,
        outputs: &mut [f64],
    ) {
        outputs.fill(0.0);
        let mut total = 0.0;
        for neighbor in nearest {
            let weight = weigh(neighbor.distance);
            total += weight;
            match self {
                Self::Classes { codes, .. } => outputs[codes[neighbor.index] as usize] += weight,
                Self::Values { values, n_outputs } => {
                    let values = &values[neighbor.index * n_outputs..];
                    outputs.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
                }
            }
        }
        for output in outputs {
            *output /= total;
        }
    }

    /// Whether a second class comes within `margin` of the one that wins these `outputs`.
    pub(super) fn is_close_vote(&self, outputs: &[f64], margin: f64) -> bool {
        let top = outputs.iter().copied().fold(0.0, f64::max);
        matches!(self, Self::Classes { .. })
            && outputs.iter().filter(|&&share| share >= top - margin).count() > 1
    }
}
