"""A log density as a sequence of stages, run forwards for values and backwards for the gradient."""

import ctypes
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from unitreg.compiler import formulas
from unitreg.compiler.cache import program_for
from unitreg.compiler.machine import driver
from unitreg.compiler.machine.kernel import Wiring, kernel_for
from unitreg.compiler.machine.lanes import LANES
from unitreg.compiler.machine.operands import (
    Data,
    Linear,
    Minimum,
    Operand,
    Scalar,
    Vector,
    operands_of,
    sparse_product,
)
from unitreg.compiler.program import Bound, Program
from unitreg.families.namespace import Array
from unitreg.threads import on_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Operands = Mapping[str, Linear | np.ndarray]
_LOGP = Scalar(0, 1)
_FEWEST_FOR_THREADS = 5000  # rows
_VALUES = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 5)


@dataclass(frozen=True)
class Compiled:
    """A list of kernel calls that maps `size` numbers to `count` results."""

    size: int
    count: int
    calls: np.ndarray
    owned: object  # everything whose address the calls hold
    rows: int  # of all the calls together

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The results for each row of `points`. The GIL is released while each is computed, so threads share them."""
        points, results = np.ascontiguousarray(points, dtype=float), np.empty((len(points), self.count))
        run, source, target = _VALUES(driver.values_function()), points.ctypes.data, results.ctypes.data
        calls = self.calls.ctypes.data

        def evaluate(i: int) -> None:
            if run(self.size, self.count, source + 8 * self.size * i, target + 8 * self.count * i, calls):
                raise MemoryError

        on_threads(evaluate, range(len(points)), heavy=self.rows > _FEWEST_FOR_THREADS)
        return results


class Tape:
    """Stages over one working memory, which starts at zero but for the `size` words of `inputs`.

    Stages add to memory and never overwrite it. The backward sweep recomputes a stage from its inputs, so
    a stage that is not linear must not read a word that a later stage adds to.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._used = 1
        self.inputs = self.reserve(size)
        self._stages: list[_Stage] = []

    def reserve(self, words: int) -> Vector:
        self._used += words
        return Vector(self._used - words, words)[:]

    def stage(
        self, program: Program, rows: int, inputs: Operands, outputs: Operands | None = None, /, **data: Array
    ) -> None:
        """Run `program` on each of `rows` rows. `data` are its fixed inputs: numbers, or arrays by row.

        Each output is added to memory through the transpose of its operands.
        """
        if rows:
            self._stages.append(_Stage(program, rows, inputs, outputs or {}, data))

    def add(self, rows: int, value: Linear | np.ndarray, target: Linear) -> None:
        self.stage(program_for(formulas.identity), rows, {"value": value}, {"result": target})

    def stored(self, rows: int, value: Linear) -> Vector:
        """A copy, for a stage whose input would otherwise change after it."""
        copy = self.reserve(rows)
        self.add(rows, value, copy)
        return copy

    def times(self, matrix: "csr_array", vector: Vector) -> Linear:
        """A sparse matrix times the first words of `vector`."""
        if found := sparse_product(vector.address, matrix):
            return found
        entries, total = matrix.tocoo(), self.reserve(matrix.shape[0])
        order = np.random.default_rng(0).permutation(entries.nnz)  # additions to one word wait for each other
        self.add(entries.nnz, vector[entries.col[order]] * entries.data[order], total[entries.row[order]])
        return total

    def least(self, rows: int, value: Linear) -> Vector:
        least = self.reserve(2)
        self.add(rows, value, Minimum(least.address))
        return least[:1]

    def values(self, *wanted: Vector, logp: bool = False) -> Compiled:
        """The function from the inputs to the `wanted` words, preceded by the log density if asked."""
        return self._compiled([stage.forward(logp) for stage in self._stages], _positions(wanted, logp), 1)

    def interpreted(self, *wanted: Vector, logp: bool = False) -> Callable[[np.ndarray], np.ndarray]:
        """The same as `values`, run by NumPy."""

        @np.errstate(all="ignore")
        def run(point: np.ndarray) -> np.ndarray:
            memory = np.zeros(self._used)
            self.inputs.get(memory)[:] = point
            for stage in self._stages:
                stage.interpret(memory)
            return memory[_positions(wanted, logp)]

        return lambda points: np.array([run(point) for point in points])

    def gradient(self, logp: bool = False) -> Compiled:
        """The function from the inputs to the gradient, preceded by the log density if asked."""
        adjoint = self._used + LANES
        calls = [stage.forward(logp=False) for stage in self._stages]
        calls += [stage.backward(adjoint) for stage in reversed(self._stages)]
        return self._compiled(calls, _positions([Vector(adjoint + self.inputs.address, self.size)], logp), 2)

    def _compiled(self, calls: Iterable["_Call | None"], positions: Sequence[int], halves: int) -> Compiled:
        kept, wanted = [call for call in calls if call is not None], np.array(positions, dtype=np.int64)
        # A last, partial tile touches up to LANES words beyond its rows, though it changes none.
        words = [halves * (self._used + LANES), len(kept), wanted.ctypes.data]
        for call in kept:
            words += [call.kernel, call.arguments.ctypes.data, call.rows, call.only]
        return Compiled(
            self.size, len(wanted), np.array(words, dtype=np.int64), (kept, wanted), sum(call.rows for call in kept)
        )


