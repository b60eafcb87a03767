"""Figures of fits, in the user's own names and units.

Each function returns a matplotlib Figure that pyplot does not track. It needs no display, shows once as a
notebook cell's value, and is saved with ``figure.savefig("name.pdf")``.
"""

from unitreg.plots.curves import effect, quantiles
from unitreg.plots.densities import distribution
from unitreg.plots.parameters import paths, profile
from unitreg.plots.probability import pp, qq
from unitreg.plots.replicates import predictive
from unitreg.plots.residual_panels import residuals

__all__ = ["distribution", "effect", "paths", "pp", "predictive", "profile", "qq", "quantiles", "residuals"]
