"""The sentences of a report: each says only what was shown."""

import itertools
import pickle
import re

import claims
import numpy as np
import pandas as pd
import polars as pl
import pytest
from checks import friedman, halves
from permutant import importance, permutation_importance, report
from permutant._stats.chance import chance_of_share_difference, chance_of_shared_rows
from scipy import sparse, stats
from sklearn import metrics
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import (
    BaggingRegressor,
    ExtraTreesClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import train_test_split
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

X_TRAIN, Y_TRAIN, X, Y = friedman()


def summary(*arguments, **keywords):
    """Return the sentences as one text, after checking that they survive being stored."""
    result = report(*arguments, random_state=0, **keywords)
    assert pickle.loads(pickle.dumps(result)).summary == result.summary
    return " ".join(result.summary)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("design", claims.DESIGNS)
def test_sentences_on_real_columns(design):
    """Ten data sets catch a sentence that is often false. `make calibrate` measures the rates."""
    for sentence, outcomes in claims.outcomes(design, ["breast_cancer", "ames"], 5).items():
        assert outcomes.sum() <= 2 if sentence.startswith("false") else outcomes.sum() >= 7, (
            sentence
        )


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "balanced_accuracy", "accuracy"])
def test_a_perfect_model_beats_a_constant(scoring):
    X, y = load_wine(return_X_y=True)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    assert summary(model, X[::3], y[::3], scoring=scoring).startswith("The model beats a constant")


def test_the_three_ways_not_to_beat_a_constant():
    X, y = np.random.default_rng(0).normal(size=(2, 2000, 1))
    y = y[:, 0]
    assert summary(lambda X: X[:, 0], X, y).startswith("The model is no better than")
    assert summary(lambda X: X[:, 0] / 100, X, y).startswith("The model is little or no better")
    few = summary(lambda X: X[:, 0] / 4, X[:30], y[:30] + X[:30, 0] / 4)
    assert few.startswith("There is too little data to tell")
    assert "does not show that none matters" in few


def test_the_bound_on_the_gain_is_below_the_loss_of_the_constant():
    """A few rows give an interval that reaches beyond a perfect model."""
    bounds = []
    for seed in range(12):
        X, noise = np.random.default_rng(seed).normal(size=(2, 24, 1))
        y = X[:, 0] ** 3 + noise[:, 0]
        result = report(lambda X: X[:, 0] ** 3, X, y, random_state=0)
        said = re.search(r"likely below (\S+)\.", result.summary[0])
        assert not said or float(said[1]) < y.var()
        if result.summary[0].startswith("There is too little data"):
            bounds.append(result._parts.constant.largest_gain / y.var())
    assert max(bounds) > 1


def test_a_metric_that_fails_or_warns_for_a_constant():
    def inverse_spread(y, predicted):
        return metrics.r2_score(y, predicted) + 1e-9 / float(np.ptp(predicted))

    said = summary(Ridge().fit(X_TRAIN, Y_TRAIN), X, Y, scoring=metrics.make_scorer(inverse_spread))
    assert "was not compared with a constant" in said
    model = LogisticRegression().fit(X_TRAIN, np.median(Y) < Y_TRAIN)
    assert summary(model, X, np.median(Y) < Y, scoring="precision").startswith("The model beats")


def test_no_comparison_where_a_constant_is_perfect():
    model = LogisticRegression().fit(X_TRAIN, np.median(Y) < Y_TRAIN)
    said = summary(model, X, np.median(Y) < Y, scoring="recall")
    assert "was not compared with a constant" in said
    assert "no better" not in said


