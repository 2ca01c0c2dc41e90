"""Gives bare boosters the methods of an estimator. Their objective tells their task."""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from .._inputs.tables import Table
from .classes import final_step, is_exactly, is_instance, unwrap

Predict = Callable[[Any], NDArray[Any]]

_BOOSTERS = (
    *(("lightgbm", "Booster"), ("lightgbm", "LGBMModel")),
    *(("xgboost", "Booster"), ("xgboost", "XGBModel")),
    ("catboost", "CatBoost"),
)


class BoosterRegressor:
    _estimator_type = "regressor"

    def __init__(self, booster: Any, predict: Predict) -> None:
        self.booster = booster
        self.predict = predict


class BoosterClassifier:
    _estimator_type = "classifier"

    def __init__(self, booster: Any, probabilities: Predict, classes: Any) -> None:
        self.booster = booster
        self.classes_ = np.asarray(classes)
        self._probabilities = probabilities

    def predict_proba(self, X: Any) -> NDArray[Any]:
        probabilities = self._probabilities(X)
        return (
            np.column_stack([1 - probabilities, probabilities])
            if probabilities.ndim == 1
            else probabilities
        )

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def as_estimator(model: Any) -> Any:
    """Return the model itself unless it is a bare booster."""
    if is_instance(model, "lightgbm", "Booster"):
        return _wrap_lightgbm(model)
    if is_instance(model, "xgboost", "Booster"):
        return _wrap_xgboost(model)
    if is_exactly(model, "catboost", ("CatBoost",)):
        return _wrap_catboost(model)
    return model


def is_classifier(model: Any) -> bool:
    """Tell if a booster, bare or wrapped, predicts labels."""
    return type(as_estimator(model)).__name__.endswith("Classifier")


def is_booster(model: Any) -> bool:
    """Tell if it is a model of LightGBM, XGBoost or CatBoost, bare or wrapped."""
    return any(is_instance(model, *kind) for kind in _BOOSTERS)


def raw_scores(model: Any, X: Any) -> NDArray[Any]:
    """Return the scores, before the link, of a booster at the end of any pipelines and searches."""
    model = unwrap(model)
    if not is_booster(model):
        *steps, final = (step for _, step in model.steps)
        for step in steps:
            # Samplers and "passthrough" leave new rows as they are.
            is_skipped = hasattr(step, "fit_resample") or not hasattr(step, "transform")
            X = X if is_skipped else step.transform(X)
        return raw_scores(final, X)
    if is_instance(model, "catboost", "CatBoost"):
        # A ranker's own method takes no type.
        return sys.modules["catboost"].CatBoost.predict(model, X, prediction_type="RawFormulaVal")
    if is_instance(model, "xgboost", "Booster"):
        return _predict_xgboost(model, X, output_margin=True)
    is_xgboost = is_instance(model, "xgboost", "XGBModel")
    return model.predict(X, **{"output_margin" if is_xgboost else "raw_score": True})


def query_column(model: Any, table: Table) -> int | None:
    """Return the column of X that an XGBoost ranker takes for query ids, and not for a feature."""
    is_ranker = is_instance(final_step(model), "xgboost", "XGBRanker")
    return table.names.index("qid") if is_ranker and "qid" in (table.labels or ()) else None


def catboost_loss(model: Any) -> str:
    return model.get_all_params().get("loss_function", "").partition(":")[0]


def _wrap_lightgbm(booster: Any) -> Any:
    objective = booster.dump_model(num_iteration=1).get("objective", "").partition(" ")[0]
    if objective in ("binary", "multiclass", "multiclassova"):
        classes = range(max(2, booster.num_model_per_iteration()))
        return BoosterClassifier(booster, booster.predict, classes)
    return BoosterRegressor(booster, booster.predict)


def _predict_xgboost(booster: Any, X: Any, *, output_margin: bool) -> NDArray[Any]:
    matrix = sys.modules["xgboost"].DMatrix(X, enable_categorical=True)
    # An array has no names to check, and DMatrix would refuse it for that.
    has_names = matrix.feature_names is not None
    return booster.predict(matrix, output_margin=output_margin, validate_features=has_names)


def _wrap_xgboost(booster: Any) -> Any:
    learner = json.loads(booster.save_config())["learner"]
    objective, sizes = learner["objective"]["name"], learner["learner_model_param"]

    def predict(X: Any) -> NDArray[Any]:
        if objective == "multi:softmax":
            return softmax(_predict_xgboost(booster, X, output_margin=True), axis=1)
        return _predict_xgboost(booster, X, output_margin=False)

    is_binary = objective == "binary:logistic" and int(sizes["num_target"]) == 1
    if is_binary or objective.startswith("multi:"):
        return BoosterClassifier(booster, predict, range(max(2, int(sizes["num_class"]))))
    return BoosterRegressor(booster, predict)


def _wrap_catboost(model: Any) -> Any:
    if catboost_loss(model) not in ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll"):
        return BoosterRegressor(model, model.predict)
    classes = model.classes_ if len(model.classes_) else range(2)
    return BoosterClassifier(
        model, lambda X: model.predict(X, prediction_type="Probability"), classes
    )
