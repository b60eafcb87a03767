"""Leave-one-out posteriors by ArviZ's Pareto-smoothed importance sampling, a block of rows at a time."""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitreg import errors
from unitreg.predictions.blocks import MOST_THREADS, log_sum_exp, row_blocks
from unitreg.predictions.new_groups import in_new_group
from unitreg.predictions.observed import row_weights
from unitreg.regression import Regression
from unitreg.results.idata import AUTOMATIC_ROWS, n_observations
from unitreg.terms.blocks import GroupTerm
from unitreg.threads import cores
from unitreg.validation.refits import with_new_levels
from unitreg.validation.reporting import gather, warn_of
from unitreg.validation.scores import log_likelihood

_FEWEST_DRAWS = 100
_EVEN = 0.5  # a range of log weights within which smoothing changes nothing that matters
_CELLS_A_TASK = 2**22
_BOUNDED = 10.0  # a largest weight of this many times the mean is harmless
# Where JAX is installed, ArviZ's first smoothing sets off a lazy import of it that is not safe in threads.
_smoothing = threading.Lock()


@dataclass(frozen=True)
class Importance:
    """A posterior's draws, ready to be reweighted as if one observation of a row had not been seen.

    Without its only observation a group is a new one, and `regression` codes it so. Reweighting the draws of its
    effect would have to stretch them over the whole of their prior, so that effect is integrated out instead.
    """

    regression: Regression
    values: np.ndarray
    efficiency: float

    @classmethod
    def of(cls, fit: Any) -> "Importance":
        if len(fit.samples) < _FEWEST_DRAWS:
            raise errors.ModelError(
                f"Importance sampling needs at least {_FEWEST_DRAWS} draws in all, and this fit has "
                f"{len(fit.samples)}. Fit again with more."
            )
        weights = row_weights(fit.regression.design)

        def alone(term: GroupTerm) -> np.ndarray:
            return (np.bincount(term.codes)[term.codes] == 1) & (weights <= 1)

        return cls(with_new_levels(fit.regression, alone), fit.samples, _relative_efficiency(fit))

    @property
    def good_k(self) -> float:
        return min(1 - 1 / math.log10(len(self.values)), 0.7)

    def blocks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Some of `rows`, their log-likelihoods and normalised log weights (draws, rows), and Pareto k.

        k is NaN where no tail was fitted, because the weights are all but equal.
        """
        pieces = [rows[block] for block in row_blocks(len(rows), len(self.values))]
        with ThreadPoolExecutor(min(cores(), MOST_THREADS) if self._large else 1) as threads:
            yield from threads.map(self._block, pieces)

    @property
    def _large(self) -> bool:
        return n_observations(self.regression.design) > AUTOMATIC_ROWS

    @np.errstate(all="ignore")
    def _block(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        regression, weights = self.regression, self.regression.design.weights
        left_out = loglik = log_likelihood(regression, self.values, rows, each=True)
        if weights is not None:
            powers = np.minimum(weights[rows], 1)
            left_out, apart = loglik * powers, in_new_group(regression.design.blocks, rows) & (powers < 1)
            left_out[:, apart] = log_likelihood(regression, self.values, rows[apart], True, powers[apart])
        log_weights, k = -left_out - log_sum_exp(-left_out), np.full(len(rows), np.nan)
        # In a large table nearly every row's weights are all but equal, and fitting their tail is most of the work.
        for row in np.flatnonzero(~(self._large & (np.ptp(left_out, axis=0) < _EVEN))):
            with _smoothing:
                log_weights[:, row], k[row] = self._smooth(left_out[:, row])
        return rows, loglik, log_weights, k

    def over_rows(
        self, function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, progress: bool, **where: Any
    ) -> np.ndarray:
        """`function` of pieces of `rows`, joined along the last axis. `where` is for `run_tasks`."""
        pieces = np.array_split(rows, min(-(-len(rows) * len(self.values) // _CELLS_A_TASK), len(rows)))
        if where["client"] is None and where["workers"] is None:
            where["workers"] = 1  # each further process would hold its own ArviZ, some 350 MB
        found = gather(function, pieces, progress, len, ("Leaving out", "rows"), **where)
        return np.concatenate(found, axis=-1)

    def warn_unreliable(self, labels: pd.Index, k: np.ndarray, call: str) -> None:
        """Name the rows, worst first, whose Pareto k is too high."""
        high = np.flatnonzero(k > self.good_k)
        if len(high):
            named = errors.rows(labels[high[np.argsort(-k[high])]])
            which = "it" if len(high) == 1 else "each in turn, or use kfold() if they are many"
            warn_of(
                f"The leave-one-out estimate is unreliable for {named} (Pareto k above {self.good_k:.2f}, "
                f"up to {k[high].max():.2f}), on which the fit leans heavily. "
                f"Call {call}(refit=True) to refit without {which}.",
                errors.FitWarning,
            )

    @np.errstate(all="ignore")
    def _smooth(self, loglik: np.ndarray) -> tuple[np.ndarray, float]:
        from arviz_stats.base import array_stats

        possible = np.isfinite(loglik)
        if possible.all():
            try:
                log_weights, k = array_stats.psislw(loglik, self.efficiency)
                if np.isfinite(k):
                    return log_weights, float(k)
            except ValueError as error:
                if "tail values are the same" not in str(error):
                    raise
        # No tail can be fitted: the weights are all but equal, or a few draws have all of the weight.
        ratios = np.where(possible, -loglik, -np.inf) if possible.any() else np.zeros(len(loglik))
        log_weights = ratios - log_sum_exp(ratios)
        harmless = possible.all() and log_weights.max() < math.log(_BOUNDED / len(loglik))
        return log_weights, math.nan if harmless else math.inf


def _relative_efficiency(fit: Any) -> float:
    """The mean effective sample size per draw, as ``az.loo`` takes it from the fit's posterior group."""
    from arviz_stats.base import array_stats

    if len(fit.draws.values) == 1:
        return 1.0
    reported = fit.regression.report(fit.draws.values)
    return float(array_stats.ess(reported, chain_axis=0, draw_axis=1, method="mean").mean() / len(fit.samples))
