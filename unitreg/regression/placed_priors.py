"""Each parameter's prior, the user's or the default, and the quantity that it is placed on."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from unitreg.errors import ModelError, suggestion
from unitreg.regression.design import Design
from unitreg.regression.layout import Layout
from unitreg.regression.prior import Prior, as_prior
from unitreg.regression.scaling import Scaling, median, spread, usual_departure
from unitreg.terms.blocks import GroupTerm

_WIDTH = 2.5
_LKJ_SHAPE = 2.0
_NOTES = {
    "centre": " on the predictor at the covariates' means",
    "minimum": " on the smallest predictor among the rows",
    "share": " on (1 + the partial correlation) / 2, which makes LKJ(2)",
}


@dataclass(frozen=True)
class PlacedPrior:
    """A prior that determines one entry of the flat vector.

    `on` is "coefficient" (the entry), "positive" (its exp), "share" (its expit), or for an intercept
    "centre" (the predictor at the columns' means) or "minimum" (the predictor's least value).
    """

    prior: Prior
    on: str
    index: int

    def __str__(self) -> str:
        return f"{self.prior}{_NOTES.get(self.on, '')}"


def place_priors(
    given: Mapping[str, Any] | None, design: Design, layout: Layout, scalings: Mapping[str, Scaling], typical: float
) -> dict[str, PlacedPrior]:
    """Every prior by its summary label. `typical` is the median response on the family's own scale."""
    priors = dict(_coefficient_priors(design, layout, scalings, typical)) | dict(_term_priors(design, layout, scalings))
    if given is not None and not isinstance(given, Mapping):
        raise ModelError("priors must be a dict from summary labels to priors, such as {'x': 'Normal(0, 1)'}.")
    settable = [label for label, placed in priors.items() if placed.on != "share"]
    for label, text in (given or {}).items():
        if label not in settable:
            raise ModelError(
                f"No prior can be set on {label!r}.{suggestion(label, settable)} "
                f"This model takes priors on {', '.join(settable)}."
            )
        prior, default = as_prior(text), priors[label]
        lower, upper = prior.support
        if default.on == "positive" and lower < 0:
            raise ModelError(
                f"{label} is positive, but its prior {prior} covers ({lower:g}, {upper:g}). "
                "Use one such as Gamma, LogNormal, HalfNormal or Exponential."
            )
        priors[label] = PlacedPrior(prior, "positive" if default.on == "positive" else "coefficient", default.index)
    return priors


def _coefficient_priors(
    design: Design, layout: Layout, scalings: Mapping[str, Scaling], typical: float
) -> Iterator[tuple[str, PlacedPrior]]:
    likelihood = layout.likelihood
    normals = {"mu": (float(likelihood.link.forward(np.float64(typical))), _WIDTH, _WIDTH)}
    normals |= dict.fromkeys(likelihood.masses, (0.0, _WIDTH, _WIDTH))
    for shape in likelihood.family.shapes:
        normals[shape.name] = (shape.centre + shape.in_response_units * math.log(typical), shape.width, 1.0)
    # Nearly collinear columns, such as a year and its square, need large coefficients that cancel.
    widening = {name: np.sqrt(np.maximum(s.collinearity(design.weights) / 4, 1)) for name, s in scalings.items()}
    for row in layout.reported:
        if row.role not in ("coefficient", "shape") or row.index is None:
            continue
        scaling = scalings[row.predictor]
        centre, width, slope_width = normals[row.predictor]
        column = row.index - layout.fixed[row.predictor].start
        intercept = column == 0 and scaling.block.has_intercept
        if scaling.block.offset is not None and (intercept or not scaling.block.has_intercept):
            centre -= median(scaling.block.offset, design.weights)
        if row.role == "shape":
            prior, on = Prior("LogNormal", mu=centre, sigma=width), "positive"
        elif intercept and row.predictor == "mu" and likelihood.link.positive:
            prior, on = Prior("Gamma", alpha=2, beta=1 / scaling.unit), "minimum"
        elif intercept:
            prior, on = Prior("Normal", mu=centre, sigma=width * scaling.unit), "centre"
        else:
            sigma = slope_width * widening[row.predictor][column] * scaling.unit / scaling.spreads[column]
            if row.predictor in likelihood.shape_names:
                # Only this prior bounds the shape of a level that `mu` fits exactly, however rare the level.
                sigma /= max(sigma * usual_departure(scaling.block.X[:, column], design.weights) / _WIDTH, 1)
            prior, on = Prior("Normal", mu=centre * scaling.level[column] + 0.0, sigma=sigma), "coefficient"
        yield row.label, PlacedPrior(prior, on, row.index)


def _term_priors(design: Design, layout: Layout, scalings: Mapping[str, Scaling]) -> Iterator[tuple[str, PlacedPrior]]:
    for term in layout.terms:
        source = term.source(design.blocks)
        for effect, label in enumerate(term.sd_labels):
            size = spread(source.values[:, effect], design.weights) if isinstance(source, GroupTerm) else 1.0
            prior = Prior("HalfStudentT", nu=3, sigma=scalings[term.predictor].unit / size)
            yield label, PlacedPrior(prior, "positive", term.log_sds.start + effect)
        for number, (label, (column, _)) in enumerate(zip(term.correlation_labels, term.pairs, strict=True)):
            # Independent beta laws on the partial correlations give LKJ (the vine construction).
            shape = _LKJ_SHAPE + (len(term.effects) - 2 - column) / 2
            yield (
                label,
                PlacedPrior(Prior("Beta", alpha=shape, beta=shape), "share", term.correlations.start + number),
            )
