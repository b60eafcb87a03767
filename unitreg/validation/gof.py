"""Information criteria, and distances between the fitted distribution and the data."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from unitreg.errors import DataWarning, require_count, warn
from unitreg.predictions.arguments import fixed_seed
from unitreg.predictions.blocks import pointwise
from unitreg.predictions.observed import Observed
from unitreg.predictions.residuals import log_tails
from unitreg.regression import Regression
from unitreg.validation.bootstrap import MOST_OBSERVATIONS, maximise_each, p_values, repeated, simulable
from unitreg.validation.refits import Refitter

DISTANCES = ("ks", "anderson_darling", "cramer_von_mises")


def gof(
    fit: Any,
    bootstrap: int = 0,
    *,
    seed: int | None = None,
    progress: bool = True,
    client: Any = None,
    workers: int | None = None,
) -> pd.Series:
    """Measures of how well a model fits, at its maximum-likelihood estimate or posterior median.

    Parameters
    ----------
    fit
        A Bayesian or maximum-likelihood fit.
    bootstrap
        How many data sets to simulate and refit for p-values. Textbook p-values are not given, because they
        are too large once parameters are estimated.
    seed
        Makes the bootstrap reproducible, and places rows at a point mass or censored within their interval.
    progress
        Show a progress bar.
    client, workers
        A Dask client, or a number of local processes.

    Returns
    -------
    pandas.Series
        ``loglik``, ``aic``, ``aicc``, ``bic``, ``hqic``, ``ks``, ``anderson_darling`` and
        ``cramer_von_mises``; with a bootstrap also ``ks_p_value`` and so on, and the ``replicates`` used.
        The criteria are NaN under group effects or smooths, which have no fixed number of parameters.
    """
    replicates = require_count("bootstrap", bootstrap, 0)
    regression = simulable(fit.regression) if replicates else fit.regression
    observed = _distances(regression, fit.point, fixed_seed(seed))
    found = criteria(fit) | dict(zip(DISTANCES, observed, strict=True))
    if replicates:
        refitter = replace(Refitter.of(fit), regression=regression)
        chances, used = p_values(
            regression,
            fit.point,
            partial(_refitted_distances, refitter),
            observed,
            replicates,
            seed=seed,
            progress=progress,
            batched=refitter.method == "mle",
            client=client,
            workers=workers,
        )
        found |= {f"{name}_p_value": p for name, p in zip(DISTANCES, chances, strict=True)}
        found["replicates"] = used
    return pd.Series(found, dtype=float, name="gof")


def criteria(fit: Any) -> dict[str, float]:
    """The log-likelihood at the fit's point, and the information criteria."""
    weights, layout = Observed.of(fit.regression).weights, fit.regression.layout
    loglik = float(weights @ pointwise(fit.regression, fit.point, slice(None)))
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
