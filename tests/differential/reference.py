"""What a case should give, found without permutant."""

from dataclasses import dataclass

import numpy as np
import oracle
from sklearn import inspection
from sklearn.metrics import check_scoring

from .containers import CONTAINERS

N_REPEATS = 2
_LIBSVM = ("SVC", "SVR", "NuSVR")


@dataclass(frozen=True)
class Reference:
    baseline: float
    importances: np.ndarray


def model_refuses(case):
    try:
        case.estimator.predict(oracle.swapped(case.X, [], np.arange(len(case.y))))
    except Exception:
        return True
    return False


def computes_in_float32(case):
    # Trees and libsvm compute in double precision, whatever X holds.
    families = ("linear", "callback", "kernels", "neighbors", "networks")
    follows_X = case.drawn["family"].startswith(families) and case.drawn["model"] not in _LIBSVM
    on_float32 = case.drawn["dtype"] == "float32"
    return case.drawn["family"] == "XGBoost" or (follows_X and on_float32)


def find_reference(case):
    """Return scikit-learn's numbers, or None if the metric has no finite value on this case."""
    model = case.estimator
    weights = {} if case.weights is None else {"sample_weight": case.weights}

    def score(X):
        return check_scoring(model, case.scoring)(model, X, case.y, **weights)

    try:
        baseline = score(oracle.swapped(case.X, [], np.arange(len(case.y))))
        if _suits_scikit_learn(case):
            importances = inspection.permutation_importance(
                model,
                case.X,
                case.y,
                scoring=case.scoring,
                n_repeats=N_REPEATS,
                random_state=case.seed,
                **weights,
            ).importances
        else:
            importances = oracle.permutation_importances(score, case.X, N_REPEATS, case.seed)
    except Exception:
        return None
    return Reference(baseline, importances) if np.isfinite(importances).all() else None


def _suits_scikit_learn(case):
    # It refuses sparse matrices, and turns polars frames into arrays.
    return CONTAINERS[case.drawn["container"]].library in ("numpy", "pandas")
