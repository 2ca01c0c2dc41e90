//! Families of column sets that overlap, and that an engine may answer faster together.

use crate::donors::Square;
use crate::lanes::Lanes;

/// Sets of columns, made from features that share no column. The first set is always empty.
#[derive(Clone, Copy)]
pub enum Sets<'a> {
    /// The first features of an order: none, one, two, and so on up to all. Each square comes with
    /// its own order.
    Chain { features: &'a [Vec<u32>] },
    /// No feature, then each feature alone, then each pair.
    Pairs { features: &'a [Vec<u32>], pairs: &'a [[usize; 2]] },
}

impl<'a> Sets<'a> {
    pub(crate) fn features(self) -> &'a [Vec<u32>] {
        let (Self::Chain { features } | Self::Pairs { features, .. }) = self;
        features
    }

    /// The same sets of as many other features.
    pub(crate) fn of<'b>(self, features: &'b [Vec<u32>]) -> Sets<'b>
    where
        'a: 'b,
    {
        match self {
            Self::Chain { .. } => Sets::Chain { features },
            Self::Pairs { pairs, .. } => Sets::Pairs { features, pairs },
        }
    }

    pub(crate) fn count(self) -> usize {
        match self {
            Self::Chain { features } => 1 + features.len(),
            Self::Pairs { features, pairs } => 1 + features.len() + pairs.len(),
        }
    }

    /// The columns of one set, ascending.
    pub(crate) fn columns(self, order: &[usize], set: usize) -> Vec<u32> {
        let members = match self {
            Self::Chain { .. } => &order[..set],
            Self::Pairs { .. } if set == 0 => &[],
            Self::Pairs { features, .. } if set <= features.len() => &[set - 1][..],
            Self::Pairs { features, pairs } => &pairs[set - 1 - features.len()],
        };
        let mut columns: Vec<u32> =
            members.iter().flat_map(|&at| &self.features()[at]).copied().collect();
        columns.sort_unstable();
        columns
    }
}

/// One thread's evaluator of all [`Sets`] at once.
pub trait SquareWorker {
    /// Fills `raw` with the raw scores of the square's rows when each set comes from its donors:
    /// all sets of the first output, then of the second, and so on. Only a chain has an `order`.
    fn predict(&mut self, square: &Square, order: &[usize], raw: &mut Vec<Lanes>);
}
