"""The response's whole distribution at given linear predictors, in NumPy and in the user's units."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from unitreg.families import NUMPY, Point
from unitreg.regression.likelihood import MASSES, Law, Likelihood
from unitreg.regression.observation import LEFT, OBSERVATIONS, RIGHT, Observation, kinds, log_likelihood

type Values = np.ndarray | float

_TIED = 1 + 1e-9  # a mass fitted as 30 rows in 100 holds the 0.3-quantile, whichever way it was rounded


class Conditional:
    """The distribution of y given the predictors `eta`, which broadcast against each other and any argument.

    Where the link needs a positive predictor and it is not, the model says nothing: results are NaN.
    """

    def __init__(self, likelihood: Likelihood, eta: Mapping[str, np.ndarray]) -> None:
        self.likelihood = likelihood
        self.shape = np.broadcast_shapes(*(np.shape(value) for value in eta.values()))
        self.undefined = np.asarray(eta["mu"] <= 0 if likelihood.link.positive else False)
        self._eta = dict(eta)
        if self.undefined.any():
            self._eta["mu"] = np.where(self.undefined, 1.0, eta["mu"])
        self._law = Law(NUMPY, likelihood, self._eta, likelihood.tau)

    @np.errstate(all="ignore")
    def logpdf(self, y: Values) -> np.ndarray:
        """The log density between the bounds, and the log probability of a point mass at one."""
        return self._defined(log_likelihood(self._law, y))

    def log_mass(self, y: Values) -> np.ndarray:
        """log P(Y = y)."""
        result = np.full(np.shape(y), -np.inf)
        for mass in self.likelihood.masses:
            result = np.where(y == self.likelihood.bound(mass), self._law.log_shares[mass], result)
        return result

    @np.errstate(all="ignore")
    def logcdf(self, y: Values) -> np.ndarray:
        """log P(Y <= y)."""
        lower, upper = self.likelihood.bounds
        outside = np.where(y >= upper, 0.0, np.where(y == lower, self._log_share("zero"), -np.inf))
        return self._defined(np.where(self.likelihood.inside(y), np.minimum(self._tail(LEFT, y), 0), outside))

    @np.errstate(all="ignore")
    def logccdf(self, y: Values) -> np.ndarray:
        """log P(Y > y)."""
        lower, upper = self.likelihood.bounds
        above_lower = np.minimum(np.logaddexp(self._law.log_shares["interior"], self._log_share("one")), 0)
        outside = np.where(y >= upper, -np.inf, np.where(y == lower, above_lower, 0.0))
        return self._defined(np.where(self.likelihood.inside(y), np.minimum(self._tail(RIGHT, y), 0), outside))

    @np.errstate(all="ignore")
    def pointwise(self, y: np.ndarray, censoring: np.ndarray | None = None) -> np.ndarray:
        """Each row's log-likelihood, unweighted. Rows lie along the last axis."""
        if censoring is None or not censoring.any():
            return self.logpdf(y)
        likelihood, found = self.likelihood, kinds(self.likelihood, y, censoring)
        result = np.empty(np.broadcast_shapes(self.shape, y.shape))
        for kind in np.unique(found):  # tails are slow, so each is computed on its own rows alone
            rows, observation = found == kind, OBSERVATIONS[kind]
            eta = {k: v[..., rows] if np.shape(v)[-1:] == y.shape else v for k, v in self._eta.items()}
            own = observation.log_likelihood(replace(self._law, eta=eta), likelihood.point(NUMPY, y[rows]))
            result[..., rows] = own + observation.log_jacobian(likelihood)
        return self._defined(result)

    @np.errstate(all="ignore")
    def icdf(self, q: Values) -> np.ndarray:
        """The smallest y with P(Y <= y) >= q, for q strictly between 0 and 1."""
        lower, upper = self.likelihood.bounds
        interior = np.exp(self._law.log_shares["interior"])
        at_lower, at_upper = (np.exp(self._log_share(mass)) for mass in MASSES)
        below, above = (q - at_lower) / interior, (1 - q - at_upper) / interior
        low = q <= at_lower * _TIED
        inside = ~low & (1 - q > at_upper * _TIED)
        level = Point.of(NUMPY, np.where(inside, below, 0.5), np.where(inside, above, 0.5))
        unit = self.likelihood.family.icdf(NUMPY, level, *self._law.arguments, self.likelihood.tau)
        return self._defined(np.where(inside, self.likelihood.in_units(NUMPY, unit), np.where(low, lower, upper)))

    @np.errstate(all="ignore")
    def mean(self) -> np.ndarray:
        continuous = self.likelihood.family.mean(*self._law.arguments, self.likelihood.tau)
        unit = np.exp(self._law.log_shares["interior"]) * continuous + np.exp(self._log_share("one"))
        return self._defined(self.likelihood.bounds[0] + self.likelihood.width * unit)

    @np.errstate(all="ignore")
    def location(self) -> np.ndarray:
        """`mu`, which describes the continuous part alone, in the response's units."""
        return self._defined(self.likelihood.in_units(NUMPY, self._law.arguments[0].value))

    @np.errstate(all="ignore")
    def sample(self, rng: np.random.Generator, size: tuple[int, ...] | None = None) -> np.ndarray:
        size = self.shape if size is None else size
        draws = self.likelihood.in_units(
            NUMPY, self.likelihood.family.sample(rng, *self._law.arguments, self.likelihood.tau, size)
        )
        return self._defined(self._law.with_masses(draws, rng.random(size)) if self.likelihood.masses else draws)

    def _log_share(self, mass: str) -> Values:
        return self._law.log_shares.get(mass, -np.inf)

    def _tail(self, side: Observation, y: Values) -> np.ndarray:
        return side.log_likelihood(self._law, self.likelihood.point(NUMPY, y))

    def _defined(self, values: Values) -> np.ndarray:
        if self.undefined.any():
            values = np.where(self.undefined, np.nan, values)
        return np.broadcast_to(values, np.broadcast_shapes(self.shape, np.shape(values)))
