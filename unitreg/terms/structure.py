"""The joint normal distribution of a term's effects, given its standard deviations and correlations."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from unitreg.families import Namespace
from unitreg.families.namespace import Array

type Factor = list[list[Array]]
"""A lower Cholesky factor by rows, without its zeros. An entry may vary by level, along its last axis."""


@dataclass(frozen=True)
class Structure:
    """Levels are independent, and the `n_effects` effects of each have one unstructured covariance.

    A subclass may give each level a covariance of its own, from other positive parameters and from `constants`, which
    hold a number for each level. Dependence between levels belongs in the term's basis.
    """

    n_effects: int = 1
    constants: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)

    @property
    def n_sds(self) -> int:
        return self.n_effects

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.n_effects), 2))

    @property
    def parameters(self) -> tuple[str, ...]:
        """A formula's names for the log standard deviations and then the logits."""
        return tuple(f"spread{i}" for i in range(self.n_sds + len(self.pairs)))

    def factor_of(self, xp: Namespace, variable: Callable[[str], Array]) -> Factor:
        """`factor`, from a formula's inputs."""
        values = [*map(variable, self.parameters)]
        return self.factor(xp, values[: self.n_sds], values[self.n_sds :], variable)

    def factor(
        self, xp: Namespace, log_sds: Sequence[Array], logits: Sequence[Array], constant: Callable[[str], Array]
    ) -> Factor:
        """That of a level's covariance. `logits` are those of the partial correlations, on (-1, 1)."""
        by_pair, rows = dict(zip(self.pairs, logits, strict=True)), []
        for i, log_sd in enumerate(log_sds):
            row, left = [], xp.exp(log_sd)
            for j in range(i):
                up, down = xp.expit(by_pair[j, i]), xp.expit(-by_pair[j, i])
                row.append(left * (up - down))
                left = left * 2 * xp.sqrt(up * down)
            rows.append([*row, left])
        return rows

    def correlations(self, xp: Namespace, logits: Sequence[Array]) -> list[Array]:
        rows = Structure.factor(self, xp, [0.0] * self.n_effects, logits, self.constants.__getitem__)
        return [sum(a * b for a, b in zip(rows[i], rows[j], strict=False)) for i, j in self.pairs]

    def logits(self, xp: Namespace, correlations: Sequence[Array]) -> list[Array]:
        """The inverse of `correlations`: each pair's correlation given the effects before both, as a logit."""
        r = dict(zip(self.pairs, correlations, strict=True))
        for given, i, j in combinations(range(self.n_effects), 3):
            r[i, j] = (r[i, j] - r[given, i] * r[given, j]) / xp.sqrt((1 - r[given, i] ** 2) * (1 - r[given, j] ** 2))
        return [xp.log1p(partial) - xp.log1p(-partial) for partial in r.values()]

    def log_jacobian(self, xp: Namespace, logits: Sequence[Array]) -> Array:
        """That of `correlations`, in which a pair counts by the effects after its first (the vine construction)."""
        return sum(
            (self.n_effects - first) / 2 * (math.log(4) - xp.softplus(x) - xp.softplus(-x)) - math.log(2)
            for (first, _), x in zip(self.pairs, logits, strict=True)
        )


def coloured(factor: Factor, standard: Sequence[Array]) -> list[Array]:
    """Effects from independent standard normals."""
    return [sum(weight * u for weight, u in zip(row, standard, strict=False)) for row in factor]


def standardised(factor: Factor, effects: Sequence[Array]) -> list[Array]:
    """The inverse of `coloured`."""
    found: list[Array] = []
    for row, effect in zip(factor, effects, strict=True):
        found.append((effect - sum(weight * u for weight, u in zip(row, found, strict=False))) / row[-1])
    return found


def log_determinant(xp: Namespace, factor: Factor) -> Array:
    return sum(xp.log(row[-1]) for row in factor)
