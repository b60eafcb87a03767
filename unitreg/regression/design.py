"""A model's design, and the recipe that makes the same columns from other rows."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from unitreg.errors import DataError, ModelError, option, suggestion
from unitreg.formulas.design_matrix import ColumnBuilder
from unitreg.formulas.evaluation import Evaluator, Learnt
from unitreg.formulas.parsing import UNKNOWN_OTHERS, Formulas, as_texts, parse_formulas, require_bracketed_in
from unitreg.tables.censoring import Censored, as_censoring, censoring_columns, checked_censored
from unitreg.tables.columns import as_weights, with_times_read
from unitreg.tables.frames import KINDS, complete_rows, kind_of, missing, require_columns
from unitreg.tables.sources import Table, as_frame
from unitreg.tables.storage import damaged, from_plain, to_plain
from unitreg.terms.blocks import Block, Rows
from unitreg.terms.matrices import Positions


@dataclass(frozen=True)
class Recipe:
    """The formulas, and all that they learnt from the fitted rows: levels, knots, means and scales.

    Attributes
    ----------
    formulas
        The formulas as the user wrote them.
    submodels
        The parameters besides ``mu`` that have a block.
    weights, censored
        Those options of the model, which name columns.
    others
        The columns that ``.`` stands for.
    """

    formulas: tuple[str, ...]
    submodels: tuple[str, ...]
    weights: str | None
    censored: Censored
    others: tuple[str, ...]
    learnt: Learnt = field(repr=False)

    @property
    def _parsed(self) -> Formulas:
        return parse_formulas(self.formulas, self.submodels, self.others)

    @property
    def response(self) -> str:
        """The response's label."""
        return self._parsed.response.label

    @property
    def response_columns(self) -> tuple[str, ...]:
        """The table columns that the response is made from."""
        return self._parsed.response.columns

    @property
    def covariates(self) -> tuple[str, ...]:
        """The table columns that the right-hand sides use, grouping columns included."""
        return self._parsed.covariates()

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        """The table columns after the bar of a group term."""
        return self._parsed.grouping_columns()

    @property
    def levels(self) -> dict[str, tuple[Hashable, ...]]:
        """The fitted levels of each column that is a factor, a grouping or boolean."""
        return dict(self.learnt.levels)

    @property
    def _columns(self) -> tuple[str, ...]:
        named = _named(self.weights, self.censored)
        return tuple(dict.fromkeys([*self.response_columns, *self.covariates, *named]))

    def read(self, new: Table, groups: bool = True) -> pd.DataFrame:
        """New rows as a frame. In a file, a factor's cells are read as its fitted levels were."""
        return self._frame(new, self._parsed.covariates(groups))

    def _frame(self, data: Table, names: Sequence[str]) -> pd.DataFrame:
        known = {name: levels for name, levels in self.learnt.levels.items() if name in names}
        return as_frame(data, names, labels=known)

    def apply(self, new: Table, groups: bool = True, held: pd.DataFrame | None = None) -> Rows:
        """The blocks of new rows, which need no response. Rows with a missing covariate are left out.

        With ``groups=False`` the blocks have no group terms, and their columns need not be in `new`.
        `held` is a cleaned frame of the same rows, from which every step such as ``x > 3`` takes its value.
        """
        table = self.read(new, groups)
        require_columns(table, self._parsed.covariates(groups=False))
        for name in self.grouping_columns if groups else ():
            if name not in table and name not in table.index.names:
                raise DataError(
                    f"The table has no column {name!r}, which is a grouping.{suggestion(name, table)} Add "
                    "it, with any new label for a new group, or pass "
                    + option("groups", "none")
                    + " for effects of zero."
                )
        frame, complete = complete_rows(table, self._parsed.covariates(groups), self.learnt.short_floats)
        return Rows(self._blocks(Evaluator(frame, self.learnt, held=held), groups), table.index, complete)

    def rebuild(self, frame: Table) -> "Design":
        """The design of a table that has the response too, with nothing learnt afresh."""
        return self._design(self._frame(frame, self._columns), learning=False)

    def with_formulas(self, formulas: Sequence[str], frame: pd.DataFrame) -> "Design":
        """The design of the fitted `frame` with more sub-models, in which ``.`` stands for the same columns."""
        return replace(self, formulas=(*self.formulas, *formulas), learnt=Learnt({}))._design(frame, learning=True)

    def to_json(self) -> str:
        """The recipe as text for `from_json`."""
        levels = {name: [to_plain(level) for level in levels] for name, levels in self.learnt.levels.items()}
        return json.dumps({**vars(self), "learnt": {**vars(self.learnt), "levels": levels}})

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        """Read what `to_json` wrote. Its formulas must pass the allow-list, and no code is run."""
        with damaged("model description"):
            saved = json.loads(text)
            kinds, states = dict(saved["learnt"]["kinds"]), dict(saved["learnt"]["states"])
            levels = {name: tuple(map(from_plain, found)) for name, found in saved["learnt"]["levels"].items()}
            # 0.1.0 took every time without a zone for UTC, and a float32 for its exact value.
            zones, short_floats = dict(saved["learnt"].get("zones", {})), saved["learnt"].get("short_floats", False)
            censored = checked_censored(saved["censored"])
            if isinstance(censored, str) and kinds[censored] == "boolean":  # in 0.1.0, True meant right-censored
                censored = {"right": censored}
            recipe = cls(
                as_texts(saved["formulas"]),
                tuple(saved["submodels"]),
                saved["weights"],
                censored,
                tuple(saved["others"]),
                Learnt(kinds, levels, states, zones, bool(short_floats)),
            )
            if not all(kinds[name] in KINDS for name in recipe._columns) or not all(levels.values()):
                raise ValueError("a column's kind or levels are missing")
            # A run on no rows finds any state that is missing or of the wrong shape.
            trial = Evaluator(pd.DataFrame({name: np.empty(0) for name in recipe._columns}), recipe.learnt)
            trial.numbers(recipe._parsed.response)
            recipe._blocks(trial)
        return recipe

    @np.errstate(all="ignore")  # what a transform makes infinite or undefined is refused by name
    def _blocks(self, evaluator: Evaluator, groups: bool = True) -> dict[str, Block]:
        columns, predictors = ColumnBuilder(evaluator), self._parsed.predictors
        return {name: Block.of(predictors.get(name), columns, groups) for name in ("mu", *self.submodels)}

    def _learn_kinds(self, frame: pd.DataFrame) -> None:
        """Note each column's kind and time zone, and give the frame's text the times that it holds."""
        declared = self._parsed.declared_factors()
        for name in self._columns:
            values = frame[name]
            if kind_of(values) == "text" and (times := with_times_read(values, name in declared)) is not values:
                frame[name] = values = times
            elif values.dtype == object and name not in declared:  # whole numbers past 64 bits
                frame[name] = values = values.astype(float)
            self.learnt.kinds[name] = kind_of(values)
            if isinstance(values.dtype, pd.DatetimeTZDtype):
                self.learnt.zones[name] = str(values.dt.tz)

    @np.errstate(all="ignore")
    def _design(self, table: pd.DataFrame, learning: bool) -> "Design":
        frame, complete = complete_rows(table, self._columns, self.learnt.short_floats)
        if not len(frame):
            counts = ", ".join(f"{name} {n:,}" for name in self._columns if (n := missing(table[name]).sum()))
            raise DataError(f"No row is complete. Missing values among the {len(table):,} rows: {counts}.")
        weights, kept = None if self.weights is None else as_weights(frame[self.weights]), np.array(complete)
        if weights is not None and not weights.all():
            if not weights.any():
                raise DataError(f"Every weight in {self.weights!r} is zero, so there is nothing to fit.")
            kept[complete] = weights > 0
            frame, weights = complete_rows(frame[weights > 0], self._columns)[0], weights[weights > 0]
        if learning:
            self._learn_kinds(frame)
        if self.learnt.kinds.get(self.response) == "date":
            raise DataError(f"The response {self.response!r} holds dates. Subtract a start to get durations.")
        evaluator = Evaluator(frame, self.learnt, learning, weights)
        y, blocks = np.array(evaluator.numbers(self._parsed.response)), self._blocks(evaluator)
        return Design(
            recipe=self,
            y=y,
            weights=None if weights is None else weights.copy(),
            censoring=None if self.censored is None else as_censoring(frame, self.censored),
            n_dropped=int((~complete).sum()),
            kept=kept,
            frame=_sharing(frame, blocks["mu"]),
            blocks=blocks,
        )


