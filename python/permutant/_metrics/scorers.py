"""The `scoring` argument. The only module that reads the private fields of scorers."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from sklearn.metrics import get_scorer, get_scorer_names, mean_squared_error
from sklearn.metrics._scorer import _PassthroughScorer, _Scorer

from .._inputs.targets import Targets
from .._models.fit_arguments import is_routing
from .._models.modules.class_scores import ClassScores
from .._models.outputs import Reading, Response
from .._stats.odds import OddsFit
from .concordance import concordance_index

OneScoring = str | Callable[..., Any] | None
SeveralScorings = list[str] | tuple[str, ...] | set[str] | Mapping[str, Any]
ScoringSpec = OneScoring | SeveralScorings


@dataclass(frozen=True)
class MetricScorer:
    """A metric of true values and predictions, so it can score predictions made by any engine."""

    name: str
    function: Callable[..., Any]
    sign: int = 1
    methods: tuple[str, ...] = ("predict",)
    """The model's first method among these gives the predictions."""
    keywords: Mapping[str, Any] = field(default_factory=dict)
    pos_label: Any = None
    is_default: bool = False
    reading: Reading = "as given"
    class_scores: ClassScores | None = None
    undoes_shifted_odds: bool = False
    odds_are_shifted: bool | None = None
    """The verdict on the odds, if more rows than the scored ones have given it."""
    fitted_odds: tuple[OddsFit, ...] = ()
    """The factors that undo a shift, if other rows have given them."""
    declines_weights: bool = False
    """Whether metadata routing keeps `sample_weight` from it."""
    compared_with_itself: Response | None = None
    """For a metric without y: the output whose values on the untouched rows stand in for it."""

    def __call__(self, y: Any, predictions: Any, **weights: Any) -> float:
        return self.sign * self.function(y, predictions, **{**self.keywords, **weights})


@dataclass(frozen=True)
class OpaqueScorer:
    """A function of the model, X and y, which calls the model itself."""

    name: str
    function: Callable[..., Any]
    declines_weights: bool = False


CONCORDANCE = MetricScorer("concordance_index", concordance_index)

Scorer = MetricScorer | OpaqueScorer
MetricKey = str | None
"""The key of a metric's result, or None if the user gave a single scorer and gets no dict."""


def squared_change(response: Response) -> MetricScorer:
    """Return the metric of how far this output moves from its values on the untouched rows."""
    name = "neg_share_of_changed_labels" if response.is_labels else "neg_mean_squared_change"
    return MetricScorer(name, mean_squared_error, -1, compared_with_itself=response)


def targets_for(scorer: Scorer, targets: Targets) -> Targets:
    """Return the targets as this scorer is to see them."""
    return Targets(targets.y, None) if scorer.declines_weights else targets


def declines_weights(scoring: Any) -> bool:
    """Tell if metadata routing is on, and this scorer or model has asked not to get weights."""
    if not is_routing() or not hasattr(scoring, "get_metadata_routing"):
        return False
    requests = getattr(getattr(scoring.get_metadata_routing(), "score", None), "requests", {})
    return requests.get("sample_weight") not in (True, None, "sample_weight")


def own_score(model: Any, X: Any, y: Any, **weights: Any) -> Any:
    return model.score(X, y, **weights)


def is_several(scoring: ScoringSpec) -> bool:
    return isinstance(scoring, list | tuple | set | Mapping)


def parse_scoring(scoring: ScoringSpec, default: Callable[[], Scorer]) -> dict[MetricKey, Scorer]:
    """Return the scorers by the keys of their results."""
    if not is_several(scoring):
        return {None: parse_scorer(scoring, default)}
    assert isinstance(scoring, list | tuple | set | Mapping)
    if not scoring:
        raise ValueError("scoring is empty.")
    if not all(isinstance(key, str) for key in scoring):
        raise ValueError(
            f"scoring must list names of scorers, or be a dict of name to scorer, got {scoring!r}."
        )
    if len(set(scoring)) < len(scoring):
        raise ValueError(f"scoring names a scorer twice: {scoring!r}.")
    given = scoring if isinstance(scoring, Mapping) else {name: name for name in scoring}
    scorers: dict[MetricKey, Scorer] = {
        key: parse_scorer(each, default) for key, each in given.items()
    }
    for key, each in given.items():
        # Routing cannot reach a plain function among several scorers.
        if is_routing() and callable(each) and not hasattr(each, "get_metadata_routing"):
            scorers[key] = replace(scorers[key], declines_weights=True)
    return scorers


def parse_scorer(scoring: Any, default: Callable[[], Scorer] | None = None) -> Scorer:
    if default and (scoring is None or type(scoring) is _PassthroughScorer):
        return replace(default(), declines_weights=declines_weights(scoring))
    if isinstance(scoring, str):
        return _named_scorer(scoring)
    if type(scoring) is _Scorer:
        prefix = "neg_" if scoring._sign < 0 else ""
        scorer = _metric_scorer(prefix + _name_of(scoring._score_func), scoring)
        return replace(scorer, declines_weights=declines_weights(scoring))
    if not callable(scoring):
        raise TypeError(f"scoring must be a name, a scorer, a list or a dict, got {scoring!r}.")
    if _is_bare_metric(scoring):
        raise ValueError(
            f"scoring={_name_of(scoring)} is a metric of y_true and y_pred, with no known "
            "direction. Wrap it in sklearn.metrics.make_scorer, with greater_is_better=False "
            "for a loss."
        )
    return OpaqueScorer(_name_of(scoring), scoring)


def takes_weights(scorer: Scorer) -> bool:
    parameters = _parameters(scorer.function)
    takes = (each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters)
    return not parameters or any(takes)


def check_takes_weights(scorer: Scorer) -> None:
    if not takes_weights(scorer) and not scorer.declines_weights:
        raise TypeError(
            f"sample_weight was given, but the scorer {scorer.name!r} does not take it."
        )


def is_scorer_name(name: str) -> bool:
    return name == CONCORDANCE.name or name in get_scorer_names()


@cache
def _named_scorer(name: str) -> MetricScorer:
    if not is_scorer_name(name):
        raise ValueError(
            f"scoring={name!r} is not a known scorer. sklearn.metrics.get_scorer_names() lists "
            f"them, and survival models take {CONCORDANCE.name!r}."
        )
    return CONCORDANCE if name == CONCORDANCE.name else _metric_scorer(name, get_scorer(name))


def function_of(name: str) -> Callable[..., Any]:
    """Return the metric behind one of scikit-learn's names."""
    return _named_scorer(name).function


def _metric_scorer(name: str, scorer: Any) -> MetricScorer:
    methods = scorer._response_method
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    function, keywords = scorer._score_func, scorer._kwargs
    defaults = {each.name: each.default for each in _parameters(function)}
    pos_label = keywords.get("pos_label", defaults.get("pos_label"))
    return MetricScorer(name, function, scorer._sign, methods, keywords, pos_label)


def _is_bare_metric(function: Callable[..., Any]) -> bool:
    parameters = _parameters(function)
    if not parameters or any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return False
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return (
        len(positional) < 3
        or positional[2].name == "sample_weight"
        or positional[0].name in ("y", "y_true")
    )


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        # Compiled functions may have no signature.
        return []


def _name_of(function: Any) -> str:
    return getattr(getattr(function, "func", function), "__name__", type(function).__name__)
