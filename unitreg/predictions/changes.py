"""The fitted rows with one column changed: from level to level, or by a short step."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitreg.errors import DataError, ModelError, rows
from unitreg.predictions.blocks import recoded
from unitreg.regression.design import Design
from unitreg.tables.columns import as_numbers
from unitreg.tables.frames import kind_of
from unitreg.terms.blocks import Block
from unitreg.terms.scaling import spread

_INSTEAD = "Compare predict() at two values of it instead."


class Change(NamedTuple):
    """The blocks before and after, and what the difference of the predictions at them is divided by."""

    label: str
    before: Mapping[str, Block]
    after: Mapping[str, Block]
    distance: float | np.ndarray


def changes(design: Design, column: str) -> Iterator[Change]:
    """Each level against the first, or else the step that gives a slope. All share their `before`."""
    values = design.frame[column]
    levels = design.recipe.levels.get(column)
    if column in design.recipe.grouping_columns and values.dtype.kind in "fiuMm" and _is_scale(design, column):
        levels = None
    if levels is None and values.dtype.kind not in "Mm":
        values = pd.Series(as_numbers(values, kind_of(values)), values.index)
        levels = (0, 1) if set(values.unique()) == {0, 1} else None
    if levels is None:
        yield _slope(design, column, values)
        return
    reference = _blocks_at(design, column, levels[0])
    for other in levels[1:]:
        yield Change(f"{column}: {other} - {levels[0]}", reference, _blocks_at(design, column, other), 1.0)


def only_groups(design: Design, column: str) -> bool:
    """Whether a grouping's column does nothing but name groups."""
    values = design.frame[column]
    first = values.array.take(np.zeros(len(values), dtype=int))
    return np.allclose(_columns(_blocks_at(design, column, first)), _columns(design.blocks), rtol=1e-12, atol=0)


def _is_scale(design: Design, column: str) -> bool:
    """Whether a grouping's numbers or dates enter elsewhere as such, as in ``year + (1|year)``, not as a factor."""
    try:
        _slope(design, column, design.frame[column])
    except (DataError, ModelError):
        return False
    return True


def _slope(design: Design, column: str, values: pd.Series) -> Change:
    if values.dtype.kind in "Mm":
        change = _around(design, column, values, pd.Timedelta(seconds=1))
        change = change._replace(
            label=f"{column} (per day)", distance=np.asarray(change.distance) / np.timedelta64(1, "D")
        )
        steepest = _steepness(change).max(axis=0, initial=0)
    else:
        scale = spread(values.to_numpy(), None)
        step = np.clip(1e-3 * values.abs(), 1e-8 * scale, 1e-4 * scale)  # short beside x too, for log(x)
        change = _around(design, column, values, step)
        steepest = _steepness(change).max(axis=0, initial=0)
        # Where a slope exists, a shorter step finds it again.
        steeper = (_steepness(_around(design, column, values, step / 64)) > 1.3 * steepest).any(axis=1)
        if steeper.any():
            raise ModelError(
                f"{column!r} has no average slope: a term's slope is infinite in "
                f"{rows(design.index[steeper])}, as that of sqrt(x) is at 0. {_INSTEAD}"
            )
    if not steepest.any():
        raise ModelError(
            f"{column!r} has no slope: the model uses it only in steps, such as a comparison or a rounding. "
            f"{_INSTEAD} Or put the steps in a column of their own, whose effect is a contrast."
        )
    return change


def _around(design: Design, column: str, values: pd.Series, step: pd.Series | pd.Timedelta) -> Change:
    """A spline or root may not exist beyond the fitted values, so at their ends the step is one-sided.

    Comparisons and roundings are held, since a jump divided by a short step would swamp the slopes.
    """
    low, high, least, most = values - step, values + step, values.min(), values.max()
    if least != most:
        low, high = low.clip(least, most), high.clip(least, most)
    before, after = (_blocks_at(design, column, end.array, design.frame) for end in (low, high))
    return Change(column, before, after, (high - low).to_numpy())


def _steepness(change: Change) -> np.ndarray:
    """The size of the slope of each column of the blocks, row by row."""
    rise = _columns(change.after)
    rise -= _columns(change.before)
    rise /= np.reshape(change.distance, (-1, 1))
    return np.abs(rise, out=rise)


def _columns(blocks: Mapping[str, Block]) -> np.ndarray:
    """A smooth is stood for by its linear part, which is in `X`."""
    parts = (part for block in blocks.values() for part in (block.X, block.offset, *(g.values for g in block.groups)))
    return np.column_stack([part for part in parts if part is not None])


def _blocks_at(design: Design, column: str, value: object, held: pd.DataFrame | None = None) -> Mapping[str, Block]:
    """Each row stays in its own groups, also where `column` names them."""
    frame = design.frame.copy(deep=False)
    frame[column] = value
    blocks = design.recipe.apply(frame, held=held).blocks
    codes = {term.name: term.codes for block in design.blocks.values() for term in block.groups}
    return recoded(blocks, lambda term: codes[term.name])
