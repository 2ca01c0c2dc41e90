"""X and y as users hold them."""

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from checks import assert_as_oracle, assert_close, friedman
from permutant import importance, permutation_importance
from permutant._inputs.tables import arrays, as_table
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

N = 60
RNG = np.random.default_rng(0)
CODES, Y = RNG.integers(4, size=(12, N)), RNG.normal(size=N)
WORDS = np.array(["007", "1e3", "b", "12"])


def mixed_frame():
    columns = {
        "category": pd.Categorical(
            WORDS[CODES[0]], ["b", "007", "unused", "1e3", "12"], ordered=True
        ),
        "string": pd.array(WORDS[CODES[1]], dtype="string"),
        "str": WORDS[CODES[2]],
        "object": pd.Series(WORDS[CODES[3]].tolist(), dtype=object),
        "nullable": pd.array([None if code == 0 else 2**60 + code for code in CODES[4]], "Int64"),
        "large": 2**60 + CODES[5],
        "datetime": pd.to_datetime(CODES[6], unit="D", utc=True),
        "sparse": pd.arrays.SparseArray(CODES[7] * 1.0, fill_value=0.0),
        "arrow": pd.array(CODES[8], dtype="int8[pyarrow]"),
        "float32": np.where(CODES[9] == 0, np.nan, CODES[9]).astype(np.float32),
        "lists": [[int(code)] for code in CODES[10]],
        "equal": pd.Series([[1, 1.0, True, None][code] for code in CODES[11]], dtype=object),
    }
    return pd.DataFrame(columns)


def by_text(rows):
    """Predict so that any change of a value or of its type shows."""
    return np.array(
        [np.prod([1 + sum(repr(cell).encode()) % 13 / 30 for cell in row]) for row in rows]
    )


