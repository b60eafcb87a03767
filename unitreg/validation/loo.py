"""Leave-one-out cross-validation, returned as ArviZ's result."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from unitreg.errors import ModelError, wording
from unitreg.inference import Draws, Optimum
from unitreg.parallel import Runner
from unitreg.predictions.blocks import log_sum_exp, pointwise, row_blocks
from unitreg.predictions.interpolation import Predictors
from unitreg.predictions.new_groups import in_new_group
from unitreg.predictions.observed import Observed
from unitreg.predictions.quadrature import Quadrature
from unitreg.regression import Regression
from unitreg.validation.importance import Importance, Reweighted
from unitreg.validation.scores import log_mean, log_predictive, subsample_rows

if TYPE_CHECKING:
    from unitreg.validation.elpd import LOO

_SCREENING_DRAWS = 16
_INFLUENTIAL = 0.05  # a variance of the log-likelihood, which is about what leaving the row out costs it


def loo(regression: Regression, draws: Draws | Optimum, refit: bool, subsample: int | None, runner: Runner) -> "LOO":
    from unitreg.validation.elpd import LOO, SubsampledLOO

    if isinstance(draws, Optimum):
        raise ModelError(
            wording(
                "loo() needs a posterior. Use model.fit(), or this fit's kfold() or prediction_error().",
                "--criterion loo needs a posterior. Leave out --mle, or use --criterion kfold or mse.",
            )
        )
    importance, observed = Importance.of(regression, draws), Observed.of(regression)
    values, rows = importance.values, subsample_rows(len(observed.y), subsample)
    influential = _influential(regression, values, len(rows))
    scored, exact = np.union1d(rows, influential), log_predictive if refit else None
    scores, fitted, k_before, k = importance.leave_out(
        Reweighted(2, _log_densities, _at_nodes), exact, scored, runner, "loo"
    )
    alone = scored[in_new_group(importance.regression.design.blocks, scored)]
    fitted[alone] = log_predictive(regression, values, alone)
    result: Callable[..., LOO] = LOO
    if len(rows) == len(scores):
        elpd, se = observed.total(scores)
    else:
        # The mean, unlike the median of each entry, keeps a predictor positive where every draw does.
        plug_in = log_predictive(regression, values.mean(axis=0, keepdims=True), np.arange(len(scores)))
        plug_in[influential] = scores[influential]
        scores[np.setdiff1d(influential, rows)] = np.nan
        elpd, se, sampling_error = observed.estimated_total(scores, plug_in)
        approximation = observed.by_row(observed.weights * plug_in, "elpd_loo_approx")
        result = partial(
            SubsampledLOO,
            subsampling_se=sampling_error,
            subsample_size=len(rows),
            loo_subsample_observations=rows,
            elpd_loo_approx=approximation,
        )
    penalties = observed.weights * (fitted - scores)
    return result(
        elpd=elpd,
        se=se,
        p=float(penalties.sum()),  # NaN for a subsample, which says little of a sum that a few rows carry
        n_samples=len(values),
        n_data_points=len(scores),
        scale="log",
        warning=bool((k > importance.good_k).any()),
        good_k=importance.good_k,
        elpd_i=observed.by_row(observed.weights * scores, "elpd_i"),
        pareto_k=observed.by_row(k, "pareto_k"),
        influence_pareto_k=observed.by_row(k_before, "influence_pareto_k") if refit else None,
        p_loo_i=observed.by_row(penalties, "p_loo_i"),
        observed=observed,
    )


def _influential(regression: Regression, draws: np.ndarray, most: int) -> np.ndarray:
    """The rows, `most` at most, that a subsample of that size must not miss: their fit varies with the draw."""
    n_rows = len(regression.design)
    if most == n_rows:
        return np.arange(0)
    values = draws[np.linspace(0, len(draws) - 1, _SCREENING_DRAWS).astype(int)]
    with np.errstate(invalid="ignore"):
        variances = [pointwise(regression, values, block).var(axis=0) for block in row_blocks(n_rows, len(values))]
    variance = np.nan_to_num(np.concatenate(variances), nan=np.inf)
    rows = np.flatnonzero(variance > _INFLUENTIAL)
    return rows[np.argsort(-variance[rows])[:most]]


def _log_densities(_: Importance, rows: np.ndarray, loglik: np.ndarray, log_weights: np.ndarray) -> list[np.ndarray]:
    """Each row's when it is left out, and when it is fitted."""
    return [log_sum_exp(loglik + log_weights), log_sum_exp(loglik) - np.log(len(loglik))]


def _at_nodes(rule: Quadrature, _: Predictors, loglik: np.ndarray, log_tilt: np.ndarray) -> list[np.ndarray]:
    return [log_mean(rule, loglik + log_tilt), log_mean(rule, loglik)]
