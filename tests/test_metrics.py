import numpy as np
import permutant._evaluate.runners
import pytest
from checks import assert_as_sklearn, assert_close, friedman
from installed import HAS_MULTICLASS_BRIER, needs_multiclass_brier
from permutant import importance, permutation_importance
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

AVERAGED = [
    f"{name}_{how}"
    for name in ("precision", "recall", "f1")
    for how in ("macro", "micro", "weighted")
]
ON_CLASSES = [
    "accuracy",
    "balanced_accuracy",
    "neg_log_loss",
    "average_precision",
    *AVERAGED,
]
IN_RUST = {
    0: ["r2", "neg_mean_squared_error", "neg_mean_absolute_error", "neg_root_mean_squared_error"],
    2: [*ON_CLASSES, "neg_brier_score", "roc_auc", "precision", "recall", "f1"],
    3: [*ON_CLASSES, "roc_auc_ovr", "roc_auc_ovr_weighted"],
}
if HAS_MULTICLASS_BRIER:
    IN_RUST[3].append("neg_brier_score")
WEIGHTS = np.random.default_rng(0).integers(4, size=300) * 0.7


def fitted(n_classes, model=None):
    X_train, y_train, X, y = friedman(n_classes)
    default = (
        RandomForestClassifier(9, min_samples_leaf=3, random_state=0) if n_classes else Ridge()
    )
    return (default if model is None else model).fit(X_train, y_train), X, y


@pytest.fixture
def only_rust(monkeypatch):
    monkeypatch.setattr(permutant._evaluate.runners, "start_collecting", None)


@pytest.mark.usefixtures("only_rust")
@pytest.mark.parametrize("n_classes", IN_RUST)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("engine", ["auto", "callback"])
def test_metrics_in_rust(n_classes, weights, engine):
    runs_on = engine if engine == "callback" else "trees" if n_classes else "linear"
    settings = {"scoring": IN_RUST[n_classes], "sample_weight": weights, "n_repeats": 2}
    assert_as_sklearn(*fitted(n_classes), runs_on, ours={"engine": engine}, **settings)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(5, random_state=0),
        ExtraTreesClassifier(5, min_samples_leaf=4, random_state=0),
    ],
    ids=["pure leaves", "mixed leaves"],
)
def test_many_features_that_each_move_few_rows(model):
    X_train, y_train, X, y = friedman(4, n_rows=2000, n_features=80)
    model.fit(X_train, y_train)
    assert_as_sklearn(model, X, y, "trees", scoring="roc_auc_ovr", n_repeats=2)
    # The callback engine holds whole passes.
    scoring = {
        "ranks": "roc_auc_ovr_weighted",
        "labels": "f1_macro",
        "Python": make_scorer(lambda y, labels: np.mean(y >= labels)),
    }
    moved, whole = (
        importance(model, X, y, scoring=scoring, n_repeats=2, random_state=0, **settings)
        for settings in ({"engine": "trees", "n_jobs": 2}, {"engine": "callback"})
    )
    for name in scoring:
        assert_close(moved[name].standard_error, whole[name].standard_error, 1e-9)
        assert_close(moved[name].importances, whole[name].importances, 1e-12)


@pytest.mark.usefixtures("only_rust")
@pytest.mark.parametrize(
    "model", [LogisticRegression(), RandomForestClassifier(5), GaussianNB()], ids=str
)
@pytest.mark.parametrize("labels", [[1, 2], ["no", "yes"], [-1.0, 1.0]], ids=str)
def test_the_first_class_as_the_positive(model, labels):
    X_train, y_train, X, y = friedman(2)
    first, labels = labels[0], np.array(labels)
    scorers = [
        make_scorer(metrics.f1_score, pos_label=first),
        make_scorer(metrics.fbeta_score, beta=2, pos_label=first),
        make_scorer(
            metrics.average_precision_score,
            response_method=("decision_function", "predict_proba"),
            pos_label=first,
        ),
        make_scorer(
            metrics.brier_score_loss,
            response_method="predict_proba",
            greater_is_better=False,
            pos_label=first,
        ),
    ]
    model.fit(X_train, labels[y_train])
    together = permutation_importance(
        model,
        X,
        labels[y],
        scoring=dict(zip("abcd", scorers, strict=True)),
        n_repeats=3,
        random_state=0,
    )
    for scorer, result in zip(scorers, together.values(), strict=True):
        assert_close(
            result.importances,
            assert_as_sklearn(model, X, labels[y], result.engine, scoring=scorer).importances,
        )


@pytest.mark.usefixtures("only_rust")
@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_classes_that_are_only_true_or_only_predicted():
    model, X, y = fitted(4)
    scoring = {
        f"{how}{undefined}": make_scorer(metrics.recall_score, average=how, zero_division=undefined)
        for how in ("macro", "weighted")
        for undefined in (0, 1)
    }
    assert_as_sklearn(
        model,
        X,
        np.where(y == 1, 7, y),
        "trees",
        scoring={**scoring, "balanced": "balanced_accuracy"},
    )


