"""The families. Each module of this package defines one, as ``FAMILY``, and is found by being here."""

import importlib
import pkgutil

from unitreg.families.family import FAMILIES

for _module in pkgutil.iter_modules(__path__):
    FAMILIES[_module.name] = importlib.import_module(f"{__name__}.{_module.name}").FAMILY
