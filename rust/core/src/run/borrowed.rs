//! Swaps for one chunk of a stream, whose rows borrow from a sample of all rows.
//!
//! X holds the chunk's rows, then the sample's. Each *team* of eight rows has one donor in each
//! pass. There are no blocks, so every swap is added to the *cells* of both its rows, and Python
//! makes errors from the cells' sums over all chunks.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::Source;
use super::layers::{layer_size, layers};
use crate::Result;
use crate::donors::{Counting, Donors, Plan};
use crate::engines::callback::Callback;
use crate::engines::{Native, TILE_PASSES};
use crate::error::require;
use crate::lanes::{Lanes, Level, Rows, TILE};
use crate::metrics::{LossTerm, Metric, Pass, TermTile};
use crate::parallel::Workers;

/// The rows that share their donors.
pub const TEAM: usize = 8;
const TEAMS_IN_TILE: usize = TILE / TEAM;
const TASK_ROWS: usize = 128 * TILE;

/// Rows whose sums are kept together, with the donors of one team after another.
pub struct Segment<'a> {
    pub rows: &'a [u32],
    pub donors: &'a [u32],
}

/// What to measure.
pub struct Borrowing<'a> {
    pub segments: &'a [Segment<'a>],
    pub n_passes: usize,
    /// The columns, ascending, that each feature moves together.
    pub features: &'a [Vec<u32>],
    /// Each is a mean of losses.
    pub metrics: &'a [&'a Metric],
    /// Its labels are not read.
    pub counting: &'a Counting,
    /// For each way to cut the rows into cells: every row's cell.
    pub cells: &'a [&'a [u32]],
    pub n_cells: usize,
}

/// The weighted changes of one metric's loss, for one feature and segment.
#[derive(Clone)]
pub struct Changes {
    pub by_pass: Vec<f64>,
    /// Over the swaps in which a row of the cell takes part, once for each such row.
    pub by_cell: Vec<f64>,
    /// The sum of the squares of the swaps' changes.
    pub squares: f64,
    /// The change of the loss's slope in each number that was fitted for it.
    pub slopes: Vec<f64>,
}

/// Some rows of a segment, counted from its first.
struct Task {
    segment: usize,
    places: Range<usize>,
}

/// Returns each segment's changes: for each feature those of each metric, and at last the weights
/// of each metric's swaps, as if every swap had changed the loss by one.
pub fn run(job: &Borrowing, source: Source, workers: &Workers) -> Result<Vec<Vec<Changes>>> {
    let baseline = source.baseline();
    job.check(baseline.n_rows, baseline.n_channels())?;
    let cut = |(segment, Segment { rows, .. }): (usize, &Segment)| {
        let len = rows.len();
        (0..len)
            .step_by(TASK_ROWS)
            .map(move |at| Task { segment, places: at..len.min(at + TASK_ROWS) })
    };
    let tasks: Vec<Task> = job.segments.iter().enumerate().flat_map(cut).collect();
    let mut totals =
        Totals { job, sums: vec![job.zeros(job.features.len() + 1); job.segments.len()] };
    let level = workers.level();
    #[allow(clippy::redundant_closure_for_method_calls, reason = "a tile of any lifetime must fit")]
    let weights = workers.map(tasks.len(), |task, _| {
        Ok(job.sum_up(baseline, &tasks[task], 1, level, |tile, sums| tile.add_weights(sums)))
    })?;
    for (task, sums) in tasks.iter().zip(weights) {
        totals.add(task, &[job.features.len()], &sums);
    }
    match source {
        Source::Native(native) => totals.of_native(&tasks, native, workers)?,
        Source::Callback(callback) => totals.of_callback(&tasks, callback, workers)?,
    }
    Ok(totals.sums)
}

impl<'a> Borrowing<'a> {
    fn check(&self, n_rows: usize, n_channels: usize) -> Result<()> {
        let below = |values: &[u32], bound: usize| values.iter().all(|&at| (at as usize) < bound);
        let fits = |Segment { rows, donors }: &Segment| {
            donors.len() == rows.len().div_ceil(TEAM) * self.n_passes
                && below(rows, n_rows)
                && below(donors, n_rows)
        };
        require!(
            (1..=TILE_PASSES).contains(&self.n_passes) && self.segments.iter().all(fits),
            "each team of rows needs a donor for each pass"
        );
        require!(
            self.cells.iter().all(|cells| cells.len() == n_rows && below(cells, self.n_cells)),
            "each row needs a cell"
        );
        require!(
            self.metrics.iter().all(|metric| !metric.terms().is_empty()
                && metric.terms().iter().all(|term| term.fits(n_channels, n_rows))),
            "each metric must be a mean of losses on these rows"
        );
        self.counting.check(n_rows)
    }

    fn zeros(&self, n_features: usize) -> Vec<Changes> {
        let zeros = |metric: &&Metric| Changes {
            by_pass: vec![0.0; self.n_passes],
            by_cell: vec![0.0; self.n_cells],
            squares: 0.0,
            slopes: vec![0.0; metric.terms()[0].n_fitted()],
        };
        (0..n_features).flat_map(|_| self.metrics.iter().map(zeros)).collect()
    }

