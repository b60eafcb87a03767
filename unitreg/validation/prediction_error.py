"""The leave-one-out mean squared error of prediction."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unitreg.errors import DataError, DataWarning, ModelError, option, wording
from unitreg.errors import rows as named_rows
from unitreg.inference import Draws, Optimum
from unitreg.parallel import Runner
from unitreg.predictions import population, targets
from unitreg.predictions.blocks import conditional_on, take
from unitreg.predictions.interpolation import Predictors
from unitreg.predictions.new_groups import Marginal, columns
from unitreg.predictions.observed import Observed
from unitreg.predictions.quadrature import Quadrature
from unitreg.predictions.uncertainty import PosteriorDraws
from unitreg.regression import Regression
from unitreg.validation.importance import Importance, Reweighted
from unitreg.validation.refits import Fold, Refitter
from unitreg.validation.reporting import warn_of
from unitreg.validation.scores import subsample_rows

_MOST_REFITTED_CELLS = 20_000**2  # refits times rows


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
    regression: Regression, outcome: Draws | Optimum, refit: bool, subsample: int | None, runner: Runner
) -> PredictionError:
    observed = Observed.of(regression)
    n_rows, rows = len(observed.y), subsample_rows(len(observed.y), subsample)
    if isinstance(outcome, Draws):
        importance, exact = Importance.of(regression, outcome), _median_mean if refit else None
        median = Reweighted(1, _weighted_median_mean, _median_at_nodes)
        predictions = importance.leave_out(median, exact, rows, runner, "prediction_error")[0]
    elif len(rows) * n_rows > _MOST_REFITTED_CELLS:
        raise ModelError(
            f"Refitting {n_rows:,} rows {len(rows):,} times would take too long. "
            f"Pass " + option("subsample", _MOST_REFITTED_CELLS // n_rows) + " or fewer."
        )
    else:
        folds, predictions = list(map(Fold.of_row, rows.tolist())), np.full(n_rows, np.nan)
        refits = Refitter.of(regression, outcome).held_out(_median_mean, folds, runner, "and give no prediction")
        predictions[rows] = [found.scores[0] if found.converged else np.nan for found in refits]
    squares = (observed.y - predictions) ** 2
    censoring = regression.design.censoring
    if censoring is not None and censoring.any():
        squares[censoring != 0] = np.nan
        warn_of(
            f"The errors of the {np.count_nonzero(censoring):,} censored rows are unknown and left out, "
            "so this is the error on the uncensored rows only. "
            + wording("loo() and kfold()", "--criterion loo and kfold")
            + " score every row.",
            DataWarning,
        )
    undefined = observed.index[rows[np.isnan(predictions[rows])]]
    if len(undefined):
        warn_of(
            f"{len(undefined):,} of {len(rows):,} rows have no leave-one-out prediction and are left out: "
            f"{named_rows(undefined)}. The refit without such a row fails, cannot estimate one of its "
            "terms, or gives it a predictor that is not positive under a link that needs one.",
            DataWarning,
        )
    mean, se = mean_error(observed, squares)
    result = PredictionError(mean)
    result.se, result.undefined = se, undefined
    result.observed, result.bayesian = observed, isinstance(outcome, Draws)
    result.predictions = pd.Series(predictions, observed.index, name="prediction")
    result.squared_errors = pd.Series(squares, observed.index, name="squared_error")
    return result


def mean_error(observed: Observed, squares: np.ndarray) -> tuple[float, float]:
    """The weighted mean of the `squares` that are not NaN, and its standard error."""
    known = ~np.isnan(squares)
    if not known.any():
        raise DataError("No row has both an exact response and a leave-one-out prediction.")
    weights = observed.weights * known
    (total, error), count = replace(observed, weights=weights).total(np.where(known, squares, 0)), float(weights.sum())
    return total / count, error / count


def _means(regression: Regression, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The response's mean (draws, rows), which for a new group is the mean over groups, as in `predict`."""
    if len(values) == 1:
        return conditional_on(regression, values, regression.design.blocks, rows).mean()
    likelihood, approximate = regression.likelihood, PosteriorDraws(values).approximate
    marginal, means = (
        Marginal.of(regression, take(regression.design.blocks, rows), values),
        np.empty((len(values), len(rows))),
    )
    means[:] = targets.mean(likelihood).at(marginal.means, approximate)
    if len(fresh := marginal.rows):
        eta = columns(population.predictors(marginal), fresh)
        means[:, fresh] = population.of_kind(likelihood, "mean", np.nan).at(eta, approximate)
    return means


def _median_mean(regression: Regression, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.median(_means(regression, values, rows), axis=0)


def _weighted_median_mean(
    importance: Importance, rows: np.ndarray, loglik: np.ndarray, log_weights: np.ndarray
) -> list[np.ndarray]:
    means = _means(importance.regression, importance.values, rows)
    return [np.quantile(means, 0.5, axis=0, weights=np.exp(log_weights), method="inverted_cdf")]


def _median_at_nodes(rule: Quadrature, eta: Predictors, _: np.ndarray, log_tilt: np.ndarray) -> list[np.ndarray]:
    mean = targets.mean(rule.regression.likelihood)
    return [rule.interval(mean.working(eta, rule.approximate), mean.inverse, 0.5, np.exp(log_tilt))[0]]
