"""A response's distribution: a family, wrapped in its link, bounds and point masses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from unitreg.families import LINKS, Family, Link, Namespace, Point, Shape
from unitreg.families.domains import Real
from unitreg.families.namespace import Array

MASSES = ("zero", "one")
GAP = "cut_gap"
CUTS = {
    shape.name: shape
    for shape in (
        Shape("zero_cut", -2.0, 2.5, domain=Real),
        Shape("one_cut", 2.0, 2.5, domain=Real),
        Shape(GAP, 1.5, 1.5),
    )
}
"""The centres of the cut points' priors are relative to the linked median response."""


@dataclass(frozen=True)
class Likelihood:
    """How the linear predictors determine a response's distribution."""

    family: Family
    link: Link
    tau: float | None
    bounds: tuple[float, float]
    masses: tuple[str, ...] = ()
    ordered: bool = False  # whether the masses come from cut points on mu's predictor

    @property
    def predictors(self) -> tuple[str, ...]:
        return ("mu", *self.auxiliary, *(() if self.ordered else self.masses))

    @property
    def auxiliary(self) -> dict[str, Shape]:
        """The shapes and the cut points. Of two cut points the upper is kept above the lower by a positive gap."""
        names = [f"{mass}_cut" for mass in self.masses[:1]] + [GAP] * (len(self.masses) > 1)
        return {shape.name: shape for shape in (*self.family.shapes, *(CUTS[name] for name in names if self.ordered))}

    @property
    def derived_names(self) -> tuple[str, ...]:
        return (*self.family.derived, *["one_cut"] * (GAP in self.auxiliary))

    def derived(self, xp: Namespace, eta: Mapping[str, Array], typical: float) -> dict[str, Array]:
        """The further quantities to report, given the auxiliary predictors and the median response."""
        shapes = [shape.domain.natural(xp, eta[shape.name])[0] for shape in self.family.shapes]
        found = {name: function(typical, *shapes) for name, function in self.family.derived.items()}
        return found | ({"one_cut": eta["zero_cut"] + xp.exp(eta[GAP])} if GAP in self.auxiliary else {})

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
        shapes = tuple(LINKS[shape.domain.link].inverse(xp, eta[shape.name]) for shape in self.family.shapes)
        return self.link.inverse(xp, eta["mu"]), shapes

    def log_shares(self, xp: Namespace, eta: Mapping[str, Array]) -> dict[str, Array]:
        """The log probabilities of the point masses and of the "interior" between them."""
        if not self.masses:
            return {"interior": 0.0}
        if self.ordered:
            return self._ordered_shares(xp, eta)
        log_odds = reduce(lambda a, b: log_add(xp, a, b), (eta[mass] for mass in self.masses))
        interior = -xp.softplus(log_odds)
        return {"interior": interior} | {mass: eta[mass] + interior for mass in self.masses}

    def _ordered_shares(self, xp: Namespace, eta: Mapping[str, Array]) -> dict[str, Array]:
        """P(lower bound) = expit(zero_cut − η), and P(upper bound) = expit(η − one_cut)."""
        cuts, interior = {mass: eta.get(f"{mass}_cut") for mass in self.masses}, 0.0
        if GAP in eta:
            gap = xp.exp(eta[GAP])
            cuts["one"], interior = eta["zero_cut"] + gap, xp.log(-xp.expm1(-gap))
        logits = {mass: cut - eta["mu"] if mass == MASSES[0] else eta["mu"] - cut for mass, cut in cuts.items()}
        rests = {mass: -xp.softplus(logit) for mass, logit in logits.items()}
        return {"interior": sum(rests.values(), interior)} | {mass: -xp.softplus(-logits[mass]) for mass in logits}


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
