"""The mean over a forest's members of their findings on their own out-of-bag rows.

All members use the same blocks, so a block's influence on the mean is the mean of its influences.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._inputs.arguments import core_context
from .._inputs.features import Features
from .._inputs.scoring import MetricScorer, Scorer
from .._inputs.tables import Batch, as_table
from .._inputs.targets import Part, Targets
from .._models.bags import Bags
from .._models.engines import Choice
from .._models.model import Model
from .._models.native import Setup, Unsupported
from .._models.readers.sklearn_trees import read_members
from .._results.findings import Findings, Floats, Measurement
from .._results.pooling import regroup
from .donors import RandomBlocks
from .measure import ByMetric, bind_for, choose_for, count_kept_groups, measure
from .progress import ProgressBar
from .study import Study


def measure_members(study: Study, bags: Bags, donors: RandomBlocks) -> ByMetric:
    given = study.model.targets.weights
    if given is not None and any(each.declines_weights for each in study.scorers.values()):
        raise ValueError("A scorer declines sample_weight. Call it without the weights instead.")
    # Each member would get a correction of its own, from rows that it was partly fitted on.
    as_they_are = {
        key: replace(each, undoes_shifted_odds=False) for key, each in study.metrics.items()
    }
    study = replace(study, scorers=study.scorers | as_they_are)
    weights = np.ones(bags.n_rows) if given is None else given
    members = bags.leaving_out(weights > 0)
    if not members:
        raise ValueError(
            f"This {bags.name} has no out-of-bag rows"
            f"{'' if given is None else ' whose sample_weight is above zero'}."
        )
    if not study.metrics:
        return _measure_in_turn(study, bags, donors, members, weights, None, set())
    first = replace(study, model=Model(bags.alone(members[0]), study.model.targets))
    choice = choose_for(first, study.metrics.values(), core_context(study.threads), keep_ties=True)
    bound = bind_for(first, study.metrics, choice, choice.routes[0])
    is_linear = len(bound) == len(study.scorers) and all(each.is_linear for each in bound.values())
    if choice.engine == "trees" and len(choice.routes) == 1 and is_linear:
        pooled = _measure_at_once(study, bags, donors, choice, bound)
        if pooled:
            return pooled if study.is_several else next(iter(pooled.values()))
    return _measure_in_turn(study, bags, donors, members, weights, choice, set(bound))


def _measure_at_once(
    study: Study,
    bags: Bags,
    donors: RandomBlocks,
    choice: Choice,
    bound: dict[str, _core.Metric],
) -> dict[str, Measurement] | None:
    """Run all trees in one sweep, unless one cannot be read or a metric not be pooled."""
    table, columns = (choice.peeled or study).table, choice.routes[0].columns
    try:
        ensemble, links = read_members(bags.forest, choice.outputs.responses, 1)
    except Unsupported:
        return None
    head, (plan,) = [links(response) for response in choice.outputs.responses], donors.plans()
    n_groups = count_kept_groups(len(columns), donors)
    with ProgressBar(study.progress, len(columns) * donors.n_passes * table.n_rows) as bar:
        context = core_context(study.threads, bar.advance)
        setup = Setup(table.n_rows, table.slabs(), head, True, context)
        prepared = _core.Native.out_of_bag(ensemble, bags.bits, list(bound.values()), setup)
        if prepared is None:
            return None
        native, pooled = prepared
        arrays = _core.run(plan, columns, pooled, n_groups, native, None, context)
    n_blocks, measured = np.array(plan.n_blocks(len(columns))), {}
    for key, each in zip(bound, arrays, strict=True):
        scorer = study.scorers[key]
        assert isinstance(scorer, MetricScorer)
        measured[key] = Measurement(
            Findings(**each, n_blocks=n_blocks, shares_blocks=True),
            scorer.name,
            choice.engine,
            f"all trees ran in one sweep. For the first alone: {choice.reason}",
            scorer.sign,
            f"{native.fingerprint():016x}",
        )
    return measured


def _measure_in_turn(
    study: Study,
    bags: Bags,
    donors: RandomBlocks,
    members: list[int],
    weights: Floats,
    choice: Choice | None,
    in_rust: set[str],
) -> ByMetric:
    """Run each member on all rows, of which only its out-of-bag rows have weight."""
    targets, (plan,) = study.model.targets, donors.plans()
    blocks = plan.block_of_rows(0)
    assert blocks is not None
    means: dict[str, _Mean] = {}
    inner = choice and _behind_steps(study, choice)
    quiet = replace(inner or study, progress=False)
    with ProgressBar(study.progress, len(members)) as bar:
        for index in members:
            own = weights * bags.left_out(index)
            scorers = {
                key: scorer
                if key in in_rust and _ignores_weightless(scorer, targets, own)
                else _on_weighted_rows(scorer, targets, own)
                for key, scorer in study.scorers.items()
            }
            model = Model(bags.alone(index, with_steps=not inner), Targets(targets.y, own))
            try:
                found = measure(replace(quiet, model=model, scorers=scorers), donors)
            except ValueError as error:
                error.add_note(f"The scored rows are the out-of-bag rows of member {index}.")
                raise
            shares = np.bincount(blocks, own) / own.sum()
            for key, each in found.items() if isinstance(found, dict) else [("", found)]:
                if key not in means:
                    reason = choice.reason if choice and inner else each.engine_reason
                    means[key] = _Mean(replace(each, engine_reason=reason))
                means[key].add(each, shares)
            bar.advance(1)
    measured = {key: mean.measurement() for key, mean in means.items()}
    return measured if isinstance(found, dict) else measured[""]


def _behind_steps(study: Study, choice: Choice) -> Study | None:
    """Return the study on what a pipeline's steps gave, if all members can share that."""
    route, *others = choice.routes
    needs_steps = others or len(study.metrics) < len(study.scorers)
    if not choice.peeled or needs_steps or not any(route.columns):
        return None
    features = Features(study.features.names, route.columns)
    return replace(study, table=choice.peeled.table, features=features)


