"""Populations for the statements that need a truth of their own: queries, odds and rare classes."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import oracle
from permutant import importance
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, make_scorer, ndcg_score

QUERY_SIZE = 10


def best_of_query(y, scores):
    y, scores = np.reshape(y, (-1, QUERY_SIZE)), np.reshape(scores, (-1, QUERY_SIZE))
    return y[np.arange(len(y)), scores.argmax(axis=1)].mean()


@dataclass(frozen=True)
class Queries:
    """The second column is mostly the same within a query."""

    is_ndcg: bool

    def model(self, X):
        return X @ [1, 0.5, 0.3]

    def draw(self, rng, n_rows):
        groups, X = np.arange(n_rows) // QUERY_SIZE, rng.normal(size=(n_rows, 3))
        X[:, 1] = 0.3 * X[:, 1] + rng.normal(size=groups[-1] + 1)[groups]
        y = np.digitize(X @ [1, 0.5, 0] + 0.5 * rng.normal(size=n_rows), [0, 1, 2])
        scoring = make_scorer(ndcg_score if self.is_ndcg else best_of_query)
        return X, y, {"groups": groups, "scoring": scoring}

    def scorer(self, X, y):
        def score(X):
            if not self.is_ndcg:
                return best_of_query(y, self.model(X))
            by_query = (each.reshape(-1, QUERY_SIZE) for each in (y, self.model(X)))
            return ndcg_score(*by_query, ignore_ties=True)

        return score


@dataclass(frozen=True)
class Classes:
    """Each class but the first has a logit with this offset. The last column is null."""

    offsets: tuple[float, ...]
    scoring: str | None = None
    class_weight: Any = None
    is_boosted: bool = False

    def draw(self, rng, n_rows, null_slope=0):
        X = rng.normal(size=(n_rows, 3))
        slopes = np.array([[0, 0, 0], [1.5, 0.7, null_slope], [-1, 0.7, null_slope]])
        logits = X @ slopes[: 1 + len(self.offsets)].T + [0, *self.offsets]
        y = (softmax(logits, axis=1).cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)
        return X, y, {"scoring": self.scoring}

    @cached_property
    def model(self):
        X, y, _ = self.draw(np.random.default_rng(0), 20_000, null_slope=0.3)
        boosted = HistGradientBoostingClassifier(max_iter=40, max_depth=3, random_state=0)
        model = boosted if self.is_boosted else LogisticRegression()
        return model.set_params(class_weight=self.class_weight).fit(X, y)

    def scorer(self, X, y):
        """Take by default the Brier score, under factors that give each class its share."""
        if self.scoring:
            return lambda X: get_scorer(self.scoring)(self.model, X, y)
        labels = np.eye(1 + len(self.offsets))[y]
        baseline, factors = self.model.predict_proba(X), np.ones(labels.shape[1])

        def corrected(probabilities):
            return probabilities * factors / (probabilities @ factors)[:, np.newaxis]

        for _ in range(40):
            factors *= labels.mean(axis=0) / corrected(baseline).mean(axis=0)
        # For two classes, the score counts only one of them.
        counted = slice(len(self.offsets) == 1, None)
        return lambda X: (
            -np.square(corrected(self.model.predict_proba(X)) - labels)[:, counted]
            .sum(axis=1)
            .mean()
        )


def truth(population, n_rows):
    rng = np.random.default_rng(1)
    X, y, _ = population.draw(rng, n_rows)
    score, donors = population.scorer(X, y), rng.permutation(n_rows)
    return score(X) - np.array([score(oracle.swapped(X, [at], donors)) for at in range(3)])


def coverage(population, true, n_rows, n_sets):
    """Return each feature's coverage where there is an interval, and the share of such sets."""
    rng, covered = np.random.default_rng(n_rows), []
    for _ in range(n_sets):
        X, y, arguments = population.draw(rng, n_rows)
        if len(np.unique(y)) > 1:
            with warnings.catch_warnings(action="ignore"):
                result = importance(population.model, X, y, random_state=rng, **arguments)
                low, high = result.interval().T
            if not np.isnan(low).any():
                covered.append((low <= true) & (true <= high))
    return np.mean(covered or [np.full(3, np.nan)], axis=0), len(covered) / n_sets
