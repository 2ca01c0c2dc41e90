"""The versions of the installed libraries, for tests of what only some releases have."""

from importlib import import_module

import pytest


def is_at_least(library, version):
    """Compare the major and minor version, as in `is_at_least("sklearn", (1, 6))`."""
    major, minor = import_module(library).__version__.split(".")[:2]
    return (int(major), int(minor)) >= version


def needs(library, version, feature):
    """Return a mark that skips a test on releases that lack the feature."""
    reason = f"{library} has {feature} from {version[0]}.{version[1]} on"
    return pytest.mark.skipif(not is_at_least(library, version), reason=reason)


MAX_ERROR = "neg_max_error" if is_at_least("sklearn", (1, 6)) else "max_error"
HAS_MULTICLASS_BRIER = is_at_least("sklearn", (1, 7))
needs_multiclass_brier = needs("sklearn", (1, 7), "the Brier score of three or more classes")
