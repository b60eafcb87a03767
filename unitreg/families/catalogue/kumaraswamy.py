"""Kumaraswamy's law, F(y) = 1 − (1 − y^θ)^b, parameterised by a quantile."""

from unitreg.families import bases, scales
from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import view
from unitreg.families.quantile import QuantileFamily
from unitreg.families.special import NEGLIGIBLE, TINY, log1mexp_exp


class KumaraswamyScale(scales.Scale):
    """s(y) = log(−log(1 − y^θ))."""

    @view
    def _log_power(self) -> Array:
        return self.xp.minimum(self.theta.value * self.y.log, -TINY)

    @view
    def _minus_log1m_power(self) -> Array:
        # Half the transcendental calls of log1mexp, and as accurate.
        return self.xp.log1p(1.0 / self.xp.expm1(-self.xp.maximum(self._log_power, NEGLIGIBLE)))

    @view
    def _value(self) -> Array:
        return self.xp.where(self._log_power < NEGLIGIBLE, self._log_power, self.xp.log(self._minus_log1m_power))

    def value(self) -> Array:
        return self._value

    def log_slope(self) -> Array:
        return self.theta.log + self.y.ell + (self._log_power - self._value) + self._minus_log1m_power

    @staticmethod
    def inverse(xp: Namespace, s: Array, theta: Array) -> Array:
        return xp.exp(log1mexp_exp(xp, s) / theta)


FAMILY = QuantileFamily("kumaraswamy", "Kumaraswamy", bases.reflected(bases.Gumbel), KumaraswamyScale, centre=1.0)
