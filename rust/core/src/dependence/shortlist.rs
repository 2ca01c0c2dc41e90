//! The few best of many columns.

use super::kinship::Likeness;

/// Keeps the columns that follow a residual best, and those that do so most surely. The two differ
/// where related rows let some columns follow it by chance.
pub(super) struct Shortlist {
    of_residual: Likeness,
    lists: [Best; 2],
}

impl Shortlist {
    pub(super) fn new(count: usize, of_residual: Likeness) -> Self {
        Self {
            of_residual,
            lists: [(); 2].map(|()| Best { count, bar: -1.0, entries: Vec::new() }),
        }
    }

    /// Whether a column with this score could enter.
    #[inline(always)]
    pub(super) fn is_open_to(&self, score: f64) -> bool {
        score > self.lists[1].bar
    }

    pub(super) fn offer(&mut self, column: usize, score: f64, likeness: &Likeness) {
        self.lists[0].offer(column, score);
        self.lists[1].offer(column, score / self.of_residual.inflation(likeness));
    }

    pub(super) fn columns(&self) -> Vec<usize> {
        let [mut columns, mut sure] = self.lists.each_ref().map(Best::columns);
        sure.retain(|column| !columns.contains(column));
        columns.append(&mut sure);
        columns
    }
}

struct Best {
    count: usize,
    /// The score to beat.
    bar: f64,
    entries: Vec<(f64, usize)>,
}

impl Best {
    fn offer(&mut self, column: usize, score: f64) {
        if score > self.bar {
            let place = self.entries.partition_point(|&(other, _)| other >= score);
            self.entries.insert(place, (score, column));
            self.entries.truncate(self.count);
            self.bar = self.entries.get(self.count - 1).map_or(self.bar, |last| last.0);
        }
    }

    fn columns(&self) -> Vec<usize> {
        self.entries.iter().map(|&(_, column)| column).collect()
    }
}
