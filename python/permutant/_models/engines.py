"""Chooses the engine for each feature. A model is read and checked only once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from .._compat import cached_property
from .._inputs.tables import Batch, Table
from .._inputs.tables.base import Rows
from .._threads import Threads
from .agreement import Shortcut, agrees, rows_with_rare_values
from .callback import prepare_callback
from .classes import unwrap
from .members.checking import Exactness, reproduces
from .members.hashing import with_steps
from .members.in_python import prepare_mixed
from .members.reading import Reading, not_reproduced
from .model import Model
from .native import Unsupported
from .outputs import Channels, Outputs, Response
from .pipelines import Peeled, peel
from .predictor import Predictor, without_swaps


@dataclass(frozen=True)
class Needs:
    """What the metrics ask of an engine."""

    responses: Sequence[Response]
    sees_ties: bool
    """Whether a score may jump when a prediction moves by one rounding step."""
    sees_tails: bool
    """Whether a score depends on how close to zero or one a probability is."""


@dataclass(frozen=True)
class EngineUsed:
    """What evaluated the final model."""

    name: str
    reason: str
    model_hash: str | None = None


@dataclass(frozen=True)
class Route:
    """A predictor, and the features that it serves."""

    predictor: Predictor
    features: list[int]
    column_sets: list[list[int]]
    """Each of those features' columns, as the predictor counts them."""


@dataclass(frozen=True)
class Choice:
    engine: EngineUsed
    routes: list[Route]
    peeled: Peeled | None = None
    """What the first route evaluates, if a pipeline's steps ran once."""


@dataclass(frozen=True)
class _Best:
    """The best predictor that passed its check. Its reason still lacks the end of the sentence."""

    predictor: Predictor
    engine: EngineUsed
    peeled: Peeled | None


