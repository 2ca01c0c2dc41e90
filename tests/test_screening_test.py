"""The screening test against a slow oracle, and on every kind of model and of rows."""

from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import screening_designs as designs
import screening_oracle as oracle
from lightgbm import LGBMRanker, LGBMRegressor
from permutant import PermutationSelector, _core, load, screen
from permutant._dependence.partners import Similarity
from permutant._inputs.arguments import draw_seed
from permutant._procedures import screening, screening_swaps
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron, Ridge
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(406, 70)) + 0.7 * RNG.normal(size=(406, 1))
SLOPES = RNG.normal(0, 0.05, 70) + np.repeat([0.4, 0], [3, 67])
Y = X[:, :3].sum(axis=1) + X[:, 3] * X[:, 4] + RNG.normal(size=len(X))
PLAIN = {"features": None, "random_state": 0}


def curved(X):
    return 3 * np.tanh(X @ SLOPES / 3) + 0.8 * X[:, 3] * X[:, 4]


def p_values(*arguments, **keywords):
    return screen(*arguments, **PLAIN | keywords).to_frame().p_value.to_numpy()


def expected_p_values(predict, X, y, **keywords):
    plan = _core.Plan.random_blocks(len(X), 8, 7, draw_seed(0))
    donors, clusters = [plan.donors(0, at) for at in range(7)], [[at] for at in range(X.shape[1])]
    return oracle.p_values(predict, X, y, clusters, donors, plan.block_of_rows(0), **keywords)


GROUPS, WEIGHTS = np.arange(126) % 14, np.exp(0.5 * X[:126, 0])


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({}, {}),
        ({"groups": GROUPS}, {"groups": GROUPS}),
        ({"time": -np.arange(126)}, {"groups": np.arange(126)[::-1] * 12 // 126, "in_time": True}),
        ({"sample_weight": WEIGHTS}, {"weights": WEIGHTS, "groups": np.arange(126)}),
        ({"sample_weight": WEIGHTS, "groups": GROUPS}, {"weights": WEIGHTS, "groups": GROUPS}),
    ],
)
def test_p_values_equal_the_oracles(given, meant):
    found = p_values(curved, X[:126], Y[:126], racing=False, **given)
    assert found.min() < 0.1
    np.testing.assert_allclose(found, expected_p_values(curved, X[:126], Y[:126], **meant), 1e-6)


def test_classes_equal_the_oracles():
    labels = np.digitize(Y, [-1, 1])
    model = LogisticRegression().fit(X[200:, :6], np.array([*"abc"])[labels[200:]])
    found = p_values(model, X[:203, :6], np.array([*"abc"])[labels[:203]])
    expected = expected_p_values(
        model.predict_proba, X[:203, :6], np.eye(3)[labels[:203]], n_free=2
    )
    np.testing.assert_allclose(found, expected, 1e-6)


def test_several_targets_equal_the_oracles():
    y = np.column_stack([Y, X[:, 5] - Y])
    model = Ridge().fit(X[200:, :7], y[200:])
    expected = expected_p_values(model.predict, X[:200, :7], y[:200])
    np.testing.assert_allclose(p_values(model, X[:200, :7], y[:200]), expected, 1e-6, 1e-14)


def test_blocks_of_every_size_equal_the_oracles(monkeypatch):
    levels = np.repeat(np.arange(17, dtype=np.uint32), np.arange(1, 18))
    rows, y, similarities = X[: len(levels)], Y[: len(levels)], [Similarity([], levels)] * 3
    (plan,) = screening_swaps.screening_donors(len(rows), similarities, draw_seed(0)).plans()
    donors, blocks = [plan.donors(0, at) for at in range(7)], plan.block_of_rows(0)
    assert set(np.bincount(blocks)) == set(range(1, 16))
    expected = oracle.p_values(curved, rows, y, [[0], [3], [9]], donors, blocks)
    monkeypatch.setattr(screening, "find_similarities", lambda *_: similarities)
    np.testing.assert_allclose(
        p_values(curved, rows, y, features=[0, 3, 9], given=[69]), expected, 1e-6, 1e-14
    )


