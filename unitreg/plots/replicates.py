"""Prior and posterior predictive checks: the data beside data simulated from the model."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unitreg.errors import ModelError, require_count
from unitreg.plots import canvas
from unitreg.plots.arguments import chosen
from unitreg.plots.empirical import Empirical, draw_bars
from unitreg.plots.thinning import unweighted
from unitreg.predictions.arguments import checked_level, generator, median_and_ends, require_room
from unitreg.predictions.simulate import replicate
from unitreg.results import BayesFit, Fit

if TYPE_CHECKING:
    import xarray as xr

_MOST_ROWS = 10_000
_GRID = 300
_CURVES = 30
_TAIL = 0.002
_DECADES = 3  # how far beyond the data a logarithmic axis follows the simulations


def predictive(
    source: "Fit | xr.DataTree",
    kind: str | list[str] | None = None,
    *,
    draws: int = 200,
    level: float = 0.95,
    seed: int = 0,
    ax: Axes | None = None,
) -> Figure:
    """The responses' histogram and distribution function, beside those of data simulated from the model.

    Parameters
    ----------
    source
        A fit, or the result of `Model.sample_prior`. A maximum-likelihood fit simulates at its estimate.
    kind
        ``"histogram"``, ``"cdf"`` or a list of them; by default both.
    draws
        How many simulated data sets to use. Of more than 10,000 rows, a random 10,000 are compared.
    level
        The share of the simulated data sets that the intervals hold, point by point.
    seed
        Makes the simulation reproducible.
    ax
        Axes to draw one panel on.
    """
    kinds = chosen("kind of predictive plot", kind, ["histogram", "cdf"])
    level, draws, rng = checked_level(level), require_count("draws", draws, 1), generator(seed)
    check = _from_fit(source, draws, rng) if isinstance(source, Fit) else _from_prior(source, draws, rng)
    name, title, observed, simulated, weights = check
    low, high, log = _span(observed, simulated)
    order = np.argsort(simulated, axis=1)
    simulated = np.take_along_axis(simulated, order, axis=1)
    totals = np.pad(np.cumsum(weights[order], axis=1), ((0, 0), (1, 0))) / weights.sum()

    def cdfs(y: np.ndarray) -> np.ndarray:
        return np.array([t[np.searchsorted(s, y, side="right")] for s, t in zip(simulated, totals, strict=True)])

    ends, colour = median_and_ends(level), canvas.COLOURS[0]
    figure, axes = canvas.panels(len(kinds), ax, "kind")
    data: list[canvas.Mark] = []
    entries: dict[str, canvas.Mark] = {}
    for each, panel in zip(kinds, axes, strict=True):
        if log:
            canvas.log_axis(panel, "x")
        if each == "histogram":
            edges = canvas.spaced(low, high, max(observed.bins, 12) + 1, log)
            data.append(draw_bars(panel, np.histogram(observed.values, edges, weights=observed.shares)[0], edges))
            closed = np.append(np.nextafter(edges[:-1], -np.inf), edges[-1])
            middle, lower, upper = np.quantile(np.diff(cdfs(closed)), ends, axis=0)
            centres = canvas.spaced(low, high, 2 * len(edges) - 1, log)[1::2]
            panel.vlines(centres, lower, upper, colour, linewidth=1.2)
            (entries["simulated: median and interval"],) = panel.plot(centres, middle, "o", color=colour, markersize=3)
            canvas.label(panel, name, "Share of observations")
        else:
            y = canvas.spaced(low, high, _GRID, log)
            curves = cdfs(y)
            canvas.band(panel, y, *np.quantile(curves, ends[1:], axis=0))
            data.append(observed.draw_cdf(panel))
            entries["simulated data sets"], *_ = panel.plot(y, curves[:_CURVES].T, color=colour, lw=0.5, alpha=0.4)
            canvas.label(panel, name, "Cumulative probability")
    canvas.legend(axes, {observed.name: tuple(data), **entries})
    beyond = np.mean((simulated < low) | (simulated > high))
    canvas.note(
        axes,
        f"{title}, with {100 * level:g}% intervals",
        f"{beyond:.0%} of the simulated values are off the axis" * bool(beyond >= 0.01),
    )
    return figure


class _Check(NamedTuple):
    response: str
    title: str
    observed: Empirical
    simulated: np.ndarray  # (data sets, rows)
    weights: np.ndarray


def _from_fit(fit: Fit, draws: int, rng: np.random.Generator) -> _Check:
    regression = unweighted(fit.regression, _MOST_ROWS)
    design = regression.design
    require_room(draws, 10 * len(design), "Ask for fewer draws.")
    simulated = np.empty((draws, len(design)))
    values = fit.uncertainty.for_simulation(draws, rng)
    replicate(regression, values, design.blocks, rng, simulated, np.arange(len(design)))
    title = "Posterior predictive check" if isinstance(fit, BayesFit) else "Data simulated at the estimate"
    title += f" for a random {_MOST_ROWS:,} observations" * (len(design) == _MOST_ROWS != len(fit.regression.design))
    observed = Empirical.of(design.y, None, design.censoring)
    return _Check(design.recipe.response, title, observed, simulated, np.ones(len(design)))


def _from_prior(tree: "xr.DataTree", draws: int, rng: np.random.Generator) -> _Check:
    if "prior_predictive" not in getattr(tree, "children", ()):
        raise ModelError(
            f"This plot takes a fit or the result of model.sample_prior(), not this {type(tree).__name__}."
        )
    ((name, y),) = tree["observed_data"].data_vars.items()
    constant = tree["constant_data"].data_vars if "constant_data" in tree.children else {}
    weights = np.asarray(constant.get("weight", np.ones(y.size)))
    observed = Empirical.of(y.to_numpy(), weights, np.asarray(constant.get("censoring", np.zeros(y.size))))
    simulated = tree["prior_predictive"][str(name)].to_numpy().reshape(-1, y.size)
    chosen_draws = rng.permutation(len(simulated))[:draws]
    return _Check(str(name), "Prior predictive check", observed, simulated[chosen_draws], weights)


def _span(observed: Empirical, simulated: np.ndarray) -> tuple[float, float, bool]:
    """Ends for the axis that hold the data and nearly all simulations, and whether it is logarithmic."""
    least, most = observed.values[[0, -1]]
    low, high = np.quantile(simulated, [_TAIL, 1 - _TAIL], method="nearest")
    if least > 0 and low >= 0 and max(high, most) > 10 * np.median(observed.values):
        return np.clip(low, least / 10**_DECADES, least), np.clip(high, most, most * 10**_DECADES), True
    return min(low, least), np.clip(high, most, most + 10 * (most - least)), False
