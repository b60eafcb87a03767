"""The matrix of a term, in the few forms in which one is stored.

`times` uses operators alone, so its coefficients can be a NumPy array, a PyTensor variable or the kernel's memory.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Self

import numpy as np

from unitreg.families.namespace import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Positions = np.ndarray | list[int] | slice

WIDE = 64
"""From this many columns on it pays to look for the zeros of a large factor."""


@dataclass(frozen=True, eq=False)
class Matrix(ABC):
    @property
    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """The fields that have a value for each row."""

    @property
    @abstractmethod
    def columns(self) -> "np.ndarray | csr_array":
        """The transpose: coefficients by rows."""

    @abstractmethod
    def times(self, coefficients: Array) -> Array:
        """The product (..., rows) with `coefficients` (..., columns)."""

    def take(self, rows: Positions, view: bool = False) -> Self:
        """Some rows, in Fortran order unless they may be a `view`."""
        chosen = {name: array[rows] if array.ndim == 1 else array.mT[..., rows] for name, array in self.arrays.items()}
        chosen = {name: array if view else np.ascontiguousarray(array) for name, array in chosen.items()}
        return replace(self, **{name: array if array.ndim == 1 else array.mT for name, array in chosen.items()})

    def scaled(self, factors: np.ndarray) -> "Matrix":
        """The same with each row multiplied by its factor."""
        return replace(self, **{n: (a.T * factors).T for n, a in self.arrays.items() if a.dtype.kind == "f"})


@dataclass(frozen=True, eq=False)
class Dense(Matrix):
    """`X` is rows by columns, in Fortran order. A further leading axis is for replicates of a simulation."""

    X: np.ndarray

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {"X": self.X}

    @property
    def columns(self) -> np.ndarray:
        return self.X.mT

    def times(self, coefficients: Array) -> Array:
        return coefficients @ self.X.T if self.X.ndim == 2 else np.matvec(self.X, coefficients)


class Ones(Dense):
    """A lone intercept, whose product is the same for all rows: it has the shape (..., 1)."""

    @classmethod
    def of(cls, n_rows: int) -> Self:
        return cls(np.broadcast_to(1.0, (n_rows, 1)))

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {}

    @property
    def columns(self) -> np.ndarray:
        return np.ones((1, len(self.X)))

    def times(self, coefficients: Array) -> Array:
        return coefficients

    def take(self, rows: Positions, view: bool = False) -> Self:
        return self.of(len(self.X[rows]))


@dataclass(frozen=True, eq=False)
class Indexed(Matrix):
    """Each of `X`'s columns has a coefficient for each level, and row i uses those of `level[i]`."""

    X: np.ndarray
    level: np.ndarray
    n_effects: int
    n_levels: int

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {"X": self.X, "level": self.level}

    @property
    def columns(self) -> "csr_array":
        from scipy.sparse import csr_array

        positions = np.arange(self.n_effects)[:, None] * self.n_levels + self.level
        rows, shape = np.indices(positions.shape)[1], (self.n_effects * self.n_levels, len(self.level))
        return csr_array((self.X.T.ravel(), (positions.ravel(), rows.ravel())), shape=shape)

    def times(self, coefficients: Array) -> Array:
        effects = range(self.n_effects)
        return reduce(add, (coefficients[..., j * self.n_levels + self.level] * self.X[:, j] for j in effects))


@dataclass(frozen=True, eq=False)
class Known(Matrix):
    """A value for each row, with no coefficient."""

    offset: np.ndarray

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {"offset": self.offset}

    @property
    def columns(self) -> np.ndarray:
        return np.empty((0, len(self.offset)))

    def times(self, coefficients: Array) -> Array:
        return self.offset
