//! What a result keeps of the influence of its blocks.

/// The sampling error of one feature's importance.
#[derive(Clone, Debug)]
pub struct Spread {
    /// The sums of the squares and of the cubes of the blocks' influence on it.
    pub moments: [f64; 2],
    /// The same for the logarithm of the ratio between the two scores.
    pub ratio_moments: [f64; 2],
    /// The influence of runs of whole blocks.
    pub bundles: Vec<f64>,
}

impl Spread {
    /// Takes each block's influence on the baseline score and on the mean swapped score.
    pub fn new(baseline: (f64, &[f64]), swapped: (f64, &[f64]), n_bundles: usize) -> Self {
        let (before, after) = (baseline.1, swapped.1);
        let drops: Vec<f64> =
            before.iter().zip(after).map(|(before, after)| before - after).collect();
        let ratios = log_ratio_influence(baseline, swapped);
        Self {
            moments: powers(drops.iter().copied()),
            ratio_moments: powers(ratios),
            bundles: bundle_sums(&drops, n_bundles),
        }
    }
}

/// Each block's influence on the logarithm of the ratio of two scores, by the delta method.
///
/// Takes each score with the influence of the blocks on it.
pub fn log_ratio_influence<'a>(
    baseline: (f64, &'a [f64]),
    swapped: (f64, &'a [f64]),
) -> impl Iterator<Item = f64> + 'a {
    let (scale_before, scale_after) = (baseline.0.abs().recip(), swapped.0.abs().recip());
    let pairs = baseline.1.iter().zip(swapped.1);
    pairs.map(move |(before, after)| before * scale_before - after * scale_after)
}

/// Adds up the blocks in at most `n_bundles` runs of nearly equal length.
pub fn bundle_sums(blocks: &[f64], n_bundles: usize) -> Vec<f64> {
    if blocks.len() <= n_bundles {
        return blocks.to_vec();
    }
    let start = |bundle: usize| bundle * blocks.len() / n_bundles;
    (0..n_bundles).map(|bundle| blocks[start(bundle)..start(bundle + 1)].iter().sum()).collect()
}

fn powers(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values
        .fold([0.0; 2], |[squares, cubes], value| [squares + value * value, cubes + value.powi(3)])
}
