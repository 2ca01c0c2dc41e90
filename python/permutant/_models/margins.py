"""What a model's output is read as, where there is no y to compare it with."""

from typing import Any, Literal

from .boosters import is_booster
from .classes import final_step, library_of
from .model import Model
from .outputs import Response

Margin = Literal["raw score", "prediction", "probability", "log odds", "log prediction"]
"""The scale on which a model adds up the effects of its features."""

_AVERAGING = ("tree", "ensemble", "neighbors", "dummy", "semi_supervised")
_LOGARITHMIC = ("PoissonRegressor", "GammaRegressor")


def prediction_of(model: Model) -> Response:
    """Return the model's probabilities, or else its scores, or else what it predicts."""
    if model.is_function:
        return Response("predict")
    if model.has("predict_proba"):
        classes = model.classes
        is_binary = classes is not None and not isinstance(classes, list) and len(classes) == 2
        return Response("predict_proba", 1 if is_binary else None)
    if model.has("decision_function"):
        return Response("decision_function")
    if not model.has("predict"):
        raise TypeError(f"model ({type(model.given).__name__}) has no predict method.")
    return Response("predict", is_labels=model.task in ("classifier", "clusterer"))


def margin_of(model: Model) -> tuple[Response, Margin]:
    """Return what to ask of the model, and the scale to put it on. A link is never additive."""
    final, prediction = final_step(model.given), prediction_of(model)
    if is_booster(final):
        return Response("margin"), "raw score"
    if not model.is_function and model.has("decision_function"):
        return Response("decision_function"), "raw score"
    if prediction.method == "predict_proba":
        package = type(final).__module__.split(".")[1:2]
        is_average = library_of(final) in ("sklearn", "imblearn") and package[0] in _AVERAGING
        has_outputs = isinstance(model.classes, list)
        return prediction, "probability" if is_average or has_outputs else "log odds"
    return prediction, "log prediction" if _has_log_link(final) else "prediction"


def _has_log_link(model: Any) -> bool:
    if library_of(model) != "sklearn":
        return False
    if type(model).__name__ == "TweedieRegressor":
        return model.link == "log" or (model.link == "auto" and model.power > 0)
    return type(model).__name__ in _LOGARITHMIC or getattr(model, "loss", 0) in ("poisson", "gamma")
