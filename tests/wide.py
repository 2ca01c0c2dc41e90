"""Wide populations in which it is known which features are real."""

import numpy as np
from permutant import screen
from sklearn.linear_model import LinearRegression

N_REAL = 40


def features_of(kind, rng, shape):
    if kind == "lognormal":
        return (rng.lognormal(size=shape) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
    if kind == "rare":
        return ((rng.random(shape) < 0.02) - 0.02) / np.sqrt(0.02 * 0.98)
    return rng.normal(size=shape)


def draw(rng, kind, n_sources, *, twins=1, factor=0.0, n_rows=1024):
    """Return a model that reads every column, with X and y. The first sources are real."""
    sources = features_of(kind, rng, (n_rows, n_sources))
    if factor:
        sources = np.sqrt(1 - factor) * sources + np.sqrt(factor) * rng.normal(size=(n_rows, 1))
    X = sources
    if twins > 1:
        X = sources.repeat(twins, axis=1) + 0.2 * rng.normal(size=(n_rows, n_sources * twins))
    slopes = np.where(np.arange(n_sources) < N_REAL, 0.3, 0)
    noise = features_of("lognormal" if kind == "rare" else "normal", rng, n_rows)
    model = LinearRegression()
    model.coef_ = slopes.repeat(twins) / twins + rng.normal(0, 0.01, X.shape[1])
    model.intercept_, model.n_features_in_ = 0.0, X.shape[1]
    return model, X, sources @ slopes + 2 * noise


def rates(design, n_sets, **keywords):
    """Return the false discovery rate and the power of `screen`."""
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(n_sets):
        result = screen(*draw(rng, **design), random_state=rng, **keywords)
        kept = result.support[:: design.get("twins", 1)]
        outcomes.append([kept[N_REAL:].sum() / max(1, kept.sum()), kept[:N_REAL].mean()])
    return np.mean(outcomes, axis=0)
