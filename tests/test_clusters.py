import numpy as np
import pandas as pd
import polars as pl
import pytest
from permutant import cluster_features, importance
from permutant._dependence import association
from permutant._dependence import clusters as linking
from permutant._inputs.tables import as_table
from permutant._threads import Threads
from scipy import sparse, stats
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform


def factors(seed, n_rows=150, n_columns=90):
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(6, n_columns)) * (rng.random((6, n_columns)) < 0.3)
    return (
        rng.normal(size=(n_rows, 6)) @ mixing + 0.5 * rng.normal(size=(n_rows, n_columns))
    ).round(1)


def by_scipy(X, threshold):
    distances = squareform(1 - np.abs(stats.spearmanr(X).statistic), checks=False)
    labels = fcluster(linkage(distances, "average"), threshold, "distance")
    return sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("threshold", [0, 0.2, 0.5, 0.8, 1])
def test_it_matches_scipy(seed, threshold, monkeypatch):
    monkeypatch.setattr(association, "_STRIP_CELLS", 1)
    monkeypatch.setattr(association, "_READ_CELLS", 1)
    X = factors(seed)
    assert list(cluster_features(X, threshold=threshold).values()) == by_scipy(X, threshold)


@pytest.mark.parametrize("dense_cells", [0, 10**6])
def test_sparse_input(monkeypatch, dense_cells):
    monkeypatch.setattr(association, "_MOST_DENSE_CELLS", dense_cells)
    X = factors(0)
    X[np.abs(X) < 1] = 0
    assert list(cluster_features(sparse.csr_array(X)).values()) == by_scipy(X, 0.5)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_mixed_types_missing_values_constants_and_copies(container):
    rng = np.random.default_rng(0)
    number, level = rng.normal(size=600), rng.integers(6, size=600)
    X = pd.DataFrame(
        {
            "number": number,
            "constant": 1.0,
            "town": level.astype(str),
            "mostly missing": np.where(rng.random(600) < 0.85, np.nan, -np.exp(number)),
            "band": pd.Categorical(np.array(list("dacb"))[np.digitize(number, [-1, 0, 1])]),
            "region": np.array(["n", "s", None], dtype=object)[level % 3],
            "date": pd.to_datetime(number, unit="D"),
            "identifier": np.arange(600).astype(str),
            "many levels": rng.integers(250, size=600).astype(str),
            "many more": rng.integers(300, size=600).astype(str),
            "empty": np.nan,
        }
    )
    clusters = cluster_features(container(X))
    assert clusters.pop("number + mostly missing + 2 more") == [
        "number",
        "mostly missing",
        "band",
        "date",
    ]
    assert clusters.pop("town + region") == ["town", "region"]
    assert list(clusters) == ["constant", "identifier", "many levels", "many more", "empty"]


@pytest.mark.parametrize("kind", ["dense", "sparse", "mixed", "one large set"])
def test_sets_that_are_linked_apart_give_the_same_clusters(monkeypatch, kind):
    parts = [factors(seed, n_columns=20) for seed in range(6)]
    X = np.hstack(parts)[:, np.random.default_rng(0).permutation(120)]
    threshold = 0.85 if kind == "one large set" else 0.5
    X[np.abs(X) < 0.5] = 0
    expected = by_scipy(X, threshold)
    if kind == "sparse":
        X = sparse.csc_array(X)
    elif kind == "mixed":
        X = pd.DataFrame(np.where(X == 1.5, np.nan, X))
        X[[3, 50, 51, 119]] = X[[3, 50, 51, 119]].round().astype("category")
        expected = list(cluster_features(X).values())
    monkeypatch.setattr(linking, "_LINKED_AT_ONCE", 8)
    monkeypatch.setattr(association, "_STRIP_CELLS", 0)
    monkeypatch.setattr(association, "_MOST_DENSE_CELLS", 0)
    assert list(cluster_features(X, threshold=threshold).values()) == expected


def test_nominal_associations_match_scipy():
    rng = np.random.default_rng(0)
    first = rng.integers(4, size=300)
    second = np.where(rng.random(300) < 0.5, first, rng.integers(6, size=300))
    number = np.where(rng.random(300) < 0.2, np.nan, first + rng.normal(size=300))
    X = pd.DataFrame({"a": pd.Categorical(first), "x": number, "b": second.astype(str)})
    (found,) = association.associate(as_table(X), Threads.of(1).for_rust()).strips()

    present = ~np.isnan(number)
    ranks, levels = stats.rankdata(number[present]), first[present]
    statistic = stats.f_oneway(*(ranks[levels == level] for level in range(4))).statistic
    # Kelley's epsilon squared, and the chi-squared statistic less its mean under independence.
    epsilon = 3 * (statistic - 1) / (3 * statistic + len(ranks) - 4)
    phi, chance = stats.chi2_contingency(pd.crosstab(first, second)).statistic / 300, 15 / 299
    expected = np.sqrt([1, epsilon, (phi - chance) / (3 - chance)])
    np.testing.assert_allclose([found[0], found[:, 0]], [expected] * 2, rtol=1e-5)


def test_repeated_names_give_positions_that_can_be_passed_back():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(99, 2))[:, [0, 1, 0]], columns=["a"] * 3)
    clusters = cluster_features(X, threshold=0)
    assert clusters == {"a + a": [0, 2], "a": [1]}
    assert importance(lambda X: X.iloc[:, 2], X, X.iloc[:, 0], features=clusters).top(1) == [
        "a + a"
    ]


def test_the_channels_of_sequences_are_clustered():
    first, other, blur = np.random.default_rng(0).normal(size=(3, 500, 6))
    X = np.stack([first, other, first + 0.1 * blur], axis=-1)
    assert list(cluster_features(X).values()) == [[0, 2], [1]]


@pytest.mark.parametrize(
    ("X", "threshold", "message"),
    [
        (np.eye(3), 1.5, "threshold must"),
        (np.ones((2, 60_000)), 0.5, "features=None"),
    ],
)
def test_bad_arguments(X, threshold, message):
    with pytest.raises(ValueError, match=message):
        cluster_features(X, threshold=threshold)
