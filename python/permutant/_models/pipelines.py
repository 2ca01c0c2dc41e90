"""Transforms X once, where a pipeline's steps treat each row and each column alone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs.tables import Batch, Table, as_table
from .classes import TEXT_VECTORIZERS, is_exactly, library_of, unwrap

MIXED = -1

_ELEMENTWISE = (
    *(np.log, np.log1p, np.log2, np.log10, np.exp, np.expm1, np.sqrt, np.cbrt, np.square),
    *(np.abs, np.sign, np.negative, np.reciprocal, np.sin, np.cos, np.tanh, np.arcsinh),
)


@dataclass(frozen=True)
class Trace:
    """Where the columns that come out of some steps come from."""

    sources: NDArray[np.intp]
    """The one input column behind each output column, or `MIXED`."""
    mixed: frozenset[int] = frozenset()
    """The input columns that reach an output which is not theirs alone."""

    def then(self, later: "Trace") -> "Trace":
        sources = np.where(later.sources == MIXED, MIXED, self.sources[later.sources])
        mixed = self.mixed | set(self.sources[list(later.mixed)].tolist())
        return Trace(sources, mixed - {MIXED})


@dataclass(frozen=True)
class Peeled:
    """The last step of a pipeline, with the input that it gets."""

    estimator: Any
    table: Table
    derived: list[list[int] | None]
    """The columns of `table` that each raw column gives, or None if a step mixes it."""
    steps: tuple[Any, ...] = ()

    def columns_of(self, raw: Iterable[int]) -> list[int] | None:
        parts = [self.derived[column] for column in raw]
        return None if None in parts else sorted(at for part in parts for at in part or ())


def is_pipeline(model: Any) -> bool:
    return any(is_exactly(model, library, ("Pipeline",)) for library in ("sklearn", "imblearn"))


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """Return the steps that transform X for a prediction, and the estimator that gets it."""
    steps: list[Any] = []
    estimator = unwrap(model)
    while is_pipeline(estimator):
        own = [step for _, step in estimator.steps[:-1] if _is_active(step)]
        if library_of(estimator) == "imblearn":
            # Its samplers run only in a fit.
            own = [step for step in own if not hasattr(step, "fit_resample")]
        steps, estimator = steps + own, unwrap(estimator.steps[-1][1])
    return steps, estimator


def transform(steps: list[Any], values: Any) -> Any:
    for step in steps:
        values = step.transform(values)
    return values


def count_traced(steps: list[Any], table: Table) -> int:
    """Return how many of the first steps keep every column apart."""
    trace = _fitted_columns(steps, table)
    for count, step in enumerate(steps):
        later = _trace(step, len(trace.sources))
        if later is None or (trace := trace.then(later)).mixed:
            return count
    return len(steps)


def peel(model: Any, table: Table) -> Peeled | None:
    """Return None unless the model is a pipeline that keeps at least one column apart."""
    if not is_pipeline(unwrap(model)) or table.n_axes != 2:
        return None
    return peel_steps(*split_pipeline(model), table)


def peel_steps(steps: list[Any], estimator: Any, table: Table) -> Peeled | None:
    fitted = _fitted_columns(steps, table)
    if (trace := _trace_steps(steps, len(fitted.sources))) is None:
        return None
    trace = fitted.then(trace)
    if len(trace.mixed) == table.n_columns:
        return None
    inner = table
    if steps:
        # Some steps select by name and others go by position. In the fitted order both are right.
        is_moved = MIXED not in fitted.sources and (np.diff(fitted.sources) < 0).any()
        ordered = table.with_columns(fitted.sources) if is_moved else table
        inner = as_table(transform(steps, ordered.build(Batch.untouched(table.all_rows))))
    if inner.n_columns != len(trace.sources) or inner.n_rows != table.n_rows:
        return None
    columns: list[list[int]] = [[] for _ in range(table.n_columns + 1)]
    for position, source in enumerate(trace.sources.tolist()):
        columns[source].append(position)
    derived = [None if raw in trace.mixed else columns[raw] for raw in range(table.n_columns)]
    return Peeled(estimator, inner, derived, tuple(steps))


def _fitted_columns(steps: list[Any], table: Table) -> Trace:
    """Find in X the columns that the steps were fitted on. A first step may select by name."""
    names = getattr(steps[0], "feature_names_in_", None) if steps else None
    position = {label: at for at, label in enumerate(table.labels or ())}
    if names is None or len(position) < table.n_columns:
        return Trace(np.arange(table.n_columns))
    return Trace(np.array([position.get(name, MIXED) for name in names], dtype=np.intp))


def _is_active(step: Any) -> bool:
    return step is not None and not isinstance(step, str)


def _trace(step: Any, n_inputs: int) -> Trace | None:
    """Return None for a step that mixes columns or is not known."""
    if not _is_active(step):
        return Trace(np.arange(n_inputs))
    step = unwrap(step)
    if not any(is_exactly(step, library, _TRACERS) for library in ("sklearn", "permutant")):
        return None
    if getattr(step, "n_features_in_", n_inputs) != n_inputs:
        return None
    try:
        trace = _TRACERS[type(step).__name__](step, np.arange(n_inputs))
    except AttributeError:
        # It is not fitted, or a private field has moved.
        return None
    return Trace(np.asarray(trace, dtype=np.intp)) if isinstance(trace, np.ndarray) else trace


def _trace_steps(steps: Iterable[Any], n_inputs: int) -> Trace | None:
    trace = Trace(np.arange(n_inputs))
    for step in steps:
        if (later := _trace(step, len(trace.sources))) is None:
            return None
        trace = trace.then(later)
    return trace


def _side_by_side(traces: list[Trace]) -> Trace:
    sources = np.concatenate([np.empty(0, np.intp), *(trace.sources for trace in traces)])
    return Trace(sources, frozenset().union(*(trace.mixed for trace in traces)))


def _trace_branches(transformer: Any, _: NDArray[np.intp]) -> Trace:
    traces = []
    for name, branch, _columns in transformer.transformers_:
        outputs = transformer.output_indices_[name]
        if width := outputs.stop - outputs.start:
            chosen = Trace(np.array(transformer._transformer_to_input_indices[name], dtype=np.intp))
            inner = _trace(branch, len(chosen.sources))
            if inner is None or len(inner.sources) != width:
                inner = Trace(np.full(width, MIXED), frozenset(range(len(chosen.sources))))
            traces.append(chosen.then(inner))
    return _side_by_side(traces)


def _trace_union(union: Any, inputs: NDArray[np.intp]) -> Trace | None:
    traces = [_trace(part, len(inputs)) for _, part in union.transformer_list if part != "drop"]
    known = [trace for trace in traces if trace is not None]
    return _side_by_side(known) if len(known) == len(traces) else None


def _trace_imputer(imputer: Any, inputs: NDArray[np.intp]) -> NDArray[np.intp]:
    # A column that was all missing in training has no statistic, and is dropped.
    has_value = imputer.statistics_ == imputer.statistics_
    kept = inputs if imputer.keep_empty_features else inputs[has_value]
    return np.concatenate([kept, imputer.indicator_.features_]) if imputer.add_indicator else kept


def _trace_function(step: Any, inputs: NDArray[np.intp]) -> NDArray[np.intp] | None:
    known = step.func is None or any(step.func is each for each in _ELEMENTWISE)
    return inputs if known and not step.kw_args else None


def _trace_text(step: Any, inputs: NDArray[np.intp]) -> NDArray[np.intp] | None:
    width = step.n_features if hasattr(step, "n_features") else len(step.vocabulary_)
    return inputs.repeat(width) if len(inputs) == 1 else None


_TRACERS: dict[str, Callable[[Any, NDArray[np.intp]], Trace | NDArray[np.intp] | None]] = {
    **dict.fromkeys(
        (
            *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Binarizer"),
            *("PowerTransformer", "QuantileTransformer", "OrdinalEncoder"),
        ),
        lambda _, inputs: inputs,
    ),
    **dict.fromkeys(
        (
            *("VarianceThreshold", "SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr"),
            *("SelectFwe", "GenericUnivariateSelect", "SelectFromModel", "RFE", "RFECV"),
            *("SequentialFeatureSelector", "PermutationSelector"),
        ),
        lambda step, inputs: inputs[step.get_support()],
    ),
    **dict.fromkeys(TEXT_VECTORIZERS, _trace_text),
    "OneHotEncoder": lambda step, inputs: inputs.repeat(step._n_features_outs),
    "KBinsDiscretizer": lambda step, inputs: inputs.repeat(
        1 if step.encode == "ordinal" else step.n_bins_
    ),
    "SplineTransformer": lambda step, inputs: inputs.repeat(step.n_features_out_ // len(inputs)),
    "TargetEncoder": lambda step, inputs: inputs.repeat(len(step.encodings_) // len(inputs)),
    "MissingIndicator": lambda step, inputs: inputs[step.features_],
    "SimpleImputer": _trace_imputer,
    "FunctionTransformer": _trace_function,
    "Pipeline": lambda step, inputs: _trace_steps((each for _, each in step.steps), len(inputs)),
    "ColumnTransformer": _trace_branches,
    "FeatureUnion": _trace_union,
}
