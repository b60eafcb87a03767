"""The weighted inverse Gaussian law: f(y) = (gamma + y) / (gamma + mu) · IG(y; mu, lam)."""

import math

from unitreg.families.domains import Share
from unitreg.families.family import Shape, Shapes
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import FromLog, Point
from unitreg.families.special import LOG_SQRT_2PI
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


class RelativeWeightedInverseGaussian(WaldMixture):
    """With lam = theta mu and gamma = mu (1 − p) / p, so that y / mu has one law whatever mu is."""

    def weights(self, mu: Point, shapes: Shapes) -> tuple[Array, Array]:
        return shapes[1].value, shapes[1].complement

    def lam(self, mu: Point, shapes: Shapes) -> Point:
        return FromLog(mu.xp, shapes[0].log + mu.log)

    def logpdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        (theta, p), ratio = shapes, xp.minimum(y.value * mu.reciprocal, 1e308)
        exponent = theta.log + mu.log - theta.value * ((ratio - 1.0) * (1.0 - 1.0 / ratio))
        return 0.5 * exponent + xp.log(p.complement + p.value * ratio) - (1.5 * y.log + LOG_SQRT_2PI)


_RELATIVE = RelativeWeightedInverseGaussian(
    name="wig",
    title="RelativeWIG",
    upper=math.inf,
    links=WALD_LINKS,
    location="location",
    shapes=(Shape("theta", centre=0.7), Shape("p", centre=0.0, width=1.75, weak=True, domain=Share)),
    limits={"inverse_gaussian": "p"},
    form="relative",
    default_links=("log",),
)

FAMILY = WeightedInverseGaussian(
    name="wig",
    title="WIG",
    upper=math.inf,
    links=WALD_LINKS,
    location="location",
    shapes=(LAM, Shape("gamma", centre=0.0, width=1.75, in_response_units=True, weak=True)),
    derived={"p": lambda mu, lam, gamma: mu / (mu + gamma)},
    limits={"inverse_gaussian": "gamma"},
    form="constant",
    other_forms=(_RELATIVE,),
)
