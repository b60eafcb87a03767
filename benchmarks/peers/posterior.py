"""A fit's posterior in the coordinates that a careful user would give another sampler."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.measure import CORES, reported_draws

CHAINS, DRAWS = 4, 1000
_MOST_DENSE = 100  # columns; with more, a careful user would index a factor's levels
WARM_UP = 400  # nutpie's default; Stan's own 1,000 would only cost it time


@dataclass(frozen=True)
class Effort:
    chains: int = CHAINS
    draws: int = DRAWS
    cap: float = 60  # seconds

    @classmethod
    def short(cls, draws: int, cap: float) -> "Effort":
        """Only as many chains as run at once."""
        return cls(max(count for count in (1, 2, 4) if count <= CORES), draws, cap)

    @property
    def shortened(self) -> bool:
        return (self.chains, self.draws) != (CHAINS, DRAWS)


@dataclass(frozen=True)
class Run:
    draws: np.ndarray  # (chain, draw, parameter)
    seconds: float
    steps: np.ndarray  # gradients by (chain, iteration); a shortened run's begin with the warm-up

    def full_seconds(self, effort: Effort) -> float:
        """The time for 4 × 1,000 draws, each chain warming up once, at this run's time per gradient."""
        if not effort.shortened:
            return self.seconds
        warm_up, sampling = np.split(self.steps, [-effort.draws], axis=1)
        a_chain = warm_up.sum(axis=1).mean() + DRAWS * sampling.mean()
        return float(self.seconds / self.steps.sum(axis=1).max() * a_chain * CHAINS / effort.chains)


@dataclass(frozen=True)
class Posterior:
    """Standardised columns `Z`, and a positive response in units of its median.

    A point is the coefficients of `Z` and then the log shapes. Every prior is the fit's own, carried over.
    """

    family: str
    Z: np.ndarray
    y: np.ndarray
    priors: dict[str, Any]
    start: np.ndarray  # a draw from the posterior, which the peers get for nothing
    to_raw: np.ndarray
    raw_shift: np.ndarray
    levels: np.ndarray | None  # of a large factor, whose columns come last and are left out of `Z`; 0 is the reference

    @classmethod
    def of(cls, fit: Any) -> "Posterior":
        regression = fit.regression
        X, inverse = regression.design.blocks["mu"].X, regression.likelihood.link.positive
        placed = sorted(regression.priors.values(), key=lambda placed: placed.index)
        k, unit = X.shape[1], regression.typical if inverse else 1.0
        means, spreads = np.r_[0, X[:, 1:].mean(axis=0)], np.r_[1, X[:, 1:].std(axis=0)]
        rare = (means < 0.01) & np.isin(X, (0, 1)).all(axis=0) & (np.arange(k) > 0) & (k > _MOST_DENSE)
        means[rare], spreads[rare] = 0, 1
        levels = (X[:, rare] @ np.arange(1, rare.sum() + 1)).astype(int) if rare.any() else None
        scales = np.r_[1 / (unit * spreads), np.ones(len(placed) - k)]
        to_raw = np.diag(scales)
        to_raw[0, :k] -= means * scales[:k]
        raw_shift = np.where(np.arange(len(placed)) < k, 0, math.log(unit))
        normal = slice(1 if inverse else 0, None)
        mu, sigma = np.array([[p.prior.arguments[key] for p in placed[normal]] for key in ("mu", "sigma")])
        priors = {"centres": (mu - raw_shift[normal]) / scales[normal], "widths": sigma / scales[normal]}
        priors["nus"] = np.array([p.prior.arguments.get("nu", 1e6) for p in placed[normal]])  # normal, to six digits
        if inverse:
            priors["least_rate"] = placed[0].prior.arguments["lam"] / unit
        start = np.linalg.solve(to_raw, reported_draws(fit)[0, -1] - raw_shift)
        family, y = regression.likelihood.family.name, regression.design.y / unit
        return cls(
            family, np.asfortranarray(((X - means) / spreads)[:, ~rare]), y, priors, start, to_raw, raw_shift, levels
        )

    def raw(self, points: np.ndarray) -> np.ndarray:
        """The coefficients of the raw columns, and the log shapes in the response's own units."""
        return points @ self.to_raw.T + self.raw_shift
