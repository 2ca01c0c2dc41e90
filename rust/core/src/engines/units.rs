//! A unit compares a row with one of a model's vectors, and passes the total through an activation.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use crate::lanes::{Lanes, exp_lanes, ln};

/// What each column adds to the comparison of a row with a vector.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Product,
    SquaredDifference,
    AbsoluteDifference,
}

/// Evaluates `$body` with `$term` as the function of two values, so that no loop asks which it is.
macro_rules! with_term {
    ($comparison:expr, $term:ident => $body:expr) => {
        match $comparison {
            Comparison::Product => {
                let $term = |a: f64, b: f64| a * b;
                $body
            }
            Comparison::SquaredDifference => {
                let $term = |a: f64, b: f64| (a - b) * (a - b);
                $body
            }
            Comparison::AbsoluteDifference => {
                let $term = |a: f64, b: f64| (a - b).abs();
                $body
            }
        }
    };
}
pub(super) use with_term;

/// A kernel as a function of a comparison, or a unit's activation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    Identity,
    Relu,
    Tanh,
    Logistic,
    Power(u32),
    /// `e^-t`.
    Decay,
    /// Matérn's kernel of a smoothness ν of 1/2, 3/2 or 5/2, where `t` is 2ν times the squared
    /// distance. It holds the order ν - 1/2.
    Matern(u32),
    /// `(1 + t)^-a`.
    RationalQuadratic(f64),
}

impl Activation {
    #[simd]
    pub(super) fn apply<S: Simd>(self, _: S, values: &mut [Lanes]) {
        match self {
            Self::Identity => {}
            Self::Relu => {
                for lanes in values {
                    lanes.update(|_, t| positive_part(t));
                }
            }
            Self::Power(degree) => {
                for lanes in values {
                    let mut powers = Lanes::splat(1.0);
                    for _ in 0..degree {
                        powers.update(|lane, power| power * lanes[lane]);
                    }
                    *lanes = powers;
                }
            }
            Self::Tanh => around_exp(values, |t| 2.0 * t, |_, _, e| 1.0 - 2.0 / (1.0 + e)),
            Self::Logistic => around_exp(values, |t| -t, |_, _, e| 1.0 / (1.0 + e)),
            Self::Decay => around_exp(values, |t| -t, |_, _, e| e),
            Self::Matern(order) => {
                let (linear, quadratic) = (f64::from(order > 0), f64::from(order > 1) / 3.0);
                let outer = |t: f64, root: f64, e: f64| (1.0 - linear * root + quadratic * t) * e;
                around_exp(values, |t| -positive_part(t).sqrt(), outer);
            }
            Self::RationalQuadratic(power) => {
                around_exp(values, |t| -power * ln(1.0 + t), |_, _, e| e);
            }
        }
    }
}

/// Replaces each `t` by `outer(t, x, e^x)`, where `x` is `inner(t)`.
#[inline(always)]
fn around_exp(
    values: &mut [Lanes],
    inner: impl Fn(f64) -> f64,
    outer: impl Fn(f64, f64, f64) -> f64,
) {
    for lanes in values {
        let exponents = Lanes::from_fn(|lane| inner(lanes[lane]));
        let mut powers = exponents;
        exp_lanes(&mut powers);
        lanes.update(|lane, t| outer(t, exponents[lane], powers[lane]));
    }
}

/// Unlike `f64::max`, this is one instruction, and keeps a NaN.
#[inline(always)]
pub(super) fn positive_part(value: f64) -> f64 {
    if value < 0.0 { 0.0 } else { value }
}
