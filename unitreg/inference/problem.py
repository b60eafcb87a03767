"""A regression's rows in the coordinates of a fit, sorted by the kind of likelihood that they have.

A point in these coordinates is a flat vector of the layout whose coefficients are for standardised columns.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from unitreg.compiler.cache import program_for
from unitreg.compiler.formulas import Inputs, Outputs
from unitreg.compiler.program import Program
from unitreg.families import LINKS, Namespace, Point, Shape, get_family
from unitreg.families.namespace import Array
from unitreg.regression import Likelihood, Regression
from unitreg.regression.layout import Part, linear_predictors
from unitreg.regression.likelihood import Law
from unitreg.regression.observation import OBSERVATIONS, kinds
from unitreg.terms.matrices import Dense, Positions


def row(
    xp: Namespace,
    variable: Inputs,
    family: str,
    form: str | None,
    link: str,
    masses: tuple[str, ...],
    ordered: bool,
    kind: int,
) -> Outputs:
    """A row's weighted log-likelihood in its linear predictors."""
    likelihood = Likelihood(get_family(family, form), LINKS[link], None, (0.0, 1.0), masses, ordered)
    eta = {name: variable(name) for name in likelihood.predictors}
    law = Law(xp, likelihood, eta, variable("tau") if likelihood.family.has_tau else None)
    logp = OBSERVATIONS[kind].log_likelihood(law, Point.of(xp, variable("y"), variable("complement")))
    return Outputs({"logp": variable("weight") * logp}, likelihood.predictors, curvature=True)


@dataclass(frozen=True)
class Segment:
    """Rows that share a program, with its fixed inputs."""

    program: Program
    rows: int
    parts: tuple[Part, ...]
    data: Mapping[str, Array]

    @property
    def columns(self) -> np.ndarray:
        """Those of `mu`'s coefficients, which are the first entries of a point: (..., coefficients, rows)."""
        return cast(Dense, self.parts[0].matrix).columns

    def take(self, rows: Positions) -> "Segment":
        data = {name: value[..., rows] if np.ndim(value) else value for name, value in self.data.items()}
        parts = tuple(replace(part, matrix=part.matrix.take(rows, isinstance(rows, slice))) for part in self.parts)
        return Segment(self.program, data["y"].shape[-1], parts, data)

    def chunks(self, most: int) -> Iterator["Segment"]:
        """Views of about equally many rows."""
        size = -(-self.rows // -(-self.rows // most))
        return (self if size == self.rows else self.take(slice(at, at + size)) for at in range(0, self.rows, size))

    def predictors(self, x: Array) -> dict[str, Array]:
        return linear_predictors(self.parts, x)

    def offset(self, name: str) -> np.ndarray | float:
        """The part of a predictor that no coefficient moves."""
        known = (part for part in self.parts if part.where.start == part.where.stop)
        return linear_predictors(known, np.empty(0)).get(name, 0.0)

    def scaled(self, predictor: str, factors: np.ndarray) -> "Segment":
        """The same rows with one predictor alone, multiplied by `factors`."""
        own = (part for part in self.parts if part.predictor == predictor)
        return replace(self, parts=tuple(replace(part, matrix=part.matrix.scaled(factors)) for part in own))


class Problem:
    """A regression made ready for a fit. `y` and `columns` replace its own with a batch of replicates."""

    def __init__(
        self, regression: Regression, y: np.ndarray | None = None, columns: Mapping[str, np.ndarray] | None = None
    ) -> None:
        design, likelihood = regression.design, regression.likelihood
        self.regression, self.layout = regression, regression.layout
        self.y = design.y if y is None else y
        self.to_raw = np.eye(self.layout.n_global)
        for name, where in self.layout.fixed.items():
            self.to_raw[where, where] = regression.scalings[name].to_raw

        def program(kind: int) -> Program:
            family, masses = likelihood.family, (likelihood.masses, likelihood.ordered)
            return program_for(row, family.name, family.form, likelihood.link.name, *masses, int(kind))

        unit, complement = likelihood.rescale(self.y)
        weight = 1.0 if design.weights is None else design.weights
        data = {"y": unit, "complement": complement, "weight": weight, "tau": likelihood.tau or 0.0}
        parts = tuple(self._standardised(part, columns or {}) for part in self.layout.parts(design.blocks))
        self.whole = Segment(program(0), len(design), parts, data)
        self.kinds = kinds(likelihood, design.y, design.censoring)
        totals = np.bincount(self.kinds, design.weights)
        self.log_jacobian = sum(float(n) * OBSERVATIONS[kind].log_jacobian(likelihood) for kind, n in enumerate(totals))
        self.segments = [self.whole]
        if self.kinds.any():
            self.segments = [
                replace(self.whole.take(np.flatnonzero(self.kinds == kind)), program=program(kind))
                for kind in np.unique(self.kinds)
            ]

    def raw(self, points: np.ndarray) -> np.ndarray:
        """The layout's own vectors, whose coefficients are for the raw columns."""
        count = self.layout.n_global
        values = points.copy()
        values[..., :count] = points[..., :count] @ self.to_raw.T
        return values

    def standardised(self, values: np.ndarray) -> np.ndarray:
        count = self.layout.n_global
        return np.concatenate([np.linalg.solve(self.to_raw, values[:count]), values[count:]])

    def rising(self) -> np.ndarray:
        """A direction in which `mu`'s predictor rises on every row, by 1 if there is an intercept."""
        values = np.zeros(self.layout.size)
        values[self.layout.fixed["mu"]] = self.regression.rising
        return self.standardised(values)

    def weak_entries(self) -> dict[int, Shape]:
        """The weak shapes, by the entries of their intercepts."""
        shapes, blocks = self.regression.likelihood.family.shapes, self.regression.design.blocks
        return {self.layout.fixed[s.name].start: s for s in shapes if s.weak and blocks[s.name].has_intercept}

    def _standardised(self, part: Part, replaced: Mapping[str, np.ndarray]) -> Part:
        name, block = part.predictor, self.regression.design.blocks[part.predictor]
        if part.matrix is not block.fixed.matrix or not block.modelled:
            return part
        X = self.regression.scalings[name].standardise(replaced.get(name, block.X))
        return replace(part, matrix=Dense(np.ascontiguousarray(X.mT).mT))
