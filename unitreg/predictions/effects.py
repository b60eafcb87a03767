"""Average slopes and contrasts of a prediction, over the fitted rows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from unitreg.errors import ModelError, some, suggestion
from unitreg.predictions import targets
from unitreg.predictions.alignment import Grouping, on_fitted_rows
from unitreg.predictions.arguments import Numbers, checked_kind, checked_level, median_and_ends
from unitreg.predictions.blocks import conditional_on, row_blocks, take
from unitreg.predictions.changes import changes, only_groups
from unitreg.predictions.observed import row_weights
from unitreg.predictions.predict import COLUMNS, warn_of_undefined
from unitreg.predictions.uncertainty import DeltaMethod, PosteriorDraws, Uncertainty
from unitreg.regression import Regression
from unitreg.regression.design import Design
from unitreg.terms.blocks import Block
from unitreg.threads import one_blas_thread

_MOST_GROUPS = 10_000

type By = Grouping | Sequence[Grouping] | None


def effects(
    regression: Regression,
    uncertainty: Uncertainty,
    column: str,
    kind: str | None,
    q: Numbers | None,
    by: By,
    level: float,
) -> pd.DataFrame:
    likelihood, design = regression.likelihood, regression.design
    kind, levels = checked_kind(likelihood, kind, q, ("quantile", "mean"))
    level = checked_level(level)
    _check_column(design, column)
    codes, groups = _groups(design, by)
    weights = row_weights(design)
    weights = weights / np.bincount(codes, weights)[codes]
    undefined = np.zeros(len(codes))  # each row's chance that the link is undefined

    def differences(uncertainty: Uncertainty) -> Iterator[tuple[tuple[str, float], np.ndarray]]:
        wanted = [targets.of_kind(likelihood, kind, at, uncertainty) for at in levels.flat]
        reference = None
        for label, first, second, distance in changes(design, column):
            sums = partial(_weighted_sums, regression, uncertainty, wanted, weights / distance, codes, undefined)
            if reference is None:
                reference = sums(first)
            yield from zip(((label, at) for at in levels.flat), sums(second) - reference, strict=True)

    found = {key: _interval(uncertainty, draws, level) for key, draws in differences(uncertainty)}
    if isinstance(uncertainty, DeltaMethod) and kind == "quantile" and likelihood.masses:
        # A quantile has a kink where it leaves a mass. No tangent holds there, so the error is simulated.
        near = {at: np.bincount(codes, weights * _near_a_mass(regression, uncertainty, at)) for at in levels.flat}
        kinked = {key: (near[key[1]] > 0) | np.isnan(ends[1]) for key, ends in found.items()}
        if any(where.any() for where in kinked.values()):
            widening = uncertainty.multiplier(level) / special.ndtri((1 + level) / 2)
            simulated = PosteriorDraws(uncertainty.normal_draws(widening))
            for key, draws in differences(simulated):
                estimate, (_, lower, upper) = found[key][0], _interval(simulated, draws, level)
                ends = np.array([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)])
                found[key] = np.where(kinked[key], ends, found[key])
    tables = {key: pd.DataFrame(ends.T, groups, COLUMNS) for key, ends in found.items()}
    result = pd.concat(tables, names=["effect", "q"])
    lost = result.estimate.isna().any()
    consequence = "so the effect is NaN" if lost else "so the effect rests on the draws for which it is"
    unsure = design.index[undefined > (1 - level) / 2]
    warn_of_undefined(likelihood, unsure, f"at the values compared, {consequence}", "may not be")
    return result.droplevel([1] * (not levels.ndim) + [2] * (by is None))


def _check_column(design: Design, column: str) -> None:
    recipe = design.recipe
    choices = [name for name in recipe.covariates if name not in recipe.grouping_columns]
    if isinstance(column, str) and column in recipe.grouping_columns:
        if only_groups(design, column):
            raise ModelError(f"{column!r} is a grouping. Its levels' effects are in fit.group_effects().")
    elif not (isinstance(column, str) and column in choices):
        listed = f"Choose a column from {some(choices)}." if choices else "It has none."
        raise ModelError(f"{column!r} is not a covariate of this model.{suggestion(column, choices)} {listed}")


def _groups(design: Design, by: By) -> tuple[np.ndarray, pd.Index]:
    """Each fitted row's group, and the groups' labels."""
    if by is None:
        return np.zeros(len(design.y), dtype=int), pd.Index([0])
    keys = [_key(design, key) for key in (by if isinstance(by, list | tuple) and by else [by])]
    grouped = keys[0].groupby(keys, observed=True)
    if grouped.ngroups > _MOST_GROUPS:
        raise ModelError(f"by makes {grouped.ngroups:,} groups, and the limit is {_MOST_GROUPS:,}. Bin it first.")
    return grouped.ngroup().to_numpy(), grouped.size().index


def _key(design: Design, key: object) -> pd.Series:
    if isinstance(key, str) and key in design.frame:
        return design.frame[key].reset_index(drop=True)
    if not isinstance(key, pd.Series):
        raise ModelError(
            f"by must name a column that the model uses ({some(list(design.frame))}), not {key!r:.60}."
            f"{suggestion(key, design.frame)} For any other, pass the column itself: by=data['name']."
        )
    return on_fitted_rows(design, key)


@one_blas_thread()
def _weighted_sums(
    regression: Regression,
    uncertainty: Uncertainty,
    wanted: list[targets.Target],
    weights: np.ndarray,
    codes: np.ndarray,
    undefined: np.ndarray,
    blocks: Mapping[str, Block],
) -> np.ndarray:
    """Each target's sums by group, (targets, draws, groups). `undefined` keeps each row's highest chance."""
    sums = np.zeros((len(wanted), len(uncertainty.values), codes.max() + 1))
    for block in row_blocks(len(codes), len(uncertainty.values) // 2):
        eta = regression.layout.predictors(take(blocks, block), uncertainty.values)
        order = np.argsort(codes[block], kind="stable")
        present, starts = np.unique(codes[block][order], return_index=True)
        if regression.likelihood.link.positive:
            undefined[block] = np.maximum(undefined[block], uncertainty.not_positive(eta["mu"]))
        for total, target in zip(sums, wanted, strict=True):
            values = target.at(eta, uncertainty.approximate) * weights[block]
            if regression.likelihood.link.positive:
                values = np.where(eta["mu"] > 0, values, np.nan)
            total[:, present] += np.add.reduceat(values[:, order] if len(present) > 1 else values, starts, axis=1)
    return sums


def _near_a_mass(regression: Regression, delta: DeltaMethod, q: float) -> np.ndarray:
    """Which rows' `q`-quantiles are within three standard errors of reaching or leaving a point mass."""
    near = np.zeros(len(regression.design), dtype=bool)
    for block in row_blocks(len(near), len(delta.values)):
        law = conditional_on(regression, delta.values, regression.design.blocks, block)
        for share, edge in zip(targets.at_bounds(law), (q, 1 - q), strict=True):
            if share.any():
                near[block] |= np.abs(share[0] - edge) < 3 * delta.standard_error(share)
    return near


def _interval(uncertainty: Uncertainty, draws: np.ndarray, level: float) -> np.ndarray:
    if not isinstance(uncertainty, PosteriorDraws):
        return uncertainty.interval(draws, np.asarray, level)
    result = np.full((len(COLUMNS), draws.shape[1]), np.nan)
    defined = np.isnan(draws).mean(axis=0) < 0.5
    result[:, defined] = np.nanquantile(draws[:, defined], median_and_ends(level), axis=0)
    return result
