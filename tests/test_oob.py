import pickle

import numpy as np
import pandas as pd
import pytest
from checks import assert_close, friedman, with_missing
from permutant import oob_importance
from permutant._compat import SKLEARN_VERSION
from permutant._evaluate.donors import RandomBlocks
from permutant._inputs.arguments import draw_seed
from scipy import optimize, sparse, special
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

FEW = {"n_estimators": 10, "random_state": 0}
N_REPEATS = 3
WEIGHTS = np.random.default_rng(0).integers(4, size=300) / 2


def data(n_classes=0):
    return friedman(n_classes)[:2]


def squared_error(member, X, y, weights):
    errors = (member.predict(X) - y).reshape(len(y), -1) ** 2
    return -np.average(errors.mean(axis=1), weights=weights)


def chances(member, X, n_classes):
    found = np.zeros((len(X), n_classes))
    found[:, member.classes_.astype(int)] = member.predict_proba(X)
    return found


def brier(n_classes):
    def score(member, X, y, weights):
        errors = (chances(member, X, n_classes) - np.eye(n_classes)[y]) ** 2
        return -np.average(errors.sum(axis=1), weights=weights) / (2 if n_classes == 2 else 1)

    return score


def by_name(name):
    scorer = metrics.get_scorer(name)
    return lambda member, X, y, weights: scorer(
        member, X, y, **({} if weights is None else {"sample_weight": weights})
    )


def probabilities_of_being_left_out(forest):
    """Return None unless this version of scikit-learn drew the rows by their weights."""
    weights = getattr(forest, "_sample_weight", None)
    if weights is None:
        return None
    shares, n_draws = weights / weights.sum(), len(forest.estimators_samples_[0])
    if forest.bootstrap:
        return (1 - shares) ** n_draws
    n_tries = optimize.brentq(lambda n: np.sum(1 - np.exp(-n * shares)) - n_draws, 0, 1e6)
    return np.exp(-n_tries * shares)


def plain_loop(forest, X, y, score, weights=None, groups=None, transform=np.asarray):
    """Return the members' mean score, and their mean fall for each feature and pass."""
    (plan,) = RandomBlocks.of(len(y), N_REPEATS, draw_seed(0)).plans()
    tables = [transform(X)]
    for columns in groups or range(X.shape[1]):
        for at in range(N_REPEATS):
            swapped = X.copy()
            swapped[:, columns] = X[plan.donors(0, at)][:, columns]
            tables.append(transform(swapped))
    own_columns = getattr(forest, "estimators_features_", [slice(None)] * forest.n_estimators)
    given = weights
    if (left_out := probabilities_of_being_left_out(forest)) is not None:
        weights = (1 if weights is None else weights) / left_out
    scores = []
    for member, drawn, own in zip(forest, forest.estimators_samples_, own_columns, strict=True):
        rows = np.setdiff1d(np.arange(len(y)), drawn)
        kept = None if weights is None else weights[rows]
        if not len(rows) or not (kept is None or kept.any()):
            continue
        found = [score(member, each[rows][:, own], y[rows], kept) for each in tables]
        if given is not None:
            # A swap also counts with its donor's weight, and a pass with that of its swaps.
            of_swaps = np.array([kept * given[plan.donors(0, at)[rows]] for at in range(N_REPEATS)])
            for at, table in enumerate(tables[1:]):
                counts = of_swaps[at % N_REPEATS]
                before, after = (
                    score(member, each[rows][:, own], y[rows], counts)
                    for each in (tables[0], table)
                )
                found[1 + at] = found[0] - (before - after) * counts.mean() / of_swaps.mean()
        scores.append(found)
    baseline, *swapped = np.mean(scores, axis=0)
    return baseline, baseline - np.reshape(swapped, (-1, N_REPEATS))


def run(model, X, y, **keywords):
    return oob_importance(model, X, y, **{"n_repeats": N_REPEATS, "random_state": 0, **keywords})


