"""A regression's rows in the coordinates of a fit, sorted by the kind of likelihood that they have.

A point in these coordinates is a flat vector of the layout whose coefficients are for standardised columns.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unitreg.compiler import Program, formulas, program_for
from unitreg.regression import Regression
from unitreg.regression.likelihood import KINDS
from unitreg.terms.blocks import SmoothTerm


@dataclass(frozen=True)
class Part:
    """Some coefficients' share of a predictor. Arrays have the rows on their last axis."""

    predictor: str
    where: slice
    columns: np.ndarray  # (..., coefficients, rows); for a group term, (effects, rows)
    codes: np.ndarray | None = None  # a group term's levels
    constant: bool = False  # a lone intercept

    def take(self, rows: Any) -> "Part":
        codes = None if self.codes is None else self.codes[rows]
        return replace(self, columns=self.columns[..., rows], codes=codes)

    def positions(self) -> np.ndarray:
        """For each entry of a group term's columns, the coefficient that multiplies it."""
        levels = (self.where.stop - self.where.start) // len(self.columns)
        return np.arange(len(self.columns))[:, None] * levels + np.asarray(self.codes)

    def matrix(self) -> Any:
        """Coefficients by rows; sparse for a group term."""
        if self.codes is None:
            return self.columns
        from scipy import sparse

        rows = np.broadcast_to(np.arange(len(self.codes)), self.columns.shape)
        shape = (self.where.stop - self.where.start, len(self.codes))
        return sparse.csr_array((self.columns.ravel(), (self.positions().ravel(), rows.ravel())), shape=shape)


@dataclass(frozen=True)
class Segment:
    """Rows that share a program, with its fixed inputs."""

    program: Program
    rows: int
    parts: tuple[Part, ...]
    offsets: Mapping[str, np.ndarray]
    data: Mapping[str, Any]

    def take(self, rows: Any) -> "Segment":
        data = {name: value[..., rows] if np.ndim(value) else value for name, value in self.data.items()}
        offsets = {name: offset[rows] for name, offset in self.offsets.items()}
        return Segment(self.program, data["y"].shape[-1], tuple(part.take(rows) for part in self.parts), offsets, data)

    def predictor(self, name: str, x: np.ndarray) -> np.ndarray:
        """One predictor on these rows, at the point `x`."""
        shares = (x[part.where] @ part.matrix() for part in self.parts if part.predictor == name)
        return sum(shares, self.offsets.get(name, np.zeros(self.rows)))

    def scaled(self, predictor: str, factors: np.ndarray) -> "Segment":
        """The same rows with one predictor alone, multiplied by `factors`."""
        parts = tuple(replace(p, columns=p.columns * factors) for p in self.parts if p.predictor == predictor)
        offsets = {predictor: self.offsets[predictor] * factors} if predictor in self.offsets else {}
        return replace(self, parts=parts, offsets=offsets)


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

        def program(kind: str) -> Program:
            return program_for(formulas.row, likelihood.family.name, likelihood.link.name, likelihood.masses, kind)

        unit, complement = likelihood.rescale(self.y)
        weight = 1.0 if design.weights is None else design.weights
        data = {"y": unit, "complement": complement, "weight": weight, "tau": likelihood.tau or 0.0}
        offsets = {name: offset for name in likelihood.predictors if (offset := design.blocks[name].offset) is not None}
        self.whole = Segment(program("observed"), len(design), tuple(self._parts(columns or {})), offsets, data)
        self.kinds = likelihood.kinds(design.y, design.censoring)
        self.segments = [self.whole]
        if self.kinds.any():
            self.segments = [
                replace(self.whole.take(np.flatnonzero(self.kinds == kind)), program=program(KINDS[kind]))
                for kind in np.unique(self.kinds)
            ]
        self.log_jacobian = -math.log(likelihood.width) * float(np.sum(weight * (self.kinds == 0)))

    def raw(self, points: np.ndarray) -> np.ndarray:
        """The layout's own vectors, whose coefficients are for the raw columns."""
        count = self.layout.n_global
        return np.concatenate([np.matvec(self.to_raw, points[..., :count]), points[..., count:]], axis=-1)

    def standardised(self, values: np.ndarray) -> np.ndarray:
        count = self.layout.n_global
        return np.concatenate([np.linalg.solve(self.to_raw, values[:count]), values[count:]])

    def rising(self) -> np.ndarray:
        """A direction in which `mu`'s predictor rises on every row, by 1 if there is an intercept."""
        values = np.zeros(self.layout.size)
        values[self.layout.fixed["mu"]] = self.regression.rising
        return self.standardised(values)

    def weak_entries(self) -> list[int]:
        """The intercepts of the weak shapes."""
        weak, blocks = self.regression.likelihood.weak_shapes, self.regression.design.blocks
        return [self.layout.fixed[name].start for name in weak if blocks[name].has_intercept]

    def _parts(self, replaced: Mapping[str, np.ndarray]) -> Iterator[Part]:
        blocks = self.regression.design.blocks
        for name, where in self.layout.fixed.items():
            if blocks[name].modelled:
                columns = self.regression.scalings[name].standardise(replaced.get(name, blocks[name].X))
                yield Part(name, where, np.ascontiguousarray(columns.mT))
            else:
                yield Part(name, where, np.ones((1, len(blocks[name].X))), constant=True)
        for term in self.layout.terms:
            source = term.source(blocks)
            if isinstance(source, SmoothTerm):
                yield Part(term.predictor, term.coefficients, np.ascontiguousarray(source.basis.T))
            else:
                yield Part(term.predictor, term.coefficients, source.values.T, source.codes)
