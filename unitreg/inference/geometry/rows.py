"""The likelihood's rows as a stage of a tape, in an order that spares a large group term any scattering.

A group's effect costs as much to fetch for a row, and its derivative to send back, as a whole gamma density. So each
tile's lanes take consecutive groups, whose effects are then one vector in memory (jagged diagonal storage).
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from unitreg.compiler.machine.lanes import LANES
from unitreg.compiler.machine.operands import Consecutive, Linear, Vector
from unitreg.compiler.machine.tape import Tape
from unitreg.inference.optimise.newton import Expansion
from unitreg.inference.problem import Problem, Segment
from unitreg.terms.matrices import Indexed

_FEWEST_ROWS, _CHUNK = 2000, 50_000
_MOST_KEPT = 2_000_000  # rows; beyond them, a second copy would take too much memory
_STEP = 1e-7
_PIECES = 500  # groups are cut into at least so many, which keeps the padding to a few percent of the rows


def add_rows(tape: Tape, segment: Segment, x: Vector) -> None:
    levels = [(part.matrix.n_levels, part.matrix.level) for part in segment.parts if isinstance(part.matrix, Indexed)]
    if not levels or segment.rows < _FEWEST_ROWS:
        tape.stage(segment.program, segment.rows, segment.predictors(x), **segment.data)
        return
    rows, piece, genuine = _jagged(max(levels, key=lambda pair: pair[0])[1])
    segment = segment.take(rows)
    first = np.unique(piece, return_index=True)[1]
    # Terms whose level is the same throughout each piece, as the outer ones of nested terms are, are summed by piece.
    others, by_piece, columns = [], defaultdict(list), {}
    for part in segment.parts:
        matrix = part.matrix
        if not (isinstance(matrix, Indexed) and (matrix.level[first][piece] == matrix.level).all()):
            others.append(part)
            continue
        for effect, column in enumerate(matrix.X.T):
            columns[key := (part.predictor, column.tobytes())] = column
            by_piece[key].append(x[part.where][effect * matrix.n_levels + matrix.level[first]])
    eta: dict[str, Linear] = replace(segment, parts=tuple(others)).predictors(x)
    for key, effects in by_piece.items():
        eta[key[0]] += Consecutive(tape.stored(len(first), reduce(add, effects)).address, piece, columns[key])
    tape.stage(segment.program, segment.rows, eta, **{**segment.data, "weight": segment.data["weight"] * genuine})


def _jagged(level: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each lane of each tile: its row, the piece of a group that it is in, and whether it is more than padding."""
    # Shuffled within groups, or a panel's tiles would each have one year, whose sum would be added to lane by lane.
    order = np.argsort(level + np.random.default_rng(0).random(len(level)) / 2)
    group_starts = np.searchsorted(level[order], level[order])
    starts = np.flatnonzero((np.arange(len(level)) - group_starts) % (len(level) // _PIECES) == 0)
    sizes = np.diff(starts, append=len(level))
    by_size, spare = np.argsort(-sizes, kind="stable"), -len(sizes) % LANES
    starts, sizes = np.pad(starts[by_size], (0, spare)), np.pad(sizes[by_size], (0, spare))
    depths = sizes[::LANES]
    band = np.repeat(np.arange(len(depths)), depths)
    depth = (np.arange(len(band)) - (np.cumsum(depths) - depths)[band])[:, None]
    piece = band[:, None] * LANES + np.arange(LANES)
    genuine = depth < sizes[piece]
    return order[starts[piece] + depth * genuine].ravel(), piece.ravel(), genuine.ravel()


class CompiledRows:
    """The log-likelihood by machine code. All of a call's points visit some rows while those are in the cache."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._kept: list[Tape] = []

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """At each of the points `x`, the log-likelihood and then its gradient."""
        return sum((tape.gradient(logp=True)(x) for tape in self._tapes()), np.zeros(1))

    def values(self, x: np.ndarray) -> np.ndarray:
        return sum((tape.values(logp=True)(x)[:, 0] for tape in self._tapes()), np.zeros(1))

    @np.errstate(all="ignore")
    def expansion(self, x: np.ndarray) -> Expansion:
        """With the curvature from differences of the gradient, which for few parameters is the quicker way."""
        found = self(x + _STEP * np.eye(len(x) + 1, len(x), -1))
        curvature = (found[0, 1:] - found[1:, 1:]) / _STEP
        return Expansion(
            x, np.nan_to_num(found[0, 0], nan=-np.inf, neginf=-np.inf), found[0, 1:], (curvature + curvature.T) / 2
        )

    def _tapes(self) -> Iterable[Tape]:
        tapes = (self._tape(chunk) for segment in self._problem.segments for chunk in segment.chunks(_CHUNK))
        if not self._kept and self._problem.whole.rows <= _MOST_KEPT:
            self._kept = list(tapes)
        return self._kept or tapes

    def _tape(self, chunk: Segment) -> Tape:
        tape = Tape(self._problem.layout.size)
        add_rows(tape, chunk, tape.inputs)
        return tape
