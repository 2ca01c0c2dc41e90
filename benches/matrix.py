"""Times each function on each container, engine and kind of metric. Run `make matrix`.

`ARGS=--quick` takes a few minutes: the large inputs are smaller, and fewer cells are crossed.
"""

import argparse
import itertools
import re
import sys
import warnings
from collections import defaultdict
from dataclasses import dataclass

import matrix_peers as peers
import numpy as np
import permutant
from matrix_cells import CONTAINERS, ENGINES, METRICS, SHAPES, count_clusters, inputs
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits
from timing import format_ratio

SETTINGS = {"random_state": 0, "n_jobs": 1}
SIZES = ("tiny", "real", "tall", "wide")
QUICK_SIZES = ("tiny", "real", "tall-small", "wide-small")
CORE = ("permutation_importance", "importance")
# Each of these costs a fit or a call of the model, so only so many features are measured.
SOME = 4
REFITTING = ("cv_importance", "PermutationSelector", "learner_importance", "refit_importance")
# Many fits of boosted trees to a large input would take minutes on both sides.
LARGE_ENGINES = {
    "oob_importance": ("trees",),
    **dict.fromkeys(REFITTING, ("linear",)),
}


@dataclass(frozen=True)
class Cell:
    size: str
    container: str
    engine: str
    metric: str
    function: str

    def __str__(self):
        return " ".join([self.function, self.size, self.container, self.engine, self.metric])

    @property
    def is_native(self):
        has_engine = self.function not in ("refit_importance", "cluster_features", "off_support")
        return has_engine and self.engine != "callback" and self.metric != "scorer"

    @property
    def is_timed(self):
        """Tell if the cell is in the full cross of small inputs, or on an axis of large ones."""
        is_small, is_usual = self.size in ("tiny", "real"), self.metric == "loss"
        if self.function in CORE:
            # A scorer that calls the model is the same job on every engine.
            is_new = self.metric != "scorer" or self.engine == "linear"
            return is_small or is_usual or (self.container == "C" and is_new)
        if self.function in ("cluster_features", "off_support"):
            return is_usual and self.engine == "linear"
        if not is_small:
            engines = LARGE_ENGINES.get(self.function, ("linear", "trees"))
            return is_usual and self.container == "C" and self.engine in engines
        if self.function == "oob_importance":
            return self.engine == "trees" and self.metric in ("loss", "ranks", "Python")
        return is_usual or (self.container == "C" and self.metric in ("labels", "ranks"))

    @property
    def is_in_quick_run(self):
        """Tell if the cell differs from a C array with a loss in at most one of the two."""
        if self.function in CORE:
            is_slow = self.metric == "scorer" and self.engine == "trees"
            return self.metric == "loss" or (self.container == "C" and not is_slow)
        return self.metric == "loss" and self.container in ("C", "strings")


@dataclass(frozen=True)
class Timed:
    cell: Cell
    peer: peers.Time
    ours: float
    agrees: bool

    @property
    def ratio(self):
        return self.peer.seconds / self.ours

    def __str__(self):
        times = f"{1e3 * self.peer.seconds:>13,.1f} ms{1e3 * self.ours:>10,.1f} ms"
        remarks = "  scaled" * self.peer.is_scaled + "  DISAGREES" * (not self.agrees)
        return f"{self.cell!s:<60}{times}{format_ratio(self.ratio):>10}{remarks}"


