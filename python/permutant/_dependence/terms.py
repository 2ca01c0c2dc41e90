"""The terms from which one column can be predicted by others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs.numbers import Numbers

Floats = NDArray[np.float64]

_MOST_LEVELS = 40
_SCREENED_CELLS = 200_000
_MOST_PAIRED = 300


@dataclass(frozen=True, eq=False)
class Term:
    columns: frozenset[int]
    expand: Callable[[Floats], Floats]
    """From rows of all columns to the term's regressors. A link expands the fit so far instead."""
    is_link: bool = False


class Standardiser:
    """Centres and scales each column of a sample. It is flat outside it, and zero for NaN."""

    def __init__(self, sample: Floats) -> None:
        is_finite = np.isfinite(sample)
        counted = is_finite | ~is_finite.any(axis=0)
        finite = np.where(is_finite, sample, 0.0)
        self._range = (
            finite.min(axis=0, where=counted, initial=np.inf),
            finite.max(axis=0, where=counted, initial=-np.inf),
        )
        self._centre, spread = finite.mean(0, where=counted), finite.std(0, where=counted)
        self._scale = np.where(spread > 0, spread, 1.0)

    def __call__(self, values: Floats) -> Floats:
        standard = (values.clip(*self._range) - self._centre) / self._scale
        return np.where(np.isnan(standard), 0.0, standard)


class Spline:
    """Powers of a number, and cubic pieces from its quantiles on. It is flat outside the sample."""

    def __init__(self, sample: Floats, degree: int, n_knots: int = 0) -> None:
        finite = sample[np.isfinite(sample)]
        self._marks_missing = bool(np.isnan(sample).any())
        self._standardise, self._degree = Standardiser(sample), degree
        shares = np.arange(1, n_knots + 1) / (n_knots + 1)
        knots = np.unique(np.quantile(finite, shares)) if n_knots and len(finite) else shares[:0]
        self._knots = self._standardise(knots)

    def __call__(self, values: Floats) -> Floats:
        z = self._standardise(values)
        parts = [z, z * z, z * z * z][: self._degree]
        for knot in self._knots:
            beyond = np.maximum(z - knot, 0)
            parts.append(beyond * beyond * beyond)
        return np.array([*parts, np.isnan(values)] if self._marks_missing else parts).T


def common_levels(codes: Floats, most: int) -> NDArray[np.intp]:
    """Return the most frequent levels among those seen more than once."""
    counts = np.bincount(codes.astype(np.intp))
    levels = np.argsort(-counts, kind="stable")[:most]
    return levels[counts[levels] > 1]


def orthonormal(regressors: Floats) -> Floats:
    """Return a basis of what the regressors span beside a constant."""
    basis = _orthonormal_each(regressors)
    return basis[:, basis.any(axis=0)]


def _orthonormal_each(regressors: Floats) -> Floats:
    """Do the same for a stack of matrices, and fill up each basis with zeros."""
    centred = regressors - regressors.mean(axis=-2, keepdims=True)
    norms = np.linalg.norm(centred, axis=-2, keepdims=True)
    centred /= np.where(norms > 1e-9, norms, np.inf)
    if centred.shape[-1] < 2:
        return centred
    basis, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    return basis * (sizes > 1e-7)[..., np.newaxis, :]


