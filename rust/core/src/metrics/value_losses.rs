//! Losses of one predicted value against one true value. To add one, add an entry to the list.

use crate::lanes::{Lanes, exp, ln};

/// Gives a closure's arguments their types. Unlike a function pointer, it is always inlined.
#[inline(always)]
fn as_formula<F: Fn(f64, f64, f64) -> f64>(formula: F) -> F {
    formula
}

/// Defines [`ValueLoss`] from its entries. Each has a variant, the name under which Python knows
/// it, and its formula in the true value, the predicted value and one parameter.
macro_rules! value_losses {
    ($($(#[$doc:meta])* $variant:ident as $name:literal: $formula:expr,)*) => {
        #[derive(Clone, Copy, Debug)]
        pub enum ValueLoss {
            $($(#[$doc])* $variant,)*
        }

        impl ValueLoss {
            pub const ALL: &[(&str, Self)] = &[$(($name, Self::$variant),)*];

            /// Adds each row's loss to its sum.
            #[inline(always)]
            pub(super) fn add(self, sums: &mut Lanes, truth: &Lanes, predicted: &Lanes, parameter: f64) {
                match self {
                    $(Self::$variant => {
                        let loss = as_formula($formula);
                        for at in 0..sums.len() {
                            sums[at] += loss(truth[at], predicted[at], parameter);
                        }
                    })*
                }
            }
        }
    };
}

value_losses! {
    Squared as "SQUARED": |truth, predicted, _| (truth - predicted) * (truth - predicted),
    Absolute as "ABSOLUTE": |truth, predicted, _| (truth - predicted).abs(),
    /// The loss that the quantile at a level minimises.
    Pinball as "PINBALL": |truth, predicted, level| {
        (truth - predicted) * (level - f64::from(truth < predicted))
    },
    Relative as "RELATIVE": |truth, predicted, _| {
        (truth - predicted).abs() / truth.abs().max(f64::EPSILON)
    },
    SquaredLog as "SQUARED_LOG": #[inline(always)] |truth, predicted, _| {
        if_positive(1.0 + predicted, ln((1.0 + truth) / (1.0 + predicted)).powi(2))
    },
    Poisson as "POISSON": #[inline(always)] |truth, predicted, _| {
        let of_truth = if truth > 0.0 { truth * ln(truth / predicted) } else { 0.0 };
        if_positive(predicted, 2.0 * (of_truth - truth + predicted))
    },
    Gamma as "GAMMA": #[inline(always)] |truth, predicted, _| {
        let ratio = truth / predicted;
        if_positive(predicted, 2.0 * (ratio - 1.0 - ln(ratio)))
    },
    /// The deviance for any power but zero, one and two.
    Tweedie as "TWEEDIE": #[inline(always)] |truth, predicted, power| {
        let (first, second) = (1.0 - power, 2.0 - power);
        let of_truth = if truth > 0.0 { exp(second * ln(truth)) / (first * second) } else { 0.0 };
        let of_predicted = exp(first * ln(predicted)) * (predicted / second - truth / first);
        if_positive(predicted, 2.0 * (of_truth + of_predicted))
    },
}

/// A loss that is defined only where `value` is above zero. Elsewhere it is NaN, which ends a run.
#[inline(always)]
fn if_positive(value: f64, loss: f64) -> f64 {
    if value > 0.0 { loss } else { f64::NAN }
}
