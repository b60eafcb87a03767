"""Factors: their levels and each row's code, in fitting and on new rows."""

import re
from collections.abc import Hashable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from unitreg.errors import DataError, some, suggestion
from unitreg.tables.columns import as_times, cells
from unitreg.tables.frames import as_printed

_FEWEST_IDENTIFIERS = 10
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]\d{1,3})?")


def level_name(level: Hashable) -> str:
    """A level's name, by which it is matched: 1998 is the same level as an integer or a float."""
    if isinstance(level, float) and level.is_integer():
        return str(int(level))
    return str(level).removesuffix(" 00:00:00") if isinstance(level, pd.Timestamp) else str(level)


def find_levels(values: pd.Series) -> tuple[np.ndarray, tuple[Hashable, ...]]:
    """Each row's code, and the levels: in a categorical's own order, and otherwise sorted."""
    codes, levels = pd.factorize(values, sort=True)
    return codes, tuple(levels.tolist())


def match_levels(values: pd.Series, levels: Sequence[Hashable], allow_new: bool) -> np.ndarray:
    """Each row's position in the fitted `levels`; unseen levels are numbered on from there."""
    if len(values) and levels and isinstance(levels[0], pd.Timestamp | pd.Timedelta):
        is_date = isinstance(levels[0], pd.Timestamp)
        values = as_times(values, "date" if is_date else "duration", getattr(levels[0], "tz", None))
    codes, present = find_levels(values)
    positions = {level_name(level): position for position, level in enumerate(levels)}
    unseen = [level for level in present if level_name(level) not in positions]
    same = _equal_numbers(unseen, levels) if unseen else {}
    matched = [positions.setdefault(level_name(same.get(level, level)), len(positions)) for level in present]
    codes = np.array(matched, dtype=np.intp)[codes]
    if len(positions) > len(levels):
        _refuse_respelt(values, codes, list(positions), len(levels))
        # Numbers for what was text are codes or a misread ("007" as 7), not new groups.
        retyped = all(isinstance(level, str) for level in levels) and not isinstance(present[0], str)
        if retyped or not allow_new:
            names = list(positions)
            advice = " Its levels are text: pass them as text." if retyped else ""
            raise DataError(
                f"Column {values.name!r} has the unseen level {cells(values, codes >= len(levels))}."
                f"{advice or suggestion(names[len(levels)], names[: len(levels)])} The fitted levels: "
                f"{some(names[: len(levels)])}."
            )
    return codes


def _equal_numbers(unseen: Sequence[Hashable], levels: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    """The fitted level that each number is in another type: True for 1, or 1/3 for its float32."""
    fitted: dict[Hashable, Hashable] = {level: level for level in levels}
    by_single = {single: level for level, single in _in_single_precision(levels).items()}
    for level, single in _in_single_precision(unseen).items():
        # Two doubles that only round alike are different levels.
        if single in by_single and {level, by_single[single]} & set(single):
            fitted[level] = by_single[single]
    return fitted


@np.errstate(over="ignore")
def _in_single_precision(levels: Sequence[Hashable]) -> dict[Hashable, tuple[float, float]]:
    """Each fraction as a float32, both exactly and as it prints."""
    fractions = [level for level in levels if isinstance(level, float) and not level.is_integer()]
    singles = np.array(fractions, dtype=np.float32)
    return dict(zip(fractions, zip(singles.tolist(), as_printed(singles).tolist(), strict=True), strict=True))


def _refuse_respelt(values: pd.Series, codes: np.ndarray, names: list[str], n_fitted: int) -> None:
    """Neither 7 for 007, nor 308.0 for 308, nor North for north may pass for a new group."""
    fitted = {_bare(name): name for name in names[:n_fitted]}
    words = [bare for bare in map(_bare, names[:n_fitted]) if isinstance(bare, str)]
    case_matters = len(set(words)) < len(words)
    for code, name in enumerate(names[n_fitted:], n_fitted):
        bare = _bare(name)
        is_number = isinstance(bare, Decimal)
        if bare in fitted and (is_number or not case_matters):
            detail = "leading zeros or the number's format" if is_number else "case or outer spaces"
            raise DataError(
                f"Column {values.name!r} has the unseen level {cells(values, codes == code)}, which differs "
                f"from the fitted {fitted[bare]!r} only in {detail}. Write them alike."
            )


def _bare(name: str) -> Decimal | str:
    """What is left of a name without its spelling. A Decimal keeps every digit of a long identifier."""
    text = name.strip().casefold()
    return Decimal(text) if _NUMBER.fullmatch(text) else text


def position_of(level: Hashable, levels: Sequence[Hashable], label: str) -> int:
    """Where a level that the formula spells out is among `levels`."""
    names = [level_name(level) for level in levels]
    if level_name(level) not in names:
        raise DataError(f"{label} has no level {level!r}.{suggestion(level, names)} Its levels: {some(names)}.")
    return names.index(level_name(level))


def require_estimable(label: str, levels: Sequence[Hashable], n_rows: float, most: float) -> None:
    """Refuse a factor with one level, or with `most` levels per row or more."""
    if len(levels) < 2:
        raise DataError(
            f"{label} has the one level {levels[0]!r} in the rows used, so it explains nothing. Remove it "
            "from the formula."
        )
    if len(levels) >= max(_FEWEST_IDENTIFIERS, most * n_rows):
        raise DataError(
            f"{label} has {len(levels):,} levels in {n_rows:,.0f} rows ({some(levels[:3])}, ...), so it "
            "looks like an identifier, whose effects cannot be told from noise. Remove it from the formula, "
            "or convert it if it holds numbers or dates."
        )
