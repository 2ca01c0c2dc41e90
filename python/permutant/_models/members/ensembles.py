"""The heads of voting, bagging and stacking, and of one member for each output or class."""

from typing import Any

import numpy as np

from ..._compat import one_vs_rest_prefers_first_class
from ..._core import Step
from ..._inputs.tables.arrays import ArrayTable
from ..native import Unsupported
from ..outputs import Response
from ..readers import sklearn_linear
from .heads import (
    COMPLEMENT,
    LABELS,
    VALUES,
    Head,
    HeadReader,
    Input,
    fan_out,
    first_method,
    mean_of,
    not_native,
    probabilities,
    scores,
    to_labels,
)


def _values(members: list[Any], response: Response) -> list[Input]:
    if response != VALUES:
        raise not_native(response)
    return [Input(member, VALUES) for member in members]


def _votes(member: Any, classes: list[int]) -> Input:
    """Ask for a one for the class that a member predicts, and a zero for each other."""
    code_of = {label: code for code, label in enumerate(member.classes_.tolist())}
    return Input(member, LABELS, fan_out([(Step.equals(code_of.get(at, -1)),) for at in classes]))


def _voting(model: Any, response: Response, _: bool) -> Head:
    members, weights = model.estimators_, model._weights_not_none
    if not hasattr(model, "voting"):
        return Head(_values(members, response), mean_of(len(members), weights))
    n_classes = len(model.classes_)
    last = to_labels(response, n_classes)
    if model.voting == "hard":
        votes = [_votes(member, list(range(n_classes))) for member in members]
        return Head(votes, (mean_of(len(members), weights)[0], *last))
    inputs = [each for member in members for each in probabilities(member, response.positive)]
    return Head(inputs, (*mean_of(len(members), weights), *last))


def _bagging(model: Any, response: Response, _: bool) -> Head:
    members, chain = model.estimators_, mean_of(len(model.estimators_))
    if not hasattr(model, "classes_"):
        by_member = [_values([member], response) for member in members]
    elif response.method == "decision_function":
        by_member = [[Input(member, response)] for member in members]
    else:
        chain += to_labels(response, model.n_classes_)
        by_member = [_bagged_probabilities(each, model.n_classes_, response) for each in members]
    pairs = zip(by_member, model.estimators_features_, strict=True)
    return Head([each._replace(columns=own) for inputs, own in pairs for each in inputs], chain)


def _bagged_probabilities(member: Any, n_classes: int, response: Response) -> list[Input]:
    wanted = list(range(n_classes)) if response.positive is None else [response.positive]
    if not hasattr(member, "predict_proba"):
        return [_votes(member, wanted)]
    seen = member.classes_.tolist()
    if len(seen) == n_classes:
        return probabilities(member, response.positive)

    def of_class(label: int) -> Input:
        at, factor = (seen.index(label), 1) if label in seen else (0, 0)
        if len(seen) == 2:
            return Input(member, Response("predict_proba", at), (Step.multiply(factor),))
        return Input(member, Response("predict_proba"), (Step.select([at]), Step.multiply(factor)))

    # The member's rows lacked some classes.
    return list(map(of_class, wanted))


def _stacking(model: Any, response: Response, _: bool) -> Head:
    if isinstance(getattr(model, "_label_encoder", None), list):
        raise Unsupported("it predicts several labels for each row")
    n_classes, final = len(getattr(model, "classes_", ())), model.final_estimator_

    def input_of(member: Any, method: str) -> Input:
        if method != "predict":
            return scores(member, method, n_classes)
        # Members were fitted on the codes of the labels.
        return Input(member, LABELS if hasattr(member, "classes_") else VALUES)

    inputs = list(map(input_of, model.estimators_, model.stack_method_))
    if not sklearn_linear.is_linear(final):
        return Head(inputs, final=final, passes_X=model.passthrough)
    weights, intercepts = sklearn_linear.coefficients_of(final)
    read = sklearn_linear.READERS[type(final).__name__]
    links = read(final, ArrayTable(np.zeros(weights.shape)), [response]).links(response)
    if model.passthrough:
        # What X adds to each of the final scores comes from one more member.
        weights, of_X = np.hsplit(weights, [-model.n_features_in_])
        inputs.append(Input(sklearn_linear.regression(of_X, np.zeros(len(of_X))), VALUES))
        weights = np.hstack([weights, np.eye(len(weights))])
    pairs = zip(weights.tolist(), intercepts.tolist(), strict=True)
    sums = fan_out([(Step.sum(own), Step.add(added)) for own, added in pairs], weights.shape[1])
    return Head(inputs, (*sums, *links), rounds_differently=True)


def _multi_output(model: Any, response: Response, _: bool) -> Head:
    members = model.estimators_
    if response.method == "predict":
        return Head([Input(member, response) for member in members])
    positive = None if response.positive is None else 1
    return Head([each for member in members for each in probabilities(member, positive)])


def _one_vs_rest(model: Any, response: Response, _: bool) -> Head:
    members, count = model.estimators_, len(model.estimators_)
    if response == LABELS:
        return _one_vs_rest_labels(model)
    if response.method == "decision_function":
        own = response if count == 1 else Response(response.method, 1)
        return Head([Input(member, own) for member in members])
    to_labels(response, count)
    inputs = [Input(member, Response("predict_proba", 1)) for member in members]
    if model.multilabel_:
        return Head(inputs)
    both = fan_out([COMPLEMENT, ()]) if count == 1 else ()
    count = max(count, 2)
    # A channel too small to change any sum keeps probabilities that are all zero as they are.
    tiny = (Step.multiply(0), Step.add(1e-300))
    with_tiny = Step.branches([(0, count, ()), (0, 1, tiny)])
    kept = range(count) if response.positive is None else [response.positive]
    return Head(inputs, (*both, with_tiny, Step.normalize(False), Step.select(list(kept))))


def _one_vs_rest_labels(model: Any) -> Head:
    def score_of(member: Any) -> Input:
        method = first_method(member, ("decision_function", "predict_proba", "predict"))
        return Input(member, VALUES if method == "predict" else Response(method, 1))

    inputs, count = list(map(score_of, model.estimators_)), len(model.estimators_)
    if model.label_binarizer_.y_type_ != "multiclass":
        first = inputs[0]
        has_margins = first.response.method == "decision_function"
        cut = 0.0 if has_margins and hasattr(first.member, "classes_") else 0.5
        return Head(inputs, (Step.above(cut),))
    if one_vs_rest_prefers_first_class():
        return Head(inputs, (Step.argmax(count),))
    return Head(inputs[::-1], (Step.argmax(count), Step.multiply(-1), Step.add(count - 1)))


HEADS: dict[str, HeadReader] = {
    **dict.fromkeys(("VotingClassifier", "VotingRegressor"), _voting),
    **dict.fromkeys(("BaggingClassifier", "BaggingRegressor"), _bagging),
    **dict.fromkeys(("StackingClassifier", "StackingRegressor"), _stacking),
    **dict.fromkeys(("MultiOutputClassifier", "MultiOutputRegressor"), _multi_output),
    "OneVsRestClassifier": _one_vs_rest,
}
IMBALANCED_HEADS: dict[str, HeadReader] = dict.fromkeys(
    ("BalancedBaggingClassifier", "EasyEnsembleClassifier"), _bagging
)