@pytest.mark.parametrize(
    ("n_classes", "scoring"),
    [
        (0, make_scorer(metrics.explained_variance_score, multioutput="variance_weighted")),
        (0, make_scorer(metrics.mean_squared_error)),
        (0, make_scorer(lambda y, p: np.mean(np.sign(np.diff(y)) == np.sign(np.diff(p))))),
        (2, ["rand_score", "jaccard", "neg_mean_squared_error"]),
        (2, make_scorer(metrics.roc_auc_score, response_method="predict_proba", max_fpr=0.3)),
        (2, make_scorer(metrics.roc_auc_score)),
        (3, ["roc_auc_ovo", "top_k_accuracy", "adjusted_rand_score"]),
        (3, make_scorer(metrics.balanced_accuracy_score, adjusted=True)),
    ],
)
def test_every_other_metric_runs_on_native_predictions(n_classes, scoring):
    assert_as_sklearn(
        *fitted(n_classes), "trees" if n_classes else "linear", scoring=scoring, n_repeats=2
    )


def test_an_opaque_scorer_is_called_once_a_pass_with_the_users_model():
    model, X, y = fitted(0)
    seen = []

    def scorer(estimator, X, y):
        seen.append(estimator)
        return estimator.score(X, y)

    results = permutation_importance(
        model, X, y, scoring={"own": scorer, "r2": "r2"}, random_state=0
    )
    assert seen == [model] * (1 + 6 * 5)
    assert [(name, each.engine) for name, each in results.items()] == [
        ("own", "callback"),
        ("r2", "linear"),
    ]
    assert_close(results["own"].importances, results["r2"].importances)


def test_no_y():
    model, X, _ = fitted(0, KMeans(3, random_state=0))
    assert_as_sklearn(model, X, None, "callback")


def test_metrics_share_their_predictions():
    model, X, y = fitted(0)
    rows = []

    def predict(X):
        rows.append(len(X))
        return model.predict(X)

    permutation_importance(predict, X, y, scoring="r2", random_state=0)
    alone = sum(rows)
    permutation_importance(
        predict, X, y, scoring=[*IN_RUST[0], "explained_variance"], random_state=0
    )
    assert sum(rows) == 2 * alone


@pytest.mark.parametrize(
    ("n_classes", "model", "expected"),
    [
        (0, None, "neg_mean_squared_error"),
        (2, None, "neg_brier_score"),
        pytest.param(3, None, "neg_brier_score", marks=needs_multiclass_brier),
        (2, LinearSVC(dual="auto"), "accuracy"),
    ],
)
def test_default_metrics(n_classes, model, expected):
    model, X, y = fitted(n_classes, model)
    result = importance(model, X, y, random_state=0)
    assert result.scoring == expected
    assert result.baseline_score == pytest.approx(metrics.get_scorer(expected)(model, X, y))
    assert_close(
        result.importances, importance(model, X, y, scoring=expected, random_state=0).importances
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_default_takes_string_labels_and_an_absent_class(n_classes):
    X_train, y_train, X, y = friedman(n_classes)
    names = np.array(["b", "c", "a"])
    model, X, y = LogisticRegression().fit(X_train, names[y_train]), X[y > 0], names[y[y > 0]]
    squares = ((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1).mean()
    assert importance(model, X, y.tolist()).baseline_score == pytest.approx(
        -squares / (4 - n_classes)
    )


@pytest.mark.parametrize("engine", ["trees", "callback"])
def test_the_default_on_several_outputs(engine):
    X_train, y_train, X, y = friedman(3)
    model = RandomForestClassifier(5).fit(X_train, np.c_[y_train, X_train[:, 5] > 0.5])
    Y = np.c_[y, X[:, 5] > 0.5]
    each = [
        ((chances - np.eye(chances.shape[1])[truth]) ** 2).sum(axis=1).mean()
        for truth, chances in zip(Y.T, model.predict_proba(X), strict=True)
    ]
    assert importance(model, X, Y, engine=engine).baseline_score == pytest.approx(-np.mean(each))


def test_a_function_needs_scoring_only_for_labels_of_three_classes():
    model, X, y = fitted(2)
    assert importance(model.predict, X, y).scoring == "neg_mean_squared_error"
    assert_close(
        *(
            importance(each, X, y, scoring="roc_auc", random_state=0).importances
            for each in (model.predict_proba, model)
        )
    )
    model, X, y = fitted(3)
    with pytest.raises(ValueError, match=r"looks like class labels.*Pass scoring"):
        importance(model.predict, X, y)
    names = np.array(["b", "c", "a"])
    found = importance(
        lambda X: names[model.predict(X)], X, names[y], scoring="f1_macro", random_state=0
    )
    assert_close(
        found.importances, importance(model, X, y, scoring="f1_macro", random_state=0).importances
    )
