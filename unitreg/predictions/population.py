"""The mean, quantiles and exceedances of the population: the mixture over all groups, at each draw.

`new_groups` is accurate over all the draws together. Slopes need a rule that is smooth in each draw's predictors,
so this one is fixed. Groups whose predictor is outside the link's range are left out.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from unitreg.errors import FitWarning, some, warn
from unitreg.families.quadrature import tanh_sinh
from unitreg.predictions import targets
from unitreg.predictions.interpolation import Function, Predictors
from unitreg.predictions.new_groups import Marginal
from unitreg.predictions.new_observation import search
from unitreg.predictions.tabulation import Tabulated
from unitreg.predictions.targets import Target, bounded, interior, unbounded
from unitreg.regression import Conditional, Likelihood

SD = "sd "  # before a predictor's name, its standard deviation between groups
REACH = 30.0  # standard deviations, within which a tail of the groups does not underflow

_LOGITS, _WEIGHTS = tanh_sinh(np.linspace(-2.4, 2.4, 25), 0.2)
_SHARES = special.expit(_LOGITS)
_WIDE = special.ndtri(_SHARES), _WEIGHTS  # for a mass, whose chance can go from 0 to 1 between groups
_NARROW = special.roots_hermitenorm(7)


def predictors(marginal: Marginal) -> Predictors:
    """What the targets of this module take."""
    sds = {"mu": np.zeros((1, 1))} if marginal.likelihood.link.positive else {}
    return {**marginal.means, **{SD + name: sd for name, sd in {**sds, **marginal.sds}.items()}}


def of_kind(likelihood: Likelihood, kind: str, at: float) -> Target:
    """The "mean", the `at`-"quantile", or the "exceedance" of `at`."""
    apart = bool(likelihood.masses) and likelihood.masses[0] in likelihood.predictors
    part = replace(likelihood, masses=()) if apart else likelihood
    inside = _mean(part) if kind == "mean" else _tabulated(part, partial(_quantile, part, at))
    if kind == "exceedance":
        inside = _tabulated(part, lambda eta: _probit_above(part, eta, np.asarray(at)))
    odds = {mass: Tabulated(partial(_log_odds, likelihood, mass)) for mass in likelihood.masses}

    def working(eta: Predictors, _: targets.Approximation) -> np.ndarray:
        if not apart:
            return np.nan_to_num(inside(eta), nan=targets.beyond(likelihood), posinf=np.inf, neginf=-np.inf)
        # The masses' group effects are independent of the others, so each part is averaged by itself.
        theirs = {key: value for key, value in eta.items() if key.removeprefix(SD) in odds}
        own = {key: value for key, value in eta.items() if key not in theirs}
        averaged = theirs if len(theirs) == len(odds) else {mass: table(theirs) for mass, table in odds.items()}
        law = Conditional(likelihood, {**eta, **averaged})
        if kind == "mean":
            return targets.mixture_mean(law, bounded(part, inside(own)))
        if kind == "quantile":
            return targets.mixture_quantile(law, at, lambda probit: inside({**own, "probit": probit}))
        shares = targets.at_bounds(law)
        above = sum(share for share, bound in zip(shares, likelihood.bounds, strict=True) if bound > at)
        return special.ndtri(np.minimum((1 - sum(shares)) * special.ndtr(inside(own)) + above, 1))

    return Target(working, special.ndtr if kind == "exceedance" else partial(bounded, likelihood))


def warn_of_infinite_mean(likelihood: Likelihood, averaged: Collection[str]) -> None:
    """Say which of the `averaged` predictors are held at their median."""
    if held := [name for name in _without_mean(likelihood) if name in averaged]:
        cause = f"the {likelihood.link.name} link has a pole" if "mu" in held else "the tail has no limit to its weight"
        warn(
            f"The mean over all groups is infinite, since {cause}. The estimate is for the median group of "
            f"{some(held)} instead. Quantiles, such as q=0.5, can be averaged over groups.",
            FitWarning,
        )


def _without_mean(likelihood: Likelihood) -> list[str]:
    """The predictors in which a normal effect makes the mean infinite."""
    family, link = likelihood.family, likelihood.link.name
    pole = link == "inverse" or (link == "inverse_squared" and family.location != "mean")
    heavy = math.isinf(family.upper) and family.location in ("median", "quantile")
    return ["mu"] * pole + list(likelihood.shape_names) * heavy


def _tabulated(likelihood: Likelihood, function: Function) -> Function:
    """Under a positive link `mu`'s predictor has units, so it and its spread are taken as a log size and an angle."""
    if not likelihood.link.positive:
        return Tabulated(function)

    def polar(at: Predictors) -> np.ndarray:
        size, angle = np.exp(at["mu"]), at[SD + "mu"] / 2
        return function({**at, "mu": size * np.cos(angle), SD + "mu": size * np.sin(angle)})

    def values(eta: Predictors) -> np.ndarray:
        mean, sd = eta["mu"], eta[SD + "mu"]
        return table({**eta, "mu": np.log(np.hypot(mean, sd)), SD + "mu": 2 * np.arctan2(sd, mean)})

    table = Tabulated(polar)
    return values


