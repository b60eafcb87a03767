"""One stage's loop over tiles of rows: read the operands, run the program, add to the operands.

A kernel depends on the program and the kinds of operand alone. Sizes, addresses and data are arguments, so
other data need no new machine code.
"""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from llvmlite import ir

from unitreg.compiler.machine import vector_math
from unitreg.compiler.machine.lanes import INTEGER, INTEGERS, LANES, POINTER, Code, Lanes
from unitreg.compiler.machine.operands import Cursor, Operand, Scalar
from unitreg.compiler.program import Call, Plan

_TILES_A_PASS = 4

Wiring = tuple[tuple[int, type], ...]
"""Positions in a program, each with the class of an operand that is connected to it."""


@cache
def kernel_for(plan: Plan, numbers: tuple[int, ...], reads: Wiring, writes: Wiring) -> int:
    """The address of `void kernel(double *memory, word *arguments, word start, word stop)`.

    The arguments are the tiles' address and their number of columns; a double for each position in
    `numbers`; then each operand's address, first column and column count. Several reads at one position add up.
    """
    kernel = _Kernel(plan, numbers, reads, writes)
    code, passes = kernel.code, _passes(kernel.by_row)
    needs = [{operand for _, _, operands, _ in calls for operand in operands} for calls in passes]
    needs[-1] |= {position for position, _ in writes}
    with kernel.runs_of_tiles() as (first, count):
        kept: dict[int, ir.Value] = {}  # stack space for the values that later passes need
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
        wired: list[tuple[int, type[Operand], Cursor]] = []
        for position, kind in reads + writes:
            address, first_column, count = (code.read(next(words), INTEGER) for _ in range(3))
            wired.append((position, kind, Cursor(code, code.at(memory, address), first_column, count)))
        self._reads, self._writes = wired[: len(reads)], wired[len(reads) :]
        self.read(self.shared, {at for at, _ in reads} - {at for at, kind in reads if not issubclass(kind, Scalar)})
        self.by_row: list[Call] = []
        for call in plan.remaining:
            if self.shared.keys() >= set(call[2]):
                _apply(call, self.shared)
            else:
                self.by_row.append(call)

    def read(self, values: dict[int, Lanes], positions: set[int]) -> None:
        for position, kind, cursor in self._reads:
            if position in positions:
                values[position] = values[position] + kind.read(cursor) if position in values else kind.read(cursor)

    def write(self, values: dict[int, Lanes]) -> None:
        for position, kind, cursor in self._writes:
            kind.add(cursor, values[position])

    @contextmanager
    def runs_of_tiles(self) -> Iterator[tuple[ir.Value, ir.Value]]:
        """Loop over the rows a few tiles at a time, giving the first tile's number and how many there are."""
        code, most = self.code, INTEGER(_TILES_A_PASS)
        with ExitStack() as around_loop:
            for _, kind, cursor in self._writes:
                around_loop.enter_context(kind.adding(cursor))
            end = code.sdiv(code.add(self._stop, INTEGER(LANES - 1)), INTEGER(LANES))
            with code.loop(end, code.sdiv(self._start, INTEGER(LANES)), _TILES_A_PASS) as first:
                left = code.sub(end, first)
                yield first, code.select(code.icmp_signed("<", left, most), left, most)

    def visit(self, tile: ir.Value, share: int, shares: int) -> None:
        """Point the operands at a tile, and fetch a `share` of a later one, so that memory keeps up with arithmetic."""
        code = self.code
        first_row = code.mul(tile, INTEGER(LANES))
        rows = code.splat(first_row) + Lanes(code, INTEGERS(list(range(LANES))))
        valid = rows.compare(">=", code.splat(self._start)) & rows.compare("<", code.splat(self._stop))
        for _, _, cursor in self._reads + self._writes:
            cursor.data, cursor.first_row, cursor.valid = self._column(tile, cursor.first_column), first_row, valid
        with code.loop(self._tile_columns, share, shares) as column:
            code.prefetch(self._column(code.add(tile, INTEGER(_TILES_A_PASS)), column))

    def _column(self, tile: ir.Value, column: ir.Value) -> ir.Value:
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
    homes: dict[tuple[int, ...], list[Call]] = {}  # of the gamma functions, which share work on one argument
    for call in calls:
        home = homes.setdefault(call[2], passes[-1]) if call[1] in ("gammaln", "digamma") else passes[-1]
        home.append(call)
        if home is passes[-1] and call[1] in vector_math.SLOW:
            passes.append([])
    return passes
