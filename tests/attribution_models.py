"""Small fitted models for every engine, and their rows."""

from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler


def sample(n_rows, seed):
    """Return rows whose last column is constant, so that no tree reads it."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    X[:, 1] += 0.7 * X[:, 0]
    X[:, 4] = 1
    y = X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * X[:, 3] + rng.normal(size=n_rows)
    return pd.DataFrame(X, columns=list("abcde")), y


def _with_gaps(X):
    return X.mask(np.random.default_rng(0).random(X.shape) < 0.1)


def _lightgbm_classifier():
    return lightgbm.LGBMClassifier(**_BOOSTED, verbose=-1)


def _mixing():
    steps = (PolynomialFeatures(2), ["b", "c"]), (StandardScaler(), ["a", "d"])
    return make_pipeline(make_column_transformer(*steps), Ridge())


_BOOSTED = {"n_estimators": 12, "learning_rate": 0.3}
_CATBOOST = {"iterations": 12, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
# How to make each model, and the number of classes of its y.
_MODELS = {
    "lightgbm": (lambda: lightgbm.LGBMRegressor(**_BOOSTED, verbose=-1), 0),
    "lightgbm with gaps": (_lightgbm_classifier, 2),
    "xgboost": (lambda: xgboost.XGBClassifier(**_BOOSTED, max_depth=4), 3),
    "catboost": (lambda: catboost.CatBoostRegressor(**_CATBOOST), 0),
    "catboost classes": (lambda: catboost.CatBoostClassifier(**_CATBOOST, depth=7), 3),
    "forest": (lambda: RandomForestRegressor(4, random_state=0), 0),
    "boosting": (lambda: GradientBoostingClassifier(**_BOOSTED, random_state=0), 2),
    "logistic": (lambda: make_pipeline(StandardScaler(), LogisticRegression()), 3),
    "deep forest with gaps": (lambda: RandomForestClassifier(3, random_state=0), 3),
    "calibrated": (lambda: CalibratedClassifierCV(_lightgbm_classifier(), cv=2), 2),
    "voting": (lambda: VotingRegressor([("tree", _MODELS["lightgbm"][0]()), ("line", Ridge())]), 0),
    "mixing pipeline": (_mixing, 0),
}
MODELS = tuple(_MODELS)


@cache
def fitted(name):
    """Return the model, and held-out rows whose last block is irregular."""
    make, n_classes = _MODELS[name]
    parts = []
    for X, y in (sample(4000 if "deep" in name else 400, 0), sample(149, 1)):
        y = np.digitize(y, [0.0, 1.0][: n_classes - 1]) if n_classes else y
        parts.append((_with_gaps(X) if "gaps" in name else X, y))
    return make().fit(*parts[0]), *parts[1]
