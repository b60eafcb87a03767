"""Transforms that make a plain `pm.sample()` converge on `to_pymc()`'s model.

Each variable keeps its prior. Its transform centres and scales it by the posterior's normal approximation,
given the entries before it, so PyMC's default jitter starts every chain at a plausible point. Far from there
the transforms are linear, so they still serve when other data or another term have moved the posterior.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt

from unitreg.compiler import formulas
from unitreg.families import NUMPY, Namespace
from unitreg.families.namespace import Array
from unitreg.families.symbolic import PYTENSOR
from unitreg.inference.geometry.coordinates import Geometry
from unitreg.inference.geometry.ridge import Ridge
from unitreg.inference.geometry.whitened import whiten
from unitreg.inference.optimise.mode import LogPosterior
from unitreg.inference.prior_density import link_support
from unitreg.inference.problem import Problem
from unitreg.pymc_model.priors import JointPrior, Step
from unitreg.pymc_model.terms import Covariance
from unitreg.regression import Regression, Term
from unitreg.regression.variables import EFFECT, Variable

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
    """centre + `factor` @ z. A single entry may then be bent to lie between bounds."""

    indices: Sequence[int]
    centre: Callable[[Array], Array]
    factor: np.ndarray
    bounds: Callable[[Array], tuple[Array, float]] | None = None
    ridge: Ridge | None = None  # replaces z by the move of the ridge's own entry

    def entries(self, z: Array, values: Array) -> tuple[Array, Array]:
        if self.ridge:
            z, slope = _along_own_entry(PYTENSOR, self.ridge, z)
            jacobian = pt.log(slope).sum()
        else:
            z, jacobian = _damped(z)
        entries = self.centre(values) + (pt.dot(self.factor, z) if len(self.indices) > 1 else self.factor.item() * z)
        jacobian += np.log(np.abs(self.factor.diagonal())).sum()
        if self.bounds is None:
            return entries, jacobian
        lower, upper = self.bounds(values)
        inputs = {"value": entries, "width": self.factor.item(), "lower": lower, "upper": upper}
        bent = formulas.soft_walls(PYTENSOR, inputs.__getitem__).results
        return entries + bent["shift"], jacobian + bent["logp"].sum()

    def coordinates(self, entries: Array, values: Array) -> Array:
        if self.bounds is not None:
            (lower, upper), width = self.bounds(values), self.factor.item()
            entries += width * (pt.log1mexp((lower - entries) / width) - pt.log1mexp((entries - upper) / width))
        z = pt.dot(np.linalg.inv(self.factor), entries - self.centre(values))
        if self.ridge:
            grid = np.sinh(np.linspace(-8, 8, 4001))
            return pt.interp(z, _along_own_entry(NUMPY, self.ridge, grid)[0], grid)
        return _undamped(z)


@dataclass(frozen=True)
class _Effects:
    """A term's effects: non-centred where the data say little of a level, and centred where they say much."""

    term: Term
    information: np.ndarray  # (effects, levels), as is `score`
    score: np.ndarray

    @property
    def indices(self) -> Sequence[int]:
        return range(self.term.coefficients.start, self.term.coefficients.stop)

    def entries(self, z: Array, values: Array) -> tuple[Array, Array]:
        (centre, scale), covariance = self._standard(values), Covariance(self.term, values)
        z, jacobian = _damped(z)
        effects = covariance.effects(self._rows(centre + scale * z.reshape(self.score.shape)))
        return pt.concatenate(effects), jacobian + pt.log(scale).sum() + covariance.log_determinant

    def coordinates(self, entries: Array, values: Array) -> Array:
        centre, scale = self._standard(values)
        standard = Covariance(self.term, values).standard(self._rows(entries.reshape(self.score.shape)))
        return _undamped((pt.stack(standard) - centre) / scale).ravel()

    def _standard(self, values: Array) -> tuple[Array, Array]:
        """The posterior mean and standard deviation of the standardised effects, given the term's own."""
        sds = pt.exp(values[self.term.log_sds])[:, None]
        precision = 1 + self.information * sds**2
        return sds * self.score / precision, precision**-0.5

    def _rows(self, matrix: Array) -> list[Array]:
        return [matrix[j] for j in range(len(self.score))]


def _along_own_entry(xp: Namespace, ridge: Ridge, position: Array) -> tuple[Array, Array]:
    """The move of a ridge's own entry at a `position` along it, and the slope of that."""
    inputs = {"value": position[..., None], "knot": ridge.knots, "width": ridge.rounding}
    ramps, own = formulas.ramp(xp, inputs.__getitem__).results, ridge.entry
    move = ridge.origin[own] + ridge.direction[own] * position + (ramps["height"] * ridge.bends[own]).sum(axis=-1)
    return move, ridge.direction[own] + (ramps["slope"] * ridge.bends[own]).sum(axis=-1)


class PymcCoordinates:
    def __init__(self, regression: Regression) -> None:
        problem = Problem(regression)
        geometry = Geometry.of(LogPosterior(problem))
        # An intercept comes after its slopes, so it cannot lead them along a ridge.
        slopes = {p.index for p in regression.priors.values() if p.on == "coefficient" and p.prior.normal("Normal")}
        slopes -= {where.start for where in regression.layout.fixed.values()}
        for ridge in whiten(geometry).geometry.ridges[len(geometry.ridges) :]:
            geometry = geometry.straightened(ridge.entry) if ridge.entry in slopes else geometry
        self.geometry, self.leading = geometry, {ridge.entry: ridge for ridge in geometry.ridges}
        self.regression, self.layout, self.to_raw = regression, regression.layout, problem.to_raw
        self.mode = problem.raw(geometry.mode.x)
        self.root = self.to_raw @ geometry.root[: self.layout.n_global]
        self.root[:, list(self.leading)] = 0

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
        bounded = [i for i in others if i not in leading and np.isfinite(link_support(prior.placed[i])).any()]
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
        lower, upper = (-np.inf, np.inf) if placed.on == "minimum" else link_support(placed)

        def bounds(values: Array) -> tuple[Array, float]:
            return lower if lifts is None else pt.maximum(lower, (-prior.location(values) / lifts).max()), upper

        factor, ridge = np.abs(normal.factor), self.leading.get(index)
        if ridge and index in self.geometry.posterior.problem.weak_entries():
            # A weak shape is near normal itself, and the ridge's corners would only cause divergences.
            factor, ridge = factor * np.ptp(ridge.at(np.array([-1.0, 1.0]))[:, index]) / 2, None
        bounded = lifts is not None or np.isfinite([lower, upper]).any()
        return _Normal([index], normal.centre, factor, bounds if bounded else None, ridge)

    def _effects(self, term: Term) -> _Effects:
        evidence = next(evidence for evidence in self.geometry.evidence if evidence.term is term)
        information = np.linalg.diagonal(evidence.information).T
        score = term.by_level(self.mode) * (information + np.exp(-2 * self.mode[term.log_sds])[:, None])
        return _Effects(term, information, score)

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
        points = ridge.at(ridge.knots[::2]) @ self.to_raw.T
        knots = self.mode[ridge.entry] + points[:, ridge.entry]
        slopes = np.diff(points, axis=0) / np.diff(knots)[:, None]
        inputs = {
            "value": value,
            "knot": knots[1:-1],
            "width": 0.3 * np.minimum(np.diff(knots)[1:], np.diff(knots)[:-1]),
        }
        ramps = formulas.ramp(PYTENSOR, inputs.__getitem__).results["height"]
        return points[0] + slopes[0] * (value - knots[0]) + pt.dot(ramps, np.diff(slopes, axis=0))
