"""Each parameter's prior: the user's, or its term's default on the scale that the family and the response set."""

import math
from collections.abc import Mapping

import numpy as np

from unitreg.errors import ModelError, suggestion
from unitreg.priors.placement import OnPartialCorrelation, OnPositive, PlacedPrior
from unitreg.priors.prior import Prior, as_prior
from unitreg.regression.design import Design
from unitreg.regression.layout import Layout
from unitreg.regression.likelihood import Likelihood
from unitreg.terms.scaling import Scaling, median
from unitreg.terms.term import PriorScale, RandomTerm

_WIDTH = 2.5

type GivenPriors = Mapping[str, Prior | str]


def place_priors(
    given: GivenPriors | None, design: Design, layout: Layout, scalings: Mapping[str, Scaling], typical: float
) -> dict[str, PlacedPrior]:
    """Every prior by its summary label. `typical` is the median response on the family's own scale."""
    scales = {name: _scale(name, design, layout.likelihood, scalings[name], typical) for name in layout.fixed}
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
        if isinstance(priors[label], OnPositive) and lower < 0:
            raise ModelError(
                f"{label} is positive, but its prior {prior} covers ({lower:g}, {upper:g}). "
                "Use one such as Gamma, LogNormal, HalfNormal or Exponential."
            )
        priors[label] = priors[label].replaced(prior)
    return priors


def _scale(name: str, design: Design, likelihood: Likelihood, scaling: Scaling, typical: float) -> PriorScale:
    role, centre, width, slope_width = "mass", 0.0, _WIDTH, _WIDTH
    if name == "mu":
        role = "positive location" if likelihood.link.positive else "location"
        centre = float(likelihood.link.forward(np.float64(typical)))
    for shape in (shape for shape in likelihood.family.shapes if shape.name == name):
        role, centre = "shape", shape.centre + shape.in_response_units * math.log(typical)
        width, slope_width = shape.width, 1.0
    if (offset := design.blocks[name].offset) is not None:
        centre -= median(offset, design.weights)
    return PriorScale(role, centre, width, slope_width, scaling, design.weights)
