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

from unitreg.compiler.formulas import Inputs, Outputs
from unitreg.families import Namespace
from unitreg.families.namespace import Array
from unitreg.inference.geometry.log_posterior import LogPosterior
from unitreg.inference.optimise.newton import Expansion

_KNOTS, _TRACED = np.linspace(-6.5, 6.5, 49), slice(10, -10)  # those within 3.8 lie on the path
_DEPTH = 9.0  # how far the log posterior falls before the walk ends
_MOST_STEPS, _THIN = 40, 2000  # rows


def ramp(xp: Namespace, variable: Inputs) -> Outputs:
    """A line that starts at a knot, with its corner rounded, and its slope."""
    past = (variable("value") - variable("knot")) / variable("width")
    return Outputs({"height": variable("width") * xp.softplus(past), "slope": xp.expit(past)}, ("value",))


@dataclass(frozen=True)
class BrokenLine:
    """A curve with rounded corners: origin + s direction + ramp(s − knots) @ turns."""

    origin: np.ndarray
    direction: np.ndarray
    turns: np.ndarray
    corners: dict[str, np.ndarray]  # the knots and widths of the ramps

    @classmethod
    def through(cls, positions: np.ndarray, points: np.ndarray) -> "BrokenLine":
        gaps = np.diff(positions)
        slopes = np.diff(points, axis=0) / gaps[:, None]
        corners = {"knot": positions[1:-1], "width": 0.5 * np.minimum(gaps[1:], gaps[:-1])}
        return cls(points[0] - positions[0] * slopes[0], slopes[0], np.diff(slopes, axis=0), corners)

    def at(self, xp: Namespace, position: Array) -> tuple[Array, Array]:
        """The points (..., entries) at some positions, and the slopes there."""
        ramps = ramp(xp, {"value": position[..., None], **self.corners}.__getitem__).results
        straight = self.origin + position[..., None] * self.direction
        return straight + ramps["height"] @ self.turns, self.direction + ramps["slope"] @ self.turns


@dataclass(frozen=True)
class Ridge:
    """The move from the mode as a function of a standard normal position, along which `entry` rises."""

    entry: int
    line: BrokenLine


def trace_ridge(posterior: LogPosterior, mode: Expansion, entry: int, held: Sequence[int]) -> Ridge | None:
    """The ridge along which `entry` varies while the entries `held` do not, or None if it cannot be followed."""
    down, up = (_walk(posterior, mode, entry, held, side) for side in (-1, 1))
    path = [*reversed(down), (mode.x, float(mode.value)), *up]
    points = np.array([(x - mode.x)[: posterior.layout.n_global] for x, _ in path])
    points[:, list(held)] = 0  # exactly, or the Jacobian would not be triangular
    return normal_ridge(entry, points, np.array([height for _, height in path]), posterior.problem.whole.rows > _THIN)


def normal_ridge(entry: int, points: np.ndarray, heights: np.ndarray, thin: bool = False) -> Ridge | None:
    """The ridge through `points`, at which the log density of `entry` has these `heights`."""
    from scipy.interpolate import CubicSpline, PchipInterpolator

    if not (heights.max() - heights[[0, -1]] > 3).all() or not np.isfinite(points).all():
        return None
    # Where the posterior is narrower than rounding, a step can leave the entry where it was.
    if not (np.diff(points[:, entry]) > 1e-9 * np.ptp(points[:, entry])).all():
        return None
    grid = np.interp(np.linspace(0, len(points) - 1, 16 * len(points)), np.arange(len(points)), points[:, entry])
    density = np.exp(PchipInterpolator(points[:, entry], heights - heights.max())(grid))
    cumulative = np.append(0, np.cumsum((density[1:] + density[:-1]) * np.diff(grid)))
    traced = CubicSpline(points[:, entry], points)(np.interp(ndtr(_KNOTS[_TRACED]), cumulative / cumulative[-1], grid))
    if not (np.diff(traced[:, entry]) > 0).all():
        return None
    if not thin:
        return Ridge(entry, BrokenLine.through(_KNOTS[_TRACED], traced))
    # On many rows a ridge is so thin that a long step past its end would diverge, unless the line bends on with it.
    steps = np.arange(1, _TRACED.start + 1)
    below, above = (end[entry] + steps * (end - inner)[entry] for end, inner in (traced[:2], traced[:-3:-1]))
    cubic = np.linalg.lstsq(_powers(points[:, entry]), points)[0]
    below, above = (
        np.where(np.arange(len(end)) == entry, beyond[:, None], end + (_powers(beyond) - _powers(end[[entry]])) @ cubic)
        for end, beyond in ((traced[0], below), (traced[-1], above))
    )
    return Ridge(entry, BrokenLine.through(_KNOTS, np.vstack([below[::-1], traced, above])))


def _powers(moves: np.ndarray) -> np.ndarray:
    """On a scale that ends where the likelihood levels off."""
    return np.vander(np.tanh(moves / 2), 4)


def _walk(
    posterior: LogPosterior, mode: Expansion, entry: int, held: Sequence[int], side: int
) -> list[tuple[np.ndarray, float]]:
    """Conditional modes and their heights, on one side of the mode."""
    from scipy import sparse

    every = sparse.eye_array(len(mode.x), format="csc") if posterior.layout.terms else np.eye(len(mode.x))
    pinned = [*held, entry]
    basis = every[:, np.delete(np.arange(len(mode.x)), pinned)]
    tolerance = np.clip(
        posterior.problem.whole.rows / 20_000, 0.5, 5
    )  # on many rows, the step that is left is nearly exact
    here, x, length, path = mode, mode.x, np.inf, []
    for _ in range(_MOST_STEPS):
        columns = posterior.covariance_columns(here)[:, pinned]
        precision = np.linalg.pinv(columns[pinned], hermitian=True)[:, -1]
        if not precision[-1] > 0:
            break
        length = min((1.75 if posterior.compiled else 1.4) / np.sqrt(precision[-1]), 1.5 * length, 1.8)
        stride = side * length * (columns @ precision)
        for start in (x + stride, np.where(np.arange(len(x)) == entry, x + stride / 2, here.x)):
            if (result := posterior.maximise(start, tolerance, basis)).converged:
                break
        else:
            break
        here, x = result.at, result.at.x + result.step
        path.append((x, float(here.value + result.step @ here.gradient / 2)))
        if path[-1][1] < mode.value - _DEPTH:
            break
    return path
