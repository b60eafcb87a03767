"""Unit Burr XII: −log Y follows Burr's twelfth law."""

from unitreg.families import bases, scales
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import view
from unitreg.families.quantile import QuantileFamily
from unitreg.families.special import NEGLIGIBLE, log_softplus


class BurrScale(scales.Scale):
    """s(y) = −log log1p(z), with z = (−log y)^θ."""

    @view
    def _log_z(self) -> Array:
        return self.theta.value * self.y.log_ell

    @view
    def _log1p_z(self) -> Array:
        return self.xp.softplus(self._log_z)

    @view
    def _log_log1p_z(self) -> Array:
        return log_softplus(self.xp, self._log_z, self._log1p_z)

    def value(self) -> Array:
        return -self._log_log1p_z

    def log_slope(self) -> Array:
        return self.theta.log + (self._log_z - self._log1p_z - self._log_log1p_z) + (self.y.ell - self.y.log_ell)

    @staticmethod
    def inverse(xp: Namespace, s: Array, theta: Array) -> Array:
        log1p_z = xp.exp(-s)
        log_z = xp.where(-s < NEGLIGIBLE, -s, log1p_z + xp.log(-xp.expm1(-log1p_z)))
        return scales.LogEll.inverse(xp, -log_z, theta)


FAMILY = QuantileFamily("unit_burr_xii", "UnitBurrXII", bases.Gumbel, BurrScale, centre=1.0)
