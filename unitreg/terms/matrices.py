"""A predictor's terms as a block of arrays."""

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
from unitreg.formulas.predictors import Group, Predictor, Term
from unitreg.tables.columns import require_finite
from unitreg.terms import smooths
from unitreg.terms.blocks import INTERCEPT, Block, GroupTerm, SmoothTerm

_CODE_RANGE = 2**31


class _Columns(NamedTuple):
    """A variable's columns: `table` has a row for each data row, or for each level if there are `codes`."""

    labels: list[str]
    table: np.ndarray
    codes: np.ndarray | None = None

    def values(self, position: int) -> np.ndarray:
        return self.table[:, position] if self.codes is None else self.table[:, position][self.codes]


class BlockBuilder:
    """Builds the blocks of one model, whose columns count together towards the limits."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.index = evaluator.index
        self.n_columns = 0

    def block(self, predictor: Predictor, groups: bool = True) -> Block:
        labels, matrix = self._matrix(predictor)
        offset = None
        if predictor.offsets:
            offset = sum((self.evaluator.numbers(o.arguments[0]) for o in predictor.offsets), np.zeros(1))
            require_finite(offset, "The offset", self.index)
        group_terms = tuple(term for group in predictor.groups if groups for term in self._group_terms(group))
        _require_distinct(
            [f"({effect}|{term.name})" for term in group_terms for effect in term.effects],
            "Give it once; (0 + x|g) leaves out the intercept.",
        )
        smooth_terms = tuple(self._smooth(term[0]) for term in predictor.terms if term[0].function == "s")
        _require_distinct([term.name for term in smooth_terms], "Give the smooth once.")
        return Block(matrix, labels, predictor.intercept, True, offset, group_terms, smooth_terms)

    def _reserve(self, n_columns: int) -> None:
        self.n_columns += n_columns
        limits.require_room(len(self.index), self.n_columns)

    def _matrix(self, predictor: Predictor) -> tuple[tuple[str, ...], np.ndarray]:
        # A smooth's straight line is an ordinary column, unless that is a term already.
        terms = [t for t in predictor.terms if t[0].function != "s" or t[0].arguments not in predictor.terms]
        products = self._products(terms, predictor.intercept)
        width = predictor.intercept + sum(math.prod(len(part.labels) for part in parts) for parts in products)
        self._reserve(width)
        matrix = np.empty((len(self.index), width), order="F")
        labels = [INTERCEPT] * predictor.intercept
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
        _require_distinct([INTERCEPT] * (not predictor.intercept) + labels, remedy)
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
        if variable.function == "s":
            return _Columns([_smooth_name(variable)], evaluator.numbers(variable.arguments[0])[:, None])
        if variable.function not in functions.BASES:
            return _Columns([variable.label], evaluator.numbers(variable)[:, None])
        x = evaluator.numbers(variable.arguments[0])
        state = evaluator.remember(variable.key, lambda: bases.learn_basis(variable, x))
        labels, matrix = bases.expand_basis(variable, x, state, self.index)
        require_finite(matrix, variable.label, self.index)
        return _Columns(labels, matrix)

    def _smooth(self, variable: Expression) -> SmoothTerm:
        evaluator, name = self.evaluator, _smooth_name(variable)
        n_knots = variable.options.get("k", smooths.DEFAULT_KNOTS)
        self._reserve(n_knots - 2)
        x = evaluator.numbers(variable.arguments[0])
        state = evaluator.remember(variable.key, lambda: smooths.learn_smooth(name, x, n_knots, evaluator.weights))
        basis = smooths.smooth_basis(x, state)
        require_finite(basis, name, self.index)
        return SmoothTerm(name, basis)

    def _group_terms(self, group: Group) -> list[GroupTerm]:
        name = ":".join(part.label for part in group.by)
        codes, levels = self._groups(group.by)
        if self.evaluator.learning:
            factors.require_estimable(f"The grouping {name}", levels, self.evaluator.n_observations, most=1)
        effects, values = self._matrix(group.effects)
        if not group.correlated:
            return [GroupTerm(name, (e,), levels, codes, values[:, j : j + 1]) for j, e in enumerate(effects)]
        remedy = f"Write (...||{name}) for independent effects."
        limits.require_within(len(effects), limits.CORRELATED_EFFECTS, f"correlated effects by {name}", remedy)
        return [GroupTerm(name, effects, levels, codes, values)]

    def _groups(self, by: Term) -> tuple[np.ndarray, tuple[str, ...]]:
        """Each row's group, and the names of the fitted groups: the combinations that occur of `by`."""
        codes, levels = self.evaluator.codes(by[-1].label, allow_new=True)
        names = tuple(map(factors.level_name, levels))
        if len(by) > 1:
            outer_codes, outer_names = self._groups(by[:-1])
            pairs = outer_codes.astype(np.int64) * _CODE_RANGE + codes
            fitted = self.evaluator.remember(":".join(p.key for p in by), lambda: np.unique(pairs).tolist())
            codes = pd.factorize(np.concatenate([np.array(fitted, dtype=np.int64), pairs]))[0][len(fitted) :]
            names = tuple(f"{outer_names[pair // _CODE_RANGE]}:{names[pair % _CODE_RANGE]}" for pair in fitted)
            _require_distinct(names, "Take the colons out of the grouping columns' levels.")
        return codes.astype(np.int32), names


def _smooth_name(smooth: Expression) -> str:
    return f"s({smooth.arguments[0].label})"


def _require_distinct(labels: Sequence[str], remedy: str) -> None:
    for label, count in Counter(labels).most_common(1):
        if count > 1:
            raise ModelError(f"Two parts of the model are both called {label}. {remedy}")
