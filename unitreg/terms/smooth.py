"""``s(x)``: a straight line, and a natural cubic spline in coordinates where its penalty is the identity.

Such a spline is, up to a straight line, its second derivative: piecewise linear and zero at the end
knots. Working from that keeps the penalty well conditioned however unevenly the knots fall.
"""

from dataclasses import dataclass, replace
from typing import Self, TypedDict

import numpy as np

from unitreg.errors import DataError
from unitreg.formulas import limits
from unitreg.formulas.design_matrix import ColumnBuilder, require_distinct
from unitreg.formulas.expressions import Expression
from unitreg.formulas.functions import Signature, one_of, whole
from unitreg.formulas.predictors import Predictor
from unitreg.tables.columns import require_finite
from unitreg.terms.matrices import Dense
from unitreg.terms.structure import Structure
from unitreg.terms.term import RandomTerm

DEFAULT_KNOTS = 10


@dataclass(frozen=True, eq=False)
class SmoothTerm(RandomTerm):
    """The spline, whose levels are its basis functions."""

    function = "s"
    signature = Signature(1, {"k": whole(3, limits.SPLINE_SIZE), "bs": one_of("cr")})

    @classmethod
    def build(cls, predictor: Predictor, columns: ColumnBuilder) -> list[Self]:
        require_distinct([_name(call) for call in cls.calls(predictor)], "Give the smooth once.")
        return [cls._of(call, columns) for call in cls.calls(predictor)]

    @classmethod
    def unpenalised(cls, call: Expression, predictor: Predictor) -> Expression | None:
        """The straight line, unless that is a term already."""
        return None if call.arguments in predictor.terms else replace(call, function="I", label=_name(call), options={})

    @classmethod
    def _of(cls, call: Expression, columns: ColumnBuilder) -> Self:
        evaluator, name, n_knots = columns.evaluator, _name(call), call.options.get("k", DEFAULT_KNOTS)
        columns.reserve(n_knots - 2)
        x = evaluator.numbers(call.arguments[0])
        basis = _basis(x, evaluator.remember(call.key, lambda: _learn(name, x, n_knots, evaluator.weights)))
        require_finite(basis, name, columns.index)
        return cls(name, Dense(basis), (name,), tuple(str(k + 1) for k in range(basis.shape[1])), Structure())


class _Spline(TypedDict):
    start: float
    span: float
    knots: list[float]
    curvature: list[list[float]]
    line: list[list[float]]


def _name(call: Expression) -> str:
    return f"s({call.arguments[0].label})"


def _learn(name: str, x: np.ndarray, n_knots: int, weights: np.ndarray | None) -> _Spline:
    """What `_basis` needs to know about the fitted rows, as plain JSON values."""
    distinct = np.unique(x)
    start, span = distinct[0], distinct[-1] - distinct[0]
    knots = np.unique(np.quantile((distinct - start) / span, np.linspace(0, 1, min(n_knots, len(distinct)))))
    if len(knots) < 3 or not np.isfinite(span) or np.diff(knots).min() < 1e-100:
        raise DataError(f"{name} needs at least 3 well-separated values. Use a plain term or a transform.")
    gaps = np.diff(knots)
    penalty = np.diag((gaps[:-1] + gaps[1:]) / 3) + np.diag(gaps[1:-1] / 6, 1) + np.diag(gaps[1:-1] / 6, -1)
    curvature = np.pad(np.linalg.inv(np.linalg.cholesky(penalty)).T, ((1, 1), (0, 0)))

    unit = (x - start) / span
    share = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
    basis = _integrate_twice(knots, curvature, unit)
    centre = share @ unit
    level = share @ basis
    basis -= level
    slope = (share * (unit - centre)) @ basis / (share @ (unit - centre) ** 2)
    basis -= np.outer(unit - centre, slope)
    basis *= np.sqrt(share)[:, None]
    variances, rotation = np.linalg.eigh(basis.T @ basis)
    rotation = rotation[:, ::-1] / np.sqrt(variances.sum())
    rotation *= np.copysign(1, rotation[0])  # an eigenvector's sign is arbitrary
    return {
        "start": float(start),
        "span": float(span),
        "knots": knots.tolist(),
        "curvature": (curvature @ rotation).tolist(),
        "line": (np.array([level - centre * slope, slope]) @ rotation).tolist(),
    }


def _basis(x: np.ndarray, state: _Spline) -> np.ndarray:
    """The n x q penalised basis at `x`."""
    unit = (x - state["start"]) / state["span"]
    level, slope = np.array(state["line"], dtype=float)
    basis = _integrate_twice(np.array(state["knots"]), np.array(state["curvature"]), unit)
    basis -= level
    basis -= np.outer(unit, slope)
    return np.asfortranarray(basis)


def _integrate_twice(knots: np.ndarray, curvature: np.ndarray, unit: np.ndarray) -> np.ndarray:
    from scipy.interpolate import make_interp_spline

    spline = make_interp_spline(knots, curvature, k=1).antiderivative(2)
    inside = np.clip(unit, 0, 1)
    values = spline(inside)
    beyond = unit != inside
    values[beyond] += spline(inside[beyond], nu=1) * (unit - inside)[beyond, None]
    return values
