"""Logarithms of the incomplete beta and gamma functions, also where the functions underflow."""

from unitreg.families.namespace import Array, Namespace
from unitreg.families.point import Point
from unitreg.families.special import log1mexp

# Below a kernel of exp(−230), some 21 standard deviations out, a few terms of a continued fraction are
# exact, while above it the square of the tail, which second derivatives divide by, is still representable.
_FAR = -230.0
_TERMS = 7


def log_beta_kernel(xp: Namespace, a: Array, b: Array, total: Array, x: Point) -> Array:
    """log(x^a (1 − x)^b / B(a, b)), where `total` is a + b."""
    return a * x.log + b * x.log1m + (xp.gammaln(total) - xp.gammaln(a) - xp.gammaln(b))


def log_gamma_kernel(xp: Namespace, a: Array, x: Array, log_x: Array) -> Array:
    """log(x^a exp(−x) / Γ(a))."""
    return a * log_x - x - xp.gammaln(a)


def beta_log_tails(xp: Namespace, a: Array, b: Array, x: Point) -> tuple[Array, Array]:
    """log I_x(a, b) and log(1 − I_x(a, b))."""
    kernel = log_beta_kernel(xp, a, b, a + b, x)
    # Compute the tail beyond x from the bulk. A tiny exponent piles the bulk up at its own bound.
    middle = (a + 1.0) / (a + b + 2.0)
    middle = xp.where(a < 1e-4 * xp.minimum(b, 1.0), xp.minimum(middle, xp.maximum(a, 1e-15)), middle)
    middle = xp.where(b < 1e-4 * xp.minimum(a, 1.0), xp.maximum(middle, 1.0 - xp.maximum(b, 1e-15)), middle)
    lower = x.value < middle
    a, b, z = xp.where(lower, a, b), xp.where(lower, b, a), xp.where(lower, x.value, x.complement)

    far = (kernel < _FAR) | (z < 1e-100)
    tail = xp.betainc(xp.where(far, 1.0, a), xp.where(far, 1.0, b), xp.where(far, 0.5, z))
    z = xp.where(far, z, 0.0)
    fraction = 1.0
    for m in range(_TERMS, 0, -1):
        fraction = 1.0 + m * (b - m) * z / ((a + (2 * m - 1)) * (a + 2 * m) * fraction)
        fraction = 1.0 - (a + (m - 1)) / (a + (2 * m - 2)) * (a + b + (m - 1)) * z / ((a + (2 * m - 1)) * fraction)
    outer = xp.where(far, kernel - xp.log(a * fraction), xp.log(tail))
    inner = log1mexp(xp, xp.minimum(outer, -1e-100))
    return xp.where(lower, outer, inner), xp.where(lower, inner, outer)


def gamma_log_tails(xp: Namespace, a: Array, x: Array, log_x: Array) -> tuple[Array, Array]:
    """log P(a, x) and log Q(a, x), the regularised incomplete gamma functions."""
    kernel = log_gamma_kernel(xp, a, x, log_x)
    far, lower = (kernel < _FAR) | (x < 1e-100), x < a

    safe_a, safe_x = xp.where(far, 1.0, a), xp.where(far, 1.0, x)
    p, q = xp.gammainc(safe_a, safe_x), xp.gammaincc(safe_a, safe_x)

    small, large = xp.where(far & lower, x, 0.0), xp.where(far & (x >= a), x, 2.0 * a + 100.0)
    below, above = a + 2 * _TERMS, large - a + (2 * _TERMS + 1)
    for m in range(_TERMS, 0, -1):
        below = a + (2 * m - 2) - (a + (m - 1)) * small / (a + (2 * m - 1) + m * small / below)
        above = large - a + (2 * m - 1) - m * (m - a) / above

    lower_is_outer = (far & lower) | ((p < 0.5) & (kernel >= _FAR) & (x >= 1e-100))
    outer = xp.where(far, kernel - xp.log(xp.where(lower, below, above)), xp.log(xp.where(p < 0.5, p, q)))
    inner = log1mexp(xp, outer)
    return xp.where(lower_is_outer, outer, inner), xp.where(lower_is_outer, inner, outer)


def beta_quantile(xp: Namespace, a: Array, b: Array, u: Point) -> Point:
    """The x with I_x(a, b) = u."""
    # Solving for 1 − x costs a small x its digits, so it is kept for where u has lost its own.
    top = u.complement < 1e-4
    a, b, p = xp.where(top, b, a), xp.where(top, a, b), xp.where(top, u.complement, u.value)
    # Near zero the series' first term is exact, and SciPy's root-finder gives up.
    leading = xp.exp((xp.log(p) + xp.gammaln(a + 1.0) + xp.gammaln(b) - xp.gammaln(a + b)) / a)
    close = leading * (b + 1.0) < 1e-13
    x = xp.where(close, leading, xp.betaincinv(a, b, xp.where(close, 0.0, p)))
    return Point.of(xp, xp.where(top, 1.0 - x, x), xp.where(top, x, 1.0 - x))
