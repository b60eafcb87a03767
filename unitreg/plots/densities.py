"""The fitted density, distribution function and hazard."""

from collections.abc import Mapping
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from unitreg.errors import ModelError
from unitreg.plots import canvas
from unitreg.plots.arguments import chosen, named_fits
from unitreg.plots.covariates import At, Setting
from unitreg.plots.empirical import Empirical, draw_bars
from unitreg.plots.thinning import cells
from unitreg.predictions.arguments import checked_level, median_and_ends
from unitreg.predictions.observed import Observed, row_weights
from unitreg.predictions.targets import at_bounds
from unitreg.regression import Conditional
from unitreg.results import Fit
from unitreg.terms.blocks import Block

_TITLES = {"density": "Density", "cdf": "Cumulative probability", "hazard": "Hazard"}
_GRID = 200
_COMPONENTS = 1000
_TAIL = 0.002


class _Mixture:
    """A fit's distribution of the response, averaged over the rows of `blocks`.

    Of many rows, those whose predictors are close make one component, at their mean.
    """

    def __init__(self, fit: Fit, blocks: Mapping[str, Block], weights: np.ndarray, groups: str = "known") -> None:
        self.fit, self.blocks, self.groups = fit, blocks, groups
        eta = fit.regression.layout.predictors(blocks, fit.point, groups)
        if len(weights) > _COMPONENTS:
            eta = {name: np.broadcast_to(value, weights.shape) for name, value in eta.items()}
            varying = [value for value in eta.values() if np.ptp(value)] or [eta["mu"]]
            bins, codes = 1.0, np.zeros(1, dtype=int)
            while max(codes.max(), bins) < _COMPONENTS / 2:  # predictors that move together fill few of the cells
                bins *= max((_COMPONENTS / (codes.max() + 1)) ** (1 / len(varying)) / 2, 1.5)
                codes = cells(varying, round(bins))
            eta = {name: np.bincount(codes, weights * v) / np.bincount(codes, weights) for name, v in eta.items()}
            weights = np.bincount(codes, weights)
        self.law, self.shares = Conditional(fit.regression.likelihood, eta), weights / weights.sum()

    def span(self) -> np.ndarray:
        draws = self.law.sample(np.random.default_rng(0), (20_000 // len(self.shares), len(self.shares)))
        shares = np.broadcast_to(self.shares, draws.shape)
        return np.quantile(draws, [_TAIL, 1 - _TAIL], weights=shares, method="inverted_cdf")

    def masses(self) -> dict[float, float]:
        shares = zip(self.law.likelihood.bounds, at_bounds(self.law), strict=True)
        return {end: (share * self.shares).sum() for end, share in shares if share.any()}

    @np.errstate(all="ignore")
    def curves(self, y: np.ndarray) -> dict[str, np.ndarray]:
        logs = (self.law.logpdf(y[:, None]), self.law.logccdf(y[:, None]))
        return _curves(*(special.logsumexp(values, 1, self.shares) for values in logs))

    @np.errstate(all="ignore")
    def bands(self, y: np.ndarray, level: float) -> dict[str, np.ndarray]:
        """Of a mixture of one row."""
        law = self.fit.regression.conditional(self.fit.samples, self.blocks, self.groups)
        defined, y = ~np.broadcast_to(law.undefined, law.shape), y[:, None, None]
        curves = _curves(law.logpdf(y)[:, defined], law.logccdf(y)[:, defined])
        ranks = np.rint((defined.sum() - 1) * median_and_ends(level)[1:]).astype(int)
        return {kind: np.sort(draws)[:, ranks].T for kind, draws in curves.items()}


def _curves(log_density: np.ndarray, log_above: np.ndarray) -> dict[str, np.ndarray]:
    return {"density": np.exp(log_density), "cdf": -np.expm1(log_above), "hazard": np.exp(log_density - log_above)}


def distribution(
    fits: Fit | Mapping[str, Fit],
    at: At | list[At] | pd.DataFrame | None = None,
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

    entries: dict[str, canvas.Mark] = {}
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


def _mixtures(named: dict[str, Fit], at: At | list[At] | pd.DataFrame | None) -> tuple[dict[str, _Mixture], str]:
    """The distributions to draw by their names in the legend, and a caption."""
    used, found = {column for fit in named.values() for column in fit.regression.design.recipe.covariates}, {}
    if at is None:
        for name, fit in named.items():
            design = fit.regression.design
            design = design if design.recipe.covariates else design.take([0])
            found[name] = _Mixture(fit, design.blocks, row_weights(design))
        return found, "Averaged over the fitted rows" * bool(used)
    if isinstance(at, pd.DataFrame) and used & set(at):
        at = at[[column for column in at if column in used]].to_dict("records")
    points = cast(list[At], at if isinstance(at, list) and at else [at])
    canvas.require_few_curves(len(points) * len(named), "Give fewer fits, or fewer rows in at=.")
    for name, fit in named.items():
        design = fit.regression.design
        for point in points:
            others = used.difference(design.recipe.covariates)
            own = {k: v for k, v in point.items() if k not in others} if isinstance(point, Mapping) else point
            setting = Setting.of(design, own)
            said = ", ".join(f"{column} = {canvas.shown(value)}" for column, value in point.items())
            rows = design.recipe.apply(setting.table({}, 1), groups=setting.groups != "none")
            mixture = _Mixture(fit, rows.blocks, np.ones(1), setting.groups)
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
