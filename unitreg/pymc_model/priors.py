"""The joint prior as PyMC random variables, one for each of a fit's variables.

Each has one input, the flat vector with the entries of the variables declared before it and zeros elsewhere.
The priors are those of the table that the model was made from, so none depends on a `pm.Data`.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.raise_op import CheckAndRaise

from unitreg.distributions.pytensor_setup import float64
from unitreg.families.namespace import Array
from unitreg.families.symbolic import PYTENSOR
from unitreg.pymc_model.terms import Covariance, by_level, predictor, row_data
from unitreg.regression.layout import covariance_factor
from unitreg.regression.placed_priors import PlacedPrior
from unitreg.regression.prior import log_density, pymc_class
from unitreg.regression.regression import Regression
from unitreg.regression.variables import EFFECT, Variable, variables

_REFUSAL = CheckAndRaise(
    NotImplementedError,
    "These priors are truncated to where the link's predictor is positive, which PyMC's forward "
    "sampler cannot do. Use Model.sample_prior().",
)


class Step(Protocol):
    """A map from unbounded coordinates to some entries of the flat vector, given the `values` before them."""

    @property
    def indices(self) -> Sequence[int]: ...

    def entries(self, z: Array, values: Array) -> tuple[Array, Array]:
        """The entries, and the log Jacobian."""

    def coordinates(self, entries: Array, values: Array) -> Array:
        """The inverse of `entries`."""


class Coordinates(Protocol):
    def steps(self, prior: "JointPrior", variable: Variable, earlier: list[int]) -> list[Step]:
        """Maps to a variable's entries that a sampler finds easy, given the entries `earlier`."""


class JointPrior:
    def __init__(self, regression: Regression) -> None:
        self.regression, self.layout = regression, regression.layout
        self.placed = {placed.index: placed for placed in regression.priors.values()}
        self.owner = {row.index: row.predictor for row in self.layout.reported}

    def declare(self, coordinates: Coordinates) -> Array:
        """Add the variables to the model in context, and return the flat vector that they make."""
        values, earlier = pt.zeros(self.layout.size, dtype="float64"), list[int]()
        for variable in sorted(variables(self.layout).values(), key=self._rank):
            if variable.dim:
                pm.modelcontext(None).add_coord(variable.dim, variable.labels)
            declared = self._declare(variable, _Whitening(variable, coordinates.steps(self, variable, earlier)), values)
            values = _with(values, variable.indices, variable.entries(pt, declared))
            earlier = [*earlier, *variable.indices]
        return values

    def location(self, values: Array) -> Array:
        """`mu`'s predictor on the rows that set the priors."""
        return predictor(self.layout, "mu", self._data, values[self.layout.fixed["mu"]], values[self.layout.n_global :])

    @cached_property
    def _data(self) -> dict[str, Array]:
        return {name: pt.constant(array) for name, array, _ in row_data(self.layout, self.regression.design.blocks)}

    def _rank(self, variable: Variable) -> tuple[bool, ...]:
        """The terms come first, and `mu` last, as its intercept may have to clear the rest. A weak shape leads."""
        fixed, name = variable.indices[0] < self.layout.n_fixed, self.owner.get(variable.indices[0])
        weak = name in self.regression.likelihood.weak_shapes
        return (True, name == "mu", not weak) if fixed else (False, variable.role == EFFECT, variable.role != "sd")

    def _declare(self, variable: Variable, transform: "_Whitening", values: Array) -> Array:
        @float64()
        def logp(value: Array, known: Array) -> Array:
            entries = variable.entries(pt, value)
            density = self._log_density(variable, _with(known, variable.indices, entries))
            return density - _log_jacobian(variable, entries)

        @float64()
        def draw(known: Array, _size: Array) -> Array:
            drawn = _natural(variable, self._draw(variable, known))
            refused = self.regression.truncated and variable.name == "coef"
            return _REFUSAL(drawn, pt.isnan(drawn).all()) if refused else drawn  # a constant would fail on compiling

        return pm.CustomDist(
            variable.name,
            values,
            dist=draw,
            logp=logp,
            support_point=lambda _rv, _size, known: transform.backward(np.zeros(_shape(variable)), known),
            signature="(k)->(n)" if variable.dim else "(k)->()",
            default_transform=transform,
            class_name="Prior",
            dims=variable.dim,
        )

    def _batches(self, variable: Variable) -> Iterator[tuple[str, str, list[int], dict[str, np.ndarray]]]:
        """Priors that differ only in their arguments. An intercept's, which involves the slopes, is last."""
        batches: dict[tuple[str, ...], list[PlacedPrior]] = defaultdict(list)
        for placed in (self.placed[index] for index in reversed(variable.indices)):
            batches[placed.on, placed.prior.name, *sorted(placed.prior.arguments)].append(placed)
        for (on, name, *keys), members in batches.items():
            arguments = {key: np.array([placed.prior.arguments[key] for placed in members]) for key in keys}
            yield on, name, [placed.index for placed in members], arguments

    def _of_predictor(self, on: str, intercept: int, values: Array) -> Array:
        """What an intercept's default prior is placed on."""
        name = self.owner[intercept]
        if on == "minimum":
            return self.location(values).min()
        return pt.dot(values[self.layout.fixed[name]], self.regression.scalings[name].means)

    def _log_density(self, variable: Variable, values: Array) -> Array:
        """The density of a variable's entries, given the others."""
        total = pt.zeros((), dtype="float64")
        if variable.role == EFFECT:
            for term in variable.terms:
                covariance = Covariance(term, values)
                standard = covariance.standard(by_level(self.layout, term, values[self.layout.n_global :]))
                total += pm.logp(pm.Normal.dist(), pt.concatenate(standard)).sum() - covariance.log_determinant
            return total
        for on, name, indices, arguments in self._batches(variable):
            quantity, jacobian = values[indices], 0.0
            if on in ("centre", "minimum"):
                quantity = self._of_predictor(on, indices[0], values)[None]
            elif on == "positive":
                quantity, jacobian = pt.exp(quantity), quantity
            elif on == "share":
                quantity, jacobian = pt.sigmoid(quantity), _log_logistic_density(quantity)
            total += (log_density(name, arguments, quantity) + jacobian).sum()
        return total

    def _draw(self, variable: Variable, values: Array) -> Array:
        """A variable's entries, drawn given the others."""
        if variable.role == EFFECT:
            standard, effects = pm.Normal.dist(size=len(variable.indices)), []
            for term in variable.terms:
                effects += Covariance(term, values).effects(by_level(self.layout, term, standard))
            return pt.concatenate(effects)
        for on, name, indices, arguments in self._batches(variable):
            drawn = pymc_class(name).dist(**arguments, size=len(indices))
            if on in ("centre", "minimum"):
                drawn -= self._of_predictor(on, indices[0], values)
            values = _with(values, indices, {"positive": pt.log, "share": pm.math.logit}.get(on, pt.as_tensor)(drawn))
        return values[list(variable.indices)]


