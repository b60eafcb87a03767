"""The regression as a PyMC model: the variables of a fit, the table's arrays as data, and the response."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import ancestors

from unitreg.distributions.pytensor_setup import float64
from unitreg.errors import ModelError
from unitreg.families.namespace import Array
from unitreg.families.symbolic import PYTENSOR
from unitreg.inference.geometry.coordinates import Geometry
from unitreg.pymc_model.coordinates import PymcCoordinates
from unitreg.pymc_model.data import columns, observations, require_known_levels
from unitreg.pymc_model.priors import JointPrior
from unitreg.pymc_model.response import declare_response
from unitreg.regression.layout import Part, add_up, prefix
from unitreg.regression.variables import EFFECT, response_name, row_labels, variables

_STEEPEST = 100.0  # times the usual gradient
STORED_ROWS = 1_000
"""Beyond this many rows, `eta` and `mu` keep their names but `pm.sample` stores no draws of them."""


@float64()
def build_pymc_model(geometry: Geometry) -> "PymcModel":
    """The model of the regression whose posterior has this geometry."""
    with PymcModel(coords={"row": row_labels(geometry.posterior.problem.regression.design.index)}) as model:
        model.declare(PymcCoordinates(geometry))
    return model


def _clipping(eta: Array, steepest: float) -> Array:
    """`eta`, with the gradient through it clipped. NUTS stays exact under any gradient, as it accepts by the density.

    A term that the user adds starts at random, where QLEP's gradient can be 1e100 and a chain would never move.
    PyMC removes PyTensor's own `grad_clip` before it differentiates.
    """
    inner = eta.type()
    clipped = OpFromGraph(
        [inner], [inner.copy()], pullback=lambda _, __, bars: [pt.clip(bars[0], -steepest, steepest)], inline=True
    )
    return clipped(eta)


class PymcModel(pm.Model):
    """A `pm.Model` that can make its data from a table, and never mixes a fit's draws with the prior's."""

    def declare(self, coordinates: PymcCoordinates) -> None:
        regression = self._regression = coordinates.regression
        layout, likelihood, self._response = regression.layout, regression.likelihood, response_name(regression.design)
        values = JointPrior(regression).declare(coordinates.steps)
        self._parameters, self._per_row = [self[name] for name in variables(layout)], list[Array]()
        for name, value in regression.derived(PYTENSOR, values).items():
            pm.Deterministic(name, value)
        self._data: dict[str, Array] = {}
        for name, array in observations(regression.design).items():
            self._hold(name, array)
        eta = {
            name: _clipping(value, _STEEPEST / coordinates.width(name)) for name, value in self._predictors().items()
        }
        mu = self._by_row("mu", likelihood.link.inverse(PYTENSOR, eta["mu"]).value)
        self._choose_stored()
        name = self._response
        while name in self.named_vars or name in self.coords:
            name += "_"
        declare_response(likelihood, name, eta, mu, self._data)

    def set_table(self, new: object, response: bool = False) -> None:
        """Set all the data from a table, whose columns become the model's arrays as the fitted ones did.

        With `response`, the response and any weights and censoring are read too, so that the model can be sampled
        on the new rows. Without it they get placeholders, for `pm.sample_posterior_predictive`. Rows with a missing
        value are left out. The priors stay those of the first table.
        """
        design, layout = self._regression.design, self._regression.layout
        if response:
            design = design.recipe.rebuild(new)
            blocks, index, arrays = design.blocks, design.index, observations(design)
        else:
            rows = design.recipe.apply(new)
            blocks, index = rows.blocks, rows.index[rows.complete]
            arrays = {name: np.full(len(index), array[0]) for name, array in observations(design).items()}
        require_known_levels(blocks)
        arrays |= {name: column.array for name, column in columns(layout, blocks)}
        coords = {"row": row_labels(index)}
        for name, array in arrays.items():
            self.set_data(self._data[name].name, array, coords)

    @float64()
    def set_data(self, name: str, values: ArrayLike, coords: Mapping[str, ArrayLike] | None = None) -> None:
        """As PyMC's, but a new number of rows needs no labels."""
        by_row = self.named_vars_to_dims.get(name, ())[:1] == ("row",)
        if by_row and np.ndim(values) and (count := np.shape(values)[0]) != len(self.coords["row"]):
            coords = {"row": np.arange(count), **(coords or {})}
        super().set_data(name, values, coords)
        self._choose_stored()

    def compile_fn(self, outs: Array, *, inputs: Sequence[Array] | None = None, **options: object) -> object:
        """PyMC's forward sampler compiles through this, with the variables that it found draws of as `inputs`."""
        given = set(inputs or ())
        if given.intersection(self._parameters):
            needed = set(ancestors(outs if isinstance(outs, Sequence) else [outs], blockers=given)) - given
            if missing := [variable.name for variable in self._parameters if variable in needed]:
                raise ModelError(
                    f"PyMC would draw {' and '.join(missing)} from the prior, and the rest from the posterior. Pass "
                    "the whole of fit.idata, or add a saved file's posterior_effects to its posterior. "
                    "To do this on purpose, with sample_vars, use the model's copy()."
                )
        return super().compile_fn(outs, inputs=inputs, **options)

    def _hold(self, name: str, array: np.ndarray, dim: str | None = None) -> Array:
        self._data[name] = pm.Data(self._unused(name), array, dims=("row", dim) if dim else ("row",))
        return self._data[name]

    def _predictors(self) -> dict[str, Array]:
        layout, blocks = self._regression.layout, self._regression.design.blocks
        held: dict[tuple[str, int, int], Part] = {}
        for name, (part, field, array, dim) in columns(layout, blocks):
            part = held.get(key := (part.predictor, part.where.start, part.where.stop), part)
            held[key] = replace(part, matrix=replace(part.matrix, **{field: self._hold(name, array, dim)}))
        found = add_up(held.values(), lambda part: part.matrix.times(self._coefficients(part)))
        for name in layout.fixed:
            start = prefix(name)
            if blocks[name].modelled:
                extra = self._by_row(f"{start}extra", pt.zeros((self.dim_lengths["row"],)), stored=False)  # for pm.do
                found[name] = self._by_row(f"{start}eta", found.get(name, 0.0) + extra)
            elif name in layout.constant_shapes:
                found[name] = layout.likelihood.auxiliary[name].domain.linked(PYTENSOR, self[name])
            else:
                found[name] = self[f"{start}coef"][0]
        return found

    def _coefficients(self, part: Part) -> Array:
        first, stop = (end - self._regression.layout.n_global for end in (part.where.start, part.where.stop))
        if first == stop:
            return None
        return self[EFFECT][first:stop] if first >= 0 else self[f"{prefix(part.predictor)}coef"]

    def _by_row(self, name: str, value: Array, stored: bool = True) -> Array:
        """Name a value, whose draws are `stored` while there are few rows."""
        named = value.copy(self.name_for(self._unused(name)))
        self.add_named_variable(named, dims=("row",))
        self._per_row += [named] * stored
        return named

    def _choose_stored(self) -> None:
        for variable in self._per_row:
            if variable in self.deterministics:
                self.deterministics.remove(variable)
            if len(self.coords["row"]) <= STORED_ROWS:
                self.deterministics.append(variable)

    def _unused(self, name: str) -> str:
        return f"{name}_" if name == self._response else name
