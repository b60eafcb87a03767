"""Effective draws per second of a whole fit, against PyMC and Stan on the same posterior."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.measure import largest_gap, reported_draws, smallest_ess, timed_fit
from benchmarks.peers import pymc_models, stan
from benchmarks.peers.posterior import CHAINS, DRAWS, Effort, Posterior, Run
from benchmarks.tables import Missing, Table, Target, attempt, cell, row

PEERS = ("Stan", "PyMC + nutpie", "PyMC + nutpie, low-rank")
_LARGEST_CHANCE_GAP = 4.5  # standard errors; the largest of some hundred chance differences stays below it
_FULL = Effort()


@dataclass(frozen=True)
class Case:
    label: str
    family: str
    formula: str
    table: Callable[[int], pd.DataFrame]  # from a seed
    target: Target | None = None
    repeats: int = 1
    effort: Effort = _FULL
    peers: Sequence[str] | None = PEERS  # None for just the one that won the case before


def cases(quick: bool) -> list[Case]:
    def simulated(family: str, rows: int, columns: int, must: float, goal: float, **options: Any) -> Case:
        rows = min(rows, 200) if quick else rows
        label, table = (f"{family.upper()}, {data.size(rows, columns)}", partial(data.simulated, family, rows, columns))
        return Case(label, family, data.formula(columns), table, Target("≥", must, goal), **options)

    def real(family: str, name: str, formula: str, **options: Any) -> Case:
        return Case(f"{family.upper()}, {name}", family, formula, lambda _: data.real(name, quick), **options)

    def factor(rows: int, levels: int) -> Case:
        label, table = f"QLEP, {rows:,} rows in {levels:,} levels", partial(data.with_factor, rows, levels)
        return Case(label, "qlep", f"{data.formula(3)} + g", table, Target("≥", 1, 10), effort=wide, peers=PEERS[1:])

    short, wide = Effort.short(500, cap=60), Effort.short(250, cap=120)
    listed = [
        simulated("qlep", 40, 3, 3, 5, repeats=9),
        simulated("qlep", 1000, 5, 20, 30, repeats=3),
        simulated("qlep", 20_000, 10, 100, 200, effort=short, repeats=3),
        simulated("qlep", 100_000, 10, 200, 400, effort=replace(short, cap=180), peers=None, repeats=3),
        simulated("wig", 40, 3, 3, 5, repeats=9),
        simulated("wig", 1000, 5, 20, 30, repeats=3),
        simulated("wig", 20_000, 10, 100, 200, effort=short, repeats=3),
        simulated("wig", 100_000, 10, 200, 400, effort=replace(short, cap=180), peers=None, repeats=3),
        real("qlep", "water", data.WATER),
        real("wig", "auto_claims", "PAID ~ AGE + GENDER + STATE", target=Target("≥", 10, 30), effort=short),
        simulated("qlep", 5000, 500, 1, 10, effort=wide, peers=PEERS[1:]),
        factor(*((1000, 120) if quick else (5000, 1000))),
    ]
    return [replace(listed[position], repeats=1) for position in (0, 3, 6, 9, 11)] if quick else listed


def tables(quick: bool) -> Iterator[Table]:
    yield Table(
        "Sampling",
        ["model", "unitreg, s", "unitreg", *PEERS, "over the fastest, bulk", "target", "met", "tail", "means agree"],
        _rows(cases(quick)),
        "The smallest bulk / tail ESS per second. † The peers ran one chain a core, of 500 draws (250 on wide "
        "tables), and are extrapolated to 4 × 1,000. In brackets: the largest gap in a posterior mean, in Monte Carlo "
        "standard errors.",
    )


def _rows(listed: list[Case]) -> Iterator[list[Any]]:
    winners: list[str] = []
    for case in listed:
        peers = case.peers or winners[-1:] or PEERS
        yield row(case.label + " †" * case.effort.shortened, _cells, case, peers, winners)


def _cells(case: Case, peers: Sequence[str], winners: list[str]) -> list[Any]:
    """One case's row. The fastest peer is added to `winners`."""
    other = case.table(case.repeats)
    timed_fit(case.formula, other, case.family)
    seconds, gaps, rates = [], [], defaultdict(list)
    for seed in range(case.repeats):
        elapsed, fit = timed_fit(case.formula, case.table(seed), case.family, seed)
        ours, posterior = reported_draws(fit), Posterior.of(fit)
        seconds.append(elapsed)
        rates["unitreg"].append(_full_ess(ours, case.effort) / elapsed)
        for name, run in _peer_runs(posterior, peers, case.effort, seed):
            if isinstance(run, Missing):
                rates[name].append(run)
                continue
            theirs = posterior.raw(run.draws)
            rates[name].append(_full_ess(theirs, case.effort) / run.full_seconds(case.effort))
            gaps.append((largest_gap(ours, theirs), name))
        finished = {name: rates[name][-1] for name in peers if not isinstance(rates[name][-1], Missing)}
        if case.effort.shortened and finished:  # the slower peers take minutes
            peers = [max(finished, key=lambda name: finished[name][0])]
    medians = {name: _median(rates[name]) for name in ("unitreg", *PEERS)}
    finished = {name: medians[name] for name in PEERS if not isinstance(medians[name], Missing)}
    shown = [rate if isinstance(rate, Missing) else " / ".join(map(cell, rate)) for rate in medians.values()]
    if not finished:
        return [np.median(seconds), *shown]
    winners.append(max(finished, key=lambda name: finished[name][0]))
    bulk, tail = medians["unitreg"] / np.max(list(finished.values()), axis=0)
    verdict = case.target.judge(bulk) if case.target else [f"{cell(bulk)}×", None, None]
    gap, farthest = gaps[np.argmax([gap for gap, _ in gaps])]
    agreement = f"yes ({gap:.1f})" if gap < _LARGEST_CHANCE_GAP else f"**no** ({gap:.1f}, {farthest})"
    return [np.median(seconds), *shown, *verdict, f"{cell(tail)}×", agreement]


def _peer_runs(
    posterior: Posterior, peers: Sequence[str], effort: Effort, seed: int
) -> Iterator[tuple[str, Run | Missing]]:
    program = cache(partial(pymc_models.compiled, posterior))
    samplers = (
        lambda: stan.sample(posterior, effort, seed),
        lambda: pymc_models.sample(program(), "diag", effort, seed),
        lambda: pymc_models.sample(program(), "low_rank", effort, seed),
    )
    return ((name, attempt(run)) for name, run in zip(PEERS, samplers, strict=True) if name in peers)


def _full_ess(draws: np.ndarray, effort: Effort) -> np.ndarray:
    """The smallest ESS of 4 × 1,000 draws, from pieces of the size that the peers ran.

    The smallest of several estimates falls as they get noisier, so all must rest on equally many draws.
    """
    pieces = [
        smallest_ess(draws[chain : chain + effort.chains, draw : draw + effort.draws])
        for chain in range(0, draws.shape[0], effort.chains)
        for draw in range(0, draws.shape[1], effort.draws)
    ]
    return np.mean(pieces, axis=0) * CHAINS * DRAWS / (effort.chains * effort.draws)


def _median(rates: list[Any]) -> Any:
    """Over the data sets on which the sampler finished."""
    finished = [rate for rate in rates if not isinstance(rate, Missing)]
    return np.median(finished, axis=0) if finished else rates[0] if rates else Missing("not run")
