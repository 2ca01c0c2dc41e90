"""How often conditional importance credits a feature that adds nothing. Run `make calibrate`.

Each cell holds the percentage of data sets with p <= 0.05, and then with `adds_information`.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from permutant import conditional_importance
from scipy.special import expit, softmax

EFFECTS = np.array([-0.6, 0.6, 0, 0.3])
MEANS = {
    "twin": lambda z, c: z[0],
    "twin, unequal noise": lambda z, c: z[0],
    "5 partners, linear": lambda z, c: z[:5].sum(axis=0) / np.sqrt(5),
    "3 partners, product": lambda z, c: 0.8 * z[0] * z[1] + 0.6 * z[2],
    "binary, 3 partners": lambda z, c: expit(np.sqrt(3) * z[:3].sum(axis=0)),
    "3 curved and a categorical": lambda z, c: (
        0.5 * (z[0] ** 2 - 1) + 0.7 * np.sin(2 * z[1]) + 0.4 * z[2] + EFFECTS[c]
    ),
    "maximum of 3": lambda z, c: 1.35 * z[:3].max(axis=0),
    "five levels, 2 partners": lambda z, c: z[0],
    "5 of 100 candidates": lambda z, c: z[:5].sum(axis=0) / np.sqrt(5),
    "power, a small real effect": lambda z, c: z[0],
}


def draw(name, n_rows, rng):
    """Return a model that reads the feature x, with X and y."""
    z, c = rng.normal(size=(99 if "100" in name else 7, n_rows)), rng.integers(4, size=n_rows)
    mean, slope = MEANS[name](z, c), np.full(n_rows, 0.6)
    x = mean + 0.2 * rng.normal(size=n_rows)
    if "unequal" in name:
        x, slope = (
            mean + np.where(mean < 0, 0.1, 0.5) * rng.normal(size=n_rows),
            np.where(mean < 0, 1.2, 0.2),
        )
    elif "binary" in name:
        x = (rng.random(n_rows) < mean) + 0.0
    elif "levels" in name:
        angles = 2 * np.pi * np.arange(5) / 5
        chances = softmax(
            2 * (np.outer(z[0], np.cos(angles)) + np.outer(z[1], np.sin(angles))), axis=1
        )
        mean, x = (
            chances @ np.arange(5),
            pd.Categorical((chances.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)),
        )
    y = 2 * mean + rng.normal(size=n_rows) + (0.6 * (x - mean) if "power" in name else 0)

    def model(X):
        return 2 * mean[X.index] + slope[X.index] * (X["x"].to_numpy(float) - mean[X.index])

    return model, pd.DataFrame(z.T).add_prefix("z").assign(c=pd.Categorical(c), x=x), y


def cell(name, n_rows, n_sets):
    rng, outcomes = np.random.default_rng(n_rows), []
    for _ in range(n_sets):
        result = conditional_importance(
            *draw(name, n_rows, rng), features=["x"], random_state=rng, n_jobs=1
        )
        outcomes.append([result.p_values()[0] <= 0.05, result.adds_information[0]])
    return "{:.0f}, {:.0f}".format(*100 * np.mean(outcomes, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=400, help="a quarter as many of the largest")
    sets = parser.parse_args().sets
    warnings.simplefilter("ignore", UserWarning)
    print("| Feature | 512 rows | 2,048 rows | 16,384 rows |\n|---|---|---|---|")
    for name in MEANS:
        cells = [cell(name, 512, sets), cell(name, 2048, sets), cell(name, 16_384, sets // 4)]
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
