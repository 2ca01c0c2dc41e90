//! What a result keeps of the influence of its blocks.

/// The sampling error of one feature's importance.
#[derive(Clone, Debug)]
pub struct Spread {
    /// The sums of the squares and of the cubes of the blocks' influence on it.
    pub moments: [f64; 2],
    /// The same for the logarithm of the ratio between the two scores.
    pub ratio_moments: [f64; 2],
    /// The influence of runs of whole blocks.
    pub groups: Vec<f64>,
}

impl Spread {
    /// Takes each block's influence on the baseline score and on the mean swapped score.
    pub fn new(baseline: (f64, &[f64]), swapped: (f64, &[f64]), n_groups: usize) -> Self {
        let (before, after) = (baseline.1, swapped.1);
        let (scale_before, scale_after) = (baseline.0.abs().recip(), swapped.0.abs().recip());
        let drops: Vec<f64> =
            before.iter().zip(after).map(|(before, after)| before - after).collect();
        let ratios = before
            .iter()
            .zip(after)
            .map(|(before, after)| before * scale_before - after * scale_after);
        Self {
            moments: powers(drops.iter().copied()),
            ratio_moments: powers(ratios),
            groups: group_sums(&drops, n_groups),
        }
    }
}

/// Adds up the blocks in at most `n_groups` runs of nearly equal length.
pub fn group_sums(blocks: &[f64], n_groups: usize) -> Vec<f64> {
    if blocks.len() <= n_groups {
        return blocks.to_vec();
    }
    let start = |group: usize| group * blocks.len() / n_groups;
    (0..n_groups).map(|group| blocks[start(group)..start(group + 1)].iter().sum()).collect()
}

fn powers(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values
        .fold([0.0; 2], |[squares, cubes], value| [squares + value * value, cubes + value.powi(3)])
}
