"""Measures the coverage of Shapley values, interactions and segments. Run `make calibrate`.

The designs with normal columns have exact answers. On real columns, samples are drawn from a fixed
table with a simulated target, and the answers come from plain NumPy on many rows of that table.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import permutant
import real_data
from calibration import span
from lightgbm import LGBMRegressor
from scipy.signal import lfilter
from scipy.special import expit, ndtr
from sklearn.linear_model import LinearRegression, LogisticRegression

ONE_THREAD = {"n_jobs": 1}
ROWS_OF_A_GROUP = 10


def covers(intervals, truth):
    """Return NaN for a missing interval, which leaves it out of the rate."""
    is_inside = (intervals[..., 0] <= truth) & (truth <= intervals[..., 1])
    return np.where(np.isnan(intervals[..., 0]), np.nan, is_inside)


def normal_rows(rng, n_rows, n_columns, kind):
    """Return standard normal columns, and the arguments that tell how the rows were drawn."""
    Z, rows = rng.normal(size=(n_rows, n_columns)), np.arange(n_rows)
    if kind == "groups":
        groups = rows // ROWS_OF_A_GROUP
        return (Z + rng.normal(size=Z.shape)[groups]) / 2**0.5, {"groups": groups}
    if kind == "time":
        Z[1:] *= (1 - 0.8**2) ** 0.5
        return lfilter([1], [1, -0.8], Z, axis=0), {"time": rows}
    if kind == "weights":
        # The first column is drawn too high, and the weights undo that.
        Z[:, 0] += 0.5
        return Z, {"sample_weight": np.exp(-0.5 * Z[:, 0]), "groups": False}
    return Z, {"groups": False}


def with_coefficients(model, coefficients):
    model.coef_, model.intercept_ = np.array(coefficients, float), 0.0
    if isinstance(model, LogisticRegression):
        model.coef_, model.intercept_, model.classes_ = model.coef_[None], np.zeros(1), np.arange(2)
    return model


SLOPES = np.array([1, 0.5, 0.3, 0.3, 0, 0, *np.linspace(0.5, 0.05, 14)])
FITTED_SLOPES = SLOPES + 0.3 * (np.arange(20) == 5)


def polynomial(X, slopes=FITTED_SLOPES):
    return X @ slopes + 0.7 * X[:, 0] * X[:, 1] + 0.7 * X[:, 2] * X[:, 3] * X[:, 4]


def shapley_of_polynomial(rng, n_rows, game):
    Z, _ = normal_rows(rng, n_rows, 21, "independent")
    X, y = Z[:, :20], polynomial(Z[:, :20], SLOPES) + Z[:, 20]
    products = 0.49 * np.array([1 / 2] * 2 + [1 / 3] * 3 + [0] * 15)
    truth = 2 * (FITTED_SLOPES * SLOPES + products)
    truth -= (game == "sage") * (FITTED_SLOPES**2 + products)
    found = permutant.shapley_importance(polynomial, X, y, game=game, random_state=rng)
    return covers(found.interval(), truth)


def shapley_of_linear(rng, n_rows, kind, scoring=None):
    covariance = 0.7 ** np.abs(np.subtract.outer(range(20), range(20)))
    Z, rows = normal_rows(rng, n_rows, 21, kind)
    X, b = Z[:, :20] @ np.linalg.cholesky(covariance).T, FITTED_SLOPES
    truth = 2 * b * (covariance @ SLOPES) - b * (covariance @ b)
    if scoring == "r2":
        truth = 2 * b * (covariance @ SLOPES) / (SLOPES @ covariance @ SLOPES + 1)
    model, y = with_coefficients(LinearRegression(), b), X @ SLOPES + Z[:, 20]
    options = {"scoring": scoring, "random_state": rng, **rows, **ONE_THREAD}
    found = permutant.shapley_importance(model, X, y, **options)
    return covers(np.vstack([found.interval(), found.total_interval()]), [*truth, truth.sum()])


def exact_shapley(loss_without, n_features):
    """Average the rises of the loss over all orders. A set of features is a number's bits."""
    losses = np.array([loss_without(bits) for bits in range(2**n_features)])
    sets, values = np.arange(2**n_features), []
    for bit in 1 << np.arange(n_features):
        before = sets[sets & bit == 0]
        sizes = np.array([int(each).bit_count() for each in before])
        shares = 1 / (n_features * np.bincount(sizes)[sizes])
        values.append(shares @ (losses[before | bit] - losses[before]))
    return np.array(values)


