"""nutpie's NUTS on our own machine code. This file holds every use of nutpie's private interface.

nutpie has no public route for a C function, and its conversion to ArviZ takes longer than a small fit.
"""

import importlib.util
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import PathFinder
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from unitreg.compiler.machine import driver
from unitreg.compiler.machine.tape import Compiled
from unitreg.inference.samplers.retries import Tuning
from unitreg.progress import Progress
from unitreg.threads import cores

if TYPE_CHECKING:
    import pyarrow
    from nutpie._lib import PyChainProgress, PySampler

STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}
"""nutpie's names for the stats that a fit keeps, by ArviZ's."""

_POLL_MILLISECONDS = 100
_importing = threading.Lock()


class InterfaceChanged(Exception):
    """nutpie is missing, or its private interface is not the one that this file was written for."""


def run_nuts(
    gradient: Compiled,
    results: Compiled,
    start: Callable[[int], np.ndarray],
    tuning: Tuning,
    draws: int,
    chains: int,
    seed: int,
    progress: Progress,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Sample the density of `gradient`. Returns the `results` (chain, draw, results) and the stats, not yet thinned."""

    def report(states: "Sequence[PyChainProgress]") -> None:
        progress.done = sum(state.finished_draws for state in states)

    try:
        _lib = _extension()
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
        settings, lengths = _lib.PyNutsSettings.Diag(seed), {"num_tune": tuning.tune, "num_draws": draws * tuning.thin}
        settings.update({"num_chains": chains, "target_accept": tuning.target_accept, **lengths})
        # Each step follows a standard normal's orbit exactly, and only the departure from that needs short ones.
        options = settings.as_dict()["settings"] | {"trajectory_kind": "ExactNormal"}
        options["target_integration_time"] = tuning.time
        steps = options["adapt_options"]["step_size_settings"]["adapt_options"]
        steps["dual_average"]["max_step_size"] = tuning.longest_step
        settings.update_settings(options)
        reporting = _lib.ProgressType.none(), report if progress.enabled else None, _POLL_MILLISECONDS
        sampler = _lib.PySampler.from_pymc(settings, min(chains, cores()), model, *reporting, _lib.PyStorage.arrow())
        _wait(sampler)
        kept, stats = sampler.take_results().get_arrow_trace()
        values = _stacked(kept, "results", tuning.tune).reshape(chains, -1, results.count)
        return values, {ours: _stacked(stats, theirs, tuning.tune) for ours, theirs in STATS.items()}
    except (ImportError, AttributeError, TypeError, KeyError, ValueError) as error:
        raise InterfaceChanged(f"nutpie's sampler cannot be used ({error})") from error


def _extension() -> ModuleType:
    """`nutpie._lib` alone. Its package would import ArviZ, matplotlib and numba, which takes longer than most fits."""
    name = "nutpie._lib"
    with _importing:
        if name not in sys.modules:
            package = importlib.util.find_spec("nutpie")
            spec = package and PathFinder.find_spec(name, package.submodule_search_locations)
            if not (spec and spec.loader):
                raise ImportError(f"no module named {name}")
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            sys.modules[name] = module
    return sys.modules[name]


def _wait(sampler: "PySampler") -> None:
    try:
        sampler.wait(None)
    except BaseException:  # Ctrl-C, or any other signal's exception: stop every chain, and return nothing half-done
        sampler.abort()
        raise


def _stacked(batches: "Sequence[pyarrow.RecordBatch]", name: str, tune: int) -> np.ndarray:
    import pyarrow

    columns = (pyarrow.array(batch.column(name))[tune:] for batch in batches)
    return np.stack([(c.flatten() if name == "results" else c).to_numpy(zero_copy_only=False) for c in columns])
