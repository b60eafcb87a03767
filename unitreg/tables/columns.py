"""A cleaned column read as numbers, times or weights, with errors that name the cells at fault."""

from datetime import tzinfo

import numpy as np
import pandas as pd

from unitreg.errors import DataError, rows, some, wording
from unitreg.tables.frames import kind_of
from unitreg.tables.times import Times, find_times, read_dates, read_durations, spread_sample

_NUMBER_LIKE = r"\s*[-+−]?[$€£]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?\s*%?\s*"
_TIMES = ("date", "duration")
_DAY = pd.Timedelta(days=1)
# More distinct whole numbers than this, stored as text, are likelier a measurement than a code.
_MOST_CODES = 60


def cells(values: pd.Series, where: np.ndarray) -> str:
    """The distinct values that `where` marks, and their rows, for a message."""
    shown = some([repr(value)[:40] for value in values[where].unique().tolist()])
    return f"{shown} in {rows(values.index[where])}"


def require_finite(values: np.ndarray, label: str, index: pd.Index) -> None:
    """Refuse the infinities and NaNs of a column, a transform or a basis."""
    finite = np.isfinite(values)
    if not finite.all():
        bad = ~finite.reshape(len(index), -1).all(axis=1)
        raise DataError(
            f"{label} is infinite or undefined in {rows(index[bad])}. Correct or drop the rows, or use a "
            "transform that is defined there."
        )


def as_numbers(values: pd.Series, fitted_kind: str, zone: str | None = None) -> np.ndarray:
    """A column as finite floats, with dates as days since 1970 and durations as days."""
    if values.empty:
        return np.empty(0)
    values = _uncoded(values)
    kind = kind_of(values)
    if kind in _TIMES or fitted_kind in _TIMES:
        values = as_times(values, kind if fitted_kind == "category" else fitted_kind, zone)
        if values.dtype.kind == "M":
            values = values - pd.Timestamp("1970-01-01", tz=values.dt.tz and "UTC").as_unit("s")
        values = values / _DAY
    elif kind == "text":
        raise _not_numbers(values)
    numbers = values.to_numpy(dtype=float)
    require_finite(numbers, f"Column {values.name!r}", values.index)
    return numbers


def as_times(values: pd.Series, fitted_kind: str, zone: tzinfo | str | None) -> pd.Series:
    """A column as the dates or durations that it held in fitting. A time without a zone is taken to be in `zone`."""
    values = _uncoded(values)
    if kind_of(values) == "text":
        read = read_dates if fitted_kind == "date" else read_durations
        values = _clear_times(values, read(values.astype("str").str.strip()))
    if (kind := kind_of(values)) != fitted_kind:
        raise DataError(f"Column {values.name!r} held {fitted_kind}s in the fitted data, but here holds {kind}s.")
    if kind == "duration":
        return values
    if values.dt.tz is not None:
        return values.dt.tz_convert(zone)
    return values.dt.tz_localize(zone, ambiguous=np.ones(len(values), bool), nonexistent="shift_forward")


def with_times_read(values: pd.Series, is_factor: bool) -> pd.Series:
    """Text that holds dates or durations as those, as in a file. A factor's labels stay text where in doubt."""
    has_digits = spread_sample(values).str.contains(r"\d").any()
    times = find_times(values.str.strip()) if has_digits else None
    if times is None or (is_factor and (times.stray | times.ambiguous).any()):
        return values
    return _clear_times(values, times, f"; if it is a factor, write C({values.name})")


def _clear_times(text: pd.Series, times: Times, otherwise: str = "") -> pd.Series:
    if times.stray.any():
        kind = kind_of(times.values)
        raise DataError(f"Column {text.name!r} must hold {kind}s, but has {cells(text, times.stray)}{otherwise}.")
    if times.ambiguous.any():
        raise DataError(
            f"In column {text.name!r}, {cells(text, times.ambiguous)} could have the day or the month first. "
            f"Write dates as 2024-01-31" + wording(", or convert them with pandas.to_datetime", "") + f"{otherwise}."
        )
    return times.values


def _uncoded(values: pd.Series) -> pd.Series:
    return values.astype(values.cat.categories.dtype) if kind_of(values) == "category" else values


def require_every_digit(values: pd.Series) -> None:
    """Refuse as levels the floats that long identifiers become, since several may have been rounded to one."""
    long = values.abs().to_numpy() > 2**53
    if any(float(f"{value:.15g}") != value for value in values[long].unique()):
        raise DataError(
            f"Column {values.name!r} holds floats too long to keep every digit ({cells(values, long)}), so that "
            "different levels may have run together. Read the column from its source as text or as integers."
        )


def _not_numbers(values: pd.Series, otherwise: str = "") -> DataError:
    words = pd.to_numeric(values.astype("str"), errors="coerce").isna().to_numpy()
    if words.any():
        return DataError(
            f"Column {values.name!r} should hold numbers, but has the text {cells(values, words)}. Correct "
            f"the cells, or make them missing{otherwise}."
        )
    return DataError(
        f"Column {values.name!r} holds numbers stored as text. "
        + wording("Convert it with pandas.to_numeric", "Store it as numbers, and leave it out of --text")
        + f"{otherwise}."
    )


def require_true_text(values: pd.Series, levels: pd.Index, codes: np.ndarray) -> None:
    """Refuse to take for a factor a text column that is really numbers, perhaps with a stray word."""
    if np.asarray(levels.str.fullmatch(_NUMBER_LIKE))[codes].mean() < 0.5:
        return
    if len(levels) > _MOST_CODES or not np.all(levels.str.fullmatch(r"-?\d+")):
        raise _not_numbers(values, f"; if it is a factor, write C({values.name})")


def as_weights(values: pd.Series) -> np.ndarray:
    """A column as frequency weights."""
    weights = as_numbers(values, "number")
    if (weights < 0).any():
        raise DataError(f"Weights cannot be negative, but {values.name!r} has {cells(values, weights < 0)}.")
    return weights
