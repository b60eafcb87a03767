"""The allow-list: every function that a formula may call, with its arguments."""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from unitreg.errors import option
from unitreg.formulas import limits

type Constant = bool | float | str | tuple[Constant, ...]


class Option(NamedTuple):
    """A constant argument, with a test of its value and the words for what passes."""

    accepts: Callable[[Constant], bool]
    wanted: str


class Signature(NamedTuple):
    """How many leading arguments are expressions, and the constant ones that follow, in order."""

    n_expressions: int
    options: dict[str, Option]


def whole(low: int, high: int) -> Option:
    return Option(lambda value: type(value) is int and low <= value <= high, f"a whole number from {low} to {high}")


def one_of(*choices: str) -> Option:
    return Option(lambda value: value in choices, " or ".join(map(repr, choices)))


def _is_number(value: Constant) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def _is_knots(value: Constant) -> bool:
    return isinstance(value, tuple) and len(value) <= limits.SPLINE_SIZE and all(map(_is_number, value))


def _log(x: np.ndarray, base: float = math.e) -> np.ndarray:
    return np.log(x) / np.log(float(base))


ELEMENTWISE: dict[str, Callable[..., np.ndarray]] = {
    **{
        name: getattr(np, name)
        for name in (
            *("log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt", "square", "reciprocal"),
            *("abs", "sign", "floor", "ceil", "trunc", "negative", "deg2rad", "power", "minimum", "maximum"),
            *("sin", "cos", "tan", "arcsin", "arccos", "arctan"),
            *("sinh", "cosh", "tanh", "arcsinh", "arctanh"),
            *("add", "subtract", "multiply", "divide", "floor_divide", "mod", "hypot"),
        )
    },
    "I": lambda x: x,
    "log": _log,
    "logit": lambda p: np.log(p) - np.log1p(-p),
    "expit": lambda x: np.exp(-np.logaddexp(0, -x)),
    "round": lambda x, digits=0: np.asarray(np.round(x, digits)),
    "clip": np.clip,
    "where": lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no)),
}
LOGICAL: dict[str, Callable[..., np.ndarray]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "and": lambda *tests: reduce(np.logical_and, tests),
    "or": lambda *tests: reduce(np.logical_or, tests),
    "not": np.logical_not,
}
# These are flat between their jumps.
STEPS = (*LOGICAL, "sign", "floor", "ceil", "trunc", "round", "floor_divide")
# These learn from the fitted rows, and reuse what they learnt on new ones.
STATISTICS = ("mean", "sd", "std", "median", "min", "max")
BASES = ("poly", "bs", "cr", "cc")
# These stand for several columns, or for none, so no other function can take them.
WHOLE_TERMS = [*BASES, "C", "offset"]
# Of those, the ones that write a kind of term of their own, such as s(). Each kind declares its function.
SPECIALS: list[str] = []

_FLAG = Option(lambda value: isinstance(value, bool), "True or False")
_NUMBER = Option(_is_number, "a number")
_SPLINE = {"df": whole(1, limits.SPLINE_SIZE), "knots": Option(_is_knots, "a list of numbers")}
_BOUNDS = {"lower_bound": _NUMBER, "upper_bound": _NUMBER, "extrapolation": one_of("raise", "clip", "extend")}
_CUBIC = Signature(1, {**_SPLINE, **_BOUNDS, "constraints": one_of("center")})
_LEVEL = Option(lambda value: not isinstance(value, tuple), "one level")
CONTRASTS = ("treatment", "sum", "helmert", "diff", "poly")

SIGNATURES: dict[str, Signature] = {
    **{name: Signature(getattr(function, "nin", 1), {}) for name, function in ELEMENTWISE.items()},
    **{name: Signature(1, {}) for name in (*STATISTICS, "center", "offset")},
    "log": Signature(1, {"base": _NUMBER}),
    "round": Signature(1, {"digits": whole(-15, 15)}),
    "clip": Signature(3, {}),
    "where": Signature(3, {}),
    "scale": Signature(1, {"center": _FLAG, "scale": _FLAG}),
    "poly": Signature(1, {"degree": whole(1, limits.DEGREE), "raw": _FLAG}),
    "bs": Signature(1, {**_SPLINE, "degree": whole(1, limits.DEGREE), **_BOUNDS}),
    "cr": _CUBIC,
    "cc": _CUBIC,
    "C": Signature(
        1,
        {
            "contrasts": Option(CONTRASTS.__contains__, " or ".join(f"contr.{name}" for name in CONTRASTS)),
            "levels": Option(lambda value: isinstance(value, tuple), "a list of levels"),
            "ref": _LEVEL,
        },
    ),
    "relevel": Signature(1, {"ref": _LEVEL}),
}

# R's and NumPy's other names.
ALIASES = {
    "factor": "C",
    "as.factor": "C",
    "as.numeric": "I",
    "ifelse": "where",
    "pmin": "minimum",
    "pmax": "maximum",
    "ceiling": "ceil",
    "absolute": "abs",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "asinh": "arcsinh",
    "atanh": "arctanh",
    "qlogis": "logit",
    "plogis": "expit",
}
ADVICE = {
    "ns": "For a natural spline write cr(x, df=3).",
    "Q": "Put the column's name in back-ticks.",
    "cut": "Add a column made by pandas.cut to the table.",
    **dict.fromkeys(("ordered", "as.ordered"), "Make the column an ordered categorical in the table."),
    "interaction": "Write a:b.",
    "cbind": "The response is one column; for a share write I(a / (a + b)).",
    **dict.fromkeys(("te", "ti", "t2"), "Smooths take one covariate each: s(x) + s(z)."),
    **dict.fromkeys(
        ("Surv", "cens", "censored"),
        "Name the side and its column, as in " + option("censored", {"right": "alive"}) + ".",
    ),
    "weights": "Name the weights with " + option("weights", "column") + ".",
}


def declare_special(name: str, signature: Signature) -> None:
    SIGNATURES[name] = signature
    WHOLE_TERMS.append(name)
    SPECIALS.append(name)
