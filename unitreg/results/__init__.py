"""The fit classes: their summaries, comparison and saving."""

from unitreg.results.bayes_fit import BayesFit
from unitreg.results.distribution_fit import DistributionFit, fit_distribution
from unitreg.results.fit import Fit
from unitreg.results.idata import prior_tree
from unitreg.results.loading import load
from unitreg.results.ml_fit import MLFit
from unitreg.results.paths import QuantilePaths

__all__ = ["BayesFit", "DistributionFit", "Fit", "MLFit", "QuantilePaths", "fit_distribution", "load", "prior_tree"]