def assert_as_loop(result, expected, engine="trees"):
    assert result.engine == engine, result.engine_reason
    assert result.baseline_score == pytest.approx(expected[0], rel=1e-9)
    assert_close(result.importances, expected[1])


@pytest.mark.parametrize(
    "forest",
    [
        RandomForestRegressor(**FEW),
        RandomForestRegressor(**FEW, max_samples=0.3, max_depth=2),
        RandomForestRegressor(**FEW, criterion="absolute_error", min_samples_leaf=4),
        RandomForestRegressor(**FEW, criterion="poisson", ccp_alpha=0.01),
        RandomForestRegressor(**FEW, monotonic_cst=[1, 1, 0, -1, 0, 0]),
        ExtraTreesRegressor(**FEW, bootstrap=True),
        BaggingRegressor(**FEW, max_features=4),
        BaggingRegressor(**FEW, bootstrap_features=True),
        BaggingRegressor(**FEW, bootstrap=False, max_samples=0.5),
    ],
    ids=repr,
)
@pytest.mark.parametrize("fit_weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.filterwarnings("ignore:When fitting BaggingRegressor with sample_weight")
def test_regressors(forest, fit_weights):
    X, y = data()
    forest.fit(X, y, sample_weight=fit_weights)
    result = run(forest, X, y, scoring="neg_mean_squared_error")
    assert "one sweep" in result.engine_reason
    assert_as_loop(result, plain_loop(forest, X, y, squared_error))


@pytest.mark.parametrize(
    "forest",
    [
        RandomForestClassifier(**FEW),
        RandomForestClassifier(**FEW, class_weight={0: 3}, min_samples_leaf=5),
        RandomForestClassifier(**FEW, class_weight="balanced_subsample", max_depth=3),
        ExtraTreesClassifier(**FEW, bootstrap=True),
        BaggingClassifier(DecisionTreeClassifier(class_weight={0: 0.1}, max_depth=4), **FEW),
        BaggingClassifier(**FEW, max_samples=4),
    ],
    ids=repr,
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_with_string_labels(forest, n_classes):
    X, y = data(n_classes)
    labels = y if getattr(forest, "class_weight", None) else np.array(["a", "b", "c"])[y]
    forest.fit(X, labels)
    assert_as_loop(run(forest, X, labels), plain_loop(forest, X, y, brier(n_classes)))


def test_a_member_that_saw_only_some_classes():
    X, y = data(3)
    y[y == 1], y[:2] = 0, 1
    forest = BaggingClassifier(make_pipeline(DecisionTreeClassifier()), **FEW, max_samples=60)
    assert min(len(member.classes_) for member in forest.fit(X, y)) == 2
    assert_as_loop(run(forest, X, y), plain_loop(forest, X, y, brier(3)), "trees")


@pytest.mark.parametrize(
    ("n_classes", "name"),
    [
        *((0, name) for name in ("r2", "neg_mean_absolute_error", "neg_root_mean_squared_error")),
        *((2, name) for name in ("accuracy", "neg_log_loss", "roc_auc", "average_precision", "f1")),
        *((3, name) for name in ("neg_log_loss", "balanced_accuracy", "f1_macro", "roc_auc_ovr")),
    ],
)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_metrics(n_classes, name, weights):
    X, y = data(n_classes)
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    forest = kind(3, min_samples_leaf=3, random_state=0).fit(X, y)
    if weights is not None and name in ("r2", "neg_root_mean_squared_error"):
        # Under unequal weights these are no plain falls. `test_importance` has their formulas.
        weights = np.full(len(y), 0.5)
    result = run(forest, X, y, scoring=name, sample_weight=weights, features=[0, 3])
    assert_as_loop(result, plain_loop(forest, X, y, by_name(name), weights, [0, 3]))
    assert (result.standard_error > 0).all()


def test_scorers_see_only_out_of_bag_rows():
    X, y = data()
    forest = RandomForestRegressor(2, random_state=0).fit(X, y)
    scoring = {
        "metric": metrics.make_scorer(metrics.max_error, greater_is_better=False),
        "opaque": lambda model, X, y: -np.abs(model.predict(X) - y).max(),
    }
    results = run(forest, X, y, scoring=scoring, features=[3])
    expected = plain_loop(forest, X, y, by_name(scoring["metric"]), groups=[3])
    assert_as_loop(results["metric"], expected)
    assert_as_loop(results["opaque"], expected, "callback")


def test_a_macro_average_counts_the_classes_of_the_out_of_bag_rows():
    X, y = data(2)
    y[0] = 2
    forest = RandomForestClassifier(4, max_depth=2, random_state=0).fit(X, y)
    assert len({0 in drawn for drawn in forest.estimators_samples_}) == 2
    result = run(forest, X, y, scoring="f1_macro", features=[3])
    assert_as_loop(result, plain_loop(forest, X, y, by_name("f1_macro"), groups=[3]))
    assert "only 1 of 300 rows lie in the rarest class" in " ".join(str(result).split())


@pytest.mark.parametrize("n_rows", [203, 2100])
@pytest.mark.parametrize("n_repeats", [1, 7, 20])
def test_engines_and_threads_agree(n_rows, n_repeats):
    X, y = friedman(3, 2 * n_rows)[:2]
    forest = RandomForestClassifier(9, max_depth=6, random_state=0).fit(X, y)
    settings = {"scoring": ["neg_log_loss", "accuracy"], "n_repeats": n_repeats}
    one, two = (run(forest, X, y, **settings, n_jobs=n_jobs) for n_jobs in (1, 2))
    for name, called in run(forest, X, y, **settings, engine="callback").items():
        assert (one[name].engine, called.engine) == ("trees", "callback")
        np.testing.assert_array_equal(one[name].importances, two[name].importances)
        assert_close(one[name].importances, called.importances)
        assert_close(one[name].standard_error, called.standard_error)


@pytest.mark.parametrize("name", ["neg_mean_squared_error", "r2"])
def test_several_outputs(name):
    X, y = data()
    Y = np.c_[y, X[:, 5]]
    forest = RandomForestRegressor(**FEW).fit(X, Y)
    assert_as_loop(run(forest, X, Y, scoring=name), plain_loop(forest, X, Y, by_name(name)))


@pytest.mark.parametrize("class_weight", [None, "balanced_subsample"])
def test_several_labels(class_weight):
    X, y = data(2)
    Y = np.c_[y, X[:, 5] > 0.7]
    forest = RandomForestClassifier(**FEW, class_weight=class_weight, max_depth=5).fit(X, Y)
    results = run(forest, X, Y, scoring={"default": None, "accuracy": "accuracy"})
    assert_as_loop(results["accuracy"], plain_loop(forest, X, Y, by_name("accuracy")))
    assert_close(results["default"].importances, run(forest, X, Y, engine="callback").importances)


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor, BaggingRegressor])
def test_missing_values(kind):
    X, y = data()
    if kind is ExtraTreesRegressor and SKLEARN_VERSION < (1, 6):
        pytest.skip("Extra trees take missing values from scikit-learn 1.6 on.")
    X = with_missing(X)
    forest = kind(**FEW, bootstrap=True).fit(X, y)
    assert_as_loop(run(forest, X, y), plain_loop(forest, X, y, squared_error))