def logistic_design(strength, scoring, shift=0.0):
    """Return what runs one data set. `shift` moves the model's log odds, as class weights do."""
    true = strength * np.array([1, 0.5, 0.25, 0, 0.5])
    own = true + 0.3 * strength * (np.arange(5) == 3)
    nodes, weights = np.polynomial.hermite_e.hermegauss(48)
    weights = weights / weights.sum()

    def loss_without(bits):
        # The true log odds are a multiple of the model's known part, plus an independent rest.
        known = own * (bits >> np.arange(5) & 1 == 0)
        size = np.linalg.norm(known)
        slope = true @ known / (size or 1)
        rests = np.sqrt(np.maximum([own @ own - size**2, true @ true - slope**2], 0))
        p = expit(size * nodes[:, None] + rests[0] * nodes) @ weights
        q = expit(slope * nodes[:, None] + rests[1] * nodes) @ weights
        if scoring != "neg_log_loss":
            return weights @ (q * (1 - p) ** 2 + (1 - q) * p**2)
        p = p.clip(1e-16, 1 - 1e-16)
        return -weights @ (q * np.log(p) + (1 - q) * np.log1p(-p))

    truth, model = exact_shapley(loss_without, 5), with_coefficients(LogisticRegression(), own)
    model.intercept_ += shift

    def run(rng, n_rows):
        X = rng.normal(size=(n_rows, 5))
        y = (rng.random(n_rows) < expit(X @ true)).astype(int)
        options = {"scoring": scoring, "random_state": rng, **ONE_THREAD}
        return covers(permutant.shapley_importance(model, X, y, **options).interval(), truth)

    return run


def interaction_of_two(rng, n_rows, kind, correlation=0.7):
    Z, rows = normal_rows(rng, n_rows, 2, kind)
    X = Z @ np.linalg.cholesky([[1, correlation], [correlation, 1]]).T
    found = permutant.interactions(
        lambda X: X.sum(axis=1) + 0.5 * X.prod(axis=1), X, random_state=rng, **rows
    )
    return covers(found.interval(), 0.25 * (1 + 2 * correlation**2))


def interaction_of_steps(rng, n_rows):
    X = rng.normal(size=(n_rows, 2))
    found = permutant.interactions(lambda X: 1.0 * (X > 0).all(axis=1), X, random_state=rng)
    return covers(found.interval(), 1 / 16)


def alike_segments(rng, n_rows, kind, sizes, in_runs=False):
    """Return the coverage of segments that are alike, and whether any is said to differ."""
    Z, rows = normal_rows(rng, n_rows, 4, kind)
    slopes, own = np.array([1, 0.3, 0]), np.array([1, 0.3, 0.3])
    by = np.repeat(range(len(sizes) + 1), [*sizes, n_rows - sum(sizes)])
    by = by if in_runs else rng.permutation(by)
    model, y = with_coefficients(LinearRegression(), own), Z[:, :3] @ slopes + Z[:, 3]
    found = permutant.segment_importance(model, Z[:, :3], y, by=by, random_state=rng, **rows)
    return segment_verdicts(found, 2 * own * slopes)


def segments_of_a_classifier(n_segments):
    """Split rows with 10% positives at random, or by class if `n_segments` is None."""
    slopes = np.array([1, 0.5, 0.25])
    model = with_coefficients(LogisticRegression(), slopes)
    model.intercept_ -= 2.7
    X, donors = np.random.default_rng(0).normal(size=(2, 1_000_000, 3))
    own = expit(X @ slopes - 2.7)[:, None]
    swapped = expit((X @ slopes - 2.7)[:, None] + (donors - X) * slopes)
    shares = np.array([1 - own, own])
    rises = np.array([(y - swapped) ** 2 - (y - own) ** 2 for y in (0, 1)]) * shares
    truth = rises.sum(axis=0).mean(axis=0) if n_segments else rises.sum(axis=1) / shares.sum(axis=1)

    def run(rng, n_rows):
        X = rng.normal(size=(n_rows, 3))
        y = (rng.random(n_rows) < expit(X @ slopes - 2.7)).astype(int)
        by = rng.integers(n_segments, size=n_rows) if n_segments else "class"
        found = permutant.segment_importance(model, X, y, by=by, random_state=rng)
        return segment_verdicts(found, truth, 0 if n_segments else (truth - truth[::-1]).ravel())

    return run


