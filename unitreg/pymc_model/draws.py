"""PyMC's draws as ours."""

from typing import TYPE_CHECKING

import numpy as np

from unitreg.errors import DataError, some
from unitreg.families import NUMPY
from unitreg.inference.outcomes import Draws
from unitreg.inference.samplers.diagnostics import assess
from unitreg.inference.samplers.nutpie_bridge import STATS
from unitreg.inference.samplers.retries import thinned
from unitreg.pymc_model.data import columns, observations
from unitreg.regression import Regression
from unitreg.regression.layout import prefix
from unitreg.regression.variables import response_name, variables

if TYPE_CHECKING:
    from xarray import DataArray, DataTree


def as_draws(regression: Regression, tree: "DataTree", method: str, seed: int, thin: int = 1) -> Draws:
    """Every `thin`-th draw, with our own diagnostics of them."""
    values, given = flat_values(regression, tree), _group(tree, "sample_stats")
    named = {ours: given[name] for ours, nutpies in STATS.items() for name in (ours, nutpies) if name in given}
    stats = {name: stat.to_numpy() for name, stat in named.items() if stat.shape == values.shape[:2]}
    if thin > 1:
        values, stats = values[:, ::thin], thinned(stats, thin)
    return Draws(values, stats, *assess(regression, values, stats), method, seed, backend="pymc")


@np.errstate(all="ignore")
def flat_values(regression: Regression, tree: "DataTree") -> np.ndarray:
    """Flat vectors (chain, draw, size) from a fit's `idata` or from any sampler's draws of `to_pymc()`."""
    if "posterior" not in getattr(tree, "children", {}):
        raise DataError("The draws must be a DataTree with a posterior group, as pm.sample returns.")
    found = _group(tree, "posterior_effects") | _group(tree, "posterior")
    values = np.empty((*(tree["posterior"].sizes.get(dim, 0) for dim in ("chain", "draw")), regression.layout.size))
    for name, variable in variables(regression.layout).items():
        dims = ("chain", "draw", *filter(None, [variable.dim]))
        if name not in found or set(found[name].dims) != set(dims):
            raise DataError(f"The draws have no variable {name!r} along {', '.join(dims)}, which this model needs.")
        if variable.dim and (labels := tuple(found[name][variable.dim].values.tolist())) != variable.labels:
            raise DataError(f"The draws of {name!r} are for {some(labels)}, not this model's {some(variable.labels)}.")
        entries = variable.entries(NUMPY, found[name].transpose(*dims).to_numpy().astype(float))
        if not (entries.size and np.isfinite(entries).all()):
            raise DataError(f"Some draws of {name!r} are missing or impossible. Was the sampler interrupted?")
        values[..., variable.indices] = entries
    return values


def require_same_model(regression: Regression, tree: "DataTree", values: np.ndarray) -> None:
    """Refuse draws of a model whose data or predictors were changed: a fit's methods would know nothing of that."""
    design, layout = regression.design, regression.layout
    ours = {name: column.array for name, column in columns(layout, design.blocks)} | observations(design)
    response = response_name(design)
    theirs = _group(tree, "constant_data") | _group(tree, "observed_data")
    if tree["posterior"].attrs.get("inference_library") == "unitreg":  # its rows may be repeated by their weights
        theirs = {}
    for name, array in (ours | {response: design.y}).items():
        if name in theirs and not _agree(theirs[name], array):
            raise DataError(f"The draws are for other data: their {name!r} is not this model's. Make a Model of those.")
    posterior, eta = _group(tree, "posterior"), layout.predictors(design.blocks, values[0, -1])
    stored = {f"{prefix(name)}eta": eta[name] for name in layout.fixed if design.blocks[name].modelled}
    known = {*variables(layout), *layout.labels, *stored, "mu", f"{response}_"}
    added = [name for name in posterior if name not in known and not name.endswith("__")]
    for name, expected in stored.items():
        drawn = posterior.get(f"{name}_" if name == response else name)
        if drawn is not None and not _agree(drawn.isel(chain=0, draw=-1), expected):
            raise DataError(
                f"The draws' {name!r} is not what this model's terms give, as when a term was added in PyMC. A fit "
                "would leave that out of its predictions, so use PyMC's own functions on these draws."
            )
        if drawn is None and added:
            raise DataError(
                f"The draws have variables that this model lacks ({some(added)}), and no {name!r} to show that they "
                "leave its predictors alone. If they do, drop them from the posterior."
            )


def _group(tree: "DataTree", name: str) -> "dict[str, DataArray]":
    return {str(key): array for key, array in tree[name].data_vars.items()} if name in tree.children else {}


def _agree(theirs: "DataArray", ours: np.ndarray) -> bool:
    """To single precision, which some samplers work in."""
    return theirs.shape == ours.shape and np.allclose(theirs, ours, rtol=1e-4, atol=1e-4 * np.abs(ours).max())
