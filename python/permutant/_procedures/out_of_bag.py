"""Out-of-bag importance: the mean over a forest's members, each on the rows that it left out."""

from dataclasses import replace

import numpy as np

from .. import _core
from .._evaluate.donors import Draws, RandomBlocks
from .._evaluate.evaluation import Evaluation, Evaluations, MetricUsed
from .._evaluate.evaluator import Evaluator, count_bundles
from .._evaluate.progress import ProgressBar
from .._evaluate.runners import EngineRunner, all_passes, join_features
from .._inputs.targets import Targets
from .._metrics.scorers import MetricKey, check_takes_weights
from .._models.bags import Bags
from .._models.engines import Choice, EngineUsed, Route
from .._models.members.reading import model_hash
from .._models.model import Model
from .._models.native import Setup, Unsupported
from .._models.pipelines import peel
from .._models.predictor import Predictor
from .._models.readers.sklearn_trees import read_members
from .._models.training_data import check_training_data
from .._models.unequal_draws import weights_for_new_rows
from .._stats.intervals import Floats
from .._stats.members import MeanOfMembers, allow_for_shared_rows
from .rare_classes import without_unsafe_intervals


def out_of_bag(evaluator: Evaluator, column_sets: list[list[int]], draws: Draws) -> Evaluations:
    if evaluator.dependence.rule == "groups":
        raise ValueError(
            "A forest draws single rows, so a member has been trained on the group of nearly "
            "every row that it left out. Such rows do not stand for new groups. Use importance on "
            "held-out groups, or cv_importance with groups."
        )
    evaluator = evaluator.with_checked_order()
    forest, data = evaluator.model.given, evaluator.data
    bags = Bags(forest, data.n_rows)
    with evaluator.execution.threads.for_python():
        check_training_data(bags, data.table, peel(forest, data.table), data.targets.values)
    members = _Members(_for_new_rows(evaluator, bags), bags, draws.random_blocks(data.n_rows))
    evaluations = {
        key: each.with_estimate(allow_for_shared_rows(each.estimate))
        for key, each in members.evaluate(column_sets).items()
    }
    return without_unsafe_intervals(evaluations, evaluator)


def _for_new_rows(evaluator: Evaluator, bags: Bags) -> Evaluator:
    """Return an evaluator under whose weights the out-of-bag rows stand for new rows."""
    targets, scorers = evaluator.data.targets, evaluator.scorers.values()
    weights = weights_for_new_rows(bags, targets.values, targets.weights)
    if weights is not None:
        for scorer in scorers:
            try:
                check_takes_weights(replace(scorer, declines_weights=False))
            except TypeError:
                raise TypeError(
                    f"This {bags.name} drew its rows in proportion to class_weight or "
                    "sample_weight. Undoing that needs a scorer that takes sample_weight, which "
                    f"{scorer.name!r} does not."
                ) from None
        targets = Targets(targets.y, weights)
    if targets.weights is not None and any(each.declines_weights for each in scorers):
        raise ValueError("A scorer declines sample_weight, which out-of-bag scores would need.")
    # Each member would get a correction of its own, so their scores would not be alike.
    unadjusted = {
        key: replace(each, undoes_shifted_odds=False)
        for key, each in evaluator.metric_scorers.items()
    }
    # Every row lends, whether or not it was drawn, so donors keep the weights that were given.
    data = replace(evaluator.data, targets=targets, donor_weights=evaluator.data.scored_weights)
    return replace(evaluator, data=data, scorers={**evaluator.scorers, **unadjusted})


