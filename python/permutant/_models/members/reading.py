"""Reads a model of any depth into nodes. Each member takes the best engine that it can."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ... import _core
from ..._compat import check_array_with_missing
from ..._core import Step
from ..._inputs.tables import Batch, Table, as_table
from ..._threads import limit_openmp
from ..classes import is_exactly, unwrap
from ..model import Model
from ..native import Chain, Setup, Unsupported
from ..outputs import Channels, Outputs, Response
from ..pipelines import count_traced, is_pipeline, peel_steps, split_pipeline, transform
from ..readers import find_reader
from . import calibration, ensembles, target_transforms
from .checking import Exactness, reproduces
from .folding import fold
from .hashing import digest
from .heads import Head, HeadReader, Input
from .in_python import called, count_rows_that_fit, with_final_stage
from .nodes import Makeup, Node, Placed, behind_steps, join, spans_of
from .thresholds import labels_at
from .untraced import UntracedSteps

_HEADS: dict[str, dict[str, HeadReader]] = {
    "sklearn": {**calibration.HEADS, **ensembles.HEADS, **target_transforms.HEADS},
    "imblearn": ensembles.IMBALANCED_HEADS,
}
# For fewer new rows, the model's own call takes less time than reading it again.
_WORTH_READING_ROWS = 1500
_CHECKED_NEW_ROWS = 32
_MIXES_COLUMNS = "a step of the pipeline mixes the columns, or is not known"
# The own call of such a model costs no more than finding out what untraced steps changed.
_QUICK_TO_CALL = frozenset({"linear", "network"})
_MEMBER_BYTES = _core.Budget.MEMBER_COLUMNS


@dataclass
class _Room:
    """The bytes that are left for the members' own copies of their columns."""

    n_bytes: float


