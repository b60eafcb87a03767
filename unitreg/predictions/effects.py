"""Average slopes and contrasts of a prediction, over the fitted rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from unitreg.errors import ModelError, option, require_choice, some, suggestion
from unitreg.predictions import population, targets
from unitreg.predictions.alignment import Grouping, on_fitted_rows
from unitreg.predictions.arguments import Numbers, checked_kind, checked_level, median_and_ends
from unitreg.predictions.blocks import conditional_on, recoded, row_blocks, take
from unitreg.predictions.changes import Change, changes, only_groups
from unitreg.predictions.interpolation import Predictors
from unitreg.predictions.new_groups import Marginal
from unitreg.predictions.observed import row_weights
from unitreg.predictions.predict import COLUMNS, holding, warn_of_undefined
from unitreg.predictions.uncertainty import DeltaMethod, FewDraws, PosteriorDraws, Uncertainty
from unitreg.regression import Likelihood, Regression
from unitreg.regression.design import Design
from unitreg.terms.blocks import Block
from unitreg.threads import one_blas_thread

_MOST_GROUPS = 10_000
_FEWEST_DRAWS, _CELLS = 1000, 4_000_000
_MOST_LINEAR = 200  # parameters
_REGRESSION_ERROR = 0.03  # of a draw, in posterior standard deviations: it widens an interval by 0.05%

type By = Grouping | Sequence[Grouping] | None


def effects(
    regression: Regression,
    uncertainty: Uncertainty,
    column: str,
    kind: str | None,
    q: Numbers | None,
    by: By,
    level: float,
    groups: str,
) -> pd.DataFrame:
    likelihood, design = regression.likelihood, regression.design
    kind, levels = checked_kind(likelihood, kind, q, ("quantile", "mean"))
    level = checked_level(level)
    if groups == "new":
        raise ModelError(
            "effects describes the population or the fitted groups, not one new group. Pass "
            + option("groups", "average")
            + ", and see the spread between groups in the fit's summary."
        )
    require_choice("value of groups", groups, ("average", "known", "none"))
    _check_column(design, column)
    codes, labels = _groups(design, by)
    weights = row_weights(design)
    weights = weights / np.bincount(codes, weights)[codes]
    undefined = np.zeros(len(codes))  # each row's chance that the link is undefined

    # A grouping that `by` names keeps its own effects, or else all its levels would have one result.
    terms = [(name, term.name) for name, block in design.blocks.items() for term in block.groups]
    averaged = [pair for pair in terms if groups == "average" and not set(pair[1].split(":")) <= set(labels.names)]

    def predictors(blocks: Mapping[str, Block], values: np.ndarray) -> Predictors:
        if not averaged:
            return regression.layout.predictors(blocks, values, "none" if groups == "none" else "known")
        names = {name for _, name in averaged}
        unseen = recoded(blocks, lambda term: term.codes.clip(len(term.levels) * (term.name in names)))
        return population.predictors(Marginal.of(regression, unseen, values))

    def differences(uncertainty: Uncertainty) -> Iterator[tuple[tuple[str, float], np.ndarray]]:
        wanted = [
            population.of_kind(likelihood, kind, at) if averaged else targets.of_kind(likelihood, kind, at, uncertainty)
            for at in levels.flat
        ]
        sums, reference = partial(_weighted_sums, likelihood, predictors, wanted, undefined), None
        many_rows = isinstance(uncertainty, PosteriorDraws) and uncertainty.many_rows
        for change in changes(design, column):
            shares = weights / change.distance
            found = None
            if averaged or many_rows:
                # Unless groups are averaged over, the sum is nearly linear in the parameters.
                linear = not averaged and regression.layout.size <= _MOST_LINEAR
                found = _by_regression(sums, uncertainty, change, shares, codes, linear)
            if found is None and averaged:  # on a large table, at fewer draws
                step = max(len(uncertainty.values) // max(_FEWEST_DRAWS, _CELLS // len(codes)), 1)
                found = _difference(sums, PosteriorDraws(uncertainty.values[::step]), change, shares, codes)
            elif found is None:
                reference = sums(uncertainty, change.before, shares, codes) if reference is None else reference
                found = sums(uncertainty, change.after, shares, codes) - reference
            yield from zip(((change.label, at) for at in levels.flat), found, strict=True)

    found = {key: _interval(uncertainty, draws, level) for key, draws in differences(uncertainty)}
    if isinstance(uncertainty, DeltaMethod) and kind == "quantile" and likelihood.masses:
        # A quantile has a kink where it leaves a mass. No tangent holds there, so the error is simulated.
        near = {at: np.bincount(codes, weights * _near_a_mass(regression, uncertainty, at)) for at in levels.flat}
        kinked = {key: (near[key[1]] > 0) | np.isnan(ends[1]) for key, ends in found.items()}
        if any(where.any() for where in kinked.values()):
            widening = uncertainty.multiplier(level) / special.ndtri((1 + level) / 2)
            simulated = PosteriorDraws(uncertainty.normal_draws(widening))
            for key, draws in differences(simulated):
                ends = holding(np.vstack([found[key][0], _interval(simulated, draws, level)[1:]]))
                found[key] = np.where(kinked[key], ends, found[key])
    tables = {key: pd.DataFrame(ends.T, labels, COLUMNS) for key, ends in found.items()}
    result = pd.concat(tables, names=["effect", "q"])
    lost = result.estimate.isna().any()
    consequence = "so the effect is NaN" if lost else "so the effect rests on the draws for which it is"
    unsure = design.index[undefined > (1 - level) / 2]
    warn_of_undefined(likelihood, unsure, f"at the values compared, {consequence}", "may not be")
    if kind == "mean":
        population.warn_of_infinite_mean(likelihood, dict(averaged))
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
    likelihood: Likelihood,
    predictors: Callable[[Mapping[str, Block], np.ndarray], Predictors],
    wanted: list[targets.Target],
    undefined: np.ndarray,
    uncertainty: Uncertainty,
    blocks: Mapping[str, Block],
    weights: np.ndarray,
    codes: np.ndarray,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """Each target's sums by group, (targets, draws, groups). `undefined` keeps each row's highest chance.

    `codes` are those of `rows`, which are all of them by default.
    """
    sums = np.zeros((len(wanted), len(uncertainty.values), codes.max() + 1))
    for block in row_blocks(len(codes), len(uncertainty.values) // 2):
        own = block if rows is None else rows[block]
        eta = predictors(take(blocks, own), uncertainty.values)
        order = np.argsort(codes[block], kind="stable")
        present, starts = np.unique(codes[block][order], return_index=True)
        if likelihood.link.positive:
            spread = eta.get(population.SD + "mu")  # with one, some groups are always within the link's range
            highest = eta["mu"] if spread is None else eta["mu"] + population.REACH * spread
            undefined[own] = np.maximum(undefined[own], uncertainty.not_positive(highest))
        for total, target in zip(sums, wanted, strict=True):
            values = target.at(eta, uncertainty.approximate)
            if likelihood.link.positive:
                values = np.where(highest > 0, values, np.nan)
            values = np.broadcast_to(values, (len(total), len(order)))
            if len(present) == 1:
                total[:, present] += values @ weights[own, None]
            else:
                total[:, present] += np.add.reduceat((values * weights[own])[:, order], starts, axis=1)
    return sums


@np.errstate(invalid="ignore")
def _difference(sums: Callable[..., np.ndarray], draws: Uncertainty, change: Change, *rows: np.ndarray) -> np.ndarray:
    return sums(draws, change.after, *rows) - sums(draws, change.before, *rows)


@np.errstate(invalid="ignore")
def _by_regression(
    sums: Callable[..., np.ndarray],
    draws: Uncertainty,
    change: Change,
    weights: np.ndarray,
    codes: np.ndarray,
    linear: bool,
) -> np.ndarray | None:
    """The change in `sums` at every draw, predicted from the changes in a few rows and, if `linear`, the parameters.

    The regression is fitted on some draws at which all rows are summed, and must be right at others. It is None
    otherwise, as where quantiles leave a point mass.
    """
    white = np.linalg.qr(draws.values - draws.values.mean(axis=0)).Q if linear else draws.values[:, :0]
    rng, count = np.random.default_rng(0), (8 if linear else 28) + 4 * codes.max()
    while 8 * count < min(len(codes), len(draws.values), max(_FEWEST_DRAWS, _CELLS // len(codes))):
        pilot = rng.choice(len(draws.values), min(4 * count + 2 * white.shape[1], len(draws.values)), replace=False)
        exact = _difference(sums, FewDraws(draws.values[pilot]), change, weights, codes)
        chosen = rng.choice(len(codes), count, replace=False)
        few = _difference(sums, draws, change, weights, np.arange(count), chosen)
        if not (np.isfinite(exact).all() and np.isfinite(few).all()):
            break
        size = np.linalg.norm(few - few.mean(axis=1, keepdims=True), axis=1).max(axis=-1)
        few = np.concatenate([few, size[:, None, None] * white], axis=-1)
        few -= few[:, pilot[count:]].mean(axis=1, keepdims=True)
        centre = exact[:, count:].mean(axis=1, keepdims=True)
        found = centre + few @ (np.linalg.pinv(few[:, pilot[count:]], 1e-4) @ (exact[:, count:] - centre))
        errors = np.sqrt(((found[:, pilot] - exact)[:, :count] ** 2).mean(axis=1))
        allowed = _REGRESSION_ERROR * np.ptp(np.quantile(exact, [0.16, 0.84], axis=1), axis=0) / 2
        if (errors <= allowed).all():
            return found
        if (errors > 10 * allowed).any():
            break
        count *= 2
    return None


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
