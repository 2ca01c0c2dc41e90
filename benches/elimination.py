"""What `PermutationEliminator` keeps, how that scores on new rows, and what it costs.

Run `make calibrate CALIBRATIONS=elimination`. Every score is from rows that no selector saw.
"""

import argparse
import time
import warnings

import numpy as np
import real_data
from lightgbm import LGBMClassifier, LGBMRegressor
from permutant import PermutationEliminator, PermutationSelector
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import RFE, RFECV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split

QUIET = {"verbose": -1, "n_jobs": 1}
SMALL = {"n_estimators": 40, "num_leaves": 8, "learning_rate": 0.2, "max_bin": 63, **QUIET}
TABLES = ("wa_churn", "credit_data", "ames")


def signals_with_copies(n_rows, seed):
    """Return 300 columns: 7 signals with 4 near copies each, and 265 of noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 300))
    signals = X[:, :35:5].copy()
    X[:, :35] = signals.repeat(5, axis=1) + X[:, :35] * np.tile([0, 0.2, 0.2, 0.2, 0.2], 7)
    return X, signals @ np.linspace(1.1, 0.5, 7) + rng.logistic(size=n_rows) > 0


def score_with(model, support, scoring, X_train, X_new, y_train, y_new):
    fitted = clone(model).fit(X_train[:, support], y_train)
    return get_scorer(scoring)(fitted, X_new[:, support], y_new)


def copies(seeds, settings):
    print("| Seed | Selector | Columns | Signals | AUC on new rows | Its own estimate |")
    print("|---" * 6 + "|")
    model = LGBMClassifier(**settings)
    for seed in seeds:
        split = train_test_split(*signals_with_copies(23_000, seed), train_size=3000, shuffle=False)
        shared = {"scoring": "roc_auc", "random_state": seed}
        eliminator = PermutationEliminator(model, **shared).fit(*split[::2])
        capped = PermutationSelector(model, max_features=10, **shared).fit(*split[::2])
        for name, support, own in [
            ("None", np.ones(300, bool), ""),
            (
                "Eliminator",
                eliminator.support_,
                f"{eliminator.elimination_.to_dict()['score']:.3f}",
            ),
            ("Selector, max_features=10", capped.get_support(), ""),
        ]:
            n_signals = support[:35].reshape(7, 5).any(axis=1).sum()
            auc = score_with(model, support, "roc_auc", *split)
            print(f"| {seed} | {name} | {support.sum()} | {n_signals} | {auc:.3f} | {own} |")


def real_tables(seeds, settings):
    """At a given size, `RFECV` keeps what `RFE` does, so that stands in for it."""
    print(
        "| Table | Metric | Columns | Kept | All columns | Eliminator | RFECV at that size | Gap |"
    )
    print("|---" * 8 + "|")
    for table in TABLES:
        X, y = real_data.load(table, "codes")
        is_price = table == "ames"
        y = np.log(y) if is_price else y
        model = (LGBMRegressor if is_price else LGBMClassifier)(**settings)
        scoring, rows = "roc_auc" if is_classifier(model) else "r2", []
        for seed in seeds:
            split = train_test_split(X.to_numpy(float), y, test_size=0.5, random_state=seed)
            ours = PermutationEliminator(model, scoring=scoring, random_state=seed).fit(*split[::2])
            peer = RFE(model, n_features_to_select=ours.n_features_).fit(*split[::2])
            supports = np.ones(X.shape[1], bool), ours.support_, peer.support_
            scores = [score_with(model, each, scoring, *split) for each in supports]
            rows.append([ours.n_features_, *scores, scores[1] - scores[2]])
        kept, *scores = np.mean(rows, axis=0)
        cells = " | ".join(f"{score:.3f}" for score in scores)
        if len(seeds) > 1:
            cells += f" ± {np.std(rows, axis=0, ddof=1)[-1] / np.sqrt(len(seeds)):.3f}"
        print(f"| {table} | {scoring} | {X.shape[1]} | {kept:.0f} | {cells} |", flush=True)


def shuffled_labels(seeds, settings):
    """Real columns, far more of them than rows, so that some fit any y by chance."""
    X, y = real_data.load("pd_speech", "codes")
    X = (X.rank() / len(X)).to_numpy()
    curves = []
    for seed in (4 * first + more for first in seeds for more in range(4)):
        shuffled = np.random.default_rng(seed).permutation(y)
        eliminator = PermutationEliminator(
            LogisticRegression(), scoring="roc_auc", random_state=seed
        )
        record = eliminator.fit(X, shuffled).elimination_
        near = [np.argmax(record.n_columns <= size) for size in (len(X.T), 100, 20, 5, 1)]
        curves.append([*record.scores[near], record.to_dict()["score"]])
    print(
        "| Shuffled labels | All columns | 100 | 20 | 5 | 1 | The chosen size |\n"
        + "|---" * 7
        + "|"
    )
    for name, values in [
        (f"Mean AUC of {len(curves)}", np.mean(curves, axis=0)),
        ("Its error", np.std(curves, axis=0, ddof=1) / np.sqrt(len(curves))),
    ]:
        print(f"| {name} | " + " | ".join(f"{value:.3f}" for value in values) + " |")


class _FitClock:
    """Adds up the time inside LightGBM's `fit`. A subclass would not be read natively."""

    def __enter__(self):
        self.seconds, self.count, self._fit = 0.0, 0, LGBMClassifier.fit

        def fit(model, X, y):
            start = time.process_time()
            self._fit(model, X, y)
            self.seconds += time.process_time() - start
            self.count += 1
            return model

        LGBMClassifier.fit = fit
        return self

    def __exit__(self, *_):
        LGBMClassifier.fit = self._fit


def cost(seeds, settings):
    """LightGBM's own defaults, on one thread, with 60 of the columns."""
    X, y = signals_with_copies(3000, seeds[0])
    model = LGBMClassifier(**QUIET)
    print("| Selector | Fits | CPU seconds | Outside fit | Columns kept |\n" + "|---" * 5 + "|")
    for selector in PermutationEliminator(model, random_state=0, n_jobs=1), RFECV(model):
        start = time.process_time()
        with _FitClock() as clock:
            n_kept = selector.fit(X[:, :60], y).n_features_
        total = time.process_time() - start
        cells = f"{clock.count} | {total:.0f} | {1 - clock.seconds / total:.0%} | {n_kept}"
        print(f"| {type(selector).__name__} | {cells} |", flush=True)


def main():
    parts = {each.__name__: each for each in (copies, real_tables, shuffled_labels, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=parts, default=[*parts])
    parser.add_argument("--seeds", nargs="*", type=int, default=[0])
    parser.add_argument("--large", action="store_true", help="LightGBM's defaults in every part")
    options, _ = parser.parse_known_args()
    warnings.simplefilter("ignore", UserWarning)
    for name in options.parts:
        parts[name](options.seeds, QUIET if options.large else SMALL)
        print()


if __name__ == "__main__":
    main()
