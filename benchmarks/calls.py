"""Every public call on a QLEP regression, as the first in a new process and again once that is warm."""

import io
import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import unitreg as ur
from benchmarks import data
from benchmarks.measure import CORES, timed
from benchmarks.processes import UNITREG_COMMAND, in_new_process, output_of, time_limit
from benchmarks.tables import Table

_COLUMNS = 5
_FORMULA = data.formula(_COLUMNS)
_TAUS = [0.1, 0.5, 0.9]
_CAP, _LARGE_CAP = 30, 25  # seconds for one call: the small sizes leave room for PyMC to compile
_QUIET: dict[str, Any] = {"progress": False}


def _drawn(figure: Any) -> None:
    figure.savefig(io.BytesIO(), format="png")


def _pymc_sample(model: Any, **options: Any) -> None:
    import pymc

    pymc.sample(model=model.to_pymc(), chains=4, cores=CORES, random_seed=1, quiet=True, **options)


def _bambi_fit(table: Any) -> None:
    import bambi

    model = bambi.Model(_FORMULA, table, family=ur.bambi_family("unit_logistic"))
    model.fit(chains=4, cores=CORES, random_seed=1, inference_method="nutpie", progressbar=False)


def _from_polars(table: Any) -> None:
    import polars

    ur.Model(_FORMULA, polars.from_pandas(table), "qlep")


def _psense(fit: Any) -> None:
    import arviz

    arviz.psense(fit.to_idata(per_row=False))


def _command(*arguments: str) -> None:
    output_of([UNITREG_COMMAND, *arguments])


