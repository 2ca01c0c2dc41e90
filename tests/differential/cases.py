"""Draws a whole case from one seed: a fitted model, test rows and a metric."""

import copy
import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from .bare_boosters import as_estimator
from .columns import LABELS, ODDITIES, TEST, TRAINING, draw_columns, draw_target
from .containers import CONTAINERS, DTYPES
from .dice import Dice
from .metrics import draw_scoring, draw_weights
from .models import CATEGORY_COLUMNS, FAMILIES
from .wrappers import WRAPPERS

_MOST_ATTEMPTS = 50


@dataclass(frozen=True)
class Case:
    seed: int
    drawn: dict[str, Any]
    """Every choice, by name."""
    model: Any
    X: Any
    """The test rows, with the columns in the fitted order."""
    y: np.ndarray
    order: list[int] | None
    """Another order, in which permutant gets the columns."""
    scoring: Any
    weights: np.ndarray | None

    @property
    def estimator(self):
        """The model, in a form that scikit-learn can score."""
        return as_estimator(self.model, self.drawn["task"])

    @property
    def given_X(self):
        if self.order is None:
            return self.X
        return self.X[[self.X.columns[at] for at in self.order]]

    def __str__(self):
        choices = {**self.drawn, "fitted": " ".join(repr(self.model).split())}
        return "\n".join([f"seed {self.seed}", *(f"  {k}: {v}" for k, v in choices.items())])


class _CannotFitError(Exception):
    """The library does not train this model on these rows."""


def draw_case(seed):
    dice = Dice(seed)
    family = dice.pick(FAMILIES)
    for _ in range(_MOST_ATTEMPTS):
        try:
            return _attempt(seed, dice, family)
        except _CannotFitError as error:
            last_error = error
    raise RuntimeError(f"Seed {seed} drew no model that could be fitted.") from last_error


def _attempt(seed, dice, family_name):
    family = FAMILIES[family_name]
    recipe = dice.pick(family.recipes)
    task, settings = dice.pick(recipe.tasks), dice.settings(recipe.settings)
    wrapper_name = _draw_wrapper(dice, family_name, task)
    wrapper, is_bare = WRAPPERS[wrapper_name], wrapper_name == "bare booster"
    container_name, dtype = dice.pick(CONTAINERS), dice.pick(DTYPES)
    container = CONTAINERS[container_name]
    is_frame = container.library in ("pandas", "polars")
    keeps_categories = container.holds_categories and (
        wrapper.encodes or container.library in family.takes_categories
    )

    kinds = _draw_kinds(dice, container, wants_category=keeps_categories or wrapper.encodes)
    n_rows = dice.pick([120, 600, 2500])
    columns = draw_columns(dice, kinds, n_rows)
    oddities = _add_oddities(dice, columns, family.takes_missing or wrapper.imputes)
    labels = "codes" if is_bare or family_name == "XGBoost" else dice.pick(LABELS)
    y = draw_target(dice, columns, task, labels)

    def rows(part):
        def stored_as(kind):
            return "count" if kind == "category" and not keeps_categories else kind

        parts = [(each.name, stored_as(each.kind), each.values[part]) for each in columns]
        return container.build(parts, dtype, dice)

    X_train, X = rows(TRAINING), rows(TEST)
    keys = [each.name for each in columns] if is_frame else range(len(columns))
    if settings.get("cat_features") == CATEGORY_COLUMNS:
        are_kept = keeps_categories and not wrapper.encodes
        positions = tuple(at for at, kind in enumerate(kinds) if kind == "category" and are_kept)
        settings["cat_features"] = positions or None
    model = wrapper.build(recipe.build(**settings), dict(zip(keys, kinds, strict=True)), dice)
    try:
        model = wrapper.fit(model, X_train, y[TRAINING])
    except Exception as error:
        raise _CannotFitError from error

    # Nobody can tell that the order has changed, if the model did not keep the names.
    can_reorder = is_frame and columns[0].name.encode() in pickle.dumps(model)
    order = _draw_order(dice, kinds) if can_reorder and dice.chance(0.5) else None
    estimator = as_estimator(model, task)
    scoring = draw_scoring(dice, task, is_bare, lambda each: _scores(each, estimator, X, y[TEST]))
    weights_name, weights = draw_weights(dice, n_rows)
    drawn = {
        "family": family_name,
        "model": recipe.build.__name__,
        "settings": settings,
        "task": task,
        "labels": labels,
        "wrapper": wrapper_name,
        "container": container_name,
        "dtype": dtype,
        "rows": n_rows,
        "columns": kinds,
        "oddities": oddities,
        "order": order,
        "scoring": scoring,
        "weights": weights_name,
    }
    return Case(seed, drawn, model, X, y[TEST], order, scoring, weights)


def _scores(scoring, estimator, X, y):
    try:
        # CatBoost would make the case's own array read-only.
        check_scoring(estimator, scoring)(estimator, copy.deepcopy(X), y)
    except Exception:
        return False
    return True


def _draw_wrapper(dice, family, task):
    return dice.pick(
        name
        for name, wrapper in WRAPPERS.items()
        if task in wrapper.tasks and family in (wrapper.families or FAMILIES)
        for _ in range(wrapper.weight)
    )


def _draw_kinds(dice, container, wants_category):
    if container.holds_times:
        # Mixed with other kinds, few models take them.
        return [dice.pick(["duration", "date"])] * 3
    others = ["number", "number", "count", "flag", "flag", "large", "category"]
    kinds = ["number", "category" if wants_category else "number"]
    kinds += [dice.pick(others), *dice.pick([[], [dice.pick(others)], ["flag", "flag"]])]
    return dice.rng.permutation(kinds).tolist()


def _add_oddities(dice, columns, takes_missing):
    names = [name for name in ODDITIES if takes_missing or name != "missing values"]
    names += ["missing values"] * 3 * takes_missing
    chosen = dict.fromkeys(dice.pick(names) for _ in range(dice.pick([0, 1, 1, 2])))
    return [name for name in chosen if ODDITIES[name](dice, columns)]


def _draw_order(dice, kinds):
    order = list(range(len(kinds)))
    if dice.chance(0.3):
        return np.roll(order, 1).tolist()
    # A swap of two columns is the hardest to notice, above all of two that are nearly always zero.
    flags = [at for at, kind in enumerate(kinds) if kind == "flag"]
    first, second = dice.rng.choice(flags if len(flags) > 1 else order, 2, replace=False)
    order[first], order[second] = order[second], order[first]
    return order
