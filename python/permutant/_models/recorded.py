"""Carries over to refits what a fitted model remembers of the arguments of its `fit`.

`clone` copies only the constructor's settings. A boosting model also knows which columns it was
told are categorical, text or embeddings, and after how many rounds it was stopped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._inputs.tables import Batch, Table
from .aliases import boosting_library, read_setting, write_setting
from .column_settings import VALIDATION_DATA
from .fit_arguments import Params, keyword_for
from .parts import candidate_estimators, is_estimator, is_frozen

_EXAMPLE_ROWS = 20


def carry_over(fitted: Any, fresh: Any, table: Table, params: Params) -> Params:
    """Change the `fresh` copy to train as `fitted` did, and return its fit arguments.

    Whatever `params` gives takes precedence over the record.
    """
    arguments = dict(params)
    for pair in _fitted_boosters(_Pair(fitted, fresh, table)):
        if boosting_library(pair.fresh) == "catboost":
            _carry_catboost_columns(pair, params)
        elif boosting_library(pair.fresh) == "lightgbm":
            arguments |= _carry_lightgbm_columns(pair, params)
        _carry_early_stopping(pair, params)
    return arguments


@dataclass(frozen=True)
class _Pair:
    """A part of the user's model, and the same part of the copy."""

    fitted: Any
    fresh: Any
    table: Table | None
    """The whole model's input, or None if the way from there to this part is not known."""
    earlier_steps: tuple[Any, ...] = ()
    step_prefix: str = ""

    def keyword(self, name: str) -> str:
        return keyword_for(self.fresh, name, self.step_prefix)

    def example_input(self) -> Any:
        """Return a few rows as this part gets them, or None if that cannot be told."""
        if self.table is None:
            return None
        X = self.table.build(Batch.untouched(self.table.all_rows[:_EXAMPLE_ROWS]))
        try:
            for step in self.earlier_steps:
                X = step.transform(X) if hasattr(step, "transform") else X
        except (KeyError, TypeError, ValueError):
            # The steps were fitted on other data, such as other categories.
            return None
        return X


def _fitted_boosters(pair: _Pair) -> Iterator[_Pair]:
    fitted, fresh = pair.fitted, pair.fresh
    if not is_estimator(fitted) or not is_estimator(fresh) or is_frozen(fresh):
        return
    if library := boosting_library(fresh):
        if boosting_library(fitted) == library and _is_fitted(fitted):
            yield pair
    elif type(fitted) is type(fresh):
        for inner in _inner_pairs(pair):
            yield from _fitted_boosters(inner)


def _is_fitted(booster: Any) -> bool:
    is_catboost = boosting_library(booster) == "catboost"
    return bool(booster.is_fitted() if is_catboost else booster.__sklearn_is_fitted__())


def _inner_pairs(pair: _Pair) -> Iterator[_Pair]:
    fitted, fresh = pair.fitted, pair.fresh
    if hasattr(fresh, "steps"):
        steps = pair.earlier_steps
        for (name, fitted_step), (_, fresh_step) in zip(fitted.steps, fresh.steps, strict=False):
            yield _Pair(fitted_step, fresh_step, pair.table, steps, f"{pair.step_prefix}{name}__")
            steps += (fitted_step,)
        return
    for name, value in fresh.get_params(deep=False).items():
        if is_estimator(value):
            # A stack's last model gets predictions, not the columns of X.
            table = None if name == "final_estimator" else pair.table
            for twin in _fitted_twins(fitted, name):
                yield replace(pair, fitted=twin, fresh=value, table=table)
    if hasattr(fitted, "named_estimators_"):
        for name, member in fresh.estimators:
            yield replace(pair, fitted=fitted.named_estimators_.get(name), fresh=member)
    if hasattr(fitted, "best_estimator_"):
        chosen = fitted.best_estimator_.get_params()
        for key, candidate in candidate_estimators(fresh):
            yield _Pair(chosen.get(key), candidate, None, (), f"{pair.step_prefix}{key}__")


def _fitted_twins(wrapper: Any, name: str) -> list[Any]:
    """Return the places where a wrapper may keep the fitted copy of its setting `name`."""
    twins = [getattr(wrapper, name, None), getattr(wrapper, f"{name}_", None)]
    if name in ("estimator", "base_estimator"):
        twins.append(getattr(wrapper, "best_estimator_", None))
        twins += list(getattr(wrapper, "estimators_", []))[:1]
        twins += [each.estimator for each in getattr(wrapper, "calibrated_classifiers_", [])[:1]]
    return twins


