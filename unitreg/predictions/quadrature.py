"""A few weighted values of each row's predictors, which stand for thousands of draws where those are nearly normal.

The nodes have the draws' own means, covariances and skewness. A weak shape is far from normal however many the rows,
so it has a Gauss rule for its own draws, and the other predictors are taken as normal given it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from unitreg.predictions.arguments import median_and_ends
from unitreg.predictions.blocks import row_blocks, take
from unitreg.predictions.interpolation import Predictors
from unitreg.predictions.new_groups import in_new_group
from unitreg.predictions.tabulation import tabulated
from unitreg.regression import Regression
from unitreg.terms.blocks import Block
from unitreg.threads import on_threads, one_blas_thread

_NODES, _WEIGHTS = np.sqrt(3) * np.array([0, -1, 1]), np.array([4, 1, 1]) / 6  # Gauss-Hermite
_WEAK_NODES = 4
_FEWEST_DRAWS, _MOST_PARAMETERS, _MOST_PREDICTORS = 500, 64, 4
# Within these, an interval's end is off by under 0.03 standard deviations. From 4,000 draws its own error is 0.04.
_MOST_SKEW, _MOST_KURTOSIS = 0.25, 0.3
_WIDEST_MU, _WIDEST_OTHER = 0.25, 0.1  # standard deviations of predictors; the second also relative to a positive one


@dataclass(frozen=True)
class Quadrature:
    """Draws are `centres`[k] + w @ `root`, with w of unit covariance and the third moments `skews`."""

    regression: Regression
    weak: str | None
    centres: np.ndarray  # one for each node of the weak shape
    root: np.ndarray
    skews: np.ndarray
    grid: np.ndarray  # each node's centre, and then its standard normal value for each other predictor
    weights: np.ndarray

    @classmethod
    @one_blas_thread()
    def of(cls, regression: Regression, values: np.ndarray) -> "Quadrature | None":
        """None where the draws are too few to give the moments, or the parameters too many to save time."""
        layout, likelihood = regression.layout, regression.likelihood
        weak = next((name for name in likelihood.weak_shapes if name in layout.constant_shapes), None)
        count = len(layout.fixed) - bool(weak)
        if len(values) < _FEWEST_DRAWS or layout.size > _MOST_PARAMETERS or count > _MOST_PREDICTORS:
            return None
        basis, shares = np.full((len(values), 1), len(values) ** -0.5), np.ones(1)
        if weak:
            entry = values[:, layout.fixed[weak].start]
            nodes, basis = _gauss_rule(special.expit(entry - np.median(entry)))
            shares = basis.sum(axis=0) ** 2 / len(values)
        centres = basis.T @ values / basis.sum(axis=0)[:, None]
        white, root = np.linalg.qr(values - basis @ (basis.T @ values))
        if weak:
            centres[:, layout.fixed[weak].start] = special.logit(nodes) + np.median(entry)
        skews = np.array([(white.T * column) @ white for column in white.T]) * np.sqrt(len(values))
        grid = np.array([*product(range(len(shares)), *[range(len(_NODES))] * count)]).T
        weights = shares[grid[0]] * _WEIGHTS[grid[1:]].prod(axis=0)
        return cls(regression, weak, centres, root / np.sqrt(len(values)), skews, grid, weights)

    @one_blas_thread()
    def by_row(
        self, work: Callable[[Predictors, slice], np.ndarray], blocks: Mapping[str, Block], groups: str = "known"
    ) -> np.ndarray:
        """What `work` makes of the predictors (nodes, rows or 1) of each slice of rows, which lie along its last axis.

        It is NaN for the rows whose predictors are not nearly normal.
        """

        @np.errstate(all="ignore")
        def one(rows: slice) -> np.ndarray:
            eta, normal = self.predictors(take(blocks, rows), groups)
            return np.where(normal, work(eta, rows), np.nan)

        slices = list(row_blocks(len(blocks["mu"].X), 2 * len(self.weights)))
        return np.concatenate(on_threads(one, slices), axis=-1)

    def predictors(self, blocks: Mapping[str, Block], groups: str) -> tuple[Predictors, np.ndarray]:
        """Those at the nodes, and which rows they suit."""
        count, positive = len(self.centres), self.regression.likelihood.link.positive
        values, none = np.vstack([self.centres, self.centres[0] + self.root]), groups == "none"
        moved = self.regression.layout.predictors(blocks, values, "none" if none else "seen")
        normal, eta, axes = ~in_new_group(blocks, slice(None)) | none, {}, list[np.ndarray]()
        for name in sorted(moved, key=lambda name: blocks[name].modelled):  # so that a constant keeps one column
            eta[name] = moved[name][self.grid[0]]
            if name == self.weak:
                continue
            loading = moved[name][count:] - moved[name][0]
            sd = np.sqrt(_dot(loading, loading))
            loading = loading / np.maximum(sd, 1e-300)
            skew = sum(first * _dot(plane @ loading, loading) for first, plane in zip(loading, self.skews, strict=True))
            rest = loading - sum(_dot(axis, loading) * axis for axis in axes)
            axes.append(rest / np.maximum(np.sqrt(_dot(rest, rest)), 1e-8))
            z = sum(_NODES[at, None] * _dot(axis, loading) for at, axis in zip(self.grid[1:], axes, strict=False))
            widest = _WIDEST_OTHER * eta[name].min(axis=0) if positive else _WIDEST_MU
            normal = normal & (np.abs(skew) <= _MOST_SKEW) & (sd <= (widest if name == "mu" else _WIDEST_OTHER))
            eta[name] = eta[name] + sd * (z + skew / 6 * (z * z - 1))
        return eta, normal

    approximate = staticmethod(tabulated)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The standard deviation over the nodes, which lie along the last axis but one."""
        return np.sqrt(self.weights @ np.square(values - (self.weights @ values)[..., None, :]))

    def interval(
        self,
        working: np.ndarray,
        inverse: Callable[[np.ndarray], np.ndarray],
        level: float,
        tilt: np.ndarray | float = 1.0,
    ) -> np.ndarray:
        """The median and ends of each column of `inverse(working)`, by the Cornish-Fisher expansion, or NaN.

        `tilt` multiplies the weights, and has the mean 1.
        """
        weights = self.weights[:, None] * tilt
        mean = _dot(weights, working)
        gaps = working - mean
        squares = gaps * gaps
        variance = _dot(weights, squares)
        weighted = weights * squares
        skew, kurtosis = _dot(weighted, gaps) / variance / np.sqrt(variance), _dot(weighted, squares) / variance**2 - 3
        z = special.ndtri(median_and_ends(level))[:, None]
        ends = mean + np.sqrt(variance) * (z + skew / 6 * (z * z - 1))
        normal = (np.abs(skew) <= _MOST_SKEW) & (np.abs(kurtosis) <= _MOST_KURTOSIS)
        return np.where(normal, inverse(ends), np.nan)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)


def _gauss_rule(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes for the draws' own distribution, and their Lagrange polynomials at the draws, scaled to length 1."""
    orthonormal = np.linalg.qr(np.vander(draws - draws.mean(), _WEAK_NODES, increasing=True)).Q
    nodes, vectors = np.linalg.eigh((orthonormal.T * draws) @ orthonormal)
    return nodes, orthonormal @ vectors
