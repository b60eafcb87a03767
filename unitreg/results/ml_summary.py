"""The table of a maximum-likelihood fit's parameters."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from unitreg.errors import require_choice
from unitreg.families import NUMPY
from unitreg.inference import Optimum
from unitreg.predictions.arguments import checked_level
from unitreg.regression import Regression

_STEP = 1e-4  # in standard errors: central differences are then right to about 1e-9
_MOST_CONSTRAINED_CELLS = 2_000  # rows times coefficients


def checked_interval(interval: str | None) -> None:
    if interval is not None:
        require_choice("interval for a maximum-likelihood fit", interval, ("wald", "profile"))


def irregular(regression: Regression, optimum: Optimum) -> set[int]:
    """The entries whose Wald intervals cannot be trusted: those at a boundary, and weak shapes."""
    layout = regression.layout
    weak = {layout.fixed[name].start for name in regression.likelihood.weak_shapes if name in layout.constant_shapes}
    return weak | set(optimum.boundaries)


@np.errstate(all="ignore")
def summary(
    regression: Regression,
    optimum: Optimum,
    level: float,
    interval: str | None,
    profile_interval: Callable[[int, float], tuple[float, float]],
) -> pd.DataFrame:
    level = checked_level(level)
    checked_interval(interval)
    reported, point, errors = regression.layout.reported, optimum.values, optimum.standard_errors
    half = special.ndtri((1 + level) / 2) * errors
    ends = np.array([point - half, point + half])
    # Where the link's constraint binds, every coefficient of mu is at it, and each profile is many refits.
    constrained = optimum.boundaries.keys() - optimum.limits.keys()
    costly = constrained if len(constrained) * len(regression.design.y) > _MOST_CONSTRAINED_CELLS else set()
    profiled = {"wald": set(), "profile": set(range(len(point))), None: irregular(regression, optimum) - costly}[
        interval
    ]
    for index in () if optimum.problems else profiled:
        ends[:, index] = profile_interval(index, level)

    table, methods = {}, {}
    for number, row in enumerate(reported):
        if row.index is None:
            table[row.label], entries = _derived(regression, optimum, number, ends, level)
        else:
            estimate, se, entries = optimum.limits.get(row.index, point[row.index]), errors[row.index], [row.index]
            value, log_slope = row.domain.natural(NUMPY, estimate)
            table[row.label] = value, np.exp(log_slope) * se, *row.natural(ends[:, row.index])
        methods[row.label] = "profile" if profiled.intersection(entries) else "wald"

    # A shape cannot be 0, and nor can a predictor that must be positive and is only its intercept.
    lone = regression.likelihood.link.positive and len(regression.design.blocks["mu"].labels) == 1
    testable = [row.role == "coefficient" and not (lone and row.predictor == "mu") for row in reported]
    return tabulate(table, testable, level, methods)


def tabulate(rows: dict[str, tuple], testable: list[bool], level: float, methods: dict[str, str]) -> pd.DataFrame:
    """`rows` of (estimate, se, lower, upper), with a two-sided test against zero of the `testable` ones."""
    estimate, se, lower, upper = np.array(list(rows.values()), dtype=float).T
    z = np.where(testable, estimate / se, np.nan)
    columns = {"estimate": estimate, "se": se, "lower": lower, "upper": upper, "z": z}
    table = pd.DataFrame(columns | {"p_value": 2 * special.ndtr(-np.abs(z))}, list(rows))
    table.attrs = {"level": level, "interval": methods}
    return table


def slopes(function: Callable[[np.ndarray], np.ndarray], point: np.ndarray, root: np.ndarray) -> np.ndarray:
    """The derivatives of `function` along the covariance's root. Their norm is its standard error."""
    centre, steps = point[..., None, :], _STEP * root.mT
    return (function(centre + steps) - function(centre - steps)) / (2 * _STEP)


def _derived(
    regression: Regression, optimum: Optimum, number: int, ends: np.ndarray, level: float
) -> tuple[tuple, list[int]]:
    """The row of a function of the shapes, and the constant shapes that it follows."""
    point, layout = optimum.values, regression.layout

    def value(values: np.ndarray) -> np.ndarray:
        return regression.report(values)[..., number]

    def moved(index: int, to: np.ndarray) -> np.ndarray:
        return value(np.where(np.arange(layout.size) == index, to[:, None], point))

    gradient = slopes(value, point, optimum.root)
    constant = [layout.fixed[name].start for name in layout.constant_shapes]
    followed = [index for index in constant if np.ptp(moved(index, np.array([-np.inf, np.inf]))) != 0]
    if len(followed) == 1:
        (index,) = followed
        estimate, *reach = moved(index, np.array([optimum.limits.get(index, point[index]), *ends[:, index]]))
        se = np.nan if index in optimum.boundaries else np.linalg.norm(gradient)
        return (estimate, se, *np.sort(reach)), followed
    shapes = {i for name in regression.likelihood.shape_names for i in range(layout.size)[layout.fixed[name]]}
    se = np.linalg.norm(gradient) if optimum.boundaries.keys().isdisjoint(shapes) else np.nan
    step = special.ndtri((1 + level) / 2) * optimum.root @ gradient / se
    return (value(point), se, *np.sort(value(point + np.array([-step, step])))), []
