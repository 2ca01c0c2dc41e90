"""Fast permutation feature importance, with intervals that hold."""

from ._core import VERSION as __version__
from ._methods.drop_in import permutation_importance
from ._methods.importance import importance
from ._results.bootstrap import Bootstrap
from ._results.importance import Importance

__all__ = ["Bootstrap", "Importance", "__version__", "importance", "permutation_importance"]
