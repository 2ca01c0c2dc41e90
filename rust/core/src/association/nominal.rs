//! Associations of columns whose levels have no order, less what chance gives for their levels.

use ndarray::{ArrayView1, ArrayView2};

use crate::Result;
use crate::error::require;
use crate::parallel::Workers;

/// A nominal column. Levels seen once, which tell nothing, count as one.
pub struct Nominal {
    position: usize,
    level_of_rows: Vec<u32>,
    rows_of_levels: Vec<Vec<u32>>,
}

impl Nominal {
    /// Takes each row's code, which is below the number of rows.
    pub fn new(position: usize, codes: &ArrayView1<u32>) -> Result<Self> {
        let mut counts = vec![0_u32; codes.len()];
        for &code in codes {
            require!((code as usize) < counts.len(), "a level's code is too large");
            counts[code as usize] += 1;
        }
        let mut level_of_codes = vec![None; codes.len() + 1];
        let mut rows_of_levels: Vec<Vec<u32>> = Vec::new();
        let level_of = |(row, &code): (u32, &u32)| {
            let count = counts[code as usize];
            let key = if count > 1 { code as usize } else { counts.len() };
            let level = *level_of_codes[key].get_or_insert_with(|| {
                rows_of_levels.push(Vec::with_capacity(count as usize));
                rows_of_levels.len() as u32 - 1
            });
            rows_of_levels[level as usize].push(row);
            level
        };
        let level_of_rows = (0..).zip(codes).map(level_of).collect();
        Ok(Self { position, level_of_rows, rows_of_levels })
    }

    /// The correlation ratio with centred ranks, among the rows that have one.
    fn with_ranks(&self, ranks: &[f32]) -> f64 {
        let (mut explained, mut total, mut n_levels, mut n_rows) = (0.0, 0.0, 0.0, 0.0);
        for rows in &self.rows_of_levels {
            let (mut sum, mut count) = (0.0, 0_u32);
            for rank in rows.iter().map(|&row| f64::from(ranks[row as usize])) {
                if !rank.is_nan() {
                    (sum, total, count) = (sum + rank, total + rank * rank, count + 1);
                }
            }
            if count > 0 {
                explained += sum * sum / f64::from(count);
                (n_levels, n_rows) = (n_levels + 1.0, n_rows + f64::from(count));
            }
        }
        beyond_chance(explained / total, (n_levels - 1.0) / (n_rows - 1.0), 1.0)
    }

    /// Cramér's V.
    fn with_nominal(&self, other: &Self) -> f64 {
        let (mut counts, mut explained) = (vec![0_u32; other.rows_of_levels.len()], -1.0);
        let mut met = Vec::new();
        for rows in &self.rows_of_levels {
            for level in rows.iter().map(|&row| other.level_of_rows[row as usize] as usize) {
                if counts[level] == 0 {
                    met.push(level);
                }
                counts[level] += 1;
            }
            for level in met.drain(..) {
                let both = f64::from(std::mem::take(&mut counts[level]));
                explained += both * both / (rows.len() * other.rows_of_levels[level].len()) as f64;
            }
        }
        let [own, its] = [self, other].map(|each| each.rows_of_levels.len() as f64 - 1.0);
        beyond_chance(explained, own * its / (self.level_of_rows.len() as f64 - 1.0), own.min(its))
    }
}

fn beyond_chance(explained: f64, chance: f64, most: f64) -> f64 {
    let share = (explained - chance) / (most - chance);
    if most > chance && share > 0.0 { share.min(1.0).sqrt() } else { 0.0 }
}

/// Each nominal column's associations with all columns, one nominal column after another.
///
/// The `nominals` ascend by position, and `ranks` has a row of centred ranks for every column.
pub fn nominal_associations(
    nominals: &[Nominal],
    ranks: &ArrayView2<f32>,
    workers: &Workers,
) -> Result<Vec<f32>> {
    let (n_columns, n_rows) = ranks.dim();
    let fits = |each: &Nominal| each.position < n_columns && each.level_of_rows.len() == n_rows;
    require!(nominals.iter().all(fits), "the ranks have another shape");
    let ranks = ranks.as_standard_layout();
    let ranks = ranks.as_slice().expect("the layout is standard");
    let mut found = workers.map(nominals.len(), |own, progress| {
        let associate = |column: usize| {
            progress.advance(0)?;
            Ok(match nominals.binary_search_by_key(&column, |each| each.position) {
                Ok(other) if other < own => 0.0,
                Ok(other) => nominals[own].with_nominal(&nominals[other]),
                Err(_) => nominals[own].with_ranks(&ranks[column * n_rows..][..n_rows]),
            } as f32)
        };
        (0..n_columns).map(associate).collect::<Result<Vec<_>>>()
    })?;
    for own in 0..nominals.len() {
        for other in 0..own {
            found[own][nominals[other].position] = found[other][nominals[own].position];
        }
    }
    Ok(found.concat())
}
