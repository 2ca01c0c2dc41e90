"""Measures the false discovery rate and the power of screening. Run `make calibrate`."""

import argparse
import itertools
import warnings
from functools import partial

import numpy as np
import real_data
import screening_designs as designs
import wide
from lightgbm import LGBMRanker, LGBMRegressor
from permutant import PermutationSelector
from sklearn.feature_selection import SelectFdr, SelectFromModel
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ALONE, TWINS = {"features": None}, {"kind": "normal", "n_sources": 250, "twins": 4}
DESIGNS = {
    "2,000 normal": ({"kind": "normal", "n_sources": 2000}, {}),
    "2,000 lognormal": ({"kind": "lognormal", "n_sources": 2000}, ALONE),
    "2,000 with 2% ones, skewed noise": ({"kind": "rare", "n_sources": 2000}, ALONE),
    "10,000 normal": ({"kind": "normal", "n_sources": 10_000}, ALONE),
    "10,000 with 2% ones, skewed noise": ({"kind": "rare", "n_sources": 10_000}, ALONE),
    "250 sets of four twins": (TWINS, {}),
    "The same with a common factor": (TWINS | {"factor": 0.2}, {}),
    'The same, `given="factor"`': (TWINS | {"factor": 0.2}, {"given": "factor"}),
    '2,000 normal, `adjust="by"`': (
        {"kind": "normal", "n_sources": 2000},
        ALONE | {"adjust": "by"},
    ),
}