@pytest.mark.parametrize("wrap", [sparse.csr_array, sparse.coo_matrix, pd.DataFrame, np.float32])
def test_containers_and_overlapping_groups(wrap):
    X, y = data()
    X[X < 0.4] = 0
    forest = RandomForestRegressor(**FEW).fit(wrap(X), y)
    groups = {"a": [0, 1], "b": [1, 3], "c": [5]}
    expected = plain_loop(forest, X, y, squared_error, groups=[*groups.values()])
    assert_as_loop(run(forest, wrap(X), y, features=groups), expected)


def test_clusters_of_named_columns():
    X, y = data()
    X[:, 5] = X[:, 3] + X[:, 5] / 100
    frame = pd.DataFrame(X, columns=list("abcdef"))
    forest = RandomForestRegressor(**FEW).fit(frame, y)
    result = run(forest, frame, pd.Series(y), features="clusters")
    assert len(result.feature_names) == 5
    groups = [list(each) for each in result._scope.feature_columns]
    assert_as_loop(result, plain_loop(forest, X, y, squared_error, groups=groups))


@pytest.mark.parametrize(
    "step",
    [
        StandardScaler(),
        OneHotEncoder(sparse_output=False),
        TargetEncoder(target_type="continuous"),
        PCA(3),
    ],
    ids=repr,
)
def test_pipelines_inside_a_search(step):
    X, y = data()
    X = X.round(1)
    pipeline = make_pipeline(step, RandomForestRegressor(**FEW))
    search = GridSearchCV(pipeline, {"randomforestregressor__max_depth": [6]}, cv=2)
    step, forest = search.fit(X, y).best_estimator_
    expected = plain_loop(forest, X, y, squared_error, transform=step.transform)
    assert_as_loop(run(search, X, y), expected, "trees")
    with pytest.raises(ValueError, match="not the training set"):
        run(search, X[::-1], y[::-1])


