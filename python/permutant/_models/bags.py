"""A forest or bagging model as its members, each with the rows that it left out."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .classes import is_exactly, unwrap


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
        if not isinstance(forest, forests + bagging):
            raise TypeError(
                "forest must be a random forest, extra trees or bagging from scikit-learn, alone "
                f"or at the end of a pipeline, but {self.name} has no out-of-bag rows. Use "
                "importance on held-out rows instead."
            )
        if not hasattr(forest, "estimators_"):
            raise ValueError(f"forest ({self.name}) is not fitted. Call its fit method first.")
        self.members: list[Any] = forest.estimators_
        self._check_draws()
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

        is_plain = forest._sample_weight is None and np.array_equal(draw(self.members[0]), first)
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
