"""The responses that a model is scored on, and sums of scores over them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitreg.regression import Regression, observation
from unitreg.regression.design import Design

if TYPE_CHECKING:
    import xarray as xr

_LARGE = 5_000  # observations


def row_weights(design: Design) -> np.ndarray:
    """How many observations each row stands for."""
    return np.ones(len(design)) if design.weights is None else design.weights


def is_large(design: Design) -> bool:
    return max(len(design), row_weights(design).sum()) > _LARGE


@dataclass(frozen=True)
class Observed:
    """What two models must share for their scores to be comparable."""

    index: pd.Index
    y: np.ndarray
    weights: np.ndarray
    kinds: np.ndarray  # a density, a tail's probability or a point mass: these are in different units
    clusters: np.ndarray | None = None  # codes of the groups that were held out together

    @classmethod
    def of(cls, regression: Regression) -> "Observed":
        design = regression.design
        kinds = observation.kinds(regression.likelihood, design.y, design.censoring)
        return cls(design.index, design.y, row_weights(design), kinds)

    def by_row(self, values: np.ndarray, name: str) -> "xr.DataArray":
        """`values` as a DataArray on the rows' labels."""
        import xarray as xr

        return xr.DataArray(values, {"row": self.index.to_numpy()}, "row", name)

    def difference(self, other: "Observed") -> str | None:
        """In plain words, how the two differ, if they do."""
        if len(self.y) != len(other.y):
            return (
                f"they have {len(self.y):,} and {len(other.y):,} rows. Fit both to the same rows, "
                "dropping first those that have a missing value in any column of either"
            )
        if not np.allclose(self.y, other.y, rtol=1e-12, atol=0):
            if np.allclose(np.sort(self.y), np.sort(other.y), rtol=1e-12, atol=0):
                return "they have the same responses in another order. Fit both to one table"
            if (steps := np.diff(other.y[np.argsort(self.y)])).min() >= 0 or steps.max() <= 0:
                return (
                    "one's response is a transformation of the other's, such as its logarithm or other units, so "
                    "their densities are on different scales. Fit both to the same column"
                )
            return "their responses differ. Fit both to the same column and rows"
        if not np.array_equal(self.weights, other.weights):
            return "their weights differ"
        if not np.array_equal(self.kinds, other.kinds):
            return "they differ in which rows are censored or lie at a bound"
        return None

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def total(self, scores: np.ndarray, ddof: int = 1) -> tuple[float, float]:
        """The sum of `scores`, which are for one observation of each row, and its standard error."""
        count, total = self.weights.sum(), self.weights @ scores
        centred = scores - total / count
        if self.clusters is None:
            squares = self.weights @ centred**2
        else:
            sums = np.bincount(self.clusters, self.weights * centred)
            count, squares = np.float64(len(sums)), sums @ sums
        return float(total), float(np.sqrt(squares * count / (count - ddof)))

    def estimated_total(self, scores: np.ndarray, rough: np.ndarray) -> tuple[float, float, float]:
        """`total` and its subsampling error, from `scores` (NaN outside a subsample) and `rough` ones."""
        from arviz_stats.base import array_stats

        known, weights = ~np.isnan(scores), self.weights
        (total, sampling_error, _), (squares, _, _) = (
            array_stats.diff_srs_estimator(exact[known], guess[known], guess, len(weights))
            for exact, guess in ((weights * scores**power, weights * rough**power) for power in (1, 2))
        )
        variance = squares - (total**2 - sampling_error**2) / weights.sum()
        return float(total), float(np.sqrt(max(variance, 0))), float(sampling_error)
