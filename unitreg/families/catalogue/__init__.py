"""The families. Each module of this package defines one, as ``FAMILY``, and is found by being here."""

import importlib
import pkgutil

from unitreg.errors import require_choice
from unitreg.families.family import Family

_FOUND = (importlib.import_module(f"{__name__}.{module.name}").FAMILY for module in pkgutil.iter_modules(__path__))

FAMILIES: dict[str, Family] = {family.name: family for family in _FOUND}


def get_family(name: str) -> Family:
    """The family called `name`, or a `ModelError` that lists them all."""
    require_choice("family", name, FAMILIES)
    return FAMILIES[name]
