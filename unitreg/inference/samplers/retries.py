"""Run a sampler again, with more warm-up and smaller steps, for as long as the diagnostics call for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unitreg.errors import ModelError
from unitreg.inference.geometry.mode import TOO_NARROW
from unitreg.inference.outcomes import Draws
from unitreg.inference.samplers.diagnostics import LEAST_ESS, MOST_R_HAT
from unitreg.progress import Progress
from unitreg.regression import Regression

_HOPELESS_STEPS = 400  # per draw on average; more care would take long and not help
_MOST_WORK = 5e10  # rows times gradients in one run, a minute or two; the next would take several times that
_FULL_RUN = 1000  # fewer draws than this fail the checks by chance, which is no reason to run again


class Tuning(NamedTuple):
    tune: int
    target_accept: float
    thin: int
    longest_step: float = 1.12  # an orbit takes 2π, and steps of π would only flip the signs
    time: float | None = None  # after which a trajectory ends, if it is not to go on until it turns back


def with_retries(
    run: Callable[[Tuning, int], Draws],
    tunings: Sequence[Tuning],
    regression: Regression,
    draws: int,
    chains: int,
    seed: int,
    progress: Progress,
) -> Draws:
    """The last of the runs, with what was wrong with those before it. `run` takes a tuning and a seed."""
    failures: list[str] = []
    for attempt, tuning in enumerate(tunings):
        stage = f"Sampling again with smaller steps (run {attempt + 1}; {failures[-1]})" if attempt else "Sampling"
        progress.begin(stage, chains * (tuning.tune + draws * tuning.thin), "draws")
        found = run(tuning, int(np.random.SeedSequence([seed, attempt]).generate_state(1)[0]))
        divergences, steps = int(found.stats["diverging"].sum()), float(found.stats["n_steps"].mean())
        # A chain that stands still, or diverges at most steps, has explored nothing.
        finite = np.isfinite(found.values).all()
        stuck = not finite or 2 * divergences > chains * draws or not _moved(found.values)
        too_short_to_tell = chains * draws < _FULL_RUN and not divergences
        if too_short_to_tell and np.nanmin(found.diagnostics["ess_bulk"], initial=LEAST_ESS) >= 0.05 * chains * draws:
            break
        work = steps * chains * draws * tuning.thin * len(regression.design)
        if not finite or (stuck and attempt > 1) or not found.problems:
            break
        if steps > _HOPELESS_STEPS or (attempt and work > _MOST_WORK):
            break
        failures.append(_failure(found, divergences))
    cause = f"The sampler could not move through this posterior. {TOO_NARROW}"
    if not finite or not np.ptp(found.values, axis=(0, 1)).all():
        raise ModelError(cause)
    return replace(found, problems=(cause,) * stuck + found.problems, retries=tuple(failures[:attempt]))


def thinned(stats: Mapping[str, np.ndarray], thin: int) -> dict[str, np.ndarray]:
    """The stats (chain, draw) of every `thin`-th draw, which has diverged if any of its run has."""
    kept = {name: stat[:, ::thin] for name, stat in stats.items()}
    return kept | {"diverging": stats["diverging"].reshape(*kept["diverging"].shape, thin).any(axis=-1)}


def _moved(values: np.ndarray) -> bool:
    """Whether the typical parameter varies within the chains by more than a sliver of its range between them."""
    within, between = np.ptp(values, axis=1).max(axis=0), np.ptp(values, axis=(0, 1))
    return bool(np.mean(within > 1e-3 * between) > 0.5 and within.all())


def _failure(found: Draws, divergences: int) -> str:
    if divergences:
        return f"{divergences:,} of the draws diverged"
    if (found.diagnostics["r_hat"] > MOST_R_HAT).any():
        return f"R-hat was {np.nanmax(found.diagnostics['r_hat']):.3f}"
    return "the chains mixed too slowly"
