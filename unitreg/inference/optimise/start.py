"""A starting point at which every row's likelihood is of ordinary size.

QLEP's lower tail is doubly exponential, so a start that is slightly off has an astronomical gradient. Least
squares places the location, and the shape is then the best of a grid, judged on the most extreme rows too.
"""

from collections.abc import Callable

import numpy as np

from unitreg.errors import ModelError
from unitreg.families import NUMPY, Point
from unitreg.inference.problem import Problem
from unitreg.regression.likelihood import GAP, MASSES

_GRID = np.arange(-7.0, 9.0, 0.7)
_ROWS_SCORED = 24


@np.errstate(all="ignore")
def starting_point(
    problem: Problem, inside_support: Callable[[np.ndarray], np.ndarray] = np.asarray, every_row: bool = False
) -> np.ndarray:
    """`inside_support` moves a point into the support of the priors. `every_row` is the slow and sure way to judge."""
    regression, layout, likelihood = problem.regression, problem.layout, problem.regression.likelihood
    inside = likelihood.inside(regression.design.y) | (not likelihood.masses)
    rows = problem.whole if inside.all() else problem.whole.take(np.flatnonzero(inside))
    y, columns, offset = rows.data["y"], rows.columns, rows.offset("mu")
    x = np.zeros((*y.shape[:-1], layout.size))

    def set_level(name: str, level: np.ndarray | float) -> None:
        scaling = regression.scalings[name]
        x[..., layout.fixed[name]] = np.multiply.outer(level, scaling.level * scaling.spreads / scaling.unit)

    linked = np.nan_to_num(likelihood.link.forward(y)) - offset
    coefficients = _least_squares(problem, columns, linked)
    if likelihood.link.positive:  # 1/y is too heavy-tailed for least squares, whose fit may also be negative
        direction = problem.rising()
        rise = np.vecmat(direction[layout.fixed["mu"]], problem.whole.columns)
        typical = likelihood.link.forward(np.median(y, axis=-1, keepdims=True))
        needed = np.max((typical / 2 - problem.whole.offset("mu")) / rise, axis=-1, keepdims=True)
        x += np.maximum(typical - np.mean(offset), needed) * direction
    else:
        x[..., layout.fixed["mu"]] = coefficients
        if regression.design.blocks["mu"].has_intercept:
            residuals = linked - np.vecmat(coefficients, columns)
            x[..., 0] += np.quantile(residuals, likelihood.tau or 0.5, axis=-1, method="lower")
    centres = {s.name: s.ordinary(regression.typical) for s in likelihood.family.shapes}
    for name, centre in centres.items():
        set_level(name, centre - np.mean(rows.offset(name)))
    odds = {  # a refit may have no row at a mass
        mass: max(np.sum(regression.design.y == likelihood.bound(mass)), 0.5) / np.sum(inside)
        for mass in likelihood.masses
    }
    if likelihood.ordered:
        middle, total = np.mean(linked + offset), 1 + sum(odds.values())
        below, above = (np.log(total / odds.get(mass, total / 2) - 1) for mass in MASSES)
        levels = {"zero_cut": middle - below, "one_cut": middle + above, GAP: np.log(abs(below + above))}
    else:
        levels = {mass: np.log(value) - np.mean(rows.offset(mass)) for mass, value in odds.items()}
    for name in levels.keys() & layout.fixed.keys():
        set_level(name, levels[name])
    x = inside_support(x)
    if likelihood.link.positive:  # a prior's support may have moved a slope
        eta_mu = np.vecmat(x[..., layout.fixed["mu"]], problem.whole.columns)
        short = (typical / 4 - eta_mu - problem.whole.offset("mu")) / rise
        x = inside_support(x + np.max(short, axis=-1, keepdims=True, initial=0) * direction)

    location = np.vecmat(x[..., layout.fixed["mu"]], columns) + offset
    order = np.argsort(linked + offset - location, axis=-1)
    scored = order if every_row else order[..., np.linspace(0, rows.rows - 1, min(_ROWS_SCORED, rows.rows)).astype(int)]
    y, complement, location = (np.take_along_axis(a, scored, -1) for a in (y, rows.data["complement"], location))
    for shape in (shape for shape in likelihood.family.shapes if not shape.weak):
        eta = {"mu": location, **centres, shape.name: centres[shape.name] + _GRID.reshape(-1, *[1] * y.ndim)}
        arguments = likelihood.arguments(NUMPY, eta)
        scores = likelihood.family.logpdf(NUMPY, Point.of(NUMPY, y, complement), *arguments, likelihood.tau).sum(
            axis=-1
        )
        best = _GRID[np.argmax(np.where(np.isfinite(scores), scores, -np.inf), axis=0)]
        set_level(shape.name, centres[shape.name] + best - np.mean(rows.offset(shape.name)))
    return inside_support(x)


def _least_squares(problem: Problem, columns: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """Coefficients for `linked` with its wildest values pulled in. Refuses a perfect fit."""
    low, high = np.quantile(linked, [0.1, 0.9], axis=-1, keepdims=True, method="nearest")
    targets = np.stack([np.clip(linked, 3 * low - 2 * high, 3 * high - 2 * low), linked], axis=-1)
    gram = columns @ columns.mT
    ridge = 1e-14 * np.linalg.trace(gram)[..., None, None] * np.eye(gram.shape[-1])
    solved = np.linalg.solve(gram + ridge, columns @ targets)
    if linked.ndim == 1 and len(linked) > len(columns):
        spread = np.abs(linked - linked.mean()).max()
        if np.abs(linked - solved[:, 1] @ columns).max() <= 1e-10 * spread + 1e-15 * np.abs(linked).max():
            raise ModelError(
                f"The covariates give the response {problem.regression.design.recipe.response!r} exactly, so "
                "there is no spread to model. Is the response, or a column made from it, among the terms?"
            )
    return solved[..., 0]
