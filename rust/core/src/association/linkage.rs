//! Average linkage, cut at a height.

use ndarray::ArrayView2;

use crate::error::require;
use crate::parallel::Workers;
use crate::{Error, Result};

#[inline]
pub(super) fn distance(association: f32) -> f32 {
    (1.0 - association.abs()).max(0.0)
}

/// The distance of each pair of columns, once.
pub struct Distances {
    count: usize,
    /// Each column's distances to the later ones, one column after another.
    pairs: Vec<f32>,
}

impl Distances {
    /// Makes room for all pairs of `count` columns, or fails at once.
    pub fn new(count: usize) -> Result<Self> {
        let (mut pairs, n_pairs) = (Vec::new(), count.saturating_mul(count.saturating_sub(1)) / 2);
        let too_large = |_| Error::Memory(n_pairs / (1_000_000 / size_of::<f32>()));
        pairs.try_reserve_exact(n_pairs).map_err(too_large)?;
        Ok(Self { count, pairs })
    }

    /// Takes the next columns' associations with themselves and with all later columns.
    pub fn append(&mut self, associations: &ArrayView2<f32>) {
        for (index, row) in associations.rows().into_iter().enumerate() {
            self.pairs.extend((index + 1..row.len()).map(|other| distance(row[other])));
        }
    }

    #[inline]
    fn between(&mut self, first: usize, second: usize) -> &mut f32 {
        let (low, high) = (first.min(second), first.max(second));
        &mut self.pairs[low * (2 * self.count - low - 1) / 2 + high - low - 1]
    }

    /// For each column, the first column of its cluster.
    ///
    /// It follows chains of nearest neighbours. Merging never brings a cluster closer to the rest
    /// than its nearest neighbour was, so one with nothing within `height` is final.
    pub fn cut(mut self, height: f32, workers: &Workers) -> Result<Vec<u32>> {
        let count = self.count;
        let is_whole = self.pairs.len() == count * count.saturating_sub(1) / 2;
        require!(is_whole, "some associations are missing");
        let (mut open, mut chain): (Vec<usize>, Vec<usize>) = ((0..count).collect(), Vec::new());
        let (mut sizes, mut firsts): (_, Vec<u32>) =
            (vec![1.0_f32; count], (0..count as u32).collect());
        while let Some(&start) = open.first() {
            workers.progress().advance(0)?;
            let tip = chain.pop().unwrap_or(start);
            // The one before wins a tie, or the chain could go round.
            let mut nearest = chain.last().map(|&before| (before, *self.between(tip, before)));
            for &other in open.iter().filter(|&&other| other != tip) {
                let distance = *self.between(tip, other);
                if distance <= height && nearest.is_none_or(|(_, least)| distance < least) {
                    nearest = Some((other, distance));
                }
            }
            let closed = match nearest {
                None => tip,
                Some((other, _)) if chain.last() != Some(&other) => {
                    chain.extend([tip, other]);
                    continue;
                }
                Some((other, _)) => {
                    chain.pop();
                    let (kept, gone) = (tip.min(other), tip.max(other));
                    let share = sizes[gone] / (sizes[gone] + sizes[kept]);
                    for &third in open.iter().filter(|&&third| third != kept && third != gone) {
                        let from_gone = *self.between(gone, third);
                        let distance = self.between(kept, third);
                        *distance += share * (from_gone - *distance);
                    }
                    (sizes[kept], firsts[gone]) = (sizes[kept] + sizes[gone], kept as u32);
                    gone
                }
            };
            open.retain(|&cluster| cluster != closed);
        }
        for column in 0..count {
            firsts[column] = firsts[firsts[column] as usize];
        }
        Ok(firsts)
    }
}