CALLS: dict[str, Callable[[SimpleNamespace], Any]] = {
    "read_table": lambda s: ur.read_table(s.csv),
    "Model": lambda s: ur.Model(_FORMULA, s.table, "qlep"),
    "Model, from polars": lambda s: _from_polars(s.table),
    "fit": lambda s: s.model.fit(seed=1, **_QUIET),
    "fit(method='laplace')": lambda s: s.model.fit(seed=1, method="laplace", **_QUIET),
    "fit_mle": lambda s: s.model.fit_mle(),
    "fit_quantiles, 3 taus": lambda s: s.model.fit_quantiles(_TAUS, seed=1, **_QUIET),
    "fit_distribution": lambda s: ur.fit_distribution(s.table["y"], "lep"),
    "sample_prior": lambda s: s.model.sample_prior(seed=1),
    "to_pymc": lambda s: s.model.to_pymc(),
    "pm.sample on to_pymc": lambda s: _pymc_sample(s.model),
    "the same by NumPyro": lambda s: _pymc_sample(s.model, nuts_sampler="numpyro", progressbar=False),
    "a Bambi fit with bambi_family": lambda s: _bambi_fit(s.table),
    "summary": lambda s: s.fit.summary(),
    "summary(interval='profile')": lambda s: s.ml.summary(interval="profile"),
    "print": lambda s: repr(s.fit),
    "HTML in a notebook": lambda s: s.fit._repr_html_(),
    "crossings": lambda s: s.paths.crossings(),
    "predict(kind='quantile')": lambda s: s.fit.predict(),
    "predict(kind='mean')": lambda s: s.fit.predict(kind="mean"),
    "predict(kind='response')": lambda s: s.fit.predict(kind="response"),
    "predict, maximum likelihood": lambda s: s.ml.predict(),
    "simulate": lambda s: s.fit.simulate(seed=1),
    "residuals": lambda s: s.fit.residuals(),
    "effects": lambda s: s.fit.effects("x1"),
    "exceedance": lambda s: s.fit.exceedance(0.5),
    "loo": lambda s: s.fit.loo(**_QUIET),
    "loo(refit=True)": lambda s: s.fit.loo(refit=True, **_QUIET),
    "loo(subsample)": lambda s: s.fit.loo(subsample=min(400, len(s.table) // 2), **_QUIET),
    "kfold": lambda s: s.fit.kfold(seed=1, **_QUIET),
    "compare": lambda s: ur.compare({"qlep": s.fit, "kumaraswamy": s.rival}, **_QUIET),
    "gof": lambda s: s.fit.gof(),
    "prediction_error": lambda s: s.fit.prediction_error(**_QUIET),
    "idata": lambda s: s.fit.idata,
    "az.psense": lambda s: _psense(s.fit),
    "pickle, there and back": lambda s: pickle.loads(pickle.dumps(s.fit)),
    "save": lambda s: s.fit.save(f"{s.saved}.again"),
    "load": lambda s: ur.load(s.saved),
    "plots.quantiles": lambda s: _drawn(ur.plots.quantiles(s.fit, "x1")),
    "plots.effect": lambda s: _drawn(ur.plots.effect(s.fit, "x1")),
    "plots.paths": lambda s: _drawn(ur.plots.paths(s.paths)),
    "plots.residuals": lambda s: _drawn(ur.plots.residuals(s.fit)),
    "plots.distribution": lambda s: _drawn(ur.plots.distribution(s.fit)),
    "plots.profile": lambda s: _drawn(ur.plots.profile(s.ml, "x1")),
    "plots.predictive": lambda s: _drawn(ur.plots.predictive(s.fit)),
    "plots.pp": lambda s: _drawn(ur.plots.pp(s.fit)),
    "plots.qq": lambda s: _drawn(ur.plots.qq(s.fit)),
    "unitreg --help": lambda s: _command("--help"),
    "unitreg fit": lambda s: _command("fit", s.csv, _FORMULA, "--family", "qlep", "--seed", "1"),
    "unitreg fit --mle": lambda s: _command("fit", s.csv, _FORMULA, "--family", "qlep", "--mle"),
    "unitreg compare": lambda s: _command("compare", s.csv, _FORMULA, "--family", "qlep", "beta", "--seed", "1"),
    "unitreg predict": lambda s: _command("predict", s.saved),
}


def tables(quick: bool) -> Iterator[Table]:
    small, middle, large = (40, 60, 100) if quick else (100, 1000, 100_000)
    with tempfile.TemporaryDirectory() as folder:
        paths = {rows: _prepared(rows, folder) for rows in (small, middle, large)}
        names = list(CALLS)[::8] if quick else CALLS
        yield Table(
            "Every call",
            ["seconds", f"{small} rows, first", "warm", f"{middle:,} rows, warm", f"{large:,} rows, first", "warm"],
            (_row(name, paths[small], paths[middle], paths[large]) for name in names),
            f"A call is out of time after {_CAP} s, or after {_LARGE_CAP} s at {large:,} rows. "
            "The command line always starts a new process.",
        )


def call_times(name: str, cap: int, paths: list[str]) -> Iterator[float]:
    """The call's time on each prepared file. Unpickling imports little, and keeps no cached result."""
    for path in paths:
        subjects = pickle.loads(Path(path).read_bytes())
        with time_limit(cap):
            yield timed(CALLS[name], subjects)[0]


def _row(name: str, small: str, middle: str, large: str) -> list[Any]:
    def times(cap: int, *paths: str) -> list[Any]:
        return in_new_process(call_times, len(paths), name, cap, paths)

    if name.startswith("unitreg"):
        return [f"`{name}`", *times(_CAP, small), None, None, *times(_LARGE_CAP, large)]
    return [f"`{name}`", *times(_CAP, small, small, middle), *times(_LARGE_CAP, large, large)]


def _prepared(rows: int, folder: str) -> str:
    """The path of a pickle of everything that the calls act on."""
    table, stem = data.simulated("qlep", rows, _COLUMNS), f"{folder}/{rows}"
    model = ur.Model(_FORMULA, table, "qlep")
    subjects = SimpleNamespace(
        table=table,
        model=model,
        fit=model.fit(seed=1, **_QUIET),
        rival=ur.Model(_FORMULA, table, "kumaraswamy").fit(seed=1, **_QUIET),
        ml=model.fit_mle(),
        paths=model.fit_quantiles(_TAUS, method="mle"),
        csv=f"{stem}.csv",
        saved=f"{stem}.nc",
    )
    table.to_csv(subjects.csv, index=False)
    subjects.fit.save(subjects.saved)
    Path(stem).write_bytes(pickle.dumps(subjects))
    return stem
