"""``offset(x)``: a known part of a predictor."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unitreg.formulas.design_matrix import ColumnBuilder
from unitreg.formulas.predictors import Predictor
from unitreg.tables.columns import require_finite
from unitreg.terms.matrices import Known
from unitreg.terms.term import Term


@dataclass(frozen=True, eq=False)
class OffsetTerm(Term):
    """The sum of a predictor's offsets."""

    matrix: Known

    order = 1

    @classmethod
    def build(cls, predictor: Predictor, columns: ColumnBuilder) -> list[Self]:
        if not predictor.offsets:
            return []
        total = sum((columns.evaluator.numbers(call.arguments[0]) for call in predictor.offsets), np.zeros(1))
        require_finite(total, "The offset", columns.index)
        return [cls("", Known(total))]