@dataclass(frozen=True, eq=False)
class Design:
    """The checked arrays of a model, all on the same rows.

    Attributes
    ----------
    y
        The response, as its formula gives it.
    censoring
        -1 for left-censored rows, 0 for observed and 1 for right-censored.
    n_dropped
        How many rows were left out for a missing value.
    kept
        Which rows of the table that was given are here.
    frame
        A private, cleaned copy of the columns used, on the rows kept.
    blocks
        The predictors of ``mu`` and of every sub-model.
    """

    recipe: Recipe
    y: np.ndarray
    weights: np.ndarray | None
    censoring: np.ndarray | None
    n_dropped: int
    kept: np.ndarray
    frame: pd.DataFrame
    blocks: dict[str, Block]

    @property
    def index(self) -> pd.Index:
        """The labels of the rows kept."""
        return self.frame.index

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: Positions) -> "Design":
        """Some of the rows, with the same recipe, columns and levels."""
        return replace(
            self,
            y=self.y[positions],
            weights=None if self.weights is None else self.weights[positions],
            censoring=None if self.censoring is None else self.censoring[positions],
            frame=self.frame.iloc[positions],
            blocks={name: block.take(positions) for name, block in self.blocks.items()},
        )


def _sharing(frame: pd.DataFrame, block: Block) -> pd.DataFrame:
    """The same frame, in which the columns that are also a block's take no memory of their own."""
    columns = {name: values.array for name, values in frame.items()}
    for label, column in zip(block.labels, block.X.T, strict=True):
        if label in columns and frame[label].dtype == float and np.array_equal(frame[label], column):
            columns[label] = column
    return pd.DataFrame(columns, index=frame.index, copy=False)