@dataclass(frozen=True)
class Reading:
    """Turns a model on a table into a node, or raises `Unsupported` if none of it can be read."""

    wanted: str
    """The argument `engine`."""
    exactness: Exactness
    context: _core.Context
    room: _Room

    @classmethod
    def of(
        cls, table: Table, wanted: str, exactness: Exactness, context: _core.Context
    ) -> "Reading":
        room = _Room(table.n_rows * table.row_bytes + _MEMBER_BYTES)
        return cls(wanted, exactness, context, room)

    def read(self, model: Any, table: Table, responses: Sequence[Response]) -> Node:
        """`responses` must be in the order that `Outputs` gives them."""
        model = unwrap(model)
        if is_pipeline(model):
            return self._read_pipeline(model, table, responses)
        try:
            return self._read_alone(model, table, responses)
        except Unsupported:
            # Bagged trees have a reader of their own, and all other bagging has a head.
            if (read_head := _find_head_reader(model)) is None:
                raise
        with _explaining(model):
            heads = [read_head(model, each, self.exactness.sees_ties) for each in responses]
        return self._read_wrapper(type(model).__name__, heads, table, responses)

    def _read_alone(self, model: Any, table: Table, responses: Sequence[Response]) -> Node:
        engine, read = find_reader(model)
        if self.wanted not in ("auto", engine):
            raise Unsupported(f"{type(model).__name__} runs on engine={engine!r}")
        with _explaining(model):
            read_model = read(model, table, responses)
            if read_model.drawback and self.wanted == "auto":
                raise Unsupported(f"the callback is faster where {read_model.drawback}")
            head = [read_model.chain_for(response) for response in responses]
            keep_ties = self.exactness.sees_ties
            setup = Setup(table.n_rows, read_model.chunks, head, keep_ties, self.context)
            native = read_model.build(setup)
        makeup = Makeup(
            frozenset({engine}),
            model_hash=model_hash(native),
            float32=read_model.float32,
            rounds_differently=engine != "trees" or read_model.rounds_differently,
        )
        node = Node.of_native(native, makeup, self.context)
        # Trees keep four bytes of a value, and each engine its scores and its predictions.
        column_bytes = table.n_rows * table.row_bytes
        if engine == "trees":
            column_bytes = min(column_bytes, 4 * table.n_rows * table.n_columns)
        self.room.n_bytes -= column_bytes + read_model.copied_bytes + 3 * node.baseline.nbytes
        return node

    def _read_pipeline(self, model: Any, table: Table, responses: Sequence[Response]) -> Node:
        with _explaining(model):
            steps, final = fold(*split_pipeline(model))
        if not steps:
            return self.read(final, table, responses)
        n_traced = count_traced(steps, table)
        traced, untraced = steps[:n_traced], steps[n_traced:]
        if untraced and not _find_head_reader(final) and find_reader(final)[0] in _QUICK_TO_CALL:
            raise Unsupported(_MIXES_COLUMNS)
        if not (peeled := peel_steps(traced, final, table) if traced else None):
            return self._read_behind_untraced(steps, final, table, responses)
        if untraced:
            node = self._read_behind_untraced(untraced, final, peeled.table, responses)
        else:
            node = self.read(final, peeled.table, responses)
        derived = [columns or [] for columns in peeled.derived]
        return behind_steps(Placed(node, derived), traced, self.context)

    def _read_behind_untraced(
        self, steps: list[Any], final: Any, table: Table, responses: Sequence[Response]
    ) -> Node:
        started = time.perf_counter()
        values = transform(steps, table.build(Batch.untouched(table.all_rows)))
        seconds = time.perf_counter() - started
        with _explaining(final):
            output = as_table(values)
        if output.n_rows != table.n_rows or output.n_axes != 2:
            raise Unsupported("the steps of the pipeline do not give a row of numbers for each row")
        member = self.read(final, output, responses)
        if member.makeup.engines <= _QUICK_TO_CALL:
            raise Unsupported(_MIXES_COLUMNS)
        if not reproduces(member, Model(final), output, Outputs(responses), self.exactness):
            raise not_reproduced(final)
        predict_new = partial(self._predict_new_rows, final, responses)
        untraced = UntracedSteps(partial(transform, steps), table, output, member, predict_new)
        in_python = Makeup(
            in_python=("steps that cannot be traced run on every pass",),
            pass_seconds=seconds,
            batch_rows=count_rows_that_fit(max(table.row_bytes, output.row_bytes)),
        )
        makeup = Makeup.of_all([member.makeup, in_python])
        return Node(untraced.predict, member.baseline, member.widths, makeup)

    def _predict_new_rows(
        self, model: Any, responses: Sequence[Response], table: Table
    ) -> Channels:
        """Predict rows that no engine has seen, natively if a sample of them agrees."""
        outputs = Outputs(responses)
        call = partial(outputs.predict, Model(model), table)
        # Where ties count, all rows must be rounded in one way.
        if table.n_rows < _WORTH_READING_ROWS and not self.exactness.sees_ties:
            return call(Batch.untouched(table.all_rows))
        try:
            reading = Reading.of(table, self.wanted, self.exactness, self.context)
            node = reading.read(model, table, responses)
        except Unsupported:
            return call(Batch.untouched(table.all_rows))
        rows = np.array([0, *node.makeup.unusual_rows(_CHECKED_NEW_ROWS)])
        with limit_openmp(1):
            expected = call(Batch.untouched(rows))
        agrees = np.isfinite(node.baseline).all() and outputs.agree(
            node.baseline[:, rows],
            expected,
            typical=node.baseline,
            float32=node.makeup.float32,
            sees_tails=self.exactness.sees_tails,
        )
        return node.baseline if agrees else call(Batch.untouched(table.all_rows))

    def _read_wrapper(
        self, name: str, heads: list[Head], table: Table, responses: Sequence[Response]
    ) -> Node:
        sees_ties = self.exactness.sees_ties or any(head.may_jump for head in heads)
        reading = replace(self, exactness=replace(self.exactness, sees_ties=sees_ties))
        inputs = [each for head in heads for each in head.inputs]
        members, span_of = reading._read_members(inputs, table)
        chains: list[Chain] = []
        for head in heads:
            spans = [span_of[_key(each), each.response] for each in head.inputs]
            branches = [(*span, each.chain) for span, each in zip(spans, head.inputs, strict=True)]
            chains.append((Step.branches(branches), *head.chain))
            if head.threshold:
                (only,) = members
                scores, is_single = only.node.baseline[spans[0][0]], only.node.makeup.float32
                chains[-1] += labels_at(head.threshold, head.inputs[0], table, scores, is_single)
        node = join(members, chains, table.n_columns, self.context)
        makeup = node.makeup
        recipe = [([each[2:] for each in h.inputs], h.chain, h.threshold) for h in heads]
        makeup = replace(
            makeup,
            model_hash=makeup.model_hash and digest([name, makeup.model_hash, recipe]),
            rounds_differently=makeup.rounds_differently or heads[0].rounds_differently,
        )
        node = replace(node, makeup=makeup)
        if heads[0].final is None:
            return node
        return with_final_stage(node, heads, table, responses, self._predict_new_rows)

    def _read_members(
        self, inputs: list[Input], table: Table
    ) -> tuple[list[Placed], dict[tuple[Any, Response], tuple[int, int]]]:
        """Read each member once. Return them, and where each response lies among all channels."""
        asked: dict[Any, list[Input]] = {}
        for each in inputs:
            asked.setdefault(_key(each), []).append(each)
        responses = {
            key: Outputs(each.response for each in own).responses for key, own in asked.items()
        }
        read: dict[Any, Placed] = {}
        refused: dict[Any, Unsupported] = {}
        array = None
        for key, (first, *_) in asked.items():
            try:
                if self.room.n_bytes <= 0:
                    raise Unsupported("the columns of all its members would take too much memory")
                if first.columns is None:
                    read[key] = Placed(self.read(first.member, table, responses[key]))
                else:
                    array = array or _as_array(table)
                    read[key] = self._read_on_columns(first, array, responses[key])
            except Unsupported as unsupported:
                if self.wanted != "auto" or first.columns is not None:
                    raise
                refused[key] = unsupported
        if not read:
            raise next(iter(refused.values()))
        for key, why in refused.items():
            read[key] = Placed(called(asked[key][0].member, table, responses[key], why))
        members = [read[key] for key in asked]
        places = [(key, response) for key in asked for response in responses[key]]
        spans = spans_of([width for member in members for width in member.node.widths])
        return members, dict(zip(places, spans, strict=True))

    def _read_on_columns(self, asked: Input, array: Table, responses: list[Response]) -> Placed:
        assert asked.columns is not None
        if np.array_equal(asked.columns, np.arange(array.n_columns)):
            return Placed(self.read(asked.member, array, responses))
        derived: list[list[int]] = [[] for _ in range(array.n_columns)]
        for position, column in enumerate(asked.columns.tolist()):
            derived[column].append(position)
        node = self.read(asked.member, array.with_columns(asked.columns), responses)
        return Placed(node, derived)


