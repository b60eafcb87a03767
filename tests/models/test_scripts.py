"""Each script of models/, run as a program, and some of the figures that it prints."""

import re
import runpy
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest

import unitreg as ur
from tests import shared

FOLDER = Path(__file__).parents[2] / "models"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a script, and gives a function from a table's title and a row's start to that row's numbers."""

    def run(script, *arguments, figures):
        monkeypatch.syspath_prepend(FOLDER)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", ur.FitWarning)
            runpy.run_path(str(FOLDER / script), run_name="__main__")
        folder = arguments[arguments.index("--out") + 1] if "--out" in arguments else "output"
        assert len(list((tmp_path / folder).glob("*.png"))) == figures
        printed = capsys.readouterr().out

        def numbers(title, start):
            row = re.search(rf"^ *{start} (.*)", printed[printed.index(title) :], re.MULTILINE)[1]
            return [float(number) for number in re.findall(r"-?\d+\.\d+", row)]

        return numbers

    return run


def test_the_readme_lists_every_script():
    listed = set(re.findall(r"`(\w+\.py)", (FOLDER / "README.md").read_text()))
    assert listed == {path.name for path in FOLDER.glob("*.py")}


def test_quickstart(run):
    numbers = run("quickstart.py", figures=10)
    ml = ur.Model("poverty ~ hs_grad + single + urban", ur.datasets.load("statecrime"), "qlep", bounds=(0, 100))
    estimate, se, *_ = numbers("Poverty: the qlep fit", r"hs_grad(?= +-)")
    assert estimate == pytest.approx(ml.fit_mle().summary().estimate["hs_grad"], abs=se / 2)
    elpd = {name: numbers("Shaking: leave-one-out", name)[0] for name in ("lognormal", "wig")}
    assert elpd["lognormal"] > elpd["wig"] + 4


def test_lep_shapes(run):
    mean, sd, _, _, *entropies, _ = run("lep_shapes.py", "--out", "a/b", figures=2)("Properties", "2.0 +2.0")
    assert [mean, sd**2 + mean**2, *entropies] == pytest.approx([0.615694, 0.395356, 0.105738, 0.120098], abs=2e-6)


def test_flood(run):
    numbers = run("flood.py", figures=4)
    assert numbers("Table 2: estimates", "beta +alpha")[:2] == [6.7568, 2.0945]
    assert numbers("Table 2: criteria", "lep") == [16.5797, -29.1593, -28.4534, -27.1678]
    assert numbers("Table 2: distances", "lep")[:3] == [0.1366, 0.2923, 0.0498]


def test_homicide(run):
    numbers = run("homicide.py", shared.path("bli2017.csv"), figures=4)
    assert numbers("Table 3: estimates", "earnings") == [-0.0257, 0.0139, 0.0645]
    assert numbers("Table 3: criteria", "qlep") == [116.9852, -223.9704, -215.7825]
    assert numbers("Table 4", "unit_weibull")[0] == 0.1024


def test_earthquake_on_the_shipped_records(run):
    numbers = run("earthquake.py", "--bootstrap", 19, figures=5)
    from statsmodels.formula.api import ols

    logs = ur.datasets.load("attenu").query("event == 19").eval("y = log(accel)")
    expected = ols("y ~ dist", logs).fit().llf - logs.y.sum()
    assert numbers("At the maximum", "lognormal")[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
def test_earthquake_on_a_table_with_vs30(run):
    numbers = run("earthquake.py", shared.path("imperial_valley_1979.csv"), figures=5)
    found = [numbers("At the maximum", name)[0] for name in ("wig", "inverse_gaussian", "lognormal")]
    assert found == pytest.approx([34.36555, 33.73581, 34.21451], abs=1e-4)


@pytest.mark.slow
def test_lep_scenarios(run, tmp_path):
    numbers = run("lep_scenarios.py", figures=4)
    assert numbers("Scenario IV", "1000")[0] == pytest.approx(2, abs=0.015)
    large = pd.read_csv(tmp_path / "output/lep_scenarios.csv").query("n >= 250")
    assert large.coverage.mean() == pytest.approx(0.95, abs=0.015)
    assert (large.sd / large.mean_se).mean() == pytest.approx(1, abs=0.05)


def test_qlep_simulation(run):
    lengths = run("qlep_simulation.py", figures=1)("tau = 0.5", "500")[6:9]
    assert lengths == pytest.approx([0.0413, 0.0301, 0.7368], rel=0.04)  # the paper's


@pytest.mark.slow
def test_wig_simulation(run):
    numbers = run("wig_simulation.py", figures=1)
    wig, inverse_gaussian, _ = numbers("95% HPD coverage", "100")
    assert wig >= 0.8 and inverse_gaussian <= 0.7  # the latter's intercept describes the mean, not mu
