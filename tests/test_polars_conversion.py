"""A polars frame is converted once for a model that would convert it on every call."""

import permutant
import polars as pl
import pytest
from checks import assert_close, friedman
from sklearn.compose import make_column_transformer
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

pytestmark = pytest.mark.filterwarnings("error")


def hands_X_on(model, X, y):
    return model.predict_proba(X)[:, 1] @ y


def count_frames(model, scoring, monkeypatch):
    """Return how often the model got a frame, after comparing the numbers with those on arrays."""
    X_train, y_train, X, y = friedman(2)
    settings = {"scoring": scoring, "n_repeats": 40, "random_state": 0}
    expected = permutant.permutation_importance(model.fit(X_train, y_train), X, y, **settings)
    model.fit(pl.DataFrame(X_train), y_train)
    frames, original = [], type(model).predict_proba

    def predict_proba(self, X):
        frames.extend([len(X)] * isinstance(X, pl.DataFrame))
        return original(self, X)

    monkeypatch.setattr(type(model), "predict_proba", predict_proba)
    found = permutant.permutation_importance(model, pl.DataFrame(X), y, **settings)
    assert_close(found.importances, expected.importances)
    assert model.feature_names_in_[0] == "column_0"
    return sum(frames) / len(y)


@pytest.mark.parametrize("scoring", ["neg_log_loss", hands_X_on])
@pytest.mark.parametrize(
    "model", [BernoulliNB(binarize=0.5), make_pipeline(Normalizer(), BernoulliNB(binarize=0.5))]
)
def test_the_model_gets_the_frame_once(model, scoring, monkeypatch):
    assert count_frames(model, scoring, monkeypatch) == 1


def test_a_scorer_that_reads_X_keeps_its_frames(monkeypatch):
    def scorer(model, X, y):
        return hands_X_on(model, X, y) / X.shape[0]

    assert count_frames(BernoulliNB(binarize=0.5), scorer, monkeypatch) > 200


def test_steps_that_pick_columns_keep_their_frames(monkeypatch):
    steps = make_column_transformer((Normalizer(), slice(0, 6)))
    assert (
        count_frames(make_pipeline(steps, BernoulliNB(binarize=0.5)), "neg_log_loss", monkeypatch)
        > 200
    )
