"""Fewer rows that stand for many in a figure, and keep its tails and rare levels."""

from collections.abc import Iterable

import numpy as np

from unitreg.regression import Regression

_MOST_REPEATED = 200_000
_FEW = 5


def thinned(count: int, most: int) -> np.ndarray:
    """At most about `most` of `count` ranks from 0: evenly spaced ones, and ever closer ones in the tails."""
    if count <= most:
        return np.arange(count)
    tail = np.geomspace(1, count / 2, most // 4).astype(int) - 1
    return np.unique([*tail, *np.linspace(0, count - 1, most // 2).astype(int), *(count - 1 - tail)])


def unweighted(regression: Regression, most: int | None = None) -> Regression:
    """The rows repeated by their weights, so that each counts once, or a seeded sample of `most` of those."""
    weights, count = regression.design.weights, len(regression.design)
    rows = np.arange(count)
    if weights is not None:
        total = max(count, min(round(weights.sum()), _MOST_REPEATED))
        rows = np.searchsorted(np.cumsum(weights), (np.arange(total) + 0.5) * (weights.sum() / total))
    if most is not None and len(rows) > most:
        rows = np.random.default_rng(0).choice(rows, most, replace=False)
    return regression if weights is None and len(rows) == count else regression.take(rows)


def cells(columns: Iterable[np.ndarray], bins: int) -> np.ndarray:
    """Each row's cell, from 0, in a grid that cuts every column into `bins` equal widths and `bins` equal counts.

    Crowded rows share small cells. Where a cell would hold only a few, each of them has its own.
    """
    codes: np.ndarray = np.zeros((), dtype=int)
    for column in columns:
        edges = [np.linspace(column.min(), column.max(), bins), np.quantile(column, np.linspace(0, 1, bins))]
        codes = codes * (2 * bins + 1) + np.searchsorted(np.sort(edges, axis=None), column)
    _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    return np.unique(np.where(counts[codes] <= _FEW, -1 - np.arange(len(codes)), codes), return_inverse=True)[1]
