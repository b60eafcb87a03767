"""Dates as people write them."""

from contextlib import suppress
from datetime import datetime

import pandas as pd
import pyarrow as pa

PATTERN = (
    r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[- ]?[A-Za-z]{3,9}[- ]?(\d\d){1,2}|[A-Za-z]{3,9} \d\d?, \d{4})([ T]\d\d?:\d\d.*)?$"
)
_DAY_FIRST = ["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"]
_MONTH_FIRST = ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"]
_PLAIN = ["%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y"]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]


def readings(cells: pa.Array, example: str, dayfirst: bool | None) -> list[pd.Series]:
    """The column read in each format that `example` is in, with NaT for the cells that do not fit."""
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(pa.timestamp("us"))
        return [cells.cast(pa.timestamp("us")).to_pandas()]
    text = cells.to_pandas()
    if example[:4].isdigit():
        zoned = bool(text.str.contains(r":\d\d.*(?:Z|[-+]\d\d:?(?:\d\d)?)$").any())
        return [pd.to_datetime(text, format="ISO8601", errors="coerce", utc=zoned)]
    orders = {True: _DAY_FIRST, False: _MONTH_FIRST, None: _DAY_FIRST + _MONTH_FIRST}[dayfirst]
    found = []
    for form in (date + time for date in orders + _PLAIN for time in _TIMES):
        with suppress(ValueError):
            datetime.strptime(example, form)
            found.append(pd.to_datetime(text, format=form, errors="coerce"))
    return found
