"""What a model predicts, as far as its training objective tells. It need not be fitted."""

import inspect
import json
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .classes import final_step, library_of


@dataclass(frozen=True)
class Objective:
    """A "usual" model predicts what its task says: a mean, or labels and their probabilities.

    A "logits" model predicts raw scores for labels. "unknown" is for code that could do either.
    """

    kind: Literal["usual", "quantiles", "logits", "ranks", "other", "unknown"]
    levels: tuple[float, ...] = ()
    """Those of the quantiles."""
    is_cox: bool = False
    """Whether it predicts a hazard from a y of times that are negative for censored rows."""
    is_time: bool = False
    """Whether it predicts the time until an event, so that a low prediction is a high risk."""


_USUAL, _LOGITS, _RANKS = Objective("usual"), Objective("logits"), Objective("ranks")
_OTHER, _UNKNOWN = Objective("other"), Objective("unknown")
_MEDIAN, _COX = Objective("quantiles", (0.5,)), Objective("other", is_cox=True)
_TIME = Objective("other", is_time=True)

_LIGHTGBM_KEYS = ("objective", "objective_type", "app", "application", "loss")
_LIGHTGBM = {
    **dict.fromkeys(("regression_l1", "l1", "mean_absolute_error", "mae"), _MEDIAN),
    **dict.fromkeys(("lambdarank", "rank_xendcg", "xendcg", "xe_ndcg"), _RANKS),
    **dict.fromkeys(("xe_ndcg_mart", "xendcg_mart"), _RANKS),
    **dict.fromkeys(("cross_entropy", "xentropy", "custom", "none", "null", "na"), _UNKNOWN),
    **dict.fromkeys(("cross_entropy_lambda", "xentlambda"), _UNKNOWN),
}
_XGBOOST = {
    "reg:absoluteerror": _MEDIAN,
    "binary:logitraw": _LOGITS,
    **dict.fromkeys(("reg:logistic", "binary:logistic"), _UNKNOWN),
    **dict.fromkeys(("rank:pairwise", "rank:ndcg", "rank:map"), _RANKS),
    "survival:cox": _COX,
    "survival:aft": _TIME,
    "reg:expectileerror": _OTHER,
}
_CATBOOST_RANKS = ("YetiRank", "PairLogit", "Query", "LambdaMart", "Stochastic", "GroupQuantile")
_CATBOOST_OTHERS = ("Expectile", "LogLinQuantile", "RMSEWithUncertainty")
# Where wrappers hold the model that makes their predictions, fitted ones first.
_INNER_MODELS = (
    "regressor_",
    "regressor",
    "final_estimator_",
    "final_estimator",
    "estimator",
    "base_estimator",
)


def objective_of(model: Any) -> Objective:
    if inspect.ismethod(model) and model.__name__ == "predict":
        owner = objective_of(model.__self__)
        is_telling = owner.kind in ("quantiles", "ranks")
        return owner if is_telling else Objective("unknown", is_time=owner.is_time)
    model = final_step(model)
    libraries = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    if type(model).__name__.endswith("Ranker"):
        return _RANKS
    for library, read in _READERS.items():
        if library in libraries:
            return read(model)
    return _of_settings(model) or _of_inner_models(model)


def _quantiles(levels: Any) -> Objective:
    """Take numbers, or text that lists them. Rounding undoes a trip through single precision."""
    if isinstance(levels, str):
        levels = re.findall(r"[\d.]+(?:[eE]-?\d+)?", levels)
    return Objective("quantiles", tuple(round(float(level), 7) for level in np.ravel(levels)))


def _of_lightgbm(model: Any) -> Objective:
    booster = getattr(model, "_Booster", model)
    settings = model.get_params() if booster is None else booster.params
    if booster is not None and not settings:
        # Old releases keep the settings of a booster from a string only in its text.
        settings = dict(re.findall(r"^\[(\w+): (.*)\]$", booster.model_to_string(1), re.MULTILINE))
    name = next((settings[key] for key in _LIGHTGBM_KEYS if settings.get(key)), "")
    is_classifier = hasattr(model, "predict_proba")
    if callable(name) or callable(getattr(model, "objective", None)):
        return _LOGITS if is_classifier else _UNKNOWN
    if name == "quantile":
        return _quantiles(settings.get("alpha", 0.9))
    return _LIGHTGBM.get(name, _USUAL)


