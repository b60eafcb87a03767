"""K-fold cross-validation, by row or by group, returned as ArviZ's result."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitreg.errors import DataError, FitWarning, ModelError, require_count, some, suggestion, wording
from unitreg.errors import rows as named_rows
from unitreg.inference import Draws, Optimum
from unitreg.parallel import Runner
from unitreg.predictions.alignment import Grouping, on_fitted_rows
from unitreg.predictions.arguments import fixed_seed
from unitreg.predictions.observed import Observed
from unitreg.regression import Regression
from unitreg.regression.design import Design
from unitreg.validation.refits import Fold, Refitter
from unitreg.validation.reporting import warn_of
from unitreg.validation.scores import log_predictive

if TYPE_CHECKING:
    from unitreg.validation.elpd import KFold

_MOST_OBSERVATIONS = 10**9  # NumPy's limit for drawing without replacement

type Clusters = Grouping | Sequence[Hashable] | np.ndarray


def kfold(
    regression: Regression, outcome: Draws | Optimum, k: int, by: Clusters | None, seed: int | None, runner: Runner
) -> "KFold":
    from unitreg.validation.elpd import KFold

    require_count("k", k, 2)
    observed = replace(Observed.of(regression), clusters=None if by is None else _codes(regression.design, by))
    folds = list(_folds(observed, k, np.random.default_rng(fixed_seed(seed))))
    refitter = Refitter.of(regression, outcome)
    score = partial(log_predictive, exact=refitter.exact)
    refits = refitter.held_out(score, folds, runner, "so the estimate is rough")
    aliased = sorted({label for refit in refits for label in refit.aliased})
    if aliased and isinstance(outcome, Optimum):
        raise ModelError(
            f"Without the rows of some fold, {some(aliased)} cannot be estimated. Use more folds, "
            "merge rare levels, or give the factor a group effect such as (1|g) and "
            + wording("use model.fit()", "leave out --mle")
            + "."
        )
    sums, numbers = np.zeros(len(observed.y)), np.zeros(len(observed.y), dtype=int)
    for (number, rows, amounts), refit in zip(folds, refits, strict=True):
        sums[rows] += amounts * refit.scores
        numbers[rows] = number
    _warn_of_gaps(observed, sums, aliased)
    values = outcome.values.reshape(-1, regression.layout.size)
    penalties = observed.weights * score(regression, values, np.arange(len(sums))) - sums
    elpd, se = observed.total(sums / observed.weights)
    return KFold(
        elpd=elpd,
        se=se,
        p=float(penalties.sum()),
        n_samples=len(values),
        n_data_points=len(sums),
        scale="log",
        warning=not (all(refit.converged for refit in refits) and np.isfinite(elpd)),
        good_k=None,
        elpd_i=observed.by_row(sums, "elpd_i"),
        p_kfold_i=observed.by_row(penalties, "p_kfold_i"),
        n_folds=len(folds),
        folds=observed.by_row(numbers, "fold"),
        observed=observed,
        bayesian=isinstance(outcome, Draws),
    )


def _codes(design: Design, by: Clusters) -> np.ndarray:
    """A code for each fitted row's group."""
    if isinstance(by, str):
        if by not in design.frame:
            raise DataError(
                f"The fit keeps only the columns that its model uses, and {by!r} is not one."
                f"{suggestion(by, design.frame.columns)} Pass the column itself: by=data[{by!r}]."
            )
        by = design.frame[by]
    if not isinstance(by, pd.Series):
        if np.asarray(by).shape != design.y.shape:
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
        yield Fold(number, rows, np.where(whole, observed.weights[rows], dealt[units[rows]] * each[rows]))


def _warn_of_gaps(observed: Observed, sums: np.ndarray, aliased: list[str]) -> None:
    if aliased:
        warn_of(
            f"Without the rows of some folds, only the prior determines {some(aliased)}, so those rows' "
            "scores depend on its width. A group effect such as (1|g) predicts new levels better.",
            FitWarning,
        )
    if np.isinf(sums).any():
        warn_of(
            f"The refits give no density to {named_rows(observed.index[np.isinf(sums)])}, so elpd is -inf: "
            "the response is impossibly far out, or the link needs a positive predictor and it is not.",
            FitWarning,
        )
