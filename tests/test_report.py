"""The one-call report and its page."""

import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import claims
import numpy as np
import pandas as pd
import polars as pl
import pytest
import real_data
import sensors
from checks import assert_close, friedman, halves
from lightgbm import LGBMClassifier
from permutant import (
    conditional_importance,
    importance,
    interactions,
    load,
    report,
    segment_importance,
    shapley_importance,
)
from results import HOSTILE, every_kind, sample
from scipy import sparse
from scipy.special import expit
from sklearn import metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

X_TRAIN, Y_TRAIN, X, Y = friedman()


def says(result, text):
    return any(text in sentence for sentence in result.summary)


def test_its_parts_are_those_of_the_single_methods():
    X_train, y_train, X, y = sensors.split(*sensors.four_sensors())
    model = sensors.forest(2, 30).fit(X_train, y_train)
    result, seeded = report(model, X, y, random_state=0), {"random_state": 0}
    clusters = importance(model, X, y, features="clusters", **seeded)
    given = conditional_importance(model, X, y, given={0: [1], 1: [0]}, **seeded)
    table = result.to_frame()
    assert_close(table.cluster_importance, clusters.importances_mean[[0, 0, 1, 2]])
    assert_close(table.importance, importance(model, X, y, **seeded).importances_mean)
    assert_close(table.conditional_importance[:2], given.importances_mean[:2])
    assert (table.off_support > 0.4).tolist() == [True, True, False, False]
    assert table.cluster_best_rank.tolist() == table.cluster_worst_rank.tolist() == [1, 1, 2, 3]
    assert result.top(1) == ["x0 + x1"]
    assert says(result, "beats a constant")
    assert claims.says(result.summary, "add nothing clear", "of its importance: 'x1'.")


def test_shares_interactions_and_segments_are_those_of_their_methods():
    model, by = RandomForestRegressor(10, random_state=0).fit(X_TRAIN, Y_TRAIN), X[:, 0] > 0.5
    seeded = {"features": None, "random_state": 0}
    result = report(model, X, Y, by=by, **seeded)
    for found, expected in [
        (result.shares, shapley_importance(model, X, Y, **seeded)),
        (result.interactions, interactions(model, X, **seeded)),
        (result.segments, segment_importance(model, X, Y, by=by, **seeded)),
    ]:
        pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
    assert says(result, "'x0' and 'x1' act together")
    assert says(result, "The largest part of the model's skill comes from 'x3'")


def test_shares_of_many_columns_add_up_to_the_gain():
    X, y = sample(0, [f"c{at}" for at in range(40)], 2000)
    model = Ridge().fit(X, y)
    shares = report(model, X, y, random_state=0).shares
    assert (len(shares.feature_names), shares.feature_names[-1]) == (13, "other columns")
    assert shares.total == pytest.approx(y.var() * model.score(X, y), rel=0.03)


def test_segments_keep_their_rows_in_a_sample_with_weights():
    X, y = sample(0, ["a", "twin", "b"], 3000)
    is_driven, weights = X.b > 0, np.arange(3000) % 5
    arguments = lambda X: X.a * 1.0, X, np.where(is_driven, X.a, X.a / 2 + y / 100)
    by = pd.Series(np.where(is_driven, "driven", "other"), name="kind")
    result = report(*arguments, by=by, sample_weight=weights, max_samples=1000, random_state=0)
    assert sum(each.n_rows for each in result.segments.values()) == 1000
    assert result.segments["driven"].baseline_score == pytest.approx(0, abs=1e-12)
    assert says(result, "differs between the segments of 'kind'")


def test_a_segment_that_a_finding_names_is_in_the_table():
    X = np.random.default_rng(0).normal(size=(4000, 2))
    by = np.r_[np.full(100, 20), np.arange(3900) % 20]
    y = X[:, 0] * np.where(by == 20, -3, 1)
    result = report(lambda X: X[:, 0], X, y, by=by, random_state=0)
    assert says(result, "'x0' matters less for segment 20")
    assert any(re.fullmatch(r"20 -\S+ \S+ to \S+ less", line) for line in facts(result))
    assert "This shows 8 of the 21 segments." in facts(result)


def test_a_model_of_labels_gets_no_interactions_and_no_complaint():
    result = report(
        lambda X: np.where(X[:, 3] > 0.5, "a", "b"),
        X,
        np.where(Y > 14, "a", "b"),
        scoring="accuracy",
    )
    assert result.interactions is None
    assert not says(result, "could not run")


def test_a_link_alone_is_not_told_as_an_interaction():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    result = report(lambda X: expit(3 * X.sum(axis=1)), X, X.sum(axis=1) > 0, random_state=0)
    assert result.interactions.shares[0] > 0.05
    assert not says(result, "act together")
    assert "keeping probabilities between 0 and 1" in result.to_html()


