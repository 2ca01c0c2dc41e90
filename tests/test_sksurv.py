import numpy as np
import pandas as pd
import pytest
from checks import assert_as_sklearn, friedman, with_missing

ensemble = pytest.importorskip("sksurv.ensemble")
linear_model = pytest.importorskip("sksurv.linear_model")
tree = pytest.importorskip("sksurv.tree")
util = pytest.importorskip("sksurv.util")

FEW = {"n_estimators": 6, "random_state": 0}
MODELS = [
    ("trees", tree.SurvivalTree(random_state=0)),
    ("trees", ensemble.RandomSurvivalForest(**FEW)),
    ("trees", ensemble.RandomSurvivalForest(**FEW, low_memory=True)),
    ("trees", ensemble.ExtraSurvivalTrees(**FEW)),
    ("trees", ensemble.GradientBoostingSurvivalAnalysis(**FEW)),
    ("trees", ensemble.GradientBoostingSurvivalAnalysis(**FEW, dropout_rate=0.3)),
    ("trees", ensemble.GradientBoostingSurvivalAnalysis(**FEW, loss="squared")),
    ("trees", ensemble.GradientBoostingSurvivalAnalysis(**FEW, loss="ipcwls")),
    ("linear", ensemble.ComponentwiseGradientBoostingSurvivalAnalysis(**FEW)),
    ("linear", ensemble.ComponentwiseGradientBoostingSurvivalAnalysis(loss="squared")),
    ("linear", linear_model.CoxPHSurvivalAnalysis()),
    ("linear", linear_model.CoxnetSurvivalAnalysis()),
    ("linear", linear_model.IPCRidge()),
]


def survival_data():
    X_train, y_train, X, y = friedman(n_rows=240)

    def censored(times):
        is_event = (np.arange(len(times)) % 4 > 0) | (times == times.max())
        return util.Surv.from_arrays(is_event, 2 + np.abs(times).round(1))

    return X_train, censored(y_train), X, censored(y)


@pytest.mark.parametrize(("engine", "model"), MODELS, ids=str)
def test_models(engine, model):
    X_train, y_train, X, y = survival_data()
    X_train, X = (pd.DataFrame(each, columns=list("abcdef")) for each in (X_train, X))
    assert_as_sklearn(model.fit(X_train, y_train), X, y, engine)


def test_a_forest_with_missing_values():
    X_train, y_train, X, y = survival_data()
    model = ensemble.RandomSurvivalForest(**FEW).fit(with_missing(X_train), y_train)
    assert_as_sklearn(model, with_missing(X), y, "trees")
