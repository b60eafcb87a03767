"""Transforms that make a plain `pm.sample()` converge on `to_pymc()`'s model.

Each variable keeps its prior. Its transform centres and scales it by the posterior's normal approximation,
given the entries before it, so PyMC's default jitter starts every chain at a plausible point. Far from there
the transforms are linear, so they still serve when other data or another term have moved the posterior.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt

from unitreg.families import NUMPY
from unitreg.families.namespace import Array
from unitreg.families.symbolic import PYTENSOR
from unitreg.inference.geometry.constraints import soft_clip, unclipped
from unitreg.inference.geometry.coordinates import Geometry
from unitreg.inference.geometry.effects import ConditionalEffects
from unitreg.inference.geometry.ridge import BrokenLine, Ridge
from unitreg.pymc_model.priors import JointPrior, Step
from unitreg.regression import RandomEffects
from unitreg.regression.layout import split
from unitreg.regression.variables import EFFECT, Variable
from unitreg.terms.structure import coloured, log_determinant, standardised

# Beyond _REACH standard deviations a step in z moves the parameter less, down to 1 / _DAMPING as far. At PyMC's
# default step size, an overshoot into QLEP's doubly exponential side would otherwise be a divergence.
_REACH, _DAMPING = 2.0, 4.0


def _damped(z: Array) -> tuple[Array, Array]:
    """Standard deviations from the centre, and the log Jacobian."""
    u = z / (_REACH * _DAMPING)
    return _REACH * _stretched(u, _DAMPING), -0.5 * pt.log1p((_DAMPING**2 - 1) * pt.tanh(u) ** 2).sum()


def _undamped(distance: Array) -> Array:
    return _REACH * _DAMPING * _stretched(distance / _REACH, 1 / _DAMPING)


def _stretched(u: Array, factor: float) -> Array:
    """arcsinh(factor × sinh u), which is a shift long before sinh overflows."""
    near = pt.clip(u, -20.0, 20.0)
    return pt.arcsinh(factor * pt.sinh(near)) + (u - near)


@dataclass(frozen=True)
class _Normal:
    """centre + `factor` @ z. A single entry may then be shifted to lie between bounds."""

    indices: Sequence[int]
    centre: Callable[[Array], Array]
    factor: np.ndarray
    bounds: Callable[[Array], tuple[Array, float]] | None = None
    ridge: Ridge | None = None  # replaces z by the move of the ridge's own entry

    def entries(self, z: Array, values: Array) -> tuple[Array, Array]:
        if self.ridge:
            z, slope = (each[:, self.ridge.entry] for each in self.ridge.line.at(PYTENSOR, z))
            jacobian = pt.log(slope).sum()
        else:
            z, jacobian = _damped(z)
        entries = self.centre(values) + (pt.dot(self.factor, z) if len(self.indices) > 1 else self.factor.item() * z)
        jacobian += np.log(np.abs(self.factor.diagonal())).sum()
        if self.bounds is None:
            return entries, jacobian
        lower, upper = self.bounds(values)
        inputs = {"value": entries, "width": self.factor.item(), "lower": lower, "upper": upper}
        clipped = soft_clip(PYTENSOR, inputs.__getitem__).results
        return entries + clipped["shift"], jacobian + clipped["logp"].sum()

    def coordinates(self, entries: Array, values: Array) -> Array:
        if self.bounds is not None:
            entries = unclipped(PYTENSOR, entries, *self.bounds(values), self.factor.item())
        z = pt.dot(np.linalg.inv(self.factor), entries - self.centre(values))
        if self.ridge:
            grid = np.sinh(np.linspace(-8, 8, 4001))
            return pt.interp(z, self.ridge.line.at(NUMPY, grid)[0][:, self.ridge.entry], grid)
        return _undamped(z)


@dataclass(frozen=True)
class _Effects:
    """A term's effects: non-centred where the data say little of a level, and centred where they say much."""

    term: RandomEffects
    information: np.ndarray  # (effects, effects, levels)
    score: np.ndarray  # (effects, levels)
    rotation: np.ndarray | None

    @property
    def indices(self) -> Sequence[int]:
        return range(self.term.coefficients.start, self.term.coefficients.stop)

    def entries(self, z: Array, values: Array) -> tuple[Array, Array]:
        factor, (z, jacobian) = self.term.factor(PYTENSOR, values), _damped(z)
        conditional = ConditionalEffects(PYTENSOR, factor, list(self.information), list(self.score))
        jacobian += (conditional.log_jacobian + log_determinant(PYTENSOR, factor)).sum()
        effects = coloured(factor, conditional.standard(self._by_effect(z)))
        return pt.concatenate(effects if self.rotation is None else [b @ self.rotation.T for b in effects]), jacobian

    def coordinates(self, entries: Array, values: Array) -> Array:
        factor = self.term.factor(PYTENSOR, values)
        conditional = ConditionalEffects(PYTENSOR, factor, list(self.information), list(self.score))
        effects = [b if self.rotation is None else b @ self.rotation for b in self._by_effect(entries)]
        return _undamped(pt.concatenate(conditional.coordinates(standardised(factor, effects))))

    def _by_effect(self, entries: Array) -> list[Array]:
        return split(entries, slice(0, self.score.size), len(self.term.levels))


