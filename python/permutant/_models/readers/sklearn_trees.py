"""Reads scikit-learn's trees, forests, bagged trees and gradient boosting."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._core import Step
from ..._inputs.tables import SparseTable, Table
from ..classes import is_exactly
from ..native import (
    EXP,
    SIGMOID,
    SOFTMAX,
    Chain,
    Links,
    NativeModel,
    Reader,
    Unsupported,
    tree_model,
)
from ..outputs import Response


def _both_tasks(*stems: str) -> tuple[str, ...]:
    return tuple(stem + task for stem in stems for task in ("Classifier", "Regressor"))


TREES = _both_tasks("DecisionTree", "ExtraTree")
_HIST_FIELDS = {
    *("value", "count", "feature_idx", "num_threshold", "missing_go_to_left", "left", "right"),
    *("gain", "depth", "is_leaf", "bin_threshold", "is_categorical", "bitset_idx"),
}
_HIST_LINKS: dict[str, Chain] = {
    "squared_error": (),
    "absolute_error": (),
    "quantile": (),
    "poisson": EXP,
    "gamma": EXP,
}


class _Nodes(NamedTuple):
    """The `NodeArrays` of the core."""

    sizes: list[int]
    """The nodes of each tree. The arrays hold one tree after another."""
    outputs: list[int]
    """The first output that each tree adds to."""
    left: NDArray[np.int64]
    right: NDArray[np.int64]
    column: NDArray[np.int64]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.uint8]
    value: NDArray[np.float64]
    set_of_node: NDArray[np.int64] | None = None
    """Each node's row of `category_sets`, or -1 if it compares with its threshold."""
    category_sets: NDArray[np.uint32] | None = None


def check_members(members: Any, library: str = "sklearn", names: Sequence[str] = TREES) -> Any:
    """Return the members, unless one is more than a plain tree."""
    for member in members:
        if not is_exactly(member, library, names):
            raise Unsupported(f"its members are {type(member).__name__}, not plain trees")
        if getattr(member, "is_categorical_", None) is not None:
            raise Unsupported("its trees have categorical features")
    return members


def nodes_of(
    member: Any, value: NDArray[np.float64], output: int = 0, columns: Any = None
) -> _Nodes:
    """Return a tree with these values in its nodes. `columns` are its features' places in X."""
    tree = member.tree_
    column = tree.feature if columns is None else columns[tree.feature.clip(0)].astype(np.int64)
    return _Nodes(
        [tree.node_count],
        [output],
        tree.children_left,
        tree.children_right,
        column,
        tree.threshold,
        tree.missing_go_to_left,
        value,
    )


def ensemble_of(
    model: Any, members: Any, nodes: Iterator[_Nodes], intercepts: Any, width: int
) -> _core.Ensemble:
    n_nodes = sum(member.tree_.node_count for member in members)
    return _core.Ensemble.from_arrays(
        nodes, model.n_features_in_, list(intercepts), width, True, n_nodes, len(members)
    )


def _read_average(model: Any, table: Table, responses: Sequence[Response]) -> NativeModel:
    """Read a tree, a forest or bagged trees: the mean of leaves that hold every output."""
    ensemble, links = read_members(model, responses, len(getattr(model, "estimators_", [model])))
    return tree_model(ensemble, links, table.chunks())


def read_members(
    model: Any, responses: Sequence[Response], n_summed: int
) -> tuple[_core.Ensemble, Callable[[Response], Chain]]:
    """Return the trees, and the links from a sum of `n_summed` leaves to each response."""
    members = check_members(getattr(model, "estimators_", [model]))
    if getattr(model, "is_categorical_", None) is not None:
        raise Unsupported("its trees have categorical features")
    is_classifier = hasattr(model, "classes_")
    counts = (
        np.atleast_1d(model.n_classes_) if is_classifier else np.ones(members[0].n_outputs_, int)
    )
    most = int(counts.max())
    # Leaves hold `most` values for each output, of which a response may need only some.
    needs = {response: _needed_values(response, counts) for response in responses}
    kept = sorted({index for indices in needs.values() for index in indices})
    is_run = kept == list(range(kept[0], kept[-1] + 1))

    def values(member: Any) -> NDArray[np.float64]:
        value = member.tree_.value
        if value.shape[2] < most:
            # A bagged tree may have seen only some of the classes.
            value, seen = np.zeros((len(value), 1, most)), value
            value[:, :, member.classes_.astype(int)] = seen
        return value.reshape(len(value), -1)[:, slice(kept[0], kept[-1] + 1) if is_run else kept]

    def links(response: Response) -> Chain:
        if response.method not in ("predict", "predict_proba") or (
            response.is_labels and not is_classifier
        ):
            raise Unsupported(f"the metric needs a kind of {response.method} that is not native")
        chosen = [kept.index(index) for index in needs[response]]
        label = (Step.argmax(most),) if response.is_labels else ()
        mean = (Step.divide(n_summed),) if n_summed > 1 else ()
        return (Step.select(chosen), *mean, *label)

    columns = getattr(model, "estimators_features_", [None] * len(members))
    nodes = (
        nodes_of(each, values(each), 0, own) for each, own in zip(members, columns, strict=True)
    )
    return ensemble_of(model, members, nodes, [0.0] * len(kept), len(kept)), links


