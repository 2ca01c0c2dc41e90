"""What ten times the size costs, which may be at most twelve times the time."""

import pytest
import real_data
from peers import against_sklearn
from permutant import importance, permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from timing import REMARKS, best_time
from workloads import fitted, friedman, regression, trees


def linear_classes(n_classes):
    workload = friedman("hist", n_classes=n_classes, max_iter=1)
    model = LogisticRegression().fit(workload.X, workload.y)
    return workload.using(model=model, scoring="neg_log_loss")


GROWTH = {
    "LightGBM rows": lambda k: friedman("lightgbm", n_test=5000 * k),
    "LightGBM rows, AUC": lambda k: friedman("lightgbm", n_test=5000 * k, n_classes=2).using(
        scoring="roc_auc"
    ),
    "LightGBM features": lambda k: friedman("lightgbm", n_features=20 * k),
    "LightGBM repeats": lambda k: friedman("lightgbm").using(n_repeats=10 * k),
    "LightGBM trees": lambda k: friedman("lightgbm", n_estimators=200 * k),
    "LightGBM classes": lambda k: friedman("lightgbm", n_classes=3 * k, n_estimators=50).using(
        scoring="neg_log_loss"
    ),
    "forest rows": lambda k: friedman("forest", n_test=3000 * k),
    "forest features": lambda k: friedman("forest", 2000, 3000, 20 * k, max_features="sqrt"),
    "forest repeats": lambda k: friedman("forest", n_test=3000).using(n_repeats=10 * k),
    "forest trees": lambda k: friedman("forest", 2000, 3000, n_estimators=100 * k),
    "forest classes": lambda k: friedman("forest", n_test=3000, n_classes=3 * k).using(
        scoring="accuracy"
    ),
    "ridge rows": lambda k: regression(Ridge(), 2000 * k),
    "ridge features": lambda k: regression(Ridge(), 2000, 500 * k),
    "ridge repeats": lambda k: regression(Ridge()).using(n_repeats=5 * k),
    "logistic classes": lambda k: linear_classes(3 * k),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", GROWTH)
def test_ten_times_the_size(name):
    workloads = [GROWTH[name](factor) for factor in (1, 10)]
    for function in (permutation_importance, importance):
        usual, large = (best_time(lambda w=each, f=function: w.call(f))[1] for each in workloads)
        verdict = "  MISSED" if large > 12 * usual else ""
        REMARKS.append(f"{function.__name__}, ten times the {name}: {large / usual:.1f}x{verdict}")


def test_all_flights(race):
    X, y = real_data.load("flights", "category")
    against_sklearn(
        race, fitted(trees("lightgbm"), X, y, 50_000).using(X=X, y=y, n_repeats=5), None, "trees"
    )
