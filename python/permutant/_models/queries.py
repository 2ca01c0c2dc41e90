"""Tells a ranker's `fit` which rows form a query. Each library takes that in its own way."""

from typing import Any

import numpy as np

from .._inputs.data import Data
from .._inputs.tables.base import Rows
from .boosters import query_column
from .classes import final_step
from .fit_arguments import keyword_for, path_to
from .parts import inherits_from

_KEYWORDS = {"LGBMRanker": "group", "XGBRanker": "qid", "CatBoostRanker": "group_id"}


def by_query(estimator: Any, train: Data, rows: Rows) -> tuple[Rows, dict[str, Any]]:
    """Return the rows in the order that a ranker needs, and the argument that gives its queries."""
    ranker = final_step(estimator)
    keyword = next(
        (each for name, each in _KEYWORDS.items() if inherits_from(ranker, [name])), None
    )
    if keyword is None or train.groups is None:
        return rows, {}
    rows = rows[np.argsort(train.groups[rows], kind="stable")]
    if query_column(estimator, train.table) is not None:
        return rows, {}
    queries = train.groups[rows].astype(np.int64)
    value = np.unique(queries, return_counts=True)[1] if keyword == "group" else queries
    part, step_prefix = path_to(estimator, lambda each: inherits_from(each, _KEYWORDS))
    return rows, {keyword_for(part, keyword, step_prefix): value}
