"""Fit a model again, to part of its observations or to other responses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from unitreg import inference
from unitreg.errors import ModelError
from unitreg.predictions.blocks import recoded
from unitreg.predictions.observed import row_weights
from unitreg.regression import Regression
from unitreg.terms.blocks import GroupTerm


@dataclass(frozen=True)
class Refit:
    """Draws or an estimate, to be evaluated on `regression`, which has all the rows."""

    regression: Regression
    values: np.ndarray  # (draws, size), with one draw for maximum likelihood
    converged: bool
    aliased: tuple[str, ...]  # the coefficients that only the held-out rows determine


@dataclass(frozen=True)
class Refitter:
    """A regression and the way in which it was fitted. Small enough to send to a worker."""

    regression: Regression
    method: str  # "mle", "nuts" or "laplace"
    chains: int = 0
    draws: int = 0
    seed: int = 0

    @classmethod
    def of(cls, fit: Any) -> "Refitter":
        if not is_bayesian(fit):
            return cls(fit.regression, "mle")
        chains, draws, _ = fit.draws.values.shape
        return cls(fit.regression, fit.draws.method, chains, draws, fit.draws.seed)

    def estimate(self, regression: Regression, number: int) -> tuple[np.ndarray, bool]:
        """Values (draws, size) for `regression`, and whether they can be trusted. `number` picks the seed."""
        if self.method == "mle":
            optimum = inference.maximise(regression)
            return optimum.values[None], not optimum.problems
        seed = int(np.random.default_rng([self.seed, number]).integers(2**63))
        sample = partial(inference.sample, regression, draws=self.draws, chains=self.chains, seed=seed, progress=False)
        try:
            draws = sample(method=self.method)
        except ModelError:
            if self.method == "nuts":
                raise
            draws = sample()  # the Laplace approximation can suit all the rows and not some of them
        return draws.values.reshape(-1, regression.layout.size), not draws.problems

    def without(self, rows: np.ndarray, amounts: np.ndarray | float, number: int) -> Refit:
        """Refit with `amounts` taken from the weights of `rows`."""
        whole, design = self.regression, self.regression.design
        weights = row_weights(design).copy()
        weights[rows] = np.maximum(weights[rows] - amounts, 0)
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
        values, converged = self.estimate(training, number)
        held = with_new_levels(whole, lambda term: ~np.isin(term.codes, term.codes[kept]))
        return Refit(held, values, converged, aliased)

    def without_row(self, row: int) -> Refit:
        """Refit without one observation of `row`."""
        return self.without(np.array([row]), 1.0, row)


def with_new_levels(regression: Regression, unseen: Callable[[GroupTerm], np.ndarray]) -> Regression:
    """Recode the rows that `unseen` marks in each group term as levels that the fit has not seen."""
    blocks = recoded(regression.design.blocks, lambda term: term.codes + len(term.levels) * unseen(term))
    return replace(regression, design=replace(regression.design, blocks=blocks))


def is_bayesian(fit: Any) -> bool:
    return hasattr(fit, "draws")
