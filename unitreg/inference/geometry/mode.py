"""The posterior's mode in the coefficients and effects, at plausible spreads for the terms."""

from typing import NamedTuple

import numpy as np

from unitreg.errors import ModelError
from unitreg.families import NUMPY
from unitreg.inference.geometry.funnel import Funnel, find_funnel
from unitreg.inference.optimise.log_likelihood import LogLikelihood
from unitreg.inference.optimise.newton import DenseOrSparse, Expansion, NewtonResult, inverse_root, newton, solve_sparse
from unitreg.inference.optimise.start import starting_point
from unitreg.inference.prior_density import PriorDensity
from unitreg.inference.problem import Problem
from unitreg.regression import RandomEffects

_SPREAD_ROUNDS = 5
TOO_NARROW = (
    "That happens where the terms can fit some rows exactly, as with tied responses, weights on few rows or a nearly "
    "constant response; where a response is far beyond the family's tail; or where a prior rules out the data. "
    "Use fewer terms, above all in the shape's formula, or another family or link."
)


class ActiveRows(NamedTuple):
    """Rows whose predictor is near 0. It is `functionals` @ x + `offsets`."""

    rows: np.ndarray
    functionals: np.ndarray
    offsets: np.ndarray


class LogPosterior:
    """The log posterior for Newton's method, which leaves the terms' spreads where they are.

    Log barriers keep the mode inside the support, about a posterior standard deviation from any constraint that binds.
    A funnel's volume keeps it out of the neck.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.layout = problem, problem.layout
        self.likelihood, self.priors = LogLikelihood(problem), PriorDensity(problem)
        self.active: ActiveRows | None = None
        self.funnel: Funnel | None = None
        self._pull = np.zeros(self.layout.size)  # the prior on the smallest predictor, as a linear term

    def __call__(self, x: np.ndarray) -> Expansion:
        count = self.layout.n_fixed
        # The barrier for η > 0 counts once, on the active rows if known. A gamma prior on the least η adds to it.
        power = self.priors.on_smallest.arguments.get("alpha", 1) - 1 if self.priors.on_smallest else 0
        data = self.likelihood(x, barrier=max((self.active is None) + power, 0.3))
        prior = self.priors.of_coefficients(x[:count], None if self.active is None else self.active[1:])
        value, gradient = data.value + prior.value - self._pull @ x, data.gradient - self._pull
        gradient[:count] += prior.gradient
        if self.funnel:
            volume, slope = self.funnel.log_volume(x)
            value, gradient = value + volume, gradient + slope
        if not self.layout.terms:
            return Expansion(x, value, gradient, data.curvature + prior.curvature)
        from scipy import sparse

        precisions = self.precisions(x)
        pull = precisions * x
        pull[: self.layout.n_global] = 0
        curvature = sparse.block_diag([prior.curvature, sparse.diags_array(precisions[count:])], format="csc")
        return Expansion(x, value - pull @ x / 2, gradient - pull, data.curvature + curvature)

    def precisions(self, x: np.ndarray) -> np.ndarray:
        """Each effect's prior precision, taking correlations as 0; and 1 for the other entries."""
        found = np.ones(len(x))
        for term in self.layout.terms:
            found[term.coefficients] = np.exp(-_log_variances(term, x))
        return found

    def maximise(self, start: np.ndarray, tolerance: float, basis: DenseOrSparse | None = None) -> NewtonResult:
        if prior := self.priors.on_smallest:  # without it, WIG's ridge would run on to where mu is 0
            rate, smallest = (
                prior.arguments.get("lam") or prior.arguments["beta"],
                self.likelihood.location(start).argmin(),
            )
            self._pull[self.layout.fixed["mu"]] = rate * self.problem.whole.columns[:, smallest]
        return newton(self, start, tolerance=tolerance, basis=basis, limited=slice(self.layout.n_fixed), iterations=100)

    def set_active(self, rows: np.ndarray, x: np.ndarray) -> None:
        functionals = np.zeros((len(rows), self.layout.n_global))
        functionals[:, self.layout.fixed["mu"]] = self.problem.whole.columns[:, rows].T
        offsets = self.likelihood.location(x)[rows] - functionals @ x[: self.layout.n_global]
        self.active = ActiveRows(rows, functionals, offsets)

    def set_funnel(self, x: np.ndarray) -> None:
        whitening = self.priors.rough_whitening[:, self.layout.fixed["mu"]]
        vague = np.eye(whitening.shape[1]) / 1e4  # stands for the priors that have no sigma
        self.funnel = find_funnel(self.problem, x, whitening.T @ whitening + vague)

    def covariance_columns(self, at: Expansion) -> np.ndarray:
        """The coefficients' columns of the inverse curvature."""
        if self.layout.terms:
            return solve_sparse(at.curvature, np.eye(self.layout.size, self.layout.n_fixed))
        root = inverse_root(at.curvature)
        return root @ root.T


