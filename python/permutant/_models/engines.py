"""Chooses the engine for each feature, and checks it against the model's own output."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._inputs.tables import Batch, Table
from .agreement import Shortcut, agrees, count_unusual_rows, rows_with_rare_values
from .callback import prepare_callback
from .classes import unwrap
from .model import Model
from .native import NativeModel, Setup, Unsupported
from .outputs import Channels, Outputs, Response
from .pipelines import Peeled, peel
from .readers import find_reader
from .threads import limit_model_threads

ENGINES = ("auto", "callback", "trees", "linear")


@dataclass(frozen=True)
class Route:
    """An engine that is ready to run, and the features that it serves."""

    features: list[int]
    columns: list[list[int]]
    """Each of those features' columns, as the engine counts them."""
    source: _core.Native | _core.Callback
    baseline: Channels
    pass_seconds: float = 0.0
    """About what one pass costs in Python."""


@dataclass(frozen=True)
class Choice:
    engine: str
    reason: str
    routes: list[Route]
    outputs: Outputs
    fingerprint: str | None = None
    peeled: Peeled | None = None
    """What the first route evaluates, if a pipeline's steps ran once."""


@dataclass(frozen=True)
class Request:
    model: Model
    table: Table
    columns: list[list[int]]
    responses: Sequence[Response]
    engine: str
    keep_ties: bool
    sees_tails: bool
    """Whether a metric depends on how close to zero or one a probability is."""
    context: _core.Context


def choose_engine(request: Request) -> Choice:
    """Return a native engine if one serves the model and agrees with it, else the callback."""
    model, table = request.model, request.table
    if not any(request.columns):
        return _baseline_choice(request)
    peeled = peel(model.given, table)
    if peeled and all(peeled.columns_of(columns) is None for columns in request.columns):
        peeled = None
    why = "engine='callback' was asked for"
    if request.engine != "callback":
        try:
            return _native_choice(request, peeled)
        except Unsupported as unsupported:
            why = str(unsupported)
            if request.engine != "auto":
                raise ValueError(
                    f"engine={request.engine!r} cannot serve this model: {why}."
                ) from None
    if peeled and (choice := _peeled_callback_choice(request, peeled, why)):
        return choice
    outputs = Outputs(request.responses)
    route, how = _callback_route(request, outputs, list(range(len(request.columns))))
    return Choice("callback", f"{why}; {how}.", [route], outputs)


def _baseline_choice(request: Request) -> Choice:
    outputs, table = Outputs(request.responses), request.table
    baseline = outputs.predict(request.model, table, Batch.untouched(table.all_rows))
    source = _core.Callback(lambda *_: baseline, table.codes, baseline, None, 0)
    route = Route(list(range(len(request.columns))), request.columns, source, baseline)
    return Choice("callback", "each model predicts once, by itself.", [route], outputs)


def _native_choice(request: Request, peeled: Peeled | None) -> Choice:
    estimator = peeled.estimator if peeled else unwrap(request.model.given)
    table, name = peeled.table if peeled else request.table, type(estimator).__name__
    engine, read = find_reader(estimator)
    if request.engine not in ("auto", engine):
        raise Unsupported(f"{name} runs on engine={engine!r}")
    if table.n_axes != 2:
        raise Unsupported("X has more than two axes")
    if any(response.reading != "as given" for response in request.responses):
        raise Unsupported(f"the default metric transforms the output of {name}")
    outputs = Outputs(request.responses)
    try:
        native_model = read(estimator, table, outputs.responses)
        native = _build(native_model, table, outputs, request)
    except Unsupported as unsupported:
        raise Unsupported(f"{name} is not read natively, as {unsupported}") from None
    except (ValueError, TypeError, AttributeError, LookupError, OSError) as error:
        # A changed format, or input that is not numbers. The model raises its own error next.
        raise Unsupported(f"{name} could not be read with this X ({error})") from None
    baseline = native.baseline()
    unusual = native.unusual_rows(count_unusual_rows(table))
    shortcut = Shortcut(baseline, native.sample, unusual, native_model.float32)
    # One thread is enough for the sample, and OpenMP's others hang after a fork.
    with limit_model_threads(1, "openmp"):
        is_right = _agrees(request, peeled, outputs, shortcut)
    if not is_right:
        raise Unsupported(f"the native reading of {name} did not reproduce its predictions")
    how = f"{name} is evaluated natively, and agreed with its own predictions on a sample"
    routes, note = _routes(request, peeled, outputs, native, baseline, 0.0)
    return Choice(engine, f"{how}{note}.", routes, outputs, f"{native.fingerprint():016x}", peeled)


def _build(model: NativeModel, table: Table, outputs: Outputs, request: Request) -> _core.Native:
    head = [model.links(response) for response in outputs.responses]
    return model.build(Setup(table.n_rows, model.slabs, head, request.keep_ties, request.context))


def _peeled_callback_choice(request: Request, peeled: Peeled, why: str) -> Choice | None:
    inner, outputs = Model(peeled.estimator, request.model.targets), Outputs(request.responses)
    callback = prepare_callback(inner, peeled.table, outputs)

    def sample(rows: np.ndarray, donors: np.ndarray, columns: list[int]) -> Channels:
        return outputs.predict(inner, peeled.table, Batch.swapping(rows, donors, columns))

    shortcut = Shortcut(callback.baseline, sample, rows_with_rare_values(request.table))
    if not callback.is_stacked or not _agrees(request, peeled, outputs, shortcut):
        return None
    routes, note = _routes(
        request, peeled, outputs, callback.source, callback.baseline, callback.pass_seconds
    )
    return Choice("callback", f"{why}; passes are stacked{note}.", routes, outputs, peeled=peeled)


def _callback_route(request: Request, outputs: Outputs, features: list[int]) -> tuple[Route, str]:
    callback = prepare_callback(request.model, request.table, outputs)
    columns = [request.columns[feature] for feature in features]
    route = Route(features, columns, callback.source, callback.baseline, callback.pass_seconds)
    if callback.is_stacked:
        return route, "passes are stacked"
    return route, "each call gets one whole pass, as predictions depend on other rows or on chance"


def _routes(
    request: Request,
    peeled: Peeled | None,
    outputs: Outputs,
    source: _core.Native | _core.Callback,
    baseline: Channels,
    pass_seconds: float,
) -> tuple[list[Route], str]:
    """Send features to `source`, but those that a pipeline mixes through the whole pipeline."""
    if peeled is None:
        return [Route(list(range(len(request.columns))), request.columns, source, baseline)], ""
    derived = {at: peeled.columns_of(columns) for at, columns in enumerate(request.columns)}
    apart = {at: columns for at, columns in derived.items() if columns is not None}
    routes = [Route(list(apart), list(apart.values()), source, baseline, pass_seconds)]
    note = "; the pipeline's steps ran once"
    if mixed := [at for at in derived if at not in apart]:
        routes.append(_callback_route(request, outputs, mixed)[0])
        note += f", but on every pass for {len(mixed)} of the features, which a step mixes"
    return routes, note


def _agrees(request: Request, peeled: Peeled | None, outputs: Outputs, shortcut: Shortcut) -> bool:
    model, table, tails = request.model, request.table, request.sees_tails
    # Metrics of a regression's `predict` compare values, and those of scores compare rows.
    ranks = request.keep_ties and any(each.method != "predict" for each in outputs.responses)
    return agrees(shortcut, model, table, peeled, outputs, sees_tails=tails, sees_ranks=ranks)
