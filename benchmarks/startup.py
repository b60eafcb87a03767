"""The wait in a new process, where imports and compilation cost more than sampling."""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import data
from benchmarks.measure import CORES, timed, timed_fit
from benchmarks.processes import UNITREG_COMMAND, output_of
from benchmarks.tables import Table, Target, attempt, ratio, row
from unitreg.compiler.machine.kernel import kernel_for

_FORMULA = data.formula(3)
_HEAVY = ("pymc", "pytensor", "numba", "nutpie", "arviz", "arviz_stats", "xarray", "matplotlib")
_READ = "import sys, pandas as pd; table = pd.read_csv(sys.argv[1]); "
_FIT = f"import unitreg as ur; print(ur.Model({_FORMULA!r}, table, 'qlep').fit(seed=1).summary())"
_FIT_MLE = f"import unitreg as ur; print(ur.Model({_FORMULA!r}, table, 'beta').fit_mle().summary())"
_STATSMODELS = (
    "from statsmodels.othermod.betareg import BetaModel; "
    f"print(BetaModel.from_formula({_FORMULA!r}, table).fit(disp=False).summary())"
)


def tables(quick: bool) -> Iterator[Table]:
    yield Table(
        "A new process",
        ["40 rows, to a printed summary", "unitreg, s", "peer", "peer, s", "ratio", "target", "met"],
        _waits(repeats=1 if quick else 3),
    )
    yield Table(
        "Imports and compilation",
        ["measure", "found", "target", "met"],
        [
            row("heavy modules loaded by `import unitreg`", _heavy_modules),
            row("kernels compiled by a second QLEP fit, on other data", _second_fit, "qlep"),
            row("kernels compiled by a second WIG fit, on other data", _second_fit, "wig"),
        ],
    )


def _waits(repeats: int) -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as folder:
        csv = f"{folder}/table.csv"
        data.simulated("qlep", 40, 3).to_csv(csv, index=False)

        def script(text: str) -> list[str]:
            return [sys.executable, "-c", _READ + text, csv]

        pymc = _cold_and_warm([sys.executable, "-m", "benchmarks.peers.pymc_script", csv, str(CORES)], repeats)
        commands = {
            "`fit()`": script(_FIT),
            "`unitreg fit`": [UNITREG_COMMAND, "fit", csv, _FORMULA, "--family", "qlep", "--seed", "1"],
        }
        for label, command in commands.items():
            ours = _cold_and_warm(command, repeats)
            for caches, target in (("warm", Target("≤", 0.4, 0.25)), ("empty", Target("≤", 1))):
                verdict = target.judge(ratio(ours[caches], pymc[caches]))
                yield [f"{label}, {caches} disk caches", ours[caches], "PyMC script", pymc[caches], *verdict]
        mle, peer = (_cold_and_warm(script(text), repeats)["warm"] for text in (_FIT_MLE, _STATSMODELS))
        verdict = Target("≤", 1.5).judge(ratio(mle, peer))
        yield ["`fit_mle()`, warm disk caches", mle, "statsmodels' BetaModel", peer, *verdict]


def _cold_and_warm(command: list[str], repeats: int) -> dict[str, Any]:
    """The seconds of a first run with empty compile caches, and the median of the runs after it."""
    with tempfile.TemporaryDirectory() as folder:
        variables = {
            "UNITREG_CACHE": str(Path(folder, "unitreg")),
            "NUMBA_CACHE_DIR": str(Path(folder, "numba")),
            "PYTENSOR_FLAGS": f"base_compiledir={Path(folder, 'pytensor')}",
        }

        def seconds(runs: int) -> float:
            return statistics.median(timed(output_of, command, variables)[0] for _ in range(runs))

        return {"empty": attempt(seconds, 1), "warm": attempt(seconds, repeats)}


def _heavy_modules() -> list[str]:
    modules = output_of([sys.executable, "-c", "import sys, unitreg; print(*sys.modules)"]).split()
    loaded = [name for name in _HEAVY if name in modules]
    return [", ".join(loaded) or "none", "none", "**no**" if loaded else "yes"]


def _second_fit(family: str) -> list[str]:
    timed_fit(_FORMULA, data.simulated(family, 200, 3, seed=1), family)
    before = kernel_for.cache_info().misses
    timed_fit(_FORMULA, data.simulated(family, 333, 3, seed=2), family)
    compiled = kernel_for.cache_info().misses - before
    return [str(compiled), "0", "**no**" if compiled else "yes"]
