"""Leave-one-out posteriors by ArviZ's Pareto-smoothed importance sampling, a block of rows at a time."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from unitreg.errors import FitWarning, ModelError, wording
from unitreg.errors import rows as named_rows
from unitreg.inference import Draws
from unitreg.inference.samplers.mixing import ess_of_mean
from unitreg.parallel import Runner
from unitreg.predictions.blocks import log_sum_exp, row_blocks
from unitreg.predictions.interpolation import Predictors
from unitreg.predictions.new_groups import in_new_group
from unitreg.predictions.observed import is_large, row_weights
from unitreg.predictions.quadrature import Quadrature
from unitreg.regression import Regression
from unitreg.terms.blocks import GroupTerm
from unitreg.threads import on_threads
from unitreg.validation.refits import Fold, Refitter, Score, with_new_levels
from unitreg.validation.reporting import warn_of
from unitreg.validation.scores import by_quadrature, log_likelihood, log_mean

_FEWEST_DRAWS = 100
_EVEN = 0.5  # a range of log weights within which smoothing changes nothing that matters
_CELLS_A_TASK = 2**22
_BOUNDED = 10.0  # a largest weight of this many times the mean is harmless
# Where JAX is installed, ArviZ's first smoothing sets off a lazy import of it that is not safe in threads.
_smoothing = threading.Lock()


@dataclass(frozen=True)
class Reweighted:
    """`count` statistics of some rows when each is left out."""

    count: int
    # From the rows, their log-likelihoods and normalised log weights (draws, rows).
    from_draws: Callable[["Importance", np.ndarray, np.ndarray, np.ndarray], list[np.ndarray]]
    # From the predictors, the log-likelihoods, and the logs of what the nodes' weights are multiplied by.
    from_nodes: Callable[[Quadrature, Predictors, np.ndarray, np.ndarray], list[np.ndarray]]


@dataclass(frozen=True)
class Importance:
    """A posterior's draws, ready to be reweighted as if one observation of a row had not been seen.

    Without its only observation a group is a new one, and `regression` codes it so. Reweighting the draws of its
    effect would have to stretch them over the whole of their prior, so that effect is integrated out instead.
    """

    regression: Regression
    values: np.ndarray
    efficiency: float
    refitter: Refitter

    @classmethod
    def of(cls, regression: Regression, draws: Draws) -> "Importance":
        values, weights = draws.values.reshape(-1, regression.layout.size), row_weights(regression.design)
        if len(values) < _FEWEST_DRAWS:
            raise ModelError(
                f"Importance sampling needs at least {_FEWEST_DRAWS} draws in all, and this fit has "
                f"{len(values)}. Fit again with more."
            )

        def alone(term: GroupTerm) -> np.ndarray:
            return (np.bincount(term.codes)[term.codes] == 1) & (weights <= 1)

        efficiency = _relative_efficiency(regression, draws)
        return cls(with_new_levels(regression, alone), values, efficiency, Refitter.of(regression, draws))

    @property
    def good_k(self) -> float:
        return min(1 - 1 / math.log10(len(self.values)), 0.7)

    def leave_out(
        self, reweighted: Reweighted, exact: Score | None, rows: np.ndarray, runner: Runner, call: str
    ) -> np.ndarray:
        """The statistics of `rows`, then Pareto k before any refit and after. Other rows' columns are NaN.

        Where k is too high, the first statistic is `exact` from a refit. Without that, a warning advises `call`.
        k is NaN where no tail was fitted: after a refit, or because the weights are all but equal.
        """
        found = np.full((reweighted.count + 2, len(self.regression.design)), np.nan)
        if self._large and not self.refitter.exact and (rule := Quadrature.of(self.regression, self.values)):
            found[:-2, rows] = by_quadrature(rule, self.regression, rows, partial(self._at_nodes, reweighted, rule))
            rows = rows[np.isnan(found[:-2, rows]).any(axis=0)]
        if len(rows):
            pieces = np.array_split(rows, min(-(-len(rows) * len(self.values) // _CELLS_A_TASK), len(rows)))
            # Each further process would hold its own ArviZ, some 350 MB.
            here = replace(runner, workers=1) if runner.client is None and runner.workers is None else runner
            statistics = np.hstack(here.map(partial(self._piece, reweighted), pieces, "Leaving out", "rows"))
            found[:, rows] = [*statistics, statistics[-1]]
        if exact is None:
            remedy = wording(
                f"Call {call}(refit=True) to refit without each such row, or use kfold() if they are many.",
                "Pass --refit to refit without each such row, or use --criterion kfold if they are many.",
            )
            warn_unreliable(self.regression.design.index, found[-1], self.good_k, remedy)
        else:
            high = np.flatnonzero(found[-1] > self.good_k)
            folds = list(map(Fold.of_row, high.tolist()))
            refits = self.refitter.held_out(exact, folds, runner, "so their rows' values are rough")
            found[0, high], found[-1, high] = [refit.scores[0] for refit in refits], np.nan
        return found

    @cached_property
    def _large(self) -> bool:
        return is_large(self.regression.design)

    def _at_nodes(
        self, reweighted: Reweighted, rule: Quadrature, eta: Predictors, loglik: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        weights = self.regression.design.weights
        ratios = -loglik if weights is None else -loglik * np.minimum(weights[rows], 1)
        return np.array(reweighted.from_nodes(rule, eta, loglik, ratios - log_mean(rule, ratios)))

    def _piece(self, reweighted: Reweighted, rows: np.ndarray) -> np.ndarray:
        blocks = [rows[block] for block in row_blocks(len(rows), len(self.values))]
        return np.hstack(on_threads(partial(self._block, reweighted), blocks, self._large))

    @np.errstate(all="ignore")
    def _block(self, reweighted: Reweighted, rows: np.ndarray) -> np.ndarray:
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
        return np.array([*reweighted.from_draws(self, rows, loglik, log_weights), k])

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


def warn_unreliable(labels: pd.Index, k: np.ndarray, good_k: float, remedy: str) -> None:
    """Name the rows, worst first, whose Pareto k is too high."""
    if len(high := np.flatnonzero(k > good_k)):
        warn_of(
            f"The leave-one-out estimate is unreliable for {named_rows(labels[high[np.argsort(-k[high])]])} (Pareto k "
            f"above {good_k:.2f}, up to {k[high].max():.2f}), on which the fit leans heavily. " + remedy,
            FitWarning,
        )


def _relative_efficiency(regression: Regression, draws: Draws) -> float:
    """The mean effective sample size per draw, as ``az.loo`` takes it from the fit's posterior group."""
    if len(draws.values) == 1:
        return 1.0
    sizes = ess_of_mean(regression.report(draws.values))
    return float(sizes.mean() / draws.values[..., 0].size)
