"""NUTS on our own machine code, in the whitened coordinates."""

from collections.abc import Callable

import numpy as np

from unitreg.compiler.machine.tape import Compiled
from unitreg.errors import ModelError
from unitreg.inference.geometry.mode import TOO_NARROW
from unitreg.inference.geometry.whitened import Whitened
from unitreg.inference.outcomes import Draws
from unitreg.inference.samplers.diagnostics import assess
from unitreg.inference.samplers.nutpie_bridge import run_nuts
from unitreg.inference.samplers.retries import Tuning, with_retries
from unitreg.progress import Progress

# On a normal density in few dimensions, steps of about 1 give as many effective draws in 3 steps as the usual
# acceptance rate gives in 6. With more dimensions too many such steps are refused.
_FEW_DIMENSIONS, _LONG_STEPS, _USUAL_STEPS = 16, Tuning(80, 0.55, 1), Tuning(100, 0.8, 1)
_CAREFUL = (
    Tuning(250, 0.9, 1),
    Tuning(500, 0.96, 2),
    Tuning(1000, 0.99, 3),
    Tuning(1000, 0.998, 4),
    Tuning(1500, 0.9997, 4),
)
_STEEPEST = 1e150


def sample_nuts(whitened: Whitened, draws: int, chains: int, seed: int, progress: Progress) -> Draws:
    problem, layout = whitened.problem, whitened.layout
    coordinates: np.ndarray | None = None  # the global ones of the run before, which whiten the next

    def run(tuning: Tuning, run_seed: int) -> Draws:
        nonlocal whitened, coordinates
        if coordinates is not None:
            moved = Whitened(whitened.geometry.rewhitened(coordinates))
            whitened = (
                moved if np.isfinite(_height(moved.tape.gradient(logp=True), np.zeros(layout.size))) else whitened
            )
        tape, start = whitened.tape, _starts(whitened.tape.gradient(logp=True))
        functions = tape.gradient(), tape.values(whitened.x, tape.inputs[: layout.n_global])
        results, every = run_nuts(*functions, start, tuning, draws, chains, run_seed, progress)
        kept, stats = results[:, :: tuning.thin], {name: stat[:, :: tuning.thin] for name, stat in every.items()}
        stats["diverging"] = every["diverging"].reshape(chains, draws, -1).any(axis=-1)
        values, coordinates = (
            problem.raw(kept[..., : layout.size]),
            kept[..., layout.size :].reshape(-1, layout.n_global),
        )
        return Draws(values, stats, *assess(problem.regression, values, stats), "nuts", seed)

    return with_retries(run, _tunings(whitened), problem.regression, draws, chains, seed, progress)


def _tunings(whitened: Whitened) -> tuple[Tuning, ...]:
    if whitened.geometry.vertex:  # if it fails, the other map starts afresh
        return (_CAREFUL[0], *_CAREFUL)
    if whitened.layout.terms or whitened.geometry.near_bound:
        return _CAREFUL
    skew = np.abs(whitened.falls(3.0) / (3.0**2 / 2) - 1).max(initial=0)
    if skew > 0.5:
        return _CAREFUL
    return (_LONG_STEPS if skew < 0.2 and whitened.layout.size <= _FEW_DIMENSIONS else _USUAL_STEPS, *_CAREFUL)


def _starts(gradient: Compiled) -> Callable[[int], np.ndarray]:
    """Points spread wider than the posterior, but not so far up a steep side that the first steps all diverge.

    Each is checked, because a chain that finds no start makes nutpie free the model under the other chains.
    """

    centre = np.zeros(gradient.size)
    least = _height(gradient, centre) - 20 - 3 * gradient.size
    if not np.isfinite(least):
        raise ModelError(f"The sampler found no point with a finite density and gradient. {TOO_NARROW}")

    def start(seed: int) -> np.ndarray:
        points = np.random.default_rng(seed).uniform(-2, 2, gradient.size) * 0.7 ** np.arange(12)[:, None]
        return next((z for z in points if _height(gradient, z) > least), centre)

    return start


def _height(gradient: Compiled, z: np.ndarray) -> float:
    """The log density, or -inf where nutpie could not start."""
    found = gradient(z[None])[0]
    return found[0] if (np.abs(found) < _STEEPEST).all() else -np.inf