MIXED = make_column_transformer((PCA(2), slice(10, 30)), remainder="passthrough")
BOOSTED = LGBMRegressor(n_estimators=30, min_child_samples=5, verbose=-1, n_jobs=1)


@pytest.mark.parametrize("model", [Ridge(), BOOSTED, make_pipeline(MIXED, Ridge())])
@pytest.mark.parametrize("rows", [{}, {"groups": np.arange(206) // 5}])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_engines_threads_and_instructions_agree(model, rows, monkeypatch):
    model.fit(X[:200], Y[:200])
    found = screen(model, X[200:], Y[200:], n_jobs=1, **PLAIN, **rows)
    assert found.engine != "callback"
    called = screen(model.predict, X[200:], Y[200:], **PLAIN, **rows).to_frame()
    pd.testing.assert_frame_equal(called, found.to_frame(), rtol=1e-6, atol=1e-12)
    monkeypatch.setenv("PERMUTANT_SIMD", "scalar")
    # Threads share the native engines' work. Processes would share that of the pipeline's PCA.
    n_jobs = 1 if hasattr(model, "steps") else 2
    again = p_values(model, X[200:], Y[200:], n_jobs=n_jobs, **rows)
    np.testing.assert_array_equal(again, found.to_frame().p_value)


def test_a_sparse_matrix_gives_the_same():
    thin = X * (np.random.default_rng(0).random(X.shape) < 0.05)
    y = thin[:, :3].sum(axis=1) + Y / 5 > 0
    model = LogisticRegression().fit(thin[:200], y[:200])
    found = p_values(model, sparse.csr_array(thin[200:]), y[200:])
    np.testing.assert_allclose(found, p_values(model, thin[200:], y[200:]), 1e-6)


def test_workers_that_share_a_slow_model_give_the_same(monkeypatch):
    expected = screen(curved, X, Y, n_jobs=1, **PLAIN)
    monkeypatch.setattr(screening_swaps, "_WORTH_SHARING_SECONDS", 0)
    with joblib.parallel_config("threading"):
        found = screen(curved, X, Y, n_jobs=2, **PLAIN)
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
    assert found.engine_reason == expected.engine_reason


def test_the_metric_sets_only_the_importance():
    model = LogisticRegression().fit(X[:200, :8], Y[:200] > 0)
    scoring = {"auc": "roc_auc", "hits": "accuracy", "own": lambda model, X, y: model.score(X, y)}
    found = screen(model, X[200:, :8], Y[200:] > 0, scoring=scoring, **PLAIN)
    for each in found.values():
        np.testing.assert_allclose(
            each.to_frame().p_value, p_values(model, X[200:, :8], Y[200:] > 0)
        )
    assert not np.allclose(found["auc"].importances_mean, found["hits"].importances_mean)


def test_tall_data_is_tested_in_samples():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 64))
    y = 0.025 * X[:, 0] + rng.normal(size=len(X))
    model = LinearRegression().fit(X[:200], X[:200].sum(axis=1) / 8)
    for rows in ({}, {"groups": np.arange(len(X)) % 500}):
        found = p_values(model, X, y, **rows)
        # A third of the rows would give a z of about 3.5, and all of them give about 6.
        assert found[0] < 1e-6
        assert found[1:].min() > 1e-3


def test_rows_without_weight_are_left_out():
    weights = np.repeat([2.0, 0.0], [300, 106])
    found = p_values(curved, X, np.where(weights > 0, Y, 1e6), sample_weight=weights)
    np.testing.assert_allclose(found, p_values(curved, X[:300], Y[:300]))


def test_predictions_far_from_zero():
    found = p_values(lambda X: X @ SLOPES + 1e7, X, Y + 1e7)
    assert (found[:3] < 1e-4).all()


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Perceptron(random_state=0), np.where(X[:, 0] > 0, "up", "down")),
        (Perceptron(random_state=0), np.digitize(X[:, 0], [-1, 1])),
        (RandomForestClassifier(20, random_state=0), np.digitize(X[:, [0, 0]], [-1, 1])),
        (RandomForestClassifier(20, random_state=0), (X[:, [0, 0]] > [-1, 1]).astype(int)),
    ],
)
def test_scores_and_several_outputs_of_classes(model, y):
    scoring = (lambda model, X, y: np.mean(model.predict(X) == y)) if y.ndim > 1 else None
    model.fit(X[:200, :4], y[:200])
    found = screen(model, X[200:, :4], y[200:], scoring=scoring, **PLAIN)
    assert found.to_frame().p_value[0] < 1e-6
    assert "unrelated both to y" in found.guarantee


