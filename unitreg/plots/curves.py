"""Predictions along one covariate."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from unitreg.errors import DataWarning, ModelError
from unitreg.plots import canvas, covariates
from unitreg.plots.arguments import checked_fit
from unitreg.plots.covariates import At, Setting
from unitreg.predictions.arguments import Numbers, checked_kind
from unitreg.predictions.observed import row_weights
from unitreg.regression.design import Design
from unitreg.results import Fit

_MOST_TICKS = 80
_INCHES_A_TICK = 0.14
_SIDES: dict[int, tuple[str, canvas.Style]] = {
    0: ("", {}),
    1: ("right-censored", {"marker": "^", "facecolors": "none", "linewidth": 0.8}),
    -1: ("left-censored", {"marker": "v", "facecolors": "none", "linewidth": 0.8}),
}


class _Curve(NamedTuple):
    at: At  # the covariates that it alone fixes
    kind: str
    q: float | None


def quantiles(
    fit: Fit,
    column: str | None = None,
    q: Numbers = (0.1, 0.5, 0.9),
    *,
    at: At | None = None,
    level: float = 0.95,
    groups: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The data against one covariate, with fitted quantile curves and their bands.

    The points are the raw data. The curves hold the other covariates fixed, so where those matter the points
    scatter more widely than the curves.

    Parameters
    ----------
    fit
        A Bayesian or maximum-likelihood fit.
    column
        A number, date, factor or grouping of the table. By default the formula's first number or date.
    q
        The quantiles' levels.
    at
        Values of other covariates. The rest are at their medians or commonest levels.
    level
        The bands' pointwise probability or confidence.
    groups
        As in `Fit.predict`. By default ``"none"``, or ``"known"`` if a grouping is named.
    ax
        Axes to draw on.
    """
    design = checked_fit(fit).regression.design
    name = covariates.first_covariate(design) if column is None else column
    setting = Setting.of(design, at, (name,), groups)
    levels = checked_kind(fit.regression.likelihood, "quantile", q, ("quantile",))[1]
    curves = {f"{each:g} quantile": _Curve({}, "quantile", each) for each in np.unique(levels)[::-1].tolist()}
    return _draw(fit, name, setting, curves, level, ax, with_data=True)


