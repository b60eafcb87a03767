"""Draws from the priors."""

import numpy as np

from unitreg.distributions.pytensor_setup import float64
from unitreg.families import NUMPY
from unitreg.priors.placement import Batch, batches
from unitreg.priors.prior import pymc_class
from unitreg.regression import Regression
from unitreg.terms.structure import coloured


def draw_prior(regression: Regression, draws: int, seed: int) -> np.ndarray:
    """Flat vectors, (draws, size), from priors that are not truncated."""
    rng, values = np.random.default_rng(seed), np.zeros((draws, regression.layout.size))

    def draw_entries(joint: bool) -> None:
        for batch in batches(placed for placed in regression.priors.values() if placed.joint == joint):
            values[:, batch.indices] = batch.entries(NUMPY, _draw(batch, draws, rng), values, regression.smallest)

    draw_entries(joint=False)
    for term in regression.layout.terms:
        noise = rng.standard_normal((len(term.effects), draws, len(term.levels)))
        values[:, term.coefficients] = np.hstack(coloured(term.factor(NUMPY, values), list(noise)))
    draw_entries(joint=True)
    return values


@float64()
def _draw(batch: Batch, draws: int, rng: np.random.Generator) -> np.ndarray:
    import pymc as pm

    variable = pymc_class(batch.first.prior.name).dist(**batch.arguments, size=(draws, len(batch.members)))
    return pm.draw(variable, random_seed=rng, mode="FAST_COMPILE")
