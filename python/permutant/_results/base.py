"""What every result offers."""

import copy
import platform
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import narwhals.stable.v2 as nw

from .. import _core
from .._inputs.arguments import check_choice
from .display import Sheet

_LIBRARIES = ("numpy", "scipy", "sklearn", "pandas", "polars", "lightgbm", "xgboost", "catboost")


@dataclass(frozen=True)
class Record:
    """When and with what a result was made, and what its user said of it."""

    created: str | None
    versions: dict[str, str]
    metadata: dict[str, Any]

    @classmethod
    def now(cls) -> "Record":
        versions = {"permutant": _core.VERSION, "python": platform.python_version()}
        for name in _LIBRARIES:
            if version := getattr(sys.modules.get(name), "__version__", None):
                versions[name] = str(version)
        return cls(datetime.now(UTC).isoformat(timespec="seconds"), versions, {})


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    """The members that all results share. None holds the model or the data."""

    _record: Record = field(default_factory=Record.now, kw_only=True)

    @property
    def created(self) -> str | None:
        """When the result was computed, in ISO 8601 and UTC."""
        return self._record.created

    @property
    def versions(self) -> dict[str, str]:
        """The versions of permutant, Python and the libraries that were in use."""
        return dict(self._record.versions)

    @property
    def metadata(self) -> dict[str, Any]:
        """What `save` was given, for a result that `load` returned."""
        return copy.deepcopy(self._record.metadata)

    def to_frame(self, backend: Literal["pandas", "polars", "pyarrow"] = "pandas") -> Any:
        """Return the numbers as a table with one row for each feature.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, default="pandas"
            The library of the frame, which must be installed.

        Returns
        -------
        DataFrame
        """
        check_choice("backend", backend, ("pandas", "polars", "pyarrow"))
        return nw.from_dict(self._columns(), backend=backend).to_native()

    def __repr__(self) -> str:
        return self._sheet().text()

    def _repr_html_(self) -> str:
        return self._sheet().html()

    @abstractmethod
    def _columns(self) -> dict[str, Any]: ...

    @abstractmethod
    def _sheet(self) -> Sheet: ...


# A pickle need not hold a record.
Result._record = Record(None, {}, {})
