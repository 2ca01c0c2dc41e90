//! The features that a worker swaps, in terms of slots.

use super::Trees;

/// A feature, and a slot's place among that feature's slots.
type Owner = (usize, usize);

pub(super) struct Layer {
    /// The ascending slots of each feature: those of its columns, and the combinations of any.
    pub(super) slots: Vec<Vec<usize>>,
    /// Each slot's first feature.
    pub(super) owners: Vec<Option<Owner>>,
    /// The further features of combinations, by ascending slot.
    co_owners: Vec<(usize, Owner)>,
}

impl Layer {
    /// Takes the columns of each feature.
    pub(super) fn new(trees: &Trees, features: &[&[u32]]) -> Self {
        let slots = vec![Vec::new(); features.len()];
        let mut this = Self { slots, owners: vec![None; trees.slots.len()], co_owners: Vec::new() };
        for (feature, columns) in features.iter().enumerate() {
            for &column in *columns {
                let column = column as usize;
                for slot in trees.first_slots[column]..trees.first_slots[column + 1] {
                    this.give(slot, feature);
                }
            }
        }
        for (slot, combination) in (trees.n_input_slots()..).zip(&trees.ensemble.combinations) {
            for input in &combination.inputs {
                let owner = this.owners[trees.ensemble.splits[input.split].slot as usize];
                if let Some((feature, _)) = owner
                    && this.slots[feature].last() != Some(&slot)
                {
                    this.give(slot, feature);
                }
            }
        }
        this
    }

    fn give(&mut self, slot: usize, feature: usize) {
        let owner = (feature, self.slots[feature].len());
        self.slots[feature].push(slot);
        match self.owners[slot] {
            None => self.owners[slot] = Some(owner),
            Some(_) => self.co_owners.push((slot, owner)),
        }
    }

    /// Every feature whose swap changes the slot.
    pub(super) fn all_owners(&self, slot: usize) -> impl Iterator<Item = Owner> {
        let later = &self.co_owners[self.co_owners.partition_point(|&(at, _)| at < slot)..];
        let others = later.iter().take_while(move |&&(at, _)| at == slot);
        self.owners[slot].into_iter().chain(others.map(|&(_, owner)| owner))
    }
}
