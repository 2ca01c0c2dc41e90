"""Rankers in refits, and files with several rows for each query, patient or customer."""

import numpy as np
import pandas as pd
import permutant
import pytest
from catboost import CatBoostRanker
from lightgbm import LGBMRanker
from sklearn import clone, config_context
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from xgboost import XGBRanker

RANKERS = {
    "lightgbm": LGBMRanker(n_estimators=10, verbose=-1, n_jobs=1),
    "xgboost in a pipeline": make_pipeline(XGBRanker(n_estimators=10, n_jobs=1)),
    "catboost": CatBoostRanker(10, verbose=0, allow_writing_files=False, thread_count=1),
}


def queries(count):
    rng = np.random.default_rng(count)
    X = rng.normal(size=(10 * count, 3))
    relevance = np.digitize(X[:, 0] + 0.5 * rng.normal(size=len(X)), [0, 1, 2])
    return X, relevance, np.arange(len(X)) // 10


def fitted_ranker():
    X, y, _ = queries(50)
    return LGBMRanker(n_estimators=10, verbose=-1, n_jobs=1).fit(X, y, group=[10] * 50)


def patients(n_cases, seed=0):
    """Draw ten visits for each of 60 patients, the cases first. The first column tells them."""
    rng, groups = np.random.default_rng(seed), np.arange(600) // 10
    X, y = rng.normal(size=(60, 4))[groups] + 0.5 * rng.normal(size=(600, 4)), groups < n_cases
    X[:, 0] += 3 * y
    return X, y, groups


@pytest.mark.parametrize("name", RANKERS)
def test_refits_of_a_ranker_get_their_queries_from_rows_in_any_order(name):
    order = np.random.default_rng(0).permutation(600)
    X, y, groups = (each[order] for each in queries(60))
    found = permutant.cv_importance(RANKERS[name], X, y, groups=groups, random_state=0)
    assert found.scoring == "ndcg"
    assert found.interval()[0, 0] > 0.1 > found.interval()[1:, 1].max()


def test_a_ranker_gets_its_queries_under_the_alias_that_it_requests():
    X, y, groups = queries(60)
    with config_context(enable_metadata_routing=True):
        ranker = clone(RANKERS["lightgbm"]).set_fit_request(group="query_sizes")
        found = permutant.cv_importance(make_pipeline(ranker), X, y, groups=groups, random_state=0)
    assert found.interval()[0, 0] > 0.1


def test_max_samples_draws_whole_queries():
    X, y, groups = queries(600)
    whole, part = (
        permutant.importance(
            fitted_ranker(), X, y, groups=groups, max_samples=share, random_state=0
        )
        for share in (None, 0.2)
    )
    assert part.baseline_score == pytest.approx(whole.baseline_score, abs=0.04)
    assert part.importances_mean[0] == pytest.approx(whole.importances_mean[0], abs=0.04)


def test_a_ranker_has_a_report_without_its_training_queries():
    X, y, groups = queries(60)
    found = permutant.report(fitted_ranker(), X, y, groups=groups, train=queries(50)[:2])
    assert "pass train_groups" in " ".join(found.summary)


def test_the_refits_of_a_report_keep_training_groups_together(monkeypatch):
    seen, fit = [], KNeighborsRegressor.fit
    (X, _, groups), (train, _, _) = patients(0), patients(0, seed=1)
    X[:, 3] = train[:, 3] = groups
    model = KNeighborsRegressor().fit(train, train[:, 0])
    monkeypatch.setattr(
        KNeighborsRegressor, "fit", lambda self, X, y: seen.append(X[:, -1]) or fit(self, X, y)
    )
    keywords = {"groups": groups, "train": (train, train[:, 0]), "refits": True, "n_jobs": 1}
    keywords["features"] = [0]
    assert "pass train_groups" in " ".join(permutant.report(model, X, X[:, 0], **keywords).summary)
    assert not seen
    permutant.report(model, X, X[:, 0], train_groups=groups, **keywords)
    assert len(seen) == 26
    assert not any((np.unique(each, return_counts=True)[1] % 10).any() for each in seen)


def test_the_selector_finds_the_driver_in_a_file_of_cases_and_then_controls():
    X, y, _ = patients(20)
    selector = permutant.PermutationSelector(LogisticRegression(), random_state=0).fit(X, y)
    assert selector.get_support()[0]


@pytest.mark.parametrize(("n_cases", "has_interval"), [(4, False), (20, True)])
def test_a_class_in_a_handful_of_groups_has_no_interval(n_cases, has_interval):
    model = LogisticRegression().fit(*patients(20, seed=1)[:2])
    X, y, groups = patients(n_cases)
    found = permutant.importance(model, X, y, groups=groups, scoring="roc_auc", random_state=0)
    assert ("only 4 of 60 groups" not in str(found)) == has_interval


def test_a_column_is_not_the_target_for_having_its_name():
    sales = np.random.default_rng(0).normal(size=(500, 2))
    X = pd.DataFrame(sales, columns=["sales", "noise"])
    y = X["sales"] + np.random.default_rng(1).normal(size=500)
    assert y.name == "sales"
    assert "sales" in permutant.screen(Ridge().fit(X, y), X, y, random_state=0).selected
