"""Draws from the priors, and the priors' densities at given parameters."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from unitreg.distributions.pytensor_setup import float64
from unitreg.errors import ModelError, checked_seed
from unitreg.inference.prior_density import density_program
from unitreg.inference.samplers.sampling import checked_size, sample
from unitreg.regression import Prior, Regression
from unitreg.regression.placed_priors import PlacedPrior
from unitreg.regression.prior import pymc_class

_NUMBERS_AT_ONCE = 2_000_000


def sample_prior(regression: Regression, draws: int, seed: int | None) -> np.ndarray:
    """Flat vectors, (draws, size), each of which gives a valid distribution on every fitted row."""
    (draws, _), seed = checked_size(regression, draws, 1, fewest=1), checked_seed(seed)
    for label, placed in regression.priors.items():
        if placed.prior.name in ("Flat", "HalfFlat"):
            raise ModelError(f"The prior on {label} is improper, so it cannot be sampled. Give it a proper one.")
    if regression.truncated:
        return _by_nuts(regression, draws, seed)
    rng, values = np.random.default_rng(seed), np.zeros((draws, regression.layout.size))
    drawn = {label: _draw(placed.prior, draws, rng) for label, placed in regression.priors.items()}
    for label, placed in regression.priors.items():
        if placed.on in ("positive", "share"):
            quantity = np.clip(drawn[label], 1e-300, 1 - 1e-16 if placed.on == "share" else 1e300)
            values[:, placed.index] = logit(quantity) if placed.on == "share" else np.log(quantity)
        elif placed.on == "coefficient":
            values[:, placed.index] = drawn[label]
    for term in regression.layout.terms:
        noise = rng.standard_normal((draws, len(term.effects), len(term.levels)))
        values[:, term.coefficients] = (term.factor(values) @ noise).reshape(draws, -1)
    for label, placed in regression.priors.items():
        if placed.on in ("centre", "minimum"):
            values[:, placed.index] = drawn[label] - _quantity(regression, placed, values)
    return values


def log_prior(regression: Regression, values: np.ndarray) -> dict[str, np.ndarray]:
    """Each prior's log density at `values` (..., size), on the scale on which it is declared."""
    found = {}
    for label, placed in regression.priors.items():
        density = density_program(placed.prior).bind(placed.prior.arguments, ["logp"])
        found[label] = density({"value": _quantity(regression, placed, values)})["logp"] + np.zeros(values.shape[:-1])
    return found


def _quantity(regression: Regression, placed: PlacedPrior, values: np.ndarray) -> np.ndarray:
    """What a prior is placed on."""
    layout, entry = regression.layout, values[..., placed.index]
    if placed.on == "centre":
        name = next(row.predictor for row in layout.reported if row.index == placed.index)
        return values[..., layout.fixed[name]] @ regression.scalings[name].means
    if placed.on == "minimum":
        least, step = np.full(entry.shape, np.inf), max(_NUMBERS_AT_ONCE // entry.size, 1)
        for first in range(0, len(regression.design), step):
            blocks = {name: block.take(slice(first, first + step)) for name, block in regression.design.blocks.items()}
            least = np.minimum(least, layout.predictors(blocks, values)["mu"].min(axis=-1))
        return least
    return np.exp(entry) if placed.on == "positive" else expit(entry) if placed.on == "share" else entry


@float64()
def _draw(prior: Prior, draws: int, rng: np.random.Generator) -> np.ndarray:
    import pymc as pm

    variable = pymc_class(prior.name).dist(**{key: np.float64(v) for key, v in prior.arguments.items()}, size=draws)
    return pm.draw(variable, random_seed=rng, mode="FAST_COMPILE")


def _by_nuts(regression: Regression, draws: int, seed: int) -> np.ndarray:
    """Rejection from a prior truncated to η > 0 is hopeless, so this samples with the rows weighted to nothing."""
    weightless = replace(regression, design=replace(regression.design, weights=np.full(len(regression.design), 1e-40)))
    run = sample(weightless, draws=max(draws, 1000), seed=seed, progress=False)
    if run.problems:
        raise ModelError(f"The prior, truncated to positive predictors, could not be sampled. {run.problems[0]}")
    every = run.values.reshape(-1, regression.layout.size)
    return every[:: len(every) // draws][:draws]
