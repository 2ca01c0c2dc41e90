"""The result of resampling an importance."""

from dataclasses import dataclass

from .findings import Floats


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Intervals from resampled blocks. `Importance.bootstrap` makes it.

    Attributes
    ----------
    feature_names : list of str
    interval : ndarray of shape (n_features, 2)
        The lower and the upper end for each importance.
    rank_interval : ndarray of shape (n_features, 2)
        The best and the worst rank of each feature, where 1 is the most important.
    level : float
    n_resamples : int
    """

    feature_names: list[str]
    interval: Floats
    rank_interval: Floats
    level: float
    n_resamples: int
