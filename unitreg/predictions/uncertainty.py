"""How a fit's uncertainty reaches a prediction: through posterior draws, or by the delta method."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from unitreg.inference.outcomes import Optimum
from unitreg.predictions.arguments import median_and_ends
from unitreg.predictions.interpolation import Function, Predictors, interpolate
from unitreg.predictions.observed import is_large, row_weights
from unitreg.predictions.quadrature import Quadrature
from unitreg.predictions.tabulation import tabulated
from unitreg.regression import Regression
from unitreg.regression.design import Design

type Inverse = Callable[[np.ndarray], np.ndarray]

_STEP = 1e-3  # in standard errors
_DRAWS = 4000


@dataclass(frozen=True)
class PosteriorDraws:
    """Medians and equal-tailed intervals of a quantity's draws, which lie along the first axis."""

    values: np.ndarray
    regression: Regression | None = None  # without it, nothing stands in for the draws

    @cached_property
    def quadrature(self) -> Quadrature | None:
        return Quadrature.of(self.regression, self.values) if self.regression else None

    @property
    def many_rows(self) -> bool:
        """Whether shortcuts are allowed, and the fit is large enough for them to be worth a little accuracy."""
        return self.regression is not None and is_large(self.regression.design)

    def for_simulation(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The parameters of `count` simulated data sets."""
        return self.values[np.resize(rng.permutation(len(self.values)), count)]

    def approximate(self, function: Function, eta: Predictors, costly: bool) -> np.ndarray:
        return interpolate(function, eta, len(self.values) // (4 if costly else 40))

    def not_positive(self, eta: np.ndarray) -> np.ndarray:
        """The probability, for each column, that it is at most zero."""
        return np.count_nonzero(eta <= 0, axis=0) / len(eta)

    @np.errstate(invalid="ignore")
    def interval(self, working: np.ndarray, inverse: Inverse, level: float) -> np.ndarray:
        """The estimate, lower and upper end of each column of `inverse(working)`, as `numpy.quantile` gives."""
        positions = (len(working) - 1) * median_and_ends(level)
        ranks = positions.astype(int)
        below, above = inverse(_neighbours(np.array(working.T, order="C"), ranks))
        share = (positions - ranks)[:, None]
        return np.where((share == 0) | (below == above), below, (1 - share) * below + share * above)


class FewDraws(PosteriorDraws):
    """Too few for each row to have an interpolation of its own."""

    def approximate(self, function: Function, eta: Predictors, costly: bool) -> np.ndarray:
        return tabulated(function, eta, costly)


def _neighbours(values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Each row's order statistics at `ranks` (middle, low, high) and at the next ones: (2, 3, rows).

    NumPy selects one rank with vector instructions but several at once without, so the halves go in turn.
    """
    middle, low, high = ranks
    if not low < middle < high < values.shape[1] - 1:
        values.sort(axis=1)
        return values.T[np.minimum([ranks, ranks + 1], values.shape[1] - 1)]
    values.partition(middle, axis=1)
    values[:, :middle].partition(low, axis=1)
    values[:, middle + 1 :].partition(high - middle - 1, axis=1)
    following = (slice(middle + 1, high + 1), slice(low + 1, middle + 1), slice(high + 1, None))
    return np.array([values.T[ranks], [values[:, part].min(axis=1) for part in following]])


@dataclass(frozen=True)
class DeltaMethod:
    """Estimates and intervals from a quantity at the maximum, and a small step each way along each axis.

    Standard errors are widened by sqrt(n / (n - k)) and referred to t on n - k degrees of freedom, which is
    exact for a normal linear model and keeps the coverage in small samples.
    """

    point: np.ndarray
    root: np.ndarray  # of the covariance
    widening: float
    freedom: float

    @classmethod
    def at(cls, design: Design, optimum: Optimum) -> "DeltaMethod":
        n = float(row_weights(design).sum())
        freedom = max(n - len(design.blocks["mu"].labels), 1.0)
        return cls(optimum.values, optimum.root, math.sqrt(max(n / freedom, 1.0)), freedom)

    @cached_property
    def values(self) -> np.ndarray:
        return np.vstack([self.point, self.point + _STEP * self.root.T, self.point - _STEP * self.root.T])

    def normal_draws(self, scale: float = 1.0) -> np.ndarray:
        """The same draws each time from the normal approximation, with its standard errors times `scale`."""
        return self.point + scale * np.random.default_rng(0).standard_normal((_DRAWS, self.root.shape[1])) @ self.root.T

    def for_simulation(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The estimate, for all the simulated data sets."""
        return self.point[None]

    @np.errstate(all="ignore")
    def approximate(self, function: Function, eta: Predictors, costly: bool = False) -> np.ndarray:
        """The tangent plane of `function`, at two evaluations for each predictor, not each parameter."""
        centre = {name: value[:1] for name, value in eta.items()}
        result = function(centre)
        for name, value in eta.items():
            moves = value - value[:1]
            step = np.maximum(np.abs(moves).max(axis=0), 1e-300)
            up, down = function(centre | {name: centre[name] + np.array([step, -step])})
            change = np.where(up == down, 0.0, (up - down) / (2 * step)) * moves
            change[0] = 0.0
            result = result + change
        return result

    @np.errstate(invalid="ignore")
    def standard_error(self, working: np.ndarray) -> np.ndarray:
        up, down = np.split(working[1:], 2)
        return np.linalg.norm(np.where(up == down, 0.0, up - down), axis=0) / (2 * _STEP)

    def multiplier(self, level: float) -> float:
        return float(special.stdtrit(self.freedom, (1 + level) / 2)) * self.widening

    def not_positive(self, eta: np.ndarray) -> np.ndarray:
        """1 for each column that is at most zero at the maximum, and otherwise 0."""
        return (eta[0] <= 0).astype(float)

    @np.errstate(invalid="ignore")
    def interval(self, working: np.ndarray, inverse: Inverse, level: float) -> np.ndarray:
        """The estimate, lower and upper end of each column of `inverse(working)`."""
        half = self.multiplier(level) * self.standard_error(working)
        return inverse(np.array([working[0], working[0] - half, working[0] + half]))


type Uncertainty = PosteriorDraws | DeltaMethod
