"""Special functions built from a namespace's primitives.

Both sides of a `where` are evaluated and differentiated, so each is handed a harmless argument
wherever the other is taken.
"""

import math

from unitreg.families.namespace import Array, Namespace

LOG_2 = math.log(2.0)
SQRT_2 = math.sqrt(2.0)
LOG_SQRT_2PI = 0.5 * math.log(2.0 * math.pi)

NEGLIGIBLE = -40.0
"""Below this x, 1 + exp(x) rounds to 1."""

TINY = 1e-305
"""A floor for quantities that may underflow before their logarithm or reciprocal is taken."""


def log1mexp(xp: Namespace, x: Array) -> Array:
    """log(1 − exp(x)) for x < 0."""
    close = x > -LOG_2
    return xp.where(close, xp.log(-xp.expm1(xp.where(close, x, -1.0))), xp.log1p(-xp.exp(xp.where(close, -1.0, x))))


def log1mexp_exp(xp: Namespace, x: Array) -> Array:
    """log(1 − exp(−exp(x))), also where exp(x) underflows."""
    tiny = x < NEGLIGIBLE
    return xp.where(tiny, x, log1mexp(xp, -xp.exp(xp.where(tiny, 0.0, xp.minimum(x, 7.0)))))


def log_softplus(xp: Namespace, x: Array, softplus: Array) -> Array:
    """The logarithm of ``softplus = log(1 + exp(x))``, also where that has underflowed."""
    tiny = x < NEGLIGIBLE
    return xp.where(tiny, x, xp.log(xp.where(tiny, 1.0, softplus)))


def logaddexp(xp: Namespace, x: Array, y: Array) -> Array:
    """log(exp(x) + exp(y)); one of the two may be −inf."""
    first = x > y
    larger, smaller = xp.where(first, x, y), xp.where(first, y, x)
    return larger + xp.softplus(smaller - larger)


def arcsinh(xp: Namespace, x: Array) -> Array:
    """The inverse hyperbolic sine, for |x| up to 1e150."""
    negative = x < 0.0
    size = xp.where(negative, -x, x)
    result = xp.log1p(size + size * size / (1.0 + xp.sqrt(1.0 + size * size)))
    return xp.where(negative, -result, result)


def normal_log_tails(xp: Namespace, x: Array) -> tuple[Array, Array]:
    """log Φ(x) and log Φ(−x)."""
    negative = x < 0.0
    size = xp.where(negative, -x, x)
    outer = xp.log(0.5 * xp.erfcx(size / SQRT_2)) - 0.5 * x * x
    inner = xp.log1p(-xp.exp(outer))
    return xp.where(negative, outer, inner), xp.where(negative, inner, outer)


def log_ndtr(xp: Namespace, x: Array) -> Array:
    """log Φ(x)."""
    return normal_log_tails(xp, x)[0]


def ndtri(xp: Namespace, p: Array, complement: Array) -> Array:
    """Φ⁻¹(p), taken from the smaller of p and its complement."""
    lower = p < 0.5
    size = SQRT_2 * xp.erfcinv(2.0 * xp.where(lower, p, complement))
    return xp.where(lower, -size, size)


def mills(xp: Namespace, x: Array) -> Array:
    """Mills' ratio Φ(−x) / φ(x)."""
    return math.sqrt(0.5 * math.pi) * xp.erfcx(x / SQRT_2)


def mills_difference(xp: Namespace, x: Array, gap: Array) -> Array:
    """mills(x) − mills(x + gap) for x, gap ≥ 0, without cancellation when the gap is small."""
    narrow = gap < 4e-3 * xp.maximum(x, 1.0)
    # Over a narrow gap, two-point Gauss-Legendre integrates the slope to rounding error.
    inset = xp.where(narrow, (0.5 - 0.5 / math.sqrt(3.0)) * gap, 0.0)
    left, right = x + inset, x + (gap - inset)
    at_left, at_right = mills(xp, left), mills(xp, right)
    integral = 0.5 * gap * (_mills_descent(xp, left, at_left) + _mills_descent(xp, right, at_right))
    return xp.where(narrow, integral, at_left - at_right)


def _mills_descent(xp: Namespace, x: Array, ratio: Array) -> Array:
    """Minus the derivative of Mills' `ratio` at x."""
    far = x > 40.0
    reciprocal = 1.0 / xp.where(far, x, 40.0)
    r = reciprocal * reciprocal
    series = r * (1.0 - 3.0 * r * (1.0 - 5.0 * r * (1.0 - 7.0 * r * (1.0 - 9.0 * r))))
    return xp.where(far, series, 1.0 - x * ratio)
