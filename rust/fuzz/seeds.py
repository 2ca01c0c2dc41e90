"""Writes tiny fitted models into `corpus/`, from which the fuzzers start."""

import struct
from pathlib import Path

import numpy as np
from catboost import CatBoost
from lightgbm import Dataset
from lightgbm import train as train_lightgbm
from sklearn.tree import DecisionTreeRegressor
from xgboost import DMatrix
from xgboost import train as train_xgboost

CORPUS = Path(__file__).parent / "corpus"

# Four columns, as in `src/lib.rs`. The last can be read as categories.
rng = np.random.default_rng(0)
X = np.column_stack([rng.normal(size=(600, 3)).round(1), rng.integers(40, size=600)])
SCORES = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] % 3
CLASSES = np.digitize(SCORES, [0.5, 1.5])
X[::7, 1] = np.nan


def lightgbm(y=SCORES, categories=(), **options):
    data = Dataset(X, y, categorical_feature=list(categories))
    options = {"num_leaves": 4, "min_data_per_group": 1, "verbose": -1, **options}
    text = train_lightgbm(options, data, num_boost_round=2).model_to_string()
    # Mutations of the parameters that follow would be wasted.
    return "".join(text.partition("end of trees")[:2]).encode()


def xgboost(y=SCORES, kinds="qqqq", **options):
    data = DMatrix(X, y, feature_types=list(kinds), enable_categorical=True)
    return train_xgboost({"max_depth": 2, **options}, data, num_boost_round=2).save_raw("ubj")


def catboost(y=SCORES, **options):
    options = {"iterations": 2, "depth": 2, "allow_writing_files": False, **options}
    rows = [[*row[:3], int(row[3])] for row in X]
    model = CatBoost(options).fit(rows, y, silent=True)
    # The reader skips these, and they are most of the file.
    metadata = model.get_metadata()
    for key in list(metadata):
        del metadata[key]
    return bytes(model._serialize_model())


def arrays(n_leaves, n_outputs=1, width=1):
    """Lay two trees out as `src/bin/arrays.rs` reads them."""
    model = DecisionTreeRegressor(max_leaf_nodes=n_leaves, random_state=0)
    trees = [model.fit(X, y).tree_ for y in (SCORES, CLASSES)]
    records = [
        struct.pack("<5b2d", left, right, column, node % 4 if column == 3 else -1, side, at, value)
        for tree in trees
        for node, (left, right, column, side, at, value) in enumerate(
            zip(
                tree.children_left,
                tree.children_right,
                tree.feature,
                tree.missing_go_to_left,
                tree.threshold,
                tree.value.ravel(),
                strict=True,
            )
        )
    ]
    return bytes([n_outputs, width, trees[0].node_count, n_outputs - width]) + b"".join(records)


def main():
    CORPUS.mkdir(exist_ok=True)
    seeds = {
        "lightgbm": {
            "plain": lightgbm(),
            "leaf": lightgbm(min_data_in_leaf=500),
            "deep": lightgbm(num_leaves=40, min_data_in_leaf=2),
            "categories": lightgbm(categories=[3]),
            "multiclass": lightgbm(CLASSES, objective="multiclass", num_class=3),
            "dart": lightgbm(boosting="dart"),
            "forest": lightgbm(boosting="rf", bagging_freq=1, bagging_fraction=0.5),
            "zero_as_missing": lightgbm(zero_as_missing=True),
        },
        "xgboost": {
            "plain": xgboost(),
            "leaf": xgboost(gamma=1e9),
            "deep": xgboost(max_depth=6),
            "pruned": xgboost(tree_method="exact", max_depth=3, gamma=30),
            "categories": xgboost(kinds="qqqc"),
            "multiclass": xgboost(CLASSES, objective="multi:softprob", num_class=3),
            "dart": xgboost(booster="dart", rate_drop=0.5),
            "vectors": xgboost(np.c_[SCORES, CLASSES], multi_strategy="multi_output_tree"),
        },
        "catboost": {
            "plain": catboost(),
            "deep": catboost(depth=6),
            "nan_largest": catboost(nan_mode="Max"),
            "multiclass": catboost(CLASSES, loss_function="MultiClass"),
            "counters": catboost(cat_features=[3], depth=4),
            "one_hot": catboost(cat_features=[3], one_hot_max_size=50),
            "nested": catboost(grow_policy="Lossguide"),
            "nested_vectors": catboost(
                CLASSES, loss_function="MultiClass", grow_policy="Depthwise"
            ),
        },
        "arrays": {
            "plain": arrays(4),
            "deep": arrays(60),
            "multiclass": arrays(6, n_outputs=3),
            "vectors": arrays(6, n_outputs=3, width=3),
        },
    }
    for target, models in seeds.items():
        (CORPUS / target).mkdir(exist_ok=True)
        for name, model in models.items():
            (CORPUS / target / name).write_bytes(model)


if __name__ == "__main__":
    main()
