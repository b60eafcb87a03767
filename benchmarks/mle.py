"""Maximum likelihood, simulation studies and reading files, each against the usual tool."""

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

import unitreg as ur
from benchmarks import data
from benchmarks.measure import median_seconds, timed
from benchmarks.peers.r import point_estimate
from benchmarks.tables import Missing, Table, Target, attempt, ratio, row
from unitreg.studies import Study, Truth

_TRUE = {"Intercept": 0.5, "x": 1.0, "theta": 2.0}
_STUDY_ROWS = 100
_LOG_C = np.log(np.log1p(np.log(2)))


def tables(quick: bool) -> Iterator[Table]:
    rows, replicates, lines = (1000, 200, 10_000) if quick else (100_000, 5000, 1_000_000)
    yield Table(
        "Maximum likelihood",
        ["beta regression", "unitreg, s", "betareg, s", "speed-up", "target", "met", "log-likelihood less betareg's"],
        [
            row("water", lambda: _against_r(data.WATER, data.real("water", quick), 9, 5)),
            row(data.size(rows, 10), _against_r, data.formula(10), data.simulated("beta", rows, 10), 3, 15),
        ],
    )
    yield Table(
        "Simulation studies",
        ["QLEP, one process", "unitreg, fits/s", "SciPy loop, fits/s", "speed-up", "target", "met", "mean slopes"],
        [row(f"{_STUDY_ROWS} rows", _study, replicates)],
    )
    yield Table(
        "Reading a file",
        ["CSV", "`read_table`, s", "`pandas.read_csv`, s", "ratio", "target", "met"],
        [row(f"{lines:,} rows", _reading, lines)],
    )


def _against_r(formula: str, table: pd.DataFrame, repeats: int, must: float) -> list[Any]:
    def fit() -> Any:
        return ur.Model(formula, table, "beta").fit_mle()

    ours = median_seconds(fit, repeats)
    theirs = attempt(point_estimate, "betareg", formula, table, "beta", repeats)
    if isinstance(theirs, Missing):
        return [ours, theirs, *Target("≥", must).judge(None)]
    return [ours, theirs.seconds, *Target("≥", must).judge(theirs.seconds / ours), fit().optimum.loglik - theirs.loglik]


def _study(replicates: int) -> list[Any]:
    truth = Truth("y ~ x", "qlep", _TRUE, lambda rng, n: {"x": rng.normal(size=n)})

    def run(count: int) -> pd.DataFrame:
        return Study(truth, _STUDY_ROWS, count).run(progress=False, workers=1)

    run(10), _scipy_loop(2)
    seconds, table = timed(run, replicates)
    loop_seconds, estimates = timed(_scipy_loop, replicates // 10)
    ours, theirs = replicates / seconds, len(estimates) / loop_seconds
    slopes = f"{table.set_index('parameter').loc['x', 'mean']:.3f} and {estimates[:, 1].mean():.3f}"
    return [ours, theirs, *Target("≥", 10).judge(ours / theirs), slopes]


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def _scipy_loop(replicates: int) -> np.ndarray:
    """Simulate, then run BFGS with numerical gradients from least squares, one data set at a time."""

    def minus_loglik(point: np.ndarray, x: np.ndarray, log_l: np.ndarray) -> float:
        log_t = _LOG_C + np.exp(point[2]) * (log_l - np.log(np.logaddexp(0, -point[0] - point[1] * x)))
        t = np.exp(log_t)
        return -np.sum(point[2] + log_t + t - np.expm1(t))

    rng, estimates = np.random.default_rng(0), []
    intercept, slope, theta = _TRUE.values()
    for _ in range(replicates):
        x, t = rng.normal(size=_STUDY_ROWS), np.log1p(rng.exponential(size=_STUDY_ROWS))
        y = special.expit(intercept + slope * x) ** ((t / np.exp(_LOG_C)) ** (1 / theta))
        start = [*np.polyfit(x, special.logit(y), 1)[::-1], 0.0]
        estimates.append(optimize.minimize(minus_loglik, start, args=(x, np.log(-np.log(y)))).x)
    return np.array(estimates)


def _reading(rows: int) -> list[Any]:
    table = data.simulated("qlep", rows, 4).round(6)
    table["site"] = np.random.default_rng(0).choice(["north", "south", "east", "west"], rows)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(csv := f"{folder}/table.csv", index=False)
        ours = attempt(median_seconds, lambda: ur.read_table(csv), 3)
        theirs = median_seconds(lambda: pd.read_csv(csv), 3)
    return [ours, theirs, *Target("≤", 2).judge(ratio(ours, theirs))]
