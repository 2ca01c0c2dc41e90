"""`groups`, `time` and weighted donors, against formulas written out swap by swap."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from permutant import _core, conditional_importance, drift, importance, load, oob_importance
from permutant._inputs.arguments import draw_seed
from scipy import stats
from scipy.special import expit
from sklearn import metrics
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import make_scorer

pytestmark = pytest.mark.filterwarnings("ignore:A few rows decide")

N_ROWS = 403
SQUARED = "neg_mean_squared_error"


@pytest.fixture(scope="module")
def customers():
    """Return a model, and rows in 24 groups. The first column is constant in each."""
    rng = np.random.default_rng(0)
    groups = np.sort(rng.integers(24, size=N_ROWS))
    X = np.column_stack([rng.normal(size=24)[groups], rng.normal(size=(N_ROWS, 2))])
    y = X @ [1, 1, 0] + rng.normal(size=24)[groups] + rng.normal(size=N_ROWS)
    return LinearRegression().fit(X, y), X, y, groups


def squared_in_python(y, predicted, sample_weight=None):
    return -np.average((y - predicted) ** 2, weights=sample_weight)


def squared_of_model(model, X, y, sample_weight=None):
    return squared_in_python(y, model.predict(X), sample_weight)


def squared_of_coefficients(model, X, y, sample_weight=None):
    return squared_in_python(y, X @ model.coef_ + model.intercept_, sample_weight)


IN_PYTHON = [make_scorer(squared_in_python), squared_of_model, squared_of_coefficients]


def all_swaps(model, X, y, column):
    """Return the recipient, the donor, the block and the change of squared error of every swap."""
    plan = _core.Plan.random_blocks(len(y), 8, 7, draw_seed(0))
    donors, before = [plan.donors(0, at) for at in range(7)], (y - model.predict(X)) ** 2
    changes = [
        (y - model.predict(oracle.swapped(X, [column], each))) ** 2 - before for each in donors
    ]
    rows = np.tile(np.arange(len(y)), 7)
    return rows, np.concatenate(donors), plan.block_of_rows(0)[rows], np.concatenate(changes)


@pytest.mark.parametrize("engine", ["linear", "callback"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_errors_over_groups_follow_the_formula(customers, engine, is_weighted):
    model, X, y, groups = customers
    weights = np.random.default_rng(1).uniform(0.2, 3, N_ROWS) if is_weighted else np.ones(N_ROWS)
    result = importance(
        model, X, y, groups=groups, sample_weight=weights, random_state=0, engine=engine
    )
    assert result.row_dependence == "groups"
    assert result.independent_error is None
    for column in range(3):
        rows, donors, blocks, changes = all_swaps(model, X, y, column)
        shares = weights[rows] * weights[donors] * (groups[rows] != groups[donors])
        shares /= shares.sum()
        mean = shares @ changes
        influence = shares * (changes - mean)

        def by(labels, values, rows=rows, donors=donors):
            return np.bincount(labels[rows], values) + np.bincount(labels[donors], values)

        by_block, sizes = np.bincount(blocks, influence), by(groups, shares)
        twice = max(0, (by(np.arange(N_ROWS), influence) ** 2).sum() - by_block @ by_block)
        moves = by(groups, influence) / (1 - sizes)
        error = np.sqrt(max(23 / 24 * moves @ moves - twice, by_block.var(ddof=1) * len(by_block)))
        assert result.importances_mean[column] == pytest.approx(mean, rel=1e-9)
        assert result.standard_error[column] == pytest.approx(error, rel=1e-9)
        assert (
            result.p_values()[column] >= stats.t.sf(mean / error, 4 / (sizes @ sizes) - 1) * 0.999
        )


@pytest.mark.parametrize("scoring", IN_PYTHON)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_scorers_in_python_delete_each_group_as_recipient_and_donor(
    customers, scoring, is_weighted
):
    model, X, y, groups = customers
    weights = np.random.default_rng(1).uniform(0.2, 3, N_ROWS) if is_weighted else np.ones(N_ROWS)
    result = importance(
        model, X, y, scoring=scoring, groups=groups, sample_weight=weights, random_state=0
    )
    for column in range(3):
        rows, donors, _, changes = all_swaps(model, X, y, column)
        counts = weights[rows] * weights[donors] * (groups[rows] != groups[donors])
        mean = np.average(changes, weights=counts)
        is_left = [(groups[rows] != each) & (groups[donors] != each) for each in range(24)]
        moves = np.array([mean - np.average(changes, weights=counts * each) for each in is_left])
        assert result.importances_mean[column] == pytest.approx(mean, rel=1e-9)
        assert result.standard_error[column] == pytest.approx(np.sqrt(23 / 24 * moves @ moves))


@pytest.mark.parametrize("scoring", [SQUARED, *IN_PYTHON])
def test_time_moves_no_estimate_and_ignores_the_order_of_the_file(customers, scoring):
    model, X, y, _ = customers
    dates = pd.date_range("2024-01-01", periods=N_ROWS, tz="UTC")
    plain, timed = (
        importance(model, X, y, scoring=scoring, random_state=0, **arguments)
        for arguments in ({"groups": False}, {"time": dates})
    )
    np.testing.assert_allclose(timed.importances, plain.importances, rtol=1e-12)
    assert timed.standard_error[0] > 1.5 * plain.standard_error[0]
    order = np.random.default_rng(0).permutation(N_ROWS)
    shuffled = importance(
        model, X[order], y[order], scoring=scoring, time=dates[order], random_state=0
    )
    assert shuffled.standard_error[0] == pytest.approx(timed.standard_error[0], rel=0.3)


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "f1", "neg_log_loss", "r2"])
def test_rust_and_python_agree_over_groups(customers, scoring):
    _, X, y, groups = customers
    y = y if scoring == "r2" else y > 0
    model, own = (
        (LinearRegression() if scoring == "r2" else LogisticRegression()).fit(X, y),
        metrics.get_scorer(scoring),
    )
    both = {"rust": scoring, "python": lambda model, X, y: own(model, X, y)}
    found = importance(model, X, y, scoring=both, features=[0], groups=groups // 2, random_state=0)
    rust, python = found["rust"], found["python"]
    assert python.importances_mean == pytest.approx(rust.importances_mean, rel=0.05)
    assert python.standard_error == pytest.approx(rust.standard_error, rel=0.25)


def test_the_baseline_has_the_error_of_a_clustered_mean(customers):
    model, X, y, groups = customers
    losses, counts = (y - model.predict(X)) ** 2, np.bincount(groups)
    moves = losses.mean() - (losses.sum() - np.bincount(groups, losses)) / (N_ROWS - counts)
    for scoring in (SQUARED, IN_PYTHON[0]):
        result = importance(model, X, y, scoring=scoring, groups=groups, random_state=0)
        spread = result._answer.estimate.baseline.spread
        assert spread.errors[0] == pytest.approx(np.sqrt(23 / 24 * moves @ moves))
        assert spread.degrees[0] == pytest.approx(N_ROWS**2 / (counts @ counts) - 1)


@pytest.mark.parametrize("argument", ["groups", "time", None])
def test_results_keep_their_errors_when_saved(customers, tmp_path, argument):
    model, X, y, groups = customers
    result = importance(model, X, y, random_state=0, **({argument: groups} if argument else {}))
    result.save(tmp_path / "result.json")
    assert result.row_dependence
    for copy in (load(tmp_path / "result.json"), pickle.loads(pickle.dumps(result))):
        assert str(copy) == str(result)
        pd.testing.assert_frame_equal(copy.ratio().to_frame(), result.ratio().to_frame())
        resampled = (each.ratio().bootstrap(200, random_state=0) for each in (copy, result))
        np.testing.assert_allclose(*(each.interval for each in resampled))
        assert not drift(result, copy).changed


def test_ratios_and_the_bootstrap_widen_too(customers):
    model, X, y, groups = customers
    plain, grouped = (
        importance(model, X, y, groups=each, random_state=0) for each in (False, groups)
    )
    for ends in (
        lambda result: result.ratio().interval(),
        lambda result: result.bootstrap(random_state=0).interval,
        lambda result: result.ratio().bootstrap(random_state=0).interval,
    ):
        assert np.ptp(ends(grouped)[0]) > 1.5 * np.ptp(ends(plain)[0])


def test_labels_of_any_type_and_many_groups(customers):
    model, X, y, groups = customers
    expected = importance(model, X, y, groups=groups, random_state=0).standard_error
    for labels in ([f"g{each}" for each in groups], pd.Categorical(groups), -groups / 3):
        found = importance(model, X, y, groups=labels, random_state=0)
        np.testing.assert_allclose(found.standard_error, expected)
    alone, plain = (
        importance(model, X, y, groups=each, random_state=0) for each in (np.arange(N_ROWS), False)
    )
    np.testing.assert_allclose(alone.importances, plain.importances)
    np.testing.assert_allclose(alone.standard_error, plain.standard_error, rtol=0.25)


def test_few_groups_give_a_warning_or_no_interval(customers):
    model, X, y, groups = customers
    with pytest.warns(UserWarning, match="count as about 6 of equal size"):
        importance(model, X, y, groups=groups % 6).interval()
    with pytest.warns(UserWarning, match="at least 5 groups, but the rows have 4"):
        assert np.isnan(importance(model, X, y, groups=groups % 4).interval()).all()
    for scoring in (SQUARED, "roc_auc", IN_PYTHON[0]):
        with pytest.raises(ValueError, match="another group"):
            importance(lambda X: X[:, 0], X, y > 0, scoring=scoring, groups=0 * groups)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"groups": [1, 2]}, ValueError, "groups has shape"),
        ({"groups": True}, TypeError, "a value for each row"),
        ({"groups": ["a"] * 402 + [np.nan]}, ValueError, "missing at position 402"),
        ({"time": ["May"] * N_ROWS}, TypeError, "numbers or dates"),
        ({"groups": np.arange(N_ROWS), "time": np.arange(N_ROWS)}, ValueError, "not both"),
    ],
)
def test_bad_arguments_are_named(customers, arguments, error, message):
    with pytest.raises(error, match=message):
        importance(*customers[:3], **arguments)


@pytest.mark.parametrize("scoring", [SQUARED, "r2", IN_PYTHON[0]])
def test_conditional_importance_widens_without_moving(customers, scoring):
    model, X, y, groups = customers
    options = {"scoring": scoring, "given": {0: [1], 1: [0], 2: [1]}, "random_state": 0}
    plain, grouped = (
        conditional_importance(model, X, y, groups=each, **options) for each in (False, groups)
    )
    np.testing.assert_allclose(grouped.importances, plain.importances, rtol=1e-9)
    assert grouped.standard_error[0] > 1.5 * plain.standard_error[0]


def test_out_of_bag_refuses_groups_and_follows_time(customers):
    _, X, y, groups = customers
    forest = RandomForestRegressor(5, min_samples_leaf=5, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="held-out groups"):
        oob_importance(forest, X, y, groups=groups)
    options = {"time": np.arange(N_ROWS), "random_state": 0}
    plain = oob_importance(forest, X, y, groups=False, random_state=0)
    sweep, in_turn = (
        oob_importance(forest, X, y, engine=each, **options) for each in ("trees", "callback")
    )
    np.testing.assert_allclose(sweep.importances, plain.importances)
    np.testing.assert_allclose(in_turn.importances, plain.importances)
    assert sweep.standard_error[0] > 1.5 * plain.standard_error[0]
    assert in_turn.standard_error[0] == pytest.approx(sweep.standard_error[0], rel=0.1)


@pytest.mark.parametrize("scoring", [SQUARED, *IN_PYTHON[:2]])
def test_counts_as_weights_give_the_importance_of_repeated_rows(scoring):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(800) % 2, rng.random(800)])
    model, counts = LinearRegression().fit(X, X @ [3, 1]), np.where(X[:, 0], 1, 19)
    result = importance(model, X, X @ [3, 1], scoring=scoring, sample_weight=counts, random_state=0)
    low, high = result.interval()[0]
    assert 0.5 < low < 2 * 9 * 0.05 * 0.95 < high < 1.2


@pytest.mark.parametrize("method", [importance, conditional_importance])
def test_rows_without_weight_are_absent(customers, method):
    model, X, y, _ = customers
    spoilt, weights = X.copy(), np.ones(N_ROWS)
    spoilt[:10], weights[:10] = -999, 0
    found = method(model, spoilt, y, sample_weight=weights, random_state=0)
    pd.testing.assert_frame_equal(
        found.to_frame(), method(model, X[10:], y[10:], random_state=0).to_frame()
    )


def test_conditional_donors_follow_the_weights_among_similar_rows():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(8000, 2)).astype(float)
    # Where the partner is one, rows weigh more and nine tenths of the weight has the feature on.
    weights = np.where(X[:, 1], np.where(X[:, 0], 9, 1), 1)
    result = conditional_importance(
        lambda X: X[:, 0],
        X,
        X[:, 0],
        scoring=SQUARED,
        given={0: [1]},
        features=[0],
        sample_weight=weights,
        random_state=0,
    )
    assert result.importances_mean[0] == pytest.approx((2 * 0.5 + 10 * 0.18) / 12, rel=0.05)


@pytest.fixture(scope="module")
def queries():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 3)).round()
    y = np.digitize(X @ [1, 0.5, 0] + 0.5 * rng.normal(size=1600), [0, 1, 2])
    return X, y, np.arange(1600) // 10


def rank(X):
    return X @ [1, 0.5, 0.25]


def ndcg_of_tens(y, scores, k=None):
    return metrics.ndcg_score(np.reshape(y, (-1, 10)), np.reshape(scores, (-1, 10)), k=k)


@pytest.mark.parametrize("k", [None, 3])
def test_ndcg_by_query_is_that_of_scikit_learn(queries, k):
    X, y, groups = queries
    scoring = make_scorer(metrics.ndcg_score, k=k)
    result = importance(rank, X, y, scoring=scoring, groups=groups, n_repeats=1, random_state=0)
    donors = _core.Plan.random_blocks(1600, 2, 1, draw_seed(0)).donors(0, 0)
    baseline, swapped = (
        ndcg_of_tens(y, rank(each), k) for each in (X, oracle.swapped(X, [0], donors))
    )
    assert result.baseline_score == pytest.approx(baseline)
    assert result.importances_mean[0] == pytest.approx(baseline - swapped)
    with pytest.raises(ValueError, match="Pass groups"):
        importance(rank, X, y, scoring=scoring)


def test_rankers_are_scored_by_query(queries):
    lightgbm = pytest.importorskip("lightgbm")
    X, y, groups = queries
    model = lightgbm.LGBMRanker(n_estimators=5, verbose=-1).fit(X, y, group=np.bincount(groups))
    result = importance(model, X, y, groups=groups, random_state=0)
    assert (result.scoring, result.top(1)) == ("ndcg", ["x0"])
    assert result.baseline_score == pytest.approx(ndcg_of_tens(y, model.predict(X)))
    with pytest.raises(ValueError, match="or groups with the query"):
        importance(model, X, y)


def best_of_ten(y, scores):
    y, scores = np.reshape(y, (-1, 10)), np.reshape(scores, (-1, 10))
    return y[np.arange(len(y)), scores.argmax(axis=1)].mean()


@pytest.mark.parametrize(
    "scoring", [make_scorer(best_of_ten), lambda model, X, y: best_of_ten(y, model(X))]
)
def test_a_scorer_by_query_sees_whole_queries_or_gets_no_interval(queries, scoring):
    X, y, groups = queries
    result = importance(rank, X, y, scoring=scoring, groups=groups, random_state=0)
    assert 0 < result.interval()[0, 0] < result.importances_mean[0]
    # Each bundle then has a multiple of ten rows, so the scorer does not fail without it.
    X, y = X[: len(y) // 640 * 640], y[: len(y) // 640 * 640]
    with pytest.warns(UserWarning, match="changes with the order of the rows"):
        assert np.isnan(importance(rank, X, y, scoring=scoring, random_state=0).interval()).all()


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_a_handful_of_positives_gives_no_interval(scoring):
    X = np.random.default_rng(0).normal(size=(1500, 2))
    few, enough = (X[:, 0] >= np.sort(X[:, 0])[-count] for count in (5, 20))
    with pytest.warns(UserWarning, match="only 5 of 1500 rows"):
        assert np.isnan(
            importance(lambda X: expit(X[:, 0]), X, few, scoring=scoring).interval()
        ).all()
    result = importance(lambda X: expit(X[:, 0]), X, enough, scoring=scoring)
    assert np.isfinite(result.standard_error).all()


@pytest.mark.parametrize(
    ("features", "least", "most"), [("normal", 0, 0.05), ("lognormal", 0.9, 1)]
)
def test_the_warning_about_skew_needs_heavy_tails(features, least, most):
    rng, slopes, notes = np.random.default_rng(0), np.linspace(2, 0, 10), []
    for _ in range(60):
        X = getattr(rng, features)(size=(200, 10))
        result = importance(
            lambda X: X @ slopes, X, X @ slopes + rng.normal(size=200), random_state=0
        )
        notes.append("A few rows decide" in str(result))
    assert least <= np.mean(notes) <= most


def test_the_query_column_of_xgboost_gives_the_groups(queries):
    xgboost = pytest.importorskip("xgboost")
    X, y, groups = queries
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(qid=groups)
    model = xgboost.XGBRanker(n_estimators=5).fit(frame, y)
    result = importance(model, frame, y, random_state=0)
    assert (result.row_dependence, result.feature_names) == ("groups", [*"abc"])
    assert result.baseline_score == pytest.approx(ndcg_of_tens(y, model.predict(frame)))


@pytest.mark.parametrize("scoring", IN_PYTHON)
def test_weighted_donors_give_the_same_errors_in_python(customers, scoring):
    model, X, y, _ = customers
    options = {"sample_weight": np.linspace(0.1, 3, 160), "groups": False, "random_state": 0}
    found, expected = (
        importance(model, X[:160], y[:160], scoring=each, **options) for each in (scoring, SQUARED)
    )
    np.testing.assert_allclose(found.importances, expected.importances)
    np.testing.assert_allclose(found.standard_error, expected.standard_error, rtol=0.05)
