"""Opens the pickles of format version 1, which held private classes and their attributes.

Pickle finds a class by its module and name. Each private class of that time gets a stand-in under
its old address, which only collects the attributes. Those were the keys of a version 1 file, but
for leading underscores.
"""

import sys
from types import ModuleType
from typing import Any

import numpy as np

_PRIVATE_CLASSES = {
    "base": ["Record"],
    "conditional": ["Conditioning"],
    "drift": ["Estimates"],
    "findings": ["Findings", "Measurement"],
    "refit": ["Refits"],
    "report": ["Constant", "Training"],
    "screening": ["Rule"],
    "subject": ["Subject"],
}
_NO_RECORD: dict[str, Any] = {"created": None, "versions": {}, "metadata": {}}


class _StandIn:
    pass


def register_old_addresses() -> None:
    """Call this once all results are imported. A class that still has the name serves as it is."""
    for module_name, names in _PRIVATE_CLASSES.items():
        address = f"{__package__}.{module_name}"
        module = sys.modules.setdefault(address, ModuleType(address))
        for name in names:
            vars(module).setdefault(name, _StandIn)


def version_1_fields(attributes: dict[str, Any]) -> dict[str, Any]:
    """Turn an unpickled result's attributes into the fields of a version 1 file."""
    return {"record": _NO_RECORD, **_fields(attributes)}


def _fields(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name.lstrip("_"): _plain(value) for name, value in attributes.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, float | np.floating):
        return float(value) if np.isfinite(value) else None
    if isinstance(value, np.generic):
        return value.item()
    if not hasattr(value, "__dict__"):
        return value
    # A result inside a report has been brought up to date already, and gives its own fields.
    state = value.__getstate__()
    return state if "format_version" in state else _fields(state)
