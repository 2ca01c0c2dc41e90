"""One small result of every kind."""

from functools import cache

import numpy as np
import pandas as pd
import permutant
from sklearn.linear_model import Ridge

HOSTILE = ["<script>alert(1)</script>", "$x_1$ & $\\broken{$", "年収（万円）", "доход " * 20]  # noqa: RUF001


def sample(seed, names=HOSTILE, n_rows=96):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, len(names)))
    X[:, 1] = X[:, 0] + 0.2 * X[:, 1]
    y = X @ (2 / np.arange(1, len(names) + 1)) + rng.normal(size=n_rows)
    return pd.DataFrame(X, columns=names), y


@cache
def every_kind():
    train, (X, y) = sample(0), sample(1)
    model, seeded = Ridge().fit(*train), {"random_state": 7}
    importance = permutant.importance(model, X, y, **seeded)
    return {
        "importance": importance,
        "ratio": importance.ratio(),
        "bootstrap": importance.bootstrap(**seeded),
        "conditional": permutant.conditional_importance(model, X, y, **seeded),
        "refit": permutant.cv_importance(model, X, y, cv=3, **seeded),
        "range": permutant.reliance_range(model, X, y, train=train, n_refits=2, **seeded),
        "screening": permutant.screen(model, X, y, **seeded),
        "selector": permutant.PermutationSelector(model, **seeded).fit(X, y).screening_,
        "elimination": permutant.PermutationEliminator(model, cv=2, **seeded)
        .fit(X, y)
        .elimination_,
        "report": permutant.report(
            model, X, y, train=train, refits=True, by=np.resize(HOSTILE[:2], len(y)), **seeded
        ),
        "shapley": permutant.shapley_importance(model, X, y, **seeded),
        "interactions": permutant.interactions(lambda X: X.prod(axis=1), X, **seeded),
        "segments": permutant.segment_importance(model, X, y, by=HOSTILE[:3] * 32, **seeded),
        "sensitivity": permutant.sensitivity(model, X, **seeded),
        "drift": permutant.drift(importance, permutant.importance(model, 2 * X, y, **seeded)),
    }


VERSION_1_KINDS = (
    *("importance", "ratio", "bootstrap", "conditional", "refit", "range"),
    *("screening", "selector", "report", "drift"),
)
KINDS = (*VERSION_1_KINDS, "elimination", "shapley", "interactions", "segments", "sensitivity")
