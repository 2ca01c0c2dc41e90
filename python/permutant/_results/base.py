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
from .._plots.charts import draw_chart
from .chart import Chart
from .codec import encode
from .display import MOST_ROWS, Sheet
from .files import FilePath, check_metadata, write_document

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

    def plot(
        self, ax: Any = None, *, kind: Literal["interval", "box"] = "interval", top: int = MOST_ROWS
    ) -> Any:
        """Draw the features from the most important down, with the question as the caption.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, that of a new figure.
        kind : {"interval", "box"}, default="interval"
            Points with their intervals, or box plots of the repeats.
        top : int, default=30
            The most features to show.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return draw_chart(self._chart(), ax, kind, top)

    def save(self, path: FilePath, metadata: dict[str, Any] | None = None) -> None:
        """Write the result as JSON that `load` reads. A failed save leaves an old file whole.

        Parameters
        ----------
        path : str or path-like
        metadata : dict, optional
            Anything of your own that JSON can hold, such as a model version.
        """
        contents = encode(self)
        if metadata is not None:
            contents["record"]["metadata"] = check_metadata(metadata)
        table = encode(self._columns())
        write_document(path, {"kind": type(self).__name__, "table": table, **contents})

    def __repr__(self) -> str:
        return self._sheet().text()

    def _repr_html_(self) -> str:
        return self._sheet().html()

    @abstractmethod
    def _columns(self) -> dict[str, Any]: ...

    @abstractmethod
    def _sheet(self) -> Sheet: ...

    @abstractmethod
    def _chart(self) -> Chart: ...


# A pickle need not hold a record.
Result._record = Record(None, {}, {})
