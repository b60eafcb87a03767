"""The fitted density, distribution function and hazard."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from unitreg.errors import ModelError
from unitreg.plots import canvas
from unitreg.plots.arguments import chosen, named_fits
from unitreg.plots.covariates import Setting
from unitreg.plots.empirical import Empirical, draw_bars, unweighted
from unitreg.predictions.arguments import checked_level, median_and_ends
from unitreg.predictions.observed import Observed
from unitreg.predictions.targets import at_bounds
from unitreg.regression import Conditional
from unitreg.results import Fit
from unitreg.terms.blocks import Block

_TITLES = {"density": "Density", "cdf": "Cumulative probability", "hazard": "Hazard"}
_GRID = 200
_AVERAGED_ROWS = 1000
_DRAWS = 400
_TAIL = 0.002


class _Mixture:
    """A fit's distribution of the response, averaged over the rows of `blocks`."""

    def __init__(self, fit: Fit, blocks: Mapping[str, Block], groups: str = "known") -> None:
        self.fit, self.blocks, self.groups = fit, blocks, groups
        self.law = self._law(fit.point)

    def span(self) -> tuple[float, float]:
        draws = self.law.sample(np.random.default_rng(0), (20_000 // self.law.shape[-1], self.law.shape[-1]))
        return np.quantile(draws, _TAIL), np.quantile(draws, 1 - _TAIL)

    def masses(self) -> dict[float, float]:
        shares = zip(self.law.likelihood.bounds, at_bounds(self.law), strict=True)
        return {end: share.mean() for end, share in shares if share.mean() > 0}

    def curves(self, y: np.ndarray) -> dict[str, np.ndarray]:
        return _curves(self.law, y[:, None])

    def bands(self, y: np.ndarray, level: float) -> dict[str, np.ndarray]:
        samples = self.fit.samples[:: max(len(self.fit.samples) // _DRAWS, 1)]
        law = self._law(samples)
        defined = ~np.broadcast_to(law.undefined, law.shape).any(axis=-1)
        ends = median_and_ends(level)[1:]
        return {
            kind: np.quantile(draws[:, defined], ends, axis=1, method="nearest")
            for kind, draws in _curves(law, y[:, None, None]).items()
        }

    def _law(self, values: np.ndarray) -> Conditional:
        return self.fit.regression.conditional(values, self.blocks, self.groups)


@np.errstate(all="ignore")
def _curves(law: Conditional, y: np.ndarray) -> dict[str, np.ndarray]:
    density, above = (special.logsumexp(f(y), axis=-1) - np.log(law.shape[-1]) for f in (law.logpdf, law.logccdf))
    return {"density": np.exp(density), "cdf": -np.expm1(above), "hazard": np.exp(density - above)}


def distribution(
    fits: Fit | Mapping[str, Fit],
    at: Any = None,
    kind: str | list[str] | None = None,
    *,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """The fitted density, distribution function and hazard of the response, at the point estimate.

    Parameters
    ----------
    fits
        A fit, or several by name.
    at
        Covariate values: a dict, a list of dicts or a DataFrame, with a curve for each. Covariates left
        out are at their medians or commonest levels. By default the curves are those of the mixture over
        the fitted rows, and are drawn over the data.
    kind
        ``"density"``, ``"cdf"``, ``"hazard"`` or a list of them; by default all three.
    level
        Of the pointwise bands, which are drawn for a single fit unless it is averaged over rows.
    ax
        Axes to draw one panel on.
    """
    named, level = named_fits(fits), checked_level(level)
    kinds = chosen("kind of distribution plot", kind, list(_TITLES))
    mixtures, caption = _mixtures(named, at)
    first = next(iter(named.values())).regression
    same = not any(Observed.of(first).difference(Observed.of(fit.regression)) for fit in named.values())
    observed = Empirical.of_design(first.design) if at is None and same else None
    y, log = _grid(list(mixtures.values()), observed)
    banded = len(named) == 1 and (at is not None or not first.design.recipe.covariates)
    figure, axes = canvas.panels(len(kinds), ax, "kind")
    # Per unit of log y, areas on a logarithmic axis are probabilities.
    scales = {"density": y if log else 1.0, "cdf": 1.0, "hazard": 1.0}

    entries: dict[str, Any] = {}
    peaks = dict.fromkeys(kinds, 0.0)
    for (name, mixture), style in zip(mixtures.items(), canvas.styles(len(mixtures)), strict=True):
        curves, bands = mixture.curves(y), mixture.bands(y, level) if banded else {}
        masses = "".join(f", P({end:g}) = {share:.2g}" for end, share in mixture.masses().items())
        bulk = (curves["cdf"] < 0.98) & (np.arange(len(y)) > 1)  # a curve may have a pole at either end
        for each, panel in zip(kinds, axes, strict=True):
            heights = curves[each] * scales[each]
            entries[name + masses] = canvas.curve(panel, y, heights, style)
            if bands:
                canvas.band(panel, y, *bands[each] * scales[each], colour=style["color"])
            peaks[each] = max(peaks[each], heights.max(where=bulk & np.isfinite(heights), initial=0.0))
    for each, panel in zip(kinds, axes, strict=True):
        if log:
            canvas.log_axis(panel, "x")
        top = (1.45 if banded else 1.15) * peaks[each]
        if observed is not None and each == "density":
            top = max(top, 1.05 * _draw_histogram(panel, observed, first.likelihood.bounds, log))
        if observed is not None and each == "cdf":
            entries[observed.name] = observed.draw_cdf(panel)
        panel.set_ylim(None if panel.get_yscale() == "log" else 0, 1.02 if each == "cdf" else top or None)
        title = "Density per unit of the logarithm" if log and each == "density" else _TITLES[each]
        canvas.label(panel, first.design.recipe.response, title)
    canvas.legend(axes, entries)
    canvas.note(axes, caption, f"{100 * level:g}% intervals" * banded)
    return figure


def _mixtures(named: dict[str, Fit], at: Any) -> tuple[dict[str, _Mixture], str]:
    """The distributions to draw by their names in the legend, and a caption."""
    if at is None:
        counts = {name: _AVERAGED_ROWS * bool(fit.regression.design.recipe.covariates) for name, fit in named.items()}
        return {
            name: _Mixture(fit, unweighted(fit.regression, counts[name] or 1).design.blocks)
            for name, fit in named.items()
        }, "Averaged over the fitted rows" * any(counts.values())
    used = {column for fit in named.values() for column in fit.regression.design.recipe.covariates}
    if isinstance(at, pd.DataFrame) and used & set(at):
        at = at[[column for column in at if column in used]].to_dict("records")
    points = at if isinstance(at, list) and at else [at]
    canvas.require_few_curves(len(points) * len(named), "Give fewer fits, or fewer rows in at=.")
    found = {}
    for name, fit in named.items():
        design = fit.regression.design
        for point in points:
            others = used.difference(design.recipe.covariates)
            own = {k: v for k, v in point.items() if k not in others} if isinstance(point, Mapping) else point
            setting = Setting.of(design, own)
            said = ", ".join(f"{column} = {canvas.shown(value)}" for column, value in point.items())
            rows = design.recipe.apply(setting.table({}, 1), groups=setting.groups != "none")
            mixture = _Mixture(fit, rows.blocks, setting.groups)
            if mixture.law.undefined.any():
                raise ModelError(
                    f"At {said} the {fit.regression.likelihood.link.name} link's predictor is not positive, "
                    f"so the {name} model says nothing there."
                )
            found[f"{name}: " * (len(named) > 1) + said if len(points) > 1 else name] = mixture
    varied = tuple(column for point in points for column in point if column in design.recipe.covariates)
    return found, (Setting.of(design, None, varied) if len(points) > 1 else setting).caption


def _grid(mixtures: list[_Mixture], observed: Empirical | None) -> tuple[np.ndarray, bool]:
    """Responses strictly inside the bounds that cover the curves and the data, and whether on a log scale."""
    ends = [end for mixture in mixtures for end in mixture.span()]
    ends += [] if observed is None else [observed.values[0], observed.values[-1]]
    log = canvas.wants_log(mixtures[0].fit.regression)
    return canvas.spaced(min(ends), max(ends), 2 * _GRID + 1, log)[1::2], log


def _draw_histogram(ax: Axes, observed: Empirical, bounds: tuple[float, float], log: bool) -> float:
    """The continuous part of the data as a density. Gives the tallest bar's height."""
    inside = (observed.values > bounds[0]) & (observed.values < bounds[1]) & (observed.shares > 0)
    values = observed.values[inside]
    edges = canvas.spaced(values[0], values[-1], observed.bins + 1, log)
    heights = np.histogram(values, edges, weights=observed.shares[inside])[0]
    heights /= np.diff(np.log(edges) if log else edges)
    draw_bars(ax, heights, edges)
    return heights.max()
