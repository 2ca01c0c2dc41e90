"""Models that misbehave, and what the callback engine asks of those that do not."""

import ctypes
import traceback

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from checks import assert_as_oracle, assert_close, friedman
from permutant import importance, permutation_importance
from scipy import sparse
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler


@pytest.fixture(params=[6, 70], ids=["narrow", "wide"])
def data(request):
    X, y = friedman(n_rows=202, n_features=request.param)[2:]
    before = X.copy()
    yield X, y
    np.testing.assert_array_equal(X, before)


def plain(X):
    X = np.asarray(X)
    return 10 * X[:, 3] + np.sin(3 * X[:, 0] * X[:, 1])


def writes(X):
    result = plain(X)
    X *= 2
    return result


def writes_past_the_flag(X):
    result = plain(X)
    ctypes.memset(X.ctypes.data, 0, X.nbytes)
    return result


def freezes(X):
    X.flags.writeable = False
    return plain(X)


def returns_a_view(X):
    return X[:, 3]


class ReusesItsOutput:
    def __init__(self):
        self.buffer = np.empty(100_000)

    def predict(self, X):
        self.buffer[: len(X)] = plain(X)
        return self.buffer[: len(X)]


class Tensor:
    def __init__(self, values, tracked=True):
        self.values, self.tracked = values, tracked

    def detach(self):
        return Tensor(self.values, tracked=False)

    def __array__(self, dtype=None, copy=None):
        assert not self.tracked
        return self.values[:, np.newaxis]


@pytest.mark.parametrize(
    "model",
    [
        writes,
        writes_past_the_flag,
        freezes,
        ReusesItsOutput(),
        lambda X: Tensor(plain(X)),
        lambda X: plain(X).tolist(),
    ],
)
def test_models_that_touch_their_input_or_output(model, data):
    assert_as_oracle(model, plain, *data, "callback")


def test_a_model_that_returns_a_view(data):
    assert_as_oracle(returns_a_view, returns_a_view, *data, "callback")


def test_a_model_that_writes_only_on_swapped_rows(data):
    X, y = data
    real = set(X[:, 0] + X[:, 1])

    def model(X):
        result = plain(X)
        if not real.issuperset(X[:, 0] + X[:, 1]):
            X[:, 3] = 0
        return result

    assert_as_oracle(model, plain, X, y, "callback")


@pytest.mark.parametrize(
    "container", [np.array, pd.DataFrame, lambda X: pd.DataFrame(X).astype({5: "float32"})]
)
@pytest.mark.parametrize(
    "first", ["passthrough", FunctionTransformer(lambda X: X)], ids=["peeled", "whole"]
)
def test_a_scaler_that_works_in_place(data, container, first):
    X, y = container(data[0]), data[1]
    model = make_pipeline(first, StandardScaler(copy=False), KNeighborsRegressor(p=3)).fit(
        X.copy(), y
    )
    before = np.array(X)
    assert_as_oracle(model, model.predict, X, y, "callback", features={"a": [0], "b": [3]})
    np.testing.assert_array_equal(X, before)


@pytest.mark.parametrize(
    "model",
    [
        lambda X: plain(X - X.mean(axis=0)),
        lambda X: plain(X / X.max(axis=0)),
        lambda X: np.cumsum(plain(X)),
        lambda X: plain(X) + np.linspace(0, 1, 101),
    ],
    ids=["centres", "scales", "accumulates", "fixed_length"],
)
def test_predictions_that_depend_on_other_rows(model, data):
    X, y = data
    result = assert_as_oracle(model, model, X.round(1), y, "callback")
    assert "one whole pass" in result.engine_reason


