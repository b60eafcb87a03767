"""Bayesian regression for rates, shares and right-skewed positive amounts.

Names are loaded on first use, so importing the package loads no sampler.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unitreg.errors import (
    BackendWarning,
    ConvergenceWarning,
    DataError,
    DataWarning,
    FitWarning,
    ModelError,
    UnitregWarning,
)

if TYPE_CHECKING:
    from unitreg import datasets, plots, stats, studies
    from unitreg.distributions import bambi_family
    from unitreg.model import Model
    from unitreg.progress import set_progress
    from unitreg.regression import Prior
    from unitreg.results import BayesFit, MLFit, QuantilePaths, fit_distribution, load
    from unitreg.results.compare import compare
    from unitreg.tables.files.reader import read_table

__version__ = "0.2.0.dev0"

__all__ = [
    "BackendWarning",
    "BayesFit",
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "FitWarning",
    "MLFit",
    "Model",
    "ModelError",
    "Prior",
    "QuantilePaths",
    "UnitregWarning",
    "bambi_family",
    "compare",
    "datasets",
    "fit_distribution",
    "load",
    "plots",
    "read_table",
    "set_progress",
    "stats",
    "studies",
]

_SUBPACKAGES = ("datasets", "plots", "stats", "studies")
_HOMES = {
    "Model": "model",
    "Prior": "regression",
    "bambi_family": "distributions",
    "compare": "results.compare",
    "read_table": "tables.files.reader",
    "set_progress": "progress",
} | dict.fromkeys(("BayesFit", "MLFit", "QuantilePaths", "fit_distribution", "load"), "results")


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"unitreg.{name}")
    if name in _HOMES:
        return getattr(import_module(f"unitreg.{_HOMES[name]}"), name)
    if name[:1].isupper():  # the PyMC distributions: QLEP, LEP, WIG, and one for every other family
        return import_module("unitreg.distributions").by_title(name)
    raise AttributeError(f"module 'unitreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *import_module("unitreg.distributions").FORMS]
