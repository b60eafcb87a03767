"""The ``censored`` option: its columns, and the side on which each row is censored."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from unitreg.errors import DataError, ModelError, option, rows
from unitreg.tables.columns import cells

type Censored = str | Mapping[str, str] | None

_SIDES = {"left": -1, "none": 0, "right": 1}


def checked_censored(censored: object) -> Censored:
    """The option as the name of a column of sides, or a dict of a column for each side."""
    if isinstance(censored, str | None):
        return censored
    if not isinstance(censored, Mapping) or not all(isinstance(name, str) for name in censored.values()):
        raise ModelError(
            "censored must be the name of a column, or name one for a side, as in censored={'left': 'below_limit'}. "
            "Add the values to the table, and name it."
        )
    if not censored or not set(censored) <= {"left", "right"}:
        raise ModelError(f"The sides of censored are 'left' and 'right', but it has {list(censored)}.")
    return dict(censored)


def censoring_columns(censored: Censored) -> list[str]:
    """The columns that the option names."""
    return [censored] if isinstance(censored, str) else list((censored or {}).values())


def as_censoring(frame: pd.DataFrame, censored: str | Mapping[str, str]) -> np.ndarray:
    """Each row as -1 (left-censored), 0 (observed) or 1 (right-censored)."""
    if isinstance(censored, str):
        return _sides(frame[censored])
    left, right = (
        _marks(frame[censored[side]], side) if side in censored else np.zeros(len(frame), bool)
        for side in ("left", "right")
    )
    if (both := left & right).any():
        raise DataError(
            f"Both {censored['left']!r} and {censored['right']!r} mark {rows(frame.index[both])}, but a row can be "
            "censored on one side only."
        )
    return right.astype(np.int8) - left.astype(np.int8)


def _is_mark(values: pd.Series) -> np.ndarray:
    marks = np.asarray(values, dtype=None if values.dtype.kind in "biuf" else object)
    return (marks == 0) | (marks == 1)


def _marks(values: pd.Series, side: str) -> np.ndarray:
    if not (valid := _is_mark(values)).all():
        raise DataError(
            f"The censoring column {values.name!r} must be true or 1 where a row is {side}-censored, and false or 0 "
            f"elsewhere, but has {cells(values, ~valid)}."
        )
    return np.asarray(values).astype(bool)


def _sides(values: pd.Series) -> np.ndarray:
    name = values.name
    if _is_mark(values).all():
        raise DataError(
            f"The censoring column {name!r} does not say on which side its rows are censored. Pass "
            + option("censored", {"left": name})
            + " if true or 1 marks a value known only to lie below the one given, or "
            + option("censored", {"right": name})
            + " if above. If 1 marks an observed event, as in survival data, negate the column first."
        )
    codes, levels = pd.factorize(values)
    unknown = 2
    sides = np.array([_SIDES.get(str(level).strip().lower(), unknown) for level in levels], np.int8)[codes]
    if (sides == unknown).any():
        raise DataError(
            f"The censoring column {name!r} has {cells(values, sides == unknown)}. Use 'none', 'left' and 'right', "
            f"or name the side of a boolean column, as in " + option("censored", {"right": name}) + "."
        )
    return sides
