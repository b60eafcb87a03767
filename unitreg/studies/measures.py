"""An estimator's performance over replicates, with Monte Carlo errors."""

import math

import numpy as np

REGULAR, BOUNDARY, FAILED = STATUSES = ("regular", "boundary", "failed")
FIELDS = ("estimate", "se", "lower", "upper", "status")


@np.errstate(all="ignore")
def measures(records: np.ndarray, true: float) -> dict[str, float]:
    """The measures of one parameter from `records` (replicates, FIELDS). Only failed fits are left out."""
    status = records[:, -1]
    estimates, errors, lower, upper = records[status != STATUSES.index(FAILED), :-1].T
    bias, mse = _mean(estimates - true), _mean((estimates - true) ** 2)
    variance = _mean((estimates - _mean(estimates)[0]) ** 2) * _unbiased(len(estimates))
    sd, mean_se = _root(variance), _mean(errors[~np.isnan(errors)])
    # An interval that could not be found does not cover.
    covered = np.where(math.isnan(true), np.nan, (lower <= true) & (true <= upper))
    pairs = {
        "bias": bias,
        "relative_bias": bias / np.array([true, abs(true)]) if true else np.full(2, np.nan),
        "mse": mse,
        "rmse": _root(mse),
        "length": _mean((upper - lower)[~np.isnan(upper - lower)]),
        "coverage": _mean(covered),
        "sd": sd,
        "mean_se": mean_se,
    }
    found = {"true": true, "mean": _mean(estimates)[0], "median": np.median(estimates) if len(estimates) else np.nan}
    for name, (value, error) in pairs.items():
        found |= {name: value, f"{name}_mcse": error}
    return found | {"used": len(estimates)} | {s: int((status == STATUSES.index(s)).sum()) for s in STATUSES[1:]}


def _unbiased(count: int) -> float:
    return count / (count - 1) if count > 1 else math.nan


def _mean(values: np.ndarray) -> np.ndarray:
    """The mean and its standard error."""
    if not len(values):
        return np.full(2, np.nan)
    return np.array([values.mean(), np.sqrt(values.var() * _unbiased(len(values)) / len(values))])


def _root(pair: np.ndarray) -> np.ndarray:
    """The square root of an estimate, and its standard error by the delta method."""
    root = np.sqrt(pair[0])
    return np.array([root, pair[1] / (2 * root)])
