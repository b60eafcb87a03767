"""The gamma law, with mean mu and variance mu² / theta."""

import math

import numpy as np

from unitreg.families.family import Family, Random, Shape, Shapes, spread
from unitreg.families.incomplete import gamma_log_tails, log_gamma_kernel
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import Point
from unitreg.families.special import NEGLIGIBLE


def _standardise(y: Point, mu: Point, shapes: Shapes) -> tuple[Array, Array, Array]:
    """The shape, y in units of the scale, and the logarithm of that."""
    (theta,) = shapes
    return theta.value, theta.value * (y.value * mu.reciprocal), theta.log + (y.log - mu.log)


class Gamma(Family):
    def logpdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return log_gamma_kernel(xp, *_standardise(y, mu, shapes)) - y.log

    def logcdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return gamma_log_tails(xp, *_standardise(y, mu, shapes))[0]

    def logccdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return gamma_log_tails(xp, *_standardise(y, mu, shapes))[1]

    def mean(self, mu: Point, shapes: Shapes, tau: Array) -> np.ndarray:
        return spread(mu.value, mu, shapes)

    def _quantile(self, xp: Namespace, u: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        theta, top = shapes[0].value, u.complement < 1e-4
        # Each inverse returns at once from the probability 0 that it gets where the other is used.
        from_top = xp.gammainccinv(theta, xp.where(top, u.complement, 0.0))
        x = xp.where(top, from_top, xp.gammaincinv(theta, xp.where(top, 0.0, u.value)))
        # Near zero the series' first term is exact, and x may underflow where the quantile does not.
        log_leading = (u.log + xp.gammaln(theta + 1.0)) / theta
        tiny = log_leading < NEGLIGIBLE
        return xp.where(tiny, xp.exp(mu.log - shapes[0].log + log_leading), mu.value / theta * x)

    def _draw(self, xp: Namespace, random: Random, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return mu.value / shapes[0].value * random("gamma", shapes[0].value, scale=1.0)


FAMILY = Gamma(
    name="gamma",
    title="Gamma",
    upper=math.inf,
    links=("log", "identity", "inverse"),
    location="mean",
    shapes=(Shape("theta", centre=0.7),),
)