def effect(
    fit: Fit,
    column: str,
    kind: str | None = None,
    q: Numbers | None = None,
    *,
    by: str | None = None,
    at: At | None = None,
    level: float = 0.95,
    groups: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """How a prediction changes along one covariate while the others stay fixed, in the response's units.

    Parameters
    ----------
    fit, column, at, level, groups, ax
        As in `quantiles`.
    kind, q
        ``"quantile"``, ``"mean"`` or ``"response"``, and the quantiles' levels, as in `Fit.predict`.
    by
        A second covariate: one curve for each of its levels, or for its 10th, 50th and 90th percentiles.
    """
    design = checked_fit(fit).regression.design
    if by is not None and by == column:
        raise ModelError(f"by must be another covariate than {column!r}.")
    setting = Setting.of(design, at, (column,) if by is None else (column, by), groups)
    kind, levels = checked_kind(fit.regression.likelihood, kind, q, ("quantile", "mean", "response"))
    targets: dict[str, float | None] = {"New observation" if kind == "response" else "Mean": None}
    if kind == "quantile":
        targets = {"Median" if p == 0.5 else f"{p:g} quantile": p for p in levels.ravel().tolist()}
    splits: dict[str, At] = {"": {}}
    if by is not None:
        values = covariates.levels_of(design, by) or dict.fromkeys(
            covariates.observed_quantile(design, by, p) for p in (0.1, 0.5, 0.9)
        )
        splits = {f"{by} = {canvas.shown(value)}": {by: value} for value in values}
    curves = {
        ", ".join(filter(None, (split, target * (len(targets) > 1)))): _Curve(fixed, kind, p)
        for split, fixed in splits.items()
        for target, p in targets.items()
    }
    what = f"{next(iter(targets))} of " if len(targets) == 1 else "Quantiles of "
    return _draw(fit, column, setting, curves, level, ax, what=what)


def _draw(
    fit: Fit,
    column: str,
    setting: Setting,
    curves: dict[str, _Curve],
    level: float,
    ax: Axes | None,
    with_data: bool = False,
    what: str = "",
) -> Figure:
    canvas.require_few_curves(len(curves), "Ask for fewer quantiles, or draw one level at a time with at=.")
    design, grid = fit.regression.design, covariates.grid(fit.regression.design, column)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # it names rows of the grid
        tables = [
            fit.predict(setting.table({column: grid, **at}, len(grid)), kind, q, level, setting.groups)
            for at, kind, q in curves.values()
        ]
    discrete = covariates.levels_of(design, column) is not None
    figure, (ax,) = canvas.panels(1, ax, least_width=1 + _INCHES_A_TICK * len(_ticks(grid)) * discrete)
    x, observed = _lay_out_x(ax, design, column, grid, discrete)
    if with_data and canvas.wants_log(fit.regression):
        canvas.log_axis(ax, "y")
    low, high = _visible_range(design.y, tables, with_data, ax.get_yscale() == "log" and design.y.max() > 0)

    entries: dict[str, canvas.Mark] = {}
    shifts = (np.arange(len(tables)) - (len(tables) - 1) / 2) * min(0.12, 0.6 / len(tables))
    for name, table, style, shift in zip(curves, tables, canvas.styles(len(tables)), shifts, strict=True):
        lower, upper = table.lower.clip(lower=low), table.upper.clip(upper=high)
        if discrete:
            ax.vlines(x + shift, lower, upper, style["color"], linewidth=1.7, zorder=3)
            (entries[name],) = ax.plot(x + shift, table.estimate, style["marker"], color=style["color"], markersize=5)
        else:
            canvas.band(ax, x, lower, np.maximum(upper, lower), colour=style["color"])
            entries[name] = canvas.curve(ax, x, table.estimate, style)
    if with_data:
        entries |= _draw_data(ax, design, observed)
    elif not discrete:
        rug = np.sort(observed)[np.linspace(0, len(observed) - 1, min(len(observed), 300)).astype(int)]
        ax.vlines(rug, 0, 0.025, canvas.DATA, linewidth=0.5, alpha=0.5, transform=ax.get_xaxis_transform())
    if high > low:
        ax.set_ylim(low, high)
    days = " (days)" * (design.frame[column].dtype.kind == "m" and not discrete)
    canvas.label(ax, column + days, what + design.recipe.response)
    canvas.legend([ax], {name: mark for name, mark in entries.items() if name})
    gaps = any(table.estimate.hasnans for table in tables)
    undefined = f"no curve where the {fit.regression.likelihood.link.name} link is undefined" * gaps
    canvas.note([ax], setting.caption, f"{100 * level:g}% intervals", undefined)
    return figure


def _ticks(levels: pd.Index) -> np.ndarray:
    """The places of the levels that are named: all of them, unless they are very many."""
    return np.arange(0, len(levels), -(-len(levels) // _MOST_TICKS))


def _lay_out_x(ax: Axes, design: Design, column: str, grid: pd.Index, discrete: bool) -> tuple[np.ndarray, np.ndarray]:
    """Prepare the horizontal axis, and give the places on it of `grid` and of the fitted rows."""
    values = pd.Index(design.frame[column])
    if discrete:
        ticks = _ticks(grid)
        names = [canvas.plain(canvas.shown(value), 25) for value in grid[ticks]]
        crowded = len(names) * max(map(len, names)) > 55
        points = min(FontProperties(size="small").get_size(), 65 * canvas.inches_wide(ax) / len(ticks))
        ax.set_xticks(ticks, names, rotation=90 * crowded, fontsize=points if crowded else "medium")
        ax.set_xlim(-0.5, len(grid) - 0.5)
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
        return np.arange(len(grid)), grid.get_indexer(values) + jitter
    if values.dtype.kind == "M":
        locator = dates.AutoDateLocator(maxticks=8, minticks=3)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
        return grid.tz_localize(None).to_numpy(), values.tz_localize(None).to_numpy()
    if covariates.on_log_scale(design, column):
        canvas.log_axis(ax, "x")
    unit = pd.Timedelta(days=1) if values.dtype.kind == "m" else 1
    return (grid / unit).to_numpy(), (values / unit).to_numpy()


def _visible_range(y: np.ndarray, tables: list[pd.DataFrame], with_data: bool, log: bool) -> np.ndarray:
    """The range of what is drawn, but not far beyond the data's: under an inverse link a curve has a pole."""
    with np.errstate(divide="ignore", invalid="ignore"):
        drawn = np.concatenate([table.to_numpy().ravel() for table in tables] + [y] * with_data)
        drawn, y = (np.log(drawn), np.log(y[y > 0])) if log else (drawn, y)
    finite = drawn[np.isfinite(drawn)] if np.isfinite(drawn).any() else y
    reach = np.ptp(y) * (0.2 if log else 0.5)
    ends = np.clip([finite.min(), finite.max()], y.min() - reach, y.max() + reach)
    if ends[0] == ends[1]:  # an extrapolation that lies wholly beyond the data
        ends = np.array([finite.min(), finite.max()])
    ends += np.ptp(ends) * np.array([-0.05, 0.05])
    return np.exp(ends) if log else ends


def _draw_data(ax: Axes, design: Design, x: np.ndarray) -> dict[str, canvas.Mark]:
    """The rows, with areas that follow their weights and a triangle where they are censored."""
    sides, weights = np.zeros(len(x)) if design.censoring is None else design.censoring, row_weights(design)
    sizes = np.clip(weights / weights.mean(), 0.1, 15)
    return {
        name: canvas.dots(ax, x[rows], design.y[rows], sizes[rows], **style)
        for side, (name, style) in _SIDES.items()
        if (rows := sides == side).any()
    }
