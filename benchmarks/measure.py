"""Clocks and effective sample sizes, the same for every tool."""

import gc
import statistics
import time
from collections.abc import Callable
from typing import Any

import joblib
import numpy as np

CORES = min(joblib.cpu_count(), 4)  # four chains can use no more


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    """The wall-clock seconds of one call, and its result."""
    gc.collect()
    gc.freeze()  # or a short call may pay for a collector's pass over everything that the peers imported
    started = time.perf_counter()
    result = call(*arguments, **options)
    return time.perf_counter() - started, result


def median_seconds(call: Callable[[], Any], repeats: int) -> float:
    """The median time of `repeats` calls, after one that is not timed."""
    call()
    return statistics.median(timed(call)[0] for _ in range(repeats))


def timed_fit(formula: Any, data: Any, family: str, seed: int = 1, **options: Any) -> tuple[float, Any]:
    """The time from a table to a checked posterior of 4 × 1,000 draws, and the fit."""
    from benchmarks.data import LINKS
    from unitreg import Model

    options.setdefault("link", LINKS.get(family))
    return timed(lambda: Model(formula, data, family, **options).fit(seed=seed, progress=False))


def smallest_ess(draws: np.ndarray) -> np.ndarray:
    """The smallest bulk and the smallest tail ESS of (chain, draw, parameter)."""
    bulk = _by_parameter("ess", draws, method="bulk")
    tail = _by_parameter("ess", draws, method="tail", prob=(0.05, 0.95))
    return np.array([bulk.min(), tail.min()])


def largest_gap(draws: np.ndarray, others: np.ndarray) -> float:
    """The largest difference between two runs' posterior means, in Monte Carlo standard errors."""
    errors = np.hypot(*(_by_parameter("mcse", run, method="mean") for run in (draws, others)))
    return float(np.max(np.abs(draws.mean(axis=(0, 1)) - others.mean(axis=(0, 1))) / errors))


def reported_draws(fit: Any) -> np.ndarray:
    """A fit's coefficients, and the logarithms of its shapes and spreads, as (chain, draw, parameter)."""
    rows = fit.regression.layout.reported
    return fit.draws.values[..., [row.index for row in rows if row.index is not None]]


def _by_parameter(name: str, draws: np.ndarray, **options: Any) -> np.ndarray:
    from arviz_stats.base import array_stats

    return getattr(array_stats, name)(draws, chain_axis=0, draw_axis=1, **options)
