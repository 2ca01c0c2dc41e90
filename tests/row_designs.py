"""Populations on real columns whose rows may depend on one another, with known importances.

Three *slow* columns (strong, weak and null) follow the design, as does half of the noise. The other
columns are drawn for each row, together, from a real table. The last of them is null, but has a
slope that follows the design too. Both nulls are independent of all else, yet the models read them.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import oracle
import real_data
from permutant import drift, importance
from scipy.signal import lfilter
from scipy.special import expit, ndtr
from scipy.stats import mode
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer

BUNDLED_TABLES = ("breast_cancer", "diabetes", "digits", "wine")
PUBLIC_TABLES = ("ames", "credit_data", "flights", "loans_full_schema", "pd_speech", "wa_churn")
TABLES = (*BUNDLED_TABLES, *PUBLIC_TABLES)

N_SLOW, NULLS = 3, [2, 8]
SLOPES = np.array([1, 0.3, 0, 1, 0.5, 0.3, 0, 0, 0])
# The models are trained where the nulls have these slopes.
TRAINING_SLOPES = np.where(np.isin(np.arange(len(SLOPES)), NULLS), 0.3, SLOPES)


@cache
def real_table(name):
    """Return a table's shuffled rows as standardised numbers, and its own target."""
    if name in BUNDLED_TABLES:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    else:
        frame, target = real_data.load(name, text="codes", n_rows=10_000)
        X = frame.fillna(frame.median()).to_numpy(np.float64)
        y = target.to_numpy() if target.dtype.kind in "if" else target.factorize()[0]
    order, X = np.random.default_rng(0).permutation(len(X)), X[:, X.std(axis=0) > 0]
    return ((X - X.mean(axis=0)) / X.std(axis=0))[order], y[order].astype(np.float64)


@dataclass(frozen=True)
class Design:
    """`draw(rng, n_rows, n_series)` gives standard normal series, and the arguments to pass."""

    draw: Callable[[np.random.Generator, int, int], tuple[Any, dict[str, Any]]]
    is_declared: bool = True


def independent():
    return Design(lambda rng, n_rows, n_series: (rng.normal(size=(n_rows, n_series)), {}))


def grouped(count, *, unequal=False, is_declared=True):
    def draw(rng, n_rows, n_series):
        sizes = np.exp(rng.normal(size=count) * unequal)
        groups = np.searchsorted(sizes.cumsum() / sizes.sum(), (np.arange(n_rows) + 0.5) / n_rows)
        return rng.normal(size=(count, n_series))[groups], {"groups": groups}

    return Design(draw, is_declared)


def autoregressive(correlation, *, is_declared=True):
    def draw(rng, n_rows, n_series):
        shocks = rng.normal(size=(n_rows, n_series))
        shocks[1:] *= np.sqrt(1 - correlation**2)
        return lfilter([1], [1, -correlation], shocks, axis=0), {"time": np.arange(n_rows)}

    return Design(draw, is_declared)


DESIGNS = {
    "independent": independent(),
    "100 groups": grouped(100),
    "100 unequal groups": grouped(100, unequal=True),
    "30 groups": grouped(30),
    "time, AR(0.9)": autoregressive(0.9),
    "time, AR(0.98)": autoregressive(0.98),
    "100 groups, not passed": grouped(100, is_declared=False),
    "AR(0.9), not passed": autoregressive(0.9, is_declared=False),
}


