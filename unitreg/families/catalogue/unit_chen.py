"""Unit Chen: −log Y follows Chen's law."""

import math

from unitreg.families import bases, scales
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import view
from unitreg.families.quantile import QuantileFamily
from unitreg.families.special import NEGLIGIBLE, log_softplus

# Long before this log z the whole law lies within one rounding error, so from here z may grow linearly
# instead of overflowing.
_STEEP = 600.0


class ChenScale(scales.Scale):
    """s(y) = −log expm1(z), with z = (−log y)^θ."""

    @view
    def _log_z(self) -> Array:
        return self.theta.value * self.y.log_ell

    @view
    def _z(self) -> Array:
        xp = self.xp
        return xp.exp(xp.minimum(self._log_z, _STEEP)) * (1.0 + xp.maximum(self._log_z - _STEEP, 0.0))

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
        z = xp.softplus(-s)
        log_z = xp.minimum(log_softplus(xp, -s, z), _STEEP) + xp.maximum(z * math.exp(-_STEEP) - 1.0, 0.0)
        # A law narrower than rounding error is rounded up: just below it the log density overflows.
        log_z = xp.where(log_z > 30.0, log_z - 2e-15 * (log_z + theta), log_z)
        return scales.LogEll.inverse(xp, -log_z, theta)


FAMILY = QuantileFamily("unit_chen", "UnitChen", bases.Gumbel, ChenScale, centre=0.6)