def test_an_identifier_is_exposed():
    X, y = sample(0, ["signal", "twin"], 2000)
    X["row_number"] = np.random.default_rng(0).permutation(2000)
    X_train, y_train, X, y = halves(X, y)
    model = RandomForestRegressor(30, random_state=0).fit(X_train, y_train)
    result = report(model, X, y, train=(X_train, y_train), random_state=0)
    row = result.to_frame().set_index("feature").loc["row_number"]
    assert row.lower < 0 < row.upper < row.training_importance / 3
    assert row.impurity == pytest.approx(model.feature_importances_[2])
    assert result.summary[0].startswith("The model has probably memorised 'row_number'.")
    assert not says(result, "also occur")


def test_impurity_is_summed_by_raw_column_and_text_rows_are_matched():
    X_train, y_train, X, y = halves(*real_data.load("credit_data"))
    X, y = pd.concat([X, X_train[:40]]), pd.concat([y, y_train[:40]])
    text = make_column_selector(dtype_exclude="number")
    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), text), remainder="passthrough"
    )
    model = make_pipeline(
        steps, LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1, importance_type="gain")
    )
    result = report(model.fit(X_train, y_train), X, y, train=(X_train, y_train))
    gains = pd.Series(model[-1].feature_importances_, steps.get_feature_names_out())
    impurity = result.to_frame().set_index("feature").impurity
    assert impurity["Job"] == pytest.approx(gains.filter(like="Job_").sum() / gains.sum())
    assert says(
        result, f"{len(X.merge(X_train.drop_duplicates()))} of the held-out rows also occur"
    )


@pytest.mark.parametrize("container", [np.asarray, pl.DataFrame, sparse.csr_array])
def test_shared_rows_in_each_container(container):
    train, held_out = (
        np.where(each > 0.3, each, 0) for each in (X_TRAIN, np.vstack([X, X_TRAIN[:7]]))
    )
    model = Ridge().fit(container(train), Y_TRAIN)
    result = report(
        model, container(held_out), np.r_[Y, Y_TRAIN[:7]], train=(container(train), Y_TRAIN)
    )
    assert result.summary[0].startswith("7 of the held-out rows")


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (Ridge(), None),
        (Ridge(), "neg_mean_absolute_error"),
        (LinearSVC(dual="auto"), None),
        (LinearSVC(dual="auto"), "roc_auc"),
        (DummyClassifier(), None),
    ],
)
def test_a_model_of_noise_is_not_said_to_beat_a_constant(model, scoring):
    noise = np.random.default_rng(0).integers(2, size=(2, len(Y)))
    result = report(model.fit(X_TRAIN, noise[0]), X, noise[1], scoring=scoring, random_state=0)
    assert re.search("no better than a constant|too little data to tell", result.summary[0])
    assert " ".join(result.to_text().split()).startswith(result.summary[0])
    assert result.summary[0] in " ".join("".join(Elements(result.to_html()).texts).split())


def facts(result):
    """Return the text report's lines, with single spaces."""
    return [" ".join(line.split()) for line in str(result).splitlines()]


@pytest.mark.parametrize("container", [pd, pl])
def test_a_classifier_gets_its_class_balance_and_familiar_scores(container):
    y_train, y = (np.where(each > np.quantile(Y, 0.8), "gone", "stays") for each in (Y_TRAIN, Y))
    model = make_pipeline(LogisticRegression()).fit(X_TRAIN, y_train)
    weights = 1.0 + (np.arange(len(y)) % 3)
    named = container.DataFrame({"churn": y})["churn"]
    said = facts(report(model, X, named, sample_weight=weights, random_state=0))
    gone = np.average(y == "gone", weights=weights)
    auc = metrics.roc_auc_score(y, model.decision_function(X), sample_weight=weights)
    assert {
        "Model: LogisticRegression in a Pipeline",
        "Target: churn",
        f"Class balance: stays ({1 - gone:.1%}), gone ({gone:.1%})",
        f"ROC AUC {auc:.3f} 0.500",
        f"Accuracy {model.score(X, y, weights):.3f} {1 - gone:.3f}",
    } <= set(said)


def test_a_regression_gets_familiar_scores_beside_the_best_constant():
    model = Ridge().fit(X_TRAIN, Y_TRAIN)
    error, of_median = np.abs(model.predict(X) - Y).mean(), np.abs(Y - np.median(Y)).mean()
    for given in (model, lambda X: model.predict(X)):
        assert {
            f"R² {model.score(X, Y):.3f} 0.000",
            f"Mean absolute error {error:.2f} {of_median:.2f}",
        } <= set(facts(report(given, X, Y, random_state=0)))


def test_many_classes_are_not_named():
    y = np.array([f"person {at % 11}" for at in range(len(X))])
    page = report(DummyClassifier().fit(X, y), X, y, random_state=0).to_html()
    assert "11 classes" in page
    assert "person" not in page


