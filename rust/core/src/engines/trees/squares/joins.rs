//! Which pairs of features lie on one path of some tree. No other pair can act together.

use std::collections::HashMap;

use super::super::Trees;
use super::super::ensemble::LEAF;
use super::owners;

/// Returns nothing if the trees' splits do not each belong to one feature.
pub(in super::super) fn joins(
    trees: &Trees,
    features: &[Vec<u32>],
    pairs: &[[usize; 2]],
) -> Option<Vec<bool>> {
    // Only the features of these pairs get a place in the table.
    let mut places = HashMap::new();
    for &feature in pairs.as_flattened() {
        let next = places.len();
        places.entry(feature).or_insert(next);
    }
    let place_of = |owner: Option<usize>| places.get(&owner?).copied();
    let of_slots: Vec<_> = owners(trees, features)?.into_iter().map(place_of).collect();
    let mut is_below = vec![false; places.len() * places.len()];
    let (mut path, mut waiting) = (Vec::new(), Vec::new());
    for tree in &trees.ensemble.trees {
        waiting.push((tree.root, 0));
        while let Some((node, n_above)) = waiting.pop() {
            if node & LEAF != 0 {
                continue;
            }
            let split = &trees.ensemble.splits[node as usize];
            path.truncate(n_above);
            if let Some(place) = of_slots[split.slot as usize]
                && !path.contains(&place)
            {
                for above in &path {
                    is_below[place * places.len() + above] = true;
                }
                path.push(place);
            }
            waiting.extend(split.children.map(|child| (child, path.len())));
        }
    }
    let is_joined = |pair: &[usize; 2]| {
        let [first, second] = pair.map(|feature| places[&feature]);
        is_below[first * places.len() + second] || is_below[second * places.len() + first]
    };
    Some(pairs.iter().map(is_joined).collect())
}
