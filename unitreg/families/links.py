"""Links between a parameter and its linear predictor."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from unitreg.families.namespace import NUMPY, Array, Namespace, quiet
from unitreg.families.point import FromLog, FromLogEll, FromLogit, FromProbit, FromReciprocal, Point

UNIT_LINKS = ("logit", "probit", "cloglog", "loglog", "cauchit")


@dataclass(frozen=True)
class Link:
    """A monotone map from a parameter to its linear predictor eta.

    Attributes
    ----------
    name : str
    positive : bool
        Whether the link needs eta > 0.
    """

    name: str
    _forward: Callable[[np.ndarray], np.ndarray] = field(repr=False)
    _inverse: Callable[[Namespace, Array], Point] = field(repr=False)
    positive: bool = False

    @quiet
    def forward(self, value: ArrayLike) -> np.ndarray:
        """The linear predictor at which the parameter equals `value`."""
        return self._forward(NUMPY.asarray(value))

    @quiet
    def inverse(self, xp: Namespace, eta: Array) -> Point:
        """The parameter at the linear predictor `eta`."""
        return self._inverse(xp, xp.asarray(eta))

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return _named, (self.name,)


def _named(name: str) -> Link:
    return LINKS[name]


def _cauchy_cdf(xp: Namespace, eta: Array) -> Point:
    outer = eta * eta > 1.0
    turn = xp.arctan(xp.where(outer, -1.0 / xp.where(outer, eta, 1.0), eta)) / math.pi
    value = xp.where(outer, xp.where(eta < 0.0, turn, 1.0 + turn), 0.5 + turn)
    complement = xp.where(outer, xp.where(eta < 0.0, 1.0 - turn, -turn), 0.5 - turn)
    return Point.of(xp, value, complement)


def _cauchy_quantile(p: np.ndarray) -> np.ndarray:
    return np.sin(np.pi * (p - 0.5)) / np.sin(np.pi * np.minimum(p, 1.0 - p))


LINKS: dict[str, Link] = {
    link.name: link
    for link in (
        Link("logit", special.logit, FromLogit),
        Link("probit", special.ndtri, FromProbit),
        Link("cloglog", lambda p: np.log(-np.log1p(-p)), lambda xp, eta: FromLogEll(xp, eta).mirror),
        Link("loglog", lambda p: -np.log(-np.log(p)), lambda xp, eta: FromLogEll(xp, -eta)),
        Link("cauchit", _cauchy_quantile, _cauchy_cdf),
        Link("log", np.log, FromLog),
        Link("identity", np.positive, Point, positive=True),
        Link("inverse", np.reciprocal, FromReciprocal, positive=True),
        Link("inverse_squared", lambda x: x**-2.0, lambda xp, eta: FromReciprocal(xp, xp.sqrt(eta)), positive=True),
    )
}
