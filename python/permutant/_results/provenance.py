"""`Provenance`: how a result was made. Its question is made from it, and `drift` compares it."""

from dataclasses import dataclass
from typing import Literal

from .._evaluate.evaluation import MetricUsed
from .._models.engines import EngineUsed
from .._procedures.relearning import REMOVALS, Removal
from .schema.importance import Method

# A plot's title, and the question. In it, {change} reads like "increase in log loss".
_WORDS: dict[Method, tuple[str, str]] = {
    "importance": (
        "Permutation importance",
        "How much does this fitted model rely on {each}? Importance is the {change} when "
        "{one} is shuffled.",
    ),
    "conditional": (
        "Conditional importance",
        "What does {each} add to this fitted model beyond its partners? Importance is the {change} "
        "when {one} is shuffled among rows with like partners.",
    ),
    "out_of_bag": (
        "Out-of-bag importance",
        "How much does an average member of this fitted ensemble rely on {each}? Importance is the "
        "{change} on the member's out-of-bag rows when {one} is shuffled.",
    ),
    "cross_validation": (
        "Cross-validated importance",
        "How much do models trained this way rely on {each}? Importance is the {change} on "
        "held-out folds when {one} is shuffled.",
    ),
    "learner": (
        "Importance over refits",
        "How much do models trained this way rely on {each}? Importance is the {change} on "
        "held-out rows when {one} is shuffled.",
    ),
    "refit": (
        "Importance by refitting",
        "What is lost without {each}? Importance is the {change} on held-out rows when the model "
        "is trained again {removal}.",
    ),
    "sage": (
        "Shapley importance (SAGE)",
        "How does this fitted model's skill divide among the features? Importance is what {one} "
        "contributes to the model's improvement in {metric} over its mean prediction.",
    ),
    "permutation_game": (
        "Shapley importance (permutation game)",
        "How does this fitted model's reliance divide among the features? Importance is what "
        "{one} contributes to the {change} when all features are shuffled together.",
    ),
    "sensitivity": (
        "Sensitivity",
        "How much does {each} move this fitted model's predictions? Sensitivity is the {metric} "
        "when {one} is shuffled. It does not tell whether the model is right.",
    ),
    "segment": (
        "Importance in a segment",
        "How much does this fitted model rely on {each} in this segment? Importance is the "
        "{change} on the segment's rows when {one} is shuffled among all rows.",
    ),
    "interactions": (
        "Interactions",
        "Which pairs of features act together in this fitted model? Strength is the variance of "
        "the part of the model's output that needs both. It is zero where their effects add up.",
    ),
}

# What an axis measures, where that is not the change of the metric.
_QUANTITIES: dict[Method, str] = {
    "sage": "part of the improvement in {metric}",
    "permutation_game": "part of the {change}",
    "interactions": "strength of the interaction",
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
        one, metric = each.replace("each", "the", 1), self.metric.wording.name
        asked = _WORDS[self.method][1].format(
            each=each, one=one, metric=metric, change=self._change, removal=removal
        )
        return f"{asked} A ratio of 1 means no change." if self.is_ratio else asked

    @property
    def title(self) -> str:
        return _WORDS[self.method][0]

    @property
    def heading(self) -> str:
        """What a table calls the numbers."""
        if self.is_ratio:
            return "ratio"
        return "sensitivity" if self.method == "sensitivity" else "importance"

    @property
    def quantity(self) -> str:
        """What the numbers measure, for the label of an axis."""
        quantity = _QUANTITIES.get(self.method, "{change}")
        return quantity.format(metric=self.metric.wording.name, change=self._change)

    @property
    def _change(self) -> str:
        wording = self.metric.wording
        return wording.worsening_factor if self.is_ratio else wording.worsening

    def asks_the_same(self, other: "Provenance") -> bool:
        """Tell if two results differ at most in their metric, their partners and their engine."""
        own = self.method, self.removal, self.is_ratio
        return own == (other.method, other.removal, other.is_ratio)
