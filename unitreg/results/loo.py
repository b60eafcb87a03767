"""Leave-one-out cross-validation, returned as ArviZ's result."""

from functools import partial
from typing import Any

import numpy as np

from unitreg.errors import ModelError
from unitreg.results.importance import Importance
from unitreg.results.observed import Observed
from unitreg.results.refits import Refitter, is_bayesian
from unitreg.results.reporting import gather, warn_unconverged
from unitreg.results.scores import log_predictive, log_sum_exp, subsample_rows


def loo(
    fit: Any,
    *,
    refit: bool = False,
    subsample: int | None = None,
    progress: bool = True,
    client: Any = None,
    workers: int | None = None,
) -> Any:
    """The expected log predictive density of a Bayesian fit, by Pareto-smoothed importance sampling.

    Parameters
    ----------
    fit
        A Bayesian fit.
    refit
        Refit the model without each row whose Pareto k is too high, and use the exact value.
    subsample
        Evaluate only this many rows, the same ones for every model, and estimate the total from them.
        ``p`` is then NaN.
    progress
        Show a progress bar.
    client, workers
        A Dask client, or a number of local processes.

    Returns
    -------
    arviz_stats.utils.ELPDDataLOO
        With ``elpd``, ``se``, ``p``, and by row ``elpd_i`` and ``pareto_k``. Under weights one observation
        is left out at a time, and ``elpd_i`` is the sum over a row's observations.
    """
    if not is_bayesian(fit):
        raise ModelError("loo() needs a posterior. Use model.fit(), or this fit's kfold() or prediction_error().")
    importance, observed = Importance.of(fit), Observed.of(fit.regression)
    rows = subsample_rows(len(observed.y), subsample)
    where = {"client": client, "workers": workers}
    scores, fitted, k = found = np.full((3, len(observed.y)), np.nan)
    found[:, rows] = importance.over_rows(partial(_smoothed, importance), rows, progress, **where)
    high = np.flatnonzero(k > importance.good_k)
    if refit and len(high):
        exact = gather(partial(_exact, Refitter.of(fit)), high.tolist(), progress, **where)
        scores[high], converged = zip(*exact, strict=True)
        k[high] = 0
        warn_unconverged(converged.count(False), len(high), "so their rows' values are rough")
    importance.warn_unreliable(observed.index, k, "loo")
    return _result(importance, observed, rows, scores, fitted, k)


def _smoothed(importance: Importance, rows: np.ndarray) -> np.ndarray:
    """For each row: its log density when left out, and when fitted, and Pareto k."""
    log_count = np.log(len(importance.values))
    return np.hstack(
        [
            [log_sum_exp(loglik + log_weights), log_sum_exp(loglik) - log_count, k]
            for _, loglik, log_weights, k in importance.blocks(rows)
        ]
    )


def _exact(refitter: Refitter, row: int) -> tuple[float, bool]:
    refit = refitter.without_row(row)
    return log_predictive(refit.regression, refit.values, np.array([row]))[0], refit.converged


def _result(
    importance: Importance, observed: Observed, rows: np.ndarray, scores: np.ndarray, fitted: np.ndarray, k: np.ndarray
) -> Any:
    from arviz_stats.utils import ELPDDataLOO, ELPDDataLOOSubsample

    penalties = observed.weights * (fitted - scores)
    common = {
        # NaN under subsampling: a few rows carry most of it, so a subsample says little about the sum.
        "p": float(penalties.sum()),
        "n_samples": len(importance.values),
        "n_data_points": len(scores),
        "scale": "log",
        "warning": bool((k > importance.good_k).any()),
        "good_k": importance.good_k,
        "elpd_i": observed.by_row(observed.weights * scores, "elpd_i"),
        "pareto_k": observed.by_row(k, "pareto_k"),
        "p_loo_i": observed.by_row(penalties, "p_loo_i"),
    }
    if len(rows) == len(scores):
        elpd, se = observed.total(scores)
        result = ELPDDataLOO(elpd=elpd, se=se, **common)
    else:
        # The mean, unlike the median of each entry, keeps a predictor positive where every draw does.
        centre = importance.values.mean(axis=0, keepdims=True)
        rough = log_predictive(importance.regression, centre, np.arange(len(scores)))
        elpd, se, subsampling_se = observed.estimated_total(scores, rough)
        result = ELPDDataLOOSubsample(
            elpd=elpd,
            se=se,
            subsampling_se=subsampling_se,
            subsample_size=len(rows),
            loo_subsample_observations=rows,
            elpd_loo_approx=observed.by_row(observed.weights * rough, "elpd_loo_approx"),
            **common,
        )
    result.observed, result.bayesian = observed, True
    return result