@pytest.mark.parametrize(
    ("forest", "n_classes", "score", "engine"),
    [
        (BaggingRegressor(Ridge(), **FEW, max_features=4), 0, squared_error, "linear"),
        (BaggingClassifier(GaussianNB(), **FEW), 2, brier(2), "kernel"),
        (BaggingClassifier(LogisticRegression(), **FEW), 3, brier(3), "linear"),
    ],
    ids=["ridge", "bayes", "logistic"],
)
def test_bagging_of_other_estimators(forest, n_classes, score, engine):
    X, y = data(n_classes)
    forest.fit(X, y)
    assert_as_loop(run(forest, X, y), plain_loop(forest, X, y, score), engine)
    with pytest.raises(ValueError, match="engine='trees' cannot serve"):
        run(forest, X, y, engine="trees")


@pytest.mark.parametrize("engine", ["trees", "callback"])
def test_members_without_out_of_bag_rows_do_not_count(engine):
    X, y = (each[:5] for each in data())
    forest = RandomForestRegressor(60, random_state=0).fit(X, y)
    assert any(len(set(drawn)) == 5 for drawn in forest.estimators_samples_)
    assert_as_loop(
        run(forest, X, y, engine=engine), plain_loop(forest, X, y, squared_error), engine
    )


def test_r2_where_a_member_has_constant_targets():
    X, _ = data()
    y = np.r_[1.0, 2.0, np.full(298, 0.1)]
    forest = RandomForestRegressor(**FEW).fit(X, y)
    result = run(forest, X, y, scoring="r2", features=[0, 1])
    assert "alone" in result.engine_reason.partition(".")[0]
    assert np.isfinite(result.importances).all()


def test_the_result_tells_signal_from_noise_and_changes_nothing():
    X, y = data()
    forest = RandomForestRegressor(30, random_state=0, n_jobs=2).fit(X, y)
    before = pickle.dumps((forest, X, y))
    for engine in ("trees", "callback"):
        result = pickle.loads(pickle.dumps(run(forest, X, y, engine=engine, n_repeats=7)))
        assert (result.p_values() < 0.01)[[0, 1, 3, 5]].tolist() == [True, True, True, False]
        assert result.bootstrap(random_state=0).rank_interval[3, 0] == 1
        assert result.ratio().importances_mean[3] > 1.5
    assert pickle.dumps((forest, X, y)) == before


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (RandomForestRegressor(**FEW, bootstrap=False), ValueError, "no out-of-bag rows"),
        (ExtraTreesRegressor(**FEW), ValueError, "bootstrap=True"),
        (BaggingRegressor(**FEW, bootstrap=False), ValueError, "no out-of-bag rows"),
        (GradientBoostingRegressor(**FEW, subsample=0.5), TypeError, "no out-of-bag rows"),
        (make_pipeline(StandardScaler(), Ridge()), TypeError, "Ridge has no out-of-bag rows"),
    ],
    ids=repr,
)
def test_models_without_out_of_bag_rows_are_refused(model, error, message):
    X, y = data()
    with pytest.raises(error, match=message):
        run(model.fit(X, y), X, y)


