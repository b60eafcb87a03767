"""Each parameter's prior: the user's, or its term's default on the scale that the family and the response set."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from unitreg.errors import ModelError, suggestion
from unitreg.families.domains import Real
from unitreg.priors.placement import OnPartialCorrelation, PlacedPrior
from unitreg.priors.prior import Prior, as_prior
from unitreg.regression.design import Design
from unitreg.regression.layout import Layout
from unitreg.regression.likelihood import Likelihood
from unitreg.terms.scaling import Scaling, median
from unitreg.terms.scaling import spread as standard_deviation
from unitreg.terms.term import PriorScale, RandomTerm

_WIDTH = 2.5
_MOST_SPREAD = 1e12  # ordinary amounts
_ROWS_FOR_HEAVY_TAILS = 8  # a coefficient

type GivenPriors = Mapping[str, Prior | str]


def place_priors(
    given: GivenPriors | None,
    design: Design,
    layout: Layout,
    scalings: Mapping[str, Scaling],
    typical: float,
    spread: float,
) -> dict[str, PlacedPrior]:
    """Every prior by its summary label. `typical` and `spread` are as in `Regression`."""
    inside = layout.likelihood.inside(design.y)
    count = inside.sum() if design.weights is None else design.weights[inside].sum()
    # With few rows only the priors bound the fit, and heavy tails would not.
    heavy = bool(count >= _ROWS_FOR_HEAVY_TAILS * layout.n_fixed)
    scales = {
        name: _scale(name, design, layout.likelihood, scalings[name], typical, spread, heavy) for name in layout.fixed
    }
    defaults: list[PlacedPrior] = []
    for name in layout.fixed:
        defaults += design.blocks[name].fixed.priors(scales[name], len(defaults))
    for name in layout.fixed:
        for term in design.blocks[name].terms:
            defaults += term.priors(scales[name], len(defaults)) if isinstance(term, RandomTerm) else []
    priors = dict(zip((row.label for row in layout.reported if row.role != "derived"), defaults, strict=True))
    if given is not None and not isinstance(given, Mapping):
        raise ModelError("priors must be a dict from summary labels to priors, such as {'x': 'Normal(0, 1)'}.")
    settable = [label for label, placed in priors.items() if not isinstance(placed, OnPartialCorrelation)]
    for label, text in (given or {}).items():
        if label not in settable:
            raise ModelError(
                f"No prior can be set on {label!r}.{suggestion(label, settable)} "
                f"This model takes priors on {', '.join(settable)}."
            )
        prior = as_prior(text)
        lower, upper = prior.support
        domain = priors[label].domain
        if lower < domain.lower or upper > domain.upper:
            examples = "Beta or Uniform" if domain.upper == 1 else "Gamma, LogNormal, HalfNormal or Exponential"
            raise ModelError(
                f"{label} is {domain.words}, but its prior {prior} covers ({lower:g}, {upper:g}). "
                f"Use one such as {examples}."
            )
        priors[label] = priors[label].replaced(prior)
    return priors


def linked_spread(design: Design, likelihood: Likelihood, scaling: Scaling) -> float:
    """The standard deviation of the linked responses less any offset, or an ordinary amount if that is more."""
    inside, offset = likelihood.inside(design.y), design.blocks["mu"].offset
    y, weights = likelihood.rescale(design.y[inside])[0], None if design.weights is None else design.weights[inside]
    if _reciprocal(likelihood):  # the noise of a skewed y would swamp 1 / y, so these are fitted values
        X, logs = scaling.X if inside.all() else scaling.X[inside], np.log(y)
        X, centre = X - np.average(X, axis=0, weights=weights), np.average(logs, weights=weights)
        X /= scaling.spreads
        weighted = X.T if weights is None else X.T * weights
        fitted = centre + X @ np.linalg.lstsq(weighted @ X, weighted @ (logs - centre), rcond=1e-12)[0]
        y = np.exp(np.clip(fitted, logs.min(), logs.max()))
    linked = likelihood.link.forward(y) - (0.0 if offset is None else offset[inside])
    most = scaling.unit * _MOST_SPREAD
    return float(np.clip(standard_deviation(np.clip(linked, -1e3 * most, 1e3 * most), weights), scaling.unit, most))


def _reciprocal(likelihood: Likelihood) -> bool:
    """Whether the predictor falls to 0 as `mu` grows, which bounds the effect of a level whose mean the data do not."""
    return bool(likelihood.link.positive and likelihood.link.forward(np.inf) == 0)


def _scale(
    name: str, design: Design, likelihood: Likelihood, scaling: Scaling, typical: float, spread: float, heavy: bool
) -> PriorScale:
    block, middle = design.blocks[name], float(likelihood.link.forward(np.float64(typical)))
    scale = PriorScale(0.0, _WIDTH, _WIDTH, 2 * _WIDTH, heavy, False, 1.0, scaling, design.weights)  # a mass's
    if name == "mu":
        # The linked responses' spread bounds a slope, unless censoring hides some of it. Under a positive link a fit
        # can follow the smallest responses, and be far steeper than least squares.
        width, positive = _WIDTH * spread, likelihood.link.positive
        widths = (
            (_WIDTH * scaling.unit, 2 * width, np.inf if _reciprocal(likelihood) else width)
            if positive
            else (width, width, width)
        )
        tails = heavy and (positive or design.censoring is not None), heavy
        scale = PriorScale(middle, *widths, *tails, spread, scaling, design.weights, positive)
    elif shape := likelihood.auxiliary.get(name):
        centre, width = shape.ordinary(typical), shape.width
        if shape.domain is Real:  # a cut point, on mu's predictor
            centre, width = middle + centre, width * spread
        slope = _WIDTH if heavy else 1.0
        scale = replace(scale, centre=centre, width=width, slope_width=slope, level_width=_WIDTH, domain=shape.domain)
    if block.offset is not None:
        scale = replace(scale, centre=scale.centre - median(block.offset, design.weights))
    return scale
