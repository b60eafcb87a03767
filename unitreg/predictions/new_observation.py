"""Quantiles of a new observation, which carry the parameters' uncertainty too. None depends on a seed."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from unitreg.predictions.arguments import median_and_ends
from unitreg.predictions.interpolation import Predictors
from unitreg.predictions.new_groups import Marginal, columns
from unitreg.predictions.quadrature import Quadrature
from unitreg.predictions.targets import at_bounds, bounded, continuous_part, interior, unbounded
from unitreg.predictions.uncertainty import DeltaMethod
from unitreg.regression import Conditional, Likelihood

_ROUGH_DRAWS = 200
_SETTLED = 0.01  # a gap in the probit, of which one step leaves a few hundredths
_WIDEST_PROBIT = 0.25  # over the draws; within it, their moments past the third do not matter
_PROBIT_ERROR = 1e-3  # about that share of the response's spread
_NEAR = 0.02  # a gap in the probit that one secant step closes

type Gap = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""The probit of rows' cdf at responses on the unbounded scale, less the probit that is sought."""


def by_quadrature(likelihood: Likelihood, eta: Predictors, quadrature: Quadrature, level: float) -> np.ndarray:
    """The same as `posterior_predictive` where the parameters add little to the spread, and NaN elsewhere.

    The mixture is then so close to its central member that a step or two from that one's quantiles reach its own.
    """
    levels, weights = median_and_ends(level)[:, None], quadrature.weights
    centre = Conditional(likelihood, {name: weights @ value for name, value in eta.items()})
    law, probits, start = Conditional(likelihood, eta), special.ndtri(levels), centre.icdf(levels)
    cdf = np.exp(law.logcdf(start[:, None]))
    close = quadrature.spread(cdf) * np.sqrt(2 * np.pi) * np.exp(probits**2 / 2) < _WIDEST_PROBIT
    gap = special.ndtri(weights @ cdf) - probits
    ends = _at_probit(centre, probits - gap)
    if (again := close & (np.abs(gap) > _SETTLED)).any():
        left = np.where(again, special.ndtri(weights @ np.exp(law.logcdf(ends[:, None]))) - probits, 0.0)
        ends, close = _at_probit(centre, probits - gap - left), close & (np.abs(left) <= _SETTLED)
    close &= likelihood.inside(start) & likelihood.inside(ends)
    ends = np.where(close, ends, np.nan)
    if not likelihood.masses:
        return ends
    at_lower, at_upper = (weights @ np.broadcast_to(share, law.shape) for share in at_bounds(law))
    return np.select([levels <= at_lower, 1 - levels < at_upper], likelihood.bounds, ends)


@np.errstate(all="ignore")
def posterior_predictive(
    likelihood: Likelihood, eta: Predictors, level: float, marginal: Marginal | None
) -> np.ndarray:
    """The median, lower and upper end of the mixture over draws, (3, rows). Undefined draws are left out.

    `eta` has one effect a draw for a new group. That gives a start, from which `marginal` integrates over it.
    """
    law = Conditional(likelihood, eta)
    defined = ~np.broadcast_to(law.undefined, law.shape)
    counts = defined.sum(axis=0)
    levels = median_and_ends(level)[:, None]
    probits = special.ndtri(levels[:, 0])
    lower, upper = likelihood.bounds
    at_lower, at_upper = ((share * defined).sum(axis=0) / counts for share in at_bounds(law))
    new = np.arange(0) if marginal is None else marginal.rows
    if marginal is not None and likelihood.masses:
        for share, y, above in ((at_lower, lower, False), (at_upper, np.nextafter(upper, lower), True)):
            if share.any():
                share[new] = np.exp(marginal.log_tail(np.full(len(new), y), new, np.full(len(new), above)))
    result = np.where(levels <= at_lower, lower, np.where(1 - levels < at_upper, upper, np.nan))

    def response(working: np.ndarray) -> np.ndarray:
        return bounded(likelihood, np.where(np.abs(working) > 750, working * np.inf, working))

    def gap(working: np.ndarray, probit: np.ndarray, row: np.ndarray, step: int = 1) -> np.ndarray:
        row, some = row.astype(int), {name: value[::step] for name, value in eta.items()}
        logs, used = Conditional(likelihood, columns(some, row)).logcdf(response(working)), defined[::step, row]
        cdf = np.exp(logs).sum(axis=0, where=used) / used.sum(axis=0)
        return special.ndtri(np.clip(cdf, 1e-300, 1 - 1e-16)) - probit

    def integrated_gap(working: np.ndarray, probit: np.ndarray, row: np.ndarray) -> np.ndarray:
        assert marginal is not None
        logs = marginal.log_tail(response(working), row.astype(int), probit > 0)
        return np.where(probit > 0, -1, 1) * special.ndtri_exp(np.clip(logs, -700, -1e-16)) - probit

    part, own = continuous_part(likelihood, eta)
    typical = {name: np.median(value, axis=0) for name, value in own.items()}
    starts = unbounded(likelihood, Conditional(part, typical).icdf(levels))
    which, row = np.nonzero(np.isnan(result) & np.isfinite(starts))
    if len(row):
        reach = np.maximum(0.02 * (starts[2] - starts[1]), 1e-12)[row]
        rough = partial(gap, step=max(len(defined) // _ROUGH_DRAWS, 1))
        roots = search(rough, starts[which, row], reach, probits[which], row, _PROBIT_ERROR / 10)
        roots = np.where(np.isfinite(roots), roots, starts[which, row])
        for exact, some in ((gap, ~np.isin(row, new)), (integrated_gap, np.isin(row, new))):
            if some.any():
                roots[some] = _refine(exact, rough, roots[some], reach[some], probits[which[some]], row[some])
        result[which, row] = bounded(likelihood, roots)
    return result


def search(
    gap: Gap, start: np.ndarray, reach: np.ndarray, probit: np.ndarray, row: np.ndarray, tolerance: float
) -> np.ndarray:
    from scipy.optimize.elementwise import bracket_root, find_root

    bracket = bracket_root(gap, start - reach, start + reach, args=(probit, row), factor=4).bracket
    return find_root(gap, bracket, args=(probit, row), tolerances={"fatol": tolerance}).x


def _refine(
    gap: Gap, rough: Gap, start: np.ndarray, reach: np.ndarray, probit: np.ndarray, row: np.ndarray
) -> np.ndarray:
    """The roots of a costly `gap` from those of a `rough` one: two evaluations as a rule, or else a search."""
    first = gap(start, probit, row)
    step = search(rough, start, reach, probit - first, row, _PROBIT_ERROR / 10) - start
    step = np.nan_to_num(step)
    second = gap(start + step, probit, row)
    share = first / (first - second)
    sound = (np.abs(second) < _NEAR) & (np.abs(share - 1) < 1)
    roots, far = start + np.where(sound, share, 1.0) * step, ~(sound | (np.abs(second) < _PROBIT_ERROR))
    if far.any():
        roots[far] = search(gap, start[far], np.maximum(reach, np.abs(step))[far], probit[far], row[far], _PROBIT_ERROR)
    return roots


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
