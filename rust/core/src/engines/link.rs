//! From raw scores to what a model's methods return.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, Level, exp};

/// One step on the channels of a prediction. Each library's links are chains of these.
#[derive(Clone, Debug)]
pub enum Step {
    Add(f64),
    Multiply(f64),
    Divide(f64),
    Reciprocal,
    /// Rounds to single precision.
    Float32,
    Exp,
    Sigmoid,
    /// `ln(1 + e^x)`.
    Softplus,
    /// `x * |x|`.
    SignedSquare,
    /// Clips to the range from zero to one.
    Clip,
    /// One where the value exceeds this, else zero.
    Above(f64),
    /// Takes the largest channel away from each.
    SubtractLargest,
    /// Divides the channels by their sum, which is first rounded to single precision if so told.
    /// Channels that are all zero become equal.
    Normalize(bool),
    /// Keeps these channels.
    Select(Vec<usize>),
    /// The index of the first maximum in each run of this many channels.
    Argmax(usize),
}

/// One chain of steps for each kind of prediction that the metrics need. Their channels follow
/// one another.
pub struct Head(pub Vec<Vec<Step>>);

impl Head {
    pub(crate) fn n_channels(&self, n_outputs: usize) -> Result<usize> {
        let mut total = 0;
        for chain in &self.0 {
            let mut width = n_outputs;
            for step in chain {
                if let Step::Select(kept) = step {
                    let fits = kept.last().is_some_and(|&last| last < width);
                    require!(fits && kept.is_sorted_by(|a, b| a < b), "no such output: {kept:?}");
                    width = kept.len();
                } else if let Step::Argmax(run) = *step {
                    require!(width.is_multiple_of(run), "{width} outputs are not runs of {run}");
                    width /= run;
                }
            }
            total += width;
        }
        require!(total > 0, "no prediction is asked for");
        Ok(total)
    }

    /// Links raw scores that hold `n_passes` passes of one output after another.
    pub(crate) fn apply<'a>(
        &self,
        level: Level,
        raw: &'a mut Vec<Lanes>,
        n_passes: usize,
        linked: &'a mut Vec<Lanes>,
    ) -> &'a [Lanes] {
        let run = |chain: &[Step], values: &mut Vec<Lanes>, start: usize| {
            for step in chain {
                let kept =
                    dispatch!(level, simd => take(simd, step, &mut values[start..], n_passes));
                values.truncate(start + kept);
            }
        };
        if let [chain] = &self.0[..] {
            run(chain, raw, 0);
            return raw;
        }
        linked.clear();
        for chain in &self.0 {
            let start = linked.len();
            linked.extend_from_slice(raw);
            run(chain, linked, start);
        }
        linked
    }
}

/// Takes one step in place, and returns how many of the lanes hold its result.
#[simd]
fn take<S: Simd>(_: S, step: &Step, values: &mut [Lanes], n_passes: usize) -> usize {
    match *step {
        Step::Add(term) => each(values, |x| x + term),
        Step::Multiply(factor) => each(values, |x| x * factor),
        Step::Divide(divisor) => each(values, |x| x / divisor),
        Step::Reciprocal => each(values, f64::recip),
        Step::Float32 => each(values, |x| f64::from(x as f32)),
        Step::Exp => each(values, exp),
        Step::Sigmoid => each(values, |x| 1.0 / (1.0 + exp(-x))),
        Step::Softplus => each(values, |x| exp(x).ln_1p()),
        Step::SignedSquare => each(values, |x| x * x.abs()),
        Step::Clip => each(values, |x| x.clamp(0.0, 1.0)),
        Step::Above(cut) => each(values, |x| f64::from(x > cut)),
        Step::SubtractLargest => {
            for pass in 0..n_passes {
                let (top, _) = first_maximum(values[pass..].iter().step_by(n_passes));
                for channel in values[pass..].iter_mut().step_by(n_passes) {
                    channel.update(|lane, x| x - top[lane]);
                }
            }
        }
        Step::Normalize(float32) => normalize(values, n_passes, float32),
        Step::Select(ref kept) => {
            for (to, from) in kept.iter().enumerate() {
                values.copy_within(from * n_passes..(from + 1) * n_passes, to * n_passes);
            }
            return kept.len() * n_passes;
        }
        Step::Argmax(run) => {
            for index in 0..values.len() / run {
                let first = index / n_passes * run * n_passes + index % n_passes;
                values[index] = first_maximum(values[first..].iter().step_by(n_passes).take(run)).1;
            }
            return values.len() / run;
        }
    }
    values.len()
}

#[inline(always)]
fn each(values: &mut [Lanes], map: impl Fn(f64) -> f64) {
    for lanes in values {
        lanes.update(|_, x| map(x));
    }
}

#[inline(always)]
fn normalize(values: &mut [Lanes], n_passes: usize, float32: bool) {
    for pass in 0..n_passes {
        let mut total = Lanes::splat(0.0);
        for channel in values[pass..].iter().step_by(n_passes) {
            total.update(|lane, sum| sum + channel[lane]);
        }
        if float32 {
            total.update(|_, sum| f64::from(sum as f32));
        }
        let equal = n_passes as f64 / values.len() as f64;
        for channel in values[pass..].iter_mut().step_by(n_passes) {
            channel.update(|lane, x| if total[lane] == 0.0 { equal } else { x / total[lane] });
        }
    }
}

/// The maximum over channels, and the first channel that has it.
#[inline(always)]
fn first_maximum<'a>(channels: impl Iterator<Item = &'a Lanes>) -> (Lanes, Lanes) {
    let (mut top, mut at) = (Lanes::splat(f64::NEG_INFINITY), Lanes::splat(0.0));
    for (index, channel) in channels.enumerate() {
        at.update(|lane, at| if channel[lane] > top[lane] { index as f64 } else { at });
        top.update(|lane, top| if channel[lane] > top { channel[lane] } else { top });
    }
    (top, at)
}
