"""`Answer`: an estimate with what it is about. `Importance` shows one to users.

Reports and `drift` read answers, so that no result has to reach into another.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._display.sheets import list_some
from .._evaluate.evaluation import Evaluation, MetricUsed
from .._models.engines import EngineUsed
from .._stats.estimate import Estimate
from .._stats.intervals import Floats, Spread
from .._stats.labels import FEW_DEGREES
from .._stats.odds import OddsShift
from .notes import format_score
from .provenance import Provenance
from .schema import importance as schema
from .schema.common import restored, stored
from .schema.importance import Method
from .scope import Scope

HOW_TO_SETTLE = (
    "Pass groups= or time= if rows belong together, or groups=False if they are independent."
)
_DEPENDENCE_NOTES = {
    "groups": "The errors allow for dependence within groups.",
    "time": "The errors allow for dependence over time.",
    "order": "Neighbouring rows are more alike than chance allows, so the errors were widened. "
    + HOW_TO_SETTLE,
    "sorted order": "The rows are sorted, and neighbours are more alike than a smooth trend "
    "explains, so the errors were widened, by at most four times. " + HOW_TO_SETTLE,
}


@dataclass(frozen=True, eq=False)
class Answer:
    estimate: Estimate
    provenance: Provenance
    scope: Scope

    @classmethod
    def of(cls, evaluation: Evaluation, scope: Scope, method: Method, **options: Any) -> "Answer":
        provenance = Provenance(method, evaluation.metric, evaluation.engine, **options)
        return cls(evaluation.estimate, provenance, scope)

    @property
    def names(self) -> list[str]:
        return list(self.scope.feature_names)

    @property
    def question(self) -> str:
        return self.provenance.question(self.scope.each)

    @property
    def is_ratio(self) -> bool:
        return self.provenance.is_ratio

    def as_ratio(self, is_ratio: bool = True) -> "Answer":
        return replace(self, provenance=replace(self.provenance, is_ratio=is_ratio))

    def shown(self, falls: Floats) -> Floats:
        """Return falls of the score as they are, or as ratios."""
        return self.estimate.as_ratios(falls) if self.is_ratio else falls

    @property
    def order(self) -> NDArray[np.intp]:
        """The features, from the most important on."""
        return np.argsort(-self.estimate.means, kind="stable")

    @property
    def spread(self) -> Spread:
        """The estimates on the scale of their intervals, which for ratios is the logarithm."""
        return self.estimate.log_ratio_spread if self.is_ratio else self.estimate.spread

    @property
    def bundles(self) -> Floats:
        """Each bundle's influence on that scale."""
        return self.estimate.log_ratio_bundles if self.is_ratio else self.estimate.bundles

    def from_interval_scale(self, ends: Floats) -> Floats:
        return np.exp(ends) if self.is_ratio else ends

    def interval(self, level: float) -> Floats:
        if self.why_no_interval:
            return np.full((self.estimate.n_features, 2), np.nan)
        return self.from_interval_scale(self.spread.interval(level))

    @property
    def standard_errors(self) -> Floats:
        if self.why_no_interval:
            return np.full(self.estimate.n_features, np.nan)
        return self._shown_errors(self.spread.errors)

    @property
    def independent_errors(self) -> Floats | None:
        """Where the order check has widened the standard errors: what they were before."""
        errors = self.estimate.independent_errors
        if errors is None or self.why_no_interval:
            return None
        return self._shown_errors(errors[:, int(self.is_ratio)])

    def _shown_errors(self, errors: Floats) -> Floats:
        return errors * self.shown(self.estimate.means) if self.is_ratio else errors

    @property
    def p_values(self) -> Floats:
        if self.why_no_interval:
            return np.full(self.estimate.n_features, np.nan)
        return self.estimate.p_values()

    @property
    def why_no_interval(self) -> str | None:
        return self.estimate.why_no_interval(self.scope.n_rows)

    @property
    def baseline_error(self) -> float:
        return np.nan if self.why_no_interval else float(self.estimate.baseline.spread.errors[0])

    @property
    def baseline_text(self) -> str:
        """The score of the rows as they are, rounded by its error."""
        metric = self.provenance.metric
        return format_score(metric, self.estimate.baseline_score, self.baseline_error)

    @property
    def no_interval_note(self) -> str | None:
        why = self.why_no_interval
        return why and f"There is no interval or p-value: {why}."

    @property
    def skewed_names(self) -> list[str]:
        """The features whose importance a few rows decide, from the most important on."""
        is_skewed = self.spread.is_skewed
        return [self.scope.feature_names[at] for at in self.order if is_skewed[at]]

    @property
    def skew_note(self) -> str | None:
        if not (names := self.skewed_names):
            return None
        return f"A few rows decide the importance of {list_some(names)}: intervals may be short."

    @property
    def stream_note(self) -> str | None:
        note = f"The rows were streamed, and borrowed from a sample of {self.scope.n_rows:,}."
        return note if self.scope.n_streamed else None

    @property
    def dependence_note(self) -> str | None:
        """Say which dependence between rows the errors allow for."""
        rule = self.estimate.rule
        return _DEPENDENCE_NOTES[rule] if rule and not self.why_no_interval else None

    @property
    def few_equal_groups(self) -> int | None:
        """How many groups of equal size the groups count as, if that is few."""
        degrees = self.estimate.baseline_degrees
        if self.estimate.rule != "groups" or degrees is None or degrees + 1e-6 >= FEW_DEGREES:
            return None
        return round(degrees + 1)

    @property
    def few_groups_note(self) -> str | None:
        if (count := self.few_equal_groups) is None:
            return None
        return f"The groups count as about {count} of equal size: intervals may be short."

    @property
    def interval_warning(self) -> str | None:
        """Say why there is no interval, or why it may be too short."""
        return self.no_interval_note or self.few_groups_note or self.skew_note

    def to_parts(self) -> dict[str, Any]:
        """Return the fields that every saved importance has, but for its record."""
        provenance, metric, engine = self.provenance, self.provenance.metric, self.provenance.engine
        measurement = schema.Measurement(
            findings=_findings_of(self.estimate),
            scoring=metric.name,
            engine=engine.name,
            engine_reason=engine.reason,
            sign=metric.sign,
            model_hash=engine.model_hash,
            levels=metric.levels,
            odds=_part_of_odds(metric.odds) if metric.odds else None,
        )
        return {
            "question": self.question,
            "is_ratio": self.is_ratio,
            "provenance": schema.Provenance(
                method=provenance.method, removal=provenance.removal, given=provenance.given
            ),
            "measurement": measurement,
            "subject": self.scope.to_part(),
        }

    @classmethod
    def from_document(cls, document: schema.Importance) -> "Answer":
        saved, how = document.measurement, document.provenance
        odds = _odds_of(saved.odds) if saved.odds else None
        metric = MetricUsed(saved.scoring, int(saved.sign), saved.levels, odds)
        engine = EngineUsed(saved.engine, saved.engine_reason, saved.model_hash)
        provenance = Provenance(
            how.method, metric, engine, how.removal, how.given, document.is_ratio
        )
        return cls(_estimate_of(saved.findings), provenance, Scope.from_part(document.subject))


