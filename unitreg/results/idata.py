"""Fits and prior draws as the DataTrees that ArviZ takes."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from unitreg.predictions.arguments import generator, require_room
from unitreg.predictions.blocks import pointwise, row_blocks
from unitreg.predictions.simulate import replicate
from unitreg.regression import Layout, Regression
from unitreg.regression.design import Design
from unitreg.regression.variables import EFFECT, place, response_name, row_labels, variables
from unitreg.threads import one_blas_thread

if TYPE_CHECKING:
    import xarray as xr

AUTOMATIC_ROWS = 5_000


def tree(groups: Mapping[str, "xr.Dataset"]) -> "xr.DataTree":
    import xarray as xr

    from unitreg.results.posterior_tree import PosteriorTree

    attrs, kind = {"inference_library": "unitreg"}, PosteriorTree if "posterior_effects" in groups else xr.DataTree
    return kind.from_dict({name: group.assign_attrs(attrs) for name, group in groups.items()})


def prior_tree(regression: Regression, values: np.ndarray, seed: int | None = None) -> "xr.DataTree":
    """The groups `prior`, `prior_predictive` and `observed_data` for prior draws `values` (draws, size).

    The last two hold at most 5,000 observations, evenly spaced through the rows.
    """
    rows = observations(regression.design, AUTOMATIC_ROWS)
    require_room(len(values), len(rows), "Ask for fewer draws.")
    groups = parameter_groups(regression, values[None], "prior")
    groups["prior_predictive"] = predictive(regression, values[None], rows, generator(seed))
    return tree(groups | data_groups(regression.design, rows))


def parameter_groups(regression: Regression, values: np.ndarray, name: str) -> dict[str, "xr.Dataset"]:
    """The summary's parameters under `name`. Group and spline effects, being many, go in a group apart."""
    layout = regression.layout
    by_label = dict(zip(layout.labels, np.moveaxis(regression.report(values), -1, 0), strict=True))
    groups = {name: parameters(layout, by_label)}
    if effect := variables(layout).get(EFFECT):
        effects, dim = {EFFECT: values[..., layout.n_global :]}, str(effect.dim)
        groups[f"{name}_effects"] = by_draw(effects, {EFFECT: dim}, {dim: list(effect.labels)})
    return groups


def parameters(layout: Layout, by_label: Mapping[str, np.ndarray]) -> "xr.Dataset":
    """Arrays (chain, draw) under summary labels, gathered into the variables that `to_pymc()` also has."""
    arrays: dict[str, list[np.ndarray]] = defaultdict(list)
    dims, coords = {}, defaultdict(list)
    for row in (row for row in layout.reported if row.label in by_label):
        variable, dim, coordinate = place(row)
        arrays[variable].append(by_label[row.label])
        if dim is not None:
            dims[variable] = dim
            coords[dim].append(coordinate)
    return by_draw({n: np.stack(v, axis=-1) if n in dims else v[0] for n, v in arrays.items()}, dims, coords)


def by_draw(
    arrays: Mapping[str, np.ndarray],
    dims: Mapping[str, str] | None = None,
    coords: Mapping[str, list[str] | np.ndarray] | None = None,
) -> "xr.Dataset":
    """Arrays whose axes are chain, draw and, if they are in `dims`, one more."""
    import xarray as xr

    dims = dims or {}
    dataset = xr.Dataset(
        {name: (("chain", "draw", dims.get(name))[: np.ndim(v)], v) for name, v in arrays.items()}, coords
    )
    return dataset.assign_coords({name: np.arange(dataset.sizes.get(name, 0)) for name in ("chain", "draw")})


def n_observations(design: Design) -> int:
    """The rows, each repeated by its weight if the weights are whole numbers."""
    return int(design.weights.sum()) if design.weights is not None and _repeats(design) else len(design.y)


def observations(design: Design, most: int) -> np.ndarray:
    """The row of each observation, or of `most` evenly spaced ones."""
    total = n_observations(design)
    chosen = (np.arange(min(total, most)) + 0.5) * (total / min(total, most))
    if design.weights is not None and _repeats(design):
        return np.searchsorted(np.cumsum(design.weights), chosen)
    return chosen.astype(int)


def data_groups(design: Design, rows: np.ndarray | None = None) -> dict[str, "xr.Dataset"]:
    """The responses of the observations `rows` or else of each row once, and their weights and censoring."""
    import xarray as xr

    chosen = np.arange(len(design.y)) if rows is None else rows
    extras = {
        "censoring": design.censoring,
        "weight": None if rows is not None and _repeats(design) else design.weights,
    }
    coords = {"row": row_labels(design.index[chosen])}
    groups = {"observed_data": xr.Dataset({response_name(design): ("row", design.y[chosen])}, coords)}
    if constant := {name: ("row", values[chosen]) for name, values in extras.items() if values is not None}:
        groups["constant_data"] = xr.Dataset(constant, coords)
    return groups


def predictive(regression: Regression, values: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> "xr.Dataset":
    """A response for each of `rows` at each of `values` (chain, draw, size)."""
    flat = values.reshape(-1, values.shape[-1])
    result = np.empty((len(flat), len(rows)))
    replicate(regression, flat, regression.design.take(rows).blocks, rng, result, np.arange(len(rows)))
    return _per_row(regression.design, result.reshape(*values.shape[:2], -1), rows)


@one_blas_thread()
def log_likelihood(regression: Regression, values: np.ndarray, rows: np.ndarray) -> "xr.Dataset":
    """Terms that add up to the log-likelihood: whole weights are in `rows` already, and others multiply."""
    design, flat = regression.design, values.reshape(-1, values.shape[-1])
    result = np.empty((len(flat), len(rows)))
    for block in row_blocks(len(rows), len(flat)):
        result[:, block] = pointwise(regression, flat, rows[block])
    if design.weights is not None and not _repeats(design):
        result *= design.weights[rows]
    return _per_row(design, result.reshape(*values.shape[:2], -1), rows)


def _repeats(design: Design) -> bool:
    return design.weights is not None and bool((design.weights % 1 == 0).all())


def _per_row(design: Design, values: np.ndarray, rows: np.ndarray) -> "xr.Dataset":
    name = response_name(design)
    return by_draw({name: values}, {name: "row"}, {"row": row_labels(design.index[rows])})
