"""Holds a model's score against that of the best constant prediction."""

from dataclasses import replace

import numpy as np
from sklearn.utils.multiclass import type_of_target

from .._inputs.scoring import MetricScorer, Scorer
from .._models.model import Model
from .._results import statistics
from .._results.findings import Measurement
from .._results.report import Constant
from .scores import compare_scores, measure_score
from .study import Study


def compare_with_constant(study: Study) -> Constant | None:
    """Return None where no constant can be scored, as for a scorer that needs the model itself."""
    from sklearn.dummy import DummyClassifier, DummyRegressor

    targets, (scorer,) = study.model.targets, study.scorers.values()
    if not isinstance(scorer, MetricScorer) or targets.values.dtype.names:
        return None
    as_given: dict[str, Scorer] = {scorer.name: replace(scorer, reading="as given")}
    dummies = [DummyRegressor(), DummyRegressor(strategy="median")]
    if study.model.task == "classifier" or (
        study.model.task is None and type_of_target(targets.y) in ("binary", "multiclass")
    ):
        dummies = [DummyClassifier(), *dummies * (study.model.task is None)]
    y, scored = targets.values if targets.values.shape[1] > 1 else targets.values[:, 0], []
    for dummy in dummies:
        try:
            dummy.fit(np.empty((len(y), 0)), y, **targets.keywords)
            scored.append(_score(replace(study, model=Model(dummy, targets), scorers=as_given)))
        except (TypeError, ValueError):
            # The metric does not take this kind of prediction.
            continue
    if not scored:
        return None
    best = max(scored, key=lambda each: each.findings.baseline_score)
    gain = compare_scores(_score(study), [best]).findings
    is_known = gain.groups.shape[1] >= statistics.FEWEST_BLOCKS
    p_value = float(statistics.p_values(gain)[0]) if is_known else np.nan
    return Constant(best.findings.baseline_score, p_value)


def _score(study: Study) -> Measurement:
    measured = measure_score(study)
    assert not isinstance(measured, dict)
    return measured
