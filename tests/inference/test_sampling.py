"""What a user can count on from `fit()`."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import unitreg as ur
from tests.inference import cases
from tests.inference.simulated import qlep_draws, wig_draws
from unitreg import sampling
from unitreg.compiler import cache, formulas
from unitreg.compiler.machine.kernel import kernel_for
from unitreg.compiler.machine.tape import Tape
from unitreg.inference.geometry.log_posterior import LogPosterior
from unitreg.inference.geometry.mode import find_mode
from unitreg.inference.problem import Problem
from unitreg.inference.samplers import nutpie_bridge, nuts
from unitreg.inference.samplers.retries import Tuning
from unitreg.progress import Progress


def small_model(seed=0, rows=70):
    return ur.Model("share ~ x + z", cases.table(rows, seed), "unit_logistic")


def large_model(rows=20_000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    return ur.Model("y ~ x", {"x": x, "y": qlep_draws(rng, 1 / (1 + np.exp(-x)), 4, 0.5)}, "qlep")


def test_a_lognormal_posterior_under_flat_priors_is_the_exact_t():
    data = cases.table(15)
    priors = {"Intercept": "Flat", "x": "Flat", "sigma": "LogNormal(0, 1000)"}
    fit = ur.Model("amount ~ x", data, "lognormal", priors=priors).fit(draws=5000, seed=1)
    line = stats.linregress(data["x"], np.log(data["amount"]))
    assert stats.kstest(fit.samples[::10, 1], stats.t(13, line.slope, line.stderr).cdf).pvalue > 0.001


def test_a_seed_reproduces_the_draws_on_any_number_of_cores(monkeypatch):
    first = small_model().fit()
    monkeypatch.setattr(nutpie_bridge, "cores", lambda: 1)
    np.testing.assert_array_equal(small_model().fit(seed=first.draws.seed).samples, first.samples)
    assert not np.array_equal(small_model().fit(seed=first.draws.seed + 1).samples, first.samples)
    assert len({chain[0, 0] for chain in first.draws.values}) == 4


@pytest.mark.parametrize(("response", "family"), [("share", "unit_logistic"), ("amount", "wig")])
def test_other_data_need_no_compilation(response, family):
    ur.Model(f"{response} ~ x + z", cases.table(), family).fit(seed=1)
    before = kernel_for.cache_info().misses, cache._program.cache_info().misses
    other = cases.table(333, 5).assign(amount=lambda d: 5 + d["share"])  # far from the inverse link's limit
    ur.Model(f"{response} ~ x + z + h", other, family).fit(seed=1)
    assert (kernel_for.cache_info().misses, cache._program.cache_info().misses) == before


def test_too_few_draws_are_warned_of():
    with pytest.warns(ur.ConvergenceWarning, match="too few effective draws"):
        assert not small_model().fit(draws=30, chains=1, seed=1).converged


@pytest.mark.parametrize("seed", range(20))
def test_the_inverse_link_starts_and_mixes_on_large_responses(seed):
    rng = np.random.default_rng(seed)
    data = {"x": np.arange(10.0), "y": wig_draws(rng, np.full(10, 300.0), 30_000, 300)}
    assert ur.Model("y ~ x", data, "wig", link="inverse").fit(seed=seed).converged


@pytest.mark.parametrize("name", cases.CASES)
@pytest.mark.filterwarnings("ignore::unitreg.FitWarning")
def test_every_kind_of_model_converges(name):
    assert cases.model(name).fit(seed=1).converged


def test_a_bounded_slope_under_a_positive_link():
    fit = ur.Model("amount ~ z", cases.table(), "wig", link="inverse", priors={"z": "Uniform(0.5, 3)"}).fit(seed=1)
    assert fit.converged and fit.samples[:, 1].min() > 0.5


def test_thousands_of_crossed_groups_are_set_up_near_their_true_spreads():
    rng = np.random.default_rng(0)
    a, b = rng.integers(3000, size=(2, 30_000))
    y = np.exp(rng.normal(0, 0.5, 3000)[a] + rng.normal(0, 0.8, 3000)[b] + rng.normal(size=30_000))
    model = ur.Model("y ~ (1|a) + (1|b)", {"y": y, "a": a, "b": b}, "lognormal")
    np.testing.assert_allclose(
        np.exp(find_mode(LogPosterior(Problem(model.regression))).x[1:4]), [1, 0.5, 0.8], rtol=0.1
    )


def test_laplace_agrees_with_nuts_on_large_data():
    model = large_model(5000)
    exact, quick = model.fit(seed=1).summary(), model.fit(seed=1, method="laplace")
    assert quick.draws.pareto_k < 0.7 and quick.converged
    for column in ("estimate", "lower", "upper"):
        assert (abs(quick.summary()[column] - exact[column]) < 0.25 * exact["se"]).all()


def test_laplace_is_refused_where_it_cannot_be_corrected():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(44, 40))).add_prefix("x").assign(y=rng.lognormal(size=44))
    with pytest.raises(ur.ModelError, match=r"Pareto k is .* NUTS"):
        ur.Model("y ~ .", data, "lognormal").fit(seed=1, method="laplace")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws must be"),
        ({"draws": 10.5}, "draws must be"),
        ({"draws": 10**12}, "draws must be"),
        ({"chains": -1}, "chains must be"),
        ({"draws": 10**6, "chains": 200}, "more than a fit may hold"),
        ({"seed": -1}, "seed must be"),
        ({"seed": "1"}, "seed must be"),
        ({"method": "advi"}, "'nuts', 'laplace'"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(ur.ModelError, match=message):
        small_model().fit(**options)


def test_ctrl_c_raises_and_stops_the_chains(monkeypatch):
    model, wait = large_model(), nutpie_bridge._wait

    def interrupted(sampler):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        wait(sampler)

    monkeypatch.setattr(nutpie_bridge, "_wait", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(draws=500_000, seed=1)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_progress_is_a_bar_in_a_terminal_plain_lines_elsewhere_and_can_be_turned_off(monkeypatch, capsys):
    def shown():
        large_model().fit(draws=2000, seed=1, exact=True)
        out, err = capsys.readouterr()
        assert not out
        return err

    monkeypatch.setattr("unitreg.progress._BAR_DELAY", 0)
    monkeypatch.setattr("unitreg.progress._LINE_DELAY", 0.01)
    assert not shown()
    monkeypatch.delenv("UNITREG_PROGRESS")
    lines = shown().split("\n")[:-1]
    assert 2 <= len(lines) < 20 and all(line.startswith("unitreg: ") and line.isprintable() for line in lines)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "\rSampling" in shown()
    ur.set_progress(False)
    assert not shown()


def test_a_retry_is_shown_and_recorded(monkeypatch):
    stages, begin = [], Progress.begin
    monkeypatch.setattr(Progress, "begin", lambda self, *stage: stages.append(stage[0]) or begin(self, *stage))
    monkeypatch.setattr(nuts, "_tunings", lambda _: (Tuning(100, 0.02, 1, longest_step=np.pi), *nuts._CAREFUL))
    fit = small_model().fit(seed=1)
    assert fit.converged and len(fit.retries) == 1
    assert stages[-1] == f"Sampling again with smaller steps (run 2; {fit.retries[0]})"
    assert f"run 1 was discarded: {fit.retries[0]}" in str(fit)


def test_a_level_with_one_row_has_its_exact_posterior():
    data = cases.table().assign(y=lambda d: d["amount"] / 30)
    priors = {"rare[alone]": "Normal(0, 2)", "sigma_rare[alone]": "Normal(0, 2)"}
    fit = ur.Model("y ~ 0 + rare | 0 + rare", data, "lognormal", priors=priors).fit(5000, seed=1)
    grid = np.linspace(-10, 10, 20_001)
    cdf = np.cumsum(stats.norm.pdf(grid, 0, 2) * stats.norm.pdf(np.log(data["y"][0]), 0, np.hypot(2, np.exp(grid))))
    draws = fit.samples[::10, fit.regression.layout.labels.index("sigma_rare[alone]")]
    assert fit.converged and stats.kstest(draws, lambda s: np.interp(s, grid, cdf / cdf[-1])).pvalue > 0.001


@pytest.mark.filterwarnings("ignore::unitreg.FitWarning")
def test_more_covariates_than_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(40, 100))).add_prefix("x").assign(y=rng.beta(4, 6, 40))
    assert ur.Model("y ~ .", data, "qlep").fit(seed=1).converged


def test_fits_in_threads_equal_fits_in_turn():
    def run(seed):
        model = cases.model(["plain", "ridge and floor", "users' priors"][seed % 3])
        return sampling.sample(model.regression, seed=seed).values

    with ThreadPoolExecutor(6) as threads:
        together = list(threads.map(run, range(6)))
    for seed, values in enumerate(together):
        np.testing.assert_array_equal(values, run(seed))


FIRST_CALLS_IN_THREADS = """
from concurrent.futures import ThreadPoolExecutor
import unitreg as ur
def run(seed):
    model = ur.Model("food_share ~ log(income)", ur.datasets.load("engel"), "beta")
    return model.fit(seed=seed).loo().elpd
