"""The likelihood, the priors and the parameters of a regression. Nothing here samples or compiles."""

from unitreg.priors.prior import Prior
from unitreg.regression.conditional import Conditional
from unitreg.regression.layout import Layout, RandomEffects, Reported
from unitreg.regression.likelihood import Likelihood
from unitreg.regression.regression import Regression
from unitreg.regression.specification import specify

__all__ = ["Conditional", "Layout", "Likelihood", "Prior", "RandomEffects", "Regression", "Reported", "specify"]
