"""What the figures show."""

import io

import numpy as np
import pytest
import sensors
from matplotlib import pyplot
from permutant import cluster_features, importance, plot_clusters, plot_comparison
from results import HOSTILE, KINDS, every_kind, sample

# A machine need not have a font for every script.
pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from (current )?font")


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_points_and_intervals_are_sorted_above_the_question():
    result, given = every_kind()["importance"], pyplot.subplots()[1]
    order, table = np.argsort(-result.importances_mean), result.to_frame()
    assert result.plot(given) is given
    assert [name[:9] for name in labels(given)] == [name[:9] for name in result.top(4)]
    assert given.yaxis_inverted()
    np.testing.assert_array_equal(given.lines[0].get_xdata(), result.importances_mean[order])
    ends = np.array(given.collections[0].get_segments())[..., 0]
    np.testing.assert_array_equal(ends, table[["lower", "upper"]].iloc[order])
    assert given.get_title("left") == "Permutation importance"
    assert given.get_xlabel() == "Increase in mean squared error (95% interval)"
    assert [text.get_text().split() for text in given.texts] == [result.question.split()]


def test_boxes_show_the_repeats():
    result = every_kind()["importance"]
    medians = [line.get_xdata()[0] for line in result.plot(kind="box").lines if line.get_lw() == 2]
    assert sorted(medians) == sorted(np.median(result.importances, axis=1))
    with pytest.raises(ValueError, match="no repeats"):
        every_kind()["drift"].plot(kind="box")


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "elimination"])
def test_every_result_draws_its_names_as_text(kind):
    ax, picture = every_kind()[kind].plot(), io.StringIO()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(picture, format="svg")
    assert "&lt;script&gt;" in picture.getvalue()
    assert "<script" not in picture.getvalue()
    assert HOSTILE[2] in labels(ax)
    assert not any(label.get_parse_math() for label in ax.get_yticklabels())


def test_only_the_top_of_many_features_is_drawn():
    X, y = sample(0, [f"c{at}" for at in range(500)])
    result = importance(lambda X: X @ (2 / np.arange(1, 501)), X, y)
    assert labels(result.plot()) == result.top(30)
    assert "top 5 of 500" in result.plot(top=5).get_title("left")


def test_results_side_by_side_are_matched_by_name():
    results = {"_a $x": every_kind()["importance"], "b": every_kind()["conditional"]}
    ax = plot_comparison(results)
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(results)
    points = [line for line in ax.lines if line.get_linestyle() == "None"]
    for line, result in zip(points, results.values(), strict=True):
        names = [labels(ax)[round(height)][:9] for height in line.get_ydata()]
        assert names == [name[:9] for name in HOSTILE]
        np.testing.assert_array_equal(line.get_xdata(), result.importances_mean)


@pytest.mark.parametrize("n_others", [0, 200])
def test_the_dendrogram_joins_the_clusters_below_the_cut(n_others):
    X = sensors.twelve_sensors()[0][:500]
    X = np.hstack([np.random.default_rng(0).normal(size=(500, n_others)), X])
    ax = plot_clusters(X, top=20)
    names, joins = labels(ax), [line.get_xdata()[1] for line in ax.lines[:-1]]
    assert (len(names), sum(height < 0.5 for height in joins)) == (min(20, X.shape[1]), 9)
    for columns in list(cluster_features(X).values())[-3:]:
        assert np.ptp([names.index(f"x{column}") for column in columns]) == 3


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: every_kind()["ratio"].plot(kind="pie"), ValueError, "kind must be"),
        (lambda: every_kind()["ratio"].plot(top=10**6), ValueError, "top must be"),
        (lambda: every_kind()["ratio"].plot(10), TypeError, "ax must be"),
        (lambda: plot_comparison([every_kind()["ratio"]]), TypeError, "dict of label"),
        (lambda: plot_clusters(np.ones((9, 1))), ValueError, "takes 2 to"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
