"""Checks of a model's options, and of the response against the family's support."""

import math
import numbers
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from unitreg.errors import DataError, ModelError, option, require_choice, rows, wording
from unitreg.families import LINKS, get_family
from unitreg.regression.design import Design
from unitreg.regression.likelihood import MASSES, Likelihood

_POSITIVE_RANGE = (1e-100, 1e100)  # for the median; squares of its reciprocal must stay representable


def checked_likelihood(
    family: str,
    tau: float | None,
    link: str | None,
    bounds: Sequence[float] | None,
    shapes: str | None = None,
    named: Collection[str] = (),
) -> Likelihood:
    """The likelihood that these options describe, as yet without point masses.

    Unless `shapes` says, the family's form is the one whose shapes the user has `named`, or else the link's default.
    """
    chosen = get_family(family, shapes)
    link = chosen.links[0] if link is None else link
    require_choice(f"link for the {chosen.name} family", link, chosen.links)
    if shapes is None:
        forms = (chosen, *chosen.other_forms)
        spoken_of = (form for form in forms if any(shape.name in named for shape in form.shapes))
        chosen = next(spoken_of, next((form for form in forms if link in form.default_links), chosen))
    if tau is not None and not chosen.has_tau:
        raise ModelError(
            f"The {chosen.name} family models the {chosen.location} and takes no tau. "
            "Leave it out, and ask the fit for quantiles with "
            + wording("predict(q=...)", "'unitreg predict --q'")
            + "."
        )
    if tau is not None and not (isinstance(tau, numbers.Real) and 0 < float(tau) < 1):
        raise ModelError(f"tau must be a number strictly between 0 and 1, such as 0.5 for the median, not {tau!r}.")
    level = (0.5 if tau is None else float(tau)) if chosen.has_tau else None
    return Likelihood(chosen, LINKS[link], level, _checked_bounds(bounds, chosen.name, chosen.upper))


def _checked_bounds(bounds: Sequence[float] | None, family: str, own_upper: float) -> tuple[float, float]:
    try:
        lower, upper = (0.0, own_upper) if bounds is None else (float(bound) for bound in bounds)
    except (TypeError, ValueError):
        raise ModelError(f"bounds must be two numbers, such as (0, 100), not {bounds!r}.") from None
    if math.isinf(own_upper) and (lower, upper) != (0, own_upper):
        raise ModelError(
            f"The {family} family is for positive amounts and takes no bounds. "
            "For a response with a range, use a family such as qlep or beta."
        )
    if math.isfinite(own_upper) and not 0 < upper - lower < math.inf:
        raise ModelError(
            "bounds must be finite, with the lower "
            + wording("first, such as (0, 100)", "first, such as --bounds 0 100")
            + f", not {bounds!r}."
        )
    return lower, upper


def with_masses(likelihood: Likelihood, design: Design, inflated: bool) -> Likelihood:
    """Check the response, and give `likelihood` a point mass at each bound that occurs in it."""
    y, name = design.y, design.recipe.response
    lower, upper = likelihood.bounds
    outside = (y < lower) | (y > upper)
    if outside.any():
        raise DataError(
            f"The response {name!r} must lie between {lower:g} and {upper:g}, but runs from {y.min():g} to "
            f"{y.max():g} and is outside in {rows(design.index[outside])}. " + _remedy(y, lower, upper)
        )
    at = {mass: y == bound for mass, bound in zip(MASSES, likelihood.bounds, strict=True)}
    present = tuple(mass for mass in MASSES if at[mass].any())
    if present and not inflated:
        counts = " and ".join(
            f"{at[mass].sum():,} at exactly {y[at[mass]][0]:g} ({rows(design.index[at[mass]])})" for mass in present
        )
        raise DataError(
            f"Of the values of the response {name!r} there are {counts}, where the {likelihood.family.name} "
            "family has no density. Pass " + option("inflated", True) + " to give them a probability of their own."
        )
    for mass, bound in zip(MASSES, likelihood.bounds, strict=True):
        if mass not in present and mass in design.blocks and design.blocks[mass].modelled:
            raise ModelError(f"The response {name!r} is never {bound:g}, so remove the sub-model '{mass} ~ ...'.")
    _check_interior(likelihood, design, ~(at["zero"] | at["one"]))
    return replace(likelihood, masses=present)


def _check_interior(likelihood: Likelihood, design: Design, interior: np.ndarray) -> None:
    name, exact = design.recipe.response, interior
    if design.censoring is not None:
        exact = interior & (design.censoring == 0)
        if (at_bound := ~interior & (design.censoring != 0)).any():
            raise DataError(
                f"The response {name!r} is censored at a bound in {rows(design.index[at_bound])}. "
                "Give the limit at which it was censored, or mark it as not censored."
            )
    values = design.y[exact]
    if not len(values) or values.min() == values.max():
        found = f"only the value {values[0]:g}" if len(values) else "no value"
        raise DataError(
            f"The response {name!r} has {found} that is neither censored nor at a bound, "
            "so there is no spread to model. At least two different values are needed."
        )
    smallest, largest = _POSITIVE_RANGE
    if math.isinf(likelihood.bounds[1]) and not smallest < np.median(values) < largest:
        raise DataError(
            f"The median of the response {name!r} is outside {smallest:g} to {largest:g}. Change its units."
        )


def _remedy(y: np.ndarray, lower: float, upper: float) -> str:
    if math.isinf(upper):
        return "Correct or remove those rows: this family is for positive amounts."
    if (lower, upper) == (0, 1) and y.min() >= 0 and y.max() <= 100:
        return "If these are percentages, pass " + option("bounds", (0, 100)) + "."
    return (
        "Correct those rows, or pass its true range as "
        + wording("bounds=(lower, upper)", "--bounds LOWER UPPER")
        + "."
    )