class PymcCoordinates:
    def __init__(self, whitened: Geometry) -> None:
        problem, regression = whitened.posterior.problem, whitened.posterior.problem.regression
        # An intercept comes after its slopes, so it cannot lead them along a ridge.
        leaders = {p.index for p in regression.priors.values() if not np.isfinite(p.support).any()}
        leaders -= {where.start for where in regression.layout.fixed.values()}
        geometry = whitened.linear
        for ridge in whitened.ridges:
            if ridge.entry in (*leaders, *problem.weak_entries()):
                geometry = geometry.along(ridge)
        self.geometry, self.leading = geometry, {ridge.entry: ridge for ridge in geometry.ridges}
        self.regression, self.layout, self.to_raw = regression, regression.layout, problem.to_raw
        self.mode = problem.raw(geometry.mode.x)
        self.root = self.to_raw @ geometry.root[: self.layout.n_global]
        self.root[:, list(self.leading)] = 0

    def width(self, predictor: str) -> float:
        """Roughly the posterior's standard deviation when a predictor moves on all rows, with all else held."""
        where = self.layout.fixed[predictor]
        precision = self.geometry.precision.diagonal()[where].max(initial=len(self.regression.design))
        return self.regression.scalings[predictor].unit / np.sqrt(precision)

    def steps(self, prior: JointPrior, variable: Variable, earlier: list[int]) -> list[Step]:
        if variable.role == EFFECT:
            return [self._effects(term) for term in variable.terms]
        earlier = [index for index in earlier if index < self.layout.n_fixed]
        if variable.role != "coefficient":
            return [self._scalar(prior, index, earlier) for index in variable.indices]
        # One coefficient comes last, given the others: the intercept, or one that lifts every row.
        name = prior.owner[variable.indices[0]]
        block, positive = self.regression.design.blocks[name], name == "mu" and self.regression.likelihood.link.positive
        lifting = [j for j in range(len(block.labels)) if positive and block.X[:, j].min() > 0]
        column = 0 if block.has_intercept else next(iter(lifting), None)
        others = [index for j, index in enumerate(variable.indices) if j != column]
        leading = [index for index in self.leading if index in others]
        bounded = [i for i in others if i not in leading and np.isfinite(prior.placed[i].support).any()]
        free = [index for index in others if index not in (*leading, *bounded)]
        steps: list[Step] = []
        for indices in filter(None, [*([index] for index in leading), free, *([index] for index in bounded)]):
            alone = indices is not free
            steps.append(self._scalar(prior, indices[0], earlier) if alone else self._normal(indices, earlier))
            earlier = earlier + indices
        if column is not None:
            steps.append(
                self._scalar(prior, variable.indices[column], earlier, block.X[:, column] if positive else None)
            )
        return steps

    def _scalar(self, prior: JointPrior, index: int, earlier: list[int], lifts: np.ndarray | None = None) -> _Normal:
        """One entry within its prior's support. Given the column that it `lifts`, it also keeps `mu` positive."""
        normal, placed = self._normal([index], earlier), prior.placed[index]
        lower, upper = (-np.inf, np.inf) if placed.joint else placed.support

        def bounds(values: Array) -> tuple[Array, float]:
            return lower if lifts is None else pt.maximum(lower, (-prior.location(values) / lifts).max()), upper

        factor, ridge = np.abs(normal.factor), self.leading.get(index)
        if ridge and index in self.geometry.posterior.problem.weak_entries():
            # A weak shape is near normal itself, and the ridge's corners would only cause divergences.
            factor, ridge = factor * np.ptp(ridge.line.at(NUMPY, np.array([-1.0, 1.0]))[0][:, index]) / 2, None
        bounded = lifts is not None or np.isfinite([lower, upper]).any()
        return _Normal([index], normal.centre, factor, bounds if bounded else None, ridge)

    def _effects(self, term: RandomEffects) -> _Effects:
        found = next(likelihood for likelihood in self.geometry.effects if likelihood.term is term)
        score = found.scores(self.geometry.mode.x)
        return _Effects(term, np.moveaxis(found.information, 0, -1), score, found.rotation)

    def _normal(self, indices: list[int], known: list[int]) -> _Normal:
        """The normal approximation to some entries, given the `known` ones."""
        ridges = [ridge for entry, ridge in self.leading.items() if entry in known]
        earlier = [] if indices[0] in self.leading else [index for index in known if index not in self.leading]
        count, root = len(earlier), np.linalg.qr(self.root[earlier + indices].T, mode="r").T
        slopes = np.linalg.solve(root[:count, :count].T, root[count:, :count].T).T

        def centre(values: Array) -> Array:
            base = sum((self._along(ridge, values[ridge.entry]) for ridge in ridges), self.mode[: self.layout.n_global])
            return base[indices] + (pt.dot(slopes, values[earlier] - base[earlier]) if earlier else 0.0)

        leads = indices[0] in self.leading
        return _Normal(indices, centre, self.to_raw[np.ix_(indices, indices)] if leads else root[count:, count:])

    def _along(self, ridge: Ridge, value: Array) -> Array:
        """The move of the raw parameters along the ridge, as a function of its own entry's `value`."""
        points = ridge.line.at(NUMPY, ridge.line.corners["knot"][::2])[0] @ self.to_raw.T
        return BrokenLine.through(self.mode[ridge.entry] + points[:, ridge.entry], points).at(PYTENSOR, value)[0]