def test_the_title_and_metadata_head_the_page():
    result = report(Ridge().fit(X_TRAIN, Y_TRAIN), X, Y, title="Price <model>", random_state=0)
    header = Elements(result.to_html(metadata={"owner": "R&D"}).split("<nav>")[0]).texts
    assert header.count("Price <model>") == 2
    assert {"owner", "R&D"} <= set(header)
    with pytest.raises(TypeError, match="title must be text"):
        report(Ridge().fit(X, Y), X, Y, title=3)


def test_a_cluster_lists_all_its_members():
    copies = pd.DataFrame(X[:, [0] * 40] + X[:, [1]] * np.arange(40) / 400).add_prefix("copy")
    page = report(Ridge().fit(copies, Y), copies, Y, random_state=0).to_html()
    assert ", ".join(copies) in page


def test_a_version_1_report_shows_all_its_parts():
    old = load(Path(__file__).parent / "saved" / "version_1" / "report.json")
    page = old.to_html()
    parts = [
        "model",
        "reliance",
        "columns",
        "within",
        "training",
        "without",
        "variation",
    ]
    assert re.findall('<section id="(.*?)"', page)[1:8] == parts
    assert not re.search(r"\bnan\b|neg_", page + str(old))


def test_refits_happen_only_on_request(monkeypatch):
    model = Ridge().fit(X_TRAIN, Y_TRAIN)
    assert "Without each cluster" in str(every_kind()["report"])
    assert every_kind()["report"].to_frame().cluster_training_error.min() > 0
    monkeypatch.setattr(Ridge, "fit", pytest.fail)
    assert "Without each" not in str(report(model, X, Y, train=(X_TRAIN, Y_TRAIN)))
    with pytest.raises(ValueError, match="needs the training rows"):
        report(model, X, Y, refits=True)
    with pytest.raises(ValueError, match="one metric"):
        report(model, X, Y, scoring=["r2"])


@pytest.mark.parametrize(
    ("X", "keywords"),
    [
        (X[:9], {}),
        (X[:, :1], {}),
        (X.reshape(-1, 2, 3), {"features": None}),
        (X, {"features": {"a": [0, 1], "b": [1, 2]}}),
        (X, {"scoring": lambda model, X, y: -np.abs(model(X) - y).mean(), "max_samples": 100}),
    ],
)
def test_unusual_input_is_reported_and_saved(X, keywords, tmp_path):
    y = Y[: len(X)]
    result = report(lambda X: X.reshape(len(X), -1).sum(axis=1), X, y, train=(X, y), **keywords)
    result.save(tmp_path / "report.json")
    assert load(tmp_path / "report.json").to_html() == result.to_html()
    assert "nan" not in result.to_html()


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_fetches_nothing_and_keeps_names_as_text(tmp_path):
    every_kind()["report"].save(tmp_path / "report.json", {"<img src=x>": "</dd><script>"})
    text = load(tmp_path / "report.json").to_html(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_bytes().decode() == text
    page = Elements(text)
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert "src" not in page.attributes
    # Every link leads to a section of the page itself.
    links, sections = (set(re.findall(f' {name}="(.*?)"', text)) for name in ("href", "id"))
    assert {"#model", "#reliance"} <= links <= {f"#{each}" for each in sections}
    assert not re.search(r"url\(|@import|https?:", text)
    assert {*HOSTILE, "</dd><script>"} <= set(page.texts)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.parametrize(("n_features", "width"), [(4, 360), (70, 900), (5000, 360)])
def test_the_page_in_a_browser(tmp_path, n_features, width):
    names = [*HOSTILE, *(f"gene_{at}" for at in range(n_features - 4))]
    train, held_out = (sample(seed, names, 160) for seed in (0, 1))
    page = report(Ridge().fit(*train), *held_out, train=train).to_html()
    # The page runs no script, so a frame around it measures what the browser made of it.
    measure = (
        "const page = this.contentDocument, root = page.documentElement;"
        "document.title = [root.scrollWidth <= root.clientWidth, page.scripts.length,"
        "Math.round(page.querySelector('circle').getBoundingClientRect().width),"
        "page.body.innerText.includes('<script>alert(1)</script>'),"
        "page.querySelectorAll('details tbody tr').length]"
    )
    source = page.replace("&", "&amp;").replace('"', "&quot;")
    frame = f'<iframe width="{width}" onload="{measure}" srcdoc="{source}"></iframe>'
    (tmp_path / "frame.html").write_text('<meta charset="utf-8">' + frame, encoding="utf-8")
    options = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    command = [
        "chromium",
        *options,
        f"--user-data-dir={tmp_path}/profile",
        (tmp_path / "frame.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert f"<title>true,0,7,true,{n_features}</title>" in shown
