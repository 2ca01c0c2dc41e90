"""Runs permutant on a case, and lists where it departs from the references."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import permutant

from .cases import Case, draw_case
from .reference import N_REPEATS, computes_in_float32, find_reference, model_refuses

REFUSED = "the model refuses X"
UNDEFINED = "the metric is undefined"
REORDERED = "an error names the reordered columns"
RAISED = "an unexpected error"


@dataclass(frozen=True)
class Verdict:
    case: Case
    outcome: str
    """The engine whose numbers were compared with scikit-learn's, or why none were."""
    faults: list[str]
    order_was_refused: bool = False
    """Then the outcome and the faults are those of the fitted order."""

    def __str__(self):
        outcome = self.outcome + (", in the fitted order" if self.order_was_refused else "")
        return "\n".join([str(self.case), f"  outcome: {outcome}", *self.faults])


def judge(seed):
    # Odd inputs make the libraries warn all the time. Only numbers and errors are compared.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        case = draw_case(seed)
        outcome, faults = _compare(case)
        if outcome != REORDERED or faults:
            return Verdict(case, outcome, faults)
        # The error was right. Do as it says, so that the case still has numbers to compare.
        outcome, faults = _compare(replace(case, order=None))
        return Verdict(case, outcome, faults, order_was_refused=True)


def _compare(case):
    drop_in = _run(permutant.permutation_importance, case, n_repeats=N_REPEATS)
    auto = _run(permutant.importance, case, n_repeats=3)
    if model_refuses(case):
        results = {"the drop-in": drop_in}
        # `importance` leaves out rows without weight, which may be the ones that are refused.
        if case.weights is None or np.all(case.weights):
            results["importance"] = auto
        answered = [name for name, result in results.items() if not _is_error(result)]
        return REFUSED, [f"The model refuses X, but {name} gave numbers." for name in answered]

    callback = _run(permutant.importance, case, n_repeats=3, engine="callback")
    reference = find_reference(case)
    faults = _engine_faults(case, auto, callback)
    if reference is None:
        return UNDEFINED, faults
    if _names_moved_columns(case, drop_in):
        return REORDERED, faults
    if _is_error(drop_in):
        return RAISED, [f"scikit-learn gives numbers, but the drop-in raised {drop_in!r}", *faults]
    if _is_error(callback) and not _has_no_default_metric(case, callback):
        faults.append(f"The drop-in gives numbers, but importance raised {callback!r}")
    return drop_in.engine, _drop_in_faults(case, drop_in, reference) + faults


def _run(function, case, **keywords):
    """Return the result, or the error."""
    try:
        return function(
            case.model,
            case.given_X,
            case.y,
            scoring=case.scoring,
            sample_weight=case.weights,
            random_state=case.seed,
            **keywords,
        )
    except Exception as error:
        return error


def _is_error(result):
    return isinstance(result, Exception)


def _has_no_default_metric(case, error):
    """Tell if `importance` found no metric that fits, or the model's probabilities are NaN."""
    causes = ("scoring", "predict_proba returned non-finite")
    return case.scoring is None and any(cause in str(error) for cause in causes)


def _names_moved_columns(case, result):
    if case.order is None or not _is_error(result):
        return False
    moved = [case.X.columns[source] for at, source in enumerate(case.order) if source != at]
    return all(name in str(result) for name in moved)


def _drop_in_faults(case, found, reference):
    expected = reference.importances[case.order or slice(None)]
    allowed = _allowed_error(case, expected, reference.baseline)
    allowed_in_baseline = _allowed_error(case, [*expected.flat, reference.baseline], 0)
    return [
        *_differences("The drop-in's importances", found.importances, expected, allowed),
        *_differences(
            "The drop-in's baseline", found.baseline_score, reference.baseline, allowed_in_baseline
        ),
    ]


def _engine_faults(case, auto, callback):
    if _is_error(auto) and _is_error(callback):
        return []
    if _is_error(auto) or _is_error(callback):
        engine, error = ("auto", auto) if _is_error(auto) else ("callback", callback)
        return [f"Only engine={engine!r} raised {error!r}"]
    allowed = _allowed_error(case, callback.importances, callback.baseline_score)
    return [
        fault
        for field in ("importances_mean", "standard_error")
        for fault in _differences(
            f"{field} on {auto.engine}, against callback",
            getattr(auto, field),
            getattr(callback, field),
            allowed,
        )
    ]


def _allowed_error(case, importances, baseline):
    """Return the documented share of the largest importance, plus the reference's own rounding.

    An importance is the difference of two scores, so it is no more exact than the baseline.
    A score such as R2 is itself a difference from 1.
    """
    share, dtype = (1e-4, np.float32) if computes_in_float32(case) else (1e-6, np.float64)
    sizes = np.abs(importances)
    largest = sizes[np.isfinite(sizes)].max(initial=0)
    rounding = 16 * float(np.finfo(dtype).eps) * max(abs(baseline), 1) * _cancellation(case)
    return share * largest + rounding + _share_of_pairs_in_last_bits(case)


def _cancellation(case):
    """Return how far a variance magnifies the last bits of predictions that lie far from zero."""
    if case.scoring != "explained_variance":
        return 1
    predicted = np.asarray(case.estimator.predict(case.given_X), np.float64)
    return max(1, np.abs(predicted.mean()) / predicted.std()) if predicted.std() else 1


def _share_of_pairs_in_last_bits(case):
    """Return how much of a ROC AUC the model's own order of adding decides."""
    if case.scoring != "roc_auc" or not hasattr(case.model, "decision_function"):
        return 0
    scores = np.sort(np.ravel(case.model.decision_function(case.given_X)))
    gaps = np.diff(scores)
    return 4 * np.sum((gaps > 0) & (gaps <= 8 * np.spacing(np.abs(scores[1:])))) / len(scores) ** 2


def _differences(what, found, expected, allowed):
    if np.allclose(found, expected, rtol=0, atol=allowed, equal_nan=True):
        return []
    gap = np.abs(np.subtract(found, expected)).max()
    return [
        f"{what}: off by {gap:.3g}, where {allowed:.3g} is allowed.\n"
        f"  found    {np.ravel(found)}\n  expected {np.ravel(expected)}"
    ]