def model_hash(native: _core.Native) -> str:
    return f"{native.fingerprint():016x}"


def not_reproduced(model: Any) -> Unsupported:
    name = type(model).__name__
    return Unsupported(f"the native reading of {name} did not reproduce its predictions")


@contextmanager
def _explaining(model: Any) -> Iterator[None]:
    name = type(model).__name__
    try:
        yield
    except Unsupported as unsupported:
        raise Unsupported(f"{name} is not read natively, as {unsupported}") from None
    except (ValueError, TypeError, AttributeError, LookupError, OSError) as error:
        # A changed format, or input that is not numbers. The model raises its own error next.
        raise Unsupported(f"{name} could not be read with this X ({error})") from None


def _find_head_reader(model: Any) -> HeadReader | None:
    for library, readers in _HEADS.items():
        if is_exactly(model, library, readers):
            return readers[type(model).__name__]
    return None


def _key(asked: Input) -> tuple[int, bytes | None]:
    """Tell members apart. Bagging may use one frozen model on several sets of columns."""
    return id(asked.member), None if asked.columns is None else asked.columns.tobytes()


def _as_array(table: Table) -> Table:
    try:
        return as_table(check_array_with_missing(table.data, accept_sparse=True, dtype=None))
    except (TypeError, ValueError):
        raise Unsupported("X cannot be made an array") from None
