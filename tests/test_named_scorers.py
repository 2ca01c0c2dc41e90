"""Every named scorer in Rust: scikit-learn's numbers, and errors that agree with its slopes."""

import numpy as np
import permutant._evaluate.runners
import pytest
from checks import assert_as_sklearn, assert_close, friedman
from installed import MAX_ERROR
from permutant import cv_importance, importance, oob_importance
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

OF_CLUSTERS = ("mutual_info", "rand_score", "completeness", "homogeneity", "fowlkes", "v_measure")
NAMES = [name for name in get_scorer_names() if not any(part in name for part in OF_CLUSTERS)]
WEIGHTS = np.random.default_rng(0).integers(4, size=300) * 0.7
TASKS = ("numbers", "two classes", "four classes", "several labels")


def task_of(name):
    if any(part in name for part in ("error", "deviance", "variance", "r2")):
        return "numbers"
    if name.endswith("_samples"):
        return "several labels"
    is_multiclass = any(part in name for part in ("_ov", "top_k", "macro", "micro", "weighted"))
    return "four classes" if is_multiclass else "two classes"


def takes_weights(name):
    return not any(part in name for part in ("max_error", "likelihood", "_ovo"))


def fitted(task):
    X_train, y_train, X, y = friedman({"two classes": 2, "four classes": 4}.get(task, 0))
    if task == "several labels":
        y_train, y = (
            np.c_[own > 12, own > 16, at[:, 0] > 0.8] * 1
            for at, own in [(X_train, y_train), (X, y)]
        )
    kind = RandomForestRegressor if task == "numbers" else RandomForestClassifier
    return kind(9, min_samples_leaf=3, random_state=0).fit(X_train, y_train), X, y


def scorers_of(task):
    names = [name for name in NAMES if task_of(name) == task]
    if task == "four classes":
        names += [
            name
            for name in NAMES
            if name == "matthews_corrcoef" or "d2_log" in name or "d2_brier" in name
        ]
    if task == "several labels":
        names += [
            name
            for name in NAMES
            if name.endswith(("macro", "micro", "f1_weighted", "jaccard_weighted"))
        ]
    scorers = {name: get_scorer(name) for name in names}
    if task == "numbers":
        scorers["pinball"] = make_scorer(metrics.d2_pinball_score, alpha=0.8)
        scorers["d2"] = make_scorer(metrics.d2_tweedie_score, power=1)
        scorers["tweedie"] = make_scorer(
            metrics.mean_tweedie_deviance, power=1.5, greater_is_better=False
        )
    return scorers


@pytest.fixture
def only_rust(monkeypatch):
    monkeypatch.setattr(permutant._evaluate.runners, "start_collecting", None)


pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")


@pytest.mark.usefixtures("only_rust")
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_scikit_learns_numbers(task, weights):
    scoring = scorers_of(task)
    if weights is not None:
        scoring = {name: each for name, each in scoring.items() if takes_weights(name)}
        if metrics.median_absolute_error([0, 0], [0, 1], sample_weight=[1, 1]) == 0:
            scoring.pop("neg_median_absolute_error", None)
    assert_as_sklearn(*fitted(task), "trees", scoring=scoring, sample_weight=weights, n_repeats=1)


@pytest.mark.parametrize("task", TASKS)
def test_the_influence_of_a_group_is_the_effect_of_more_such_rows(task):
    model, X, y = fitted(task)
    rough = ("neg_median_absolute_error", MAX_ERROR)
    scoring = {name: each for name, each in scorers_of(task).items() if name not in rough}
    groups = np.arange(len(y)) % 6
    results = importance(model, X, y, scoring=scoring, features=[3], groups=groups, n_repeats=1)
    for name, scorer in scoring.items():
        predictions = getattr(
            model, "predict" if scorer._response_method == "predict" else "predict_proba"
        )(X)
        predictions = (
            predictions[:, 1] if task == "two classes" and predictions.ndim == 2 else predictions
        )

        def score(rows, scorer=scorer, predictions=predictions):
            return scorer._sign * scorer._score_func(y[rows], predictions[rows], **scorer._kwargs)

        # Beside nine copies of all rows, one more copy of a group is a small step.
        copies = np.tile(np.arange(len(y)), 9)
        added = [score(np.r_[copies, np.flatnonzero(groups == at)]) for at in range(6)]
        found = results[name]._answer.estimate.baseline.by_label[1].baseline
        assert_close(found, (np.array(added) - score(copies)) * (9 + 1 / 6), 0.05)


@pytest.mark.usefixtures("only_rust")
def test_several_outputs():
    X_train, y_train, X, y = friedman()
    model = Ridge().fit(X_train, np.c_[y_train, y_train**2 / 9 + 30])
    scoring = [
        "explained_variance",
        "neg_median_absolute_error",
        "neg_mean_absolute_percentage_error",
    ]
    assert_as_sklearn(model, X, np.c_[y, y**2 / 9 + 30], "linear", scoring=scoring)


@pytest.mark.usefixtures("only_rust")
@pytest.mark.parametrize("power", [0, 1, 1.5, 2, 3])
def test_the_own_score_of_a_generalised_linear_model(power):
    X_train, y_train, X, y = friedman()
    model = TweedieRegressor(power=power, alpha=1e-3).fit(X_train, y_train)
    assert_as_sklearn(model, X, y, "linear")


def test_a_swap_that_leaves_the_domain_of_a_deviance_is_an_error():
    x = np.random.default_rng(0).normal(size=100)
    with pytest.raises(ValueError, match="zero or less for a deviance"):
        importance(
            lambda X: 0.1 + X[:, 0] - X[:, 1],
            np.c_[x, x],
            np.ones(100),
            scoring="neg_mean_poisson_deviance",
        )


def test_the_error_of_a_median_is_that_of_its_density():
    rng, n_rows = np.random.default_rng(0), 40_000
    X = rng.normal(size=(n_rows, 1))
    y = X[:, 0] + rng.uniform(-4, 4, n_rows)
    result = importance(lambda X: X[:, 0], X, y, scoring="neg_median_absolute_error")
    # Sizes are uniform up to four, so their density is a quarter.
    error = result._answer.estimate.baseline.spread.errors[0]
    assert error == pytest.approx(0.5 / 0.25 / np.sqrt(n_rows), rel=0.15)


def test_the_largest_error_has_no_interval():
    result = importance(*fitted("numbers"), scoring=MAX_ERROR)
    with pytest.warns(UserWarning, match="a single row decides"):
        assert np.isnan(result.interval()).all()


@pytest.mark.usefixtures("only_rust")
def test_metrics_without_weights_score_some_of_the_rows():
    X, y = friedman(2)[:2]
    forest = RandomForestClassifier(3, random_state=0).fit(X, y)
    found = oob_importance(forest, X, y, scoring="positive_likelihood_ratio", random_state=0)
    expected = []
    for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.arange(len(y)), drawn)
        expected.append(metrics.class_likelihood_ratios(y[rows], tree.predict(X[rows]))[0])
    assert found.baseline_score == pytest.approx(np.mean(expected))
    X, y = friedman(3)[:2]
    groups = np.arange(len(y)) % 30
    folds = cv_importance(LogisticRegression(), X, y, scoring="roc_auc_ovo", groups=groups, cv=3)
    assert folds.top(1) == ["x3"]
