"""Transforms that make a plain `pm.sample()` converge on `to_pymc()`'s model.

Each variable keeps its prior. Its transform centres and scales it by the posterior's normal approximation,
given the variables declared before it, so PyMC's default jitter starts every chain at a plausible point.
A transform sees only its own variable's inputs, so those carry the centre and the scale.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from unitreg.families import NUMPY
from unitreg.families.symbolic import PYTENSOR
from unitreg.inference.geometry import Geometry
from unitreg.inference.mode import LogPosterior
from unitreg.inference.prior_density import link_support
from unitreg.inference.problem import Problem
from unitreg.inference.programs import formulas
from unitreg.inference.ridge import Ridge
from unitreg.inference.whitened import whiten
from unitreg.regression import Regression, Term
from unitreg.regression.placed_priors import PlacedPrior
from unitreg.regression.pymc_model import Entries, Law

# Beyond this many standard deviations a step in z moves the parameter less and less. At PyMC's default
# step size, an overshoot into QLEP's doubly exponential side would otherwise be a divergence.
_REACH = 2.0


@dataclass(eq=False)
class _Whitening(Transform):
    """centre + scale × (`factor` @ z), bent to lie between the walls, then put on its natural scale."""

    on: str = "coefficient"
    factor: np.ndarray | None = None
    upper: float = np.inf
    walled: bool = False
    ridge: Ridge | None = None  # replaces z by the move of the ridge's own entry

    name = "whitened"

    @property
    def ndim_supp(self) -> int:
        return 0

    def backward(self, value: Any, *inputs: Any) -> Any:
        linked, _ = self._linked(value, *_carried(inputs))
        return {"positive": pt.exp, "share": pt.sigmoid}.get(self.on, pt.as_tensor)(linked)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        linked, jacobian = self._linked(value, *_carried(inputs))
        return jacobian + {"positive": linked, "share": -pt.softplus(linked) - pt.softplus(-linked)}.get(self.on, 0.0)

    def forward(self, value: Any, *inputs: Any) -> Any:
        centre, scale, lower = _carried(inputs)
        linked = {"positive": pt.log, "share": pm.math.logit}.get(self.on, pt.as_tensor)(value)
        if self.walled:
            linked += scale * (pt.log1mexp((lower - linked) / scale) - pt.log1mexp((linked - self.upper) / scale))
        z = (linked - centre) / scale
        if self.ridge:
            grid = np.sinh(np.linspace(-8, 8, 4001))
            return pt.interp(z, _along_own_entry(NUMPY, self.ridge, grid)[0], grid)
        z = z if self.factor is None else pt.dot(np.linalg.inv(self.factor), z)
        return _REACH * pt.sinh(z / _REACH)

    def _linked(self, z: Any, centre: Any, scale: Any, lower: Any) -> tuple[Any, Any]:
        if self.ridge:
            z, slope = _along_own_entry(PYTENSOR, self.ridge, z)
        else:
            z, slope = _REACH * pt.arcsinh(z / _REACH), (1 + (z / _REACH) ** 2) ** -0.5
        jacobian = pt.log(scale * slope)
        if self.factor is not None:
            z, jacobian = pt.dot(self.factor, z), jacobian + np.log(np.abs(self.factor.diagonal()))
        linked = centre + scale * z
        if not self.walled:
            return linked, jacobian
        inputs = {"value": linked, "width": scale, "lower": lower, "upper": self.upper}
        bent = formulas.soft_walls(PYTENSOR, inputs.__getitem__).results
        return linked + bent["shift"], jacobian + bent["logp"]


def _along_own_entry(xp: Any, ridge: Ridge, position: Any) -> tuple[Any, Any]:
    """The move of a ridge's own entry at a `position` along it, and the slope of that."""
    inputs = {"value": position[..., None], "knot": ridge.knots, "width": ridge.rounding}
    ramps, own = formulas.ramp(xp, inputs.__getitem__).results, ridge.entry
    move = ridge.origin[own] + ridge.direction[own] * position + (ramps["height"] * ridge.bends[own]).sum(axis=-1)
    return move, ridge.direction[own] + (ramps["slope"] * ridge.bends[own]).sum(axis=-1)


