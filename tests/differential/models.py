"""The models that cases draw from. A list among the settings means: pick one."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, svm, tree
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier, XGBRFRegressor

NUMBERS = ("regression", "positive")
POSITIVE = ("positive",)
OUTPUTS = ("outputs",)
BINARY = ("binary",)
CLASSES = ("binary", "multiclass")
LABEL_SETS = ("multilabel",)
OUTLIERS = ("outliers",)
SURVIVAL = ("survival",)
CATEGORY_COLUMNS = "the positions of the columns that reach the model as categories"


@dataclass(frozen=True)
class Recipe:
    build: Callable
    tasks: tuple[str, ...]
    settings: dict


@dataclass(frozen=True)
class Family:
    """Models of one kind. A family is drawn first, so that none crowds out the others."""

    recipes: list[Recipe]
    takes_missing: bool = True
    takes_categories: tuple[str, ...] = ()
    """From the frames of these libraries."""


class CapsByBatch(linear_model.Ridge):
    """A row's prediction depends on the other rows, but only if it is among the very largest."""

    def predict(self, X):
        predictions = super().predict(X)
        return np.minimum(predictions, np.quantile(predictions, 0.999))


def _recipe(build, tasks, *shared, **settings):
    return Recipe(build, tasks, {k: v for each in (*shared, settings) for k, v in each.items()})


