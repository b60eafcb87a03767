"""A column that the user passes beside a fit, on the fitted rows."""

import pandas as pd

from unitreg.errors import DataError, rows
from unitreg.regression.design import Design

type Grouping = str | pd.Series
"""A column that the model uses, or a Series on the table's index."""


def on_fitted_rows(design: Design, by: pd.Series) -> pd.Series:
    """The values of `by` for the fitted rows, numbered from 0: by label, and in order where labels repeat."""
    if len(by) == len(design.kept) and by.index[design.kept].equals(design.index):
        by = by[design.kept]
    elif by.index.is_unique:
        by = by.reindex(design.index)
    elif not by.index.equals(design.index):
        raise DataError(
            "by has repeated row labels, and they are not those of the fitted table in its order. "
            "Pass a column of that table, or its values for the rows used alone."
        )
    if by.isna().any():
        raise DataError(
            f"by has no value for {rows(design.index[by.isna().to_numpy()])} of the fitted rows. "
            "Give each one a value, on the index of the table that was fitted."
        )
    return by.reset_index(drop=True)
