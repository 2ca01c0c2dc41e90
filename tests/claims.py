"""Data sets that tempt `report` and `drift` to say something false, or that hide something to find.

The columns are real and the targets simulated, so the truth is known. Each design takes a table and
a generator, and returns whether each thing that it watches for happened. A key that starts with
"false" is a wrong sentence, and one that starts with "found" is a right one.
"""

from functools import cache

import numpy as np
import pandas as pd
import real_data
from permutant import drift, importance, report
from scipy.special import expit
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

TABLES = (
    *("diabetes", "breast_cancer", "digits"),
    *("credit_data", "wa_churn", "ames", "loans_full_schema", "pd_speech"),
)
EFFECTS = np.array([1.0, 0.7, 0.5])
_RIGHT_DIRECTIONS = (
    "'x0' matters more for segment 'a'",
    "'x0' matters less for segment 'b'",
    "'x0' matters less for segment 'c'",
)


@cache
def table(name):
    """Return standardised columns, without those that are nearly constant."""
    if hasattr(datasets, f"load_{name}"):
        X = getattr(datasets, f"load_{name}")(as_frame=True).data
    else:
        X = real_data.load(name, "codes", 4000)[0].iloc[:, :80].astype(float)
    X = X.fillna(X.median()).reset_index(drop=True)
    X = X.loc[:, X.apply(lambda column: column.value_counts(normalize=True).max()) < 0.9]
    return (X - X.mean()) / X.std()


def draw(name, rng, n_rows, n_columns=8):
    """Return random rows of random columns, named x0, x1 and so on."""
    X = table(name)
    rows, columns = (rng.permutation(size) for size in X.shape)
    return pd.DataFrame(X.to_numpy()[rows[:n_rows]][:, columns[:n_columns]]).add_prefix("x")


def with_decoys(X, rng):
    """Add shuffled copies of three columns, which are independent of everything."""
    return X.assign(
        **{f"decoy{at}": rng.permutation(X.iloc[:, at % X.shape[1]]) for at in range(3)}
    )


def signal(X):
    """Let the first three columns drive y. Clipping keeps a few outliers from being all of it."""
    values = X.iloc[:, :3].clip(-3, 3).to_numpy() @ EFFECTS
    return (values - values.mean()) / values.std()


def any_model(rng):
    boosted = HistGradientBoostingRegressor(max_iter=25, max_leaf_nodes=8, random_state=0)
    return Ridge() if rng.random() < 0.5 else boosted


def forest():
    return RandomForestRegressor(25, random_state=0)


def summary_of(model, X, y, n_train, rng, *, with_train=False, **keywords):
    """Fit on the first rows, and report on the others."""
    train = X[:n_train], y[:n_train]
    keywords |= {"train": train if with_train else None, "random_state": rng, "n_jobs": 1}
    return report(model.fit(*train), X[n_train:], y[n_train:], **keywords).summary


def says(summary, words, *names):
    """Tell if a sentence has these words and, if any names are given, one of them."""
    return any(words in each and any(name in each for name in names or [""]) for each in summary)


def no_signal(name, rng):
    X = draw(name, rng, 600)
    y, half = rng.normal(size=len(X)), len(X) // 2
    if rng.random() < 0.5:
        said = summary_of(any_model(rng), X, y, half, rng)
    else:
        said = summary_of(LogisticRegression(), X, y > 0.5, half, rng, scoring="roc_auc")
    return {
        "false: beats a constant": says(said, "The model beats"),
        "false: clearly relies, with no signal": says(said, "clearly relies"),
    }


def weak_signal(name, rng):
    """Give a model that is a little better than any constant 60 rows to show it."""
    X = draw(name, rng, 60)

    def model(X):
        return 0.25 * X.iloc[:, :3].clip(-3, 3) @ EFFECTS

    said = report(model, X, model(X) + rng.normal(size=len(X)), random_state=rng, n_jobs=1).summary
    return {"false: no better than a constant, with few rows": says(said, "no better")}


