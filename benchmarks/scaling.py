"""Time and memory as the rows grow. Each size has a process of its own, so that its peak is its own."""

import tempfile
from collections.abc import Iterator
from typing import Any

import pandas as pd

import unitreg as ur
from benchmarks import data
from benchmarks.measure import reported_draws, smallest_ess, timed, timed_fit
from benchmarks.processes import in_new_process, peak_gigabytes, time_limit
from benchmarks.tables import Missing, Table, Target, ratio, row

_COLUMNS = 10
_FORMULA = data.formula(_COLUMNS)
_CAP = 240  # seconds for one step


def tables(quick: bool) -> Iterator[Table]:
    small, middle, large, loo_rows = (100, 1000, 10_000, 500) if quick else (10_000, 100_000, 1_000_000, 200_000)
    seconds = {rows: _measured(fit_time, rows, 1)[0] for rows in (small, middle)}
    seconds[large], predicting, predict_peak = _measured(fit_and_predict, large, 3)
    yield Table(
        "Growth with the rows",
        ["QLEP", "fit, s", "over the size before", "target", "met"],
        [[data.size(small, _COLUMNS), seconds[small]]]
        + [
            [data.size(rows, _COLUMNS), seconds[rows], *Target("≤", 12).judge(ratio(seconds[rows], seconds[before]))]
            for before, rows in ((small, middle), (middle, large))
        ],
    )
    validating, loo_peak = _measured(fit_and_loo, loo_rows, 2)
    yield Table(
        "Peak memory",
        ["QLEP", "after the fit, s", "peak", "target", "met"],
        [
            [f"fit, summary and predict, {data.size(large, _COLUMNS)}", predicting, *_within(2, predict_peak)],
            [f"fit and LOO, {data.size(loo_rows, _COLUMNS)}", validating, *_within(1, loo_peak)],
        ],
    )
    yield Table(
        "Laplace against NUTS",
        ["QLEP", "NUTS, s", "Laplace, s", "Pareto k", "bulk ESS/s over NUTS", "speed-up", "target", "met"],
        [row(data.size(middle, _COLUMNS), _laplace, middle)],
    )


def fit_time(path: str) -> Iterator[float]:
    yield _warm_fit(path)[0]


def fit_and_predict(path: str) -> Iterator[float]:
    seconds, fit = _warm_fit(path)
    yield seconds
    with time_limit(_CAP):
        yield timed(lambda: (fit.summary(), fit.predict()))[0]
    yield peak_gigabytes()


def fit_and_loo(path: str) -> Iterator[float]:
    fit = _warm_fit(path)[1]
    with time_limit(_CAP):
        yield timed(fit.loo, progress=False)[0]
    yield peak_gigabytes()


def _warm_fit(path: str) -> tuple[float, Any]:
    table = pd.read_pickle(path)
    with time_limit(_CAP):
        timed_fit(_FORMULA, table[:5000], "qlep")
        return timed_fit(_FORMULA, table, "qlep")


def _measured(steps: Any, rows: int, count: int) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        data.simulated("qlep", rows, _COLUMNS).to_pickle(path := f"{folder}/table.pickle")
        return in_new_process(steps, count, path)


def _within(gigabytes: float, peak: float | Missing) -> list[str]:
    return Target("≤", gigabytes, unit=" GB").judge(None if isinstance(peak, Missing) else peak)


def _laplace(rows: int) -> list[Any]:
    table = data.simulated("qlep", rows, _COLUMNS)

    def fit(method: str, table: pd.DataFrame) -> Any:
        return ur.Model(_FORMULA, table, "qlep").fit(seed=1, progress=False, method=method)

    seconds, rates = {}, {}
    for method in ("nuts", "laplace"):
        fit(method, table[:5000])
        seconds[method], result = timed(fit, method, table)
        rates[method] = smallest_ess(reported_draws(result))[0] / seconds[method]
    verdict = Target("≥", 5).judge(seconds["nuts"] / seconds["laplace"])
    return [*seconds.values(), f"{result.draws.pareto_k:.2f}", rates["laplace"] / rates["nuts"], *verdict]
