//! An engine joined to the links that turn its raw scores into the model's own output.

use super::link::Head;
use super::{Engine, Pass, Worker};
use crate::Result;
use crate::budget;
use crate::donors::Donors;
use crate::error::require;
use crate::lanes::{Lanes, Level, Rows, TILE};
use crate::parallel::Workers;

/// A model that is evaluated here, with its predictions for the untouched rows.
pub struct Native {
    engine: Box<dyn Engine>,
    head: Head,
    level: Level,
    baseline: Vec<f64>,
    /// Each tile's raw scores, or none at all.
    raw: Vec<Vec<Lanes>>,
}

impl Native {
    pub fn new(engine: Box<dyn Engine>, head: Head, workers: &Workers) -> Result<Self> {
        let n_channels = head.n_channels(engine.n_outputs())?;
        let (n_rows, level) = (engine.n_rows(), workers.level());
        let keeps_raw = size_of::<f64>() * n_rows * engine.n_outputs() <= budget::RAW_SCORES;
        let (mut baseline, mut raw) = (vec![0.0; n_channels * n_rows], Vec::new());
        // Tiles wait to be put in place, so not all of them are predicted at once.
        let at_once = (budget::RAW_SCORES / (size_of::<Lanes>() * n_channels.max(1))).max(16);
        let starts: Vec<usize> = (0..n_rows).step_by(TILE).collect();
        for starts in starts.chunks(at_once) {
            let tiles = workers.needing(engine.worker_bytes(), || {
                workers.map_with(
                    starts.len(),
                    || (engine.worker(&[]), Vec::new()),
                    |(worker, linked), at, _| {
                        let mut raw = worker.baseline(&Rows::counting(starts[at], n_rows));
                        let kept = keeps_raw.then(|| raw.clone());
                        Ok((head.apply(level, &mut raw, 1, linked).to_vec(), kept))
                    },
                )
            })?;
            for (&start, (channels, kept)) in starts.iter().zip(tiles) {
                let len = TILE.min(n_rows - start);
                for (values, lanes) in baseline.chunks_mut(n_rows).zip(channels) {
                    values[start..][..len].copy_from_slice(&lanes[..len]);
                }
                raw.extend(kept);
            }
        }
        Ok(Self { engine, head, level, baseline, raw })
    }

    pub fn engine(&self) -> &dyn Engine {
        &*self.engine
    }

    pub fn baseline(&self) -> Pass<'_> {
        Pass { values: &self.baseline, n_rows: self.engine.n_rows() }
    }

    /// How many channels each chain of the head gives.
    pub fn widths(&self) -> Result<Vec<usize>> {
        self.head.widths(self.engine.n_outputs())
    }

    pub(crate) fn level(&self) -> Level {
        self.level
    }

    /// Each output's raw scores for a tile of untouched rows, unless they are too many to keep.
    pub(crate) fn raw_tile(&self, tile: usize) -> Option<&[Lanes]> {
        self.raw.get(tile).map(Vec::as_slice)
    }

    /// Turns `n_passes` passes of one output after another into those of the channels.
    pub(crate) fn link<'a>(
        &self,
        raw: &'a mut Vec<Lanes>,
        n_passes: usize,
        linked: &'a mut Vec<Lanes>,
    ) -> &'a [Lanes] {
        self.head.apply(self.level, raw, n_passes, linked)
    }

    /// Each channel's predictions for a few `rows` with `columns` from `donors`.
    pub fn sample(&self, rows: &[u32], donors: &[u32], columns: &[u32]) -> Result<Vec<Vec<f64>>> {
        require!(
            rows.len() == donors.len()
                && rows.iter().chain(donors).all(|&row| (row as usize) < self.engine.n_rows()),
            "a sample holds rows of X, each with a donor"
        );
        self.check_columns(columns)?;
        let mut predictor = self.predictor_for_few_rows(&[columns]);
        let mut channels = vec![Vec::new(); self.baseline().n_channels()];
        for (rows, donors) in rows.chunks(TILE).zip(donors.chunks(TILE)) {
            let donors = Donors::single(Rows::padded(donors));
            predictor.swap(&Rows::padded(rows), &donors, |_, predictions| {
                for (channel, lanes) in channels.iter_mut().zip(predictions) {
                    channel.extend_from_slice(&lanes[..rows.len()]);
                }
            });
        }
        self.engine.take_failure()?;
        Ok(channels)
    }

    pub(crate) fn check_columns(&self, columns: &[u32]) -> Result<()> {
        require!(
            columns.is_sorted_by(|a, b| a < b)
                && columns.iter().all(|&column| (column as usize) < self.engine.n_columns()),
            "a feature's columns must be ascending columns of X"
        );
        Ok(())
    }

    /// Whether a sum of raw scores gives a sum of predictions.
    pub(crate) fn is_affine(&self) -> bool {
        self.head.is_affine()
    }

    pub(crate) fn predictor(&self, layer: &[&[u32]]) -> Predictor<'_> {
        Predictor { native: self, worker: self.engine.worker(layer), linked: Vec::new() }
    }

    pub(crate) fn predictor_for_few_rows(&self, layer: &[&[u32]]) -> Predictor<'_> {
        let worker = self.engine.worker_for_few_rows(layer);
        Predictor { native: self, worker, linked: Vec::new() }
    }
}

/// One thread's source of predictions for a layer of features.
pub(crate) struct Predictor<'a> {
    native: &'a Native,
    worker: Box<dyn Worker + 'a>,
    linked: Vec<Lanes>,
}

impl Predictor<'_> {
    /// Hands `emit` each feature's predictions: all passes of one channel after another.
    pub(crate) fn swap(
        &mut self,
        rows: &Rows,
        donors: &Donors,
        mut emit: impl FnMut(usize, &[Lanes]),
    ) {
        self.worker.swap(rows, donors, &mut |feature, raw| {
            emit(feature, self.native.link(raw, donors.n_passes(), &mut self.linked));
        });
    }

    /// Like [`Self::swap`], with raw scores.
    pub(crate) fn swap_raw(
        &mut self,
        rows: &Rows,
        donors: &Donors,
        mut emit: impl FnMut(usize, &[Lanes]),
    ) {
        self.worker.swap(rows, donors, &mut |feature, raw| emit(feature, raw));
    }
}
