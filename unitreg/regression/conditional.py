"""The response's whole distribution at given linear predictors, in NumPy and in the user's units."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from unitreg.families import NUMPY, Point
from unitreg.regression.likelihood import KINDS, MASSES, Likelihood

_TIED = 1 + 1e-9  # a mass fitted as 30 rows in 100 holds the 0.3-quantile, whichever way it was rounded


class Conditional:
    """The distribution of y given the predictors `eta`, which broadcast against each other and any argument.

    Where the link needs a positive predictor and it is not, the model says nothing: results are NaN.
    """

    def __init__(self, likelihood: Likelihood, eta: Mapping[str, Any]) -> None:
        self.likelihood = likelihood
        self.shape = np.broadcast_shapes(*(np.shape(value) for value in eta.values()))
        self.undefined = np.asarray(eta["mu"] <= 0 if likelihood.link.positive else False)
        self._eta = dict(eta)
        if self.undefined.any():
            self._eta["mu"] = np.where(self.undefined, 1.0, eta["mu"])

    @np.errstate(all="ignore")
    def logpdf(self, y: Any) -> np.ndarray:
        """The log density between the bounds, and the log probability of a point mass at one."""
        inside = self._row("observed", y) - math.log(self.likelihood.width)
        return self._defined(np.where(self._inside(y), inside, self.log_mass(y)))

    def log_mass(self, y: Any) -> np.ndarray:
        """log P(Y = y)."""
        result = np.full(np.shape(y), -np.inf)
        for mass in self.likelihood.masses:
            result = np.where(y == self.likelihood.bounds[MASSES.index(mass)], self._log_shares[mass], result)
        return result

    @np.errstate(all="ignore")
    def logcdf(self, y: Any) -> np.ndarray:
        """log P(Y <= y)."""
        lower, upper = self.likelihood.bounds
        outside = np.where(y >= upper, 0.0, np.where(y == lower, self._log_share("zero"), -np.inf))
        return self._defined(np.where(self._inside(y), np.minimum(self._row("left", y), 0), outside))

    @np.errstate(all="ignore")
    def logccdf(self, y: Any) -> np.ndarray:
        """log P(Y > y)."""
        lower, upper = self.likelihood.bounds
        above_lower = np.logaddexp(self._log_shares["interior"], self._log_share("one"))
        outside = np.where(y >= upper, -np.inf, np.where(y == lower, above_lower, 0.0))
        return self._defined(np.where(self._inside(y), np.minimum(self._row("right", y), 0), outside))

    def pointwise(self, y: np.ndarray, censoring: np.ndarray | None = None) -> np.ndarray:
        """Each row's log-likelihood, unweighted. Rows lie along the last axis."""
        if censoring is None or not censoring.any():
            return self.logpdf(y)
        kinds = self.likelihood.kinds(y, censoring)
        result = np.array(self.logpdf(y))
        for kind, tail in (("left", Conditional.logcdf), ("right", Conditional.logccdf)):
            chosen = kinds == KINDS.index(kind)
            eta = {k: v[..., chosen] if np.shape(v)[-1:] == y.shape else v for k, v in self._eta.items()}
            result[..., chosen] = tail(Conditional(self.likelihood, eta), y[chosen])
        return self._defined(result)

    @np.errstate(all="ignore")
    def icdf(self, q: Any) -> np.ndarray:
        """The smallest y with P(Y <= y) >= q, for q strictly between 0 and 1."""
        lower, upper = self.likelihood.bounds
        interior = np.exp(self._log_shares["interior"])
        at_lower, at_upper = (np.exp(self._log_share(mass)) for mass in MASSES)
        below, above = (q - at_lower) / interior, (1 - q - at_upper) / interior
        low = q <= at_lower * _TIED
        inside = ~low & (1 - q > at_upper * _TIED)
        level = Point.of(NUMPY, np.where(inside, below, 0.5), np.where(inside, above, 0.5))
        unit = self.likelihood.family.icdf(NUMPY, level, *self._arguments, self.likelihood.tau)
        return self._defined(np.where(inside, self._in_units(unit), np.where(low, lower, upper)))

    @np.errstate(all="ignore")
    def mean(self) -> np.ndarray:
        continuous = self.likelihood.family.mean(*self._arguments, self.likelihood.tau)
        unit = np.exp(self._log_shares["interior"]) * continuous + np.exp(self._log_share("one"))
        return self._defined(self.likelihood.bounds[0] + self.likelihood.width * unit)

    @np.errstate(all="ignore")
    def location(self) -> np.ndarray:
        """`mu`, which describes the continuous part alone, in the response's units."""
        return self._defined(self._in_units(self._arguments[0].value))

    @np.errstate(all="ignore")
    def sample(self, rng: np.random.Generator, size: tuple[int, ...] | None = None) -> np.ndarray:
        size = self.shape if size is None else size
        draws = self._in_units(self.likelihood.family.sample(rng, *self._arguments, self.likelihood.tau, size))
        if self.likelihood.masses:
            lower, upper = self.likelihood.bounds
            u = rng.random(size)
            draws = np.where(u < np.exp(self._log_share("zero")), lower, draws)
            draws = np.where(1 - u <= np.exp(self._log_share("one")), upper, draws)
        return self._defined(draws)

    @cached_property
    def _arguments(self) -> tuple[Point, tuple[Point, ...]]:
        return self.likelihood.arguments(NUMPY, self._eta)

    @cached_property
    def _log_shares(self) -> dict[str, Any]:
        return self.likelihood.log_shares(NUMPY, self._eta)

    def _log_share(self, mass: str) -> Any:
        return self._log_shares.get(mass, -np.inf)

    def _inside(self, y: Any) -> Any:
        return (y > self.likelihood.bounds[0]) & (y < self.likelihood.bounds[1])

    def _row(self, kind: str, y: Any) -> np.ndarray:
        harmless = self.likelihood.bounds[0] + self.likelihood.width / 2
        point = Point.of(NUMPY, *self.likelihood.rescale(np.where(self._inside(y), y, harmless)))
        return self.likelihood.row(NUMPY, kind, point, self._eta, self.likelihood.tau)

    def _in_units(self, unit: Any) -> np.ndarray:
        """Rounding must not put a value of the continuous part on a bound."""
        lower, upper = self.likelihood.bounds
        least = max(np.nextafter(lower, upper), lower + self.likelihood.width * np.nextafter(0, 1))
        return np.clip(lower + self.likelihood.width * unit, least, np.nextafter(upper, lower))

    def _defined(self, values: Any) -> np.ndarray:
        if self.undefined.any():
            values = np.where(self.undefined, np.nan, values)
        return np.broadcast_to(values, np.broadcast_shapes(self.shape, np.shape(values)))
