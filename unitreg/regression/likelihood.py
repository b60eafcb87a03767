"""A response's distribution: a family, wrapped in its link, bounds and point masses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from unitreg.families import LINKS, Family, Link, Namespace, Point
from unitreg.families.namespace import Array

MASSES = ("zero", "one")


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

    def rescale(self, y: Array) -> tuple[Array, Array]:
        """`y` on the family's own scale, and its distance from the upper bound there."""
        lower, upper = self.bounds
        unit = (y - lower) / self.width
        return unit, (upper - y) / self.width if math.isfinite(upper) else 1 - unit

    def inside(self, y: Array) -> Array:
        return (y > self.bounds[0]) & (y < self.bounds[1])

    def point(self, xp: Namespace, y: Array) -> Point:
        """`y` on the family's own scale, with a harmless value wherever it is not between the bounds."""
        return Point.of(xp, *self.rescale(xp.where(self.inside(y), y, self.bounds[0] + self.width / 2)))

    def in_units(self, xp: Namespace, unit: Array) -> Array:
        """The inverse of `rescale`. Rounding must not put a value of the continuous part on a bound."""
        lower, upper = self.bounds
        least = max(np.nextafter(lower, upper), lower + self.width * np.nextafter(0, 1))
        return xp.clip(
            unit if (lower, self.width) == (0, 1) else lower + self.width * unit, least, np.nextafter(upper, lower)
        )

    def bound(self, mass: str) -> float:
        return self.bounds[MASSES.index(mass)]

    def arguments(self, xp: Namespace, eta: Mapping[str, Array]) -> tuple[Point, tuple[Point, ...]]:
        """The family's `mu` and shapes."""
        shapes = tuple(LINKS["log"].inverse(xp, eta[name]) for name in self.shape_names)
        return self.link.inverse(xp, eta["mu"]), shapes

    def log_shares(self, xp: Namespace, eta: Mapping[str, Array]) -> dict[str, Array]:
        """The log probabilities of the point masses and of the "interior" between them."""
        if not self.masses:
            return {"interior": 0.0}
        log_odds = reduce(lambda a, b: log_add(xp, a, b), (eta[mass] for mass in self.masses))
        interior = -xp.softplus(log_odds)
        return {"interior": interior} | {mass: eta[mass] + interior for mass in self.masses}


@dataclass(frozen=True)
class Law:
    """A likelihood at given predictors, in NumPy or PyTensor. `tau` is apart so that a kernel can take it as data."""

    xp: Namespace
    likelihood: Likelihood
    eta: Mapping[str, Array]
    tau: Array

    @cached_property
    def arguments(self) -> tuple[Point, tuple[Point, ...]]:
        return self.likelihood.arguments(self.xp, self.eta)

    @cached_property
    def log_shares(self) -> dict[str, Array]:
        return self.likelihood.log_shares(self.xp, self.eta)

    def with_masses(self, draws: Array, uniform: Array) -> Array:
        """Draws of the response, from those of its continuous part and as many uniform numbers."""
        for mass in self.likelihood.masses:
            chosen = (uniform if mass == MASSES[0] else 1 - uniform) < self.xp.exp(self.log_shares[mass])
            draws = self.xp.where(chosen, np.float64(self.likelihood.bound(mass)), draws)
        return draws


def log_add(xp: Namespace, finite: Array, other: Array) -> Array:
    """log(e^finite + e^other), smooth where the two are equal, as they are at the start of a fit."""
    return finite + xp.softplus(other - finite)
