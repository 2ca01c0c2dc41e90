"""Times each function on each container, engine and kind of metric. Run `make matrix`."""

import argparse
import itertools
import re
import time
import warnings
from collections import defaultdict
from dataclasses import dataclass

import matrix_peers as peers
import numpy as np
import permutant
from matrix_cells import CONTAINERS, ENGINES, METRICS, SHAPES, inputs, spherical
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits
from timing import best_time

SETTINGS = {"random_state": 0, "n_jobs": 1}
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

    def misses(self, peer, ours):
        return ours > peer or (self.is_native and 1 < peer < 10 * ours)


def jobs(cell):
    """Return, by function, our call and the peer's seconds."""
    given, scoring = inputs(cell.size, cell.container, cell.engine), METRICS[cell.metric]
    model, estimator, X, y, train = given.model, given.estimator, given.X, given.y, given.train
    keywords, few = {**SETTINGS, "scoring": scoring}, range(SOME)
    is_called = cell.engine == "callback" or cell.metric == "scorer"
    in_python = cell.metric in ("Python", "scorer")
    # Where the time is in proportion to the features, large inputs measure some of them.
    count = X.shape[1]
    if cell.size in ("tall", "wide") and (is_called or in_python):
        count = (
            SOME if cell.size == "tall" or cell.container not in ("C", "Fortran", "float32") else 25
        )
    part = {"features": range(count)} if count < X.shape[1] else {}

    def shuffles(n_repeats):
        return peers.shuffles(model, X, y, scoring, n_repeats, count)

    def intervals():
        extra = peers.jackknife(model, X, y, spherical, 7 * count) if in_python else 0
        return shuffles(7) + extra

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
        "importance": (lambda: permutant.importance(model, X, y, **keywords, **part), intervals),
        "conditional_importance": (
            lambda: permutant.conditional_importance(model, X, y, given=[4], **keywords),
            lambda: shuffles(6),
        ),
        "screen": (
            lambda: permutant.screen(model, X, y, **keywords),
            lambda: shuffles(7) + peers.clustering(X),
        ),
        "report": (
            lambda: permutant.report(model, X, y, **keywords),
            lambda: shuffles(30) + peers.clustering(X),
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
            lambda: peers.folds(estimator, X, y, scoring) + peers.clustering(X),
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
    """Return the peer's best seconds and ours. A miss may be noise, so both sides run again."""
    (ours, peer), rounds, deadline = jobs(cell), [], time.perf_counter() + 10
    while True:
        rounds.append((peer(), best_time(ours, 0.05)[1]))
        best = np.min(rounds, axis=0)
        if not cell.misses(*best) or len(rounds) == 4 or time.perf_counter() > deadline:
            return best


def summarise(timed):
    by_kind = defaultdict(list)
    for cell, (peer, ours) in timed.items():
        by_kind[cell.function, cell.size].append(peer / ours)
    print("\n| Function | " + " | ".join(SHAPES) + " |\n" + "|---" * 5 + "|")
    for function in FUNCTIONS:
        spans = (
            np.percentile(by_kind[function, size] or [np.nan], [0, 50, 100]) for size in SHAPES
        )
        cells = (
            "" if np.isnan(each[0]) else " / ".join(f"{x:,.{int(x < 10)}f}" for x in each)
            for each in spans
        )
        print(f"| `{function}` | " + " | ".join(cells) + " |")
    slow = [cell for cell, (peer, ours) in timed.items() if ours > peer]
    short = [cell for cell in timed if cell.misses(*timed[cell]) and cell not in slow]
    print(f"\nOf {len(timed)} cells, {len(slow)} are slower than their peer.")
    print(f"{len(short)} more are native and under 10x, where the peer takes over a second.")
    for cell in sorted({*slow, *short}, key=lambda cell: timed[cell][0] / timed[cell][1]):
        print_cell(cell, *timed[cell])


def print_cell(cell, peer, ours):
    print(
        f"{cell!s:<60}{1e3 * peer:>13,.1f} ms{1e3 * ours:>10,.1f} ms{peer / ours:>11,.2f}x",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the cells' names")
    only, timed = parser.parse_args().only, {}
    # The models are fitted briefly, and some have nothing to find.
    warnings.simplefilter("ignore")
    for cell in itertools.starmap(
        Cell, itertools.product(SHAPES, CONTAINERS, ENGINES, METRICS, FUNCTIONS)
    ):
        if cell.is_timed and re.search(only, str(cell)):
            timed[cell] = time_both(cell)
            print_cell(cell, *timed[cell])
    summarise(timed)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
