"""Measures coverage on real columns and dependent rows, and the order check.

Run `make calibrate`.
"""

import argparse
import time
from collections import defaultdict

import numpy as np
import row_designs
import special_populations
from permutant import importance
from row_designs import DESIGNS, TABLES, Population
from scipy import sparse
from simulation import CUSTOM
from sklearn.linear_model import Ridge
from special_populations import Classes, Queries

TRUTH_ROWS = 400_000


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print("\n| " + " | ".join(cells) + " |\n" + "|---" * len(cells) + "|")


def percent(shares):
    """Return the mean of some shares, and their range."""
    mean, low, high = (100 * each(shares) for each in (np.mean, np.min, np.max))
    return f"{mean:.1f}" + (f" ({low:.0f} to {high:.0f})" if np.size(shares) > 1 else "")


def print_designs(populations, n_sets):
    """Print a row for each design. A range runs over populations and features."""
    truths = [population.truth(TRUTH_ROWS) for population in populations]
    print_header("Design", "Slow columns", "Other columns", "Bootstrap", "Nulls rejected", "Drift")
    for name, design in DESIGNS.items():
        pairs = zip(populations, truths, strict=True)
        found = [
            row_designs.rates(population, truth, design, n_sets) for population, truth in pairs
        ]
        interval, bootstrap, rejected, drift = (
            np.concatenate([np.atleast_2d(each[statement]) for each in found], axis=axis)
            for statement, axis in [
                ("interval", 0),
                ("bootstrap", 0),
                ("rejected", 1),
                ("drift", 0),
            ]
        )
        slow, others = np.split(interval, [row_designs.N_SLOW], axis=1)
        print_row(name, *map(percent, (slow, others, bootstrap, rejected, drift)))


def real_columns(n_sets):
    print_designs(
        [Population(name, boosted) for name in TABLES for boosted in (False, True)], n_sets
    )


def normal_columns(n_sets):
    metrics = ("neg_brier_score", "roc_auc", "f1")
    print_designs(
        [Population(None), Population(None, is_boosted=True, scoring="r2")]
        + [Population(None, has_classes=True, scoring=name) for name in metrics],
        2 * n_sets,
    )


def python_metric(n_sets):
    print_designs([Population(None, scoring=CUSTOM["huber"])], n_sets)


def special_cases(n_sets):
    balanced = {"class_weight": "balanced"}
    cases = [
        ("Shifted odds, 12% positives", Classes((-2.8,), **balanced), (500, 2000)),
        ("The same, boosted", Classes((-2.8,), is_boosted=True, **balanced), (500, 2000)),
        ("Shifted odds, 3% positives", Classes((-4.7,), **balanced), (2000,)),
        ("Shifted odds, three classes", Classes((-2.5, -1.5), **balanced), (500, 2000)),
        ("Odds shifted by only 1.5", Classes((-1,), class_weight={0: 1, 1: 1.5}), (500, 2000)),
        ("ROC AUC, 1.4% positives", Classes((-5.5,), "roc_auc"), (400, 1500, 3000)),
        ("Average precision, the same", Classes((-5.5,), "average_precision"), (1500, 3000)),
        ("NDCG, queries of 10", Queries(is_ndcg=True), (300, 2000)),
        ("Best row of each query, in Python", Queries(is_ndcg=False), (300, 2000)),
    ]
    print_header("Population", "Rows", "Has an interval", "Strong", "Weak", "Null")
    for name, population, sizes in cases:
        truth = special_populations.truth(population, TRUTH_ROWS)
        for n_rows in sizes:
            covered, given = special_populations.coverage(population, truth, n_rows, 3 * n_sets)
            print_row(name, f"{n_rows:,}", *map(percent, (given, *covered)))


def sorted_tables(n_sets):
    rng, found = np.random.default_rng(0), defaultdict(list)
    for name in TABLES:
        X, y = row_designs.real_table(name)
        model, keys = Ridge().fit(X, y), X.T[:: -(-X.shape[1] // 20)]
        sort = row_designs.sorted_in_runs
        orders = {
            "Shuffled": [rng.permutation(len(y)) for _ in range(n_sets)],
            "Sorted by y": [sort(y, 1)],
            "By y, in 2 to 20 runs": [sort(y, n_runs) for n_runs in (2, 3, 5, 10, 20)],
            "Sorted by a column": [sort(key, 1) for key in keys],
            "By a column, in 3 or 10 runs": [sort(key, runs) for key in keys for runs in (3, 10)],
        }
        for kind, each in orders.items():
            found[kind] += [row_designs.widening(model, X, y, order) for order in each]
    print_header("Order", "Cases", "Check fires", "Over 1.5 times as wide", "Widest")
    for kind, cases in found.items():
        fired, growth = np.transpose(cases)
        shares = map(percent, (fired.mean(), np.mean(growth > 1.5)))
        print_row(kind, len(cases), *shares, f"{growth.max():.2f}")


def cost(_):
    """Time the linear engine on one thread, since beside it the check costs most."""
    rng = np.random.default_rng(0)
    print_header("X", "Call", "Order check", "With groups", "With time")
    for n_rows, n_columns, density in [
        (200, 10, 1), (2000, 20, 1), (200_000, 20, 1), (2000, 5000, 1), (20_000, 5000, 0.002)
    ]:  # fmt: skip
        shape = n_rows, n_columns
        X = (
            rng.normal(size=shape)
            if density == 1
            else sparse.random(*shape, density, "csr", None, rng)
        )
        y, labels = X @ rng.normal(size=n_columns) + rng.normal(size=n_rows), np.arange(n_rows)
        model = Ridge().fit(X[:200], y[:200])
        calls = [{"groups": False}, {}, {"groups": labels % 100}, {"time": labels}]
        seconds = np.full(len(calls), np.inf)
        for _ in range(50 if n_rows * n_columns < 100_000 else 7):
            for at, arguments in enumerate(calls):
                started = time.process_time()
                importance(model, X, y, n_jobs=1, random_state=0, **arguments)
                seconds[at] = min(seconds[at], time.process_time() - started)
        label = f"{n_rows:,} x {n_columns:,}{'' if density == 1 else ', sparse'}"
        extra = (f"{each / seconds[0] - 1:+.0%}" for each in seconds[1:])
        print_row(label, f"{1000 * seconds[0]:.1f} ms", *extra)


def main():
    parts = [real_columns, normal_columns, python_metric, special_cases, sorted_tables, cost]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=150, help="data sets in each cell")
    parser.add_argument("--only", choices=[part.__name__ for part in parts])
    options = parser.parse_args()
    for part in parts:
        if options.only in (None, part.__name__):
            part(options.sets)


if __name__ == "__main__":
    main()
