"""Fit a model again, to part of its observations or to other responses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from unitreg.errors import ModelError
from unitreg.inference import Draws, Optimum, maximise
from unitreg.parallel import Runner
from unitreg.predictions.blocks import recoded
from unitreg.predictions.observed import row_weights
from unitreg.regression import Regression
from unitreg.sampling import sample
from unitreg.terms.blocks import GroupTerm
from unitreg.validation.reporting import warn_unconverged

_CELLS_A_TASK = 50_000

type Score = Callable[[Regression, np.ndarray, np.ndarray], np.ndarray]
"""A number for each of some rows of a regression, from values (draws, size)."""


class Fold(NamedTuple):
    number: int  # picks the refit's seed
    rows: np.ndarray
    amounts: np.ndarray | float  # of weight, held out of each row

    @classmethod
    def of_row(cls, row: int) -> "Fold":
        """One observation of `row`."""
        return cls(row, np.array([row]), 1.0)


class Refit(NamedTuple):
    """Draws or an estimate, to be evaluated on `regression`, which has all the rows."""

    regression: Regression
    values: np.ndarray  # (draws, size), with one draw for maximum likelihood
    converged: bool
    aliased: tuple[str, ...]  # the coefficients that only the held-out rows determine


class HeldOut(NamedTuple):
    scores: np.ndarray
    converged: bool
    aliased: tuple[str, ...]


@dataclass(frozen=True)
class Refitter:
    """A regression and the way in which it was fitted. Small enough to send to a worker."""

    regression: Regression
    method: str  # "mle", "nuts" or "laplace"
    chains: int = 0
    draws: int = 0
    seed: int = 0
    backend: str = "native"
    exact: bool = False

    @classmethod
    def of(cls, regression: Regression, outcome: Draws | Optimum) -> "Refitter":
        if isinstance(outcome, Optimum):
            return cls(regression, "mle")
        method, backend = ("nuts", "native") if outcome.method == "external" else (outcome.method, outcome.backend)
        chains, draws, _ = outcome.values.shape
        return cls(regression, method, chains, draws, outcome.seed, backend, outcome.exact)

    def sample(self, regression: Regression, seed: int) -> Draws:
        """Every Bayesian refit's draws come from here."""
        run = partial(sample, regression, draws=self.draws, chains=self.chains, seed=seed, progress=False)
        run = partial(run, backend=self.backend, exact=self.exact)
        try:
            return run(method=self.method)
        except ModelError:
            if self.method == "nuts":
                raise
            return run()  # the Laplace approximation can suit all the rows and not some of them

    def estimate(self, regression: Regression, number: int) -> tuple[np.ndarray, bool]:
        """Values (draws, size) for `regression`, and whether they can be trusted. `number` picks the seed."""
        seed = int(np.random.default_rng([self.seed, number]).integers(2**63))
        outcome = maximise(regression) if self.method == "mle" else self.sample(regression, seed)
        return outcome.values.reshape(-1, regression.layout.size), not outcome.problems

    def without(self, fold: Fold) -> Refit:
        whole, design = self.regression, self.regression.design
        weights = row_weights(design).copy()
        weights[fold.rows] = np.maximum(weights[fold.rows] - fold.amounts, 0)
        kept = np.flatnonzero(weights)
        weighted = replace(whole, design=replace(design, weights=weights))
        training = (whole if design.weights is None else weighted).take(kept)
        aliased = tuple(label for label in training.aliased if label not in whole.aliased)
        if self.method == "mle" and aliased:
            return Refit(whole, np.full((1, whole.layout.size), np.nan), True, aliased)
        if self.method != "mle" and whole.likelihood.link.positive:
            # Importance sampling removes a row's response, but its covariates still bound the coefficients
            # and enter the intercept's prior. A weight of zero gives that same posterior.
            training = weighted
        values, converged = self.estimate(training, fold.number)
        held = with_new_levels(whole, lambda term: ~np.isin(term.codes, term.codes[kept]))
        return Refit(held, values, converged, aliased)

    def held_out(self, score: Score, folds: Sequence[Fold], runner: Runner, consequence: str) -> list[HeldOut]:
        """`score` of each fold's rows under the refit without them. Warns, with `consequence`, of those that fail."""
        # Small maxima are too quick to be tasks of their own.
        step = max(_CELLS_A_TASK // (len(self.regression.design) + 1000), 1) if self.method == "mle" else 1
        batches = [folds[start : start + step] for start in range(0, len(folds), step)]
        found = [
            one for batch in runner.map(partial(self._score, score), batches, "Refitting", "fits") for one in batch
        ]
        warn_unconverged(sum(not one.converged for one in found), len(folds), consequence)
        return found

    def _score(self, score: Score, folds: Sequence[Fold]) -> list[HeldOut]:
        return [
            HeldOut(score(refit.regression, refit.values, fold.rows), refit.converged, refit.aliased)
            for fold, refit in zip(folds, map(self.without, folds), strict=True)
        ]


def with_new_levels(regression: Regression, unseen: Callable[[GroupTerm], np.ndarray]) -> Regression:
    """Recode the rows that `unseen` marks in each group term as levels that the fit has not seen."""
    blocks = recoded(regression.design.blocks, lambda term: term.codes + len(term.levels) * unseen(term))
    return replace(regression, design=replace(regression.design, blocks=blocks))
