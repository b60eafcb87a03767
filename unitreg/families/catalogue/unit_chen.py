"""Unit Chen: −log Y follows Chen's law."""

from unitreg.families import bases, scales
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import view
from unitreg.families.quantile import QuantileFamily
from unitreg.families.special import NEGLIGIBLE, log_softplus


class ChenScale(scales.Scale):
    """s(y) = −log expm1(z), with z = (−log y)^θ."""

    @view
    def _log_z(self) -> Array:
        return self.theta.value * self.y.log_ell

    @view
    def _z(self) -> Array:
        return self.xp.exp(self.xp.minimum(self._log_z, 700.0))

    @view
    def _log1mexp_z(self) -> Array:
        xp, tiny = self.xp, self._log_z < NEGLIGIBLE
        return xp.where(tiny, self._log_z, xp.log(-xp.expm1(-xp.where(tiny, 1.0, self._z))))

    def value(self) -> Array:
        return -self._z - self._log1mexp_z

    def log_slope(self) -> Array:
        return self.theta.log + (self._log_z - self._log1mexp_z) + (self.y.ell - self.y.log_ell)

    @staticmethod
    def inverse(xp: Namespace, s: Array, theta: Array) -> Array:
        return scales.LogEll.inverse(xp, -log_softplus(xp, -s, xp.softplus(-s)), theta)


FAMILY = QuantileFamily("unit_chen", "UnitChen", bases.Gumbel, ChenScale, centre=0.6)
