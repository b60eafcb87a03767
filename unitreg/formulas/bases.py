"""Polynomials and fixed splines, from formulaic, with what they learn kept as plain JSON values."""

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.cubic_spline import ExtrapolationError

from unitreg.errors import DataError, rows
from unitreg.formulas.expressions import Expression
from unitreg.tables.storage import Json

type State = dict[str, Json]

# The share of its range by which bs() may be overstepped, so that slopes exist at the ends.
_MARGIN = 0.01


def widest(basis: Expression) -> int:
    """An upper bound on the columns of `basis`, known before it is computed."""
    options = basis.options
    return options.get("df") or len(options.get("knots", ())) + options.get("degree", 3)


def learn_basis(basis: Expression, x: np.ndarray) -> State:
    """The knots or recurrence of `basis` on the fitted values `x`."""
    _require_enough_values(basis, x)
    knots, options = list(basis.options.get("knots", ())), basis.options
    ends = [options.get("lower_bound", x.min()), options.get("upper_bound", x.max())]
    if (np.diff([ends[0], *knots, ends[1]]) < 0).any():
        raise DataError(f"The knots of {basis.label} must rise, from {ends[0]:.6g} to {ends[1]:.6g} at most.")
    state: dict[str, object] = {}
    if basis.function == "cc" and options.keys().isdisjoint(("lower_bound", "upper_bound")):
        state["upper_bound"] = x.max() + _step(x)
    # Uncentred, the columns of a cubic spline would add up to the intercept.
    _transform(basis, x, state, **({"constraints": "center"} if basis.function in ("cr", "cc") else {}))
    return {name: _plain(value) for name, value in state.items()}


def expand_basis(basis: Expression, x: np.ndarray, learnt: State, index: pd.Index) -> tuple[list[str], np.ndarray]:
    """The labels and columns of `basis` at `x`."""
    state, options = dict[str, object](learnt), {}
    if "constraints" in state:
        state["constraints"] = np.array(state["constraints"], dtype=float)
    if basis.function == "bs" and "extrapolation" not in basis.options:
        _require_near(basis, x, *np.array([state["lower_bound"], state["upper_bound"]], float), index=index)
        options["extrapolation"] = "extend"
    result = _transform(basis, x, state, **options)
    if state.keys() != learnt.keys():  # formulaic learns whatever it misses from the rows at hand
        raise DataError(f"What {basis.label} learnt from the fitted rows is incomplete.")
    matrix = np.array(list(result.values())).T if isinstance(result, dict) else np.asarray(result)
    return [f"{basis.label}[{number + 1}]" for number in range(matrix.shape[1])], matrix


def _step(x: np.ndarray) -> int:
    """The spacing of whole numbers such as months, whose cycle closes one step after the last; otherwise 0."""
    is_whole = (x == np.round(x)).all() and np.abs(x).max() < 2**53
    return int(np.gcd.reduce((x - x.min()).astype(np.int64))) if is_whole else 0


def _transform(basis: Expression, x: np.ndarray, state: dict[str, object], **options: str) -> object:
    try:
        return TRANSFORMS[basis.function](x, **{**basis.options, **options}, _state=state)
    except (ValueError, IndexError, ExtrapolationError) as error:
        raise DataError(f"Cannot compute {basis.label}: {error}") from None


def _plain(value: object) -> Json:
    # poly() keeps dicts keyed 0, 1, ..., and reads lists just as well.
    return np.asarray([value[k] for k in sorted(value)] if isinstance(value, dict) else value).tolist()


def _require_enough_values(basis: Expression, x: np.ndarray) -> None:
    needed = basis.options.get("degree", 1) if basis.function == "poly" else basis.options.get("df", 1)
    if (distinct := len(pd.unique(x))) <= needed:
        raise DataError(
            f"{basis.label} needs more than {needed} distinct values of {basis.arguments[0].label}, and "
            f"there are {distinct}. Ask for fewer columns."
        )


def _require_near(basis: Expression, x: np.ndarray, lower: float, upper: float, *, index: pd.Index) -> None:
    margin = _MARGIN * (upper - lower)
    outside = (x < lower - margin) | (x > upper + margin)
    if outside.any():
        raise DataError(
            f"{basis.label} was fitted from {lower:.6g} to {upper:.6g}, and has no reliable value in "
            f"{rows(index[outside])}, beyond that. cr() and s() continue as straight lines."
        )
