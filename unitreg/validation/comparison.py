"""The table that compares models."""

from typing import Any

import pandas as pd

_FORMATS = {
    **dict.fromkeys(("rank", "parameters", "undefined"), ".0f"),
    **dict.fromkeys(("p_value", "mse", "mse_se", "mse_diff", "mse_dse"), ".4g"),
}


class Comparison(pd.DataFrame):
    """A DataFrame of models, the best first. It holds unrounded values, and rounds them only to print."""

    def __repr__(self) -> str:
        return self._readable().to_string()

    def _repr_html_(self) -> str:
        return self._readable().to_html()

    def _readable(self) -> pd.DataFrame:
        def text(value: Any, column: str) -> str:
            if pd.isna(value):
                return ""
            return format(value, _FORMATS.get(column, ".2f")) if pd.api.types.is_number(value) else str(value)

        cells = {name: [text(value, name) for value in self[name]] for name in self.columns}
        return pd.DataFrame({name: texts for name, texts in cells.items() if any(texts)}, self.index)
