"""Summaries, predictions, residuals, cross-validation and saved fits."""

from unitreg.fits.bayes_fit import BayesFit
from unitreg.fits.distribution_fit import DistributionFit, fit_distribution
from unitreg.fits.fit import Fit
from unitreg.fits.idata import prior_tree
from unitreg.fits.ml_fit import MLFit
from unitreg.fits.paths import QuantilePaths
from unitreg.fits.saving import load

__all__ = ["BayesFit", "DistributionFit", "Fit", "MLFit", "QuantilePaths", "fit_distribution", "load", "prior_tree"]
