"""How the sampler's coordinates bend at the edges of the support: a prior's bounds, and η = 0.

As a wall of -inf an edge ruins NUTS. Instead, a point that would come near or cross it is shifted back along
one direction, by an amount that fades to nothing a few widths inside.
"""

from dataclasses import dataclass

import numpy as np

from unitreg.inference.optimise.mode import LogPosterior
from unitreg.inference.optimise.newton import Local

_NEAR, _FAR = 5.0, 8.0  # posterior standard deviations
_DISTINCT = 0.2  # the share of a row's variance that the faces before it must leave unexplained


@dataclass(frozen=True)
class Bend:
    """The `direction` of a shift among the global coordinates, and the `width` over which it sets in."""

    direction: np.ndarray
    width: float
    near: bool
    guarded: np.ndarray | None = None  # near η = 0, the rows that the shift answers for


def prior_bends(posterior: LogPosterior, mode: Local, precision: np.ndarray) -> list[Bend]:
    """One for each of the priors' walls, along which its functional rises by 1."""
    bends = []
    for wall in posterior.priors.walls:
        direction = np.eye(1, posterior.layout.n_global, wall.index)[0] / wall.functional[wall.index]
        width = _width(direction, precision) if wall.index < len(precision) else 0.3
        value = wall.functional @ mode.x[: len(direction)]
        bends.append(Bend(direction, width, min(value - wall.lower, wall.upper - value) < _NEAR * width))
    return bends


def near_faces(posterior: LogPosterior, mode: Local) -> tuple[np.ndarray, np.ndarray] | None:
    """The rows whose predictor is near 0, nearest first and without near copies, as functionals and offsets."""
    location = posterior.problem.whole.parts[0]
    covariance = posterior.covariance_columns(mode)[location.where, location.where]
    eta, variances = posterior.likelihood.location(mode.x), _variances(location.columns, covariance)
    gaps = eta / np.sqrt(variances)
    rows = np.flatnonzero(gaps < _NEAR)
    rows, faces = rows[np.argsort(gaps[rows])], []
    while len(rows):
        faces.append(rows[0])
        pull = covariance @ location.columns[:, rows[0]]
        covariance = covariance - np.outer(pull, pull) / (pull @ location.columns[:, rows[0]])
        rows = rows[_variances(location.columns[:, rows], covariance) > _DISTINCT * variances[rows]]
    functionals = np.zeros((len(faces), posterior.layout.n_global))
    functionals[:, location.where] = location.columns[:, faces].T
    return (functionals, eta[faces] - functionals @ mode.x[: functionals.shape[1]]) if faces else None


def floor_bend(posterior: LogPosterior, mode: Local, covariance: np.ndarray, precision: np.ndarray) -> Bend:
    """The shift that keeps `mu`'s predictor positive.

    The intercept alone would do, but some rows near 0 may be far less well determined than others, and lifting
    all alike then makes a stiff wall. So the direction lifts each of the near faces by about its own spread.
    """
    location, count = posterior.problem.whole.parts[0], posterior.layout.n_global
    rising = posterior.problem.rising()[:count]
    if posterior.faces is None:
        return Bend(rising, _width(rising, precision), False)
    functionals, offsets = posterior.faces
    push = (1 / (functionals @ mode.x[:count] + offsets)) @ functionals
    lean = np.zeros(count)
    lean[location.where] = covariance[location.where, location.where] @ push[location.where]
    lean[[wall.index for wall in posterior.priors.walls]] = 0
    lean *= _width(lean, precision) if lean.any() else 0
    # Rows far from 0 may fall with it. The sampler would take one that got there for a divergence.
    errors = np.sqrt(_variances(location.columns, covariance[location.where, location.where]))
    guarded = np.flatnonzero((posterior.likelihood.location(mode.x) < _FAR * errors) | bool(posterior.layout.terms))
    columns = location.columns[:, guarded]
    needed = np.max(-(lean[location.where] @ columns) / (rising[location.where] @ columns), initial=0)
    direction = lean + (needed + 0.25 * _width(rising, precision)) * rising
    return Bend(direction, _width(direction, precision), True, guarded)


def _variances(columns: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.maximum(np.einsum("ij,ij->j", covariance @ columns, columns), 1e-300)


def _width(direction: np.ndarray, precision: np.ndarray) -> float:
    """The posterior's standard deviation along a direction, with all else held."""
    along = direction[: len(precision)]
    return float(along @ precision @ along) ** -0.5
