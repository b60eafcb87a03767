"""Fits as a JSON description and plain arrays, and back. docs/saved-fits.md describes the format."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from unitreg.errors import DataError, ModelError
from unitreg.families import TEXTBOOK, get_family
from unitreg.inference.outcomes import Draws, Optimum
from unitreg.regression import Prior, Regression
from unitreg.regression.design import Recipe
from unitreg.regression.response import checked_likelihood, with_masses
from unitreg.results import idata, netcdf
from unitreg.results.posterior_summary import DIAGNOSTICS
from unitreg.sampling import BACKENDS
from unitreg.tables.storage import damaged, frame_from_arrays, frame_to_arrays

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 2

type Arrays = Mapping[str, np.ndarray]
type Description = dict[str, Any]  # JSON


class State(NamedTuple):
    """All that makes a fit."""

    regression: Regression
    outcome: Draws | Optimum
    distribution: str | None = None  # the name given to fit_distribution


def save(state: State, groups: dict[str, "xr.Dataset"], path: str | os.PathLike[str]) -> None:
    """Write `state`, beside `groups` for ArviZ."""
    import xarray as xr

    arrays = encode(state)
    try:
        decode(arrays)
    except DataError as error:
        raise ModelError(f"This fit could not be loaded again, so it was not saved. {error}") from error
    variables = {name: ([f"{name}_{axis}" for axis in range(v.ndim)], v) for name, v in arrays.items()}
    own = xr.Dataset(variables, attrs={"format_version": FORMAT_VERSION, "unitreg_version": version("unitreg")})
    netcdf.write(idata.tree(groups | {netcdf.GROUP: own}), Path(path).expanduser())


def encode(state: State) -> dict[str, np.ndarray]:
    regression, outcome, distribution = state
    design, likelihood = regression.design, regression.likelihood
    arrays, table = frame_to_arrays(design.frame)
    arrays["kept"] = design.kept.astype(np.int8)
    about: Description = {
        "recipe": design.recipe.to_json(),
        "table": table,
        "n_dropped": design.n_dropped,
        "family": likelihood.family.name,
        "tau": likelihood.tau,
        "link": likelihood.link.name,
        "bounds": likelihood.bounds if math.isfinite(likelihood.bounds[1]) else None,
        "masses": likelihood.masses,
        "ordered": likelihood.ordered,
        "shapes": likelihood.family.form,
        "labels": regression.layout.labels,
        "priors": {
            label: {"name": placed.prior.name, "arguments": placed.prior.arguments, "on": placed.on}
            for label, placed in regression.priors.items()
        },
        "problems": outcome.problems,
    }
    if isinstance(draws := outcome, Draws):
        about |= {"method": draws.method, "seed": int(draws.seed), "pareto_k": draws.pareto_k}
        about |= {"retries": draws.retries, "backend": draws.backend}
        about |= {"exact": draws.exact, "polynomial_error": draws.polynomial_error}
        about["stats"] = {name: "bool" if v.dtype == bool else "number" for name, v in draws.stats.items()}
        arrays |= {"values": draws.values} | {name: draws.diagnostics[name] for name in DIAGNOSTICS}
        arrays |= {f"stat_{name}": v.astype(np.int8) if v.dtype == bool else v for name, v in draws.stats.items()}
    elif isinstance(optimum := outcome, Optimum):
        about |= {"method": "mle", "loglik": float(optimum.loglik), "distribution": distribution}
        about["boundaries"] = {int(index): reason for index, reason in optimum.boundaries.items()}
        about["limits"] = {int(index): bool(limit > 0) for index, limit in optimum.limits.items()}
        arrays |= {"values": optimum.values, "root": optimum.root}
    return arrays | {"description": np.frombuffer(json.dumps(about).encode(), dtype=np.uint8)}


def decode(arrays: Arrays) -> State:
    with damaged("fit"):
        about = json.loads(arrays["description"].tobytes())
        regression = _regression(about, arrays)
        problems = tuple(_texts(about["problems"]))
        if about["method"] != "mle":
            return State(regression, _draws(about, arrays, regression, problems))
        _require(not regression.layout.terms, "a maximum-likelihood fit has group terms")
        optimum = _optimum(about, arrays, regression.layout.size, problems)
        if about["distribution"] is not None:
            textbook = TEXTBOOK[about["distribution"]]
            _require(textbook.family is regression.likelihood.family, "the distribution is of another family")
            _require(len(textbook.parameters) == regression.layout.size, "a distribution has covariates")
        return State(regression, optimum, about["distribution"])


def _regression(about: Description, arrays: Arrays) -> Regression:
    design = Recipe.from_json(about["recipe"]).rebuild(frame_from_arrays(arrays, about["table"]))
    kept = arrays.get("kept", design.kept).astype(bool)  # format 1 does not say which rows were left out
    _require(kept.ndim == 1 and kept.sum() == len(design), "the rows kept are not those saved")
    design = replace(design, n_dropped=int(about["n_dropped"]), kept=kept)
    form = get_family(about["family"], about.get("shapes")).form  # format 1 has only the textbook forms
    likelihood = checked_likelihood(about["family"], about["tau"], about["link"], about["bounds"], form)
    likelihood = replace(likelihood, ordered=bool(about.get("ordered")))
    regression = Regression.of(design, with_masses(likelihood, design, bool(about["masses"])))
    _require(list(regression.layout.labels) == about["labels"], "its formulas give other parameters")
    priors = {}
    for label, default in regression.priors.items():
        saved = about["priors"][label]
        _require(isinstance(saved["on"], str) and isinstance(saved["name"], str), f"the prior on {label} is unknown")
        priors[label] = default.replaced(Prior(saved["name"], **saved["arguments"]), saved["on"])
    return replace(regression, priors=priors)


def _draws(about: Description, arrays: Arrays, regression: Regression, problems: tuple[str, ...]) -> Draws:
    values = _shaped(arrays, "values", (*arrays["values"].shape[:2], regression.layout.size))
    _require(values.ndim == 3 and values.size > 0 and bool(np.isfinite(values).all()), "draws are missing")
    _require(
        about["method"] in ("nuts", "laplace", "external") and 0 <= about["seed"] < 2**63,
        "the method or seed is unknown",
    )
    stats = {}
    for name, kind in about["stats"].items():
        _require(name.isidentifier() and arrays[f"stat_{name}"].shape == values.shape[:2], f"{name} is misshapen")
        stats[name] = arrays[f"stat_{name}"].astype(bool) if kind == "bool" else arrays[f"stat_{name}"]
    diagnostics = {name: _shaped(arrays, name, (len(regression.layout.labels),)) for name in DIAGNOSTICS}
    pareto_k, error = (None if k is None else float(k) for k in (about["pareto_k"], about.get("polynomial_error")))
    retries = tuple(_texts(about.get("retries", [])))  # format 1 has none of these
    backend = about.get("backend", "native")
    _require(backend in BACKENDS, "the backend is unknown")
    method, seed, exact = about["method"], int(about["seed"]), bool(about.get("exact"))
    return Draws(values, stats, diagnostics, problems, method, seed, pareto_k, retries, backend, exact, error)


def _optimum(about: Description, arrays: Arrays, size: int, problems: tuple[str, ...]) -> Optimum:
    values, root = (_shaped(arrays, "values", (size,)), _shaped(arrays, "root", (size, arrays["root"].shape[-1])))
    _require(bool(problems) or bool(np.isfinite(values).all()), "estimates are missing")
    boundaries = dict(zip(map(int, about["boundaries"]), _texts(list(about["boundaries"].values())), strict=True))
    limits = {int(index): math.inf if above else -math.inf for index, above in about["limits"].items()}
    _require(limits.keys() <= boundaries.keys() <= set(range(size)), "a boundary is of no parameter")
    return Optimum(values, root, float(about["loglik"]), boundaries, limits, problems)


def _shaped(arrays: Arrays, name: str, shape: tuple[int, ...]) -> np.ndarray:
    _require(arrays[name].shape == shape, f"{name} has the shape {arrays[name].shape}, not {shape}")
    return np.asarray(arrays[name], dtype=float)


def _texts(items: list[str]) -> list[str]:
    _require(isinstance(items, list) and all(isinstance(item, str) for item in items), "a message is not text")
    return items


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
