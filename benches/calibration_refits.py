"""Measures the coverage of the intervals that allow for training. Run `make calibrate`."""

import argparse
from functools import partial

import numpy as np
import permutant
from lightgbm import LGBMRegressor
from sklearn.linear_model import LinearRegression

FEATURES = {"strong": 0, "weak": 1, "null": 2, "driver with a twin": 3}
LEARNERS = {
    "least squares": LinearRegression(),
    "boosted": LGBMRegressor(n_estimators=50, num_leaves=8, verbose=-1),
}


def draw(rng, n_rows):
    X = rng.normal(size=(n_rows, 6))
    X[:, 4] = X[:, 3] + 0.2 * X[:, 4]
    return X, 2 * X[:, 0] + 0.15 * X[:, 1] + X[:, 3] + rng.normal(size=n_rows)


def on_halves(estimator, X, y, **keywords):
    half = len(y) // 2
    return permutant.learner_importance(
        estimator, X[:half], y[:half], X[half:], y[half:], **keywords
    )


METHODS = {
    "`learner_importance`": on_halves,
    "`cv_importance`": permutant.cv_importance,
    '`refit_importance`, "drop"': permutant.refit_importance,
    '`refit_importance`, "permute"': partial(permutant.refit_importance, method="permute"),
    '`refit_importance`, "condition"': partial(permutant.refit_importance, method="condition"),
}


def coverage(method, learner, n_rows, n_sets):
    """Return each feature's coverage, and its median width over that of an ideal interval."""
    rng, frames = np.random.default_rng(0), []
    for _ in range(n_sets):
        keywords = {"features": [*FEATURES.values()], "random_state": rng, "n_jobs": 1}
        frame = method(learner, *draw(rng, n_rows), **keywords).to_frame()
        frames.append(frame[["importance", "lower", "upper"]].to_numpy().T)
    estimates, lower, upper = np.swapaxes(frames, 0, 1)
    # Each estimate is unbiased for its own target, the mean over all data sets.
    truth, ideal = estimates.mean(axis=0), 2 * 1.96 * estimates.std(axis=0)
    covered = ((lower <= truth) & (truth <= upper)).mean(axis=0)
    return covered, np.median(upper - lower, axis=0) / ideal


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=400, help="data sets in each cell")
    n_sets = parser.parse_args().sets
    print("| Method | Learner | " + " | ".join(map(str.capitalize, FEATURES)) + " |")
    print("|---" * 6 + "|")
    for label, method in METHODS.items():
        for name, learner in LEARNERS.items():
            pairs = zip(*coverage(method, learner, 400, n_sets), strict=True)
            cells = [f"{100 * share:.0f} ({width:.1f})" for share, width in pairs]
            print("| " + " | ".join([label, name, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()
