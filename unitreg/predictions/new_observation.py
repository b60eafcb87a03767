"""Quantiles of a new observation, which carry the parameters' uncertainty too. None depends on a seed."""

from collections.abc import Callable

import numpy as np
from scipy import special

from unitreg.predictions.arguments import median_and_ends
from unitreg.predictions.interpolation import Predictors
from unitreg.predictions.new_groups import Marginal, columns
from unitreg.predictions.targets import at_bounds, bounded, continuous_part, interior, unbounded
from unitreg.predictions.uncertainty import DeltaMethod
from unitreg.regression import Conditional, Likelihood, Regression

_DRAWS_PER_LEVERAGE = 25_000  # enough for most rows; `few_suffice` checks each
_PROBIT_ERROR = 1e-3  # about that share of the response's spread
_NEAR = 0.02  # a gap in the probit that one secant step closes

type Gap = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""The probit of rows' cdf at responses on the unbounded scale, less the probit that is sought."""


def representative(regression: Regression, samples: np.ndarray) -> np.ndarray | None:
    """Two small sets of draws, each with the mean and covariance of all, if those add little to most rows' spread."""
    n_draws, size = samples.shape
    wanted = max(int(_DRAWS_PER_LEVERAGE * size / len(regression.design.y)), 4 * size, 32)
    if regression.layout.terms or 2 * wanted > n_draws:
        return None
    centre, chosen = samples.mean(axis=0), samples[np.linspace(0, n_draws - 1, 2 * wanted).astype(int)]
    sets = np.array([chosen[::2], chosen[1::2]])
    directions, own = np.linalg.qr(sets - sets.mean(axis=1, keepdims=True))
    whole = np.linalg.qr(samples - centre, mode="r")
    signs = np.copysign(1.0, own.diagonal(axis1=1, axis2=2) * whole.diagonal())
    return centre + (directions * signs[:, None]) @ whole * np.sqrt(wanted / n_draws)


@np.errstate(all="ignore")
def few_suffice(likelihood: Likelihood, eta: Predictors, other: Predictors, ends: np.ndarray) -> np.ndarray:
    """Which rows' `ends`, found from one `representative` set of draws, are those of all the draws.

    The sets are right up to the second moments. So the cdf must vary so little over the draws that the third
    do not matter, and the `other` set must give the same cdf.
    """
    y = interior(likelihood, ends[1:, None])
    logs = np.array([Conditional(likelihood, at).logcdf(y) for at in (eta, other)])  # (sets, ends, draws, rows)
    mixed = special.ndtri(np.exp(logs).mean(axis=2))
    spread = special.ndtri_exp(logs[1]).std(axis=1)
    third = spread**3 * (1 + mixed[0] ** 2) / (2 * np.sqrt(logs.shape[2]))
    enough = (np.maximum(third, np.abs(mixed[0] - mixed[1])) < _PROBIT_ERROR).all(axis=0)
    return enough & (eta["mu"].mean(axis=0) > 6 * eta["mu"].std(axis=0)) if likelihood.link.positive else enough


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

    def gap(working: np.ndarray, probit: np.ndarray, row: np.ndarray) -> np.ndarray:
        row = row.astype(int)
        logs = Conditional(likelihood, columns(eta, row)).logcdf(response(working))
        cdf = np.exp(logs).sum(axis=0, where=defined[:, row]) / counts[row]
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
        roots = search(gap, starts[which, row], reach, probits[which], row, 1e-10)
        if (again := np.isin(row, new)).any():
            start = np.where(np.isfinite(roots), roots, starts[which, row])[again]
            roots[again] = _refine(integrated_gap, gap, start, reach[again], probits[which[again]], row[again])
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
    share = np.where(np.abs(second) < _PROBIT_ERROR, 1.0, first / (first - second))
    roots, far = start + share * step, ~((np.abs(second) < _NEAR) & (np.abs(share - 1) < 1))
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
