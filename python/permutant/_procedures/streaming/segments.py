"""Importance in each segment of a lazy frame. Segments are known only once all rows are read."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from ..._evaluate.evaluator import Evaluator
from ..._inputs.lazy.sources import Frame
from ..._inputs.segments import Split, check_count_of_segments, label_rows, sorted_labels
from ..._inputs.tables.base import Rows
from ..._stats.segments import Segment
from ..._stats.totals import Influences
from ..segments import BySegment
from .stream import Stream, stream_marginal


def stream_by_segment(
    stream: Stream,
    evaluator: Evaluator,
    column_sets: Sequence[list[int]],
    by: str,
    of_sample: Split,
    n_repeats: int,
) -> tuple[BySegment, Split]:
    """Take an evaluator of the sample, with one metric. The split has no codes."""
    if of_sample.kind == "output":
        raise ValueError("by='output' cannot be streamed. Pass max_samples.")
    cut = partial(_cut_by, stream.roles.y if of_sample.kind == "class" else by)
    found = stream_marginal(stream, evaluator, column_sets, n_repeats, cut)
    # The sample's order follows that of any categories.
    labels = of_sample.labels if len(found) == len(of_sample.labels) else sorted_labels(found)
    check_count_of_segments(len(labels))
    parts = [found[label] for label in labels]
    described = [part.evaluations[None] for part in parts]
    segments = [
        Segment(Influences.of(each.estimate), part.weights.sum(), part.weights > 0)
        for part, each in zip(parts, described, strict=True)
    ]
    split = Split(of_sample.kind, labels, [part.n_rows for part in parts], None)
    return BySegment.of(described, segments, split), split


def _cut_by(column: str, chunk: Frame) -> dict[Hashable, Rows]:
    split = label_rows(chunk.get_column(column).to_numpy(), "segment")
    return dict(zip(split.labels, (rows.astype(np.uint32) for rows in split.members), strict=True))
