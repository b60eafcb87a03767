"""The arrays of a linear predictor."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

INTERCEPT = "Intercept"

type Positions = np.ndarray | list[int] | slice


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """Effects that vary by group and are correlated with one another, as in ``(1 + x|g)``.

    Attributes
    ----------
    name
        The grouping, such as ``"g"`` or ``"a:b"``.
    effects
        The labels of the k effects.
    levels
        The groups seen in fitting.
    codes
        Each row's position in `levels`. Each unseen group has its own code from ``len(levels)`` up.
    values
        The n x k multipliers of the effects.
    """

    name: str
    effects: tuple[str, ...]
    levels: tuple[str, ...]
    codes: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class SmoothTerm:
    """The penalised part of ``s(x)``: an n x q `basis` whose coefficients are iid Normal(0, sd)."""

    name: str
    basis: np.ndarray


@dataclass(frozen=True, eq=False)
class Block:
    """One parameter's linear predictor.

    Attributes
    ----------
    X
        The n x p raw columns in Fortran order, with any intercept first.
    labels
        The names of the columns.
    modelled
        False where the user gave no formula; `X` is then a read-only view of a single 1.
    """

    X: np.ndarray
    labels: tuple[str, ...]
    has_intercept: bool
    modelled: bool = True
    offset: np.ndarray | None = None
    groups: tuple[GroupTerm, ...] = ()
    smooths: tuple[SmoothTerm, ...] = ()

    def take(self, positions: Positions) -> "Block":
        """The same predictor on some of its rows."""
        if not self.modelled:
            return constant_block(len(self.X[positions]))
        return replace(
            self,
            X=np.asfortranarray(self.X[positions]),
            offset=None if self.offset is None else self.offset[positions],
            groups=tuple(
                replace(term, codes=term.codes[positions], values=np.asfortranarray(term.values[positions]))
                for term in self.groups
            ),
            smooths=tuple(replace(term, basis=np.asfortranarray(term.basis[positions])) for term in self.smooths),
        )


def constant_block(n_rows: int) -> Block:
    """The predictor of a parameter that has no formula."""
    return Block(np.broadcast_to(1.0, (n_rows, 1)), (INTERCEPT,), has_intercept=True, modelled=False)


@dataclass(frozen=True, eq=False)
class Rows:
    """New rows to predict: `blocks` holds those that `complete` marks among all of `index`."""

    blocks: dict[str, Block]
    index: pd.Index
    complete: np.ndarray