@pytest.mark.parametrize(
    "index",
    [RNG.permutation(N), np.arange(N) // 3, pd.MultiIndex.from_arrays(CODES[:2])],
    ids=["shuffled", "repeated", "multi"],
)
@pytest.mark.parametrize("names", ["text", "duplicate", "integer"])
@pytest.mark.parametrize("kind", ["mixed", "floats"])
def test_pandas_keeps_dtypes_names_and_index(index, names, kind):
    X = (
        mixed_frame() if kind == "mixed" else pd.DataFrame(CODES.T / 2).rename(columns=str)
    ).set_axis(index)
    X.columns = {"text": X.columns, "duplicate": list("abc") * 4, "integer": range(24, 0, -2)}[
        names
    ]
    before = X.copy()

    def predict(frame):
        assert frame.dtypes.tolist() == X.dtypes.tolist()
        assert frame.columns.equals(X.columns)
        assert frame.index.isin(X.index).all()
        return by_text(zip(*(values.tolist() for _, values in frame.items()), strict=True))

    groups = {"many": list(range(1, 12, 2)), **{str(at): [at] for at in range(12)}}
    result = assert_as_oracle(
        predict, predict, X, Y, "callback", features=None if names == "integer" else groups
    )
    assert "stacked" in result.engine_reason
    pd.testing.assert_frame_equal(X, before)
    assert importance(predict, X, Y, n_repeats=1).feature_names == [str(name) for name in X]


@pytest.mark.parametrize("convert", [pl.from_arrow, lambda table: table], ids=["polars", "arrow"])
def test_polars_and_arrow_stay_what_they_are(convert):
    frame = mixed_frame().drop(columns=["sparse", "equal"])

    def arrow(frame):
        return pa.Table.from_pandas(frame, preserve_index=False)

    X = convert(arrow(frame))

    def predict(table):
        assert (type(table), table.schema) == (type(X), X.schema)
        return by_text(pl.DataFrame(table).iter_rows())

    expected = oracle.permutation_importances(
        lambda X: -np.mean((predict(convert(arrow(X))) - Y) ** 2), frame
    )
    result = permutation_importance(predict, X, Y, random_state=0)
    assert_close(result.importances, expected)
    assert "stacked" in result.engine_reason
    assert importance(predict, X, Y, max_samples=40).feature_names == frame.columns.tolist()


@pytest.mark.parametrize(
    "X",
    [
        2**60 + CODES.T,
        CODES.T.astype(np.uint8),
        CODES.T.astype(">f4"),
        CODES.T.astype("M8[D]"),
        CODES.T + 1j,
        CODES.T > 1,
        WORDS[CODES.T],
        mixed_frame().to_numpy(),
        CODES.T.reshape(N, 3, 4) / 2,
        CODES.T.reshape(N, 2, 2, 3) / 2,
    ],
    ids=lambda X: f"{X.dtype}{X.shape}",
)
def test_arrays_of_any_type_and_depth(X):
    def predict(array):
        assert (array.dtype, array.shape[1:]) == (X.dtype, X.shape[1:])
        return by_text(array.reshape(len(array), -1).tolist())

    assert_as_oracle(predict, predict, X, Y, "callback")
    assert len(importance(predict, X, Y).feature_names) == X.shape[-1]


@pytest.mark.parametrize("other", [WORDS[CODES[1]], CODES[1] / 2], ids=["text", "floats"])
def test_lists_keep_their_values(other):
    rows = [list(row) for row in zip((2**60 + CODES[0]).tolist(), other.tolist(), strict=True)]
    expected = oracle.permutation_importances(
        lambda X: -np.mean((by_text(X) - Y) ** 2), np.array(rows, dtype=object)
    )
    assert_close(
        permutation_importance(by_text, rows, Y.tolist(), random_state=0).importances, expected
    )


def read_only_map(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def unaligned(X, _):
    records = np.zeros(X.shape, dtype="u1,f8")
    records["f1"] = X
    return records["f1"]


def unsorted_csr(X, _):
    flipped = sparse.csr_matrix(X[:, ::-1])
    return sparse.csr_matrix(
        (flipped.data, X.shape[1] - 1 - flipped.indices, flipped.indptr), X.shape
    )


LAYOUTS = {
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "broadcast_rows": lambda X, _: np.broadcast_to(X, (2, *X.shape))[1],
    "float32": lambda X, _: X.astype(np.float32),
    "integers": lambda X, _: X.astype(np.int16),
    "bytes": lambda X, _: X.astype(np.int8),
    "object": lambda X, _: X.astype(object),
    "map": read_only_map,
    "unaligned": unaligned,
    "nullable": lambda X, _: pd.DataFrame(X).astype({0: "Int64", 1: "Float32"}),
    "unsorted_csr": unsorted_csr,
    **{
        name: lambda X, _, name=name: getattr(sparse, name)(X)
        for name in ("csr_array", "csc_matrix", "coo_array", "lil_matrix")
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("engine", ["callback", "trees", "linear"])
@pytest.mark.parametrize("n_features", [6, 70])
def test_memory_layouts(layout, engine, n_features, tmp_path):
    X_train, y_train, X, y = friedman(n_rows=200, n_features=n_features)
    model = (Ridge() if engine == "linear" else DecisionTreeRegressor(random_state=0)).fit(
        (3 * X_train - 1).round(), y_train
    )
    X = (3 * X - 1).round()
    expected = oracle.permutation_importances(lambda X: -np.abs(model.predict(X) - y).mean(), X, 2)
    settings = {"scoring": "neg_mean_absolute_error", "n_repeats": 2, "random_state": 0}
    result = permutation_importance(
        model, LAYOUTS[layout](X, tmp_path), y, engine=engine, **settings
    )
    assert_close(result.importances, expected)


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array])
def test_a_sparse_model_input_keeps_its_format(container):
    X = container(CODES.T // 3)

    def predict(matrix):
        assert (type(matrix), matrix.dtype, matrix.indices.dtype) == (
            type(X),
            X.dtype,
            X.indices.dtype,
        )
        return matrix @ np.arange(12.0)

    assert_as_oracle(predict, predict, X, Y, "callback")


@pytest.mark.parametrize("max_samples", [1.0, 0.5])
@pytest.mark.parametrize("function", [permutation_importance, importance])
def test_y_and_weights_go_by_position(function, max_samples):
    X_train, y_train, X, y = friedman()
    model, weights, index = (
        Ridge().fit(X_train, y_train),
        np.linspace(0, 2, len(y)),
        RNG.permutation(len(y)),
    )
    found, expected = (
        function(
            model, X, wrap(y), sample_weight=wrap(weights), max_samples=max_samples, random_state=0
        )
        for wrap in (lambda values: pd.Series(values, index), np.asarray)
    )
    np.testing.assert_array_equal(found.importances, expected.importances)


def test_structured_survival_targets():
    X = CODES.T / 2
    y = np.array(list(zip(Y > 0, X[:, 0] + Y, strict=True)), dtype=[("event", "?"), ("time", "f8")])

    class Survival:
        def score(self, X, y):
            return -np.abs(X[:, 0] - y["time"])[y["event"]].mean()

    expected = oracle.permutation_importances(lambda X: Survival().score(X, y), X)
    assert_close(permutation_importance(Survival(), X, y, random_state=0).importances, expected)
    assert importance(Survival(), X, y).standard_error[0] > 0


def test_integer_column_names_win_over_positions():
    X = pd.DataFrame(CODES[:3].T, columns=[2, 0, 7])

    def names(features):
        return permutation_importance(
            lambda X: X.sum(axis=1), X, Y, features=features
        ).feature_names

    assert names([0, 7]) == ["0", "7"]
    assert names([1]) == ["0"]
    with pytest.raises(ValueError, match="ambiguous"):
        names([0, 1])


def test_missing_shares_and_types_of_a_polars_frame():
    X = pl.DataFrame(
        {
            "both": [1.0, None, np.nan, 2.0],
            "infinite": [np.inf, -np.inf, 0.0, 1.0],
            "empty": pl.Series([None] * 4, dtype=pl.Float32),
            "text": ["a", None, "b", "a"],
        }
    )
    profile = as_table(X).profile()
    assert profile.missing_shares == (0.5, 0, 1, 0.25)
    assert profile.types == ("Float64", "Float64", "Float32", "String")
    assert profile.n_levels == (None, None, None, 2)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8, np.int32])
@pytest.mark.parametrize("engine", ["auto", "callback"])
def test_drawn_rows_of_a_large_array_are_not_copied(monkeypatch, dtype, engine):
    X, y = friedman()[2:]
    X = (9 * X).astype(dtype)
    model = DecisionTreeRegressor(random_state=0).fit(X, y)
    settings = {"max_samples": 0.9, "random_state": 0, "engine": engine}
    copied = [each(model, X, y, **settings) for each in (importance, permutation_importance)]
    monkeypatch.setattr(arrays, "_DRAWN_CHUNK_BYTES", 2 * X[:, 0].nbytes)
    if engine == "auto":
        monkeypatch.setattr(arrays._DrawnRows, "data", None)
    for function, expected in zip((importance, permutation_importance), copied, strict=True):
        found = function(model, X, y, **settings)
        assert found.engine == expected.engine
        np.testing.assert_array_equal(found.importances, expected.importances)
