"""The fixed effects: a coefficient for each column of the design matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unitreg.families.domains import Positive, Real, Share
from unitreg.formulas.design_matrix import INTERCEPT, ColumnBuilder
from unitreg.formulas.predictors import Predictor
from unitreg.priors.placement import AtMeans, OnPositive, OnShare, OnSmallest, PlacedPrior
from unitreg.priors.prior import Prior
from unitreg.terms.matrices import Dense, Ones
from unitreg.terms.scaling import usual_departure
from unitreg.terms.term import KINDS, PriorScale, Term

_NU = 4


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
        scaling, normal = scale.scaling, {"mu": scale.centre, "sigma": scale.width}
        if scale.domain and isinstance(self.matrix, Ones):
            return [
                {
                    Real: PlacedPrior(Prior("Normal", **normal), first),
                    Positive: OnPositive(Prior("LogNormal", **normal), first),
                    Share: OnShare(Prior("Beta", alpha=1, beta=1), first),
                }[scale.domain]
            ]
        # Nearly collinear columns, such as a year and its square, need large coefficients that cancel.
        widening = np.sqrt(np.maximum(scaling.collinearity(scale.weights) / 4, 1))
        found = []
        for j, sigma in enumerate(scale.slope_width * widening / scaling.spreads):
            mu, heavy = scale.centre * scaling.level[j] + 0.0, scale.heavy_slopes
            if departure := usual_departure(self.matrix.X[:, j], scale.weights):
                # A level's effect is no larger for being rare, and the likelihood may not bound it.
                sigma, heavy = min(sigma, scale.level_width * widening[j] / departure), scale.heavy_levels
            prior = Prior("StudentT", nu=_NU, mu=mu, sigma=sigma) if heavy else Prior("Normal", mu=mu, sigma=sigma)
            found.append(PlacedPrior(prior, first + j))
        if self.has_intercept and scale.positive:
            found[0] = OnSmallest(Prior("Exponential", lam=1 / scale.width), first)
        elif self.has_intercept:
            found[0] = AtMeans(Prior("Normal", **normal), first, scaling.means)
        return found