class Engines:
    """The ways to evaluate one model on one table. Each is prepared when it is first needed."""

    def __init__(
        self, model: Model, table: Table, needs: Needs, wanted: str, threads: Threads
    ) -> None:
        self._model, self._table, self.needs = model, table, needs
        self._wanted, self._threads = wanted, threads
        self.outputs = Outputs(needs.responses)
        self._best: dict[bool, _Best] = {}

    def choose(self, column_sets: Sequence[list[int]]) -> Choice:
        """Take a native engine if one serves the model and agrees with it, else the callback."""
        features = list(range(len(column_sets)))
        if not any(column_sets):
            engine = EngineUsed("callback", "each model predicts once, by itself.")
            return Choice(engine, [Route(self.unswapped, features, list(column_sets))])
        peeled = self._peeled
        derived = [peeled.columns_of(each) if peeled else None for each in column_sets]
        best = self._best_predictor(peels=any(each is not None for each in derived))
        routes, note = [Route(best.predictor, features, list(column_sets))], ""
        if best.peeled:
            apart = {at: columns for at, columns in enumerate(derived) if columns is not None}
            routes = [Route(best.predictor, list(apart), list(apart.values()))]
            note = "; the pipeline's steps ran once"
            if mixed := [at for at in features if at not in apart]:
                routes.append(Route(self._for_mixed, mixed, [column_sets[at] for at in mixed]))
                note += f", but on every pass for {len(mixed)} of the features, which a step mixes"
        engine = EngineUsed(
            best.engine.name, f"{best.engine.reason}{note}.", best.engine.model_hash
        )
        return Choice(engine, routes, best.peeled)

    @cached_property
    def unswapped(self) -> Predictor:
        """The model's own predictions, for which it need not be read."""
        batch = Batch.untouched(self._table.all_rows)
        return without_swaps(self.outputs.predict(self._model, self._table, batch))

    @cached_property
    def _peeled(self) -> Peeled | None:
        return peel(self._model.given, self._table)

    @cached_property
    def _callback(self) -> Predictor:
        sees_ties = self.needs.sees_ties
        return prepare_callback(self._model, self._table, self.outputs, sees_ties=sees_ties)

    @cached_property
    def _for_mixed(self) -> Predictor:
        """What serves the features that a step mixes, whichever engine serves the others."""
        if self._wanted != "callback":
            with suppress(Unsupported):
                return self._read_natively(None).predictor
        return self._callback

    def _best_predictor(self, *, peels: bool) -> _Best:
        if peels not in self._best:
            self._best[peels] = self._find_best(self._peeled if peels else None)
        return self._best[peels]

    def _find_best(self, peeled: Peeled | None) -> _Best:
        why = "engine='callback' was asked for"
        if self._wanted != "callback":
            try:
                return self._read_natively(peeled)
            except Unsupported as unsupported:
                why = str(unsupported)
            if self._wanted != "auto":
                raise ValueError(f"engine={self._wanted!r} cannot serve this model: {why}.")
        if peeled and (predictor := self._call_last_step(peeled)):
            return _Best(predictor, EngineUsed("callback", f"{why}; passes are stacked"), peeled)
        how = "passes are stacked"
        if not self._callback.is_stacked:
            how = "each call gets one whole pass, as predictions depend on other rows or on chance"
        return _Best(self._callback, EngineUsed("callback", f"{why}; {how}"), None)

    def _read_natively(self, peeled: Peeled | None) -> _Best:
        estimator = peeled.estimator if peeled else unwrap(self._model.given)
        table, name = peeled.table if peeled else self._table, type(estimator).__name__
        responses, exactness = self.outputs.responses, self._exactness
        if table.n_axes != 2:
            raise Unsupported("X has more than two axes")
        if any(response.reading == "logits" for response in responses):
            raise Unsupported(f"the default metric transforms the output of {name}")
        reading = Reading.of(table, self._wanted, exactness, self._threads.for_rust())
        node = reading.read(estimator, table, responses)
        if not reproduces(node, self._model, self._table, self.outputs, exactness, peeled):
            raise not_reproduced(estimator)
        makeup, sees_ties = node.makeup, exactness.sees_ties
        if node.native:
            predictor, how = Predictor(node.native, node.baseline), "natively"
        elif mixed := prepare_mixed(
            node, Model(estimator), table, self.outputs, sees_ties=sees_ties
        ):
            predictor, how = mixed, "natively in part"
        else:
            raise Unsupported(f"the parts of {name} that run in Python need whole passes")
        checked = f"{name} is evaluated {how}, and agreed with its own predictions on a sample"
        model_hash = with_steps(makeup.model_hash, peeled.steps if peeled else ())
        used = EngineUsed(makeup.engine, "; ".join([checked, *makeup.in_python]), model_hash)
        return _Best(predictor, used, peeled)

    def _call_last_step(self, peeled: Peeled) -> Predictor | None:
        """Return a callback to a pipeline's last step alone, if that gives the same numbers."""
        last, sees_ties = Model(peeled.estimator), self.needs.sees_ties
        predictor = prepare_callback(last, peeled.table, self.outputs, sees_ties=sees_ties)

        def predict(rows: Rows, donors: Rows, columns: list[int]) -> Channels:
            return self.outputs.predict(last, peeled.table, Batch.swapping(rows, donors, columns))

        shortcut = Shortcut(predictor.baseline, predict, rows_with_rare_values(self._table))
        is_right = predictor.is_stacked and agrees(
            shortcut,
            self._model,
            self._table,
            peeled,
            self.outputs,
            sees_tails=self._exactness.sees_tails,
            sees_ranks=self._exactness.sees_ranks,
        )
        return predictor if is_right else None

    @cached_property
    def _exactness(self) -> Exactness:
        needs = self.needs
        # Metrics of `predict` compare it with y, and those of scores compare rows with each other.
        has_scores = any(response.method != "predict" for response in needs.responses)
        return Exactness(needs.sees_ties, needs.sees_tails, needs.sees_ties and has_scores)
