"""Time and memory as the rows grow. Each size has a process of its own, so that its peak is its own."""

import tempfile
from collections.abc import Iterator
from typing import Any

import pandas as pd

from benchmarks import data
from benchmarks.measure import timed, timed_fit
from benchmarks.processes import in_new_process, peak_gigabytes, time_limit
from benchmarks.tables import Missing, Table, Target, ratio

_COLUMNS = 10
_FORMULA = data.formula(_COLUMNS)
_CAP = 240  # seconds for one step


def tables(quick: bool) -> Iterator[Table]:
    small, middle, large = (1000, 10_000, 100_000) if quick else (100_000, 1_000_000, 10_000_000)
    seconds, peaks = zip(*(_measured(fit_and_predict, rows, 2) for rows in (small, middle, large)), strict=True)
    yield Table(
        "Growth with the rows",
        ["QLEP: fit, summary and predict", "s", "over the size before", "target", "met", "peak", "target", "met"],
        [
            [
                data.size(rows, _COLUMNS),
                time,
                *(Target("≤", 12).judge(ratio(time, before)) if before else [None] * 3),
                *_within(4, peak),
            ]
            for rows, time, before, peak in zip((small, middle, large), seconds, (None, *seconds), peaks, strict=False)
        ],
    )
    validating, loo_peak = _measured(fit_and_loo, middle, 2)
    yield Table(
        "Memory of LOO",
        ["QLEP", "after the fit, s", "peak", "target", "met"],
        [[data.size(middle, _COLUMNS), validating, *_within(1, loo_peak)]],
    )


def fit_and_predict(path: str) -> Iterator[float]:
    seconds, fit = _warm_fit(table := pd.read_pickle(path))
    with time_limit(_CAP):
        yield seconds + timed(lambda: (fit.summary(), fit.predict()))[0]
    del table  # a user's own table is in the peak too
    yield peak_gigabytes()


def fit_and_loo(path: str) -> Iterator[float]:
    fit = _warm_fit(pd.read_pickle(path))[1]
    with time_limit(_CAP):
        yield timed(fit.loo, progress=False)[0]
    yield peak_gigabytes()


def _warm_fit(table: pd.DataFrame) -> tuple[float, Any]:
    with time_limit(_CAP):
        timed_fit(_FORMULA, table[:20_000], "qlep")
        return timed_fit(_FORMULA, table, "qlep")


def _measured(steps: Any, rows: int, count: int) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        data.simulated("qlep", rows, _COLUMNS).to_pickle(path := f"{folder}/table.pickle")
        return in_new_process(steps, count, path)


def _within(gigabytes: float, peak: float | Missing) -> list[str]:
    return Target("≤", gigabytes, unit=" GB").judge(None if isinstance(peak, Missing) else peak)
