"""Unit Birnbaum-Saunders: −log Y follows the Birnbaum-Saunders law."""

from unitreg.families import bases, scales
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import Point
from unitreg.families.quantile import QuantileFamily
from unitreg.families.special import LOG_2, arcsinh


class SinhNormal(bases.Normal):
    """G(w) = Φ((2/θ) sinh(w/2))."""

    def _score(self, w: Array) -> tuple[Array, Array]:
        """The argument of Φ, and 2 cosh(w/2)."""
        rising = self.xp.exp(self.xp.minimum(self.xp.maximum(0.5 * w, -700.0), 700.0))
        falling = 1.0 / rising
        return (rising - falling) * self.theta.reciprocal, rising + falling

    def logpdf(self, w: Array) -> Array:
        z, twice_cosh = self._score(w)
        return super().logpdf(z) + self.xp.log(twice_cosh) - (self.theta.log + LOG_2)

    def logcdf(self, w: Array) -> Array:
        return super().logcdf(self._score(w)[0])

    def logccdf(self, w: Array) -> Array:
        return super().logccdf(self._score(w)[0])

    def quantile(self, u: Point) -> Array:
        return 2.0 * arcsinh(self.xp, 0.5 * self.theta.value * super().quantile(u))


class PlainLogEll(scales.Scale):
    """s(y) = −log(−log y): here θ belongs to the base."""

    def value(self) -> Array:
        return -self.y.log_ell

    def log_slope(self) -> Array:
        return self.y.ell - self.y.log_ell

    @staticmethod
    def inverse(xp: Namespace, s: Array, theta: Array) -> Array:
        return xp.exp(-xp.exp(-s))


FAMILY = QuantileFamily("unit_birnbaum_saunders", "UnitBirnbaumSaunders", SinhNormal, PlainLogEll, centre=-0.7)
