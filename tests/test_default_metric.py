"""Without `scoring`, the metric fits what the model predicts."""

import lightgbm
import numpy as np
import permutant
import pytest
import statsmodels.api as sm
import xgboost
from catboost import CatBoost, CatBoostRegressor
from checks import assert_close
from scipy import optimize
from scipy.special import expit, softmax
from sklearn import ensemble, linear_model, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import make_scorer, mean_pinball_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import RegressorChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

CATBOOST = {"iterations": 20, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
LIGHTGBM = {"n_estimators": 20, "verbose": -1, "n_jobs": 1}


def spread_data(n_rows=600):
    """Return X and y. The first column moves the mean of y, and the second its spread."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    return X, X[:, 0] + np.exp(0.7 * X[:, 1]) * rng.normal(size=n_rows)


def rare_labels(seed, n_rows, n_classes=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    logits = np.column_stack([np.zeros(n_rows), X[:, 0] - 0.5 * X[:, 1] - 3, X[:, 1] - 2])
    return X, (logits + rng.gumbel(size=logits.shape))[:, :n_classes].argmax(axis=1)


def assert_default_is(scoring, model, X, y, tolerance=1e-6):
    found = permutant.importance(model, X, y, random_state=0)
    expected = permutant.importance(model, X, y, scoring=scoring, random_state=0)
    assert_close(found.importances, expected.importances, tolerance)
    assert found.baseline_score == pytest.approx(expected.baseline_score, rel=tolerance)
    return found


def pinball(levels):
    def score(model, X, y):
        errors = y[:, np.newaxis] - model.predict(X).reshape(len(y), -1)
        return -np.maximum(errors * levels, errors * (np.array(levels) - 1)).mean()

    return score


def boosted(level):
    return ensemble.GradientBoostingRegressor(loss="quantile", alpha=level, n_estimators=20)


@pytest.mark.parametrize(
    ("model", "levels"),
    [
        (boosted(0.8), [0.8]),
        (ensemble.HistGradientBoostingRegressor(loss="quantile", quantile=0.1), [0.1]),
        (ensemble.HistGradientBoostingRegressor(loss="absolute_error"), [0.5]),
        (linear_model.QuantileRegressor(quantile=0.7, alpha=0, solver="highs"), [0.7]),
        (lightgbm.LGBMRegressor(objective="quantile", **LIGHTGBM), [0.9]),
        (lightgbm.LGBMRegressor(objective="mae", **LIGHTGBM), [0.5]),
        (xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.2), [0.2]),
        (
            xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]),
            [0.1, 0.9],
        ),
        (CatBoostRegressor(loss_function="Quantile:alpha=0.75", **CATBOOST), [0.75]),
        (CatBoostRegressor(loss_function="MultiQuantile:alpha=0.3,0.6", **CATBOOST), [0.3, 0.6]),
        (make_pipeline(StandardScaler(), boosted(0.8)), [0.8]),
        (GridSearchCV(boosted(0.5), {"alpha": [0.8]}, cv=2), [0.8]),
        (ensemble.BaggingRegressor(boosted(0.8), n_estimators=2), [0.8]),
        (
            TransformedTargetRegressor(boosted(0.8), func=np.negative, inverse_func=np.negative),
            [0.2],
        ),
    ],
)
def test_quantile_models_get_the_pinball_loss_at_their_levels(model, levels):
    X, y = spread_data()
    found = assert_default_is(pinball(levels), model.fit(X, y), X, y, 1e-4)
    assert found.scoring == "neg_mean_pinball_loss"


def test_bare_quantile_models_get_it_too():
    X, y = spread_data()
    settings = {"objective": "quantile", "alpha": 0.3, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y), 10)
    assert_default_is(pinball([0.3]), booster, X, y)
    assert_default_is(pinball([0.3]), lightgbm.Booster(model_str=booster.model_to_string()), X, y)
    assert_default_is(pinball([0.3]), sm.QuantReg(y, X).fit(q=0.3), X, y)


def test_refits_of_a_quantile_model_get_the_pinball_loss():
    X, y = spread_data()
    scoring = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    found, expected = (
        permutant.cv_importance(boosted(0.9), X, y, cv=2, scoring=each, random_state=0)
        for each in (None, scoring)
    )
    assert_close(found.importances, expected.importances)


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        (lightgbm.LGBMRanker(**LIGHTGBM), {"group": [10] * 60}),
        (xgboost.XGBRanker(n_estimators=5), {"qid": np.arange(600) // 10}),
        (CatBoost({"loss_function": "YetiRank", **CATBOOST}), {"group_id": np.arange(600) // 10}),
        (CatBoost({"loss_function": "Poisson", **CATBOOST}), {}),
    ],
)
def test_a_model_that_no_default_fits_asks_for_scoring(model, arguments):
    X, y = spread_data()
    grades = 1 + np.digitize(y, [0, 1])
    model.fit(X, grades, **arguments)
    with pytest.raises(ValueError, match=r"No default metric fits.*Pass scoring"):
        permutant.importance(model, X, grades)


@pytest.mark.parametrize("as_columns", [False, True])
def test_logits_of_two_classes_get_roc_auc(as_columns):
    X, y = rare_labels(0, 1000)

    def margin(X):
        return X[:, 0] - X[:, 1] - 3

    def logits(X):
        return np.column_stack([X[:, 1] + 3, X[:, 0]]) if as_columns else margin(X)

    found = assert_default_is(lambda _, X, y: roc_auc_score(y, margin(X)), logits, X, y)
    assert found.scoring == "roc_auc"


def test_a_classifier_that_gives_raw_scores_gets_roc_auc():
    X, y = rare_labels(0, 1000)
    model = xgboost.XGBClassifier(objective="binary:logitraw", n_estimators=5).fit(X, y)

    def auc(model, X, y):
        return roc_auc_score(y, model.predict(X, output_margin=True))

    assert_default_is(auc, model, X, y)


@pytest.mark.parametrize("link", [lambda scores: scores, lambda scores: softmax(scores, axis=1)])
@pytest.mark.parametrize("labels", [np.arange(3), np.array(["a", "b", "c"])])
def test_a_function_of_several_classes_gets_the_brier_score(link, labels):
    X, y = rare_labels(0, 1000, 3)

    def logits(X):
        return np.column_stack([np.zeros(len(X)), X[:, 0] - 0.5 * X[:, 1] - 3, X[:, 1] - 2])

    def brier(_, X, y):
        return (
            -((softmax(logits(X), axis=1) - (y[:, np.newaxis] == labels)) ** 2).sum(axis=1).mean()
        )

    found = assert_default_is(brier, lambda X: link(logits(X)), X, labels[y])
    assert found.scoring == "neg_brier_score"


def test_a_regression_on_two_values_keeps_squared_error():
    X, y = rare_labels(0, 1000)
    predict = linear_model.LinearRegression().fit(X, y).predict
    assert_default_is("neg_mean_squared_error", lambda X: predict(X), X, y)


@pytest.mark.parametrize(
    "model", [ensemble.IsolationForest(n_estimators=20, random_state=0), svm.OneClassSVM()]
)
@pytest.mark.parametrize("labels", [(1, -1), (0, 1), (False, True)])
def test_outlier_detectors_get_the_auc_of_their_scores(model, labels):
    X = np.random.default_rng(0).normal(size=(400, 3))
    X[:40, 0] += 5
    y = np.where(np.arange(400) < 40, labels[1], labels[0])

    def auc(model, X, y):
        return roc_auc_score(y == labels[1], -model.decision_function(X))

    found = assert_default_is(auc, model.fit(X[40:]), X, y)
    assert found.baseline_score > 0.9
    assert found.top(1) == ["x0"]
    assert found.engine == "trees" or isinstance(model, svm.OneClassSVM)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("engine", ["auto", "callback"])
def test_shifted_odds_are_undone_by_factors_that_restore_the_shares(n_classes, engine):
    X, y = rare_labels(0, 3000, n_classes)
    weights = np.random.default_rng(1).uniform(0.5, 1.5, len(y))
    model = linear_model.LogisticRegression(class_weight="balanced").fit(X, y)
    one_hot = np.eye(n_classes)

    def corrected(X, logs):
        return softmax(model.predict_log_proba(X) + np.append(0, logs), axis=1)

    def gap(logs):
        return np.average(corrected(X, logs) - one_hot[y], axis=0, weights=weights)[1:]

    logs = optimize.root(gap, np.zeros(n_classes - 1), tol=1e-12).x

    def brier(_, X, y, sample_weight):
        losses = ((corrected(X, logs) - one_hot[y]) ** 2).sum(axis=1)
        return -np.average(losses, weights=sample_weight) / (2 if n_classes == 2 else 1)

    found, expected = (
        permutant.importance(
            model, X, y, scoring=scoring, sample_weight=weights, random_state=0, engine=engine
        )
        for scoring in (None, brier)
    )
    assert_close(found.importances, expected.importances, 1e-7)


def test_shifted_odds_in_single_precision_are_undone_and_shown():
    X, y = rare_labels(0, 3000, 3)
    weights = 1 / np.bincount(y)[y] * 1000
    model = xgboost.XGBClassifier(n_estimators=20, max_depth=2).fit(X, y, sample_weight=weights)
    result, probabilities = permutant.importance(model, X, y), model.predict_proba(X)
    corrected = probabilities / result.odds_shift
    corrected /= corrected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(corrected.mean(axis=0), np.bincount(y) / len(y), rtol=1e-5)
    plain = -((probabilities - np.eye(3)[y]) ** 2).sum(axis=1).mean()
    assert result.unadjusted_score == pytest.approx(plain, rel=1e-5)
    assert "shifted class odds undone" in " ".join(repr(result).split())


def test_drift_sees_a_breakage_that_new_factors_would_hide(tmp_path):
    model = linear_model.LogisticRegression(class_weight="balanced").fit(*rare_labels(0, 5000))
    (X, y), later = rare_labels(1, 5000), rare_labels(2, 5000)
    permutant.importance(model, X, y).save(tmp_path / "before.json")
    before = permutant.load(tmp_path / "before.json")
    assert permutant.drift(before, permutant.importance(model, *later)).causes == {}
    broken = permutant.drift(before, permutant.importance(model, later[0] + [1, 0, 0], later[1]))
    assert broken.baseline_p_value < 1e-6
    assert broken.baseline_before == before.unadjusted_score
    assert list(broken.causes) == ["class odds"]


def test_drift_names_the_scoring_that_makes_two_defaults_comparable():
    X, y = spread_data()
    runs = [permutant.importance(boosted(level).fit(X, y), X, y) for level in (0.8, 0.9)]
    with pytest.raises(ValueError, match=r"scoring=make_scorer\(mean_pinball_loss, alpha=0.8,"):
        permutant.drift(*runs)


def test_unshifted_odds_and_a_named_metric_are_left_alone():
    X, y = rare_labels(0, 3000)
    plain = linear_model.LogisticRegression().fit(X, y)
    assert_default_is("neg_brier_score", plain, X, y, 1e-12)
    weighted = linear_model.LogisticRegression(class_weight="balanced").fit(X, y)
    named = permutant.importance(weighted, X, y, scoring="neg_brier_score")
    assert -named.baseline_score == pytest.approx(
        np.mean((weighted.predict_proba(X)[:, 1] - y) ** 2)
    )


def test_a_protective_feature_of_a_weighted_model_is_above_zero():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=10_000)
    X = np.column_stack([risk, rng.random(10_000) < expit(-1 - 1.5 * risk)])
    y = rng.random(10_000) < expit(X @ [1, -1.5] - 2.5)
    model = linear_model.LogisticRegression(class_weight="balanced").fit(X, y)
    assert permutant.importance(model, X, y, scoring="neg_brier_score").importances_mean[1] < 0
    assert permutant.importance(model, X, y, random_state=0).interval()[1, 0] > 0


@pytest.mark.parametrize("n_classes", [2, 3])
def test_errors_allow_for_the_fitted_factors(n_classes):
    model = linear_model.LogisticRegression(class_weight="balanced")
    model.fit(*rare_labels(1000, 5000, n_classes))
    runs = [
        permutant.importance(model, *rare_labels(seed, 3000, n_classes), random_state=seed)
        for seed in range(300)
    ]
    spread = np.std([run.importances_mean[0] for run in runs])
    assert np.mean([run.standard_error[0] for run in runs]) == pytest.approx(spread, rel=0.1)


@pytest.mark.parametrize("method", [permutant.cv_importance, permutant.refit_importance])
def test_folds_that_are_too_small_to_show_a_shift_share_one_verdict(method):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(1000, 4))
    y = 2 * X[:, 0] + X[:, 1] + rng.normal(size=1000) > 3.8
    weighted, plain = (
        method(linear_model.LogisticRegression(class_weight=weights), X, y, cv=10, random_state=0)
        for weights in ("balanced", None)
    )
    assert weighted.odds_shift > 5
    assert plain.odds_shift is None
    np.testing.assert_allclose(weighted.importances_mean, plain.importances_mean, atol=0.008)


def test_the_order_of_the_models_never_decides_the_metric_of_a_range():
    X, y = np.random.default_rng(0).normal(size=(2, 100, 1))
    models = [
        linear_model.QuantileRegressor(quantile=level).fit(X, y[:, 0]) for level in (0.5, 0.9)
    ]
    with pytest.raises(ValueError, match=r"at 0.5 for models\[0\].*at 0.9 for.*Pass scoring"):
        permutant.reliance_range(models, X, y[:, 0])


def test_a_quantile_model_is_known_by_its_method_in_a_chain_and_from_a_string():
    X, y = np.random.default_rng(0).normal(size=(2, 100, 2))
    model = lightgbm.LGBMRegressor(objective="quantile", alpha=0.2, n_estimators=3, verbose=-1)
    chain = RegressorChain(model).fit(X, y)
    booster = lightgbm.Booster(model_str=model.fit(X, y[:, 0]).booster_.model_to_string())
    for each, target in [(model.predict, y[:, 0]), (booster, y[:, 0]), (chain, y)]:
        predicted = getattr(each, "predict", each)(X)
        expected = -mean_pinball_loss(target, predicted, alpha=0.2)
        assert permutant.importance(each, X, target).baseline_score == pytest.approx(expected)
