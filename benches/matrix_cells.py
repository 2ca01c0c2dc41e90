"""The inputs of `matrix.py`: every container, engine and kind of metric, at each size."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import real_data
from lightgbm import LGBMClassifier
from permutant import cluster_features
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import _safe_indexing

SHAPES = {
    "tiny": (100, 5),
    "real": (3000, 30),
    "tall": (1_000_000, 50),
    "wide": (200, 50_000),
    "tall-small": (20_000, 20),
    "wide-small": (200, 1000),
}
MOST_TRAINING_ROWS = 5000
N_TEXT = 3


def with_text(X):
    frame = pd.DataFrame(X).add_prefix("c")
    for name in frame.columns[:N_TEXT]:
        levels = np.unique(frame[name].clip(-3, 3).round(), return_inverse=True)[1]
        frame[name] = np.array([f"level {at}" for at in range(7)], dtype=object)[levels]
    return frame


CONTAINERS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "pandas": lambda X: pd.DataFrame(X).add_prefix("c"),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "sparse": lambda X: sparse.csr_matrix(np.where(np.abs(X) > 1.6, X, 0)),
    "strings": with_text,
}


class OwnNetwork(MLPClassifier):
    """A subclass may predict in its own way, so no native engine reads it."""


ENGINES = {
    "linear": LogisticRegression(max_iter=50),
    "trees": LGBMClassifier(
        min_child_samples=5, max_bin=31, colsample_bytree=0.5, verbose=-1, n_jobs=1
    ),
    "callback": OwnNetwork((16,), max_iter=10, random_state=0),
}


def spherical(y, chance):
    return np.mean(np.where(y, chance, 1 - chance) / np.hypot(chance, 1 - chance))


METRICS = {
    "loss": "neg_brier_score",
    "labels": "f1_macro",
    "ranks": "roc_auc",
    "Python": make_scorer(spherical, response_method="predict_proba"),
    "scorer": lambda model, X, y: spherical(y, model.predict_proba(X)[:, 1]),
}


@dataclass(frozen=True)
class Inputs:
    estimator: Any
    model: Any
    train: tuple[Any, Any]
    X: Any
    y: Any


@lru_cache(maxsize=1)
def numbers(size):
    """Return X and y, whose first rows are for training."""
    if size == "real":
        X, y = real_data.load("loans_full_schema", "codes", n_rows=6000)
        X = X.drop(columns=["grade", "sub_grade"]).fillna(0).iloc[:, 2:32]
        return StandardScaler().fit_transform(X), (y > y.median()).to_numpy(int), 3000
    (n_rows, n_columns), rng = SHAPES[size], np.random.default_rng(5)
    n_train = min(n_rows, MOST_TRAINING_ROWS)
    X = rng.normal(size=(n_train + n_rows, n_columns))
    X[:, 1] += X[:, 0]
    signal = X[:, 0] + X[:, 2] * X[:, 3] + np.abs(X[:, 4]) - 0.8
    return X, (signal + rng.logistic(0, 0.5, len(X)) > 0).astype(int), n_train


@lru_cache(maxsize=1)
def contained(size, container):
    X, y, n_train = numbers(size)
    whole, parts = CONTAINERS[container](X), (slice(n_train), slice(n_train, None))
    train, test = (_safe_indexing(whole, part) for part in parts)
    if container == "Fortran":
        train, test = np.asfortranarray(train), np.asfortranarray(test)
    return (train, y[:n_train]), test, y[n_train:]


@lru_cache(maxsize=1)
def count_clusters(size, container):
    return len(cluster_features(contained(size, container)[1]))


@lru_cache(maxsize=1)
def inputs(size, container, engine):
    estimator, (train, X, y) = ENGINES[engine], contained(size, container)
    if container == "strings":
        encoder = (OneHotEncoder(handle_unknown="ignore"), slice(N_TEXT))
        steps = make_column_transformer(encoder, remainder=StandardScaler(), sparse_threshold=0)
        estimator = make_pipeline(steps, estimator)
    return Inputs(estimator, clone(estimator).fit(*train), train, X, y)
