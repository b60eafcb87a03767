"""Information criteria, and distances between the fitted distribution and the data."""

import math
from functools import partial

import numpy as np
import pandas as pd

from unitreg.errors import DataWarning, require_count, warn
from unitreg.inference import Draws, Optimum
from unitreg.predictions.arguments import fixed_seed
from unitreg.predictions.blocks import pointwise
from unitreg.predictions.observed import Observed, row_weights
from unitreg.predictions.residuals import log_tails
from unitreg.regression import Regression
from unitreg.validation.bootstrap import MOST_OBSERVATIONS, Bootstrap, maximise_each, p_values, repeated, simulable
from unitreg.validation.refits import Refitter

DISTANCES = ("ks", "anderson_darling", "cramer_von_mises")


def gof(regression: Regression, outcome: Draws | Optimum, point: np.ndarray, bootstrap: Bootstrap) -> pd.Series:
    expanded = simulable(regression) if require_count("bootstrap", bootstrap.replicates, 0) else regression
    observed = _distances(expanded, point, fixed_seed(bootstrap.seed))
    found = criteria(regression, point) | dict(zip(DISTANCES, observed, strict=True))
    if bootstrap.replicates:
        statistic = partial(_refitted_distances, Refitter.of(expanded, outcome))
        chances, used = p_values(expanded, point, statistic, observed, bootstrap, isinstance(outcome, Optimum))
        found |= {f"{name}_p_value": p for name, p in zip(DISTANCES, chances, strict=True)} | {"replicates": used}
    return pd.Series(found, dtype=float, name="gof")


def criteria(regression: Regression, point: np.ndarray) -> dict[str, float]:
    """The log-likelihood at `point`, and the information criteria."""
    weights, layout = row_weights(regression.design), regression.layout
    loglik = float(weights @ pointwise(regression, point, slice(None)))
    n, k = float(weights.sum()), math.nan if layout.terms else layout.size
    penalties = {
        "aic": 2 * k,
        "aicc": 2 * k * n / (n - k - 1) if n > k + 1 else math.nan,
        "bic": k * math.log(n),
        "hqic": 2 * k * math.log(math.log(n)) if n > math.e else math.nan,
    }
    return {"loglik": loglik} | {name: penalty - 2 * loglik for name, penalty in penalties.items()}


def _distances(regression: Regression, point: np.ndarray, seed: int) -> np.ndarray:
    """The three statistics of the rows' cdf values, which are uniform if the model is right."""
    observed = Observed.of(regression)
    # Each observation that is censored or at a point mass takes a random value of its own.
    counts = np.where(observed.kinds == 0, 1, np.ceil(observed.weights))
    if counts.sum() > len(counts) + MOST_OBSERVATIONS:
        warn(
            f"The weights count over {MOST_OBSERVATIONS:,} observations that are censored or at a bound, "
            "too many to place one by one, so the distances are NaN.",
            DataWarning,
        )
        return np.full(len(DISTANCES), np.nan)
    if counts.max() > 1:
        regression = repeated(regression, counts.astype(int))
        observed = Observed.of(regression)
    lower, upper = log_tails(regression, point, seed)
    order = np.argsort(lower - upper)
    lower, upper, weights = lower[order], upper[order], observed.weights[order]
    n = weights.sum()
    middle = (np.cumsum(weights) - weights / 2) / n  # of each step of the empirical cdf
    gaps = np.exp(lower) - middle
    return np.array(
        [
            (np.abs(gaps) + weights / (2 * n)).max(),
            -n - 2 * weights @ (middle * lower + (1 - middle) * upper),
            weights @ (gaps**2 + (weights / n) ** 2 / 12),
        ]
    )


def _refitted_distances(refitter: Refitter, responses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each replicate is estimated as the data were: by its maximum, or by its posterior median."""
    regression, seeds = refitter.regression, rng.integers(2**63, size=len(responses)).tolist()
    if refitter.method == "mle":
        points = [None if optimum is None else optimum.values for optimum in maximise_each(regression, responses)]
    else:
        runs = (refitter.estimate(regression.with_response(y), s) for y, s in zip(responses, seeds, strict=True))
        points = [np.median(values, axis=0) if converged else None for values, converged in runs]
    return np.array(
        [
            [np.nan] * len(DISTANCES) if point is None else _distances(regression.with_response(y), point, seed)
            for y, seed, point in zip(responses, seeds, points, strict=True)
        ]
    )
