"""The posterior's mode in the coefficients and effects, at plausible spreads for the terms."""

from typing import Any

import numpy as np

from unitreg.errors import ModelError
from unitreg.inference.geometry.funnel import Funnel, find_funnel
from unitreg.inference.optimise.newton import Local, Summit, climb, inverse_root, solve_sparse
from unitreg.inference.optimise.start import starting_point
from unitreg.inference.optimise.surface import Surface
from unitreg.inference.prior_density import PriorDensity
from unitreg.inference.problem import Problem
from unitreg.regression import Term

_SPREAD_ROUNDS = 5
TOO_NARROW = (
    "That happens where the terms can fit some rows exactly, as with tied responses, weights on few rows or a nearly "
    "constant response; where a response is far beyond the family's tail; or where a prior rules out the data. "
    "Use fewer terms, above all in the shape's formula, or another family or link."
)


class LogPosterior:
    """The log posterior for Newton's method, which leaves the terms' spreads where they are.

    Log barriers keep the mode inside the support, about a posterior standard deviation from any wall that binds.
    A funnel's volume keeps it out of the neck.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.layout = problem, problem.layout
        self.likelihood, self.priors = Surface(problem), PriorDensity(problem)
        self.faces: tuple[np.ndarray, np.ndarray] | None = None  # rows near η = 0, as columns and offsets
        self.funnel: Funnel | None = None

    def __call__(self, x: np.ndarray) -> Local:
        count = self.layout.n_fixed
        # The wall at η = 0 counts once, on its faces if they are known, and a prior on the least predictor once more.
        data = self.likelihood(x, barrier=max((self.faces is None) + (self.priors.on_minimum is not None), 0.3))
        prior = self.priors.of_coefficients(x[:count], self.faces)
        value, gradient = data.value + prior.value, data.gradient
        gradient[:count] += prior.gradient
        if self.funnel:
            volume, slope = self.funnel.log_volume(x)
            value, gradient = value + volume, gradient + slope
        if not self.layout.terms:
            return Local(x, value, gradient, data.curvature + prior.curvature)
        from scipy import sparse

        precisions = self.precisions(x)
        pull = precisions * x
        pull[: self.layout.n_global] = 0
        curvature = sparse.block_diag([prior.curvature, sparse.diags_array(precisions[count:])], format="csc")
        return Local(x, value - pull @ x / 2, gradient - pull, data.curvature + curvature)

    def precisions(self, x: np.ndarray) -> np.ndarray:
        """Each effect's prior precision, taking correlations as 0; and 1 for the other entries."""
        found = np.ones(len(x))
        for term in self.layout.terms:
            found[term.coefficients] = np.repeat(np.exp(-2 * x[term.log_sds]), len(term.levels))
        return found

    def climb(self, start: np.ndarray, tolerance: float, basis: Any = None) -> Summit:
        return climb(self, start, tolerance=tolerance, basis=basis, limited=slice(self.layout.n_fixed), iterations=100)

    def set_funnel(self, x: np.ndarray) -> None:
        whitening = self.priors.whitening[:, self.layout.fixed["mu"]]
        vague = np.eye(whitening.shape[1]) / 1e4  # stands for the priors that are not normal
        self.funnel = find_funnel(self.problem, x, whitening.T @ whitening + vague)

    def covariance_columns(self, at: Local) -> np.ndarray:
        """The coefficients' columns of the inverse curvature."""
        if self.layout.terms:
            return solve_sparse(at.curvature, np.eye(self.layout.size, self.layout.n_fixed))
        root = inverse_root(at.curvature)
        return root @ root.T


def find_mode(posterior: LogPosterior) -> Local:
    layout = posterior.layout
    for every_row in (False, True):
        start = starting_point(posterior.problem, posterior.priors.admit, every_row)
        for placed in posterior.problem.regression.priors.values():
            if placed.on == "positive" and placed.index >= layout.n_fixed:
                start[placed.index] = np.log(0.5 * placed.prior.arguments.get("sigma", 1.0))
        posterior.set_funnel(start)
        summit = _with_terms(posterior, start) if layout.terms else posterior.climb(start, 1e-3)
        if posterior.funnel and np.isfinite(summit.at.value):  # the rows' shapes are now known better
            posterior.set_funnel(summit.at.x)
            summit = posterior.climb(summit.at.x, 1e-3)
        if summit.converged:
            break
    if not np.isfinite(summit.at.value):
        raise ModelError(f"No parameter values were found at which every row has a positive density. {TOO_NARROW}")
    return summit.at


def _with_terms(posterior: LogPosterior, x: np.ndarray) -> Summit:
    """Alternate between the effects and their spreads, much as a mean-field approximation would."""
    at = posterior(x)
    for remaining in reversed(range(_SPREAD_ROUNDS)):
        variances = 1 / np.fmax(at.curvature.diagonal(), posterior.precisions(at.x))
        variances[: posterior.layout.n_global] = 0
        posterior.likelihood.blur(x, variances)
        summit = posterior.climb(x, 1.0 if remaining else 1e-2)
        at = summit.at
        if not np.isfinite(at.value):
            break
        x = _with_new_spreads(posterior, at)
    return summit


def _with_new_spreads(posterior: LogPosterior, at: Local) -> np.ndarray:
    """A Fellner-Schall step, damped so that no spread collapses. The sampler needs only their rough size."""
    x = at.x.copy()
    for term in posterior.layout.terms:
        squares = np.square(term.by_level(x)).sum(axis=-1)
        previous = np.exp(2 * x[term.log_sds])
        x[term.log_sds] = 0.5 * np.log((squares + 0.5 * previous) / (determined(posterior, at, term) + 0.5))
    return x


def determined(posterior: LogPosterior, at: Local, term: Term) -> np.ndarray:
    """For each of a term's effects, roughly how many of its levels the data determine rather than the prior."""
    prior = posterior.precisions(at.x)
    return term.by_level(1 - prior / np.maximum(at.curvature.diagonal(), prior)).sum(axis=-1)
