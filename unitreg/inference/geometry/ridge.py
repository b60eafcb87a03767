"""Straighten a ridge: a direction in which the posterior is long, curved or far from normal.

WIG's gamma moves the mean and the variance, and the intercept and lam can undo nearly all of that. An inverse
Gaussian likelihood levels off as the mean of a small group grows, so only the prior ends that direction. No
linear whitening fits either. This follows the ridge by conditional modes, and lays a coordinate along it that
is about standard normal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from unitreg.inference.optimise.mode import LogPosterior
from unitreg.inference.optimise.newton import Local

_KNOTS = np.linspace(-3.75, 3.75, 31)
_DEPTH = 11.0  # how far the log posterior falls before the walk ends
_MOST_STEPS = 40


@dataclass(frozen=True)
class Ridge:
    """The move from the mode, a broken line with rounded corners: origin + s direction + bends @ ramp(s − knots)."""

    entry: int
    origin: np.ndarray
    direction: np.ndarray
    bends: np.ndarray

    knots = _KNOTS[1:-1]
    rounding = 0.5 * (_KNOTS[1] - _KNOTS[0])

    def at(self, positions: np.ndarray) -> np.ndarray:
        """Points of the broken line, with sharp corners."""
        ramps = np.maximum(positions[:, None] - self.knots, 0)
        return self.origin + positions[:, None] * self.direction + ramps @ self.bends.T


def trace_ridge(posterior: LogPosterior, mode: Local, entry: int, held: Sequence[int]) -> Ridge | None:
    """The ridge along which `entry` varies while the entries `held` do not, or None if it cannot be followed."""
    from scipy.interpolate import CubicSpline, PchipInterpolator

    down, up = (_walk(posterior, mode, entry, held, side) for side in (-1, 1))
    path = [*reversed(down), (mode.x, float(mode.value)), *up]
    points = np.array([(x - mode.x)[: posterior.layout.n_global] for x, _ in path])
    heights = np.array([height for _, height in path])
    if not (heights.max() - heights[[0, -1]] > 3).all() or not np.isfinite(points).all():
        return None
    # Where the posterior is narrower than rounding, a step can leave the entry where it was.
    if not (np.diff(points[:, entry]) > 1e-9 * np.ptp(points[:, entry])).all():
        return None
    grid = np.interp(np.linspace(0, len(path) - 1, 16 * len(path)), np.arange(len(path)), points[:, entry])
    density = np.exp(PchipInterpolator(points[:, entry], heights - heights.max())(grid))
    cumulative = np.append(0, np.cumsum((density[1:] + density[:-1]) * np.diff(grid)))
    line = CubicSpline(points[:, entry], points)(np.interp(ndtr(_KNOTS), cumulative / cumulative[-1], grid))
    line[:, list(held)] = 0  # exactly, or the Jacobian would not be triangular
    slopes = np.diff(line, axis=0) / np.diff(_KNOTS)[:, None]
    if not (slopes[:, entry] > 0).all():
        return None
    return Ridge(entry, line[0] - _KNOTS[0] * slopes[0], slopes[0], np.diff(slopes, axis=0).T)


def _walk(
    posterior: LogPosterior, mode: Local, entry: int, held: Sequence[int], side: int
) -> list[tuple[np.ndarray, float]]:
    """Conditional modes and their heights, on one side of the mode."""
    from scipy import sparse

    every = sparse.eye_array(len(mode.x), format="csc") if posterior.layout.terms else np.eye(len(mode.x))
    pinned = [*held, entry]
    basis = every[:, np.delete(np.arange(len(mode.x)), pinned)]
    here, x, length, path = mode, mode.x, np.inf, []
    for _ in range(_MOST_STEPS):
        columns = posterior.covariance_columns(here)[:, pinned]
        precision = np.linalg.pinv(columns[pinned], hermitian=True)[:, -1]
        length = min(1.2 / np.sqrt(precision[-1]), 1.5 * length, 1.4)
        stride = side * length * (columns @ precision)
        for start in (x + stride, np.where(np.arange(len(x)) == entry, x + stride / 2, here.x)):
            if (summit := posterior.climb(start, 0.5, basis)).converged:
                break
        else:
            break
        here, x = summit.at, summit.at.x + summit.step
        path.append((x, float(here.value + summit.step @ here.gradient / 2)))
        if path[-1][1] < mode.value - _DEPTH:
            break
    return path
