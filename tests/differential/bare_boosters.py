"""Boosters without their scikit-learn wrappers, and a way for scikit-learn to score them."""

import tempfile

import catboost
import lightgbm
import numpy as np
import xgboost
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

_N_CLASSES = {"binary": 2, "multiclass": 3}


def fit_bare_booster(model, X, y):
    if getattr(model, "objective", "") in ("binary:logitraw", "binary:hinge", "multi:softmax"):
        raise ValueError("The reference needs a booster that predicts probabilities.")
    model.fit(X, y)
    if isinstance(model, catboost.CatBoost):
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(f"{folder}/model")
            return catboost.CatBoost().load_model(f"{folder}/model")
    return model.booster_ if isinstance(model, lightgbm.LGBMModel) else model.get_booster()


def as_estimator(model, task):
    """Return the model itself unless it is a bare booster."""
    if type(model) not in (catboost.CatBoost, lightgbm.Booster, xgboost.Booster):
        return model
    if task in _N_CLASSES:
        return _BoosterClassifier(model, np.arange(_N_CLASSES[task]))
    return _BoosterRegressor(model)


class _Booster(BaseEstimator):
    def __init__(self, booster):
        self.booster = booster

    def fit(self, X, y):
        raise NotImplementedError("The booster is already fitted.")

    def output(self, X):
        if isinstance(self.booster, xgboost.Booster):
            return self.booster.predict(xgboost.DMatrix(X, enable_categorical=True))
        if isinstance(self.booster, catboost.CatBoost) and isinstance(self, ClassifierMixin):
            return self.booster.predict(X, prediction_type="Probability")
        return self.booster.predict(X)


class _BoosterRegressor(RegressorMixin, _Booster):
    def predict(self, X):
        return self.output(X)


class _BoosterClassifier(ClassifierMixin, _Booster):
    def __init__(self, booster, classes_):
        self.booster, self.classes_ = booster, classes_

    def predict_proba(self, X):
        chances = self.output(X)
        return chances if chances.ndim == 2 else np.column_stack([1 - chances, chances])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)
