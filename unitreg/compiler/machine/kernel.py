"""One stage's loop over tiles of rows: read the ports, run the program, add to the ports.

A kernel depends on the program and the kinds of port alone. Sizes, addresses and data are arguments, so
other data need no new machine code.
"""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from llvmlite import ir

from unitreg.compiler.machine import vector_math
from unitreg.compiler.machine.lanes import INTEGER, INTEGERS, LANES, POINTER, Code, Lanes
from unitreg.compiler.machine.ports import Site
from unitreg.compiler.program import Call, Plan

_TILES_A_PASS = 4

Wiring = tuple[tuple[int, Any], ...]
"""Positions in a program, each with the class of a port that is connected to it."""


@cache
def kernel_for(plan: Plan, numbers: tuple[int, ...], reads: Wiring, writes: Wiring) -> int:
    """The address of `void kernel(double *memory, word *arguments, word start, word stop)`.

    The arguments are the tiles' address and their number of columns; a double for each position in
    `numbers`; then an address, a first column and a column count for each port. Several reads at one position add up.
    """
    kernel = _Kernel(plan, numbers, reads, writes)
    code, passes = kernel.code, _passes(kernel.by_row)
    needs = [{operand for _, _, operands, _ in calls for operand in operands} for calls in passes]
    needs[-1] |= {position for position, _ in writes}
    with kernel.runs_of_tiles() as (first, count):
        kept: dict[int, Any] = {}  # stack space for the values that later passes need
        for number, calls in enumerate(passes):
            with code.loop(count) as tile:
                kernel.visit(code.add(first, tile), number, len(passes))
                place = code.mul(tile, INTEGER(LANES))
                values = {at: code.read_lanes(code.at(kept[at], place)) for at in needs[number] & kept.keys()}
                values |= kernel.shared
                kernel.read(values, needs[number] - values.keys())
                for call in calls:
                    _apply(call, values)
                for at in set().union(*needs[number + 1 :]) & (values.keys() - kernel.shared.keys() - kept.keys()):
                    kept[at] = code.reserve(_TILES_A_PASS * LANES)
                    code.write(code.at(kept[at], place), values[at])
                if number == len(passes) - 1:
                    kernel.write(values)
    code.ret_void()
    return code.compile()


class _Kernel:
    """A kernel being written. Making one reads its arguments and computes what is `shared` by all rows."""

    def __init__(self, plan: Plan, numbers: tuple[int, ...], reads: Wiring, writes: Wiring) -> None:
        code = self.code = Code(ir.VoidType(), [POINTER, POINTER, INTEGER, INTEGER])
        memory, arguments, self._start, self._stop = code.function.args
        words = (code.at(arguments, position) for position in itertools.count())
        self._tiles, self._tile_columns = code.read(next(words), POINTER), code.read(next(words), INTEGER)
        self.shared = {position: code.splat(code.read(next(words))) for position in numbers}
        self.shared |= {position: code.number(number) for position, number in plan.constants.items()}
        ports = []
        for position, kind in reads + writes:
            address, first_column, count = (code.read(next(words), INTEGER) for _ in range(3))
            ports.append((position, kind, Site(code, code.at(memory, address), first_column, count)))
        self._reads, self._writes = ports[: len(reads)], ports[len(reads) :]
        self.read(self.shared, {at for at, _ in reads} - {at for at, kind in reads if not kind.uniform})
        self.by_row: list[Call] = []
        for call in plan.remaining:
            if self.shared.keys() >= set(call[2]):
                _apply(call, self.shared)
            else:
                self.by_row.append(call)

    def read(self, values: dict[int, Lanes], positions: set[int]) -> None:
        for position, kind, site in self._reads:
            if position in positions:
                values[position] = values[position] + kind.read(site) if position in values else kind.read(site)

    def write(self, values: dict[int, Lanes]) -> None:
        for position, kind, site in self._writes:
            kind.add(site, values[position])

    @contextmanager
    def runs_of_tiles(self) -> Iterator[tuple[Any, Any]]:
        """Loop over the rows a few tiles at a time, giving the first tile's number and how many there are."""
        code, most = self.code, INTEGER(_TILES_A_PASS)
        with ExitStack() as around_loop:
            for _, kind, site in self._writes:
                around_loop.enter_context(kind.adding(site))
            end = code.sdiv(code.add(self._stop, INTEGER(LANES - 1)), INTEGER(LANES))
            with code.loop(end, code.sdiv(self._start, INTEGER(LANES)), _TILES_A_PASS) as first:
                left = code.sub(end, first)
                yield first, code.select(code.icmp_signed("<", left, most), left, most)

    def visit(self, tile: Any, share: int, shares: int) -> None:
        """Point the ports at a tile, and fetch a `share` of a later one, so that memory keeps up with arithmetic."""
        code = self.code
        first_row = code.mul(tile, INTEGER(LANES))
        rows = code.splat(first_row) + Lanes(code, INTEGERS(list(range(LANES))))
        valid = rows.compare(">=", code.splat(self._start)) & rows.compare("<", code.splat(self._stop))
        for _, _, site in self._reads + self._writes:
            site.data, site.first_row, site.valid = self._column(tile, site.first_column), first_row, valid
        with code.loop(self._tile_columns, share, shares) as column:
            code.prefetch(self._column(code.add(tile, INTEGER(_TILES_A_PASS)), column))

    def _column(self, tile: Any, column: Any) -> Any:
        code = self.code
        return code.at(self._tiles, code.mul(code.add(code.mul(tile, self._tile_columns), column), INTEGER(LANES)))


def _apply(call: Call, values: dict[int, Lanes]) -> None:
    position, name, operands, _ = call
    values[position] = vector_math.function(name)(*(values[operand] for operand in operands))


def _passes(calls: list[Call]) -> list[list[Call]]:
    """Split the steps after each slow function.

    In one long chain each function waits for the one before. In a short loop the processor overlaps the tiles.
    """
    passes: list[list[Call]] = [[]]
    for call in calls:
        passes[-1].append(call)
        if call[1] in vector_math.SLOW:
            passes.append([])
    return passes
