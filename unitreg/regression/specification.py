"""From a user's description of a model to a regression."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from unitreg.errors import FitWarning, ModelError, option, warn
from unitreg.formulas.parsing import as_texts
from unitreg.formulas.shared_terms import same_terms
from unitreg.regression.default_priors import GivenPriors
from unitreg.regression.design import Design, build_design
from unitreg.regression.likelihood import CUTS, MASSES, Likelihood
from unitreg.regression.regression import Regression
from unitreg.regression.response import checked_likelihood, with_masses
from unitreg.tables.censoring import Censored
from unitreg.tables.sources import Table

FEWEST_AT_BOUND = 10
"""A point mass with fewer rows is constant, unless it has a formula."""


def specify(
    formula: str | Sequence[str],
    data: Table,
    family: str,
    *,
    tau: float | None = None,
    link: str | None = None,
    shapes: str | None = None,
    priors: GivenPriors | None = None,
    bounds: tuple[float, float] | None = None,
    inflated: bool | str = False,
    weights: str | None = None,
    censored: Censored = None,
    constant_masses: bool = False,
) -> Regression:
    """Check a user's description of a model, and build it."""
    likelihood = checked_likelihood(family, tau, link, bounds, shapes, named_parameters(formula, priors))
    if inflated not in (False, True, "ordered"):
        raise ModelError(f"inflated must be True, False or 'ordered', not {inflated!r}.")
    if inflated == "ordered" and likelihood.link.positive:
        raise ModelError(f"Cut points need a link that takes any value, such as log, not {likelihood.link.name}.")
    likelihood = replace(likelihood, ordered=inflated == "ordered")
    submodels = (*likelihood.shape_names, *(MASSES if inflated else ()), *(CUTS if likelihood.ordered else ()))
    design = build_design(formula, data, submodels=submodels, weights=weights, censored=censored)
    likelihood = with_masses(likelihood, design, bool(inflated))
    for name in (*MASSES, *CUTS) if likelihood.ordered else ():
        if design.blocks[name].modelled:
            raise ModelError(f"Ordered masses follow mu's predictor, so remove the sub-model '{name} ~ ...'.")
    plain = [mass for mass in likelihood.masses if not (likelihood.ordered or design.blocks[mass].modelled)]
    if not constant_masses and (common := [m for m in plain if rows_at(design, likelihood, m) >= FEWEST_AT_BOUND]):
        design = _with_terms_of_mu(design, common, mass=True)
    regression = Regression.of(design, likelihood, priors)
    if likelihood.link.positive:
        _ = regression.rising  # refuses a design that no coefficients make positive
    return regression


def warn_of_offset(regression: Regression) -> None:
    """An offset usually stands for exposure, and multiplies the response only under the log link."""
    link, family = regression.likelihood.link, regression.likelihood.family
    if regression.design.blocks["mu"].offset is None:
        return
    if link.positive:
        scale = "mu" if link.name == "identity" else f"the {link.name.replace('_', ' ')} of mu"
        effect = f"Under the {link.name} link the offset is added to {scale}, so it does not multiply the response."
        warn(f"{effect} For an exposure use " + option("link", "log") + ".", FitWarning)
    elif family.location == "location" and any(shape.in_response_units for shape in family.shapes):
        effect = f"With {family.form} shapes the offset multiplies mu, but not the mean or any quantile."
        warn(f"{effect} For an exposure use " + option("shapes", "relative") + ".", FitWarning)


def named_parameters(formula: str | Sequence[str], labels: object) -> set[str]:
    """The names on the left of the sub-models' formulas, and the keys of `labels`."""
    left_sides = {text.partition("~")[0].strip(" `") for text in as_texts(formula)[1:]}
    return left_sides | (set(labels) if isinstance(labels, Mapping) else set())


def rows_at(design: Design, likelihood: Likelihood, mass: str) -> float:
    """How many observations lie at a point mass."""
    there = design.y == likelihood.bound(mass)
    return float(there.sum() if design.weights is None else design.weights[there].sum())


def at_quantile(regression: Regression, tau: float, priors: GivenPriors, constant_shape: bool) -> Regression:
    """The same model for another quantile, with `mu`'s terms in the shape too unless it is to be constant."""
    design, likelihood = regression.design, regression.likelihood
    tau = checked_likelihood(likelihood.family.name, tau, None, None).tau or 0.5
    shape = likelihood.shape_names[0]
    if not (constant_shape or design.blocks[shape].modelled):
        design = _with_terms_of_mu(design, [shape], mass=False)
        if shape in priors:
            raise ModelError(
                f"fit_quantiles gives {shape} a sub-model, so the prior on a constant {shape} does not apply. "
                "Leave it out, or pass constant_shape=True."
            )
    return Regression.of(design, replace(likelihood, tau=tau), priors)


def _with_terms_of_mu(design: Design, parameters: Sequence[str], mass: bool) -> Design:
    formulas = [same_terms(parameter, design.recipe.formulas[0], mass) for parameter in parameters]
    return replace(design.recipe.with_formulas(formulas, design.frame), n_dropped=design.n_dropped, kept=design.kept)
