"""Everything that follows from a density, two tails and a quantile function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from unitreg.errors import ModelError, require_choice, require_count
from unitreg.families import LINKS, NUMPY, Point
from unitreg.families.incomplete import beta_log_tails, beta_quantile
from unitreg.families.namespace import Array, quiet
from unitreg.families.quadrature import tanh_sinh

# Out to tail probabilities of 1e-275, where the higher moments of a wide log-normal law still live.
_STEP = 1.0 / 128.0
_LOGITS, _WEIGHTS = tanh_sinh(np.arange(-6.0, 6.0 + _STEP, _STEP), _STEP)
_BLOCK = 100_000  # quantiles held at once


class Distribution(ABC):
    """A continuous distribution, with the method names of SciPy's distribution classes.

    Arguments broadcast against the parameters. Moments and entropies are integrals of the quantile function.
    """

    _shape: tuple[int, ...]

    @abstractmethod
    def support(self) -> tuple[float, float]:
        """The bounds of the open interval that holds all the mass."""

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Array:
        """The log density."""

    @abstractmethod
    def logcdf(self, x: ArrayLike) -> Array:
        """log P(X ≤ x)."""

    @abstractmethod
    def logccdf(self, x: ArrayLike) -> Array:
        """log P(X > x)."""

    @abstractmethod
    def _quantile(self, u: Point) -> Array: ...

    @quiet
    def pdf(self, x: ArrayLike) -> Array:
        """The density."""
        return np.exp(self.logpdf(x))

    @quiet
    def cdf(self, x: ArrayLike) -> Array:
        """P(X ≤ x)."""
        return np.exp(self.logcdf(x))

    @quiet
    def ccdf(self, x: ArrayLike) -> Array:
        """P(X > x)."""
        return np.exp(self.logccdf(x))

    @quiet
    def hazard(self, x: ArrayLike) -> Array:
        """The density over P(X > x)."""
        return np.exp(self.logpdf(x) - self.logccdf(x))

    def icdf(self, p: ArrayLike) -> Array:
        """The x with P(X ≤ x) = p; NaN for a p outside [0, 1]."""
        return self._quantile(Point.of(NUMPY, p))

    def iccdf(self, p: ArrayLike) -> Array:
        """The x with P(X > x) = p; NaN for a p outside [0, 1]."""
        return self._quantile(Point.of(NUMPY, p).mirror)

    def sample(self, shape: int | tuple[int, ...] = (), *, rng: np.random.Generator | int | None = None) -> Array:
        """Independent draws, of `shape` followed by the shape of the parameters. `rng` may be a seed."""
        return self._sample(np.random.default_rng(rng), (*np.broadcast_shapes(shape), *self._shape))

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self.icdf(rng.uniform(math.ulp(0.0), 1.0, size))

    def median(self) -> Array:
        """The median."""
        return self.icdf(0.5)

    def mean(self) -> Array:
        """The mean."""
        return self.moment(1)

    def variance(self) -> Array:
        """The variance."""
        return self.moment(2, "central")

    def standard_deviation(self) -> Array:
        """The standard deviation."""
        return np.sqrt(self.variance())

    def skewness(self) -> Array:
        """The third standardised moment."""
        return self.moment(3, "standardized")

    def kurtosis(self, convention: str = "non-excess") -> Array:
        """The fourth standardised moment, less 3 if `convention` is "excess"."""
        require_choice("convention", convention, ("non-excess", "excess"))
        return self.moment(4, "standardized") - (3.0 if convention == "excess" else 0.0)

    @quiet
    def moment(self, order: int = 1, kind: str = "raw") -> Array:
        """The moment of a whole `order`; `kind` is "raw", "central" or "standardized"."""
        require_choice("kind of moment", kind, ("raw", "central", "standardized"))
        order = require_count("The order of a moment", order, 0)
        centre = 0.0 if kind == "raw" else self.mean()
        unit = self.standard_deviation() if kind == "standardized" else 1.0
        if order == 0:
            return np.ones(self._shape)[()]
        # With the weight inside the power, a far quantile does not overflow.
        return self._sum(lambda u, x, weight: ((x - centre) / unit * weight ** (1.0 / order)) ** order)

    def cumulative_entropy(self) -> Array:
        """−∫ F log F dx, where F is the cdf."""
        return self._sum(lambda u, x, weight: weight * x * (1.0 + u.log))  # by parts

    def cumulative_residual_entropy(self) -> Array:
        """−∫ S log S dx, where S = 1 − F."""
        return self._sum(lambda u, x, weight: -weight * x * (1.0 + u.log1m))

    def order_statistic(self, r: ArrayLike, n: ArrayLike) -> "OrderStatistic":
        """The distribution of the `r`-th smallest of `n` independent draws."""
        return OrderStatistic(self, r, n)

    @quiet
    def _sum(self, term: Callable[[Point, Array, Array], Array]) -> Array:
        """The sum of `term` over the quadrature's nodes u, their quantiles x and their weights."""
        total = np.zeros(self._shape)
        count, column = max(1, _BLOCK // max(1, total.size)), (-1, *(1,) * total.ndim)
        for start in range(0, _LOGITS.size, count):
            u = LINKS["logit"].inverse(NUMPY, _LOGITS[start : start + count].reshape(column))
            total += term(u, self._quantile(u), _WEIGHTS[start : start + count].reshape(column)).sum(axis=0)
        return total[()]


class OrderStatistic(Distribution):
    """The `r`-th smallest of `n` independent draws from `parent`."""

    def __init__(self, parent: Distribution, r: ArrayLike, n: ArrayLike) -> None:
        rank, count = np.asarray(r), np.asarray(n)
        self._shape = common_shape(parent._shape, rank.shape, count.shape)
        whole = all(x.dtype.kind in "iuf" and np.all(np.isfinite(x) & (x == np.round(x))) for x in (rank, count))
        if not whole or np.any((rank < 1) | (rank > count)):
            raise ModelError(f"An order statistic needs whole numbers with 1 ≤ r ≤ n, not r={r!r} and n={n!r}.")
        self.parent, self.r, self.n = parent, rank, count
        self._exponents = NUMPY.asarray(rank), count - rank + 1.0

    def __repr__(self) -> str:
        return f"{self.parent!r}.order_statistic(r={self.r}, n={self.n})"

    def support(self) -> tuple[float, float]:
        return self.parent.support()

    @quiet
    def logpdf(self, x: ArrayLike) -> Array:
        (a, b), u = self._exponents, self._parent_cdf(x)
        others = np.where(a > 1, (a - 1) * u.log, 0.0) + np.where(b > 1, (b - 1) * u.log1m, 0.0)
        return self.parent.logpdf(x) + others - special.betaln(a, b)

    def logcdf(self, x: ArrayLike) -> Array:
        return self._log_tails(x)[0][()]

    def logccdf(self, x: ArrayLike) -> Array:
        return self._log_tails(x)[1][()]

    @quiet
    def _log_tails(self, x: ArrayLike) -> tuple[Array, Array]:
        return beta_log_tails(NUMPY, *self._exponents, self._parent_cdf(x))

    def _parent_cdf(self, x: ArrayLike) -> Point:
        logs = self.parent.logcdf(x), self.parent.logccdf(x)
        u = Point.of(NUMPY, *np.exp(logs))
        u.log, u.log1m = logs
        return u

    @quiet
    def _quantile(self, u: Point) -> Array:
        return self.parent._quantile(beta_quantile(NUMPY, *self._exponents, u))


def common_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that parameters broadcast to, or a `ModelError`."""
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = ", ".join(map(str, shapes))
        raise ModelError(f"The parameters have shapes {listed}, which do not broadcast together.") from None