def _carry_catboost_columns(pair: _Pair, params: Params) -> None:
    fitted = pair.fitted
    recorded = {
        "cat_features": fitted.get_cat_feature_indices(),
        "text_features": fitted.get_text_feature_indices(),
        "embedding_features": fitted.get_embedding_feature_indices(),
    }
    for name, positions in recorded.items():
        if positions and name not in fitted.get_params() and pair.keyword(name) not in params:
            X = pair.example_input()
            columns: list[Any] = _locate(positions, fitted.feature_names_, X)
            if all(isinstance(label, str) for label in getattr(X, "columns", [None])):
                # Names still hold where a step gives other columns in another fold.
                columns = [X.columns[position] for position in columns]
            # A search can clone CatBoost with a tuple, but not with a list.
            write_setting(pair.fresh, name, tuple(columns))


def _carry_lightgbm_columns(pair: _Pair, params: Params) -> Params:
    """Return the fit argument that is needed, if a setting does not suffice."""
    booster, keyword = pair.fitted.booster_, pair.keyword("categorical_feature")
    positions = booster.params.get("categorical_column", [])
    own_settings = read_setting(pair.fitted, "categorical_column").values()
    is_own_setting = any(positions is each or str(positions) == str(each) for each in own_settings)
    if keyword in params or is_own_setting or not (positions or booster.pandas_categorical):
        return {}
    X = pair.example_input()
    dtypes = enumerate(X.dtypes if hasattr(X, "iloc") else [])
    automatic = [at for at, dtype in dtypes if dtype == "category" and not dtype.ordered]
    if booster.pandas_categorical and len(positions) == len(booster.pandas_categorical):
        # Most likely LightGBM found these columns itself. Only the same frame can show otherwise.
        labels = [_plain_name(label) for label in getattr(X, "columns", [])]
        if sorted(labels) != sorted(booster.feature_name()):
            return {}
    if X is None and booster.pandas_categorical:
        return {}
    columns = _locate(positions, booster.feature_name(), X)
    if not automatic:
        if columns:
            write_setting(pair.fresh, "categorical_column", columns)
        return {}
    # A frame's category columns overrule the setting, but not the argument.
    return {} if columns == automatic else {keyword: columns}


def _locate(positions: Sequence[int], fitted_names: Sequence[str], X: Any) -> list[int]:
    """Return where columns of the fitted model's input stand in X, which may have another order."""
    if X is None:
        return list(positions)
    labels = {_plain_name(label): at for at, label in enumerate(getattr(X, "columns", []))}
    names = [_plain_name(name) for name in fitted_names]
    has_default_names = all(name in (f"{at}", f"Column_{at}") for at, name in enumerate(names))
    if not has_default_names and not labels.keys().isdisjoint(names):
        return sorted(labels[names[at]] for at in positions if names[at] in labels)
    if positions and X.shape[1] != len(names):
        raise ValueError(
            f"The model was fitted on {len(names)} columns, of which {list(positions)} were not "
            f"plain numbers, but would now get {X.shape[1]}. Pass an unfitted estimator, and name "
            "those columns in its settings or in params."
        )
    return list(positions)


def _plain_name(label: Any) -> str:
    # LightGBM stores names without spaces.
    return str(label).replace(" ", "_")


def _carry_early_stopping(pair: _Pair, params: Params) -> None:
    """Stop by the same rule if there are validation rows, and otherwise after as many rounds."""
    fitted, fresh = pair.fitted, pair.fresh
    library = boosting_library(fresh)
    if any(pair.keyword(name) in params for name in VALIDATION_DATA):
        if library == "catboost" and fitted.get_best_iteration() is not None:
            _carry_catboost_stopping_rule(pair, params)
    elif library == "lightgbm" and fitted.best_iteration_:
        write_setting(fresh, "n_estimators", fitted.best_iteration_)
    elif library == "xgboost" and hasattr(fitted, "best_iteration"):
        write_setting(fresh, "n_estimators", fitted.best_iteration + 1)
    elif library == "catboost" and fitted.get_best_iteration() is not None:
        write_setting(fresh, "iterations", fitted.tree_count_)
        # CatBoost would otherwise choose another rate for the new number of rounds.
        write_setting(fresh, "learning_rate", fitted.learning_rate_)


def _carry_catboost_stopping_rule(pair: _Pair, params: Params) -> None:
    recorded = pair.fitted.get_all_params()
    rule = {"use_best_model": recorded.get("use_best_model")}
    if recorded.get("od_type") == "Iter":
        rule["early_stopping_rounds"] = recorded["od_wait"]
    for name, value in rule.items():
        if pair.keyword(name) not in params and not read_setting(pair.fresh, name):
            write_setting(pair.fresh, name, value)
