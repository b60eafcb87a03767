"""How the sampler's coordinates bend at the edges of the support: a prior's bounds, and η = 0.

As a wall of -inf an edge ruins NUTS. Instead, a point that would come near or cross it is shifted back along
one direction, by an amount that fades to nothing a few widths inside.
"""

from dataclasses import dataclass

import numpy as np

from unitreg.inference.mode import LogPosterior
from unitreg.inference.newton import Local

_NEAR = 5.0  # posterior standard deviations


@dataclass(frozen=True)
class Bend:
    """The `direction` of a shift among the global coordinates, and the `width` over which it sets in."""

    direction: np.ndarray
    width: float
    near: bool


def prior_bends(posterior: LogPosterior, mode: Local, precision: np.ndarray) -> list[Bend]:
    """One for each of the priors' walls, along which its functional rises by 1."""
    bends = []
    for wall in posterior.priors.walls:
        direction = np.eye(1, posterior.layout.n_global, wall.index)[0] / wall.functional[wall.index]
        width = _width(direction, precision) if wall.index < len(precision) else 0.3
        value = wall.functional @ mode.x[: len(direction)]
        bends.append(Bend(direction, width, min(value - wall.lower, wall.upper - value) < _NEAR * width))
    return bends


def floor_bend(posterior: LogPosterior, mode: Local, covariance: np.ndarray, precision: np.ndarray) -> Bend:
    """The shift that keeps `mu`'s predictor positive. Its direction raises the predictor on every row.

    The intercept alone would do, but where a few rows near 0 are poorly determined, lifting all the rest with
    them makes a stiff wall. So the direction leans to the way that the posterior itself raises those rows.
    """
    location = posterior.problem.whole.parts[0]
    rising = posterior.problem.rising()[: posterior.layout.n_global]
    columns, own = location.columns, covariance[location.where, location.where]
    errors = np.sqrt(np.maximum(np.einsum("ij,ij->j", own @ columns, columns), 1e-300))
    gaps = posterior.likelihood.location(mode.x) / errors
    if gaps.min() > _NEAR:
        return Bend(rising, _width(rising, precision), False)
    lean = np.zeros(len(rising))
    lean[location.where] = own @ (columns @ ((gaps.min() / gaps) ** 4 / errors))
    lean[[wall.index for wall in posterior.priors.walls]] = 0
    lean *= _width(lean, precision) if lean.any() else 0
    needed = np.max(-(lean[location.where] @ columns) / (rising[location.where] @ columns), initial=0)
    direction = lean + (needed + 0.5 * _width(rising, precision)) * rising
    return Bend(direction, _width(direction, precision), True)


def _width(direction: np.ndarray, precision: np.ndarray) -> float:
    """The posterior's standard deviation along a direction, with all else held."""
    along = direction[: len(precision)]
    return float(along @ precision @ along) ** -0.5
