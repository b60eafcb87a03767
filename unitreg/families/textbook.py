"""The parameters under which textbooks and papers give the families."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from unitreg.families.catalogue import FAMILIES
from unitreg.families.family import Family, Shapes
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import FromLogEll, Point

_LEP_AT_MEDIAN = math.log1p(math.log(2.0))  # alpha (−log x)^beta where F(x) = 1/2


@dataclass(frozen=True)
class Textbook:
    """A family's usual one-sample form.

    Attributes
    ----------
    family : Family
    parameters : tuple of str
    convert : callable
        Takes plain values of `mu` (at tau = 0.5) and the shapes, and returns those of `parameters`.
    """

    family: Family
    parameters: tuple[str, ...]
    convert: Callable[..., tuple[Array, ...]]


def lep_as_qlep(xp: Namespace, alpha: Array, beta: Array) -> tuple[Point, Shapes, float]:
    """QLEP's `mu`, `shapes` and `tau` for the law F(x) = exp(1 − exp(alpha (−log x)^beta))."""
    theta = Point.of(xp, beta)
    median = FromLogEll(xp, (math.log(_LEP_AT_MEDIAN) - Point.of(xp, alpha).log) / theta.value)
    return median, (theta,), 0.5


def _lep(mu: Array, theta: Array) -> tuple[Array, Array]:
    return _LEP_AT_MEDIAN / (-np.log(mu)) ** theta, theta


def _beta(mu: Array, theta: Array) -> tuple[Array, Array]:
    return mu * theta, (1.0 - mu) * theta


def _kumaraswamy(mu: Array, theta: Array) -> tuple[Array, Array]:
    return theta, math.log(0.5) / np.log1p(-(mu**theta))


def _johnson_sb(mu: Array, theta: Array) -> tuple[Array, Array]:
    return -theta * special.logit(mu), theta


def _unit_birnbaum_saunders(mu: Array, theta: Array) -> tuple[Array, Array]:
    return theta, -np.log(mu)


def _lognormal(mu: Array, sigma: Array) -> tuple[Array, Array]:
    return np.log(mu), sigma


def _gamma(mu: Array, theta: Array) -> tuple[Array, Array]:
    return theta, theta / mu


def _unchanged(*values: Array) -> tuple[Array, ...]:
    return values


_ALPHA_BETA = ("alpha", "beta")

TEXTBOOK: dict[str, Textbook] = {
    "lep": Textbook(FAMILIES["qlep"], _ALPHA_BETA, _lep),
    "beta": Textbook(FAMILIES["beta"], _ALPHA_BETA, _beta),
    "kumaraswamy": Textbook(FAMILIES["kumaraswamy"], _ALPHA_BETA, _kumaraswamy),
    "johnson_sb": Textbook(FAMILIES["johnson_sb"], _ALPHA_BETA, _johnson_sb),
    "unit_birnbaum_saunders": Textbook(FAMILIES["unit_birnbaum_saunders"], _ALPHA_BETA, _unit_birnbaum_saunders),
    "wig": Textbook(FAMILIES["wig"], ("mu", "lam", "gamma"), _unchanged),
    "inverse_gaussian": Textbook(FAMILIES["inverse_gaussian"], ("mu", "lam"), _unchanged),
    # R's names, since `mu` is the median everywhere else.
    "lognormal": Textbook(FAMILIES["lognormal"], ("meanlog", "sdlog"), _lognormal),
    "gamma": Textbook(FAMILIES["gamma"], ("shape", "rate"), _gamma),
}
