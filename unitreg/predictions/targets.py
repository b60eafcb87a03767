"""What can be predicted, each as a function of the linear predictors on a scale without bounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from unitreg.families import NUMPY
from unitreg.predictions.interpolation import Function, Predictors
from unitreg.predictions.uncertainty import PosteriorDraws, Uncertainty
from unitreg.regression import Conditional, Likelihood

_HIGHEST_PROBIT = 8.0  # its probability is still below 1 in floating point

type Approximation = Callable[[Function, Predictors, bool], np.ndarray]
"""Evaluates a smooth function, costly or not, at many nearby predictors."""


@dataclass(frozen=True)
class Target:
    """A quantity of a row's distribution. `inverse` is increasing, so it keeps the order of the draws.

    A draw whose predictor is outside the link's range counts as lying beyond all the others.
    """

    working: Callable[[Predictors, Approximation], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]

    def at(self, eta: Predictors, approximate: Approximation) -> np.ndarray:
        """The quantity itself."""
        return self.inverse(self.working(eta, approximate))


@np.errstate(all="ignore")
def unbounded(likelihood: Likelihood, y: np.ndarray) -> np.ndarray:
    """The logit of a response that has a range, and the log of a positive one."""
    lower, upper = likelihood.bounds
    return np.log(y - lower) - (np.log(upper - y) if math.isfinite(upper) else 0.0)


@np.errstate(all="ignore")
def bounded(likelihood: Likelihood, working: np.ndarray) -> np.ndarray:
    """The inverse of `unbounded`. Only infinite values give a bound."""
    lower, upper = likelihood.bounds
    y = lower + likelihood.width * special.expit(working) if math.isfinite(upper) else np.exp(working)
    return np.where(np.isinf(working), np.where(working > 0, upper, lower), interior(likelihood, y))


def interior(likelihood: Likelihood, y: np.ndarray) -> np.ndarray:
    """The nearest values strictly between the bounds."""
    lower, upper = likelihood.bounds
    return np.clip(y, np.nextafter(lower, upper) + likelihood.width * 1e-308, np.nextafter(upper, lower))


def continuous_part(likelihood: Likelihood, eta: Predictors) -> tuple[Likelihood, Predictors]:
    """The likelihood without its point masses, and the predictors of that."""
    part = replace(likelihood, masses=())
    return part, {name: eta[name] for name in part.predictors}


def at_bounds(law: Conditional) -> list[np.ndarray]:
    """The chances of exactly the lower bound, and of exactly the upper one."""
    return [np.exp(law.log_mass(np.float64(bound))) for bound in law.likelihood.bounds]


def of_kind(likelihood: Likelihood, kind: str, q: float, uncertainty: Uncertainty) -> Target:
    """The "mean", or the `q`-"quantile"."""
    if kind == "mean":
        return mean(likelihood)
    level_of_mu = 0.5 if likelihood.family.location == "median" else likelihood.tau
    if q == level_of_mu and not likelihood.masses:
        return _location(likelihood)
    searched = not likelihood.family.has_tau
    if isinstance(uncertainty, PosteriorDraws) and searched and likelihood.masses:
        return Target(partial(_mixture_quantile, likelihood, q), partial(bounded, likelihood))
    working = _smooth(likelihood, lambda law, _: unbounded(likelihood, law.icdf(q)), searched)
    return Target(working, partial(bounded, likelihood))


def mean(likelihood: Likelihood) -> Target:
    if likelihood.masses:
        return Target(partial(_mixture_mean, likelihood), partial(bounded, likelihood))
    if likelihood.family.location == "mean":
        return _location(likelihood)
    integrated = likelihood.family.has_tau
    working = _smooth(likelihood, lambda law, _: unbounded(likelihood, law.mean()), integrated)
    return Target(working, partial(bounded, likelihood))


def exceedance(likelihood: Likelihood, threshold: float) -> Target:
    working = _smooth(likelihood, lambda law, _: special.ndtri_exp(law.logccdf(np.float64(threshold))), True)
    return Target(working, special.ndtr)


def _rises(likelihood: Likelihood) -> bool:
    return bool(likelihood.link.forward(0.5) > likelihood.link.forward(0.25))


def beyond(likelihood: Likelihood) -> float:
    """Where `mu` goes, on an unbounded scale, as its predictor falls."""
    return -math.inf if _rises(likelihood) else math.inf


def _smooth(
    likelihood: Likelihood, quantity: Callable[[Conditional, Predictors], np.ndarray], costly: bool
) -> Callable[[Predictors, Approximation], np.ndarray]:
    """`quantity` by way of an approximation.

    A weak shape's draws span many powers of ten, so it enters as shape / (shape + mu), which needs few nodes.
    """
    weak = [s.name for s in likelihood.family.shapes if costly and s.weak and s.in_response_units]

    def log_mu(eta: Predictors) -> np.ndarray:
        return np.nan_to_num(likelihood.link.inverse(NUMPY, eta["mu"]).log)

    def function(at: Predictors) -> np.ndarray:
        shapes = {name: special.logit(np.clip(at[name], 1e-16, 1 - 1e-16)) + log_mu(at) for name in weak}
        law = Conditional(likelihood, {**at, **shapes})
        values = quantity(law, at)
        return np.where(law.undefined, beyond(likelihood), values) if law.undefined.any() else values

    def working(eta: Predictors, approximate: Approximation) -> np.ndarray:
        shares = {name: special.expit(eta[name] - log_mu(eta)) for name in weak}
        return approximate(function, {**eta, **shares}, costly)

    return working


def _location(likelihood: Likelihood) -> Target:
    """`mu` itself, whose draws are in the order of its predictor's: only the chosen ones need the link."""
    rises = _rises(likelihood)

    def inverse(working: np.ndarray) -> np.ndarray:
        eta = dict.fromkeys(likelihood.predictors, np.zeros(())) | {"mu": working if rises else -working}
        law = Conditional(likelihood, eta)
        bound, values = likelihood.bounds[0 if rises else 1], law.location()
        return np.where(law.undefined, bound, values) if law.undefined.any() else values

    return Target(lambda eta, _: eta["mu"] if rises else -eta["mu"], inverse)


