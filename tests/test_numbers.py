"""How numbers and metrics are written for a reader."""

import re

import numpy as np
import pytest
from permutant import importance
from permutant._display.numbers import Scale
from permutant._display.sheets import Sheet
from permutant._metrics.wording import Wording
from results import KINDS, every_kind, sample
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer, mean_absolute_error


@pytest.mark.parametrize("name", get_scorer_names())
def test_every_named_scorer_has_a_plain_name_and_its_direction(name):
    wording = Wording.of(name)
    assert "_" not in wording.name
    assert wording.is_loss == (get_scorer(name)._sign < 0)


def gap(y, predictions):
    return np.abs(y - predictions).mean()


@pytest.mark.parametrize(
    ("scoring", "quantity"),
    [
        ("r2", "decrease in R²"),
        (
            make_scorer(mean_absolute_error, greater_is_better=False),
            "increase in mean absolute error",
        ),
        (make_scorer(gap, greater_is_better=False), "increase in gap"),
        (lambda model, X, y: model.score(X, y), "decrease in score"),
    ],
)
def test_the_text_names_the_metric_and_shows_a_loss_above_zero(scoring, quantity):
    X, y = sample(0)
    result = importance(Ridge().fit(X, y), X, y, scoring=scoring, random_state=0)
    assert quantity in result.question
    shown = float(re.search(r"Baseline .*: (\S+)", str(result))[1])
    assert shown == pytest.approx(abs(result.baseline_score), abs=0.005)


@pytest.mark.parametrize(
    ("values", "errors", "written"),
    [
        ([0.0512, -5.058e-05], [0.004, 0.001], ["0.0512", "-0.0001"]),
        ([1234.5, 12.3], [310, 150], ["1,230", "10"]),
        ([1.234e9, 4.1e7], [2e8, 1e7], ["1,230M", "40M"]),
        ([3.21e-8, -1e-12], [4e-9, 1e-9], ["32.1e-9", "0"]),
        ([1.00031, 1.0], [0.0001, 0.0], ["1.00031", "1.00000"]),
        ([8.0, 1e-9, 1e-9], [0.5, 1e-9, 1e-9], ["8.00", "0.00", "0.00"]),
        ([2 / 3, np.nan, np.inf], [np.nan] * 3, ["0.6667", "none", "inf"]),
        ([0.0], [0.0], ["0"]),
    ],
)
def test_a_column_has_one_scale_from_its_errors(values, errors, written):
    assert list(map(Scale.of(values, errors).number, values)) == written


def test_both_ends_of_intervals_line_up_and_words_go_left():
    rows = [["a", "9.5 to 18.3", "b"], ["bb", "-0.1 to 0.7", "a, c"]]
    lines = Sheet("Why? So.", ["name", "interval", "with"], rows, []).text().splitlines()
    assert lines == [
        "Why?",
        "So.",
        "",
        "name      interval  with",
        "a      9.5 to 18.3  b",
        "bb    -0.1 to  0.7  a, c",
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_no_result_prints_a_scorers_key(kind):
    assert "neg_" not in str(every_kind()[kind])


@pytest.mark.filterwarnings("ignore:There is no interval")
def test_too_few_rows_print_no_nan():
    X, y = sample(0, n_rows=4)
    result = importance(Ridge().fit(X, y), X, y)
    assert "nan" not in str(result) + str(result.bootstrap())