@dataclass(frozen=True)
class _Call:
    kernel: int
    arguments: np.ndarray
    rows: int
    only: int
    tiles: np.ndarray


_Link = tuple[str, Operand, int]
"""A program's input or output, an operand, and the distance to add to the operand's address."""


@dataclass
class _Stage:
    program: Program
    rows: int
    inputs: Operands
    outputs: Operands
    data: Mapping[str, Array]

    def __post_init__(self) -> None:
        self._reads, self._writes = _links(self.inputs), _links(self.outputs)

    def interpret(self, memory: np.ndarray) -> None:
        results = self._values(
            {name: sum(o.get(memory) for n, o, _ in self._reads if n == name) for name in self.inputs}
        )
        for name, operand, _ in self._writes + self._logp:
            operand.put(memory, np.broadcast_to(results[name], self.rows))

    @cached_property
    def _values(self) -> Bound:
        return self.program.bind(self.data, dict.fromkeys(name for name, *_ in self._writes + self._logp))

    def forward(self, logp: bool) -> _Call | None:
        writes = self._writes + (self._logp if logp else [])
        return self._call(self._reads, writes, driver.ALL_ROWS) if writes else None

    def backward(self, adjoint: int) -> _Call:
        reads, only = list(self._reads), driver.ALL_ROWS
        for name, operand, _ in self._writes:
            if isinstance(operand, Minimum):  # only the least row has any effect
                operand, only = Scalar(operand.address, 1), operand.address + 1
            reads.append((f"bar:{name}", operand, adjoint))
        writes = [(f"d:{name}", operand, adjoint) for name, operand, _ in self._reads if not isinstance(operand, Data)]
        return self._call(reads, writes + self._logp, only)

    @property
    def _logp(self) -> list[_Link]:
        return [("logp", _LOGP, 0)] if "logp" in self.program.outputs else []

    @cached_property
    def _bound(self) -> Bound:
        """Bound for every output, so that all the stage's kernels share one copy of the data."""
        return self.program.bind(
            self.data, [*self.outputs, *(f"d:{n}" for n in self.inputs), *(n for n, *_ in self._logp)]
        )

    @cached_property
    def _by_row(self) -> dict[int, Operand]:
        return {at: Data(0, value) for at, value in self._bound.known.items() if np.ndim(value)}

    @cached_property
    def _tiled(self) -> tuple[np.ndarray, dict[Operand, tuple[int, int]]]:
        """All the per-row data as (tile, column, lane), one stream for the kernel, and each operand's columns."""
        places, matrices, width = {}, list[np.ndarray](), 0
        for operand in [*(operand for _, operand, _ in self._reads + self._writes), *self._by_row.values()]:
            columns = operand.columns
            places[operand] = width, sum(matrix.shape[1] for matrix in columns)
            width += places[operand][1]
            matrices += columns
        count, whole = -(-self.rows // LANES), self.rows // LANES
        space = np.empty(count * width * LANES + 8)
        tiles = space[-space.ctypes.data % 64 // 8 :][: len(space) - 8].reshape(count, width, LANES)
        last_rows = np.minimum(np.arange(whole * LANES, count * LANES), self.rows - 1)
        first = 0
        for matrix in matrices:
            target = tiles[:, first : first + matrix.shape[1]]
            target[:whole] = matrix[: whole * LANES].reshape(whole, LANES, matrix.shape[1]).transpose(0, 2, 1)
            target[whole:] = matrix[last_rows].T if len(last_rows) else 0
            first += matrix.shape[1]
        return tiles, places

    def _call(self, reads: list[_Link], writes: list[_Link], only: int) -> _Call:
        plan = self.program.plan(self.data, dict.fromkeys(name for name, _, _ in writes))
        known = [position for position in plan.frontier if position not in plan.constants]
        numbers = tuple(position for position in known if position not in self._by_row)
        sources = [(plan.inputs[name], operand, shift) for name, operand, shift in reads if name in plan.inputs]
        sources += [(position, self._by_row[position], 0) for position in known if position in self._by_row]
        targets = [(plan.outputs[name], operand, shift) for name, operand, shift in writes]
        tiles, places = self._tiled
        words = [tiles.ctypes.data, tiles.shape[1]]
        words += np.array([self._bound.known[position] for position in numbers], dtype=float).view(np.int64).tolist()
        for _, operand, shift in sources + targets:
            words += [operand.address + shift, *places.get(operand, (0, 0))]
        kernel = kernel_for(plan, numbers, _wiring(sources), _wiring(targets))
        return _Call(kernel, np.array(words, dtype=np.int64), self.rows, only, tiles)


def _positions(wanted: Sequence[Vector], logp: bool) -> list[int]:
    return [at for words in [_LOGP] * logp + [*wanted] for at in range(words.address, words.address + words.length)]


def _links(operands: Operands) -> list[_Link]:
    return [(name, operand, 0) for name, value in operands.items() for operand in operands_of(value)]


def _wiring(connections: list[tuple[int, Operand, int]]) -> Wiring:
    return tuple((position, type(operand)) for position, operand, _ in connections)
