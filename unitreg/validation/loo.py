"""Leave-one-out cross-validation, returned as ArviZ's result."""

from functools import partial
from typing import Any

import numpy as np

from unitreg.errors import ModelError
from unitreg.predictions.blocks import log_sum_exp, pointwise, row_blocks
from unitreg.predictions.new_groups import in_new_group
from unitreg.predictions.observed import Observed
from unitreg.validation.importance import Importance
from unitreg.validation.refits import Refitter, is_bayesian
from unitreg.validation.reporting import gather, warn_unconverged
from unitreg.validation.scores import log_predictive, subsample_rows

_SCREENING_DRAWS = 16
_INFLUENTIAL = 0.05  # a variance of the log-likelihood, which is about what leaving the row out costs it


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
        Up to as many again are evaluated because the fit leans on them. ``p`` is then NaN.
    progress
        Show a progress bar.
    client, workers
        A Dask client, or a number of local processes.

    Returns
    -------
    arviz_stats.utils.ELPDDataLOO
        With ``elpd``, ``se``, ``p``, and by row ``elpd_i`` and ``pareto_k``. Under weights one observation
        is left out at a time, and ``elpd_i`` is the sum over a row's observations. ``pareto_k`` is NaN
        where none was computed: for a refitted row, and for weights that are all but equal.
    """
    if not is_bayesian(fit):
        raise ModelError("loo() needs a posterior. Use model.fit(), or this fit's kfold() or prediction_error().")
    importance, observed = Importance.of(fit), Observed.of(fit.regression)
    rows = subsample_rows(len(observed.y), subsample)
    influential = _influential(fit, len(rows))
    scored, where = np.union1d(rows, influential), {"client": client, "workers": workers}
    scores, fitted, k = found = np.full((3, len(observed.y)), np.nan)
    found[:, scored] = importance.over_rows(partial(_smoothed, importance), scored, progress, **where)
    alone = scored[in_new_group(importance.regression.design.blocks, scored)]
    fitted[alone] = log_predictive(fit.regression, fit.samples, alone)
    high, before = np.flatnonzero(k > importance.good_k), k.copy()
    if refit and len(high):
        exact = gather(partial(_exact, Refitter.of(fit)), high.tolist(), progress, **where)
        scores[high], converged = zip(*exact, strict=True)
        k[high] = np.nan
        warn_unconverged(converged.count(False), len(high), "so their rows' values are rough")
    importance.warn_unreliable(observed.index, k, "loo")
    rough = None
    if len(rows) < len(scores):
        # The mean, unlike the median of each entry, keeps a predictor positive where every draw does.
        rough = log_predictive(fit.regression, fit.samples.mean(axis=0, keepdims=True), np.arange(len(scores)))
        rough[influential] = scores[influential]
        scores[np.setdiff1d(influential, rows)] = np.nan
    result = _result(importance, observed, scores, fitted, k, rough)
    if refit:
        result.influence_pareto_k = observed.by_row(before, "influence_pareto_k")
    return result


def _influential(fit: Any, most: int) -> np.ndarray:
    """The rows, `most` at most, that a subsample of that size must not miss: their fit varies with the draw."""
    n_rows = len(fit.regression.design)
    if most == n_rows:
        return np.arange(0)
    values = fit.samples[np.linspace(0, len(fit.samples) - 1, _SCREENING_DRAWS).astype(int)]
    with np.errstate(invalid="ignore"):
        variances = [pointwise(fit.regression, values, block).var(axis=0) for block in row_blocks(n_rows, len(values))]
    variance = np.nan_to_num(np.concatenate(variances), nan=np.inf)
    rows = np.flatnonzero(variance > _INFLUENTIAL)
    return rows[np.argsort(-variance[rows])[:most]]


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
    importance: Importance,
    observed: Observed,
    scores: np.ndarray,
    fitted: np.ndarray,
    k: np.ndarray,
    rough: np.ndarray | None,
) -> Any:
    from unitreg.validation.loo_results import LOO, SubsampledLOO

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
    if rough is None:
        elpd, se = observed.total(scores)
        result = LOO(elpd=elpd, se=se, **common)
    else:
        rows = np.flatnonzero(~np.isnan(scores))
        elpd, se, subsampling_se = observed.estimated_total(scores, rough)
        result = SubsampledLOO(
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
