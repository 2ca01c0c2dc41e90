//! The terms from which one column can be predicted by others.

use std::borrow::Cow;
use std::sync::Arc;

use fearless_simd::Level;

use super::encoding::Encoding;
use super::vectors::{DEPENDENT, Vectors};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Join {
    Product,
    Larger,
    Smaller,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum FitTerm {
    /// The first regressors of a column's encoding.
    Column { column: usize, size: usize },
    /// A numeric column or another pair, joined with a numeric column.
    Pair(Join, Box<FitTerm>, usize),
    /// A curve of the fit so far, as when a column is a sum that saturates.
    Link,
}

/// One column on the sample.
pub(super) struct Column {
    pub(super) values: Vec<f64>,
    pub(super) encoding: Encoding,
    pub(super) terms: Family,
}

/// Where terms find their columns.
pub(super) trait Source {
    fn level(&self) -> Level;
    fn column(&self, column: usize) -> Arc<Column>;
    /// The column's values on the rows to expand.
    fn cells<'c>(&self, at: usize, column: &'c Column) -> Cow<'c, [f64]>;
}

impl FitTerm {
    pub(super) fn line(column: usize) -> Self {
        Self::Column { column, size: 1 }
    }

    pub(super) fn columns(&self) -> Vec<usize> {
        match self {
            Self::Column { column, .. } => vec![*column],
            Self::Pair(_, first, second) => [first.columns(), vec![*second]].concat(),
            Self::Link => Vec::new(),
        }
    }

    /// Appends the regressors. Those of a link come from [`Link::expand`].
    pub(super) fn expand(&self, source: &impl Source, out: &mut Vectors) {
        match *self {
            Self::Column { column: at, size } => {
                let column = source.column(at);
                column.encoding.expand(source.level(), &source.cells(at, &column), size, out);
            }
            Self::Pair(join, ref first, second) => {
                let mut operands = Vectors::new(out.n_rows(), 2);
                first.push_operand(join, source, &mut operands);
                Self::line(second).push_operand(join, source, &mut operands);
                let pairs = operands.get(0).iter().zip(operands.get(1));
                match join {
                    Join::Product => out.push_entries(pairs.map(|(a, b)| a * b)),
                    Join::Larger => out.push_entries(pairs.map(|(a, b)| a.max(*b))),
                    Join::Smaller => out.push_entries(pairs.map(|(a, b)| a.min(*b))),
                }
            }
            Self::Link => {}
        }
    }

    fn push_operand(&self, join: Join, source: &impl Source, out: &mut Vectors) {
        match *self {
            // Columns are compared in their own units.
            Self::Column { column, .. } if join != Join::Product => {
                let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
                out.push(&source.cells(column, &source.column(column)), finite);
            }
            _ => self.expand(source, out),
        }
    }
}

/// A spline of each direction of a fit.
pub(super) struct Link(Vec<Encoding>);

impl Link {
    pub(super) fn new(level: Level, fitted: &Vectors, n_knots: usize) -> Self {
        let spline = |each: &&[f64]| Encoding::spline(level, &each[..fitted.n_rows()], n_knots);
        Self(fitted.all().iter().map(spline).collect())
    }

    pub(super) fn expand(&self, level: Level, fitted: &Vectors, out: &mut Vectors) {
        for (spline, each) in self.0.iter().zip(fitted.all()) {
            spline.expand(level, each, usize::MAX, out);
        }
    }
}

/// Terms of which each holds the one before, and so spans the first vectors of one basis.
pub(super) struct Family {
    pub(super) basis: Vectors,
    /// Each term, with the number of vectors that it spans.
    pub(super) members: Vec<(FitTerm, usize)>,
}

impl Family {
    /// Takes each term with its number of `regressors`.
    pub(super) fn nested(
        level: Level,
        regressors: &Vectors,
        terms: impl IntoIterator<Item = (FitTerm, usize)>,
    ) -> Self {
        let (mut basis, mut done) = (Vectors::new(regressors.n_rows(), regressors.len()), 0);
        let mut members = Vec::new();
        for (term, size) in terms {
            for at in std::mem::replace(&mut done, size)..size {
                basis.push_direction(level, regressors.get(at), DEPENDENT);
            }
            members.push((term, basis.len()));
        }
        Self { basis, members }
    }

    pub(super) fn single(level: Level, regressors: &Vectors, term: FitTerm) -> Self {
        Self::nested(level, regressors, [(term, regressors.len())])
    }
}
