"""The screening test's statistics for one model on one set of held-out rows.

A cluster's *main effect* u and *joint effect* w on each row's prediction come from the core. Each
is tested by its product with y. Correlated clusters share their effects, so y is first freed of
what the *anchors*, the clusters that move the predictions most, explain. That is the generalised
covariance measure (Shah and Peters 2020, Annals of Statistics 48) with a ridge regression, and with
permutation moments inside blocks (Hoeffding 1951, Annals of Mathematical Statistics 22).

R stands for taking the ridge fit on the anchors away. An anchor is left out of its own fit. Arrays
over rows have the shape (outputs, rows), and every product sums over both.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _core
from .._compat import cached_property
from .screening_evidence import Evidence, GroupSums

Floats = NDArray[np.float64]
Labels = NDArray[np.uint32]

# An anchor is half left out of the fit if its effect is the predictions' variance times
# `_RIDGE_ROWS` over the squared count of rows. Such an effect is too small to mislead the test.
_RIDGE_ROWS = 64
# Keeps the ridge's system solvable when anchors are collinear.
_LEAST_RIDGE = 1e-10
_MOST_LEVERAGE = 0.99


@dataclass(frozen=True)
class HeldOut:
    """The rows that a model is tested on."""

    target: Floats
    predictions: Floats
    """On the scale of the target."""
    n_free_outputs: int
    """One fewer than the outputs, if they are probabilities that add up to one."""
    weights: Floats | None = None
    groups: Labels | None = None
    """Independent sets of rows, numbered from zero. Weights need them too."""
    n_groups: int = 0
    are_stretches: bool = False
    """Whether the groups follow one another in time."""

    def take(self, rows: NDArray[np.integer[Any]]) -> "HeldOut":
        return replace(
            self,
            target=self.target[:, rows],
            predictions=self.predictions[:, rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )


class Adjustment:
    """The ridge regression on the anchors, for clusters that are swapped within these `blocks`.

    It has the attributes of a `_core.Basis`.
    """

    def __init__(self, rows: HeldOut, blocks: Labels, anchor_effects: Floats) -> None:
        """Take the anchors' main effects, with the shape (anchors, outputs, rows)."""
        n_rows = len(blocks)
        self._rows, self._blocks = rows, _indicator(blocks)
        self._weights = np.ones(n_rows) if rows.weights is None else rows.weights
        self._weights = self._weights / self._weights.mean()
        self.scales = np.sqrt(self._weights)
        self.groups = np.empty(0, np.uint32) if rows.groups is None else rows.groups
        self.n_groups = rows.n_groups

        self._target = self._centre(rows.target[..., np.newaxis])[..., 0]
        self.predictions = self._centre(rows.predictions[..., np.newaxis])[..., 0]
        self.anchors = self._centre(anchor_effects.transpose(1, 2, 0))
        self._flat_anchors = self.anchors.reshape(rows.target.size, len(anchor_effects))
        self._gram = self._flat_anchors.T @ self._flat_anchors
        self._inverse = np.linalg.inv(self._gram + np.diag(self._ridges()))

        # The residuals are smaller than the noise, by the share of it that the fit took.
        hat = self._inverse @ self._gram
        freedom = max(1, (n_rows - self._blocks.shape[0]) * rows.n_free_outputs)
        self._noise_left = max(1 - (2 * np.trace(hat) - (hat * hat.T).sum()) / freedom, 1 / freedom)

    def residuals(self, own_anchors: NDArray[np.intp] | None = None) -> Floats:
        """Return Ry for each of these anchors, or the one that serves all other clusters."""
        products = self._target.ravel() @ self._flat_anchors
        count = 1 if own_anchors is None else len(own_anchors)
        fitted = (
            self._coefficients(np.tile(products, (count, 1)), own_anchors) @ self._flat_anchors.T
        )
        return self._target - fitted.reshape(count, *self._target.shape)

    def evidence(
        self, sums: _core.Products, residuals: Floats, own_anchors: NDArray[np.intp] | None = None
    ) -> Evidence:
        """Turn the core's sums against `residuals(own_anchors)` into each cluster's moments."""
        main, joint = self._effect(sums.main, own_anchors), self._effect(sums.joint, own_anchors)
        guard = self._guard(sums, main, joint, residuals, own_anchors)
        # A joint effect often goes with uneven noise, which only the rows' own products show.
        variances = [sums.main.variance, np.maximum(sums.joint.variance, sums.joint.own_variance)]
        guards = np.column_stack([np.zeros_like(guard), guard])
        shares = np.column_stack([main.share, joint.share])
        moments = [
            np.column_stack([sums.main.with_residuals, sums.joint.with_residuals]) - guards,
            np.column_stack(variances) * shares,
            np.column_stack([sums.main.third_cumulant, sums.joint.third_cumulant]) * shares**1.5,
        ]
        # An additive model leaves only rounding as a joint effect, which must not be tested.
        is_real = np.column_stack([main.size, joint.size])[..., np.newaxis] > self._rounding
        groups = None
        if self.n_groups:
            by_group = self._by_group(main, joint, residuals) * is_real
            sizes = np.bincount(self.groups, self._weights, self.n_groups).astype(np.float64)
            groups = GroupSums.of_one_fold(
                by_group,
                guards * is_real[..., 0],
                sizes,
                self._leverages,
                are_stretches=self._rows.are_stretches,
            )
        return Evidence(np.stack(moments, axis=-1) * is_real, groups)

    def _centre(self, values: Floats) -> Floats:
        """Take away the blocks' means, then the weighted mean, and weigh each row.

        `values` has the shape (outputs, rows, any).
        """
        centred, sizes = np.empty(values.shape), np.diff(self._blocks.indptr)[:, np.newaxis]
        for output, out in zip(values, centred, strict=True):
            np.subtract(output, self._blocks.T @ (self._blocks @ output / sizes), out=out)
            if self._rows.weights is not None:
                out -= self._weights @ out / len(out)
                out *= self.scales[:, np.newaxis]
        return centred

    def _ridges(self) -> Floats:
        """Return each anchor's penalty.

        An anchor that is alike within groups rests on fewer independent values than there are rows,
        by its design effect (Kish 1965, Survey Sampling). Its penalty grows with that.
        """
        variance, sizes = self._rows.predictions.var(axis=1).sum(), np.diag(self._gram)
        ridge = max(_RIDGE_ROWS * variance / len(self.scales), _LEAST_RIDGE * sizes.sum(), 1e-100)
        if not self.n_groups:
            return np.full(len(sizes), ridge)
        design_effects = (self._anchors_by_group**2).sum(axis=(0, 1)) / sizes.clip(1e-300)
        return ridge + (design_effects - 1).clip(0) * variance

    @cached_property
    def _anchors_by_group(self) -> Floats:
        groups = _indicator(self.groups, self.n_groups)
        return np.stack([groups @ output for output in self.anchors])

    @cached_property
    def _leverages(self) -> Floats:
        """How much of each group's mean the fit takes."""
        sums = self._anchors_by_group
        taken = ((sums @ self._inverse) * sums).sum(axis=(0, 2)) / self._rows.n_free_outputs
        return (taken / np.bincount(self.groups, minlength=self.n_groups).clip(1)).clip(
            0, _MOST_LEVERAGE
        )

    @cached_property
    def _rounding(self) -> float:
        """Bound the squared size of an effect that is only rounding, also in single precision.

        The second bound keeps the effects of predictions that lie far from zero.
        """
        predictions = self._rows.predictions
        return min(
            1e-12 * (predictions**2).sum(), 1e-6 * predictions.var(axis=1).sum() * len(self.scales)
        )

    def _coefficients(self, products: Floats, own_anchors: NDArray[np.intp] | None) -> Floats:
        """Fit vectors on the anchors, from their `products` with them.

        Leaving one anchor out changes the solution along that anchor's row of the inverse, until
        its coefficient is zero.
        """
        coefficients = products @ self._inverse
        if own_anchors is None:
            return coefficients
        own = coefficients[np.arange(len(own_anchors)), own_anchors]
        steps = own / self._inverse[own_anchors, own_anchors]
        return coefficients - steps[:, np.newaxis] * self._inverse[own_anchors]

    def _effect(self, sums: _core.EffectSums, own_anchors: NDArray[np.intp] | None) -> "_Effect":
        means = sums.with_scales / len(self.scales)
        size = sums.with_itself - _row_products(means, sums.with_scales)
        coefficients = self._coefficients(sums.with_anchors, own_anchors)
        fitted = _row_products(coefficients, 2 * sums.with_anchors - coefficients @ self._gram)
        unexplained = (size - fitted).clip(0)
        share = unexplained / np.where(size > 0, size, 1) / self._noise_left
        return _Effect(sums, means, size, coefficients, unexplained, share)

    def _guard(
        self,
        sums: _core.Products,
        main: "_Effect",
        joint: "_Effect",
        residuals: Floats,
        own_anchors: NDArray[np.intp] | None,
    ) -> Floats:
        """Return how much of the joint effect's product with y is not to be believed.

        Swaps that leave the data flatten a model's predictions, which looks like a joint effect.
        First, as far as the anchors can replace the cluster, the product must exceed |Rw|², as it
        does on average only if the model is right about w. Second, flattening makes w a copy of
        the rest of the prediction, a = f - u - w, so what w owes to Ra is taken away.
        """
        u, w, f = main.sums, joint.sums, self.predictions.ravel()
        u_w = sums.main_with_joint - _row_products(main.means, w.with_scales)
        a_w = w.with_predictions - u_w - joint.size
        a_u = u.with_predictions - u_w - main.size
        a_a = f @ f - u.with_predictions - w.with_predictions - a_u - a_w
        a_y = residuals.reshape(len(residuals), -1) @ f - u.with_residuals - w.with_residuals
        a_anchors = f @ self._flat_anchors - u.with_anchors - w.with_anchors
        coefficients = self._coefficients(a_anchors, own_anchors)
        a_w -= _row_products(coefficients, w.with_anchors)
        a_a -= _row_products(coefficients, a_anchors)
        slopes = np.divide(a_w, a_a, out=np.zeros_like(a_w), where=a_a > 1e-12 * (f @ f))
        return (1 - main.share.clip(max=1)) * joint.unexplained + (slopes * a_y).clip(0)

    def _by_group(self, main: "_Effect", joint: "_Effect", residuals: Floats) -> Floats:
        """Return each group's part of Ry times Ru, and of Ry times Rw."""
        by_group = np.stack([main.sums.by_group, joint.sums.by_group], axis=1)
        coefficients = np.stack([main.coefficients, joint.coefficients], axis=1)
        means = np.stack([main.means, joint.means], axis=1)
        adder = _indicator(self.groups, self.n_groups)
        for at, outputs in enumerate(residuals):
            served = slice(None) if len(residuals) == 1 else at
            for output, residual in enumerate(outputs):
                adder.data = residual[adder.indices]
                by_group[served] -= coefficients[served] @ (adder @ self.anchors[output]).T
                by_group[served] -= means[served][..., [output]] * (adder @ self.scales)
        return by_group


@dataclass(frozen=True)
class _Effect:
    """One kind of effect, v, of several clusters."""

    sums: _core.EffectSums
    means: Floats
    """The weighted mean of each output, which the core has not taken away."""
    size: Floats
    """|v|²"""
    coefficients: Floats
    unexplained: Floats
    """|Rv|²"""
    share: Floats
    """The factor by which the adjustment changes the variance of the product with y."""


def _indicator(labels: Labels, count: int = 0) -> sparse.csr_array:
    """Return the matrix that adds up rows by their label."""
    starts = np.concatenate([[0], np.bincount(labels, minlength=count).cumsum()])
    return sparse.csr_array(
        (np.ones(len(labels)), np.argsort(labels, kind="stable"), starts),
        (len(starts) - 1, len(labels)),
    )


def _row_products(one: Floats, other: Floats) -> Floats:
    return np.einsum("ij,ij->i", one, other)
