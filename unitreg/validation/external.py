"""Leave-one-out results for models that PyMC or Bambi sampled. Importing this loads ArviZ."""

import warnings
from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import loo

from unitreg.errors import DataError, ModelError
from unitreg.predictions.observed import Observed
from unitreg.validation.elpd import LOO
from unitreg.validation.importance import warn_unreliable


def observed_in(tree: xr.DataTree, name: Hashable) -> Observed:
    """The responses behind a tree's log-likelihood, each taken to be one exact observation."""
    if "log_likelihood" not in tree.children or "posterior" not in tree.children:
        raise ModelError(
            f"{name!r} needs the groups posterior and log_likelihood. Add the latter with "
            "pm.compute_log_likelihood(idata, model=model), or Bambi's model.compute_log_likelihood(idata)."
        )
    if len(variables := list(map(str, tree["log_likelihood"].data_vars))) != 1:
        raise ModelError(
            f"{name!r} has the log-likelihoods of {variables}. Keep only the response's, as "
            "pm.compute_log_likelihood(idata, var_names=[...]) does."
        )
    loglik = tree["log_likelihood"][variables[0]]
    y = tree["observed_data"].get(variables[0]) if "observed_data" in tree.children else None
    if y is None or y.shape != loglik.isel(chain=0, draw=0).shape:
        raise DataError(f"{name!r} has no observed_data that match its log-likelihood, to check the responses by.")
    if not np.isfinite(loglik).all():
        raise DataError(f"The log-likelihood of {name!r} is missing or infinite at some draws.")
    index = y.get_index(y.dims[0]) if y.ndim == 1 else pd.RangeIndex(y.size)
    return Observed(index, y.to_numpy().astype(float).ravel(), np.ones(y.size), np.zeros(y.size, dtype=int))


def external_loo(tree: xr.DataTree, observed: Observed) -> LOO:
    with warnings.catch_warnings(action="ignore"):  # ArviZ's warning does not say which model or rows
        found = loo(tree, pointwise=True)
    by_row = {key: observed.by_row(found[key].to_numpy().ravel(), key) for key in ("elpd_i", "pareto_k")}
    warn_unreliable(observed.index, by_row["pareto_k"].to_numpy(), found.good_k, "Only unitreg's fits can be refitted.")
    return LOO(**vars(found) | by_row | {"log_weights": None}, observed=observed)
