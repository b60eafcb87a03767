"""Base distributions G on the real line, from which the quantile families are built."""

import math
from abc import ABC, abstractmethod

from unitreg.families import special
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import Point
from unitreg.families.special import LOG_SQRT_2PI, NEGLIGIBLE, SQRT_2


class Base(ABC):
    """A law on the real line, which may depend on the family's shape `theta`."""

    def __init__(self, xp: Namespace, theta: Point) -> None:
        self.xp = xp
        self.theta = theta

    @abstractmethod
    def logpdf(self, w: Array) -> Array:
        """log G′(w)."""

    @abstractmethod
    def logcdf(self, w: Array) -> Array:
        """log G(w)."""

    @abstractmethod
    def logccdf(self, w: Array) -> Array:
        """log(1 − G(w))."""

    @abstractmethod
    def quantile(self, u: Point) -> Array:
        """G⁻¹(u)."""


def reflected(base: type[Base]) -> type[Base]:
    """The law of −W, where W follows `base`."""

    class Reflected(Base):
        def logpdf(self, w: Array) -> Array:
            return base(self.xp, self.theta).logpdf(-w)

        def logcdf(self, w: Array) -> Array:
            return base(self.xp, self.theta).logccdf(-w)

        def logccdf(self, w: Array) -> Array:
            return base(self.xp, self.theta).logcdf(-w)

        def quantile(self, u: Point) -> Array:
            return -base(self.xp, self.theta).quantile(u.mirror)

    return Reflected


class Gumbel(Base):
    """G(w) = exp(−exp(−w))."""

    def logpdf(self, w: Array) -> Array:
        return -w - self.xp.exp(-w)

    def logcdf(self, w: Array) -> Array:
        return -self.xp.exp(-w)

    def logccdf(self, w: Array) -> Array:
        return special.log1mexp_exp(self.xp, -w)

    def quantile(self, u: Point) -> Array:
        return -u.log_ell


class Logistic(Base):
    """G(w) = expit(w)."""

    def logpdf(self, w: Array) -> Array:
        return w - 2.0 * self.xp.softplus(w)

    def logcdf(self, w: Array) -> Array:
        return -self.xp.softplus(-w)

    def logccdf(self, w: Array) -> Array:
        return -self.xp.softplus(w)

    def quantile(self, u: Point) -> Array:
        return u.logit


class Normal(Base):
    """G(w) = Φ(w)."""

    def logpdf(self, w: Array) -> Array:
        return -0.5 * w * w - LOG_SQRT_2PI

    def logcdf(self, w: Array) -> Array:
        return special.log_ndtr(self.xp, w)

    def logccdf(self, w: Array) -> Array:
        return special.log_ndtr(self.xp, -w)

    def quantile(self, u: Point) -> Array:
        return special.ndtri(self.xp, u.value, u.complement)


class LogHalfNormal(Base):
    """G(w) = 2Φ(exp(w)) − 1."""

    _LOG_PEAK = 0.5 * math.log(2.0 / math.pi)

    def logpdf(self, w: Array) -> Array:
        z = self.xp.exp(w)
        return w - 0.5 * z * z + self._LOG_PEAK

    def logcdf(self, w: Array) -> Array:
        xp, tiny, small = self.xp, w < NEGLIGIBLE, w < 0.0
        x = xp.exp(xp.where(tiny, 0.0, xp.minimum(w, 4.0))) / SQRT_2
        body = xp.where(small, xp.log(xp.erf(x)), xp.log1p(-xp.erfc(xp.where(small, 1.0, x))))
        return xp.where(tiny, w + self._LOG_PEAK, body)

    def logccdf(self, w: Array) -> Array:
        xp, small = self.xp, w < 0.0
        x = xp.exp(w) / SQRT_2
        return xp.where(small, xp.log1p(-xp.erf(xp.where(small, x, 0.0))), xp.log(xp.erfcx(x)) - x * x)

    def quantile(self, u: Point) -> Array:
        xp, lower = self.xp, u.value < 0.5
        x = xp.where(lower, xp.erfinv(xp.where(lower, u.value, 0.5)), xp.erfcinv(u.complement))
        return xp.log(SQRT_2 * x)
