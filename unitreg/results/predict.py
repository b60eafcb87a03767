"""Predictions for the fitted rows or new ones."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from unitreg.design import Block, Rows
from unitreg.errors import DataWarning, require_choice, rows, warn
from unitreg.inference.sampling import one_blas_thread
from unitreg.regression import Likelihood, Regression
from unitreg.results import new_observation, targets
from unitreg.results.arguments import checked_kind, checked_level, checked_numbers
from unitreg.results.blocks import for_each, row_blocks, take
from unitreg.results.surrogate import Predictors
from unitreg.results.uncertainty import DeltaMethod, PosteriorDraws, Uncertainty

if TYPE_CHECKING:
    from unitreg.results.fit import Fit

COLUMNS = ["estimate", "lower", "upper"]


def predict(fit: "Fit", new: Any, kind: str | None, q: Any, level: float, groups: str) -> pd.DataFrame:
    likelihood, uncertainty = fit.regression.likelihood, fit.uncertainty
    kind, levels = checked_kind(likelihood, kind, q, ("quantile", "mean", "response"))
    level = checked_level(level)
    drawn = isinstance(uncertainty, PosteriorDraws)
    if kind == "response" and drawn:
        uncertainty = PosteriorDraws(new_observation.representative(fit.regression, uncertainty.values))

    def ends(eta: Predictors, at: float) -> np.ndarray:
        if isinstance(uncertainty, DeltaMethod):
            if kind == "response":
                return new_observation.widened_plug_in(likelihood, eta, uncertainty, level)
            if kind == "quantile" and likelihood.masses:
                return new_observation.mixture_quantile(likelihood, eta, uncertainty, level, at)
        elif kind == "response":
            return new_observation.posterior_predictive(likelihood, eta, level)
        target = targets.mean(likelihood) if kind == "mean" else targets.quantile(likelihood, at, drawn)
        return uncertainty.interval(target.working(eta, uncertainty.approximate), target.back, level)

    return _tabulate(fit.regression, uncertainty, new, groups, level, ends, "q", levels)


def exceedance(fit: "Fit", threshold: Any, new: Any, level: float, groups: str) -> pd.DataFrame:
    likelihood, uncertainty = fit.regression.likelihood, fit.uncertainty
    thresholds, level = checked_numbers("threshold", threshold), checked_level(level)

    def ends(eta: Predictors, at: float) -> np.ndarray:
        target = targets.exceedance(likelihood, at)
        working = target.working(eta, uncertainty.approximate)
        result = uncertainty.interval(working, target.back, level)
        if isinstance(uncertainty, PosteriorDraws):
            # The chance for a new observation is the posterior mean of the chance, not its median.
            defined = np.broadcast_to(eta["mu"] > 0 if likelihood.link.positive else True, working.shape)
            result[0] = target.back(working).sum(axis=0, where=defined) / np.maximum(defined.sum(axis=0), 1)
        return result

    return _tabulate(fit.regression, uncertainty, new, groups, level, ends, "threshold", thresholds)


def rows_for(regression: Regression, new: Any, groups: str) -> Rows:
    """The design's blocks for the table `new`, or for the fitted rows if there is none."""
    require_choice("value of groups", groups, ("known", "new", "none"))
    design = regression.design
    if new is None:
        return Rows(design.blocks, design.index, np.ones(len(design.index), dtype=bool))
    return design.recipe.apply(new, groups=groups != "none")


def warn_of_undefined(likelihood: Likelihood, labels: pd.Index, consequence: str, how: str = "is not") -> None:
    if len(labels):
        warn(
            f"The {likelihood.link.name} link needs a positive linear predictor, and it {how} positive in "
            f"{rows(labels)}, {consequence}. A model with link='log' is defined everywhere.",
            DataWarning,
        )


@one_blas_thread()
def _tabulate(
    regression: Regression,
    uncertainty: Uncertainty,
    new: Any,
    groups: str,
    level: float,
    ends: Callable[[Predictors, float], np.ndarray],
    name: str,
    points: np.ndarray,
) -> pd.DataFrame:
    """`ends` for each row and each of `points`, which if they are a list become the index level `name`."""
    likelihood, table = regression.likelihood, rows_for(regression, new, groups)
    blocks = _with_one_fresh_level(regression, table.blocks, groups)
    places = np.flatnonzero(table.complete)
    result = np.full((len(table.index), points.size, len(COLUMNS)), np.nan)
    doubt = np.zeros(len(table.index))

    def fill(block: slice) -> None:
        eta = regression.layout.predictors(take(blocks, block), uncertainty.values, groups)
        if likelihood.link.positive:
            doubt[places[block]] = uncertainty.not_positive(eta["mu"])
        for number, at in enumerate(points.flat):
            result[places[block], number] = ends(eta, float(at)).T

    for_each(fill, list(row_blocks(len(places), len(uncertainty.values) // 2)))
    lost = doubt >= 0.5
    result[lost] = np.nan
    warn_of_undefined(likelihood, table.index[lost], "where the model says nothing and the result is NaN")
    reached = doubt > (1 - level) / 2
    if likelihood.link.positive and name == "q" and not likelihood.masses:
        reached |= np.isin(result, likelihood.bounds).any(axis=(1, 2))
    unsure = table.index[reached & ~lost]
    warn_of_undefined(likelihood, unsure, "so the interval there is open or too short on one side", "may not be")
    frame = pd.DataFrame(result.reshape(-1, len(COLUMNS)), columns=COLUMNS, copy=False)
    if not points.ndim:
        return frame.set_axis(table.index)
    frame.index = table.index.repeat(points.size)
    return frame.set_index(pd.Index(np.tile(points, len(table.index)), name=name), append=True)


def _with_one_fresh_level(regression: Regression, blocks: Mapping[str, Block], groups: str) -> dict[str, Block]:
    """Fresh levels are alike to a row taken alone. One code for all gives it one result in any table."""
    merged = dict(blocks)
    for term in regression.layout.terms:
        if not term.smooth and groups != "none":
            sources, fresh = list(merged[term.predictor].groups), len(term.levels)
            codes = np.clip(sources[term.position].codes, fresh if groups == "new" else 0, fresh)
            sources[term.position] = replace(sources[term.position], codes=codes)
            merged[term.predictor] = replace(merged[term.predictor], groups=tuple(sources))
    return merged
