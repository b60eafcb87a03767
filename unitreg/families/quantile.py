"""The construction shared by all quantile families on (0, 1)."""

import numpy as np

from unitreg.families.bases import Base
from unitreg.families.family import Family, Shape, Shapes, clamp
from unitreg.families.links import UNIT_LINKS
from unitreg.families.namespace import NUMPY, Array, Namespace
from unitreg.families.point import FromLogit, Point
from unitreg.families.quadrature import tanh_sinh
from unitreg.families.scales import Scale

_BLOCK = 2048  # elements integrated together, so that their nodes stay in the cache

# The first rule, then the nodes that each halving of its step adds.
_RULES = [tanh_sinh(np.arange(-3.0, 3.5, 0.5), 0.5)] + [
    tanh_sinh(np.arange(step - 3.0, 3.0, 2.0 * step), step) for step in 0.5 ** np.arange(2, 10)
]


class QuantileFamily(Family):
    """F(y) = G(G⁻¹(tau) + s(y) − s(mu)), whose `tau`-quantile is `mu`.

    Parameters
    ----------
    name, title : str
        What ``family=`` calls it, and the name of its distribution classes.
    base : type of Base
        The law G.
    scale : type of Scale
        The map s.
    centre : float
        A value of log theta that gives an ordinary spread; the default prior is centred there.
    """

    def __init__(self, name: str, title: str, base: type[Base], scale: type[Scale], centre: float) -> None:
        shapes = (Shape("theta", centre),)
        super().__init__(name=name, title=title, upper=1.0, links=UNIT_LINKS, location="quantile", shapes=shapes)
        self.base = base
        self.scale = scale

    def _standardise(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> tuple[Base, Scale, Array]:
        (theta,) = shapes
        base, at_y = self.base(xp, theta), self.scale(xp, y, theta)
        return (base, at_y, base.quantile(Point.of(xp, tau)) + (at_y.value() - self.scale(xp, mu, theta).value()))

    def logpdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        base, at_y, w = self._standardise(xp, y, mu, shapes, tau)
        return base.logpdf(w) + at_y.log_slope()

    def logcdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        base, _, w = self._standardise(xp, y, mu, shapes, tau)
        return base.logcdf(w)

    def logccdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        base, _, w = self._standardise(xp, y, mu, shapes, tau)
        return base.logccdf(w)

    def _origin(self, xp: Namespace, mu: Point, theta: Point, tau: Array) -> Array:
        """s(Y) is this plus a draw from the base."""
        return self.scale(xp, mu, theta).value() - self.base(xp, theta).quantile(Point.of(xp, tau))

    def _quantile_from(self, xp: Namespace, u: Point, origin: Array, theta: Point) -> Array:
        return self.scale.inverse(xp, origin + self.base(xp, theta).quantile(u), theta.value)

    def _quantile(self, xp: Namespace, u: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        (theta,) = shapes
        return self._quantile_from(xp, u, self._origin(xp, mu, theta, tau), theta)

    def mean(self, mu: Point, shapes: Shapes, tau: Array) -> np.ndarray:
        origin, theta = np.broadcast_arrays(self._origin(NUMPY, mu, shapes[0], tau), shapes[0].value)
        means = np.empty(origin.shape)
        for start in range(0, means.size, _BLOCK):
            block = slice(start, start + _BLOCK)
            means.flat[block] = self._integrate_quantiles(origin.flat[block], theta.flat[block])
        return clamp(NUMPY, means, self.upper)

    def _integrate_quantiles(self, origin: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Halve the step for each element until its integral settles; each halving doubles the digits."""
        integrals = np.zeros(origin.size)
        active = np.arange(origin.size)
        for logits, weights in _RULES:
            u = FromLogit(NUMPY, logits[:, None])
            quantiles = self._quantile_from(NUMPY, u, origin[active], Point.of(NUMPY, theta[active]))
            previous = integrals[active]
            integrals[active] = refined = 0.5 * previous + np.einsum("i,ij->j", weights, quantiles)
            active = active[np.abs(refined - previous) > 3e-8 * refined]
            if not active.size:
                break
        return integrals