def test_a_function_that_gives_probabilities():
    labels = np.array([*"abc"])[np.digitize(X[:, 0], [-1, 1])]
    found = screen(
        lambda X: softmax(X[:, [0, 1, 0]] * [-2, 0.1, 2], axis=1), X[:, :2], labels, **PLAIN
    )
    assert found.selected == ["x0"]


def test_a_model_that_gives_only_labels_is_tested_on_the_metric():
    y = np.digitize(X[:, 0], [-1, 1])
    model = OutputCodeClassifier(LogisticRegression(), code_size=3, random_state=0)
    found = screen(model.fit(X[:200, :3], y[:200]), X[200:, :3], y[200:], **PLAIN)
    assert found.selected == ["x0"]
    assert "leave accuracy no worse" in found.guarantee


def test_a_column_that_drives_only_the_spread_is_selected():
    design = designs.spread_only(np.random.default_rng(0), has_signal=True)
    for level in (0.1, 0.9):
        model = clone(BOOSTED).set_params(objective="quantile", alpha=level, num_leaves=4)
        assert designs.kept_by_screen(model, design, 0)[0]


def test_a_survival_risk_is_selected_however_y_is_written():
    design = designs.survival(np.random.default_rng(0), has_signal=True)
    X, y, strongest = design.X, design.y, design.clusters[design.real[0]][0]
    keywords = {"features": dict(enumerate(design.clusters)), "random_state": 0}
    cox = designs.Cox().fit(X[:280], y[:280])
    found = screen(cox, X[280:], y[280:], **keywords)
    assert found.support[strongest]
    assert "the event came sooner" in found.question

    columns = np.column_stack([y["time"], y["event"]])[280:]
    keywords["scoring"] = lambda model, X, y: float(np.mean(model(X) * y[:, 1]))
    for sign in (1, -1):
        same = screen(lambda X, sign=sign: sign * cox.predict(X), X[280:], columns, **keywords)
        np.testing.assert_allclose(same.adjusted_p_values, found.adjusted_p_values, 1e-6)

    signed = np.where(y["event"], y["time"], -y["time"])
    boosted = XGBRegressor(objective="survival:cox", n_estimators=20, max_depth=2, n_jobs=1)
    keywords["scoring"] = lambda model, X, y: float(np.mean(model.predict(X) * (y > 0)))
    found = screen(boosted.fit(X[:280], signed[:280]), X[280:], signed[280:], **keywords)
    assert found.support[strongest]
    assert "the event came sooner" in found.question


def test_a_ranker_is_tested_within_queries():
    design = designs.queries(np.random.default_rng(0), [0.5])
    model = LGBMRanker(n_estimators=20, verbose=-1, n_jobs=1)
    model.fit(design.X[:1000], design.y[:1000], group=[20] * 50)
    keywords = {"groups": design.rows["groups"][1000:], "scoring": "neg_mean_squared_error"}
    found = screen(model, design.X[1000:], design.y[1000:], **PLAIN, **keywords)
    assert found.selected_clusters[0] == "x0"
    assert "within the query" in found.question


def test_a_scorer_without_errors_still_gets_a_test():
    exposure = np.random.default_rng(0).uniform(0.1, 2, len(X))
    y = np.random.default_rng(1).poisson(exposure * np.exp(0.6 * X[:, 0]))

    def scoring(model, X, y):
        return -np.mean((y - exposure * model(X)) ** 2)

    found = screen(lambda X: np.exp(0.6 * X[:, 0]), X[:, :3], y, scoring=scoring, **PLAIN)
    assert found.selected == ["x0"]


