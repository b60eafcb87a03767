"""The kinds of term that a linear predictor is the sum of. A file here that defines one adds it to the formulas."""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
