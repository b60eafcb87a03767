"""A column that the user passes beside a fit, on the fitted rows."""

import numpy as np
import pandas as pd

from unitreg.errors import DataError, rows
from unitreg.regression.design import Design

type Grouping = str | pd.Series
"""A column that the model uses, or a Series on the table's index."""


def on_fitted_rows(design: Design, by: pd.Series) -> pd.Series:
    """The values of `by` for the fitted rows, numbered from 0: by label, and in order where labels repeat."""
    if not by.index.equals(design.index):
        by = by.reindex(design.index) if by.index.is_unique else by.iloc[_positions(design.index, by)]
    if by.isna().any():
        raise DataError(
            f"by has no value for {rows(design.index[by.isna().to_numpy()])} of the fitted rows. "
            "Give each one a value, on the index of the table that was fitted."
        )
    return by.reset_index(drop=True)


def _positions(fitted: pd.Index, by: pd.Series) -> np.ndarray:
    """Where the `fitted` labels lie in the index of `by`, which also has those of the rows that were dropped."""
    codes = by.index.append(fitted).factorize(use_na_sentinel=False)[0]
    given, wanted = codes[: len(by)], codes[len(by) :]
    earliest = _earliest(given, wanted)
    if len(earliest) < len(wanted):
        raise DataError("by has repeated row labels, and they are not those of the fitted table in its order.")
    latest = len(given) - 1 - _earliest(given[::-1], wanted[::-1])[::-1]
    # A row may be any that has its label between those two, so all of them must have one value.
    order = np.argsort(given, kind="stable")
    runs = np.empty(len(by), dtype=int)
    runs[order] = np.cumsum(np.diff(by.factorize()[0][order], prepend=0) != 0)
    if (unsure := runs[earliest] != runs[latest]).any():
        raise DataError(
            f"by cannot be matched to {rows(fitted[unsure].unique())}: the label is repeated, and a row that has it "
            "was left out of the fit. Fit data.reset_index(drop=True), or pass by for the rows used alone."
        )
    return earliest


def _earliest(given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The first positions at which `wanted` occur in order in `given`, as far as they do."""
    rest = enumerate(given.tolist())
    found = (next((place for place, code in rest if code == label), -1) for label in wanted.tolist())
    return np.array([place for place in found if place >= 0], dtype=int)
