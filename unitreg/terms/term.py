"""What every kind of term provides. docs/contributing.md works through a new one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from unitreg.families.domains import Domain
from unitreg.formulas.design_matrix import ColumnBuilder
from unitreg.formulas.expressions import Expression
from unitreg.formulas.functions import Signature, declare_special
from unitreg.formulas.predictors import Predictor
from unitreg.priors.placement import OnPartialCorrelation, OnPositive, PlacedPrior
from unitreg.priors.prior import Prior
from unitreg.terms.matrices import Matrix, Positions
from unitreg.terms.scaling import Scaling
from unitreg.terms.structure import Structure

KINDS: list[type["Term"]] = []
"""The kinds of term, in the order in which a predictor holds them."""

_LKJ_SHAPE = 2.0


@dataclass(frozen=True)
class PriorScale:
    """What is ordinary for one predictor: the scale that its terms' default priors take."""

    centre: float  # of the predictor, less any offset
    width: float  # of the prior on that
    slope_width: float  # of the prior on a slope, per standard deviation of its column
    level_width: float  # the most for the effect of a factor's level
    heavy_slopes: bool  # whether those priors have heavy tails
    heavy_levels: bool
    spread: float  # how much a random term may vary
    scaling: Scaling
    weights: np.ndarray | None
    positive: bool = False  # whether the predictor must be
    domain: Domain | None = None  # of the parameter, if with no formula it is reported as itself


@dataclass(frozen=True, eq=False)
class Term:
    """A summand of a linear predictor on some rows: `matrix` times the term's coefficients."""

    name: str
    matrix: Matrix

    order: ClassVar[int]
    function: ClassVar[str | None] = None  # that writes it in a formula, with its `signature`
    signature: ClassVar[Signature] = Signature(1, {})

    def __init_subclass__(cls) -> None:
        if "build" in vars(cls):
            KINDS.append(cls)
            KINDS.sort(key=lambda kind: (kind.order, kind.function or ""))
        if cls.function:
            declare_special(cls.function, cls.signature)

    @classmethod
    def build(cls, predictor: Predictor, columns: ColumnBuilder) -> Sequence[Self]:
        """The terms of this kind that a formula asks for, on fitted rows or new ones.

        What must be learnt from the fitted rows goes through `columns.evaluator.remember`, which saves it with the fit.
        """
        raise NotImplementedError

    @classmethod
    def calls(cls, predictor: Predictor) -> list[Expression]:
        """The uses of this kind's function."""
        return [term[0] for term in predictor.terms if term[0].function == cls.function]

    @classmethod
    def unpenalised(cls, call: Expression, predictor: Predictor) -> Expression | None:
        """The ordinary variable, if any, that goes among the fixed columns for a use of this kind's function."""
        return None

    def take(self, rows: Positions) -> Self:
        return replace(self, matrix=self.matrix.take(rows))


@dataclass(frozen=True, eq=False)
class RandomTerm(Term):
    """A term whose coefficients are normal effects: for each of `effects`, one at each of `levels`."""

    effects: tuple[str, ...]
    levels: tuple[str, ...]
    structure: Structure

    order = 2

    @property
    def key(self) -> str:
        """A name that no other term of the predictor has."""
        return self.name

    @property
    def sd_labels(self) -> list[str]:
        """Those of the structure's positive parameters."""
        return [f"sd({self.name})"]

    @property
    def correlation_labels(self) -> list[str]:
        return [f"cor({self.effects[i]},{self.effects[j]}|{self.name})" for i, j in self.structure.pairs]

    @property
    def effect_labels(self) -> Iterator[str]:
        return (f"{self.name}[{level}]" for level in self.levels)

    def sd_priors(self, scale: PriorScale) -> list[Prior]:
        """The default priors, for columns that make a contribution of variance 1 from standard normal effects."""
        return [Prior("HalfStudentT", nu=3, sigma=scale.spread)]

    def priors(self, scale: PriorScale, first: int) -> list[PlacedPrior]:
        """The default priors of the parameters, which start at entry `first`."""
        found: list[PlacedPrior] = [OnPositive(prior, i) for i, prior in enumerate(self.sd_priors(scale), first)]
        for column, _ in self.structure.pairs:
            # Independent beta laws on the partial correlations give LKJ (the vine construction).
            shape = _LKJ_SHAPE + (len(self.effects) - 2 - column) / 2
            found.append(OnPartialCorrelation(Prior("Beta", alpha=shape, beta=shape), first + len(found)))
        return found

    def contribution(self, coefficients: np.ndarray, groups: str, fresh: Callable[[int], np.ndarray]) -> np.ndarray:
        """The term's value under a choice of `groups`. `fresh` draws the effects (..., effects) of a new level."""
        return self.matrix.times(coefficients)
