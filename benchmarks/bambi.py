"""Beta regression against Bambi under nutpie."""

import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.measure import reported_draws, smallest_ess, timed_fit
from benchmarks.peers import pymc_models
from benchmarks.peers.posterior import Effort
from benchmarks.tables import Missing, Table, Target, attempt, cell, row

_RETINAL = "Gas ~ LogT + LogT2 + Level + (1|ID)"


def tables(quick: bool) -> Iterator[Table]:
    seeds = range(1 if quick else 3)

    def water() -> list[Any]:
        table = data.real("water", quick)
        table["log_pop"] = np.log(table["pop"])
        return _cells(data.WATER.replace("log(pop)", "log_pop"), table, seeds, 10)

    yield Table(
        "Bambi",
        ["beta regression", "unitreg, s", "unitreg", "Bambi", "over Bambi, bulk", "target", "met", "tail", "gap"],
        [row("water", water), row("retinal", lambda: _cells(_RETINAL, data.real("retinal"), seeds, 3))],
        "The smallest bulk / tail ESS per second. Each keeps its default priors; the gap is the largest "
        "difference between their posterior means, in posterior standard deviations.",
    )


def _cells(formula: str, table: pd.DataFrame, seeds: range, must: float) -> list[Any]:
    timed_fit(formula, table, "beta")
    fits = [timed_fit(formula, table, "beta", seed) for seed in seeds]
    ours = [(seconds, reported_draws(fit)) for seconds, fit in fits]
    rate = _rate(ours)
    cells = [statistics.median(seconds for seconds, _ in ours), " / ".join(map(cell, rate))]
    theirs = attempt(_bambi_runs, formula, table, list(fits[0][1].regression.design.blocks["mu"].labels[1:]), seeds)
    if isinstance(theirs, Missing):
        return [*cells, theirs, *Target("≥", must).judge(None)]
    peer, own, other = _rate(theirs), ours[0][1], theirs[0][1]
    gap = np.max(np.abs(own.mean(axis=(0, 1)) - other.mean(axis=(0, 1))) / own.std(axis=(0, 1)))
    bulk, tail = rate / peer
    return [*cells, " / ".join(map(cell, peer)), *Target("≥", must).judge(bulk), f"{cell(tail)}×", f"{gap:.2f}"]


def _rate(runs: list[tuple[float, np.ndarray]]) -> np.ndarray:
    return np.median([smallest_ess(draws) / seconds for seconds, draws in runs], axis=0)


def _bambi_runs(formula: str, table: pd.DataFrame, columns: list[str], seeds: range) -> list[tuple[float, np.ndarray]]:
    """Each run's seconds, and its draws in the order and on the scale of `reported_draws`."""
    import bambi

    means, spreads = table[columns].mean(), table[columns].std()
    model = bambi.Model(formula, table.assign(**(table[columns] - means) / spreads), family="beta")
    model.build()
    names = [variable.name for variable in model.backend.model.free_RVs]
    program = pymc_models.ready(model.backend.model, var_names=names)
    runs = []
    for seed in seeds:
        seconds, trace = pymc_models.timed_trace(program, Effort(), seed)
        draws = trace["posterior"]
        slopes = [draws[name] / spreads[name] for name in columns]
        intercept = draws["Intercept"] - sum(slope * mean for slope, mean in zip(slopes, means, strict=True))
        positive = [draws["kappa"], *(draws[name] for name in names if name.endswith("_sigma"))]
        runs.append((seconds, np.stack([intercept, *slopes, *map(np.log, positive)], axis=-1)))
    return runs
