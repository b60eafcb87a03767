"""Predictions for the fitted rows or new ones."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from unitreg.errors import DataWarning, option, require_choice, rows, warn
from unitreg.predictions import new_observation, population, targets
from unitreg.predictions.arguments import NewRows, Numbers, checked_kind, checked_level, checked_numbers
from unitreg.predictions.blocks import recoded, row_blocks, take
from unitreg.predictions.changes import only_groups
from unitreg.predictions.interpolation import Predictors
from unitreg.predictions.new_groups import Marginal, columns, in_new_group
from unitreg.predictions.quadrature import Quadrature
from unitreg.predictions.uncertainty import DeltaMethod, PosteriorDraws, Uncertainty
from unitreg.regression import Likelihood, Regression
from unitreg.terms.blocks import GroupTerm, Rows
from unitreg.threads import on_threads, one_blas_thread

COLUMNS = ["estimate", "lower", "upper"]
_CERTAIN = 9.0  # a probit whose chance rounds to 1


def predict(
    regression: Regression,
    uncertainty: Uncertainty,
    new: NewRows,
    kind: str | None,
    q: Numbers | None,
    level: float,
    groups: str,
) -> pd.DataFrame:
    likelihood = regression.likelihood
    kind, levels = checked_kind(likelihood, kind, q, ("quantile", "mean", "response"))
    level = checked_level(level)
    over_groups = {at: population.of_kind(likelihood, kind, at) for at in levels.flat}
    averaged: set[str] = set()

    def ends(eta: Predictors, at: float, marginal: Marginal | None) -> np.ndarray:
        if isinstance(uncertainty, DeltaMethod):
            if kind == "response":
                return new_observation.widened_plug_in(likelihood, eta, uncertainty, level)
            if kind == "quantile" and likelihood.masses:
                return new_observation.mixture_quantile(likelihood, eta, uncertainty, level, at)
        elif kind == "response":
            return new_observation.posterior_predictive(likelihood, eta, level, marginal)

        def interval(target: targets.Target, eta: Predictors) -> np.ndarray:
            return uncertainty.interval(target.working(eta, uncertainty.approximate), target.inverse, level)

        if marginal is not None:
            averaged.update(marginal.sds)
            if groups == "average":
                return interval(over_groups[at], population.predictors(marginal))
        result = interval(targets.of_kind(likelihood, kind, at, uncertainty), eta)
        if marginal is not None and kind == "mean":  # the mean over groups, so that predictions add up
            fresh = marginal.rows
            result[0, fresh] = interval(over_groups[at], columns(population.predictors(marginal), fresh))[0]
            result = holding(result)
        return result

    def quick(eta: Predictors, at: float, quadrature: Quadrature) -> np.ndarray:
        if kind == "response":
            return new_observation.by_quadrature(likelihood, eta, quadrature, level)
        target = targets.of_kind(likelihood, kind, at, uncertainty)
        return quadrature.interval(target.working(eta, quadrature.approximate), target.inverse, level)

    # The parameters add little to a new observation's spread, so its shortcut needs no large table.
    shortcut = isinstance(uncertainty, PosteriorDraws) and (kind == "response" or uncertainty.many_rows)
    table = _by_row(regression, uncertainty, new, groups, level, ends, "q", levels, quick if shortcut else None)
    if kind == "mean":
        population.warn_of_infinite_mean(likelihood, averaged)
    return table


def exceedance(
    regression: Regression, uncertainty: Uncertainty, threshold: Numbers, new: NewRows, level: float, groups: str
) -> pd.DataFrame:
    likelihood = regression.likelihood
    thresholds, level = checked_numbers("threshold", threshold), checked_level(level)
    over_groups = {at: population.of_kind(likelihood, "exceedance", at) for at in thresholds.flat}

    def ends(eta: Predictors, at: float, marginal: Marginal | None) -> np.ndarray:
        target = targets.exceedance(likelihood, at)
        if marginal is not None and groups == "average":
            target, eta = over_groups[at], population.predictors(marginal)
        working = target.working(eta, uncertainty.approximate)
        result = uncertainty.interval(working, target.inverse, level)
        if isinstance(uncertainty, PosteriorDraws):
            # The chance for a new observation is the posterior mean of the chance, not its median.
            defined = np.broadcast_to(eta["mu"] > 0 if likelihood.link.positive else True, working.shape)
            result[0] = target.inverse(working).sum(axis=0, where=defined) / np.maximum(defined.sum(axis=0), 1)
            if marginal is not None:
                fresh = marginal.rows
                above = result[0, fresh] < 0.5  # the smaller tail is the more accurate
                logs = marginal.log_tail(np.full(len(fresh), at), fresh, above)
                result[0, fresh] = np.where(above, np.exp(logs), -np.expm1(logs))
            # Far in a tail a few draws carry the mean, which then lies beyond the others' interval.
            result = holding(result)
        return result

    def quick(eta: Predictors, at: float, quadrature: Quadrature) -> np.ndarray:
        target = targets.exceedance(likelihood, at)
        probits = target.working(eta, lambda function, eta, _: function(eta))  # no table could hold a far tail
        result = quadrature.interval(probits, target.inverse, level)
        gentle = quadrature.spread(probits) * (1 - probits[0].clip(max=0)) < 1  # or a few draws carry the mean
        result[0] = np.where(gentle, quadrature.weights @ target.inverse(probits), np.nan)
        return np.where(probits.min(axis=0) > _CERTAIN, 1.0, holding(result))

    shortcut = quick if isinstance(uncertainty, PosteriorDraws) and uncertainty.many_rows else None
    return _by_row(regression, uncertainty, new, groups, level, ends, "threshold", thresholds, shortcut)


def rows_for(regression: Regression, new: NewRows, groups: str) -> Rows:
    """The design's blocks for the table `new`, or for the fitted rows if there is none."""
    require_choice("value of groups", groups, ("known", "new", "average", "none"))
    design = regression.design
    if new is None:
        found = Rows(design.blocks, design.index, np.ones(len(design.index), dtype=bool))
        absent = []
    elif groups in ("known", "none"):
        return design.recipe.apply(new, groups=groups != "none")
    else:
        table = design.recipe.read(new).copy(deep=False)
        absent = [name for name in design.recipe.grouping_columns if name not in table and only_groups(design, name)]
        for name in absent:
            table[name] = design.frame[name].array.take(np.zeros(len(table), dtype=int))
        found = design.recipe.apply(table)

    def codes(term: GroupTerm) -> np.ndarray:
        """In the population, and without its column, each row is a group of its own."""
        unnamed = groups == "average" or any(f":{name}:" in f":{term.name}:" for name in absent)
        return np.arange(len(term.codes)) if unnamed else term.codes

    return replace(found, blocks=recoded(found.blocks, codes))


