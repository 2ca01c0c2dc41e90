"""The rows that a method scores or trains on: X with its targets and weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compat import cached_property
from .row_dependence import INDEPENDENT, RowDependence, check_dependence
from .tables import Table, as_like
from .target_columns import find_target_columns
from .targets import Targets, check_targets


@dataclass(frozen=True)
class Data:
    table: Table
    targets: Targets
    is_scored: NDArray[np.bool_] | None = None
    """Marks the rows that count in a score, if not all do. The others only lend their values."""
    dependence: RowDependence | None = None
    """How the rows depend on one another, or None if their order is still to be checked."""
    donor_weights: NDArray[np.float64] | None = None
    """How much each row counts as a donor, if not by the weight that it has in a score."""

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    @property
    def groups(self) -> NDArray[np.uint32] | None:
        return self.dependence.groups if self.dependence else None

    @property
    def lending_weights(self) -> NDArray[np.float64]:
        """How much each row counts as a donor."""
        weights = self.targets.weights if self.donor_weights is None else self.donor_weights
        return np.broadcast_to(1.0, self.n_rows) if weights is None else weights

    @property
    def scored_weights(self) -> NDArray[np.float64]:
        """How much each row counts in a score."""
        weights = self.only_scored(self.targets).weights
        return np.ones(self.n_rows) if weights is None else weights

    @cached_property
    def target_columns(self) -> list[int]:
        """The columns of X that are y itself."""
        return find_target_columns(self.table, self.targets)

    def take(self, rows: NDArray[np.integer[Any]]) -> "Data":
        targets = self.targets.take(rows)
        if targets.weights is not None and not targets.weights.any():
            raise ValueError("sample_weight is zero for every row that max_samples drew.")
        is_scored = None if self.is_scored is None else self.is_scored[rows]
        donor_weights = None if self.donor_weights is None else self.donor_weights[rows]
        dependence = self.dependence and self.dependence.take(rows)
        return Data(self.table.draw(rows), targets, is_scored, dependence, donor_weights)

    def without_weightless(self) -> "Data":
        weights = self.targets.weights
        if weights is None or weights.all():
            return self
        if np.count_nonzero(weights) < 2:
            raise ValueError("sample_weight is above zero for only one row, which has no donor.")
        return self.take(np.flatnonzero(weights))

    def only_scored(self, targets: Targets) -> Targets:
        """Return targets of these rows under whose weights only the scored rows count."""
        if self.is_scored is None:
            return targets
        shares = self.is_scored.astype(np.float64)
        return Targets(targets.y, shares if targets.weights is None else targets.weights * shares)

    def with_table(self, table: Table) -> "Data":
        """Return the same rows with other columns or values."""
        return replace(self, table=table)


def check_training_rows(X: Any, y: Any, weights: Any, like: Table, argument: str) -> Data:
    table = as_like(X, like, argument)
    try:
        return Data(table, check_targets(y, weights, table.n_rows))
    except (TypeError, ValueError) as error:
        raise type(error)(f"For the training rows, {error}") from None


def with_training_dependence(train: Data, groups: Any, time: Any, held_out: Data) -> Data:
    """Add what is declared of the training rows. `groups=False` holds for them too."""
    try:
        dependence = check_dependence(groups, time, train.n_rows)
    except (TypeError, ValueError) as error:
        raise type(error)(f"For the training rows, {error}") from None
    if dependence is None and held_out.dependence is INDEPENDENT:
        dependence = INDEPENDENT
    return replace(train, dependence=dependence)


def check_train(train: Any, like: Table) -> Data:
    """Check the argument `train`."""
    if not isinstance(train, tuple | list) or len(train) not in (2, 3):
        raise TypeError("train must be a pair (X, y), or (X, y, sample_weight).")
    weights = train[2] if len(train) == 3 else None
    return check_training_rows(train[0], train[1], weights, like, "train")