    /// Hands each tile of a task to `add`, with the sums of this many features.
    fn sum_up(
        &'a self,
        baseline: Pass,
        task: &Task,
        n_features: usize,
        level: Level,
        mut add: impl FnMut(&Tile, &mut [Changes]),
    ) -> Vec<Changes> {
        let (mut sums, mut tile) = (self.zeros(n_features), Tile::new(self, level));
        for start in task.places.clone().step_by(TILE) {
            tile.load(baseline, &self.segments[task.segment], start);
            add(&tile, &mut sums);
        }
        sums
    }
}

struct Totals<'a> {
    job: &'a Borrowing<'a>,
    sums: Vec<Vec<Changes>>,
}

impl Totals<'_> {
    fn add(&mut self, task: &Task, features: &[usize], sums: &[Changes]) {
        let n_metrics = self.job.metrics.len();
        for (index, part) in sums.iter().enumerate() {
            let at = features[index / n_metrics] * n_metrics + index % n_metrics;
            let Changes { by_pass, by_cell, squares, slopes } = &mut self.sums[task.segment][at];
            let parts = part.by_pass.iter().chain(&part.by_cell).chain(&part.slopes);
            for (total, part) in by_pass.iter_mut().chain(by_cell).chain(slopes).zip(parts) {
                *total += part;
            }
            *squares += part.squares;
        }
    }

    fn of_native(&mut self, tasks: &[Task], native: &Native, workers: &Workers) -> Result<()> {
        let (job, level) = (self.job, workers.level());
        job.features.iter().try_for_each(|columns| native.check_columns(columns))?;
        let is_read = |&column: &u32| native.engine().reads(column as usize);
        let mut features: Vec<usize> = (0..job.features.len()).collect();
        features.retain(|&feature| job.features[feature].iter().any(is_read));
        for layer in layers(job.features, &features, layer_size(native, workers)) {
            let layer = &features[layer];
            let columns: Vec<&[u32]> = layer.iter().map(|&at| &job.features[at][..]).collect();
            let parts = workers.needing(native.engine().worker_bytes(), || {
                workers.map_with(
                    tasks.len(),
                    || native.predictor(&columns),
                    |predictor, task, progress| {
                        progress.advance(0)?;
                        Ok(job.sum_up(
                            native.baseline(),
                            &tasks[task],
                            layer.len(),
                            level,
                            |tile, sums| {
                                let donors =
                                    Donors::of_passes(&tile.rows, tile.donors.iter().copied());
                                predictor.swap(&tile.rows, &donors, |feature, predictions| {
                                    tile.add(predictions, &mut sums[feature * job.metrics.len()..]);
                                });
                            },
                        ))
                    },
                )
            })?;
            tasks.iter().zip(parts).for_each(|(task, sums)| self.add(task, layer, &sums));
        }
        Ok(())
    }

    fn of_callback(
        &mut self,
        tasks: &[Task],
        mut model: Callback,
        workers: &Workers,
    ) -> Result<()> {
        let (job, baseline, level) = (self.job, model.baseline, workers.level());
        // A row of the sample keeps its own values.
        let mut passes = (0..baseline.n_rows as u32).collect::<Vec<_>>().repeat(job.n_passes);
        for Segment { rows, donors } in job.segments {
            for (team, donors) in rows.chunks(TEAM).zip(donors.chunks(job.n_passes)) {
                for (pass, &donor) in passes.chunks_mut(baseline.n_rows).zip(donors) {
                    for &row in team {
                        pass[row as usize] = donor;
                    }
                }
            }
        }
        let (plan, mut held) = (Plan::permutations(baseline.n_rows, passes)?, Vec::new());
        for (feature, columns) in job.features.iter().enumerate() {
            let (asked, progress) = ([(feature, &columns[..])], workers.progress());
            model.predict(&plan, &asked, 0..job.n_passes, &mut [&mut held], &progress)?;
            let parts = workers.map_with(tasks.len(), Vec::new, |predictions, task, _| {
                Ok(job.sum_up(baseline, &tasks[task], 1, level, |tile, sums| {
                    predictions.clear();
                    for start in (0..baseline.values.len()).step_by(baseline.n_rows) {
                        let passes = held.chunks(baseline.values.len());
                        predictions
                            .extend(passes.map(|pass| Lanes::gather(&pass[start..], &tile.rows)));
                    }
                    tile.add(predictions, sums);
                }))
            })?;
            tasks.iter().zip(parts).for_each(|(task, sums)| self.add(task, &[feature], &sums));
        }
        Ok(())
    }
}

/// Up to a tile of a segment's rows, with their donors.
struct Tile<'a> {
    job: &'a Borrowing<'a>,
    level: Level,
    rows: Rows,
    len: usize,
    donors: Vec<Rows>,
    /// For each pass: what multiplies each recipient's weight.
    factors: Vec<Lanes>,
    /// For each term of each metric.
    truths: Vec<Vec<TermTile>>,
    /// For each way to cut: the rows' cells, and for each pass those of the teams' donors.
    cells: Vec<(Rows, [[u32; TEAMS_IN_TILE]; TILE_PASSES])>,
}

