//! How a job is cut into pieces that fit in memory and can be shared among threads.

use std::collections::HashSet;
use std::ops::Range;

use super::Job;
use crate::budget;
use crate::engines::{Native, Predictor};
use crate::lanes::TILE;
use crate::parallel::Workers;

/// One thread gains nothing from more than its caches can hold.
const THREAD_SCRATCH_BYTES: usize = 6 << 20;
const MAX_SEGMENTS: usize = 128;

pub(crate) fn layer_size(native: &Native, workers: &Workers) -> usize {
    native.engine().layer_size((budget::SCRATCH / workers.threads()).min(THREAD_SCRATCH_BYTES))
}

/// Cuts `features` into runs of at most `size` that share no column.
pub(crate) fn layers(columns: &[Vec<u32>], features: &[usize], size: usize) -> Vec<Range<usize>> {
    let size = even_size(features.len(), size);
    let (mut layers, mut taken) = (Vec::<Range<usize>>::new(), HashSet::new());
    for (index, &feature) in features.iter().enumerate() {
        let columns = &columns[feature];
        match layers.last_mut() {
            Some(layer) if layer.len() < size && !columns.iter().any(|at| taken.contains(at)) => {
                layer.end += 1;
            }
            _ => {
                layers.push(index..index + 1);
                taken.clear();
            }
        }
        taken.extend(columns.iter().copied());
    }
    layers
}

/// Cuts the rows at multiples of a tile and of `block_size`. The cuts do not depend on the
/// threads, and so neither does the order of any sum.
pub(super) fn segments(n_rows: usize, block_size: usize) -> Vec<Range<usize>> {
    let len = n_rows.div_ceil(MAX_SEGMENTS).next_multiple_of(block_size.max(TILE));
    // Leftover rows belong to the last block.
    let count = (n_rows - n_rows % block_size).div_ceil(len).max(1);
    (0..count).map(|at| at * len..if at + 1 == count { n_rows } else { (at + 1) * len }).collect()
}

/// Cuts `0..count` into the fewest ranges of at most `size`, as alike as can be.
pub(crate) fn even_ranges(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    let size = even_size(count, size);
    (0..count).step_by(size).map(move |start| start..count.min(start + size))
}

fn even_size(count: usize, size: usize) -> usize {
    count.div_ceil(count.div_ceil(size.max(1)).max(1)).max(1)
}

/// A thread's predictor, kept for as long as its tasks stay in one layer.
#[derive(Default)]
pub(super) struct Current<'a>(Option<(usize, Predictor<'a>)>);

impl<'a> Current<'a> {
    pub(super) fn predictor(
        &mut self,
        job: Job,
        native: &'a Native,
        features: &[usize],
    ) -> &mut Predictor<'a> {
        self.0.take_if(|(first, _)| *first != features[0]);
        let new = || {
            let layer: Vec<&[u32]> =
                features.iter().map(|&feature| &job.features[feature][..]).collect();
            (features[0], native.predictor(&layer))
        };
        &mut self.0.get_or_insert_with(new).1
    }
}
