"""PP and QQ plots, of one fit or of rivals together."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unitreg.plots import canvas
from unitreg.plots.arguments import named_fits
from unitreg.plots.empirical import Empirical
from unitreg.plots.envelope import envelope, positions
from unitreg.plots.thinning import thinned, unweighted
from unitreg.predictions.arguments import checked_level
from unitreg.predictions.residuals import log_tails
from unitreg.results import Fit

_MOST_POINTS = 600
_SIMULATED = 500_000


def pp(fits: Fit | Mapping[str, Fit], *, level: float = 0.95, seed: int = 0, ax: Axes | None = None) -> Figure:
    """Each response's probability under its own fitted distribution, in order, against uniform ones.

    Parameters
    ----------
    fits
        A fit, or several by name.
    level, seed
        As in `residuals`. The envelope is drawn if the fits have equally many observations.
    ax
        Axes to draw on.
    """
    named, level = named_fits(fits), checked_level(level)
    series, counts = {}, set()
    for name, fit in named.items():
        chances = np.sort(np.exp(log_tails(unweighted(fit.regression), fit.point, seed)[0]))
        kept = thinned(len(chances), _MOST_POINTS)
        series[name] = positions(len(chances))[kept], chances[kept]
        counts.add(len(chances))
    figure, (ax,) = canvas.panels(1, ax)
    if len(counts) == 1:
        canvas.band(ax, *envelope(counts.pop(), level), colour="0.5")
        canvas.note([ax], f"{100 * level:g}% simultaneous envelope")
    _draw(ax, series)
    canvas.label(ax, "Empirical probability", f"Fitted probability of {_responses(named)}")
    return figure


def qq(fits: Fit | Mapping[str, Fit], *, ax: Axes | None = None) -> Figure:
    """The ordered responses against the fitted distribution's quantiles, both in the response's units.

    For a regression that distribution is the mixture over the fitted rows; `residuals` checks row by row.

    Parameters
    ----------
    fits
        A fit, or several by name.
    ax
        Axes to draw on.
    """
    named, series = named_fits(fits), {}
    for name, fit in named.items():
        observed = Empirical.of_design(fit.regression.design)
        exact = np.flatnonzero(observed.shares)
        kept = exact[thinned(len(exact), _MOST_POINTS)]
        series[name] = (_fitted_quantiles(fit, (observed.cdf - observed.shares / 2)[kept]), observed.values[kept])
    figure, (ax,) = canvas.panels(1, ax)
    if all(canvas.is_skewed(fit.regression.design.y) for fit in named.values()):
        canvas.log_axis(ax, "x")
        canvas.log_axis(ax, "y")
    _draw(ax, series)
    canvas.label(ax, f"Fitted quantile of {_responses(named)}", f"Observed {_responses(named)}")
    return figure


def _fitted_quantiles(fit: Fit, levels: np.ndarray) -> np.ndarray:
    if not fit.regression.design.recipe.covariates:
        return fit.regression.take(np.arange(1)).conditional(fit.point).icdf(levels)
    regression = unweighted(fit.regression)
    size = (-(-_SIMULATED // len(regression.design)), len(regression.design))
    ordered = np.sort(regression.conditional(fit.point).sample(np.random.default_rng(0), size), axis=None)
    return ordered[(levels * len(ordered)).astype(int)]


def _responses(named: dict[str, Fit]) -> str:
    return ", ".join(dict.fromkeys(fit.regression.design.recipe.response for fit in named.values()))


def _draw(ax: Axes, series: dict[str, tuple[np.ndarray, np.ndarray]]) -> None:
    entries: dict[str, canvas.Mark] = {}
    for (name, (x, y)), style in zip(series.items(), canvas.styles(len(series)), strict=True):
        entries[name] = canvas.dots(ax, x, y, color=style["color"], marker=style["marker"], alpha=0.8, zorder=3)
    everything = np.concatenate([values for pair in series.values() for values in pair])
    ends = [everything.min(), everything.max()]
    ax.plot(ends, ends, **canvas.GUIDE)
    canvas.legend([ax], entries, loc="upper left")
