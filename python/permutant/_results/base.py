"""What every result offers."""

import copy
import platform
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal, Self, TypeVar

import narwhals.stable.v2 as nw

from .. import _core
from .._display.chart import Chart
from .._display.figures import draw_chart
from .._display.sheets import MOST_ROWS, Sheet
from .._inputs.arguments import check_choice
from .._stats.intervals import Floats
from .files import FilePath, check_metadata, write_document
from .flat import flatten
from .old_pickles import version_1_fields
from .schema import common
from .schema.common import FORMAT_VERSION, Document, as_fields, validate
from .schema.migrations import upgrade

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
    """The members that all results share. None holds the model or the data.

    A subclass gives its table, sheet and chart, and turns itself into its `_schema` and back. That
    one description serves both files and pickles.
    """

    _schema: ClassVar[type[Document]]
    _naming_columns: ClassVar[tuple[str, ...]] = ("feature",)
    """The columns of the table that tell its rows apart."""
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

    def to_dict(self) -> dict[str, float]:
        """Return the numbers flat, as `mlflow.log_metrics` and `wandb.log` take them.

        Returns
        -------
        dict of str to float
            Each number of `to_frame` under a key such as `importance__age`, and those about the
            whole result, such as `baseline_score`. Yes is 1 and no is 0. Text, and numbers that
            are not finite, are left out. Keys hold only ASCII letters, digits and underscores: a
            space becomes an underscore, and a name with any other character, or with more than
            80, ends in a checksum that is the same in every run.
        """
        return flatten(self._totals(), self._columns(), self._naming_columns)

    def plot(
        self, ax: Any = None, *, kind: Literal["interval", "box"] = "interval", top: int = MOST_ROWS
    ) -> Any:
        """Draw the features from the most important down, with the question as the caption.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, that of a new figure. Give a figure of several plots
            `layout="constrained"`, which leaves room for the names and the caption.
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
        fields = as_fields(document_of(self))
        if metadata is not None:
            fields["record"]["metadata"] = check_metadata(metadata)
        write_document(path, {"kind": type(self).__name__, "table": self._columns(), **fields})

    def __getstate__(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **as_fields(document_of(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.get("format_version", 1)
        if version > FORMAT_VERSION:
            raise ValueError(f"This pickle has the newer format {version}. Upgrade permutant.")
        fields = version_1_fields(state) if version == 1 else state
        vars(self).update(vars(restore(type(self), fields, version)))

    def __repr__(self) -> str:
        return self._sheet().text()

    def _repr_html_(self) -> str:
        return self._sheet().html()

    def _totals(self) -> dict[str, float]:
        """Return the numbers for `to_dict` that belong to no row of the table."""
        return {}

    @abstractmethod
    def _columns(self) -> dict[str, Any]: ...

    @abstractmethod
    def _sheet(self) -> Sheet: ...

    @abstractmethod
    def _chart(self) -> Chart: ...

    @abstractmethod
    def _to_document(self, record: common.Record) -> Document: ...

    @classmethod
    @abstractmethod
    def _from_document(cls, document: Any) -> Self: ...


R = TypeVar("R", bound=Result)


def restore(kind: type[R], fields: dict[str, Any], version: int) -> R:
    """Make a result from the fields of any format version, or raise `Damaged`."""
    return result_of(kind, validate(upgrade(fields, version), kind._schema))


def result_of(kind: type[R], document: Document) -> R:
    saved = document.record
    record = Record(saved.created, saved.versions, saved.metadata)
    return replace(kind._from_document(document), _record=record)


def document_of(result: Result) -> Any:
    own = result._record
    record = common.Record(created=own.created, versions=own.versions, metadata=own.metadata)
    return result._to_document(record)


def columns_of(result: Result) -> dict[str, Any]:
    return result._columns()


def sheet_of(result: Result) -> Sheet:
    return result._sheet()


def chart_of(result: Result) -> Chart:
    return result._chart()


def frozen(values: Floats) -> Floats:
    """Return a view that cannot be written to, as results are immutable."""
    view = values.view()
    view.flags.writeable = False
    return view
