"""Mixtures of an inverse Gaussian law and its length-biased version."""

import math
from abc import abstractmethod

import numpy as np

from unitreg.families import special
from unitreg.families.family import Family, Random, Shape, Shapes
from unitreg.families.namespace import NUMPY, Array, Namespace, State
from unitreg.families.point import Point
from unitreg.families.special import LOG_SQRT_2PI, SQRT_2

LAM = Shape("lam", centre=0.7, in_response_units=True)
WALD_LINKS = ("log", "inverse", "identity", "inverse_squared")


class WaldMixture(Family):
    """(1 − p) IG(y) + p (y / mu) IG(y), where IG has mean `mu` and shape `lam`."""

    @abstractmethod
    def weights(self, mu: Point, shapes: Shapes) -> tuple[Array, Array]:
        """p and 1 − p."""

    def lam(self, mu: Point, shapes: Shapes) -> Point:
        return shapes[0]

    def logpdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        """The inverse Gaussian component's log density."""
        lam = self.lam(mu, shapes)
        distance = (y.value * mu.reciprocal - 1.0) * xp.sqrt(0.5 * y.reciprocal)
        return 0.5 * lam.log - lam.value * distance * distance - (1.5 * y.log + LOG_SQRT_2PI)

    def logcdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return self._log_tails(xp, y, mu, shapes)[0]

    def logccdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return self._log_tails(xp, y, mu, shapes)[1]

    def mean(self, mu: Point, shapes: Shapes, tau: Array) -> np.ndarray:
        p, _ = self.weights(mu, shapes)
        return NUMPY.asarray(mu.value * (1.0 + p * mu.value * self.lam(mu, shapes).reciprocal))

    def _log_tails(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes) -> tuple[Array, Array]:
        """Both tails as sums of positive terms; the usual Φ(a) + (1 − 2p) exp(2 lam/mu) Φ(−b) cancels.

        With M for Mills' ratio, the tail on the far side of y from mu is φ(a) (M(|a|) − M(b) + 2 k M(b)),
        where k is 1 − p for the lower tail and p for the upper. The other tail adds erf(|a| / √2) to that.
        """
        p, q = self.weights(mu, shapes)
        ratio, root = y.value * mu.reciprocal, xp.sqrt(self.lam(mu, shapes).value) * xp.sqrt(y.reciprocal)
        below = ratio < 1.0
        size = root * xp.where(below, 1.0 - ratio, ratio - 1.0)
        gap = 2.0 * root * xp.where(below, ratio, 1.0)
        difference, twice_mills = special.mills_difference(xp, size, gap), 2.0 * special.mills(xp, size + gap)
        log_phi = -0.5 * size * size - LOG_SQRT_2PI

        # The floor is reached only where log_phi dwarfs its logarithm.
        log_outer = log_phi + xp.log(xp.maximum(difference + xp.where(below, q, p) * twice_mills, 1e-150))
        inner = xp.erf(size / SQRT_2) + xp.exp(log_phi) * (difference + xp.where(below, p, q) * twice_mills)
        small = inner < 0.5
        log_inner = xp.where(small, xp.log(inner), xp.log1p(-xp.exp(xp.where(small, -1.0, log_outer))))
        log_outer = xp.where(small, xp.log1p(-xp.where(small, inner, 0.0)), log_outer)
        return xp.where(below, log_outer, log_inner), xp.where(below, log_inner, log_outer)

    def _quantile(self, xp: Namespace, u: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        """Newton's method in x = log(y / mu) on the smaller log tail, bisecting if it leaves the bracket."""
        root = xp.sqrt(self.lam(mu, shapes).value * mu.reciprocal)
        lower = u.value < 0.5
        target = xp.where(lower, u.log, u.log1m)

        def x_at(a: Array) -> Array:
            return 2.0 * special.arcsinh(xp, 0.5 * a / root)

        def step(x: Array, low: Array, high: Array) -> State:
            y = Point.of(xp, mu.value * xp.exp(x))
            log_tail = xp.where(lower, *self._log_tails(xp, y, mu, shapes))
            excess = xp.where(lower, log_tail - target, target - log_tail)
            low, high = xp.where(excess < 0.0, x, low), xp.where(excess < 0.0, high, x)
            newton = x - excess * xp.exp(log_tail - self.logpdf(xp, y, mu, shapes, tau) - y.log)
            return xp.where((newton >= low) & (newton <= high), newton, 0.5 * (low + high)), low, high

        # Neither tail exceeds twice the normal tail beyond a, and at p = 1/2 they equal it.
        low, high = x_at(-SQRT_2 * xp.erfcinv(u.value)), x_at(SQRT_2 * xp.erfcinv(u.complement))
        z = special.ndtri(xp, u.value, u.complement)
        p, q = self.weights(mu, shapes)
        guess = x_at(z + (p - q) / xp.sqrt(z * z + 4.0 * root * root + 2.0 / math.pi))
        start = xp.minimum(xp.maximum(guess, low), high)
        return mu.value * xp.exp(xp.iterate(step, (start, low - 1e-9, high + 1e-9), 50))

    def _draw(self, xp: Namespace, random: Random, mu: Point, shapes: Shapes, tau: Array) -> Array:
        """Michael, Schucany and Haas's method: choose between the two y at which a² equals a χ² draw."""
        p, q = self.weights(mu, shapes)
        z = random("normal", 0.0, 1.0)
        k = 0.5 * z * z * mu.value * self.lam(mu, shapes).reciprocal
        factor = 1.0 + k + xp.sqrt(k) * xp.sqrt(k + 2.0)
        smaller = random("uniform", 0.0, 1.0) * (factor + 1.0) <= q * factor + p
        return xp.where(smaller, mu.value / factor, mu.value * factor)
