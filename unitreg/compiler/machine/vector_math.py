"""Elementary functions of a whole tile. libm's take one number at a time, which made them most of a gradient."""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

from llvmlite import ir
from numpy.polynomial import Chebyshev, Polynomial

from unitreg.compiler.machine.lanes import DOUBLE, INTEGER, LANES, Lanes

_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first times any exponent is exact
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, which then sits in the low bits
_ROUNDER_BITS = 0x4338000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)


def _economised(series: list[float], low: float, high: float, terms: int) -> list[float]:
    """The polynomial of fewer `terms` that stays closest to a power series between `low` and `high`."""
    surplus = Polynomial([0.0] * terms + series[terms:]).convert(domain=[low, high], kind=Chebyshev)
    return (Polynomial(series[:terms]) + surplus.truncate(terms).convert(kind=Polynomial)).coef.tolist()


_EXP_SERIES = _economised([1 / math.factorial(n) for n in range(2, 18)], -0.347, 0.347, 10)  # (e^r − 1 − r) / r²
_LOG_SERIES = _economised([2 / n for n in range(3, 31, 2)], 0.0, 0.0295, 7)  # (2 atanh s − 2s) / s³, in s²


def _polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """Lowest power first. The even and odd powers form two chains that run side by side."""
    square = x * x
    chains = []
    for half in (coefficients[0::2], coefficients[1::2]):
        total = x.like(half[-1])
        for coefficient in reversed(half[:-1]):
            total = total * square + coefficient
        chains.append(total)
    return chains[1] * x + chains[0]


