"""The joint prior as PyMC random variables, one for each of a fit's variables.

Each has one input, the flat vector with the entries of the variables declared before it and zeros elsewhere.
The priors are those of the table that the model was made from, so none depends on a `pm.Data`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.raise_op import CheckAndRaise

from unitreg.distributions.pytensor_setup import float64
from unitreg.families.namespace import Array
from unitreg.families.symbolic import PYTENSOR
from unitreg.priors.placement import Batch, batches
from unitreg.priors.prior import pymc_class
from unitreg.regression.layout import linear_predictors
from unitreg.regression.regression import Regression
from unitreg.regression.variables import EFFECT, Variable, variables
from unitreg.terms.structure import coloured, log_determinant, standardised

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


type Steps = Callable[[JointPrior, Variable, list[int]], list[Step]]
"""Gives maps to a variable's entries that a sampler finds easy, given the entries declared earlier."""


class JointPrior:
    def __init__(self, regression: Regression) -> None:
        self.regression, self.layout = regression, regression.layout
        self.placed = {placed.index: placed for placed in regression.priors.values()}
        self.owner = {row.index: row.predictor for row in self.layout.reported}

    def declare(self, steps: Steps) -> Array:
        """Add the variables to the model in context, and return the flat vector that they make."""
        values, earlier = pt.zeros(self.layout.size, dtype="float64"), list[int]()
        for variable in sorted(variables(self.layout).values(), key=self._rank):
            if variable.dim:
                pm.modelcontext(None).add_coord(variable.dim, variable.labels)
            declared = self._declare(variable, _Whitening(variable, steps(self, variable, earlier)), values)
            values = _with(values, variable.indices, variable.entries(PYTENSOR, declared))
            earlier = [*earlier, *variable.indices]
        return values

    def location(self, values: Array) -> Array:
        """`mu`'s predictor on the rows that set the priors."""
        return linear_predictors(self.layout.parts(self.regression.design.blocks), values)["mu"]

    def _rank(self, variable: Variable) -> tuple[bool, ...]:
        """The terms come first, and `mu` last, as its intercept may have to clear the rest. A weak shape leads."""
        fixed, name = variable.indices[0] < self.layout.n_fixed, self.owner.get(variable.indices[0])
        weak = name in self.regression.likelihood.weak_shapes
        return (True, name == "mu", not weak) if fixed else (False, variable.role == EFFECT, variable.role != "sd")

    def _declare(self, variable: Variable, transform: "_Whitening", values: Array) -> Array:
        @float64()
        def logp(value: Array, known: Array) -> Array:
            entries = variable.entries(PYTENSOR, value)
            density = self._log_density(variable, _with(known, variable.indices, entries))
            return density - variable.value(PYTENSOR, entries)[1]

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

    def _batches(self, variable: Variable) -> list[Batch]:
        return batches(self.placed[index] for index in variable.indices if index in self.placed)

    def _smallest(self, values: Array) -> Array:
        return self.location(values).min()

    def _log_density(self, variable: Variable, values: Array) -> Array:
        """The density of a variable's entries, given the others."""
        total = pt.zeros((), dtype="float64")
        for batch in self._batches(variable):
            linked = batch.linked(values, self._smallest)
            total += batch.first.log_density(PYTENSOR, batch.first.prior.name, batch.arguments, linked).sum()
        for term in variable.terms if variable.role == EFFECT else ():
            factor = term.factor(PYTENSOR, values)
            squares = sum(u * u + math.log(2 * math.pi) for u in standardised(factor, term.by_effect(values)))
            total -= (squares / 2 + log_determinant(PYTENSOR, factor)).sum()
        return total

    def _draw(self, variable: Variable, values: Array) -> Array:
        """A variable's entries, drawn given the others."""
        for batch in self._batches(variable):
            drawn = pymc_class(batch.first.prior.name).dist(**batch.arguments, size=len(batch.members))
            values = _with(values, batch.indices, batch.entries(PYTENSOR, drawn, values, self._smallest))
        for term in variable.terms if variable.role == EFFECT else ():
            standard = [pm.Normal.dist(size=len(term.levels)) for _ in term.effects]
            values = values[term.coefficients].set(pt.concatenate(coloured(term.factor(PYTENSOR, values), standard)))
        return values[_index(variable.indices)]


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
        return jacobian + self.variable.value(PYTENSOR, entries)[1]

    @float64()
    def forward(self, value: Array, *inputs: Array) -> Array:
        values, found = self._known(inputs), []
        whole = _with(values, self.variable.indices, self.variable.entries(PYTENSOR, pt.as_tensor(value)))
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
    return pt.specify_shape(variable.value(PYTENSOR, entries)[0], _shape(variable))


def _shape(variable: Variable) -> tuple[int, ...]:
    return (len(variable.indices),) if variable.dim else ()


def _index(indices: Sequence[int]) -> slice | list[int]:
    """A slice where one will do, since it compiles to less."""
    run = range(indices[0], indices[0] + len(indices))
    return slice(run.start, run.stop) if list(indices) == list(run) else list(indices)


def _with(values: Array, indices: Sequence[int], entries: Array) -> Array:
    return values[_index(indices)].set(entries)
