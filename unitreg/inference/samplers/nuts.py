"""NUTS in the whitened coordinates, run again with more care for as long as the diagnostics call for it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from unitreg.compiler.machine import Compiled, Tape
from unitreg.errors import ModelError
from unitreg.inference.geometry.whitened import Whitened
from unitreg.inference.optimise.mode import TOO_NARROW
from unitreg.inference.outcomes import Draws
from unitreg.inference.samplers.diagnostics import LEAST_ESS, MOST_R_HAT, diagnose, problems_of, slowest
from unitreg.inference.samplers.nutpie_bridge import run_nuts
from unitreg.progress import Progress
from unitreg.regression import Layout


class Effort(NamedTuple):
    tune: int
    target_accept: float
    thin: int


# On a normal density in few dimensions, steps of about 1 give as many effective draws in 3 steps as the usual
# acceptance rate gives in 6. With more dimensions too many such steps are refused.
_FEW_DIMENSIONS, _LONG_STEPS, _USUAL_STEPS = 16, Effort(80, 0.55, 1), Effort(100, 0.8, 1)
_LADDER = (
    Effort(250, 0.9, 1),
    Effort(500, 0.96, 2),
    Effort(1000, 0.99, 3),
    Effort(1000, 0.998, 4),
    Effort(1500, 0.9997, 4),
)
_HOPELESS_STEPS = 400  # per draw on average; more effort would take long and not help
_MOST_WORK = 5e10  # rows times gradients in one run, a minute or two; the next would take several times that
_FULL_RUN = 1000  # fewer draws than this fail the checks by chance, which is no reason to run again


def sample_nuts(whitened: Whitened, draws: int, chains: int, seed: int, progress: Progress) -> Draws:
    problem, layout = whitened.problem, whitened.layout
    efforts = _efforts(whitened)

    failures: list[str] = []
    for attempt, effort in enumerate(efforts):
        stage = f"Sampling again with smaller steps (run {attempt + 1}; {failures[-1]})" if attempt else "Sampling"
        progress.begin(stage, chains * (effort.tune + draws * effort.thin), "draws")
        run = run_nuts(
            whitened.tape.gradient(),
            whitened.tape.values([*whitened.point, *range(Tape.input, Tape.input + layout.n_global)]),
            partial(_dispersed_start, whitened.tape.values([], logp=True)),
            chains=chains,
            tune=effort.tune,
            draws=draws * effort.thin,
            target_accept=effort.target_accept,
            seed=int(np.random.SeedSequence([seed, attempt]).generate_state(1)[0]),
            progress=progress,
        )
        kept = run.results[:, :: effort.thin]
        values = problem.raw(kept[..., : layout.size])
        stats = {name: stat[:, :: effort.thin] for name, stat in run.stats.items()}
        stats["diverging"] = run.stats["diverging"].reshape(chains, draws, -1).any(axis=-1)
        effects = layout.n_global + slowest(values[..., layout.n_global :]) if layout.terms else np.arange(0)
        found = diagnose(np.concatenate([problem.regression.report(values), values[..., effects]], axis=-1))
        labels = [*layout.labels, *(_effect_label(layout, int(entry)) for entry in effects)]
        divergences = int(stats["diverging"].sum())
        problems = problems_of(labels, found, divergences)
        # A chain that stands still, or diverges at most steps, has explored nothing.
        stuck = not np.isfinite(values).all() or 2 * divergences > chains * draws or not _moved(values)
        too_short_to_tell = chains * draws < _FULL_RUN and not divergences
        if too_short_to_tell and np.nanmin(found["ess_bulk"], initial=LEAST_ESS) >= 0.05 * chains * draws:
            break
        work = float(run.stats["n_steps"].sum()) * problem.whole.rows
        if stuck and (attempt > 1 or not np.isfinite(values).all()):
            break
        if not problems or stats["n_steps"].mean() > _HOPELESS_STEPS or (attempt and work > _MOST_WORK):
            break
        failures.append(_failure(found, divergences))
        whitened = Whitened(whitened.geometry.rewhitened(kept[..., layout.size :].reshape(-1, layout.n_global)))
    if stuck:
        raise ModelError(f"The sampler could not move through this posterior. {TOO_NARROW}")
    diagnostics = {name: column[: len(layout.labels)] for name, column in found.items()}
    return Draws(values, stats, diagnostics, problems, "nuts", seed, retries=tuple(failures[:attempt]))


def _moved(values: np.ndarray) -> bool:
    """Whether the typical parameter varies within the chains by more than a sliver of its range between them."""
    within, between = np.ptp(values, axis=1).max(axis=0), np.ptp(values, axis=(0, 1))
    return bool(np.mean(within > 1e-3 * between) > 0.5 and within.all())


def _failure(found: dict[str, np.ndarray], divergences: int) -> str:
    if divergences:
        return f"{divergences:,} of the draws diverged"
    if (found["r_hat"] > MOST_R_HAT).any():
        return f"R-hat was {np.nanmax(found['r_hat']):.3f}"
    return "there were too few effective draws"


def _efforts(whitened: Whitened) -> tuple[Effort, ...]:
    if whitened.layout.terms or whitened.geometry.near_wall:
        return _LADDER
    skew = np.abs(whitened.falls(3.0) / (3.0**2 / 2) - 1).max(initial=0)
    if skew > 0.5:
        return _LADDER
    return (_LONG_STEPS if skew < 0.2 and whitened.layout.size <= _FEW_DIMENSIONS else _USUAL_STEPS, *_LADDER)


def _dispersed_start(log_density: Compiled, seed: int) -> np.ndarray:
    """A point spread wider than the posterior, but not so far up a steep side that the first steps all diverge."""
    z = np.random.default_rng(seed).uniform(-2, 2, log_density.size)
    floor = log_density(0 * z[None])[0, 0] - 20 - 3 * len(z)
    return next((point for point in z * 0.7 ** np.arange(12)[:, None] if log_density(point[None])[0, 0] > floor), 0 * z)


def _effect_label(layout: Layout, entry: int) -> str:
    term = next(term for term in layout.terms if term.coefficients.start <= entry < term.coefficients.stop)
    effect, level = divmod(entry - term.coefficients.start, len(term.levels))
    return f"{term.name}[{term.levels[level]}]" + ("" if term.smooth else f"'s {term.effects[effect]}")
