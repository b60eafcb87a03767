"""From a regression to draws: check the request, and hand it to a method and a backend that can run here."""

import sys
from dataclasses import replace
from functools import cache, partial

import numpy as np

from unitreg.errors import BackendWarning, ModelError, checked_seed, require_choice, require_count, warn
from unitreg.inference.outcomes import Draws
from unitreg.inference.samplers.prior_draws import draw_prior
from unitreg.progress import Progress
from unitreg.regression import Regression
from unitreg.threads import one_blas_thread

MOST_NUMBERS = 500_000_000
"""The most chains × draws × parameters that one fit may hold: 4 GB."""

MOST_DRAWS, MOST_CHAINS = 10_000_000, 256
BACKENDS = ("native", "pymc")


def sample(
    regression: Regression,
    *,
    draws: int = 1000,
    chains: int = 4,
    seed: int | np.random.Generator | None = None,
    progress: bool = True,
    method: str = "nuts",
    backend: str = "native",
    exact: bool = False,
) -> Draws:
    """Draws from the posterior. Problems with convergence are recorded in the result, not warned of."""
    require_choice("method", method, ("nuts", "laplace"))
    require_choice("backend", backend, BACKENDS)
    require_choice("value of exact", exact, (True, False))
    (draws, chains), seed = checked_size(regression, draws, chains), checked_seed(seed)
    from unitreg.inference.geometry.coordinates import Geometry
    from unitreg.inference.geometry.log_posterior import LogPosterior
    from unitreg.inference.geometry.whitened import straightened
    from unitreg.inference.problem import Problem
    from unitreg.inference.samplers.approximation import sample_quickly
    from unitreg.inference.samplers.laplace import sample_laplace
    from unitreg.inference.samplers.nutpie_bridge import InterfaceChanged
    from unitreg.inference.samplers.nuts import sample_nuts

    obstacle = _obstacle_to_machine_code()
    native = backend == "native" and not obstacle
    with one_blas_thread(), Progress(progress, "Finding the mode") as shown:
        geometry = Geometry.of(LogPosterior(Problem(regression)), native)
        sampler = sample_laplace if method == "laplace" else sample_nuts
        run = partial(sampler, draws=draws, chains=chains, seed=seed, progress=shown)
        if method == "laplace" and not native:
            return replace(run(straightened(geometry, native)), backend=backend, exact=exact)
        reason = obstacle
        if native:
            try:
                return (
                    replace(run(straightened(geometry, native)), exact=True) if exact else sample_quickly(run, geometry)
                )
            except InterfaceChanged as error:
                reason = str(error)
        if backend == "native":
            warn(f"Sampling through PyMC, which is slower, because {reason}.", BackendWarning)
        from unitreg.pymc_model.sampling import sample_pymc

        geometry = straightened(geometry, native=False).geometry
        return replace(sample_pymc(geometry, draws, chains, seed, shown, jit=not obstacle), exact=exact)


def sample_prior(regression: Regression, draws: int, seed: int) -> np.ndarray:
    """Flat vectors, (draws, size), each of which gives a valid distribution on every fitted row."""
    draws, _ = checked_size(regression, draws, 1, fewest=1)
    for label, placed in regression.priors.items():
        if placed.prior.name in ("Flat", "HalfFlat"):
            raise ModelError(f"The prior on {label} is improper, so it cannot be sampled. Give it a proper one.")
    if not regression.truncated:
        return draw_prior(regression, draws, seed)
    # Rejection from a prior truncated to η > 0 is hopeless, so this samples with the rows weighted to nothing.
    weightless = replace(regression, design=replace(regression.design, weights=np.full(len(regression.design), 1e-40)))
    run = sample(weightless, draws=max(draws, 1000), seed=seed, progress=False)
    if run.problems:
        raise ModelError(f"The prior, truncated to positive predictors, could not be sampled. {run.problems[0]}")
    every = run.values.reshape(-1, regression.layout.size)
    return every[:: len(every) // draws][:draws]


def checked_size(regression: Regression, draws: int, chains: int, fewest: int = 10) -> tuple[int, int]:
    draws = require_count("draws", draws, fewest, MOST_DRAWS)
    chains = require_count("chains", chains, 1, MOST_CHAINS)
    if chains * draws > MOST_DRAWS or chains * draws * regression.layout.size > MOST_NUMBERS:
        raise ModelError(
            f"{chains * draws:,} draws of {regression.layout.size:,} parameters are more than a fit may hold "
            f"({MOST_DRAWS:,} draws, and {MOST_NUMBERS:,} numbers). Take fewer draws or chains."
        )
    return draws, chains


@cache
def _obstacle_to_machine_code() -> str | None:
    try:
        from llvmlite.binding import check_jit_execution

        check_jit_execution()
    except (ImportError, OSError) as error:
        # numba cannot load either. Libraries that can do without it expect an ImportError, and would get this error.
        sys.modules.setdefault("numba", None)  # type: ignore[arg-type]
        return f"this process cannot run machine code that it makes ({str(error).split('.')[0].split('] ')[-1]})"
    return None
