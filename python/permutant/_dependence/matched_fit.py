"""Predicts a feature from other columns, so that rows can be matched on the prediction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from .._inputs.numbers import Numbers
from .selection import Selection
from .terms import Floats, Spline, Terms, common_levels

_MOST_FIT_ROWS = 20_000
_MOST_FIT_CELLS = 4_000_000
_PREDICTED_AT_ONCE = 100_000
_MOST_LEVELS = 8
_MOST_TARGETS = 4
_TREE_PAIRS = 12
# Among this few columns, trees may find dependence that no pair of them shows.
_MOST_FOR_TREES = 12
_LEAST_TREE_GAIN = 0.03


@dataclass(frozen=True)
class Match:
    partners: list[int]
    """The columns that the fit uses, as positions among the numbers."""
    fitted: Floats
    """For each row to match, the prediction of the feature's main directions."""
    own: Floats
    """The feature's own values in those directions."""


class Matcher:
    """Fits on the rows from `n_matched` on if there are any, and else on the rows to match."""

    def __init__(self, numbers: Numbers, n_matched: int, rng: np.random.Generator) -> None:
        self._numbers, self._n_matched = numbers, n_matched
        n_rows, n_columns = numbers.values.shape
        rows = np.arange(n_matched if n_rows > n_matched else 0, n_rows)
        most = min(_MOST_FIT_ROWS, max(1000, _MOST_FIT_CELLS // n_columns))
        self._rows = rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))
        self._terms = Terms(
            Numbers(np.asfortranarray(numbers.values[self._rows]), numbers.is_nominal)
        )
        self._seed = int(rng.integers(2**31))

    def match(
        self, columns: Sequence[int], candidates: Sequence[int], *, with_spread: bool = False
    ) -> Match:
        """Predict `columns`, and with `with_spread` also how far they lie from their middle."""
        allowed = np.zeros(len(self._numbers.is_nominal), dtype=bool)
        allowed[list(candidates)] = True
        own, rows = self._targets(columns, with_spread), self._numbers.values[: self._n_matched]
        fitted = np.zeros((self._n_matched, own.shape[1]))
        if not own.shape[1] or not allowed.any():
            return Match([], fitted, own[: self._n_matched])
        selection = Selection(self._terms, own[self._rows], allowed)
        in_sample, is_matched = own[self._rows] - selection.residuals, self._rows < self._n_matched
        if selection.chosen and is_matched.sum() < self._n_matched:
            pieces = np.array_split(rows, 1 + len(rows) // _PREDICTED_AT_ONCE)
            fitted = np.vstack([selection.predict(piece) for piece in pieces])
        fitted[self._rows[is_matched]] = in_sample[is_matched]
        partners = selection.partners
        searched = list(candidates) if len(candidates) <= _MOST_FOR_TREES else partners
        if len(searched) > 1 and not selection.is_exact:
            partners = self._add_trees(searched, partners, in_sample, selection.residuals, fitted)
        return Match(partners, fitted, own[: self._n_matched])

    def _targets(self, columns: Sequence[int], with_spread: bool) -> Floats:
        """Return the main directions of the columns, centred, for all rows."""
        parts = []
        for column in columns:
            values = self._numbers.values[:, column]
            if self._numbers.is_nominal[column]:
                parts.append(
                    2.0 * (values[:, np.newaxis] == common_levels(values[self._rows], _MOST_LEVELS))
                )
            else:
                parts.append(Spline(values[self._rows], 1)(values))
                if with_spread:
                    parts.append(np.abs(parts[-1][:, :1]))
        targets = np.hstack(parts)
        targets -= targets[self._rows].mean(axis=0)
        _, sizes, directions = np.linalg.svd(targets[self._rows], full_matrices=False)
        kept = directions[sizes > 1e-6 * np.sqrt(len(self._rows))][:_MOST_TARGETS]
        return targets @ kept.T

    def _add_trees(
        self,
        searched: list[int],
        partners: list[int],
        in_sample: Floats,
        residuals: Floats,
        fitted: Floats,
    ) -> list[int]:
        """Add to `fitted` what trees find in the residuals, if it holds on unseen rows."""
        inputs = _for_trees(self._terms.values[:, searched], in_sample)
        n_rows, rng = len(inputs), np.random.RandomState(self._seed)
        leaf, held_out, trees = max(3, round(n_rows ** (1 / 3) / 2)), np.zeros_like(residuals), []
        with config_context(skip_parameter_validation=True):
            for _ in range(_TREE_PAIRS):
                halves = np.array_split(rng.permutation(n_rows), 2)
                for seen, unseen in (halves, halves[::-1]):
                    tree = ExtraTreeRegressor(min_samples_leaf=leaf, random_state=rng)
                    trees.append(tree.fit(inputs[seen], residuals[seen], check_input=False).tree_)
                    held_out[unseen] += trees[-1].predict(inputs[unseen]).reshape(len(unseen), -1)
        held_out /= _TREE_PAIRS
        agreement = max(0.0, float(np.vdot(held_out, residuals)))
        weight = agreement and agreement / float(np.vdot(held_out, held_out))
        gain = weight * agreement / float(np.vdot(residuals, residuals))
        if gain < max(_LEAST_TREE_GAIN, 25 / n_rows):
            return partners

        is_matched = self._rows < self._n_matched
        found = np.zeros_like(fitted)
        if is_matched.sum() < self._n_matched:
            inputs = _for_trees(self._numbers.values[: self._n_matched, searched], fitted)
            for tree in trees:
                found += tree.predict(inputs).reshape(fitted.shape) / len(trees)
        found[self._rows[is_matched]] = held_out[is_matched]
        fitted += weight * found
        uses = [tree.compute_feature_importances(normalize=False) for tree in trees]
        used = np.sum(uses, axis=0)[: len(searched)]
        added = [column for column, use in zip(searched, used, strict=True) if use > used.max() / 2]
        return list(dict.fromkeys(partners + added))


def _for_trees(values: Floats, fitted: Floats) -> NDArray[np.float32]:
    """Return finite inputs, in which a missing value is just below all others."""
    inputs = np.hstack([values, fitted]).clip(-1e30, 1e30)
    return np.ascontiguousarray(np.nan_to_num(inputs, nan=-1e30), dtype=np.float32)
