"""The log exponential-power law, parameterised by a quantile."""

from unitreg.families import bases, scales
from unitreg.families.namespace import Array
from unitreg.families.point import Point
from unitreg.families.quantile import QuantileFamily
from unitreg.families.special import NEGLIGIBLE, log1mexp


class ExponentialPower(bases.Base):
    """G(w) = exp(1 − exp(t)), with t = exp(−w)."""

    def logpdf(self, w: Array) -> Array:
        # exp(t) overflows well before this cap, which keeps t − exp(t) from being inf − inf.
        t = self.xp.exp(self.xp.minimum(-w, 7.0))
        return (1.0 - w) + (t - self.xp.exp(t))

    def logcdf(self, w: Array) -> Array:
        return -self.xp.expm1(self.xp.exp(-w))

    def logccdf(self, w: Array) -> Array:
        xp, far = self.xp, -w < NEGLIGIBLE
        # Below w = −2 the cdf has underflowed.
        return xp.where(far, -w, log1mexp(xp, self.logcdf(xp.where(far, 0.0, xp.maximum(w, -2.0)))))

    def quantile(self, u: Point) -> Array:
        return -self.xp.log(self.xp.log1p(u.ell))


FAMILY = QuantileFamily("qlep", "QLEP", ExponentialPower, scales.LogEll, centre=0.7)
