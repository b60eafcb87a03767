"""What each family and each feature costs, beside plain QLEP."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import unitreg as ur
from benchmarks import data
from benchmarks.measure import reported_draws, smallest_ess, timed, timed_fit
from benchmarks.tables import Table, Target, cell, row
from unitreg.families import FAMILIES
from unitreg.inference.geometry.coordinates import Geometry
from unitreg.inference.geometry.log_posterior import LogPosterior
from unitreg.inference.geometry.whitened import Whitened
from unitreg.inference.problem import Problem

type Arguments = Callable[[int, int, int], dict[str, Any]]
"""From rows, columns and a seed to the arguments of `Model`."""

_POINTS, _ROUNDS, _GROUPS = 100, 5, 50


def plain(family: str, rows: int, columns: int, seed: int, shift: Any = None) -> dict[str, Any]:
    table = data.simulated(family, rows, columns, seed, shift)
    return {"formula": data.formula(columns), "data": table, "family": family}


def with_feature(feature: str, rows: int, columns: int, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([seed, 1])
    z, g = rng.uniform(-2, 2, rows), rng.integers(_GROUPS, size=rows)
    term, shift = {
        "offset": (" + offset(z)", z),
        "groups": (" + (1|g)", rng.normal(0, 0.5, _GROUPS)[g]),
        "smooth": (" + s(z)", 0.5 * np.sin(2 * z)),
    }.get(feature, ("", None))
    arguments = plain("qlep", rows, columns, seed, shift)
    arguments["formula"] += term
    table = arguments["data"] = arguments["data"].assign(z=z, g=g)
    match feature:
        case "sub-model":
            arguments["formula"] += " | x1 + x2"
        case "inflation":
            table["y"] = np.choose(rng.choice(3, rows, p=[0.85, 0.1, 0.05]), [table["y"], 0.0, 1.0])
            arguments["inflated"] = True
        case "censoring":
            limit = table["y"].quantile(0.8)
            table["c"], table["y"] = table["y"] > limit, table["y"].clip(upper=limit)
            arguments["censored"] = {"right": "c"}
        case "weights":
            table["w"] = rng.integers(1, 4, rows)
            arguments["weights"] = "w"
    return arguments


def tables(quick: bool) -> Iterator[Table]:
    large, small, repeats = (500, 200, 1) if quick else (20_000, 1000, 3)
    baseline = _gradient_clock(plain("qlep", large, 10, 0))

    def cells(arguments: Arguments, target: Target | None) -> list[Any]:
        clock = _gradient_clock(arguments(large, 10, 0))
        # In turns, so that a change in the machine's speed touches both alike.
        own, qlep = np.min([(clock(), baseline()) for _ in range(_ROUNDS)], axis=0)
        verdict = target.judge(own / qlep) if target else [f"{cell(own / qlep)}×"]
        return [*_whole_fit(arguments, small, repeats), 1e9 * own / large, *verdict]

    columns = [f"fit at {data.size(small, 5)}, s", "bulk ESS/s", "tail ESS/s", "converged"]
    columns += [f"gradient at {data.size(large, 10)}, ns a row", "over QLEP's"]
    yield Table(
        "Families",
        ["family", *columns, "target", "met"],
        (row(name, cells, partial(plain, name), Target("≤", 3)) for name in FAMILIES),
    )
    features = ("sub-model", "inflation", "censoring", "weights", "offset", "groups", "smooth")
    yield Table(
        "Features", ["QLEP with", *columns], (row(name, cells, partial(with_feature, name), None) for name in features)
    )


def _gradient_clock(arguments: dict[str, Any]) -> Callable[[], float]:
    """A function that gives the seconds of one gradient, at points spread like the posterior."""
    regression = ur.Model(**arguments, link=data.LINKS.get(arguments["family"])).regression
    gradient = Whitened(Geometry.of(LogPosterior(Problem(regression)))).tape.gradient()
    batches = np.random.default_rng(0).normal(size=(_POINTS // 5, 5, gradient.size))  # too few for a second thread
    return lambda: timed(lambda: [gradient(points) for points in batches])[0] / _POINTS


def _whole_fit(arguments: Arguments, rows: int, repeats: int) -> list[Any]:
    timed_fit(**arguments(rows, 5, repeats))
    runs = [timed_fit(**arguments(rows, 5, seed)) for seed in range(repeats)]
    rates = np.median([smallest_ess(reported_draws(fit)) / seconds for seconds, fit in runs], axis=0)
    converged = f"{sum(fit.converged for _, fit in runs)} of {repeats}"
    return [statistics.median(seconds for seconds, _ in runs), *rates, converged]
