"""The log predictive density of rows, and the choice of rows to score."""

import numpy as np

from unitreg.errors import require_count
from unitreg.regression import Regression
from unitreg.results.blocks import pointwise, row_blocks

_SUBSAMPLE_SEED = 315  # ArviZ's; fixed, so that models are compared on the same rows


@np.errstate(divide="ignore", invalid="ignore")
def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Over the first axis. SciPy's checks its input at several times the cost of the sum."""
    top = np.nan_to_num(values.max(axis=0), neginf=0.0)
    return top + np.log(np.exp(values - top).sum(axis=0))


def log_predictive(regression: Regression, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The log of each row's likelihood averaged over `values`. A draw that has no density gives it zero."""
    result = np.empty(len(rows))
    for block in row_blocks(len(rows), len(values)):
        loglik = pointwise(regression, values, rows[block])
        result[block] = log_sum_exp(np.where(np.isnan(loglik), -np.inf, loglik))
    return result - np.log(len(values))


def subsample_rows(n_rows: int, subsample: int | None) -> np.ndarray:
    """The positions of `subsample` rows chosen at random, or of all rows."""
    if subsample is None or require_count("subsample", subsample, 2) >= n_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(_SUBSAMPLE_SEED).choice(n_rows, subsample, replace=False))
