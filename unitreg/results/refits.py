"""Fit a model again, to part of its observations or to other responses."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from unitreg import inference
from unitreg.design import Block
from unitreg.errors import ConvergenceWarning, ModelError, UnitregWarning, require_count, warn
from unitreg.inference.progress import bar
from unitreg.parallel import run_tasks
from unitreg.regression import Regression
from unitreg.results.blocks import pointwise, row_blocks

_SUBSAMPLE_SEED = 315  # ArviZ's; fixed, so that models are compared on the same rows
_model = ContextVar("model", default="")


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
        sample = partial(
            inference.sample, regression, draws=self.draws, chains=self.chains, seed=seed, progress=False
        )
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
        weights = np.ones(len(design.y)) if design.weights is None else design.weights.copy()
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
        blocks = {name: _with_unseen_levels(block, kept) for name, block in design.blocks.items()}
        return Refit(replace(whole, design=replace(design, blocks=blocks)), values, converged, aliased)

    def without_row(self, row: int) -> Refit:
        """Refit without one observation of `row`."""
        return self.without(np.array([row]), 1.0, row)


def _with_unseen_levels(block: Block, kept: np.ndarray) -> Block:
    """Recode the levels that have no row among `kept` as new ones, whose effects are drawn afresh."""
    groups = []
    for term in block.groups:
        seen = np.isin(term.codes, term.codes[kept])
        groups.append(replace(term, codes=np.where(seen, term.codes, term.codes + len(term.levels))))
    return replace(block, groups=tuple(groups))


def is_bayesian(fit: Any) -> bool:
    return hasattr(fit, "draws")


@np.errstate(divide="ignore", invalid="ignore")
def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Over the first axis. SciPy's checks its input at several times the cost of the sum."""
    top = np.nan_to_num(values.max(axis=0), neginf=0.0)
    return top + np.log(np.exp(values - top).sum(axis=0))


def log_predictive(regression: Regression, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The log of each row's likelihood averaged over `values`. A draw that has no density gives it zero."""
    result = np.empty(len(rows))
    for block in row_blocks(len(rows), len(values)):
        loglik = pointwise(regression, values, rows[block])
        result[block] = log_sum_exp(np.where(np.isnan(loglik), -np.inf, loglik))
    return result - np.log(len(values))


def subsample_rows(n_rows: int, subsample: int | None) -> np.ndarray:
    """The positions of `subsample` rows chosen at random, or of all rows."""
    if subsample is None or require_count("subsample", subsample, 2) >= n_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(_SUBSAMPLE_SEED).choice(n_rows, subsample, replace=False))


def gather(
    function: Callable[[Any], Any],
    tasks: Sequence[Any],
    progress: bool,
    size: Callable[[Any], int] = lambda task: 1,
    counting: tuple[str, str] = ("Refitting", "fits"),
    **where: Any,
) -> list[Any]:
    """Each task's result, in order. `size` is its share of the progress bar; `where` is for `run_tasks`."""
    found = {}
    with bar(sum(map(size, tasks)), counting[0], progress, counting[1]) as shown:
        for position, result in run_tasks(function, tasks, **where):
            found[position] = result
            shown.update(size(tasks[position]))
    return [found[position] for position in range(len(tasks))]


@contextmanager
def naming(model: Any) -> Iterator[None]:
    """Have `warn_of` say which of several models it is about."""
    token = _model.set(f"In {model!r}: ")
    try:
        yield
    finally:
        _model.reset(token)


def warn_of(message: str, category: type[UnitregWarning]) -> None:
    warn(_model.get() + message, category)


def warn_unconverged(failures: int, total: int, consequence: str) -> None:
    if failures:
        warn_of(f"{failures:,} of {total:,} refits did not converge, {consequence}.", ConvergenceWarning)