@dataclass(eq=False)
class _Whitening(Transform):
    """A variable from its coordinates, by steps."""

    variable: Variable
    steps: list[Step]

    name = "whitened"

    @float64()
    def backward(self, z: Array, *inputs: Array) -> Array:
        return _natural(self.variable, self._entries(z, inputs)[0])

    @float64()
    def log_jac_det(self, z: Array, *inputs: Array) -> Array:
        entries, jacobian = self._entries(z, inputs)
        return jacobian + _log_jacobian(self.variable, entries)

    @float64()
    def forward(self, value: Array, *inputs: Array) -> Array:
        values, found = self._known(inputs), []
        whole = _with(values, self.variable.indices, self.variable.entries(pt, pt.as_tensor(value)))
        for step in self.steps:
            entries = whole[_index(step.indices)]
            found.append(step.coordinates(entries, values))
            values = _with(values, step.indices, entries)
        return pt.concatenate(found).reshape(_shape(self.variable))

    def _entries(self, z: Array, inputs: tuple[Array, ...]) -> tuple[Array, Array]:
        values, z, first, total = self._known(inputs), pt.atleast_1d(z), 0, 0.0
        for step in self.steps:
            entries, jacobian = step.entries(z[first : first + len(step.indices)], values)
            values, first, total = _with(values, step.indices, entries), first + len(step.indices), total + jacobian
        return values[_index(self.variable.indices)], total

    @staticmethod
    def _known(inputs: tuple[Array, ...]) -> Array:
        return next(v for v in inputs if isinstance(v.type, pt.TensorType) and v.dtype == "float64")


def _natural(variable: Variable, entries: Array) -> Array:
    """The inverse of `Variable.entries`."""
    if variable.role == "correlation":
        logits, correlations = (entries[i] for i in range(len(variable.indices))), []
        for term in variable.terms:
            rows = covariance_factor(PYTENSOR, [0.0] * len(term.effects), [next(logits) for _ in term.pairs])
            correlations += [sum(a * b for a, b in zip(rows[i], rows[j], strict=False)) for i, j in term.pairs]
        return pt.stack(correlations)
    value = pt.exp(entries) if variable.role in ("shape", "sd") else entries
    return pt.specify_shape(value, _shape(variable)) if variable.dim else value[0]


def _log_jacobian(variable: Variable, entries: Array) -> Array:
    """That of `_natural`. For correlations it is the vine's, in which a pair counts by the effects after its first."""
    if variable.role == "correlation":
        powers = np.array([(len(term.effects) - first) / 2 for term in variable.terms for first, _ in term.pairs])
        return (powers * (math.log(4) + _log_logistic_density(entries)) - math.log(2)).sum()
    return entries.sum() if variable.role in ("shape", "sd") else 0.0


def _log_logistic_density(x: Array) -> Array:
    return -pt.softplus(x) - pt.softplus(-x)


def _shape(variable: Variable) -> tuple[int, ...]:
    return (len(variable.indices),) if variable.dim else ()


def _index(indices: Sequence[int]) -> slice | list[int]:
    """A slice where one will do, since it compiles to less."""
    run = range(indices[0], indices[0] + len(indices))
    return slice(run.start, run.stop) if list(indices) == list(run) else list(indices)


def _with(values: Array, indices: Sequence[int], entries: Array) -> Array:
    return values[_index(indices)].set(entries)
