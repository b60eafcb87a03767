"""The posterior's mode in the coefficients and effects, at plausible spreads for the terms."""

import numpy as np

from unitreg.errors import ModelError
from unitreg.inference.geometry.effects import effect_likelihoods
from unitreg.inference.geometry.log_posterior import LogPosterior
from unitreg.inference.geometry.spreads import Spreads
from unitreg.inference.optimise.newton import Expansion, NewtonResult
from unitreg.inference.optimise.start import starting_point
from unitreg.inference.problem import Problem

_MANY_ROWS = 15_000
_MOST_PILOTED, _MOST_DIFFERENCED = 50, 20  # parameters
_CLEAR = 0.1  # the least positive predictor, over the mean one
_SPREAD_ROUNDS, _SETTLED = 8, 2.0
TOO_NARROW = (
    "That happens where the terms can fit some rows exactly, as with tied responses, weights on few rows or a nearly "
    "constant response; where a response is far beyond the family's tail; or where a prior rules out the data. "
    "Use fewer terms, above all in the shape's formula, or another family or link."
)


def find_mode(posterior: LogPosterior, native: bool = False) -> Expansion:
    """If `native`, it may use machine code."""
    layout, regression = posterior.layout, posterior.problem.regression
    large = len(regression.design) >= _MANY_ROWS and not layout.terms and layout.size <= _MOST_PILOTED
    if large and (found := _from_pilot(posterior, native and layout.size <= _MOST_DIFFERENCED)):
        return found
    for every_row in (False, True):
        start = starting_point(posterior.problem, posterior.priors.inside_support, every_row)
        for row in (row for row in layout.reported if row.role == "sd"):
            widening = regression.spread / regression.scalings["mu"].unit if row.predictor == "mu" else 1.0
            start[row.index] = np.log(0.5 * regression.priors[row.label].prior.arguments.get("sigma", 1.0) / widening)
        start = posterior.priors.inside_support(start)
        posterior.set_funnel(start)
        result = _with_terms(posterior, start) if layout.terms else posterior.maximise(start, 1e-3)
        if posterior.funnel and np.isfinite(result.at.value):  # the rows' shapes are now known better
            posterior.set_funnel(result.at.x)
            result = posterior.maximise(result.at.x, 1e-3)
        if result.converged:
            break
    if not np.isfinite(result.at.value):
        raise ModelError(f"No parameter values were found at which every row has a positive density. {TOO_NARROW}")
    return result.at


def _from_pilot(posterior: LogPosterior, compiled: bool) -> Expansion | None:
    """A few steps from the mode of some of the rows, unless those miss something."""
    regression, rows = posterior.problem.regression, posterior.problem.whole.rows
    chosen = np.sort(np.random.default_rng(0).choice(rows, min(2000 + rows // 50, _MANY_ROWS - 1), replace=False))
    try:
        start = find_mode(LogPosterior(Problem(regression.take(chosen)))).x
    except ModelError:
        return None
    posterior.set_funnel(start)
    if posterior.funnel or not _clear_of_zero(posterior, start):
        return None
    posterior.compiled = compiled
    result = posterior.maximise(start, 0.3)
    if result.converged and _clear_of_zero(posterior, result.at.x):
        x, value, gradient, curvature = result.at  # on many rows, the step that is left is nearly exact
        return Expansion(x + result.step, value + gradient @ result.step / 2, 0 * gradient, curvature)
    posterior.compiled = False
    return None


def _clear_of_zero(posterior: LogPosterior, x: np.ndarray) -> bool:
    return not posterior.likelihood.positive or bool(
        (eta := posterior.likelihood.location(x)).min() > _CLEAR * eta.mean()
    )


def _with_terms(posterior: LogPosterior, x: np.ndarray) -> NewtonResult:
    """Alternate between the effects and their spreads, until those move by less than their uncertainty."""
    at, settled = posterior(x), False
    for remaining in reversed(range(_SPREAD_ROUNDS)):
        posterior.likelihood.average_over(x, posterior.level_covariances(at))
        last = settled or not remaining
        result = posterior.maximise(x, 0.1 if last else 1.0)
        at = result.at
        if last or not np.isfinite(at.value):
            break
        x, spreads = (
            at.x.copy(),
            {each.term: Spreads(posterior, each, at.x) for each in effect_likelihoods(posterior, at)},
        )
        settled = all(own.gain < _SETTLED for own in spreads.values())
        for term, own in spreads.items():
            x[term.spreads] = own.mode.x
    return result
