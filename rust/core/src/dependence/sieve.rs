//! The search among very many columns.
//!
//! A look at every column in each step of each feature would mostly wait for memory. So several
//! features look together, and each then takes its steps within a small *pool* of columns. Those
//! that found something look again with what they left unexplained.

use super::candidates::Candidates;
use super::coarse::{Coarse, correlations};
use super::sample::Sample;
use super::screen::Screen;
use super::selection::Selection;
use super::shortlist::Shortlist;
use crate::Result;
use crate::parallel::Progress;

const POOL: usize = 24;
const MOST_LOOKS: usize = 4;

/// Grows each selection among its candidates.
pub(super) fn grow_together(
    mut open: Vec<(&mut Selection, &Candidates)>,
    sample: Sample,
    screen: &Screen,
    progress: &Progress,
) -> Result<()> {
    for _ in 0..MOST_LOOKS {
        open.retain(|(selection, _)| !selection.is_complete());
        let (pools, mut grown) = (pools(&open, sample, screen, progress)?, Vec::new());
        for ((selection, candidates), mut pool) in open.into_iter().zip(pools) {
            pool.extend(&selection.partners);
            pool.sort_unstable();
            pool.dedup();
            let n_partners = selection.partners.len();
            selection.grow(screen.among(&pool, candidates.count(), sample.level), progress)?;
            selection.forget_rejected();
            if selection.partners.len() > n_partners {
                grown.push((selection, candidates));
            }
        }
        open = grown;
    }
    Ok(())
}

/// For each selection, the candidates that correlate most with any of its probes.
fn pools(
    open: &[(&mut Selection, &Candidates)],
    sample: Sample,
    screen: &Screen,
    progress: &Progress,
) -> Result<Vec<Vec<usize>>> {
    let (mut probes, mut lists) = (Coarse::new(sample.rows.len(), 2 * open.len()), Vec::new());
    for (selection, _) in open {
        let first = probes.len();
        for probe in selection.probes().all() {
            probes.push_unit(sample.level, probe);
        }
        lists.push((first..probes.len(), Shortlist::new(POOL, selection.likeness())));
    }
    let (probes, chance) = (probes.all(), (sample.rows.len() as f32).recip());
    let mut excesses = vec![0.0; probes.len()];
    for band in screen.bands().iter().filter(|_| !probes.is_empty()) {
        let found = correlations(sample.level, &band.regressors.all(), &probes);
        for entry in &band.entries {
            excesses.fill(0.0);
            for regressor in entry.regressors.clone() {
                for (excess, own) in excesses.iter_mut().zip(&found[regressor * probes.len()..]) {
                    *excess += (own * own - chance).max(0.0);
                }
            }
            for ((own, list), (_, candidates)) in lists.iter_mut().zip(open) {
                let score = f64::from(excesses[own.clone()].iter().sum::<f32>());
                if list.is_open_to(score) && candidates.contains(entry.column) {
                    list.offer(entry.column, score, &entry.likeness);
                }
            }
        }
        progress.advance(0)?;
    }
    Ok(lists.iter().map(|(_, list)| list.columns()).collect())
}
