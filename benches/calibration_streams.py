"""Measures the coverage of streamed intervals, on real columns. Run `make calibrate`.

Data sets are small, and so are their chunks and their sample of donors. What matters is how many
rows there are for each donor.
"""

import argparse
import warnings

import numpy as np
import special_populations
from calibration_rows import percent, print_header, print_row
from permutant import importance
from row_designs import DESIGNS, NULLS, TABLES, Population
from special_populations import Classes
from streams import as_lazy, chunks_of

N_ROWS, N_DONORS, TRUTH_ROWS = 8000, 2000, 400_000


def as_drawn(X, y, columns):
    return X, y, columns


def sorted_by_a_feature(X, y, columns):
    order = np.argsort(X[:, 0], kind="stable")
    return X[order], y[order], columns


def weighted(X, y, columns):
    """Keep a quarter of the rows with a high first column, and weigh them by four."""
    weights = np.where(X[:, 0] > 0, 4.0 * (np.arange(len(y)) % 4 == 0), 1.0)
    return X, y, {"sample_weight": weights}


CASES = {
    "Independent rows": ("independent", as_drawn),
    "Sorted by a feature": ("independent", sorted_by_a_feature),
    "Weights": ("independent", weighted),
    "100 groups": ("100 groups", as_drawn),
    "100 unequal groups": ("100 unequal groups", as_drawn),
    "30 groups": ("30 groups", as_drawn),
    "Time, AR(0.9)": ("time, AR(0.9)", as_drawn),
    "Time, AR(0.98)": ("time, AR(0.98)", as_drawn),
    "100 groups, not passed": ("100 groups, not passed", as_drawn),
}


def outcomes(model, scoring, draw, truth, n_sets):
    """Return each feature's coverage, its share of p-values up to 0.05, and its error ratio."""
    rng, covered, rejected, means, errors = np.random.default_rng(0), [], [], [], []
    for _ in range(n_sets):
        X, y, columns = draw(rng)
        options = {name: name for name in columns} | {"scoring": scoring, "random_state": rng}
        result = importance(model, as_lazy(X, y=y, **columns), "y", n_jobs=1, **options)
        low, high = result.interval().T
        covered.append((low <= truth) & (truth <= high))
        rejected.append(result.p_values() <= 0.05)
        means.append(result.importances_mean)
        errors.append(result.standard_error)
    spread = np.std(means, axis=0)
    is_read = spread > 0
    ratios = np.sqrt(np.mean(np.square(errors), axis=0))[is_read] / spread[is_read]
    return np.mean(covered, axis=0)[is_read], np.mean(rejected, axis=0), ratios


def print_case(name, populations, truths, design, arrange, n_sets, n_rows=N_ROWS):
    found = []
    for population, truth in zip(populations, truths, strict=True):

        def draw(rng, population=population):
            return arrange(*population.draw(rng, n_rows, DESIGNS[design]))

        found.append(outcomes(population.model, population.scoring, draw, truth, n_sets))
    covered, rejected, ratios = zip(*found, strict=True)
    nulls = [each[NULLS[0]] for each in rejected]
    ratio = f"{np.median(np.concatenate(ratios)):.2f}"
    print_row(name, percent(np.concatenate(covered)), percent(np.mean(nulls)), ratio)


def header(first):
    print_header(first, "Coverage", "Nulls rejected", "Error over true spread")


def real_columns(n_sets):
    populations = [Population(name, is_boosted=at % 2 == 1) for at, name in enumerate(TABLES)]
    truths = [population.truth(TRUTH_ROWS) for population in populations]
    header("Rows")
    for name, case in CASES.items():
        print_case(name, populations, truths, *case, n_sets)
    for n_rows in (2500, 20_000):
        name = f"Independent, {n_rows / N_DONORS:g} rows for each donor"
        print_case(name, populations, truths, "independent", as_drawn, n_sets // 2, n_rows)


def other_metrics(n_sets):
    header("Metric")
    for scoring in ("r2", "neg_root_mean_squared_error", "neg_log_loss", "accuracy"):
        has_classes = scoring in ("neg_log_loss", "accuracy")
        populations = [Population(name, False, has_classes, scoring) for name in TABLES[4:7]]
        truths = [population.truth(TRUTH_ROWS) for population in populations]
        print_case(scoring, populations, truths, "independent", as_drawn, n_sets)


def shifted_odds(n_sets):
    header("Default Brier score with shifted odds")
    for name, offsets in [("12% positives", (-2.8,)), ("Three classes", (-2.5, -1.5))]:
        population = Classes(offsets, class_weight="balanced")

        def draw(rng, population=population):
            return *population.draw(rng, N_ROWS)[:2], {}

        truth = special_populations.truth(population, TRUTH_ROWS)
        covered, rejected, ratios = outcomes(population.model, None, draw, truth, 3 * n_sets)
        print_row(name, percent(covered), percent(rejected[-1]), f"{np.median(ratios):.2f}")


def main():
    parts = [real_columns, other_metrics, shifted_odds]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=100, help="data sets in each cell")
    parser.add_argument("--only", choices=[part.__name__ for part in parts])
    options = parser.parse_args()
    with chunks_of(N_DONORS), warnings.catch_warnings(action="ignore"):
        for part in parts:
            if options.only in (None, part.__name__):
                part(options.sets)


if __name__ == "__main__":
    main()
