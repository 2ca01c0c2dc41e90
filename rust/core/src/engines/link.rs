//! From raw scores to what a model's methods return.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::Pass;
use super::median::Median;
use super::pairs::Pairs;
use crate::Result;
use crate::error::require;
use crate::lanes::{Lanes, Level, TILE, exp, ln};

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
    /// From a score for each pair of classes to one for each class.
    OfPairs(Pairs),
    /// A slower sigmoid, with the C library's `exp` as `SciPy` has it. Its last bit decides whether
    /// two scores that are one rounding step apart tie.
    ExactSigmoid,
    /// The natural logarithm of a positive number.
    Ln,
    Power(f64),
    /// One where the value is this, else zero.
    Equals(f64),
    /// The value, but at least this.
    AtLeast(f64),
    /// Multiplies the first half of the channels by the second.
    Product,
    Interpolate(Knots),
    /// Cuts the channels into one run for each of these weights, and adds the weighted runs.
    Sum(Vec<f64>),
    Median(Median),
    /// Takes each range of channels through a chain of its own. The results follow one another.
    Branches(Vec<(Range<usize>, Vec<Step>)>),
}

/// Points that are joined by straight lines. Beyond the outer ones, the curve is flat.
#[derive(Clone, Debug)]
pub struct Knots {
    /// Ascending, and filled with infinity up to a power of two.
    inputs: Vec<f64>,
    /// Each knot's value, and the slope towards the next.
    lines: Vec<[f64; 2]>,
}

impl Knots {
    pub fn new(mut inputs: Vec<f64>, values: &[f64]) -> Result<Self> {
        require!(
            !values.is_empty() && inputs.len() == values.len() && inputs.is_sorted_by(|a, b| a < b),
            "knots must ascend, and each have a value"
        );
        let slope = |at: usize| match values.get(at + 1) {
            Some(next) => (next - values[at]) / (inputs[at + 1] - inputs[at]),
            None => 0.0,
        };
        let lines = (0..values.len()).map(|at| [values[at], slope(at)]).collect();
        inputs.resize(values.len().next_power_of_two(), f64::INFINITY);
        Ok(Self { inputs, lines })
    }

    #[inline(always)]
    fn interpolate(&self, lanes: &mut Lanes) {
        let (inputs, last) = (&self.inputs[..], self.inputs.len() - 1);
        let (lowest, highest) = (inputs[0], inputs[self.lines.len() - 1]);
        lanes.update(|_, x| x.clamp(lowest, highest));
        // All lanes search in step and without branches, so their reads overlap.
        let (mut below, mut stride) = (Lanes::<usize>::splat(0), inputs.len() / 2);
        while stride > 0 {
            below.update(|lane, at| {
                at + stride * usize::from(inputs[(at + stride) & last] <= lanes[lane])
            });
            stride /= 2;
        }
        lanes.update(|lane, x| {
            let [value, slope] = self.lines[below[lane]];
            slope * (x - inputs[below[lane] & last]) + value
        });
    }
}

/// One chain of steps for each kind of prediction that the metrics need. Their channels follow
/// one another.
pub struct Head(pub Vec<Vec<Step>>);

impl Head {
    /// How many channels each chain gives.
    pub fn widths(&self, n_outputs: usize) -> Result<Vec<usize>> {
        self.0.iter().map(|chain| width_after(chain, n_outputs)).collect()
    }

    pub(crate) fn n_channels(&self, n_outputs: usize) -> Result<usize> {
        let total = self.widths(n_outputs)?.iter().sum();
        require!(total > 0, "no prediction is asked for");
        Ok(total)
    }

    /// Whether it only shifts, scales, rounds and picks the raw scores.
    pub(crate) fn is_affine(&self) -> bool {
        use Step::{Add, Divide, Float32, Multiply, Select};
        self.0
            .iter()
            .flatten()
            .all(|step| matches!(step, Add(_) | Multiply(_) | Divide(_) | Float32 | Select(_)))
    }

    /// Links raw scores that hold `n_passes` passes of one output after another.
    pub(crate) fn apply<'a>(
        &self,
        level: Level,
        raw: &'a mut Vec<Lanes>,
        n_passes: usize,
        linked: &'a mut Vec<Lanes>,
    ) -> &'a [Lanes] {
        if let [chain] = &self.0[..] {
            follow(level, chain, raw, 0, n_passes);
            return raw;
        }
        linked.clear();
        for chain in &self.0 {
            let start = linked.len();
            linked.extend_from_slice(raw);
            follow(level, chain, linked, start, n_passes);
        }
        linked
    }

    /// Links scores that no engine here computed. Returns one channel of all rows after another.
    pub fn apply_to_pass(&self, level: Level, scores: Pass) -> Result<Vec<f64>> {
        let n_rows = scores.n_rows;
        let mut channels = vec![0.0; self.n_channels(scores.n_channels())? * n_rows];
        let (mut raw, mut linked) = (Vec::new(), Vec::new());
        for start in (0..n_rows).step_by(TILE) {
            raw.clear();
            raw.extend(scores.values.chunks(n_rows).map(|output| Lanes::padded(&output[start..])));
            let len = TILE.min(n_rows - start);
            let tile = self.apply(level, &mut raw, 1, &mut linked);
            for (channel, lanes) in channels.chunks_mut(n_rows).zip(tile) {
                channel[start..start + len].copy_from_slice(&lanes[..len]);
            }
        }
        Ok(channels)
    }
}

