"""The arguments `cv` and `groups`: which rows train and which are scored."""

import copy
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from scipy import stats
from sklearn import model_selection
from sklearn.utils.multiclass import type_of_target

from .._compat import shuffled_group_folds
from .arguments import check_count
from .data import Data
from .numbers import read_numbers
from .row_dependence import INDEPENDENT
from .tables import SeveralInputs, Table, as_table
from .tables.base import Rows
from .targets import Targets

MOST_FOLDS = 1000
_MOST_COMPARED_CELLS, _FEWEST_COMPARED_ROWS = 2_000_000, 200
# How rarely random folds may be taken for folds that differ.
_CHANCE = 1e-6


@dataclass(frozen=True)
class Fold:
    train: Rows
    test: Rows


def make_folds(cv: Any, groups: Any, data: Data, is_classifier: bool, seed: int) -> list[Fold]:
    table, targets, dependence = data.table, data.targets, data.dependence
    if groups is not None:
        groups = np.asarray(groups)
        if groups.shape[:1] != (table.n_rows,):
            raise ValueError(f"groups has shape {groups.shape}, but X has {table.n_rows} rows.")
    if cv is None or isinstance(cv, Integral):
        n_folds = check_count("cv", 5 if cv is None else cv, 2, MOST_FOLDS)
        has_classes = is_classifier and type_of_target(targets.y) in ("binary", "multiclass")
        name = "Stratified" * has_classes + "Group" * (groups is not None) + "KFold"
        # Shuffled, as rows that are sorted by a feature would hide its effect.
        if dependence and dependence.codes is not None and dependence.rule != "groups":
            splitter: Any = _stretches(dependence.codes, n_folds)
            if has_classes and not dependence.is_declared and _lack_classes(splitter, targets):
                splitter = _stretches_of_each_class(dependence.codes, targets, n_folds)
        elif name == "GroupKFold":
            splitter = shuffled_group_folds(n_folds)
        else:
            splitter = getattr(model_selection, name)(n_folds, shuffle=True)
    elif isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise TypeError(f"cv must be a number of folds, a splitter or a list of splits: {cv!r}.")
    else:
        splitter = cv
    if getattr(splitter, "random_state", 0) is None:
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    # A splitter would count several inputs as that many rows.
    X = table.all_rows if isinstance(table, SeveralInputs) else table.data
    splits = (
        splitter.split(X, targets.writable.y, groups) if hasattr(splitter, "split") else splitter
    )
    numbered = enumerate(islice(splits, MOST_FOLDS + 1), start=1)
    folds = [_check_fold(number, split, table, targets) for number, split in numbered]
    if not 1 <= len(folds) <= MOST_FOLDS:
        raise ValueError(f"cv must give between 1 and {MOST_FOLDS:,} folds.")
    return folds


def inner_folds(data: Data, rows: Rows, most: int, is_classifier: bool, seed: int) -> list[Fold]:
    """Split a fold's training rows again, with groups and stretches of time kept together."""
    dependence = (data.dependence or INDEPENDENT).take(rows)
    n_parts = len(rows) // 2 if dependence.codes is None else int(dependence.codes.max()) + 1
    if (count := min(most, n_parts)) < 2:
        raise ValueError(
            "Each fold of cv must train on at least four rows, two groups or two times, as its "
            "training rows are split again. Use more folds."
        )
    # No splitter that is used here reads X.
    part = Data(as_table(np.zeros((len(rows), 1))), data.targets.take(rows), dependence=dependence)
    folds = make_folds(count, dependence.groups, part, is_classifier, seed)
    return [Fold(rows[fold.train], rows[fold.test]) for fold in folds]


def _stretches(times: Rows, n_folds: int) -> list[tuple[Any, Any]]:
    """Hold out stretches of about equal size in turn. Rows with the same time stay together."""
    counts = np.bincount(times)
    if len(counts) < n_folds:
        raise ValueError(f"cv asks for {n_folds} folds, but time has {len(counts)} values.")
    middles = np.cumsum(counts) - counts / 2
    fold_of_rows = (middles * n_folds // len(times))[times]
    held_out = (fold_of_rows == fold for fold in np.unique(fold_of_rows))
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in held_out]


def _lack_classes(splits: list[tuple[Any, Any]], targets: Targets) -> bool:
    """Tell if most folds hold a single class, as in a file of cases and then controls."""
    y = targets.values[:, 0]
    return bool(np.mean([(y[test] == y[test[0]]).all() for _, test in splits]) > 0.5)


def _stretches_of_each_class(ranks: Rows, targets: Targets, n_folds: int) -> list[tuple[Any, Any]]:
    order = np.argsort(ranks)
    splits = model_selection.StratifiedKFold(n_folds).split(order, targets.values[order, 0])
    return [(np.sort(order[train]), np.sort(order[test])) for train, test in splits]


def folds_differ(folds: list[Fold], table: Table) -> bool:
    """Tell whether the folds' test rows differ in any column by more than random rows would.

    They do if the folds follow sites or years. This is Kruskal and Wallis's test.
    """
    if table.n_axes != 2:
        return False
    count = max(_MOST_COMPARED_CELLS // table.n_columns, _FEWEST_COMPARED_ROWS)
    rows = table.all_rows[:: -(-table.n_rows // count)]
    # Rows that no fold scores are one more fold.
    fold_of_rows = np.full(table.n_rows, len(folds))
    for at, fold in enumerate(folds):
        fold_of_rows[fold.test] = at
    _, labels, sizes = np.unique(fold_of_rows[rows], return_inverse=True, return_counts=True)
    values = read_numbers([table.take(rows)], range(table.n_columns)).values
    ranks = stats.rankdata(np.nan_to_num(values, nan=np.inf), axis=0) - (len(rows) + 1) / 2
    sums = np.zeros((len(sizes), table.n_columns))
    np.add.at(sums, labels, ranks)
    between, variances = (1 / sizes) @ sums**2, ranks.var(axis=0, ddof=1)
    return bool(
        (between > variances * stats.chi2.isf(_CHANCE / table.n_columns, len(sizes) - 1)).any()
    )


def count_reuse(folds: list[Fold]) -> float:
    """Return how often a scored row is scored, on average."""
    rows = np.concatenate([fold.test for fold in folds])
    return len(rows) / len(np.unique(rows))


def share_held_out(folds: list[Fold]) -> float:
    """Return the test rows over the training rows."""
    return sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)


def _check_fold(number: int, split: Any, table: Table, targets: Targets) -> Fold:
    try:
        train, test = (table.all_rows[np.asarray(rows)] for rows in split)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"Fold {number} of cv is not a pair of training and test positions in X: {error}"
        ) from None
    if min(len(train), len(test)) < 2:
        raise ValueError(
            f"Fold {number} of cv has {len(train)} training and {len(test)} test rows, but needs "
            "two of each. Use fewer folds."
        )
    if np.isin(test, train).any():
        raise ValueError(f"Fold {number} of cv scores rows that it also trains on.")
    if targets.weights is not None and not targets.weights[test].any():
        raise ValueError(f"sample_weight is zero for every test row of fold {number}.")
    return Fold(train, test)
