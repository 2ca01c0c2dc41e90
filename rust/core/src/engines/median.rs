//! The weighted median of channels, which is how `AdaBoost` joins regressors.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::lanes::{Lanes, TILE, load};

/// Takes channels that hold positions among some known values.
#[derive(Clone, Debug)]
pub struct Median {
    /// One for each channel.
    pub weights: Vec<f64>,
    /// Ascending.
    pub values: Vec<f64>,
}

impl Median {
    /// Leaves in the first channel the lowest value that has half the weight at or below it.
    #[inline(always)]
    pub(super) fn take<S: Simd>(&self, simd: S, channels: &mut [Lanes], n_passes: usize) {
        let half = 0.5 * self.weights.iter().sum::<f64>();
        for pass in 0..n_passes {
            // Finding the position bit by bit needs no sorting, and all lanes do the same.
            let mut position = Lanes::splat(0.0);
            for bit in (0..self.values.len().next_power_of_two().ilog2()).rev() {
                let step = f64::from(1_u32 << bit);
                let tried: [f64x8<S>; TILE / 8] =
                    load(simd, &Lanes::from_fn(|lane| position[lane] + step));
                let mut below = [f64x8::splat(simd, 0.0); TILE / 8];
                for (channel, &weight) in self.weights.iter().enumerate() {
                    let own: [f64x8<S>; TILE / 8] =
                        load(simd, &channels[channel * n_passes + pass]);
                    for at in 0..TILE / 8 {
                        below[at] =
                            own[at].simd_lt(tried[at]).select(below[at] + weight, below[at]);
                    }
                }
                let below = Lanes::store(below);
                position.update(|lane, old| if below[lane] < half { old + step } else { old });
            }
            let value = |lane: usize| self.values.get(position[lane] as usize).copied();
            channels[pass] = Lanes::from_fn(|lane| value(lane).unwrap_or(f64::NAN));
        }
    }
}
