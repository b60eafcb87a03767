"""``(1 + x|g)``: effects that vary by group."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unitreg.formulas import factors, limits
from unitreg.formulas.design_matrix import ColumnBuilder, require_distinct
from unitreg.formulas.predictors import Group, Predictor
from unitreg.priors.prior import Prior
from unitreg.terms.matrices import Indexed
from unitreg.terms.scaling import spread
from unitreg.terms.structure import Structure
from unitreg.terms.term import PriorScale, RandomTerm


@dataclass(frozen=True, eq=False)
class GroupTerm(RandomTerm):
    """Correlated effects by the grouping `name`, such as "g" or "a:b". `levels` are the groups seen in fitting."""

    matrix: Indexed

    order = 3

    @classmethod
    def build(cls, predictor: Predictor, columns: ColumnBuilder) -> list[Self]:
        terms = [term for group in predictor.groups for term in cls._of(group, columns)]
        labels = [f"({effect}|{term.name})" for term in terms for effect in term.effects]
        require_distinct(labels, "Give it once; (0 + x|g) leaves out the intercept.")
        return terms

    @classmethod
    def _of(cls, group: Group, columns: ColumnBuilder) -> Iterator[Self]:
        name, evaluator = ":".join(part.label for part in group.by), columns.evaluator
        codes, levels = columns.groups(group.by)
        if evaluator.learning:
            factors.require_estimable(f"The grouping {name}", levels, evaluator.n_observations, most=1)
        effects, X = columns.matrix(group.effects.terms, group.effects.intercept)
        count, remedy = len(effects) if group.correlated else 1, f"Write (...||{name}) for independent effects."
        limits.require_within(count, limits.CORRELATED_EFFECTS, f"correlated effects by {name}", remedy)
        for own in (slice(first, first + count) for first in range(0, len(effects), count)):
            yield cls(name, Indexed(X[:, own], codes, count, len(levels)), effects[own], levels, Structure(count))

    @property
    def codes(self) -> np.ndarray:
        """Each row's position in `levels`. Each unseen group has its own code, from ``len(levels)`` up."""
        return self.matrix.level

    @property
    def values(self) -> np.ndarray:
        """The multipliers of the effects, rows by effects."""
        return self.matrix.X

    def recoded(self, codes: np.ndarray) -> Self:
        return replace(self, matrix=replace(self.matrix, level=codes))

    @property
    def key(self) -> str:
        return f"{'+'.join(self.effects)}|{self.name}"

    @property
    def sd_labels(self) -> list[str]:
        return [f"sd({effect}|{self.name})" for effect in self.effects]

    @property
    def effect_labels(self) -> Iterator[str]:
        return (f"{effect}|{self.name}[{level}]" for effect in self.effects for level in self.levels)

    def sd_priors(self, scale: PriorScale) -> list[Prior]:
        sizes = (spread(column, scale.weights) for column in self.values.T)
        return [Prior("HalfStudentT", nu=3, sigma=scale.spread / size) for size in sizes]

    def contribution(self, coefficients: np.ndarray, groups: str, fresh: Callable[[int], np.ndarray]) -> np.ndarray:
        count, batch = len(self.levels), coefficients.shape[:-1]
        if groups == "none":
            return np.zeros(1)
        codes, positions = np.unique(self.codes, return_inverse=True)
        effects = coefficients.reshape(*batch, len(self.effects), count)[..., np.minimum(codes, count - 1)]
        for place in np.flatnonzero((codes >= count) | (groups == "new")):
            effects[..., place] = 0.0 if groups == "seen" else fresh(codes[place])
        present = replace(self.matrix, level=positions, n_levels=len(codes))
        return present.times(effects.reshape(*batch, len(self.effects) * len(codes)))
