"""Increasing maps s from (0, 1) onto the real line, from which the quantile families are built."""

from abc import ABC, abstractmethod

from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import Point, view
from unitreg.families.special import TINY


class Scale(ABC):
    """The map s at one point `y`. It may depend on the family's shape `theta`."""

    def __init__(self, xp: Namespace, y: Point, theta: Point) -> None:
        self.xp = xp
        self.y = y
        self.theta = theta

    @abstractmethod
    def value(self) -> Array:
        """s(y)."""

    @abstractmethod
    def log_slope(self) -> Array:
        """log s′(y)."""

    @staticmethod
    @abstractmethod
    def inverse(xp: Namespace, s: Array, theta: Array) -> Array:
        """The y at which the scale equals `s`, for a plain value of `theta`."""


class LogEll(Scale):
    """s(y) = −θ log(−log y)."""

    def value(self) -> Array:
        return self.theta.value * -self.y.log_ell

    def log_slope(self) -> Array:
        return self.theta.log + (self.y.ell - self.y.log_ell)

    @staticmethod
    def inverse(xp: Namespace, s: Array, theta: Array) -> Array:
        return xp.exp(-xp.exp(s / -theta))


class Logit(Scale):
    """s(y) = θ logit y."""

    def value(self) -> Array:
        return self.theta.value * self.y.logit

    def log_slope(self) -> Array:
        return self.theta.log - (self.y.log + self.y.log1m)

    @staticmethod
    def inverse(xp: Namespace, s: Array, theta: Array) -> Array:
        return xp.expit(s / theta)


class PowerLogit(Scale):
    """s(y) = logit(y^θ) = −log expm1(−θ log y)."""

    @view
    def _minus_log_power(self) -> Array:
        return self.xp.maximum(self.theta.value * self.y.ell, TINY)

    @view
    def _log1m_power(self) -> Array:
        return self.xp.log(-self.xp.expm1(-self._minus_log_power))

    def value(self) -> Array:
        return -self._minus_log_power - self._log1m_power

    def log_slope(self) -> Array:
        return self.theta.log + self.y.ell - self._log1m_power

    @staticmethod
    def inverse(xp: Namespace, s: Array, theta: Array) -> Array:
        return xp.exp(xp.softplus(-s) / -theta)
