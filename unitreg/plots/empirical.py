"""The observed responses' own distribution, under weights and censoring."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.lines import Line2D

from unitreg.plots import canvas
from unitreg.plots.thinning import thinned
from unitreg.regression.design import Design

_MOST_STEPS = 2000
_ITERATIONS = 200


@dataclass(frozen=True)
class Empirical:
    """A step function: `cdf` at each distinct one of `values`, and the `shares` of those seen exactly."""

    values: np.ndarray
    cdf: np.ndarray
    shares: np.ndarray
    count: int
    name: str

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray | None, censoring: np.ndarray | None) -> "Empirical":
        """Turnbull's estimate: Kaplan and Meier's without left censoring, and the plain one without any."""
        weights = np.ones(len(y)) if weights is None else weights
        sides = np.zeros(len(y)) if censoring is None else censoring
        # What lies below a limit must not count as the same value as an exact one at that limit.
        values, codes = np.unique(np.where(sides < 0, np.nextafter(y, -np.inf), y), return_inverse=True)
        left, exact, right = (np.bincount(codes, weights * (sides == side)) for side in (-1, 0, 1))
        cdf = np.cumsum(left + exact) / weights.sum()
        for _ in range(_ITERATIONS if left.any() else 1):
            pull = np.divide(left, cdf, out=np.zeros(len(cdf)), where=left > 0)
            events = exact + np.diff(cdf, prepend=0) * _from_above(pull)
            at_risk = np.maximum(_from_above(events + right), 1e-300)
            previous, cdf = cdf, 1 - np.cumprod(1 - events / at_risk)
            if np.abs(cdf - previous).max() < 1e-9:
                break
        name = "observed, allowing for censoring" if sides.any() else "observed"
        return cls(values, cdf, np.diff(cdf, prepend=0) * (exact > 0), len(y), name)

    @classmethod
    def of_design(cls, design: Design) -> "Empirical":
        return cls.of(design.y, design.weights, design.censoring)

    @property
    def bins(self) -> int:
        return int(np.clip(2 * self.count ** (1 / 3), 6, 50))

    def draw_cdf(self, ax: Axes) -> Line2D:
        kept = thinned(len(self.values), _MOST_STEPS)
        x, y = self.values[kept], self.cdf[kept]
        start = 0.0 if self.shares[0] else y[0]
        return ax.step([x[0], *x], [start, *y], where="post", color=canvas.DATA, linewidth=1.2, zorder=4)[0]


def draw_bars(ax: Axes, heights: np.ndarray, edges: np.ndarray) -> BarContainer:
    return ax.bar(edges[:-1], heights, np.diff(edges), align="edge", color="0.85", edgecolor="white")


def _from_above(values: np.ndarray) -> np.ndarray:
    return np.cumsum(values[::-1])[::-1]
