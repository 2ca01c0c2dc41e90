"""The fit of a feature to its partners, on columns in any unit and of any kind."""

from itertools import chain

import numpy as np
import pandas as pd
import pytest
from permutant import cluster_features, conditional_importance, off_support


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_the_support_does_not_depend_on_units_threads_or_instructions(unit, monkeypatch):
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 3000))
    X = np.column_stack([a, b, a * b + 0.1 * noise, c, np.where(c > 1, np.nan, c), c * 0])
    expected = off_support(X, random_state=0)
    assert expected["x2"] > 0.2
    assert expected["x5"] == 0
    assert off_support(X * unit, random_state=0) == pytest.approx(expected, abs=0.02)
    monkeypatch.setenv("PERMUTANT_SIMD", "scalar")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert off_support(X, random_state=0) == expected


def awkward_column(rng, n_rows, other):
    special = rng.choice([np.nan, np.inf, -np.inf, 0, 1e300, 1e-300, 1])
    values = [other, other * 1e200, other.round(), other > 1, rng.normal(size=n_rows), other * 0]
    column = np.where(
        rng.random(n_rows) < rng.choice([0, 0, 0.1, 0.9, 1]), special, values[rng.integers(6)]
    )
    return pd.Categorical(column) if rng.random() < 0.25 else column


@pytest.mark.filterwarnings("ignore:Every importance is exactly zero")
@pytest.mark.parametrize("seed", range(60))
def test_awkward_columns_give_shares_and_partners(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.choice([2, 3, 20, 33, 200]), rng.choice([1, 2, 5, 20])
    y = rng.normal(size=2 * n_rows)
    both = pd.DataFrame({f"c{at}": awkward_column(rng, 2 * n_rows, y) for at in range(n_columns)})
    X, train = both[:n_rows], both[n_rows:] if seed % 2 else None
    result = conditional_importance(
        lambda X: y[X.index], X, -y[:n_rows], train=train, random_state=0
    )
    assert all(name not in partners for name, partners in result.partners.items())
    shares = [
        *result.swapped_share,
        *(off_support(X, random_state=0).values() if n_rows >= 20 else ()),
    ]
    assert all(0 <= share <= 1 for share in shares)
    assert sorted(chain(*cluster_features(X).values())) == sorted(X.columns)


@pytest.mark.parametrize(("n_rows", "share"), [(200, 0.1), (500, 0.02), (2000, 0.005)])
def test_rare_columns_that_meet_by_chance_are_no_partners(n_rows, share):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 1000)) * (rng.random((n_rows, 1000)) < share)
    X[:, -1] = X[:, 0] * rng.normal(1, 0.1, n_rows)

    def model(X):
        return X[:, :20].sum(axis=1)

    result = conditional_importance(model, X, model(X), features=range(20), random_state=0)
    assert "x999" in result.partners["x0"]
    assert result.importances_mean[1:].sum() > 0.85 * result.marginal_importances[1:].sum()
