"""A log density as a sequence of stages, run forwards for values and backwards for the gradient."""

import ctypes
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from unitreg.compiler import Program
from unitreg.compiler.machine import driver
from unitreg.compiler.machine.kernel import Wiring, kernel_for
from unitreg.compiler.machine.lanes import LANES
from unitreg.compiler.machine.ports import Least, Offset, Port, Uniform
from unitreg.compiler.program import Bound

Ports = Mapping[str, Sequence[Port]]
_LOGP = 0
_VALUES = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 5)


@dataclass(frozen=True)
class Compiled:
    """A list of kernel calls that maps `size` numbers to `count` results."""

    size: int
    count: int
    calls: np.ndarray
    owned: tuple[Any, ...]  # everything whose address the calls hold

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The results for each row of `points`. The GIL is released while each is computed."""
        points, results = np.ascontiguousarray(points, dtype=float), np.empty((len(points), self.count))
        run, source, target = _VALUES(driver.values_function()), points.ctypes.data, results.ctypes.data
        calls = self.calls.ctypes.data
        for i in range(len(points)):
            if run(self.size, self.count, source + 8 * self.size * i, target + 8 * self.count * i, calls):
                raise MemoryError
        return results


class Tape:
    """Stages over one working memory, which starts at zero but for the `size` inputs at `self.input`.

    Stages add to memory and never overwrite it. The backward sweep recomputes a stage from its inputs, so
    a stage that is not linear must not read a word that a later stage adds to.
    """

    input = 1

    def __init__(self, size: int) -> None:
        self.size = size
        self._used = self.input + size
        self._stages: list[_Stage] = []

    def reserve(self, words: int) -> int:
        self._used += words
        return self._used - words

    def stage(self, program: Program, rows: int, inputs: Ports, outputs: Ports | None = None, /, **data: Any) -> None:
        """Run `program` on each of `rows` rows. `data` are its fixed inputs: numbers, or arrays by row."""
        if rows:
            self._stages.append(_Stage(program, rows, inputs, outputs or {}, data))

    def values(self, positions: Iterable[int], logp: bool = False) -> Compiled:
        """The function from the inputs to the words at `positions`, preceded by the log density if asked."""
        calls = [stage.forward(logp) for stage in self._stages]
        return self._compiled(calls, [*([_LOGP] if logp else []), *positions], 1)

    def gradient(self, logp: bool = False) -> Compiled:
        """The function from the inputs to the gradient, preceded by the log density if asked."""
        adjoint = self._used + LANES
        calls = [stage.forward(logp=False) for stage in self._stages]
        calls += [stage.backward(adjoint) for stage in reversed(self._stages)]
        first = adjoint + self.input
        return self._compiled(calls, [*([_LOGP] if logp else []), *range(first, first + self.size)], 2)

    def _compiled(self, calls: Iterable["_Call | None"], positions: Sequence[int], halves: int) -> Compiled:
        kept, wanted = [call for call in calls if call is not None], np.array(positions, dtype=np.int64)
        # A last, partial tile touches up to LANES words beyond its rows, though it changes none.
        words = [halves * (self._used + LANES), len(kept), wanted.ctypes.data]
        for call in kept:
            words += [call.kernel, call.arguments.ctypes.data, call.rows, call.only]
        return Compiled(self.size, len(wanted), np.array(words, dtype=np.int64), (kept, wanted))


@dataclass(frozen=True)
class _Call:
    kernel: int
    arguments: np.ndarray
    rows: int
    only: int
    tiles: np.ndarray


_Link = tuple[str, Port, int]
"""A program's input or output, a port, and the distance to add to the port's address."""


@dataclass
class _Stage:
    program: Program
    rows: int
    inputs: Ports
    outputs: Ports
    data: Mapping[str, Any]

    def forward(self, logp: bool) -> _Call | None:
        writes = _links(self.outputs) + (self._logp if logp else [])
        return self._call(_links(self.inputs), writes, driver.ALL_ROWS) if writes else None

    def backward(self, adjoint: int) -> _Call:
        reads, only = _links(self.inputs), driver.ALL_ROWS
        for name, port, _ in _links(self.outputs):
            if isinstance(port, Least):  # only the least row has any effect
                port, only = Uniform(port.address), port.address + 1
            reads.append((f"bar:{name}", port, adjoint))
        writes = [(f"d:{name}", port, adjoint) for name, port, _ in _links(self.inputs) if not isinstance(port, Offset)]
        return self._call(reads, writes + self._logp, only)

    @property
    def _logp(self) -> list[_Link]:
        return [("logp", Uniform(_LOGP), 0)] if "logp" in self.program.outputs else []

    @cached_property
    def _bound(self) -> Bound:
        """Bound for every output, so that all the stage's kernels share one copy of the data."""
        return self.program.bind(
            self.data, [*self.outputs, *(f"d:{n}" for n in self.inputs), *(n for n, *_ in self._logp)]
        )

    @cached_property
    def _by_row(self) -> dict[int, Port]:
        return {at: Offset(0, value) for at, value in self._bound.known.items() if np.ndim(value)}

    @cached_property
    def _tiled(self) -> tuple[np.ndarray, dict[Port, tuple[int, int]]]:
        """All the per-row data as (tile, column, lane), one stream for the kernel, and each port's columns."""
        places, matrices, width = {}, list[np.ndarray](), 0
        for port in [*(port for _, port, _ in _links(self.inputs) + _links(self.outputs)), *self._by_row.values()]:
            columns = port.columns
            places[port] = width, sum(matrix.shape[1] for matrix in columns)
            width += places[port][1]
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
        sources = [(plan.inputs[name], port, shift) for name, port, shift in reads if name in plan.inputs]
        sources += [(position, self._by_row[position], 0) for position in known if position in self._by_row]
        targets = [(plan.outputs[name], port, shift) for name, port, shift in writes]
        tiles, places = self._tiled
        words = [tiles.ctypes.data, tiles.shape[1]]
        words += np.array([self._bound.known[position] for position in numbers], dtype=float).view(np.int64).tolist()
        for _, port, shift in sources + targets:
            words += [port.address + shift, *places.get(port, (0, 0))]
        kernel = kernel_for(plan, numbers, _wiring(sources), _wiring(targets))
        return _Call(kernel, np.array(words, dtype=np.int64), self.rows, only, tiles)


def _links(ports: Ports) -> list[_Link]:
    return [(name, port, 0) for name, parts in ports.items() for port in parts]


def _wiring(connections: list[tuple[int, Port, int]]) -> Wiring:
    return tuple((position, type(port)) for position, port, _ in connections)