class Terms:
    """All terms on some rows. Their bases are shared by every column that is to be predicted."""

    def __init__(self, numbers: Numbers) -> None:
        self.values, self.is_nominal = numbers.values, numbers.is_nominal
        self.n_knots = round(len(self.values) ** 0.25)
        self.of_column = cache(self._of_column)
        self.basis = cache(self._basis)
        self.combined = cache(self._combined)

    def _of_column(self, column: int) -> list[Term]:
        """Return a column's terms, simplest first."""
        sample = self.values[:, column]
        if self.is_nominal[column]:
            levels = common_levels(sample, _MOST_LEVELS)
            return [Term(frozenset([column]), lambda rows: (rows[:, [column]] == levels) + 0.0)]
        shapes = [(1, 0), (3, 0), (3, self.n_knots)]
        splines = [Spline(sample, *shape) for shape in shapes]
        return [Term(frozenset([column]), _on_column(spline, column)) for spline in splines]

    def _basis(self, term: Term) -> Floats:
        return orthonormal(term.expand(self.values))

    @cached_property
    def screen(self) -> tuple[Floats, NDArray[np.intp]]:
        """A few orthonormal regressors for each column, with the column of each."""
        nominal, numeric = np.flatnonzero(self.is_nominal), np.flatnonzero(~self.is_nominal)
        bases = [self._basis(self.of_column(column)[0]) for column in nominal]
        owners = [nominal.repeat([basis.shape[1] for basis in bases])]
        width = max(1, _SCREENED_CELLS // len(self.values))
        for columns in np.split(numeric, range(width, len(numeric), width)):
            sample = self.values[:, columns]
            z, missing = Standardiser(sample)(sample).T, np.isnan(sample).T
            first = _orthonormal_each(np.stack([z, missing] if missing.any() else [z], axis=-1))
            curved = np.stack([z * z, z * z * z], axis=-1)
            rest = _orthonormal_each(curved - first @ (first.mT @ curved))
            regressors = np.concatenate([first, rest], axis=-1).mT
            is_used = regressors.any(axis=-1)
            bases.append(regressors[is_used].T)
            owners.append(columns.repeat(is_used.sum(axis=1)))
        return np.hstack(bases), np.concatenate(owners)

    @cached_property
    def _standard(self) -> NDArray[np.float32]:
        standard = Standardiser(self.values)(self.values) * ~self.is_nominal
        return standard.astype(np.float32, order="F")

    def best_product(
        self, residual: Floats, allowed: NDArray[np.bool_], partners: list[int]
    ) -> Iterator[Term]:
        """Yield the product of two columns that most surely follows the residual, if any can."""
        seconds = np.flatnonzero(allowed & ~self.is_nominal)
        firsts = seconds if len(seconds) <= _MOST_PAIRED else np.intersect1d(seconds, partners)
        if len(seconds) < 2 or not len(firsts):
            return
        left, right = self._standard[:, firsts], self._standard[:, seconds]
        left *= (residual / residual.std()).astype(np.float32)[:, np.newaxis]
        # Dividing by each sum's own variance keeps a single outlier from winning.
        scores = (left.T @ right) ** 2 / ((left * left).T @ (right * right) + 1e-9)
        scores[firsts[:, np.newaxis] == seconds] = 0
        first, second = np.unravel_index(scores.argmax(), scores.shape)
        yield self.combined(np.multiply, self.plain(firsts[first]), self.plain(seconds[second]))

    def plain(self, column: Any) -> Term:
        """Return a numeric column's linear term."""
        return self.of_column(int(column))[0]

    def _combined(self, how: np.ufunc, first: Term, second: Term) -> Term:
        """Return the product, the larger or the smaller of two terms' first regressors."""

        def operand(term: Term, rows: Floats) -> Floats:
            # Columns are compared in their own units.
            if how is not np.multiply and len(term.columns) == 1:
                return np.nan_to_num(rows[:, min(term.columns)], posinf=0, neginf=0)
            return term.expand(rows)[:, 0]

        def expand(rows: Floats) -> Floats:
            return how(operand(first, rows), operand(second, rows))[:, np.newaxis]

        return Term(first.columns | second.columns, expand)

    def link(self, fitted: Floats) -> Term:
        """Return a curve of the fit so far, as when a column is a sum that saturates."""
        splines = [Spline(each, 3, self.n_knots // 2) for each in fitted.T]

        def expand(fitted: Floats) -> Floats:
            return np.hstack([spline(each) for spline, each in zip(splines, fitted.T, strict=True)])

        return Term(frozenset(), expand, is_link=True)


def _on_column(spline: Spline, column: int) -> Callable[[Floats], Floats]:
    return lambda rows: spline(rows[:, column])