def _reduced_exp(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """(k, head, tail) with e^x = 2^k (1 + head + tail), where the head is exact and the tail small."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    head, low = x - k * _LOG2_HIGH, k * _LOG2_LOW
    r = head - low
    return rounded.reinterpreted() - _ROUNDER_BITS, head, r * r * _polynomial(r, _EXP_SERIES) - low


def _power_of_two(k: Lanes) -> Lanes:
    return ((k + 1023) << 52).reinterpreted()


def exp(x: Lanes) -> Lanes:
    def ordinary() -> Lanes:
        k, head, tail = _reduced_exp(x)
        return ((1.0 + (head + tail)).reinterpreted() + (k << 52)).reinterpreted()

    def anywhere() -> Lanes:
        k, head, tail = _reduced_exp(x.compare("<", -746.0).choose(-746.0, x.compare(">", 710.0).choose(710.0, x)))
        half = k >> 1  # two factors, so that the result can be subnormal or overflow
        return (1.0 + (head + tail)) * _power_of_two(half) * _power_of_two(k - half)

    return x.intrinsic("fabs").compare("<", 700.0).if_all(ordinary, anywhere)


def expm1(x: Lanes) -> Lanes:
    k, head, tail = _reduced_exp(x)
    scale, moderate = _power_of_two(k), x.intrinsic("fabs").compare("<", 36.0)
    near = x.compare("==", 0.0).choose(x, scale * tail + (scale * head + (scale - 1.0)))
    return moderate.if_all(lambda: near, lambda: moderate.choose(near, exp(x) - 1.0))


def _normal_log(x: Lanes, doublings: Lanes | float, correction: Lanes | None) -> Lanes:
    """log(x / 2^`doublings`), for x that is finite, positive and not subnormal."""
    bits = x.reinterpreted()
    k = (bits - _ROOT_HALF_BITS) >> 52
    f = (bits - (k << 52)).reinterpreted() - 1.0  # x = 2^k (1 + f), with 1 + f within a factor √2 of 1
    exponent = (k + _ROUNDER_BITS).reinterpreted() - (_ROUNDER + doublings)
    s = f / (2.0 + f)
    square = s * s
    low = exponent * _LOG2_LOW if correction is None else exponent * _LOG2_LOW + correction
    # log(1 + f) = 2 atanh s, and 2s = f − sf.
    return exponent * _LOG2_HIGH + (f + (s * (square * _polynomial(square, _LOG_SERIES) - f) + low))


def log(x: Lanes, correction: Lanes | None = None) -> Lanes:
    """log x, plus a `correction` of the order of rounding error."""
    normal, finite = x.compare(">=", 2.0**-1022), x.compare("<", math.inf)

    def anywhere() -> Lanes:
        result = _normal_log(normal.choose(x, x * 2.0**54), normal.choose(0.0, 54.0), correction)
        at_most_zero = x.compare("==", 0.0).choose(-math.inf, math.nan)
        return x.compare(">", 0.0).choose(finite.choose(result, x), at_most_zero)

    return (normal & finite).if_all(lambda: _normal_log(x, 0.0, correction), anywhere)


def log1p(x: Lanes) -> Lanes:
    rounded = 1.0 + x
    return log(rounded, (x - (rounded - 1.0)) / rounded).intrinsic("copysign", x)


class _Raised(NamedTuple):
    """A number raised by 8 if it is small, for Stirling's series; the product of the steps; and its derivative."""

    z: Lanes
    log: Lanes
    inverse: Lanes
    product: Lanes
    slope: Lanes


@lru_cache(1)  # `gammaln` and `digamma` of one number, which the kernel runs in turn, share it
def _raised(x: Lanes) -> _Raised:
    small = x.compare("<", 8.0)
    u = x * (x + 7.0)
    first, second = u * (u + 6.0), (u + 10.0) * (u + 12.0)
    slope = (2.0 * x + 7.0) * ((2.0 * u + 6.0) * second + first * (2.0 * u + 22.0))
    z = small.choose(x + 8.0, x)
    return _Raised(z, log(z), 1.0 / z, small.choose(first * second, 1.0), small.choose(slope, 0.0))


def gammaln(x: Lanes) -> Lanes:
    """For x >= 0, to 1e-14 absolutely or relatively, whichever is looser."""
    z, log_z, inverse, product, _ = _raised(x)
    series = _polynomial(inverse * inverse, [b / (2 * n * (2 * n - 1)) for n, b in enumerate(_BERNOULLI, 1)])
    return (z - 0.5) * (log_z - 1.0) + (0.5 * math.log(2 * math.pi) - 0.5) + inverse * series - log(product)


def digamma(x: Lanes) -> Lanes:
    """For x >= 0, as accurate as `gammaln`."""
    _, log_z, inverse, product, slope = _raised(x)
    series = _polynomial(inverse * inverse, [b / (2 * n) for n, b in enumerate(_BERNOULLI, 1)])
    return log_z - inverse * (0.5 + inverse * series) - slope / product


def _from_scipy(name: str, *arguments: Lanes) -> Lanes:
    """One of SciPy's special functions, lane by lane."""
    code, address = arguments[0].code, _scipy_address(name, len(arguments))
    spaces = [code.reserve(LANES) for _ in arguments]
    for space, argument in zip(spaces, arguments, strict=True):
        code.write(space, argument)
    with code.loop(LANES) as lane:
        operands = [*(code.read(code.at(space, lane)) for space in spaces), ir.IntType(32)(0)]
        code.write(code.at(spaces[0], lane), code.call_address(INTEGER(address), DOUBLE, operands))
    return code.read_lanes(spaces[0])


@cache
def _scipy_address(name: str, count: int) -> int:
    from scipy.special import cython_special

    signature = f"double ({'double, ' * count}int __pyx_skip_dispatch)".encode()
    python = ctypes.PYFUNCTYPE
    matches = python(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
    pointer = python(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
    for key, capsule in cython_special.__pyx_capi__.items():
        if key.removeprefix("__pyx_fuse_").lstrip("0123456789_") == name and matches(capsule, signature):
            return pointer(capsule, signature)
    raise NotImplementedError(f"{name} has no compiled form")


def _truth(relation: str, x: Lanes, y: Lanes) -> Lanes:
    return x.compare(relation, y).choose(1.0, 0.0)


def _intrinsic(name: str, x: Lanes, *others: Lanes) -> Lanes:
    return x.intrinsic(name, *others)


SLOW = {function.__name__: function for function in (exp, expm1, log, log1p, gammaln, digamma)}
_RELATIONS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "==", "not_equal": "!="}
_INTRINSICS = {"abs": "fabs", "arctan": "atan", "power": "pow"} | {
    name: name for name in ("sqrt", "maximum", "minimum", "sin", "cos", "tan", "sinh", "cosh", "tanh")
}
_FUNCTIONS: dict[str, Callable[..., Lanes]] = {
    "add": Lanes.__add__,
    "subtract": Lanes.__sub__,
    "multiply": Lanes.__mul__,
    # Several quotients may share one reciprocal, since a division costs as much as ten multiplications.
    "divide": lambda x, y: Lanes(x.code, x.code.fdiv(x.value, y.value, flags=("arcp",))),
    "where": lambda condition, yes, no: condition.compare("!=", 0.0).choose(yes, no),
    "sign": lambda x: x.compare(">", 0.0).choose(1.0, x.compare("<", 0.0).choose(-1.0, x)),
    "isnan": lambda x: _truth("!=", x, x),
    "isinf": lambda x: _truth("==", x.intrinsic("fabs"), x.like(math.inf)),
    **SLOW,
    **{name: partial(_truth, relation) for name, relation in _RELATIONS.items()},
    **{name: partial(_intrinsic, intrinsic) for name, intrinsic in _INTRINSICS.items()},
}


def function(name: str) -> Callable[..., Lanes]:
    """The vector form of a program's step."""
    return _FUNCTIONS.get(name) or partial(_from_scipy, name)
