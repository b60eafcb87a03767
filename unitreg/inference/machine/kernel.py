"""One stage's loop over tiles of rows: read the ports, run the program, add to the ports.

A kernel depends on the program and the kinds of port alone. Sizes, addresses and data are arguments, so
other data need no new machine code.
"""

from contextlib import ExitStack
from functools import cache
from typing import Any

from llvmlite import ir

from unitreg.inference.machine import vector_math
from unitreg.inference.machine.lanes import INTEGER, INTEGERS, LANES, POINTER, Code, Lanes
from unitreg.inference.machine.ports import Site
from unitreg.inference.programs.program import Plan

Wiring = tuple[tuple[int, Any], ...]
"""Positions in a program, each with the class of a port that is connected to it."""


@cache
def kernel_for(plan: Plan, numbers: tuple[int, ...], reads: Wiring, writes: Wiring) -> int:
    """The address of `void kernel(double *memory, word *arguments, word start, word stop)`.

    The arguments are the tiles' address and their number of columns; a double for each position in
    `numbers`; then an address, a first column and a column count for each port. Several reads at one position add up.
    """
    code = Code(ir.VoidType(), [POINTER, POINTER, INTEGER, INTEGER])
    memory, arguments, start, stop = code.function.args
    words = (code.at(arguments, position) for position in range(2 + len(numbers) + 3 * len(reads + writes)))
    tiles, tile_columns = code.read(next(words), POINTER), code.read(next(words), INTEGER)
    values = {position: code.splat(code.read(next(words))) for position in numbers}
    values |= {position: code.number(number) for position, number in plan.constants.items()}
    sites, first_columns = [], []
    for _ in reads + writes:
        address, first_column, count = (code.read(next(words), INTEGER) for _ in range(3))
        sites.append(Site(code, code.at(memory, address), count, ahead=code.mul(tile_columns, INTEGER(2 * LANES))))
        first_columns.append(first_column)
    by_row = {position for position, kind in reads if not kind.uniform}

    def advance(positions: set[int]) -> None:
        for (position, kind), site in zip(reads, sites, strict=False):
            if position in positions:
                values[position] = values[position] + kind.read(site) if position in values else kind.read(site)
        for position, name, operands, _ in plan.remaining:
            if position not in values and all(operand in values for operand in operands):
                values[position] = vector_math.function(name)(*(values[operand] for operand in operands))

    advance({position for position, _ in reads} - by_row)  # what is the same in every row is done once
    with ExitStack() as around_loop:
        for (_, kind), site in zip(writes, sites[len(reads) :], strict=True):
            around_loop.enter_context(kind.adding(site))
        last_tile = code.sdiv(code.add(stop, INTEGER(LANES - 1)), INTEGER(LANES))
        with code.loop(last_tile, code.sdiv(start, INTEGER(LANES))) as tile:
            first_row = code.mul(tile, INTEGER(LANES))
            rows = code.splat(first_row) + Lanes(code, INTEGERS(list(range(LANES))))
            valid = rows.compare(">=", code.splat(start)) & rows.compare("<", code.splat(stop))
            for site, first_column in zip(sites, first_columns, strict=True):
                column = code.add(code.mul(tile, tile_columns), first_column)
                site.data = code.at(tiles, code.mul(column, INTEGER(LANES)))
                site.first_row, site.valid = first_row, valid
            advance(by_row)
            for (position, kind), site in zip(writes, sites[len(reads) :], strict=True):
                kind.add(site, values[position])
    code.ret_void()
    return code.compile()
