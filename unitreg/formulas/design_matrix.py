"""The columns of a formula's terms, and the groups of its groupings."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitreg.errors import ModelError
from unitreg.formulas import algebra, bases, factors, functions, limits
from unitreg.formulas.contrasts import contrasts
from unitreg.formulas.evaluation import Evaluator
from unitreg.formulas.expressions import Expression
from unitreg.formulas.predictors import Term
from unitreg.tables.columns import require_finite

INTERCEPT = "Intercept"
_CODE_RANGE = 2**31


class _Columns(NamedTuple):
    """A variable's columns: `table` has a row for each data row, or for each level if there are `codes`."""

    labels: list[str]
    table: np.ndarray
    codes: np.ndarray | None = None

    def values(self, position: int) -> np.ndarray:
        return self.table[:, position] if self.codes is None else self.table[:, position][self.codes]


class ColumnBuilder:
    """Makes the columns of one model, which count together towards the limits."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.index = evaluator.index
        self.n_columns = 0

    def reserve(self, n_columns: int) -> None:
        """Refuse a model that these further columns would make too large."""
        self.n_columns += n_columns
        limits.require_room(len(self.index), self.n_columns)

    def matrix(self, terms: Sequence[Term], intercept: bool) -> tuple[tuple[str, ...], np.ndarray]:
        """The labels of the terms' columns, and the columns in Fortran order, with any intercept first."""
        products = self._products(terms, intercept)
        width = intercept + sum(math.prod(len(part.labels) for part in parts) for parts in products)
        self.reserve(width)
        matrix = np.empty((len(self.index), width), order="F")
        labels = [INTERCEPT] * intercept
        matrix[:, : len(labels)] = 1
        for parts in products:
            # The first variable's columns vary fastest, as in R.
            for backwards in product(*(range(len(part.labels)) for part in reversed(parts))):
                chosen = list(zip(parts, reversed(backwards), strict=True))
                target = matrix[:, len(labels)]
                labels.append(":".join(part.labels[position] for part, position in chosen))
                target[:] = parts[0].values(backwards[-1])
                for part, position in chosen[1:]:
                    target *= part.values(position)
                if len(parts) > 1:
                    require_finite(target, labels[-1], self.index)
        remedy = "Rename the column, or wrap it as I(name)."
        require_distinct([INTERCEPT] * (not intercept) + labels, remedy)
        return tuple(labels), matrix

    def _products(self, terms: Sequence[Term], intercept: bool) -> list[list[_Columns]]:
        """The variables to multiply together for each run of columns."""
        variables = list(dict.fromkeys(part for term in terms for part in term))
        numbers = {variable: number for number, variable in enumerate(variables)}
        widths = [bases.widest(v) if v.function in functions.BASES else 1 for v in variables]
        limits.require_room(len(self.index), self.n_columns + max(len(terms), sum(widths)))
        coded = {numbers[v]: self.evaluator.factor(v) for v in variables if self.evaluator.is_factor(v)}
        limits.require_room(len(self.index), sum(len(levels) - 1 for _, levels in coded.values()))
        numbered = tuple(tuple(numbers[part] for part in term) for term in terms)
        products = [p for term in algebra.full_rank_coding(numbered, frozenset(coded), intercept) for p in term]
        columns = {}
        for number, reduced in dict.fromkeys(part for parts in products for part in parts):
            if number in coded:
                codes, levels = coded[number]
                columns[number, reduced] = _Columns(*contrasts(variables[number], levels, reduced), codes)
            else:
                columns[number, reduced] = self._numeric(variables[number])
        return [[columns[part] for part in parts] for parts in products]

    def _numeric(self, variable: Expression) -> _Columns:
        evaluator = self.evaluator
        if variable.function not in functions.BASES:
            return _Columns([variable.label], evaluator.numbers(variable)[:, None])
        x = evaluator.numbers(variable.arguments[0])
        state = evaluator.remember(variable.key, lambda: bases.learn_basis(variable, x))
        labels, matrix = bases.expand_basis(variable, x, state, self.index)
        require_finite(matrix, variable.label, self.index)
        return _Columns(labels, matrix)

    def groups(self, by: Term) -> tuple[np.ndarray, tuple[str, ...]]:
        """Each row's group, and the names of the fitted groups: the combinations that occur of `by`."""
        codes, levels = self.evaluator.codes(by[-1].label, allow_new=True)
        names = tuple(map(factors.level_name, levels))
        if len(by) > 1:
            outer_codes, outer_names = self.groups(by[:-1])
            pairs = outer_codes.astype(np.int64) * _CODE_RANGE + codes
            fitted = self.evaluator.remember(":".join(p.key for p in by), lambda: np.unique(pairs).tolist())
            codes = pd.factorize(np.concatenate([np.array(fitted, dtype=np.int64), pairs]))[0][len(fitted) :]
            names = tuple(f"{outer_names[pair // _CODE_RANGE]}:{names[pair % _CODE_RANGE]}" for pair in fitted)
            require_distinct(names, "Take the colons out of the grouping columns' levels.")
        return codes.astype(np.int32), names


def require_distinct(labels: Sequence[str], remedy: str) -> None:
    for label, count in Counter(labels).most_common(1):
        if count > 1:
            raise ModelError(f"Two parts of the model are both called {label}. {remedy}")
