"""The covariates of a batch of replicates, from a fixed table or a generator."""

import hashlib
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from unitreg.errors import DataError, ModelError
from unitreg.tables.sources import as_frame

type Columns = Mapping[str, np.ndarray] | pd.DataFrame
type Source = Callable[[np.random.Generator, int], Columns] | object  # or any table that `Model` takes


class Covariates:
    """A function ``(rng, n)`` that returns columns, a table whose first rows are used, or none at all."""

    def __init__(self, source: Source) -> None:
        self.generator = source if callable(source) else None
        self.table = None if source is None or callable(source) else as_frame(source).reset_index(drop=True)

    @property
    def fixed(self) -> bool:
        return self.generator is None

    def draw(self, rng: np.random.Generator, n: int, count: int) -> pd.DataFrame:
        """One table of `count` replicates, one after another; or of `n` rows that all share, if fixed."""
        if self.generator is not None:
            drawn = [_columns(self.generator(rng, n), n) for _ in range(count)]
            return pd.DataFrame({name: _joined([one[name] for one in drawn]) for name in drawn[0]}, range(n * count))
        if self.table is None:
            return pd.DataFrame(index=range(n))
        if n > len(self.table):
            raise DataError(f"A sample of {n:,} needs that many rows of covariates; there are {len(self.table):,}.")
        return self.table.iloc[:n]

    def fingerprint(self, n: int) -> str:
        """A digest of the covariates that one seed gives, which must be the same every time."""
        first, second = (self._digest(self.draw(np.random.default_rng(0), n, 1)) for _ in range(2))
        if first != second:
            raise ModelError(
                "The covariates differ from call to call under one seed, so the study could not be repeated. "
                "Draw them only from the generator passed in: lambda rng, n: {'x': rng.normal(size=n)}."
            )
        return first

    @staticmethod
    def _digest(frame: pd.DataFrame) -> str:
        hashes = pd.util.hash_pandas_object(frame).to_numpy()
        return hashlib.sha256(hashes.tobytes() + repr(list(frame.columns)).encode()).hexdigest()


def _columns(drawn: Columns, n: int) -> Columns:
    if not isinstance(drawn, Mapping | pd.DataFrame) or any(np.shape(drawn[name]) != (n,) for name in drawn):
        raise DataError(f"covariates(rng, n) must return a dict of columns, each with n values (here {n:,}).")
    return drawn


def _joined(parts: list[np.ndarray | pd.Series]) -> np.ndarray | pd.Series:
    if hasattr(parts[0], "dtype") and not isinstance(parts[0].dtype, np.dtype):
        return pd.concat(map(pd.Series, parts), ignore_index=True)  # keeps a categorical's order of levels
    return np.concatenate(parts)
