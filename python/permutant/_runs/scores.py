"""Compares different models on the same rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import _core
from .._inputs.features import Features
from .._results.findings import Findings, Measurement
from .._results.pooling import regroup
from .measure import ByMetric, measure_marginally
from .study import Study

_NOTHING = Features([""], [[]])


def measure_score(study: Study) -> ByMetric:
    """Return only the model's score, with each group of rows' influence on it."""
    return measure_marginally(replace(study, features=_NOTHING, n_repeats=1, engine="auto"))


def compare_scores(reference: Measurement, others: Sequence[Measurement]) -> Measurement:
    """Return how far each other model's score lies below the reference, as one feature each."""
    parts = [each.findings for each in (reference, *others)]
    n_groups = min(part.baseline_groups.shape[1] for part in parts)
    groups = np.vstack([regroup(part.baseline_groups, n_groups) for part in parts])
    scores = np.array([[part.baseline_score] for part in parts])
    before = np.broadcast_to(groups[0], groups[1:].shape)
    findings = Findings(
        **_core.findings_of_influence(scores[0, 0], scores[0] - scores[1:], before, groups[1:]),
        n_blocks=np.full(len(others), n_groups),
        shares_blocks=True,
        no_interval=parts[0].no_interval,
    )
    return replace(reference, findings=findings)