def test_what_cannot_be_tested_is_said_and_saved(tmp_path):
    level = np.arange(len(X)) % 4
    rows = np.column_stack([X[:, :2], level, 2 * level, np.ones(len(X))])
    found = screen(lambda X: X @ [1, 0, 1, 1, 1], rows, Y + 3 * level, given=[2], **PLAIN)
    assert found.untested == ["x3", "x4"]
    assert found.to_frame().p_value.isna().tolist() == [False, False, False, True, True]
    assert "could not be tested, and may matter or not" in " ".join(repr(found).split())
    found.save(tmp_path / "found.json")
    assert repr(load(tmp_path / "found.json")) == repr(found)


def test_two_groups_are_too_few():
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        found = screen(curved, X, Y, groups=np.arange(len(X)) % 2, **PLAIN)
    assert any("at least three groups" in str(each.message) for each in caught)
    assert len(found.untested) == X.shape[1]
    assert not found.selected


def test_offsetting_coefficients_are_no_discovery():
    def draw(rng):
        X = rng.normal(size=(400, 20))
        X = X - X.mean(axis=1, keepdims=True) + 0.01 * rng.normal(size=X.shape)
        return designs.Design(X, rng.normal(size=400), [[at] for at in range(20)], [], [*range(20)])

    for keep in (designs.kept_by_screen, designs.kept_by_selector):
        assert designs.rates(keep, LinearRegression(), draw, 20)[0] <= 0.2


@pytest.mark.parametrize("keep", [designs.kept_by_screen, designs.kept_by_selector])
@pytest.mark.parametrize(
    ("learner", "draw", "signal", "least_power"),
    [
        ("ridge", partial(designs.on_real_table, name="breast_cancer", is_binary=False), None, 0.8),
        ("logistic", partial(designs.on_real_table, name="wine", is_binary=True), None, 0.5),
        ("ridge", designs.grouped, [1, 0.3], 0.6),
        ("ridge", designs.ordered, [0.4] * 3, 0.7),
        ("ridge", designs.weighted, [0.2] * 5, 0.7),
    ],
)
def test_false_discoveries_stay_few(keep, learner, draw, signal, least_power):
    """`make calibrate` measures these rates closely. Here they are only kept from breaking."""
    nothing = partial(draw, has_signal=False) if signal is None else draw
    something = partial(draw, has_signal=True) if signal is None else partial(draw, slopes=signal)
    assert designs.rates(keep, designs.LEARNERS[learner], nothing, 12)[0] <= 0.25
    false, power = designs.rates(keep, designs.LEARNERS[learner], something, 8)
    assert false < 0.2
    assert power > least_power


@pytest.mark.parametrize("features", [None, "clusters"])
def test_y_itself_is_never_selected(features):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "target": 5 * X[:, 0] + X[:, 9]})

    def model(frame):
        return 5 * frame.a + 0.1 * frame.target

    with pytest.warns(UserWarning, match="X holds y itself, as 'target'"):
        found = screen(model, frame, frame.target, features=features, random_state=0)
    assert found.selected == ["a"]
    selector = PermutationSelector(Ridge(100), features=features, random_state=0)
    with pytest.warns(UserWarning, match="X holds y itself"):
        assert not selector.fit(frame, frame.target).get_support()[2]


def test_a_short_slow_series_rarely_shows_a_false_discovery():
    draw = partial(designs.ordered, memory=0.98, shape=(600, 5))
    assert designs.rates(designs.kept_by_screen, designs.LEARNERS["ridge"], draw, 150)[0] <= 0.13


def test_the_selector_holds_out_stretches_where_the_order_shows_dependence():
    design = designs.ordered(np.random.default_rng(0), [1], is_declared=False)
    found, declared = (
        PermutationSelector(Ridge(), random_state=0).fit(design.X, design.y, **rows).screening_
        for rows in ({}, {"time": np.arange(len(design.X))})
    )
    np.testing.assert_array_equal(found.adjusted_p_values, declared.adjusted_p_values)
    assert "which showed dependence" in found.guarantee


def test_a_version_1_file_keeps_its_own_guarantee(tmp_path):
    old = load(Path(__file__).parent / "saved" / "version_1" / "screening.json")
    assert "could be exchanged among rows at no cost to mean squared error" in old.guarantee
    assert not old.untested
    old.save(tmp_path / "again.json")
    assert repr(load(tmp_path / "again.json")) == repr(old)