def test_other_refusals():
    X, y = data()
    forest = BaggingRegressor(n_estimators=1, warm_start=True, random_state=0)
    with pytest.raises(NotFittedError):
        run(forest, X, y)
    forest.fit(X, y)
    in_bag = np.bincount(forest.estimators_samples_[0], minlength=len(y))
    with pytest.raises(ValueError, match="whose sample_weight is above zero"):
        run(forest, X, y, sample_weight=in_bag)
    with pytest.raises(ValueError, match="y is None"):
        run(forest, X, None)
    with pytest.raises(ValueError, match="warm start"):
        run(forest.set_params(n_estimators=3).fit(X, y), X, y)


@pytest.mark.parametrize(
    ("forest", "n_classes"),
    [
        (RandomForestRegressor(**FEW), 0),
        (RandomForestRegressor(**FEW, max_depth=2, criterion="absolute_error"), 0),
        (RandomForestRegressor(**FEW, monotonic_cst=[1] * 6), 0),
        (RandomForestClassifier(**FEW, max_depth=1), 2),
        (RandomForestClassifier(**FEW, class_weight="balanced_subsample"), 3),
        (BaggingClassifier(**FEW, max_features=3), 3),
    ],
    ids=repr,
)
def test_other_data_is_refused(forest, n_classes):
    X, y, X_new, y_new = friedman(n_classes)
    forest.fit(X, y)
    with pytest.raises(ValueError, match=r"X has 299 rows, but .* fitted on 300"):
        run(forest, X[1:], y[1:])
    wrong = [(X_new, y_new), (X_new, y), (X, y_new), (X[::-1], y[::-1]), (X[:, ::-1], y)]
    for pair in [*wrong, (X[:, 1:], y), (X, y + 1), (X, np.c_[y, y]), (X, np.full(300, "a"))]:
        with pytest.raises(ValueError, match="not the training set"):
            run(forest, *pair)


def test_other_members_are_checked_by_the_out_of_bag_score():
    X, y = data()
    forest = BaggingRegressor(Ridge(), 30, oob_score=True, random_state=0).fit(X, y)
    assert run(forest, X, y, features=[3]).importances_mean[0] > 0
    with pytest.raises(ValueError, match="oob_score_"):
        run(forest, X[::-1], y[::-1])


@pytest.mark.parametrize("name", ["roc_auc", "matthews_corrcoef"])
@pytest.mark.parametrize("engine", ["trees", "callback"])
def test_members_share_what_a_pipeline_transforms(monkeypatch, name, engine):
    X, y = data(2)
    X, calls = X.round(1), []
    forest = RandomForestClassifier(8, max_depth=5, random_state=0)
    model = make_pipeline(OneHotEncoder(sparse_output=False), forest).fit(X, y)
    expected = plain_loop(forest, X, y, by_name(name), groups=[3], transform=model[0].transform)
    transform = OneHotEncoder.transform
    monkeypatch.setattr(
        OneHotEncoder, "transform", lambda *args: calls.append(1) or transform(*args)
    )
    assert_as_loop(run(model, X, y, scoring=name, features=[3], engine=engine), expected, engine)
    assert len(calls) < len(forest)


def draws_by_weight():
    """Tell if this version of scikit-learn applies a forest's weights by drawing with them."""
    forest = RandomForestRegressor(1, random_state=0).fit(*data(), sample_weight=WEIGHTS)
    return WEIGHTS[forest.estimators_samples_[0]].all()


