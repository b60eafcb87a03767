"""A linear predictor's terms on some rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from unitreg.formulas.design_matrix import ColumnBuilder
from unitreg.formulas.predictors import Predictor
from unitreg.terms.fixed import FixedTerm
from unitreg.terms.group import GroupTerm
from unitreg.terms.matrices import Ones, Positions
from unitreg.terms.offset import OffsetTerm
from unitreg.terms.term import KINDS, Term


@dataclass(frozen=True, eq=False)
class Block:
    """One parameter's terms, with the fixed effects first and the group terms last."""

    terms: tuple[Term, ...]

    @classmethod
    def of(cls, predictor: Predictor | None, columns: ColumnBuilder, groups: bool = True) -> "Block":
        """The terms of a formula, or an intercept alone for a parameter that has none."""
        if predictor is None:
            return cls((FixedTerm.constant(len(columns.index)),))
        predictor = predictor if groups else replace(predictor, groups=())
        return cls(tuple(term for kind in KINDS for term in kind.build(predictor, columns)))

    @property
    def fixed(self) -> FixedTerm:
        return cast(FixedTerm, self.terms[0])

    @property
    def X(self) -> np.ndarray:
        """The raw columns of the fixed effects."""
        return self.fixed.matrix.X

    @property
    def labels(self) -> tuple[str, ...]:
        return self.fixed.labels

    @property
    def has_intercept(self) -> bool:
        return self.fixed.has_intercept

    @property
    def modelled(self) -> bool:
        """Whether the parameter has a formula."""
        return not isinstance(self.fixed.matrix, Ones)

    @property
    def offset(self) -> np.ndarray | None:
        return next((term.matrix.offset for term in self.terms if isinstance(term, OffsetTerm)), None)

    @property
    def groups(self) -> tuple[GroupTerm, ...]:
        return tuple(term for term in self.terms if isinstance(term, GroupTerm))

    def take(self, positions: Positions) -> "Block":
        """The same predictor on some of its rows."""
        return Block(tuple(term.take(positions) for term in self.terms))

    def recoded(self, codes: Callable[[GroupTerm], np.ndarray]) -> "Block":
        """The same predictor, with other `codes` for the levels of each group term."""
        return Block(tuple(term.recoded(codes(term)) if isinstance(term, GroupTerm) else term for term in self.terms))


@dataclass(frozen=True, eq=False)
class Rows:
    """New rows to predict: `blocks` holds those that `complete` marks among all of `index`."""

    blocks: dict[str, Block]
    index: pd.Index
    complete: np.ndarray