def _named(weights: str | None, censored: Censored) -> list[str]:
    return ([] if weights is None else [weights]) + censoring_columns(censored)


def build_design(
    formula: str | Sequence[str],
    data: Table,
    *,
    submodels: Sequence[str],
    weights: str | None = None,
    censored: Censored = None,
) -> Design:
    """Check a table against a model's formulas, and build its arrays.

    Parameters
    ----------
    formula
        The response's formula, or a list of it and the sub-models' formulas.
    data
        Any table that `as_frame` takes.
    submodels
        The parameters that further formulas may model. ``y ~ x | z`` models the first.
    weights, censored
        The columns of frequency weights and of censoring. Rows of weight zero are left out.
    """
    if not isinstance(weights, str | None):
        raise ModelError("weights must be the name of a column. Add the values to the table, and name it.")
    censored = checked_censored(censored)
    texts, submodels = as_texts(formula), tuple(submodels)
    for text in texts:
        require_bracketed_in(text)
    named = _named(weights, censored)
    outline = parse_formulas(texts, submodels, UNKNOWN_OTHERS)
    needed = [*outline.mentioned(), *named]
    has_dot = UNKNOWN_OTHERS[0] in needed
    table = as_frame(data, None if has_dot else needed, labels=dict.fromkeys(outline.declared_factors(), ()))
    require_columns(table, [name for name in needed if name not in UNKNOWN_OTHERS])
    taken = {*outline.response.columns, *outline.grouping_columns(), *named}
    others = tuple(dict.fromkeys(name for name in table.columns if name not in taken)) if has_dot else ()
    return Recipe(texts, submodels, weights, censored, others, Learnt({}))._design(table, learning=True)
