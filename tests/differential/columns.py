"""The values of X and y, before they are put into a container.

A rare value is common in the training rows, so that the model learns to react to it. Only a few
test rows have it, so that a check on a sample of rows is likely to miss it.
"""

from dataclasses import dataclass

import numpy as np

N_TRAINING_ROWS = 240
TRAINING, TEST = slice(N_TRAINING_ROWS), slice(N_TRAINING_ROWS, None)
LEVELS = ("oak", "elm", "yew", "ash", "box", "fir")
RARE_LEVEL, UNSEEN_LEVEL = 4, 5


@dataclass
class Column:
    name: str
    kind: str
    values: np.ndarray
    """Of the training rows and then the test rows. A category is its position in `LEVELS`."""
    effect: np.ndarray
    """What it adds to the target."""


def _rare_rows(dice, n_rows, in_training=True):
    is_rare = np.zeros(n_rows, bool)
    is_rare[TRAINING] = in_training & (dice.rng.random(N_TRAINING_ROWS) < 0.12)
    is_rare[dice.rng.integers(N_TRAINING_ROWS, n_rows, size=dice.pick([1, 3, 6]))] = True
    return is_rare


def _number(dice, n_rows):
    values = dice.rng.normal(size=n_rows)
    return values, values + 0.5 * np.abs(values)


def _count(dice, n_rows):
    values = dice.rng.poisson(1.0, n_rows).astype(float)
    return values, values - 1


def _rare_flag(dice, n_rows):
    values = _rare_rows(dice, n_rows).astype(float)
    return values, 4 * values


def _large_integer(dice, n_rows):
    # Float32 cannot tell neighbours apart at this size.
    steps = dice.rng.integers(2000, size=n_rows)
    return 1.7e9 + steps, np.sin(steps / 200)


def _category(dice, n_rows):
    codes = dice.rng.integers(RARE_LEVEL, size=n_rows)
    codes[_rare_rows(dice, n_rows)] = RARE_LEVEL
    return codes.astype(float), np.array([1, -1, 0.5, -0.5, 4])[codes]


def _seconds(dice, n_rows):
    values = dice.rng.exponential(1000, n_rows).round()
    return values, values / 1000 - 1


KINDS = {
    "number": _number,
    "count": _count,
    "flag": _rare_flag,
    "large": _large_integer,
    "category": _category,
    "duration": _seconds,
    "date": _seconds,
}


def draw_columns(dice, kinds, n_test_rows):
    n_rows = N_TRAINING_ROWS + n_test_rows
    return [
        Column(f"{kind}_{at}", kind, *KINDS[kind](dice, n_rows)) for at, kind in enumerate(kinds)
    ]


def _put(values, kinds, in_training=False):
    """Return an oddity that writes one of these values into rare rows of some columns."""

    def apply(dice, columns):
        suitable = [column for column in columns if column.kind in kinds]
        for column in suitable[: dice.pick([1, 2, len(suitable)])]:
            rows = _rare_rows(dice, len(column.values), in_training)
            column.values[rows] = dice.pick(values)
            column.effect[rows] = 4
        return bool(suitable)

    return apply


def _stretch(rows):
    """Return an oddity that scales these rows until probabilities reach 0 and 1."""

    def apply(dice, columns):
        factor = dice.pick([5, 30, 1000])
        suitable = [column for column in columns if column.kind == "number"]
        for column in suitable:
            column.values[rows] *= factor
        return bool(suitable)

    return apply


def _drop_first_level(dice, columns):
    """Shift a frame's codes: the level that sorts first is absent from the test rows."""
    suitable = [column for column in columns if column.kind == "category"]
    for column in suitable:
        codes = column.values[TEST]
        codes[codes == LEVELS.index(min(LEVELS))] = 0
    return bool(suitable)


# Each changes the columns in place, and tells whether any column suited it.
ODDITIES = {
    "missing values": _put([np.nan], KINDS, in_training=True),
    "missing values in test rows": _put([np.nan], KINDS),
    "infinities": _put([np.inf, -np.inf], ["number"]),
    "no-data sentinels": _put([9.97e36, -3.4e38, 1e20, -9999], ["number"]),
    "learnt sentinels": _put([-999], ["number", "count"], in_training=True),
    "zeros and tiny values": _put([0.0, -0.0, 1e-36, -1e-40], ["number"], in_training=True),
    "unseen categories": _put([UNSEEN_LEVEL], ["category"]),
    "absent categories": _drop_first_level,
    "large scale": _stretch(slice(None)),
    "large scale in test rows": _stretch(TEST),
}

LABELS = {
    "codes": [0, 1, 2],
    "from one": [1, 2, 3],
    "signs": [1, -1, 0],
    "text": ["yes", "no", "maybe"],
}


def draw_target(dice, columns, task, labels):
    def signal():
        # The last column is left out, so that some features hardly matter.
        total = sum(dice.pick([-1, 0.5, 1, 2]) * column.effect for column in columns[:-1])
        total = total + dice.pick([0.05, 0.5]) * dice.rng.normal(size=len(total))
        return (total - total.mean()) / total.std()

    def classes(count):
        values = signal()
        return np.digitize(values, np.quantile(values, np.arange(1, count) / count))

    match task:
        case "regression":
            return dice.pick([1, 100]) * signal() + dice.pick([0, 0, 50])
        case "positive":
            return np.exp(signal() / 2)
        case "outputs":
            return np.column_stack([10 * signal(), signal()])
        case "binary":
            return np.array(LABELS[labels])[classes(2)]
        case "multiclass":
            return np.array(LABELS[labels])[classes(3)]
        case "multilabel":
            return np.column_stack([classes(2), classes(2)])
        case "outliers":
            return np.where(signal() > 1, -1, 1)
        case "survival":
            times = np.ceil(20 * np.exp(signal() / 2))
            are_events = (dice.rng.random(len(times)) < 0.7) | (times >= times[TRAINING].max())
            return np.rec.fromarrays([are_events, times], names="event,time").view(np.ndarray)
    raise ValueError(f"Unknown task {task!r}")
