"""A forest or bagging model as its members, each with the rows that it left out."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compat import draw_weights
from .classes import is_exactly, library_of, unwrap
from .parts import inherits_from


class Bags:
    def __init__(self, model: Any, n_rows: int) -> None:
        # These imports are slow, and whoever has such a model has paid for them.
        from sklearn import ensemble

        forests = (
            *(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
            *(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
        )
        self.steps: list[Any] = []
        """What transforms X before the forest sees it."""
        forest = unwrap(model)
        while is_exactly(forest, "sklearn", ("Pipeline",)):
            self.steps += [step for _, step in forest.steps[:-1]]
            forest = unwrap(forest.steps[-1][1])
        self.forest, self.name, self.n_rows = forest, type(forest).__name__, n_rows
        self._is_forest = isinstance(forest, forests)
        bagging = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
        self._check_not_resampled()
        if not isinstance(forest, forests + bagging):
            raise TypeError(
                "forest must be a random forest, extra trees or bagging from scikit-learn, alone "
                f"or at the end of a pipeline, but {self.name} has no out-of-bag rows. Use "
                "importance on held-out rows instead."
            )
        if not hasattr(forest, "estimators_"):
            raise ValueError(f"forest ({self.name}) is not fitted. Call its fit method first.")
        self.members: list[Any] = forest.estimators_
        self._check_own_fit()
        self._check_draws()
        weights = draw_weights(forest)
        is_unequal = weights is not None and np.ptp(weights) > 0
        self.draw_weights = np.asarray(weights, np.float64) if is_unequal else None
        """The rows were drawn in proportion to these, or if None all with one probability."""
        self.n_draws = len(next(self._draws()))
        """How many rows each member drew, counting repeats."""
        count = len(self.members)
        self.bits = np.full((-(-count // 8), n_rows), 255, np.uint8)
        """For each eight members and each row: a bit for each member that left the row out."""
        self.counts: dict[int, NDArray[np.intp]] = {}
        """How often a few of the members drew each row."""
        for index, rows in enumerate(self._draws()):
            counts = np.bincount(rows, minlength=n_rows)
            self.bits[index // 8] ^= (counts > 0).view(np.uint8) << index % 8
            if index in (0, count // 2, count - 1):
                self.counts[index] = counts

    def _check_not_resampled(self) -> None:
        """Refuse imbalanced-learn's models whose bags are not draws from the rows of X."""
        steps = [step for _, step in getattr(self.forest, "steps", ())]
        classes = ("BalancedRandomForestClassifier", "EasyEnsembleClassifier")
        if inherits_from(self.forest, classes) or any(hasattr(s, "fit_resample") for s in steps):
            raise TypeError(
                f"This {self.name} resamples the classes before its members draw their rows, so "
                "the rows that they left out do not stand for new rows. Use importance on "
                "held-out rows instead."
            )

    def _check_own_fit(self) -> None:
        """Refuse a subclass that may have reordered the rows, unless trees can show it did not."""
        owner = next(base for base in type(self.forest).__mro__ if "fit" in vars(base))
        is_known = owner.__module__.partition(".")[0] in ("sklearn", "imblearn")
        has_trees = all(
            library_of(member) == "sklearn" and hasattr(member, "tree_") for member in self.members
        )
        if not hasattr(self.forest, "_n_samples") or not (is_known or has_trees):
            raise TypeError(
                f"{self.name} has a fit method of its own, so it is not known which rows its "
                "members left out. Use importance on held-out rows instead."
            )

    def _check_draws(self) -> None:
        forest = self.forest
        if not forest.bootstrap and (self._is_forest or forest._max_samples >= forest._n_samples):
            raise ValueError(
                f"This {self.name} has no out-of-bag rows: with bootstrap=False, each member was "
                "fitted on all rows. Fit it with bootstrap=True, or use importance on held-out "
                "rows."
            )
        if forest._n_samples != self.n_rows:
            raise ValueError(
                f"X has {self.n_rows} rows, but the {self.name} was fitted on {forest._n_samples}. "
                "Out-of-bag importance needs the training set. For other rows, use importance."
            )
        if not self._is_forest and len(forest._seeds) != len(self.members):
            raise ValueError(
                f"This {self.name} knows the out-of-bag rows of {len(forest._seeds)} members, but "
                f"has {len(self.members)}, as after a warm start. Fit it in one go."
            )

    def _draws(self) -> Iterator[NDArray[np.integer[Any]]]:
        """Yield the entries of `estimators_samples_`, without holding them all."""
        forest = self.forest
        if not self._is_forest:
            yield from (rows for _, rows in forest._get_estimators_indices())
            return
        first = next(forest._get_estimators_indices())
        # Most of the library's time goes into making a new generator for each tree.
        generator = np.random.RandomState(0)

        def draw(member: Any) -> NDArray[np.integer[Any]]:
            generator.seed(member.random_state)
            return generator.randint(0, self.n_rows, len(first))

        is_plain = draw_weights(forest) is None and np.array_equal(draw(self.members[0]), first)
        yield from map(draw, self.members) if is_plain else forest._get_estimators_indices()

    def left_out(self, index: int) -> NDArray[np.bool_]:
        return (self.bits[index // 8] >> index % 8 & 1).astype(bool)

    def leaving_out(self, rows: NDArray[np.bool_]) -> list[int]:
        """Return the members that left out any of these rows."""
        bits = np.bitwise_or.reduce(self.bits[:, rows], axis=1)
        flags = np.unpackbits(bits, count=len(self.members), bitorder="little")
        return np.flatnonzero(flags).tolist()

    def alone(self, index: int, *, with_steps: bool = True) -> Any:
        """Return the model as it would be with just this member. It shares the fitted parts."""
        from sklearn.pipeline import make_pipeline

        forest = copy.copy(self.forest)
        forest.estimators_, forest.n_estimators = [self.members[index]], 1
        forest.n_jobs, forest.verbose = None, 0
        if not self._is_forest:
            forest.estimators_features_ = [self.forest.estimators_features_[index]]
        return make_pipeline(*self.steps, forest) if self.steps and with_steps else forest
