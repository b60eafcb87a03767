"""The two C functions that run a list of kernel calls, with the signatures that nutpie calls.

A list is an array of words: the size of the working memory, the number of calls, the address of the
positions in memory to hand back, then for each call its kernel, its arguments, its number of rows, and
the position of a row number if it is to run on that row alone. Word 0 of memory is the log density, and
the input is copied in from word 1.
"""

import sys
from functools import cache

from llvmlite import ir

from unitreg.compiler.machine.lanes import DOUBLE, INTEGER, POINTER, Code

ALL_ROWS = -1
_NOT_FINITE, _NO_MEMORY = 4, -1  # nutpie takes a positive code as a divergence, and a negative one as fatal
# nutpie panics where its scaled gradient has an entry that is 0 or overflows. This keeps entries off 0, and a point
# with one beyond the limit counts as not finite.
_NOT_ZERO, STEEPEST = 1e-150, 1e150


@cache
def density_function() -> int:
    """`word f(word size, double *x, double *gradient, double *logp, word *list)`"""
    code = Code(INTEGER, [INTEGER, POINTER, POINTER, POINTER, POINTER])
    size, x, gradient, logp, calls = code.function.args
    value, check = _run(code, calls, x, size, gradient, size)
    code.write(logp, value)
    with code.loop(size) as i:
        code.increase(code.at(gradient, i), DOUBLE(_NOT_ZERO))
    spoilt = code.fadd(code.fmul(value, DOUBLE(0.0)), check)
    code.ret(code.select(code.fcmp_ordered("==", spoilt, DOUBLE(0.0)), INTEGER(0), INTEGER(_NOT_FINITE)))
    return code.compile()


@cache
def values_function() -> int:
    """`word f(word size, word count, double *x, double *values, word *list)`"""
    code = Code(INTEGER, [INTEGER, INTEGER, POINTER, POINTER, POINTER])
    size, count, x, values, calls = code.function.args
    _run(code, calls, x, size, values, count)
    code.ret(INTEGER(0))
    return code.compile()


def _run(
    code: Code, calls: ir.Value, x: ir.Value, size: ir.Value, results: ir.Value, count: ir.Value
) -> tuple[ir.Value, ir.Value]:
    """Returns the log density, and a number that is 0 only if all the results are within `STEEPEST`."""
    # Chains call from several threads at once, so each call has its own memory.
    memory = code.invoke("calloc", POINTER, [code.read(calls, INTEGER), INTEGER(8)])
    with code.if_then(code.icmp_unsigned("==", code.ptrtoint(memory, INTEGER), INTEGER(0))):
        code.ret(INTEGER(_NO_MEMORY))
    with code.loop(size) as i:
        code.write(code.at(code.at(memory, 1), i), code.read(code.at(x, i)))
    with code.loop(code.read(code.at(calls, 1), INTEGER)) as number:
        call = code.at(code.at(calls, 3), code.mul(number, INTEGER(4)))
        kernel, arguments, rows, only = (code.read(code.at(call, word), INTEGER) for word in range(4))
        every = code.icmp_signed("==", only, INTEGER(ALL_ROWS))
        row = code.read(code.at(memory, code.select(every, INTEGER(0), only)), INTEGER)
        span = code.select(every, INTEGER(0), row), code.select(every, rows, code.add(row, INTEGER(1)))
        code.call_address(kernel, ir.VoidType(), [memory, code.inttoptr(arguments, POINTER), *span])
    positions, check = code.read(code.at(calls, 2), POINTER), code.reserve(1)
    code.write(check, DOUBLE(0.0))
    with code.loop(count) as i:
        result = code.read(code.at(memory, code.read(code.at(positions, i), INTEGER)))
        code.write(code.at(results, i), result)
        code.increase(check, code.fmul(code.fmul(result, DOUBLE(sys.float_info.max / STEEPEST)), DOUBLE(0.0)))
    value = code.read(memory)
    code.invoke("free", ir.VoidType(), [memory])
    return value, code.read(check)