def find_mode(posterior: LogPosterior) -> Expansion:
    layout, regression = posterior.layout, posterior.problem.regression
    for every_row in (False, True):
        start = starting_point(posterior.problem, posterior.priors.inside_support, every_row)
        for row in (row for row in layout.reported if row.role == "sd"):
            widening = regression.spread / regression.scalings["mu"].unit if row.predictor == "mu" else 1.0
            start[row.index] = np.log(0.5 * regression.priors[row.label].prior.arguments.get("sigma", 1.0) / widening)
        posterior.set_funnel(start)
        result = _with_terms(posterior, start) if layout.terms else posterior.maximise(start, 1e-3)
        if posterior.funnel and np.isfinite(result.at.value):  # the rows' shapes are now known better
            posterior.set_funnel(result.at.x)
            result = posterior.maximise(result.at.x, 1e-3)
        if result.converged:
            break
    if not np.isfinite(result.at.value):
        raise ModelError(f"No parameter values were found at which every row has a positive density. {TOO_NARROW}")
    return result.at


def _with_terms(posterior: LogPosterior, x: np.ndarray) -> NewtonResult:
    """Alternate between the effects and their spreads, much as a mean-field approximation would."""
    at = posterior(x)
    for remaining in reversed(range(_SPREAD_ROUNDS)):
        variances = 1 / np.fmax(at.curvature.diagonal(), posterior.precisions(at.x))
        variances[: posterior.layout.n_global] = 0
        posterior.likelihood.average_over(x, variances)
        result = posterior.maximise(x, 1.0 if remaining else 1e-2)
        at = result.at
        if not np.isfinite(at.value):
            break
        x = _with_new_spreads(posterior, at)
    return result


def _with_new_spreads(posterior: LogPosterior, at: Expansion) -> np.ndarray:
    """A Fellner-Schall step, damped so that no spread collapses. The sampler needs only their rough size."""
    x = at.x.copy()
    squares, shares = x**2 * posterior.precisions(x), _shares_determined(posterior, at)
    for term in posterior.layout.terms:
        loadings = _loadings(term, at.x)
        up, down = np.maximum(loadings, 0), np.maximum(-loadings, 0)
        seen, expected = squares[term.coefficients], shares[term.coefficients]
        x[term.log_sds] += 0.5 * np.log((up @ seen + down @ expected + 0.5) / (up @ expected + down @ seen + 0.5))
    return x


def determined(posterior: LogPosterior, at: Expansion, term: RandomEffects) -> np.ndarray:
    """For each of a term's standard deviations, roughly how many of its effects the data determine."""
    return np.abs(_loadings(term, at.x)) @ _shares_determined(posterior, at)[term.coefficients]


def _shares_determined(posterior: LogPosterior, at: Expansion) -> np.ndarray:
    prior = posterior.precisions(at.x)
    return 1 - prior / np.maximum(at.curvature.diagonal(), prior)


def _log_variances(term: RandomEffects, x: np.ndarray) -> np.ndarray:
    """The prior's, of each effect at each level."""
    variances = (sum(entry**2 for entry in row) * np.ones(len(term.levels)) for row in term.factor(NUMPY, x))
    return np.log(np.concatenate(list(variances), axis=-1))


def _loadings(term: RandomEffects, x: np.ndarray) -> np.ndarray:
    """How far each effect's log spread follows each log standard deviation: in a group term, 1 or 0."""
    steps = 0.01 * np.eye(term.correlations.stop)[term.log_sds]
    at = x[: term.correlations.stop]
    return (_log_variances(term, at + steps) - _log_variances(term, at)) / 0.02
