import numpy as np
import oracle
import pytest
from permutant import importance
from scipy import stats


def linear(coefficients, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, len(coefficients)))
    y = X @ coefficients + rng.normal(size=n_rows)
    return importance(lambda X: X @ coefficients, X, y, random_state=0)


@pytest.mark.parametrize("n_rows", [200, 5000])
def test_it_matches_a_plain_studentised_bootstrap(n_rows):
    result = linear(np.linspace(0.2, 2, 7), n_rows)
    expected = oracle.bootstrap(result._answer.bundles, 40_000, 0.9, np.random.default_rng(0))
    plain = np.outer(
        result.standard_error, stats.t.interval(0.9, result._answer.bundles.shape[1] - 1)
    )
    expected = np.sign(plain) * np.maximum(np.abs(expected), np.abs(expected + 3 * plain) / 4)
    found = result.bootstrap(40_000, level=0.9, random_state=0).interval
    np.testing.assert_allclose(found - result.importances_mean[:, None], expected, rtol=0.04)


def test_one_seed_gives_one_answer_on_any_threads_and_vectors(monkeypatch):
    result = linear(np.linspace(0, 1, 130), 400)
    expected = result.bootstrap(random_state=5, n_jobs=1)
    for simd in ("scalar", "avx2", "avx512"):
        monkeypatch.setenv("PERMUTANT_SIMD", simd)
        found = result.bootstrap(random_state=5, n_jobs=2)
        np.testing.assert_array_equal(found.interval, expected.interval)
        np.testing.assert_array_equal(found.rank_interval, expected.rank_interval)
    assert (result.bootstrap(random_state=6).interval[1:] != expected.interval[1:]).any()


def test_ranks_separate_what_differs_and_share_what_ties():
    ranks = linear(np.array([0, 1, 3, 1, 0, 0.4]), 4000).bootstrap(random_state=0).rank_interval
    assert ranks.tolist() == [[5, 6], [2, 3], [1, 1], [2, 3], [5, 6], [4, 4]]


def test_features_that_err_together_are_told_apart():
    X = np.random.default_rng(0).normal(size=(400, 1)).repeat(3, axis=1)
    result = importance(lambda X: X @ [1, 1.02, 1], X, X @ [1, 1.02, 1], random_state=0)
    assert result.interval()[1, 0] < result.importances_mean[0]
    assert result.bootstrap(random_state=0).rank_interval.tolist() == [[2, 3], [1, 1], [2, 3]]


def test_ranks_on_more_features_than_are_compared_in_pairs():
    coefficients = np.r_[9, np.full(2100, 0.01), 0]
    ranks = linear(coefficients, 400).bootstrap(200, random_state=0).rank_interval
    assert ranks[0].tolist() == [1, 1]
    assert (ranks[1:] == [2, 2102]).mean() > 0.95