@pytest.mark.parametrize(
    ("metric", "sign", "keywords"),
    [
        (metrics.mean_pinball_loss, -1, {"alpha": 0.9}),
        (metrics.mean_absolute_percentage_error, -1, {}),
        (metrics.max_error, -1, {}),
    ],
)
def test_the_constant_number_is_the_best_one(metric, sign, keywords):
    y = np.exp(Y / Y.std())
    best = min(
        metric(y, np.full(len(y), each), **keywords) for each in [*y, np.ptp(y) / 2 + y.min()]
    )
    scoring = metrics.make_scorer(metric, greater_is_better=False, **keywords)
    found = report(Ridge().fit(X, y), X, y, scoring=scoring, random_state=0)
    assert found._parts.constant.score == pytest.approx(sign * best, rel=1e-3)


@pytest.mark.parametrize("scoring", ["f1_micro", "f1_macro", "accuracy"])
def test_the_constant_set_of_labels_is_the_best_one(scoring):
    y = (X[:, :3] > np.quantile(X[:, :3], 0.7, axis=0) * [1, 0.9, 1.3]).astype(int)
    scorer = metrics.get_scorer(scoring)
    best = max(
        scorer._score_func(y, np.tile(each, (len(y), 1)), **scorer._kwargs)
        for each in itertools.product([0, 1], repeat=3)
    )
    model = MultiOutputClassifier(LogisticRegression()).fit(X, y)
    found = report(model, X, y, scoring=scoring, random_state=0)
    assert found._parts.constant.score == pytest.approx(best)


def test_shifted_odds_are_named_with_the_unadjusted_score():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    X_train, y_train, X, y = halves(X, 2 * X[:, 0] + rng.logistic(size=4000) > 4)
    model = LogisticRegression(class_weight="balanced").fit(X_train, y_train)
    said, plain = summary(model, X, y), metrics.brier_score_loss(y, model.predict_proba(X)[:, 1])
    assert said.startswith(
        "The model beats a constant prediction. With its probabilities corrected"
    )
    assert f"Uncorrected, the Brier score is {plain:.3f}." in said


@pytest.mark.parametrize("seed", range(4))
def test_the_drivers_of_diabetes_are_not_called_memorised(seed):
    X_train, X, y_train, y = train_test_split(
        *load_diabetes(return_X_y=True, as_frame=True), random_state=seed
    )
    model = RandomForestRegressor(30, random_state=0).fit(X_train, y_train)
    said = report(model, X, y, train=(X_train, y_train), random_state=0).summary
    assert not claims.says(said, "memorised", "'bmi'", "'s5'")


@pytest.mark.parametrize("model", [LinearRegression(), RandomForestRegressor(10, random_state=0)])
@pytest.mark.parametrize("n_left", [0, 1])
def test_a_column_that_hardly_varies_on_new_rows_is_not_called_memorised(model, n_left):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=1200), "promo": (rng.random(1200) < 0.3) * 1.0})
    X.loc[800:, "promo"] = (np.arange(400) < n_left) * 1.0
    y = X.a + 2 * X.promo + rng.normal(size=1200)
    said = summary(model.fit(X[:800], y[:800]), X[800:], y[800:], train=(X[:800], y[:800]))
    assert "could not be tested there: 'promo'" in said
    assert "memorised" not in said


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_large_integers_are_compared_exactly(container):
    X = np.column_stack([1_700_000_000_000_000_000 + np.arange(200), np.zeros(200, np.int64)])
    y, rng = np.random.default_rng(0).normal(size=200), np.random.default_rng(1)
    X = X[rng.permutation(200)]

    def said(rows):
        train = container(X[:100]), y[:100]
        return summary(lambda X: np.zeros(X.shape[0]), container(X[rows]), y[rows], train=train)

    assert "also occur" not in said(slice(100, None))
    assert said(slice(80, None)).startswith("20 of the held-out rows also occur")


def test_the_chance_of_shared_rows_is_that_of_random_splits():
    rng = np.random.default_rng(0)
    rows = rng.zipf(1.2, 600) % 2000
    splits = [np.split(rng.permutation(rows), [200]) for _ in range(2000)]
    counts = np.array([np.isin(*each).sum() for each in splits])
    sizes, high = np.unique(rows, return_counts=True)[1], int(np.quantile(counts, 0.9))
    found = chance_of_shared_rows(high, sizes, 1 / 3)
    assert found == pytest.approx((counts >= high).mean(), abs=0.025)