impl<'a> Tile<'a> {
    fn new(job: &'a Borrowing, level: Level) -> Self {
        let truths =
            |metric: &&Metric| metric.terms().iter().map(|_| TermTile::default()).collect();
        Self {
            job,
            level,
            rows: Rows::default(),
            len: 0,
            donors: vec![Rows::default(); job.n_passes],
            factors: vec![Lanes::splat(1.0); job.n_passes],
            truths: job.metrics.iter().map(truths).collect(),
            cells: vec![Default::default(); job.cells.len()],
        }
    }

    fn load(&mut self, baseline: Pass, segment: &Segment, start: usize) {
        let job = self.job;
        self.len = TILE.min(segment.rows.len() - start);
        self.rows = Rows::padded(&segment.rows[start..][..self.len]);
        for (pass, (donors, factors)) in self.donors.iter_mut().zip(&mut self.factors).enumerate() {
            for (team, lanes) in donors.chunks_mut(TEAM).enumerate() {
                let team = (start + (team * TEAM).min(self.len - 1)) / TEAM;
                lanes.fill(segment.donors[team * job.n_passes + pass]);
            }
            if job.counting.has_factors() {
                factors.update(|lane, _| job.counting.factor(self.rows[lane], donors[lane]));
            }
        }
        for (metric, truths) in job.metrics.iter().zip(&mut self.truths) {
            for (term, truth) in metric.terms().iter().zip(truths) {
                term.load(baseline, &self.rows, self.len, truth);
            }
        }
        for ((of_rows, of_donors), cells) in self.cells.iter_mut().zip(job.cells) {
            *of_rows = Rows::gather(cells, &self.rows);
            for (of_teams, donors) in of_donors.iter_mut().zip(&self.donors) {
                *of_teams = std::array::from_fn(|team| cells[donors[team * TEAM] as usize]);
            }
        }
    }

    fn add_weights(&self, sums: &mut [Changes]) {
        for (metric, sums) in self.job.metrics.iter().zip(sums) {
            let mut weights = metric.terms()[0].weights_of(&self.rows);
            weights[self.len..].fill(0.0);
            self.credit(|_| weights, sums);
        }
    }

    /// Adds one feature's predictions to the sums of each metric.
    fn add(&self, predictions: &[Lanes], sums: &mut [Changes]) {
        for ((metric, truths), sums) in self.job.metrics.iter().zip(&self.truths).zip(sums) {
            dispatch!(self.level, simd => self.add_metric(simd, metric.terms(), truths, predictions, sums));
        }
    }

    #[simd]
    fn add_metric<S: Simd>(
        &self,
        _: S,
        terms: &[LossTerm],
        truths: &[TermTile],
        predictions: &[Lanes],
        sums: &mut Changes,
    ) {
        let (n_passes, share) = (self.job.n_passes, (terms.len() as f64).recip());
        for (pass, factors) in self.factors.iter().enumerate() {
            let pass = (pass, n_passes);
            terms[0].add_slopes(&truths[0], predictions, pass, Some(factors), &mut sums.slopes);
        }
        self.credit(
            #[inline(always)]
            |pass| {
                let mut mean = Lanes::splat(0.0);
                for (term, truth) in terms.iter().zip(truths) {
                    let changes = term.changes(truth, predictions, pass, n_passes);
                    mean.update(|lane, sum| sum + share * changes[lane]);
                }
                mean
            },
            sums,
        );
    }

    /// Adds each pass's changes, which have their recipient's weight, to the cells of both rows.
    #[inline(always)]
    fn credit(&self, changes_of: impl Fn(usize) -> Lanes, sums: &mut Changes) {
        let (mut received, mut squares) = (Lanes::splat(0.0), Lanes::splat(0.0));
        for (pass, factors) in self.factors.iter().enumerate() {
            let mut changes = changes_of(pass);
            changes.update(|lane, change| change * factors[lane]);
            received.update(|lane, sum| sum + changes[lane]);
            squares.update(|lane, sum| sum + changes[lane] * changes[lane]);
            let teams = changes.as_chunks::<TEAM>().0;
            let lent: [f64; TEAMS_IN_TILE] = std::array::from_fn(|team| sum_in_halves(teams[team]));
            sums.by_pass[pass] += sum_in_halves(lent);
            for (_, of_donors) in &self.cells {
                for (&cell, change) in of_donors[pass].iter().zip(lent) {
                    sums.by_cell[cell as usize] += change;
                }
            }
        }
        for (of_rows, _) in &self.cells {
            for (&cell, change) in of_rows.iter().zip(received.iter()) {
                sums.by_cell[cell as usize] += change;
            }
        }
        sums.squares += squares.as_chunks().0.iter().copied().map(sum_in_halves).sum::<f64>();
    }
}

/// Adds in an order that vectorises.
#[inline(always)]
fn sum_in_halves(values: [f64; 8]) -> f64 {
    let four: [f64; 4] = std::array::from_fn(|at| values[at] + values[at + 4]);
    (four[0] + four[2]) + (four[1] + four[3])
}