def _needed_values(response: Response, counts: NDArray[Any]) -> list[int]:
    firsts = np.arange(len(counts)) * counts.max()
    if response.method == "predict":
        return list(range(len(counts) * counts.max()))
    if response.positive is None:
        return [
            int(first) + at
            for first, count in zip(firsts, counts, strict=True)
            for at in range(count)
        ]
    return (firsts + response.positive % counts).tolist()


def _read_boosting(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    if model.init not in (None, "zero"):
        raise Unsupported("it has a custom init estimator")
    intercepts = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
    nodes = (
        nodes_of(member, model.learning_rate * member.tree_.value[:, 0], output)
        for (_, output), member in np.ndenumerate(model.estimators_)
    )
    ensemble = ensemble_of(model, check_members(model.estimators_.ravel()), nodes, intercepts, 1)
    if model.loss in ("squared_error", "absolute_error", "huber", "quantile"):
        links = Links(predict=())
    elif model.loss not in ("log_loss", "exponential"):
        raise Unsupported(f"its loss {model.loss!r} is unknown")
    elif len(intercepts) > 1:
        links = Links.of_classifier(len(intercepts), SOFTMAX)
    else:
        # A score of exactly zero goes to the second class.
        label: Chain = (Step.multiply(-1), Step.above(0.0), Step.multiply(-1), Step.add(1))
        scale: Chain = (Step.multiply(2),) if model.loss == "exponential" else ()
        links = Links(label, (*scale, *SIGMOID), (), n_scores=1)
    return tree_model(ensemble, links, table.chunks())


def _read_histogram_boosting(model: Any, table: Table, _: Sequence[Response]) -> NativeModel:
    intercepts = model._baseline_prediction.ravel().tolist()
    if hasattr(model, "classes_") and model.loss == "log_loss":
        links = Links.of_classifier(len(intercepts), SIGMOID if len(intercepts) == 1 else SOFTMAX)
    elif isinstance(model.loss, str) and model.loss in _HIST_LINKS:
        links = Links(predict=_HIST_LINKS[model.loss])
    else:
        raise Unsupported(f"its loss {model.loss!r} is unknown")
    trees = [(tree, output) for trees in model._predictors for output, tree in enumerate(trees)]
    record = trees[0][0].nodes.dtype
    if set(record.names) != _HIST_FIELDS:
        raise Unsupported("its nodes have unknown fields")
    records = np.frombuffer(b"".join(tree.nodes.tobytes() for tree, _ in trees), record)
    sizes = [len(tree.nodes) for tree, _ in trees]
    columns, recoded = records["feature_idx"].astype(np.int64), None
    set_of_node = category_sets = None
    if model.is_categorical_ is not None and not isinstance(table, SparseTable):
        # The trees count the categorical columns first.
        in_X = _positions_by_name(model, table)
        categorical = in_X[model.is_categorical_]
        columns = np.concatenate([categorical, in_X[~model.is_categorical_]])[columns]
        sets = [tree.raw_left_cat_bitsets for tree, _ in trees]
        first_sets = np.repeat(np.cumsum([0, *map(len, sets[:-1])]), sizes)
        set_of_node = np.where(records["is_categorical"], first_sets + records["bitset_idx"], -1)
        set_of_node, category_sets = set_of_node.astype(np.int64), np.concatenate(sets)
        encoder = model._preprocessor.named_transformers_["encoder"]
        codes = encoder.transform(table.with_columns(categorical).data)
        recoded = dict(zip(categorical.tolist(), np.asarray(codes).T, strict=True))
    nodes = _Nodes(
        sizes,
        [output for _, output in trees],
        np.where(records["is_leaf"], -1, records["left"].astype(np.int64)),
        records["right"].astype(np.int64),
        columns,
        records["num_threshold"].astype(np.float64),
        records["missing_go_to_left"].astype(np.uint8),
        records["value"].astype(np.float64)[:, np.newaxis],
        set_of_node,
        category_sets,
    )
    ensemble = _core.Ensemble.from_arrays(
        [nodes], model.n_features_in_, intercepts, 1, False, len(records), len(trees)
    )
    return tree_model(ensemble, links, table.chunks(recoded))


def _positions_by_name(model: Any, table: Table) -> NDArray[np.int64]:
    """Return where the fitted columns stand in X, for a model that selects a frame's by name."""
    if table.labels is None or not hasattr(model, "feature_names_in_"):
        return np.arange(model.n_features_in_, dtype=np.int64)
    position = {label: at for at, label in enumerate(table.labels)}
    return np.array([position[name] for name in model.feature_names_in_], np.int64)


READERS: dict[str, Reader] = {
    **dict.fromkeys(TREES + _both_tasks("RandomForest", "ExtraTrees", "Bagging"), _read_average),
    **dict.fromkeys(_both_tasks("GradientBoosting"), _read_boosting),
    **dict.fromkeys(_both_tasks("HistGradientBoosting"), _read_histogram_boosting),
}
