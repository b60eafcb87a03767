"""What sampling and maximising hand to the results layer. `values` are flat vectors of a `Layout`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Draws:
    """Draws from a posterior, and how far they can be trusted."""

    values: np.ndarray  # (chain, draw, layout.size)
    stats: Mapping[str, np.ndarray]  # (chain, draw) each, under ArviZ's names for sample_stats
    diagnostics: Mapping[str, np.ndarray]  # ess_bulk, ess_tail and r_hat, for each of layout.reported
    problems: tuple[str, ...]  # in plain words; none if the run converged
    method: str  # "nuts", "laplace", or "external" for draws that the user made
    seed: int  # reproduces the run; below 2**63
    pareto_k: float | None = None  # of the Laplace method's importance ratios
    retries: tuple[str, ...] = ()  # what was wrong with each earlier run, which was discarded
    backend: str = "native"  # or "pymc"
    exact: bool = False  # whether the user ruled out approximations, for refits and predictions too
    polynomial_error: float | None = None  # where one stood in for the rows: the spread of its error in the log density


@dataclass(frozen=True)
class Optimum:
    """A likelihood's maximum, or the point at which the search for one ended."""

    values: np.ndarray  # (layout.size,); an entry at a boundary is far enough out to stand for its limit
    # A square root of the inverse observed information, (layout.size, k): the covariance is root @ root.T.
    # Directions that run to a limit are held. Rows constrained by η > 0 are NaN, as all are if the search failed.
    root: np.ndarray
    loglik: float  # in the response's units
    # The entries that have no standard error, with the reason in plain words.
    boundaries: Mapping[int, str] = field(default_factory=dict)
    # Of those, the ones that run to a limit, with that limit on the link scale: inf or -inf.
    limits: Mapping[int, float] = field(default_factory=dict)
    problems: tuple[str, ...] = ()  # none unless the search failed

    @property
    def standard_errors(self) -> np.ndarray:
        errors = np.linalg.norm(self.root, axis=1)
        errors[list(self.boundaries)] = np.nan
        return errors
