"""The regression as a PyMC model: the variables of a fit, the table's arrays as data, and the response."""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.graph import ancestors

from unitreg.distributions.pytensor_setup import float64
from unitreg.errors import ModelError
from unitreg.families.namespace import Array
from unitreg.families.symbolic import PYTENSOR
from unitreg.pymc_model.priors import Coordinates, JointPrior
from unitreg.pymc_model.response import declare_response
from unitreg.pymc_model.terms import predictor, row_data
from unitreg.regression.design import Design
from unitreg.regression.layout import prefix
from unitreg.regression.regression import Regression
from unitreg.regression.variables import EFFECT, response_name, row_labels, variables

STORED_ROWS = 1_000
"""Beyond this many rows, `eta` and `mu` keep their names but `pm.sample` stores no draws of them."""


@float64()
def build_pymc_model(regression: Regression, coordinates: Coordinates) -> "PymcModel":
    with PymcModel(coords={"row": row_labels(regression.design.index)}) as model:
        model.declare(regression, coordinates)
    return model


class PymcModel(pm.Model):
    """A `pm.Model` that can make its data from a table, and never mixes a fit's draws with the prior's."""

    def declare(self, regression: Regression, coordinates: Coordinates) -> None:
        self._regression, self._response = regression, response_name(regression.design)
        layout, likelihood = regression.layout, regression.likelihood
        values = JointPrior(regression).declare(coordinates)
        self._parameters = [self[name] for name in variables(layout)]
        for name, function in likelihood.family.derived.items():
            at_means = (values[layout.fixed[n]] @ regression.scalings[n].means for n in likelihood.shape_names)
            pm.Deterministic(name, function(regression.typical, *map(pt.exp, at_means)))
        arrays = [*row_data(layout, regression.design.blocks)]
        arrays += [(name, array, ()) for name, array in _observations(regression.design).items()]
        self._data = {name: pm.Data(self._unused(name), array, dims=("row", *dims)) for name, array, dims in arrays}
        eta = {name: self._predictor(name) for name in layout.fixed}
        mu = self._by_row("mu", likelihood.link.inverse(PYTENSOR, eta["mu"]).value)
        self._per_row = [eta["mu"], mu]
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
            blocks, index, arrays = design.blocks, design.index, _observations(design)
        else:
            rows = design.recipe.apply(new)
            blocks, index = rows.blocks, rows.index[rows.complete]
            arrays = {name: np.full(len(index), array[0]) for name, array in _observations(design).items()}
        arrays |= {name: array for name, array, _ in row_data(layout, blocks)}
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

    def _predictor(self, name: str) -> Array:
        layout, start = self._regression.layout, prefix(name)
        if name in layout.constant_shapes:
            return pt.log(self[name])
        block = self._regression.design.blocks[name]
        coefficients = self[f"{start}coef"] if block.labels else pt.zeros(0)
        eta = predictor(layout, name, self._data, coefficients, self[EFFECT] if layout.terms else None)
        if name != "mu" and not block.modelled:
            return eta
        extra = self._by_row(f"{start}extra", pt.zeros((self.dim_lengths["row"],)))  # for pm.do to replace by a term
        return self._by_row(f"{start}eta", eta + extra)

    def _by_row(self, name: str, value: Array) -> Array:
        """Name a value without storing its draws."""
        named = value.copy(self.name_for(self._unused(name)))
        self.add_named_variable(named, dims=("row",))
        return named

    def _choose_stored(self) -> None:
        others = [variable for variable in self.deterministics if variable not in self._per_row]
        self.deterministics[:] = others + (self._per_row if len(self.coords["row"]) <= STORED_ROWS else [])

    def _unused(self, name: str) -> str:
        return f"{name}_" if name == self._response else name


def _observations(design: Design) -> dict[str, np.ndarray]:
    arrays = {"response": design.y, "weight": design.weights, "censoring": design.censoring}
    return {name: array for name, array in arrays.items() if array is not None}
