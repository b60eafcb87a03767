"""A starting point at which every row's likelihood is of ordinary size.

QLEP's lower tail is doubly exponential, so a start that is slightly off has an astronomical gradient. Least
squares places the location, and the shape is then the best of a grid, judged on the most extreme rows too.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from unitreg.errors import ModelError
from unitreg.families import NUMPY, Point
from unitreg.inference.problem import Problem
from unitreg.regression.likelihood import KINDS

_GRID = np.arange(-7.0, 9.0, 0.7)
_JUDGES = 24


@np.errstate(all="ignore")
def starting_point(
    problem: Problem, admit: Callable[[np.ndarray], np.ndarray] = np.asarray, every_row: bool = False
) -> np.ndarray:
    """`admit` moves a point into the support of the priors. `every_row` is the slow and sure way to judge."""
    regression, layout, likelihood = problem.regression, problem.layout, problem.regression.likelihood
    inside = problem.kinds < KINDS.index("zero")
    rows = problem.whole if inside.all() else problem.whole.take(np.flatnonzero(inside))
    y, columns, offset = rows.data["y"], rows.parts[0].columns, rows.offsets.get("mu", 0.0)
    x = np.zeros((*y.shape[:-1], layout.size))

    def set_level(name: str, level: Any) -> None:
        scaling = regression.scalings[name]
        x[..., layout.fixed[name]] = np.multiply.outer(level, scaling.level * scaling.spreads / scaling.unit)

    linked = np.nan_to_num(likelihood.link.forward(y)) - offset
    coefficients = _least_squares(problem, columns, linked)
    if likelihood.link.positive:  # 1/y is too heavy-tailed for least squares, whose fit may also be negative
        direction = problem.rising()
        rise = np.vecmat(direction[layout.fixed["mu"]], problem.whole.parts[0].columns)
        typical = likelihood.link.forward(np.median(y, axis=-1, keepdims=True))
        needed = np.max((typical / 2 - problem.whole.offsets.get("mu", 0.0)) / rise, axis=-1, keepdims=True)
        x += np.maximum(typical - np.mean(offset), needed) * direction
    else:
        x[..., layout.fixed["mu"]] = coefficients
        if regression.design.blocks["mu"].has_intercept:
            residuals = linked - np.vecmat(coefficients, columns)
            x[..., 0] += np.quantile(residuals, likelihood.tau or 0.5, axis=-1, method="lower")
    centres = {s.name: s.centre + s.in_response_units * np.log(regression.typical) for s in likelihood.family.shapes}
    for name, centre in centres.items():
        set_level(name, centre - np.mean(rows.offsets.get(name, 0.0)))
    for mass in likelihood.masses:
        odds = max(np.sum(problem.kinds == KINDS.index(mass)), 0.5) / np.sum(inside)  # a refit may have none
        set_level(mass, np.log(odds) - np.mean(rows.offsets.get(mass, 0.0)))
    x = admit(x)
    if likelihood.link.positive:  # a prior's support may have moved a slope
        eta_mu = np.vecmat(x[..., layout.fixed["mu"]], problem.whole.parts[0].columns)
        short = (typical / 4 - eta_mu - problem.whole.offsets.get("mu", 0.0)) / rise
        x = admit(x + np.max(short, axis=-1, keepdims=True, initial=0) * direction)

    location = np.vecmat(x[..., layout.fixed["mu"]], columns) + offset
    order = np.argsort(linked + offset - location, axis=-1)
    judges = order if every_row else order[..., np.linspace(0, rows.rows - 1, min(_JUDGES, rows.rows)).astype(int)]
    y, complement, location = (np.take_along_axis(a, judges, -1) for a in (y, rows.data["complement"], location))
    for shape in (shape for shape in likelihood.family.shapes if not shape.weak):
        eta = {"mu": location, **centres, shape.name: centres[shape.name] + _GRID.reshape(-1, *[1] * y.ndim)}
        arguments = likelihood.arguments(NUMPY, eta)
        scores = likelihood.family.logpdf(NUMPY, Point.of(NUMPY, y, complement), *arguments, likelihood.tau).sum(
            axis=-1
        )
        best = _GRID[np.argmax(np.where(np.isfinite(scores), scores, -np.inf), axis=0)]
        set_level(shape.name, centres[shape.name] + best - np.mean(rows.offsets.get(shape.name, 0.0)))
    return admit(x)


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
