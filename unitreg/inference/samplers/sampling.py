"""From a regression to draws: check the request, find the geometry, and hand over to a method."""

from typing import Any

from unitreg.errors import ModelError, checked_seed, require_choice, require_count
from unitreg.inference.outcomes import Draws
from unitreg.progress import Progress
from unitreg.regression import Regression
from unitreg.threads import one_blas_thread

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