class _Members:
    """The members that left out any row with weight."""

    def __init__(self, evaluator: Evaluator, bags: Bags, donors: RandomBlocks) -> None:
        self._evaluator, self._bags, self._donors = evaluator, bags, donors
        given = evaluator.data.targets.weights
        self._weights: Floats = np.ones(bags.n_rows) if given is None else given
        self._indices = bags.leaving_out(self._weights > 0)
        if not self._indices:
            raise ValueError(
                f"This {bags.name} has no out-of-bag rows"
                f"{'' if given is None else ' whose sample_weight is above zero'}."
            )

    def evaluate(self, column_sets: list[list[int]]) -> Evaluations:
        """Let the first member show which engine serves them all."""
        first = replace(self._evaluator, model=Model(self._bags.alone(self._indices[0])))
        if not first.metric_scorers:
            return self._in_turn(self._evaluator, column_sets, None)
        choice = first.choose(column_sets)
        route, *other_routes = choice.routes
        has_one_route = not other_routes and len(first.metric_scorers) == len(first.scorers)
        # A sweep would weigh the swaps of all members together, and not each member's alone.
        lend_alike = np.ptp(first.data.lending_weights) == 0
        is_native = isinstance(route.predictor.source, _core.Native)
        may_sweep = has_one_route and is_native and choice.engine.name == "trees" and lend_alike
        if may_sweep and (evaluations := self._in_one_sweep(first, choice)):
            return evaluations
        if not (has_one_route and choice.peeled and any(route.column_sets)):
            return self._in_turn(self._evaluator, column_sets, None)
        # All members share what a pipeline's steps gave.
        data = self._evaluator.data.with_table(choice.peeled.table)
        return self._in_turn(replace(self._evaluator, data=data), route.column_sets, choice)

    def _in_one_sweep(self, first: Evaluator, choice: Choice) -> Evaluations | None:
        """Run all trees together, unless one cannot be read or a metric is no mean of losses."""
        (route,), responses = choice.routes, first.engines.outputs.responses
        bound = {key: each.metric for key, each in first.metrics_in_rust(route.predictor).items()}
        if len(bound) < len(first.scorers) or not all(each.is_linear for each in bound.values()):
            return None
        try:
            ensemble, links = read_members(self._bags.forest, responses, 1)
        except Unsupported:
            return None
        table, threads = (choice.peeled or first.data).table, first.execution.threads
        head = [links(response) for response in responses]
        setup = Setup(table.n_rows, table.chunks(), head, True, threads.for_rust())
        prepared = _core.Native.out_of_bag(ensemble, self._bags.bits, list(bound.values()), setup)
        if prepared is None:
            return None
        native, pooled_metrics = prepared
        sweep = Route(Predictor(native, native.baseline()), route.features, route.column_sets)
        total = len(route.features) * self._donors.n_passes * table.n_rows
        with ProgressBar(first.execution.progress, total) as bar:
            n_bundles = count_bundles(len(route.features), self._donors)
            settings = first.settings(self._donors, n_bundles, bar.advance)
            runner = EngineRunner(
                sweep, dict(zip(bound, pooled_metrics, strict=True)), {}, settings
            )
            donors = first.counted(self._donors, len(route.features))
            estimates = join_features(all_passes(runner, donors))
        reason = f"all trees ran in one sweep. For the first alone: {choice.engine.reason}"
        engine = EngineUsed(choice.engine.name, reason, model_hash(native))
        return {
            key: Evaluation(estimate, MetricUsed.of(first.scorers[key]), engine)
            for (key, _), estimate in estimates.items()
        }

    def _in_turn(
        self, evaluator: Evaluator, column_sets: list[list[int]], behind_steps: Choice | None
    ) -> Evaluations:
        """Run each member on all rows, of which only its out-of-bag rows are scored."""
        (plan,) = self._donors.plans()
        blocks = plan.block_of_rows(0)
        assert blocks is not None
        firsts, means = Evaluations(), dict[MetricKey, MeanOfMembers]()
        quiet = replace(evaluator, execution=evaluator.execution.quiet)
        with ProgressBar(evaluator.execution.progress, len(self._indices)) as bar:
            for index in self._indices:
                weights = self._weights * self._bags.left_out(index)
                model = Model(self._bags.alone(index, with_steps=not behind_steps))
                data = replace(evaluator.data, is_scored=weights > 0)
                try:
                    own = replace(quiet, model=model, data=data).run(column_sets, self._donors)
                except ValueError as error:
                    error.add_note(f"The scored rows are the out-of-bag rows of member {index}.")
                    raise
                shares = np.bincount(blocks, weights) / weights.sum()
                for key, each in own.items():
                    firsts.setdefault(key, each)
                    means.setdefault(key, MeanOfMembers()).add(each.estimate, shares)
                bar.advance(1)
        evaluations = Evaluations()
        for key, first in firsts.items():
            reason = (
                f"each member ran alone. For the first: {(behind_steps or first).engine.reason}"
            )
            engine = EngineUsed(first.engine.name, reason)
            evaluations[key] = Evaluation(means[key].estimate(), first.metric, engine)
        return evaluations
