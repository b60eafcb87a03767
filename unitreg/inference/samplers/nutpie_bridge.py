"""nutpie's NUTS on our own machine code. This file holds every use of nutpie's private interface.

nutpie has no public route for a C function, and its conversion to ArviZ takes longer than a small fit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from unitreg.compiler.machine import Compiled, driver
from unitreg.errors import ModelError
from unitreg.progress import Progress
from unitreg.threads import cores

_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Run:
    results: np.ndarray  # (chain, draw, results)
    stats: dict[str, np.ndarray]


def run_nuts(
    gradient: Compiled,
    results: Compiled,
    start: Callable[[int], np.ndarray],
    *,
    chains: int,
    tune: int,
    draws: int,
    target_accept: float,
    seed: int,
    progress: Progress,
) -> Run:
    """Sample the density of `gradient`, and keep `results` of each draw."""
    import pyarrow
    from nutpie import _lib

    # When a chain finds no start, nutpie frees the model under the other chains, and the process can crash.
    if not np.isfinite(gradient(np.array([start(number) for number in range(2)]))).all(axis=1).any():
        raise ModelError(
            "The sampler found no point with a finite density and gradient. "
            "Check the priors, and whether the family suits the response."
        )
    sizes: dict[str, int] = {}
    model = _lib.PyMcModel(
        _lib.LogpFunc(driver.density_function(), gradient.calls.ctypes.data, gradient),
        _lib.ExpandFunc(results.size, results.count, driver.values_function(), results.calls.ctypes.data, results),
        _lib.PyVariable.new_variables(["results"], ["float64"], [[results.count]], sizes, {}),
        gradient.size,
        sizes,
        {},
        start,
        None,
    )
    settings = _lib.PyNutsSettings.Diag(seed)
    settings.update({"num_chains": chains, "num_tune": tune, "num_draws": draws, "target_accept": target_accept})

    def report(states: Any) -> None:
        progress.done = sum(state.finished_draws for state in states)

    sampler = _lib.PySampler.from_pymc(
        settings,
        min(chains, cores()),
        model,
        _lib.ProgressType.none(),
        report if progress.enabled else None,
        int(1000 * _POLL_SECONDS),
        _lib.PyStorage.arrow(),
    )
    _wait(sampler)
    kept, stats = sampler.take_results().get_arrow_trace()

    def stacked(batches: Any, name: str) -> np.ndarray:
        columns = (pyarrow.array(batch.column(name))[tune:] for batch in batches)
        return np.stack([(c.flatten() if name == "results" else c).to_numpy(zero_copy_only=False) for c in columns])

    values = stacked(kept, "results").reshape(chains, draws, results.count)
    return Run(values, {ours: stacked(stats, theirs) for ours, theirs in _STATS.items()})


def _wait(sampler: Any) -> None:
    try:
        sampler.wait(None)
    except BaseException:  # Ctrl-C, or any other signal's exception: stop every chain, and return nothing half-done
        sampler.abort()
        raise
