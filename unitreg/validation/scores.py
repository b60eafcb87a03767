"""The log predictive density of rows, and the choice of rows to score."""

import numpy as np

from unitreg.errors import require_count
from unitreg.predictions.blocks import log_sum_exp, pointwise, row_blocks, take
from unitreg.predictions.new_groups import Marginal, in_new_group
from unitreg.regression import Conditional, Regression

_SUBSAMPLE_SEED = 315  # ArviZ's; fixed, so that models are compared on the same rows


def log_predictive(regression: Regression, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The log of each row's likelihood averaged over `values`."""
    result = np.empty(len(rows))
    for block in row_blocks(len(rows), len(values)):
        result[block] = log_sum_exp(log_likelihood(regression, values, rows[block]))
    return result - np.log(len(values))


def log_likelihood(
    regression: Regression, values: np.ndarray, rows: np.ndarray, each: bool = False, powers: np.ndarray | None = None
) -> np.ndarray:
    """The log of one observation's likelihood (draws, rows), raised to `powers`, with new groups integrated out.

    A draw that has no density gives it zero. `each` is that of `Marginal.log_draws`.
    """
    design = regression.design
    new = in_new_group(design.blocks, rows)
    result = np.empty((len(values), len(rows)), order="F")
    result[:, ~new] = pointwise(regression, values, rows[~new])
    if powers is not None:
        result[:, ~new] *= powers[~new]
    if new.any():
        chosen = rows[new]

        def integrand(law: Conditional, some: np.ndarray) -> np.ndarray:
            censoring = None if design.censoring is None else design.censoring[chosen[some]]
            found = law.pointwise(design.y[chosen[some]], censoring)
            return found if powers is None else found * powers[new][some]

        marginal = Marginal.of(regression, take(design.blocks, chosen), values)
        result[:, new] = marginal.log_draws(integrand, np.arange(len(chosen)), each)
    result[np.isnan(result)] = -np.inf
    return result


def subsample_rows(n_rows: int, subsample: int | None) -> np.ndarray:
    """The positions of `subsample` rows chosen at random, or of all rows."""
    if subsample is None or require_count("subsample", subsample, 2) >= n_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(_SUBSAMPLE_SEED).choice(n_rows, subsample, replace=False))
