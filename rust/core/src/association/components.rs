//! Sets of columns that are joined by a chain of close pairs.
//!
//! Two clusters are close on average only if one of their pairs is, so no cluster spans two sets.

use ndarray::{ArrayView2, s};

use super::linkage::distance;
use crate::Result;
use crate::error::require;

pub struct Components {
    height: f32,
    /// An earlier column of the same set, or the column itself if it is the first.
    parents: Vec<u32>,
    sizes: Vec<usize>,
    largest: usize,
    n_read: usize,
}

impl Components {
    /// A pair is close if its distance is at most `height`.
    pub fn new(count: usize, height: f32) -> Self {
        let parents = (0..count as u32).collect();
        Self { height, parents, sizes: vec![1; count], largest: 1, n_read: 0 }
    }

    /// Takes the next columns' associations with themselves and with all later columns.
    pub fn append(&mut self, associations: &ArrayView2<f32>) -> Result<()> {
        let (start, height, (n_own, width)) = (self.n_read, self.height, associations.dim());
        require!(
            start + width == self.parents.len() && n_own <= width,
            "a strip has another shape"
        );
        let is_close = |association: f32| distance(association) <= height;
        for own in 0..n_own {
            let later = associations.slice(s![own, own + 1..]);
            let later = later.as_standard_layout();
            let chunks = later.as_slice().expect("the layout is standard").chunks(64);
            for (first, chunk) in (start + own + 1..).step_by(64).zip(chunks) {
                // Close pairs are rare, and a count vectorises where a search would not.
                if chunk.iter().map(|&each| u32::from(is_close(each))).sum::<u32>() > 0 {
                    for (other, _) in (first..).zip(chunk).filter(|&(_, &each)| is_close(each)) {
                        self.join(start + own, other);
                    }
                }
            }
        }
        self.n_read += n_own;
        Ok(())
    }

    /// The size of the largest set so far.
    pub fn largest(&self) -> usize {
        self.largest
    }

    /// For each column, the first column of its set.
    pub fn firsts(mut self) -> Vec<u32> {
        (0..self.parents.len()).map(|column| self.first(column) as u32).collect()
    }

    fn first(&mut self, mut column: usize) -> usize {
        while self.parents[column] as usize != column {
            self.parents[column] = self.parents[self.parents[column] as usize];
            column = self.parents[column] as usize;
        }
        column
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.first(one), self.first(other));
        if one != other {
            let (kept, gone) = (one.min(other), one.max(other));
            self.parents[gone] = kept as u32;
            self.sizes[kept] += self.sizes[gone];
            self.largest = self.largest.max(self.sizes[kept]);
        }
    }
}
