"""Fast permutation feature importance, with intervals that hold."""

from ._core import VERSION as __version__
from ._methods.along import along
from ._methods.cluster_features import cluster_features
from ._methods.conditional import conditional_importance
from ._methods.cross_validation import cv_importance
from ._methods.drift import drift
from ._methods.drop_in import permutation_importance
from ._methods.eliminator import PermutationEliminator
from ._methods.importance import importance
from ._methods.interactions import interactions
from ._methods.learner import learner_importance
from ._methods.off_support import off_support
from ._methods.oob import oob_importance
from ._methods.plot_clusters import plot_clusters
from ._methods.plot_comparison import plot_comparison
from ._methods.relearning import refit_importance
from ._methods.reliance import reliance_range
from ._methods.report import report
from ._methods.rows import row_importance
from ._methods.screen import screen
from ._methods.segments import segment_importance
from ._methods.selector import PermutationSelector
from ._methods.sensitivity import sensitivity
from ._methods.shapley import shapley_importance
from ._results.bootstrap import Bootstrap
from ._results.conditional import ConditionalImportance
from ._results.drift import Drift
from ._results.elimination import Elimination
from ._results.importance import Importance
from ._results.interactions import Interactions
from ._results.loading import KINDS as _KINDS
from ._results.loading import load
from ._results.old_pickles import register_old_addresses as _register_old_addresses
from ._results.refit import RefitImportance
from ._results.reliance import RelianceRange
from ._results.report import Report
from ._results.screening import Screening
from ._results.segments import Segments
from ._results.shapley import ShapleyImportance

__all__ = [
    "Bootstrap",
    "ConditionalImportance",
    "Drift",
    "Elimination",
    "Importance",
    "Interactions",
    "PermutationEliminator",
    "PermutationSelector",
    "RefitImportance",
    "RelianceRange",
    "Report",
    "Screening",
    "Segments",
    "ShapleyImportance",
    "__version__",
    "along",
    "cluster_features",
    "conditional_importance",
    "cv_importance",
    "drift",
    "importance",
    "interactions",
    "learner_importance",
    "load",
    "off_support",
    "oob_importance",
    "permutation_importance",
    "plot_clusters",
    "plot_comparison",
    "refit_importance",
    "reliance_range",
    "report",
    "row_importance",
    "screen",
    "segment_importance",
    "sensitivity",
    "shapley_importance",
]

# A pickle names its class by this address, which stays when private modules move.
for _public in (*_KINDS.values(), PermutationEliminator, PermutationSelector):
    _public.__module__ = __name__
_register_old_addresses()
