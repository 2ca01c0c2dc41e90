"""Models that are made of members and a head, against scikit-learn's permutation importance."""

import copy
import pickle

import numpy as np
import pandas as pd
import permutant
import pytest
from checks import assert_as_sklearn, assert_close, friedman
from installed import needs
from lightgbm import LGBMClassifier, LGBMRegressor
from permutant._models.members import reading
from scipy import sparse, special
from sklearn import ensemble, model_selection, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import brier_score_loss, f1_score, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

SMALL = {"n_estimators": 6, "num_leaves": 6, "learning_rate": 0.3, "n_jobs": 1, "verbose": -1}
OF_CLASSES = ["accuracy", "neg_log_loss"]
OF_FIRST_CLASS = make_scorer(
    brier_score_loss, response_method="predict_proba", pos_label=0, greater_is_better=False
)


def booster(n_classes=2):
    return (LGBMClassifier if n_classes else LGBMRegressor)(**SMALL)


def tree(n_classes=2):
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    return kind(max_depth=4, random_state=0)


def scaled(model):
    return make_pipeline(preprocessing.StandardScaler(), model)


def members(n_classes):
    linear = LogisticRegression() if n_classes else Ridge()
    return [("booster", booster(n_classes)), ("tree", tree(n_classes)), ("linear", scaled(linear))]


def check(model, n_classes, runs_on, tolerance=1e-9, **keywords):
    X_train, y_train, X, y = friedman(n_classes)
    return assert_as_sklearn(model.fit(X_train, y_train), X, y, runs_on, tolerance, **keywords)


TEMPERATURE = pytest.param("temperature", marks=needs("sklearn", (1, 8), "temperature scaling"))


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", TEMPERATURE])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("member", [ensemble.HistGradientBoostingClassifier(max_iter=5), tree()])
def test_calibration(method, n_classes, member):
    model = CalibratedClassifierCV(member, method=method, cv=2, ensemble=n_classes == 2)
    for scoring in [OF_CLASSES] if n_classes > 2 else [["accuracy", "roc_auc"], OF_FIRST_CLASS]:
        check(model, n_classes, "trees", scoring=scoring)


@needs("sklearn", (1, 8), "temperature scaling")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_temperature_scaling_of_labels_that_are_text(n_classes):
    X_train, y_train, X, y = friedman(n_classes)
    labels = np.array(["yes", "no", "maybe"], dtype=object)
    model = CalibratedClassifierCV(booster(), method="temperature", cv=2)
    assert_as_sklearn(
        model.fit(X_train, labels[y_train]), X, labels[y], "trees", scoring=OF_CLASSES
    )


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_in_single_precision(method):
    model = CalibratedClassifierCV(XGBClassifier(n_estimators=5, n_jobs=1), method=method, cv=2)
    check(model, 2, "trees", 1e-4, scoring="neg_brier_score")


@needs("sklearn", (1, 6), "FrozenEstimator")
def test_calibration_of_a_frozen_pipeline():
    from sklearn.frozen import FrozenEstimator

    X_train, y_train, _, _ = friedman(2)
    frozen = FrozenEstimator(scaled(RidgeClassifier()).fit(X_train, y_train))
    check(CalibratedClassifierCV(frozen), 2, "linear", scoring=OF_CLASSES)


@needs("sklearn", (1, 5), "thresholds")
@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize("method", ["auto", "decision_function"])
def test_thresholds(pos_label, method):
    member = ensemble.HistGradientBoostingClassifier(max_iter=5)
    fixed = model_selection.FixedThresholdClassifier(
        member, threshold=0.4, pos_label=pos_label, response_method=method
    )
    check(fixed, 2, "trees", scoring=OF_CLASSES)
    tuned = model_selection.TunedThresholdClassifierCV(
        member, scoring=make_scorer(f1_score, pos_label=pos_label), response_method=method, cv=2
    )
    check(tuned, 2, "trees")


