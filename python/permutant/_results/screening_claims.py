"""What a screening claims, in words: its question, its guarantee, and what it could not test."""

from dataclasses import dataclass
from typing import Literal

from .schema.screening import Compared, RowRule

_PROCEDURES = {"bh": "Benjamini-Hochberg", "by": "Benjamini-Yekutieli"}
_STAND_INS_FOR_Y = {
    "quantile": "whether y lies above its overall quantile",
    "survival": "whether the event came sooner than is usual",
    "ranking": "relevance within the query",
}
_ASSUMED = {
    None: "are independent",
    "groups": "lie in independent groups that the model has not seen",
    "time": "are from times that the model has not seen, and depend only on rows near in time",
    "order": "are stretches that the model has not seen, and depend only on rows near in their "
    "order, which showed dependence",
}


@dataclass(frozen=True)
class Rule:
    """What decides that a cluster is kept."""

    fdr: float | None
    adjust: Literal["bh", "by"]
    given: str | None
    max_features: int | None = None


@dataclass(frozen=True)
class Method:
    """Which test gave the p-values. A result from a version 1 file has none."""

    compared: Compared
    rows: RowRule | None
    """How the rows depend on one another, or None if they do not."""
    target_columns: tuple[str, ...]
    """The columns that were left out, as they are y itself."""


def question(method: Method | None, rule: Rule, who: str, each: str, scoring: str) -> str:
    beyond = f", beyond {rule.given}" if rule.given else ""
    if method is None or method.compared == "metric":
        return f"Does {who} get a better held-out {scoring} from {each}{beyond}?"
    target = _STAND_INS_FOR_Y.get(method.compared, "y")
    return f"In {who}, does the effect of {each} on held-out rows go with {target}{beyond}?"


def guarantee(method: Method | None, rule: Rule, scoring: str, *, has_folds: bool) -> str:
    if rule.fdr is None:
        return "This is the top of a ranking, with no guarantee against false discoveries."
    share, procedure = f"{100 * rule.fdr:g}%", _PROCEDURES[rule.adjust]
    within = f"rows alike in {rule.given}" if rule.given else "rows"
    if method is None:
        about = "about " if rule.given or has_folds else ""
        return (
            f"On independent held-out rows, on average at most {about}{share} of the clusters that "
            f"pass are ones whose values could be exchanged among {within} at no cost to {scoring} "
            f"({procedure})."
        )
    premise = (
        f"If the held-out rows {_ASSUMED[method.rows]}, on average at most about {share} of the "
        "clusters that pass are"
    )
    if method.compared == "metric":
        return (
            f"{premise} ones whose swaps among {within} leave {scoring} no worse ({procedure}). "
            "Among correlated columns, a swap can have a cost even if they are unrelated to y."
        )
    among = f", among {within}," if rule.given else ""
    return (
        f"{premise}{among} unrelated both to y and to the columns that drive y ({procedure}). That "
        "rate is measured, not proved. A cluster may pass only as a stand-in for a correlated one, "
        "and one that does not pass may still matter."
    )


def why_untested(method: Method | None, scoring: str, *, is_all: bool) -> str:
    """Return a sentence on what keeps a cluster from being tested."""
    variation = "values that vary among the held-out rows that trade them"
    if is_all and method and method.compared == "metric":
        return f"A test needs a sampling error for {scoring}, and {variation}."
    if is_all:
        needed = "groups or times" if method and method.rows else "rows"
        return f"A test needs at least three {needed}, and {variation}."
    hint = " A fold of one group has no such values of a group's own columns."
    return f"A test needs {variation}." + hint * bool(method and method.rows == "groups")


def units(method: Method | None) -> str:
    """Name what the test would need more of."""
    rule = method.rows if method else None
    return "rows" if rule is None else "groups" if rule == "groups" else "rows over a longer span"