print(len(set(ThreadPoolExecutor(4).map(run, [1] * 4))))
"""


def test_a_new_process_can_make_its_first_calls_in_threads():
    assert subprocess.check_output([sys.executable, "-c", FIRST_CALLS_IN_THREADS], text=True) == "1\n"


def test_a_density_that_is_nowhere_finite_is_an_error():
    tape = Tape(1)
    tape.stage(cache.program_for(formulas.standard_normal), 1, {"value": tape.inputs + np.array([np.nan])})
    with pytest.raises(ur.ModelError, match="no point with a finite density"):
        nuts._starts(tape.gradient(logp=True))


def test_a_gradient_with_an_entry_of_zero_does_not_stop_nutpie():
    tape = Tape(2)
    tape.stage(cache.program_for(formulas.standard_normal), 1, {"value": tape.inputs[:1]})
    functions = tape.gradient(), tape.values(tape.inputs), lambda _: np.zeros(2)
    draws, _ = nutpie_bridge.run_nuts(*functions, Tuning(30, 0.8, 1), 10, 2, 1, Progress(False, ""))
    assert draws.shape == (2, 10, 2)


SCRIPT = """
import sys, unitreg as ur
print(ur.Model("poverty ~ single", ur.datasets.load("statecrime"), "qlep", bounds=(0, 100)).fit_mle().point.tolist())
print("pytensor" in sys.modules)
"""


def test_processes_share_a_cache_and_do_without_a_damaged_or_unwritable_one(tmp_path):
    def start(cache):
        environment = os.environ | {"UNITREG_CACHE": str(cache)}
        return subprocess.Popen([sys.executable, "-c", SCRIPT], env=environment, stdout=subprocess.PIPE, text=True)

    (tmp_path / "file").touch()  # no one can make a folder under a file, not even root
    racing = [start(cache) for cache in (tmp_path / "cache", tmp_path / "cache", tmp_path / "file" / "cache")]
    outputs = [process.communicate()[0].splitlines() for process in racing]
    warm = start(tmp_path / "cache").communicate()[0].splitlines()
    for path in (tmp_path / "cache").iterdir():
        path.write_text(path.read_text()[:100])
    damaged = start(tmp_path / "cache").communicate()[0].splitlines()
    assert {output[0] for output in (*outputs, warm, damaged)} == {warm[0]}
    assert (warm[1], damaged[1]) == ("False", "True")


def test_editing_a_family_makes_its_cached_programs_stale(tmp_path):
    def estimates():
        environment = os.environ | {"UNITREG_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).splitlines()[0]

    shutil.copytree(Path(ur.__file__).parent, tmp_path / "unitreg")
    before, source = estimates(), tmp_path / "unitreg" / "families" / "catalogue" / "qlep.py"
    source.write_text(source.read_text().replace("ExponentialPower, scales", "bases.Gumbel, scales"))
    assert estimates() != before


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.filterwarnings("ignore::unitreg.UnitregWarning")
def test_500_fits_do_not_grow_in_memory():
    def resident_after(seeds):
        for seed in seeds:
            small_model(seed, 60 + seed).fit(seed=seed).summary()
        gc.collect()
        with open("/proc/self/statm") as status:
            return int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    before = resident_after(range(100))
    assert resident_after(range(500)) - before < 20e6
