"""The observed variable of a PyMC model: the family's own distribution, or that within its wrappers."""

import math
from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from unitreg.distributions import pymc_distribution
from unitreg.distributions.pytensor_setup import float64
from unitreg.families import Point
from unitreg.families.namespace import Array
from unitreg.families.symbolic import PYTENSOR
from unitreg.regression.likelihood import MASSES, Likelihood


def declare_response(
    likelihood: Likelihood, name: str, eta: Mapping[str, Array], mu: Array, data: Mapping[str, Array]
) -> None:
    """`data` holds the "response", and any "weight" and "censoring"."""
    columns = {key: data[key] for key in ("weight", "censoring") if key in data}
    options = {"observed": data["response"], "dims": "row"}
    if not columns and not likelihood.masses and likelihood.bounds == (0, likelihood.family.upper):
        pymc_distribution(likelihood.family)(name, **_parameters(likelihood, eta) | {"mu": mu}, **options)
        return
    inputs = {**eta, **columns}

    @float64()
    def logp(value: Array, *arguments: Array) -> Array:
        given = dict(zip(inputs, arguments, strict=True))
        return given.get("weight", 1) * _wrapped_logp(likelihood, value, given, given.get("censoring"))

    @float64()
    def draws(*arguments: Array) -> Array:
        return _wrapped_draws(likelihood, dict(zip(inputs, arguments[:-1], strict=True)), arguments[-1])

    pm.CustomDist(name, *inputs.values(), logp=logp, dist=draws, class_name=likelihood.family.title, **options)


def _parameters(likelihood: Likelihood, eta: Mapping[str, Array]) -> dict[str, Array]:
    mu, shapes = likelihood.arguments(PYTENSOR, eta)
    parameters = {"mu": mu.value} | {
        name: shape.value for name, shape in zip(likelihood.shape_names, shapes, strict=True)
    }
    return parameters | ({} if likelihood.tau is None else {"tau": np.float64(likelihood.tau)})


def _wrapped_logp(likelihood: Likelihood, value: Array, eta: Mapping[str, Array], censoring: Array | None) -> Array:
    lower, upper = likelihood.bounds
    inside = (value > lower) & (value < upper)
    y = Point.of(PYTENSOR, *likelihood.rescale(pt.where(inside, value, lower + likelihood.width / 2)))
    tau = None if likelihood.tau is None else np.float64(likelihood.tau)
    rows = pt.where(inside, likelihood.row(PYTENSOR, "observed", y, eta, tau) - math.log(likelihood.width), -np.inf)
    for kind, code in () if censoring is None else (("left", -1), ("right", 1)):
        rows = pt.where(pt.eq(censoring, code), likelihood.row(PYTENSOR, kind, y, eta, tau), rows)
    for mass in likelihood.masses:
        at_bound = pt.eq(value, likelihood.bounds[MASSES.index(mass)])
        rows = pt.where(at_bound, likelihood.row(PYTENSOR, mass, y, eta, tau), rows)
    return pt.where(eta["mu"] > 0, rows, -np.inf) if likelihood.link.positive else rows


def _wrapped_draws(likelihood: Likelihood, eta: Mapping[str, Array], size: Array) -> Array:
    lower, upper = likelihood.bounds
    unit = pymc_distribution(likelihood.family).dist(**_parameters(likelihood, eta), size=size)
    draws = pt.clip(lower + likelihood.width * unit, np.nextafter(lower, upper), np.nextafter(upper, lower))
    shares, u = likelihood.log_shares(PYTENSOR, eta), pm.Uniform.dist(size=size)
    for mass, bound, side in zip(MASSES, likelihood.bounds, (u, 1 - u), strict=True):
        if mass in likelihood.masses:
            draws = pt.where(side < pt.exp(shares[mass]), np.float64(bound), draws)
    return draws