def _average(
    likelihood: Likelihood,
    eta: Predictors,
    quantity: Callable[[Conditional], np.ndarray],
    step: np.ndarray | float = 0.0,
    held: Collection[str] = (),
) -> np.ndarray:
    """The mean of `quantity` over groups, or its value at the median of the `held` predictors.

    Where groups are far apart and tight within, it changes abruptly at one value of `mu`'s predictor. So that
    integral is in two parts, whose nodes crowd towards `step`.
    """
    nodes, weights = {name: eta.get(name, np.zeros(1)) for name in likelihood.predictors}, np.ones(1)
    for name in (name for name in likelihood.predictors if SD + name in eta):
        mean, sd = eta[name], np.maximum(eta[SD + name], 1e-300)
        if name == "mu":
            whole = special.ndtr(mean / sd) if likelihood.link.positive else 1.0
            first = np.clip(special.ndtr((mean - step) / sd) / whole, 1e-200, 1)
            above = np.vstack([np.outer(_SHARES, first), first + np.outer(_SHARES, 1 - first)])
            own = np.vstack([np.outer(_WEIGHTS, first), np.outer(_WEIGHTS, 1 - first)])
            above, own = (np.full((1, 1), 0.5), np.ones((1, 1))) if name in held else (above, own)
            z = -special.ndtri(np.minimum(above, 1 - 1e-11) * whole)
        else:
            rule = (np.zeros(1), np.ones(1)) if name in held else _WIDE if name in likelihood.masses else _NARROW
            z, own = (values[:, None] for values in rule)
        axes = tuple(range(1, weights.ndim))
        nodes[name] = np.expand_dims(mean + sd * z, axes)
        weights = weights * np.expand_dims(own / own.sum(axis=0), axes)
    return (weights * quantity(Conditional(likelihood, nodes))).sum(axis=tuple(range(weights.ndim - 1)))


def _log_odds(likelihood: Likelihood, mass: str, eta: Predictors) -> np.ndarray:
    """Those of the population's share at a `mass`, against its share between the bounds."""
    shares = {
        name: _average(likelihood, eta, lambda law: np.exp(law.log_mass(np.float64(likelihood.bound(name)))))  # noqa: B023
        for name in likelihood.masses
    }
    return np.log(shares[mass] / np.maximum(1 - sum(shares.values()), 1e-16))


def _mean(likelihood: Likelihood) -> Function:
    family, logged = likelihood.family, likelihood.link.name == "log"
    shapes = () if family.location == "mean" else family.shapes
    unused = set(likelihood.shape_names) - {shape.name for shape in shapes}
    proportional = logged and not likelihood.masses and not any(shape.in_response_units for shape in shapes)

    def integral(eta: Predictors) -> np.ndarray:
        step = eta["mu"] + eta.get(SD + "mu", 0.0) ** 2 if logged else 0.0  # where the integrand peaks or turns
        return unbounded(likelihood, _average(likelihood, eta, Conditional.mean, step, _without_mean(likelihood)))

    def working(eta: Predictors) -> np.ndarray:
        used = {key: value for key, value in eta.items() if key.removeprefix(SD) not in unused}
        if not proportional:
            return table(used)
        log_mu = used.pop("mu") + used.pop(SD + "mu", 0.0) ** 2 / 2
        return log_mu + table({**used, "mu": np.zeros((1, 1))})

    table = _tabulated(likelihood, integral)
    return working


def _probit_above(likelihood: Likelihood, eta: Predictors, y: np.ndarray) -> np.ndarray:
    step = likelihood.link.forward(likelihood.rescale(interior(likelihood, y))[0])
    above = _average(likelihood, eta, lambda law: np.exp(law.logccdf(y)), step)
    return special.ndtri(np.clip(above, 1e-310, 1 - 1e-16))


def _quantile(likelihood: Likelihood, q: float, eta: Predictors) -> np.ndarray:
    """On the unbounded scale. A "probit" among `eta` takes the place of `q`."""
    probit = eta.get("probit", np.full(len(eta["mu"]), special.ndtri(q)))

    def gap(working: np.ndarray, probit: np.ndarray, row: np.ndarray) -> np.ndarray:
        own = {name: value[row.astype(int).ravel()] for name, value in eta.items()}
        return -_probit_above(likelihood, own, bounded(likelihood, working.ravel())).reshape(row.shape) - probit

    def median(law: Conditional) -> np.ndarray:
        return unbounded(likelihood, interior(likelihood, law.icdf(special.ndtr(probit))))

    roots, rows = _average(likelihood, eta, median, held=likelihood.predictors), np.arange(len(probit))
    if likelihood.masses:
        low, high = (gap(np.full(len(rows), end), probit, rows) for end in (-700.0, 700.0))
        roots = np.select([low >= 0, high < 0], [-np.inf, np.inf], roots.clip(-10, 10))
    rows = rows[np.isfinite(roots)]
    roots[rows] = search(gap, roots[rows], np.full(len(rows), 0.25), probit[rows], rows, 1e-8)
    return roots
