"""The tree engine against scikit-learn, for the whole call on one thread."""

from functools import cache, partial

import pytest
from peers import against_sklearn
from workloads import friedman, mixed_frame, real, trees

WIDE = {"n_train": 2000, "n_test": 2000, "n_features": 1000}
ROWS = {
    "hist": (150, partial(friedman, "hist")),
    "forest": (40, partial(friedman, "forest", n_test=3000)),
    "narrow_forest": (15, partial(friedman, "forest", 2000, 2000, 5, min_samples_leaf=5)),
    "wide_forest": (1500, partial(friedman, "forest", **WIDE, max_features="sqrt")),
    "lightgbm": (150, partial(friedman, "lightgbm")),
    "wide_lightgbm": (2500, partial(friedman, "lightgbm", **WIDE, n_estimators=100)),
    "xgboost": (20, partial(friedman, "xgboost")),
    "catboost": (10, partial(friedman, "catboost")),
}
# Targets for squared error alone, which lets a swap take the fastest route.
RAISED = {"hist": 450, "lightgbm": 400, "xgboost": 50, "catboost_1000_trees": 20}
LARGER = {
    "lightgbm_63_leaves": partial(friedman, "lightgbm", num_leaves=63),
    "lightgbm_255_leaves": partial(friedman, "lightgbm", num_leaves=255, min_child_samples=5),
    "lightgbm_1000_trees": partial(friedman, "lightgbm", n_estimators=1000),
    "lightgbm_10_classes": lambda: friedman("lightgbm", n_classes=10, n_estimators=100).using(
        scoring="neg_log_loss"
    ),
    "forest_10_classes": lambda: friedman("forest", n_test=3000, n_classes=10).using(
        scoring="accuracy"
    ),
    "xgboost_depth_10": partial(friedman, "xgboost", max_depth=10),
    "catboost_1000_trees": partial(friedman, "catboost", n_estimators=1000),
    "one_hot_into_lightgbm": lambda: mixed_frame(trees("lightgbm", True)),
}


@cache
def classifier(name, n_classes):
    return ROWS[name][1](n_classes=n_classes)


@pytest.mark.parametrize("name", ROWS)
def test_regressor(race, name):
    target, workload = ROWS[name]
    target = RAISED.get(name, target)
    against_sklearn(race, workload(), target, "trees")


@pytest.mark.parametrize("scoring", ["neg_brier_score", "neg_log_loss", "accuracy", "roc_auc"])
@pytest.mark.parametrize("name", ROWS)
def test_binary(race, name, scoring):
    against_sklearn(race, classifier(name, 2).using(scoring=scoring), ROWS[name][0] / 2, "trees")


@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy", "roc_auc_ovr"])
@pytest.mark.parametrize("name", ROWS)
def test_three_classes(race, name, scoring):
    against_sklearn(race, classifier(name, 3).using(scoring=scoring), ROWS[name][0] / 2, "trees")


@pytest.mark.parametrize("data", ["ames", "credit_data", "flights"])
@pytest.mark.parametrize("library", ["hist", "forest", "lightgbm", "xgboost", "catboost"])
def test_real(race, library, data):
    target = ROWS[library][0] / (2 if data == "credit_data" else 1)
    against_sklearn(race, real(library, data), target, "trees")


@pytest.mark.parametrize("data", ["ames", "credit_data", "flights"])
@pytest.mark.parametrize("library", ["hist", "lightgbm", "xgboost"])
def test_real_categories(race, library, data):
    against_sklearn(race, real(library, data, "category"), ROWS[library][0] / 2, "trees")


@pytest.mark.parametrize(
    ("depth", "n_test", "n_classes"),
    [(4, 5000, 0), (8, 5000, 0), (10, 5000, 0), (10, 5000, 2), (6, 100_000, 0), (10, 100_000, 0)],
)
def test_catboost_depths(race, depth, n_test, n_classes):
    workload = friedman("catboost", n_test=n_test, n_classes=n_classes, depth=depth)
    against_sklearn(race, workload.using(scoring="roc_auc") if n_classes else workload, 10, "trees")


@pytest.mark.parametrize("name", LARGER)
def test_larger(race, name):
    against_sklearn(race, LARGER[name](), RAISED.get(name), "trees")
