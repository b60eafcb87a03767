"""A smooth function of the linear predictors at thousands of draws, for the price of a few evaluations.

One row's draws fill a small box in two or three predictors, on which a low Chebyshev polynomial stands in for
a quadrature or a root search. Each row's degree depends on that row alone, and so does its result.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from unitreg.predictions.blocks import row_blocks

type Predictors = Mapping[str, np.ndarray]
type Function = Callable[[Predictors], np.ndarray]

_NODES = (4, 7, 12, 20)  # along a predictor, at each order of the approximation
_LAST_COEFFICIENTS = np.array([1e-4, 1e-6])  # the error is of the order of the next one, about 1e-8


@np.errstate(all="ignore")
def interpolate(function: Function, eta: Predictors, budget: int) -> np.ndarray:
    """`function` at `eta`, each (draws, rows or 1). Past `budget` nodes, a row is done draw by draw."""
    n_draws, n_rows = np.broadcast_shapes(*(value.shape for value in eta.values()))
    names = sorted(eta, key=lambda name: -eta[name].shape[1])  # those that all rows share come last
    draws = [np.ascontiguousarray(eta[name].T) for name in names]
    ends = [(value.min(axis=1, keepdims=True), value.max(axis=1, keepdims=True)) for value in draws]
    boxes = [((low + high) / 2, np.maximum((high - low) / 2, 1e-300)) for low, high in ends]
    result = np.empty((n_rows, n_draws))
    pending = [(np.arange(n_rows), np.zeros(len(names), dtype=int))]
    while pending:
        rows, orders = pending.pop()
        if orders.max() == len(_NODES) or math.prod(_NODES[order] for order in orders) > budget:
            for block in row_blocks(len(rows), n_draws):
                some = rows[block]
                result[some] = function({name: _of(v, some) for name, v in zip(names, draws, strict=True)})
            continue
        series = _series(function, names, [(_of(c, rows), _of(h, rows)) for c, h in boxes], orders)
        rough = np.stack([_is_rough(series, axis + 1) for axis in range(len(names))], axis=1)
        for pattern in np.unique(rough, axis=0):
            chosen = (rough == pattern).all(axis=1)
            if pattern.any():
                pending.append((rows[chosen], orders + pattern))
            else:
                _evaluate(series[chosen], rows[chosen], draws, boxes, result)
    return result.T


def _of(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return values if len(values) == 1 else values[rows]


@cache
def _rule(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes in (-1, 1), and the matrix from values there to Chebyshev coefficients."""
    nodes = chebyshev.chebpts1(size)
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, size - 1)).T


def _series(
    function: Function, names: list[str], boxes: list[tuple[np.ndarray, np.ndarray]], orders: np.ndarray
) -> np.ndarray:
    """Each row's coefficients, with one further axis for each predictor."""
    rules = [_rule(_NODES[order]) for order in orders]
    grid = {}
    for axis, (name, (centre, half), (nodes, _)) in enumerate(zip(names, boxes, rules, strict=True), 1):
        others = tuple(other for other in range(1, len(names) + 1) if other != axis)
        grid[name] = np.expand_dims(centre + half * nodes, others)
    series = np.broadcast_to(function(grid), np.broadcast_shapes(*(value.shape for value in grid.values())))
    for _, matrix in rules:
        series = np.tensordot(series, matrix, (1, 0))
    return series


def _is_rough(series: np.ndarray, axis: int) -> np.ndarray:
    last = np.abs(np.moveaxis(series, axis, -1)[..., -2:]).reshape(len(series), -1, 2)
    return ~(last <= _LAST_COEFFICIENTS).all(axis=(1, 2))


def _evaluate(
    series: np.ndarray,
    rows: np.ndarray,
    draws: list[np.ndarray],
    boxes: list[tuple[np.ndarray, np.ndarray]],
    result: np.ndarray,
) -> None:
    """Sum `series` at the draws: over shared predictors by one matrix product, then over the others."""

    def position(axis: int, some: np.ndarray) -> np.ndarray:
        centre, half = boxes[axis]
        return (_of(draws[axis], some) - _of(centre, some)) / _of(half, some)

    n_draws = result.shape[1]
    n_own = sum(len(value) > 1 for value in draws)
    basis = np.ones((1, n_draws if n_own < len(draws) else 1))
    for axis in range(n_own, len(draws)):
        terms = chebyshev.chebvander(position(axis, rows)[0], series.shape[axis + 1] - 1).T
        basis = (basis[:, None] * terms).reshape(-1, n_draws)
    own = np.moveaxis(series.reshape(*series.shape[: n_own + 1], -1), 0, -2)
    for block in row_blocks(len(rows), n_draws * math.prod(own.shape[:n_own])):
        total = own[..., block, :] @ basis
        for axis in range(n_own):
            total = chebyshev.chebval(position(axis, rows[block]), total, tensor=False)
        result[rows[block]] = total
