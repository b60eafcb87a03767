"""Average slopes and contrasts of a prediction, over the fitted rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from unitreg.design import Block, Design
from unitreg.errors import DataError, ModelError, rows, some, suggestion
from unitreg.inference.sampling import one_blas_thread
from unitreg.results import targets
from unitreg.results.arguments import checked_kind, checked_level, median_and_ends
from unitreg.results.blocks import row_blocks, take
from unitreg.results.changes import changes
from unitreg.results.observed import row_weights
from unitreg.results.predict import COLUMNS, warn_of_undefined
from unitreg.results.uncertainty import PosteriorDraws

if TYPE_CHECKING:
    from unitreg.results.fit import Fit

_MOST_GROUPS = 10_000


def effects(fit: "Fit", column: str, kind: str | None, q: Any, by: Any, level: float) -> pd.DataFrame:
    likelihood, design = fit.regression.likelihood, fit.regression.design
    kind, levels = checked_kind(likelihood, kind, q, ("quantile", "mean"))
    level = checked_level(level)
    _check_column(design, column)
    codes, groups = _groups(design, by)
    weights = row_weights(design)
    weights = weights / np.bincount(codes, weights)[codes]
    drawn = isinstance(fit.uncertainty, PosteriorDraws)
    wanted = (
        [targets.mean(likelihood)]
        if kind == "mean"
        else [targets.quantile(likelihood, at, drawn) for at in levels.flat]
    )

    tables, doubt = {}, np.zeros(len(codes))
    reference = None
    for label, first, second, distance in changes(design, column):
        if reference is None:
            reference = _weighted_sums(fit, first, wanted, weights / distance, codes, doubt)
        changed = _weighted_sums(fit, second, wanted, weights / distance, codes, doubt)
        for at, before, after in zip(levels.flat, reference, changed, strict=True):
            tables[label, at] = pd.DataFrame(_interval(fit, after - before, level).T, groups, COLUMNS)
    result = pd.concat(tables, names=["effect", "q"])
    lost = result.estimate.isna().any()
    consequence = "so the effect is NaN" if lost else "so the effect rests on the draws for which it is"
    unsure = design.index[doubt > (1 - level) / 2]
    warn_of_undefined(likelihood, unsure, f"at the values compared, {consequence}", "may not be")
    return result.droplevel([1] * (not levels.ndim) + [2] * (by is None))


def _check_column(design: Design, column: Any) -> None:
    recipe = design.recipe
    choices = [name for name in recipe.covariates if name not in recipe.grouping_columns]
    if isinstance(column, str) and column in recipe.grouping_columns:
        raise ModelError(f"{column!r} is a grouping. Its levels' effects are in fit.group_effects().")
    if not (isinstance(column, str) and column in choices):
        listed = f"Choose a column from {some(choices)}." if choices else "It has none."
        raise ModelError(f"{column!r} is not a covariate of this model.{suggestion(column, choices)} {listed}")


def _groups(design: Design, by: Any) -> tuple[np.ndarray, pd.Index]:
    """Each fitted row's group, and the groups' labels."""
    if by is None:
        return np.zeros(len(design.y), dtype=int), pd.Index([0])
    keys = [_key(design, key) for key in (by if isinstance(by, list | tuple) and by else [by])]
    grouped = keys[0].groupby(keys, observed=True)
    if grouped.ngroups > _MOST_GROUPS:
        raise ModelError(f"by makes {grouped.ngroups:,} groups, and the limit is {_MOST_GROUPS:,}. Bin it first.")
    return grouped.ngroup().to_numpy(), grouped.size().index


def _key(design: Design, key: Any) -> pd.Series:
    if isinstance(key, str) and key in design.frame:
        return design.frame[key].reset_index(drop=True)
    if not isinstance(key, pd.Series):
        raise ModelError(
            f"by must name a column that the model uses ({some(list(design.frame))}), not {key!r:.60}."
            f"{suggestion(key, design.frame)} For any other, pass the column itself: by=data['name']."
        )
    if not key.index.equals(design.index):
        if not key.index.is_unique:
            raise DataError("by has repeated row labels, so it cannot be matched to the fitted rows.")
        key = key.reindex(design.index)
    if key.isna().any():
        raise DataError(f"by has no value for {rows(design.index[key.isna()])} of the fitted rows.")
    return key.reset_index(drop=True)


@one_blas_thread()
def _weighted_sums(
    fit: "Fit",
    blocks: Mapping[str, Block],
    wanted: list[targets.Target],
    weights: np.ndarray,
    codes: np.ndarray,
    doubt: np.ndarray,
) -> np.ndarray:
    """Each target's sums by group, (targets, draws, groups). Raises `doubt` where rows may be undefined."""
    regression, uncertainty = fit.regression, fit.uncertainty
    sums = np.zeros((len(wanted), len(uncertainty.values), codes.max() + 1))
    for block in row_blocks(len(codes), len(uncertainty.values) // 2):
        eta = regression.layout.predictors(take(blocks, block), uncertainty.values)
        order = np.argsort(codes[block], kind="stable")
        present, starts = np.unique(codes[block][order], return_index=True)
        if regression.likelihood.link.positive:
            doubt[block] = np.maximum(doubt[block], uncertainty.not_positive(eta["mu"]))
        for total, target in zip(sums, wanted, strict=True):
            values = target.back(target.working(eta, uncertainty.approximate)) * weights[block]
            if regression.likelihood.link.positive:
                values = np.where(eta["mu"] > 0, values, np.nan)
            total[:, present] += np.add.reduceat(values[:, order] if len(present) > 1 else values, starts, axis=1)
    return sums


def _interval(fit: "Fit", draws: np.ndarray, level: float) -> np.ndarray:
    if not isinstance(fit.uncertainty, PosteriorDraws):
        return fit.uncertainty.interval(draws, np.asarray, level)
    result = np.full((len(COLUMNS), draws.shape[1]), np.nan)
    defined = np.isnan(draws).mean(axis=0) < 0.5
    result[:, defined] = np.nanquantile(draws[:, defined], median_and_ends(level), axis=0)
    return result
