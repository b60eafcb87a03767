"""Where the order statistics of a sample from the fitted model itself would lie."""

import numpy as np
from scipy import special

from unitreg.plots.thinning import thinned

_SAMPLES = 1000
_RANKS = 120


def positions(count: int) -> np.ndarray:
    """The probabilities at which `count` ordered values are plotted."""
    return (np.arange(count) + 0.5) / count


def envelope(count: int, level: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Plotting positions, and lower and upper limits that wholly hold `level` of uniform samples of `count`.

    Each order statistic has a beta law. Simulated samples say how far into those laws' tails to go.
    """
    ranks = thinned(count, _RANKS) + 1
    gaps = np.random.default_rng(0).gamma(np.diff([0, *ranks, count + 1]), size=(_SAMPLES, len(ranks) + 1))
    ordered = np.cumsum(gaps, axis=1)[:, :-1] / gaps.sum(axis=1, keepdims=True)
    below = special.betainc(ranks, count + 1 - ranks, ordered)
    tail = np.quantile(np.minimum(below, 1 - below).min(axis=1), 1 - level)
    lower, upper = special.betaincinv(ranks, count + 1 - ranks, [[tail], [1 - tail]])
    return positions(count)[ranks - 1], lower, upper
