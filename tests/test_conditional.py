import pickle

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import real_data
from checks import assert_close, halves
from permutant import cluster_features, conditional_importance, importance, off_support
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer

pytestmark = pytest.mark.filterwarnings("ignore:A few rows decide")


def donors_given(partners, **settings):
    """Return each pass's donors, for a feature that holds the row's own number."""
    X, passes = partners.assign(row=np.arange(len(partners))), []

    def scorer(model, X, y):
        if len(X) == len(partners):
            passes.append(X["row"].to_numpy().copy())
        return float(X["row"].iloc[:50].sum())

    result = conditional_importance(
        np.sum,
        X,
        None,
        scoring=scorer,
        features=["row"],
        given=list(partners),
        random_state=0,
        **settings,
    )
    # The marginal passes come last.
    return np.array(passes[-2 * result.n_repeats : -result.n_repeats]), result


def sums(n_rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c, noise, error = rng.normal(size=(5, n_rows))
    return np.column_stack([a, b, a + b + 0.2 * noise, c]), 2 * a + b + c + 0.3 * error


def test_one_partner_swaps_in_sorted_blocks_of_four():
    ranks = np.random.default_rng(0).permutation(103)
    passes, _ = donors_given(pd.DataFrame({"partner": -np.exp(ranks / 9)}))
    assert (np.sort(passes) == np.arange(103)).all()
    assert (np.diff(np.sort([np.arange(103), *passes], axis=0), axis=0) > 0).all()
    assert (np.minimum(ranks[passes] // 4, 24) == np.minimum(ranks // 4, 24)).all()


def test_bins_take_any_repeats_and_stay_inside():
    ranks = np.random.default_rng(0).permutation(700)
    passes, _ = donors_given(pd.DataFrame({"partner": ranks}), n_bins=10, n_repeats=20)
    assert passes.shape == (20, 700)
    assert (ranks[passes] // 70 == ranks // 70).all()
    assert (passes != np.arange(700)).all()
    assert np.abs(ranks[passes] - ranks).mean() > 20


def test_levels_ties_and_missing_values_are_never_crossed():
    rng = np.random.default_rng(0)
    partners = pd.DataFrame(
        {"level": rng.choice(list("abc"), 403), "number": rng.choice([0, 1, 2.5, np.nan], 403)}
    )
    partners.loc[0, "level"] = "alone"
    passes, result = donors_given(partners)
    for donors in passes:
        assert partners.iloc[donors].reset_index(drop=True).equals(partners)
        assert np.flatnonzero(donors == np.arange(403)).tolist() == [0]
    assert result.swapped_share == pytest.approx([402 / 403])


@pytest.mark.parametrize(
    "model",
    [Ridge(), HistGradientBoostingRegressor(max_iter=20), RandomForestRegressor(5)],
    ids=["linear", "masks", "paths"],
)
def test_engines_and_kinds_of_metric_agree(model):
    X_train, y_train, X, y = halves(*sums(5000))
    squared = make_scorer(
        lambda y, predicted: np.mean((y - predicted) ** 2), greater_is_better=False
    )
    scoring = {"rust": "neg_mean_squared_error", "python": squared}
    native, called = (
        conditional_importance(
            model.fit(X_train, y_train) if engine == "auto" else model,
            X,
            y,
            scoring=scoring,
            engine=engine,
            random_state=0,
        )
        for engine in ("auto", "callback")
    )
    assert native["rust"].engine != "callback"
    assert_close(native["rust"].interval(), called["rust"].interval())
    assert_close(native["rust"].importances, called["python"].importances)
    assert native["python"].standard_error == pytest.approx(native["rust"].standard_error, rel=0.6)
    ratio = pickle.loads(pickle.dumps(native["rust"].ratio()))
    assert_close(ratio.bootstrap(random_state=0).interval, ratio.interval(), 0.1)
    assert native["rust"].bootstrap().rank_interval[3].tolist() == [1, 1]


@pytest.mark.parametrize(
    "settings",
    [{}, {"given": [0, 1, 2]}, {"train": sums(seed=1)}, {"n_bins": 100}],
    ids=["auto", "list", "train", "bins"],
)
def test_a_sum_adds_nothing_to_its_parts(settings):
    result = conditional_importance(
        lambda X: X @ [1.5, 0.5, 0.5, 1], *sums(), random_state=0, **settings
    )
    assert sorted(result.partners["x2"]) == ["x0", "x1"]
    assert result.adds_information[2:].tolist() == [False, True]
    assert result.marginal_importances[2] == pytest.approx(1, rel=0.15)
    assert result.importances_mean[3] == pytest.approx(2, rel=0.2)


def test_groups_and_features_without_partners():
    arguments = (lambda X: X @ [2, 1, 0, 1], *sums(4000))
    features = {"parts": [0, 1], "free": [3]}
    result = conditional_importance(
        *arguments, features=features, given={"parts": [2]}, random_state=0
    )
    assert result.partners == {"parts": ["x2"], "free": []}
    # Given a + b, only the half of a - b in 2a + b is left to swap.
    assert result.importances_mean[0] == pytest.approx(1.2, rel=0.15)
    assert result.importances_mean[1] == result.marginal_importances[1]
    assert result.marginal_importances == pytest.approx(
        importance(*arguments, features=features).importances_mean, rel=0.1
    )


def test_a_file_sorted_by_y_with_a_binary_partner():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=4000), rng.integers(2, size=4000)])
    y = X.sum(axis=1) + 0.1 * rng.normal(size=4000)
    for order in (np.arange(4000), np.argsort(y)):
        result = conditional_importance(
            lambda X: X.sum(axis=1), X[order], y[order], given=[1], random_state=0
        )
        assert result.importances_mean[0] == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_partners_that_leave_nothing_to_swap(container):
    towns = np.random.default_rng(0).integers(6, size=400)
    X = container(pd.DataFrame({"town": towns.astype(str), "tax": towns % 3 + 0.5}))
    result = conditional_importance(lambda X: np.asarray(X["tax"]), X, towns % 3, random_state=0)
    assert result.swapped_share[1] == result.importances_mean[1] == 0
    assert "leave nothing to swap for 'tax'" in repr(result)
    assert result.to_frame()["partners"].tolist() == ["tax", "town"]


def test_ames_with_native_categories():
    X_train, y_train, X, y = halves(*real_data.load("ames", "category"))
    model = lightgbm.LGBMRegressor(verbose=-1, n_jobs=1).fit(X_train, y_train)
    assert any(
        {"First_Flr_SF", "Total_Bsmt_SF"} <= set(each) for each in cluster_features(X).values()
    )
    assert off_support(X, features=["Gr_Liv_Area"], random_state=0)["Gr_Liv_Area"] > 0.7
    result = conditional_importance(model, X, y, random_state=0)
    at = result.feature_names.index("Gr_Liv_Area")
    assert {"First_Flr_SF", "Second_Flr_SF"} <= set(result.partners["Gr_Liv_Area"])
    assert result.engine == "trees"
    assert result.importances_mean[at] < 0.05 * result.marginal_importances[at]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"given": ["nope"]}, "given names 'nope'"),
        ({"given": {"nope": [1]}}, "given names 'nope'"),
        ({"given": {0: [0, 1]}}, "cannot be given itself"),
        ({"given": {0: [1]}, "features": [2]}, "not one of the measured features"),
        ({"given": "x1"}, "given must be"),
        ({"n_bins": 1}, "n_bins must be between 2"),
        ({"train": np.ones((9, 3))}, "train must have the columns of the scored rows"),
    ],
)
def test_bad_arguments(settings, message):
    with pytest.raises(ValueError, match=message):
        conditional_importance(lambda X: X[:, 0], *sums(), **settings)


@pytest.mark.parametrize("other_effect", [0, 100])
def test_extrapolation_does_not_inflate_the_margin(other_effect):
    level, gap, other, noise = np.random.default_rng(0).normal(size=(4, 2000))
    X = np.column_stack([20 * level + gap, 20 * level, other])
    weights = [1, -1, other_effect]
    result = conditional_importance(
        lambda X: X @ weights, X, X @ weights + 0.5 * noise, random_state=0
    )
    # Each of the pair adds twice the gap's variance, and alone seems worth twice the level's.
    assert result.importances_mean[:2] == pytest.approx([2, 2], rel=0.2)
    assert result.marginal_importances[:2] == pytest.approx([800, 800], rel=0.2)
    assert result.adds_information[:2].all()
    assert pickle.loads(pickle.dumps(result)).adds_information[:2].all()
