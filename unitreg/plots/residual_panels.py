"""Residual plots."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from unitreg.plots import canvas
from unitreg.plots.arguments import checked_fit, chosen
from unitreg.plots.envelope import envelope, positions
from unitreg.plots.thinning import thinned, unweighted
from unitreg.predictions.arguments import checked_level
from unitreg.predictions.residuals import log_tails, normal_scores
from unitreg.regression import observation
from unitreg.results import Fit

_KINDS = ["qq", "cox_snell", "fitted"]
_EDGE = 8.0  # a QLEP residual can be in the millions, and would flatten all the others
_COX_SNELL_EDGE = float(-special.log_ndtr(-_EDGE))
_MOST_POINTS = 1500
_OUTLIER_MARKERS = "Ds^"


def residuals(
    fit: Fit, kind: str | list[str] | None = None, *, level: float = 0.95, seed: int = 0, ax: Axes | None = None
) -> Figure:
    """Quantile residuals against normal quantiles and against the fitted medians, and Cox-Snell residuals.

    The legend gives the rows and residuals of the three worst outliers. One beyond ±8 is drawn at that edge.

    Parameters
    ----------
    fit
        A Bayesian or maximum-likelihood fit.
    kind
        ``"qq"``, ``"cox_snell"``, ``"fitted"`` or a list of them; by default all three.
    level
        The share of samples from the fitted model that lie wholly inside the envelope. Estimation pulls
        residuals towards the line, so a point outside is strong evidence against the model.
    seed
        Places the rows that are censored or at a point mass, as in `Fit.residuals`.
    ax
        Axes to draw one panel on.
    """
    kinds, level = chosen("kind of residual plot", kind, _KINDS), checked_level(level)
    regression = unweighted(checked_fit(fit).regression)
    design, (below, above) = regression.design, log_tails(regression, fit.point, seed)
    scores, limits = normal_scores(below, above), envelope(len(design), level)
    figure, axes = canvas.panels(len(kinds), ax, "kind")
    for name, panel in zip(kinds, axes, strict=True):
        if name == "qq":
            _against_order(panel, scores.clip(-_EDGE, _EDGE), limits, special.ndtri)
            canvas.label(panel, "Normal quantile", "Quantile residual")
        elif name == "cox_snell":
            _against_order(panel, np.minimum(-above, _COX_SNELL_EDGE), limits, lambda p: -np.log1p(-p))
            canvas.label(panel, "Exponential quantile", "Cox-Snell residual")
        else:
            medians = np.broadcast_to(regression.conditional(fit.point).icdf(0.5), scores.shape)
            canvas.legend(axes, _against_fitted(panel, medians, scores, design.index))
            canvas.label(panel, f"Fitted median of {design.recipe.response}", "Quantile residual")
    randomised = observation.kinds(regression.likelihood, design.y, design.censoring).any()
    canvas.note(
        axes,
        f"{100 * level:g}% simultaneous envelope" * (kinds != ["fitted"]),
        "randomised where censored or at a bound" * bool(randomised),
    )
    return figure


def _against_order(
    ax: Axes, values: np.ndarray, limits: tuple[np.ndarray, ...], icdf: Callable[[np.ndarray], np.ndarray]
) -> None:
    kept = thinned(len(values), _MOST_POINTS)
    expected = icdf(positions(len(values))[kept])
    canvas.band(ax, *map(icdf, limits))
    ax.plot(expected[[0, -1]], expected[[0, -1]], **canvas.GUIDE)
    canvas.dots(ax, expected, np.sort(values)[kept], alpha=0.75, zorder=3)


def _against_fitted(ax: Axes, medians: np.ndarray, scores: np.ndarray, index: pd.Index) -> Mapping[str, canvas.Mark]:
    """Gives the entries for a legend: the running percentiles and the worst outliers."""
    visible = scores.clip(-_EDGE, _EDGE)
    if canvas.is_skewed(medians):
        canvas.log_axis(ax, "x")
    ax.axhline(0, **canvas.GUIDE)
    canvas.dots(ax, medians, visible)
    entries, bins = {}, min(len(scores) // 50, 25)
    if bins >= 4 and len(np.unique(medians)) > bins:
        groups = np.array_split(np.argsort(medians), bins)
        centres = [np.median(medians[rows]) for rows in groups]
        found = np.array([np.quantile(visible[rows], [0.1, 0.5, 0.9]) for rows in groups])
        entries["10th, 50th, 90th percentile"] = ax.plot(centres, found, color=canvas.COLOURS[0])[0]
        for side in special.ndtri([0.1, 0.9]):
            ax.axhline(side, **canvas.GUIDE)
    outliers = np.flatnonzero(np.abs(scores) > -special.ndtri(0.025 / len(scores)))  # Bonferroni's 5%
    worst = outliers[np.argsort(-np.abs(scores[outliers]))]
    for row, marker in zip(worst[~index[worst].duplicated()], _OUTLIER_MARKERS, strict=False):
        (entries[f"row {index[row]}: {scores[row]:.3g}"],) = ax.plot(
            medians[row], visible[row], marker, color=canvas.COLOURS[1], markersize=5
        )
    return entries