def _findings_of(estimate: Estimate) -> schema.Findings:
    n_blocks, dependence = estimate.degrees + 1, None
    if estimate.rule:
        dependence = schema.Dependence(
            rule=estimate.rule,
            baseline_degrees=stored(estimate.baseline_degrees),
            independent_errors=estimate.independent_errors,
        )
    return schema.Findings(
        baseline_score=stored(estimate.baseline_score),
        baseline_groups=estimate.baseline_bundles,
        importances=estimate.importances,
        moments=estimate.moments,
        ratio_moments=estimate.ratio_moments,
        groups=estimate.bundles,
        tables=estimate.tables,
        n_blocks=n_blocks.astype(np.int64) if (n_blocks % 1 == 0).all() else n_blocks,
        shares_blocks=estimate.shares_blocks,
        no_interval=estimate.no_interval,
        dependence=dependence,
    )


def _estimate_of(findings: schema.Findings) -> Estimate:
    dependence = findings.dependence
    return Estimate(
        baseline_score=restored(findings.baseline_score),
        baseline_bundles=findings.baseline_groups,
        importances=findings.importances,
        moments=findings.moments,
        ratio_moments=findings.ratio_moments,
        bundles=findings.groups,
        tables=findings.tables,
        degrees=(findings.n_blocks - 1).clip(0),
        shares_blocks=findings.shares_blocks,
        no_interval=findings.no_interval,
        rule=dependence.rule if dependence else None,
        baseline_degrees=dependence.baseline_degrees if dependence else None,
        independent_errors=dependence.independent_errors if dependence else None,
    )


def _part_of_odds(odds: OddsShift) -> schema.Odds:
    return schema.Odds(
        omegas=odds.omegas,
        gaps=odds.gaps,
        gap_errors=odds.gap_errors,
        unadjusted_score=stored(odds.unadjusted_score),
        unadjusted_error=stored(odds.unadjusted_error),
    )


def _odds_of(part: schema.Odds) -> OddsShift:
    unadjusted = restored(part.unadjusted_score), restored(part.unadjusted_error)
    return OddsShift(part.omegas, part.gaps, part.gap_errors, *unadjusted)
