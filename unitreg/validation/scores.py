"""The log predictive density of rows, and the choice of rows to score."""

from collections.abc import Callable

import numpy as np

from unitreg.errors import require_count
from unitreg.predictions.blocks import log_sum_exp, pointwise, row_blocks, take
from unitreg.predictions.interpolation import Predictors
from unitreg.predictions.new_groups import Marginal, in_new_group
from unitreg.predictions.observed import is_large
from unitreg.predictions.quadrature import Quadrature
from unitreg.regression import Conditional, Regression

_WIDEST = 0.1  # a log-likelihood's standard deviation over the draws, within which weights from it are all but equal
_SUBSAMPLE_SEED = 315  # ArviZ's; fixed, so that models are compared on the same rows


def log_predictive(regression: Regression, values: np.ndarray, rows: np.ndarray, exact: bool = True) -> np.ndarray:
    """The log of each row's likelihood averaged over `values`. Unless `exact`, quadrature may stand in for them."""
    result = np.full(len(rows), np.nan)
    if not exact and is_large(regression.design) and (rule := Quadrature.of(regression, values)):
        result = by_quadrature(rule, regression, rows, lambda _, loglik, __: log_mean(rule, loglik))
    left = np.flatnonzero(np.isnan(result))
    for block in row_blocks(len(left), len(values)):
        result[left[block]] = log_sum_exp(log_likelihood(regression, values, rows[left[block]])) - np.log(len(values))
    return result


def by_quadrature(
    rule: Quadrature,
    regression: Regression,
    rows: np.ndarray,
    statistics: Callable[[Predictors, np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """`statistics` of the predictors and log-likelihoods at the nodes, and the rows. NaN where those vary too much."""
    design = regression.design

    def work(eta: Predictors, some: slice) -> np.ndarray:
        censoring = None if design.censoring is None else design.censoring[rows[some]]
        loglik = Conditional(regression.likelihood, eta).pointwise(design.y[rows[some]], censoring)
        return np.where(rule.spread(loglik) < _WIDEST, statistics(eta, loglik, rows[some]), np.nan)

    return rule.by_row(work, design.blocks if len(rows) == len(design) else take(design.blocks, rows))


def log_mean(rule: Quadrature, logs: np.ndarray) -> np.ndarray:
    return logs[0] + np.log(rule.weights @ np.exp(logs - logs[0]))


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
