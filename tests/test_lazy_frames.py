"""Lazy frames: sampled for every method, and streamed for marginal importance."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import permutant
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
import xgboost
from permutant import _core, importance, segment_importance, sensitivity
from permutant._evaluate.teams import Teams, assign_donors
from permutant._threads import ONE_THREAD
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from streams import as_lazy, chunks_of

dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.filterwarnings(
    "ignore:X has feature names", "ignore:X does not have valid"
)

N_ROWS, CHUNK_ROWS = 12_000, 2500
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N_ROWS, 4))
X = X[np.argsort(X[:, 0])]
SIGNAL = X @ [1.0, 0.5, 0.0, 0.2]
Y = SIGNAL + RNG.normal(size=N_ROWS)
LABELS = (RNG.random(N_ROWS) < expit(SIGNAL - 2)).astype(int)
WEIGHTS = np.where(X[:, 1] > 0, 3.0, RNG.integers(2, size=N_ROWS))
RIDGE = Ridge().fit(X, Y)
FRAME = as_lazy(X, y=Y)


@pytest.fixture(autouse=True)
def small_chunks():
    with chunks_of(CHUNK_ROWS):
        yield


def assert_within_error(streamed, in_memory):
    gaps = np.abs(streamed.importances_mean - in_memory.importances_mean)
    assert (gaps <= 4 * np.hypot(streamed.standard_error, in_memory.standard_error)).all()
    assert streamed.standard_error[0] < 0.15 * streamed.importances_mean[0]


def in_dask(frame, n_partitions=3):
    return dd.from_pandas(frame.collect().to_pandas(), npartitions=n_partitions)


def test_the_sums_of_a_chunk_equal_a_plain_loop():
    n_rows, rng = 150, np.random.default_rng(1)
    x, y, weights = rng.random((3, n_rows))
    groups, cells = rng.integers(5, size=(2, n_rows), dtype=np.uint32)
    members = np.split(rng.permutation(100).astype(np.uint32), [77])
    teams = Teams(assign_donors(members, range(100, n_rows), 3), 3, weights, groups, [cells], 5)
    squared = _core.Loss.of_values(_core.ValueLoss.SQUARED, [0.0])
    term = permutant._metrics.builders.LossTerm(squared, slice(0, 1), y[None])
    metric = _core.Metric.of_losses([term], _core.Mean.NEGATED, baseline=x[None], weights=weights)
    model = _core.Callback(lambda _, donors, *__: x[donors][None], lambda _: None, x[None])
    found = _core.run_borrowing(teams, [[0]], [metric], model, ONE_THREAD.for_rust())
    for (rows, donors), ((by_pass, by_cell, squares, _),) in zip(
        teams.segments, found, strict=True
    ):
        expected = np.zeros((2, 3 + 5 + 1))
        for place, row in enumerate(rows):
            for at, donor in enumerate(donors.reshape(-1, 3)[place // 8]):
                weight = weights[row] * weights[donor] * (groups[row] != groups[donor])
                change = weight * np.array([(y[row] - x[donor]) ** 2 - (y[row] - x[row]) ** 2, 1])
                for column in (at, 3 + cells[row], 3 + cells[donor]):
                    expected[:, column] += change
                expected[:, -1] += change**2
        np.testing.assert_allclose(np.column_stack([by_pass, by_cell, squares]), expected)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    ("model", "y", "scoring"),
    [
        (RIDGE, Y, ["neg_mean_absolute_error", "neg_root_mean_squared_error", "r2"]),
        (LogisticRegression().fit(X, LABELS), LABELS, ["neg_log_loss", "neg_brier_score"]),
    ],
)
def test_sorted_rows_give_the_answer_of_all_rows(model, y, scoring, weights):
    # Sorted by y too, some chunks have only one class.
    order = np.argsort(y, kind="stable") if y is LABELS else np.arange(N_ROWS)
    columns = {"y": y[order]} | ({} if weights is None else {"w": weights[order]})
    options = {"scoring": scoring, "random_state": 0, "groups": False}
    column = None if weights is None else "w"
    streamed = importance(model, as_lazy(X[order], **columns), "y", sample_weight=column, **options)
    in_memory = importance(model, X, y, sample_weight=weights, **options)
    for name in scoring:
        assert_within_error(streamed[name], in_memory[name])
        exact = get_scorer(name)(model, X, y, sample_weight=weights)
        assert streamed[name].baseline_score == pytest.approx(exact, rel=1e-9)
        assert streamed[name].n_rows == in_memory[name].n_rows


def test_shifted_odds_are_undone_alike_in_all_chunks():
    model = LogisticRegression(class_weight="balanced").fit(X, LABELS)
    streamed = importance(model, as_lazy(X, y=LABELS), "y", random_state=0)
    in_memory = importance(model, X, LABELS, random_state=0)
    assert_within_error(streamed, in_memory)
    assert streamed.odds_shift == pytest.approx(in_memory.odds_shift, rel=0.2)
    assert streamed.unadjusted_score == pytest.approx(in_memory.unadjusted_score)


def test_engines_threads_and_files_do_not_change_a_number(tmp_path):
    table = FRAME.collect().to_arrow()
    pa.dataset.write_dataset(
        table, tmp_path, format="parquet", max_rows_per_file=1700, max_rows_per_group=900,
        use_threads=False,
    )  # fmt: skip
    expected = importance(RIDGE, FRAME, "y", random_state=0, n_jobs=1)
    assert expected.engine == "linear"
    for frame, options in [
        (FRAME, {"engine": "callback"}),
        (pl.scan_parquet(tmp_path / "*.parquet"), {"n_jobs": 2}),
        (pa.dataset.dataset(tmp_path), {}),
        (in_dask(FRAME, 1), {}),
    ]:
        found = importance(RIDGE, frame, "y", random_state=0, **options)
        np.testing.assert_allclose(found.importances, expected.importances, atol=1e-12)
        np.testing.assert_allclose(found.interval(), expected.interval(), atol=1e-12)


def test_partitions_may_be_empty_or_know_only_their_own_categories():
    frame = pd.DataFrame({"x": X[:, 1], "kind": np.array([*"abc"])[np.arange(N_ROWS) // 4000]})
    y = Y + 3.0 * (frame["kind"] == "b")
    whole = frame.astype({"kind": "category"})
    model = lightgbm.LGBMRegressor(n_estimators=10, verbose=-1).fit(whole, y)
    lazy = dd.from_pandas(frame.assign(y=y), npartitions=12).astype({"kind": "category"})
    streamed = importance(model, lazy.loc[lambda part: part.index >= 1999], "y", groups=False)
    assert_within_error(streamed, importance(model, whole[1999:], y[1999:], groups=False))


@pytest.mark.parametrize("role", ["groups", "time"])
def test_dependent_rows_widen_the_errors_as_in_memory(role):
    slow = np.arange(N_ROWS) // 300
    values = RNG.normal(size=(40, 2))[slow]
    columns, y = np.c_[values[:, 0], X[:, 1:]], values.sum(axis=1)
    labels = np.char.add("shop ", slow.astype(str)) if role == "groups" else slow
    options = {"random_state": 0}
    streamed = importance(RIDGE, as_lazy(columns, y=y, at=labels), "y", **{role: "at"}, **options)
    in_memory = importance(RIDGE, columns, y, **{role: labels}, **options)
    assert streamed.row_dependence == role
    assert streamed.standard_error[0] == pytest.approx(in_memory.standard_error[0], rel=0.2)
    unaware = importance(RIDGE, as_lazy(columns, y=y), "y", **options)
    assert unaware.row_dependence == "order"


@pytest.mark.parametrize("by", ["side", "x3", "class"])
def test_segments(by):
    columns = np.c_[X[:, :3], X[:, 3] > 1]
    model = LogisticRegression().fit(columns, LABELS)
    side = np.where(X[:, 0] > 0.5, "right", "left").astype(object)
    side[:2], side[-30:] = "far left", None
    frame = as_lazy(columns, y=LABELS, **({"side": side.tolist()} if by == "side" else {}))
    in_memory_by = {"side": side, "x3": 3}.get(by, by)
    in_memory = segment_importance(model, columns, LABELS, by=in_memory_by, random_state=0)
    streamed = segment_importance(model, frame, "y", by=by, random_state=0)
    assert list(streamed) == list(in_memory)
    for label, expected in in_memory.items():
        found = streamed[label]
        assert found.n_rows == expected.n_rows
        assert found.baseline_score == pytest.approx(expected.baseline_score)
        gaps = np.abs(found.importances_mean - expected.importances_mean)
        errors = np.hypot(found.standard_error, expected.standard_error)
        assert np.isnan(errors).all() if label == "far left" else (gaps <= 4 * errors).all()
    assert len(streamed.differences())
    drawn = segment_importance(model, frame, "y", by=by, max_samples=500, random_state=0)
    assert sum(each.n_rows for each in drawn.values()) == 500


def test_sensitivity():
    assert_within_error(
        sensitivity(RIDGE, as_lazy(X), random_state=0), sensitivity(RIDGE, X, random_state=0)
    )


def test_a_result_says_that_it_was_streamed(tmp_path):
    result = importance(RIDGE, FRAME, "y", random_state=0)
    assert "12,000 rows" in str(result)
    assert "a sample of 2,500" in str(result)
    result.save(tmp_path / "result.json")
    for copy in (permutant.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(result))):
        assert str(copy) == str(result)
    assert not permutant.drift(result, importance(RIDGE, FRAME, "y", random_state=1)).changed


def test_a_frame_that_fits_is_measured_in_memory():
    found = importance(RIDGE, FRAME.head(500), "y", random_state=0)
    expected = importance(RIDGE, X[:500], Y[:500], random_state=0)
    np.testing.assert_allclose(found.importances, expected.importances)


@pytest.mark.parametrize("container", [lambda frame: frame, in_dask])
def test_max_samples_draws_evenly(container):
    seen = []

    def scorer(model, X, y):
        seen.append(np.asarray(X["x0"]))
        return float(seen[-1] @ y)

    frame = container(as_lazy(np.arange(N_ROWS)[:, None], y=Y))
    permutant.permutation_importance(
        RIDGE, frame, "y", scoring=scorer, max_samples=0.1, random_state=0
    )
    assert len(np.unique(seen[0])) == 1200
    assert np.abs(np.bincount(seen[0] // 2000) - 200).max() < 50


def test_max_samples_keeps_queries_whole():
    frame = as_lazy(X, y=LABELS, query=np.arange(N_ROWS) % 1000)
    result = importance(
        RIDGE,
        frame,
        "y",
        scoring=lambda model, X, y: model.score(X, y),
        groups="query",
        max_samples=100,
    )
    assert result.n_rows == 108
    rows = frame.rename({"query": "qid"}).sort("qid").collect().to_pandas()
    ranker = xgboost.XGBRanker(n_estimators=2).fit(rows.drop(columns="y"), rows["y"])
    lazy = dd.from_pandas(rows, npartitions=2)
    assert importance(ranker, lazy, "y", max_samples=100, random_state=0).n_rows == 108


@pytest.mark.parametrize(
    "method",
    [
        permutant.conditional_importance,
        permutant.cv_importance,
        permutant.shapley_importance,
        permutant.refit_importance,
        lambda *arguments, **options: permutant.report(*arguments, **options).columns,
        lambda model, *rows, **options: permutant.learner_importance(model, X, Y, *rows, **options),
    ],
)
def test_other_methods_need_max_samples(method):
    frame, options = as_lazy(X, y=Y, shop=np.arange(N_ROWS) % 50), {"groups": "shop"}
    with pytest.raises(TypeError, match="Pass max_samples"):
        method(RIDGE, frame, "y", **options)
    for given, y, own in [(frame, "y", options), (X, Y, {"groups": np.arange(N_ROWS) % 50})]:
        result = method(RIDGE, given, y, max_samples=400, random_state=0, **own)
        assert (result.n_rows, result.top(2)) == (400, ["x0", "x1"])


def test_methods_without_intervals():
    options = {"max_samples": 400, "random_state": 0}
    assert {"x0", "x1"} <= set(permutant.screen(RIDGE, FRAME, "y", **options).selected)
    assert permutant.reliance_range([RIDGE], FRAME, "y", **options).feature_names[-1] == "x3"
    copies = as_lazy(X[:3000, 1:3], copy=X[:3000, 1])
    assert list(permutant.cluster_features(copies)) == ["x0 + copy", "x1"]
    assert permutant.off_support(copies, random_state=0)["copy"] > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "neg_median_absolute_error"}, "needs all rows at once.*max_samples"),
        ({"scoring": lambda model, X, y: 0.0}, "needs all rows at once.*max_samples"),
        ({"X": as_lazy(X, y=LABELS), "scoring": "roc_auc", "model": lambda X: X["x0"]}, "all rows"),
        ({"model": lambda X: X["x0"] - X["x0"].mean()}, "depend on other rows"),
        ({"y": Y}, "y must be the name of one of its columns"),
        ({"time": "day"}, "time names 'day', which is not a column"),
        ({"X": FRAME.head(0)}, "at least two rows"),
        ({"max_samples": N_ROWS + 1}, "max_samples must be <="),
    ],
)
def test_what_cannot_be_streamed(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        importance(**{"model": RIDGE, "X": FRAME, "y": "y"} | options)


@pytest.mark.parametrize("max_samples", [None, 1.0])
@pytest.mark.parametrize("role", ["groups", "time", "sample_weight"])
def test_a_column_with_a_role_stays_if_the_model_reads_it(role, max_samples):
    day = 1 + np.arange(N_ROWS) % 100
    frame = as_lazy(X, day=day, y=Y + day / 30)
    rows = frame.collect()
    model = Ridge().fit(rows.drop("y"), rows["y"])
    found = importance(model, frame, "y", max_samples=max_samples, random_state=0, **{role: "day"})
    expected = importance(model, rows.drop("y"), rows["y"], random_state=0, **{role: day})
    assert found.feature_names == expected.feature_names
    assert_within_error(found, expected)


@pytest.mark.parametrize("position", [7, 9001, N_ROWS - 1])
def test_a_missing_value_is_placed_among_all_rows(position):
    frame = as_lazy(X, y=np.where(np.arange(N_ROWS) == position, np.nan, Y))
    for lazy in (frame, in_dask(frame)):
        with pytest.raises(ValueError, match=f"'y', which is missing at position {position} of X"):
            importance(RIDGE, lazy, "y", random_state=0)


@pytest.mark.parametrize("common", [LABELS, 0 * LABELS], ids=["three classes", "two"])
def test_a_class_that_the_donors_lack(common):
    y = np.where(np.arange(N_ROWS) == 5000, 2, common)
    model = LogisticRegression().fit(X, y)
    for seed in range(3):
        found = importance(model, as_lazy(X, y=y), "y", scoring="neg_log_loss", random_state=seed)
        assert found.baseline_score == pytest.approx(get_scorer("neg_log_loss")(model, X, y))
