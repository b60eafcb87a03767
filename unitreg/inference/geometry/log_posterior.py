"""The log posterior with its curvature, for Newton's method."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unitreg.families import NUMPY
from unitreg.inference.geometry.funnel import Funnel, find_funnel
from unitreg.inference.geometry.rows import CompiledRows
from unitreg.inference.optimise.log_likelihood import LogLikelihood
from unitreg.inference.optimise.newton import DenseOrSparse, Expansion, NewtonResult, inverse_root, newton, solve_sparse
from unitreg.inference.prior_density import PriorDensity
from unitreg.inference.problem import Problem
from unitreg.regression import RandomEffects
from unitreg.terms.structure import standardised

if TYPE_CHECKING:
    from scipy.sparse import csc_array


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
        self.rows = CompiledRows(problem)
        self.compiled = False  # whether those serve here too, which they can far from η = 0 alone
        self.active: ActiveRows | None = None
        self.funnel: Funnel | None = None
        self._pull = np.zeros(self.layout.size)  # the prior on the smallest predictor, as a linear term

    def __call__(self, x: np.ndarray) -> Expansion:
        count = self.layout.n_fixed
        # The barrier for η > 0 counts once, on the active rows if known. A gamma prior on the least η adds to it.
        power = self.priors.on_smallest.arguments.get("alpha", 1) - 1 if self.priors.on_smallest else 0
        barrier = max((self.active is None) + power, 0.3)
        data = self.rows.expansion(x) if self.compiled else self.likelihood(x, barrier)
        prior = self.priors.of_coefficients(x[:count], None if self.active is None else self.active[1:])
        value, gradient = data.value + prior.value - self._pull @ x, data.gradient - self._pull
        gradient[:count] += prior.gradient
        if self.funnel:
            volume, slope = self.funnel.log_volume(x)
            value, gradient = value + volume, gradient + slope
        if not self.layout.terms:
            return Expansion(x, value, gradient, data.curvature + prior.curvature)
        corner = np.eye(self.layout.n_global)  # the spreads stay where they are
        corner[:count, :count] = prior.curvature
        precision = self.prior_curvature(x, corner)
        pull = precision @ np.where(np.arange(len(x)) < len(corner), 0, x)
        return Expansion(x, value - pull @ x / 2, gradient - pull, data.curvature + precision)

    def prior_curvature(self, x: np.ndarray, corner: np.ndarray) -> "csc_array":
        """The effects' prior precision, and `corner` for the first entries."""
        return self._by_level([level_precisions(term, x) for term in self.layout.terms], corner)

    def level_covariances(self, at: Expansion) -> "csc_array":
        """The covariance of each level's effects, given all else."""
        blocks = []
        for term in self.layout.terms:
            prior, (rows, columns) = level_precisions(term, at.x), np.add(level_entries(term), term.coefficients.start)
            blocks.append(np.linalg.inv(prior + semidefinite(at.curvature[rows, columns].reshape(prior.shape) - prior)))
        return self._by_level(blocks, np.zeros((0, 0)))

    def _by_level(self, blocks: list[np.ndarray], corner: np.ndarray) -> "csc_array":
        from scipy.sparse import csc_array

        entries = [(corner[corner != 0], *np.nonzero(corner))]
        for term, block in zip(self.layout.terms, blocks, strict=True):
            entries.append((block.ravel(), *np.add(level_entries(term), term.coefficients.start)))
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return csc_array((values, (rows, columns)), shape=(self.layout.size,) * 2)

    def maximise(self, start: np.ndarray, tolerance: float, basis: DenseOrSparse | None = None) -> NewtonResult:
        # Without this prior, WIG's ridge would run on to where mu is 0. Far from there, one row stands for the least.
        if (prior := self.priors.on_smallest) and not (self.compiled and self._pull.any()):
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


def level_precisions(term: RandomEffects, x: np.ndarray) -> np.ndarray:
    """The prior's, for the effects of each level: (levels, effects, effects)."""
    count = len(term.effects)
    units = np.broadcast_to(np.eye(count)[..., None], (count, count, len(term.levels)))
    inverse = np.array(standardised(term.factor(NUMPY, x), list(units)))
    return np.einsum("kil,kjl->lij", inverse, inverse)


def semidefinite(matrices: np.ndarray) -> np.ndarray:
    eigenvalues, vectors = np.linalg.eigh(np.where(np.isfinite(matrices), matrices, 0))
    return (vectors * np.maximum(eigenvalues, 0)[..., None, :]) @ vectors.mT


def level_entries(term: RandomEffects) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns, among the term's coefficients, of a matrix stored as (levels, effects, effects)."""
    positions = np.arange(len(term.effects) * len(term.levels)).reshape(len(term.effects), -1).T
    rows, columns = np.broadcast_arrays(positions[:, :, None], positions[:, None, :])
    return rows.ravel(), columns.ravel()