def test_predictions_that_depend_on_the_index(data):
    X, y = pd.DataFrame(data[0], index=np.random.default_rng(0).permutation(101) // 2), data[1]

    def model(X):
        return plain(X) * (1 + X.index.to_numpy() % 3)

    assert_as_oracle(model, model, X, y, "callback")


def test_a_model_of_chance_gets_whole_passes_in_order():
    X, y = friedman()[2:]
    X, rng, seen = pd.DataFrame(X.round(), index=np.arange(300)[::-1]), np.random.default_rng(0), []

    def model(X):
        seen.append(X.index)
        return plain(X) + rng.normal(size=len(X))

    importance(model, X, y)
    assert sum(index.equals(X.index) for index in seen) == 1 + 6 * 7


def test_passes_are_stacked_and_unchanged_rows_skipped():
    X, y = friedman()[2:]
    sizes = []

    def model(X):
        sizes.append(len(X))
        return plain(X)

    X = (X > 0.9) * 1.0
    permutation_importance(model, X, y, random_state=0)
    changed = sum((X[donors] != X).sum() for donors in oracle.sklearn_donors(300, 5, 0))
    # The calls before the last test whether rows may be stacked.
    assert (len(sizes), sizes[-1]) == (9, changed)


def test_rounding_gives_an_ignored_feature_no_importance():
    X, y = friedman(n_rows=2006, n_features=40)[2:]
    weights = np.sin(np.arange(40.0)) * (np.arange(40) % 2)
    result = importance(lambda X: X @ weights, X, y)
    assert not result.importances[::2].any()
    assert (result.p_values()[::2] == 1).all()


@pytest.mark.parametrize("failing_call", [1, 2, 3, 4])
@pytest.mark.parametrize("kind", [ZeroDivisionError, ValueError, KeyboardInterrupt])
def test_the_models_own_exception_comes_through(data, failing_call, kind):
    error, calls = kind("the model's words"), []

    def model(X):
        calls.append(X)
        if len(calls) == failing_call:
            raise error
        return plain(X)

    with pytest.raises(kind) as caught:
        permutation_importance(model, *data)
    assert caught.value is error
    assert traceback.extract_tb(error.__traceback__)[-1].name == "model"


def test_several_outputs(data):
    X, y = data

    def model(X):
        return np.column_stack([plain(X), X[:, 4]])

    assert_as_oracle(model, model, X, np.column_stack([y, X[:, 4]]), "callback")


def test_more_features_than_are_held_at_once():
    X, y = friedman(n_rows=80_000, n_features=12)[2:]
    expected = oracle.permutation_importances(
        lambda X: -np.mean((plain(X) - y) ** 2), X, 18, groups=[[0], [3], [11]]
    )
    result = permutation_importance(plain, X, y, n_repeats=18, random_state=0)
    assert_close(result.importances[[0, 3, 11]], expected)


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, pd.DataFrame, pl.DataFrame])
def test_long_passes_go_in_pieces(container):
    rng, sizes = np.random.default_rng(0), []
    X, slopes = rng.normal(size=(60_000, 40)), rng.normal(size=40)
    X[:, 1] = X[:, 1] > 1

    def model(X):
        sizes.append(len(X))
        return np.tanh(np.asarray(X) @ slopes)

    groups, y = {"one": [0], "rare": [1], "wide": list(range(9))}, model(X)
    expected = oracle.permutation_importances(
        lambda X: -np.mean((model(X) - y) ** 2), X, 3, 0, list(groups.values())
    )
    sizes.clear()
    found = permutation_importance(
        model, container(X), y, features=groups, n_repeats=3, random_state=0
    )
    assert_close(found.importances, expected)
    # Only the baseline and the pass that proves stacking come whole.
    assert sum(size >= len(X) for size in sizes) == 2


def as_scorer(predict):
    return lambda _, X, y: -np.mean((predict(X) - y) ** 2)


def assert_scorer_as_oracle(predict, honest, X, given, y):
    groups = {"one": [3], "two": [0, 3], "other": [1]}
    expected = oracle.permutation_importances(
        lambda X: as_scorer(honest)(None, X, y), X, 3, 0, list(groups.values())
    )
    found = permutation_importance(
        honest, given, y, scoring=as_scorer(predict), features=groups, n_repeats=3, random_state=0
    )
    assert_close(found.importances, expected)


def writes_past_the_flag_later(X):
    is_first = (X[:, 3] == X[:, 5]).all() or (
        (X[:, 1] == X[:, 4]).all() and (X[:, 0] == X[:, 2]).all()
    )
    return plain(X) if is_first else writes_past_the_flag(X)


@pytest.mark.parametrize(
    "predict", [plain, writes, writes_past_the_flag, writes_past_the_flag_later]
)
def test_long_passes_of_a_scorer_stay_in_place(predict):
    X = np.random.default_rng(0).random((50_000, 50))
    X[:, [2, 4, 5]] = X[:, [0, 1, 3]]
    assert_scorer_as_oracle(predict, plain, X, X.copy(), plain(X))


def test_a_scorer_may_keep_or_change_a_polars_frame(data):
    X, y = data
    frame, kept = pl.DataFrame(X.copy()), []

    def predict(given):
        result = plain(given)
        kept.append((given.clone(), given.to_numpy().copy()))
        given[0, 3] = 9.0
        given.drop_in_place("column_1")
        return result

    assert_scorer_as_oracle(predict, plain, X, frame, y)
    np.testing.assert_array_equal(frame, X)
    for held, values in kept:
        np.testing.assert_array_equal(held, values)


@pytest.mark.parametrize("share", [0.02, 0.3, 1])
def test_whole_passes_of_a_sparse_matrix(data, share):
    X, y = data[0] * (data[0] < share), data[1]

    def predict(given):
        assert given.has_canonical_format
        return plain(given.toarray())

    assert_scorer_as_oracle(predict, plain, X, sparse.csr_array(X), y)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_passes_of_a_wide_frame_share_calls(container):
    X, y = friedman(n_rows=400, n_features=6000)[2:]
    sizes = []

    def model(X):
        sizes.append(len(X))
        return plain(X)

    expected = oracle.permutation_importances(
        lambda X: as_scorer(plain)(None, X, y), X, 5, 0, [[3]]
    )
    found = permutation_importance(model, container(X), y, features=[3], random_state=0)
    assert_close(found.importances, expected)
    assert max(sizes) == 5 * len(X)
