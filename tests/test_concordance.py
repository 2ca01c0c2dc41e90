import numpy as np
import oracle
import pytest
import xgboost
from checks import assert_as_sklearn, assert_close
from permutant import cv_importance, importance, permutation_importance, report
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def survival_data(n_rows=240, share_of_events=0.7):
    """Return rows with many tied times."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, 3)), np.empty(n_rows, [("event", bool), ("time", float)])
    y["time"] = np.ceil(9 * np.exp(0.5 * (rng.normal(size=n_rows) - X[:, 0] - 0.5 * X[:, 1])))
    y["event"] = rng.random(n_rows) < share_of_events
    return X, y


def by_all_pairs(y, risks, sample_weight=None):
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    times, events, gaps = y["time"], y["event"], risks[:, None] - risks
    is_first = (times[:, None] < times) | ((times[:, None] == times) & ~events)
    pairs = np.outer(weights * events, weights) * is_first
    return (pairs * np.where(np.abs(gaps) <= 1e-8, 0.5, gaps > 0)).sum() / pairs.sum()


RISKS = {
    "distinct": lambda X: X[:, 0] + 0.5 * X[:, 1],
    "tied": lambda X: np.round(X[:, 0] + 0.5 * X[:, 1]),
    "chains of near ties": lambda X: 3e-8 * (X[:, 0] + 0.5 * X[:, 1]),
}


@pytest.mark.parametrize("risk", RISKS.values(), ids=RISKS)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_index_counts_comparable_pairs(risk, is_weighted):
    X, y = survival_data()
    weights = np.arange(len(y)) % 4 * 0.7 if is_weighted else None
    result = permutation_importance(risk, X, y, sample_weight=weights, random_state=0)
    expected = oracle.permutation_importances(lambda X: by_all_pairs(y, risk(X), weights), X)
    assert_close(result.importances, expected)


@pytest.mark.parametrize(
    "rows", [{}, {"groups": np.arange(240) % 24}, {"sample_weight": 1 + np.arange(240) % 3}]
)
def test_errors_are_near_those_of_a_jackknife(rows):
    X, y = survival_data()
    scoring = {"ours": "concordance_index", "pairs": make_scorer(by_all_pairs)}
    ours, pairs = importance(
        RISKS["tied"], X, y, scoring=scoring, features=[0, 1], n_repeats=3, random_state=0, **rows
    ).values()
    assert_close(ours.importances_mean, pairs.importances_mean, 0.05)
    np.testing.assert_allclose(ours.standard_error, pairs.standard_error, rtol=0.3)


def test_y_as_fields_columns_or_signed_times():
    X, y = survival_data()
    times, events = y["time"], y["event"]
    expected = importance(RISKS["distinct"], X, y, random_state=0)
    assert expected.scoring == "concordance_index"
    for other in (np.c_[times, events], np.c_[events, times], np.where(events, times, -times)):
        found = importance(RISKS["distinct"], X, other, scoring="concordance_index", random_state=0)
        assert_close(found.importances, expected.importances)


def test_it_is_the_default_of_a_cox_booster():
    X, y = survival_data()
    signed = np.where(y["event"], y["time"], -y["time"])
    model = xgboost.XGBRegressor(objective="survival:cox", n_estimators=5, n_jobs=1).fit(X, signed)
    result = importance(model, X, signed, random_state=0)
    assert (result.scoring, result.engine) == ("concordance_index", "trees")
    assert result.baseline_score == pytest.approx(by_all_pairs(y, model.predict(X).astype(float)))
    assert "against 0.5" in str(report(model, X, signed, random_state=0))


@pytest.mark.filterwarnings("ignore")
def test_the_score_of_scikit_survival_in_both_directions():
    pytest.importorskip("sksurv")
    from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge
    from sksurv.svm import NaiveSurvivalSVM

    X, y = survival_data(100)
    y["event"][y["time"] == y["time"].max()] = False
    cox = make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis())
    for model in (cox, IPCRidge(), NaiveSurvivalSVM(random_state=0)):
        model.fit(X, y)
        result = importance(model, X, y, scoring="concordance_index")
        assert result.baseline_score == pytest.approx(model.score(X, y))
        assert importance(model, X, y).scoring == "concordance_index"
        assert_as_sklearn(model, X, y, result.engine)
    assert cv_importance(IPCRidge(), X, y, cv=3, random_state=0).top(1) == ["x0"]


def test_few_events_get_no_interval():
    X, y = survival_data(share_of_events=0.03)
    with pytest.warns(UserWarning, match="only 8 of 240 rows"):
        importance(RISKS["distinct"], X, y).interval()


def test_targets_without_an_index_are_refused():
    X, y = survival_data(share_of_events=0)
    with pytest.raises(ValueError, match="No scored row outlived"):
        importance(RISKS["distinct"], X, y)
    with pytest.raises(ValueError, match="needs a y with a time and an event"):
        importance(RISKS["distinct"], X, X[:, :2], scoring="concordance_index")
    with pytest.raises(ValueError, match="one risk a row"):
        importance(lambda X: X, X, y)
    y["time"][0] = np.nan
    with pytest.raises(ValueError, match="time that is missing"):
        importance(RISKS["distinct"], X, y)
