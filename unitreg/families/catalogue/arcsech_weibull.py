"""Arcsech Weibull: the inverse hyperbolic secant of Y is Weibull."""

from unitreg.families import bases, scales
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import view
from unitreg.families.quantile import QuantileFamily
from unitreg.families.special import TINY


class ArcsechScale(scales.Scale):
    """s(y) = −θ log arcsech y."""

    @view
    def _root(self) -> Array:
        """√(1 − y²)."""
        complement = self.xp.maximum(self.y.complement, TINY)
        return self.xp.sqrt(complement * (2.0 - complement))

    @view
    def _log_arcsech(self) -> Array:
        return self.xp.log(self.y.ell + self.xp.log1p(self._root))

    def value(self) -> Array:
        return self.theta.value * -self._log_arcsech

    def log_slope(self) -> Array:
        return self.theta.log + (self.y.ell - self._log_arcsech - self.xp.log(self._root))

    @staticmethod
    def inverse(xp: Namespace, s: Array, theta: Array) -> Array:
        decay = scales.LogEll.inverse(xp, s, theta)
        return 2.0 * decay / (1.0 + decay * decay)


FAMILY = QuantileFamily("arcsech_weibull", "ArcsechWeibull", bases.Gumbel, ArcsechScale, centre=1.4)
