"""Fast permutation feature importance, with intervals that hold."""

from ._core import VERSION as __version__
from ._methods.cluster_features import cluster_features
from ._methods.conditional import conditional_importance
from ._methods.drop_in import permutation_importance
from ._methods.importance import importance
from ._methods.off_support import off_support
from ._methods.oob import oob_importance
from ._results.bootstrap import Bootstrap
from ._results.conditional import ConditionalImportance
from ._results.importance import Importance

__all__ = [
    "Bootstrap",
    "ConditionalImportance",
    "Importance",
    "__version__",
    "cluster_features",
    "conditional_importance",
    "importance",
    "off_support",
    "oob_importance",
    "permutation_importance",
]
