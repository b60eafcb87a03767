"""The DataTree of a fit with group or smooth terms. Importing this loads xarray."""

import sys

import xarray as xr


class PosteriorTree(xr.DataTree):
    """A DataTree whose `posterior` includes `posterior_effects` when PyMC reads it.

    ArviZ summarises and plots all that `posterior` holds, so the effects, being many, are kept apart. PyMC looks for
    every free variable in `posterior` and has no option to look elsewhere.
    """

    __slots__ = ()

    def __getitem__(self, key: str) -> xr.DataTree | xr.DataArray:
        found = super().__getitem__(key)
        reader = sys._getframe(1).f_globals.get("__name__", "")
        if key == "posterior" and reader.startswith("pymc.") and "posterior_effects" in self.children:
            return xr.DataTree(found.to_dataset().assign(self.children["posterior_effects"].data_vars))
        return found
