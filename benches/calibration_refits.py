"""Measures the coverage of the intervals that allow for training. Run `make calibrate`."""

import argparse
import warnings
from functools import partial

import numpy as np
import permutant
from lightgbm import LGBMRegressor
from row_designs import DESIGNS, TABLES, Population
from sklearn.linear_model import Ridge

FEATURES = {"Strong": 0, "Weak": 1, "Null": 2, "Among its real neighbours": 4}
LEARNERS = {
    "linear": Ridge(),
    "boosted": LGBMRegressor(n_estimators=30, learning_rate=0.2, num_leaves=8, verbose=-1),
}
ROWS = ("independent", "30 groups", "time, AR(0.9)", "AR(0.9), not passed")
N_ROWS = 1000


def by_folds(method, estimator, draw, **keywords):
    X, y, declared = draw()
    return method(estimator, X, y, **declared, **keywords)


def on_a_test_set(estimator, draw, **keywords):
    *train, of_train = draw()
    *test, of_test = draw()
    of_train = {f"train_{name}": values for name, values in of_train.items()}
    return permutant.learner_importance(estimator, *train, *test, **of_train, **of_test, **keywords)


METHODS = {
    "cv": partial(by_folds, permutant.cv_importance),
    "learner": on_a_test_set,
    "drop": partial(by_folds, permutant.refit_importance),
    "permute": partial(by_folds, partial(permutant.refit_importance, method="permute")),
    "condition": partial(by_folds, partial(permutant.refit_importance, method="condition")),
}


def on_one_table(method, learner, table, design, n_sets):
    """Return each feature's coverage, and its median width over that of an ideal interval."""
    rng, frames = np.random.default_rng(TABLES.index(table)), []
    draw = partial(Population(table).draw, rng, N_ROWS, design)
    for _ in range(n_sets):
        result = method(learner, draw, features=[*FEATURES.values()], random_state=rng, n_jobs=1)
        with warnings.catch_warnings(action="ignore"):
            frames.append([result.importances_mean, *result.interval().T])
    estimates, lower, upper = np.swapaxes(frames, 0, 1)
    # Each estimate is unbiased for its own target, for which the mean of the others stands.
    truth = (estimates.sum(axis=0) - estimates) / (n_sets - 1)
    covered = ((lower <= truth) & (truth <= upper)).mean(axis=0)
    return covered, np.median(upper - lower, axis=0) / (2 * 1.96 * estimates.std(axis=0, ddof=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=20, help="data sets for each table")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=LEARNERS)
    arguments = parser.parse_args()
    print("| Method | Learner | Rows | " + " | ".join(FEATURES) + " |")
    print("|---" * (3 + len(FEATURES)) + "|")
    for method in arguments.methods:
        for learner in arguments.learners:
            for rows in ROWS:
                run = partial(on_one_table, METHODS[method], LEARNERS[learner])
                by_table = [run(table, DESIGNS[rows], arguments.sets) for table in TABLES]
                pairs = zip(*np.mean(by_table, axis=0), strict=True)
                cells = [f"{100 * share:.0f} ({width:.1f})" for share, width in pairs]
                print("| " + " | ".join([method, learner, rows, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()