def jobs(cell):
    """Return, by function, our call and what times the peer."""
    given, scoring = inputs(cell.size, cell.container, cell.engine), METRICS[cell.metric]
    model, estimator, X, y, train = given.model, given.estimator, given.X, given.y, given.train
    keywords, few = {**SETTINGS, "scoring": scoring}, range(SOME)
    is_called = cell.engine == "callback" or cell.metric == "scorer"
    in_python = cell.metric in ("Python", "scorer")
    # Where the time is in proportion to the features, large inputs measure some of them.
    count = X.shape[1]
    is_large, is_array = cell.size not in ("tiny", "real"), isinstance(X, np.ndarray)
    if is_large and (is_called or in_python or cell.function == "conditional_importance"):
        count = 25 if cell.size.startswith("wide") and is_array else SOME
    part = {"features": range(count)} if count < X.shape[1] else {}

    def shuffles(n_repeats, n_columns=count):
        return peers.shuffles(model, X, y, scoring, n_repeats, n_columns)

    def n_clusters():
        return count_clusters(cell.size, cell.container)

    def out_of_bag():
        forest = RandomForestClassifier(30, random_state=0)
        if cell.container == "strings":
            forest = estimator.__class__([estimator.steps[0], ("forest", forest)])
        forest.fit(*train)
        rows = peers.as_numbers(train[0])[: int(0.37 * len(train[1]))]
        tree = RandomForestClassifier(1, random_state=0).fit(peers.as_numbers(train[0]), train[1])[
            0
        ]
        return (
            lambda: permutant.oob_importance(forest, *train, **keywords),
            lambda: 30 * peers.shuffles(tree, rows, train[1][: len(rows)], scoring, 7),
        )

    if cell.function == "oob_importance":
        return out_of_bag()
    return {
        "permutation_importance": (
            lambda: permutant.permutation_importance(model, X, y, **keywords, **part),
            lambda: shuffles(5),
        ),
        "importance": (
            lambda: permutant.importance(model, X, y, **keywords, **part),
            lambda: shuffles(7),
        ),
        "conditional_importance": (
            lambda: permutant.conditional_importance(model, X, y, **keywords, **part),
            lambda: shuffles(7) + peers.partner_fits(X, count),
        ),
        "screen": (
            lambda: permutant.screen(model, X, y, **keywords),
            lambda: shuffles(7, n_clusters()) + peers.clustering(X),
        ),
        "report": (
            lambda: permutant.report(model, X, y, **keywords),
            lambda: shuffles(7) + peers.clustering(X),
        ),
        "reliance_range": (
            lambda: permutant.reliance_range([model] * 3, X, y, **keywords),
            lambda: 3 * shuffles(7),
        ),
        "cv_importance": (
            lambda: permutant.cv_importance(estimator, X, y, **keywords),
            lambda: peers.folds(estimator, X, y, scoring),
        ),
        "PermutationSelector": (
            lambda: permutant.PermutationSelector(estimator, **keywords).fit(X, y),
            lambda: peers.folds(estimator, X, y, scoring, n_clusters()) + peers.clustering(X),
        ),
        "learner_importance": (
            lambda: permutant.learner_importance(estimator, *train, X, y, n_refits=3, **keywords),
            lambda: 4 * (peers.fit(estimator, *train) + shuffles(7)),
        ),
        "refit_importance": (
            lambda: permutant.refit_importance(estimator, X, y, features=few, **keywords),
            lambda: peers.drops(estimator, X, y, scoring, SOME),
        ),
        "cluster_features": (lambda: permutant.cluster_features(X), lambda: peers.clustering(X)),
        "off_support": (
            lambda: permutant.off_support(X, features=few),
            lambda: peers.support(X, SOME),
        ),
    }[cell.function]


FUNCTIONS = (
    *CORE,
    *("conditional_importance", "screen", "report", "reliance_range", "cv_importance"),
    *("PermutationSelector", "learner_importance", "refit_importance", "oob_importance"),
    *("cluster_features", "off_support"),
)


def time_both(cell):
    """Time each side once over, whichever wins, and compare the drop-in's numbers."""
    ours, time_peer = jobs(cell)
    peer, (result, own), agrees = time_peer(), peers.timed(ours), True
    expected = peer.last_importances
    if cell.function == "permutation_importance" and expected is not None:
        error = np.abs(result.importances[-1, : len(expected)] - expected).max()
        agrees = error <= 1e-4 * np.abs(result.importances).max() + 1e-7
    return Timed(cell, peer, own.seconds, agrees)


def summarise(all_timed, sizes):
    by_kind = defaultdict(list)
    for timed in all_timed:
        by_kind[timed.cell.function, timed.cell.size].append(timed)
    print("\nThe lowest, median and highest ratio. * marks peers of which some are scaled.\n")
    shapes = ("{:,} x {:,}".format(*SHAPES[size]) + ", real" * (size == "real") for size in sizes)
    print("| Function | " + " | ".join(shapes) + " |\n" + "|---" * (1 + len(sizes)) + "|")
    for function in FUNCTIONS:
        spans = (span(by_kind[function, size]) for size in sizes)
        print(f"| `{function}` | " + " | ".join(spans) + " |")
    slow = [each for each in all_timed if each.ratio < 1]
    short = [
        each
        for each in all_timed
        if each.cell.is_native and each.peer.seconds > 1 and 1 <= each.ratio < 10
    ]
    print(f"\nOf {len(all_timed)} cells, {len(slow)} are slower than their peer.")
    print(f"{len(short)} more are native and under 10x, where the peer takes over a second.")
    print(*sorted(slow + short, key=lambda timed: timed.ratio), sep="\n")


def span(cells):
    if not cells:
        return ""
    ratios = np.percentile([each.ratio for each in cells], [0, 50, 100] if cells[1:] else [50])
    return " / ".join(map(format_ratio, ratios)) + "*" * any(each.peer.is_scaled for each in cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the cells' names")
    parser.add_argument("--quick", action="store_true")
    options, all_timed = parser.parse_args(), []
    sizes = QUICK_SIZES if options.quick else SIZES
    # The models are fitted briefly, and some have nothing to find.
    warnings.simplefilter("ignore")
    for cell in itertools.starmap(
        Cell, itertools.product(sizes, CONTAINERS, ENGINES, METRICS, FUNCTIONS)
    ):
        is_wanted = cell.is_timed and (cell.is_in_quick_run or not options.quick)
        if is_wanted and re.search(options.only, str(cell)):
            all_timed.append(time_both(cell))
            print(all_timed[-1], flush=True)
    summarise(all_timed, sizes)
    if wrong := [str(each.cell) for each in all_timed if not each.agrees]:
        sys.exit(f"These cells disagree with scikit-learn: {wrong}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
