"""The log-normal law, with median mu and standard deviation sigma on the log scale."""

import math

import numpy as np

from unitreg.families.family import Family, Random, Shape, Shapes
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import Point
from unitreg.families.special import LOG_SQRT_2PI, log_ndtr, ndtri


def _score(y: Point, mu: Point, shapes: Shapes) -> Array:
    return (y.log - mu.log) * shapes[0].reciprocal


class LogNormal(Family):
    def logpdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        z = _score(y, mu, shapes)
        return -0.5 * z * z - shapes[0].log - (y.log + LOG_SQRT_2PI)

    def logcdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return log_ndtr(xp, _score(y, mu, shapes))

    def logccdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return log_ndtr(xp, -_score(y, mu, shapes))

    def mean(self, mu: Point, shapes: Shapes, tau: Array) -> np.ndarray:
        return np.exp(mu.log + 0.5 * shapes[0].value ** 2)

    def _quantile(self, xp: Namespace, u: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return xp.exp(mu.log + shapes[0].value * ndtri(xp, u.value, u.complement))

    def _draw(self, xp: Namespace, random: Random, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return xp.exp(mu.log + shapes[0].value * random("normal", 0.0, 1.0))


FAMILY = LogNormal(
    name="lognormal",
    title="LogNormal",
    upper=math.inf,
    links=("log", "identity", "inverse"),
    location="median",
    shapes=(Shape("sigma", centre=-0.35),),
)