@needs("sklearn", (1, 5), "thresholds")
def test_a_threshold_that_is_the_probability_of_some_rows():
    X_train, y_train, X, y = friedman(2)
    model = model_selection.FixedThresholdClassifier(booster()).fit(X_train, y_train)
    for threshold in np.unique(model.predict_proba(X)[:, 1])[5:-5:4]:
        for model.threshold in (threshold, np.nextafter(threshold, 1)):
            result = permutant.importance(model, X, y, scoring="accuracy", n_repeats=1)
            assert result.engine == "trees"
            assert result.baseline_score == pytest.approx(model.score(X, y))


def functions(func, inverse):
    return {"func": func, "inverse_func": inverse, "check_inverse": False}


@pytest.mark.parametrize(
    ("transform", "is_native"),
    [
        (functions(np.log1p, np.expm1), True),
        (functions(np.sqrt, np.square), True),
        (functions(np.arcsinh, np.sinh), True),
        (functions(lambda y: np.log10(y + 3), lambda y: 10**y - 3), True),
        (functions(lambda y: 1 / y**0.25, lambda y: (1 / y) ** 4), True),
        (functions(lambda y: special.logit(y / 40), lambda y: 40 * special.expit(y)), True),
        ({"transformer": preprocessing.StandardScaler()}, True),
        ({"transformer": preprocessing.MinMaxScaler()}, True),
        (functions(np.log1p, lambda y: np.clip(np.expm1(y), 9, 18)), True),
        (functions(lambda y: (y - 14) / 4, lambda y: 14 + np.sign(y) * np.expm1(abs(y))), True),
        (functions(np.sqrt, lambda y: y * y * y / y), True),
        ({"transformer": preprocessing.PowerTransformer()}, True),
        ({"transformer": preprocessing.PowerTransformer("box-cox", standardize=False)}, True),
        (functions(np.log1p, lambda y: np.where(y > 2.5, np.expm1(y), 0).round(1)), False),
        ({"transformer": preprocessing.QuantileTransformer(n_quantiles=50)}, False),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_target_transforms(transform, is_native):
    result = check(TransformedTargetRegressor(booster(0), **transform), 0, "trees")
    assert ("in part" not in result.engine_reason) == is_native


def test_an_inverse_that_depends_on_the_other_rows_gets_whole_passes():
    centred = functions(np.log1p, lambda y: np.expm1(y - y.mean() + 2.6))
    result = check(TransformedTargetRegressor(tree(0), **centred), 0, "callback")
    assert "one whole pass" in result.engine_reason


@pytest.mark.parametrize("weights", [None, [1, 2, 1]])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_voting(n_classes, weights):
    if not n_classes:
        check(ensemble.VotingRegressor(members(0), weights=weights), 0, "linear+trees")
        return
    model = ensemble.VotingClassifier(members(n_classes), weights=weights)
    check(model, n_classes, "linear+trees")
    check(model.set_params(voting="soft"), n_classes, "linear+trees", scoring=OF_CLASSES)


@pytest.mark.parametrize("passthrough", [False, True])
@pytest.mark.parametrize("has_linear_end", [True, False])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_stacking(n_classes, has_linear_end, passthrough):
    kind = ensemble.StackingClassifier if n_classes else ensemble.StackingRegressor
    final = None if has_linear_end else booster(n_classes)
    model = kind(
        [("gone", "drop"), *members(n_classes)][::-1], final, cv=2, passthrough=passthrough
    )
    result = check(model, n_classes, "linear+trees", scoring=OF_CLASSES if n_classes else None)
    assert ("in part" not in result.engine_reason) == has_linear_end


@pytest.mark.parametrize("method", ["predict", "decision_function"])
def test_stacking_of_labels_and_margins(method):
    own = [("ridge", RidgeClassifier()), ("logistic", LogisticRegression())]
    model = ensemble.StackingClassifier(own, stack_method=method, cv=2)
    check(model, 3, "linear", scoring="neg_log_loss")


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_matrix])
def test_bagging_on_drawn_columns(container):
    X_train, y_train, X, y = friedman()
    model = ensemble.BaggingRegressor(
        Ridge(), 3, max_features=0.9, bootstrap_features=True, random_state=0
    ).fit(container(X_train), y_train)
    found, expected = (
        permutant.importance(model, container(X), y, engine=engine, random_state=0)
        for engine in ("linear", "callback")
    )
    assert_close(found.importances, expected.importances)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("member", "n_rows"), [(RidgeClassifier(), 99), (LogisticRegression(), 99), (tree(), 3)]
)
def test_bagging_of_members_that_vote_or_lack_classes(member, n_rows, n_classes):
    model = ensemble.BaggingClassifier(scaled(member), 9, max_samples=n_rows, random_state=0)
    ranks = ["roc_auc"] if n_classes == 2 else []
    runs_on = "trees" if n_rows == 3 else "linear"
    check(model, n_classes, runs_on, scoring=[*OF_CLASSES, *ranks])