def _of_xgboost(model: Any) -> Objective:
    name, booster = getattr(model, "objective", None), getattr(model, "_Booster", model)
    if hasattr(model, "predict_proba"):
        return _LOGITS if name == "binary:logitraw" else _USUAL
    if callable(name):
        return _UNKNOWN
    if name in (None, "reg:quantileerror") and hasattr(booster, "save_config"):
        settings = json.loads(booster.save_config())["learner"]["objective"]
        if (name := settings["name"]) == "reg:quantileerror":
            return _quantiles(settings["quantile_loss_param"]["quantile_alpha"])
    if name == "reg:quantileerror":
        return _quantiles(model.get_params().get("quantile_alpha", 0.5))
    if name == "reg:squarederror" and hasattr(model, "save_config"):
        # A bare booster also keeps this name after training with a function of the user's.
        return _UNKNOWN
    return _XGBOOST.get(name or "", _USUAL)


def _of_catboost(model: Any) -> Objective:
    settings = model.get_all_params() if model.is_fitted() else model.get_params()
    loss = settings.get("loss_function") or settings.get("objective") or ""
    name, _, options = loss.partition(":") if isinstance(loss, str) else ("", "", "")
    if name in ("MAE", "Quantile", "MultiQuantile"):
        levels = re.search(r"alpha=([^;]+)", options)
        return _quantiles(levels[1]) if levels else _MEDIAN
    if name.startswith(_CATBOOST_RANKS):
        return _RANKS
    if name in ("Cox", "SurvivalAft"):
        return _COX if name == "Cox" else _TIME
    # The base class predicts the logarithm of a count.
    is_logarithm = name in ("Poisson", "Tweedie") and not hasattr(model, "score")
    return _OTHER if name in _CATBOOST_OTHERS or is_logarithm else _USUAL


def _of_settings(model: Any) -> Objective | None:
    """Read scikit-learn's settings, and those of the quantile models that follow its style."""
    settings = getattr(model, "__dict__", {})
    losses = [settings.get(name) for name in ("loss", "criterion", "strategy")]
    losses = [each for each in losses if isinstance(each, str)]
    if "quantile" in losses or type(model).__name__ == "QuantileRegressor":
        level = settings.get("quantile", settings.get("alpha"))
        return None if level is None else _quantiles(level)
    if "absolute_error" in losses[:1] or "median" in losses:
        # RANSAC uses its loss only to choose the rows that its inner model is fitted on.
        return None if "residual_threshold" in settings else _MEDIAN
    if not isinstance(levels := settings.get("default_quantiles"), str | None):
        return _quantiles(levels)
    if library_of(model) == "statsmodels" and hasattr(model, "q"):
        return _quantiles(model.q)
    return None


def _of_inner_models(model: Any) -> Objective:
    """Return what a wrapper's regressors predict, if they all predict the same."""
    settings = getattr(model, "__dict__", {})
    inner = [settings[name] for name in _INNER_MODELS if hasattr(settings.get(name), "predict")][:1]
    if type(model).__name__ == "VotingRegressor":
        inner = [member for _, member in model.estimators if member != "drop"]
    is_known = library_of(model) in ("sklearn", "imblearn")
    found = {objective_of(each) for each in inner}
    if len(found) != 1 or not found.isdisjoint((_USUAL, _LOGITS, _UNKNOWN)):
        return _USUAL if is_known else _UNKNOWN
    (objective,) = found
    if objective.levels and _reverses_order(settings.get("transformer_")):
        return _quantiles([1 - level for level in objective.levels])
    return objective


def _reverses_order(transformer: Any) -> bool:
    """Tell if a fitted transform of the target falls, which mirrors every quantile."""
    if transformer is None:
        return False
    values = np.tile([[1.0], [2.0]], getattr(transformer, "n_features_in_", 1))
    low, high = np.asarray(transformer.inverse_transform(values))[:, 0]
    return bool(high < low)


def _of_sksurv(model: Any) -> Objective:
    return Objective("unknown", is_time=not getattr(model, "_predict_risk_score", True))


_READERS = {
    "lightgbm": _of_lightgbm,
    "xgboost": _of_xgboost,
    "catboost": _of_catboost,
    "sksurv": _of_sksurv,
}
