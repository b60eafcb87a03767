"""The hardware and the versions behind a run."""

import os
import platform
import sys
from datetime import date
from importlib.metadata import version

import psutil

from benchmarks.measure import CORES
from benchmarks.processes import output_of
from benchmarks.tables import Table, attempt

_PACKAGES = ("unitreg", "numpy", "scipy", "pandas", "pymc", "pytensor", "numba", "nutpie", "arviz")
_OPTIONAL = ("bambi", "statsmodels", "cmdstanpy")
_R_VERSIONS = (
    'cat("R", format(getRversion())); for (p in c("betareg", "glmmTMB", "mgcv")) cat(",", p, format(packageVersion(p)))'
)


def description() -> Table:
    rows: list[list[object]] = [
        ["date", date.today()],
        ["processor", attempt(_processor)],
        ["cores", CORES],
        ["memory", f"{psutil.virtual_memory().total / 1e9:.0f} GB"],
        ["load average at the start", f"{os.getloadavg()[0]:.2f}"],
        ["system", f"{platform.system()} {platform.machine()}, Python {sys.version.split()[0]}"],
        ["packages", ", ".join(f"{name} {attempt(version, name)}" for name in _PACKAGES + _OPTIONAL)],
        ["CmdStan", attempt(_cmdstan)],
        ["R", attempt(output_of, ["Rscript", "-e", _R_VERSIONS])],
    ]
    return Table("Hardware and versions", ["", "this run"], rows)


def _processor() -> str:
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    widest = next((name for name in ("avx512f", "avx2", "neon") if features.get(name)), "no wide vectors")
    return f"{binding.get_host_cpu_name()} ({widest})"


def _cmdstan() -> str:
    import cmdstanpy

    return output_of([os.path.join(cmdstanpy.cmdstan_path(), "bin", "stanc"), "--version"]).strip()
