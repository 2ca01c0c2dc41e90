"""Fast permutation feature importance, with intervals that hold."""

from ._core import VERSION as __version__
from ._methods.cluster_features import cluster_features
from ._methods.conditional import conditional_importance
from ._methods.cross_validation import cv_importance
from ._methods.drop_in import permutation_importance
from ._methods.importance import importance
from ._methods.learner import learner_importance
from ._methods.off_support import off_support
from ._methods.relearning import refit_importance
from ._methods.reliance import reliance_range
from ._methods.screen import screen
from ._methods.selector import PermutationSelector
from ._results.bootstrap import Bootstrap
from ._results.conditional import ConditionalImportance
from ._results.importance import Importance
from ._results.refit import RefitImportance
from ._results.reliance import RelianceRange
from ._results.screening import Screening

__all__ = [
    "Bootstrap",
    "ConditionalImportance",
    "Importance",
    "PermutationSelector",
    "RefitImportance",
    "RelianceRange",
    "Screening",
    "__version__",
    "cluster_features",
    "conditional_importance",
    "cv_importance",
    "importance",
    "learner_importance",
    "off_support",
    "permutation_importance",
    "refit_importance",
    "reliance_range",
    "screen",
]
