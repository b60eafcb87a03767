"""A panel for each parameter: its path over quantiles, or its profile likelihood."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.polynomial import Polynomial
from scipy import special

from unitreg.errors import ModelError
from unitreg.families.domains import Positive
from unitreg.plots import canvas
from unitreg.plots.arguments import checked_fit, chosen
from unitreg.predictions.arguments import checked_level
from unitreg.results import MLFit, QuantilePaths

_MOST_PANELS = 16
_MANY_ROWS = 5000
_FEW_POINTS = np.linspace(-3, 3, 5)  # in standard errors


def paths(
    quantile_paths: QuantilePaths, terms: str | list[str] | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Figure:
    """Each coefficient against the quantile that it describes, with its intervals.

    Parameters
    ----------
    quantile_paths
        The result of `Model.fit_quantiles`.
    terms
        Rows of the summary; by default the coefficients of ``mu``. The first 16 are drawn.
    level
        The intervals' probability or confidence.
    ax
        Axes to draw one panel on.
    """
    if not isinstance(quantile_paths, QuantilePaths):
        raise ModelError(
            f"This plot takes the result of model.fit_quantiles(taus), not a {type(quantile_paths).__name__}."
        )
    regression = next(iter(quantile_paths.values())).regression
    rows = {row.label: row for row in regression.layout.reported}
    own = list(regression.design.blocks["mu"].labels) or None
    names, left_out = _first(chosen("term of this model", own if terms is None else terms, list(rows)))
    table = quantile_paths.summary(level)
    figure, axes = canvas.panels(len(names), ax, "terms")
    for name, panel in zip(names, axes, strict=True):
        path = table.xs(name, level="term")
        canvas.band(panel, path.index, path.lower, path.upper)
        panel.vlines(path.index, path.lower, path.upper, canvas.COLOURS[0], linewidth=0.8)
        panel.plot(path.index, path.estimate, **canvas.styles(1)[0], markersize=4)
        if rows[name].role == "coefficient" and not name.endswith("Intercept"):
            panel.axhline(0, **canvas.GUIDE)
        canvas.label(panel, "Quantile (tau)", name)
    response, link = regression.design.recipe.response, regression.likelihood.link.name
    about = f"Coefficients for {response} under the {link} link"
    canvas.note(axes, about * (terms is None), f"{100 * level:g}% intervals", left_out)
    return figure


def profile(
    fit: MLFit, parameter: str | list[str] | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Figure:
    """Profile log-likelihoods, with the estimate and the cut-off that gives the profile interval.

    Parameters
    ----------
    fit
        The result of `Model.fit_mle` or `fit_distribution`.
    parameter
        Rows of the summary; by default all that are estimated directly. The first 16 are drawn.
    level
        The confidence of the cut-off.
    ax
        Axes to draw one panel on.
    """
    if not isinstance(checked_fit(fit), MLFit):
        raise ModelError("Profile likelihoods need model.fit_mle(). For a posterior use arviz.plot_dist(fit.idata).")
    level, table = checked_level(level), fit.summary(interval="wald")
    choices = [name for name in table.index if name not in fit.regression.likelihood.derived_names]
    names, left_out = _first(chosen("parameter to profile", parameter, choices))
    profiles = [_profile(fit, table.loc[name]) for name in names]
    positive = [row.label for row in fit.regression.layout.reported if row.domain is Positive]
    figure, axes = canvas.panels(len(names), ax, "parameter")
    for name, found, panel in zip(names, profiles, axes, strict=True):
        if name in positive and found.index[-1] > 50 * found.index[0]:
            canvas.log_axis(panel, "x")
        canvas.curve(panel, found.index, found.to_numpy(), canvas.styles(1)[0])
        panel.axhline(fit.loglik - special.ndtri((1 + level) / 2) ** 2 / 2, **canvas.GUIDE)
        estimate = table.estimate[name]
        if found.index[0] <= estimate <= found.index[-1]:
            panel.plot(estimate, fit.loglik, "o", color=canvas.COLOURS[0], markersize=5)
        else:
            panel.text(0.03, 0.1, f"estimate: {estimate:.4g}", transform=panel.transAxes, fontsize="small")
        panel.ticklabel_format(axis="y", useOffset=False)
        if panel.get_xscale() == "linear":
            panel.locator_params(axis="x", nbins=4)
        canvas.label(panel, name, "Profile log-likelihood")
    canvas.note(axes, f"Values above the dashed line form the {100 * level:g}% interval", left_out)
    return figure


def _first(names: list[str]) -> tuple[list[str], str]:
    """As many as a figure holds, and what to say of the others."""
    return names[:_MOST_PANELS], f"the first {_MOST_PANELS} of {len(names):,}" * (len(names) > _MOST_PANELS)


def _profile(fit: MLFit, row: pd.Series) -> pd.Series:
    """On many rows each point is costly, but a regular profile is so near a parabola that five will do."""
    coefficients = {each.label for each in fit.regression.layout.reported if each.role == "coefficient"}
    regular = row.se > 0 and (row.name in coefficients or row.estimate > 10 * row.se)
    if regular and len(fit.regression.design) > _MANY_ROWS:
        found = fit.profile(row.name, row.estimate + row.se * _FEW_POINTS)
        if np.allclose(fit.loglik - found, _FEW_POINTS**2 / 2, rtol=0.2, atol=1e-3):
            return pd.Series(*Polynomial.fit(found.index, found, len(found) - 1).linspace(41)[::-1])
    return fit.profile(row.name)
