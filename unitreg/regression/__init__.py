"""The likelihood, the priors and the parameters of a regression. Nothing here samples or compiles."""

from unitreg.regression.conditional import Conditional
from unitreg.regression.layout import Layout, Reported, Term
from unitreg.regression.likelihood import Likelihood
from unitreg.regression.prior import Prior
from unitreg.regression.regression import Regression, specify

__all__ = ["Conditional", "Layout", "Likelihood", "Prior", "Regression", "Reported", "Term", "specify"]