def _mixture_mean(likelihood: Likelihood, eta: Predictors, approximate: Approximation) -> np.ndarray:
    part, own = continuous_part(likelihood, eta)
    return mixture_mean(Conditional(likelihood, eta), mean(part).at(own, approximate))


def mixture_mean(law: Conditional, inside: np.ndarray) -> np.ndarray:
    """On the unbounded scale, from the masses of `law` and the mean `inside` the bounds."""
    likelihood, shares = law.likelihood, at_bounds(law)
    ends = sum(s * bound for s, bound in zip(shares, likelihood.bounds, strict=True) if math.isfinite(bound))
    return unbounded(likelihood, (1 - sum(shares)) * inside + ends)


def _mixture_quantile(likelihood: Likelihood, q: float, eta: Predictors, approximate: Approximation) -> np.ndarray:
    part, own = continuous_part(likelihood, eta)
    working = _smooth(part, lambda law, at: unbounded(part, law.icdf(special.ndtr(at["probit"]))), True)
    return mixture_quantile(Conditional(likelihood, eta), q, lambda z: working({**own, "probit": z}, approximate))


def mixture_quantile(law: Conditional, q: float, at_probit: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The mixture's quantile has a kink at a mass. The continuous part's, `at_probit`, is smooth, also in its level."""
    at_lower, at_upper = at_bounds(law)
    below, above = q - at_lower, 1 - q - at_upper
    inside = (below > 0) & (above > 0)
    with np.errstate(all="ignore"):
        probit = np.minimum(special.ndtri(below / (below + above)), _HIGHEST_PROBIT)
    # A draw at a mass borrows another's level, so as not to widen the range to be approximated.
    spare = np.nan_to_num(probit.max(axis=0, where=inside, initial=-np.inf), neginf=0.0)
    values = at_probit(np.where(inside, probit, spare))
    return np.where(inside | law.undefined, values, np.where(below <= 0, -np.inf, np.inf))