def holding(ends: np.ndarray) -> np.ndarray:
    """An estimate and its interval, extended if need be to hold it."""
    return np.array([ends[0], np.minimum(ends[0], ends[1]), np.maximum(ends[0], ends[2])])


def warn_of_undefined(likelihood: Likelihood, labels: pd.Index, consequence: str, how: str = "is not") -> None:
    if len(labels):
        warn(
            f"The {likelihood.link.name} link needs a positive linear predictor, and it {how} positive in "
            f"{rows(labels)}, {consequence}. A model with " + option("link", "log") + " is defined everywhere.",
            DataWarning,
        )


@one_blas_thread()
def _by_row(
    regression: Regression,
    uncertainty: Uncertainty,
    new: NewRows,
    groups: str,
    level: float,
    ends: Callable[[Predictors, float, Marginal | None], np.ndarray],
    name: str,
    points: np.ndarray,
    quick: Callable[[Predictors, float, Quadrature], np.ndarray] | None,
) -> pd.DataFrame:
    """`ends` for each row and each of `points`, which if they are a list become the index level `name`.

    `quick` gives the same by quadrature, with NaN in the rows that need all the draws.
    """
    likelihood, table = regression.likelihood, rows_for(regression, new, groups)
    # Fresh levels are alike to a row taken alone. One code for all gives it one result in any table.
    fresh = groups in ("new", "average")
    blocks = recoded(table.blocks, lambda term: term.codes.clip(len(term.levels) * fresh, len(term.levels)))
    average, groups = groups == "average", "none" if groups == "none" else "known"
    places = np.flatnonzero(table.complete)
    result = np.full((len(table.index), points.size, len(COLUMNS)), np.nan)
    undefined = np.zeros(len(table.index))  # each row's chance of a predictor outside the link's range
    pending = np.arange(len(places))

    def fill(block: slice) -> None:
        own, where = take(blocks, pending[block]), places[pending[block]]
        eta = regression.layout.predictors(own, uncertainty.values, groups)
        unseen = groups != "none" and in_new_group(own, slice(None)).any()
        marginal = Marginal.of(regression, own, uncertainty.values) if unseen else None
        if likelihood.link.positive:
            undefined[where] = uncertainty.not_positive((marginal.means if marginal and average else eta)["mu"])
        for number, at in enumerate(points.flat):
            result[where, number] = ends(eta, float(at), marginal).T

    if quick and isinstance(uncertainty, PosteriorDraws) and (rule := uncertainty.quadrature) and len(places):
        found = rule.by_row(
            lambda eta, _: np.array([quick(eta, float(at), rule) for at in points.flat]), blocks, groups
        )
        result[places], pending = found.transpose(2, 0, 1), np.flatnonzero(np.isnan(found).any(axis=(0, 1)))
    on_threads(fill, list(row_blocks(len(pending), len(uncertainty.values) // 2)))
    lost = undefined >= 0.5
    result[lost] = np.nan
    warn_of_undefined(likelihood, table.index[lost], "where the model says nothing and the result is NaN")
    reached = undefined > (1 - level) / 2
    if likelihood.link.positive and name == "q" and not likelihood.masses:
        reached |= np.isin(result, likelihood.bounds).any(axis=(1, 2))
    unsure = table.index[reached & ~lost]
    warn_of_undefined(likelihood, unsure, "so the interval there is open or too short on one side", "may not be")
    frame = pd.DataFrame(result.reshape(-1, len(COLUMNS)), columns=COLUMNS, copy=False)
    if len(pending) < len(places):
        frame.attrs["rows_by_quadrature"] = len(places) - len(pending)
    if not points.ndim:
        return frame.set_axis(table.index)
    frame.index = table.index.repeat(points.size)
    return frame.set_index(pd.Index(np.tile(points, len(table.index)), name=name), append=True)
