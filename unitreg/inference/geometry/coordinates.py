"""Coordinates in which the posterior is near a standard normal, found from the curvature at its mode."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unitreg.inference.geometry.constraints import Shift, Vertex, active_rows, find_vertex, positive_shift, prior_shifts
from unitreg.inference.geometry.effects import EffectLikelihood, effect_likelihoods
from unitreg.inference.geometry.few_levels import GroupMeans, find_group_means
from unitreg.inference.geometry.funnel import Funnel, funnel_about_mode
from unitreg.inference.geometry.log_posterior import LogPosterior
from unitreg.inference.geometry.mode import find_mode
from unitreg.inference.geometry.ridge import Ridge, trace_ridge
from unitreg.inference.geometry.spreads import Spreads
from unitreg.inference.optimise.newton import Expansion, inverse_root, sparse_root
from unitreg.regression import RandomEffects


@dataclass(frozen=True)
class Geometry:
    """The global parameters are `centre` + `root` @ z, bent along any ridges and shifted inside any bounds.

    `centre` and `root` have a further row for each of `spread_ridges` and `ridges`, which gives the position along it.
    """

    posterior: LogPosterior
    mode: Expansion
    precision: np.ndarray  # of the coefficients
    effects: list[EffectLikelihood]
    prior_shifts: list[Shift]
    positivity: Shift | None
    centre: np.ndarray
    root: np.ndarray
    funnel: Funnel | None
    vertex: Vertex | None  # takes the place of `positivity`
    columns: np.ndarray  # the coefficients', of the mode's covariance
    spreads: dict[RandomEffects, Spreads]
    spread_ridges: tuple[Ridge, ...]
    ridges: tuple[Ridge, ...] = ()  # of the coefficients
    unstraightened: "Geometry | None" = None

    @classmethod
    def of(cls, posterior: LogPosterior, native: bool = False) -> "Geometry":
        layout, mode = posterior.layout, find_mode(posterior, native)
        if posterior.likelihood.positive and len(active := active_rows(posterior, mode)):
            posterior.set_active(active, mode.x)
            mode = posterior.maximise(mode.x, 1e-2).at
        columns = posterior.covariance_columns(mode)
        covariance = columns[: layout.n_fixed]
        precision_root = inverse_root(covariance)
        precision = precision_root @ precision_root.T
        root = np.zeros((layout.n_global, layout.n_global))
        root[: layout.n_fixed, : layout.n_fixed] = sparse_root(precision)
        funnel = posterior.funnel and posterior.funnel.centred_at(mode.x)
        if funnel:  # its scaling already moves the coefficients with the shape
            root = np.linalg.solve(funnel.slope(mode.x, layout.n_global), root)
        effects = effect_likelihoods(posterior, mode)
        spreads = {each.term: Spreads(posterior, each, mode.x).centred() for each in effects}
        centre, root, spread_ridges = _with_spreads(mode.x[: layout.n_global].copy(), root, spreads)
        positivity = positive_shift(posterior, mode, covariance, precision) if posterior.likelihood.positive else None
        shifts, vertex = prior_shifts(posterior, mode, precision), find_vertex(posterior, mode, covariance)
        maps = funnel, vertex, columns, spreads, spread_ridges
        geometry = cls(posterior, mode, precision, effects, shifts, positivity, centre, root, *maps)
        for entry in posterior.problem.weak_entries():
            geometry = geometry.straightened(entry)
        return geometry

    @property
    def near_bound(self) -> bool:
        return any(shift.near for shift in (*self.prior_shifts, self.positivity) if shift)

    @property
    def linear(self) -> "Geometry":
        """The same with no ridge."""
        return self.unstraightened or self

    @property
    def linear_entries(self) -> np.ndarray:
        """The coefficients that have no ridge of their own."""
        return np.delete(np.arange(len(self.precision)), [ridge.entry for ridge in self.ridges])

    @cached_property
    def mild_funnel(self) -> Funnel | None:
        posterior = self.posterior
        if self.funnel or posterior.layout.terms or self.prior_shifts:
            return None
        return funnel_about_mode(posterior.problem, posterior, self.mode)

    @property
    def group_means(self) -> GroupMeans | None:
        free = {term: own for term, own in self.spreads.items() if not own.bounded}
        looseness = {term: np.sqrt(own.covariance.diagonal().max()) for term, own in free.items()}
        return find_group_means(looseness, self.mode.x, self.columns, self.linear_entries)

    def straightened(self, entry: int) -> "Geometry":
        """The same with a ridge for `entry`, if one can be followed. Not for a geometry that was rewhitened."""
        ridge = trace_ridge(self.posterior, self.mode, entry, [ridge.entry for ridge in self.ridges])
        return self if ridge is None else self.along(ridge)

    def along(self, ridge: Ridge) -> "Geometry":
        entry = ridge.entry
        count, free = len(ridge.line.origin), np.setdiff1d(self.linear_entries, entry)
        centre, root = np.append(self.centre, 0.0), np.vstack([self.root, np.eye(1, count, entry)])
        centre[:count] += ridge.line.origin
        root[:count, self.linear_entries] = 0
        root[:count, entry] = ridge.line.direction
        root[np.ix_(free, free)] = sparse_root(self.precision[np.ix_(free, free)])
        return replace(self, centre=centre, root=root, ridges=(*self.ridges, ridge), unstraightened=self.linear)

    def rewhitened(self, z: np.ndarray) -> "Geometry":
        """The same, whitened by draws of the global coordinates instead, if there are enough of them."""
        if self.vertex:  # the likeliest cause of a failed run
            return replace(self, vertex=None)
        if len(z) < 20 * z.shape[1]:
            return self
        covariance = np.atleast_2d(np.cov(z, rowvar=False))
        factor = np.linalg.cholesky(covariance + np.diag(1e-6 + 1e-9 * covariance.diagonal()))
        return replace(self, centre=self.centre + self.root @ z.mean(axis=0), root=self.root @ factor)


def _with_spreads(
    centre: np.ndarray, root: np.ndarray, spreads: dict[RandomEffects, Spreads]
) -> tuple[np.ndarray, np.ndarray, tuple[Ridge, ...]]:
    """The centre and root with the spreads' own entries filled in, and the ridges of those that have one."""
    for term, own in spreads.items():
        centre[term.spreads], root[term.spreads, term.spreads] = own.mode.x, np.linalg.cholesky(own.covariance)
    ridges = tuple(ridge for own in spreads.values() for ridge in own.ridges())
    for ridge in ridges:
        position = root[ridge.entry] / np.linalg.norm(root[ridge.entry])
        root[ridge.entry] = ridge.line.direction[ridge.entry] * position
        centre, root = np.append(centre, 0.0), np.vstack([root, position])
        centre[ridge.entry] += ridge.line.origin[ridge.entry]
    return centre, root, ridges