def weighted_classes(name, rng):
    X = draw(name, rng, 1200)
    y = rng.random(len(X)) < expit(2 * signal(X) - 2.5)
    said = summary_of(LogisticRegression(class_weight="balanced"), X, y, len(X) // 2, rng)
    return {"false: no better than a constant, with class weights": says(said, "no better")}


def decoys(name, rng):
    X = with_decoys(draw(name, rng, 800, 5), rng)
    y = signal(X) + rng.normal(size=len(X))
    # Without clusters of real columns, the five names that a sentence lists hide no decoy.
    features = {"real": list(X.columns[:5]), **{each: [each] for each in X.columns[5:]}}
    said = summary_of(any_model(rng), X, y, len(X) // 2, rng, features=features)
    return {
        "false: clearly relies on a decoy": says(said, "clearly relies", "decoy"),
        "false: a decoy makes rows that do not occur": says(said, "do not occur", "decoy"),
        "found: beats a constant": says(said, "The model beats"),
    }


def decoys_in_groups(name, rng):
    """Each of 40 real rows becomes a customer with 20 rows, so columns look related by chance."""
    groups = np.repeat(np.arange(40), 20)
    X = with_decoys(draw(name, rng, 40, 5), rng).iloc[groups].reset_index(drop=True)
    X += rng.choice([0, 0.3]) * rng.normal(size=X.shape)
    y = signal(X) + rng.normal(size=40)[groups] + rng.normal(size=len(X))
    weights = np.r_[EFFECTS, np.full(X.shape[1] - 3, 0.1)]
    keywords = {"features": None, "groups": groups, "random_state": rng, "n_jobs": 1}
    said = report(lambda X: X.to_numpy() @ weights, X, y, **keywords).summary
    return {
        "false: a decoy makes rows that do not occur, in 40 groups": says(
            said, "do not occur", "decoy"
        )
    }


def decoys_under_labels(name, rng):
    """Score labels, which only the few rows near the boundary can change."""
    X = with_decoys(draw(name, rng, 800, 3), rng)
    y, scoring = signal(X) + rng.normal(size=len(X)) > 0.5, str(rng.choice(["f1", "accuracy"]))
    said = summary_of(LogisticRegression(), X, y, len(X) // 2, rng, features=None, scoring=scoring)
    return {"false: clearly relies on a decoy, under labels": says(said, "clearly relies", "decoy")}


def overfitted_forest(name, rng):
    """Hold out a quarter of at most 440 rows, so that real columns are often not significant."""
    X = draw(name, rng, 440)
    y = signal(X) + rng.normal(size=len(X))
    said = summary_of(forest(), X, y, len(X) * 3 // 4, rng, with_train=True)
    return {"false: a real column is memorised": says(said, "memorised", "'x0'", "'x1'", "'x2'")}


def identifier(name, rng):
    X = draw(name, rng, 2000, 4)
    X["id"] = rng.permutation(len(X))
    y = signal(X) + rng.normal(size=len(X))
    said = summary_of(forest(), X, y, len(X) // 2, rng, with_train=True)
    return {
        "found: an identifier": says(said, "memorised", "'id'"),
        "false: a real column is memorised, beside an identifier": says(
            said, "memorised", "'x0'", "'x1'", "'x2'"
        ),
        "false: these are the training rows": says(said, "was trained on"),
    }


def training_rows(name, rng):
    X = draw(name, rng, 300, 4)
    y = signal(X) + rng.normal(size=len(X))
    said = report(forest().fit(X, y), X, y, random_state=rng, n_jobs=1).summary
    return {"found: these are the training rows": says(said[:1], "was trained on")}


def difference(name, rng):
    """Make y the difference of two close columns, so each adds all there is to the other."""
    X = draw(name, rng, 600, 80)
    closeness = X.corr().to_numpy()
    closeness = np.where(closeness < 0.999, closeness, 0)
    first = rng.choice(np.argsort(closeness.max(axis=1))[-6:])
    X = X.iloc[:, [first, closeness[first].argmax()]]
    gap = X.iloc[:, 0] - X.iloc[:, 1]
    y = gap / gap.std() + rng.choice([0.3, 3]) * rng.normal(size=len(X))
    features = {"pair": list(X.columns)}
    said = summary_of(LinearRegression(), X, y, len(X) // 2, rng, features=features)
    return {"false: a driver adds nothing to its cluster": says(said, "add nothing")}


def equal_drivers(name, rng):
    """Two columns play the same part, also in training, so neither has the larger share."""
    X = draw(name, rng, 600, 3).clip(-3, 3)
    X["x1"] = rng.permutation(X.x0)
    noise, half = rng.normal(size=len(X)), len(X) // 2

    def said(y, train):
        model = Ridge().fit(train, np.resize(y[:half], len(train)))
        return report(model, X[half:], y[half:], features=None, random_state=rng, n_jobs=1).summary

    mirrored = pd.concat([X[:half], X[:half].rename(columns={"x0": "x1", "x1": "x0"})])
    alike, unlike = said(X.x0 + X.x1 + noise, mirrored), said(2 * X.x0 + X.x1 + noise, X[:half])
    return {
        "false: the largest part comes from one of two equals": says(alike, "largest part"),
        "false: the largest part comes from a weaker column": says(
            unlike, "largest part", "'x1'", "'x2'"
        ),
        "found: the largest part": says(unlike, "largest part", "'x0'"),
    }


def acting_together(name, rng):
    """Fit a model that can only add effects, and then trees, to a y with a product in it."""
    X = draw(name, rng, 600, 5).clip(-3, 3)
    X["x1"] = rng.permutation(X.x1)
    y = signal(X) + 2 * np.sign(X.x0 - X.x0.mean()) * np.sign(X.x1 - X.x1.mean())
    y, half = y + rng.normal(size=len(X)), len(X) // 2
    stumps = HistGradientBoostingRegressor(max_iter=25, max_depth=1)
    additive, target = [(Ridge(), y), (stumps, y), (LogisticRegression(), y > 0)][rng.integers(3)]
    trees = HistGradientBoostingRegressor(max_iter=25, max_leaf_nodes=8)
    return {
        "false: columns act together": says(
            summary_of(additive, X, target, half, rng), "act together"
        ),
        "found: columns act together": says(
            summary_of(trees, X, y, half, rng), "'x0' and 'x1' act together"
        ),
    }


def segments(name, rng):
    """Three segments first differ only in their noise. Then x0 drives y in just one of them."""
    X = draw(name, rng, 1200, 5).clip(-3, 3)
    by, half = rng.choice(["a", "b", "c"], len(X), p=[0.5, 0.3, 0.2]), len(X) // 2
    noise = rng.normal(size=len(X))
    keywords = {"by": by[half:], "features": None}
    y = signal(X) + noise * np.where(by == "c", 3, 1)
    alike = summary_of(any_model(rng), X, y, half, rng, **keywords)
    unlike = summary_of(Ridge(), X, 2 * X.x0 * (by == "a") + noise, half, rng, **keywords)
    is_right = says(unlike, "'x0' matters", *_RIGHT_DIRECTIONS)
    return {
        "false: segments differ": says(alike, "differs between"),
        "false: a segment differs the other way": says(unlike, "'x0' matters") and not is_right,
        "found: a segment differs": is_right,
    }


def repeated_rows(name, rng):
    """Few rounded columns repeat by chance. Then a tenth of the held-out rows is leaked."""
    X = draw(name, rng, 600)
    y, n_train = signal(X) + rng.normal(size=len(X)), len(X) * 3 // 4
    coarse = X.iloc[:, : rng.integers(3, 7)].round(rng.integers(2))
    by_chance = summary_of(Ridge(), coarse, y, n_train, rng, with_train=True)
    rows = np.r_[np.arange(len(X)), np.arange((len(X) - n_train) // 9)]
    leaked = summary_of(Ridge(), X.iloc[rows], y[rows], n_train, rng, with_train=True)
    return {
        "false: rows are shared with training": says(by_chance, "also occur"),
        "found: rows are shared with training": says(leaked, "also occur"),
    }


def stale_index(name, rng):
    """Only the index of y is shuffled, and a model of noise scores alike in either order."""
    X = draw(name, rng, 400)
    y = pd.Series(rng.normal(size=len(X)), rng.permutation(len(X)))
    real = pd.Series(signal(X) + rng.normal(size=len(X)))

    def is_refused(y):
        try:
            importance(lambda X: X @ np.r_[EFFECTS, np.zeros(5)], X, y, random_state=rng)
        except ValueError as error:
            return "another order" in str(error)
        return False

    return {
        "false: y is in another order": is_refused(y),
        "found: y is in another order": is_refused(real.sample(frac=1, random_state=rng)),
    }


def with_rarities(X, rng, units):
    """Add rare flags, rare levels and rare gaps. The rows of one unit share them."""
    n_units = units.max() + 1
    flags = {f"flag{at}": (rng.random(n_units) < 2 / n_units)[units] * 1.0 for at in range(5)}
    shares = np.array([0.5, 0.3, 0.2, *[2 / n_units] * 4])
    kind = rng.choice(list("abcdefg"), n_units, p=shares / shares.sum())[units]
    gaps = np.where(rng.random(n_units) < 3 / n_units, np.nan, 1.0)[units]
    return X.assign(**flags, kind=kind, gaps=gaps)


def compare(X, rng, units, cut, **dependence):
    """Run one model on the rows before and after the cut, and then with its main column broken."""
    X = with_rarities(X, rng, units)
    flags, real = X.filter(like="flag").columns, X.filter(regex="^x").columns
    weights = np.r_[EFFECTS, 0.1 * rng.normal(size=len(real) - 3)]

    def model(X):
        return X[real].clip(-3, 3).to_numpy() @ weights + 3 * X[flags].to_numpy().sum(axis=1)

    y = model(X) + rng.normal(size=len(X)) + rng.normal(size=len(X))[units] * bool(dependence)

    def run(X, rows):
        keywords = {key: values[rows] for key, values in dependence.items()}
        return importance(model, X[rows], y[rows], random_state=rng, n_jobs=1, **keywords)

    before, later = run(X, slice(cut)), slice(cut, None)
    same, broken = drift(before, run(X, later)), drift(before, run(X.assign(x0=0.0), later))
    return bool(same.causes), bool(same.changed), "x0" in broken.causes


def drift_outcomes(rows, outcomes):
    keys = "false: any cause", "false: any change", "found: a broken column"
    return {f"{key}, {rows}": outcome for key, outcome in zip(keys, outcomes, strict=True)}


def equal_samples(name, rng):
    X = draw(name, rng, 2000)
    return drift_outcomes("equal samples", compare(X, rng, np.arange(len(X)), len(X) // 2))


def unequal_samples(name, rng):
    X = draw(name, rng, 4000)
    outcomes = compare(X, rng, np.arange(len(X)), len(X) * 5 // 6)
    return drift_outcomes("samples of 5 to 1", outcomes)


def grouped_samples(name, rng):
    """Each of 120 real rows becomes a customer with eight similar rows."""
    units = np.repeat(np.arange(120), 8)
    X = draw(name, rng, 120).iloc[units].reset_index(drop=True)
    X += 0.3 * rng.normal(size=X.shape)
    return drift_outcomes("60 groups", compare(X, rng, units, len(X) // 2, groups=units))


def samples_in_time(name, rng):
    """Each real row lasts for eight steps, as does each rare event."""
    units = np.repeat(np.arange(250), 8)
    X = draw(name, rng, 250).iloc[units].reset_index(drop=True)
    X += 0.3 * rng.normal(size=X.shape)
    outcomes = compare(X, rng, units, len(X) // 2, time=np.arange(len(X)))
    return drift_outcomes("rows in time", outcomes)


@cache
def raw_table(name):
    """Return columns in their own units, with their own text and gaps."""
    if hasattr(datasets, f"load_{name}"):
        return getattr(datasets, f"load_{name}")(as_frame=True).data
    return real_data.load(name, n_rows=4000)[0].iloc[:, :80].reset_index(drop=True)


BREAKAGE_WORDS = {
    "a change of unit": "change of unit",
    "another size": "typically about",
    "a constant": "a constant fills",
    "new levels": "absent or rare",
    "renamed levels": "are renamed",
}


def broken_columns(X, rng):
    """Yield what is done to a column, its new values, and the sentences that would be true."""
    numbers = X.select_dtypes("number").loc[:, lambda each: each.nunique() > 10]
    texts = X.select_dtypes(exclude="number").loc[:, lambda each: each.nunique() > 1]
    for name in rng.permutation(numbers.columns)[:1]:
        own = X[name].astype(float)
        for factor in (1.609, 0.001):
            yield f"times {factor}", own * factor, ["a change of unit"]
        for share in (0.1, 0.3):
            yield f"{share:.0%} set to 0", own.mask(rng.random(len(X)) < share, 0), ["a constant"]
        yield "30% set to -999", own.mask(rng.random(len(X)) < 0.3, -999), ["a constant"]
    for name in rng.permutation(texts.columns)[:1]:
        own = X[name].astype(object)
        is_top, renamed = own == own.mode()[0], ["renamed levels", "new levels"]
        yield "all levels renamed", own + f" {rng.integers(999)}", renamed
        yield "the top level renamed", own.mask(is_top, f"level {rng.integers(999)}"), renamed
        is_hit = rng.random(len(X)) < 0.05
        new = own.mask(is_hit, f"level {rng.integers(999)}")
        yield "a new level in 5%", new, ["new levels", "a constant"]
        yield (
            "30% set to the top level",
            own.mask(rng.random(len(X)) < 0.3, own.mode()[0]),
            ["a constant"],
        )


def breakages(name, rng):
    """Split a table's own columns in two at random, and break one column at a time."""
    X = raw_table(name)
    rows = rng.permutation(len(X))[:2000]
    X = X.iloc[rows, rng.permutation(X.shape[1])[:20]].reset_index(drop=True)
    signal = rng.normal(size=len(X))
    X, y, cut = X.assign(signal=signal), signal + rng.normal(size=len(X)), len(X) // 2
    model = LinearRegression().fit(X[["signal"]].to_numpy(), y)

    def run(X, y):
        def predict(X):
            return model.predict(X[["signal"]].to_numpy())

        return importance(predict, X, y, features=["signal"], groups=False, random_state=0)

    def said(later, name=None):
        causes = drift(before, run(later, y[cut:])).causes
        text = str(causes if name is None else causes.get(name))
        return {kind for kind, words in BREAKAGE_WORDS.items() if words in text}

    before, later = run(X[:cut], y[:cut]), X[cut:]
    unbroken = said(later)
    outcomes = {f"false: {kind}, nothing broken": kind in unbroken for kind in BREAKAGE_WORDS}
    for done, values, true in broken_columns(later.drop(columns="signal"), rng):
        found = said(later.assign(**{values.name: values}), values.name)
        outcomes[f"found: {true[0]}, {done}"] = true[0] in found
        # A constant far from the other values does change their typical size.
        outcomes[f"false: another breakage, {done}"] = bool(found - {*true, "another size"})
    return {key: float(outcome) for key, outcome in outcomes.items()}


DESIGNS = (
    *(no_signal, weak_signal, weighted_classes, decoys, decoys_in_groups, decoys_under_labels),
    *(overfitted_forest, identifier, training_rows, difference, repeated_rows, stale_index),
    *(equal_drivers, acting_together, segments),
    *(equal_samples, unequal_samples, grouped_samples, samples_in_time),
)


def outcomes(design, tables, n_sets, seed=0):
    """Return a frame with a row for each data set, indexed by its table."""
    rng, names = np.random.default_rng(seed), np.repeat(tables, n_sets)
    return pd.DataFrame([design(name, rng) for name in names], index=names)