fn width_after(chain: &[Step], mut width: usize) -> Result<usize> {
    for step in chain {
        match step {
            Step::Select(kept) => {
                let fits = kept.last().is_some_and(|&last| last < width);
                require!(fits && kept.is_sorted_by(|a, b| a < b), "no such output: {kept:?}");
                width = kept.len();
            }
            Step::Argmax(run) => {
                require!(width.is_multiple_of(*run), "{width} outputs are not runs of {run}");
                width /= run;
            }
            Step::OfPairs(pairs) => width = pairs.n_channels(width)?,
            Step::Sum(weights) => {
                let n_runs = weights.len();
                require!(width.is_multiple_of(n_runs), "{width} outputs are not {n_runs} runs");
                width /= n_runs;
            }
            Step::Median(median) => {
                require!(median.weights.len() == width, "a median needs a weight for each output");
                width = 1;
            }
            Step::Product => {
                require!(width.is_multiple_of(2), "{width} outputs have no two halves");
                width /= 2;
            }
            Step::Branches(branches) => {
                let fits = |(range, _): &(Range<usize>, _)| !range.is_empty() && range.end <= width;
                require!(!branches.is_empty() && branches.iter().all(fits), "no such outputs");
                let widths = branches.iter().map(|(range, chain)| width_after(chain, range.len()));
                width = widths.sum::<Result<usize>>()?;
            }
            _ => {}
        }
    }
    Ok(width)
}

/// Takes the values from `start` on through a chain.
fn follow(level: Level, chain: &[Step], values: &mut Vec<Lanes>, start: usize, n_passes: usize) {
    for step in chain {
        if let Step::Branches(branches) = step {
            let end = values.len();
            for (range, chain) in branches {
                let first = values.len();
                values.extend_from_within(
                    start + range.start * n_passes..start + range.end * n_passes,
                );
                follow(level, chain, values, first, n_passes);
            }
            values.drain(start..end);
        } else {
            let kept = dispatch!(level, simd => take(simd, step, &mut values[start..], n_passes));
            values.truncate(start + kept);
        }
    }
}

/// Takes one step in place, and returns how many of the lanes hold its result.
#[simd]
fn take<S: Simd>(simd: S, step: &Step, values: &mut [Lanes], n_passes: usize) -> usize {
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
        Step::Median(ref median) => {
            median.take(simd, values, n_passes);
            return n_passes;
        }
        Step::Argmax(run) => {
            for index in 0..values.len() / run {
                let first = index / n_passes * run * n_passes + index % n_passes;
                values[index] = first_maximum(values[first..].iter().step_by(n_passes).take(run)).1;
            }
            return values.len() / run;
        }
        Step::OfPairs(ref pairs) => return pairs.apply(simd, values, n_passes),
        Step::ExactSigmoid => each(values, |x| 1.0 / (1.0 + (-x).exp())),
        Step::Ln => each(values, ln),
        Step::Power(2.0) => each(values, |x| x * x),
        Step::Power(exponent) => {
            for lanes in values.iter_mut() {
                power(lanes, exponent);
            }
        }
        Step::Equals(value) => each(values, |x| f64::from(x == value)),
        Step::AtLeast(floor) => each(values, |x| if x < floor { floor } else { x }),
        Step::Product => {
            let (products, factors) = values.split_at_mut(values.len() / 2);
            for (products, factors) in products.iter_mut().zip(factors) {
                products.update(|lane, x| x * factors[lane]);
            }
            return products.len();
        }
        Step::Interpolate(ref knots) => {
            for lanes in values.iter_mut() {
                knots.interpolate(lanes);
            }
        }
        Step::Sum(ref weights) => {
            let (totals, others) = values.split_at_mut(values.len() / weights.len());
            each(totals, |x| weights[0] * x);
            for (run, weight) in others.chunks(totals.len()).zip(&weights[1..]) {
                for (totals, terms) in totals.iter_mut().zip(run) {
                    totals.update(|lane, total| total + weight * terms[lane]);
                }
            }
            return totals.len();
        }
        Step::Branches(_) => unreachable!("branches need more room, so `follow` takes them"),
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
fn power(lanes: &mut Lanes, exponent: f64) {
    let (bases, has_logarithm) = (*lanes, |x: f64| (f64::MIN_POSITIVE..f64::MAX).contains(&x));
    lanes.update(|_, x| exp(exponent * ln(x)));
    for lane in (0..TILE).filter(|&lane| !has_logarithm(bases[lane])) {
        lanes[lane] = bases[lane].powf(exponent);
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