@pytest.mark.filterwarnings("ignore:The provided functions or transformer are not strictly inverse")
def test_one_member_for_each_output():
    X_train, y_train, X, y = friedman()
    Y_train, Y = np.c_[y_train, 9 * X_train[:, 5]], np.c_[y, 9 * X[:, 5]]
    model = TransformedTargetRegressor(
        MultiOutputRegressor(booster(0)), transformer=preprocessing.RobustScaler()
    )
    assert_as_sklearn(model.fit(X_train, Y_train), X, Y, "trees")
    model.set_params(transformer=preprocessing.QuantileTransformer(n_quantiles=50))
    assert_as_sklearn(model.fit(X_train, Y_train), X, Y, "trees")
    labels_train, labels = (1 * (each[:, [0, 0, 1]] > [12, 16, 4]) for each in (Y_train, Y))
    for kind in (MultiOutputClassifier, OneVsRestClassifier):
        model = kind(booster()).fit(X_train, labels_train)
        assert_as_sklearn(model, X, labels, "trees", scoring=["f1_macro", "roc_auc"])


@pytest.mark.parametrize("labels", [[0, 1], [3, 5, 9], ["a", "b", "c"]], ids=str)
def test_the_own_score_of_several_classifiers(labels):
    X_train, y_train, X, y = friedman(len(labels))
    Y_train, Y = (
        np.array(labels)[np.column_stack([classes, rows[:, 0] > 0.5])]
        for rows, classes in [(X_train, y_train), (X, y)]
    )
    assert_as_sklearn(MultiOutputClassifier(tree()).fit(X_train, Y_train), X, Y, "trees")


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("member", [booster(), tree()])
def test_one_vs_rest(member, n_classes):
    ranks = ["roc_auc"] if n_classes == 2 else []
    model = OneVsRestClassifier(copy.copy(member).set_params(max_depth=2))
    check(model, n_classes, "trees", scoring=[*OF_CLASSES, *ranks])


def nested():
    inner = ensemble.VotingClassifier(members(2), voting="soft")
    calibrated = CalibratedClassifierCV(scaled(inner), cv=2)
    return scaled(ensemble.StackingClassifier([("deep", calibrated), ("tree", tree())], cv=2))


def with_an_unread_member():
    inner = ensemble.VotingClassifier(
        [*members(2), ("bayes", BernoulliNB(binarize=0.5))], voting="soft"
    )
    return scaled(CalibratedClassifierCV(inner, cv=2, ensemble=False))


def test_an_unread_member_is_called_alone(monkeypatch):
    X_train, y_train, X, y = friedman(2)
    model = with_an_unread_member().fit(X_train, y_train)
    result = assert_as_sklearn(model, X, y, "callback+linear+trees", scoring=OF_CLASSES)
    assert "BernoulliNB" in result.engine_reason
    sizes, original = [], DecisionTreeClassifier.predict_proba

    def predict_proba(self, X):
        sizes.append(len(X))
        return original(self, X)

    monkeypatch.setattr(DecisionTreeClassifier, "predict_proba", predict_proba)
    permutant.importance(model, X, y, n_repeats=15)
    assert 0 < sum(sizes) < 3 * len(X)
    with pytest.raises(ValueError, match="engine='trees' cannot serve"):
        permutant.importance(model, X, y, engine="trees")


