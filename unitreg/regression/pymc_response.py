"""The observed variable of a PyMC model: the family's own distribution, or that within its wrappers."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from unitreg.distributions import pymc_distribution
from unitreg.families import Point
from unitreg.families.symbolic import PYTENSOR
from unitreg.regression.layout import variable_name
from unitreg.regression.likelihood import MASSES, Likelihood
from unitreg.regression.regression import Regression


def declare_response(regression: Regression, eta: Mapping[str, Any]) -> None:
    design, likelihood = regression.design, regression.likelihood
    name = variable_name(design.recipe.response)
    while name in pm.modelcontext(None).named_vars or name in pm.modelcontext(None).coords:
        name += "_"
    plain = design.weights is None and design.censoring is None and not likelihood.masses
    if plain and likelihood.bounds == (0, likelihood.family.upper):
        pymc_distribution(likelihood.family)(name, **_parameters(likelihood, eta), observed=design.y, dims="row")
        return
    censoring = np.zeros(len(design)) if design.censoring is None else design.censoring
    tails = {kind: censoring == code for kind, code in (("left", -1), ("right", 1)) if (censoring == code).any()}

    def logp(value: Any, *predictors: Any) -> Any:
        rows = _wrapped_logp(likelihood, value, dict(zip(eta, predictors, strict=True)), tails)
        return rows if design.weights is None else design.weights * rows

    def draws(*arguments: Any) -> Any:
        return _wrapped_draws(likelihood, dict(zip(eta, arguments[:-1], strict=True)), arguments[-1])

    pm.CustomDist(
        name, *eta.values(), logp=logp, dist=draws, class_name=likelihood.family.title, observed=design.y, dims="row"
    )


def _parameters(likelihood: Likelihood, eta: Mapping[str, Any]) -> dict[str, Any]:
    mu, shapes = likelihood.arguments(PYTENSOR, eta)
    parameters = {"mu": mu.value} | {
        name: shape.value for name, shape in zip(likelihood.shape_names, shapes, strict=True)
    }
    return parameters | ({} if likelihood.tau is None else {"tau": np.float64(likelihood.tau)})


def _wrapped_logp(likelihood: Likelihood, value: Any, eta: Mapping[str, Any], tails: Mapping[str, np.ndarray]) -> Any:
    lower, upper = likelihood.bounds
    inside = (value > lower) & (value < upper)
    y = Point.of(PYTENSOR, *likelihood.rescale(pt.where(inside, value, lower + likelihood.width / 2)))
    tau = None if likelihood.tau is None else np.float64(likelihood.tau)
    rows = pt.where(inside, likelihood.row(PYTENSOR, "observed", y, eta, tau) - math.log(likelihood.width), -np.inf)
    for kind, chosen in tails.items():
        rows = pt.where(chosen, likelihood.row(PYTENSOR, kind, y, eta, tau), rows)
    for mass in likelihood.masses:
        at_bound = pt.eq(value, likelihood.bounds[MASSES.index(mass)])
        rows = pt.where(at_bound, likelihood.row(PYTENSOR, mass, y, eta, tau), rows)
    return pt.where(eta["mu"] > 0, rows, -np.inf) if likelihood.link.positive else rows


def _wrapped_draws(likelihood: Likelihood, eta: Mapping[str, Any], size: Any) -> Any:
    lower, upper = likelihood.bounds
    unit = pymc_distribution(likelihood.family).dist(**_parameters(likelihood, eta), size=size)
    draws = pt.clip(lower + likelihood.width * unit, np.nextafter(lower, upper), np.nextafter(upper, lower))
    shares, u = likelihood.log_shares(PYTENSOR, eta), pm.Uniform.dist(size=size)
    for mass, bound, side in zip(MASSES, likelihood.bounds, (u, 1 - u), strict=True):
        if mass in likelihood.masses:
            draws = pt.where(side < pt.exp(shares[mass]), np.float64(bound), draws)
    return draws
