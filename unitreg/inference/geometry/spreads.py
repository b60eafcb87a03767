"""The posterior of a term's standard deviations and correlations, with its effects integrated out."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from unitreg.compiler.cache import program_for
from unitreg.compiler.formulas import Inputs, Outputs
from unitreg.families import NUMPY, Namespace
from unitreg.families.namespace import Array
from unitreg.inference.geometry.effects import EffectLikelihood, marginal
from unitreg.inference.geometry.log_posterior import LogPosterior
from unitreg.inference.geometry.ridge import Ridge, normal_ridge
from unitreg.inference.optimise.newton import Expansion, inverse_root, newton
from unitreg.terms.structure import Structure

_STEP, _LEAST_PRECISION = 1e-4, 0.25
_NEAR_NORMAL = 0.12  # a standard deviation, below which the entry's own scale serves
_NEARLY_ZERO, _RULED_OUT = 2.5, 10.0  # falls in a log spread, and in the log density
_GRID = np.sinh(np.linspace(-4.5, 4.5, 73))  # in standard deviations


def mixed(xp: Namespace, variable: Inputs, structure: Structure) -> Outputs:
    """The shifts from the spreads of some effects to those of their mixtures by a unit upper triangular matrix."""
    span, given = range(structure.n_effects), [*map(variable, structure.parameters)]
    factor = structure.factor_of(xp, variable)
    padded = [row + [0.0] * (len(span) - len(row)) for row in factor]
    rows = [
        [padded[i][j] + sum(variable(f"mix{i},{k}") * padded[k][j] for k in span[i + 1 :]) for j in span] for i in span
    ]
    sds = [xp.sqrt(sum(entry * entry for entry in row)) for row in rows]
    correlations = [
        sum(a * b for a, b in zip(rows[i], rows[j], strict=True)) / (sds[i] * sds[j]) for i, j in structure.pairs
    ]
    found = [*map(xp.log, sds), *structure.logits(xp, correlations)]

    def log_volume(spreads: list[Array]) -> Array:
        """The log Jacobian from spreads to a covariance, whose volume the mixing keeps."""
        return (len(span) + 1) * sum(spreads[: len(span)]) + structure.log_jacobian(xp, spreads[len(span) :])

    shifts = {f"shift{i}": after - before for i, (after, before) in enumerate(zip(found, given, strict=True))}
    return Outputs(shifts | {"logp": log_volume(given) - log_volume(found)}, structure.parameters)


class Spreads:
    """The log density of a term's spreads, with all else as in `x`. Those of centred effects, if there is a `mixing`.

    With an uncentred column, the spreads of an intercept and a slope lie along a thin curve. Centring straightens
    that, but makes a funnel of the place where the intercept's spread is 0, so it is done only where that is ruled out.
    """

    def __init__(self, posterior: LogPosterior, likelihood: EffectLikelihood, x: np.ndarray) -> None:
        self._where, self._structure = likelihood.term.spreads, likelihood.term.structure
        self._priors, self._x = posterior.priors, x[: posterior.layout.n_global]
        self._slopes = [f"d:{name}" for name in self._structure.parameters]
        data = likelihood.data | {f"score{i}": score for i, score in enumerate(likelihood.scores(x))}
        self._likelihood = program_for(marginal, self._structure).bind(data, ["logp", *self._slopes])
        self._information = likelihood.information.sum(axis=0)
        self.mixing: dict[str, float] = {}
        # A bounded prior has a map of its own, which the ones here would only fight.
        self.bounded = any(self._where.start <= each.index < self._where.stop for each in self._priors.constraints)
        self.mode = self._maximum(self._x[self._where])
        self.gain = self.mode.value - self._expansion(self._x[self._where]).value

    def centred(self) -> Self:
        """Change to the spreads of the effects that centred columns would have, if that is safe."""
        structure, units = self._structure, np.eye(len(self.mode.x))
        if type(structure) is not Structure or not structure.pairs or self.bounded:
            return self
        for i in range(structure.n_sds - 1):
            near_zero = self._maximum(self.mode.x - _NEARLY_ZERO * units[i], np.delete(units, i, 1))
            if near_zero.value > self.mode.value - _RULED_OUT:
                return self
        root = np.linalg.cholesky(self._information + np.diag(1e-9 * self._information.diagonal() + 1e-300), upper=True)
        matrix = root / root.diagonal()[:, None]
        forth, back = ({f"mix{i},{j}": m[i, j] for i, j in structure.pairs} for m in (matrix, np.linalg.inv(matrix)))
        self.mixing = back
        self.mode = self._maximum(self._mixed(self.mode.x[None], forth)[0][0])
        return self

    @property
    def covariance(self) -> np.ndarray:
        """At the mode. It stays moderate where the density is flat."""
        root = np.linalg.inv(inverse_root(self.mode.curvature))
        return np.linalg.inv(root.T @ root + _LEAST_PRECISION * np.eye(len(root)))

    def ridges(self) -> Iterator[Ridge]:
        """For each entry that is far from normal, as a spread that may be 0 is, the move that makes it normal."""
        mode, covariance = self.mode.x, self.covariance
        for i, sd in enumerate(np.sqrt(covariance.diagonal())):
            if sd > _NEAR_NORMAL and not self.bounded and (self.mixing or i < self._structure.n_sds):
                # The higher of two paths stands for the profile: the others follow their regression, or stay.
                steps = np.unique([covariance[i] / sd, sd * np.eye(len(mode))[i]], axis=0)[: len(mode)]
                heights = np.fmax.reduce([self._heights(mode + np.outer(_GRID, step))[0] for step in steps])
                moves = np.outer(_GRID * sd, np.eye(len(self._x))[entry := self._where.start + i])
                likely = heights > np.nanmax(heights, initial=-np.inf) - 25
                if likely.sum() > 8 and (ridge := normal_ridge(entry, moves[likely], heights[likely])):
                    yield ridge

    def _maximum(self, start: np.ndarray, basis: np.ndarray | None = None) -> Expansion:
        return newton(self._expansion, start, tolerance=0.03, basis=basis, iterations=20).at

    def _expansion(self, point: np.ndarray) -> Expansion:
        points = point + _STEP * np.eye(len(point) + 1, len(point), -1)
        heights, x, slopes = self._heights(points)
        priors = [self._priors.of_coefficients(each, None) for each in x]
        slopes += [prior.gradient[self._where] for prior in priors]
        heights += priors[0].value - self._priors.values(x[:1])  # the barriers at any bounds
        if self.mixing:
            inputs = self._named(points) | {f"bar:shift{i}": slope[:, None] for i, slope in enumerate(slopes.T)}
            slopes += np.hstack([*program_for(mixed, self._structure).bind(self.mixing, self._slopes)(inputs).values()])
        curvature = (slopes[0] - slopes[1:]) / _STEP
        return Expansion(point, heights[0], slopes[0], (curvature + curvature.T) / 2)

    @np.errstate(all="ignore")
    def _heights(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row of `points`: the log density, the global parameters, and the likelihood's gradient in those."""
        x = np.tile(self._x, (len(points), 1))
        x[:, self._where], jacobian = self._mixed(points, self.mixing)
        value, *slopes = (each.sum(axis=-1) for each in self._likelihood(self._named(x[:, self._where])).values())
        return value + self._priors.values(x) + jacobian, x, np.transpose(slopes)

    @np.errstate(all="ignore")
    def _mixed(self, points: np.ndarray, matrix: dict[str, float]) -> tuple[np.ndarray, Array]:
        if not matrix:
            return points, 0.0
        *shifts, jacobian = mixed(NUMPY, (self._named(points) | matrix).__getitem__, self._structure).results.values()
        return points + np.hstack(shifts), jacobian[:, 0]

    def _named(self, points: np.ndarray) -> dict[str, Array]:
        return dict(zip(self._structure.parameters, points.T[..., None], strict=True))
