"""Where a prior sits: the quantity of a model that it is the distribution of.

Each placement has a density, a way to turn a draw into the flat vector's entry, and a description. They are written
against the array namespace, so NumPy, PyTensor and the kernel all run them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from unitreg.families import NUMPY, Namespace
from unitreg.families.domains import Domain, Positive, Real, Share
from unitreg.families.namespace import Array
from unitreg.priors.prior import Prior, log_density

type Smallest = Callable[[Array], Array]
"""The least of `mu`'s predictor over the fitted rows, given flat vectors."""


@dataclass(frozen=True)
class PlacedPrior:
    """A prior that determines entry `index` of the flat vector. This class places it on the entry itself."""

    prior: Prior
    index: int

    on: ClassVar[str] = "coefficient"  # its name in a saved fit
    domain: ClassVar[Domain] = Real
    note: ClassVar[str] = ""
    joint: ClassVar[bool] = False  # whether the quantity involves other entries

    def __str__(self) -> str:
        return f"{self.prior}{self.note}"

    def linked(self, values: Array, indices: Sequence[int], smallest: Smallest) -> Array:
        """The quantity on the flat vector's scale, along the last axis for the priors of a batch."""
        return values[..., list(indices)]

    @classmethod
    def log_density(cls, xp: Namespace, name: str, arguments: dict[str, Array], linked: Array) -> Array:
        natural, jacobian = cls.domain.natural(xp, linked)
        return log_density(name, arguments, natural) + jacobian

    @property
    def normal(self) -> tuple[float, float] | None:
        """The mean and standard deviation of the linked quantity, if it is normal."""
        return self.prior.normal("Normal")

    @property
    def support(self) -> np.ndarray:
        """The ends of the linked quantity."""
        with np.errstate(divide="ignore"):
            return self.domain.linked(NUMPY, np.array(self.prior.support))

    def replaced(self, prior: Prior, on: str | None = None) -> "PlacedPrior":
        """Another prior for the same entry. Unless `on` says otherwise, it is on the parameter that users see."""
        if self.joint and on in (None, PlacedPrior.on):
            return PlacedPrior(prior, self.index)
        if on not in (None, self.on):
            raise ValueError(f"a prior is placed on {on!r}, not {self.on!r}")
        return replace(self, prior=prior)


class OnPositive(PlacedPrior):
    """On the exp of the entry."""

    on, domain = "positive", Positive

    @property
    def normal(self) -> tuple[float, float] | None:
        return self.prior.normal("LogNormal")


class OnShare(PlacedPrior):
    """On the expit of the entry."""

    on, domain = "share", Share


class OnPartialCorrelation(OnShare):
    note = " on (1 + the partial correlation) / 2, which makes LKJ(2)"


@dataclass(frozen=True)
class AtMeans(PlacedPrior):
    """An intercept's prior, on the predictor where each column has its mean."""

    means: np.ndarray = field(compare=False)

    on, note, joint = "centre", " on the predictor at the covariates' means", True

    def linked(self, values: Array, indices: Sequence[int], smallest: Smallest) -> Array:
        return values[..., self.index : self.index + len(self.means)] @ self.means[:, None]


class OnSmallest(PlacedPrior):
    """An intercept's prior that keeps the predictor positive on every fitted row."""

    on, note, joint = "minimum", " on the smallest predictor among the rows", True

    def linked(self, values: Array, indices: Sequence[int], smallest: Smallest) -> Array:
        return smallest(values)[..., None]


@dataclass(frozen=True)
class Batch:
    """Priors that differ only in their entries and arguments."""

    members: list[PlacedPrior]

    @property
    def first(self) -> PlacedPrior:
        return self.members[0]

    @property
    def indices(self) -> list[int]:
        return [placed.index for placed in self.members]

    @property
    def arguments(self) -> dict[str, np.ndarray]:
        keys = sorted(self.first.prior.arguments)
        return {key: np.array([placed.prior.arguments[key] for placed in self.members]) for key in keys}

    def linked(self, values: Array, smallest: Smallest) -> Array:
        return self.first.linked(values, self.indices, smallest)

    def entries(self, xp: Namespace, drawn: Array, values: Array, smallest: Smallest) -> Array:
        """The entries at which the quantities are `drawn`, given `values` in which they are still 0."""
        domain = self.first.domain  # a draw can round to an end of it
        inside = xp.minimum(xp.maximum(drawn, domain.lower + 1e-300), np.nextafter(domain.upper, 0))
        return domain.linked(xp, inside) - self.linked(values, smallest)


def batches(priors: Iterable[PlacedPrior]) -> list[Batch]:
    """The priors in batches. Those that involve other entries come last, each alone."""
    found: dict[tuple[object, ...], list[PlacedPrior]] = defaultdict(list)
    for placed in sorted(priors, key=lambda placed: placed.joint):
        alone = placed.index if placed.joint else None
        found[type(placed), alone, placed.prior.name, *sorted(placed.prior.arguments)].append(placed)
    return [Batch(members) for members in found.values()]
