"""Quantiles of a new observation, which carry the parameters' uncertainty too. None uses random draws."""

import numpy as np
from scipy import special

from unitreg.regression import Conditional, Likelihood, Regression
from unitreg.results.arguments import median_and_ends
from unitreg.results.surrogate import Predictors
from unitreg.results.targets import at_bounds, bounded, continuous_part, interior, unbounded
from unitreg.results.uncertainty import DeltaMethod

_DRAWS_PER_LEVERAGE = 25_000  # leaves an error of about 0.1% of the response's spread


def representative(regression: Regression, samples: np.ndarray) -> np.ndarray:
    """Fewer draws with the same mean and covariance, if the parameters add little to a response's spread."""
    n_draws, size = samples.shape
    wanted = max(int(_DRAWS_PER_LEVERAGE * size / len(regression.design.y)), 4 * size, 32)
    if regression.layout.terms or 2 * wanted > n_draws:
        return samples
    centre, chosen = samples.mean(axis=0), samples[np.linspace(0, n_draws - 1, wanted).astype(int)]
    directions, own = np.linalg.qr(chosen - chosen.mean(axis=0))
    whole = np.linalg.qr(samples - centre, mode="r")
    signs = np.copysign(1.0, own.diagonal() * whole.diagonal())
    return centre + (directions * signs) @ whole * np.sqrt(wanted / n_draws)


@np.errstate(all="ignore")
def posterior_predictive(likelihood: Likelihood, eta: Predictors, level: float) -> np.ndarray:
    """The median, lower and upper end of the mixture over draws, (3, rows). Undefined draws are left out."""
    from scipy.optimize.elementwise import bracket_root, find_root

    law = Conditional(likelihood, eta)
    defined = ~np.broadcast_to(law.undefined, law.shape)
    counts = defined.sum(axis=0)
    levels = median_and_ends(level)[:, None]
    lower, upper = likelihood.bounds
    at_lower, at_upper = ((share * defined).sum(axis=0) / counts for share in at_bounds(law))
    result = np.where(levels <= at_lower, lower, np.where(1 - levels < at_upper, upper, np.nan))

    def gap(working: np.ndarray, probit: np.ndarray, row: np.ndarray) -> np.ndarray:
        row = row.astype(int)
        chosen = {name: v[:, row] if v.shape[1] > 1 else v[:, :1] for name, v in eta.items()}
        y = bounded(likelihood, np.where(np.abs(working) > 750, working * np.inf, working))
        cdf = np.exp(Conditional(likelihood, chosen).logcdf(y)).sum(axis=0, where=defined[:, row]) / counts[row]
        return special.ndtri(np.clip(cdf, 1e-300, 1 - 1e-16)) - probit

    part, own = continuous_part(likelihood, eta)
    typical = {name: np.median(value, axis=0) for name, value in own.items()}
    starts = unbounded(likelihood, Conditional(part, typical).icdf(levels))
    which, row = np.nonzero(np.isnan(result) & np.isfinite(starts))
    if len(row):
        reach = np.maximum(0.02 * (starts[2] - starts[1]), 1e-12)[row]
        start, arguments = starts[which, row], (special.ndtri(levels[which, 0]), row)
        bracket = bracket_root(gap, start - reach, start + reach, args=arguments, factor=4).bracket
        found = find_root(gap, bracket, args=arguments, tolerances={"fatol": 1e-10})
        result[which, row] = bounded(likelihood, found.x)
    return result


def widened_plug_in(likelihood: Likelihood, eta: Predictors, delta: DeltaMethod, level: float) -> np.ndarray:
    """The fitted median, and fitted quantiles taken further out by the uncertainty of the cdf there."""
    law, probit = _at_maximum(likelihood, eta), special.ndtri((1 + level) / 2)
    ends = []
    for side in (-probit, probit):
        error = _probit_error(likelihood, eta, delta, law.icdf(special.ndtr(side)))
        ends.append(_at_probit(law, side * delta.widening * np.hypot(1, error)))
    return np.array([law.icdf(0.5), *ends])


def mixture_quantile(likelihood: Likelihood, eta: Predictors, delta: DeltaMethod, level: float, q: float) -> np.ndarray:
    """A fitted quantile with Woodruff's interval, which also holds where the quantile is at a point mass."""
    law = _at_maximum(likelihood, eta)
    estimate = law.icdf(q)
    half = delta.multiplier(level) * _probit_error(likelihood, eta, delta, estimate)
    return np.array([estimate, *(_at_probit(law, special.ndtri(q) + side) for side in (-half, half))])


def _at_maximum(likelihood: Likelihood, eta: Predictors) -> Conditional:
    return Conditional(likelihood, {name: value[0] for name, value in eta.items()})


def _at_probit(law: Conditional, probit: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(probit), np.nan, law.icdf(special.ndtr(np.clip(probit, -30, 8))))


def _probit_error(likelihood: Likelihood, eta: Predictors, delta: DeltaMethod, y: np.ndarray) -> np.ndarray:
    """The standard error of the probit of the cdf at `y`, or just inside the bound that it is on."""

    def probit(at: Predictors) -> np.ndarray:
        return special.ndtri_exp(Conditional(likelihood, at).logcdf(interior(likelihood, y)))

    return delta.standard_error(delta.approximate(probit, eta))