def logistic(**settings):
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000, **settings))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_rates(names, learner, nothing, something, n_sets):
    """Print the rates without and with a signal, on a hold-out and then on folds."""
    cells = []
    for keep in (designs.kept_by_screen, designs.kept_by_selector):
        cells.append(100 * designs.rates(keep, learner, nothing, n_sets)[0])
        cells.extend(100 * designs.rates(keep, learner, something, n_sets // 2, seed=1))
    print_row(*names, n_sets, *(f"{each:.0f}" for each in cells))


RATES = ("Sets", "`screen`: null", "false", "power", "Selector: null", "false", "power")


def real_columns(n_sets):
    print_header("Table", "Learner", *RATES)
    for table in designs.TABLES:
        boosted = "LightGBM classifier" if table in ("cells", "pd_speech") else "LightGBM"
        for name, count in {"ridge": n_sets, "logistic": n_sets, boosted: n_sets // 4}.items():
            is_binary = name in ("logistic", "LightGBM classifier")
            draw = partial(designs.on_real_table, name=table, is_binary=is_binary)
            nothing, something = (partial(draw, has_signal=each) for each in (False, True))
            print_rates([f"`{table}`", name], designs.LEARNERS[name], nothing, something, count)


def boosted_nulls(n_sets):
    """Measure more closely the rate that comes nearest to its limit."""
    print_header("Table", "Sets", "`screen`: null")
    for table in ("cells", "meats", "breast_cancer", "wine"):
        learner = designs.LEARNERS["LightGBM classifier" if table == "cells" else "LightGBM"]
        draw = partial(
            designs.on_real_table, name=table, has_signal=False, is_binary=table == "cells"
        )
        rate = designs.rates(designs.kept_by_screen, learner, draw, n_sets)[0]
        print_row(f"`{table}`", n_sets, f"{100 * rate:.1f}")


def dependent_rows(n_sets):
    print_header("Rows", "Learner", *RATES)
    slow = [0.4] * 3
    for rows, (draw, slopes) in {
        "50 `groups`": (designs.grouped, [1, 0.2, 1, 0.2]),
        "AR(0.9), `time`": (designs.ordered, slow),
        "AR(0.98), `time`": (partial(designs.ordered, memory=0.98), slow),
        "Uneven `sample_weight`": (designs.weighted, [0.2] * 5),
        "100 groups, not passed": (
            partial(designs.grouped, n_groups=100, is_declared=False),
            [1, 0.2, 1, 0.2],
        ),
        "AR(0.9), not passed": (partial(designs.ordered, is_declared=False), slow),
    }.items():
        for name, count in {"ridge": n_sets, "LightGBM": n_sets // 4}.items():
            something = partial(draw, slopes=slopes)
            print_rates([rows, name], designs.LEARNERS[name], draw, something, count)


def short_series(n_sets):
    """Stretches of so few rows of AR(0.98) are far from independent."""
    print_header("Held-out rows", "Columns", "Sets", "`screen`: null")
    for n_rows, n_columns in itertools.product((150, 300, 600), (5, 20)):
        draw = partial(designs.ordered, memory=0.98, shape=(2 * n_rows, n_columns))
        rate = designs.rates(designs.kept_by_screen, designs.LEARNERS["ridge"], draw, n_sets)[0]
        print_row(n_rows, n_columns, n_sets, f"{100 * rate:.1f}")


class Ranker(LGBMRanker):
    """A ranker for rows that come in whole queries of twenty."""

    def fit(self, X, y):
        return super().fit(X, y, group=[20] * (len(X) // 20))


def other_models(n_sets):
    print_header("Model", *RATES)
    trees = {"n_estimators": 40, "num_leaves": 4, "max_bin": 31, "verbose": -1, "n_jobs": 1}
    quantile = LGBMRegressor(objective="quantile", alpha=0.9, **trees)
    for name, learner, draw in [
        ("LightGBM, 0.9 quantile; one column drives the spread", quantile, designs.spread_only),
        ("Cox regression on `breast_cancer`'s columns", designs.Cox(), designs.survival),
    ]:
        nothing, something = (partial(draw, has_signal=each) for each in (False, True))
        print_rates([name], learner, nothing, something, n_sets)
    something = partial(designs.queries, slopes=[0.3] * 3)
    print_rates(
        ["LightGBM ranker, 100 queries"], Ranker(**trees), designs.queries, something, n_sets // 5
    )


def wide_tables(n_sets):
    print_header("Features", "False discoveries", "Power", "Without racing")
    for name, (design, keywords) in DESIGNS.items():
        raced, plain = (
            100 * wide.rates(design, n_sets, racing=each, **keywords) for each in (True, False)
        )
        print_row(name, f"{raced[0]:.1f}", f"{raced[1]:.1f}", "{:.1f} and {:.1f}".format(*plain))


def supports(learner, X, labels, **settings):
    fitted = (
        PermutationSelector(learner, random_state=seed, n_jobs=1, **settings).fit(X, y)
        for seed, y in enumerate(labels)
    )
    return np.array([each.get_support() for each in fitted])


def simulated_selector(n_sets):
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(n_sets):
        _, X, y = wide.draw(rng, "normal", 300)
        (kept,) = supports(Ridge(alpha=300), X, [y], features=None)
        outcomes.append(
            [kept[wide.N_REAL :].sum() / max(1, kept.sum()), kept[: wide.N_REAL].mean()]
        )
    print("Ridge on 300 normal features: {:.1%} false, {:.1%} power".format(*np.mean(outcomes, 0)))


def true_labels():
    print_header("Selector", "Seeds that kept any", "Columns", "Overlap", "AUC")
    X, y = real_data.load("pd_speech")
    folds = StratifiedKFold(10, shuffle=True, random_state=0)

    def row(name, selector, kept):
        pairs = itertools.combinations(kept, 2)
        overlap = [(a & b).sum() / max(1, (a | b).sum()) for a, b in pairs]
        pipeline = make_pipeline(StandardScaler(), selector, logistic())
        scores = cross_val_score(pipeline, X, y, cv=folds, scoring="roc_auc", error_score=0.5)
        print_row(
            name,
            f"{kept.any(axis=1).sum()} of {len(kept)}",
            f"{np.median(kept.sum(axis=1)):.0f}",
            f"{np.mean(overlap):.2f}" if overlap else "",
            f"{scores.mean():.3f}",
        )

    selector = PermutationSelector(logistic(), random_state=0, n_jobs=1)
    row("`PermutationSelector`, logistic", selector, supports(logistic(), X, [y] * 10))
    lasso = logistic(l1_ratio=1, solver="liblinear", C=0.3)[-1]
    scaled = StandardScaler().fit_transform(X)
    for name, selector in {
        "`SelectFdr`": SelectFdr(alpha=0.1),
        "`SelectFromModel`, L1 logistic": SelectFromModel(lasso),
        "All columns": SelectFdr(alpha=1),
    }.items():
        row(name, selector, selector.fit(scaled, y).get_support()[np.newaxis])


def main():
    parts = {
        "real": lambda: real_columns(200),
        "boosted": lambda: boosted_nulls(500),
        "dependent": lambda: dependent_rows(200),
        "short": lambda: short_series(400),
        "models": lambda: other_models(100),
        "wide": lambda: wide_tables(20),
        "simulated": lambda: simulated_selector(40),
        "true": true_labels,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    # Keeping nothing is an outcome to count.
    warnings.simplefilter("ignore")
    for name in [only] if only else parts:
        parts[name]()
        print()


if __name__ == "__main__":
    main()
