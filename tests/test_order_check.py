"""With neither `groups` nor `time`, the order of the rows decides whether errors are widened."""

import numpy as np
import pandas as pd
import pytest
import row_designs
from permutant import importance
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_absolute_percentage_error

POPULATION = row_designs.Population(None)


def draw(design, n_rows=2000):
    return POPULATION.draw(np.random.default_rng(0), n_rows, design)[:2]


@pytest.mark.parametrize("scoring", [None, "r2", make_scorer(mean_absolute_percentage_error)])
def test_an_alarm_shows_both_errors_and_moves_no_estimate(scoring):
    X, y = draw(row_designs.grouped(100))
    checked, plain = (
        importance(
            POPULATION.model,
            X,
            y + 0.0,
            scoring=scoring,
            features=[0, 3],
            groups=groups,
            random_state=0,
        )
        for groups in (None, False)
    )
    assert (checked.row_dependence, plain.row_dependence) == ("order", None)
    np.testing.assert_allclose(checked.importances, plain.importances, rtol=1e-12)
    np.testing.assert_allclose(checked.independent_error, plain.standard_error, rtol=1e-9)
    assert (checked.standard_error >= plain.standard_error * (1 - 1e-9)).all()
    assert "if independent" in str(checked)
    assert "groups=False" in str(checked)
    assert "independent_error" in checked.to_frame()
    assert "independent_error" not in plain.to_frame()


def test_shuffled_rows_keep_their_numbers():
    X, y = draw(row_designs.grouped(100))
    order = np.random.default_rng(0).permutation(len(y))
    checked, plain = (
        importance(POPULATION.model, X[order], y[order], groups=groups, random_state=0)
        for groups in (None, False)
    )
    pd.testing.assert_frame_equal(checked.to_frame(), plain.to_frame(), check_exact=True)


def test_a_datetime_index_restores_the_order():
    X, y = draw(row_designs.autoregressive(0.9))
    order = np.random.default_rng(0).permutation(len(y))
    frame = pd.DataFrame(X, pd.date_range("2020-01-01", periods=len(y))).iloc[order]
    result = importance(POPULATION.model, frame, y[order], random_state=0)
    assert result.row_dependence == "order"
    assert result.standard_error[0] > 1.5 * result.independent_error[0]


@pytest.mark.parametrize("n_rows", [200, 50_000])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_every_container_and_length_is_checked(n_rows, container):
    X, y = draw(row_designs.autoregressive(0.9), n_rows)
    assert importance(POPULATION.model, container(X), y, features=[0]).row_dependence == "order"


def test_text_and_missing_values_are_checked():
    rng = np.random.default_rng(0)
    names = rng.choice([*"abcdefgh", None], 100).repeat(10)
    X = pd.DataFrame(
        {"name": names, "x": np.where(rng.random(1000) < 0.3, np.nan, rng.random(1000))}
    )
    result = importance(lambda X: X["x"].fillna(0), X, rng.random(1000))
    assert result.row_dependence == "order"


@pytest.mark.parametrize("table", row_designs.BUNDLED_TABLES)
def test_sorting_leaves_useful_intervals(table):
    X, y = row_designs.real_table(table)
    model, keys = Ridge().fit(X, y), [y, *X.T[:6]]
    orders = [row_designs.sorted_in_runs(key, n_runs) for key in keys for n_runs in (1, 4)]
    assert max(row_designs.widening(model, X, y, order)[1] for order in orders) < 1.5


@pytest.mark.parametrize("n_runs", [1, 5, 40])
def test_a_long_file_sorted_by_class_in_runs_is_widened_less_than_five_times(n_runs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 3))
    y = X @ [2, 1, 1] + rng.logistic(size=len(X)) > 3
    order = row_designs.sorted_in_runs(y, n_runs)
    assert row_designs.widening(LogisticRegression().fit(X, y), X, y, order)[1] < 5


@pytest.mark.parametrize("n_groups", [10, 16])
def test_a_column_of_a_few_groups_is_no_sort_key(n_groups):
    X, y = draw(row_designs.grouped(n_groups))
    assert importance(POPULATION.model, X, y, features=[0]).row_dependence == "order"