def segment_verdicts(found, truth, true_differences=0):
    differences = found.differences()
    return (
        covers(np.array([each.interval() for each in found.values()]), truth).ravel(),
        covers(differences[["lower", "upper"]].to_numpy(), true_differences),
        (differences["differs"] & (true_differences == 0)).any(),
    )


class RealColumns:
    """Six skewed and tied columns of house sales, a simulated target, and a fitted LightGBM."""

    def __init__(self):
        names = ["Gr_Liv_Area", "Year_Built", "Lot_Area", "Garage_Cars", "Fireplaces", "Mo_Sold"]
        self.table = real_data.load("ames")[0][names].to_numpy(float)
        z = (self.table - self.table.mean(axis=0)) / self.table.std(axis=0)
        self.means = z[:, 0] + 0.5 * z[:, 0] * z[:, 1] + 0.5 * z[:, 3] + np.tanh(z[:, 2]) * z[:, 4]
        rng = np.random.default_rng(0)
        model = LGBMRegressor(n_estimators=25, learning_rate=0.2, num_leaves=8, verbose=-1)
        self.model = model.fit(*self.draw(rng, 2000, "independent")[:2]).booster_
        # Every row of the table, each with many donors.
        self.n_donors = 64
        self.rows = np.tile(self.table, (self.n_donors, 1))
        self.donors = np.vstack([rng.permutation(self.table) for _ in range(self.n_donors)])
        swapped = [self.predict(bits) for bits in range(64)]
        self.shares = exact_shapley(lambda bits: self.loss_of_mean(swapped[bits]), 6)
        losses = np.array([np.mean((self.means - each) ** 2) for each in swapped])
        bits = 1 << np.arange(6)
        self.importances = losses[bits] - losses[0]
        self.sensitivities = [np.mean((swapped[bit] - swapped[0]) ** 2) for bit in bits]
        self.strengths = np.array(
            [
                np.mean((swapped[0] - swapped[a] - swapped[b] + swapped[a | b]) ** 2) / 4
                for at, a in enumerate(bits)
                for b in bits[at + 1 :]
            ]
        )

    def predict(self, bits):
        mixed = np.where(bits >> np.arange(6) & 1, self.donors, self.rows)
        return self.model.predict(mixed).reshape(self.n_donors, -1)

    def loss_of_mean(self, predicted):
        noise = predicted.var(axis=0, ddof=1) / self.n_donors
        return np.mean((self.means - predicted.mean(axis=0)) ** 2 - noise)

    def draw(self, rng, n_rows, kind):
        """Rows that depend on one another are near each other in the order of the living area."""
        Z, rows = normal_rows(rng, n_rows, 2, kind)
        places = (ndtr(Z[:, 0]) * len(self.table)).astype(int).clip(0, len(self.table) - 1)
        drawn = np.argsort(self.table[:, 0], kind="stable")[places]
        return self.table[drawn], self.means[drawn] + Z[:, 1], rows

    def shapley(self, rng, n_rows, kind):
        X, y, rows = self.draw(rng, n_rows, kind)
        found = permutant.shapley_importance(self.model, X, y, random_state=rng, **rows)
        return covers(found.interval(), self.shares)[self.sensitivities > np.zeros(6)]

    def interactions(self, rng, n_rows, kind):
        """Return the coverage of the pairs that have a hundredth of the largest strength."""
        X, _, rows = self.draw(rng, n_rows, kind)
        found = permutant.interactions(self.model, X, random_state=rng, **rows)
        return covers(found.interval(), self.strengths)[self.strengths > self.strengths.max() / 100]

    def sensitivity(self, rng, n_rows, kind):
        X, _, rows = self.draw(rng, n_rows, kind)
        found = permutant.sensitivity(self.model, X, random_state=rng, **rows)
        return covers(found.interval(), self.sensitivities)[self.sensitivities > np.zeros(6)]

    def segments(self, rng, n_rows, kind, n_segments=4):
        X, y, rows = self.draw(rng, n_rows, kind)
        by = rng.integers(n_segments, size=n_rows)
        by = by[rows["groups"]] if kind == "groups" else by
        found = permutant.segment_importance(self.model, X, y, by=by, random_state=rng, **rows)
        return segment_verdicts(found, self.importances)