_TREE = {"max_depth": [2, 5, None], "min_samples_leaf": [1, 5], "random_state": 0}
_FOREST = {**_TREE, "n_estimators": [2, 6], "max_features": [1.0, "sqrt"]}
_BALANCE = {"class_weight": [None, None, "balanced"]}
_BAGGING = {
    "n_estimators": 4,
    "max_features": [1.0, 0.7],
    "bootstrap_features": [False, True],
    "random_state": 0,
}
_GRADIENT = {
    "n_estimators": 6,
    "learning_rate": [0.3, 1.0],
    "init": [None, "zero"],
    "subsample": [1.0, 0.7],
    "n_iter_no_change": [None, None, 1],
    "random_state": 0,
}
_ADABOOST = {"n_estimators": [2, 7], "learning_rate": [0.3, 1.0], "random_state": 0}
_HISTOGRAM = {
    "max_iter": 6,
    "learning_rate": [0.3, 1.0],
    "min_samples_leaf": 5,
    "max_leaf_nodes": 8,
    "max_bins": [16, 255],
    "early_stopping": [False, True],
    "categorical_features": "from_dtype",
    "random_state": 0,
}
_LINEAR = {"fit_intercept": [True, True, False]}
_DESCENT = {**_LINEAR, "max_iter": 30, "average": [False, False, True], "random_state": 0}
_LIGHTGBM = {
    "n_estimators": 8,
    "learning_rate": [0.3, 1.0],
    "num_leaves": 8,
    "min_child_samples": 5,
    "min_data_per_group": 5,
    "max_cat_to_onehot": [1, 8],
    "boosting_type": ["gbdt", "gbdt", "dart", "goss"],
    "zero_as_missing": [False, False, True],
    "use_missing": [True, True, False],
    "n_jobs": 1,
    "verbose": -1,
}
_LIGHTGBM_FOREST = {**_LIGHTGBM, "boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
_XGBOOST = {
    "n_estimators": 6,
    "max_depth": [2, 4],
    "missing": [np.nan, np.nan, 0, -999],
    "max_cat_to_onehot": [1, 8],
    "enable_categorical": True,
    "n_jobs": 1,
    "verbosity": 0,
}
_XGBOOST_ROUNDS = {**_XGBOOST, "learning_rate": [0.3, 1.0], "num_parallel_tree": [1, 1, 2]}
_XGBOOST_OUTPUTS = {**_XGBOOST, "multi_strategy": ["one_output_per_tree", "multi_output_tree"]}
_DART = {**_XGBOOST, "booster": "dart", "rate_drop": 0.3}
_CATBOOST = {
    "iterations": 6,
    "depth": [2, 4],
    "learning_rate": [0.3, 1.0],
    "border_count": 32,
    "grow_policy": ["SymmetricTree", "SymmetricTree", "Depthwise", "Lossguide"],
    "nan_mode": ["Min", "Max"],
    "cat_features": CATEGORY_COLUMNS,
    "one_hot_max_size": [2, 8],
    "max_ctr_complexity": [1, 4],
    "thread_count": 1,
    "logging_level": "Silent",
    "allow_writing_files": False,
}
_SVM = {
    "kernel": ["rbf", "rbf", "linear", "poly", "sigmoid"],
    "gamma": ["scale", 0.1],
    "max_iter": 500,
}
_NEIGHBORS = {
    "n_neighbors": [1, 4, 5],
    "weights": ["uniform", "distance"],
    "p": [2, 2, 1, 3],
    "algorithm": ["auto", "brute", "ball_tree"],
}
_NETWORK = {
    "hidden_layer_sizes": [(4,), (70,), (20, 6), (9, 12, 7)],
    "activation": ["relu", "relu", "tanh", "logistic", "identity"],
    "learning_rate_init": 0.02,
    "max_iter": 10,
    "random_state": 0,
}

_TREES = [
    _recipe(tree.DecisionTreeRegressor, NUMBERS + OUTPUTS, _TREE),
    _recipe(tree.DecisionTreeRegressor, POSITIVE, _TREE, criterion=["poisson", "absolute_error"]),
    _recipe(tree.DecisionTreeClassifier, CLASSES + LABEL_SETS, _TREE, _BALANCE),
    _recipe(tree.ExtraTreeClassifier, CLASSES, _TREE),
    _recipe(ensemble.RandomForestRegressor, NUMBERS + OUTPUTS, _FOREST),
    _recipe(ensemble.RandomForestClassifier, CLASSES + LABEL_SETS, _FOREST, _BALANCE),
    _recipe(ensemble.ExtraTreesRegressor, NUMBERS + OUTPUTS, _FOREST),
    _recipe(ensemble.ExtraTreesClassifier, CLASSES, _FOREST),
    _recipe(ensemble.BaggingRegressor, NUMBERS, _BAGGING),
    _recipe(ensemble.BaggingClassifier, CLASSES, _BAGGING),
    _recipe(
        ensemble.IsolationForest,
        OUTLIERS,
        n_estimators=6,
        max_features=[1.0, 0.7],
        contamination=["auto", 0.2],
        random_state=0,
    ),
]
_GRADIENT_BOOSTING = [
    _recipe(
        ensemble.GradientBoostingRegressor,
        NUMBERS,
        _GRADIENT,
        loss=["squared_error", "absolute_error", "huber", "quantile"],
    ),
    _recipe(ensemble.GradientBoostingClassifier, CLASSES, _GRADIENT),
    _recipe(ensemble.GradientBoostingClassifier, BINARY, _GRADIENT, loss="exponential"),
    _recipe(ensemble.AdaBoostRegressor, NUMBERS, _ADABOOST, loss=["linear", "square"]),
    _recipe(ensemble.AdaBoostClassifier, CLASSES, _ADABOOST),
]
_HISTOGRAM_BOOSTING = [
    _recipe(
        ensemble.HistGradientBoostingRegressor,
        POSITIVE,
        _HISTOGRAM,
        loss=["squared_error", "absolute_error", "poisson", "gamma", "quantile"],
        quantile=0.8,
    ),
    _recipe(ensemble.HistGradientBoostingClassifier, CLASSES, _HISTOGRAM, _BALANCE),
]
_LINEAR_REGRESSORS = [
    _recipe(linear_model.LinearRegression, NUMBERS + OUTPUTS, _LINEAR),
    _recipe(linear_model.Ridge, NUMBERS + OUTPUTS, _LINEAR),
    _recipe(linear_model.RidgeCV, NUMBERS + OUTPUTS, _LINEAR),
    _recipe(linear_model.Lasso, NUMBERS + OUTPUTS, _LINEAR, alpha=0.05),
    _recipe(linear_model.ElasticNetCV, NUMBERS, _LINEAR, alphas=(0.01, 0.1), cv=2),
    _recipe(linear_model.MultiTaskLasso, OUTPUTS, _LINEAR, alpha=0.05),
    _recipe(linear_model.LassoLars, NUMBERS, _LINEAR, alpha=0.01),
    _recipe(linear_model.OrthogonalMatchingPursuit, NUMBERS, _LINEAR, n_nonzero_coefs=2),
    _recipe(linear_model.BayesianRidge, NUMBERS, _LINEAR),
    _recipe(linear_model.ARDRegression, NUMBERS, _LINEAR),
    _recipe(linear_model.HuberRegressor, NUMBERS, _LINEAR),
    _recipe(linear_model.QuantileRegressor, NUMBERS, _LINEAR, alpha=0, quantile=[0.5, 0.9]),
    _recipe(linear_model.TheilSenRegressor, NUMBERS, max_subpopulation=30, random_state=0),
    _recipe(linear_model.PoissonRegressor, POSITIVE, _LINEAR, alpha=0.01),
    _recipe(linear_model.GammaRegressor, POSITIVE, _LINEAR, alpha=0.01),
    _recipe(linear_model.TweedieRegressor, POSITIVE, power=[0, 1.5], link=["auto", "log"]),
    _recipe(linear_model.SGDRegressor, NUMBERS, _DESCENT, loss=["squared_error", "huber"]),
    _recipe(svm.LinearSVR, NUMBERS, _LINEAR, max_iter=50, random_state=0),
]
_LINEAR_CLASSIFIERS = [
    _recipe(linear_model.LogisticRegression, CLASSES, _LINEAR, _BALANCE, C=[1, 1e6]),
    _recipe(linear_model.LogisticRegression, CLASSES, solver="liblinear", random_state=0),
    _recipe(linear_model.LogisticRegressionCV, CLASSES, Cs=2, cv=2, scoring=[None, "neg_log_loss"]),
    _recipe(linear_model.RidgeClassifier, CLASSES + LABEL_SETS, _LINEAR, _BALANCE),
    _recipe(linear_model.SGDClassifier, CLASSES, _DESCENT, loss="log_loss"),
    _recipe(linear_model.SGDClassifier, CLASSES, _DESCENT, loss=["hinge", "modified_huber"]),
    _recipe(linear_model.Perceptron, CLASSES, _LINEAR, max_iter=30),
    _recipe(svm.LinearSVC, CLASSES, _LINEAR, dual=False),
    _recipe(LinearDiscriminantAnalysis, CLASSES, solver=["svd", "lsqr"]),
]
_LIGHTGBM_MODELS = [
    _recipe(
        LGBMRegressor,
        NUMBERS,
        _LIGHTGBM,
        objective=["regression", "regression_l1", "huber", "fair", "quantile", "mape"],
        reg_sqrt=[False, False, True],
    ),
    _recipe(LGBMRegressor, POSITIVE, _LIGHTGBM, objective=["poisson", "gamma", "tweedie"]),
    _recipe(LGBMRegressor, NUMBERS, _LIGHTGBM_FOREST),
    _recipe(LGBMRegressor, NUMBERS, _LIGHTGBM, linear_tree=True, zero_as_missing=False),
    _recipe(LGBMClassifier, CLASSES, _LIGHTGBM, _BALANCE, sigmoid=[1.0, 0.5]),
    _recipe(LGBMClassifier, CLASSES, _LIGHTGBM_FOREST),
    _recipe(LGBMClassifier, ("multiclass",), _LIGHTGBM, objective="multiclassova"),
]
_XGBOOST_MODELS = [
    _recipe(
        XGBRegressor,
        NUMBERS,
        _XGBOOST_ROUNDS,
        objective=["reg:squarederror", "reg:absoluteerror", "reg:quantileerror"],
        quantile_alpha=0.8,
    ),
    _recipe(
        XGBRegressor,
        POSITIVE,
        _XGBOOST_ROUNDS,
        objective=["count:poisson", "reg:gamma", "reg:tweedie", "reg:squaredlogerror"],
    ),
    _recipe(XGBRegressor, OUTPUTS, _XGBOOST_OUTPUTS),
    _recipe(XGBRegressor, NUMBERS, _DART),
    _recipe(XGBRFRegressor, NUMBERS, _XGBOOST),
    _recipe(XGBClassifier, CLASSES, _XGBOOST_ROUNDS),
    _recipe(XGBClassifier, CLASSES + LABEL_SETS, _XGBOOST_OUTPUTS),
    _recipe(XGBClassifier, ("multiclass",), _XGBOOST, objective="multi:softmax"),
    _recipe(XGBClassifier, BINARY, _XGBOOST, objective=["binary:logitraw", "binary:hinge"]),
    _recipe(XGBRFClassifier, CLASSES, _XGBOOST),
]
_CATBOOST_MODELS = [
    _recipe(
        CatBoostRegressor,
        POSITIVE,
        _CATBOOST,
        loss_function=[
            *("RMSE", "MAE", "Quantile:alpha=0.8", "Huber:delta=1", "Poisson"),
            *("Tweedie:variance_power=1.5", "RMSEWithUncertainty"),
        ],
    ),
    _recipe(CatBoostRegressor, OUTPUTS, _CATBOOST, loss_function="MultiRMSE"),
    _recipe(CatBoostClassifier, CLASSES, _CATBOOST, auto_class_weights=[None, "Balanced"]),
    _recipe(CatBoostClassifier, CLASSES, _CATBOOST, loss_function="MultiClassOneVsAll"),
    _recipe(CatBoostClassifier, LABEL_SETS, _CATBOOST, loss_function="MultiLogloss"),
]
_KERNEL_MODELS = [
    _recipe(svm.SVR, NUMBERS, _SVM),
    _recipe(svm.NuSVR, NUMBERS, _SVM),
    _recipe(svm.SVC, CLASSES, _SVM, _BALANCE, break_ties=[False, True]),
    _recipe(svm.SVC, CLASSES, _SVM, probability=True, random_state=0),
    _recipe(
        KernelRidge, NUMBERS + OUTPUTS, kernel=["linear", "rbf", "laplacian", "poly", "cosine"]
    ),
    _recipe(
        GaussianProcessRegressor,
        NUMBERS + OUTPUTS,
        kernel=[
            2 * kernels.RBF(3.0) + kernels.WhiteKernel(),
            kernels.Matern(3.0, nu=0.5) + 1,
            kernels.Matern(3.0, nu=2.5) * kernels.RBF(5.0),
        ],
        alpha=0.1,
        optimizer=None,
        normalize_y=[False, True],
    ),
    _recipe(GaussianNB, CLASSES),
]
_NEIGHBOR_MODELS = [
    _recipe(KNeighborsRegressor, NUMBERS + OUTPUTS, _NEIGHBORS),
    _recipe(KNeighborsClassifier, CLASSES + LABEL_SETS, _NEIGHBORS),
]
_NETWORKS = [
    _recipe(MLPRegressor, NUMBERS + OUTPUTS, _NETWORK),
    _recipe(MLPClassifier, CLASSES + LABEL_SETS, _NETWORK),
]
_CALLBACK_ONLY = [
    _recipe(BernoulliNB, CLASSES),
    _recipe(CapsByBatch, NUMBERS),
    _recipe(PLSRegression, NUMBERS + OUTPUTS),
]


def _survival_models():
    from sksurv import ensemble, linear_model, tree

    few, losses = {"n_estimators": 4, "random_state": 0}, ["coxph", "coxph", "squared", "ipcwls"]
    boosting = {**few, "loss": losses, "dropout_rate": [0.0, 0.0, 0.3], "subsample": [1.0, 0.7]}
    return [
        _recipe(tree.SurvivalTree, SURVIVAL, _TREE),
        _recipe(ensemble.RandomSurvivalForest, SURVIVAL, few, low_memory=[False, True]),
        _recipe(ensemble.ExtraSurvivalTrees, SURVIVAL, few),
        _recipe(ensemble.GradientBoostingSurvivalAnalysis, SURVIVAL, boosting),
        _recipe(ensemble.ComponentwiseGradientBoostingSurvivalAnalysis, SURVIVAL, boosting),
        _recipe(linear_model.CoxPHSurvivalAnalysis, SURVIVAL, alpha=0.1),
        _recipe(linear_model.CoxnetSurvivalAnalysis, SURVIVAL, n_alphas=5),
        _recipe(linear_model.IPCRidge, SURVIVAL),
    ]


FAMILIES = {
    "trees": Family(_TREES),
    "gradient boosting": Family(_GRADIENT_BOOSTING, takes_missing=False),
    "histogram boosting": Family(_HISTOGRAM_BOOSTING, takes_categories=("pandas", "polars")),
    "linear regressors": Family(_LINEAR_REGRESSORS, takes_missing=False),
    "linear classifiers": Family(_LINEAR_CLASSIFIERS, takes_missing=False),
    # Fitting LightGBM or CatBoost on polars categories can abort the interpreter.
    "LightGBM": Family(_LIGHTGBM_MODELS, takes_categories=("pandas",)),
    "XGBoost": Family(_XGBOOST_MODELS, takes_categories=("pandas", "polars")),
    "CatBoost": Family(_CATBOOST_MODELS, takes_categories=("pandas",)),
    "kernels": Family(_KERNEL_MODELS, takes_missing=False),
    "neighbors": Family(_NEIGHBOR_MODELS, takes_missing=False),
    "networks": Family(_NETWORKS, takes_missing=False),
    "callback only": Family(_CALLBACK_ONLY, takes_missing=False),
}
if find_spec("sksurv"):
    FAMILIES["survival"] = Family(_survival_models(), takes_missing=False)
