"""What stands around a model: pipelines, searches and other meta-estimators."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from .bare_boosters import fit_bare_booster
from .models import CLASSES, LABEL_SETS, NUMBERS, OUTLIERS, OUTPUTS, SURVIVAL


def _fit(model, X, y):
    return model.fit(X, y)


@dataclass(frozen=True)
class Wrapper:
    build: Callable = lambda model, kinds, dice: model
    """Takes the unfitted model, the kind of each column by its name or position, and the dice."""
    fit: Callable = _fit
    tasks: tuple[str, ...] = NUMBERS + OUTPUTS + CLASSES + LABEL_SETS + OUTLIERS + SURVIVAL
    families: tuple[str, ...] | None = None
    """The only ones that it suits, if not all."""
    imputes: bool = False
    encodes: bool = False
    weight: int = 1
    """How often it is drawn, next to the others."""


_STEPS = [
    preprocessing.StandardScaler(),
    preprocessing.StandardScaler(with_mean=False),
    preprocessing.MinMaxScaler(clip=True),
    preprocessing.MaxAbsScaler(),
    preprocessing.RobustScaler(),
    preprocessing.QuantileTransformer(n_quantiles=20),
    preprocessing.Binarizer(threshold=0.5),
    preprocessing.KBinsDiscretizer(3, strategy="uniform"),
    preprocessing.SplineTransformer(n_knots=3, degree=2),
    preprocessing.FunctionTransformer(np.tanh),
    VarianceThreshold(0.15),
    SelectKBest(k=2),
    make_union(preprocessing.MaxAbsScaler(), preprocessing.Binarizer()),
    # These mix columns.
    preprocessing.Normalizer(),
    preprocessing.PolynomialFeatures(interaction_only=True),
    PCA(2, random_state=0),
]
_IMPUTERS = [
    SimpleImputer(),
    SimpleImputer(strategy="median", add_indicator=True),
    SimpleImputer(strategy="constant", fill_value=-1),
]
_ENCODERS = [
    preprocessing.OneHotEncoder(),
    preprocessing.OneHotEncoder(handle_unknown="ignore", drop="first", sparse_output=False),
    preprocessing.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3),
    preprocessing.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    ),
    preprocessing.TargetEncoder(),
]


def _pipeline(model, kinds, dice):
    step = clone(dice.pick(_STEPS))
    if dice.chance(0.2):
        step.set_output(transform="pandas")
    return make_pipeline(step, model)


def _imputing_pipeline(model, kinds, dice):
    return make_pipeline(clone(dice.pick(_IMPUTERS)), clone(dice.pick(_STEPS)), model)


def _column_transformer(model, kinds, dice):
    categories = [key for key, kind in kinds.items() if kind == "category"]
    numbers = [key for key, kind in kinds.items() if kind != "category"]
    steps = make_column_transformer(
        (make_pipeline(clone(dice.pick(_IMPUTERS)), clone(dice.pick(_STEPS))), numbers[:0:-1]),
        (clone(dice.pick(_ENCODERS)), categories),
        # One column may feed two branches.
        (SimpleImputer(), numbers[1 : dice.pick([1, 2])]),
        remainder=dice.pick(["passthrough", "passthrough", "drop"]),
        sparse_threshold=dice.pick([0, 1]),
    )
    return make_pipeline(steps, model)


def _search(model, kinds, dice):
    metric = "balanced_accuracy" if is_classifier(model) else "neg_mean_absolute_error"
    return GridSearchCV(model, {}, scoring=dice.pick([None, metric]), cv=2, error_score="raise")


def _searched_pipeline(model, kinds, dice):
    return _search(_column_transformer(model, kinds, dice), kinds, dice)


def _calibration(model, kinds, dice):
    return CalibratedClassifierCV(model, method=dice.pick(["sigmoid", "isotonic"]), cv=2)


def _target_transform(model, kinds, dice):
    return TransformedTargetRegressor(model, func=np.arcsinh, inverse_func=np.sinh)


def _voting(model, kinds, dice):
    if is_classifier(model):
        members = [("drawn", model), ("tree", DecisionTreeClassifier(random_state=0))]
        return VotingClassifier(members, voting=dice.pick(["soft", "hard"]))
    return VotingRegressor([("drawn", model), ("tree", DecisionTreeRegressor(random_state=0))])


def _fit_with_early_stopping(model, X, y):
    # LightGBM can crash on a validation set in CSC format.
    X = X.tocsr() if sparse.issparse(X) else X
    # Targets in reverse order make the later rounds look worse than the first.
    model.set_params(early_stopping_rounds=2)
    quiet = {} if type(model).__name__.startswith("LGBM") else {"verbose": False}
    return model.fit(X, y, eval_set=[(X, y[::-1].copy())], **quiet)


_BOOSTERS = ("LightGBM", "XGBoost", "CatBoost")

WRAPPERS = {
    "none": Wrapper(weight=7),
    "pipeline": Wrapper(_pipeline, weight=2),
    "imputing pipeline": Wrapper(_imputing_pipeline, imputes=True),
    "column transformer": Wrapper(_column_transformer, imputes=True, encodes=True, weight=3),
    "search": Wrapper(_search),
    "searched pipeline": Wrapper(_searched_pipeline, imputes=True, encodes=True),
    "calibration": Wrapper(_calibration, tasks=CLASSES),
    "target transform": Wrapper(_target_transform, tasks=NUMBERS + OUTPUTS),
    "voting": Wrapper(_voting, tasks=NUMBERS + CLASSES),
    "early stopping": Wrapper(fit=_fit_with_early_stopping, families=_BOOSTERS, weight=2),
    "bare booster": Wrapper(
        fit=fit_bare_booster, tasks=NUMBERS + CLASSES, families=_BOOSTERS, weight=5
    ),
}