KINDS = ("independent", "weights", "groups", "time")


def shapley_cells(real):
    for game in ("sage", "permutation"):
        yield f"Polynomial, {game}", 504, partial(shapley_of_polynomial, game=game)
    for kind in KINDS:
        yield f"Linear, {kind}", 2000, partial(shapley_of_linear, kind=kind)
    yield "Linear, R²", 500, partial(shapley_of_linear, kind="independent", scoring="r2")
    for scoring, name in [("neg_brier_score", "Brier score"), ("neg_log_loss", "log loss")]:
        yield f"Logistic, {name}", 5120, logistic_design(1, scoring)
        yield f"Confident logistic, {name}", 5120, logistic_design(3, scoring)
    yield "Confident logistic, log loss", 300, logistic_design(3, "neg_log_loss")
    yield "Logistic with shifted odds", 2000, logistic_design(1, None, shift=1.5)
    for kind in KINDS:
        yield f"Real columns, {kind}", 2000, partial(real.shapley, kind=kind)


def interaction_cells(real):
    yield "Product, uncorrelated", 200, partial(interaction_of_two, kind=KINDS[0], correlation=0)
    yield "Product of two steps", 200, interaction_of_steps
    for kind in KINDS:
        yield f"Product, correlated, {kind}", 2000, partial(interaction_of_two, kind=kind)
    for kind in KINDS:
        yield f"Real columns, {kind}", 2000, partial(real.interactions, kind=kind)


def sensitivity_cells(real):
    for kind in KINDS:
        yield f"Real columns, {kind}", 2000, partial(real.sensitivity, kind=kind)


def segment_cells(real):
    sizes = [30, 60, 100, 200, 300, 400, 400]
    yield "8 segments from 30 rows", 2000, partial(alike_segments, kind=KINDS[0], sizes=sizes)
    for kind in KINDS:
        in_runs = kind in ("groups", "time")
        four = partial(alike_segments, kind=kind, sizes=[500] * 3, in_runs=in_runs)
        yield f"4 segments, {kind}", 2000, four
    yield "4 segments across groups", 2000, partial(alike_segments, kind="groups", sizes=[500] * 3)
    yield "Classes, 10% positives", 500, segments_of_a_classifier(None)
    for count in (4, 20):
        yield f"{count} segments, 10% positives", 2000, segments_of_a_classifier(count)
    for kind in KINDS:
        yield f"Real columns, 4 segments, {kind}", 2000, partial(real.segments, kind=kind)
    twenty = partial(real.segments, kind=KINDS[0], n_segments=20)
    yield "Real columns, 20 segments", 2000, twenty


QUESTIONS = {
    "shapley": shapley_cells,
    "interactions": interaction_cells,
    "sensitivity": sensitivity_cells,
    "segments": segment_cells,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=1000, help="data sets in each cell")
    parser.add_argument("--questions", nargs="+", choices=QUESTIONS, default=list(QUESTIONS))
    options, real = parser.parse_args(), RealColumns()
    warnings.filterwarnings("ignore", ".*intervals may be short")
    for question in options.questions:
        more = " Difference covered | Runs with a false difference |" * (question == "segments")
        print(f"\n{question}\n\n| Design | Rows | Coverage | By feature |{more}")
        print("|---" * (4 + more.count("|")) + "|")
        for label, n_rows, run in QUESTIONS[question](real):
            runs = [run(np.random.default_rng(seed), n_rows) for seed in range(options.sets)]
            covered, *others = zip(*runs, strict=True) if question == "segments" else [runs]
            rates = np.nanmean(covered, axis=0)
            cells = [label, f"{n_rows:,}", span(rates.mean()), span(rates)]
            cells += [span(np.nanmean(each)) for each in others]
            print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
