"""`importance` and its result, against plain NumPy on the same blocks."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from checks import assert_close, friedman
from permutant import importance
from scipy import stats
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from test_metrics import IN_RUST

pytestmark = pytest.mark.filterwarnings("ignore:A few rows decide")


def drawn_donors(n_rows, **settings):
    """Learn each pass's donors from what a model is shown."""
    passes = []

    def scorer(model, X, y):
        if len(X) == n_rows and (X[:, 0] != np.arange(n_rows)).any():
            passes.append(X[:, 0].copy())
        return X[0, 0]

    importance(np.sum, np.arange(n_rows)[:, None], None, scoring=scorer, random_state=0, **settings)
    return passes


def blocks_of(passes):
    blocks = np.arange(len(passes[0]))
    for donors in passes * 16:
        blocks = np.minimum(blocks, blocks[donors])
    return np.unique(blocks, return_inverse=True)[1]


@pytest.fixture(scope="module")
def ridge():
    X_train, y_train, X, y = friedman()
    return Ridge().fit(X_train, y_train), X, y


@pytest.fixture(scope="module")
def result(ridge):
    return importance(*ridge, random_state=0)


@pytest.mark.parametrize(
    ("n_rows", "n_repeats", "n_passes", "size"),
    [
        (2, 7, 1, 2),
        (5, 7, 4, 5),
        (99, 1, 1, 2),
        (99, 3, 3, 4),
        (99, 5, 5, 8),
        (99, 100, 7, 8),
        (320, 10, 10, 16),
        (700, 100, 31, 32),
    ],
)
def test_blocks(n_rows, n_repeats, n_passes, size):
    passes = drawn_donors(n_rows, n_repeats=n_repeats)
    assert len(passes) == n_passes
    assert (np.sort(passes) == np.arange(n_rows)).all()
    assert (np.diff(np.sort([np.arange(n_rows), *passes], axis=0), axis=0) > 0).all()
    sizes = sorted(np.bincount(blocks_of(passes)))
    assert sizes == [size] * (n_rows // size - 1) + [size + n_rows % size]


@pytest.mark.parametrize(
    ("n_rows", "n_repeats"), [(64, 7), (135, 7), (301, 1), (303, 3), (330, 12), (2700, 100)]
)
@pytest.mark.parametrize("engine", ["linear", "callback"])
def test_estimates_and_errors_of_a_weighted_loss(n_rows, n_repeats, engine):
    X_train, y_train, X, y = friedman(n_rows=2 * n_rows)
    model, weights = Ridge().fit(X_train, y_train), np.linspace(0.1, 2, n_rows)
    result = importance(
        model, X, y, n_repeats=n_repeats, sample_weight=weights, random_state=0, engine=engine
    )
    passes = drawn_donors(n_rows, n_repeats=n_repeats)

    def losses(X):
        return (model.predict(X) - y) ** 2

    of_swaps, blocks = weights * weights[np.array(passes)], np.tile(blocks_of(passes), len(passes))
    for column in (0, 5):
        changes = np.array([losses(oracle.swapped(X, [column], each)) for each in passes]) - losses(
            X
        )
        assert_close(
            result.importances[column], (of_swaps * changes).mean(axis=1) / of_swaps.mean()
        )
        assert result.standard_error[column] == pytest.approx(
            oracle.block_standard_error(changes.ravel(), blocks, of_swaps.ravel())
        )


@pytest.mark.parametrize(
    ("n_classes", "scoring"), [(count, name) for count, names in IN_RUST.items() for name in names]
)
def test_influence_is_the_slope_of_the_metric_in_each_blocks_weight(n_classes, scoring):
    X_train, y_train, X, y = friedman(n_classes, n_rows=120)
    model = (
        RandomForestClassifier(5, min_samples_leaf=9, random_state=0) if n_classes else Ridge()
    ).fit(X_train, y_train)
    X, y, weights, passes = X[:24], y[:24], np.linspace(1, 3, 24), drawn_donors(24, n_repeats=1)
    result = importance(
        model,
        X,
        y,
        scoring=scoring,
        sample_weight=weights,
        n_repeats=1,
        random_state=0,
        features={"all": range(4)},
    )
    scorer, swapped, blocks = (
        metrics.get_scorer(scoring),
        oracle.swapped(X, [0, 1, 2, 3], passes[0]),
        blocks_of(passes),
    )

    def drop(weights):
        def score(X, weights):
            return scorer(model, X, y, sample_weight=weights)

        of_swaps = weights * donor_weights
        fall = score(X, of_swaps) - score(swapped, of_swaps)
        if scoring not in ("r2", "neg_root_mean_squared_error"):
            return fall
        # The swaps weigh the change of squared error, and the rows what that is set against.
        before, after = (np.square(model.predict(each) - y) for each in (X, swapped))
        error, change = (
            np.average(before, None, weights),
            np.average(after - before, None, of_swaps),
        )
        if scoring == "r2":
            return change / np.cov(y, aweights=weights, ddof=0)
        return np.sqrt(error + change) - np.sqrt(error)

    donor_weights = weights[passes[0]]
    centre = drop(weights)
    slopes = np.array(
        [(drop(weights * (1 + 1e-6 * (blocks == block))) - centre) / 1e-6 for block in range(12)]
    )
    assert result.importances_mean == pytest.approx([centre])
    assert result.standard_error == pytest.approx([np.sqrt(12 / 11 * (slopes**2).sum())], rel=1e-4)


def test_table_p_values_match_the_formula_on_whole_tables():
    X, y = friedman(n_rows=2 * 43)[2:]
    X[:, 5] = X[:, 5] > 0.9
    y = y + 30 * X[:, 5]
    result = importance(lambda X: 14 + 30 * X[:, 5], X, y, random_state=0)
    blocks, moments = blocks_of(drawn_donors(43)), np.zeros(3)
    for block in np.flatnonzero(np.bincount(blocks) == 8):
        table = (y[blocks == block, None] - 14 - 30 * X[blocks == block, 5]) ** 2
        centred = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
        moments += [-np.trace(centred), (centred**2).sum() / 7, -(centred**3).sum() * 8 / 42]
    assert result._answer.estimate.tables[5] == pytest.approx(moments)
    by_table = stats.pearson3.sf(
        moments[0], moments[2] / moments[1] ** 1.5, scale=moments[1] ** 0.5
    )
    by_t = stats.t.sf(result.importances_mean[5] / result.standard_error[5], 4)
    assert result.p_values()[5] == pytest.approx(max(by_table, by_t))


def squared_error(y, predicted):
    return np.mean((y - predicted) ** 2)


class Hidden:
    """Scores in a way that no stand-in for the model can see."""

    def __init__(self, model):
        self.model = model

    def score(self, X, y):
        return -squared_error(y, self.model.predict(X))


def test_the_jackknife_of_a_mean_is_its_block_error(ridge):
    model, X, y = ridge
    X, y, rows = X[:160], y[:160], []

    def counted(X):
        rows.append(len(X))
        return model.predict(X)

    expected = importance(model, X, y, random_state=0)
    for given, scoring in [
        (model, metrics.make_scorer(squared_error, greater_is_better=False)),
        (counted, lambda model, X, y: -squared_error(y, model(X))),
        (Hidden(model), None),
    ]:
        found = importance(given, X, y, scoring=scoring, random_state=0)
        assert_close(found.interval(), expected.interval())
        assert_close(found.ratio().interval(), expected.ratio().interval())
    # Predictions are replayed to the opaque scorer: only its trial adds any.
    assert len(rows) == 1 + 6 * 7 + 3


def test_a_scorer_tied_to_all_rows_gives_no_interval(ridge):
    model, X, y = ridge
    result = importance(
        model,
        X,
        None,
        scoring=lambda model, X, _: -squared_error(y, model.predict(X)),
        random_state=0,
    )
    assert_close(result.importances, importance(*ridge, random_state=0).importances)
    with pytest.warns(UserWarning, match="scorer fails on a part of the rows"):
        assert np.isnan(result.interval()).all()


@pytest.mark.parametrize("n_rows", [2, 7, 23])
@pytest.mark.parametrize("scoring", [None, "neg_median_absolute_error"])
def test_too_few_blocks_give_no_number_that_looks_valid(ridge, n_rows, scoring):
    model, X, y = ridge
    result = importance(model, X[:n_rows], y[:n_rows], scoring=scoring, random_state=0)
    assert np.isfinite(result.importances_mean).all()
    assert np.isnan(result.standard_error).all()
    assert "fewer than 3 blocks" in " ".join(repr(result).split())
    for compute in (
        result.interval,
        result.p_values,
        lambda: result.p_values("holm"),
        lambda: result.bootstrap().rank_interval,
    ):
        with pytest.warns(UserWarning, match="no interval or p-value"):
            assert np.isnan(compute()).all()


def test_one_repeat_has_an_interval_but_no_shuffle_error(ridge):
    result = importance(*ridge, n_repeats=1)
    assert np.isfinite(result.interval()).all()
    assert np.isnan(result.shuffle_error).all()


def test_shuffle_error(result):
    assert result.shuffle_error == pytest.approx(stats.sem(result.importances, axis=1))


def test_sorted_rows_give_the_same_answer(ridge, result):
    model, X, y = ridge
    for order in (np.argsort(y), np.argsort(X[:, 3])):
        found = importance(model, X[order], y[order], random_state=1)
        assert (
            np.abs(found.importances_mean - result.importances_mean) < 3 * result.standard_error
        ).all()


def test_intervals_nest_and_hold_the_t_interval_of_symmetric_data():
    X, y = np.random.default_rng(0).normal(size=(2, 20_000))
    result = importance(lambda X: 0.1 * X[:, 0], X[:, None], y, random_state=0)
    expected = stats.t.interval(0.8, 2499, result.importances_mean[0], result.standard_error[0])
    np.testing.assert_allclose(
        result.interval(0.8)[0], expected, atol=0.05 * result.standard_error[0]
    )
    assert (
        np.diff(result.interval(0.8)) < np.diff(result.interval()) < np.diff(result.interval(0.99))
    )


def test_heavy_tails_are_flagged():
    X = np.random.default_rng(1).lognormal(sigma=2, size=(200, 1))
    with pytest.warns(UserWarning, match="A few rows decide the importance of 'x0'"):
        importance(lambda X: X[:, 0], X, X[:, 0], random_state=0).interval()


@pytest.mark.parametrize("adjust", ["bh", "by", "holm"])
def test_adjusted_p_values(result, adjust):
    raw = result.p_values()
    if adjust == "holm":
        expected = [
            min(1, max(each * (raw >= each).sum() for each in raw[raw <= own])) for own in raw
        ]
    else:
        expected = stats.false_discovery_control(raw, method=adjust)
    assert result.p_values(adjust=adjust) == pytest.approx(expected, rel=1e-9, abs=0)


def test_ratios(ridge, result):
    ratio, loss = result.ratio(), -result.baseline_score
    assert ratio.importances == pytest.approx((loss + result.importances) / loss)
    assert (ratio.interval()[:, 0] < ratio.importances_mean).all()
    assert (ratio.interval()[:, 1] > ratio.importances_mean).all()
    assert_close(ratio.bootstrap(random_state=0).interval, ratio.interval(), 0.1)
    assert ratio.top(3) == result.top(3)
    model, X, y = ridge
    explained = importance(model, X, y, scoring="r2", features=[4])
    assert explained.ratio().importances_mean == pytest.approx(
        explained.baseline_score / (explained.baseline_score - explained.importances_mean)
    )


def test_ratios_that_mean_nothing(ridge, result):
    model, X, y = ridge
    for refused, message in [
        (
            importance(model.predict, X.round(), model.predict(X.round())),
            "baseline loss above zero",
        ),
        (importance(model, X, -y, scoring="r2"), "baseline score above zero"),
        (
            importance(model, X, y, scoring="r2", features={"all": range(6)}),
            "when 'all' is swapped",
        ),
        (result.ratio(), "a ratio already"),
    ]:
        with pytest.raises(ValueError, match=message):
            refused.ratio()


@pytest.mark.parametrize(
    ("method", "keywords", "kind"),
    [
        *(("interval", {"level": level}, ValueError) for level in (0, 1, 95, np.nan)),
        ("interval", {"level": "95%"}, TypeError),
        ("p_values", {"adjust": "bonferroni"}, ValueError),
        *(("bootstrap", {"n_resamples": count}, ValueError) for count in (0, -5, 10**9)),
        ("bootstrap", {"n_resamples": 10.5}, TypeError),
        ("bootstrap", {"level": 2}, ValueError),
        ("top", {"k": -1}, ValueError),
    ],
)
def test_bad_arguments(result, method, keywords, kind):
    with pytest.raises(kind, match=f"^{next(iter(keywords))} must"):
        getattr(result, method)(**keywords)


def test_it_is_immutable_picklable_and_holds_no_data():
    X, y = friedman(n_rows=100_000)[2:]
    result = importance(lambda X: X[:, 0], X, y)
    saved = pickle.dumps(result)
    assert len(saved) < 20_000
    loaded = pickle.loads(saved)
    np.testing.assert_array_equal(loaded.interval(), result.interval())
    with pytest.raises(ValueError, match="read-only"):
        loaded.importances[0] = 0
    with pytest.raises(AttributeError):
        loaded.question = ""


def test_it_remembers_columns_and_the_models_hash(ridge, result):
    model, X, y = ridge
    again = importance(pickle.loads(pickle.dumps(model)), X[:99], y[:99]).model_hash
    assert result.model_hash == again != importance(Ridge().fit(X, y), X, y).model_hash
    frame = pd.DataFrame({"number": [1, np.nan, 2, 3], "text": ["a", "b", None, None]})
    unknown = importance(lambda X: X["number"].fillna(0), frame, y[:4])
    columns = unknown._scope.columns
    assert (columns.types, columns.missing_shares, columns.n_levels) == (
        ("float64", str(frame["text"].dtype)),
        (0.25, 0.5),
        (None, 2),
    )
    assert unknown.model_hash is None


def test_reading_it(result):
    assert result.top(1) == ["x3"]
    assert sorted(result.top(99)) == result.feature_names
    for frame in (result.to_frame(), result.to_frame("polars").to_pandas()):
        assert frame["feature"].tolist() == result.feature_names
        np.testing.assert_array_equal(frame[["lower", "upper"]], result.interval())
    rows = [line.split() for line in repr(result).splitlines() if line.startswith("x")]
    assert [row[0] for row in rows] == result.top(6)
    assert float(rows[0][1]) == pytest.approx(result.importances_mean[3], rel=1e-3)


def test_names_stay_text_and_long_tables_are_cut():
    X, y = friedman(n_features=50)[2:]
    X = pd.DataFrame(X).rename(columns={0: "<script>\x1b[2J"})
    result = importance(lambda X: X.iloc[:, 0], X, y)
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
    assert "\x1b" not in repr(result)
    assert "no change" in repr(result)
    assert "the first 30 of 50" in repr(result)


@pytest.fixture
def no_mixtures(monkeypatch):
    monkeypatch.setattr("permutant._evaluate.mixtures._MOST_PASSES", 1)


@pytest.mark.usefixtures("no_mixtures")
def test_the_jackknife_needs_no_room_for_its_parts(ridge, monkeypatch):
    model, X, y = ridge
    scoring = metrics.make_scorer(lambda y, p: -np.median(np.abs(y - p)))
    settings = {"scoring": scoring, "features": [3], "random_state": 0}
    expected = importance(model, X, y, **settings)
    monkeypatch.setattr("permutant._evaluate.jackknife._KEPT_PARTS_BYTES", 0)
    np.testing.assert_array_equal(
        importance(model, X, y, **settings).interval(), expected.interval()
    )


def absolute_mean(y, p, sample_weight=None):
    return np.average(np.abs(y - p), weights=sample_weight)


def only_on_many_rows(y, p, sample_weight=None):
    if len(y) < 100:
        raise ValueError("too few rows")
    return absolute_mean(y, p, sample_weight)


@pytest.mark.usefixtures("no_mixtures")
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("metric", "stands_alone"),
    [
        (absolute_mean, True),
        (lambda y, p, sample_weight=None: np.abs(y - p).sum(), True),
        (lambda y, p, sample_weight=None: absolute_mean(y, p, sample_weight) ** 0.5, False),
        # A mean on the rows as they are, but not once they are swapped.
        (lambda y, p, sample_weight=None: min(1.4, absolute_mean(y, p, sample_weight)), None),
        (only_on_many_rows, False),
    ],
)
def test_a_mean_or_sum_is_scored_group_by_group(monkeypatch, metric, stands_alone, is_weighted):
    X, rows = np.random.default_rng(0).normal(size=(803, 4)), []

    def scorer(model, X, y, sample_weight=None):
        rows.append(len(y))
        return metric(y, model(X), sample_weight)

    def run():
        weights = X[:, 2] ** 2 if is_weighted else None
        settings = {"scoring": scorer, "sample_weight": weights}
        return importance(lambda X: X[:, 0], X, X[:, 0] + X[:, 3], random_state=0, **settings)

    found, n_scored = run(), sum(rows)
    monkeypatch.setattr("permutant._evaluate.jackknife._FEWEST_ROWS_ALONE", len(X))
    assert_close(found.interval(), run().interval())
    assert found.standard_error[0] > 0
    assert not found.standard_error[1:].any()
    assert stands_alone in (None, 2 * n_scored < sum(rows) - n_scored)
