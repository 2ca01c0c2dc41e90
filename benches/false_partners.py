"""Measures how often the search for partners takes one by chance, and finds a real one.

The columns have the values of real tables, and follow groups or time. Run `make calibrate`.
"""

import argparse
from functools import cache

import numpy as np
from permutant import conditional_importance
from row_designs import DESIGNS, TABLES, grouped, real_table
from scipy.special import ndtr

N_ROWS, N_MEASURED = 1000, 6
ALL_DESIGNS = {**DESIGNS, "10 groups": grouped(10)}


@cache
def sorted_columns(table):
    return np.sort(real_table(table)[0], axis=0)


def with_real_values(series, table, rng):
    """Give each normal series the distribution of one of the table's columns."""
    real = sorted_columns(table)
    columns = rng.integers(real.shape[1], size=series.shape[1])
    places = (ndtr(series) * len(real)).astype(int).clip(max=len(real) - 1)
    return real[places, columns]


def partners(X, declared, features, rng):
    def model(X):
        return X[:, :N_MEASURED].sum(axis=1)

    y = model(X) + rng.normal(size=len(X))
    found = conditional_importance(
        model, X, y, features=features, random_state=rng, n_jobs=1, **declared
    )
    return list(found.partners.values())


def rates(design, n_columns, n_sets):
    """Return how often an unrelated column has a partner, and how often a twin is found."""
    rng, false, found = np.random.default_rng(0), [], []
    for table in TABLES * n_sets:
        series, declared = design.draw(rng, N_ROWS, n_columns)
        series[:, 1] = 0.9 * series[:, 0] + np.sqrt(1 - 0.9**2) * series[:, 1]
        X = with_real_values(series, table, rng)
        X[:, :2] = series[:, :2]
        declared = declared if design.is_declared else {}
        of_twin, *others = partners(X, declared, range(1, N_MEASURED), rng)
        false += map(bool, others)
        found.append("x0" in of_twin)
    return np.mean(false), np.mean(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=10, help="data sets for each table")
    parser.add_argument("--rows", nargs="+", choices=ALL_DESIGNS, default=ALL_DESIGNS)
    arguments, widths = parser.parse_args(), (10, 50, 400)
    print(
        "| Rows | " + " | ".join(f"{width} columns" for width in widths) + " |\n" + "|---" * 4 + "|"
    )
    for name in arguments.rows:
        cells = [rates(ALL_DESIGNS[name], width, arguments.sets) for width in widths]
        print(f"| {name} | " + " | ".join(f"{100 * a:.0f}, {100 * b:.0f}" for a, b in cells) + " |")


if __name__ == "__main__":
    main()
