"""From a regression to draws: check the request, find the geometry, and hand over to a method."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from unitreg.errors import ModelError, require_choice, require_count
from unitreg.inference.outcomes import Draws
from unitreg.progress import Progress
from unitreg.regression import Regression

MOST_NUMBERS = 500_000_000
"""The most chains × draws × parameters that one fit may hold: 4 GB."""

MOST_DRAWS, MOST_CHAINS = 10_000_000, 256


def sample(
    regression: Regression,
    *,
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
    progress: bool = True,
    method: str = "nuts",
) -> Draws:
    """Draws from the posterior. Problems with convergence are recorded in the result, not warned of."""
    require_choice("method", method, ("nuts", "laplace"))
    draws, chains = checked_size(regression, draws, chains)
    seed = checked_seed(seed)
    from unitreg.inference.geometry.coordinates import Geometry
    from unitreg.inference.geometry.whitened import whiten
    from unitreg.inference.optimise.mode import LogPosterior
    from unitreg.inference.problem import Problem
    from unitreg.inference.samplers.laplace import sample_laplace
    from unitreg.inference.samplers.nuts import sample_nuts

    with one_blas_thread(), Progress(progress, "Finding the mode") as shown:
        whitened = whiten(Geometry.of(LogPosterior(Problem(regression))))
        return (sample_nuts if method == "nuts" else sample_laplace)(whitened, draws, chains, seed, shown)


def checked_size(regression: Regression, draws: Any, chains: Any, fewest: int = 10) -> tuple[int, int]:
    draws = require_count("draws", draws, fewest, MOST_DRAWS)
    chains = require_count("chains", chains, 1, MOST_CHAINS)
    if chains * draws > MOST_DRAWS or chains * draws * regression.layout.size > MOST_NUMBERS:
        raise ModelError(
            f"{chains * draws:,} draws of {regression.layout.size:,} parameters are more than a fit may hold "
            f"({MOST_DRAWS:,} draws, and {MOST_NUMBERS:,} numbers). Take fewer draws or chains."
        )
    return draws, chains


def checked_seed(seed: Any) -> int:
    """The user's seed, or a fresh one that is recorded so that the run can be repeated."""
    if seed is None:
        return secrets.randbits(32)
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**32))
    return require_count("seed", seed, 0)


_limiters: list[Any] = []
_limiting = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads spin for a while after each call, on the cores that the chains need.

    The limit is the whole process's, so overlapping fits undo theirs in the reverse order of setting them.
    """
    with _limiting:
        _limiters.append(_thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _limiting:
            _limiters.pop().restore_original_limits()


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
