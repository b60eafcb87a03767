"""The leave-one-out mean squared error of prediction."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from unitreg import errors
from unitreg.predictions import targets
from unitreg.predictions.blocks import conditional_on, take
from unitreg.predictions.observed import Observed
from unitreg.predictions.uncertainty import PosteriorDraws
from unitreg.regression import Regression
from unitreg.validation.importance import Importance
from unitreg.validation.refits import Refitter, is_bayesian
from unitreg.validation.reporting import gather, warn_of, warn_unconverged
from unitreg.validation.scores import subsample_rows

_MOST_REFITTED_CELLS = 20_000**2  # refits times rows
_CELLS_A_TASK = 50_000


class PredictionError(float):
    """A mean squared error of prediction: a number, with the details as attributes.

    Attributes
    ----------
    se : float
        Its standard error.
    predictions : pandas.Series
        Each row's prediction when left out; NaN where there is none, or outside a subsample.
    squared_errors : pandas.Series
        What was averaged; NaN for censored rows too.
    undefined : pandas.Index
        The rows whose refit gave no prediction.
    """

    se: float
    predictions: pd.Series
    squared_errors: pd.Series
    undefined: pd.Index
    observed: Observed
    bayesian: bool


def prediction_error(
    fit: Any,
    *,
    refit: bool = False,
    subsample: int | None = None,
    progress: bool = True,
    client: Any = None,
    workers: int | None = None,
) -> PredictionError:
    """The mean squared error of predicting each observation from all the others.

    A row's prediction is the mean of its response. For a Bayesian fit that is the median of that mean over
    the leave-one-out posterior, found by importance sampling. A maximum-likelihood fit is refitted
    for each row.

    Parameters
    ----------
    fit
        A Bayesian or maximum-likelihood fit.
    refit
        For a Bayesian fit, refit without each row whose Pareto k is too high.
    subsample
        Predict only this many rows, the same ones for every model.
    progress
        Show a progress bar.
    client, workers
        A Dask client, or a number of local processes.

    Returns
    -------
    PredictionError
        A float. Censored rows, and rows whose refit gives no prediction, are left out with a warning.
    """
    observed = Observed.of(fit.regression)
    rows = subsample_rows(len(observed.y), subsample)
    where = {"client": client, "workers": workers}
    predictions, k = found = np.full((2, len(observed.y)), np.nan)
    if is_bayesian(fit):
        importance = Importance.of(fit)
        found[:, rows] = importance.over_rows(partial(_smoothed, importance), rows, progress, **where)
        if refit:
            high = np.flatnonzero(k > importance.good_k)
            predictions[high], k[high] = _refitted(fit, high, 1, progress, **where), np.nan
        importance.warn_unreliable(observed.index, k, "prediction_error")
    elif len(rows) * len(observed.y) > _MOST_REFITTED_CELLS:
        raise errors.ModelError(
            f"Refitting {len(observed.y):,} rows {len(rows):,} times would take too long. "
            f"Pass subsample={_MOST_REFITTED_CELLS // len(observed.y):,} or fewer."
        )
    else:
        predictions[rows] = _refitted(fit, rows, max(_CELLS_A_TASK // (len(observed.y) + 1000), 1), progress, **where)
    return _result(fit, observed, rows, predictions)


def mean_error(observed: Observed, squares: np.ndarray) -> tuple[float, float]:
    """The weighted mean of the `squares` that are not NaN, and its standard error."""
    known = ~np.isnan(squares)
    if not known.any():
        raise errors.DataError("No row has both an exact response and a leave-one-out prediction.")
    total, error = observed.take(known).total(squares[known])
    count = float(observed.weights[known].sum())
    return total / count, error / count


def _means(regression: Regression, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The response's mean (draws, rows). Over many draws a polynomial stands in for any quadrature."""
    if len(values) == 1:
        return conditional_on(regression, values, regression.design.blocks, rows).mean()
    target = targets.mean(regression.likelihood)
    eta = regression.layout.predictors(take(regression.design.blocks, rows), values)
    means = target.back(target.working(eta, PosteriorDraws(values).approximate))
    return np.broadcast_to(means, (len(values), len(rows)))


def _smoothed(importance: Importance, rows: np.ndarray) -> np.ndarray:
    found = []
    for block, _, log_weights, k in importance.blocks(rows):
        means = _means(importance.regression, importance.values, block)
        medians = np.quantile(means, 0.5, axis=0, weights=np.exp(log_weights), method="inverted_cdf")
        found.append([medians, k])
    return np.hstack(found)


def _refitted(fit: Any, rows: np.ndarray, step: int, progress: bool, **where: Any) -> np.ndarray:
    pieces = [rows[start : start + step] for start in range(0, len(rows), step)]
    found = gather(partial(_exact, Refitter.of(fit)), pieces, progress, size=len, **where)
    predictions, converged = np.hstack([np.empty((2, 0)), *found])
    consequence = "so their predictions are rough" if is_bayesian(fit) else "and give no prediction"
    warn_unconverged(int((converged == 0).sum()), len(rows), consequence)
    return predictions if is_bayesian(fit) else np.where(converged, predictions, np.nan)


def _exact(refitter: Refitter, rows: np.ndarray) -> np.ndarray:
    found = []
    for row in rows:
        refit = refitter.without_row(int(row))
        found.append([np.median(_means(refit.regression, refit.values, np.array([row]))), refit.converged])
    return np.array(found).T


def _result(fit: Any, observed: Observed, rows: np.ndarray, predictions: np.ndarray) -> PredictionError:
    squares = (observed.y - predictions) ** 2
    censoring = fit.regression.design.censoring
    if censoring is not None and censoring.any():
        squares[censoring != 0] = np.nan
        warn_of(
            f"The errors of the {np.count_nonzero(censoring):,} censored rows are unknown and left out, "
            "so this is the error on the uncensored rows only. loo() and kfold() score every row.",
            errors.DataWarning,
        )
    undefined = observed.index[rows[np.isnan(predictions[rows])]]
    if len(undefined):
        warn_of(
            f"{len(undefined):,} of {len(rows):,} rows have no leave-one-out prediction and are left out: "
            f"{errors.rows(undefined)}. The refit without such a row fails, cannot estimate one of its "
            "terms, or gives it a predictor that is not positive under a link that needs one.",
            errors.DataWarning,
        )
    mean, se = mean_error(observed, squares)
    result = PredictionError(mean)
    result.se, result.undefined, result.observed, result.bayesian = se, undefined, observed, is_bayesian(fit)
    result.predictions = pd.Series(predictions, observed.index, name="prediction")
    result.squared_errors = pd.Series(squares, observed.index, name="squared_error")
    return result
