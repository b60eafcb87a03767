"""The families as PyMC and Bambi want them. Importing this package loads neither."""

from typing import TYPE_CHECKING

from unitreg.distributions.bambi_adapter import bambi_family
from unitreg.distributions.forms import FORMS
from unitreg.distributions.pytensor_setup import provide_folders
from unitreg.families import Family

if TYPE_CHECKING:
    from pymc import Distribution

__all__ = ["FORMS", "bambi_family", "by_title", "pymc_distribution"]

provide_folders()  # every route to PyTensor imports this package first


def by_title(title: str) -> "type[Distribution]":
    """The PyMC distribution called `title`, such as "QLEP", "LEP" or "WIG"; otherwise an `AttributeError`."""
    if title not in FORMS:
        raise AttributeError(f"unitreg has no distribution {title!r}")
    from unitreg.distributions.pymc_adapter import distribution_class

    return distribution_class(FORMS[title])


def pymc_distribution(family: Family) -> "type[Distribution]":
    """The PyMC distribution of `family`."""
    return by_title(family.title)