def test_a_wrapper_of_unread_members_is_called_whole():
    check(
        CalibratedClassifierCV(BernoulliNB(binarize=0.5), cv=2),
        2,
        "callback",
        scoring="neg_log_loss",
    )


def test_members_beyond_the_memory_budget_are_called(monkeypatch):
    monkeypatch.setattr(reading, "_MEMBER_BYTES", 0)
    model = CalibratedClassifierCV(tree(), cv=4)
    assert "memory" in check(model, 2, "callback+trees", scoring="neg_log_loss").engine_reason


@pytest.mark.parametrize("build", [nested, with_an_unread_member])
def test_every_plan_agrees_with_the_callback(build):
    X_train, y_train, X, y = friedman(2)
    model, X[:, 5] = build().fit(X_train, y_train), X[:, 0] + 0.2 * X[:, 5]
    overlapping = {"a": [0, 1], "b": [1, 2], "c": [3]}
    for method, keywords in [
        (permutant.importance, {"features": overlapping, "n_repeats": 20}),
        (permutant.importance, {"scoring": "roc_auc", "groups": np.arange(len(y)) // 5}),
        (permutant.conditional_importance, {}),
    ]:
        found, expected = (
            method(model, X, y, engine=engine, random_state=0, **keywords)
            for engine in ("auto", "callback")
        )
        assert "linear+trees" in found.engine
        assert_close(found.importances, expected.importances)
        assert_close(found.standard_error, expected.standard_error, 1e-7)
    found, expected = (
        permutant.screen(model, X, y, engine=engine, random_state=0)
        for engine in ("auto", "callback")
    )
    np.testing.assert_allclose(
        *(each.to_frame()["p_value"] for each in (found, expected)), rtol=1e-5
    )


def test_a_head_that_is_read_wrongly_fails_the_check(monkeypatch):
    original = ensemble.VotingRegressor.predict
    monkeypatch.setattr(ensemble.VotingRegressor, "predict", lambda *a: original(*a) * 1.001)
    result = check(ensemble.VotingRegressor(members(0)), 0, "callback")
    assert "did not reproduce" in result.engine_reason


def test_the_hash_covers_members_heads_and_steps():
    X_train, y_train, X, y = friedman(2)
    model = nested().fit(X_train, y_train)

    def hash_of(model, rows=slice(None)):
        return permutant.importance(model, X[rows], y[rows], n_repeats=1).model_hash

    assert hash_of(model) == hash_of(pickle.loads(pickle.dumps(model)), slice(99)) is not None
    stack = model[-1]
    fold = stack.estimators_[0].calibrated_classifiers_[1]
    hashes = {hash_of(model)}
    for part, name in [
        (model[0], "mean_"),
        (stack.final_estimator_, "coef_"),
        (fold.calibrators[0], "a_"),
        (fold.estimator[0], "scale_"),
        (fold.estimator[-1].estimators_[2][-1], "intercept_"),
    ]:
        setattr(part, name, getattr(part, name) * 1.01)
        hashes.add(hash_of(model))
    assert len(hashes) == 6


def test_a_model_that_is_partly_python_has_no_hash():
    X_train, y_train, X, y = friedman()
    model = ensemble.VotingRegressor([("tree", tree(0)), ("mean", DummyRegressor())])
    assert permutant.importance(model.fit(X_train, y_train), X, y).model_hash is None


def test_imbalanced_learn():
    pytest.importorskip("imblearn")
    from imblearn import ensemble as balanced
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    for model in [
        make_pipeline(preprocessing.StandardScaler(), SMOTE(), booster()),
        balanced.BalancedRandomForestClassifier(4, random_state=0),
        balanced.BalancedBaggingClassifier(n_estimators=4, max_features=0.7, random_state=0),
        balanced.BalancedBaggingClassifier(booster(), 2, random_state=0),
        balanced.EasyEnsembleClassifier(2, random_state=0),
        balanced.RUSBoostClassifier(n_estimators=4, random_state=0),
    ]:
        check(model, 2, "trees", scoring=OF_CLASSES)
