"""What stands around a model: pipelines, searches and other meta-estimators."""

from collections.abc import Callable
from dataclasses import dataclass

import imblearn.pipeline
import numpy as np
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.under_sampling import RandomUnderSampler
from permutant._compat import SKLEARN_VERSION
from scipy import sparse
from sklearn import ensemble, model_selection, preprocessing
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from .bare_boosters import fit_bare_booster
from .models import BINARY, CLASSES, LABEL_SETS, NUMBERS, OUTLIERS, OUTPUTS, SURVIVAL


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


def _add_product(X):
    values = X.toarray() if sparse.issparse(X) else np.asarray(X)
    return np.column_stack([values, values[:, 0] * values[:, -1]])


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
    preprocessing.FunctionTransformer(_add_product),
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
    methods = ["sigmoid", "isotonic", *["temperature"] * (SKLEARN_VERSION >= (1, 8))]
    return CalibratedClassifierCV(model, method=dice.pick(methods), cv=2, ensemble=dice.chance(0.5))


def _threshold(model, kinds, dice):
    if dice.chance(0.5):
        return model_selection.TunedThresholdClassifierCV(model, cv=2)
    return model_selection.FixedThresholdClassifier(model, threshold=dice.pick(["auto", 0.25]))


def _rounded_sinh(y):
    return np.sinh(y).round(3)


def _target_transform(model, kinds, dice):
    if dice.chance(0.4):
        scalers = [preprocessing.StandardScaler(), preprocessing.PowerTransformer()]
        return TransformedTargetRegressor(model, transformer=dice.pick(scalers))
    inverse = dice.pick([np.sinh, _rounded_sinh])
    return TransformedTargetRegressor(model, func=np.arcsinh, inverse_func=inverse)


def _members(model, dice):
    """Return the model with a tree, and at times with one that no native engine reads."""
    tree, dummy = (DecisionTreeRegressor, DummyRegressor)
    if is_classifier(model):
        tree, dummy = (DecisionTreeClassifier, DummyClassifier)
    members = [("drawn", model), ("tree", tree(random_state=0)), ("dummy", dummy())]
    return members[: dice.pick([2, 2, 3])]


def _voting(model, kinds, dice):
    if is_classifier(model):
        return ensemble.VotingClassifier(_members(model, dice), voting=dice.pick(["soft", "hard"]))
    return ensemble.VotingRegressor(_members(model, dice))


def _stacking(model, kinds, dice):
    kind, tree = ensemble.StackingRegressor, DecisionTreeRegressor
    if is_classifier(model):
        kind, tree = ensemble.StackingClassifier, DecisionTreeClassifier
    final = dice.pick([None, tree(max_depth=3, random_state=0)])
    return kind(_members(model, dice), final, cv=2, passthrough=dice.chance(0.4))


def _bagging(model, kinds, dice):
    kind = ensemble.BaggingClassifier if is_classifier(model) else ensemble.BaggingRegressor
    share, repeats = dice.pick([1.0, 0.8]), dice.chance(0.3)
    return kind(model, 2, max_features=share, bootstrap_features=repeats, random_state=0)


def _multi_output(model, kinds, dice):
    return (MultiOutputClassifier if is_classifier(model) else MultiOutputRegressor)(model)


def _one_vs_rest(model, kinds, dice):
    return OneVsRestClassifier(model)


def _balancing(model, kinds, dice):
    if dice.chance(0.5):
        return imblearn.pipeline.make_pipeline(RandomUnderSampler(random_state=0), model)
    return BalancedBaggingClassifier(model, 2, random_state=0)


def _nested(model, kinds, dice):
    """Put steps on either side of two wrappers."""
    for wrap in (
        dice.pick([_pipeline, _search]),
        dice.pick([_voting, _stacking]),
        _calibration if is_classifier(model) else _target_transform,
        _column_transformer,
    ):
        model = wrap(model, kinds, dice)
    return model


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
    "stacking": Wrapper(_stacking, tasks=NUMBERS + CLASSES),
    "bagging": Wrapper(_bagging, tasks=NUMBERS + CLASSES),
    "multi-output": Wrapper(_multi_output, tasks=OUTPUTS + LABEL_SETS, weight=3),
    "one-vs-rest": Wrapper(_one_vs_rest, tasks=CLASSES + LABEL_SETS),
    "balancing": Wrapper(_balancing, tasks=CLASSES),
    "nested": Wrapper(_nested, tasks=NUMBERS + CLASSES, imputes=True, encodes=True),
    "early stopping": Wrapper(fit=_fit_with_early_stopping, families=_BOOSTERS, weight=2),
    "bare booster": Wrapper(
        fit=fit_bare_booster, tasks=NUMBERS + CLASSES, families=_BOOSTERS, weight=5
    ),
}
if SKLEARN_VERSION >= (1, 5):
    WRAPPERS["threshold"] = Wrapper(_threshold, tasks=BINARY, weight=2)
