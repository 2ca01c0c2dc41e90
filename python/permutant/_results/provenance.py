"""`Provenance`: how a result was made. Its question is made from it, and `drift` compares it."""

from dataclasses import dataclass
from typing import Literal

from .._evaluate.evaluation import MetricUsed
from .._models.engines import EngineUsed
from .._procedures.relearning import REMOVALS, Removal

Method = Literal["importance", "conditional", "out_of_bag", "cross_validation", "learner", "refit"]

_QUESTIONS: dict[Method, str] = {
    "importance": "How much does this fitted model rely on {each}: how far does its {metric} fall "
    "when the values come from another row",
    "conditional": "What does {each} add to this fitted model beyond its partners: how far does "
    "{metric} fall when the values come from a row with like partners",
    "out_of_bag": "How much does an average member of this fitted ensemble rely on {each}: how far "
    "does its out-of-bag {metric} fall when the values come from another row",
    "cross_validation": "How much do models trained this way rely on {each}: how far does their "
    "held-out {metric} fall when the values come from another row",
    "learner": "How much do models trained this way rely on {each}: how far does held-out {metric} "
    "fall when the values come from another row",
    "refit": "What is lost without {each}: how far does held-out {metric} fall when the model is "
    "trained again {removal}",
}


@dataclass(frozen=True, eq=False)
class Provenance:
    method: Method
    metric: MetricUsed
    engine: EngineUsed
    removal: Removal | None = None
    """How a refit was deprived of each feature."""
    given: Literal["auto", "named"] | None = None
    """Where the partners came from, if there are any and that is known."""
    is_ratio: bool = False

    def question(self, each: str) -> str:
        """Return what the numbers answer about `each`, such as "each feature"."""
        removal = REMOVALS[self.removal].format("it") if self.removal else ""
        asked = _QUESTIONS[self.method].format(each=each, metric=self.metric.name, removal=removal)
        return f"{asked}, as a ratio for which 1 means no change?" if self.is_ratio else f"{asked}?"

    def asks_the_same(self, other: "Provenance") -> bool:
        """Tell if two results differ at most in their metric, their partners and their engine."""
        own = self.method, self.removal, self.is_ratio
        return own == (other.method, other.removal, other.is_ratio)
