"""One row's log-likelihood: a family, wrapped in its link, bounds, point masses and censoring."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from unitreg.families import LINKS, Family, Link, Point

MASSES = ("zero", "one")
KINDS = ("observed", "left", "right", *MASSES)
"""What a row says of its response: the value itself, at most or more than the value, or a bound."""


@dataclass(frozen=True)
class Likelihood:
    """How the linear predictors determine a response's distribution."""

    family: Family
    link: Link
    tau: float | None
    bounds: tuple[float, float]
    masses: tuple[str, ...] = ()

    @property
    def predictors(self) -> tuple[str, ...]:
        return ("mu", *self.shape_names, *self.masses)

    @property
    def shape_names(self) -> tuple[str, ...]:
        return tuple(shape.name for shape in self.family.shapes)

    @property
    def weak_shapes(self) -> tuple[str, ...]:
        """The shapes that data usually say little about."""
        return tuple(shape.name for shape in self.family.shapes if shape.weak)

    @property
    def width(self) -> float:
        """Response units per unit of the family's own scale."""
        lower, upper = self.bounds
        return upper - lower if math.isfinite(upper) else 1.0

    def rescale(self, y: Any) -> tuple[Any, Any]:
        """`y` on the family's own scale, and its distance from the upper bound there."""
        lower, upper = self.bounds
        unit = (y - lower) / self.width
        return unit, (upper - y) / self.width if math.isfinite(upper) else 1 - unit

    def kinds(self, y: np.ndarray, censoring: np.ndarray | None) -> np.ndarray:
        """Each row's position in `KINDS`."""
        kinds = np.zeros(np.shape(y), dtype=np.int8)
        if censoring is not None:
            kinds = kinds + np.where(censoring < 0, KINDS.index("left"), 0).astype(np.int8)
            kinds = kinds + np.where(censoring > 0, KINDS.index("right"), 0).astype(np.int8)
        for mass in self.masses:
            kinds[np.broadcast_to(y == self.bounds[MASSES.index(mass)], kinds.shape)] = KINDS.index(mass)
        return kinds

    def arguments(self, xp: Any, eta: Mapping[str, Any]) -> tuple[Point, tuple[Point, ...]]:
        """The family's `mu` and shapes."""
        shapes = tuple(LINKS["log"].inverse(xp, eta[name]) for name in self.shape_names)
        return self.link.inverse(xp, eta["mu"]), shapes

    def log_shares(self, xp: Any, eta: Mapping[str, Any]) -> dict[str, Any]:
        """The log probabilities of the point masses and of the "interior" between them."""
        if not self.masses:
            return {"interior": 0.0}
        log_odds = reduce(lambda a, b: _log_add(xp, a, b), (eta[mass] for mass in self.masses))
        interior = -xp.softplus(log_odds)
        return {"interior": interior} | {mass: eta[mass] + interior for mass in self.masses}

    def row(self, xp: Any, kind: str, y: Point, eta: Mapping[str, Any], tau: Any) -> Any:
        """The log-likelihood of a row of one kind, on the family's own scale."""
        shares = self.log_shares(xp, eta)
        if kind in MASSES:
            return shares[kind]
        function, mass = {
            "observed": (self.family.logpdf, None),
            "left": (self.family.logcdf, "zero"),
            "right": (self.family.logccdf, "one"),
        }[kind]
        inside = shares["interior"] + function(xp, y, *self.arguments(xp, eta), tau)
        return _log_add(xp, shares[mass], inside) if mass in shares else inside


def _log_add(xp: Any, finite: Any, other: Any) -> Any:
    """log(e^finite + e^other), smooth where the two are equal, as they are at the start of a fit."""
    return finite + xp.softplus(other - finite)
