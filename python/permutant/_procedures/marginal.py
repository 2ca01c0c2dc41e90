"""Marginal importance: any row may lend its values to any other."""

from collections.abc import Sequence

from .._evaluate.donors import Draws
from .._evaluate.evaluation import Evaluations
from .._evaluate.evaluator import Evaluator
from .rare_classes import without_unsafe_intervals


def marginal(evaluator: Evaluator, column_sets: Sequence[list[int]], draws: Draws) -> Evaluations:
    evaluations = evaluator.run(column_sets, draws.random_blocks(evaluator.data.n_rows))
    return without_unsafe_intervals(evaluations, evaluator)
