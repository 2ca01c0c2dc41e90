"""The further runs of a report, which look closer at its most important columns."""

from dataclasses import dataclass, replace

import numpy as np

from .._dependence.support import FEWEST_ROWS, shares_off_support
from .._evaluate.donors import MOST_REPEATS_IN_A_TILE, Draws
from .._evaluate.evaluation import Evaluation, Evaluations
from .._evaluate.evaluator import Evaluator
from .._inputs.data import Data
from .._inputs.features import Features
from .._inputs.overlap import find_overlap
from .._inputs.segments import Split
from .._inputs.tables import Table
from .._inputs.variation import are_like_identifiers, variation_ratios
from .._metrics.responses import what_it_reads
from .._models.impurity import impurity_shares
from .._models.margins import margin_of
from .._stats.chance import chance_of_shared_rows
from .._stats.intervals import Floats
from .conditional import Conditioning, conditional, find_similarities
from .interactions import Strengths, pair_strengths
from .joint import joint_importances
from .marginal import marginal
from .optional import OptionalParts
from .overview import Overview, Target, describe_target, familiar_scores, name_of_model
from .segments import BySegment, by_segment
from .shapley import Shares, shapley

_MOST_PARTNERS = 50
_MOST_NEIGHBOURING = 200
_SUPPORT_ROWS = 1000
# As many rows as were held out, or this many, show a gap to the training rows as well as all would.
_TRAINING_ROWS = 5000
_MOST_COMPARED = 200
# These limits keep shares and interactions from costing much more than the importances.
_MOST_SHARING, _SHARING_ROWS = 12, 10_000
_MOST_PAIRED, _PAIRING_ROWS = 8, 1000


@dataclass(frozen=True)
class SharedRows:
    """The held-out rows that also occur among the training rows."""

    count: int
    expected: float
    """How many would, at the rate at which training rows repeat one another. NaN if unknown."""
    p_value: float
    """The chance of as many after a random split of all rows. NaN if unknown."""


@dataclass(frozen=True, eq=False)
class Variation:
    """How the columns vary that matter most on the training rows."""

    ratios: Floats
    """Each column's variation on the held-out rows, over that on the training rows, or NaN."""
    identifiers: tuple[int, ...]
    """Where the columns stand that look like identifiers."""


def find_shared_rows(held_out: Table, train: Table) -> SharedRows | None:
    if held_out.n_axes != 2:
        return None
    overlap = find_overlap(held_out, train)
    share = held_out.n_rows / (held_out.n_rows + train.n_rows)
    p_value = chance_of_shared_rows(overlap.n_shared, overlap.copies, share)
    return SharedRows(overlap.n_shared, overlap.repeated_share * held_out.n_rows, p_value)