@dataclass(frozen=True)
class Population:
    table: str | None
    """None stands for independent normal columns."""
    is_boosted: bool = False
    has_classes: bool = False
    scoring: Any = "neg_mean_squared_error"

    def draw(self, rng, n_rows, design, slopes=SLOPES):
        series, arguments = design.draw(rng, n_rows, N_SLOW + 2)
        X = rng.normal(size=(n_rows, len(SLOPES)))
        X[:, :N_SLOW] = series[:, :N_SLOW]
        if self.table:
            real, quantiles = self._columns
            alone = [*range(N_SLOW), -1]
            places = (ndtr(X[:, alone]) * len(real)).astype(int).clip(max=len(real) - 1)
            X = real[rng.integers(len(real), size=n_rows)]
            X[:, alone] = np.take_along_axis(quantiles[:, alone], places, axis=0)
        signal = X @ slopes + np.sqrt(0.5) * series[:, -1] + 0.5 * series[:, -2] * X[:, -1]
        if self.has_classes:
            y = (rng.random(n_rows) < expit(signal)).astype(int)
        else:
            y = signal + np.sqrt(0.5) * rng.normal(size=n_rows)
        return X, y, arguments if design.is_declared else {}

    @cached_property
    def _columns(self):
        X = real_table(self.table)[0]
        # No interval can allow for values so rare that a sample, or its few groups, lacks them.
        shares = mode(X).count / len(X)
        slow = _evenly(np.flatnonzero(shares <= 0.8), N_SLOW)
        others = _evenly(np.setdiff1d(np.flatnonzero(shares <= 0.99), slow), len(SLOPES) - N_SLOW)
        chosen = X[:, [*slow, *others]]
        return chosen, np.sort(chosen, axis=0)

    @cached_property
    def model(self):
        X, y, _ = self.draw(np.random.default_rng(0), 3000, independent(), TRAINING_SLOPES)
        if not self.is_boosted:
            return (LogisticRegression if self.has_classes else Ridge)().fit(X, y)
        kind = HistGradientBoostingClassifier if self.has_classes else HistGradientBoostingRegressor
        return kind(max_iter=40, max_depth=3, learning_rate=0.2, random_state=0).fit(X, y)

    def truth(self, n_rows):
        """Return the importances from scikit-learn's scorer, on very many independent rows."""
        rng, scorer = np.random.default_rng(1), get_scorer(self.scoring)
        X, y, _ = self.draw(rng, n_rows, independent())
        donors, before = rng.permutation(n_rows), scorer(self.model, X, y)
        swapped = (oracle.swapped(X, [at], donors) for at in range(X.shape[1]))
        return np.array([before - scorer(self.model, each, y) for each in swapped])


def _evenly(items, count):
    return [items[at * len(items) // count] for at in range(count)]


def rates(population, truth, design, n_sets, n_rows=2000):
    """Return how often each statement held: for each feature, or for each pair of data sets."""
    rng, outcomes, previous = np.random.default_rng(n_rows), defaultdict(list), None
    # The last null's slope ties its square to the noise, which only squared error does not see.
    nulls = NULLS if population.scoring == "neg_mean_squared_error" else NULLS[:1]
    for _ in range(n_sets):
        X, y, arguments = population.draw(rng, n_rows, design)
        result = importance(
            population.model, X, y, scoring=population.scoring, random_state=rng, **arguments
        )
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            intervals = {"interval": result.interval()}
            intervals["bootstrap"] = result.bootstrap(400, random_state=rng).interval
        for statement, ends in intervals.items():
            outcomes[statement].append((ends[:, 0] <= truth) & (truth <= ends[:, 1]))
        outcomes["rejected"].append(result.p_values()[nulls] <= 0.05)
        outcomes["warned"].append(bool(caught))
        outcomes["fired"].append(result.independent_error is not None)
        if previous is not None:
            outcomes["drift"].append(bool(drift(previous, result).changed))
        previous = result
    return {statement: np.mean(held, axis=0) for statement, held in outcomes.items()}


def sorted_in_runs(key, n_runs):
    """Return the order of a file made of this many parts, each of which is sorted by the key."""
    parts = np.array_split(np.arange(len(key)), n_runs)
    return np.concatenate([part[np.argsort(key[part], kind="stable")] for part in parts])


def widening(model, X, y, order):
    """Return whether the check fires on this order, and the median interval's growth from it."""
    # The blocks depend on the order, so both runs take the same.
    checked, plain = (
        importance(model, X[order], y[order], groups=groups, random_state=0)
        for groups in (None, False)
    )
    if checked.row_dependence is None:
        return False, 1.0
    with warnings.catch_warnings(action="ignore"):
        wide, narrow = (np.diff(each.interval())[:, 0] for each in (checked, plain))
    return True, float(np.median(wide[narrow > 0] / narrow[narrow > 0]))
