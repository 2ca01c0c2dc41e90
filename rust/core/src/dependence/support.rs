//! How many shuffled rows have almost no real row among their nearest neighbours.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use fearless_simd_macros::simd;
use ndarray::{ArrayView1, ArrayView2};

use crate::Result;
use crate::error::require;
use crate::order::best_first;
use crate::parallel::Workers;

const NEIGHBOURS: usize = 16;
const AXES: usize = 4;
/// Shuffled points are searched for sixteen at a time, and sweeps look for their end as often.
const WIDTH: usize = 16;

/// The first axis is the one that points are sorted on.
type Point = [f32; AXES];

/// The share of `shuffled` points of whose 16 nearest neighbours at most one is `real`. With under
/// 32 rows, half as many neighbours as rows are taken, and none may be real.
///
/// Each row is a point of up to four axes. The search is fastest if the first has few ties.
pub fn share_off_support(
    real: &ArrayView2<f64>,
    shuffled: &ArrayView2<f64>,
    workers: &Workers,
) -> Result<f64> {
    let ((n_rows, n_axes), level) = (real.dim(), workers.level());
    require!(
        shuffled.dim() == real.dim() && n_rows > 1 && (1..=AXES).contains(&n_axes),
        "the points have another shape"
    );
    let clouds = Clouds { real: sorted(real, level), shuffled: sorted(shuffled, level) };
    let counts = workers.map(n_rows.div_ceil(16 * WIDTH), |task, _| {
        let own = &clouds.shuffled[task * 16 * WIDTH..n_rows.min((task + 1) * 16 * WIDTH)];
        Ok(own
            .chunks(WIDTH)
            .map(|tile| dispatch!(level, simd => clouds.count_off(simd, tile)))
            .sum::<u32>())
    })?;
    Ok(f64::from(counts.iter().sum::<u32>()) / n_rows as f64)
}

fn sorted(points: &ArrayView2<f64>, level: Level) -> Vec<Point> {
    let point =
        |row: ArrayView1<f64>| std::array::from_fn(|at| row.get(at).map_or(0.0, |&x| x as f32));
    let order = best_first(&points.column(0).to_vec(), level);
    order.iter().rev().map(|each| point(points.row(each.row as usize))).collect()
}

struct Clouds {
    real: Vec<Point>,
    shuffled: Vec<Point>,
}

impl Clouds {
    /// A point is off the support if all its other neighbours come before the real one too many.
    #[simd]
    fn count_off<S: Simd>(&self, simd: S, tile: &[Point]) -> u32 {
        let zero = f32x16::splat(simd, 0.0);
        let mut own = [zero; AXES];
        for axis in 0..AXES {
            own[axis] = f32x16::from_fn(simd, |lane| tile[lane.min(tile.len() - 1)][axis]);
        }
        let n_neighbours = NEIGHBOURS.min(self.real.len() / 2);
        let n_allowed = n_neighbours / NEIGHBOURS;

        let mut nearest = [zero + f32::INFINITY; 2];
        let mut sweep = Sweep::from(&self.real, tile);
        while let Some(points) = sweep.next_within(nearest[n_allowed].reduce_max()) {
            for point in points {
                let distance = squared_distance(&own, point);
                nearest = [nearest[0].min(distance), nearest[1].min(nearest[0].max(distance))];
            }
        }

        // Each point also meets itself.
        let (reach, needed) = (nearest[n_allowed], (n_neighbours + 1 - n_allowed) as f32);
        let (mut count, mut sweep) = (zero, Sweep::from(&self.shuffled, tile));
        while let Some(points) =
            sweep.next_within(count.simd_lt(needed).select(reach, zero).reduce_max())
        {
            for point in points {
                count = squared_distance(&own, point).simd_lt(reach).select(count + 1.0, count);
            }
        }
        (count.simd_ge(needed).to_bitmask() & ((1 << tile.len()) - 1)).count_ones()
    }
}

#[inline(always)]
fn squared_distance<S: Simd>(own: &[f32x16<S>; AXES], point: &Point) -> f32x16<S> {
    let gaps = [own[0] - point[0], own[1] - point[1], own[2] - point[2], own[3] - point[3]];
    (gaps[0] * gaps[0] + gaps[1] * gaps[1]) + (gaps[2] * gaps[2] + gaps[3] * gaps[3])
}

/// Goes outward from a tile through sorted points.
struct Sweep<'a> {
    below: &'a [Point],
    above: &'a [Point],
    first: f32,
    last: f32,
}

impl<'a> Sweep<'a> {
    fn from(points: &'a [Point], tile: &[Point]) -> Self {
        let (first, last) = (tile[0][0], tile[tile.len() - 1][0]);
        let (below, above) = points.split_at(points.partition_point(|point| point[0] < first));
        Self { below, above, first, last }
    }

    /// The next points of the nearer side, unless none can be within this squared distance.
    #[inline(always)]
    fn next_within(&mut self, reach: f32) -> Option<&'a [Point]> {
        let down = self.below.last().map_or(f32::INFINITY, |point| self.first - point[0]);
        let up = self.above.first().map_or(f32::INFINITY, |point| (point[0] - self.last).max(0.0));
        if down.min(up).powi(2) >= reach {
            None
        } else if down < up {
            self.below.split_off(self.below.len().saturating_sub(WIDTH)..)
        } else {
            self.above.split_off(..WIDTH.min(self.above.len()))
        }
        .filter(|points| !points.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::random::Random;

    fn by_sorting_all(real: &Array2<f64>, shuffled: &Array2<f64>) -> f64 {
        let count = NEIGHBOURS.min(real.nrows() / 2);
        let is_off = |own: &ArrayView1<f64>| {
            let distance = |point: ArrayView1<f64>| (&point - own).mapv(|gap| gap * gap).sum();
            let mut all: Vec<_> =
                real.rows().into_iter().map(|each| (distance(each), true)).collect();
            all.extend(shuffled.rows().into_iter().map(|each| (distance(each), false)));
            all.sort_by(|a, b| a.0.total_cmp(&b.0));
            all[..=count].iter().filter(|each| each.1).count() <= count / NEIGHBOURS
        };
        shuffled.rows().into_iter().filter(is_off).count() as f64 / real.nrows() as f64
    }

    #[test]
    fn the_sweep_finds_what_sorting_all_distances_does() {
        let mut random = Random::new(0, 0);
        for (n_rows, n_axes) in [(29, 3), (100, 2), (333, 2), (300, 4)] {
            let mut draw = |_| random.below(1 << 20) as f64 / 1024.0;
            let shuffled = Array2::from_shape_fn((n_rows, n_axes), &mut draw);
            let real = Array2::from_shape_fn((n_rows, n_axes), |at| draw(at) / 3.0);
            let expected = by_sorting_all(&real, &shuffled);
            assert!(0.05 < expected && expected < 0.99);
            for level in [Level::new(), Level::fallback()] {
                let workers = Workers::new(2, level, &|_| Ok(()));
                assert_eq!(
                    share_off_support(&real.view(), &shuffled.view(), &workers).unwrap(),
                    expected
                );
            }
        }
    }
}
