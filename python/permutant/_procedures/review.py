"""The further runs of a report, which look closer at its most important columns."""

from dataclasses import replace

import numpy as np

from .._dependence.support import FEWEST_ROWS, shares_off_support
from .._evaluate.donors import Draws
from .._evaluate.evaluation import Evaluation, Evaluations
from .._evaluate.evaluator import Evaluator
from .._inputs.data import Data
from .._inputs.features import Features
from .._models.impurity import impurity_shares
from .._stats.intervals import Floats
from .conditional import Conditioning, conditional, find_similarities
from .marginal import marginal

_MOST_PARTNERS = 50
_MOST_NEIGHBOURING = 200
_SUPPORT_ROWS = 1000
# As many rows as were held out, or this many, show a gap to the training rows as well as all would.
_TRAINING_ROWS = 5000


class Review:
    """One model on held-out rows, with its columns in clusters."""

    def __init__(self, evaluator: Evaluator, clusters: Features, draws: Draws) -> None:
        self._evaluator, self._clusters, self._draws = evaluator, clusters, draws
        columns, names = sorted(set().union(*clusters.columns)), evaluator.data.table.names
        self.singles = Features([names[at] for at in columns], [[at] for at in columns])
        """Each column of the clusters, alone."""

    def clusters_and_columns(self) -> tuple[Evaluation, Evaluation]:
        """Evaluate both in one run, in which a cluster of one column is that column."""
        clusters, singles = self._clusters.columns, self.singles.columns
        both = singles + [each for each in clusters if len(each) > 1]
        joint = _only(marginal(self._evaluator, both, self._draws))
        position = {tuple(columns): at for at, columns in enumerate(both)}
        of_clusters = joint.take([position[tuple(each)] for each in clusters])
        return of_clusters, joint.take(list(range(len(singles))))

    def within_clusters(
        self, examined: list[int]
    ) -> tuple[Features, Evaluation, Conditioning] | None:
        """Return what each examined column adds to the rest of its cluster, if any has a rest."""
        mates = {at: each for at, each in sorted(self._mates(examined).items()) if each}
        if not mates or self._evaluator.data.table.n_axes != 2:
            return None
        evaluator, features = self._evaluator, self.singles.take(list(mates))
        named = list(mates.values())
        similarities = find_similarities(evaluator, features.columns, named, self._draws.seed)
        return features, *conditional(evaluator, features.columns, similarities, self._draws)[None]

    def off_support(self, examined: list[int]) -> Floats:
        """Return each column's share of unrealistic rows, or NaN if it was not examined."""
        table, threads = self._evaluator.data.table, self._evaluator.execution.threads
        shares = np.full(len(self.singles.names), np.nan)
        if table.n_rows < FEWEST_ROWS or table.n_axes != 2:
            return shares
        candidates = list(range(table.n_columns))
        if table.n_columns > _MOST_NEIGHBOURING:
            mates = self._mates(examined).items()
            near = [self.singles.columns[at] + each[:2] for at, each in mates]
            candidates = sorted(set().union(*near))
        with threads.for_python():
            features, seed = self.singles.take(examined), self._draws.seed
            shares[examined] = shares_off_support(
                table, features, candidates, _SUPPORT_ROWS, seed, threads
            )
        return shares

    def on_training_rows(self, train: Data) -> tuple[Evaluation, Data]:
        """Evaluate the single columns on a sample of the training rows. Return that sample too."""
        count = min(train.n_rows, max(self._evaluator.data.n_rows, _TRAINING_ROWS))
        evaluator = replace(self._evaluator, data=train).subsample(count, self._draws.seed)
        return _only(marginal(evaluator, self.singles.columns, self._draws)), evaluator.data

    def impurities(self) -> Floats | None:
        shares = impurity_shares(self._evaluator.model, self._evaluator.data.table)
        return None if shares is None else shares[np.ravel(self.singles.columns)]

    def _mates(self, examined: list[int]) -> dict[int, list[int]]:
        """Return, for each examined column, other columns of its cluster."""
        clusters = {column: each for each in reversed(self._clusters.columns) for column in each}
        owners = {at: self.singles.columns[at][0] for at in examined}
        return {
            at: [mate for mate in clusters[own] if mate != own][:_MOST_PARTNERS]
            for at, own in owners.items()
        }


def _only(evaluations: Evaluations) -> Evaluation:
    if None not in evaluations:
        raise ValueError("scoring must be one metric for a report.")
    return evaluations[None]
