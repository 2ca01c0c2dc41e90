//! Columns that a model computes from its input, as `CatBoost` does from categories.
//!
//! Each input of a combination takes one of a few numbers. A weighted sum of those, which may wrap
//! around, is looked up in a table of keys.

use std::sync::Arc;

use super::split::Split;
use crate::lanes::Lanes;

/// With at most this many cases, the key of each is worked out in advance.
const MOST_CASES: usize = 8192;

/// One input of a combination.
#[derive(Clone)]
pub(super) struct Input {
    /// A split outside any tree, which names the input's slot.
    pub(super) split: usize,
    /// Whether the case is the side of that split, as opposed to the slot's key.
    pub(super) is_side: bool,
    /// The number of each case. There is at least one.
    pub(super) numbers: Arc<[u64]>,
    pub(super) weight: u64,
}

impl Input {
    #[inline(always)]
    fn cases(&self, split: &Split, keys: &Lanes<i32>) -> Lanes<u32> {
        let (threshold, last) = (split.threshold, self.numbers.len() as u32 - 1);
        if self.is_side {
            Lanes::from_fn(|lane| u32::from(keys[lane] > threshold))
        } else {
            Lanes::from_fn(|lane| (keys[lane] as u32).min(last))
        }
    }

    #[inline(always)]
    fn add(&self, sum: u64, case: usize) -> u64 {
        sum.wrapping_add(self.weight.wrapping_mul(self.numbers[case]))
    }
}

/// A hash table from sums to keys.
pub(super) struct KeysBySum {
    /// At most a quarter are taken. The free ones hold `other`.
    entries: Vec<(u64, u8)>,
    other: u8,
}

impl KeysBySum {
    /// Sums that are not listed get the key `other`.
    pub(super) fn new(mut listed: Vec<(u64, u8)>, other: u8) -> Self {
        listed.retain(|&(_, key)| key != other);
        let size = (4 * listed.len()).next_power_of_two().max(2);
        let mut table = Self { entries: vec![(0, other); size], other };
        for (sum, key) in listed {
            let place = table.place(sum);
            table.entries[place] = (sum, key);
        }
        table
    }

    /// Where a sum is, or else the free entry where it would go.
    #[inline(always)]
    fn place(&self, sum: u64) -> usize {
        let last = self.entries.len() - 1;
        let mut place = (sum >> 32) as usize & last;
        while self.entries[place].0 != sum && self.entries[place].1 != self.other {
            place = (place + 1) & last;
        }
        place
    }

    #[inline(always)]
    fn get(&self, sum: u64) -> u8 {
        self.entries[self.place(sum)].1
    }
}

enum Keys {
    /// The cases of the inputs are the digits of the index, with the last input's lowest.
    ByCases(Vec<u8>),
    BySum(KeysBySum),
}

pub(super) struct Combination {
    pub(super) inputs: Vec<Input>,
    keys: Keys,
}

impl Combination {
    pub(super) fn new(inputs: Vec<Input>, by_sum: KeysBySum) -> Self {
        let n_cases = inputs.iter().map(|input| input.numbers.len()).fold(1, usize::saturating_mul);
        if n_cases > MOST_CASES {
            return Self { inputs, keys: Keys::BySum(by_sum) };
        }
        let mut sums = vec![0];
        for input in &inputs {
            let cases = |&sum: &u64| (0..input.numbers.len()).map(move |case| input.add(sum, case));
            sums = sums.iter().flat_map(cases).collect();
        }
        let keys = Keys::ByCases(sums.into_iter().map(|sum| by_sum.get(sum)).collect());
        Self { inputs, keys }
    }

    /// The keys of a tile, given those of its inputs' slots.
    #[inline(always)]
    pub(super) fn keys(
        &self,
        splits: &[Split],
        keys_of: impl Fn(usize) -> Lanes<i32>,
    ) -> Lanes<i32> {
        match &self.keys {
            Keys::ByCases(keys) => {
                let mut index = Lanes::<u32>::default();
                for input in &self.inputs {
                    let (split, base) = (&splits[input.split], input.numbers.len() as u32);
                    let cases = input.cases(split, &keys_of(split.slot as usize));
                    index.update(|lane, index| index * base + cases[lane]);
                }
                Lanes::from_fn(|lane| keys[index[lane] as usize].into())
            }
            Keys::BySum(keys) => {
                let mut sums = Lanes::<u64>::default();
                for input in &self.inputs {
                    let split = &splits[input.split];
                    let cases = input.cases(split, &keys_of(split.slot as usize));
                    sums.update(|lane, sum| input.add(sum, cases[lane] as usize));
                }
                Lanes::from_fn(|lane| keys.get(sums[lane]).into())
            }
        }
    }
}
