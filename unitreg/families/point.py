"""Numbers held in whichever form loses no precision."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from unitreg.families.namespace import Array, Namespace, quiet
from unitreg.families.special import NEGLIGIBLE, SQRT_2, log1mexp, log1mexp_exp, log_softplus, normal_log_tails


def view(method: Callable[[Any], Array]) -> Any:
    """An attribute computed on first use."""
    return cached_property(quiet(method))


class Point:
    """A number x in (0, 1) or (0, ∞), with its transforms computed on demand, each to full precision.

    Make one with `Point.of` or a link's ``inverse``. Views that involve 1 − x or ℓ = −log x are for (0, 1).

    Attributes
    ----------
    value, log, reciprocal
        x, log x and 1/x.
    complement, log1m, logit
        1 − x, log(1 − x) and log(x / (1 − x)).
    ell, log_ell
        −log x and its logarithm.
    mirror : Point
        1 − x.
    """

    def __init__(self, xp: Namespace, source: Array) -> None:
        self.xp = xp
        self.source = xp.asarray(source)

    @staticmethod
    def of(xp: Namespace, value: Array, complement: Array | None = None) -> "Point":
        """Wrap `value`. Give `complement` when 1 − value is known better than by subtraction."""
        return Point(xp, value) if complement is None else WithComplement(xp, value, complement)

    @view
    def value(self) -> Array:
        return self.source

    @view
    def log(self) -> Array:
        return self.xp.log(self.value)

    @view
    def reciprocal(self) -> Array:
        return 1.0 / self.value

    @view
    def complement(self) -> Array:
        return 1.0 - self.value

    @view
    def log1m(self) -> Array:
        return self.xp.log1p(-self.value)

    @view
    def logit(self) -> Array:
        return self.log - self.log1m

    @view
    def ell(self) -> Array:
        return -self.log

    @view
    def log_ell(self) -> Array:
        return self.xp.log(self.ell)

    @property
    def mirror(self) -> "Point":
        return Mirror(self)


class WithComplement(Point):
    """x and 1 − x, of which the smaller is the more accurate."""

    def __init__(self, xp: Namespace, value: Array, complement: Array) -> None:
        super().__init__(xp, value)
        self.complement = xp.asarray(complement)

    def _log_of(self, x: Array, other: Array) -> Array:
        xp, large = self.xp, x > 0.5
        return xp.where(large, xp.log1p(-xp.where(large, other, 0.5)), xp.log(x))

    @view
    def log(self) -> Array:
        return self._log_of(self.value, self.complement)

    @view
    def log1m(self) -> Array:
        return self._log_of(self.complement, self.value)


class FromLog(Point):
    """x = exp(source)."""

    @view
    def value(self) -> Array:
        return self.xp.exp(self.log)

    @view
    def log(self) -> Array:
        return self.source

    @view
    def reciprocal(self) -> Array:
        return self.xp.exp(-self.log)

    @view
    def complement(self) -> Array:
        return -self.xp.expm1(self.log)

    @view
    def log1m(self) -> Array:
        return log1mexp(self.xp, self.log)


class FromReciprocal(Point):
    """x = 1 / source."""

    @view
    def value(self) -> Array:
        return 1.0 / self.source

    @view
    def log(self) -> Array:
        return -self.xp.log(self.source)

    @view
    def reciprocal(self) -> Array:
        return self.source


class FromLogit(Point):
    """x = expit(source)."""

    @view
    def value(self) -> Array:
        return self.xp.expit(self.source)

    @view
    def log(self) -> Array:
        return -self.ell

    @view
    def complement(self) -> Array:
        return self.xp.expit(-self.source)

    @view
    def log1m(self) -> Array:
        return -self.xp.softplus(self.source)

    @view
    def logit(self) -> Array:
        return self.source

    @view
    def ell(self) -> Array:
        return self.xp.softplus(-self.source)

    @view
    def log_ell(self) -> Array:
        return log_softplus(self.xp, -self.source, self.ell)


class FromLogEll(FromLog):
    """x = exp(−exp(source))."""

    @view
    def log(self) -> Array:
        return -self.xp.exp(self.source)

    @view
    def log1m(self) -> Array:
        return log1mexp_exp(self.xp, self.source)

    @view
    def log_ell(self) -> Array:
        return self.source


class _WithExactLog1m(Point):
    """A point whose log(1 − x) stays finite after −log x, which then equals 1 − x, has underflowed."""

    @view
    def log_ell(self) -> Array:
        xp, tiny = self.xp, self.log1m < NEGLIGIBLE
        return xp.where(tiny, self.log1m, xp.log(xp.where(tiny, 1.0, self.ell)))


class FromProbit(_WithExactLog1m):
    """x = Φ(source)."""

    @view
    def _log_tails(self) -> tuple[Array, Array]:
        return normal_log_tails(self.xp, self.source)

    @view
    def value(self) -> Array:
        return 0.5 * self.xp.erfc(-self.source / SQRT_2)

    @view
    def log(self) -> Array:
        return self._log_tails[0]

    @view
    def complement(self) -> Array:
        return 0.5 * self.xp.erfc(self.source / SQRT_2)

    @view
    def log1m(self) -> Array:
        return self._log_tails[1]


class Mirror(_WithExactLog1m):
    """One minus another point."""

    def __init__(self, other: Point) -> None:
        self.xp = other.xp
        self.other = other

    @view
    def value(self) -> Array:
        return self.other.complement

    @view
    def log(self) -> Array:
        return self.other.log1m

    @view
    def complement(self) -> Array:
        return self.other.value

    @view
    def log1m(self) -> Array:
        return self.other.log