def imbalanced(intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24000, 3))
    y = 1 * (rng.random(len(X)) < special.expit(intercept + X @ [1.5, 0.7, 0]))
    return X[:4000], y[:4000], X[4000:], y[4000:]


@pytest.mark.parametrize("by", ["class_weight", "sample_weight", "bagging", "pasting"])
@pytest.mark.filterwarnings("ignore:When fitting Bagging")
def test_a_weighted_fit_still_gives_the_members_mean_on_new_rows(by):
    X, y, X_new, y_new = imbalanced(-1.8)
    forest = {
        "class_weight": RandomForestClassifier(**FEW, class_weight="balanced"),
        "sample_weight": RandomForestClassifier(**FEW),
        "bagging": BaggingClassifier(**FEW),
        "pasting": BaggingClassifier(**FEW, bootstrap=False, max_samples=2000),
    }[by].fit(X, y, sample_weight=None if by == "class_weight" else 1.0 + 3 * y)
    shuffled = np.c_[X_new[::-1, 0], X_new[:, 1:]]
    before, after = (
        np.mean([brier(2)(member, each, y_new, None) for member in forest])
        for each in (X_new, shuffled)
    )
    result = run(forest, X, y, features=[0])
    assert result.baseline_score == pytest.approx(before, abs=0.012)
    assert result.importances_mean[0] == pytest.approx(before - after, abs=0.012)


def test_rows_that_are_almost_never_out_of_bag_are_refused():
    if not draws_by_weight():
        pytest.skip("This version draws all rows alike.")
    X, y = imbalanced(-3.5)[:2]
    forest = RandomForestClassifier(**FEW, class_weight="balanced").fit(X, y)
    with pytest.raises(ValueError, match=r"class_weight.*class 1 are almost never out of bag"):
        run(forest, X, y)
    forest = RandomForestRegressor(**FEW).fit(X, X[:, 0], sample_weight=1 + 99 * (X[:, 0] > 2))
    with pytest.raises(ValueError, match=r"sample_weight.*almost never out of bag"):
        run(forest, X, X[:, 0])


@pytest.mark.parametrize("n_classes", [0, 3])
def test_other_data_is_refused_after_a_weighted_fit(n_classes):
    X, y, X_new, y_new = friedman(n_classes)
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    forest = kind(**FEW).fit(X, y, sample_weight=WEIGHTS)
    for pair in [(X_new, y), (X, y_new), (X[::-1], y[::-1])]:
        with pytest.raises(ValueError, match="not the training set"):
            run(forest, *pair)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_imbalanced_learn():
    ensemble = pytest.importorskip("imblearn.ensemble")
    X, y = data(2)
    bagging = ensemble.BalancedBaggingClassifier(**FEW).fit(X, y)
    result = run(bagging, X, y, scoring="neg_brier_score")
    assert_as_loop(result, plain_loop(bagging, X, y, brier(2)), "trees")
    for model in (
        ensemble.BalancedRandomForestClassifier(**FEW, bootstrap=True),
        ensemble.BalancedRandomForestClassifier(**FEW, bootstrap=False),
        ensemble.EasyEnsembleClassifier(2, estimator=LogisticRegression()),
    ):
        with pytest.raises(TypeError, match="resamples the classes"):
            run(model.fit(X, y), X, y)


def test_subclasses():
    class Renamed(RandomForestRegressor):
        pass

    class Reversing(BaggingRegressor):
        def fit(self, X, y):
            return super().fit(X[::-1], y[::-1])

    X, y = data()
    forest = Renamed(**FEW).fit(X, y)
    assert_close(run(forest, X, y).importances, plain_loop(forest, X, y, squared_error)[1])
    with pytest.raises(ValueError, match="not the training set"):
        run(Reversing(**FEW).fit(X, y), X, y)
    with pytest.raises(TypeError, match="fit method of its own"):
        run(Reversing(Ridge(), **FEW).fit(X, y), X, y)
