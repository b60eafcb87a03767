"""The centre and spread of a design, which set the default priors and the coordinates of every fit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unitreg.terms.matrices import WIDE

_RARE, _CELLS = 0.1, 2**19


def median(values: np.ndarray, weights: np.ndarray | None) -> float:
    """The lower median, under which a weight of 2 equals a repeated row."""
    if weights is None:
        return float(np.partition(values, (len(values) - 1) // 2)[(len(values) - 1) // 2])
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def spread(column: np.ndarray, weights: np.ndarray | None) -> float:
    """A column's standard deviation or, if it is constant, its size."""
    least, most = column.min(), column.max()
    size = float(max(-least, most))
    if least == most:
        return size or 1.0
    # Squares of the raw values can overflow. A piece at a time needs no fresh memory.
    pieces = [slice(first, first + _CELLS // 8) for first in range(0, len(column), _CELLS // 8)]

    def mean(function: Callable[[np.ndarray], np.ndarray]) -> float:
        values = (function(column[rows] / size) * (1 if weights is None else weights[rows]) for rows in pieces)
        return float(sum(piece.sum() for piece in values) / (len(column) if weights is None else weights.sum()))

    centre = mean(np.asarray)
    return size * math.sqrt(mean(lambda unit: np.square(unit - centre)))


def usual_departure(column: np.ndarray, weights: np.ndarray | None) -> float:
    """For a column with one value in half of the rows or more, as a level's has, how far off the others lie; else 0."""
    if weights is None and len(column) > 4 and not any((column[gap:] == column[:-gap]).any() for gap in (1, 2)):
        return 0.0  # such a value would recur within three rows; this spares the medians
    for usual in (median(column, weights), -median(-column, weights)):
        differs = column != usual
        if 0 < np.average(differs, weights=weights) <= 0.5:
            gaps = np.abs(column[differs] - usual)
            return float(np.average(gaps, weights=None if weights is None else weights[differs]))
    return 0.0


@dataclass(frozen=True)
class Scaling:
    """One predictor's columns, standardised: coefficients of order 1 on them are of ordinary size."""

    X: np.ndarray
    has_intercept: bool
    unit: float  # an ordinary amount of the predictor
    means: np.ndarray
    shifts: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, has_intercept: bool, unit: float, weights: np.ndarray | None) -> "Scaling":
        if has_intercept and X.shape[1] == 1:
            return cls(X, True, unit, np.ones(1), np.zeros(1), np.ones(1))
        means = np.array([np.average(column, weights=weights) for column in X.T])
        shifts = np.zeros_like(means)
        if has_intercept:
            shifts[1:] = means[1:]
            if X.shape[1] > WIDE:  # centring would do little for a rare level's column, and would fill in its zeros
                shifts[np.count_nonzero(X, axis=0) < _RARE * len(X)] = 0
        return cls(X, has_intercept, unit, means, shifts, np.array([spread(column, weights) for column in X.T]))

    def standardise(self, columns: np.ndarray) -> np.ndarray:
        result = columns - self.shifts
        result *= self.unit / self.spreads
        return result

    @cached_property
    def to_raw(self) -> np.ndarray:
        """The matrix that turns standardised coefficients into those of the raw columns."""
        matrix = np.diag(self.unit / self.spreads)
        matrix[:1] -= self.shifts * self.unit / self.spreads
        return matrix

    @cached_property
    def level(self) -> np.ndarray:
        """Raw coefficients that make the predictor 1 on every row, or as near to it as the columns allow."""
        if self.has_intercept:
            return np.eye(len(self.spreads))[0]
        return np.linalg.lstsq(self.X / self.spreads, np.ones(len(self.X)))[0] / self.spreads

    def aliased(self, X: np.ndarray) -> np.ndarray:
        """Which of the columns are, on the rows `X`, combinations of the columns before them."""
        return ~_independent(self._gram(X, None))[0]

    def collinearity(self, weights: np.ndarray | None) -> np.ndarray:
        """Each column's variance inflation factor, less what chance alone gives. It is 1 for an aliased column."""
        factors = np.ones(len(self.spreads))
        if len(factors) > 1:
            gram = self._gram(self.X, weights)
            kept, root = _independent(gram)
            count = len(self.X) if weights is None else weights.sum()
            chance = max(1 - kept.sum() / count, 0.0)
            factors[kept] = chance * gram.diagonal()[kept] * np.square(np.linalg.inv(root)).sum(axis=0)
        return factors

    def _gram(self, X: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return self._own_gram if X is self.X and weights is None else self._products(X, weights)

    @cached_property
    def _own_gram(self) -> np.ndarray:
        return self._products(self.X, None)

    def _products(self, X: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        centres = self.means * (np.arange(len(self.means)) > 0) * self.has_intercept
        gram, step = np.zeros((len(centres),) * 2), max(_CELLS // max(len(centres), 1), 1024)
        for rows in (slice(first, first + step) for first in range(0, len(X), step)):
            columns = (X[rows] - centres) / self.spreads
            if weights is not None:
                columns *= np.sqrt(weights[rows])[:, None]
            gram += columns.T @ columns
        return gram


def _independent(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which columns are not combinations of earlier ones, and the Cholesky factor of their part of `gram`."""
    root, kept = np.zeros_like(gram), np.zeros(len(gram), dtype=bool)
    for j in range(len(gram)):
        left = gram[j:, j] - root[j:, :j] @ root[j, :j]
        kept[j] = left[0] > 1e-13 * gram[j, j]
        if kept[j]:
            root[j:, j] = left / np.sqrt(left[0])
    return kept, root[np.ix_(kept, kept)]
