"""Profile likelihoods of one entry of the flat vector, and the intervals that they give."""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtri

from unitreg.inference.optimise.log_likelihood import LogLikelihood
from unitreg.inference.optimise.mle import best_ascent, complement_basis
from unitreg.inference.optimise.newton import solve
from unitreg.inference.outcomes import Optimum
from unitreg.inference.problem import Problem
from unitreg.regression import Regression

_FARTHEST = 45.0  # standardised units; a profile that has not fallen by then never will
_MOST_STAGES = 10


class _Profile:
    """The greatest log-likelihood at each value of an entry, approached from the nearest value already done."""

    def __init__(self, regression: Regression, optimum: Optimum, index: int) -> None:
        self.problem = Problem(regression)
        self.objective = LogLikelihood(self.problem)
        self.functional = self.problem.to_raw[index]
        self.unit = float(np.linalg.norm(self.functional))
        self.basis = complement_basis(self.functional[None])
        self.done = {float(optimum.values[index]): self.problem.standardised(optimum.values)}

    def __call__(self, target: float) -> float:
        for _ in range(_MOST_STAGES):
            nearest = min(self.done, key=lambda value: abs(value - target))
            stage, start = self._towards(nearest, target)
            result, _ = best_ascent(self.objective, start, self.basis)
            if not np.isfinite(result.at.value):
                break
            self.done[stage] = result.at.x
            if stage == target:
                return float(result.at.value) + self.problem.log_jacobian
        return -np.inf

    def _towards(self, known: float, target: float) -> tuple[float, np.ndarray]:
        """The value nearest `target`, and a start for it, that is not far down a steep side of the likelihood."""
        here, straight = self.objective(self.done[known]), self.functional / self.unit**2
        # The other coefficients follow as the curvature says, unless straight ahead is better.
        across = self.basis.T @ here.curvature
        ways = straight - self.basis @ solve(across @ self.basis, across @ straight), straight
        for halvings in range(_MOST_STAGES):
            stage = known + (target - known) / 2**halvings if halvings else target
            starts = (self.objective(self._lifted(here.x + (stage - known) * way)) for way in ways)
            start = max(starts, key=lambda at: float(at.value))
            if self.objective.positive or start.value > here.value - 1e6 * self.problem.whole.rows:
                break
        return stage, start.x

    def _lifted(self, x: np.ndarray) -> np.ndarray:
        """`x`, moved within the profile's plane to where a link that needs it has a positive predictor."""
        if not self.objective.positive or not self.objective.location(x).min() <= 0:  # NaN cannot be lifted
            return x
        from scipy.optimize import linprog

        rows, unit = self.problem.whole, self.problem.regression.scalings["mu"].unit
        columns, where = rows.columns.T / unit, rows.parts[0].where
        room = columns @ x[where] + rows.offset("mu") / unit
        moves = columns @ self.basis[where]
        costs, limits = np.ones(2 * moves.shape[1]), -np.hstack([moves, -moves])
        found = linprog(costs, limits, room - 1e-4)  # the least move that leaves some room on every row
        return x + self.basis @ np.subtract(*np.split(found.x, 2)) if found.success else x


def profile_loglik(regression: Regression, optimum: Optimum, index: int, points: Iterable[float]) -> np.ndarray:
    """The profile log-likelihood of entry `index` at `points`, on the link scale."""
    profile, points = _Profile(regression, optimum, index), [float(point) for point in points]
    found = {point: profile(point) for point in sorted(points, key=lambda p: abs(p - optimum.values[index]))}
    return np.array([found[point] for point in points])


def profile_interval(regression: Regression, optimum: Optimum, index: int, level: float) -> tuple[float, float]:
    """The values of entry `index` that a likelihood-ratio test at `level` keeps. An end may be infinite."""
    from scipy.optimize import brentq

    if optimum.problems:
        return np.nan, np.nan
    profile, z = _Profile(regression, optimum, index), ndtri((1 + level) / 2)
    centre, error = float(optimum.values[index]), optimum.standard_errors[index]
    # Near-collinear columns give wide but ordinary intervals. A weak shape's error says nothing of its range.
    regular = error > profile.unit and index not in profile.problem.weak_entries()
    scale = error if regular else profile.unit

    def excess(value: float) -> float:
        """Nearly linear in `value`, which suits the root-finder."""
        return np.sqrt(np.clip(2 * (optimum.loglik - profile(value)), 0, 1e4)) - z

    def end(side: int) -> float:
        if optimum.limits.get(index) == side * np.inf:
            return side * np.inf
        inner, stride = centre, min(1.2 * z * error, scale) if error > 0 else 0.1 * profile.unit
        while abs(inner - centre) < _FARTHEST * scale + abs(centre):
            if excess(outer := inner + side * stride) > 0:
                return brentq(excess, inner, outer, xtol=1e-7 * stride) if excess(inner) <= 0 else np.nan
            inner, stride = outer, min(2 * stride, 4 * scale + abs(centre) / 4)
        return side * np.inf

    return end(-1), end(1)