def _carried(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """The centre, scale and lower wall: the last three of a variable's inputs that are numbers."""
    return tuple(v for v in inputs if isinstance(v.type, pt.TensorType) and v.dtype == "float64")[-3:]


def _declare(name: str, law: Law, transform: _Whitening, carried: tuple[Any, ...], drawable: bool, dims: Any) -> Any:
    def draws(centre: Any, _scale: Any, _lower: Any, size: Any) -> Any:
        return law(size=centre.shape if size is None or not isinstance(size.type, pt.TensorType) else size)

    def refuse(*_: Any, rng: Any = None, size: Any = None) -> Any:
        raise NotImplementedError(
            "These priors are truncated to where the link's predictor is positive, which PyMC's forward "
            "sampler cannot do. Use Model.sample_prior()."
        )

    variable = pm.CustomDist(
        name,
        *(pt.as_tensor(value, dtype="float64") for value in carried),
        logp=lambda value, *_: pm.logp(law(), value),
        support_point=lambda _rv, _size, *inputs: transform.backward(pt.zeros_like(inputs[0]), *inputs),
        default_transform=transform,
        class_name="Prior",
        dims=dims,
        **({"dist": draws} if drawable else {"random": refuse}),
    )
    variable.owner.op._print_name = (f"{law.__name__}, whitened by", rf"\text{{{law.__name__}, whitened by}}")
    return variable


class PymcCoordinates:
    def __init__(self, regression: Regression) -> None:
        problem = Problem(regression)
        geometry = Geometry.of(LogPosterior(problem))
        # An intercept is declared after its slopes, so it cannot lead them along a ridge.
        slopes = {p.index for p in regression.priors.values() if p.on == "coefficient" and p.prior.normal("Normal")}
        slopes -= {where.start for where in regression.layout.fixed.values()}
        for ridge in whiten(geometry).geometry.ridges[len(geometry.ridges) :]:
            geometry = geometry.straightened(ridge.entry) if ridge.entry in slopes else geometry
        self.geometry, self.leading = geometry, {ridge.entry: ridge for ridge in geometry.ridges}
        self.layout, self.to_raw, self.drawable = regression.layout, problem.to_raw, not regression.truncated
        self.mode = problem.raw(geometry.mode.x)
        self.root = self.to_raw @ geometry.root[: self.layout.n_global]
        self.root[:, list(self.leading)] = 0

    def scalars(
        self, name: str, law: Law, placed: list[PlacedPrior], known: Entries, *, added: Any, floor: Any, dims: Any
    ) -> Any:
        indices = [prior.index for prior in placed]
        centre, factor = self._given(indices, known)
        if dims is not None:
            return _declare(name, law, _Whitening(factor=factor), (centre, 1.0, -np.inf), self.drawable, dims)
        lower, upper = link_support(placed[0])
        walled = floor is not None or bool(np.isfinite([lower, upper]).any())
        if floor is not None:
            lower = 0.0 if placed[0].on == "minimum" else pt.maximum(lower, floor)
        ridge = self.leading.get(indices[0])
        if ridge and ridge.entry in self.geometry.posterior.problem.weak_entries():
            # A weak shape is near normal itself, and the ridge's corners would only cause divergences.
            factor, ridge = factor * np.ptp(ridge.at(np.array([-1.0, 1.0]))[:, ridge.entry]) / 2, None
        transform = _Whitening(placed[0].on, upper=upper, walled=walled, ridge=ridge)
        return _declare(name, law, transform, (centre[0] + added, abs(factor[0, 0]), lower), self.drawable, None)

    def standard_effects(self, name: str, term: Term, sds: Any, dims: tuple[str, str]) -> Any:
        evidence = next(evidence for evidence in self.geometry.evidence if evidence.term is term)
        information = np.linalg.diagonal(evidence.information).T
        score = term.by_level(self.mode) * (information + np.exp(-2 * self.mode[term.log_sds])[:, None])
        precision = 1 + information * sds[:, None] ** 2

        def Normal(size: Any = None) -> Any:
            return pm.Normal.dist(size=size)

        carried = (sds[:, None] * score / precision, precision**-0.5, -np.inf)
        return _declare(name, Normal, _Whitening(), carried, self.drawable, dims)

    def _given(self, indices: list[int], known: Entries) -> tuple[Any, np.ndarray]:
        """The mean and a triangular root of the covariance of some entries, given the `known` ones."""
        along = [self._along(ridge, known[entry]) for entry, ridge in self.leading.items() if entry in known]
        base = sum(along, pt.as_tensor(self.mode[: self.layout.n_global]))
        if indices[0] in self.leading:
            return base[indices], self.to_raw[np.ix_(indices, indices)]
        earlier = [index for index in known if index < self.layout.n_fixed and index not in self.leading]
        factor = np.linalg.qr(self.root[earlier + indices].T, mode="r").T
        count, centre = len(earlier), base[indices]
        if earlier and indices[0] < self.layout.n_fixed:
            regression = np.linalg.solve(factor[:count, :count].T, factor[count:, :count].T).T
            centre = centre + pt.dot(regression, pt.stack([known[index] for index in earlier]) - base[earlier])
        return centre, factor[count:, count:]

    def _along(self, ridge: Ridge, value: Any) -> Any:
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
