"""The primitives that every formula is written in, and their NumPy versions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
from scipy import special

type Array = Any
"""A NumPy array or a PyTensor variable."""

type Primitive = Callable[..., Array]
type State = tuple[Array, ...]


@dataclass(frozen=True)
class Namespace:
    """Elementwise float64 functions with the names and meanings of NumPy's and `scipy.special`'s.

    `stack` joins arrays along a new last axis. The other exception is
    ``iterate(step, state, limit)``, which applies `step` to a tuple of arrays up to
    `limit` times and returns the first of them, which must have the result's shape from the start. Only
    quantile functions use it and the inverse functions.
    """

    asarray: Primitive
    where: Primitive
    maximum: Primitive
    minimum: Primitive
    clip: Primitive
    sqrt: Primitive
    exp: Primitive
    expm1: Primitive
    log: Primitive
    log1p: Primitive
    softplus: Primitive
    expit: Primitive
    arctan: Primitive
    gammaln: Primitive
    erf: Primitive
    erfc: Primitive
    erfcx: Primitive
    betainc: Primitive
    gammainc: Primitive
    gammaincc: Primitive
    erfinv: Primitive
    erfcinv: Primitive
    betaincinv: Primitive
    gammaincinv: Primitive
    gammainccinv: Primitive
    iterate: Primitive
    stack: Primitive


def quiet[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Silence NumPy in `function`: overflow gives the right limit there, and NaN comes only from NaN."""

    @wraps(function)
    def quietly(*args: P.args, **kwargs: P.kwargs) -> R:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return quietly


def _iterate(step: Callable[..., State], state: State, limit: int) -> Array:
    for _ in range(limit):
        previous, state = state, step(*state)
        # The steps are Newton's, so the one after a move this small would be lost in rounding.
        if not np.any(np.abs(state[0] - previous[0]) > 1e-9 * np.abs(previous[0]) + 1e-15):
            break
    return state[0]


NUMPY = Namespace(
    asarray=lambda x: np.asarray(x, dtype=np.float64),
    where=np.where,
    maximum=np.maximum,
    minimum=np.minimum,
    clip=np.clip,
    sqrt=np.sqrt,
    exp=np.exp,
    expm1=np.expm1,
    log=np.log,
    log1p=np.log1p,
    # Several times faster than scipy.special.softplus, whose loop is not vectorised.
    softplus=lambda x: np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x))),
    expit=special.expit,
    arctan=np.arctan,
    gammaln=special.gammaln,
    erf=special.erf,
    erfc=special.erfc,
    erfcx=special.erfcx,
    betainc=special.betainc,
    gammainc=special.gammainc,
    gammaincc=special.gammaincc,
    erfinv=special.erfinv,
    erfcinv=special.erfcinv,
    betaincinv=special.betaincinv,
    gammaincinv=special.gammaincinv,
    gammainccinv=special.gammainccinv,
    iterate=_iterate,
    stack=lambda arrays: np.stack(arrays, axis=-1),
)