class Review:
    """One model on held-out rows, with its columns in clusters."""

    def __init__(self, evaluator: Evaluator, clusters: Features, draws: Draws) -> None:
        self._evaluator, self._clusters, self._draws = evaluator, clusters, draws
        columns, names = sorted(set().union(*clusters.columns)), evaluator.data.table.names
        self.singles = Features([names[at] for at in columns], [[at] for at in columns])
        """Each column of the clusters, alone."""
        self.optional = OptionalParts()
        # y predicts every column that drives it, so it is no partner and no part of the support.
        self._targets = set(evaluator.data.target_columns)

    def clusters_and_columns(self) -> tuple[Evaluation, Evaluation]:
        """Evaluate both in one run, in which a cluster of one column is that column."""
        clusters, singles = self._clusters.columns, self.singles.columns
        both = singles + [each for each in clusters if len(each) > 1]
        joint = _only(marginal(self._evaluator, both, self._draws))
        position = {tuple(columns): at for at, columns in enumerate(both)}
        of_clusters = joint.take([position[tuple(each)] for each in clusters])
        return of_clusters, joint.take(list(range(len(singles))))

    def overview(self, target_name: str | None) -> Overview:
        evaluator, attempt, seed = self._evaluator, self.optional.attempt, self._draws.seed
        target = attempt(
            "the description of the target", lambda: describe_target(evaluator, target_name)
        )
        target = target or Target(target_name)
        scores = attempt("the familiar scores", lambda: familiar_scores(evaluator, target, seed))
        is_weighted = evaluator.data.targets.weights is not None
        return Overview(name_of_model(evaluator.model), target, scores or (), is_weighted)

    def shares(self, order: list[int]) -> tuple[Features, Shares, int] | None:
        """Divide the skill among the first clusters in this order and the rest. Count the rows."""
        columns = [column for each in self._clusters.columns for column in each]
        players = self._clusters.take(sorted(order[:_MOST_SHARING]))
        players = players.with_rest(self._evaluator.data.table.n_columns)
        if len(players.names) < 2 or len(columns) > len(set(columns)):
            return None
        evaluator, seed = self._sample(_SHARING_ROWS), self._draws.seed
        found = self.optional.attempt(
            "the shares", lambda: shapley(evaluator, players.columns, "sage", 2, seed)[None]
        )
        return None if found is None else (players, found, evaluator.data.n_rows)

    def interactions(self, order: list[int]) -> tuple[Features, Strengths, int] | None:
        """Pair the first single columns in this order. Count the rows."""
        paired, seed = self.singles.take(sorted(order[:_MOST_PAIRED])), self._draws.seed
        if len(paired.names) < 2 or not self._has_steady_numbers():
            return None
        evaluator = self._sample(_PAIRING_ROWS)
        found = self.optional.attempt(
            "the interactions", lambda: pair_strengths(evaluator, paired.columns, None, seed)
        )
        return None if found is None else (paired, found, evaluator.data.n_rows)

    def segments(self, order: list[int], split: Split) -> tuple[Features, BySegment]:
        features = self._clusters.take(sorted(order))
        draws = replace(self._draws, n_repeats=min(self._draws.n_repeats, MOST_REPEATS_IN_A_TILE))
        return features, by_segment(self._evaluator, features.columns, split, draws)

    def within_clusters(
        self, examined: list[int]
    ) -> tuple[Features, Evaluation, Conditioning, Floats | None] | None:
        """Return what each examined column adds to the rest of its cluster, if any has a rest."""
        mates = {at: each for at, each in sorted(self._mates(examined).items()) if each}
        if not mates or self._evaluator.data.table.n_axes != 2:
            return None
        evaluator, features = self._evaluator, self.singles.take(list(mates))
        columns, named, draws = features.columns, list(mates.values()), self._draws
        similarities = self.optional.attempt(
            "the importance within clusters",
            lambda: find_similarities(evaluator, columns, named, draws.seed),
        )
        if similarities is None:
            return None
        evaluation, conditioning = conditional(evaluator, columns, similarities, draws)[None]
        joint = joint_importances(evaluator, columns, similarities, draws).get(None)
        return features, evaluation, conditioning, joint

    def off_support(self, examined: list[int]) -> Floats:
        """Return each column's share of unrealistic rows, or NaN if it was not examined."""
        table, threads = self._evaluator.data.table, self._evaluator.execution.threads
        shares, mates = np.full(len(self.singles.names), np.nan), self._mates(examined)
        if table.n_rows < FEWEST_ROWS or table.n_axes != 2 or not mates:
            return shares
        candidates = sorted(set(range(table.n_columns)) - self._targets)
        if table.n_columns > _MOST_NEIGHBOURING:
            near = [self.singles.columns[at] + each[:2] for at, each in mates.items()]
            candidates = sorted(set().union(*near))
        features, seed = self.singles.take(list(mates)), self._draws.seed
        with threads.for_python():
            found = self.optional.attempt(
                "the off-support shares",
                lambda: shares_off_support(
                    table,
                    self._evaluator.dependence,
                    features,
                    candidates,
                    _SUPPORT_ROWS,
                    seed,
                    threads,
                ),
            )
        shares[list(mates)] = np.nan if found is None else found
        return shares

    def on_training_rows(self, train: Data) -> tuple[Evaluation, Data]:
        """Evaluate the single columns on a sample of the training rows. Return that sample too."""
        count = max(self._evaluator.data.n_rows, _TRAINING_ROWS)
        evaluator = replace(self._evaluator, data=train).subsample(count, self._draws.seed)
        return _only(marginal(evaluator, self.singles.columns, self._draws)), evaluator.data

    def variation(self, train: Table, order: list[int]) -> Variation | None:
        """Look at the first columns in this order."""
        table = self._evaluator.data.table
        if table.n_axes != 2:
            return None
        compared, ratios = sorted(order[:_MOST_COMPARED]), np.full(len(order), np.nan)
        columns = [self.singles.columns[at][0] for at in compared]
        ratios[compared] = variation_ratios(table, train, columns)
        identifiers = np.compress(are_like_identifiers(train, columns), compared)
        return Variation(ratios, tuple(identifiers.tolist()))

    def impurities(self) -> Floats | None:
        shares = impurity_shares(self._evaluator.model, self._evaluator.data.table)
        return None if shares is None else shares[np.ravel(self.singles.columns)]

    def _sample(self, most_rows: int) -> Evaluator:
        if self._evaluator.data.n_rows <= most_rows:
            return self._evaluator
        return self._evaluator.with_checked_order().subsample(most_rows, self._draws.seed)

    def _has_steady_numbers(self) -> bool:
        """Tell if the model gives scores, not labels, that depend on nothing but their row."""
        evaluator = self._evaluator
        if not (scorer := evaluator.metric_scorers.get(None)):
            return False
        if evaluator.model.is_function:
            gives_labels = what_it_reads(scorer) == "labels"
        else:
            gives_labels = margin_of(evaluator.model)[0].is_labels
        routes = evaluator.choose(self.singles.columns[:1]).routes
        return not gives_labels and routes[0].predictor.is_stacked

    def _mates(self, examined: list[int]) -> dict[int, list[int]]:
        """Return, for each examined column, other columns of its cluster."""
        clusters = {column: each for each in reversed(self._clusters.columns) for column in each}
        owners = {at: self.singles.columns[at][0] for at in examined}
        mates = {
            at: [mate for mate in clusters[own] if mate != own and mate not in self._targets]
            for at, own in owners.items()
            if own not in self._targets
        }
        return {at: each[:_MOST_PARTNERS] for at, each in mates.items()}


def _only(evaluations: Evaluations) -> Evaluation:
    if None not in evaluations:
        raise ValueError("scoring must be one metric for a report.")
    return evaluations[None]
