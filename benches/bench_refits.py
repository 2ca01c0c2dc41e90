"""What a refit run spends outside the model, and what a second process gains."""

import time

import permutant
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from timing import REMARKS, best_time, mean_time

X, Y = make_friedman1(2000, 8, noise=1.0, random_state=0)
FOREST = RandomForestRegressor(max_features=1 / 3, random_state=0)


@pytest.mark.parametrize("method", ["drop", "permute", "condition"])
def test_time_outside_the_model(monkeypatch, method):
    inside = []

    def timed(function):
        def call(*arguments):
            started = time.perf_counter()
            result = function(*arguments)
            inside.append(time.perf_counter() - started)
            return result

        return call

    for name in ("fit", "predict"):
        monkeypatch.setattr(RandomForestRegressor, name, timed(getattr(type(FOREST), name)))
    seconds = mean_time(lambda: permutant.refit_importance(FOREST, X, Y, method=method))[1]
    share = 100 * (1 - sum(inside) / seconds)
    verdict = "  MISSED" if share > 5 else ""
    REMARKS.append(f"refits by {method!r}, outside fit and predict: {share:.1f}% of 5%{verdict}")


def test_two_processes_for_refits(race):
    def run(n_jobs):
        return permutant.refit_importance(FOREST, X, Y, random_state=0, n_jobs=n_jobs)

    serial, seconds = best_time(lambda: run(1), 0)
    assert (race(lambda: run(2), seconds, 1.7).importances == serial.importances).all()
