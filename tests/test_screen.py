"""Screening a fitted model."""

import numpy as np
import pandas as pd
import pytest
import real_data
import sensors
import wide
from checks import assert_close, halves
from permutant import importance, screen
from permutant._dependence.matched_fit import Matcher
from scipy import sparse, stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Lasso, Ridge

TWINS = {"kind": "normal", "n_sources": 250, "twins": 4}


@pytest.mark.parametrize(
    ("design", "keywords", "least_power"),
    [
        ({"kind": "normal", "n_sources": 1000}, {"features": None}, 0.88),
        ({"kind": "rare", "n_sources": 1000}, {"features": None}, 0.66),
        (TWINS, {}, 0.95),
        (TWINS | {"factor": 0.2}, {}, 0.9),
        (TWINS | {"factor": 0.2}, {"given": "factor"}, 0.9),
    ],
)
def test_false_discoveries_stay_few(design, keywords, least_power):
    false, power = wide.rates(design, 12, **keywords)
    assert false < 0.14
    assert power > least_power


MODEL, X, Y = wide.draw(np.random.default_rng(0), "normal", 600)


@pytest.mark.parametrize("adjust", ["bh", "by"])
def test_the_selection_follows_scipys_adjustment(adjust):
    result = screen(MODEL, X, Y, adjust=adjust, racing=False, random_state=0)
    table = result.to_frame()
    expected = stats.false_discovery_control(table.p_value, method=adjust)
    np.testing.assert_allclose(table.adjusted_p_value, expected)
    np.testing.assert_array_equal(result.support, expected <= 0.1)
    assert result.selected == table.feature[table.selected].tolist()
    assert sorted(result.selected_clusters) == sorted(result.selected)
    assert_close(table.importance, importance(MODEL, X, Y, random_state=0).importances_mean)
    assert "at most about 10%" in result.guarantee


@pytest.mark.parametrize("given", [None, "factor", [0], [0, 1]])
def test_racing_saves_half_and_only_raises_p_values(given):
    counts, features = {}, range(2, 600) if given == [0, 1] else None

    def run(racing):
        def model(X):
            counts[racing] = counts.get(racing, 0) + len(X)
            return X @ MODEL.coef_

        keywords = {"features": features, "given": given, "racing": racing, "random_state": 0}
        return screen(model, X, Y, **keywords).to_frame()

    raced, full = run(True), run(False)
    assert counts[True] < 0.45 * counts[False]
    ended = raced.p_value < 1
    np.testing.assert_allclose(raced.p_value[ended], full.p_value[ended], rtol=1e-6)
    assert (full.selected & ~raced.selected).sum() <= 2
    native = screen(MODEL, X, Y, features=features, given=given, random_state=0)
    assert native.engine == "linear"
    np.testing.assert_allclose(native.to_frame().p_value, raced.p_value, rtol=1e-6)


def test_other_metrics_race_too(capsys):
    y = X[:, 0] + X[:, 1] > Y / 5
    model = Ridge().fit(X[:500, :60], y[:500])
    scoring = {"variance": "explained_variance", "own": lambda model, X, y: model.score(X, y)}
    found = screen(
        model, X[500:600, :60], y[500:600], scoring=scoring, fdr=0.2, progress=True, random_state=0
    )
    assert all({"x0", "x1"} >= set(each.selected_clusters[:1]) > set() for each in found.values())
    assert "100%" in capsys.readouterr().err


def test_twelve_sensors():
    model, X, y = sensors.held_out(*sensors.twelve_sensors(), 4)
    assert screen(model, X, y, random_state=0).support.tolist() == [True] * 8 + [False] * 4


@pytest.mark.parametrize("given", [None, "factor"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_one_dominant_cluster_is_kept(given, container):
    rng = np.random.default_rng(0)
    X, source = rng.normal(size=(600, 900)), rng.normal(size=600)
    X[:, :100] = source[:, np.newaxis] + 0.3 * X[:, :100]
    X_train, y_train, X, y = halves(container(X), source + rng.normal(size=600))
    result = screen(Ridge(3000).fit(X_train, y_train), X, y, given=given, random_state=0)
    assert result.support[:100].all()
    assert result.importances_mean[0] > 1.3


def test_given_columns_take_away_what_a_proxy_shows():
    cause, blur, other, noise = np.random.default_rng(0).normal(size=(4, 2000))
    X = pd.DataFrame({"cause": cause, "proxy": cause + blur, "other": other})
    arguments = (lambda X: X @ [0.5, 0.3, 1], X, cause + other + noise)
    keywords = {"features": ["proxy", "other"], "random_state": 0}
    assert screen(*arguments, **keywords).selected == ["proxy", "other"]
    assert screen(*arguments, given=["cause"], **keywords).selected == ["other"]


def test_an_effect_that_cancels_but_for_rounding_is_no_discovery():
    def model(X):
        return (X[:, 0] + X[:, 1]) + X[:, 2] - X[:, 1]

    for seed in range(10):
        found = screen(model, X[:, :3], X[:, :3].sum(axis=1), random_state=seed)
        assert found.selected == ["x0", "x2"]
        assert not found.untested


def test_constant_and_duplicate_columns():
    X_train, y_train, X, y = halves(*real_data.load("permeability_qsar"))
    model = ExtraTreesRegressor(30, max_features=0.3, random_state=0).fit(X_train, y_train)
    result = screen(model, X, y, random_state=0)
    assert result.selected
    assert (X[result.selected].nunique() > 1).all()
    kept = pd.Series(result.support, X.columns)
    assert (kept.groupby(X.T.apply(tuple, axis=1)).nunique() == 1).all()


def test_nothing_selected_says_why():
    found = screen(MODEL, X, np.random.default_rng(1).normal(size=len(Y)), fdr=0.01, random_state=0)
    assert not found.support.any()
    assert "The closest" in " ".join(repr(found).split())
    assert "does not show that the columns are unrelated" in " ".join(repr(found).split())
    assert "no swap changed" in repr(screen(lambda X: np.zeros(len(X)), X[:, :3], Y))


def test_too_wide_to_cluster_is_refused_with_the_way_out():
    X = sparse.lil_array(sparse.random(400, 60_000, density=0.002, random_state=0))
    X[::2, 5] = 1
    y = X[:, [5]].toarray()[:, 0] + np.random.default_rng(0).normal(0, 0.3, 400)
    model = Ridge().fit(X[:200].tocsr(), y[:200])
    with pytest.raises(ValueError, match="features=None"):
        screen(model, X[200:], y[200:])
    assert screen(model, X[200:], y[200:], features=None, random_state=0).selected == ["x5"]


@pytest.mark.parametrize(
    ("keywords", "error"),
    [
        ({"fdr": 10}, ValueError),
        ({"fdr": None}, TypeError),
        ({"adjust": "holm"}, ValueError),
        ({"given": "auto"}, ValueError),
        ({"given": ["nothing"]}, ValueError),
        ({"racing": "no"}, TypeError),
    ],
)
def test_bad_arguments(keywords, error):
    with pytest.raises(error, match=next(iter(keywords))):
        screen(MODEL, X, Y, **keywords)


def test_unread_features_cost_no_fit_to_their_partners(monkeypatch):
    model, fitted, match = Lasso(0.25).fit(X, Y), [], Matcher.match
    monkeypatch.setattr(
        Matcher, "match", lambda own, wanted: fitted.extend(wanted) or match(own, wanted)
    )
    screen(model, X, Y, features=None, given=[598, 599])
    assert 0 < len(fitted) == np.count_nonzero(model.coef_[:598])
