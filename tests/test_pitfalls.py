"""Faults that users of other regression tools have met, tried through the front door and in real processes."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import platformdirs
import pytest
from scipy.special import expit

import unitreg as ur
from unitreg.families import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::unitreg.FitWarning")
posix = pytest.mark.skipif(os.name != "posix", reason="signals and resource limits")

FAMILY = [name if name in ("qlep", "wig") else pytest.param(name, marks=pytest.mark.slow) for name in FAMILIES]


def table(family, rows=100):
    rng = np.random.default_rng(3)
    x = rng.uniform(-1, 1, rows)
    linked = 0.4 * x + rng.normal(0, 0.5, rows)
    return pd.DataFrame({"x": x, "y": expit(linked) if FAMILIES[family].upper == 1 else np.exp(linked)})


@cache
def fitted(family):
    return ur.Model("y ~ x", table(family), family).fit(draws=500, chains=2, seed=1)


def assert_possible(regression, values, drawn):
    assert drawn.size == 100_000
    assert ((drawn > 0) & (drawn < regression.likelihood.family.upper)).all()
    assert np.isfinite(regression.conditional(values).logpdf(drawn)).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_prior_predictive_draws_have_a_finite_density(family):
    model = ur.Model("y ~ x", table(family), family)
    tree = model.sample_prior(1000, seed=1)
    shapes = [np.log(tree.prior[name].values[0]) for name in model.regression.likelihood.shape_names]
    values = np.column_stack([tree.prior["coef"].values[0], *shapes])
    assert_possible(model.regression, values, tree.prior_predictive["y"].values[0])


@pytest.mark.filterwarnings("ignore::unitreg.ConvergenceWarning")
@pytest.mark.parametrize("family", FAMILY)
def test_posterior_predictive_draws_have_a_finite_density(family):
    fit = fitted(family)
    drawn = fit.idata.posterior_predictive["y"].values.reshape(1000, -1)
    assert_possible(fit.regression, fit.draws.values.reshape(1000, -1), drawn)


@pytest.mark.filterwarnings("ignore::unitreg.ConvergenceWarning")
@pytest.mark.parametrize("family", FAMILY)
def test_an_offset_reaches_leave_one_out(family):
    """With a slope of 1 held by its prior, a column is an offset."""
    data = table(family).assign(o=np.linspace(-0.5, 0.5, 100))
    options = {} if FAMILIES[family].upper == 1 else {"link": "log"}
    offset = ur.Model("y ~ x + offset(o)", data, family, **options).fit(seed=1).loo()
    held = ur.Model("y ~ x + o", data, family, priors={"o": "Normal(1, 1e-4)"}, **options).fit(seed=1).loo()
    assert offset.elpd == pytest.approx(held.elpd, abs=1)


SAVE = """
import os, resource, signal, sys, unitreg as ur
fit, path = ur.load(sys.argv[1]), sys.argv[2]
fit.save(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
try:
    fit.save(path)
except OSError as error:
    print(error.errno, error.filename, sorted(os.listdir(os.path.dirname(path))), flush=True)
signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
fit.save(path)
"""


@posix
def test_a_full_disk_and_then_a_kill_during_a_save_leave_the_earlier_file_whole(tmp_path):
    """The size limit fails a real write after 4,096 bytes, and the second time its signal brings the kill."""
    (folder := tmp_path / "fits").mkdir()
    path, data = folder / "fit.nc", table("lognormal")
    earlier = ur.Model("y ~ 1", data, "lognormal").fit_mle()
    earlier.save(path)
    ur.Model("y ~ x", data, "lognormal").fit_mle().save(tmp_path / "later.nc")
    content = path.read_bytes()
    child = subprocess.run([sys.executable, "-c", SAVE, tmp_path / "later.nc", path], capture_output=True, text=True)
    assert child.stdout == f"{errno.EFBIG} {path} ['fit.nc']\n", child.stderr
    assert child.returncode == -signal.SIGKILL
    assert [other.stat().st_size for other in folder.iterdir() if other != path] == [4096]
    assert path.read_bytes() == content
    pd.testing.assert_frame_equal(ur.load(path).summary(), earlier.summary())


FIT = """
import os, pathlib, sys, unitreg as ur

def refuse_writes(event, arguments):
    # File modes do not bind root.
    if event == "open" and str(arguments[0]).startswith(sys.argv[1]) and arguments[2] & os.O_CREAT:
        raise PermissionError(arguments[0])

sys.addaudithook(refuse_writes)
model = ur.Model("poverty ~ single", ur.datasets.load("statecrime"), "qlep", bounds=(0, 100))
print(model.fit(seed=1).summary()["estimate"].tolist())
"""


@posix
@pytest.mark.parametrize("filled", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_processes_sample_at_once_from_a_read_only_cache(filled, tmp_path):
    model = ur.Model("poverty ~ single", ur.datasets.load("statecrime"), "qlep", bounds=(0, 100))
    expected = model.fit(seed=1).summary()["estimate"].tolist()
    (folder := tmp_path / "cache").mkdir()
    if filled:
        own = os.environ.get("UNITREG_CACHE") or platformdirs.user_cache_dir("unitreg")
        shutil.copytree(own, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.tmp"))
    before = set(folder.iterdir())
    folder.chmod(0o555)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"UNITREG_CACHE": str(folder)}
    children = [subprocess.Popen([sys.executable, "-c", FIT, folder], env=environment, **options) for _ in range(2)]
    outputs = [child.communicate() for child in children]
    folder.chmod(0o755)
    assert outputs == [(f"{expected}\n", "")] * 2
    assert set(folder.iterdir()) == before


LOO = """
import resource, numpy as np, unitreg as ur
rng = np.random.default_rng(0)
data = {"x": rng.normal(size=200_000), "y": rng.beta(5, 5, 200_000)}
loo = ur.Model("y ~ x", data, "qlep").fit(seed=1).loo(workers=1)
print(loo.p > 0, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is in kilobytes there")
def test_leave_one_out_on_200_000_rows_takes_under_a_gigabyte():
    child = subprocess.run([sys.executable, "-c", LOO], capture_output=True, text=True, check=True)
    sensible, kilobytes = child.stdout.split()
    assert sensible == "True" and int(kilobytes) * 1024 < 10**9
