//! The columns from which a feature may be predicted.

/// Among more columns than this, the search takes shortcuts.
const FEW: usize = 300;

pub struct Candidates {
    /// Ascending.
    listed: Vec<usize>,
    /// If the candidates are all columns but those listed: the number of columns.
    all_others_of: Option<usize>,
}

impl Candidates {
    pub fn only(mut listed: Vec<usize>) -> Self {
        listed.sort_unstable();
        listed.dedup();
        Self { listed, all_others_of: None }
    }

    pub fn all_but(listed: Vec<usize>, n_columns: usize) -> Self {
        Self { all_others_of: Some(n_columns), ..Self::only(listed) }
    }

    pub(super) fn listed(&self) -> &[usize] {
        &self.listed
    }

    pub(super) fn count(&self) -> usize {
        self.all_others_of.map_or(self.listed.len(), |all| all - self.listed.len())
    }

    pub(super) fn are_many(&self) -> bool {
        self.count() > FEW
    }

    pub(super) fn contains(&self, column: usize) -> bool {
        self.listed.binary_search(&column).is_ok() == self.all_others_of.is_none()
    }

    pub(super) fn to_vec(&self) -> Vec<usize> {
        match self.all_others_of {
            Some(all) => (0..all).filter(|&column| self.contains(column)).collect(),
            None => self.listed.clone(),
        }
    }
}
