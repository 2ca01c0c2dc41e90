"""The data and the models of the benchmarks. Each workload is a fitted model with held-out rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import real_data
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, make_friedman1, make_regression
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor


@dataclass(frozen=True)
class Workload:
    model: Any
    X: Any
    y: Any
    scoring: str = "neg_mean_squared_error"
    n_repeats: int = 10

    def using(self, **changes):
        return replace(self, **changes)

    def call(self, function, **keywords):
        settings = {
            "scoring": self.scoring,
            "n_repeats": self.n_repeats,
            "random_state": 0,
            "n_jobs": 1,
        }
        return function(self.model, self.X, self.y, **{**settings, **keywords})


def fitted(model, X, y, n_train=None, **settings):
    n_train = len(y) // 2 if n_train is None else n_train
    return Workload(model.fit(X[:n_train], y[:n_train]), X[n_train:], y[n_train:], **settings)


_TREES = {
    "hist": (
        HistGradientBoostingRegressor,
        HistGradientBoostingClassifier,
        {"early_stopping": False},
    ),
    "forest": (RandomForestRegressor, RandomForestClassifier, {"max_features": 1 / 3}),
    "lightgbm": (LGBMRegressor, LGBMClassifier, {"n_estimators": 200, "n_jobs": 1, "verbose": -1}),
    "xgboost": (
        XGBRegressor,
        XGBClassifier,
        {"n_estimators": 200, "n_jobs": 1, "enable_categorical": True},
    ),
    "catboost": (
        CatBoostRegressor,
        CatBoostClassifier,
        {"n_estimators": 200, "thread_count": 1, "verbose": 0, "allow_writing_files": False},
    ),
}


def trees(library, classifier=False, **changes):
    regressor, classifies, settings = _TREES[library]
    return (classifies if classifier else regressor)(random_state=0, **{**settings, **changes})


def friedman(library, n_train=5000, n_test=5000, n_features=20, n_classes=0, **changes):
    X, y = make_friedman1(n_train + n_test, n_features, noise=1.0, random_state=0)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    return fitted(trees(library, n_classes > 0, **changes), X, y, n_train)


def real(library, name, text="codes", **changes):
    X, y = real_data.load(name, text, n_rows=10_000)
    if name == "credit_data":
        return fitted(
            trees(library, True, **changes), X, (y == "bad").astype(int), scoring="neg_brier_score"
        )
    return fitted(trees(library, **changes), X, y)


def mixed_frame(model):
    rng = np.random.default_rng(0)
    numbers, levels = rng.normal(size=(6000, 10)), rng.integers(8, size=(6000, 10))
    X = (
        pd.DataFrame(numbers)
        .add_prefix("n")
        .join(pd.DataFrame(levels).add_prefix("s").map("level{}".format))
    )
    y = numbers[:, :3].sum(axis=1) + (levels[:, :3] < 3).sum(axis=1) + rng.normal(size=6000) > 1
    steps = make_column_transformer(
        (StandardScaler(), X.columns[:10]), (OneHotEncoder(), X.columns[10:])
    )
    return fitted(make_pipeline(steps, model), X, y.astype(int), scoring="roc_auc", n_repeats=5)


def regression(model, n_rows=2000, n_features=500):
    X, y = make_regression(2 * n_rows, n_features, noise=10, random_state=0)
    return fitted(model, X, y, scoring="r2", n_repeats=5)


def cancer(model, scoring, n_train=None):
    """Score on all rows, or on those after the first `n_train`."""
    X, y = load_breast_cancer(return_X_y=True)
    return Workload(model.fit(X[:n_train], y[:n_train]), X[n_train:], y[n_train:], scoring, 5)
