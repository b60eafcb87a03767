"""The observed variable of a PyMC model: the family's own distribution, or that within its wrappers."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from unitreg.distributions import pymc_distribution
from unitreg.distributions.pytensor_setup import float64
from unitreg.families.namespace import Array
from unitreg.families.symbolic import PYTENSOR
from unitreg.regression.likelihood import Law, Likelihood
from unitreg.regression.observation import log_likelihood


def declare_response(
    likelihood: Likelihood, name: str, eta: Mapping[str, Array], mu: Array, data: Mapping[str, Array]
) -> None:
    """`data` holds the "response", and any "weight" and "censoring"."""
    columns = {key: data[key] for key in ("weight", "censoring") if key in data}
    options = {"observed": data["response"], "dims": "row"}
    if not columns and not likelihood.masses and likelihood.bounds == (0, likelihood.family.upper):
        pymc_distribution(likelihood.family)(name, **_parameters(_law(likelihood, eta)) | {"mu": mu}, **options)
        return
    inputs = {**eta, **columns}

    @float64()
    def logp(value: Array, *arguments: Array) -> Array:
        given = dict(zip(inputs, arguments, strict=True))
        return given.get("weight", 1) * _wrapped_logp(_law(likelihood, given), value, given.get("censoring"))

    @float64()
    def draws(*arguments: Array) -> Array:
        return _wrapped_draws(_law(likelihood, dict(zip(inputs, arguments[:-1], strict=True))), arguments[-1])

    pm.CustomDist(name, *inputs.values(), logp=logp, dist=draws, class_name=likelihood.family.title, **options)


def _law(likelihood: Likelihood, eta: Mapping[str, Array]) -> Law:
    return Law(PYTENSOR, likelihood, eta, None if likelihood.tau is None else np.float64(likelihood.tau))


def _parameters(law: Law) -> dict[str, Array]:
    mu, shapes = law.arguments
    named = {name: shape.value for name, shape in zip(law.likelihood.shape_names, shapes, strict=True)}
    return {"mu": mu.value, **named} | ({} if law.tau is None else {"tau": law.tau})


def _wrapped_logp(law: Law, value: Array, censoring: Array | None) -> Array:
    rows = log_likelihood(law, value, censoring)
    return pt.where(law.eta["mu"] > 0, rows, -np.inf) if law.likelihood.link.positive else rows


def _wrapped_draws(law: Law, size: Array) -> Array:
    unit = pymc_distribution(law.likelihood.family).dist(**_parameters(law), size=size)
    return law.with_masses(law.likelihood.in_units(PYTENSOR, unit), pm.Uniform.dist(size=size))
