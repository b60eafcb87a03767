"""The fixed effects: a coefficient for each column of the design matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unitreg.formulas.design_matrix import INTERCEPT, ColumnBuilder
from unitreg.formulas.predictors import Predictor
from unitreg.priors.placement import AtMeans, OnPositive, OnSmallest, PlacedPrior
from unitreg.priors.prior import Prior
from unitreg.terms.matrices import Dense, Ones
from unitreg.terms.scaling import usual_departure
from unitreg.terms.term import KINDS, PriorScale, Term

_WIDEST_SHAPE = 2.5


@dataclass(frozen=True, eq=False)
class FixedTerm(Term):
    """All of a predictor's ordinary columns, with any intercept first."""

    matrix: Dense
    labels: tuple[str, ...]
    has_intercept: bool

    order = 0

    @classmethod
    def build(cls, predictor: Predictor, columns: ColumnBuilder) -> list[Self]:
        specials, terms = {kind.function: kind for kind in KINDS}, []
        for term in predictor.terms:
            if term[0].function not in specials:
                terms.append(term)
            elif variable := specials[term[0].function].unpenalised(term[0], predictor):
                terms.append((variable,))
        labels, X = columns.matrix(terms, predictor.intercept)
        return [cls("", Dense(X), labels, predictor.intercept)]

    @classmethod
    def constant(cls, n_rows: int) -> Self:
        """That of a parameter with no formula."""
        return cls("", Ones.of(n_rows), (INTERCEPT,), has_intercept=True)

    def priors(self, scale: PriorScale, first: int) -> list[PlacedPrior]:
        """The default priors of the coefficients, which start at entry `first`."""
        scaling = scale.scaling
        if scale.role == "shape" and isinstance(self.matrix, Ones):
            return [OnPositive(Prior("LogNormal", mu=scale.centre, sigma=scale.width), first)]
        # Nearly collinear columns, such as a year and its square, need large coefficients that cancel.
        widening = np.sqrt(np.maximum(scaling.collinearity(scale.weights) / 4, 1))
        sigmas, found = scale.slope_width * widening * scaling.unit / scaling.spreads, []
        for j, sigma in enumerate(sigmas):
            if scale.role == "shape":
                # Only this prior bounds the shape of a level that `mu` fits exactly, however rare the level.
                sigma /= max(sigma * usual_departure(self.matrix.X[:, j], scale.weights) / _WIDEST_SHAPE, 1)
            found.append(PlacedPrior(Prior("Normal", mu=scale.centre * scaling.level[j] + 0.0, sigma=sigma), first + j))
        if self.has_intercept and scale.role == "positive location":
            found[0] = OnSmallest(Prior("Gamma", alpha=2, beta=1 / scaling.unit), first)
        elif self.has_intercept:
            found[0] = AtMeans(Prior("Normal", mu=scale.centre, sigma=scale.width * scaling.unit), first, scaling.means)
        return found