def test_the_chance_of_two_shares_is_fishers():
    expected = 2 * stats.fisher_exact([[12, 188], [3, 397]], alternative="greater").pvalue
    assert chance_of_share_difference((0.06, 0.0075), (200, 400)) == pytest.approx(expected)


def test_a_part_that_fails_is_left_out():
    class Forest(Ridge):
        @property
        def feature_importances_(self):
            raise NotImplementedError("a secret")

    result = report(Forest().fit(X_TRAIN, Y_TRAIN), X, Y, train=(X_TRAIN, Y_TRAIN), random_state=0)
    assert "impurity" not in result.to_frame()
    assert claims.says(result.summary, "left out: the model's impurity importance (NotImplemented")
    assert "secret" not in result.to_html()


@pytest.mark.parametrize(("leak", "words"), [(0, "it never changed"), (0.5, "The model reads it")])
def test_the_target_among_the_columns(leak, words):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    X = pd.DataFrame({"a": a, "b": b, "target": 3 * a + b + 0.1 * noise})
    arguments = lambda X: (1 - leak) * (3 * X.a + X.b) + leak * X.target, X, X.target
    assert "The columns include the target itself, in 'target'" in summary(*arguments)
    assert words in summary(*arguments)
    result = report(*arguments, features={"all": list(X)}, random_state=0)
    assert result.conditional.partners == {"a": ["b"], "b": ["a"]}
    np.testing.assert_allclose(result.to_frame().off_support, [0, 0, np.nan], atol=0.02)


@pytest.mark.parametrize(
    ("model", "has_classes"),
    [
        (RandomForestRegressor(5, random_state=0), False),
        (make_pipeline(StandardScaler(), RandomForestClassifier(5, random_state=0)), True),
        (ExtraTreesClassifier(5, random_state=0), True),
        (BaggingRegressor(max_features=0.5, random_state=0), False),
        (DecisionTreeRegressor(max_depth=4), False),
    ],
)
def test_training_rows_are_recognised(model, has_classes):
    y, other = (each[:200] > np.median(Y) if has_classes else each[:200] for each in (Y_TRAIN, Y))
    said = summary(model.fit(X_TRAIN[:200], y), X_TRAIN[:200], y)
    assert said.startswith("These are the rows that the model was trained on")
    assert "clearly relies" not in said
    # The same design with new targets is held out too.
    for rows in (X[:200], X_TRAIN[:200]):
        assert "was trained on" not in summary(model, rows, other)


def test_the_report_says_what_it_assumes_and_when_errors_were_widened():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 20)
    X, noise = rng.normal(size=(100, 2))[groups], rng.normal(size=100)[groups]
    X += 0.3 * rng.normal(size=X.shape)
    arguments = lambda X: X[:, 0], X, X[:, 0] + noise
    assert "intervals were widened" in report(*arguments, random_state=0).to_html()
    assert "different groups are independent" in summary(*arguments, groups=groups)
    assert "assumes that the rows are new" in summary(*arguments, groups=False)


def test_y_with_the_labels_of_X_in_another_order():
    frame, y = pd.DataFrame(X), pd.Series(Y)
    model, shuffled = Ridge().fit(X_TRAIN, Y_TRAIN), y.sample(frac=1, random_state=0)
    for weights in (None, np.arange(len(y)) % 4):
        with pytest.raises(ValueError, match=r"another order.*y\.loc\[X\.index\]"):
            importance(model, frame, shuffled, sample_weight=weights, random_state=0)
    stale = importance(model, frame, y.set_axis(shuffled.index), random_state=0)
    expected = importance(model, frame, y, random_state=0)
    np.testing.assert_array_equal(stale.importances, expected.importances)
    permutation_importance(model, frame, shuffled, random_state=0)
