//! Losses of one predicted value against one true value. To add one, add an entry to the list.

use crate::lanes::Lanes;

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
                        sums.update(|at, sum| sum + loss(truth[at], predicted[at], parameter));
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
}
