"""Each bad input gets one error that names the argument and the cause."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from checks import friedman
from installed import MAX_ERROR
from permutant import importance, permutation_importance
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, max_error, mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

X, Y = friedman(n_rows=80)[:2]
LABELS = np.where(Y > 14, "high", "low")
FRAME = pd.DataFrame(X, columns=["age", "income", "c", "d", "e", "f"])
RIDGE, LOGISTIC = Ridge().fit(X, Y), LogisticRegression().fit(X, LABELS)
UNFITTED = [
    *(Ridge(), RandomForestRegressor(), make_pipeline(StandardScaler(), Ridge())),
    *(lightgbm.LGBMRegressor(), xgboost.XGBClassifier(), catboost.CatBoostRegressor()),
]


def at_seven(values, value):
    return [value if at == 7 else each for at, each in enumerate(values)]


BAD_VALUES = [
    ({"y": at_seven(Y, np.nan)}, r"y is missing \(NaN\).*position 7"),
    ({"y": pd.array(at_seven(Y, None), "Float64")}, "y is missing"),
    ({"model": LOGISTIC, "y": at_seven(LABELS.tolist(), np.nan)}, "y is missing"),
    ({"model": LOGISTIC, "y": pl.Series(at_seven(LABELS.tolist(), None))}, "y is missing"),
    ({"y": Y[1:]}, "y has 39 rows, but X has 40"),
    ({"y": np.c_[Y, Y]}, "y has 2 column"),
    ({"y": None}, "y is None"),
    ({"X": X[:1], "y": Y[:1]}, "X needs at least two rows"),
    ({"X": X[:, :0]}, "X has no columns"),
    ({"X": X[:, 0]}, "X must have rows and columns"),
    ({"X": [[1, 2], [3]]}, "X must have rows and columns"),
    ({"X": np.ma.masked_less(X, 0.1)}, "X has masked values"),
    ({"X": X[:, :4]}, "X has 4 features"),
    *(({"model": model}, "is not fitted") for model in UNFITTED),
    ({"model": LOGISTIC, "y": ["low"] * 40, "scoring": "roc_auc"}, "y has only one class"),
    ({"model": LOGISTIC, "y": LABELS, "scoring": "f1"}, "pos_label=1"),
    (
        {"model": LinearSVC(dual="auto").fit(X, LABELS), "y": LABELS, "scoring": "neg_log_loss"},
        "predict_proba",
    ),
    ({"sample_weight": at_seven(np.ones(40), -1)}, "sample_weight is negative at position 7"),
    ({"sample_weight": at_seven(np.ones(40), np.nan)}, "sample_weight holds NaN"),
    ({"sample_weight": np.zeros(40)}, "sample_weight is zero"),
    ({"sample_weight": [1, 2]}, "sample_weight has shape"),
    ({"X": FRAME, "features": ["incme"]}, "features names 'incme'.*Did you mean 'income'"),
    ({"X": FRAME.set_axis(list("aabcde"), axis=1), "features": ["a"]}, r"positions \[0, 1\]"),
    ({"features": [6]}, "features has position 6"),
    ({"features": [1, 1]}, "features lists a column more than once"),
    ({"features": []}, "features is empty"),
    ({"features": {"none": []}}, "features has a group with no columns: 'none'"),
    ({"model": lambda X: np.where(X[:, 0] > 0.9, np.nan, 0.5)}, "non-finite predictions"),
    (
        {"model": lambda Z: np.where(np.isin(Z.sum(axis=1), X.sum(axis=1)), 0.5, np.inf)},
        "non-finite",
    ),
    ({"model": lambda X: 0.5}, "one prediction for each row"),
    ({"scoring": "acuracy"}, "scoring='acuracy' is not a known scorer"),
    ({"scoring": mean_squared_error}, "make_scorer"),
    ({"scoring": f1_score}, "make_scorer"),
    ({"scoring": lambda truth, predicted: 0}, "make_scorer"),
    ({"scoring": lambda model, X, y: np.nan}, "scoring '<lambda>' is not finite"),
    ({"scoring": []}, "scoring is empty"),
    ({"scoring": ["r2", "r2"]}, "scoring names a scorer twice"),
    ({"scoring": [make_scorer(max_error)]}, "dict of name to scorer"),
    ({"scoring": lambda model, X, y: 0, "engine": "linear"}, "engine='linear' cannot serve"),
    ({"engine": "trees"}, "engine='trees' cannot serve this model: Ridge runs on engine='linear'"),
    ({"engine": "gpu"}, "engine must be one of"),
    ({"progress": "yes"}, "progress must be one of"),
    ({"n_repeats": 0}, "n_repeats must be between"),
    ({"n_repeats": 10**9}, "n_repeats must be between"),
    ({"X": np.ones((40, 500)), "n_repeats": 10**6}, "Use fewer repeats"),
    ({"n_jobs": 0}, "n_jobs must not be 0"),
    ({"max_samples": 41}, "max_samples must be <= n_samples"),
    ({"max_samples": 1.5}, "max_samples as a share"),
    ({"max_samples": 0.01}, "fewer than the two rows"),
    ({"random_state": -1}, "random_state must be between"),
]
BAD_TYPES = [
    ({"model": "ridge"}, "must be a fitted model or a function"),
    ({"model": Ridge}, "Pass a fitted instance"),
    ({"X": None}, "X must be an array"),
    ({"X": pl.LazyFrame(X)}, "X is a lazy frame"),
    ({"y": "price"}, "y must hold a value for each row"),
    ({"sample_weight": ["heavy"] * 40}, "sample_weight must hold numbers"),
    (
        {"scoring": ["r2", MAX_ERROR], "sample_weight": np.ones(40)},
        f"'{MAX_ERROR}' does not take",
    ),
    ({"scoring": 3}, "scoring must be"),
    ({"scoring": lambda model, X, y: "good"}, "scoring '<lambda>' must return a number"),
    ({"features": "age"}, "features must be a list"),
    ({"features": [[0, 1]]}, "For groups, pass a dict"),
    ({"features": [True, False]}, "features takes names or positions"),
    ({"n_repeats": 2.5}, "n_repeats must be an integer"),
    ({"n_jobs": "all"}, "n_jobs must be an integer"),
    ({"max_samples": "half"}, "max_samples must be"),
    ({"random_state": "seed"}, "random_state must be"),
]
CASES = [(ValueError, *each) for each in BAD_VALUES] + [(TypeError, *each) for each in BAD_TYPES]


@pytest.mark.parametrize("function", [permutation_importance, importance])
@pytest.mark.parametrize(("kind", "changes", "message"), CASES, ids=[case[2] for case in CASES])
def test_bad_arguments(function, kind, changes, message):
    arguments = {"model": RIDGE, "X": X, "y": Y, **changes}
    with pytest.raises(kind, match=message):
        function(arguments.pop("model"), **arguments)


def test_labels_that_the_model_does_not_know():
    with pytest.raises(
        ValueError, match=r"y has the label 'HIGH', but the model's classes are \['high'"
    ):
        importance(LOGISTIC, X, np.where(Y > 14, "HIGH", "low"))


@pytest.mark.parametrize(
    "model",
    [Ridge(), HistGradientBoostingRegressor(min_samples_leaf=3), xgboost.XGBRegressor()],
    ids=lambda model: type(model).__name__,
)
def test_columns_in_another_order_are_named(model):
    with pytest.raises(ValueError, match=r"expects \['age', 'd'\] where X has \['d', 'age'\]"):
        importance(model.fit(FRAME, Y), FRAME[["d", "income", "c", "age", "e", "f"]], Y)


def test_an_unknown_instruction_set(monkeypatch):
    monkeypatch.setenv("PERMUTANT_SIMD", "mmx")
    with pytest.raises(ValueError, match="PERMUTANT_SIMD must be"):
        importance(RIDGE, X, Y)
