"""Numbers as people write them."""

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

_SPACES = " \u00a0\u202f\u2009"
SYMBOLS = "%$€£¥"
_PROBE = 100


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{thousands}'’{_SPACES}]\d{{3}})+"
    digits = rf"((\d+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    amount = rf"([$€£¥][{_SPACES}]?)?{digits}([{_SPACES}]?[{SYMBOLS}])?"
    return rf"^([-+−]?({amount}|[Ii]nf(inity)?)|[$€£¥]-{digits})$"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
ANY_NUMBER = "|".join(PATTERNS.values())


def is_number(cell: str) -> bool:
    return re.match(ANY_NUMBER, cell, re.ASCII) is not None


def readings(cells: pa.Array, marks: str) -> dict[str, pa.Array]:
    """The column's values under each decimal mark in `marks` that makes every cell a number."""
    found, probe = {}, cells[:_PROBE].drop_null().to_pylist()  # the first cells rule out most columns at no cost
    for mark in (mark for mark in marks if all(re.match(PATTERNS[mark], cell, re.ASCII) for cell in probe)):
        with suppress(pa.ArrowInvalid):
            found[mark] = _cast(cells, mark)
            if pa.types.is_integer(found[mark].type):
                return dict.fromkeys(marks, found[mark])
        if mark not in found and not pc.match_substring_regex(cells, PATTERNS[mark]).false_count:
            bare = pc.replace_substring_regex(cells, f"[{'.,'.strip(mark)}+'’{_SPACES}{SYMBOLS}]", "")
            found[mark] = _cast(pc.replace_substring(bare, "−", "-"), mark)
    return found


def _cast(cells: pa.Array, mark: str) -> pa.Array:
    if mark == ",":
        # A point is no part of a plain number here, so it must not get past the cast.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    with suppress(pa.ArrowInvalid):
        cells[:_PROBE].cast(pa.int64())
        return cells.cast(pa.int64())
    return cells.cast(pa.float64())
