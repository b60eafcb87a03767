"""A costly, smooth function at millions of points, from Chebyshev polynomials on the cells of a fixed grid.

Unlike `interpolation`, all rows share the polynomials. A cell is halved along the axes on which its polynomial is
rough, and one that holds few points is done point by point.
"""

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev

from unitreg.predictions.blocks import row_blocks
from unitreg.predictions.interpolation import Function, Predictors

_WIDEST, _NARROWEST = 2.0, 1 / 64
_LAST_COEFFICIENT = 4e-5  # the error is of the order of the next one


def tabulated(function: Function, eta: Predictors, costly: bool) -> np.ndarray:
    return Tabulated(function)(eta) if costly else function(eta)


class Tabulated:
    """`function`, which takes flat arrays and is called at most once for each cell."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._series: dict[tuple[object, ...], np.ndarray] = {}

    @np.errstate(all="ignore")
    def __call__(self, at: Predictors) -> np.ndarray:
        points = np.array(np.broadcast_arrays(*at.values()))
        return self._at(tuple(at), points.reshape(len(at), -1), np.full((len(at), 1), _WIDEST)).reshape(points[0].shape)

    def _at(self, names: tuple[str, ...], points: np.ndarray, widths: np.ndarray) -> np.ndarray:
        result, size = np.full(points.shape[1], np.nan), max(10 - len(names), 5)
        corners, within = np.divmod(points / widths, 1.0)
        for cell in pd.DataFrame(corners.T, columns=names).groupby(list(names)).indices.values():
            if 4 * len(cell) < size ** len(names) or widths.min() < _NARROWEST:
                result[cell] = self._exactly(names, points[:, cell])
                continue
            series = self._fitted(names, corners[:, cell[:1]], widths, size)
            smooth = np.array([[np.abs(series.take(-1, a)).max() < _LAST_COEFFICIENT] for a in range(len(names))])
            if not smooth.all():
                result[cell] = self._at(names, points[:, cell], np.where(smooth, widths, widths / 2))
                continue
            for block in row_blocks(len(cell), series.size // size):
                first, *others = chebyshev.chebvander(2 * within[:, cell[block]] - 1, size - 1).mT
                total = series.reshape(size, -1).T @ first
                for terms in others:
                    total = np.einsum("krn,kn->rn", total.reshape(size, -1, total.shape[1]), terms)
                result[cell[block]] = total[0]
        return result

    def _exactly(self, names: tuple[str, ...], points: np.ndarray) -> np.ndarray:
        blocks = row_blocks(points.shape[1], 128)
        return np.concatenate([self.function(dict(zip(names, points[:, block], strict=True))) for block in blocks])

    def _fitted(self, names: tuple[str, ...], corner: np.ndarray, widths: np.ndarray, size: int) -> np.ndarray:
        key = (*names, *corner.flat, *widths.flat)
        if key not in self._series:
            nodes = chebyshev.chebpts2(size)  # with the ends, so that a slope across two cells meets no jump
            grid = np.array(np.meshgrid(*(corner + (nodes + 1) / 2) * widths, indexing="ij"))
            series = self._exactly(names, grid.reshape(len(names), -1)).reshape(grid[0].shape)
            for _ in names:
                series = np.tensordot(series, np.linalg.inv(chebyshev.chebvander(nodes, size - 1)), (0, 1))
            self._series[key] = series
        return self._series[key]
