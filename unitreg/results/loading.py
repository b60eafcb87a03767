"""A saved fit as an object of its class."""

import os
from pathlib import Path

from unitreg.inference import Draws
from unitreg.results import netcdf
from unitreg.results.bayes_fit import BayesFit
from unitreg.results.distribution_fit import DistributionFit
from unitreg.results.fit import Fit
from unitreg.results.ml_fit import MLFit
from unitreg.results.saving import FORMAT_VERSION, Arrays, decode


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. No code in the file is run, and the original table is not needed.

    Raises
    ------
    DataError
        If the file is truncated, damaged, not a saved fit, or from a newer unitreg.
    """
    return from_arrays(netcdf.read(Path(path).expanduser(), FORMAT_VERSION))


def from_arrays(arrays: Arrays) -> Fit:
    regression, outcome, distribution = decode(arrays)
    if isinstance(outcome, Draws):
        return BayesFit(regression, outcome)
    return MLFit(regression, outcome) if distribution is None else DistributionFit(regression, outcome, distribution)
