//! The features that a worker swaps, in terms of slots.

use super::Trees;

pub(super) struct Layer {
    /// The slots of each feature.
    pub(super) slots: Vec<Vec<usize>>,
    /// Each slot's feature, and its place among that feature's slots.
    pub(super) owners: Vec<Option<(usize, usize)>>,
}

impl Layer {
    /// Takes the columns of each feature.
    pub(super) fn new(trees: &Trees, features: &[&[u32]]) -> Self {
        let slots_of = |&column: &u32| {
            trees.first_slots[column as usize]..trees.first_slots[column as usize + 1]
        };
        let slots: Vec<Vec<usize>> =
            features.iter().map(|columns| columns.iter().flat_map(slots_of).collect()).collect();
        let mut owners = vec![None; trees.slots.len()];
        for (feature, slots) in slots.iter().enumerate() {
            for (place, &slot) in slots.iter().enumerate() {
                owners[slot] = Some((feature, place));
            }
        }
        Self { slots, owners }
    }
}
