"""`Estimate`: the importances that a run gives for one metric, with their sampling error.

A *block* is a few rows that swap values only among themselves, so blocks are independent. An
estimate keeps sums over all its blocks, and the influence of at most `MOST_BUNDLES` runs of
blocks, called *bundles*, which is enough to resample it and to combine it with others.

Where rows depend on one another, blocks are not independent. `Estimate.with_labels` then puts the
errors over groups or stretches of time in the same fields, so all that reads them stays the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.row_dependence import Rule
from .intervals import Floats, Spread
from .labels import LabelSums, bundles_by_label, scaled_to
from .p_values import gamma_tail

MOST_BUNDLES = 256
FEWEST_BUNDLES = 3
"""With fewer, there is no interval."""


@dataclass(frozen=True, eq=False)
class Score:
    """A model's score on the rows as they are, with each bundle's influence on it."""

    value: float
    bundles: Floats
    no_interval: str | None = None
    degrees: float | None = None
    """The degrees of freedom of its error, if they are not one fewer than the bundles."""
    by_label: "tuple[Score, LabelSums] | None" = None
    """For dependent rows: the same score for independent ones, and the sums of the labels."""

    @property
    def spread(self) -> Spread:
        moments = np.array([[self.bundles @ self.bundles, (self.bundles**3).sum()]])
        degrees = len(self.bundles) - 1.0 if self.degrees is None else self.degrees
        return Spread(np.array([self.value]), moments, np.array([degrees]))


@dataclass(frozen=True, eq=False)
class Estimate:
    """Arrays have one row for each feature."""

    baseline_score: float
    baseline_bundles: Floats
    """The influence of each bundle on the baseline score. One row may stand for all features."""
    importances: Floats
    """How far the score fell, with one column for each pass or fold."""
    moments: Floats
    """The sums of the squares and of the cubes of the blocks' influence on the importance."""
    ratio_moments: Floats
    """The same for the logarithm of the ratio of the two scores."""
    bundles: Floats
    """The influence of each bundle on the importance."""
    tables: Floats | None
    """For a loss on each row: its excess over all pairings of rows and donors in the blocks, with
    the variance and the third cumulant that the excess has by chance."""
    degrees: Floats
    """The degrees of freedom of each standard error."""
    shares_blocks: bool
    """Whether all features were swapped in the same blocks."""
    no_interval: str | None = None
    """Why the influences are not known, if they are not."""
    rule: Rule | None = None
    """How the rows depend on one another, if the errors allow for that."""
    baseline_degrees: float | None = None
    """The degrees of freedom of the baseline's error, for dependent rows."""
    independent_errors: Floats | None = None
    """Where the order check has widened the errors: those for independent rows, of the importance
    and of the logarithm of the ratio."""
    by_label: "tuple[Estimate, LabelSums] | None" = None
    """What `with_labels` made this estimate from, which arithmetic needs. It is not saved."""

    @classmethod
    def of_sums(cls, sums: _core.Sums, n_blocks: Any, *, shares_blocks: bool) -> "Estimate":
        degrees = np.maximum(np.full(len(sums.importances), n_blocks) - 1.0, 0)
        return cls(
            sums.baseline_score,
            sums.baseline_bundles,
            sums.importances,
            sums.moments,
            sums.ratio_moments,
            sums.bundles,
            sums.tables,
            degrees,
            shares_blocks,
        )

    @classmethod
    def of_influence(
        cls,
        baseline_score: float,
        importances: Floats,
        before: Floats,
        after: Floats,
        *,
        shares_blocks: bool = True,
        no_interval: str | None = None,
    ) -> "Estimate":
        """Take each bundle's influence on the score before and after the swaps."""
        before = np.broadcast_to(before, after.shape)
        sums = _core.Sums.of_influence(baseline_score, importances, before, after)
        made = cls.of_sums(sums, after.shape[1], shares_blocks=shares_blocks)
        return replace(made, no_interval=no_interval)

    @classmethod
    def without_errors(cls, baseline_score: float, importances: Floats) -> "Estimate":
        none = np.empty((len(importances), 0))
        return cls.of_influence(baseline_score, importances, none, none)

    @classmethod
    def of_scores(cls, reference: Score, others: Sequence[Score]) -> "Estimate":
        """Return how far each other score lies below the reference, on the same rows."""
        parts = [each.by_label for each in (reference, *others) if each.by_label]
        if len(parts) > len(others):
            scores, sums = zip(*parts, strict=True)
            return cls.of_scores(scores[0], scores[1:]).with_labels(sums[0].falls_to(sums[1:]))
        if parts:
            raise ValueError("Scores can be compared only if their rows depend in the same way.")
        count = min(len(each.bundles) for each in (reference, *others))
        before, *after = (
            rebundle(each.bundles[np.newaxis], count) for each in (reference, *others)
        )
        falls = reference.value - np.array([[each.value] for each in others])
        return cls.of_influence(
            reference.value, falls, before, np.vstack(after), no_interval=reference.no_interval
        )

    def with_labels(self, sums: LabelSums) -> "Estimate":
        """Widen these errors of independent rows to those over groups or stretches of time."""
        own = Spread(self.means, self.ratio_moments, self.degrees)
        spread, baseline = sums.spread(self.spread), sums.baseline_spread(self.baseline.spread)
        # A score of zero has no ratio.
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            on_ratios = self._on_log_ratios(sums.baseline, sums.falls)
            ratio_moments = sums.log_ratio_spread(on_ratios, own).moments
        if sums.rule == "sorted order":
            # The stretches of sorted rows follow a trend, so they cannot be resampled.
            bundles = scaled_to(self.bundles, spread)
            baseline_bundles = scaled_to(self.baseline_bundles[:1], baseline)
        else:
            bundles = bundles_by_label(sums.rule, sums.falls, spread)
            baseline_bundles = bundles_by_label(sums.rule, sums.baseline[np.newaxis], baseline)
        is_declared = sums.rule in ("groups", "time")
        errors = np.column_stack([self.spread.errors, own.errors])
        return replace(
            self,
            baseline_bundles=baseline_bundles,
            moments=spread.moments,
            ratio_moments=ratio_moments,
            bundles=bundles,
            # The permutation test takes the rows of a block for exchangeable.
            tables=None,
            degrees=spread.degrees,
            shares_blocks=self.shares_blocks or sums.rule != "sorted order",
            no_interval=self.no_interval or sums.why_no_interval,
            rule=sums.rule,
            baseline_degrees=float(baseline.degrees[0]),
            independent_errors=None if is_declared else errors,
            by_label=(self, sums),
        )

    def without_interval(self, why: str) -> "Estimate":
        independent = self.by_label and (self.by_label[0].without_interval(why), self.by_label[1])
        return replace(self, no_interval=self.no_interval or why, by_label=independent)

    def with_zeros(self, is_zero: NDArray[np.bool_]) -> "Estimate":
        """Clear the importances that are marked as mere rounding, and their errors."""
        cleared: dict[str, Any] = {
            name: np.where(is_zero[:, np.newaxis], 0.0, getattr(self, name))
            for name in ("importances", "moments", "bundles")
        }
        return replace(self, **cleared, by_label=None)

    @property
    def n_features(self) -> int:
        return len(self.importances)

    @property
    def n_bundles(self) -> int:
        return self.bundles.shape[1]

    @property
    def means(self) -> Floats:
        return self.importances.mean(axis=1)

    @property
    def baseline(self) -> Score:
        by_label = self.by_label and (self.by_label[0].baseline, self.by_label[1])
        bundles, degrees = self.baseline_bundles[0], self.baseline_degrees
        return Score(self.baseline_score, bundles, self.no_interval, degrees, by_label)

    @property
    def has_errors(self) -> bool:
        return self.no_interval is None and self.n_bundles >= FEWEST_BUNDLES

    @property
    def has_moved(self) -> NDArray[np.bool_]:
        """Whether any swap of each feature changed the score."""
        return self.importances.any(axis=1) | (self.moments[:, 0] != 0)

    @property
    def is_rounding(self) -> NDArray[np.bool_]:
        """Marks importances that cancel but for their last bits, which a test would weigh."""
        return np.abs(self.means) <= 1e-13 * abs(self.baseline_score)

    @property
    def spread(self) -> Spread:
        """The importances with their errors."""
        return Spread(self.means, self.moments, self.degrees)

    @property
    def log_ratio_spread(self) -> Spread:
        """The logarithms of the ratios, with their errors."""
        return Spread(np.log(self.as_ratios(self.means)), self.ratio_moments, self.degrees)

    @property
    def log_ratio_bundles(self) -> Floats:
        bundles = self._on_log_ratios(self.baseline_bundles, self.bundles)
        return scaled_to(bundles, self.log_ratio_spread) if self.rule else bundles

    def _on_log_ratios(self, on_baseline: Floats, on_falls: Floats) -> Floats:
        """Carry influences over to the logarithms of the ratios."""
        before = np.broadcast_to(on_baseline, on_falls.shape)
        swapped = (self.baseline_score - self.means).tolist()
        return _core.log_ratio_influence(self.baseline_score, before, swapped, before - on_falls)

    def why_no_interval(self, n_rows: int) -> str | None:
        if self.no_interval or self.has_errors:
            return self.no_interval
        return (
            f"{n_rows} rows make fewer than {FEWEST_BUNDLES} blocks. "
            "Use more rows, or n_repeats=3 or 1 for smaller blocks"
        )

    def as_ratios(self, falls: Floats) -> Floats:
        """Return the swapped over the baseline loss, or the baseline over the swapped score."""
        ratios = (self.baseline_score - falls) / self.baseline_score
        return ratios if self.baseline_score < 0 else 1 / ratios

    def as_ratio_errors(self, errors: Floats) -> Floats:
        """Carry errors of the swapped score over to the ratio, by the delta method."""
        return errors * self.as_ratios(self.means) / np.abs(self.baseline_score - self.means)

    def p_values(self) -> Floats:
        """Test that an importance is not above zero. The more doubtful of two tests decides.

        The t test can fail for rare losses, and the permutation test for noise that depends on the
        feature.
        """
        spread = self.spread
        if self.tables is None:
            second = spread.t_test(corrects_skewness=True)
        else:
            second = gamma_tail(self.tables)
        is_untestable = (spread.errors == 0) | self.is_rounding
        return np.where(is_untestable, 1.0, np.maximum(spread.t_test(), second))

    def take(self, features: Sequence[int] | NDArray[np.intp]) -> "Estimate":
        arrays = {name: values[features] for name, values in self._by_feature().items()}
        if self.tables is None:
            del arrays["tables"]
        if self.by_label:
            arrays["by_label"] = tuple(each.take(features) for each in self.by_label)
        return replace(self, **arrays)

    def __add__(self, other: "Estimate") -> "Estimate":
        """Add two estimates for the same features and blocks. Their influences add up too."""
        if self.by_label and other.by_label:
            (first, first_sums), (second, second_sums) = self.by_label, other.by_label
            return (first + second).with_labels(first_sums + second_sums)
        count = min(self.n_bundles, other.n_bundles)
        before = rebundle(self.baseline_bundles, count) + rebundle(other.baseline_bundles, count)
        return Estimate.of_influence(
            self.baseline_score + other.baseline_score,
            self.importances + other.importances,
            before,
            before - (rebundle(self.bundles, count) + rebundle(other.bundles, count)),
            shares_blocks=self.shares_blocks and other.shares_blocks,
            no_interval=self.no_interval or other.no_interval,
        )

    def scaled(self, factor: float) -> "Estimate":
        """Multiply the scores by a factor above zero. The ratios stay as they are."""
        if self.by_label:
            return self.by_label[0].scaled(factor).with_labels(self.by_label[1].scaled(factor))
        return replace(
            self,
            baseline_score=factor * self.baseline_score,
            baseline_bundles=factor * self.baseline_bundles,
            importances=factor * self.importances,
            moments=self.moments * [factor**2, factor**3],
            bundles=factor * self.bundles,
            tables=None if self.tables is None else self.tables * factor ** np.arange(1, 4),
        )

    @staticmethod
    def join_passes(parts: Sequence["Estimate"]) -> "Estimate":
        """Join runs of the same features, of which there are several only without blocks."""
        return replace(parts[0], importances=np.hstack([part.importances for part in parts]))

    @staticmethod
    def join_features(parts: Sequence["Estimate"], order: NDArray[np.intp]) -> "Estimate":
        """Join runs of different features on the same rows, as from several machines."""
        if len(parts) == 1:
            return parts[0]
        if by_label := [part.by_label for part in parts if part.by_label]:
            independent, sums = zip(*by_label, strict=True)
            joined_sums = LabelSums.join_features(sums, order)
            return Estimate.join_features(independent, order).with_labels(joined_sums)
        arrays = [part._by_feature() for part in parts]
        joined: dict[str, Any] = {
            name: np.concatenate([each[name] for each in arrays])[order] for name in arrays[0]
        }
        if all(part.tables is None for part in parts):
            del joined["tables"]
        # A part with one feature cannot tell whether its blocks are the others' too.
        first = joined["baseline_bundles"][0]
        same = np.abs(joined["baseline_bundles"] - first).sum() <= 1e-3 * np.abs(first).sum()
        shares_blocks = bool(same) and all(each.shares_blocks for each in parts)
        return replace(parts[0], **joined, shares_blocks=shares_blocks)

    def _by_feature(self) -> dict[str, Any]:
        names: tuple[str, ...] = ("importances", "moments", "ratio_moments", "bundles", "degrees")
        if self.independent_errors is not None:
            names += ("independent_errors",)
        return {name: getattr(self, name) for name in names} | {
            "baseline_bundles": np.broadcast_to(self.baseline_bundles, self.bundles.shape),
            # Features that the model does not read have empty tables.
            "tables": np.zeros((self.n_features, 3)) if self.tables is None else self.tables,
        }


def rebundle(bundles: Floats, count: int) -> Floats:
    """Add up each row in `count` runs of nearly equal length."""
    return bundles if count == bundles.shape[1] else _core.bundle_sums(bundles, count)
