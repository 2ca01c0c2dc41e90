"""What a run adds to the peak memory of a fresh process, against one copy of X plus 256 MB."""

import multiprocessing
import re
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import permutant
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from timing import REMARKS
from workloads import trees

STATUS = Path("/proc/self/status")
TALL, SMALL = (1_000_000, 50), (2000, 20)
CHANGES = {
    "forest": {"n_estimators": 20, "max_features": "sqrt"},
    "lightgbm": {"n_estimators": 2000},
}
CASES = {
    "trees": ("hist", TALL, np.asarray, {}),
    "trees, float32": ("hist", TALL, np.float32, {}),
    "trees, bytes": ("hist", (200_000, 1000), lambda X: (X * 3).astype(np.uint8), {}),
    "trees, AUC": ("hist", TALL, np.asarray, {"scoring": "roc_auc", "n_repeats": 3}),
    "trees, mixed frame": ("hist", TALL, lambda X: pd.DataFrame(X).astype({0: "float32"}), {}),
    "trees, most rows": ("hist", TALL, np.asarray, {"max_samples": 0.95}),
    "trees, 30 classes": ("hist", (50_000, 20), np.asarray, {"scoring": "neg_log_loss"}),
    "trees, 2,000 of them": ("lightgbm", (50_000, 200), np.asarray, {"n_repeats": 100}),
    "forest, wide": ("forest", (2000, 10_000), np.asarray, {}),
    "linear, 100 repeats": ("ridge", TALL, np.asarray, {"n_repeats": 100}),
    "linear, 100,000 repeats": ("ridge", SMALL, np.asarray, {"n_repeats": 100_000}),
    "linear, bytes": ("ridge", (200_000, 1000), lambda X: (X * 3).astype(np.uint8), {}),
    "linear, sparse": ("ridge", (20_000, 100_000), None, {}),
    "callback": ("ridge", TALL, np.asarray, {"engine": "callback", "n_repeats": 1}),
    "callback, frame": ("ridge", TALL, pd.DataFrame, {"engine": "callback", "n_repeats": 1}),
}
LARGE_TARGETS = {
    "10 million rows": (10_000_000, 1, False),
    "1,000 classes": (40_000, 1000, True),
    "2,000 outputs": (10_000, 2000, False),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", STATUS.read_text())[1]) / 1000


def measure(name, function):
    library, shape, container, settings = CASES[name]
    rng = np.random.default_rng(0)
    if container is None:
        X = sparse.random_array(shape, density=0.001, format="csr", rng=rng)
        size = X.data.nbytes + X.indices.nbytes
    else:
        X = container(rng.random(shape))
        size = X.nbytes if isinstance(X, np.ndarray) else X.memory_usage().sum()
    y = np.asarray(X @ rng.normal(size=shape[1]))
    n_classes = {"roc_auc": 2, "neg_log_loss": 30}.get(settings.get("scoring"), 0)
    classifies = n_classes > 0
    y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)) if classifies else y
    changes = CHANGES.get(library, {})
    model = Ridge() if library == "ridge" else trees(library, classifies, **changes)
    model.fit(X[:3000], y[:3000])
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    getattr(permutant, function)(model, X, y, features=None, **settings)
    return megabytes("VmHWM") - before, size / 1e6


@pytest.mark.skipif(not STATUS.exists(), reason="needs Linux")
@pytest.mark.parametrize(
    ("name", "function"),
    [*product(CASES, ["permutation_importance", "importance"]), ("linear, sparse", "screen")],
)
def test_added_memory(name, function):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        added, size = pool.apply(measure, (name, function))
    verdict = "  MISSED" if added > size + 256 else ""
    REMARKS.append(f"memory of {function}, {name}: {added:.0f} MB of {size + 256:.0f} MB{verdict}")


def measure_large_targets(n_rows, n_values, has_classes):
    """Return the added memory, and the size of X and the predictions."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 4), np.float32)
    y = np.arange(n_rows) % n_values if has_classes else X @ rng.normal(size=(4, n_values))
    model = LogisticRegression(max_iter=2) if has_classes else Ridge()
    with warnings.catch_warnings(action="ignore"):
        model.fit(X[:2000], y[:2000])
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    permutant.importance(model, X, y, random_state=0)
    return megabytes("VmHWM") - before, (X.nbytes + 8 * n_rows * n_values) / 1e6


@pytest.mark.skipif(not STATUS.exists(), reason="needs Linux")
@pytest.mark.parametrize("name", LARGE_TARGETS)
def test_memory_with_large_targets(name):
    """One copy of the predictions comes on top of the usual allowance."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        added, size = pool.apply(measure_large_targets, LARGE_TARGETS[name])
    verdict = "  MISSED" if added > size + 256 else ""
    REMARKS.append(f"memory of importance, {name}: {added:.0f} MB of {size + 256:.0f} MB{verdict}")


def measure_clustering():
    X = np.random.default_rng(0).normal(size=(2000, 50_000))
    # A chain of close neighbours joins all columns, so that every pair must be held.
    for row in X:
        row += np.roll(row, 1) + np.roll(row, 2)
    permutant.cluster_features(X)
    return megabytes("VmHWM")


@pytest.mark.skipif(not STATUS.exists(), reason="needs Linux")
def test_memory_of_clustering():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        peak = pool.apply(measure_clustering)
    verdict = "  MISSED" if peak > 8000 else ""
    REMARKS.append(f"whole process clustering 2,000 x 50,000: {peak:.0f} MB of 8000 MB{verdict}")
