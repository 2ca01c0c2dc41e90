"""Measures the false discovery rate and the power of screening. Run `make calibrate`."""

import argparse
import itertools
import warnings

import numpy as np
import real_data
import wide
from lightgbm import LGBMClassifier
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


LEARNERS = {
    "logistic": logistic(),
    "L1 logistic": logistic(l1_ratio=1, solver="liblinear", C=0.3),
    "LightGBM": LGBMClassifier(n_estimators=50, max_bin=31, verbose=-1),
}


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def screening(n_sets):
    print_row("Features", "False discoveries", "Power", "Without racing")
    print_row(*["---"] * 4)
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


def shuffled_labels(n_runs):
    print_row("Data", "Learner", "Runs that kept anything")
    print_row(*["---"] * 3)
    rng = np.random.default_rng(0)
    for data, learner in [*(("pd_speech", each) for each in LEARNERS), ("NCI60", "logistic")]:
        X, y = real_data.load(data)
        clusters = PermutationSelector(logistic()).fit(X, y).screening_.groups
        labels = (rng.permutation(y) for _ in range(n_runs))
        kept = supports(LEARNERS[learner], X, labels, features=clusters)
        print_row(f"`{data}`", learner, f"{100 * kept.any(axis=1).mean():.1f}%")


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
    print_row("Selector", "Seeds that kept any", "Columns", "Overlap", "AUC")
    print_row(*["---"] * 5)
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

    for name, learner in LEARNERS.items():
        selector = PermutationSelector(learner, random_state=0, n_jobs=1)
        row(f"`PermutationSelector`, {name}", selector, supports(learner, X, [y] * 20))
    scaled = StandardScaler().fit_transform(X)
    for name, selector in {
        "`SelectFdr`": SelectFdr(alpha=0.1),
        "`SelectFromModel`, L1 logistic": SelectFromModel(LEARNERS["L1 logistic"][-1]),
        "All columns": SelectFdr(alpha=1),
    }.items():
        row(name, selector, selector.fit(scaled, y).get_support()[np.newaxis])


def main():
    parts = {
        "screening": lambda: screening(100),
        "simulated": lambda: simulated_selector(100),
        "true": true_labels,
        "shuffled": lambda: shuffled_labels(300),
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
