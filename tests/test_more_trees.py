"""AdaBoost and isolation forests."""

import numpy as np
import pytest
from checks import assert_as_oracle, assert_as_sklearn, friedman
from sklearn import ensemble
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = pytest.mark.filterwarnings("ignore:The SAMME.R algorithm")


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("depth", [1, 3, None])
def test_adaboost_classifiers(n_classes, depth):
    X_train, y_train, X, y = friedman(n_classes)
    names, member = np.array(["no", "yes", "maybe"]), DecisionTreeClassifier(max_depth=depth)
    model = ensemble.AdaBoostClassifier(member, n_estimators=12, random_state=0)
    model.fit(X_train, names[y_train])
    # A tree that fits perfectly ends the boosting.
    assert len(model.estimators_) == (12 if depth else 1)
    scoring = ["accuracy", "neg_log_loss", "roc_auc" if n_classes == 2 else "roc_auc_ovr"]
    assert_as_sklearn(model, X, names[y], "trees", scoring=scoring)


@pytest.mark.parametrize(("n_trees", "depth"), [(1, 3), (2, 1), (15, 3), (6, None)])
def test_adaboost_regressors_take_the_weighted_median(n_trees, depth):
    X_train, y_train, X, y = friedman()
    member = DecisionTreeRegressor(max_depth=depth)
    model = ensemble.AdaBoostRegressor(member, n_estimators=n_trees, random_state=0)
    assert_as_sklearn(model.fit(X_train, y_train), X, y, "trees")
    # With equal weights and an even count, the lower of the two middle values counts.
    model.estimator_weights_[:] = 1
    assert_as_sklearn(model, X, y, "trees")


def test_adaboost_of_other_members_is_called():
    X_train, y_train, X, y = friedman()
    model = ensemble.AdaBoostRegressor(Ridge(), n_estimators=3, random_state=0)
    result = assert_as_sklearn(model.fit(X_train, y_train), X, y, "callback")
    assert "Ridge" in result.engine_reason


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_features": 0.5, "contamination": 0.2}, {"max_samples": 100, "bootstrap": True}],
    ids=str,
)
def test_isolation_forests(settings):
    X_train, _, X, _ = friedman()
    # With few trees, rounding decides the ties between rows, and the model is called instead.
    model = ensemble.IsolationForest(n_estimators=40, random_state=0, **settings).fit(X_train)
    y = np.where(np.arange(len(X)) % 5 == 0, -1, 1)
    X[y < 0, :2] += 1
    ranks = make_scorer(roc_auc_score, response_method="decision_function")
    assert_as_sklearn(model, X, y, "trees", scoring=ranks)
    assert_as_sklearn(model, X, y, "trees", scoring=["accuracy", "f1"])
    assert_as_oracle(model, model.predict, X, y, "trees")
