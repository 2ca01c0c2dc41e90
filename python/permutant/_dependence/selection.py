"""Forward selection of terms by the Bayesian information criterion."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from .terms import Floats, Term, Terms, orthonormal

_MOST_TERMS = 14
_MOST_COMBINED = 4
_SHORTLIST = 2
# A fit that leaves less than this share of the variance is exact.
_EXACT = 1e-12


class Selection:
    """The terms that predict `targets`, which are centred, from the `allowed` columns."""

    def __init__(self, terms: Terms, targets: Floats, allowed: NDArray[np.bool_]) -> None:
        self._terms, self._targets, self._allowed = terms, targets, allowed
        self.chosen: list[Term] = []
        self.partners: list[int] = []
        self.residuals = targets.copy()
        self._span = np.empty((len(targets), 0))
        # How much of each regressor of the screen lies outside the span.
        self._outside = np.ones(len(terms.screen[1]))
        self._floor = _EXACT * (targets**2).sum(axis=0)
        while len(self.chosen) < _MOST_TERMS and not self.is_exact and self._add_best():
            pass

    @property
    def is_exact(self) -> bool:
        return bool(((self.residuals**2).sum(axis=0) <= self._floor).all())

    def _add_best(self) -> bool:
        n_rows, n_targets = self.residuals.shape
        best: tuple[float, Term | None, Floats] = (0.0, None, self._span)
        before = (self.residuals**2).sum(axis=0) + self._floor
        for term, n_rivals in dict(self._proposals()).items():
            basis = self._new_directions(term)
            # With few rows left to spare, any term would seem to fit.
            if not 0 < basis.shape[1] <= n_rows // 3 - self._span.shape[1]:
                continue
            after = (before - ((basis.T @ self.residuals) ** 2).sum(axis=0)).clip(self._floor)
            penalty = basis.shape[1] * n_targets * np.log(n_rows) + 2 * np.log(n_rivals)
            merit = n_rows * np.log(before / after).sum() - penalty
            if merit > best[0]:
                best = (merit, term, basis)
        _, chosen, basis = best
        if chosen is None:
            return False
        self.chosen.append(chosen)
        self.partners += sorted(chosen.columns.difference(self.partners))
        self.residuals -= basis @ (basis.T @ self.residuals)
        self._span = np.hstack([self._span, basis])
        self._outside -= ((basis.T @ self._terms.screen[0]) ** 2).sum(axis=0)
        return True

    def _new_directions(self, term: Term) -> Floats:
        """Return an orthonormal basis of what a term adds to the span."""
        fitted = self._targets - self.residuals
        basis = orthonormal(term.expand(fitted)) if term.is_link else self._terms.basis(term)
        basis = basis - self._span @ (self._span.T @ basis)
        sizes, directions = np.linalg.eigh(basis.T @ basis)
        return basis @ (directions[:, sizes > 1e-9] / np.sqrt(sizes[sizes > 1e-9]))

    def _proposals(self) -> Iterator[tuple[Term, int]]:
        """Yield promising terms, each with the number of rivals that it was picked from."""
        terms, n_allowed = self._terms, int(self._allowed.sum())
        scaled = self.residuals / np.sqrt((self.residuals**2 + self._floor).mean(axis=0))
        regressors, owners = terms.screen
        gains = ((scaled.T @ regressors) ** 2).sum(axis=0) / self._outside.clip(1e-6)
        excess = np.maximum(gains - scaled.shape[1], 0)
        by_column = np.where(self._allowed, np.bincount(owners, excess, len(self._allowed)), -1)
        for column in np.argsort(-by_column, kind="stable")[: min(n_allowed, _SHORTLIST)]:
            yield from ((term, n_allowed) for term in terms.of_column(int(column)))

        leading = scaled[:, (self.residuals**2).sum(axis=0).argmax()]
        yield from (
            (term, n_allowed**2)
            for term in terms.best_product(leading, self._allowed, self.partners)
        )
        numeric = [column for column in self.partners if not terms.is_nominal[column]]
        curves = [terms.of_column(column)[-1] for column in numeric]
        yield from self._most_promising(curves, scaled)
        plain = [terms.plain(column) for column in numeric[:_MOST_COMBINED]]
        joint = [term for term in self.chosen if len(term.columns) > 1][-2:]
        pairs = [
            *combinations(plain, 2),
            *(pair for pair in product(joint, plain) if not pair[1].columns <= pair[0].columns),
        ]
        ways = (np.multiply, np.maximum, np.minimum)
        yield from self._most_promising(
            [terms.combined(how, *pair) for pair in pairs for how in ways], scaled
        )
        if len(self.partners) > 1 and not any(term.is_link for term in self.chosen):
            yield terms.link(self._targets - self.residuals), 1

    def _most_promising(self, candidates: list[Term], scaled: Floats) -> Iterator[tuple[Term, int]]:
        if not candidates:
            return
        bases = [self._terms.basis(term) for term in candidates]
        regressors = np.hstack(bases)
        gains = ((scaled.T @ regressors) ** 2).sum(axis=0)
        if regressors.shape[1] <= len(candidates):
            gains /= (1 - ((self._span.T @ regressors) ** 2).sum(axis=0)).clip(1e-6)
        owners = np.repeat(np.arange(len(bases)), [basis.shape[1] for basis in bases])
        yield candidates[int(np.bincount(owners, gains, len(bases)).argmax())], len(candidates)

    def predict(self, rows: Floats) -> Floats:
        """Return the fit for other rows."""
        own = self._terms.values
        known, new = np.ones((len(own), 1)), np.ones((len(rows), 1))

        def fits() -> tuple[Floats, Floats]:
            norms = np.linalg.norm(known, axis=0).clip(1e-300)
            weights = (
                np.linalg.lstsq(known / norms, self._targets, rcond=1e-9)[0] / norms[:, np.newaxis]
            )
            return known @ weights, new @ weights

        for term in self.chosen:
            inputs = fits() if term.is_link else (own, rows)
            known, new = (
                np.hstack([known, term.expand(inputs[0])]),
                np.hstack([new, term.expand(inputs[1])]),
            )
        return fits()[1]
