"""The screening test written out slowly, with one least-squares fit for every block and cluster."""

import numpy as np
from scipy import stats

N_ANCHORS = 64


def swapped_predictions(predict, X, columns, donors):
    """Return an array of the shape (passes, rows, outputs)."""
    passes = []
    for donor in donors:
        swapped = X.copy()
        swapped[:, columns] = X[donor][:, columns]
        passes.append(np.reshape(predict(swapped), (len(X), -1)))
    return np.array(passes)


def effects(own, swapped, donors, blocks):
    """Return the main and the joint effect, each of the shape (rows, outputs)."""
    main, joint = np.zeros((2, *own.shape))
    for rows in members(blocks):
        if len(rows) < 3:
            continue
        table = {
            (i, donor[i]): each[i]
            for donor, each in zip(donors, swapped, strict=True)
            for i in rows
        }
        design = np.array([np.concatenate([rows == i, rows == j]) for i, j in table], float)
        of_row, of_donor = np.split(np.linalg.lstsq(design, [*table.values()], rcond=None)[0], 2)
        left = own[rows] - of_row - of_donor
        main[rows], joint[rows] = of_donor - of_donor.mean(0), left - left.mean(0)
    return main, joint


def members(labels):
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def p_values(
    predict,
    X,
    y,
    clusters,
    donors,
    blocks,
    *,
    n_free=None,
    weights=None,
    groups=None,
    in_time=False,
):
    """Test each cluster on one hold-out, without racing. y has one column for each output."""
    n_rows, y = len(X), np.reshape(y, (len(X), -1)).astype(float)
    own = np.reshape(predict(X), y.shape)
    weights = np.ones(n_rows) if weights is None else weights / weights.mean()

    def prepared(values):
        values = values.copy()
        for rows in members(blocks):
            values[rows] -= values[rows].mean(0)
        return (values - np.average(values, 0, weights)) * np.sqrt(weights)[:, np.newaxis]

    tables = [swapped_predictions(predict, X, columns, donors) for columns in clusters]
    raw = [effects(own, each, donors, blocks) for each in tables]
    both = [[*map(prepared, each)] for each in raw]
    anchors = np.argsort([-((each[0] - own) ** 2).sum() for each in tables])[:N_ANCHORS]
    U = np.array([both[at][0] for at in anchors])
    flat, variance = U.reshape(len(U), -1), own.var(0).sum()
    ridges = np.full(len(U), max(64 * variance / n_rows, 1e-10 * (U**2).sum()))
    if groups is not None:
        by_group = np.array([U[:, rows].sum(1) for rows in members(groups)])
        ridges += ((by_group**2).sum((0, 2)) / (flat**2).sum(1) - 1).clip(0) * variance
    inverse = np.linalg.inv(flat @ flat.T + np.diag(ridges))
    hat, n_free = inverse @ flat @ flat.T, n_free or y.shape[1]
    noise_left = 1 - np.trace(2 * hat - hat @ hat) / ((n_rows - blocks.max() - 1) * n_free)

    tests = []
    for at, (u, w) in enumerate(both):
        others = anchors != at

        def left(values, others=others):
            kept = flat[others]
            fit = np.linalg.solve(kept @ kept.T + np.diag(ridges[others]), kept @ values.ravel())
            return values - (fit @ kept).reshape(y.shape)

        r, a = left(prepared(y)), prepared(own) - u - w
        for v, part in ((u, 0.8), (w, 0.2)):
            if (v**2).sum() <= 1e-12 * (own**2).sum():
                continue
            share, guard = (left(v) ** 2).sum() / (v**2).sum() / noise_left, 0
            # These moments need an effect that adds up to zero in each block.
            scaled = raw[at][v is w] * np.sqrt(weights)[:, np.newaxis]
            squares, cubes, own_squares = _block_moments(r, scaled, blocks)
            if v is u:
                main_share = min(1, share)
            else:
                squares = max(squares, own_squares)
                flattened = (r * a).sum() * (left(a) * w).sum() / (left(a) * a).sum()
                guard = (1 - main_share) * (left(w) ** 2).sum() + max(0, flattened)
            z, skew = ((r * v).sum() - guard) / np.sqrt(share * squares), cubes / squares**1.5
            p = stats.pearson3.sf(z, max(skew, 0.001))
            sums = None
            if groups is not None:
                leverages = np.einsum("gac,ab,gbc->g", by_group, inverse, by_group) / n_free
                by_row, leverages = (r * left(v)).sum(1), leverages / np.bincount(groups)
                sums = _group_sums(by_row, guard, share * squares, groups, weights, leverages)
            tests.append((at, part, p, sums))

    found = np.ones(len(clusters))
    for at, part, p, sums in tests:
        factor = 1
        if in_time:
            of_effect = [each[0] - each[0].mean() for _, own, _, each in tests if own == part]
            r = np.mean([(d[1:] @ d[:-1]) / (d @ d) + 1 / len(d) for d in of_effect]).clip(0, 0.8)
            factor = (1 + r) / (1 - r)
        found[at] = min(found[at], max(p, _t_test(*sums, factor) if sums else 0) / part)
    return found


def _block_moments(r, v, blocks):
    total = np.zeros(3)
    for rows in members(blocks):
        if (m := len(rows)) > 2:
            h = r[rows] @ v[rows].T
            powers = np.array(
                [(h**2).sum(), (h**3).sum() * m / (m - 2), (np.diag(h) ** 2).sum() * m]
            )
            total += powers / (m - 1)
    return total


def _group_sums(by_row, guard, row_variance, groups, weights, leverages):
    sums, sizes = np.bincount(groups, by_row), np.bincount(groups, weights)
    count = len(sums)
    parts = (sums - sizes * sums.sum() / sizes.sum()) * np.sqrt(
        count / (count - 1) / (1 - leverages)
    )
    variance = max(64 / 49 * parts @ parts - row_variance / 7, 8 / 7 * parts @ parts)
    return parts, sums.sum() - guard, variance, sizes


def _t_test(parts, total, variance, sizes, factor):
    t, skew = total / np.sqrt(variance * factor), min(0, stats.skew(parts) / np.sqrt(len(parts)))
    corrected = t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6
    return stats.t.sf(min(t, corrected), sizes.sum() ** 2 / (sizes @ sizes) - 1)
