"""The weighted inverse Gaussian law: f(y) = (gamma + y) / (gamma + mu) · IG(y; mu, lam)."""

import math

from unitreg.families.family import Shape, Shapes
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import Point
from unitreg.families.wald import LAM, WALD_LINKS, WaldMixture


class WeightedInverseGaussian(WaldMixture):
    def weights(self, mu: Point, shapes: Shapes) -> tuple[Array, Array]:
        odds = shapes[1].value * mu.reciprocal
        p = 1.0 / (1.0 + odds)
        return p, odds * p

    def logpdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        gamma = shapes[1].value
        tilt = (gamma + y.value) * mu.reciprocal / (gamma * mu.reciprocal + 1.0)
        return super().logpdf(xp, y, mu, shapes, tau) + xp.log(xp.minimum(tilt, 1e308))


FAMILY = WeightedInverseGaussian(
    name="wig",
    title="WIG",
    upper=math.inf,
    links=WALD_LINKS,
    location="location",
    shapes=(LAM, Shape("gamma", centre=0.0, width=1.75, in_response_units=True, weak=True)),
    derived={"p": lambda mu, lam, gamma: mu / (mu + gamma)},
    limits={"inverse_gaussian": "gamma"},
)
