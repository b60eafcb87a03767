"""The log-likelihood with its gradient and curvature, in NumPy, for Newton's method.

A Hessian needs only each row's second derivatives in its few predictors. With group or smooth terms the
curvature is a sparse matrix; without them, points may carry a leading axis of replicates.
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np

from unitreg.inference.optimise.newton import DenseOrSparse, Expansion
from unitreg.inference.problem import Problem, Segment
from unitreg.terms.matrices import WIDE

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

_CHUNK = 8192  # rows at a time, so that a program's temporaries stay in cache
_SOFTNESS = 4  # the barrier is the log of (Σ η^-4)^(-1/4), a smooth stand-in for the least predictor


class _Chunk:
    def __init__(self, segment: Segment, predictors: tuple[str, ...]) -> None:
        self.predictors = segment.predictors
        self.parts = [part for part in segment.parts if part.where.stop > part.where.start]
        self.matrices = [_stored(part.matrix.columns) for part in self.parts]
        self.spread: np.ndarray | None = None  # of mu's predictor, to average over
        self.shape, self.weight = segment.data["y"].shape, segment.data["weight"]
        pairs = [f"d:{a}:{b}" for a in predictors for b in predictors]
        self.program = segment.program.bind(segment.data, ["logp", *(f"d:{name}" for name in predictors), *pairs])

    def rows(self, eta: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Each row's log-likelihood and its derivatives."""
        if self.spread is None:
            return self.program(eta)
        shifts = (0.0, math.sqrt(3) * self.spread, -math.sqrt(3) * self.spread)  # Gauss-Hermite
        middle, above, below = (self.program(eta | {"mu": eta["mu"] + shift}) for shift in shifts)
        found = {name: (4 * middle[name] + above[name] + below[name]) / 6 for name in above}
        # A row in a straight tail pulls with no curvature, and a parabola would carry its level on without end.
        least = np.minimum(np.square(found["d:mu"]) / self.weight, np.mean(np.abs(found["d:mu:mu"])))
        return found | {"d:mu:mu": np.minimum(found["d:mu:mu"], -least)}

    def by_row(self, values: np.ndarray) -> np.ndarray:
        return values if np.shape(values) == self.shape else np.broadcast_to(values, self.shape)


@dataclass(frozen=True)
class _Barrier:
    value: np.ndarray
    slopes: list[np.ndarray]  # of the barrier in each row's predictor, chunk by chunk


