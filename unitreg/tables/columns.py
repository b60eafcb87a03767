"""A cleaned column read as numbers, weights or censoring, with errors that name the cells at fault."""

import numpy as np
import pandas as pd

from unitreg.errors import DataError, rows, some
from unitreg.tables.frames import kind_of

_NUMBER_LIKE = r"\s*[-+−]?[$€£]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?\s*%?\s*"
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


def as_numbers(values: pd.Series, fitted_kind: str) -> np.ndarray:
    """A column as finite floats, with dates as days since 1970 and durations as days."""
    name = values.name
    if values.empty:
        return np.empty(0)
    if kind_of(values) == "category":
        values = pd.Series(np.asarray(values), index=values.index, name=name)
    if fitted_kind == "date" and kind_of(values) == "text":
        dates = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True)
        if dates.hasnans:
            raise DataError(f"Column {name!r} must hold dates, but has {cells(values, dates.isna().to_numpy())}.")
        values = dates
    kind = kind_of(values)
    if kind == "text":
        raise _not_numbers(values)
    if kind != fitted_kind and fitted_kind != "category" and {kind, fitted_kind} & {"date", "duration"}:
        raise DataError(f"Column {name!r} held {fitted_kind}s in the fitted data, but here holds {kind}s.")
    if kind == "date":
        values = values - pd.Timestamp("1970-01-01", tz=values.dt.tz and "UTC").as_unit("s")
    numbers = (values / _DAY if kind in ("date", "duration") else values).to_numpy(dtype=float)
    require_finite(numbers, f"Column {name!r}", values.index)
    return numbers


def _not_numbers(values: pd.Series, otherwise: str = "") -> DataError:
    words = pd.to_numeric(values.astype("str"), errors="coerce").isna().to_numpy()
    if words.any():
        return DataError(
            f"Column {values.name!r} should hold numbers, but has the text {cells(values, words)}. Correct "
            f"the cells, or make them missing{otherwise}."
        )
    return DataError(
        f"Column {values.name!r} holds numbers stored as text. Convert it with pandas.to_numeric{otherwise}."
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
