"""Saving and loading."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from permutant import __version__, drift, importance, load
from permutant._results import files
from results import KINDS, VERSION_1_KINDS, every_kind, sample
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from xgboost import XGBRegressor

VERSION_1 = Path(__file__).parent / "saved" / "version_1"


@pytest.fixture
def path(tmp_path):
    every_kind()["importance"].save(tmp_path / "result.json")
    return tmp_path / "result.json"


def assert_same(found, expected):
    assert type(found) is type(expected)
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), check_exact=True)
    assert (repr(found), found._repr_html_()) == (repr(expected), expected._repr_html_())
    assert (found.created, found.versions) == (expected.created, expected.versions)


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_result_answers_as_the_original(kind, path):
    original = every_kind()[kind]
    original.save(path, {"model": "v7", "trees": np.int64(3)})
    loaded = load(str(path))
    assert_same(loaded, original)
    assert_same(pickle.loads(pickle.dumps(loaded)), original)
    assert (loaded.metadata, original.metadata) == ({"model": "v7", "trees": 3}, {})
    if hasattr(original, "bootstrap"):
        assert_same_numbers = np.testing.assert_array_equal
        assert_same_numbers(
            *(each.bootstrap(random_state=0).to_frame() for each in (loaded, original))
        )
        assert_same_numbers(loaded.p_values("holm"), original.p_values("holm"))
        assert (loaded.top(2), loaded.groups) == (original.top(2), original.groups)
    text = path.read_text()
    loaded.save(path)
    assert json.loads(path.read_text()) == json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize("kind", VERSION_1_KINDS)
def test_version_1_files_give_the_table_that_they_were_saved_with(kind):
    path = VERSION_1 / f"{kind}.json"
    found, table = load(path).to_frame(), json.loads(path.read_text())["table"]
    expected = pd.DataFrame(table).fillna(np.nan)
    pd.testing.assert_frame_equal(found[list(table)], expected, check_dtype=False, atol=1e-9)


@pytest.mark.parametrize("kind", VERSION_1_KINDS)
def test_version_1_pickles_give_the_table_that_they_were_saved_with(kind):
    found, table, question = pickle.loads((VERSION_1 / "results.pickle").read_bytes())[kind]
    found_table = found.to_frame()[list(table)]
    pd.testing.assert_frame_equal(found_table, pd.DataFrame(table), check_dtype=False, atol=1e-12)
    # The words have changed since, but it is still taken for the same kind of question.
    assert found.question.split()[:2] == question.split()[:2]
    if kind not in ("screening", "selector"):
        assert found.question == every_kind()[kind].question
    assert_same(pickle.loads(pickle.dumps(found)), found)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_a_pipeline_with_a_selector_from_version_1_still_transforms():
    pipeline = pickle.loads((VERSION_1 / "pipeline.pickle").read_bytes())
    X = np.random.default_rng(1).normal(size=(5, 6))
    np.testing.assert_array_equal(pipeline[0].transform(X), X[:, [1, 4]])
    np.testing.assert_allclose(pipeline.predict(X), X[:, 1] - X[:, 4], atol=0.1)
    # Its later steps were fitted on the values of categories, so they must not get a frame.
    with_categories = pd.DataFrame(X).astype({1: "category"})
    assert isinstance(pipeline[0].transform(with_categories), np.ndarray)


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_names_no_private_class_and_has_no_cap(kind, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 100)
    original = every_kind()[kind]
    pickled = pickle.dumps(original)
    assert b"permutant._" not in pickled
    assert b"format_version" in pickled
    assert_same(pickle.loads(pickled), original)


def test_a_version_1_file_can_be_checked_for_drift():
    found = drift(load(VERSION_1 / "importance.json"), every_kind()["importance"])
    np.testing.assert_allclose(found.to_frame().change, 0, atol=1e-9)


def test_the_file_says_what_was_measured(path):
    document = json.loads(path.read_text())
    assert (document["format"], document["format_version"]) == ("permutant", 2)
    assert document["record"]["versions"]["permutant"] == __version__
    assert pd.Timestamp.now("UTC") - pd.Timestamp(document["record"]["created"]) < pd.Timedelta(
        "1D"
    )
    assert (document["subject"]["random_state"], document["subject"]["n_rows"]) == (7, 96)
    assert document["measurement"]["scoring"] == "neg_mean_squared_error"


def test_no_cell_value_is_saved(path):
    X = np.array([["Alice Secret", 1234.56789], ["Bob Secret", 0.5]] * 20, dtype=object)
    model = Ridge().fit(np.eye(2), [0, 1])
    model._decision_function = lambda X: X[:, 1].astype(float)
    found = importance(model, X, np.arange(40.0))
    found.save(path)
    assert "not numbers" in found.engine_reason
    assert "Secret" not in path.read_text()
    assert "1234.56789" not in path.read_text()


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        ExtraTreesRegressor(3),
        HistGradientBoostingRegressor(max_iter=3),
        LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1),
        XGBRegressor(n_estimators=3, n_jobs=1),
    ],
)
def test_the_hash_survives_pickling_and_tells_models_apart(model):
    first, second = (sample(seed, list("abcd")) for seed in (0, 1))
    before = importance(model.fit(*first), *first).model_hash
    later = importance(
        pickle.loads(pickle.dumps(model)), *second, scoring="neg_median_absolute_error"
    )
    assert later.model_hash == before
    assert importance(model.fit(*second), *first).model_hash not in (before, None)


def test_results_without_intervals_or_with_a_baseline_of_zero(path):
    X = np.random.default_rng(0).normal(size=(64, 2))
    for rows in (4, 64):
        for scoring in (None, "neg_median_absolute_error"):
            original = importance(lambda X: X[:, 0], X[:rows], X[:rows, 0], scoring=scoring)
            original.save(path)
            assert_same(load(path), original)


def test_whole_numbers_may_have_a_point(path):
    path.write_text(json.dumps(json.loads(path.read_text(), parse_int=float)))
    assert_same(load(path), every_kind()["importance"])


def whole_numbers(text):
    return int(value) if (value := float(text)).is_integer() and abs(value) < 1e9 else value


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor(path, encoding):
    document = json.loads(path.read_text(), parse_float=whole_numbers)
    text = json.dumps(document, indent=4, sort_keys=True, ensure_ascii=False)
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert_same(load(path), every_kind()["importance"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "truncated"),
        (lambda text: "[" * 100_000, "truncated"),
        (lambda text: "feature,importance\na,1\n", "no saved result"),
        (lambda text: '{"cells": []}', "not a result that permutant saved"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 3'), "Upgrade"),
        (lambda text: text.replace('"format_version": 2', '"format_version": "2"'), "damaged"),
        (lambda text: text.replace('"Importance"', '"os.system"'), "kind should be one of"),
        (lambda text: text.replace('"n_rows":96', '"n_rows":NaN'), "JSON has no NaN"),
        (lambda text: text.replace('"n_rows":96', '"n_rows":96,"n_rows":9'), "repeats a key"),
        (lambda text: text.replace('"n_rows":96,', ""), r"subject\.n_rows is missing"),
        (lambda text: text.replace('"n_blocks":[12,', '"n_blocks":['), "3 entries where 4"),
        (lambda text: text.replace('"n_blocks":[12', '"n_blocks":["12"'), "table of numbers"),
        (lambda text: text.replace("[[0],[1]", "[[0],[9]"), "outside its columns"),
    ],
)
def test_a_bad_file_gets_a_clear_error(path, change, message):
    path.write_text(change(path.read_text()))
    with pytest.raises(ValueError, match=f"result.json.*{message}"):
        load(path)


def test_a_pickle_an_oversized_file_and_a_folder_are_refused(path):
    path.write_bytes(pickle.dumps(every_kind()["importance"]))
    with pytest.raises(ValueError, match="no saved result"):
        load(path)
    os.truncate(path, files.MOST_BYTES + 1)
    with pytest.raises(ValueError, match="larger than the 256 MB"):
        load(path)
    with pytest.raises(ValueError, match="not a regular file"):
        load(path.parent)


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    before, other = path.read_bytes(), every_kind()["report"]
    for metadata, error in [
        ({"a": object()}, TypeError),
        ({"a": np.nan}, ValueError),
        ([], TypeError),
    ]:
        with pytest.raises(error, match="metadata must"):
            other.save(path, metadata)

    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        other.save(path)
    monkeypatch.setattr(files, "MOST_BYTES", 100)
    with pytest.raises(ValueError, match="a file may take"):
        other.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_a_link_and_the_files_permissions(path):
    path.chmod(0o600)
    (link := path.with_name("latest.json")).symlink_to(path)
    every_kind()["ratio"].save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert_same(load(path), every_kind()["ratio"])


def test_a_result_that_is_too_large_is_refused_before_it_is_written_out(tmp_path, monkeypatch):
    values, lengths = np.random.default_rng(0).normal(size=(50_000, 4)), []
    as_lists = files._array_as_lists
    monkeypatch.setattr(files, "MOST_BYTES", 1 << 20)
    monkeypatch.setattr(
        files, "_array_as_lists", lambda each: lengths.append(each.size) or as_lists(each)
    )
    with pytest.raises(ValueError, match="would take 3 MB"):
        files.write_document(tmp_path / "large.json", {"values": values})
    assert sum(lengths) <= values.size / 10
