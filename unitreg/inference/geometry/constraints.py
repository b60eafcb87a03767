"""How the sampler's coordinates keep to the support: a prior's bounds, and η > 0.

A density that drops to zero ruins NUTS. Instead, a point that would come near a bound or cross it is shifted back along
one direction, by an amount that fades to nothing a few widths inside.
"""

from dataclasses import dataclass

import numpy as np

from unitreg.compiler.formulas import Inputs, Outputs
from unitreg.families import Namespace
from unitreg.families.namespace import Array
from unitreg.inference.geometry.mode import LogPosterior
from unitreg.inference.optimise.newton import Expansion

_NEAR, _FAR = 5.0, 8.0  # posterior standard deviations
_DISTINCT = 0.2  # the share of a row's variance that the active rows before it must leave unexplained


def soft_clip(xp: Namespace, variable: Inputs) -> Outputs:
    """The shift that takes the whole line into (lower, upper), and is nil more than a few widths inside."""
    value, width = variable("value"), variable("width")
    up, down = (xp.softplus((variable("lower") - value) / width), xp.softplus((value - variable("upper")) / width))
    overlap = xp.log(-xp.expm1((variable("lower") - variable("upper")) / width))
    return Outputs({"shift": width * (up - down), "logp": overlap - up - down}, ("value",))


def unclipped(xp: Namespace, value: Array, lower: Array, upper: Array, width: float) -> Array:
    """The number that `soft_clip` takes to `value`."""
    return value + width * (xp.log(-xp.expm1((lower - value) / width)) - xp.log(-xp.expm1((value - upper) / width)))


@dataclass(frozen=True)
class Shift:
    """The `direction` of a shift among the global coordinates, and the `width` over which it sets in."""

    direction: np.ndarray
    width: float
    near: bool
    rows: np.ndarray | None = None  # near η = 0, those that the shift keeps positive


def prior_shifts(posterior: LogPosterior, mode: Expansion, precision: np.ndarray) -> list[Shift]:
    """One for each of the priors' constraints, along which its functional rises by 1."""
    shifts = []
    for each in posterior.priors.constraints:
        direction = np.eye(1, posterior.layout.n_global, each.index)[0] / each.functional[each.index]
        width = _width(direction, precision) if each.index < len(precision) else 0.3
        value = each.functional @ mode.x[: len(direction)]
        shifts.append(Shift(direction, width, min(value - each.lower, each.upper - value) < _NEAR * width))
    return shifts


def active_rows(posterior: LogPosterior, mode: Expansion) -> tuple[np.ndarray, np.ndarray] | None:
    """The rows whose predictor is near 0, nearest first and without near copies, as functionals and offsets."""
    columns, where = posterior.problem.whole.columns, posterior.layout.fixed["mu"]
    covariance = posterior.covariance_columns(mode)[where, where]
    eta, variances = posterior.likelihood.location(mode.x), _variances(columns, covariance)
    gaps = eta / np.sqrt(variances)
    rows = np.flatnonzero(gaps < _NEAR)
    rows, active = rows[np.argsort(gaps[rows])], []
    while len(rows):
        active.append(rows[0])
        pull = covariance @ columns[:, rows[0]]
        covariance = covariance - np.outer(pull, pull) / (pull @ columns[:, rows[0]])
        rows = rows[_variances(columns[:, rows], covariance) > _DISTINCT * variances[rows]]
    functionals = np.zeros((len(active), posterior.layout.n_global))
    functionals[:, where] = columns[:, active].T
    return (functionals, eta[active] - functionals @ mode.x[: functionals.shape[1]]) if active else None


def positive_shift(posterior: LogPosterior, mode: Expansion, covariance: np.ndarray, precision: np.ndarray) -> Shift:
    """The shift that keeps `mu`'s predictor positive.

    The intercept alone would do, but some rows near 0 may be far less well determined than others, and lifting
    all alike then makes the density stiff. So the direction lifts each active row by about its own spread.
    """
    columns, where, count = posterior.problem.whole.columns, posterior.layout.fixed["mu"], posterior.layout.n_global
    rising = posterior.problem.rising()[:count]
    if posterior.active is None:
        return Shift(rising, _width(rising, precision), False)
    functionals, offsets = posterior.active
    push = (1 / (functionals @ mode.x[:count] + offsets)) @ functionals
    lean = np.zeros(count)
    lean[where] = covariance[where, where] @ push[where]
    lean[[each.index for each in posterior.priors.constraints]] = 0
    lean *= _width(lean, precision) if lean.any() else 0
    # Rows far from 0 may fall with it. The sampler would take one that got there for a divergence.
    errors = np.sqrt(_variances(columns, covariance[where, where]))
    rows = np.flatnonzero((posterior.likelihood.location(mode.x) < _FAR * errors) | bool(posterior.layout.terms))
    needed = np.max(-(lean[where] @ columns[:, rows]) / (rising[where] @ columns[:, rows]), initial=0)
    direction = lean + (needed + 0.25 * _width(rising, precision)) * rising
    return Shift(direction, _width(direction, precision), True, rows)


def _variances(columns: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.maximum(np.einsum("ij,ij->j", covariance @ columns, columns), 1e-300)


def _width(direction: np.ndarray, precision: np.ndarray) -> float:
    """The posterior's standard deviation along a direction, with all else held."""
    along = direction[: len(precision)]
    return float(along @ precision @ along) ** -0.5
