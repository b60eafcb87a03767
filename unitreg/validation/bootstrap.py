"""The parametric bootstrap: a statistic on responses simulated from a fitted model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from unitreg.errors import DataError, ModelError, checked_seed, option
from unitreg.inference import Optimum, maximise, maximise_many
from unitreg.parallel import Runner
from unitreg.regression import Regression
from unitreg.validation.reporting import warn_unconverged

MOST_OBSERVATIONS = 5_000_000
_CELLS_A_BATCH = 50_000
_TIE = 1e-6  # a refit finds a statistic at a boundary only to about this

type Statistic = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""From responses (replicates, rows) to values (replicates, statistics), NaN where a refit failed."""


class Bootstrap(NamedTuple):
    replicates: int
    seed: int | None
    runner: Runner


def repeated(regression: Regression, counts: np.ndarray) -> Regression:
    """`regression` with each row split into `counts` rows that share its weight."""
    design, positions = regression.design, np.repeat(np.arange(len(counts)), counts)
    assert design.weights is not None
    weights = (design.weights / counts)[positions]
    return replace(regression, design=replace(design.take(positions), weights=weights))


def simulable(regression: Regression) -> Regression:
    """`regression` with a row for each observation, refused if its responses cannot be simulated."""
    weights, censoring = regression.design.weights, regression.design.censoring
    if censoring is not None and censoring.any():
        raise ModelError(
            "A bootstrap must censor its simulated responses as the data were, and the data do not say where "
            "the uncensored rows would have been. Leave out " + option("bootstrap") + "; the rest allows for censoring."
        )
    if weights is not None:
        if (weights % 1).any() or weights.sum() > MOST_OBSERVATIONS:
            raise ModelError(
                "A bootstrap simulates each observation that the weights count, so they must be whole "
                f"numbers that sum to at most {MOST_OBSERVATIONS:,}. Leave out " + option("bootstrap") + "."
            )
        regression = repeated(regression, weights.astype(int))
    return replace(regression, design=replace(regression.design, weights=None, censoring=None))


def maximise_each(regression: Regression, responses: np.ndarray) -> list[Optimum | None]:
    """The optimum for each of `responses` (replicates, rows), or None where there is none to be found."""
    optima: Sequence[Optimum | None]
    if regression.likelihood.masses:
        optima = [_maximise(regression.with_response(y)) for y in responses]
    else:
        optima = maximise_many(regression, responses)
    return [None if optimum is None or optimum.problems else optimum for optimum in optima]


def _maximise(regression: Regression) -> Optimum | None:
    lower, upper = regression.likelihood.bounds
    if np.count_nonzero((regression.design.y > lower) & (regression.design.y < upper)) < 2:
        return None
    try:
        return maximise(regression)
    except (DataError, ModelError):  # too few rows were left between the bounds to estimate every term
        return None


def p_values(
    regression: Regression,
    point: np.ndarray,
    statistic: Statistic,
    observed: np.ndarray,
    bootstrap: Bootstrap,
    batched: bool = True,
) -> tuple[np.ndarray, int]:
    """The chance of statistics as large as `observed` under `point`, and the replicates behind it."""
    replicates, seed, runner = bootstrap
    step = min(max(_CELLS_A_BATCH // len(regression.design.y), 1), 100) if batched else 1
    batches = [range(start, min(start + step, replicates)) for start in range(0, replicates, step)]
    work = partial(_simulated, regression, point, statistic, checked_seed(seed))
    found = np.concatenate(runner.map(work, batches, "Bootstrap", "fits"))
    found = found[~np.isnan(found).any(axis=1)]
    warn_unconverged(replicates - len(found), replicates, "and are left out of the bootstrap")
    beyond = (found >= observed - _TIE).sum(axis=0)
    return np.where(len(found), (beyond + 1) / (len(found) + 1), np.nan), len(found)


def _simulated(regression: Regression, point: np.ndarray, statistic: Statistic, seed: int, batch: range) -> np.ndarray:
    rng = np.random.default_rng([seed, batch.start])
    values = np.broadcast_to(point, (len(batch), len(point)))
    law = regression.conditional(values, groups="new", seed=int(rng.integers(2**63)))
    return statistic(np.array(law.sample(rng)), rng)
