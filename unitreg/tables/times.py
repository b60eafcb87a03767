"""Dates and durations written as text, read alike in a file and in a frame."""

from contextlib import suppress
from datetime import datetime, timezone, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_DATE = (
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[- ]?[A-Za-z]{3,9}[- ]?(\d\d){1,2}|[A-Za-z]{3,9} \d\d?, \d{4})([ T]\d\d?:\d\d.*)?"
)
_DURATION = r"-?\d+ days?( \+?\d\d:\d\d:\d\d(\.\d+)?)?"
_OFFSET = r"(:\d\d(?:\.\d+)?) ?(?:Z|[-+]\d\d(?::?\d\d)?)$"
_DAY_FIRST = ["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"]
_MONTH_FIRST = ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"]
_ONE_WAY = ["%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y"]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
# A few values such as "10 mg" or "7 days" are the levels of a factor; more are measurements.
MOST_LABELS_WITH_UNITS = 12


class Times(NamedTuple):
    """The values, the cells that are not of their kind, and those that could have the day or the month first."""

    values: pd.Series
    stray: np.ndarray
    ambiguous: np.ndarray


def spread_sample(text: pd.Series) -> pd.Series:
    """Up to some 2,000 filled cells from all over a column, which tell its kind."""
    filled = text.dropna() if text.hasnans else text
    return filled.iloc[:: max(1, len(filled) // 1000)]


def mostly(sample: pd.Series, pattern: str) -> bool:
    """Whether half of the cells fit `pattern`, or most of their distinct values."""
    fits = np.asarray(pc.match_substring_regex(pa.array(sample), f"^(?:{pattern})$"))
    return bool(fits.any() and (fits.mean() >= 0.5 or fits[~sample.duplicated().to_numpy()].mean() > 0.5))


def find_times(text: pd.Series, dayfirst: bool | None = None) -> Times | None:
    """The column as dates or durations, if that is what it mostly holds."""
    sample = spread_sample(text)
    if mostly(sample, _DURATION) and (sample.str.contains(":").any() or text.nunique() > MOST_LABELS_WITH_UNITS):
        return read_durations(text)
    if not mostly(sample, _DATE):
        return None
    dates = read_dates(text, dayfirst)
    return dates if dates.values.notna().any() else None


def read_durations(text: pd.Series) -> Times:
    values = pd.to_timedelta(text.where(text.str.fullmatch(_DURATION)), errors="coerce")
    return Times(values, (values.isna() & text.notna()).to_numpy(), np.zeros(len(text), bool))


def read_dates(text: pd.Series, dayfirst: bool | None = None) -> Times:
    """The column in the format of its first date."""
    sample = spread_sample(text)
    example = sample.iloc[sample.str.fullmatch(_DATE).argmax()]
    orders = {True: _DAY_FIRST, False: _MONTH_FIRST, None: _DAY_FIRST + _MONTH_FIRST}[dayfirst]
    readings = []
    for form in () if example[:4].isdigit() else (date + clock for date in orders + _ONE_WAY for clock in _CLOCKS):
        with suppress(ValueError):
            datetime.strptime(example, form)
            readings.append(pd.to_datetime(text, format=form, errors="coerce"))
    best, *others = sorted(readings or [_read_iso(text)], key=lambda values: -values.count())
    ambiguous = np.zeros(len(text), bool)
    for other in (other for other in others if other.count() == best.count()):
        ambiguous |= ((other != best) & best.notna()).to_numpy()
    return Times(best, (best.isna() & text.notna()).to_numpy(), ambiguous)


def _read_iso(text: pd.Series) -> pd.Series:
    with suppress(pa.ArrowInvalid):  # many times faster, where all are in full and without a zone
        return pa.array(text).cast(pa.timestamp("us")).to_pandas().set_axis(text.index).rename(text.name)
    bare = text.str.replace(_OFFSET, r"\1", regex=True)
    clock = pd.to_datetime(bare, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)
    zoned = (bare != text) & text.notna()
    if not zoned.any():
        return clock
    instants = pd.to_datetime(text.where(zoned), format="ISO8601", errors="coerce", utc=True)
    return instants.dt.tz_convert(_zone(instants.dropna(), clock[instants.notna()]))


def _zone(instants: pd.Series, clock: pd.Series) -> tzinfo | str:
    """A zone in which the `instants` show the `clock` times that were written, summer time included."""
    offsets = clock - instants.dt.tz_localize(None)
    first = ~offsets.duplicated()
    examples = [(t.to_pydatetime(warn=False), o) for t, o in zip(instants[first], offsets[first], strict=True)]
    if len(examples) == 1:
        return timezone(examples[0][1].to_pytimedelta())
    for name in sorted(available_timezones(), key=lambda name: (len(name), name)):
        suits = all(instant.astimezone(ZoneInfo(name)).utcoffset() == offset for instant, offset in examples)
        if suits and (instants.dt.tz_convert(name).dt.tz_localize(None) == clock).all():
            return name
    return "UTC"
