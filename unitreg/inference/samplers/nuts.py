"""NUTS on our own machine code, in the whitened coordinates."""

from collections.abc import Callable

import numpy as np

from unitreg.compiler.machine import driver
from unitreg.compiler.machine.tape import Compiled
from unitreg.errors import ModelError
from unitreg.inference.geometry.mode import TOO_NARROW
from unitreg.inference.geometry.whitened import Whitened
from unitreg.inference.outcomes import Draws
from unitreg.inference.samplers.approximation import checked_error
from unitreg.inference.samplers.diagnostics import assess
from unitreg.inference.samplers.nutpie_bridge import run_nuts
from unitreg.inference.samplers.retries import Tuning, thinned, with_retries
from unitreg.progress import Progress

# A draw comes from the far half of a trajectory, and on a normal density is independent a quarter of an orbit away.
# Three long steps reach that. Seven short ones go a little further, and are safe on the skewed density of a few rows.
_BRIEF, _STEADY = Tuning(80, 0.8, 1, time=2.9), Tuning(80, 0.85, 1, longest_step=0.6, time=4.3)
_CAREFUL = (
    Tuning(250, 0.9, 1),
    Tuning(500, 0.96, 2),
    Tuning(1000, 0.99, 3),
    Tuning(1000, 0.998, 4),
    Tuning(1500, 0.9997, 4),
    Tuning(2000, 0.99997, 4),
)
_MANY_ROWS, _PROBES, _STEEP = 500, 64, 3.0  # the last is a fall of the log density, over a normal's


def sample_nuts(whitened: Whitened, draws: int, chains: int, seed: int, progress: Progress) -> Draws:
    problem, layout = whitened.problem, whitened.layout
    coordinates: np.ndarray | None = None  # the global ones of the run before, which whiten the next

    def run(tuning: Tuning, run_seed: int) -> Draws:
        nonlocal whitened, coordinates
        if coordinates is not None:
            moved = Whitened(whitened.geometry.rewhitened(coordinates), polynomial=whitened.polynomial)
            if np.isfinite(_height(moved.gradient, np.zeros(layout.size))):
                whitened = moved
        tape, start = whitened.tape, _starts(whitened.gradient)
        functions = tape.gradient(), tape.values(whitened.x, tape.inputs[: layout.n_global])
        results, every = run_nuts(*functions, start, tuning, draws, chains, run_seed, progress)
        kept, stats = np.ascontiguousarray(results[:, :: tuning.thin]), thinned(every, tuning.thin)
        values, coordinates = kept[..., : layout.size], kept[..., layout.size :].reshape(-1, layout.n_global)
        error = checked_error(whitened, values)
        values[..., : layout.n_global] = problem.raw(values[..., : layout.n_global])
        return Draws(values, stats, *assess(problem.regression, values, stats), "nuts", seed, polynomial_error=error)

    return with_retries(run, _tunings(whitened), problem.regression, draws, chains, seed, progress)


def _tunings(whitened: Whitened) -> tuple[Tuning, ...]:
    if whitened.geometry.vertex:  # if it fails, the other map starts afresh
        return (_CAREFUL[0], *_CAREFUL)
    if whitened.layout.terms:
        return _CAREFUL if whitened.geometry.near_bound else _tunings_for_terms(whitened)
    if whitened.polynomial:
        return (_BRIEF, *_CAREFUL)
    # How much further than a normal's the density falls, three standard deviations out.
    excess = whitened.falls(3.0) / (3.0**2 / 2) - 1
    steep, flat = excess.max(initial=0), -excess.min(initial=0)
    if steep > 1.5 or whitened.geometry.funnel or (whitened.geometry.near_bound and steep > 0.5):
        return _CAREFUL
    return (_STEADY if steep > 0.4 or flat > 0.5 else _BRIEF, *_CAREFUL)


def _tunings_for_terms(whitened: Whitened) -> tuple[Tuning, ...]:
    if any(len(term.effects) > 1 for term in whitened.layout.terms):
        # A level with a slope can press a row against a doubly exponential tail, as QLEP has.
        z = 2.5 * np.random.default_rng(0).standard_normal((_PROBES, whitened.layout.size))
        falls = whitened.heights(0 * z[:1]) - whitened.heights(z)
        if not np.quantile(falls / (np.vecdot(z, z) / 2), 0.9) < _STEEP:
            return (Tuning(500, 0.995, 1), *_CAREFUL[3:])
    # Few rows leave the spreads loose and far from normal, and take little time with any care.
    return (Tuning(300, 0.97, 2), *_CAREFUL[2:]) if whitened.problem.whole.rows < _MANY_ROWS else (_BRIEF, *_CAREFUL)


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
    return found[0] if (np.abs(found) < driver.STEEPEST).all() else -np.inf
