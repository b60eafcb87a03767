"""How a row is observed: exactly, censored on one side, or at a point mass.

Each way says which rows it applies to and what their log-likelihood is, against the array namespace. NumPy and the
kernel sort the rows by it, and PyTensor selects among all the ways.
"""

import math
from dataclasses import dataclass

import numpy as np

from unitreg.families import Point
from unitreg.families.namespace import Array
from unitreg.regression.likelihood import Law, Likelihood, log_add


@dataclass(frozen=True)
class Observation:
    """The response's own value, between the bounds."""

    name: str

    def possible(self, likelihood: Likelihood, censored: bool) -> bool:
        return True

    def rows(self, likelihood: Likelihood, y: Array, censoring: Array) -> Array:
        return likelihood.inside(y)

    def log_likelihood(self, law: Law, y: Point) -> Array:
        """On the family's own scale."""
        return law.log_shares["interior"] + law.likelihood.family.logpdf(law.xp, y, *law.arguments, law.tau)

    def log_jacobian(self, likelihood: Likelihood) -> float:
        """What takes that to the response's units."""
        return -math.log(likelihood.width)


@dataclass(frozen=True)
class Censored(Observation):
    """At most the value (`side` -1) or more than it (`side` 1), which includes any point mass on that side."""

    side: int
    mass: str

    def possible(self, likelihood: Likelihood, censored: bool) -> bool:
        return censored

    def rows(self, likelihood: Likelihood, y: Array, censoring: Array) -> Array:
        return censoring * self.side > 0

    def log_likelihood(self, law: Law, y: Point) -> Array:
        family, shares = law.likelihood.family, law.log_shares
        tail = family.logcdf if self.side < 0 else family.logccdf
        inside = shares["interior"] + tail(law.xp, y, *law.arguments, law.tau)
        return log_add(law.xp, shares[self.mass], inside) if self.mass in shares else inside

    def log_jacobian(self, likelihood: Likelihood) -> float:
        return 0.0


class PointMass(Observation):
    """A bound that has a probability of its own."""

    def possible(self, likelihood: Likelihood, censored: bool) -> bool:
        return self.name in likelihood.masses

    def rows(self, likelihood: Likelihood, y: Array, censoring: Array) -> Array:
        return (y >= likelihood.bound(self.name)) & (y <= likelihood.bound(self.name))  # PyTensor's == is identity

    def log_likelihood(self, law: Law, y: Point) -> Array:
        return law.log_shares[self.name]

    def log_jacobian(self, likelihood: Likelihood) -> float:
        return 0.0


EXACT, LEFT, RIGHT = Observation("observed"), Censored("left", -1, "zero"), Censored("right", 1, "one")
OBSERVATIONS = (EXACT, LEFT, RIGHT, PointMass("zero"), PointMass("one"))
"""Where two apply to a row, the later holds."""


def kinds(likelihood: Likelihood, y: np.ndarray, censoring: np.ndarray | None) -> np.ndarray:
    """Each row's position in `OBSERVATIONS`, which is 0 for an exact one."""
    found = np.zeros(np.shape(y), dtype=np.int8)
    for position, observation in enumerate(OBSERVATIONS[1:], 1):
        if observation.possible(likelihood, censoring is not None):
            found = np.where(observation.rows(likelihood, y, censoring), np.int8(position), found)
    return found


def log_likelihood(law: Law, y: Array, censoring: Array | None = None) -> Array:
    """Each row's log-likelihood in the response's units, and -inf where `y` is impossible."""
    likelihood, point, result = law.likelihood, law.likelihood.point(law.xp, y), -np.inf
    for observation in OBSERVATIONS:
        if observation.possible(likelihood, censoring is not None):
            value = observation.log_likelihood(law, point) + observation.log_jacobian(likelihood)
            result = law.xp.where(observation.rows(likelihood, y, censoring), value, result)
    return result
