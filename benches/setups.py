"""Models as users write them: wrapped, stacked and behind steps, on real frames."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import real_data
from category_encoders import TargetEncoder
from feature_engine.encoding import CountFrequencyEncoder
from imblearn.ensemble import BalancedBaggingClassifier, BalancedRandomForestClassifier
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, StandardScaler
from skrub import TableVectorizer
from workloads import fitted, trees

N_ROWS, N_REPEATS = 4000, 7
_LOAN_COLUMNS = [
    *("state", "homeownership", "annual_income", "verified_income", "delinq_2y", "loan_purpose"),
    *("earliest_credit_line", "inquiries_last_12m", "total_credit_lines", "open_credit_lines"),
    *(
        "total_credit_limit",
        "total_credit_utilized",
        "accounts_opened_24m",
        "num_total_cc_accounts",
    ),
    *("num_cc_carrying_balance", "num_mort_accounts", "account_never_delinq_percent"),
    *("total_debit_limit", "application_type", "loan_amount", "term"),
]


@cache
def _loans(text):
    X, rate = real_data.load("loans_full_schema", text, N_ROWS)
    return X[_LOAN_COLUMNS].reset_index(drop=True), rate.to_numpy()


def rates(model, text="codes", container=pd.DataFrame):
    """Fit the interest rates of loans, from 21 columns."""
    X, rate = _loans(text)
    return fitted(model, container(X), rate, n_repeats=N_REPEATS)


def high_rates(model, text="codes", scoring="neg_brier_score"):
    X, rate = _loans(text)
    is_high = (rate > np.quantile(rate, 0.8)).astype(int)
    return fitted(model, X, is_high, scoring=scoring, n_repeats=N_REPEATS)


def grades(model):
    X, rate = _loans("codes")
    grade = np.digitize(rate, np.quantile(rate, [1 / 3, 2 / 3]))
    return fitted(model, X, grade, scoring="neg_log_loss", n_repeats=N_REPEATS)


def rates_and_amounts(model):
    X, rate = _loans("codes")
    targets = np.column_stack([rate, X["loan_amount"] / 2000])
    return fitted(model, X.drop(columns="loan_amount"), targets, n_repeats=N_REPEATS)


def churn(model, text, scoring):
    """Fit which customers leave, from 19 columns of which most are text."""
    X, leaves = real_data.load("wa_churn", text, N_ROWS)
    return fitted(model, X, (leaves == "Yes").astype(int), scoring=scoring, n_repeats=N_REPEATS)


def lightgbm(classifier=False):
    return trees("lightgbm", classifier)


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def three_members(classifier=False):
    linear = scaled(LogisticRegression() if classifier else Ridge())
    return [("lgbm", lightgbm(classifier)), ("xgb", trees("xgboost", classifier)), ("lin", linear)]


def calibrated(method, **settings):
    return CalibratedClassifierCV(lightgbm(True), method=method, **settings)


def with_target(func=np.log1p, inverse=np.expm1):
    return TransformedTargetRegressor(
        lightgbm(), func=func, inverse_func=inverse, check_inverse=False
    )


def add_share_used(X):
    return X.assign(share_used=X["total_credit_utilized"] / (1 + X["total_credit_limit"]))


def _frozen():
    return FrozenEstimator(high_rates(lightgbm(True)).model)


def _with_bayes():
    members = [("lgbm", lightgbm(True)), ("bayes", BernoulliNB(binarize=0.5))]
    return ensemble.VotingClassifier(members, voting="soft")


SETUPS = {
    "lightgbm": lambda: rates(lightgbm(), "category"),
    "searched pipeline": lambda: rates(
        GridSearchCV(real_data.one_hot(lightgbm()), {}, cv=2), "keep"
    ),
    "one-hot logistic": lambda: churn(real_data.one_hot(LogisticRegression()), "keep", "roc_auc"),
    "calibrated, sigmoid": lambda: high_rates(calibrated("sigmoid"), "category"),
    "calibrated, isotonic": lambda: high_rates(calibrated("isotonic", cv=3), scoring="roc_auc"),
    "calibrated, temperature": lambda: grades(calibrated("temperature", ensemble=False, cv=2)),
    "calibrated, frozen": lambda: high_rates(CalibratedClassifierCV(_frozen())),
    "calibrated pipeline": lambda: churn(
        CalibratedClassifierCV(real_data.one_hot(lightgbm(True)), cv=3), "keep", "neg_log_loss"
    ),
    "fixed threshold": lambda: high_rates(
        FixedThresholdClassifier(lightgbm(True), threshold=0.2), scoring="f1"
    ),
    "tuned threshold": lambda: churn(
        TunedThresholdClassifierCV(lightgbm(True), cv=2), "category", "balanced_accuracy"
    ),
    "log target": lambda: rates(with_target(), "category"),
    "log target, polars": lambda: rates(with_target(), container=pl.from_pandas),
    "own inverse": lambda: rates(with_target(inverse=lambda y: np.expm1(y).round(2))),
    "power target": lambda: rates(
        TransformedTargetRegressor(lightgbm(), transformer=PowerTransformer())
    ),
    "multi-output": lambda: rates_and_amounts(MultiOutputRegressor(lightgbm())),
    "one-vs-rest": lambda: grades(OneVsRestClassifier(lightgbm(True))),
    "voting": lambda: rates(ensemble.VotingRegressor(three_members())),
    "soft voting": lambda: high_rates(
        ensemble.VotingClassifier(three_members(True), voting="soft"), scoring="roc_auc"
    ),
    "voting with naive Bayes": lambda: high_rates(_with_bayes()),
    "stacking": lambda: high_rates(ensemble.StackingClassifier(three_members(True), cv=2)),
    "stacking into trees, with X": lambda: rates(
        ensemble.StackingRegressor(three_members(), lightgbm(), cv=2, passthrough=True)
    ),
    "bagged lightgbm": lambda: rates(
        ensemble.BaggingRegressor(lightgbm(), 3, max_features=0.8, random_state=0)
    ),
    "bagged logistic": lambda: high_rates(
        scaled(ensemble.BaggingClassifier(LogisticRegression(), random_state=0))
    ),
    "undersampling pipeline": lambda: high_rates(
        make_sampling_pipeline(RandomUnderSampler(random_state=0), lightgbm(True)), "category"
    ),
    "balanced forest": lambda: high_rates(BalancedRandomForestClassifier(random_state=0)),
    "balanced bagging": lambda: high_rates(BalancedBaggingClassifier(random_state=0)),
    "own ratio column": lambda: rates(
        make_pipeline(FunctionTransformer(add_share_used), lightgbm()), "category"
    ),
    "skrub": lambda: churn(make_pipeline(TableVectorizer(), lightgbm(True)), "keep", "roc_auc"),
    "category_encoders": lambda: rates(make_pipeline(TargetEncoder(), lightgbm()), "keep"),
    "feature-engine": lambda: churn(
        make_pipeline(CountFrequencyEncoder(), lightgbm(True)), "keep", "neg_log_loss"
    ),
    "PCA into trees": lambda: rates(scaled(PCA(10), lightgbm())),
    "PCA into logistic": lambda: high_rates(scaled(PCA(10), LogisticRegression())),
    "PLS": lambda: rates(PLSRegression(5)),
    "naive Bayes, polars": lambda: _in_polars(high_rates(BernoulliNB(binarize=0.5))),
}


def _in_polars(workload):
    return workload.using(X=pl.from_pandas(workload.X))
