"""Numbers as people write them."""

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from unitreg.tables.files.grid import joined_bytes

_SPACES = " \u00a0\u202f\u2009"
_SYMBOLS = "%$€£¥"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{thousands}'’{_SPACES}]\d{{3}})+"
    digits = rf"((\d+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    amount = rf"([$€£¥][{_SPACES}]?)?{digits}([{_SPACES}]?[{_SYMBOLS}])?"
    return rf"^([-+−]?({amount}|[Ii]nf(inity)?)|[$€£¥]-{digits})$"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_ANY_NUMBER = re.compile("|".join(PATTERNS.values()), re.ASCII)
_PROBE = 100


def is_number(cell: str) -> bool:
    return _ANY_NUMBER.match(cell) is not None


def readings(cells: pa.Array, marks: str) -> dict[str, pa.Array]:
    """The column's values under each decimal mark in `marks` that makes every cell a number."""
    found = {}
    for mark in marks:
        # The first cells rule out most columns at no cost.
        if not _all_match(cells[:_PROBE], mark):
            continue
        with suppress(pa.ArrowInvalid):
            found[mark] = _cast(cells, mark)
            if pa.types.is_integer(found[mark].type):
                return dict.fromkeys(marks, found[mark])
            continue
        if _all_match(cells, mark):
            other = "," if mark == "." else "."
            bare = pc.replace_substring_regex(cells, f"[{other}+'’{_SPACES}{_SYMBOLS}]", "")
            found[mark] = _cast(pc.replace_substring(bare, "−", "-"), mark)
    return found


def may_have_symbols(cells: pa.Array) -> bool:
    data = joined_bytes(cells)
    return any(symbol.encode()[-1:] in data for symbol in _SYMBOLS)


def symbols(cells: pa.Array) -> pa.Array:
    """Each cell's percent or currency sign, or '' where it has none."""
    return pc.replace_substring_regex(cells, f"[^{_SYMBOLS}]+", "")


def _all_match(cells: pa.Array, mark: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, PATTERNS[mark]), min_count=0).as_py())


def _cast(cells: pa.Array, mark: str) -> pa.Array:
    if mark == ",":
        # A point is no part of a plain number here, so it must not get past the cast.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    with suppress(pa.ArrowInvalid):
        cells[:_PROBE].cast(pa.int64())
        return cells.cast(pa.int64())
    return cells.cast(pa.float64())
