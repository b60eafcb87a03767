"""The PyTensor namespace. No other module of `unitreg.families` imports PyTensor."""

import math
from collections.abc import Callable

import pytensor
import pytensor.tensor as pt

from unitreg.families.namespace import Array, Namespace, State


def _erfcx(x: Array) -> Array:
    """PyTensor's own has no JAX version without TensorFlow, and its derivative cancels for large x."""
    far = x > 12.0
    small, large = pt.where(far, 0.0, x), pt.where(far, x, 12.0)
    reciprocal = 1.0 / large
    ratio = 0.5 * reciprocal * reciprocal
    series = 1.0
    for odd in range(19, 0, -2):
        series = 1.0 - odd * ratio * series
    return pt.where(far, series * reciprocal / math.sqrt(math.pi), pt.exp(small * small) * pt.erfc(small))


def _iterate(step: Callable[..., State], state: State, limit: int) -> Array:
    start = list(pt.broadcast_arrays(*state))
    return pytensor.scan(step, outputs_info=start, n_steps=limit, return_updates=False)[0][-1]


PYTENSOR = Namespace(
    asarray=lambda x: pt.as_tensor(x, dtype="float64").astype("float64"),
    where=pt.where,
    maximum=pt.maximum,
    minimum=pt.minimum,
    clip=lambda x, low, high: pt.minimum(pt.maximum(x, low), high),  # the compiler knows these two
    sqrt=pt.sqrt,
    exp=pt.exp,
    expm1=pt.expm1,
    log=pt.log,
    log1p=pt.log1p,
    softplus=pt.softplus,
    expit=pt.sigmoid,
    arctan=pt.arctan,
    gammaln=pt.gammaln,
    erf=pt.erf,
    erfc=pt.erfc,
    erfcx=_erfcx,
    betainc=pt.betainc,
    gammainc=pt.gammainc,
    gammaincc=pt.gammaincc,
    erfinv=pt.erfinv,
    erfcinv=pt.erfcinv,
    betaincinv=pt.betaincinv,
    gammaincinv=pt.gammaincinv,
    gammainccinv=pt.gammainccinv,
    iterate=_iterate,
    stack=lambda arrays: pt.stack(arrays, axis=-1),
)
