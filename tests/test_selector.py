"""The selector, alone and among scikit-learn's tools."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import real_data
import sensors
from lightgbm import LGBMRegressor
from permutant import PermutationSelector, importance, load
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectFdr, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneGroupOut, RepeatedKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

pytestmark = pytest.mark.filterwarnings(
    # LightGBM 4.5 is older than scikit-learn 1.6, which warns of it.
    "ignore:.*_more_tags:DeprecationWarning",
    "ignore:'force_all_finite' was renamed:FutureWarning",
)

X, Y = sensors.twelve_sensors()
STRONG_AND_WEAK = [True] * 8 + [False] * 4


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()])
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(model):
    check_estimator(PermutationSelector(model, random_state=0))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_twelve_sensors(container):
    model = sensors.forest(4, 10) if container is np.asarray else Ridge()
    selector = PermutationSelector(model, fdr=0.001, random_state=0).fit(container(X), Y)
    assert selector.get_support().tolist() == STRONG_AND_WEAK
    assert type(selector.transform(container(X))) is type(container(X))
    np.testing.assert_allclose(selector.feature_importances_, np.repeat([7.6, 0.9, 0], 4), atol=0.6)
    assert selector.screening_.to_frame().fold_share.tolist() == [1, 1, 0]


def test_a_pure_interaction():
    rng = np.random.default_rng(0)
    X = rng.choice([-1.0, 1.0], size=(1000, 20))
    y = X[:, 3] * X[:, 11] + rng.normal(0, 0.5, 1000)
    model = LGBMRegressor(verbose=-1, n_jobs=1)
    found = PermutationSelector(model, fdr=0.05, random_state=0).fit(X, y)
    assert found.get_support(indices=True).tolist() == [3, 11]
    assert not SelectFdr(f_regression).fit(X, y).get_support().any()


def test_no_row_is_tested_by_a_model_that_saw_it():
    # On its own training rows, this model reproduces y from any column.
    y = np.random.default_rng(0).normal(size=len(Y))
    selector = PermutationSelector(KNeighborsRegressor(1), fdr=0.01, random_state=0)
    with pytest.warns(UserWarning, match="Nothing was selected"):
        assert not selector.fit(X, y).get_support().any()


@pytest.mark.parametrize("rows", [{"groups": np.arange(4000) % 50}, {"time": np.arange(4000)}])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_folds_that_split_dependent_rows_are_warned_of(rows):
    selector = PermutationSelector(Ridge(), cv=KFold(shuffle=True), random_state=0)
    with pytest.warns(UserWarning, match="false discovery rate may not hold"):
        selector.fit(X, Y, **rows)


def test_a_column_of_the_group_is_untested_in_folds_of_one_group():
    rng, site = np.random.default_rng(0), np.repeat(np.arange(10), 80)
    frame = pd.DataFrame({"altitude": rng.normal(size=10)[site], "rain": rng.normal(size=800)})
    y = 3 * frame.altitude + frame.rain + 0.3 * rng.normal(size=800)
    selector = PermutationSelector(Ridge(), cv=LeaveOneGroupOut(), random_state=0)
    with pytest.warns(UserWarning, match="'altitude' could not be tested, and may matter"):
        found = selector.fit(frame, y, groups=site).screening_
    assert (found.selected, found.untested) == (["rain"], ["altitude"])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"max_features": 1}, [1, 0, 0]),
        ({"max_features": 3}, [2, 1, 0]),
        ({"max_features": 7}, [4, 3, 0]),
        ({"max_features": 99}, [4, 4, 0]),
        ({"max_features": 2, "fdr": None}, [1, 1, 0]),
    ],
)
def test_clusters_take_turns_under_the_cap(settings, expected):
    selector = PermutationSelector(Ridge(), random_state=0, **settings).fit(X, Y)
    assert selector.get_support().reshape(3, 4).sum(axis=1).tolist() == expected
    assert len(selector.screening_.selected_clusters) == np.count_nonzero(expected)
    assert ("no guarantee" in selector.screening_.guarantee) == ("fdr" in settings)


def test_a_cluster_gives_its_best_column_and_a_file_keeps_it(tmp_path):
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(1000, 2))
    noise = rng.normal(size=(1000, 6)) * [0.4, 0.4, 0, 0.4, 0, 0.4]
    X, y = signals.repeat(3, axis=1) + noise, signals @ [2, 1] + rng.normal(size=1000)
    found = PermutationSelector(Ridge(), max_features=2, random_state=0).fit(X, y).screening_
    found.save(tmp_path / "found.json")
    assert found.selected == load(tmp_path / "found.json").selected == ["x2", "x4"]


def test_a_selection_that_version_1_capped_keeps_its_columns():
    folder = Path(__file__).parent / "saved" / "version_1"
    # It passed over the cluster x3 to x5, which did not fit, for the weaker x6.
    for saved in (
        load(folder / "capped_selector.json"),
        pickle.loads((folder / "capped_selector.pickle").read_bytes()),
    ):
        assert saved.selected == ["x0", "x1", "x2", "x6"]
        assert pickle.loads(pickle.dumps(saved)).selected == saved.selected


@pytest.mark.parametrize("cv", [5, RepeatedKFold(n_repeats=4)])
def test_shuffled_labels_rarely_select(cv):
    rng, kept = np.random.default_rng(0), 0
    X = rng.normal(size=(200, 60))
    with pytest.warns(UserWarning, match="Nothing was selected.*adjusted p-value"):  # noqa: PT031
        for _ in range(30):
            selector = PermutationSelector(Ridge(50), cv=cv, features=None, random_state=rng)
            kept += selector.fit(X, rng.normal(size=200)).get_support().any()
    assert kept <= 6


def test_in_a_searched_pipeline_with_names():
    frame = pd.DataFrame(X).add_prefix("sensor")
    pipeline = make_pipeline(PermutationSelector(Ridge(), random_state=0), Ridge())
    grid = {"permutationselector__max_features": [4, 8]}
    search = GridSearchCV(pipeline.set_output(transform="pandas"), grid, cv=2).fit(frame, Y)
    selector = search.best_estimator_[0]
    assert selector.get_feature_names_out().tolist() == frame.columns[:8].tolist()
    pd.testing.assert_frame_equal(selector.transform(frame), frame.iloc[:, :8])
    assert importance(search, frame, Y).engine == "linear"


def test_text_columns_and_missing_values_go_to_the_estimator():
    X, y = real_data.load("wa_churn", n_rows=2000)
    selector = PermutationSelector(real_data.one_hot(LogisticRegression()), random_state=0)
    kept = selector.set_output(transform="pandas").fit_transform(X, y)
    assert "contract" in kept
    assert "female" not in kept


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_genes_with_classes_of_one_row():
    X, y = real_data.load("NCI60")
    selector = PermutationSelector(LogisticRegression(), fdr=None, max_features=40, features=None)
    assert selector.fit(X.iloc[:, :500], y).get_support().sum() == 40


def test_several_metrics_are_refused():
    with pytest.raises(ValueError, match="one metric"):
        PermutationSelector(Ridge(), scoring=["r2"]).fit(X, Y)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_with_categories_stays_a_frame(library):
    signs = np.where(X[:, 4] > 0, "up", "down")
    frame = library.DataFrame({"number": X[:, 0], "noise": X[:, 8], "sign": signs})
    if library is pd:
        frame = frame.astype({"sign": "category"})
        model = LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1)
    else:
        encoder = make_column_transformer(
            (OneHotEncoder(sparse_output=False), [-1]), remainder="passthrough"
        )
        model = make_pipeline(encoder, Ridge())
    selector = PermutationSelector(model, fdr=None, max_features=2, cv=2, random_state=0)
    pipeline = make_pipeline(selector, clone(model)).fit(frame, Y)
    kept = frame[["number", "sign"]]
    assert selector.transform(frame).equals(kept)
    np.testing.assert_allclose(pipeline.predict(frame), model.fit(kept, Y).predict(kept))


def test_a_frame_of_numbers_becomes_an_array():
    frame = pd.DataFrame(X).astype({0: int})
    kept = PermutationSelector(Ridge(), random_state=0).fit_transform(frame, Y)
    assert isinstance(kept, np.ndarray)