def _ignores_weightless(scorer: Scorer, targets: Targets, weights: Floats) -> bool:
    """Tell if a weight of zero hides a row. A macro average still counts its class."""
    if not isinstance(scorer, MetricScorer) or scorer.keywords.get("average") != "macro":
        return True
    labels = targets.values[:, 0]
    return set(labels[weights > 0].tolist()) == set(labels.tolist())


def _on_weighted_rows(scorer: Scorer, given: Targets, weights: Floats) -> Scorer:
    """Hide the rows without weight from a scorer, which may not take weights at all."""
    if isinstance(scorer, MetricScorer):
        rows = np.flatnonzero(weights)
        return replace(scorer, part=Part(rows, given.take(rows)))
    passes_weights = given.weights is not None
    return replace(scorer, function=partial(_call_opaque, scorer.function, passes_weights))


def _call_opaque(
    scorer: Callable[..., Any], passes_weights: bool, model: Any, X: Any, y: Any, sample_weight: Any
) -> Any:
    rows = np.flatnonzero(sample_weight)
    kept = Targets(y, sample_weight if passes_weights else None).take(rows)
    return scorer(model, as_table(X).build(Batch.untouched(rows)), kept.y, **kept.keywords)


class _Mean:
    """The running mean of one metric's measurements."""

    def __init__(self, first: Measurement) -> None:
        self._first, self._count, self._no_interval = first, 0, first.findings.no_interval
        self._score, self._importances = 0.0, np.zeros_like(first.findings.importances)
        # By group: the sums behind the baseline score and the importances, and the weight.
        self._sums = np.zeros((3, *first.findings.groups.shape))

    def add(self, measurement: Measurement, shares: Floats) -> None:
        """Take a member's measurement, and each block's share of its weight."""
        found = measurement.findings
        self._count += 1
        self._score += found.baseline_score
        self._importances += found.importances
        self._no_interval = self._no_interval or found.no_interval
        # A metric that falls back to Python for one member has fewer groups there.
        n_groups = min(self._sums.shape[-1], found.groups.shape[1])
        self._sums, shares = regroup(self._sums, n_groups), regroup(shares, n_groups)
        # Each member's influences are about its own mean, and have to be about the common one.
        self._sums[0] += regroup(found.baseline_groups, n_groups) + found.baseline_score * shares
        self._sums[1] += regroup(found.groups, n_groups)
        self._sums[1] += np.outer(found.importances.mean(axis=1), shares)
        self._sums[2] += shares

    def measurement(self) -> Measurement:
        score, importances = self._score / self._count, self._importances / self._count
        before, drops, shares = self._sums / self._count
        before -= score * shares
        drops -= importances.mean(axis=1, keepdims=True) * shares
        findings = Findings(
            **_core.findings_of_influence(score, importances, before, before - drops),
            n_blocks=np.full(len(drops), drops.shape[1]),
            shares_blocks=True,
            no_interval=self._no_interval,
        )
        reason = f"each member ran alone. For the first: {self._first.engine_reason}"
        return replace(self._first, findings=findings, engine_reason=reason, model_hash=None)
