//! Seeded draws, written out because `rand` may change its output between releases.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

pub(crate) struct Random(Xoshiro256PlusPlus);

impl Random {
    /// One of many independent streams of a seed. Give each task its own, never each thread.
    pub(crate) fn new(seed: u64, stream: u64) -> Self {
        let scrambled = Xoshiro256PlusPlus::seed_from_u64(seed).next_u64();
        Self(Xoshiro256PlusPlus::seed_from_u64(scrambled ^ stream))
    }

    /// An integer below `bound`. The bias is under `bound / 2^64`.
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }

    /// Sixteen numbers from zero up to one, in steps of 2^-16.
    #[inline(always)]
    pub(crate) fn shares(&mut self) -> [f32; 16] {
        let draws: [u64; 4] = std::array::from_fn(|_| self.0.next_u64());
        std::array::from_fn(|at| f32::from((draws[at / 4] >> (at % 4 * 16)) as u16) / 65536.0)
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
