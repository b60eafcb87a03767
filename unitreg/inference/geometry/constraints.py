"""How the sampler's coordinates keep to the support: a prior's bounds, and η > 0.

A density that drops to zero ruins NUTS. Instead, a point that would come near a bound or cross it is shifted back along
one direction, by an amount that fades to nothing a few widths inside.
"""

from dataclasses import dataclass

import numpy as np

from unitreg.compiler.formulas import Inputs, Outputs
from unitreg.families import NUMPY, Namespace
from unitreg.families.namespace import Array
from unitreg.inference.geometry.log_posterior import LogPosterior
from unitreg.inference.optimise.newton import Expansion, inverse_root
from unitreg.inference.problem import Segment

_NEAR, _FAR = 5.0, 8.0  # posterior standard deviations
_FEWEST_FOR_VERTEX, _TRIALS, _WIDER, _MOST_CROSSED = 4, 2000, 1.5, 0.02
_SAMPLED = 500  # rows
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


@dataclass(frozen=True)
class Vertex:
    """Where many rows press η against 0, a shift for each of `rows`, which raises that row by 1 and leaves the rest."""

    rows: np.ndarray
    directions: np.ndarray  # (rows, the coefficients)
    widths: np.ndarray


def prior_shifts(posterior: LogPosterior, mode: Expansion, precision: np.ndarray) -> list[Shift]:
    """One for each of the priors' constraints, along which its functional rises by 1."""
    shifts = []
    for each in posterior.priors.constraints:
        direction = np.eye(1, posterior.layout.n_global, each.index)[0] / each.functional[each.index]
        width = _width(direction, precision) if each.index < len(precision) else 0.3
        value = each.functional @ mode.x[: len(direction)]
        shifts.append(Shift(direction, width, min(value - each.lower, each.upper - value) < _NEAR * width))
    return shifts


def active_rows(posterior: LogPosterior, mode: Expansion) -> np.ndarray:
    """The rows whose predictor is near 0, nearest first and without near copies."""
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
    return np.array(active, dtype=int)


def possibly_least(rows: Segment) -> Segment:
    """Of rows that differ in one column alone, as those of a factor's level may, the two at its ends."""
    parts = [part for part in rows.parts if part.predictor == "mu"]
    if len(parts) > 1 or rows.rows < _SAMPLED or not len(columns := rows.columns):
        return rows
    free = np.argmax([len(np.unique(column[:_SAMPLED])) for column in columns])
    weights = np.random.default_rng(0).standard_normal(len(columns)) * (np.arange(len(columns)) != free)
    if len(np.unique(weights @ columns[:, :_SAMPLED])) > _SAMPLED / 2:
        return rows
    order = np.lexsort((columns[free], weights @ columns))
    steps = (np.diff(np.delete(columns, free, axis=0)[:, order]) != 0).any(axis=0)
    return rows.take(order[np.append(True, steps) | np.append(steps, True)])


def positive_shift(posterior: LogPosterior, mode: Expansion, covariance: np.ndarray, precision: np.ndarray) -> Shift:
    """The shift that keeps `mu`'s predictor positive.

    The intercept alone would do, but some rows near 0 may be far less well determined than others, and lifting
    all alike then makes the density stiff. So the direction lifts each active row by about its own spread.
    """
    columns, where, count = posterior.problem.whole.columns, posterior.layout.fixed["mu"], posterior.layout.n_global
    rising = posterior.problem.rising()[:count]
    if posterior.active is None:
        return Shift(rising, _width(rising, precision), False)
    _, functionals, offsets = posterior.active
    push = (1 / (functionals @ mode.x[:count] + offsets)) @ functionals
    lean = np.zeros(count)
    lean[where] = covariance[where, where] @ push[where]
    lean[[each.index for each in posterior.priors.constraints]] = 0
    lean *= _width(lean, precision) if lean.any() else 0
    # Rows far from 0 may fall with it. The sampler would take one that got there for a divergence.
    errors = np.sqrt(_variances(columns, covariance[where, where]))
    rows = np.flatnonzero((posterior.likelihood.location(mode.x) < _FAR * errors) | bool(posterior.layout.terms))
    # A row that rose by much less than its spread would need a long shift, which is stiff too.
    needed = (0.5 * errors[rows] - lean[where] @ columns[:, rows]) / (rising[where] @ columns[:, rows])
    direction = lean + needed.max(initial=0.25 * _width(rising, precision)) * rising
    return Shift(direction, _width(direction, precision), True, rows)


def find_vertex(posterior: LogPosterior, mode: Expansion, covariance: np.ndarray) -> Vertex | None:
    """Shifts for the active rows alone, if they leave the other rows so far from 0 that no draw would get there.

    One shift for all the rows has a kink wherever another becomes the least, which shortens the sampler's steps. With
    these, a draw that does reach another row's 0 is a divergence, and the next run goes back to the one shift.
    """
    if posterior.active is None or len(posterior.active.rows) < _FEWEST_FOR_VERTEX:
        return None
    if posterior.priors.constraints or posterior.layout.terms or posterior.funnel:
        return None
    rows, columns, count = posterior.active.rows, posterior.problem.whole.columns, len(covariance)
    functionals, eta = posterior.active.functionals[:, :count], posterior.likelihood.location(mode.x)
    dual = inverse_root(functionals @ covariance @ functionals.T)
    precision = dual @ dual.T
    vertex = Vertex(rows, precision @ functionals @ covariance, precision.diagonal() ** -0.5)
    if not np.allclose(vertex.directions @ functionals.T, np.eye(len(rows)), rtol=0, atol=1e-8):
        return None  # the Jacobian would not be diagonal

    # Trial points are wider than the normal approximation, as the posterior's tails are.
    moves = (
        _WIDER * np.random.default_rng(0).standard_normal((_TRIALS, count)) @ (covariance @ inverse_root(covariance)).T
    )
    inputs = {"value": eta[rows] + moves @ functionals.T, "width": vertex.widths, "lower": 0.0, "upper": np.inf}
    moves += soft_clip(NUMPY, inputs.__getitem__).results["shift"] @ vertex.directions
    where = posterior.layout.fixed["mu"]
    near = np.setdiff1d(np.flatnonzero(eta < 2 * _FAR * np.sqrt(_variances(columns, covariance[where, where]))), rows)
    near = near[np.argsort(eta[near])[:_TRIALS]]
    crossed = (eta[near] + moves[:, where] @ columns[:, near] < -1e-9 * eta[near]).any(axis=1).mean()
    return vertex if crossed <= _MOST_CROSSED else None


def _variances(columns: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    pieces = np.split(columns, range(4096, columns.shape[1], 4096), axis=1)  # which stay in the cache
    return np.maximum(np.concatenate([np.einsum("ij,ij->j", covariance @ each, each) for each in pieces]), 1e-300)


def _width(direction: np.ndarray, precision: np.ndarray) -> float:
    """The posterior's standard deviation along a direction, with all else held."""
    along = direction[: len(precision)]
    return float(along @ precision @ along) ** -0.5
