"""K-fold cross-validation, by row or by group, returned as ArviZ's result."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from unitreg import errors
from unitreg.errors import DataError, ModelError, require_count, some, suggestion
from unitreg.predictions.alignment import on_fitted_rows
from unitreg.predictions.arguments import fixed_seed
from unitreg.predictions.observed import Observed
from unitreg.validation.refits import Refitter, is_bayesian
from unitreg.validation.reporting import gather, warn_of, warn_unconverged
from unitreg.validation.scores import log_predictive

_MOST_OBSERVATIONS = 10**9  # NumPy's limit for drawing without replacement

type Fold = tuple[int, np.ndarray, np.ndarray]  # its number, its rows, and the weight held out of each


def kfold(
    fit: Any,
    k: int = 10,
    by: Any = None,
    *,
    seed: int | None = None,
    progress: bool = True,
    client: Any = None,
    workers: int | None = None,
) -> Any:
    """The expected log predictive density, from `k` refits that each hold out a part of the data.

    Parameters
    ----------
    fit
        A Bayesian or maximum-likelihood fit. The latter is scored by its density at the refit's estimate.
    k
        The number of folds. With fewer groups or observations than that, each is a fold.
    by
        Hold out whole groups: the name of a column that the model uses, a Series on the table's index, or a
        label for each row used. A held-out group's effects are integrated out, and the standard error treats
        groups as the units.
    seed
        Picks the folds. The default is fixed, so that all models get the same ones.
    progress
        Show a progress bar.
    client, workers
        A Dask client, or a number of local processes.

    Returns
    -------
    arviz_stats.utils.ELPDDataLOOKFold
        With ``elpd``, ``se``, ``p``, and by row ``elpd_i`` and ``folds``, the last fold that held it out.
    """
    from arviz_stats.utils import ELPDDataLOOKFold

    require_count("k", k, 2)
    observed = Observed.of(fit.regression).clustered(None if by is None else _groups(fit, by))
    rng = np.random.default_rng(fixed_seed(seed))
    folds = list(_folds(observed, k, rng))
    found = gather(partial(_held_out, Refitter.of(fit)), folds, progress, client=client, workers=workers)
    scores, converged, aliased = zip(*found, strict=True)
    sums, numbers = np.zeros(len(observed.y)), np.zeros(len(observed.y), dtype=int)
    for (number, rows, amounts), score in zip(folds, scores, strict=True):
        sums[rows] += amounts * score
        numbers[rows] = number
    warn_unconverged(converged.count(False), len(folds), "so the estimate is rough")
    _warn_of_gaps(observed, sums, sorted(set().union(*aliased)))
    values = fit.samples if is_bayesian(fit) else fit.point[None]
    penalties = observed.weights * log_predictive(fit.regression, values, np.arange(len(sums))) - sums
    elpd, se = observed.total(sums / observed.weights)
    result = ELPDDataLOOKFold(
        elpd=elpd,
        se=se,
        p=float(penalties.sum()),
        n_samples=len(values),
        n_data_points=len(sums),
        scale="log",
        warning=not (all(converged) and np.isfinite(elpd)),
        good_k=None,
        elpd_i=observed.by_row(sums, "elpd_i"),
        p_kfold_i=observed.by_row(penalties, "p_kfold_i"),
        n_folds=len(folds),
    )
    result.observed, result.bayesian = observed, is_bayesian(fit)
    result.folds = observed.by_row(numbers, "fold")
    return result


def _groups(fit: Any, by: Any) -> np.ndarray:
    """A code for each fitted row's group."""
    design = fit.regression.design
    if isinstance(by, str):
        if by not in design.frame:
            raise DataError(
                f"The fit keeps only the columns that its model uses, and {by!r} is not one."
                f"{suggestion(by, design.frame.columns)} Pass the column itself: by=data[{by!r}]."
            )
        by = design.frame[by]
    if not isinstance(by, pd.Series):
        if np.shape(by) != design.y.shape:
            raise DataError(f"by must name a column, or give a label for each of the {len(design.y):,} rows used.")
        by = pd.Series(np.asarray(by), design.index)
    codes, levels = pd.factorize(on_fitted_rows(design, by))
    if len(levels) < 2:
        raise DataError("by has only one group, so holding it out leaves nothing to fit.")
    return codes


def _folds(observed: Observed, k: int, rng: np.random.Generator) -> Iterator[Fold]:
    """Deal the groups, or else the single observations that the weights count, into equal folds."""
    if observed.clusters is None:
        units, counts = np.arange(len(observed.y)), np.ceil(observed.weights)
        each = observed.weights / counts
    else:
        units, counts, each = observed.clusters, np.ones(observed.clusters.max() + 1), observed.weights
    if counts.sum() >= _MOST_OBSERVATIONS:
        raise DataError(f"kfold() can deal fewer than {_MOST_OBSERVATIONS:,} observations. Pass by=.")
    left = counts.astype(np.int64)
    k = min(k, int(left.sum()))
    for number in range(k):
        dealt = rng.multivariate_hypergeometric(left, int(left.sum()) // (k - number))
        left -= dealt
        rows = np.flatnonzero(dealt[units])
        whole = (dealt == counts)[units[rows]]
        yield number, rows, np.where(whole, observed.weights[rows], dealt[units[rows]] * each[rows])


def _held_out(refitter: Refitter, fold: Fold) -> tuple[np.ndarray, bool, tuple[str, ...]]:
    number, rows, amounts = fold
    refit = refitter.without(rows, amounts, number)
    if refit.aliased and refitter.method == "mle":
        raise ModelError(
            f"Without the rows of one fold, {some(refit.aliased)} cannot be estimated. Use more folds, "
            "merge rare levels, or give the factor a group effect such as (1|g) and use model.fit()."
        )
    return log_predictive(refit.regression, refit.values, rows), refit.converged, refit.aliased


def _warn_of_gaps(observed: Observed, sums: np.ndarray, aliased: list[str]) -> None:
    if aliased:
        warn_of(
            f"Without the rows of some folds, only the prior determines {some(aliased)}, so those rows' "
            "scores depend on its width. A group effect such as (1|g) predicts new levels better.",
            errors.FitWarning,
        )
    if np.isinf(sums).any():
        warn_of(
            f"The refits give no density to {errors.rows(observed.index[np.isinf(sums)])}, so elpd is -inf: "
            "the response is impossibly far out, or the link needs a positive predictor and it is not.",
            errors.FitWarning,
        )