class LogLikelihood:
    """The log-likelihood on the family's own scale, which is -inf wherever a link needs η > 0 and lacks it."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.layout = problem, problem.layout
        self.positive = problem.regression.likelihood.link.positive
        size = problem.whole.rows if self.layout.terms else _CHUNK
        self._chunks = [
            _Chunk(c, tuple(self.layout.fixed)) for segment in problem.segments for c in segment.chunks(size)
        ]
        self._pairs = list(combinations_with_replacement(enumerate(self._chunks[0].parts), 2))

    @np.errstate(all="ignore")
    def average_over(self, x: np.ndarray, covariance: "csc_array") -> None:
        """From now on, average each row over the uncertainty that each term's `covariance` leaves in `mu`.

        Taken as known, enough effects fit the rows exactly, and the shape runs off to match.
        """
        for chunk in self._chunks:
            own = [
                (part.where, m) for part, m in zip(chunk.parts, chunk.matrices, strict=True) if part.predictor == "mu"
            ]
            chunk.spread = np.sqrt(sum(((covariance[where, where] @ m) * m).sum(axis=0) for where, m in own))
            # A level whose rows lie in a flat tail has next to no curvature, yet is known as well as one row is.
            eta = chunk.predictors(x)
            information = np.mean(np.abs(chunk.program(eta)["d:mu:mu"]))
            chunk.spread = np.fmin(chunk.spread, np.fmin(information**-0.5, eta["mu"] / 4 if self.positive else np.inf))

    def location(self, x: np.ndarray) -> np.ndarray:
        """`mu`'s predictor on every row, in the design's order."""
        by_kind = np.concatenate([chunk.by_row(chunk.predictors(x)["mu"]) for chunk in self._chunks])
        found = np.empty_like(by_kind)
        found[np.argsort(self.problem.kinds, kind="stable")] = by_kind
        return found

    @np.errstate(all="ignore")
    def __call__(self, x: np.ndarray, barrier: float = 0.0) -> Expansion:
        """`barrier` weights a term that keeps a positive predictor off zero, and does nothing under other links."""
        etas = [chunk.predictors(x) for chunk in self._chunks]
        if self.positive and x.ndim == 1 and not self.layout.terms and min(eta["mu"].min() for eta in etas) <= 0:
            return Expansion(x, np.array(-np.inf), 0 * x, np.zeros((len(x), len(x))))  # most of a search along η = 0
        penalty = _barrier([eta["mu"] for eta in etas]) if self.positive else None
        value = np.zeros(x.shape[:-1]) if penalty is None else barrier * penalty.value
        gradient, push = np.zeros_like(x), 0.0
        blocks: dict[tuple[int, int], DenseOrSparse] = {}
        for number, (chunk, eta) in enumerate(zip(self._chunks, etas, strict=True)):
            rows = chunk.rows(eta)
            if penalty is not None and barrier:
                slope = penalty.slopes[number]
                # The dense rank-one term below takes back all but 1 of this along the nearest row.
                stiffness = 1 if self.layout.terms else _SOFTNESS + 1
                rows["d:mu"] = rows["d:mu"] + barrier * slope
                rows["d:mu:mu"] = rows["d:mu:mu"] - barrier * stiffness * slope / eta["mu"]
                push = push + chunk.matrices[0] @ slope[..., None]
            value = value + chunk.by_row(rows["logp"]).sum(axis=-1)
            for part, matrix in zip(chunk.parts, chunk.matrices, strict=True):
                gradient[..., part.where] += (matrix @ chunk.by_row(rows[f"d:{part.predictor}"])[..., None])[..., 0]
            for (i, first), (j, second) in self._pairs:
                weighted = (
                    chunk.matrices[j] * chunk.by_row(rows[f"d:{first.predictor}:{second.predictor}"])[..., None, :]
                )
                block = chunk.matrices[i] @ (weighted.mT if isinstance(weighted, np.ndarray) else weighted.T)
                block = block if self.layout.terms or isinstance(block, np.ndarray) else block.toarray()
                blocks[i, j] = blocks[i, j] - block if (i, j) in blocks else -block
        if np.ndim(push) and not self.layout.terms:
            blocks[0, 0] -= barrier * _SOFTNESS * push * np.swapaxes(push, -1, -2)
        return Expansion(x, np.where(np.isnan(value), -np.inf, value), gradient, self._assembled(blocks, x.shape))

    def _assembled(self, blocks: dict[tuple[int, int], DenseOrSparse], shape: tuple[int, ...]) -> DenseOrSparse:
        if not self.layout.terms:
            curvature = np.empty((*shape, shape[-1]))
            for (i, first), (j, second) in self._pairs:
                curvature[..., first.where, second.where] = blocks[i, j]
                curvature[..., second.where, first.where] = blocks[i, j].mT
            return curvature
        from scipy import sparse

        entries = []
        for (i, first), (j, second) in self._pairs:
            block = sparse.coo_array(blocks[i, j])
            at = block.row + first.where.start, block.col + second.where.start
            entries += [(block.data, *at)] if i == j else [(block.data, *at), (block.data, *at[::-1])]
        data, row, column = (np.concatenate(arrays) for arrays in zip(*entries, strict=True))
        return sparse.csc_array((data, (row, column)), shape=shape * 2)


def _stored(columns: "np.ndarray | csr_array") -> "np.ndarray | csr_array":
    """Sparse, if they are mostly those of a large factor."""
    if isinstance(columns, np.ndarray) and columns.ndim == 2 and len(columns) > WIDE and np.mean(columns != 0) < 0.05:
        from scipy.sparse import csr_array

        return csr_array(columns)
    return columns


def _barrier(etas: list[np.ndarray]) -> _Barrier:
    least = np.min([eta.min(axis=-1, keepdims=True) for eta in etas], axis=0)
    shares = [np.square(np.square(least / eta)) for eta in etas]
    total = np.sum([share.sum(axis=-1, keepdims=True) for share in shares], axis=0)
    value = np.where(least > 0, np.log(least) - np.log(total) / _SOFTNESS, np.nan)[..., 0]
    return _Barrier(value, [share / (total * eta) for share, eta in zip(shares, etas, strict=True)])
