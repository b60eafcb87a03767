"""The beta law, with mean mu and precision theta."""

import numpy as np

from unitreg.families.family import Family, Random, Shape, Shapes, spread
from unitreg.families.incomplete import beta_log_tails, beta_quantile, log_beta_kernel
from unitreg.families.links import UNIT_LINKS
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import Point
from unitreg.families.special import TINY


def _exponents(xp: Namespace, mu: Point, shapes: Shapes) -> tuple[Array, Array]:
    theta = shapes[0].value
    return xp.maximum(mu.value * theta, TINY), xp.maximum(mu.complement * theta, TINY)


class Beta(Family):
    def logpdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return log_beta_kernel(xp, *_exponents(xp, mu, shapes), shapes[0].value, y) - (y.log + y.log1m)

    def logcdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return beta_log_tails(xp, *_exponents(xp, mu, shapes), y)[0]

    def logccdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return beta_log_tails(xp, *_exponents(xp, mu, shapes), y)[1]

    def mean(self, mu: Point, shapes: Shapes, tau: Array) -> np.ndarray:
        return spread(mu.value, mu, shapes)

    def _quantile(self, xp: Namespace, u: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return beta_quantile(xp, *_exponents(xp, mu, shapes), u).value

    def _draw(self, xp: Namespace, random: Random, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return random("beta", *_exponents(xp, mu, shapes))


FAMILY = Beta(
    name="beta", title="Beta", upper=1.0, links=UNIT_LINKS, location="mean", shapes=(Shape("theta", centre=2.3),)
)
